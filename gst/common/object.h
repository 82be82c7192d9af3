// The GObject plumbing that every kind of element needs.
#pragma once

#include <source_location>

#include "common/property.h"

namespace cudavision {

struct ElementNames {
  const char* factory;
  const char* type;
  const char* title;
  const char* classification;
  const char* description;
};

// The type gets a debug category with the factory's name.
GType define_element(GType parent, const ElementNames& names, const GTypeInfo& info);
// For its class's initialiser.
void set_names(GstElementClass* element_class, const ElementNames& names);

GstDebugCategory* category_of(void* element);
// Tells in that category, at the level INFO, what the element has chosen.
void log_decision(void* element, const std::string& text,
                  std::source_location where = std::source_location::current());

// The id of the stream that comes in at an element's sink pad.
std::string stream_id_at(GstElement* element);

// An instance of a class of GStreamer's, with our own State behind it.
template <class Parent, class State>
struct Instance {
  Parent parent;
  State* state;

  static State& state_of(const void* object) {
    return *static_cast<const Instance*>(object)->state;
  }

  template <GType (*kParentType)()>
  static void finalize(GObject* object) {
    delete &state_of(object);
    G_OBJECT_CLASS(g_type_class_peek(kParentType()))->finalize(object);
  }
};

// The functions of `property` get the object itself.
void install(GObjectClass* object_class, Property property);

// For a table of settings. holder_of(object) keeps them, and has set() and get() for a Property.
template <class HolderOf>
void install(GObjectClass* object_class, const std::vector<Property>& table, HolderOf holder_of) {
  for (const Property& property : table) {
    install(object_class,
            {property.spec,
             [=](void* object, const GValue* value) { holder_of(object).set(property, value); },
             [=](const void* object, GValue* value) { holder_of(object).get(property, value); }});
  }
}

}  // namespace cudavision
