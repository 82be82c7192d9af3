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
    in_every_layout,
    run_kernel,
)
from support.frames import FORMATS, LAYOUTS, Frame

BORDERS = ["replicate", "reflect101"]
# From less than the weights to several of the tiles of either back end.
SIZES = [(1, 1), (2, 2), (3, 5), (1, 19), (17, 1), (64, 48), (651, 141), (1112, 18)]


def seeded(rows, columns, rank=None, strength=0.25):
    """Weights of either sign, and an offset with which noise mostly stays a colour."""
    random = np.random.default_rng([rows, columns])
    if rank:
        down, across = (random.normal(0.1, 1, (side, rank)) for side in (rows, columns))
        weights = down @ across.T
    else:
        weights = random.normal(size=(rows, columns))
    weights *= strength / np.linalg.norm(weights)
    if not rank:
        weights += (0.5 - weights.sum()) / weights.size
    return {"weights": weights, "offset": 0.5 - np.clip(weights.sum() / 2, -0.5, 0.5)}


def overshooting(rows, columns):
    """Few weights could not reach past white with that offset, and so would not be clamped."""
    weights = seeded(rows, columns)["weights"]
    weights += (0.1 - weights.sum()) / weights.size
    return {"weights": weights, "offset": 1.01 - weights[weights > 0].sum()}


def mixing(weights):
    """These cannot overshoot, so nothing is clamped."""
    return {"weights": weights, "normalize": True}


