"""Plain frames for cudaoverlay, and ways to read what it has drawn on them."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from support.commands import run
from support.models import flat_rgb
from support.pipelines import CPU, process

GRAY = (100, 100, 103)  # not quite, as the edge of a letter can be


def drawn(boxes, route=CPU, size=(640, 360), ids=(), **options):
    source = flat_rgb(GRAY, *size, boxes=boxes, track_ids=ids)
    return process(route.element("overlay", **options), source, route.memory).planes[0]


def ink_in(picture):
    """How dark the text on a box's caption is, cut to its bounds."""
    darkness = np.clip(200 - picture.max(axis=2).astype(int), 0, None) * (picture != GRAY).any(
        axis=2
    )
    rows, columns = np.nonzero(darkness > 100)
    return darkness[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def likeness(ink, text):
    """To the same text in the same font, as Pillow sets it."""
    font = ImageFont.truetype(run("fc-match", "--format=%{file}", "DejaVu Sans").stdout, 80)
    canvas = Image.new("L", (2000, 200))
    ImageDraw.Draw(canvas).text((10, 10), text, 255, font)
    pair = [
        cv2.resize(np.float32(each), (16 * len(text), 12), interpolation=cv2.INTER_AREA)
        for each in (ink, canvas.crop(canvas.getbbox()))
    ]
    return np.corrcoef(*(cv2.blur(each, (3, 3)).ravel() for each in pair))[0, 1]
