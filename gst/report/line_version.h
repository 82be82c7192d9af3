#pragma once

namespace cudavision {

// Of the lines that cudareport writes and cudareplay reads. New keys and types do not raise it.
inline constexpr int kLineVersion = 1;

}  // namespace cudavision
