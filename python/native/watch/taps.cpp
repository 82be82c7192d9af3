#include "watch/taps.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "element/annotator.h"

namespace cudavision {
namespace {

constexpr const char* kConnectionKey = "cudavision-connection";

struct Connection {
  std::shared_ptr<Inbox> inbox;
  int source = 0;
};

class Tap : public WithSettings<Annotator, std::monostate> {
 public:
  static void declare(Properties<Settings>& /*table*/) {}

  void start() override {
    const void* connection = g_object_get_data(G_OBJECT(element()), kConnectionKey);
    if (connection == nullptr) {
      throw std::invalid_argument("Only cudavision.watch can use this element.");
    }
    connection_ = *static_cast<const Connection*>(connection);
  }

  void break_time() override {}

 protected:
  [[nodiscard]] Inbox& inbox() const { return *connection_.inbox; }
  [[nodiscard]] int source() const { return connection_.source; }

  Arrival arrival_of(const Scene& scene, const FrameTime& time) {
    Arrival arrival{frames_++, time.position, frame_size(), Findings(scene),
                    placed(scene.events(), time)};
    try {
      arrival.pixels = std::make_shared<Pixels>(scene.buffer(), VideoShape(frame_caps()));
    } catch (const std::invalid_argument& error) {
      arrival.why_no_pixels = error.what();  // a loop may want only the results
    }
    return arrival;
  }

  [[nodiscard]] Arrival arrival_of(const std::vector<SceneEvent>& events,
                                   const FrameTime& time) const {
    return {.index = std::max<std::uint64_t>(frames_, 1) - 1,
            .position = time.position,
            .size = frame_size(),
            .events = placed(events, time),
            .why_no_pixels = "It only brings the events of a camera's end."};
  }

 private:
  static std::vector<PlacedEvent> placed(const std::vector<SceneEvent>& events,
                                         const FrameTime& time) {
    std::vector<PlacedEvent> all;
    all.reserve(events.size());
    for (const SceneEvent& event : events) {
      all.push_back({event, time.position});
    }
    return all;
  }

  Connection connection_;
  std::uint64_t frames_ = 0;
};

// Told that two frames stay here, NVDEC fills a pool, and does not lend its one surface.
GstPadProbeReturn propose_holding(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer /*data*/) {
  GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
  if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION) {
    return GST_PAD_PROBE_OK;
  }
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  GstVideoInfo video;
  if (caps == nullptr || !gst_video_info_from_caps(&video, caps)) {
    return GST_PAD_PROBE_OK;
  }
  gst_query_add_allocation_pool(query, nullptr, video.size, 2, 0);
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  return GST_PAD_PROBE_HANDLED;
}

class WatchTap : public Tap {
 public:
  static constexpr ElementNames kNames{"cudavisionwatch", "GstCudaVisionWatch", "Frames for Python",
                                       "Filter/Analyzer/Video", "Gives frames to a Python loop"};

  void start() override {
    Tap::start();
    const ObjectRef<GstPad> output(gst_element_get_static_pad(element(), "src"));
    gst_pad_add_probe(output.get(), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, propose_holding, nullptr,
                      nullptr);
  }

  void handle(Scene scene, const FrameTime& time) override {
    if (!std::exchange(has_pace_, true)) {
      pace_ = is_live() ? Inbox::Pace::kNewest : Inbox::Pace::kEvery;
      log_decision(element(), pace_ == Inbox::Pace::kEvery ? "the loop gets every frame"
                                                           : "the loop gets the newest frame");
    }
    inbox().put(source(), arrival_of(scene, time), pace_);
  }

  void handle_events(const std::vector<SceneEvent>& events, const FrameTime& time) override {
    inbox().put_events(source(), arrival_of(events, time));
  }

 private:
  [[nodiscard]] bool is_live() const {
    const MiniRef<GstQuery> query(gst_query_new_latency());
    const ObjectRef<GstPad> input(gst_element_get_static_pad(element(), "sink"));
    gboolean answer = FALSE;
    if (gst_pad_peer_query(input.get(), query.get())) {
      gst_query_parse_latency(query.get(), &answer, nullptr, nullptr);
    }
    return answer;
  }

  Inbox::Pace pace_ = Inbox::Pace::kEvery;
  bool has_pace_ = false;
};

class AskTap : public Tap {
 public:
  static constexpr ElementNames kNames{"cudavisionask", "GstCudaVisionAsk", "Question to Python",
                                       "Filter/Analyzer/Video",
                                       "Gives frames to a Python function"};

  // None is dropped, as the next comes only after the answer.
  void handle(Scene scene, const FrameTime& time) override {
    inbox().put(source(), arrival_of(scene, time), Inbox::Pace::kNewest);
  }
};

// It is an element of its own, as a buffer that Python holds must first be made writable.
class AttachTap : public Tap {
 public:
  static constexpr ElementNames kNames{"cudavisionattach", "GstCudaVisionAttach",
                                       "Boxes from Python", "Filter/Analyzer/Video",
                                       "Puts a Python function's boxes on frames"};

  [[nodiscard]] bool writes_scene() const override { return true; }

  void handle(Scene scene, const FrameTime& /*time*/) override {
    std::optional<std::vector<Detection>> detections = inbox().await_answer(source());
    if (!detections) {  // cudamask would pass the frame on with nothing hidden
      throw std::runtime_error("The function has given no boxes for this frame.");
    }
    scene.add_detections({.detector = "python",
                          .stream_id = stream_id_at(element()),
                          .detections = *std::move(detections)});
  }
};

}  // namespace

void register_taps() {
  register_element<WatchTap>(nullptr);
  register_element<AskTap>(nullptr);
  register_element<AttachTap>(nullptr);
}

void connect_tap(GstElement* tap, std::shared_ptr<Inbox> inbox, int source) {
  g_object_set_data_full(G_OBJECT(tap), kConnectionKey, new Connection{std::move(inbox), source},
                         [](void* connection) { delete static_cast<Connection*>(connection); });
}

}  // namespace cudavision
