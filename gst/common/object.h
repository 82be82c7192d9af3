// The GObject plumbing that every kind of element needs.
#pragma once

#include "common/property.h"

namespace cudavision {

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
