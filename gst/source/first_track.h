// Opens a file or a download, and decodes the first video track that it can.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "source/decoder_loan.h"
#include "source/input.h"
#include "source/photo/header.h"
#include "source/timeline.h"

namespace cudavision {

// It adds its parts to the plan's bin, and must outlive their streaming.
class FirstTrack {
 public:
  struct Found {
    bool is_still;
    bool is_transparent;  // never of a video
  };

  struct Listener {
    std::function<void(GstElement*)> on_reader;
    // Gives the pad for the frames, which come timed and tagged with their orientation.
    std::function<ObjectRef<GstPad>(const Found&)> on_found;
    // The text follows the file's name.
    std::function<void(const std::string&)> on_failure;
  };

  FirstTrack(const InputPlan& plan, Listener listener);

 private:
  GstElement* open_file();
  GstElement* open_download();
  void keep_start(GstElement* reader);
  void follow(GstElement* decodebin, bool is_outer);
  void take(GstPad* pad);
  void open_photo(GstPad* pad);
  void consult_container(GstPad* pad);
  void note_undecoded(const GstCaps* caps);
  bool report_missing_decoder();

  const InputPlan& plan_;
  Listener listener_;
  Timeline timeline_;
  std::unique_ptr<DecoderLoan> loan_;  // with a GPU, for a file or a download
  std::atomic<bool> has_type_ = false;
  std::atomic<bool> is_photo_ = false;
  std::atomic<bool> is_found_ = false;
  PhotoHeader photo_;
  ObjectRef<GstPad> next_;
  std::mutex mutex_;
  std::string download_start_;
  std::string undecoded_type_;
};

}  // namespace cudavision
