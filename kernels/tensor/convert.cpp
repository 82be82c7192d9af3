#include "tensor/convert.h"

namespace cudavision::cpu {

void convert(const Conversion& work) {
  with_types<_Float16>(work, [&]<class To>(const auto* from, To* to) {
    for (std::size_t index = 0; index < work.count; ++index) {
      to[index] = static_cast<To>(from[index]);
    }
  });
}

}  // namespace cudavision::cpu
