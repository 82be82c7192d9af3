// Each filter's options. The element's properties, a card's filter text, and the checks and the
// defaults of the PyTorch operations all come from these rows.
#pragma once

#include "gather/gather.h"
#include "options/option.h"

namespace cudavision {

struct GrayParams {};

struct RemapParams {
  Interpolation interpolation = Interpolation::kLinear;
};

// filter_options.cpp has one for each filter's parameters.
template <class Params>
const std::vector<Option>& options_of();

template <class Params>
void check_ranges(const Params& params) {
  for (const Option& option : options_of<Params>()) {
    option.check(&params);
  }
}

// Of PreprocessParams, which a card describes under names of its own.
Choices resize_choices();
Choices resize_filter_choices();

}  // namespace cudavision
