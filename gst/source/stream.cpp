// A camera that sends a container: MJPEG over HTTP, HLS, RTMP or SRT.
#include <cmath>
#include <format>
#include <stdexcept>

#include "source/tracks.h"
#include "source/web.h"

namespace cudavision {
namespace {

// HLS brings seconds of video at once, which would be dropped as an overload.
class Pacer {
 public:
  // Puts a queue before `next`, from which frames go on at their own rate.
  GstElement* add(GstElement* pipeline, GstElement* next) {
    GstElement* queue = add_part(pipeline, "queue",
                                 {{"max-size-buffers", "0"},
                                  {"max-size-bytes", std::to_string(64 << 20)},
                                  {"max-size-time", std::to_string(10 * GST_SECOND)}});
    link_in_order({queue, next});
    on_signal<>(queue, "underrun", [this] { has_run_dry_ = true; });
    add_probe(pad_of(queue, "src").get(), GST_PAD_PROBE_TYPE_BUFFER, [this](GstPadProbeInfo& info) {
      if (const GstClockTime time = GST_BUFFER_DTS_OR_PTS(info.data);
          GST_CLOCK_TIME_IS_VALID(time)) {
        wait_for(time);
      }
      return GST_PAD_PROBE_OK;
    });
    return queue;
  }

 private:
  void wait_for(GstClockTime time) {
    constexpr GstClockTimeDiff kLeastJump = 2 * GST_SECOND;
    const auto delay = GST_CLOCK_DIFF(time, gst_util_get_timestamp());
    const GstClockTimeDiff wait = delay_.value_or(delay) - delay;
    // After a late segment it goes on from there, as a player does.
    if ((std::exchange(has_run_dry_, false) && wait < 0) || !delay_ ||
        std::abs(wait) > kLeastJump) {
      delay_ = delay;
    } else if (wait > 0) {
      g_usleep(wait / GST_USECOND);
    }
  }

  // Both are on the queue's thread.
  std::optional<GstClockTimeDiff> delay_;
  bool has_run_dry_ = false;
};

// hlsdemux2 never stops if it is told to before its download thread runs (GStreamer 1.28.1), as
// after a playlist that is still empty. A stop has to wait while a change of state is posted.
void give_time_to_start(GstElement* demuxer) {
  filter_messages(demuxer, [demuxer](GstMessage* message) {
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_STATE_CHANGED &&
        GST_MESSAGE_SRC(message) == GST_OBJECT(demuxer) && GST_STATE(demuxer) == GST_STATE_PAUSED) {
      g_usleep(G_USEC_PER_SEC / 10);
    }
    return true;
  });
}

class ContainerStream : public Protocol {
 public:
  explicit ContainerStream(const Place& place)
      : address_(place.plan.address),
        response_(place.approach.response),
        trust_(address_, place.plan.settings),
        tracks_(place.decoding) {
    GstElement* source = add_source(place);
    GstElement* parser = tracks_.add_parser(
        place.pipeline,
        place.approach.is_playlist ? pacer_.add(place.pipeline, place.next) : place.next);
    // jpegparse passes over whatever stands between the pictures.
    if (place.approach.is_odd_mjpeg) {
      gst_util_set_object_arg(G_OBJECT(parser), "sink-caps", "image/jpeg");
    }
    link_in_order({source, parser});
    add_probe(pad_of(source, "src").get(), GST_PAD_PROBE_TYPE_BUFFER, [this](GstPadProbeInfo&) {
      has_answered_ = true;
      return GST_PAD_PROBE_REMOVE;
    });
    on_signal<GstElement*>(parser, "element-added", [](GstElement* part) {
      // Of HLS, always the best variant, so that the frames keep their size.
      if (g_object_class_find_property(G_OBJECT_GET_CLASS(part), "connection-speed") != nullptr) {
        g_object_set(part, "connection-speed", G_MAXUINT / 1000, nullptr);
        give_time_to_start(part);
      }
    });
  }

  [[nodiscard]] std::optional<Loss> lack_of_video() const override { return tracks_.lack(); }

  Loss explain(const Failure& failure, bool has_data, const std::stop_token& /*stop*/) override {
    if (has_answered_) {
      return {std::format("{} ({}).", has_data ? "failed" : "sends no video that can be read",
                          failure.text)};
    }
    if (address_.kind == Address::Kind::kHttp) {
      return explain_http(failure, address_, trust_);
    }
    if (failure.is(GST_RESOURCE_ERROR_NOT_AUTHORIZED)) {
      return {"refused the login or the passphrase.", Loss::Kind::kLogin};
    }
    return {std::format("cannot be reached, or has no stream at this path ({}).", failure.text)};
  }

 private:
  GstElement* add_source(const Place& place) {
    if (address_.kind == Address::Kind::kHttp) {
      if (response_) {
        return response_->add_source(place.pipeline);
      }
      return add_http_source(place.pipeline, address_, trust_, place.approach.is_playlist);
    }
    const bool is_srt = address_.kind == Address::Kind::kSrt;
    const char* element = is_srt ? "srtsrc" : "rtmp2src";
    need_plugin(address_, element,
                is_srt ? "gst-plugins-bad, if that was built with libsrt" : "gst-plugins-bad");
    GstElement* source = add_part(place.pipeline, element);
    if (is_srt) {
      g_object_set(source, "auto-reconnect", FALSE, nullptr);
    }
    if (!gst_uri_handler_set_uri(GST_URI_HANDLER(source), address_.uri.c_str(), nullptr)) {
      throw std::invalid_argument(
          std::format("{} is no complete address. Write it as {}.", address_.shown,
                      is_srt ? "srt://host:port" : "rtmp://host/application/stream"));
    }
    return source;
  }

  const Address& address_;
  std::shared_ptr<Response> response_;
  Trust trust_;
  Tracks tracks_;
  Pacer pacer_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace

std::unique_ptr<Protocol> add_stream(const Protocol::Place& place) {
  return std::make_unique<ContainerStream>(place);
}

}  // namespace cudavision
