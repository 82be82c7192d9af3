// Declares a GObject property in one line, as a member of a plain settings struct. Its default is
// the member's initial value.
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <vector>

namespace cudavision {

enum class Changes : std::uint8_t { kWhilePlaying, kBeforeStart };

struct Property {
  GParamSpec* spec;
  std::function<void(void* settings, const GValue* value)> set;
  std::function<void(const void* settings, GValue* value)> get;
};

template <class Enum>
struct Choice {
  Enum value;
  const char* name;
  const char* description;
};

// Registers the enumeration, unless another element already has.
GType enum_type(const char* name, std::vector<GEnumValue> values);

template <class Settings>
class Properties {
 public:
  // Applies to the properties declared after it.
  void that_change(Changes changes) { changes_ = changes; }

  template <class Owner>
  void number(const char* name, double Owner::* member, double min, double max, const char* help) {
    add(g_param_spec_double(name, name, help, min, max, defaults_.*member, flags(true)), member,
        g_value_get_double, g_value_set_double);
  }

  template <class Owner>
  void number(const char* name, int Owner::* member, int min, int max, const char* help) {
    add(g_param_spec_int(name, name, help, min, max, defaults_.*member, flags(true)), member,
        g_value_get_int, g_value_set_int);
  }

  template <class Owner>
  void flag(const char* name, bool Owner::* member, const char* help) {
    add(g_param_spec_boolean(name, name, help, defaults_.*member, flags(false)), member,
        g_value_get_boolean, g_value_set_boolean);
  }

  // NULL and the empty string are the same.
  template <class Owner>
  void text(const char* name, std::string Owner::* member, const char* help) {
    const auto or_null = [](const std::string& text) {
      return text.empty() ? nullptr : text.c_str();
    };
    add(
        g_param_spec_string(name, name, help, or_null(defaults_.*member), flags(false)), member,
        [](const GValue* value) {
          return g_value_get_string(value) != nullptr ? g_value_get_string(value) : "";
        },
        [=](GValue* value, const std::string& text) { g_value_set_string(value, or_null(text)); });
  }

  template <class Owner, class Enum>
  void choice(const char* name, Enum Owner::* member, const char* type_name,
              std::initializer_list<Choice<std::type_identity_t<Enum>>> choices, const char* help) {
    std::vector<GEnumValue> values;
    for (const Choice<Enum>& option : choices) {
      values.push_back({static_cast<int>(option.value), option.description, option.name});
    }
    add(
        g_param_spec_enum(name, name, help, enum_type(type_name, std::move(values)),
                          static_cast<int>(defaults_.*member), flags(false)),
        member, [](const GValue* value) { return static_cast<Enum>(g_value_get_enum(value)); },
        [](GValue* value, Enum option) { g_value_set_enum(value, static_cast<int>(option)); });
  }

  // Counts how often the property declared last is set, even to the same value.
  template <class Owner>
  void count_sets(unsigned Owner::* member) {
    all_.back().set = [member, set = all_.back().set](void* settings, const GValue* value) {
      set(settings, value);
      ++(static_cast<Settings*>(settings)->*member);
    };
  }

  [[nodiscard]] const std::vector<Property>& all() const { return all_; }

 private:
  [[nodiscard]] GParamFlags flags(bool is_number) const {
    const int when = changes_ == Changes::kBeforeStart
                         ? GST_PARAM_MUTABLE_READY
                         : GST_PARAM_MUTABLE_PLAYING | (is_number ? GST_PARAM_CONTROLLABLE : 0);
    return static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | when);
  }

  template <class Member, class Read, class Write>
  void add(GParamSpec* spec, Member member, Read read, Write write) {
    all_.push_back({spec,
                    [=](void* settings, const GValue* value) {
                      static_cast<Settings*>(settings)->*member = read(value);
                    },
                    [=](const void* settings, GValue* value) {
                      write(value, static_cast<const Settings*>(settings)->*member);
                    }});
  }

  Settings defaults_{};
  Changes changes_ = Changes::kWhilePlaying;
  std::vector<Property> all_;
};

}  // namespace cudavision
