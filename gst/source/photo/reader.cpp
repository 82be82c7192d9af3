#include "source/photo/reader.h"

#include <array>
#include <format>
#include <string>

#include "common/object.h"
#include "readers/regex.h"
#include "source/parts.h"
#include "source/photo/decoders.h"

namespace cudavision {
namespace {

constexpr ElementNames kPhotoReaderNames{"cudavisionphoto", "GstCudaVisionPhotoReader",
                                         "Photo reader", "Generic",
                                         "Checks a picture file before it is decoded"};
constexpr std::size_t kMostPhotoBytes = (std::size_t{2} << 30) - 1;
// What browsers give a frame that asks for no time at all.
constexpr GstClockTime kUsualDelay = 100 * GST_MSECOND;

// pnmdec gets the rows of a PBM wrong, and takes every PPM for one of 8 bits.
bool is_misread_pnm(std::string_view bytes) {
  const Regex header(R"(\A(P[14]|P[36](?:(?:\s|#.*)++\d++){2}(?:\s|#.*)++(?:\d{4}|[3-9]\d\d)))");
  return !header.find(bytes.substr(0, 1024)).empty();
}

class PhotoReader {
 public:
  explicit PhotoReader(GstElement* element)
      : element_(element),
        input_(gst_pad_new("sink", GST_PAD_SINK)),
        output_(gst_pad_new("src", GST_PAD_SRC)) {
    gst_pad_set_element_private(input_, this);
    gst_pad_set_chain_function(input_, [](GstPad* pad, GstObject*, GstBuffer* buffer) {
      return static_cast<PhotoReader*>(GST_PAD_ELEMENT_PRIVATE(pad))
          ->take(MiniRef<GstBuffer>(buffer));
    });
    gst_pad_set_event_function(input_, [](GstPad* pad, GstObject*, GstEvent* event) -> gboolean {
      static_cast<PhotoReader*>(GST_PAD_ELEMENT_PRIVATE(pad))->take(MiniRef<GstEvent>(event));
      return TRUE;
    });
    // What comes out is not the file upstream, so nobody may seek in that or pull from it.
    gst_pad_set_event_function(output_, [](GstPad*, GstObject*, GstEvent* event) -> gboolean {
      const MiniRef<GstEvent> owned(event);
      return GST_EVENT_TYPE(event) != GST_EVENT_SEEK;
    });
    gst_pad_set_query_function(output_, [](GstPad* pad, GstObject* parent, GstQuery* query) {
      return GST_QUERY_TYPE(query) == GST_QUERY_CAPS || GST_QUERY_TYPE(query) == GST_QUERY_LATENCY
                 ? gst_pad_query_default(pad, parent, query)
                 : FALSE;
    });
    gst_element_add_pad(element, input_);
    gst_element_add_pad(element, output_);
  }

  std::function<void(const PhotoHeader&)> on_header;

 private:
  GstFlowReturn take(MiniRef<GstBuffer> buffer) {
    if (is_streaming_) {
      return gst_pad_push(output_, buffer.release());
    }
    return attempt([&] {
      if (bytes_.size() + gst_buffer_get_size(buffer.get()) > kMostPhotoBytes) {
        throw std::runtime_error("It is over the limit of 2 GiB for a picture file.");
      }
      append(bytes_, buffer.get());
      if (bytes_.size() < 2 * checked_bytes_) {
        return GST_FLOW_OK;
      }
      checked_bytes_ = bytes_.size();
      const PhotoHeader header = checked_header();
      // MJPEG can be of any length.
      is_streaming_ = header.is_animated && type_ == "image/jpeg";
      return is_streaming_ ? pass_on(header) : GST_FLOW_OK;
    });
  }

  void take(MiniRef<GstEvent> event) {
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_CAPS) {
      GstCaps* caps = nullptr;
      gst_event_parse_caps(event.get(), &caps);
      caps_ = share_mini_object(caps);
      type_ = media_type(caps);
    }
    if (GST_EVENT_TYPE(event.get()) != GST_EVENT_EOS || has_failed_) {
      return;
    }
    const GstFlowReturn flow =
        is_streaming_ ? GST_FLOW_OK : attempt([&] { return pass_on(checked_header()); });
    if (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED) {
      GST_ELEMENT_FLOW_ERROR(element_, flow);
    }
    if (!has_failed_) {
      gst_pad_push_event(output_, event.release());
    }
  }

  template <class Body>
  GstFlowReturn attempt(const Body& body) {
    try {
      return body();
    } catch (const std::exception& error) {
      has_failed_ = true;
      post_stream_error(element_, error.what());
      return GST_FLOW_ERROR;
    }
  }

  [[nodiscard]] PhotoHeader checked_header() const {
    const PhotoHeader header = read_photo_header(type_, bytes_);
    check_claimed_size(header.width, header.height);
    return header;
  }

  GstFlowReturn pass_on(const PhotoHeader& header) {
    on_header(header);
    const std::string bytes = std::move(bytes_);
    if (is_misread_pnm(bytes)) {
      throw std::runtime_error("GStreamer misreads PBM, and PPM of over 8 bits. Save it as PNG.");
    }
    if (type_ == "image/gif") {
      return push_gif(bytes);
    }
    const auto decode = type_ == "image/webp"                        ? decode_webp
                        : type_ == "image/avif"                      ? decode_avif
                        : type_ == "image/tiff"                      ? decode_tiff
                        : type_ == "image/png" && header.is_animated ? decode_apng
                                                                     : nullptr;
    if (decode == nullptr) {
      begin(caps_.get(), GST_FORMAT_BYTES);
      return gst_pad_push(output_, gst_buffer_new_memdup(bytes.data(), bytes.size()));
    }
    GstFlowReturn flow = GST_FLOW_OK;
    decode(bytes, [&](const RgbaPicture& picture) {
      const std::string caps = std::format(
          "video/x-raw, format=RGBA, width={}, height={}, pixel-aspect-ratio=1/1, framerate=0/1",
          picture.width, picture.height);
      const std::size_t size = std::size_t{4} * picture.width * picture.height;
      flow = push_frame(caps.c_str(), picture.pixels, size, picture.duration);
      return flow == GST_FLOW_OK;
    });
    return flow;
  }

