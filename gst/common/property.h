// Declares a GObject property in one line, as a member of a plain settings struct. Its default is
// the member's initial value.
#pragma once

#include <gst/gst.h>

#include <string>

#include "options/filter_options.h"

namespace cudavision {

enum class Changes : std::uint8_t { kWhilePlaying, kBeforeStart };

struct Property {
  GParamSpec* spec;
  std::function<void(void* settings, const GValue* value)> set;
  std::function<void(const void* settings, GValue* value)> get;
};

// The settings of these properties are the option's parameters, a bool and a std::string.
Property option_property(const Option& option, const void* defaults, Changes changes);
Property flag_property(const char* name, const char* help, bool initial, Changes changes);
Property text_property(const char* name, const char* help, const std::string& initial,
                       Changes changes);
// A text_property that repairs what it is given.
Property as_utf8(Property text);
// The same property, for settings in which part_of() finds its own.
Property within(Property property, const std::function<void*(void* settings)>& part_of);

template <class Settings>
class Properties {
 public:
  // Applies to the properties declared after it.
  void that_change(Changes changes) { changes_ = changes; }

  // All the options of a filter, whose parameters the settings are or derive from.
  template <class Params = Settings>
  void options() {
    for (const Option& option : options_of<Params>()) {
      add_option<Params>(option);
    }
  }

  // Those of a struct that the settings derive from.
  template <class Base>
  void inherit(const std::vector<Property>& table) {
    for (const Property& property : table) {
      all_.push_back(within(property, base_in<Base>));
    }
  }

  template <class Owner, class Number>
  void number(const char* name, Number Owner::* member, double min, double max, const char* help) {
    add_option<Owner>({name, member, min, max, help});
  }

  template <class Owner, class Enum>
  void choice(const char* name, Enum Owner::* member, Choices choices, const char* help) {
    add_option<Owner>({name, member, std::move(choices), help});
  }

  void flag(const char* name, bool Settings::* member, const char* help) {
    add_member(flag_property(name, help, defaults_.*member, changes_), member);
  }

  // NULL and the empty string are the same. It keeps its bytes, as a path must.
  void text(const char* name, std::string Settings::* member, const char* help) {
    add_member(text_property(name, help, defaults_.*member, changes_), member);
  }

  // Text that goes into results or to Pango. Bytes that are not UTF-8 become U+FFFD.
  void utf8_text(const char* name, std::string Settings::* member, const char* help) {
    add_member(as_utf8(text_property(name, help, defaults_.*member, changes_)), member);
  }

  // Counts how often the property declared last is set, even to the same value.
  void count_sets(unsigned Settings::* member) {
    all_.back().set = [member, set = all_.back().set](void* settings, const GValue* value) {
      set(settings, value);
      ++(static_cast<Settings*>(settings)->*member);
    };
  }

  [[nodiscard]] const std::vector<Property>& all() const { return all_; }

 private:
  template <class Base>
  static void* base_in(void* settings) {
    return static_cast<Base*>(static_cast<Settings*>(settings));
  }

  template <class Owner>
  void add_option(const Option& option) {
    inherit<Owner>({option_property(option, base_in<Owner>(&defaults_), changes_)});
  }

  template <class Member>
  void add_member(Property property, Member member) {
    all_.push_back(within(std::move(property),
                          [member](void* all) { return &(static_cast<Settings*>(all)->*member); }));
  }

  Settings defaults_{};
  Changes changes_ = Changes::kWhilePlaying;
  std::vector<Property> all_;
};

}  // namespace cudavision
