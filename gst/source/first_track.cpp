#include "source/first_track.h"

#include "common/errors.h"
#include "readers/regex.h"
#include "readers/user_file.h"
#include "source/orientation.h"
#include "source/parts.h"
#include "source/photo/reader.h"
#include "source/raw_avi.h"

namespace cudavision {
namespace {

// Muxers list the tracks well within this.
constexpr std::size_t kKeptOfDownload = 1 << 20;

constexpr std::string_view kY4mMark = "YUV4MPEG2";
constexpr std::size_t kShortestY4m = 128;
constexpr std::size_t kLongestY4mHeader = 256;

bool has_alpha(GstCaps* caps) {
  GstVideoInfo info;
  return gst_caps_is_fixed(caps) && gst_video_info_from_caps(&info, caps) &&
         GST_VIDEO_INFO_HAS_ALPHA(&info);
}

bool is_full_range_y4m(std::string_view file) {
  return file.starts_with(kY4mMark) &&
         !Regex(R"(\A.* XCOLORRANGE=FULL)").find(file.substr(0, kLongestY4mHeader)).empty();
}

// matroskademux ends a stream's id with the track's number and its UID.
std::uint64_t matroska_track_at(GstPad* pad) {
  const OwnedString id(gst_pad_get_stream_id(pad));
  const std::vector<std::string> found = Regex(R"(/(\d{1,18}):\d+$)").find(id ? id.get() : "");
  return found.empty() ? 0 : std::stoull(found[1]);
}

}  // namespace

FirstTrack::FirstTrack(const InputPlan& plan, Listener listener)
    : plan_(plan),
      listener_(std::move(listener)),
      loan_(plan.spares && plan.address.kind != Address::Kind::kOther
                ? std::make_unique<DecoderLoan>(plan.spares)
                : nullptr) {
  recognise_more_photos();
  GstElement* decodebin =
      plan_.address.kind == Address::Kind::kFile ? open_file() : open_download();
  // A picture file comes out as it is, and so do frames that only lack their description.
  on_signal<GstPad*, GstCaps*>(decodebin, "autoplug-continue",
                               [this](GstPad*, GstCaps* caps) -> gboolean {
                                 if (!has_type_.exchange(true)) {
                                   is_photo_ = media_type(caps).starts_with("image/");
                                 }
                                 return !is_photo_ && !is_unknown_raw_avi(caps);
                               });
  follow(decodebin, true);
}

GstElement* FirstTrack::open_file() {
  const UserFile file{"uri", plan_.address.path};
  const std::string start = file.read_start(kLongestY4mHeader);
  if (start.empty()) {
    throw file.error("is empty.");
  }
  // y4mdec would abort (GStreamer 1.28.1).
  if (start.starts_with(kY4mMark) && start.size() < kShortestY4m) {
    throw file.error("is too short for a Y4M video. It may be cut off.");
  }
  GstElement* reader = add_part(plan_.bin, "filesrc");
  g_object_set(reader, "location", plan_.address.path.c_str(), nullptr);
  GstElement* decodebin = add_part(plan_.bin, "decodebin");
  // A still scene in MJPEG repeats so evenly that it would be taken for MP3.
  if (start.starts_with("\xFF\xD8\xFF")) {
    gst_util_set_object_arg(G_OBJECT(decodebin), "sink-caps", "image/jpeg");
  }
  // decodebin would start its thread before there is a way out for its frames (GStreamer 1.28.1).
  if (start.starts_with(kY4mMark) && is_installed("y4mdec")) {
    link_in_order({reader, add_part(plan_.bin, "y4mdec"), decodebin});
  } else {
    link_in_order({reader, decodebin});
  }
  listener_.on_reader(reader);
  return decodebin;
}

GstElement* FirstTrack::open_download() {
  // Set before it is in the bin, or `gst-launch-1.0 -v` would print the password.
  GstElement* decodebin = add_part(plan_.bin, "uridecodebin", {{"uri", plan_.address.uri}});
  on_signal<GstElement*>(decodebin, "source-setup", [this](GstElement* reader) {
    listener_.on_reader(reader);
    keep_start(reader);
  });
  return decodebin;
}

void FirstTrack::keep_start(GstElement* reader) {
  if (const ObjectRef<GstPad> pad = pad_of(reader, "src")) {
    add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [this](GstPadProbeInfo& info) {
      GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(&info);
      const std::scoped_lock lock(mutex_);
      // A reader that can seek may give a part twice.
      const guint64 known = download_start_.size() - GST_BUFFER_OFFSET(buffer);
      if (known < gst_buffer_get_size(buffer)) {
        append(download_start_, buffer, known);
      }
      return download_start_.size() < kKeptOfDownload ? GST_PAD_PROBE_OK : GST_PAD_PROBE_REMOVE;
    });
  }
}

