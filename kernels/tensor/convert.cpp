#include "tensor/convert.h"

namespace cudavision::cpu {

void convert(const Conversion& work) {
  with_type<_Float16>(work, [&](const auto* from) {
    for (std::size_t index = 0; index < work.count; ++index) {
      work.to[index] = static_cast<float>(from[index]);
    }
  });
}

}  // namespace cudavision::cpu
