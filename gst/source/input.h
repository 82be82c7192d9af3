// cudaurisrc's work between its start and its stop, for a camera or for a recording.
#pragma once

#include <cstdint>
#include <memory>

#include "common/handles.h"
#include "common/sleep.h"
#include "common/stats.h"
#include "gpu/spares.h"
#include "readers/address.h"
#include "source/decoding.h"

namespace cudavision {

enum class Transport : std::uint8_t { kAuto, kTcp, kUdp };
enum class Live : std::uint8_t { kAuto, kTrue, kFalse };

struct SourceSettings {
  std::string uri;
  double timeout = 5;  // seconds
  bool reconnect = true;
  double duration = 0;  // seconds
  Transport transport = Transport::kAuto;
  int latency = 200;  // milliseconds
  std::string webcam_caps;
  Live live = Live::kAuto;
  std::string tls_ca_file;
};

struct InputPlan {
  GstElement* bin;
  GstPad* output;  // its ghost pad
  StatsCounter* stats;
  SourceSettings settings;
  Address address;
  Decoding decoding;
  std::shared_ptr<GstContext> cuda_context;  // null without a GPU
  std::shared_ptr<Spares> spares;            // the same
};

// It adds its parts to the bin, where they stay until the bin has stopped.
class Input {
 public:
  virtual ~Input() = default;

  virtual void play() {}
  // Ends its own threads, before the parts stop.
  virtual void halt() {}
  // For an end-of-stream that the application sends.
  virtual void end() = 0;
};

std::unique_ptr<Input> open_recording(InputPlan plan);

}  // namespace cudavision
