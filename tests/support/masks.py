"""Regions for cudamask, made and measured without its code."""

import struct
import zlib

import cv2
import numpy as np
from scipy import ndimage

from support.frames import Frame
from support.pipelines import CPU, process

# Each pass's first column and row, and its steps.
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
ADAM7 += [(0, 1, 1, 2)]
GREY, COLOUR, PALETTE, GREY_ALPHA, COLOUR_ALPHA = 0, 2, 3, 4, 6


def cudamask(route=CPU, **options):
    quoted = {name: f'"{value}"' for name, value in options.items()}
    return route.element("mask", name="mask", **quoted)


def white(width, height):
    """By default, cudamask turns this frame into its region."""
    return Frame.of("GRAY8", [np.full((height, width), 255)])


def region_of(width, height, **options):
    return process(cudamask(**options), white(width, height)).planes[0][..., 0]


def as_text(polygons):
    return "; ".join(" ".join(f"{x},{y}" for x, y in polygon) for polygon in polygons)


def rasterised(polygons, width, height):
    """A pixel is inside if the angles that a polygon's edges span from it add up to a turn."""
    y, x = np.indices((height, width)) + 0.5
    inside = np.zeros((height, width), bool)
    for polygon in polygons:
        rays = np.array([(px * width - x) + 1j * (py * height - y) for px, py in polygon])
        inside |= abs(np.angle(np.roll(rays, -1, axis=0) / rays).sum(axis=0)) > np.pi
    return inside * np.uint8(255)


def scaled(region, width, height):
    """In float64, one axis at a time, since one may grow while the other shrinks."""
    region = region.astype(np.float64)
    for size in [(width, region.shape[0]), (width, height)]:
        grows = size[0] * size[1] > region.size
        region = cv2.resize(
            region, size, interpolation=cv2.INTER_LINEAR if grows else cv2.INTER_AREA
        )
    return region


def zones_of(region):
    """As x, y, width and height."""
    parts, _ = ndimage.label(region, np.ones((3, 3)))
    slices = ndimage.find_objects(parts)
    return [(x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in slices]


def png_chunk(kind, content):
    body = kind + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))


def png(samples, kind=GREY, bits=8, interlaced=False, claimed_size=None, **chunks):
    """Pillow and OpenCV write only some of the forms that PNG has."""
    rows = b""
    for left, top, step_x, step_y in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        for row in samples[top::step_y, left::step_x]:
            digits = row.reshape(-1, 1).astype(int) >> np.arange(bits)[::-1] & 1
            rows += b"\0" + np.packbits(digits).tobytes() if row.size else b""
    size = claimed_size or samples.shape[1::-1]
    header = struct.pack(">IIBBBBB", *size, bits, kind, 0, 0, interlaced)
    chunks = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        png_chunk(name.encode(), bytes(content)) for name, content in chunks.items()
    )