void FirstTrack::follow(GstElement* decodebin, bool is_outer) {
  plan_.decoding.steer(decodebin, plan_.bin, loan_.get());
  timeline_.watch_parts(decodebin);
  on_signal<GstPad*>(decodebin, "pad-added", [this, is_outer](GstPad* pad) {
    reporting_errors(plan_.bin, [&] { (is_outer && is_photo_) ? open_photo(pad) : take(pad); });
  });
  // "unknown-type" alone may come after decodebin has given up, on another thread.
  on_signal<GstPad*, GstCaps*>(decodebin, "unknown-type",
                               [this](GstPad*, GstCaps* caps) { note_undecoded(caps); });
  on_signal<GstPad*, GstCaps*>(decodebin, "autoplug-continue", [this](GstPad*, GstCaps* caps) {
    note_undecoded(caps);
    return TRUE;
  });
  on_signal<GstBin*, GstElement*>(decodebin, "deep-element-added",
                                  [this](GstBin*, GstElement* part) {
                                    if (is_decoder(part) || is_demuxer(part)) {
                                      const std::scoped_lock lock(mutex_);
                                      undecoded_type_.clear();
                                    }
                                  });
  on_signal<>(decodebin, "no-more-pads", [this] {
    if (!is_found_ && !is_photo_ && !report_missing_decoder()) {
      listener_.on_failure("has no video that can be decoded.");
    }
  });
  // Where no track at all can be decoded, decodebin has an error of its own, which names nothing.
  filter_messages(decodebin, [this](GstMessage* message) {
    return GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR ||
           !GST_IS_BIN(GST_MESSAGE_SRC(message)) || is_found_ || !report_missing_decoder();
  });
}

void FirstTrack::open_photo(GstPad* pad) {
  GstElement* decodebin = add_part(plan_.bin, "decodebin");
  follow(decodebin, false);
  GstElement* reader =
      add_photo_reader(plan_.bin, [this](const PhotoHeader& header) { photo_ = header; });
  link_in_order({reader, decodebin});
  gst_element_sync_state_with_parent(decodebin);
  gst_element_sync_state_with_parent(reader);
  gst_pad_link_full(pad, pad_of(reader, "sink").get(), GST_PAD_LINK_CHECK_NOTHING);
}

void FirstTrack::take(GstPad* pad) {
  const MiniRef<GstCaps> caps = caps_at(pad);
  const bool is_raw = media_type(caps.get()) == "video/x-raw" || is_unknown_raw_avi(caps.get());
  if (!is_raw || (next_ && gst_pad_is_linked(next_.get()))) {
    return;
  }
  is_photo_ ? ask_for_turn(pad, turn_for_exif(photo_.orientation)) : consult_container(pad);
  timeline_.apply_to(pad);
  // A chained file or a transport stream may replace its tracks midway.
  if (!is_found_.exchange(true)) {
    next_ = listener_.on_found({is_photo_ && !photo_.is_animated,
                                is_photo_ && !photo_.is_opaque && has_alpha(caps.get())});
  }
  if (next_) {
    gst_pad_link_full(pad, next_.get(), GST_PAD_LINK_CHECK_NOTHING);
  }
}

// For what the demuxers pass over. A file is mapped whole, as an editor may have moved Matroska's
// list of tracks to its end.
void FirstTrack::consult_container(GstPad* pad) {
  const std::unique_ptr<GMappedFile, Releaser<g_mapped_file_unref>> mapped(
      plan_.address.kind == Address::Kind::kFile
          ? g_mapped_file_new(plan_.address.path.c_str(), FALSE, nullptr)
          : nullptr);
  const std::scoped_lock lock(mutex_);
  const std::string_view file = mapped ? std::string_view(g_mapped_file_get_contents(mapped.get()),
                                                          g_mapped_file_get_length(mapped.get()))
                                       : download_start_;
  ask_for_turn(pad, turn_in_matroska(file, matroska_track_at(pad)));
  mend_raw_avi(pad, file);
  if (is_full_range_y4m(file)) {
    amend_caps(pad, set_full_range);
  }
}

void FirstTrack::note_undecoded(const GstCaps* caps) {
  const std::string type = media_type(caps);
  if ((type.starts_with("video/") || type.starts_with("image/")) && type != "video/x-raw") {
    const std::scoped_lock lock(mutex_);
    undecoded_type_ = type;
  }
}

bool FirstTrack::report_missing_decoder() {
  std::unique_lock lock(mutex_);
  const std::string type = undecoded_type_;
  lock.unlock();
  if (!type.empty()) {
    listener_.on_failure("holds " + without_decoder({type}));
  }
  return !type.empty();
}

}  // namespace cudavision
