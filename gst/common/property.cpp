#include "common/property.h"

namespace cudavision {

GType enum_type(const char* name, std::vector<GEnumValue> values) {
  if (const GType registered = g_type_from_name(name)) {
    return registered;
  }
  // GObject keeps the table, which ends with zeros, for the life of the process.
  values.push_back({});
  return g_enum_register_static(name, static_cast<const GEnumValue*>(g_memdup2(
                                          values.data(), values.size() * sizeof(GEnumValue))));
}

}  // namespace cudavision
