#include "options/filter_options.h"

#include "convolve/convolve.h"
#include "gaussian/gaussian.h"
#include "histeq/histeq.h"
#include "mask/mask.h"
#include "preprocess/preprocess.h"
#include "sobel/sobel.h"
#include "zoomball/zoomball.h"

namespace cudavision {
namespace {

using Options = std::vector<Option>;

template <class Params>
Option interpolation() {
  return {"interpolation",
          &Params::interpolation,
          {"GstCudaVisionInterpolation",
           {{Interpolation::kLinear, "linear", "Blend the four nearest pixels"},
            {Interpolation::kNearest, "nearest", "Read a single pixel"}}},
          "How a position between pixels is read"};
}

template <class Params>
Option border() {
  return {"border",
          &Params::border,
          {"GstCudaVisionBorder",
           {{Border::kReplicate, "replicate", "Repeat the edge pixel"},
            {Border::kReflect101, "reflect101", "Mirror around the edge pixel"}}},
          "What lies outside the frame"};
}

Options rows(GrayParams /*type*/) { return {}; }

Options rows(RemapParams /*type*/) { return {interpolation<RemapParams>()}; }

Options rows(GaussianParams /*type*/) {
  using Params = GaussianParams;
  return {{"sigma", &Params::sigma, 0, kMaxGaussianSigma, "Standard deviation in pixels"},
          {"size", &Params::size, 0, kMaxGaussianSize,
           "Taps along each axis; odd (0: 2 * ceil(3 * sigma) + 1)"},
          border<Params>()};
}

Options rows(ConvolveParams /*type*/) {
  using Params = ConvolveParams;
  return {{"normalize", &Params::normalize, "Divide the weights by their sum"},
          {"offset", &Params::offset, 0, 1, "Added to red, green and blue, where white is 1"},
          border<Params>()};
}

Options rows(SobelParams /*type*/) {
  return {{"output",
           &SobelParams::output,
           {"GstCudaVisionSobelOutput",
            {{SobelOutput::kMagnitude, "magnitude", "The length of the gradient"},
             {SobelOutput::kX, "x", "The absolute horizontal gradient"},
             {SobelOutput::kY, "y", "The absolute vertical gradient"}}},
           "What is drawn"},
          {"scale", &SobelParams::scale, 0, kMaxSobelScale, "Multiplies the gradient"}};
}

Options rows(HisteqParams /*type*/) {
  using Params = HisteqParams;
  return {{"method",
           &Params::method,
           {"GstCudaVisionHisteqMethod",
            {{HisteqMethod::kGlobal, "global", "One histogram for the whole frame"},
             {HisteqMethod::kClahe, "clahe", "A clipped histogram for each tile"}}},
           "How the histogram is taken"},
          {"clip-limit", &Params::clip_limit, 0, kMaxClipLimit,
           "For clahe: limits the gain in contrast (0: no limit)"},
          {"tiles", &Params::tiles, 1, kMaxHisteqTiles, "For clahe: tiles along each side"},
          {"smoothing", &Params::smoothing, 0, 1,
           "Against flicker: the share that the previous frame's curves keep"}};
}

Options rows(ZoomBallParams /*type*/) {
  using Params = ZoomBallParams;
  return {{"zoom", &Params::zoom, kMinBallZoom, kMaxBallZoom, "Magnification at the centre"},
          {"radius", &Params::radius, 0, kMaxBallReach, "Radius, as a part of the height"},
          {"center-x", &Params::center_x, -kMaxBallReach, kMaxBallReach,
           "Centre, as a part of the width; used when sweep is 0"},
          {"center-y", &Params::center_y, -kMaxBallReach, kMaxBallReach,
           "Centre, as a part of the height"},
          interpolation<Params>()};
}

Options rows(MaskParams /*type*/) {
  return {{"cover",
           &MaskParams::cover,
           {"GstCudaVisionCover",
            {{Cover::kOutside, "outside", "Keep the region and hide the rest"},
             {Cover::kInside, "inside", "Hide the region"}}},
           "What is hidden"},
          {"mode",
           &MaskParams::mode,
           {"GstCudaVisionMaskMode",
            {{MaskMode::kFill, "fill", "Paint it in one colour"},
             {MaskMode::kBlur, "blur", "Blend smoothly between the cells' means"},
             {MaskMode::kPixelate, "pixelate", "Show each cell's mean"}}},
           "How it is hidden"},
          {"cells", &MaskParams::cells, 1, kMaxMaskCells,
           "For blur and pixelate: cells along the longer side of each hidden part"}};
}

}  // namespace

template <class Params>
const Options& options_of() {
  // Never destroyed, as other threads may filter while the process ends.
  static const Options& options = *new Options(rows(Params{}));
  return options;
}

template const Options& options_of<ConvolveParams>();
template const Options& options_of<GaussianParams>();
template const Options& options_of<GrayParams>();
template const Options& options_of<HisteqParams>();
template const Options& options_of<MaskParams>();
template const Options& options_of<RemapParams>();
template const Options& options_of<SobelParams>();
template const Options& options_of<ZoomBallParams>();

Choices resize_choices() {
  return {"GstCudaVisionResize",
          {{Resize::kCrop, "crop", "Keep the aspect and cut off what overhangs"},
           {Resize::kStretch, "stretch", "Give up the aspect"},
           {Resize::kLetterbox, "letterbox", "Keep the aspect and pad with black"}}};
}

Choices resize_filter_choices() {
  return {
      .all = {{ResizeFilter::kBilinear, "bilinear", ""}, {ResizeFilter::kBicubic, "bicubic", ""}}};
}

}  // namespace cudavision
