// A camera that comes and goes. Its connections feed one appsrc, which never learns of a loss.
#pragma once

#include "source/input.h"
#include "source/web.h"

namespace cudavision {

// `answer` spares its HTTP server a second request, which could be a second wrong login.
std::unique_ptr<Input> open_camera(InputPlan plan, std::optional<Answer> answer);

}  // namespace cudavision
