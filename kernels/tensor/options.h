// The filters' settings by name, for callers that have no GObject to check them. The names and the
// ranges are the elements'. All throw std::invalid_argument, saying what was expected.
#pragma once

#include <string_view>

#include "preprocess/preprocess.h"
#include "tensor/filters.h"

namespace cudavision {

void validate(const SobelParams& params);
void validate(const HisteqParams& params);
void validate(const ZoomBallParams& params);
void validate(const MaskParams& params);

// For the enumerations in those settings, and in PreprocessParams.
template <class Enum>
Enum choice_named(std::string_view setting, std::string_view name);

}  // namespace cudavision
