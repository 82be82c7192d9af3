// The optimal assignment of rows to columns, where each row can take only a few of them.
#pragma once

#include <span>
#include <vector>

namespace cudavision {

struct Pairing {
  int row;
  int column;
  float gain;  // positive
};

// The pairings with the greatest total gain that use no row and no column twice. `possible` must be
// in the order of its rows. The time grows with the pairings that compete, not with rows x columns.
std::vector<Pairing> best_pairings(std::span<const Pairing> possible, int columns);

}  // namespace cudavision
