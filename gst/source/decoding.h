// Steers a decodebin or a uridecodebin: only video, and by the right GPU's decoders if they can.
#pragma once

#include <gst/gst.h>

#include <future>
#include <optional>
#include <set>
#include <string>

#include "readers/address.h"

namespace cudavision {

class DecoderLoan;

// GstAutoplugSelectResult, which has no public header.
inline constexpr int kTryFactory = 0;
inline constexpr int kSkipFactory = 2;

struct Decoding {
  std::optional<int> cuda_device;  // without one, in software
  bool keeps_on_gpu = false;

  // What the decoders may put out.
  [[nodiscard]] const char* raw_caps() const {
    return keeps_on_gpu ? "video/x-raw(memory:CUDAMemory); video/x-raw" : "video/x-raw";
  }

  // `source` logs the choice. With a `loan`, the decoder may be an earlier file's.
  void steer(GstElement* decodebin, GstElement* source, DecoderLoan* loan = nullptr) const;
};

// For the caps of decoded frames.
void set_full_range(GstCaps* caps);

// The rest of a message, after "holds" or "sends". `types` has media types, or names from RTP.
std::string without_decoder(const std::set<std::string>& types);

// nvcodec takes a second or more to load, as it asks the GPU about every codec. This loads it on
// another thread, while elements downstream load their models. A photo may not need it.
std::future<void> load_decoders_early(const Address& address);

bool is_nvidias(GstElementFactory* factory);
bool is_decoder(GstElement* element);
bool is_demuxer(GstElement* element);

}  // namespace cudavision
