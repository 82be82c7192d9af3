// What filters and annotators have in common: settings, a start, and their registration.
#pragma once

#include "common/handles.h"
#include "common/object.h"
#include "common/settings.h"

namespace cudavision {

// An element's own work. It lives from the element's start to its stop, gets one call at a time,
// and reports errors by throwing.
class Element : NoCopy {
 public:
  virtual ~Element() = default;

  // Checks the settings and acquires what frames will need.
  virtual void start() {}

  // The base class calls this before start() and before each frame.
  void take_settings(GstElement* element, std::shared_ptr<const void> settings) {
    element_ = element;
    snapshot_ = std::move(settings);
  }

  [[nodiscard]] GstElement* element() const { return element_; }

 protected:
  [[nodiscard]] const void* snapshot() const { return snapshot_.get(); }

 private:
  GstElement* element_ = nullptr;
  std::shared_ptr<const void> snapshot_;
};

template <class Base, class SettingsStruct>
class WithSettings : public Base {
 public:
  using Settings = SettingsStruct;

 protected:
  // As they were when the frame arrived, whatever the application has set since.
  // NOLINTNEXTLINE(modernize-use-override): it overrides only in a base that reads settings too
  [[nodiscard]] const Settings& settings() const {
    return *static_cast<const Settings*>(this->snapshot());
  }
};

// An element as its base class sees it, with the types of its settings and its work erased.
struct ElementKind {
  ElementNames names;
  std::vector<Property> properties;
  CopySettings copy_settings;
  std::unique_ptr<Element> (*make)();
};

// The class of such an element.
template <class Parent>
struct KindClass {
  // OwnInstance's state has the `settings`.
  template <class OwnInstance>
  void describe(const ElementKind& element_kind, GstCaps* caps) {
    kind = &element_kind;
    GstElementClass* element_class = GST_ELEMENT_CLASS(this);
    set_names(element_class, kind->names);
    gst_element_class_add_pad_template(
        element_class, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
    gst_element_class_add_pad_template(
        element_class, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
    install(G_OBJECT_CLASS(this), kind->properties,
            [](const void* self) -> auto& { return OwnInstance::state_of(self).settings; });
  }

  Parent parent;
  const ElementKind* kind;
};

// Own has `kNames`, and `declare`, which fills in its Properties.
template <class Own>
GType type_of() {
  static const GType type = [] {
    using Settings = typename Own::Settings;
    Properties<Settings> properties;
    Own::declare(properties);
    // Like the type that it describes, it is never freed.
    static const ElementKind& kind =
        *new ElementKind{Own::kNames, properties.all(), copy_settings<Settings>,
                         []() -> std::unique_ptr<Element> { return std::make_unique<Own>(); }};
    return Own::define_type(kind);
  }();
  return type;
}

template <class Own>
bool register_element(GstPlugin* plugin) {
  return gst_element_register(plugin, Own::kNames.factory, GST_RANK_NONE, type_of<Own>());
}

}  // namespace cudavision
