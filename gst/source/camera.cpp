#include "source/camera.h"

#include <gst/app/app.h>
#include <pthread.h>

#include <format>
#include <thread>

#include "common/errors.h"
#include "source/connection.h"
#include "source/finishing.h"
#include "source/parts.h"

namespace cudavision {
namespace {

constexpr guint64 kMostDecodedFrames = 4;
constexpr Seconds kFirstPause{0.25};
constexpr Seconds kLongestPause{2};
// Cameras lock an account after a few wrong passwords in a row.
constexpr Seconds kPauseAfterLogin{30};

// Gives frames the application's running time. They keep the camera's own spacing, but never lie in
// the future, lag by much, or go back.
class Restamper {
 public:
  GstClockTime operator()(GstClockTime now, GstClockTimeDiff age) {
    constexpr GstClockTimeDiff kMostLag = GST_SECOND / 2;
    // A lasting rise of the age is followed slowly.
    constexpr GstClockTimeDiff kCreep = GST_MSECOND / 10;
    const GstClockTimeDiff usual = std::min(least_age_.value_or(age) + kCreep, age);
    least_age_ = age - usual > kMostLag ? age : usual;
    const GstClockTimeDiff time = static_cast<GstClockTimeDiff>(now) - (age - *least_age_);
    latest_ = std::max(time, latest_ + GST_MSECOND);
    return latest_;
  }

  void start_anew() { least_age_.reset(); }
  [[nodiscard]] GstClockTimeDiff least_age() const { return least_age_.value_or(0); }

 private:
  std::optional<GstClockTimeDiff> least_age_;
  GstClockTimeDiff latest_ = -GST_MSECOND;
};

// Asks an HTTP server before each connection, unless it is known to have a camera with no playlist.
class ServerCheck {
 public:
  explicit ServerCheck(std::optional<Answer> first) : first_(std::move(first)) {}

  // Fills in `approach`, or says why not to connect.
  std::optional<Loss> run(const InputPlan& plan, Approach& approach, const std::stop_token& stop) {
    approach.is_odd_mjpeg = is_odd_mjpeg_;
    if (plan.address.kind != Address::Kind::kHttp || (has_played_ && !is_playlist_)) {
      return std::nullopt;
    }
    const Answer answer = first_ ? *first_ : ask_server(plan.address, plan.settings, stop);
    first_.reset();
    if (answer.kind == Answer::Kind::kNone) {
      return answer.loss;
    }
    const bool has_end = answer.kind == Answer::Kind::kFile;
    if (!has_played_) {
      is_playlist_ = !answer.playlist.empty();
    }
    if (has_end && !is_playlist_) {
      throw ResourceError(GST_RESOURCE_ERROR_READ,
                          std::format("{} was taken for a camera, but is a file. Start again now "
                                      "that its server answers, or set live=false.",
                                      plan.address.shown));
    }
    // A web server goes on serving the last segments of a camera that has stopped.
    if (std::exchange(has_just_played_, false)) {
      played_playlist_ = answer.playlist;
    }
    if (is_playlist_ && (has_end || answer.playlist == played_playlist_)) {
      return Loss{"adds nothing to its playlist."};
    }
    // MediaMTX pads a young low-latency playlist so, and hlsdemux2 may abort (GStreamer 1.28.1).
    if (answer.playlist.find("#EXT-X-GAP") < answer.playlist.find("#EXTINF") &&
        answer.playlist.find("#EXT-X-PART") != std::string::npos) {
      return Loss{"has only just begun its playlist."};
    }
    approach.is_playlist = is_playlist_;
    approach.is_odd_mjpeg = is_odd_mjpeg_ = answer.is_odd_mjpeg;
    approach.response = answer.response;
    return std::nullopt;
  }

  // After a connection that gave frames.
  void note_played() { has_played_ = has_just_played_ = true; }

