// Where cudareport's lines go: a file, an MQTT broker or a webhook.
#pragma once

#include <memory>
#include <string>

#include "common/handles.h"

namespace cudavision {

// Whole lines, each with its line break.
struct Lines {
  std::string text;
  // So many bytes at the start only say what the next frame will say anew. The rest is news.
  std::size_t routine_bytes = 0;
};

struct DestinationSettings {
  std::string location;
  std::string password_file;
  std::string tls_ca_file;
  int queue_bytes = 16 << 20;
  int post_lines = 1000;

  bool operator==(const DestinationSettings&) const = default;
};

class Destination : NoCopy {
 public:
  virtual ~Destination() = default;

  virtual void take(const Lines& lines) = 0;
  // At the end of the stream. Waits at most that long for what is still on its way.
  virtual void drain(double /*seconds*/) {}
};

// Throws for what is wrong with the settings, and waits for no network. What goes wrong later with
// a receiver is a warning from `element`.
std::unique_ptr<Destination> open_destination(GstElement* element,
                                              const DestinationSettings& settings);

}  // namespace cudavision
