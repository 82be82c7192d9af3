#include "common/property.h"

#include "common/handles.h"

namespace cudavision {
namespace {

GParamFlags flags_for(Changes changes, bool is_number = false) {
  const int when = changes == Changes::kBeforeStart
                       ? GST_PARAM_MUTABLE_READY
                       : GST_PARAM_MUTABLE_PLAYING | (is_number ? GST_PARAM_CONTROLLABLE : 0);
  return static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | when);
}

// Registers the enumeration, unless another element already has.
GType enum_type(const Choices& choices) {
  if (const GType registered = g_type_from_name(choices.type_name)) {
    return registered;
  }
  std::vector<GEnumValue> values(choices.all.size() + 1);
  for (auto entry = values.begin(); const Choice& choice : choices.all) {
    *entry++ = {choice.value, choice.description, choice.name};
  }
  // GObject keeps the table, which ends with zeros, for the life of the process.
  void* table = g_memdup2(values.data(), values.size() * sizeof(GEnumValue));
  return g_enum_register_static(choices.type_name, static_cast<const GEnumValue*>(table));
}

template <class Value>
Property converting(GParamSpec* spec, const Option& option, Value (*read)(const GValue*),
                    void (*write)(GValue*, Value)) {
  return {spec, [=](void* params, const GValue* value) { option.set(params, read(value)); },
          [=](const void* params, GValue* value) { write(value, option.get(params)); }};
}

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

}  // namespace

Property option_property(const Option& option, const void* defaults, Changes changes) {
  const auto& [name, help, kind, least, most, choices, get, set] = option;
  const GParamFlags flags = flags_for(changes, kind != Option::Kind::kChoice);
  if (kind == Option::Kind::kReal) {
    return converting(g_param_spec_double(name, name, help, least, most, get(defaults), flags),
                      option, g_value_get_double, g_value_set_double);
  }
  const auto initial = static_cast<int>(get(defaults));
  if (kind == Option::Kind::kFlag) {
    return converting(g_param_spec_boolean(name, name, help, initial, flags), option,
                      g_value_get_boolean, g_value_set_boolean);
  }
  if (kind == Option::Kind::kChoice) {
    return converting(g_param_spec_enum(name, name, help, enum_type(choices), initial, flags),
                      option, g_value_get_enum, g_value_set_enum);
  }
  return converting(g_param_spec_int(name, name, help, static_cast<int>(least),
                                     static_cast<int>(most), initial, flags),
                    option, g_value_get_int, g_value_set_int);
}

Property flag_property(const char* name, const char* help, bool initial, Changes changes) {
  return {g_param_spec_boolean(name, name, help, initial, flags_for(changes)),
          [](void* flag, const GValue* value) {
            *static_cast<bool*>(flag) = g_value_get_boolean(value);
          },
          [](const void* flag, GValue* value) {
            g_value_set_boolean(value, *static_cast<const bool*>(flag));
          }};
}

Property text_property(const char* name, const char* help, const std::string& initial,
                       Changes changes) {
  return {g_param_spec_string(name, name, help, or_null(initial), flags_for(changes)),
          [](void* text, const GValue* value) {
            const char* given = g_value_get_string(value);
            *static_cast<std::string*>(text) = given != nullptr ? given : "";
          },
          [](const void* text, GValue* value) {
            g_value_set_string(value, or_null(*static_cast<const std::string*>(text)));
          }};
}

Property as_utf8(Property text) {
  text.set = [set = std::move(text.set)](void* setting, const GValue* value) {
    set(setting, value);
    auto& given = *static_cast<std::string*>(setting);
    given = valid_utf8(given).get();
  };
  return text;
}

Property within(Property property, const std::function<void*(void* settings)>& part_of) {
  return {property.spec,
          [part_of, set = std::move(property.set)](void* all, const GValue* value) {
            set(part_of(all), value);
          },
          [part_of, get = std::move(property.get)](const void* all, GValue* value) {
            get(part_of(const_cast<void*>(all)), value);
          }};
}

}  // namespace cudavision
