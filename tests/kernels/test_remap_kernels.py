from collections import defaultdict

import numpy as np
import pytest

from support import reference
from support.cameras import identity_map
from support.cases import (
    a_frame_of_each_size,
    assert_within_one_level,
    each_device,
    in_every_layout,
    run_kernel,
)
from support.frames import FORMATS, Frame
from support.lenses import COEFFICIENTS, lens, partly_smooth_map

pytestmark = each_device

each_interpolation = pytest.mark.parametrize("interpolation", ["linear", "nearest"])
each_format = pytest.mark.parametrize("format", FORMATS)
SIZES = [(1, 1), (3, 5), (64, 48), (203, 61)]
each_model = pytest.mark.parametrize("model", COEFFICIENTS)


def packings(on_gpu):
    """Only a GPU takes a packed lens or map, and it must also do without."""
    return [True, False] if on_gpu else [False]


@pytest.fixture(scope="module")
def check_lens():
    """OpenCV is slow to project, so the formats share the sources of a plane of one shape."""
    known = defaultdict(dict)

    def check(sources, model, on_gpu, interpolation="linear", zoom=0.7, focal=0.7):
        size = sources[0].width, sources[0].height
        options, source_of = lens(model, *size, zoom, focal)
        planes = known[model, size, zoom, focal]

        def remembered(x, y):
            key = x.shape, x[0, 0], y[0, 0]
            if key not in planes:
                planes[key] = source_of(x, y)
            return planes[key]

        expected = reference.warp(sources[0], remembered, interpolation)
        for source in sources:
            for packs in packings(on_gpu):
                output = run_kernel(
                    "undistort", source, on_gpu, interpolation=interpolation, packs=packs, **options
                )
                assert_within_one_level(output.planes, expected, source.description)

    return check


@each_model
@each_interpolation
@each_format
def test_a_lens_equals_opencv(check_lens, model, interpolation, format, on_gpu):
    for picture in a_frame_of_each_size(format, SIZES):
        check_lens(in_every_layout(picture), model, on_gpu, interpolation)


@each_model
def test_a_lens_is_precise_on_the_hardest_frame_that_float_is_used_for(check_lens, model, on_gpu):
    source = Frame.checkered("GRAY8", 4400, 150)
    check_lens([source], model, on_gpu, zoom=0.9)


@each_model
@pytest.mark.parametrize("focal", [0.7, 0.05, 0.005])
@pytest.mark.parametrize("format", ["GRAY8", "NV12", "P010_10LE", "RGBA"])
def test_a_lens_is_precise_where_polynomials_stand_in_for_it(
    check_lens, model, focal, format, on_gpu
):
    """A short lens bends too sharply for some of them."""
    source = Frame.checkered(format, 16384, 24)
    check_lens([source], model, on_gpu, zoom=1.1, focal=focal)


@each_interpolation
@each_format
def test_a_map_equals_its_definition(interpolation, format, on_gpu):
    random = np.random.default_rng(5)
    for picture in a_frame_of_each_size(format, SIZES):
        pixel = identity_map(picture.width, picture.height).astype(np.float32)
        map = 1.1 * pixel - 4 + 3 * np.sin(pixel[..., ::-1] / 9)
        for stray in [np.nan, np.inf, -np.inf, -1, 1e30, 20.25]:
            map[random.random(map.shape) < 0.001] = stray
        options = {"map": map, "interpolation": interpolation}
        expected = reference.remap(picture, **options)
        for source in in_every_layout(picture):
            output = run_kernel("remap", source, on_gpu, **options)
            assert_within_one_level(output.planes, expected, source.description)


@pytest.mark.parametrize("format", ["NV12", "Y42B", "P010_10LE", "RGB", "RGBA"])
def test_a_map_that_is_packed_in_part_equals_its_definition(format, on_gpu):
    source = Frame.checkered(format, 700, 200)
    map = partly_smooth_map(700, 200)
    expected = reference.remap(source, map)
    for packs in packings(on_gpu):
        output = run_kernel("remap", source, on_gpu, map=map, packs=packs)
        assert_within_one_level(output.planes, expected, source.description)


@each_format
def test_a_flip_and_the_identity_are_exact(format, on_gpu):
    source = Frame.noise(format, 66, 36)
    for order in [slice(None), slice(None, None, -1)]:
        output = run_kernel(
            "remap",
            source,
            on_gpu,
            map=identity_map(source.width, source.height).astype(np.float32)[order, order],
        )
        for ours, plane in zip(output.planes, source.planes, strict=True):
            np.testing.assert_array_equal(ours, plane[order, order])
