#include "gather/gather_cpu.h"
#include "remap/maps.h"

namespace cudavision {

Point<double> source_of(const Lens& lens, Point<double> corrected) {
  return lens.model == LensModel::kEquidistant
             ? LensMap<double, LensModel::kEquidistant>(lens, {1, 1}).source_at(corrected)
             : LensMap<double, LensModel::kRadialTangential>(lens, {1, 1}).source_at(corrected);
}

void cpu::undistort(const Image& in, const Image& out, const Lens& lens,
                    Interpolation interpolation) {
  const auto gather_plane = [](int /*index*/, const auto&... what) { gather(what...); };
  float_will_do_for_lens(in, interpolation)
      ? for_each_lens_plane<float>(in, out, lens, interpolation, gather_plane)
      : for_each_lens_plane<double>(in, out, lens, interpolation, gather_plane);
}

void cpu::remap(const Image& in, const Image& out, const Point<float>* map,
                Interpolation interpolation) {
  // All planes go a few rows at a time, so that the map comes from memory only once.
  constexpr int kRows = 8;
  for_each_task(divide_up(in.height(), kRows), 4 * kRows * in.width(), [&](int task) {
    for_each_table_plane(in, out, map, interpolation, [=](int /*index*/, const auto&... what) {
      gather_rows(what..., task * kRows, (task + 1) * kRows);
    });
  });
}

// Not default arguments, as programs that are already built call these.
void cuda::undistort(const Image& in, const Image& out, const Lens& lens,
                     Interpolation interpolation, CudaStream stream) {
  undistort(in, out, lens, interpolation, stream, nullptr);
}

void cuda::remap(const Image& in, const Image& out, const Point<float>* map,
                 Interpolation interpolation, CudaStream stream) {
  remap(in, out, map, interpolation, stream, nullptr);
}

}  // namespace cudavision
