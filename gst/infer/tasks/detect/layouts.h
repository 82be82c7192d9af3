// Which of a model's outputs hold what, for each family.
#pragma once

#include "detect/outputs.h"
#include "infer/task.h"

namespace cudavision {

// Nothing if they are not that family's.
std::optional<detect::Outputs> layout_of(const DetectorCard& detector, const BatchOutputs& outputs);

// The families that give such outputs. `labels` is 0 if the file names no classes.
std::vector<Head> heads_that_fit(const BatchOutputs& outputs, const ModelFile& file,
                                 std::size_t labels);

// Whether the model has chosen its boxes itself, or was trained to give each object once.
bool needs_no_suppression(Head head);

// Such as "logits [1, 100, 92] and pred_boxes [1, 100, 4]".
std::string outputs_as_text(const BatchOutputs& outputs);

}  // namespace cudavision
