from collections import defaultdict

import cv2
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

pytestmark = each_device

each_interpolation = pytest.mark.parametrize("interpolation", ["linear", "nearest"])
each_format = pytest.mark.parametrize("format", FORMATS)
SIZES = [(1, 1), (3, 5), (64, 48), (203, 61)]
COEFFICIENTS = {
    "radial-tangential": [0.6, -0.3, 0.004, -0.007, 0.05, 0.9, -0.2, 0.01],
    "equidistant": [-0.05, 0.02, -0.01, 0.003, 0, 0, 0, 0],
}
each_model = pytest.mark.parametrize("model", COEFFICIENTS)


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
            output = run_kernel("undistort", source, on_gpu, interpolation=interpolation, **options)
            assert_within_one_level(output.planes, expected, source.description)

    return check


def lens(model, width, height, zoom, focal):
    """The kernel's options, and OpenCV's projection in float64.

    The camera is turned, and part of the view is empty.
    """
    side = max(width, height)
    fx, fy, cx, cy = focal * side, 1.03 * focal * side, 0.51 * width, 0.48 * height
    camera = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    rotation = cv2.Rodrigues(np.array([0.03, -0.1, 0.05]))[0]
    ray_from_pixel = np.linalg.inv(camera @ np.diag([zoom, zoom, 1]) @ rotation)
    coefficients, still = np.array(COEFFICIENTS[model]), np.zeros(3)

    def project(rays):
        if model == "equidistant":
            return cv2.fisheye.projectPoints(rays[None], still, still, camera, coefficients[:4])[0]
        return cv2.projectPoints(rays, still, still, camera, coefficients)[0]

    def source_of(x, y):
        rays = np.dstack([x, y, np.ones_like(x)]).reshape(-1, 3) @ ray_from_pixel.T
        parts = [
            project(part).reshape(-1, 2) for part in np.array_split(rays, 1 + len(rays) // 10**5)
        ]
        sources = np.where(rays[:, 2:] > 0, np.concatenate(parts), np.nan)
        return sources.T.reshape(2, *x.shape)

    options = {
        "model": model,
        "ray_from_pixel": ray_from_pixel.ravel(),
        "coefficients": coefficients,
        "intrinsics": (fx, fy, cx, cy),
    }
    return options, source_of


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
def test_a_lens_is_precise_where_arcs_stand_in_for_it(check_lens, model, focal, format, on_gpu):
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