def bell(side, sigma):
    return np.exp(-0.5 * ((np.arange(side) - side // 2) / sigma) ** 2)


def positive(rows, columns):
    return np.random.default_rng([rows, columns]).random((rows, columns)) ** 4


# The comments name the GPU's method for 8 and 10 bits. Most weights take plain floats at 16 bits.
CASES = {
    # Registers.
    "1x1": {"weights": [[-0.4]], "offset": 0.38},
    "2x2": overshooting(2, 2),
    "3x3": overshooting(3, 3),
    "3x3 mixing": mixing(positive(3, 3)),
    "1x5": overshooting(1, 5),
    "4x3": overshooting(4, 3),
    "5x5": seeded(5, 5),
    "5x5 mixing": mixing(positive(5, 5)),
    # The Gaussian's kernels.
    "3x3 box": mixing(np.ones((3, 3))),
    "9x21 box": mixing(np.ones((9, 21))),
    "65x65 Gaussian": mixing(np.outer(bell(65, 10), bell(65, 10))),
    "129x101 Gaussian": mixing(np.outer(bell(129, 30), bell(101, 20))),
    # Separable terms.
    "33x33 of rank 1": seeded(33, 33, rank=1),
    "128x2": seeded(128, 2),
    "48x40 box": mixing(np.ones((48, 40))),
    "65x64 of rank 2": seeded(65, 64, rank=2),
    "129x129 of rank 3": seeded(129, 129, rank=3),
    # The matrix units, whose second pass starts at a smaller gain for 10 bits than for 8.
    "7x7": seeded(7, 7),
    "11x13 of rank 2": seeded(11, 13, rank=2),
    "15x15": seeded(15, 15),
    "17x18": seeded(17, 18),
    "34x23 mixing": mixing(positive(34, 23)),
    "3x129": seeded(3, 129),
    "128x12": seeded(128, 12),
    "41x50 in one pass": seeded(41, 50, strength=0.05),
    "65x65": seeded(65, 65),
    "129x129": seeded(129, 129),
}
# Every case runs on these, and a case for each method on all the other formats.
MAIN_FORMATS = ["GRAY8", "GRAY16_LE", "NV12", "P010_10LE", "RGBA", "YUY2"]
MAIN_CASES = ["3x3", "5x5", "5x5 mixing", "9x21 box", "33x33 of rank 1", "17x18"]


@each_device
@pytest.mark.parametrize(
    ("case", "format"),
    [
        (case, format)
        for case in CASES
        for format in (FORMATS if case in MAIN_CASES else MAIN_FORMATS)
    ],
)
def test_equals_its_definition(case, format, on_gpu):
    # Five output layouts against four input layouts give every pairing.
    layouts = cycle([*LAYOUTS, "aligned"])
    first_turn = list(CASES).index(case)
    for turn, picture in enumerate(a_frame_of_each_size(format, SIZES), first_turn):
        options = {**CASES[case], "border": BORDERS[turn % 2]}
        expected = reference.convolve(picture, **options)
        # The CPU has no loops for aligned frames, so the picture's own layout will do.
        for source in in_every_layout(picture) if on_gpu else [picture]:
            output = run_kernel("convolve", source, on_gpu, next(layouts), **options)
            assert_within_one_level(output.planes, expected, f"{source.description}, turn {turn}")
        if picture.width > 600 and picture.height > 100:
            colors = reference.to_rgb(Frame.of(format, output.planes, limited=picture.limited))
            assert np.mean((colors > 0.01) & (colors < 0.99)) > 0.6, "clamping would hide errors"


@each_device
@pytest.mark.parametrize("format", ["GRAY8", "RGB"])
@pytest.mark.parametrize("case", ["2x2", "4x3", "17x18", "65x64 of rank 2", "65x65"])
def test_equals_opencv(case, format, on_gpu):
    source, options = Frame.noise(format, 300, 290), CASES[case]
    for border, mode in zip(BORDERS, [cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT_101], strict=True):
        picture, delta = source.planes[0].astype(float), 255 * options["offset"]
        sums = cv2.filter2D(picture, -1, options["weights"], delta=delta, borderType=mode)
        output = run_kernel("convolve", source, on_gpu, border=border, **options)
        assert_within_one_level(output.planes, [np.atleast_3d(sums).clip(0, 255)], border)


@each_device
def test_random_settings(on_gpu):
    random = np.random.default_rng(18)
    for seed in range(72):
        rows, columns = np.exp(random.uniform(0, np.log(130), 2)).astype(int)
        options = seeded(rows, columns, random.choice([0, 0, 1, 2]), random.uniform(0.05, 0.6))
        options["border"] = str(random.choice(BORDERS))
        source = Frame.noise(
            FORMATS[seed % len(FORMATS)],
            *random.integers(1, [700, 90]).tolist(),
            str(random.choice(list(LAYOUTS))),
            seed,
            limited=bool(random.integers(2)),
            matrix=str(random.choice(list(reference.KR_KB))),
        )
        output = run_kernel("convolve", source, on_gpu, **options)
        assert_filtered(output, source, "convolve", **options)


@each_device
@pytest.mark.parametrize("case", ["5x5", "65x64 of rank 2", "65x65"])
@pytest.mark.parametrize("size", [(16384, 3), (3, 16384), (450, 420)])
def test_long_sides(case, size, on_gpu):
    source = Frame.noise("NV12", *size, "aligned", limited=True)
    output = run_kernel("convolve", source, on_gpu, **CASES[case])
    assert_filtered(output, source, "convolve", **CASES[case])


@each_device
@pytest.mark.parametrize("format", FORMATS)
def test_results_far_beyond_black_and_white_are_clamped(format, on_gpu):
    source = Frame.noise(format, 131, 67, limited=True, matrix="bt709")
    for weights in [[[0, -1, 0], [-1, 5, -1], [0, -1, 0]], seeded(9, 9, strength=3)["weights"]]:
        output = run_kernel("convolve", source, on_gpu, weights=weights)
        assert_filtered(output, source, "convolve", weights=weights)


@each_device
@pytest.mark.parametrize("format", FORMATS)
def test_the_weight_1_changes_nothing(format, on_gpu):
    source = Frame.noise(format, 67, 35, limited=True)
    assert_same_pixels(run_kernel("convolve", source, on_gpu, weights=[[1]]), source)


@each_device
@pytest.mark.parametrize("format", MAIN_FORMATS)
def test_weights_of_0_leave_the_offset(format, on_gpu):
    source, options = Frame.noise(format, 67, 35), {"weights": np.zeros((7, 7)), "offset": 0.4}
    assert_filtered(
        run_kernel("convolve", source, on_gpu, **options), source, "convolve", **options
    )


@each_device
@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("side", [3, 15, 65, 129])
def test_weights_that_sum_to_1_keep_black_and_white(level, side, on_gpu):
    source = Frame.of("GRAY8", [np.full((70, 140), level)])
    for options in [mixing(np.ones((side, side))), mixing(seeded(side, side)["weights"])]:
        assert_same_pixels(run_kernel("convolve", source, on_gpu, **options), source)


@each_device
@pytest.mark.parametrize("case", MAIN_CASES)
@pytest.mark.parametrize(("format", "stray_bits"), [("P010_10LE", 0x3F), ("I420_10LE", 0xFC00)])
def test_bits_outside_a_level_are_ignored(case, format, stray_bits, on_gpu):
    clean, stray = (Frame.noise(format, 331, 75, "aligned") for _ in range(2))
    for plane in stray.samples:
        plane |= stray_bits
    output = Frame.poisoned(format, 331, 75, "aligned")
    harness.convolve(stray, output, on_gpu, **CASES[case])
    for plane in output.samples:
        plane &= 0xFFFF ^ stray_bits
    assert_filtered(output, clean, "convolve", **CASES[case])


@pytest.mark.parametrize("side", [3, 33])
def test_the_cpu_is_exact_where_huge_weights_cancel(side):
    """In floats, these sums would be tens of levels off."""
    levels = 60000 + np.random.default_rng(side).integers(0, 3, (90, 200))
    source, weights = Frame.of("GRAY16_LE", [levels]), seeded(side, side, strength=5000)["weights"]
    output = run_kernel("convolve", source, False, weights=weights)
    assert 0 < output.planes[0].min() < output.planes[0].max() < 65535
    assert_filtered(output, source, "convolve", weights=weights)
