from itertools import cycle

import cv2
import numpy as np
import pytest

import harness
from support import reference
from support.cases import (
    a_frame_of_each_size,
    assert_filtered,
    assert_same_pixels,
    assert_within_one_level,
    each_device,
    each_filter_case,
    frames_in_every_layout,
    in_every_layout,
    run_kernel,
)
from support.frames import FORMATS, LAYOUTS, Frame, max_level, plane_shapes

pytestmark = each_device


@each_filter_case
@pytest.mark.parametrize("format", FORMATS)
def test_equals_its_definition(name, options, format, on_gpu):
    # Five output layouts against four input layouts give every pairing.
    layouts = cycle([*LAYOUTS, "aligned"])
    for picture in a_frame_of_each_size(format):
        expected = getattr(reference, name)(picture, **options)
        for source in in_every_layout(picture):
            output = run_kernel(name, source, on_gpu, next(layouts), **options)
            assert_within_one_level(output.planes, expected, source.description)


@pytest.mark.parametrize("format", FORMATS)
def test_copy(format, on_gpu):
    for source in frames_in_every_layout(format):
        assert_same_pixels(run_kernel("copy", source, on_gpu), source)


@pytest.mark.parametrize("name", ["gaussian", "gray", "sobel", "histeq", "zoomball"])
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


@pytest.mark.parametrize("format", ["NV12", "P010_10LE", "RGB", "RGBA"])
def test_gaussian_on_both_sides_of_each_change_of_kernel(format, on_gpu):
    """With so large a sigma the outermost taps count, and reach as far on chroma as on luma."""
    source = Frame.noise(format, 531, 37, "aligned")
    borders = cycle(["replicate", "reflect101", "reflect101"])
    for size in [9, 11, 17, 19, 33, 35, 65, 67, 161, 163]:
        options = {"sigma": 42, "size": size, "border": next(borders)}
        assert_filtered(
            run_kernel("gaussian", source, on_gpu, **options), source, "gaussian", **options
        )


@pytest.mark.parametrize("format", ["GRAY8", "P010_10LE"])
def test_wide_gaussian_of_a_tall_frame(format, on_gpu):
    """It has more rows than a GPU has blocks for, so that each block walks through several."""
    source = Frame.noise(format, 6, 16384, "aligned")
    assert_filtered(run_kernel("gaussian", source, on_gpu, sigma=25), source, "gaussian", sigma=25)


@pytest.mark.parametrize("format", ["GRAY8", "P010_10LE", "I420_10LE"])
@pytest.mark.parametrize("is_white", [False, True])
@pytest.mark.parametrize("sigma", [0.7, 2, 10, 42])
def test_gaussian_keeps_black_and_white(format, is_white, sigma, on_gpu):
    level = max_level(format) * is_white
    source = Frame.of(format, [np.full(shape, level) for shape in plane_shapes(format, 90, 40)])
    assert_same_pixels(run_kernel("gaussian", source, on_gpu, sigma=sigma), source)


@pytest.mark.parametrize(
    ("shape", "radius"),
    [(("GRAY8", 3840, 2160), 0.5), (("NV12", 16384, 200), 9.3), (("P010_10LE", 1920, 1080), 0.45)],
    ids=["the largest in float", "by arcs", "in double"],
)
@pytest.mark.heavy
def test_zoom_ball_is_precise_on_the_hardest_frames(shape, radius, on_gpu):
    source = Frame.checkered(*shape)
    options = {"center_x": 0.7213, "center_y": 0.5131, "radius": radius}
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


@pytest.mark.parametrize("format", ["GRAY8", "GRAY16_LE"])
def test_clahe_is_within_one_level_of_opencv(format, on_gpu):
    random = np.random.default_rng(4)
    sizes = [(1920, 1080), (640, 480), (641, 480), (640, 479)]
    for seed, size in enumerate([*sizes, *random.integers(17, 300, (20, 2)).tolist()]):
        picture = Frame.noise(format, *size, seed=seed).planes[0] // (1 + seed % 5)
        tiles, clip = (8, 2) if seed < 4 else (int(random.integers(1, 17)), seed % 7 * 1.5)
        options = {"method": "clahe", "tiles": tiles, "clip_limit": clip}
        output = run_kernel("histeq", Frame.of(format, [picture]), on_gpu, **options)
        expected = cv2.createCLAHE(clip, (tiles, tiles)).apply(picture)
        assert_within_one_level(output.planes, [expected[..., None].astype(float)], options)


def test_clahe_with_the_most_tiles(on_gpu):
    source, options = Frame.noise("P010_10LE", 700, 300), {"method": "clahe", "tiles": 64}
    assert_filtered(run_kernel("histeq", source, on_gpu, **options), source, "histeq", **options)


@pytest.mark.parametrize("name", ["gaussian", "sobel", "histeq", "zoomball"])
@pytest.mark.parametrize(("format", "stray_bits"), [("P010_10LE", 0x3F), ("I420_10LE", 0xFC00)])
def test_bits_outside_a_level_are_ignored(name, format, stray_bits, on_gpu):
    clean, stray = (Frame.noise(format, 67, 35, "aligned") for _ in range(2))
    for plane in stray.samples:
        plane |= stray_bits
    output = Frame.poisoned(format, 67, 35, "aligned")
    getattr(harness, name)(stray, output, on_gpu)
    for plane in output.samples:
        plane &= 0xFFFF ^ stray_bits
    assert_filtered(output, clean, name)
