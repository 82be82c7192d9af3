#include "source/connection.h"

#include <format>

#include "source/parts.h"

namespace cudavision {
namespace {

using namespace std::chrono_literals;

// Beyond these, the decoder is too slow.
constexpr guint kMostEncodedFrames = 30;
constexpr GstClockTime kLongestWait = GST_SECOND / 2;
// Cameras send a key frame far more often.
constexpr auto kLongestTimeToDecode = 60s;

}  // namespace

Connection::Connection(const InputPlan& plan, const Approach& approach, Receiver receiver)
    : plan_(plan), receiver_(std::move(receiver)), pipeline_(new_own_pipeline()) {
  if (plan.cuda_context) {
    gst_element_set_context(pipeline_.get(), plan.cuda_context.get());
  }
  const Decoding decoding = approach.uses_hardware ? plan.decoding : Decoding{};
  add_decoding(decoding);
  const auto add = plan.address.kind == Address::Kind::kRtsp     ? add_rtsp
                   : plan.address.kind == Address::Kind::kWebcam ? add_webcam
                                                                 : add_stream;
  protocol_ = add({plan, approach, decoding, pipeline_.get(), queue_});
}

void Connection::add_decoding(Decoding decoding) {
  queue_ = add_part(pipeline_.get(), "queue",
                    {{"max-size-buffers", "0"}, {"max-size-bytes", "0"}, {"max-size-time", "0"}});
  decoder_ = add_part(pipeline_.get(), "decodebin");
  on_signal<GstElement*>(decoder_, "element-added", [this](GstElement* part) {
    if (is_decoder(part)) {
      decoder_name_ = GST_OBJECT_NAME(gst_element_get_factory(part));
    }
  });
  decoding.steer(decoder_, plan_.bin);
  GstElement* filter = add_part(pipeline_.get(), "capsfilter", {{"caps", decoding.raw_caps()}});
  GstElement* sink = add_part(pipeline_.get(), "fakesink", {{"async", "false"}});
  link_in_order({queue_, decoder_});
  link_when_added(decoder_, filter);
  link_in_order({filter, sink});
  add_probe(pad_of(queue_, "sink").get(), GST_PAD_PROBE_TYPE_BUFFER,
            [this](GstPadProbeInfo& info) { return admit(GST_PAD_PROBE_INFO_BUFFER(&info)); });
  // An appsink would keep a reference, and a frame that is not ours alone cannot be restamped.
  add_probe(pad_of(sink, "sink").get(),
            GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
            [this](GstPadProbeInfo& info) { return deliver(info); });
}

// Once an encoded frame is dropped, those that build on it are of no use either.
GstPadProbeReturn Connection::admit(GstBuffer* encoded) {
  latest_data_ = Clock::now();
  has_data_ = true;
  guint frames = 0;
  GstClockTime time = 0;
  g_object_get(queue_, "current-level-buffers", &frames, "current-level-time", &time, nullptr);
  const bool is_full = frames >= kMostEncodedFrames || (frames > 2 && time > kLongestWait);
  needs_key_frame_ =
      is_full || (needs_key_frame_ && GST_BUFFER_FLAG_IS_SET(encoded, GST_BUFFER_FLAG_DELTA_UNIT));
  has_had_key_frame_ = has_had_key_frame_ || !needs_key_frame_;
  if (needs_key_frame_ && has_had_key_frame_) {
    plan_.stats->count_drop();
  }
  return needs_key_frame_ ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

GstPadProbeReturn Connection::deliver(GstPadProbeInfo& info) {
  if ((info.type & GST_PAD_PROBE_TYPE_BUFFER) == 0) {
    if (GstCaps* caps = new_caps_in(info)) {
      receiver_.caps(caps, decoder_name_);
    }
    return GST_PAD_PROBE_OK;
  }
  latest_frame_ = Clock::now();
  MiniRef<GstBuffer> frame(gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(&info)));
  const GstClockTime now = gst_element_get_current_running_time(pipeline_.get());
  const GstClockTime pts = GST_BUFFER_PTS(frame.get());
  receiver_.frame(std::move(frame), GST_CLOCK_TIME_IS_VALID(now) && GST_CLOCK_TIME_IS_VALID(pts)
                                        ? GST_CLOCK_DIFF(pts, now)
                                        : 0);
  return GST_PAD_PROBE_HANDLED;
}

Loss Connection::run(const std::stop_token& stop) {
  const ObjectRef<GstBus> bus(gst_element_get_bus(pipeline_.get()));
  const std::stop_callback wake(stop, [&] {
    gst_bus_post(bus.get(), gst_message_new_application(nullptr, gst_structure_new_empty("stop")));
  });
  if (gst_element_set_state(pipeline_.get(), GST_STATE_READY) != GST_STATE_CHANGE_FAILURE) {
    protocol_->prepare();
    gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING);
  }
  while (!stop.stop_requested()) {
    const MiniRef<GstMessage> message(gst_bus_timed_pop(bus.get(), GST_SECOND / 10));
    const GstMessageType type = message ? GST_MESSAGE_TYPE(message.get()) : GST_MESSAGE_UNKNOWN;
    if (type == GST_MESSAGE_ERROR) {
      return loss_from(message.get(), stop);
    }
    if (type == GST_MESSAGE_EOS) {
      return protocol_->lack_of_video().value_or(Loss{"ended its stream."});
    }
    if (const std::optional<Loss> loss = silence()) {
      return protocol_->lack_of_video().value_or(*loss);
    }
    protocol_->keep_alive();
  }
  return {};
}

std::optional<Loss> Connection::silence() const {
  const std::chrono::duration<double> timeout(
      std::max(plan_.settings.timeout, has_data_ ? 0 : kLeastSecondsToConnect));
  if (Clock::now() - latest_data_.load() > timeout) {
    return Loss{
        std::format("sent no video for {} s.", timeout.count()),
        protocol_->has_session() && !has_data_ ? Loss::Kind::kTransport : Loss::Kind::kOther};
  }
  if (Clock::now() - latest_frame_.load() > timeout + kLongestTimeToDecode) {
    return Loss{"sends video of which no frame can be decoded.", Loss::Kind::kDecoder};
  }
  return std::nullopt;
}

Loss Connection::loss_from(GstMessage* error, const std::stop_token& stop) const {
  const Failure failure(error, plan_.address);
  // A decoder may refuse caps or fail without a word, which whatever element pushed then reports.
  const bool was_pushed_back = failure.text.find("reason not-negotiated") != std::string::npos ||
                               failure.text.find("reason error") != std::string::npos;
  if (gst_object_has_as_ancestor(GST_MESSAGE_SRC(error), GST_OBJECT(decoder_)) ||
      GST_MESSAGE_SRC(error) == GST_OBJECT(queue_) || (has_data_ && was_pushed_back)) {
    return {std::format("sends video that cannot be decoded ({}).", failure.text),
            Loss::Kind::kDecoder};
  }
  if (const std::optional<Loss> lack = protocol_->lack_of_video()) {
    return *lack;
  }
  return protocol_->explain(failure, has_data_, stop);
}

}  // namespace cudavision