 private:
  std::optional<Answer> first_;  // from before the start
  bool is_playlist_ = false;
  bool is_odd_mjpeg_ = false;
  bool has_played_ = false;
  bool has_just_played_ = false;
  std::string played_playlist_;
};

class Camera : public Input {
 public:
  Camera(InputPlan plan, std::optional<Answer> answer)
      : plan_(std::move(plan)),
        server_check_(std::move(answer)),
        outlet_(add_part(plan_.bin, "appsrc",
                         {{"is-live", "true"},
                          {"format", "time"},
                          {"min-latency", std::to_string(40 * GST_MSECOND)},
                          {"max-bytes", "0"},
                          {"max-buffers", std::to_string(kMostDecodedFrames)},
                          {"leaky-type", "downstream"}})) {
    const std::string& uri = plan_.address.uri;
    transport_ = uri.starts_with("rtspu:")   ? Transport::kUdp
                 : !uri.starts_with("rtsp:") ? Transport::kTcp
                                             : plan_.settings.transport;
    // What is wrong with the settings shows at the start.
    const Connection trial(plan_, first_approach(), {});
    std::vector<GstElement*> chain{outlet_};
    add_finishing(plan_.bin, plan_.decoding.keeps_on_gpu, chain);
    link_in_order(chain);
    const ObjectRef<GstPad> last = pad_of(chain.back(), "src");
    add_probe(last.get(), GST_PAD_PROBE_TYPE_BUFFER, [this](GstPadProbeInfo& info) {
      const GstClockTime now = gst_element_get_current_running_time(plan_.bin);
      const auto wait = GST_CLOCK_DIFF(GST_BUFFER_PTS(info.data), now);
      plan_.stats->count_frame(std::max<GstClockTimeDiff>(wait + least_age_, 0));
      return GST_PAD_PROBE_OK;
    });
    gst_ghost_pad_set_target(GST_GHOST_PAD(plan_.output), last.get());
  }

  void play() override {
    if (!thread_.joinable()) {
      thread_ = std::jthread([this](const std::stop_token& stop) {
        pthread_setname_np(pthread_self(), "cudavision-cam");
        reporting_errors(plan_.bin, [&] { keep_connected(stop); });
      });
    }
  }

  void halt() override { thread_ = {}; }

  // appsrc would hold an end that comes as an event back until it has had caps.
  void end() override {
    thread_.request_stop();
    gst_app_src_end_of_stream(GST_APP_SRC(outlet_));
  }

 private:
  [[nodiscard]] Approach first_approach() const { return {transport_ == Transport::kUdp}; }

  void keep_connected(const std::stop_token& stop) {
    Seconds pause = kFirstPause;
    while (!stop.stop_requested()) {
      const Loss loss = connect(stop);
      if (stop.stop_requested()) {
        return;
      }
      const std::string text = std::format("The camera {} {}", plan_.address.shown, loss.reason);
      if (!plan_.settings.reconnect) {
        throw ResourceError(loss.kind == Loss::Kind::kLogin ? GST_RESOURCE_ERROR_NOT_AUTHORIZED
                                                            : GST_RESOURCE_ERROR_READ,
                            text);
      }
      // A camera that stays down is reported once.
      if (is_connected_ || text != latest_text_) {
        latest_text_ = text;
        announce("disconnected", text);
        post_warning(plan_.bin, text + " Reconnecting.");
      }
      pause = is_connected_ ? kFirstPause : std::min(2 * pause, kLongestPause);
      // By chance, so that the cameras of one server do not all come at once.
      const Seconds wait = (loss.kind == Loss::Kind::kLogin ? kPauseAfterLogin : pause) *
                           g_random_double_range(0.7, 1);
      sleep_for(wait, stop);
    }
  }

