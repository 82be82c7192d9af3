#include "analytics/assignment.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

namespace cudavision {
namespace {

// Shortest augmenting paths, after Jonker and Volgenant. Each column has a price, and each row
// holds the column that leaves it the most profit, or none if no column leaves it any.
class Assigner {
 public:
  explicit Assigner(int columns) : columns_(columns) {}

  void add_row(std::span<const Pairing> row) {
    // The cheapest way to make room ends at a free column, or at a row that goes without.
    Step end{.loss = 0};
    const auto follow = [&](Step from, std::span<const Pairing> choices) {
      for (const Pairing& choice : choices) {
        const Column& column = columns_[choice.column];
        const double loss = from.loss - (choice.gain - column.price);
        if (!column.is_settled && loss < std::min(column.reached.loss, end.loss)) {
          reach(choice.column, {loss, from.through, {&choice, choices}});
        }
      }
    };
    follow(end, row);
    while (!queue_.empty() && queue_.front().first < end.loss) {
      const int nearest = queue_.front().second;
      std::ranges::pop_heap(queue_, std::greater());
      queue_.pop_back();
      Column& column = columns_[nearest];
      if (std::exchange(column.is_settled, true)) {
        continue;
      }
      const Pairing* held = column.holder.pairing;
      const Step onward{column.reached.loss + (held != nullptr ? held->gain - column.price : 0),
                        nearest};
      if (onward.loss < end.loss) {
        end = onward;
      }
      follow(onward, column.holder.choices);
    }
    hand_over(end);
  }

  [[nodiscard]] std::vector<Pairing> pairings() const {
    std::vector<Pairing> all;
    all.reserve(columns_.size());
    for (const Column& column : columns_) {
      if (column.holder.pairing != nullptr) {
        all.push_back(*column.holder.pairing);
      }
    }
    return all;
  }

 private:
  static constexpr double kUnreached = std::numeric_limits<double>::infinity();

  struct Holder {
    const Pairing* pairing = nullptr;
    std::span<const Pairing> choices;  // all those of its row
  };

  struct Step {
    double loss = kUnreached;  // of the total gain, along the path so far
    int through = -1;          // the column that the taker gives up; the new row has none
    Holder taker{};
  };

  struct Column {
    double price = 0;
    Holder holder;
    Step reached;
    bool is_settled = false;
  };

  void reach(int column, const Step& step) {
    if (std::exchange(columns_[column].reached, step).loss == kUnreached) {
      visited_.push_back(column);
    }
    queue_.emplace_back(step.loss, column);
    std::ranges::push_heap(queue_, std::greater());
  }

  void hand_over(const Step& end) {
    for (int at = end.through; at >= 0; at = columns_[at].reached.through) {
      columns_[at].holder = columns_[at].reached.taker;
    }
    for (const int at : visited_) {
      Column& column = columns_[at];
      column.price += std::max(0.0, end.loss - column.reached.loss);
      column.reached = {};
      column.is_settled = false;
    }
    visited_.clear();
    queue_.clear();
  }

  std::vector<Column> columns_;
  std::vector<int> visited_;
  std::vector<std::pair<double, int>> queue_;  // a heap of losses and their columns
};

}  // namespace

std::vector<Pairing> best_pairings(std::span<const Pairing> possible, int columns) {
  Assigner assigner(columns);
  for (auto first = possible.begin(); first != possible.end();) {
    const auto last = std::find_if(first, possible.end(),
                                   [&](const Pairing& next) { return next.row != first->row; });
    assigner.add_row({first, last});
    first = last;
  }
  return assigner.pairings();
}

}  // namespace cudavision
