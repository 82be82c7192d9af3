#pragma once

#include "infer/task.h"

namespace cudavision {

// A query is a detect::Query, and a record is a detect::Found.
const Task& detect_task();

}  // namespace cudavision
