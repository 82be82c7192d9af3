#include "common/object.h"

namespace cudavision {
namespace {

GQuark property_key() { return g_quark_from_static_string("cudavision-property"); }

const Property& property_of(GParamSpec* spec) {
  return *static_cast<const Property*>(g_param_spec_get_qdata(spec, property_key()));
}

}  // namespace

void install(GObjectClass* object_class, Property property) {
  object_class->set_property = [](GObject* self, guint, const GValue* value, GParamSpec* spec) {
    property_of(spec).set(self, value);
  };
  object_class->get_property = [](GObject* self, guint, GValue* value, GParamSpec* spec) {
    property_of(spec).get(self, value);
  };
  GParamSpec* spec = property.spec;
  // Like the class, it is never freed.
  g_param_spec_set_qdata(spec, property_key(), new Property(std::move(property)));
  constexpr guint kAnyId = 1;  // as the spec tells the properties apart
  g_object_class_install_property(object_class, kAnyId, spec);
}

}  // namespace cudavision
