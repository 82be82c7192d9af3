// Passes an NVDEC decoder on from one file to the next. The driver makes only about ten a second,
// and holds up the context's other streams meanwhile.
#pragma once

#include <mutex>

#include "gpu/spares.h"

namespace cudavision {

// For one of nvcodec's decoders, a factory whose elements can be lent. Null if the codec has none.
ObjectRef<GstElementFactory> lending_factory(GstElementFactory* factory, const GstCaps* caps);
bool is_lending(GstElementFactory* factory);

// One file's use of a decoder. It must outlive that decoder's bin.
class DecoderLoan : NoCopy {
 public:
  explicit DecoderLoan(std::shared_ptr<Spares> spares) : spares_(std::move(spares)) {}
  // The decoder becomes a spare, if it has decoded its file to the end.
  ~DecoderLoan();

  // Just before decodebin makes an element of a lending factory, on the same thread.
  void prepare(GstElementFactory* factory, const GstCaps* input, const char* output);
  // When it has added any decoder. Returns whether an earlier file has used that one.
  bool note_added(GstElement* decoder);

 private:
  struct Need {
    std::string kind;
    std::size_t bytes = 0;
  };

  std::shared_ptr<Spares> spares_;
  std::mutex mutex_;
  std::map<std::thread::id, Need> needs_;  // of the decoders that are being made
  Need need_;
  ObjectRef<GstElement> decoder_;  // the latest
};

}  // namespace cudavision
