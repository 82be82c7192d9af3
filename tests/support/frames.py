"""Frames laid out byte by byte, with poison wherever no pixel is."""

from dataclasses import dataclass, replace

import numpy as np

POISON = 0xA5
# Each plane's channels and subsampling.
PLANES = {
    "NV12": [(1, 1), (2, 2)],
    "I420": [(1, 1), (1, 2), (1, 2)],
    **{name: [(4, 1)] for name in ("RGBA", "BGRA", "RGBx", "BGRx")},
    "RGB": [(3, 1)],
    "BGR": [(3, 1)],
    "GRAY8": [(1, 1)],
}
FORMATS = list(PLANES)
YUV_FORMATS = ["NV12", "I420"]
MATRIX_CODES = {"bt709": 3, "bt601": 4, "bt2020": 6}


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
    return [(-(-height // step), -(-width // step), channels) for channels, step in PLANES[format]]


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
    boxes: tuple = ()

    @classmethod
    def poisoned(cls, format, width, height, layout="gstreamer", **details):
        offsets, pitches, size = [], [], 0
        for rows, columns, channels in plane_shapes(format, width, height):
            pitch, guard = LAYOUTS[layout](columns * channels)
            offsets.append(size + guard)
            pitches.append(pitch)
            pads_rows = layout == "gstreamer" and format in YUV_FORMATS and len(offsets) == 1
            size += guard + pitch * round_up(rows, 2 if pads_rows else 1)
        data = np.full(size + guard, POISON, np.uint8)
        return cls(format, width, height, data, offsets, pitches, **details)

    @classmethod
    def of(cls, format, planes, layout="gstreamer", **details):
        height, width = planes[0].shape[:2]
        frame = cls.poisoned(format, width, height, layout, **details)
        for target, source in zip(frame.planes, planes, strict=True):
            target[...] = source.reshape(target.shape)
        return frame

    @classmethod
    def noise(cls, format, width, height, layout="gstreamer", seed=0, **details):
        """Noise over a slope, which stays visible through a wide blur and tilts the histogram."""
        random = np.random.default_rng([seed, width, height])
        planes = []
        for shape in plane_shapes(format, width, height):
            y, x, channel = np.indices(shape, sparse=True)
            wave = 90 * np.sin(x / 23 + y / 11 + channel + seed)
            planes.append(np.clip(wave + random.integers(0, 256, shape), 0, 255))
        return cls.of(format, planes, layout, **details)

    @property
    def planes(self):
        shapes = plane_shapes(self.format, self.width, self.height)
        return [
            np.ndarray(shape, np.uint8, self.data, offset, (pitch, shape[2], 1))
            for shape, offset, pitch in zip(shapes, self.offsets, self.pitches, strict=True)
        ]

    @property
    def padding_is_intact(self):
        covered = replace(self, data=self.data.copy())
        for plane in covered.planes:
            plane[...] = POISON
        return bool((covered.data == POISON).all())

    @property
    def caps(self):
        matrix = 1 if self.is_rgb else MATRIX_CODES[self.matrix]
        return (
            f"video/x-raw,format={self.format},width={self.width},height={self.height},"
            f"framerate={self.rate},colorimetry=(string){2 if self.limited else 1}:{matrix}:5:1"
        )

    @property
    def is_rgb(self):
        return "R" in self.format and self.format != "GRAY8"

    @property
    def rgb_channels(self):
        return [self.format.index(name) for name in "RGB"]