  // Until it is lost. Where it gives no frame at all, the other transport and decoder are tried.
  Loss connect(const std::stop_token& stop) {
    is_connected_ = false;
    restamper_.start_anew();
    Approach approach = first_approach();
    if (const std::optional<Loss> loss = server_check_.run(plan_, approach, stop)) {
      return *loss;
    }
    const Connection::Receiver receiver{
        [this](GstCaps* caps, const std::string& decoder) {
          gst_app_src_set_caps(GST_APP_SRC(outlet_), caps);
          decoder_ = decoder;
        },
        [this](MiniRef<GstBuffer> frame, GstClockTimeDiff age) { pass_on(std::move(frame), age); }};
    while (true) {
      Loss loss = Connection(plan_, approach, receiver).run(stop);
      approach.response.reset();
      if (is_connected_) {
        server_check_.note_played();
        return loss;
      }
      if (loss.kind == Loss::Kind::kTransport && transport_ == Transport::kAuto &&
          !approach.uses_udp) {
        approach.uses_udp = true;
      } else if (loss.kind == Loss::Kind::kDecoder && plan_.decoding.cuda_device &&
                 approach.uses_hardware) {
        approach.uses_hardware = false;
      } else {
        return loss;
      }
    }
  }

  void pass_on(MiniRef<GstBuffer> frame, GstClockTimeDiff age) {
    if (!std::exchange(is_connected_, true)) {
      if (std::exchange(has_been_connected_, true)) {
        plan_.stats->count_reconnect();
      }
      GST_BUFFER_FLAG_SET(frame.get(), GST_BUFFER_FLAG_DISCONT);
      announce("connected", "");
    }
    const GstClockTime now = gst_element_get_current_running_time(plan_.bin);
    if (GST_STATE(plan_.bin) != GST_STATE_PLAYING || !GST_CLOCK_TIME_IS_VALID(now)) {
      return;
    }
    // A seek in a file beside it sets the running time back. The frames that are on their way would
    // then hold up a sink until their old time came again.
    if (now + GST_SECOND / 4 < std::exchange(latest_now_, now)) {
      gst_element_send_event(outlet_, gst_event_new_flush_start());
      gst_element_send_event(outlet_, gst_event_new_flush_stop(FALSE));
      restamper_ = {};
    }
    GST_BUFFER_PTS(frame.get()) = restamper_(now, age);
    GST_BUFFER_DTS(frame.get()) = GST_CLOCK_TIME_NONE;
    // The others' timestamps count from a start that is not known.
    const bool is_stamped_on_arrival =
        plan_.address.kind == Address::Kind::kRtsp || plan_.address.kind == Address::Kind::kWebcam;
    least_age_ = is_stamped_on_arrival ? restamper_.least_age() : 0;
    if (gst_app_src_get_current_level_buffers(GST_APP_SRC(outlet_)) >= kMostDecodedFrames) {
      plan_.stats->count_drop();  // of the oldest
    }
    gst_app_src_push_buffer(GST_APP_SRC(outlet_), frame.release());
  }

  void announce(const char* state, const std::string& reason) const {
    GstStructure* fields = gst_structure_new(
        "cudaurisrc", "state", G_TYPE_STRING, state, "stream-id", G_TYPE_STRING,
        valid_utf8(plan_.address.shown).get(), "reason", G_TYPE_STRING, valid_utf8(reason).get(),
        "decoder", G_TYPE_STRING, decoder_.c_str(), nullptr);
    gst_element_post_message(plan_.bin, gst_message_new_element(GST_OBJECT(plan_.bin), fields));
  }

  InputPlan plan_;
  ServerCheck server_check_;
  GstElement* outlet_;
  Transport transport_;
  std::atomic<GstClockTimeDiff> least_age_ = 0;
  std::string latest_text_;
  // A connection's thread has these while it lives, and ours has them between connections.
  Restamper restamper_;
  GstClockTime latest_now_ = 0;
  std::string decoder_;
  bool is_connected_ = false;
  bool has_been_connected_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> open_camera(InputPlan plan, std::optional<Answer> answer) {
  return std::make_unique<Camera>(std::move(plan), std::move(answer));
}

}  // namespace cudavision
