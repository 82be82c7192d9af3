// The elements between a pipeline and an Inbox. They exist only in a process that watches.
//
// cudavisionwatch   comes last but for the sink, and puts each frame into the Inbox.
// cudavisionask     comes before the chain, and does the same for a function that finds boxes.
// cudavisionattach  follows that, waits for the function's answer and puts it on the frame.
#pragma once

#include "watch/inbox.h"

namespace cudavision {

void register_taps();
// Before it starts.
void connect_tap(GstElement* tap, std::shared_ptr<Inbox> inbox, int source);

}  // namespace cudavision
