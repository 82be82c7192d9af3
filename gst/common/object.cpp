#include "common/object.h"

#include "common/handles.h"

namespace cudavision {
namespace {

GQuark category_key() { return g_quark_from_static_string("cudavision-category"); }
GQuark property_key() { return g_quark_from_static_string("cudavision-property"); }

const Property& property_of(GParamSpec* spec) {
  return *static_cast<const Property*>(g_param_spec_get_qdata(spec, property_key()));
}

}  // namespace

GType define_element(GType parent, const ElementNames& names, const GTypeInfo& info) {
  const GType type = g_type_register_static(parent, names.type, &info, {});
  GstDebugCategory* category = nullptr;
  GST_DEBUG_CATEGORY_INIT(category, names.factory, 0, names.title);
  g_type_set_qdata(type, category_key(), category);
  return type;
}

void set_names(GstElementClass* element_class, const ElementNames& names) {
  gst_element_class_set_static_metadata(element_class, names.title, names.classification,
                                        names.description, "The cudavision authors");
}

GstDebugCategory* category_of(void* element) {
  return static_cast<GstDebugCategory*>(g_type_get_qdata(G_OBJECT_TYPE(element), category_key()));
}

void log_decision(void* element, const std::string& text, std::source_location where) {
  gst_debug_log_literal(category_of(element), GST_LEVEL_INFO, where.file_name(), "",
                        static_cast<int>(where.line()), G_OBJECT(element), text.c_str());
}

std::string stream_id_at(GstElement* element) {
  const ObjectRef<GstPad> sink(gst_element_get_static_pad(element, "sink"));
  const OwnedString id(gst_pad_get_stream_id(sink.get()));
  return id ? valid_utf8(id.get()).get() : "";
}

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
