// Chooses the first of a camera's video tracks that can be decoded.
#pragma once

#include <mutex>
#include <set>

#include "source/protocol.h"

namespace cudavision {

// Any thread may call it.
class Tracks {
 public:
  explicit Tracks(const Decoding& decoding) : has_gpu_(decoding.cuda_device.has_value()) {}

  // Whether this is video that can be decoded. The caps are those of RTP, or of a parser.
  bool suits(const GstCaps* caps);

  // Adds a parsebin, and links the first track that suits to `next`.
  GstElement* add_parser(GstElement* pipeline, GstElement* next);

  // If there have been tracks, and none suited.
  [[nodiscard]] std::optional<Loss> lack() const;

 private:
  bool has_gpu_;
  mutable std::mutex mutex_;
  bool has_any_ = false;
  bool has_suitable_ = false;
  std::set<std::string> undecodable_;
};

}  // namespace cudavision
