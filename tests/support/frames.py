"""Frames laid out byte by byte, with poison wherever no pixel is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

POISON = 0xA5
# Each plane's channels, and its subsampling down and across.
FULL, HALF, QUARTER = (1, 1), (1, 2), (2, 2)
PLANES = {
    "NV12": [(1, FULL), (2, QUARTER)],
    "I420": [(1, FULL), (1, QUARTER), (1, QUARTER)],
    **{name: [(4, FULL)] for name in ("RGBA", "BGRA", "RGBx", "BGRx")},
    **{name: [(3, FULL)] for name in ("RGB", "BGR")},
    "P010_10LE": [(1, FULL), (2, QUARTER)],
    "I420_10LE": [(1, FULL), (1, QUARTER), (1, QUARTER)],
    **{name: [(1, FULL), (1, HALF), (1, HALF)] for name in ("Y42B", "YUY2", "UYVY")},
    **{name: [(1, FULL)] * 3 for name in ("Y444", "RGBP", "GBR")},
    **{name: [(1, FULL)] for name in ("GRAY8", "GRAY16_LE")},
}
FORMATS = list(PLANES)
GRAY_FORMATS = ["GRAY8", "GRAY16_LE"]
RGB_FORMATS = [name for name in FORMATS if "B" in name and "G" in name]
YUV_FORMATS = [name for name in FORMATS if name not in GRAY_FORMATS + RGB_FORMATS]
DEPTHS = {"P010_10LE": 10, "I420_10LE": 10, "GRAY16_LE": 16}
PADDING_BITS = {"P010_10LE": 6}
# The first bytes of Y, U and V, which share one plane of memory.
PACKED = {"YUY2": (0, 1, 3), "UYVY": (1, 0, 2)}
MATRIX_CODES = {"unknown": 0, "bt709": 3, "bt601": 4, "bt2020": 6}
TRANSFER_CODES = {"bt709": 5, "pq": 14, "hlg": 15}
PRIMARIES_CODES = {"bt709": 1, "bt2020": 7}


def round_up(value, multiple):
    return -(-value // multiple) * multiple


# For a row's bytes: the pitch, and the guard bytes before each plane and after the last.
LAYOUTS = {
    "tight": lambda row: (row, 0),
    "gstreamer": lambda row: (round_up(row, 4), 0),
    "aligned": lambda row: (round_up(row + 1, 256), 512),
    "unaligned": lambda row: (row + 4 + (row + 1) % 2, 67),
}


def plane_shapes(format, width, height):
    return [
        (-(-height // down), -(-width // across), channels)
        for channels, (down, across) in PLANES[format]
    ]


def stored_shapes(format, width, height):
    """The rows, and the bytes of a row, of each plane of memory."""
    if format in PACKED:
        return [(height, 2 * round_up(width, 2))]
    size = 2 if format in DEPTHS else 1
    return [(rows, size * w * c) for rows, w, c in plane_shapes(format, width, height)]


def max_level(format):
    return 2 ** DEPTHS.get(format, 8) - 1


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    label: str = "box"
    related_class: str | None = None


@dataclass
class Frame:
    format: str
    width: int
    height: int
    data: np.ndarray
    offsets: list
    pitches: list
    limited: bool = False
    matrix: str = "bt601"
    rate: str = "30/1"
    pixel_aspect: str = "1/1"
    transfer: str = "bt709"
    primaries: str = "bt709"
    boxes: tuple = ()  # of Box, as GstAnalytics
    track_ids: tuple = ()  # for each of the boxes an id or None, as GstAnalytics
    regions: tuple = ()  # of Box, as GstVideoRegionOfInterestMeta
    zones: tuple = ()  # of dictionaries with a name and points, as from cudazones
    note: str | None = None  # as an application's own kind of meta

    @classmethod
    def poisoned(cls, format, width, height, layout="gstreamer", **details):
        offsets, pitches, size = [], [], 0
        for rows, row_bytes in stored_shapes(format, width, height):
            pitch, guard = LAYOUTS[layout](row_bytes)
            offsets.append(size + guard)
            pitches.append(pitch)
            is_420 = PLANES[format][-1][1] == QUARTER
            pads_rows = layout == "gstreamer" and is_420 and len(offsets) == 1
            size += guard + pitch * round_up(rows, 2 if pads_rows else 1)
        data = np.full(size + guard, POISON, np.uint8)
        return cls(format, width, height, data, offsets, pitches, **details)

    @classmethod
    def of(cls, format, planes, layout="gstreamer", **details):
        height, width = planes[0].shape[:2]
        frame = cls.poisoned(format, width, height, layout, **details)
        for target, source in zip(frame.samples, planes, strict=True):
            target[...] = source.reshape(target.shape)
            target <<= PADDING_BITS.get(format, 0)
        return frame

    @classmethod
    def noise(cls, format, width, height, layout="gstreamer", seed=0, **details):
        """Noise over a slope, which stays visible through a wide blur and tilts the histogram."""
        random = np.random.default_rng([seed, width, height])
        planes, top = [], max_level(format)
        for shape in plane_shapes(format, width, height):
            y, x, channel = np.indices(shape, sparse=True)
            wave = 90 / 255 * top * np.sin(x / 23 + y / 11 + channel + seed)
            planes.append(np.clip(wave + random.integers(0, top + 1, shape), 0, top))
        return cls.of(format, planes, layout, **details)

    @classmethod
    def checkered(cls, format, width, height):
        """The hardest edges, where the least error in a position shows."""
        shapes = plane_shapes(format, width, height)
        planes = [max_level(format) * (np.indices(shape).sum(axis=0) % 2) for shape in shapes]
        return cls.of(format, planes, "aligned")

    @property
    def samples(self):
        """Views of each plane as it is stored."""
        shapes = plane_shapes(self.format, self.width, self.height)
        if self.format in PACKED:
            offsets = [self.offsets[0] + first for first in PACKED[self.format]]
            pitches, steps = self.pitches * 3, [2, 4, 4]
        else:
            offsets, pitches = self.offsets, self.pitches
            steps = [2 if self.format in DEPTHS else 1] * len(shapes)
        dtype = np.uint16 if self.format in DEPTHS else np.uint8
        return [
            np.ndarray(shape, dtype, self.data, offset, (pitch, shape[2] * step, step))
            for shape, offset, pitch, step in zip(shapes, offsets, pitches, steps, strict=True)
        ]

    @property
    def planes(self):
        """The levels of each plane, as rows, columns and channels."""
        bits = PADDING_BITS.get(self.format)
        return [plane >> bits for plane in self.samples] if bits else self.samples

    @property
    def max_level(self):
        return max_level(self.format)

    @property
    def padding_is_intact(self):
        covered = self.data.copy()
        shapes = stored_shapes(self.format, self.width, self.height)
        for shape, offset, pitch in zip(shapes, self.offsets, self.pitches, strict=True):
            np.ndarray(shape, np.uint8, covered, offset, (pitch, 1))[...] = POISON
        below_levels = 2 ** PADDING_BITS.get(self.format, 0) - 1
        has_stray_bits = below_levels and any(
            (plane & below_levels).any() for plane in self.samples
        )
        return bool((covered == POISON).all()) and not has_stray_bits

    @property
    def caps(self):
        matrix = 1 if self.is_rgb else MATRIX_CODES[self.matrix]
        return (
            f"video/x-raw,format={self.format},width={self.width},height={self.height},"
            f"framerate={self.rate},pixel-aspect-ratio={self.pixel_aspect},"
            f"colorimetry=(string){2 if self.limited else 1}:{matrix}:"
            f"{TRANSFER_CODES[self.transfer]}:{PRIMARIES_CODES[self.primaries]}"
        )

    @property
    def description(self):
        return f"{self.caps} at pitch {self.pitches}"

    @property
    def is_rgb(self):
        return self.format in RGB_FORMATS

    @property
    def rgb_channels(self):
        return [self.format.index(name) for name in "RGB"]
