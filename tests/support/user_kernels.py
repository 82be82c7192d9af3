"""Kernels for tests, and in float64 what a kernel sees and what becomes of its colours."""

import numpy as np
from scipy import ndimage

from support import reference
from support.frames import GRAY_FORMATS, PLANES, YUV_FORMATS
from support.machine import ROOT

GALLERY = ROOT / "examples" / "kernels"
IDENTITY = "Color pixel(const Frame& in, int x, int y) { return in.at(x, y); }"
# It reads its own pixel, a near one, a far one and between pixels, and some results need the clamp.
PROBE = """
PARAM(gain, 1.25);
PARAM(shift, 0.0);

Color pixel(const Frame& in, int x, int y) {
  const Color mirrored = in.at(in.width - 1 - x, in.height - 1 - y);
  const Color sum = in.at(x, y) + in.at(x - 1, y + 1) + mirrored + in.sample(x * 0.75f, y - 0.25f);
  return Color(gain * sum / 4 + shift + Color(in.time, 0, 0), sum.a / 4);
}
"""


def returning(expression, before=""):
    return f"{before}\nColor pixel(const Frame& in, int x, int y) {{ return {expression}; }}\n"


def quoted(text):
    """As a property's value in a launch line."""
    return '"' + str(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def cudakernel(route, source=None, **options):
    options = options if source is None else {"source": source, **options}
    return route.element("kernel", name="k", **{key: quoted(options[key]) for key in options})


def seen(frame):
    """Rows, columns, and R, G, B and A."""
    has_alpha = frame.format in ("RGBA", "BGRA")
    alpha = frame.planes[0][..., 3] / 255 if has_alpha else np.ones((frame.height, frame.width))
    return np.dstack([reference.to_rgb(frame), alpha])


def stored(colors, frame):
    """The unrounded planes, in the frame's format, of a kernel's results for it."""
    colors = np.clip(colors, 0, 1)
    black, span = reference.black_and_span(frame)
    if frame.format in GRAY_FORMATS:
        return [black + span * colors[..., :3] @ [[0.299], [0.587], [0.114]]]
    if frame.format not in YUV_FORMATS:
        levels, _ = reference.luma_and_chroma(frame)
        levels[..., frame.rgb_channels] = black + span * colors[..., :3]
        if frame.format in ("RGBA", "BGRA"):
            levels[..., 3] = 255 * colors[..., 3]
        return reference.as_planes(frame, levels, [])
    offsets, spans = reference.yuv_offsets_and_spans(frame.format, frame.limited)
    yuv = colors[..., :3] @ reference.yuv_from_rgb_matrix(frame.matrix).T * spans + offsets
    down, across = PLANES[frame.format][1][1]
    even = np.pad(yuv, [(0, -frame.height % down), (0, -frame.width % across), (0, 0)], "edge")
    means = np.mean([even[y::down, x::across, 1:] for y, x in np.ndindex(down, across)], axis=0)
    return [yuv[..., :1], *np.dsplit(means.clip(0, frame.max_level), len(frame.planes) - 1)]


def sampled(colors, x, y):
    channels = np.moveaxis(colors, -1, 0)
    place = np.broadcast_arrays(y, x)
    return np.dstack([ndimage.map_coordinates(c, place, order=1, mode="nearest") for c in channels])


def probed(colors, gain=1.25, shift=0, time=0):
    y, x = np.indices(colors.shape[:2], float)
    mean = colors + sampled(colors, x - 1, y + 1) + colors[::-1, ::-1]
    mean = (mean + sampled(colors, x * 0.75, y - 0.25)) / 4
    return np.dstack([gain * mean[..., :3] + shift + np.array([time, 0, 0]), mean[..., 3]])
