#include "jit/program.h"

#include <algorithm>

#include "jit/cache.h"
#include "jit/compiler.h"
#include "jit/diagnostics.h"

namespace cudavision::jit {
namespace {

Mix mix_of(double first, double second, double third, double offset) {
  return {static_cast<float>(first), static_cast<float>(second), static_cast<float>(third),
          static_cast<float>(offset)};
}

// RGB has one gain for its three components, so the wrapper reads only the first row of each.
void set_colors(Arguments& arguments, const Image& image, SampleKind kind) {
  const ColorFamily family = image.format().family;
  const Levels levels = kind == SampleKind::kLevels ? image.levels() : Levels{0, 1};
  const double span = levels.white - levels.black;
  const auto [_, kr, kb] = family == ColorFamily::kYuv ? image.color() : Colorimetry{};
  const double kg = 1 - kr - kb;
  const RgbConverter converter(image.format(), image.color());
  std::ranges::transform(converter.rows(), std::begin(arguments.to_rgb), [](const auto& row) {
    return Mix{row.first, row.second, row.third, row.offset};
  });
  arguments.from_rgb[0] = family == ColorFamily::kRgb
                              ? mix_of(span, 0, 0, levels.black)
                              : mix_of(span * kr, span * kg, span * kb, levels.black);
  if (family != ColorFamily::kYuv) {
    return;
  }
  const double u_per_blue = levels.chroma_span / (2 - 2 * kb);
  const double v_per_red = levels.chroma_span / (2 - 2 * kr);
  const double neutral = levels.neutral_chroma;
  arguments.from_rgb[1] =
      mix_of(-kr * u_per_blue, -kg * u_per_blue, (1 - kb) * u_per_blue, neutral);
  arguments.from_rgb[2] = mix_of((1 - kr) * v_per_red, -kg * v_per_red, -kb * v_per_red, neutral);
}

Rows rows_of(const Image& image, int plane) {
  return {image.stored(plane).data, image.plane(plane).stack.frame_step, image.stored(plane).pitch};
}

bool is_aligned(const Rows& rows, int bytes) {
  return (reinterpret_cast<std::intptr_t>(rows.data) | rows.frame_step | rows.pitch) % bytes == 0;
}

}  // namespace

Compiled compile(const Source& source, const Target& target) {
  const std::unique_ptr<Compiler> compiler = find_compiler(target.generation);
  const Wrapped wrapped = wrap(source, target);
  const CacheEntry entry(compiler->identity() + '\n' + wrapped.text);
  if (std::optional<std::string> code = entry.read()) {
    return {std::move(*code), wrapped.run, true};
  }
  try {
    std::string code = compiler->compile(wrapped.text);
    entry.write(code);
    return {std::move(code), wrapped.run};
  } catch (const Rejection& rejection) {
    throw std::invalid_argument(explain(rejection.what(), source, compiler->name()));
  }
}

Program::Program(Source source, const Target& target)
    : source_(std::move(source)), target_(target) {
  Compiled compiled = compile(source_, target);
  run_ = compiled.run;
  was_cached_ = compiled.was_cached;
  loaded_ = target.generation ? load_on_gpu(std::move(compiled.code), run_)
                              : load_on_cpu(compiled.code, run_);
}

void Program::run(const Image& in, const Image& out, const NamedValues& params, double seconds,
                  const Executor& executor) const {
  Arguments arguments{.width = in.width(),
                      .height = in.height(),
                      .is_aligned = 1,
                      .time = static_cast<float>(seconds),
                      .params = source_.in_slots(params)};
  for (int plane = 0; plane < in.stored_count(); ++plane) {
    arguments.in[plane] = rows_of(in, plane);
    arguments.out[plane] = rows_of(out, plane);
    arguments.is_aligned = arguments.is_aligned && is_aligned(arguments.in[plane], 4) &&
                           is_aligned(arguments.out[plane], run_.alignment.at(plane));
  }
  set_colors(arguments, in, target_.kind);
  loaded_->run(arguments, in.plane(0).stack.frames, executor);
}

}  // namespace cudavision::jit
