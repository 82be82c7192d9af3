// Gives a Flaw the name of its file.
#pragma once

#include "readers/flaw.h"
#include "readers/user_file.h"

namespace cudavision::calibration {

using cudavision::Flaw;

template <class Body>
auto blaming(const UserFile& file, const Body& body) {
  try {
    return body();
  } catch (const Flaw& flaw) {
    throw file.error(flaw.what());
  }
}

}  // namespace cudavision::calibration