  // avdemux_gif corrupts the heap unless it can pull from a file (GStreamer 1.28.1).
  GstFlowReturn push_gif(std::string_view bytes) {
    const std::vector<GifFrame> frames = gif_frames(bytes);
    if (frames.empty()) {
      throw std::runtime_error("The GIF has no picture.");
    }
    for (const auto& [frame, centiseconds] : frames) {
      const GstFlowReturn flow = push_frame("image/gst-libav-gif, parsed=true", frame.data(),
                                            frame.size(), centiseconds * 10 * GST_MSECOND);
      if (flow != GST_FLOW_OK) {
        return flow;
      }
    }
    return GST_FLOW_OK;
  }

  GstFlowReturn push_frame(const char* caps, const void* data, std::size_t size,
                           GstClockTime duration) {
    if (time_ == 0) {
      begin(MiniRef<GstCaps>(gst_caps_from_string(caps)).get(), GST_FORMAT_TIME);
    }
    GstBuffer* frame = gst_buffer_new_memdup(data, size);
    GST_BUFFER_PTS(frame) = time_;
    GST_BUFFER_DURATION(frame) = duration > 0 ? duration : kUsualDelay;
    time_ += GST_BUFFER_DURATION(frame);
    return gst_pad_push(output_, frame);
  }

  void begin(GstCaps* caps, GstFormat format) {
    GstSegment segment;
    gst_segment_init(&segment, format);
    gst_pad_push_event(output_, gst_event_new_stream_start("picture"));
    gst_pad_push_event(output_, gst_event_new_caps(caps));
    gst_pad_push_event(output_, gst_event_new_segment(&segment));
  }

  GstElement* element_;
  GstPad* input_;
  GstPad* output_;
  MiniRef<GstCaps> caps_;
  std::string type_;
  std::string bytes_;
  std::size_t checked_bytes_ = 0;
  GstClockTime time_ = 0;
  bool is_streaming_ = false;
  bool has_failed_ = false;
};

using PhotoReaderInstance = Instance<GstElement, PhotoReader>;

GType photo_reader_type() {
  const auto init_reader_class = [](gpointer type_class, gpointer) {
    G_OBJECT_CLASS(type_class)->finalize = PhotoReaderInstance::finalize<gst_element_get_type>;
    set_names(GST_ELEMENT_CLASS(type_class), kPhotoReaderNames);
  };
  const auto init_reader = [](GTypeInstance* instance, gpointer) {
    reinterpret_cast<PhotoReaderInstance*>(instance)->state =
        new PhotoReader(GST_ELEMENT_CAST(instance));
  };
  static const GType type = define_element(GST_TYPE_ELEMENT, kPhotoReaderNames,
                                           {.class_size = sizeof(GstElementClass),
                                            .class_init = init_reader_class,
                                            .instance_size = sizeof(PhotoReaderInstance),
                                            .instance_init = init_reader});
  return type;
}

// Pillow reads these too. GStreamer does not know them by their start.
void find_photo_type(GstTypeFind* find, gpointer /*data*/) {
  constexpr std::array<std::pair<const char*, const char*>, 7> kStarts{{
      {"image/bmp", R"((?s)\ABM.{12}[(48@l|]\0\0\0)"},     // also if its top row comes first
      {"image/tiff", R"(\A(II\+\0\x08\0|MM\0\+\0\x08))"},  // BigTIFF
      {"image/avif", R"((?s)\A.{4}ftypavi[fs])"},
      {"image/qoi", R"(\Aqoif)"},
      {"image/x-sgi", R"(\A\x01\xDA[\0\x01][\x01\x02]\0[\x01-\x03])"},
      {"image/x-pcx", R"(\A\x0A[\0\x02-\x05]\x01[\x01\x02\x04\x08]\0{4})"},
      {"image/x-tga",
       R"((?s)\A.(\0[\x02\x03\x0A\x0B]\0{5}|\x01[\x01\x09]\0\0..[\x18 ])\0{4}(?!\0\0).{4}[\x08\x10\x18 ])"},
  }};
  constexpr guint kEnough = 18;
  const auto* start = reinterpret_cast<const char*>(gst_type_find_peek(find, 0, kEnough));
  for (const auto& [type, pattern] : kStarts) {
    if (start != nullptr && !Regex(pattern).find({start, kEnough}).empty()) {
      // AVIF must win over QuickTime, whose start it shares.
      const bool is_avif = std::string_view(type) == "image/avif";
      gst_type_find_suggest_empty_simple(
          find, is_avif ? GST_TYPE_FIND_MAXIMUM : GST_TYPE_FIND_LIKELY, type);
    }
  }
}

}  // namespace

GstElement* add_photo_reader(GstElement* bin, std::function<void(const PhotoHeader&)> on_header) {
  auto* reader = GST_ELEMENT(g_object_new(photo_reader_type(), nullptr));
  PhotoReaderInstance::state_of(reader).on_header = std::move(on_header);
  gst_bin_add(GST_BIN(bin), reader);
  return reader;
}

void recognise_more_photos() {
  [[maybe_unused]] static const bool once =
      gst_type_find_register(nullptr, "cudavision-photos", GST_RANK_PRIMARY + 1, find_photo_type,
                             nullptr, nullptr, nullptr, nullptr);
}

}  // namespace cudavision
