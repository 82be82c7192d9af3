import numpy as np
import pytest

from support import reference
from support.cases import (
    a_frame_of_each_size,
    assert_filtered,
    assert_within_one_level,
    each_device,
    in_every_layout,
    run_kernel,
)
from support.frames import FORMATS, Frame
from support.masks import zones_of

pytestmark = each_device

each_cover = pytest.mark.parametrize("cover", ["outside", "inside"])
each_mode = pytest.mark.parametrize("mode", ["fill", "blur", "pixelate"])


def random_boxes(random, frame, count):
    """They overlap, overhang and may miss the frame."""
    size = np.array([frame.width, frame.height])
    return [
        (
            *map(int, random.integers(-size // 4 - 1, size)),
            *map(int, random.integers(1, size // 2 + 3)),
        )
        for _ in range(count)
    ]


def soft_blobs(random, frame):
    """A region with wide stretches of 0 and of 255, and its zones."""
    y, x = np.indices((frame.height, frame.width))
    waves = np.sin(x / 31 + random.uniform(0, 6)) + np.cos(y / 17 + random.uniform(0, 6))
    region = np.clip(600 * waves, 0, 255).astype(np.uint8)
    return region, zones_of(region)


@each_cover
@each_mode
@pytest.mark.parametrize("format", FORMATS)
def test_equals_its_definition(cover, mode, format, on_gpu):
    random = np.random.default_rng(1)
    # Each small size has boxes, a region and both. The large one has those by turns of format.
    sizes = [(1, 1)] * 3 + [(3, 5)] * 3 + [(64, 48)] * 3 + [(333, 141)]
    for index, picture in enumerate(a_frame_of_each_size(format, sizes), FORMATS.index(format)):
        options = {
            "cover": cover,
            "mode": mode,
            "color": (0.2, 1, 0.4),
            "cells": [6, 1, 32, 9, 6][index % 5],
            "boxes": random_boxes(random, picture, 0 if index % 3 == 0 else 5),
        }
        if index % 3 != 1:
            options["region"], options["zones"] = soft_blobs(random, picture)
        expected = reference.mask(picture, **options)
        for source in in_every_layout(picture):
            output = run_kernel("mask", source, on_gpu, **options)
            # A colour is one level, so its rounding does not average out.
            assert_within_one_level(output.planes, expected, source.description, is_dithered=False)


@each_mode
def test_a_large_box_of_16_bits(mode, on_gpu):
    source = Frame.of(
        "GRAY16_LE", [np.maximum(Frame.noise("GRAY16_LE", 1920, 1080).planes[0], 60000)]
    )
    options = {"cover": "inside", "mode": mode, "cells": 1, "boxes": [(0, 0, 1920, 1080)]}
    output = run_kernel("mask", source, on_gpu, **options)
    assert_filtered(output, source, "mask", is_dithered=False, **options)


@each_cover
@each_mode
@pytest.mark.parametrize(("count", "cells", "height"), [(2, 1, 400), (40, 3, 80), (100, 2, 80)])
def test_large_cells_and_crowds_of_boxes(cover, mode, count, cells, height, on_gpu):
    """A GPU shares a large cell among blocks, and looks through the boxes 32 at a time."""
    source = Frame.noise("NV12", 600, height, "aligned")
    boxes = random_boxes(np.random.default_rng(count), source, count)
    options = {"cover": cover, "mode": mode, "cells": cells, "boxes": boxes}
    output = run_kernel("mask", source, on_gpu, **options)
    assert_filtered(output, source, "mask", is_dithered=False, **options)


@each_cover
def test_too_many_boxes_hide_more_and_never_less(cover, on_gpu):
    source = Frame.of("GRAY8", [np.full((300, 300), 200)])
    boxes = [(x, y, 3 + x % 7, 4) for x in range(0, 300, 10) for y in range(0, 300, 10)]
    inside = np.zeros((300, 300, 1), bool)
    for x, y, width, height in boxes:
        inside[y : y + height, x : x + width] = True
    hidden = run_kernel("mask", source, on_gpu, cover=cover, boxes=boxes).planes[0] == 0
    assert hidden[inside if cover == "inside" else ~inside].all()
    if cover == "outside":
        assert (~hidden).sum() > 0.6 * inside.sum(), "the largest boxes are kept"
