#include "jit/wrap.h"

#include <algorithm>
#include <format>
#include <numeric>

#include "jit/wrapper_text.h"
#include "tensor/view.h"

namespace cudavision::jit {
namespace {

// Where a component is stored. The wrapper gets the same struct.
struct Place {
  int plane;
  int offset;  // of its first sample in a row, in bytes
  int step;    // from each sample to the next
  int shift_x;
  int shift_y;
};

// Y, U and V or R, G and B, and then alpha.
using Places = std::array<Place, 4>;

int sample_bytes(const Target& target) {
  return target.format.depth > 8 ? 2 : tensor::bytes_of(target.kind);
}

Places places_of(const Target& target) {
  const Format& format = target.format;
  const int bytes = sample_bytes(target);
  Places places{};
  for (int index = 0; index < 3; ++index) {
    const auto [plane, channel] = format.components.at(index);
    const int shift_x = plane == 0 ? 0 : format.chroma_shift_x;
    const int shift_y = plane == 0 ? 0 : format.chroma_shift_y;
    places.at(index) =
        format.packed_offsets
            ? Place{0, format.packed_offsets->at(plane), 2 << shift_x, shift_x, shift_y}
            : Place{plane, channel * bytes, format.channels.at(plane) * bytes, shift_x, shift_y};
  }
  places[3] = {0, 3 * bytes, 4 * bytes, 0, 0};
  return places;
}

// A run has at least 16 bytes, which keeps a GPU's memory busy, and whole words in each row.
RunShape shape_of_run(const Places& places) {
  RunShape run{.width = 4, .height = 2};
  const auto bytes_of = [&](const Place& place) {
    return (run.width >> place.shift_x) * place.step;
  };
  const bool has_three_whole_planes = places[1].plane != places[2].plane && places[1].shift_x == 0;
  if (places[0].step == 1 && !has_three_whole_planes) {
    run.width = 8;
  }
  for (const Place& place : {places[0], places[1], places[2]}) {
    run.alignment.at(place.plane) = std::gcd(bytes_of(place), 16);
  }
  return run;
}

std::string constants(const Source& source, const Target& target, const RunShape& run) {
  const Format& format = target.format;
  const bool is_real = target.kind != SampleKind::kLevels;
  const bool has_fourth = format.channels[0] == 4;
  std::string text = "struct Place { int plane, offset, step, shift_x, shift_y; };\n";
  text += "constexpr Place kPlaces[] = {";
  for (const auto& [plane, offset, step, shift_x, shift_y] : places_of(target)) {
    text += std::format("{{{}, {}, {}, {}, {}}}, ", plane, offset, step, shift_x, shift_y);
  }
  text += "};\nenum { ";
  for (const std::string& param : source.params()) {
    text += std::format("slot_{}, ", param);
  }
  text += "kParamCount };\n";
  const auto define = [&](const char* name, auto value) {
    text += std::format("constexpr auto {} = {};\n", name, value);
  };
  define("kRunWidth", run.width);
  define("kRunHeight", run.height);
  define("kSampleBytes", sample_bytes(target));
  define("kPaddingBits", format.padding_bits);
  define("kMaxLevel", is_real ? 1 : (1 << format.depth) - 1);
  define("kIsReal", is_real);
  define("kIsGray", format.family == ColorFamily::kGray);
  define("kIsYuv", format.family == ColorFamily::kYuv);
  define("kHasFourth", has_fourth);
  define("kHasAlpha", has_fourth && format.name.ends_with('A'));
  return text;
}

}  // namespace

Wrapped wrap(const Source& source, const Target& target) {
  const bool has_runs = target.generation && !source.is_heavy();
  const RunShape run =
      has_runs ? shape_of_run(places_of(target))
               : RunShape{1 << target.format.chroma_shift_x, 1 << target.format.chroma_shift_y};
  std::string text =
      std::format("#define CUDAVISION_HAS_RUNS {:d}\n#define CUDAVISION_IS_HALF {:d}\n", has_runs,
                  target.kind == SampleKind::kHalf);
  text += std::format("namespace cudavision::jit {{\n{}}}\n", constants(source, target, run));
  text += kBeforeUsersText;
  // A backslash at the very end joins the blank line, and not ours.
  text += std::format("namespace cudavision::language::user {{\n#line 1 \"{}\"\n{}\n\n", kUsersFile,
                      source.text());
  for (const std::string& macro : source.macros()) {  // such as `min` or `width`, which we use too
    text += std::format("#undef {}\n", macro);
  }
  text += std::format("#line 1 \"{}\"\n}}\n#ifndef CUDAVISION_ONLY_CHECKING\n{}#endif\n",
                      kPaintersFile, kAfterUsersText);
  return {std::move(text), run};
}

}  // namespace cudavision::jit
