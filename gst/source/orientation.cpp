#include "source/orientation.h"

#include <array>
#include <bit>
#include <cmath>

#include "source/bytes.h"
#include "source/parts.h"

namespace cudavision {
namespace {

// Matroska's names for them.
constexpr std::uint64_t kSegment = 0x18538067;
constexpr std::uint64_t kTracks = 0x1654AE6B;
constexpr std::uint64_t kTrackEntry = 0xAE;
constexpr std::uint64_t kTrackNumber = 0xD7;
constexpr std::uint64_t kVideo = 0xE0;
constexpr std::uint64_t kProjection = 0x7670;
constexpr std::uint64_t kProjectionType = 0x7671;
constexpr std::uint64_t kPoseYaw = 0x7673;
constexpr std::uint64_t kPosePitch = 0x7674;
constexpr std::uint64_t kPoseRoll = 0x7675;

// The content of the next EBML element with that id, or nothing. `unread` moves past it.
std::string_view next_element(std::string_view& unread, std::uint64_t wanted) {
  // A number's leading zeros tell its length.
  const auto length_at = [&](std::size_t at) {
    return std::countl_zero(static_cast<std::uint8_t>(big_endian(unread, at, 1) | 1)) + 1;
  };
  while (!unread.empty() && unread.front() != 0) {
    const int id_length = length_at(0);
    const int size_length = length_at(id_length);
    const std::uint64_t id = big_endian(unread, 0, id_length);
    const std::uint64_t all_ones = (std::uint64_t{1} << 7 * size_length) - 1;
    const std::uint64_t size = big_endian(unread, id_length, size_length) & all_ones;
    unread = slice(unread, id_length + size_length);
    const std::string_view content = size == all_ones ? unread : slice(unread, 0, size);
    unread.remove_prefix(content.size());
    if (id == wanted) {
      return content;
    }
  }
  return {};
}

std::string_view element_in(std::string_view parent, std::uint64_t id) {
  return next_element(parent, id);
}

std::uint64_t integer_in(std::string_view parent, std::uint64_t id) {
  const std::string_view bytes = element_in(parent, id);
  return big_endian(bytes, 0, bytes.size());
}

double float_in(std::string_view parent, std::uint64_t id) {
  const std::uint64_t bits = integer_in(parent, id);
  return element_in(parent, id).size() == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                            : std::bit_cast<double>(bits);
}

// A yaw of 180 degrees mirrors the picture, and the roll then turns it anticlockwise.
GstVideoOrientationMethod turn_for_projection(std::string_view projection) {
  const double yaw = std::abs(float_in(projection, kPoseYaw));
  const double quarters = float_in(projection, kPoseRoll) / 90;
  const bool is_flat = integer_in(projection, kProjectionType) == 0 &&
                       float_in(projection, kPosePitch) == 0 && (yaw == 0 || yaw == 180);
  if (!is_flat || !(std::abs(quarters - std::round(quarters)) < 0.01)) {
    return GST_VIDEO_ORIENTATION_IDENTITY;
  }
  constexpr std::array kAsExif{1, 8, 3, 6, 2, 5, 4, 7};
  return turn_for_exif(kAsExif.at((std::lround(quarters) & 3) + (yaw == 0 ? 0 : 4)));
}

MiniRef<GstTagList> tags_for(GstVideoOrientationMethod wanted) {
  for (const char* name : {"rotate-90", "rotate-180", "rotate-270", "flip-rotate-0",
                           "flip-rotate-90", "flip-rotate-180", "flip-rotate-270"}) {
    MiniRef<GstTagList> tags(gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, name, nullptr));
    GstVideoOrientationMethod turn = GST_VIDEO_ORIENTATION_IDENTITY;
    if (gst_video_orientation_from_tag(tags.get(), &turn) && turn == wanted) {
      return tags;
    }
  }
  return nullptr;
}

}  // namespace

GstVideoOrientationMethod turn_for_exif(int orientation) {
  constexpr std::array kTurns{
      GST_VIDEO_ORIENTATION_IDENTITY, GST_VIDEO_ORIENTATION_IDENTITY, GST_VIDEO_ORIENTATION_HORIZ,
      GST_VIDEO_ORIENTATION_180,      GST_VIDEO_ORIENTATION_VERT,     GST_VIDEO_ORIENTATION_UL_LR,
      GST_VIDEO_ORIENTATION_90R,      GST_VIDEO_ORIENTATION_UR_LL,    GST_VIDEO_ORIENTATION_90L};
  return kTurns.at(orientation);
}

GstVideoOrientationMethod turn_in_matroska(std::string_view file, std::uint64_t track_number) {
  if (file.starts_with("\x1A\x45\xDF\xA3")) {
    std::string_view tracks = element_in(element_in(file, kSegment), kTracks);
    for (std::string_view track; !(track = next_element(tracks, kTrackEntry)).empty();) {
      if (integer_in(track, kTrackNumber) == track_number) {
        return turn_for_projection(element_in(element_in(track, kVideo), kProjection));
      }
    }
  }
  return GST_VIDEO_ORIENTATION_IDENTITY;
}

void ask_for_turn(GstPad* pad, GstVideoOrientationMethod turn) {
  const std::shared_ptr<GstTagList> ours = tags_for(turn);
  if (!ours) {
    return;
  }
  // Any later tags without an orientation would take it back.
  add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [ours](GstPadProbeInfo& info) {
    if (GST_EVENT_TYPE(info.data) == GST_EVENT_TAG) {
      GstTagList* tags = nullptr;
      gst_event_parse_tag(GST_PAD_PROBE_INFO_EVENT(&info), &tags);
      tags = gst_tag_list_copy(tags);
      gst_tag_list_insert(tags, ours.get(), GST_TAG_MERGE_REPLACE);
      replace_event(info, gst_event_new_tag(tags));
    }
    return GST_PAD_PROBE_OK;
  });
  add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, [pad](GstPadProbeInfo&) {
    if (!MiniRef<GstEvent>(gst_pad_get_sticky_event(pad, GST_EVENT_TAG, 0))) {
      gst_pad_push_event(pad, gst_event_new_tag(gst_tag_list_new_empty()));
    }
    return GST_PAD_PROBE_REMOVE;
  });
}

}  // namespace cudavision
