"""The cases that the kernels and the elements both go through, on every back end."""

import functools

import numpy as np
import pytest

import harness
from support import reference
from support.frames import FORMATS, LAYOUTS, YUV_FORMATS, Frame
from support.machine import IS_SANITIZED

FILTER_CASES = [
    ("gaussian", {}),
    ("gaussian", {"sigma": 0.3, "border": "reflect101"}),
    ("gaussian", {"sigma": 1, "size": 5}),
    ("gaussian", {"sigma": 9, "size": 9, "border": "reflect101"}),
    ("gaussian", {"sigma": 3, "border": "reflect101"}),
    ("gaussian", {"sigma": 10, "size": 65}),
    ("gaussian", {"sigma": 20, "size": 65, "border": "reflect101"}),
    ("gaussian", {"sigma": 32}),
    ("gaussian", {"sigma": 42, "size": 255, "border": "reflect101"}),
    ("sobel", {}),
    ("sobel", {"output": "x", "scale": 0.25}),
    ("sobel", {"output": "y", "scale": 3}),
    ("gray", {}),
    ("histeq", {}),
    ("histeq", {"method": "clahe"}),
    ("histeq", {"method": "clahe", "tiles": 3, "clip_limit": 0}),
    ("zoomball", {}),
    ("zoomball", {"interpolation": "nearest", "center_x": 0.31, "zoom": 4}),
    ("zoomball", {"zoom": 0.4, "radius": 2.5, "center_x": 0.97, "center_y": -0.1}),
    ("zoomball", {"zoom": 100, "radius": 10, "center_x": 0.1}),
]
# From a single pixel to several of the kernels' tiles and strips.
SIZES = [(1, 1), (2, 2), (3, 5), (1, 19), (17, 1), (64, 48), (67, 35), (333, 141), (2111, 19)]

each_filter_case = pytest.mark.parametrize(
    ("name", "options"),
    FILTER_CASES,
    ids=["-".join(map(str, [name, *options.values()])) for name, options in FILTER_CASES],
)
each_device = pytest.mark.parametrize(
    "on_gpu", [pytest.param(False, id="cpu"), pytest.param(True, id="gpu", marks=pytest.mark.gpu)]
)


@functools.cache
def noise_of_turn(format, size, turn):
    """The layout, the range and the pixels change from turn to turn. Tests share these frames."""
    index = turn % len(LAYOUTS)
    limited = index % 2 == 0 if format in YUV_FORMATS else index == 0
    return Frame.noise(format, *size, list(LAYOUTS)[index], seed=index, limited=limited)


def frames_in_every_layout(format, sizes=SIZES):
    return [noise_of_turn(format, size, turn) for size in sizes for turn in range(len(LAYOUTS))]


def a_frame_of_each_size(format, sizes=SIZES):
    """Each format starts at another turn, so between them a size has every layout and range."""
    first = FORMATS.index(format)
    return [noise_of_turn(format, size, turn) for turn, size in enumerate(sizes, first)]


def in_every_layout(frame):
    """Frames with the same pixels, so that one reference, which is the slow part, serves all."""
    # Unoptimised kernels are slow, and only a tight frame has its neighbours watched by ASan.
    is_slow = IS_SANITIZED and frame.width * frame.height > 10_000
    return [
        Frame.of(frame.format, frame.planes, layout, limited=frame.limited)
        for layout in (["tight"] if is_slow else LAYOUTS)
    ]


def run_kernel(name, source, on_gpu, layout="aligned", **options):
    before = source.data.copy()
    output = Frame.poisoned(source.format, source.width, source.height, layout)
    getattr(harness, name)(source, output, on_gpu, **options)
    assert output.padding_is_intact
    assert np.array_equal(source.data, before), "the source has changed"
    return output


def assert_within_one_level(actual, expected, context="", is_dithered=True):
    for index, (ours, exact) in enumerate(zip(actual, expected, strict=True)):
        assert ours.shape == exact.shape
        errors = ours - exact
        if (is_open := np.isnan(exact)).any():
            errors = errors[~is_open]
        assert abs(errors).max(initial=0) <= 1, f"plane {index} of {context}"
        if exact.size > 5000:
            assert errors.size > 0.9 * exact.size, "the reference leaves too much open"
            bias = 0.25 if is_dithered else 0.6
            assert abs(errors.mean()) < bias, f"plane {index} of {context} is not rounded"


def assert_filtered(result, source, name, /, is_dithered=True, **options):
    expected = getattr(reference, name)(source, **options)
    assert_within_one_level(result.planes, expected, source.description, is_dithered)


def assert_same_pixels(output, source):
    assert (output.format, output.width, output.height) == (
        source.format,
        source.width,
        source.height,
    )
    for ours, theirs in zip(output.planes, source.planes, strict=True):
        np.testing.assert_array_equal(ours, theirs)
