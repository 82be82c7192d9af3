// What is wrong with a file, from code that does not know the file's name.
#pragma once

#include <format>
#include <stdexcept>
#include <utility>

#include "readers/user_file.h"

namespace cudavision {

// The text completes 'The calibration file "a.yaml" ...', with the cause and the remedy.
class Flaw : public std::runtime_error {
 public:
  template <class... Values>
  explicit Flaw(std::format_string<Values...> text, Values&&... values)
      : std::runtime_error(std::format(text, std::forward<Values>(values)...)) {}
};

// Gives a Flaw the name of its file.
template <class Body>
auto blaming(const UserFile& file, const Body& body) {
  try {
    return body();
  } catch (const Flaw& flaw) {
    throw file.error(flaw.what());
  }
}

}  // namespace cudavision
