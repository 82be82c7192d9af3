// A camera that comes and goes. Its connections feed one appsrc, which never learns of a loss.
#pragma once

#include "source/input.h"
#include "source/web.h"

namespace cudavision {

// `answer` spares its HTTP server a second request. It may take only one, or count wrong logins.
std::unique_ptr<Input> open_camera(InputPlan plan, std::optional<Answer> answer);

}  // namespace cudavision
