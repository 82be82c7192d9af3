#include "source/protocol.h"

#include <format>

#include "common/errors.h"
#include "readers/regex.h"

namespace cudavision {

Failure::Failure(GstMessage* error, const Address& address)
    : text(address.without_secrets(text_of(error))) {
  const auto* cause = static_cast<const GError*>(
      g_value_get_boxed(gst_structure_get_value(gst_message_get_structure(error), "gerror")));
  domain = cause->domain;
  code = cause->code;
  const GstStructure* details = nullptr;
  gst_message_parse_error_details(error, &details);
  if (details != nullptr && !gst_structure_get_uint(details, "rtsp-status-code", &status)) {
    gst_structure_get_uint(details, "http-status-code", &status);
  }
}

Loss refused_login(const Address& address, const std::string& challenges) {
  if (address.user.empty()) {
    return {std::format("wants a user and a password. Write them as {}://user:password@host/path.",
                        address.uri.substr(0, address.uri.find(':'))),
            Loss::Kind::kLogin};
  }
  // rtspsrc answers the last digest that is offered, and always with MD5. libsoup has no other.
  const auto last = Regex(R"((?is).*\bdigest\s([^\n]*))").find(challenges);
  const auto sha = Regex(R"((?i)algorithm="?(SHA[\w-]*))").find(last.empty() ? "" : last[1]);
  if (sha.empty()) {
    return {"refused the user or the password.", Loss::Kind::kLogin};
  }
  const bool has_other =
      !Regex(R"((?i)\b(basic\s|digest\s(?![^\n]*algorithm="?SHA)))").find(challenges).empty();
  return {
      std::format(
          "{} a {} digest, which GStreamer cannot answer. Set its digest to MD5.",
          has_other
              ? "refused the user or the password. If they are right, the cause is that it offers"
              : "offers only",
          sha[1]),
      Loss::Kind::kLogin};
}

void need_plugin(const Address& address, const char* element, const char* package) {
  if (!is_installed(element)) {
    throw ResourceError(
        GST_RESOURCE_ERROR_NOT_FOUND,
        std::format("{} needs GStreamer's element {}, which is not installed. It is "
                    "in {}.",
                    address.shown, element, package));
  }
}

void stop_and_unref(GstElement* pipeline) {
  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(pipeline);
}

OwnPipeline new_own_pipeline() {
  return OwnPipeline(GST_ELEMENT(gst_object_ref_sink(gst_pipeline_new("camera"))));
}

void link_when_added(GstElement* from, GstElement* to) {
  on_signal<GstPad*>(from, "pad-added", [to](GstPad* pad) {
    gst_pad_link_full(pad, pad_of(to, "sink").get(), GST_PAD_LINK_CHECK_NOTHING);
  });
}

}  // namespace cudavision
