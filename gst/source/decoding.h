// Steers a decodebin or a uridecodebin: only video, and by the right GPU's decoders if they can.
#pragma once

#include <gst/gst.h>

#include <optional>
#include <set>
#include <string>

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

bool is_nvidias(GstElementFactory* factory);
bool is_decoder(GstElement* element);
bool is_demuxer(GstElement* element);

}  // namespace cudavision
