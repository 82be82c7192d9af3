"""The pictures that the real elements make."""

import cv2
import numpy as np
import pytest

from support import reference
from support.cases import (
    SIZES,
    a_frame_of_each_size,
    assert_filtered,
    assert_same_pixels,
    assert_within_one_level,
    each_filter_case,
)
from support.frames import Frame
from support.pipelines import (
    ROUTES,
    SECOND,
    Pipeline,
    cpu_and_gpu,
    each_route,
    each_route_and_format,
    process,
)

FILTERS = ["gaussian", "gray", "sobel", "histeq", "zoomball"]
in_system_memory = pytest.mark.parametrize("route", ROUTES[:2])


@each_filter_case
@each_route_and_format
def test_equals_its_definition(name, options, route, format):
    """Each frame also changes the caps in mid-stream. The kernels' tests have the larger sizes."""
    with Pipeline.around(route.element(name, **options), route.memory) as pipeline:
        for source in a_frame_of_each_size(format, SIZES[:7]):
            output = pipeline.process(source)
            assert (output.format, output.memory) == (format, route.memory)
            assert_filtered(output, source, name, **options)


@pytest.mark.parametrize("name", FILTERS)
@each_route_and_format
def test_writes_every_pixel_and_no_padding(name, route, format):
    frames = [Frame.noise(format, 67, 35, "aligned", seed) for seed in range(12)]
    with Pipeline.around(route.element(name), route.memory) as pipeline:
        outputs = [pipeline.process(frame) for frame in frames]
    for output, source in zip(outputs, frames, strict=True):
        assert_filtered(output, source, name)
    # The pool's few buffers come round again, full of poison.
    assert sum(output.padding_is_intact for output in outputs) >= 9


@in_system_memory
@pytest.mark.heavy
def test_65_taps_on_1080p_grey(route):
    source = Frame.noise("GRAY8", 1920, 1080)
    output = process(route.element("gaussian", size=65, sigma=10), source)
    assert_filtered(output, source, "gaussian", size=65, sigma=10)
    picture = source.planes[0].astype(np.float64)
    opencv = cv2.GaussianBlur(picture, (65, 65), 10, borderType=cv2.BORDER_REPLICATE)
    assert_within_one_level(output.planes, [opencv[..., None]])


@in_system_memory
def test_histeq_equals_opencv_frame_after_frame(route):
    with Pipeline.around(route.element("histeq")) as pipeline:
        for seed in range(4):
            picture = Frame.noise("GRAY8", 641, 479, seed=seed).planes[0] // (seed + 1) + 20 * seed
            output = pipeline.process(Frame.of("GRAY8", [picture]))
            np.testing.assert_array_equal(output.planes[0][..., 0], cv2.equalizeHist(picture))


@cpu_and_gpu
@pytest.mark.parametrize("method", ["global", "clahe"])
@pytest.mark.parametrize("format", ["NV12", "P010_10LE", "RGBA"])
def test_smoothing_blends_the_curves_until_the_stream_changes(route, method, format):
    options = {"method": method, "smoothing": 0.8}
    with Pipeline.around(route.element("histeq", **options), route.memory) as pipeline:
        for size in [(160, 96), (67, 35)]:
            earlier = []
            for seed in range(4):
                planes = Frame.noise(format, *size, seed=seed).planes
                source = Frame.of(format, [plane // (1 + 2 * (seed % 2)) for plane in planes])
                output = pipeline.process(source)
                assert_filtered(output, source, "histeq", earlier=earlier, **options)
                earlier.append(source)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(
    "route", [ROUTES[0], pytest.param(*ROUTES[2].values, id="gpu", marks=pytest.mark.real_gpu)]
)
@pytest.mark.heavy
def test_largest_frame(name, route):
    """It repeats one tile, so its last rows can be checked without a float64 copy of it all."""
    # A gibibyte of RGBA takes the CPU seconds, so there only the filter that needs colour gets it.
    format = "GRAY8" if route.backend == "cpu" and name != "gray" else "RGBA"
    tile = Frame.noise(format, 128, 128)
    source = Frame.poisoned(format, 16384, 16384)
    source.data.reshape(128, 128, -1)[...] = np.tile(tile.data.reshape(128, -1), 128)
    output = process(route.element(name), source, route.memory).planes[0]
    if name == "zoomball":
        rows = [100, 8000, 16300]
        assert_within_one_level([output[rows]], reference.zoomball(source, rows=rows))
    else:
        expected = getattr(reference, name)(tile)[0]
        assert_within_one_level([output[-100:, -100:]], [expected[-100:, -100:]])


@each_route
def test_limited_range_spreads_from_16_to_235(route):
    luma = np.tile(np.arange(100, 132).repeat(2), (48, 1))
    source = Frame.of("NV12", [luma, np.full((24, 32, 2), 90)], limited=True)
    equalised = process(route.element("histeq"), source, route.memory).planes
    assert (equalised[0].min(), equalised[0].max()) == (16, 235)
    assert (equalised[1] == 90).all()
    edges = process(route.element("sobel", output="y"), source, route.memory).planes
    assert (edges[0] == 16).all()
    assert (edges[1] == 128).all()


@cpu_and_gpu
@pytest.mark.parametrize(("rate", "frames"), [("30/1", 30), ("25/1", 25)])
def test_ball_sweeps_from_beyond_the_right_edge_to_beyond_the_left(route, rate, frames):
    source = Frame.noise("RGBx", 160, 60, rate=rate)
    with Pipeline.around(route.element("zoomball", sweep=1), route.memory) as pipeline:
        for index in range(2 * frames + 1):
            output = pipeline.process(source, index * SECOND // frames)
            center = np.interp(index % frames, [0, frames - 1], [160 + 30, -30])
            assert_filtered(output, source, "zoomball", center_x=center / 160)
            if index % frames in (0, frames - 1):
                assert_same_pixels(output, source)


@each_route
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gaussian", {"sigma": 0}),
        ("gaussian", {"size": 1}),
        ("zoomball", {"zoom": 1}),
        ("zoomball", {"radius": 0}),
    ],
)
def test_neutral_settings_pass_the_buffer_on(route, name, options):
    with Pipeline.around(route.element(name, **options), route.memory) as pipeline:
        assert pipeline.process(Frame.noise("I420", 67, 35)).was_pushed
        # appsink cannot follow other strides in system memory, so there it gets a copy.
        padded = Frame.noise("I420", 67, 35, "unaligned")
        assert_same_pixels(pipeline.process(padded), padded)
