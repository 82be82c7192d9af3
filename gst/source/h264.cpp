#include "source/h264.h"

#include <gst/codecparsers/gsth264parser.h>

#include <bit>
#include <optional>

#include "common/handles.h"
#include "source/bytes.h"

namespace cudavision {
namespace {

constexpr std::string_view kStartCode{"\0\0\1", 3};

std::uint64_t unit_type_at(std::string_view frame, std::size_t offset) {
  return big_endian(frame, offset, 1) & 0x1FU;
}

struct Room {
  unsigned asked;
  unsigned needed;  // so that a picture can leave at once
};

// `unit` is a sequence parameter set, after a start code. Nothing, unless it rules out reordering.
std::optional<Room> room_in(std::string_view unit) {
  const std::unique_ptr<GstH264NalParser, Releaser<gst_h264_nal_parser_free>> parser(
      gst_h264_nal_parser_new());
  GstH264NalUnit found{};
  GstH264SPS set{};
  if (gst_h264_parser_identify_nalu_unchecked(parser.get(),
                                              reinterpret_cast<const guint8*>(unit.data()), 0,
                                              unit.size(), &found) != GST_H264_PARSER_OK ||
      gst_h264_parse_sps(&found, &set) != GST_H264_PARSER_OK) {
    return std::nullopt;
  }
  const GstH264VUIParams& usability = set.vui_parameters;
  // An interlaced picture leaves only a full buffer, so more room would hold it longer.
  if (!usability.bitstream_restriction_flag || usability.num_reorder_frames > 0 ||
      !set.frame_mbs_only_flag) {
    return std::nullopt;
  }
  return Room{usability.max_dec_frame_buffering, std::max(set.num_ref_frames, 1U) + 1};
}

// Such a set ends with a 1 for no reordering, the room as an Exp-Golomb code, and a closing 1.
struct Ending {
  explicit Ending(unsigned room)
      : length(2 * static_cast<int>(std::bit_width(room + 1)) + 1),
        bits(1U << (length - 1) | (room + 1) << 1 | 1) {}

  int length;
  std::uint64_t bits;
};

// Nothing, if the set can or need not be changed.
std::optional<std::string> with_more_room(std::string_view unit) {
  constexpr unsigned kMostRoom = 16;
  constexpr std::size_t kEndBytes = 3;
  const std::optional<Room> room = room_in(unit);
  if (!room || room->asked >= room->needed || room->needed > kMostRoom) {
    return std::nullopt;
  }
  const Ending before(room->asked);
  const Ending after(room->needed);
  std::uint64_t bits = big_endian(unit, unit.size() - kEndBytes, kEndBytes);
  const int padding = std::countr_zero(bits);
  bits >>= padding;
  if (bits % (1U << before.length) != before.bits) {
    return std::nullopt;
  }
  bits = bits >> before.length << after.length | after.bits;
  std::string changed(unit.substr(0, unit.size() - kEndBytes));
  for (int left = 8 * static_cast<int>(kEndBytes) - padding - before.length + after.length;
       left > 0; left -= 8) {
    changed += static_cast<char>(bits << 8 >> left);
  }
  return changed;
}

}  // namespace

bool is_idr_frame(std::string_view frame, bool has_start_codes) {
  const std::size_t prefix = has_start_codes ? kStartCode.size() : 4;
  for (std::size_t at = has_start_codes ? frame.find(kStartCode) : 0; at < frame.size();
       at = has_start_codes ? frame.find(kStartCode, at + prefix)
                            : at + prefix + big_endian(frame, at, prefix)) {
    if (unit_type_at(frame, at + prefix) == GST_H264_NAL_SLICE_IDR) {
      return true;
    }
  }
  return false;
}

bool ask_for_more_room(std::string& frame) {
  bool has_changed = false;
  for (std::size_t at = frame.find(kStartCode); at != std::string::npos;
       at = frame.find(kStartCode, at + kStartCode.size())) {
    const std::uint64_t type = unit_type_at(frame, at + kStartCode.size());
    if (type <= GST_H264_NAL_SLICE_IDR) {
      break;  // the sets come before the first slice
    }
    if (type == GST_H264_NAL_SPS) {
      std::string_view unit = slice(frame, at, frame.find(kStartCode, at + 1) - at);
      unit = unit.substr(0, unit.find_last_not_of('\0') + 1);
      if (const std::optional<std::string> changed = with_more_room(unit)) {
        frame.replace(at, unit.size(), *changed);
        has_changed = true;
      }
    }
  }
  return has_changed;
}

}  // namespace cudavision
