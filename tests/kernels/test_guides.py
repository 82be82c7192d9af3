"""How a GPU finds each pixel's source without double, run here on the CPU."""

import numpy as np
import pytest

import harness
from support.cameras import identity_map
from support.lenses import COEFFICIENTS, lens, partly_smooth_map

each_model = pytest.mark.parametrize("model", COEFFICIENTS)


def errors_of(sources, exact):
    """Along both axes together. Sources outside the frame all give black, and so count as equal."""
    size = exact.shape[1::-1]
    ours_outside, outside = (
        ~((each > -1) & (each < size)).all(axis=2) for each in (sources, exact)
    )
    with np.errstate(invalid="ignore"):
        return np.where(ours_outside & outside, 0, abs(sources - exact).sum(axis=2))


def ball(width, height, zoom=2.5, radius=0.5, center_x=0.5, center_y=0.5):
    center = np.array([center_x * width, center_y * height])
    offset = identity_map(width, height) - center
    reach = np.minimum(np.linalg.norm(offset, axis=2, keepdims=True) / (radius * height), 1)
    return center + offset / (1 + (zoom - 1) * np.sin((1 - reach) * np.pi / 2))


def lens_and_its_map(model, width, height, focal=0.7):
    options, source_of = lens(model, width, height, 0.8, focal)
    return options, np.dstack(source_of(*identity_map(width, height).transpose(2, 0, 1)))


@pytest.mark.parametrize(
    ("format", "size", "options"),
    [
        ("P010_10LE", (24, 2160), {"center_x": 0.7213, "center_y": 0.5131}),
        ("P010_10LE", (3840, 20), {"radius": 54, "center_x": 0.6213, "center_y": 9.1}),
        ("NV12", (16384, 6), {"radius": 900, "center_x": 0.4213, "zoom": 1.7}),
        ("NV12", (3840, 20), {"radius": 54, "zoom": 100}),
        ("NV12", (3840, 20), {"radius": 54, "zoom": 0.4, "center_y": -20.3}),
        ("NV12", (203, 161), {"center_x": 1.1}),
        ("NV12", (203, 161), {"radius": 3, "center_x": 0.02, "center_y": 0.97}),
        ("NV12", (203, 161), {"radius": 0.01, "center_x": 0.3}),
    ],
)
def test_the_balls_guide_keeps_to_its_error(format, size, options):
    sources, error = harness.ball_by_guide(format, *size, 0, **options)
    assert abs(sources - ball(*size, **options)).max() < error < 0.45 / 255


def test_the_default_ball_has_a_guide_in_10_bits_but_not_in_16():
    assert np.isfinite(harness.ball_by_guide("P010_10LE", 8, 2160, 0, center_x=-300)[0]).all()
    assert np.isnan(harness.ball_by_guide("GRAY16_LE", 64, 64, 0)[0]).all()


@pytest.mark.parametrize("zoom", [0.3, 2.5, 20])
def test_pairs_of_floats_give_the_ball_finely_enough_for_nearest(zoom):
    options = {"zoom": zoom, "radius": 500, "center_x": 0.7213, "center_y": 0.5131}
    sources = harness.ball_by_pairs("GRAY8", 3840, 2, 0, **options)
    assert abs(sources - ball(3840, 2, **options)).max() < 1e-9


@each_model
def test_pairs_of_floats_give_a_lens_finely_enough_for_nearest(model):
    options, exact = lens_and_its_map(model, 7680, 2)
    assert abs(harness.lens_by_pairs("GRAY8", 7680, 2, 0, **options) - exact).max() < 1e-9


@each_model
@pytest.mark.parametrize(
    ("format", "interpolation", "most"),
    [
        ("NV12", "linear", 0.45 / 255),
        ("P010_10LE", "linear", 0.45 / 1023),
        ("RGBA", "nearest", 2e-4),
    ],
)
def test_a_usual_lens_is_packed_whole(model, format, interpolation, most):
    options, exact = lens_and_its_map(model, 650, 200)
    sources, error = harness.lens_by_patches(
        format, 650, 200, 0, interpolation=interpolation, **options
    )
    assert errors_of(sources, exact).max() < error <= most * 1.001


@each_model
def test_a_lens_is_not_packed_where_it_bends_too_sharply(model):
    options, exact = lens_and_its_map(model, 650, 200, focal=0.15)
    sources, error = harness.lens_by_patches(
        "NV12", 650, 200, 0, interpolation="nearest", **options
    )
    is_packed = np.isfinite(sources).all(axis=2)
    assert 0.1 < is_packed.mean() < 0.99
    assert errors_of(sources, exact)[is_packed].max() < error


@pytest.mark.parametrize("format", ["NV12", "P010_10LE"])
def test_a_map_is_packed_only_where_it_is_smooth(format):
    map = partly_smooth_map(700, 200)
    sources, error = harness.map_by_patches(format, 700, 200, 0, map=map)
    is_packed = np.isfinite(sources).all(axis=2)
    assert 0.6 < is_packed.mean() < 0.9
    assert errors_of(sources, map)[is_packed].max() < error


def test_chroma_has_patches_of_its_own():
    map = identity_map(128, 64) * 0.5 + 10
    for plane in 1, 2:
        sources, error = harness.map_by_patches("I420", 128, 64, plane, map=map)
        assert errors_of(sources, identity_map(64, 32) * 0.5 + 4.875).max() < error


def test_a_map_is_not_packed_if_it_is_rough_or_for_nearest_or_16_bits():
    smooth = identity_map(128, 64)
    rough = smooth + np.random.default_rng(9).uniform(0, 0.01, smooth.shape)
    for format, options in [
        ("NV12", {"map": rough}),
        ("NV12", {"map": smooth, "interpolation": "nearest"}),
        ("GRAY16_LE", {"map": smooth}),
    ]:
        assert np.isnan(harness.map_by_patches(format, 128, 64, 0, **options)[0]).all()
