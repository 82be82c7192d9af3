from itertools import cycle

import cv2
import numpy as np
import pytest

import harness
from support.cases import (
    assert_filtered,
    assert_same_pixels,
    each_device,
    each_filter_case,
    frames_in_every_layout,
)
from support.frames import FORMATS, LAYOUTS, Frame

pytestmark = each_device


def run_kernel(name, source, on_gpu, layout="aligned", **options):
    before = source.data.copy()
    output = Frame.poisoned(source.format, source.width, source.height, layout)
    getattr(harness, name)(source, output, on_gpu, **options)
    assert output.padding_is_intact
    np.testing.assert_array_equal(source.data, before)
    return output


@each_filter_case
@pytest.mark.parametrize("format", FORMATS)
def test_equals_its_definition(name, options, format, on_gpu):
    # Five output layouts against four input layouts give every pairing.
    layouts = cycle([*LAYOUTS, "aligned"])
    for source, layout in zip(frames_in_every_layout(format), layouts, strict=False):
        output = run_kernel(name, source, on_gpu, layout, **options)
        assert_filtered(output, source, name, **options)


@pytest.mark.parametrize("format", FORMATS)
def test_copy(format, on_gpu):
    for source in frames_in_every_layout(format):
        assert_same_pixels(run_kernel("copy", source, on_gpu), source)


@pytest.mark.parametrize("name", ["gaussian", "sobel", "histeq", "zoomball"])
@pytest.mark.parametrize("size", [(16384, 3), (3, 16384)])
@pytest.mark.parametrize("format", ["NV12", "BGRA"])
def test_longest_sides(name, size, format, on_gpu):
    source = Frame.noise(format, *size, "aligned")
    assert_filtered(run_kernel(name, source, on_gpu), source, name)


def test_gaussian_of_random_settings(on_gpu):
    random = np.random.default_rng(7)
    for seed in range(150):
        options = {
            "sigma": float(np.exp(random.uniform(-2, np.log(42)))),
            "size": int(
                random.choice([0, 2 * random.integers(128) + 1, 2 * random.integers(9) + 1])
            ),
            "border": str(random.choice(["replicate", "reflect101"])),
        }
        width, height = int(random.integers(1, 1500)), int(random.integers(1, 20))
        source = Frame.noise(FORMATS[seed % len(FORMATS)], width, height, "aligned", seed)
        assert_filtered(
            run_kernel("gaussian", source, on_gpu, **options), source, "gaussian", **options
        )


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("sigma", [0.7, 2, 42])
def test_gaussian_keeps_black_and_white(level, sigma, on_gpu):
    source = Frame.of("GRAY8", [np.full((40, 90), level)])
    assert_same_pixels(run_kernel("gaussian", source, on_gpu, sigma=sigma), source)


def test_zoom_ball_is_precise_on_the_hardest_4k_frame(on_gpu):
    source = Frame.of("GRAY8", [255 * (np.indices((2160, 3840)).sum(axis=0) % 2)])
    options = {"center_x": 0.7213, "center_y": 0.5131}
    assert_filtered(
        run_kernel("zoomball", source, on_gpu, **options), source, "zoomball", **options
    )


def test_histeq_equals_opencv(on_gpu):
    random = np.random.default_rng(3)
    pictures = [np.full((9, 31), 77), random.integers(0, 256, (1080, 1920)) ** 2 // 255]
    for _ in range(60):
        low, high = np.sort(random.integers(0, 256, 2))
        pictures.append(random.integers(low, high + 1, random.integers(1, 120, 2)))
    for picture in pictures:
        output = run_kernel("histeq", Frame.of("GRAY8", [picture]), on_gpu)
        expected = cv2.equalizeHist(picture.astype(np.uint8))
        np.testing.assert_array_equal(output.planes[0][..., 0], expected)
