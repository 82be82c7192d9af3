"""The pictures that cudaconvolve makes."""

import cv2
import numpy as np
import pytest

from support import reference
from support.cases import assert_same_pixels, assert_within_one_level
from support.frames import PLANES, YUV_FORMATS, Frame
from support.pipelines import (
    Pipeline,
    cpu_and_gpu,
    each_route,
    each_route_and_format,
    error_of,
    process,
)
from support.weights import correlated, inline, seeded

SHARPEN = [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]


def assert_convolved(output, source, weights, **options):
    """For RGB and grey."""
    black, span = reference.black_and_span(source)
    picture = (np.dstack(source.planes).astype(np.float64) - black) / span
    expected = black + span * correlated(picture, weights, **options).clip(0, 1)
    expected[..., 3:] = np.dstack(source.planes)[..., 3:]
    assert_within_one_level([np.dstack(output.planes)], [expected], source.description)


def in_format(rgb, format, limited):
    """The planes of a picture in 0..1, not yet rounded."""
    frame = Frame.poisoned(format, *rgb.shape[1::-1], limited=limited)
    if format not in YUV_FORMATS:
        black, span = reference.black_and_span(frame)
        channels = sum(count for count, _ in PLANES[format])
        return np.dsplit(black + span * rgb[..., [0, 1, 2, 0][:channels]], len(frame.planes))
    offsets, spans = reference.yuv_offsets_and_spans(format, limited)
    yuv = rgb @ reference.yuv_from_rgb_matrix("bt709").T * spans + offsets
    down, across = PLANES[format][1][1]
    chroma = yuv[..., 1:].reshape(len(yuv) // down, down, -1, across, 2).mean(axis=(1, 3))
    return [yuv[..., :1], *np.dsplit(chroma, len(frame.planes) - 1)]


def frame_of(rgb, format, limited):
    planes = [np.rint(plane) for plane in in_format(rgb, format, limited)]
    return Frame.of(format, planes, limited=limited, matrix="bt709")


@cpu_and_gpu
@pytest.mark.parametrize("border", ["replicate", "reflect101"])
@pytest.mark.parametrize(
    "size", [(1, 1), (1, 2), (3, 3), (4, 4), (5, 2), (1, 9), (8, 15), (33, 6)], ids=str
)
def test_equals_its_definition_and_opencv(route, size, border):
    """Each frame also changes the caps in mid-stream."""
    weights = seeded(*size)
    element = route.element("convolve", kernel=inline(weights), border=border)
    with Pipeline.around(element, route.memory) as pipeline:
        for format, width, height in [("RGBA", 67, 35), ("BGR", 20, 41), ("GBR", 33, 18)]:
            source = Frame.noise(format, width, height, "unaligned")
            output = pipeline.process(source)
            assert_convolved(output, source, weights, border=border)
            edge = {"replicate": cv2.BORDER_REPLICATE, "reflect101": cv2.BORDER_REFLECT_101}[border]
            colors = np.dstack(source.planes)[..., :3].astype(np.float64)
            opencv = cv2.filter2D(colors, -1, weights, borderType=edge).clip(0, 255)
            assert_within_one_level([np.dstack(output.planes)[..., :3]], [opencv])


@cpu_and_gpu
@pytest.mark.parametrize("kind", ["gaussian", "largest"])
def test_large_weights_from_a_file(route, kind, tmp_path):
    bell = cv2.getGaussianKernel(65, 10)
    weights = 7 * bell @ bell.T if kind == "gaussian" else seeded(129, 129)
    np.save(tmp_path / "weights.npy", weights)
    source = Frame.noise("RGBA", 40, 24)
    element = route.element("convolve", location=tmp_path / "weights.npy", normalize=True)
    colors = source.planes[0][..., :3].astype(np.float64)
    expected = cv2.filter2D(colors, -1, weights / weights.sum(), borderType=cv2.BORDER_REPLICATE)
    output = process(element, source, route.memory).planes[0]
    assert_within_one_level([output[..., :3]], [expected.clip(0, 255)])
    np.testing.assert_array_equal(output[..., 3], source.planes[0][..., 3])


@each_route_and_format
def test_every_format_and_range_has_the_definition_of_rgb(route, format):
    """Where no colour is clamped, subsampling costs nothing but the mean of the result's chroma."""
    weights = 0.6 * seeded(4, 7)
    rgb = np.random.default_rng(0).uniform(0.35, 0.65, (22, 36, 3))
    element = route.element("convolve", kernel=inline(weights), offset=0.2)
    with Pipeline.around(element, route.memory) as pipeline:
        for limited in [False, True]:
            source = frame_of(rgb, format, limited)
            output = pipeline.process(source)
            if format in YUV_FORMATS:
                result = correlated(reference.to_rgb(source), weights, offset=0.2)
                assert_within_one_level(output.planes, in_format(result, format, limited))
            else:
                assert_convolved(output, source, weights, offset=0.2)


@cpu_and_gpu
@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("kernel", ["sharpen", "laplacian"])
def test_yuv_is_clamped_as_rgb_is(route, kernel, limited):
    rgb = np.random.default_rng(1).uniform(0.05, 0.95, (30, 44, 3))
    weights = SHARPEN if kernel == "sharpen" else [[0, 1, 0], [1, -4, 1], [0, 1, 0]]
    source = frame_of(rgb, "Y444", limited)
    result = correlated(reference.to_rgb(source), weights)
    assert (result != result.clip(0, 1)).mean() > 0.5
    output = process(route.element("convolve", kernel=kernel), source, route.memory)
    assert_within_one_level(output.planes, in_format(result.clip(0, 1), "Y444", limited))


@cpu_and_gpu
def test_the_edges_of_flat_nv12_are_black_and_not_green(route):
    source = frame_of(np.full((16, 16, 3), [0.9, 0.2, 0.4]), "NV12", True)
    luma, chroma = process(route.element("convolve", kernel="outline"), source, route.memory).planes
    assert (set(luma.flat), set(chroma.flat)) == ({16}, {128})


@each_route
def test_every_property_changes_while_playing(route, tmp_path):
    np.savetxt(tmp_path / "weights.txt", 2 * seeded(9, 9))
    source = Frame.noise("RGBA", 50, 30)
    element = route.element("convolve", name="c", kernel="identity")
    with Pipeline.around(element, route.memory) as pipeline:
        assert_same_pixels(pipeline.process(source), source)
        for changes, weights, options in [
            ({"kernel": "sharpen"}, SHARPEN, {}),
            ({"kernel": inline(seeded(7, 12))[1:-1]}, seeded(7, 12), {}),
            ({"kernel": "", "location": tmp_path / "weights.txt"}, 2 * seeded(9, 9), {}),
            ({"normalize": True}, seeded(9, 9), {}),
            ({"offset": 0.25}, seeded(9, 9), {"offset": 0.25}),
            ({"border": "reflect101"}, seeded(9, 9), {"offset": 0.25, "border": "reflect101"}),
        ]:
            for name, value in changes.items():
                pipeline.raw.set("c", name, str(value))
            assert_convolved(pipeline.process(source), source, weights, **options)


@cpu_and_gpu
@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("kernel", "1 2; 3", "differ in length"),
        ("kernel", "", "Set `kernel`"),
        ("location", "weights.npy", "Both `kernel` and `location`"),
        ("normalize", "true", "sum to 0"),
    ],
)
def test_a_bad_change_is_an_error_that_names_its_cause(route, name, value, cause):
    source = Frame.noise("NV12", 32, 16)
    element = route.element("convolve", name="c", kernel="laplacian")
    with Pipeline.around(element, route.memory) as pipeline:
        pipeline.process(source)
        pipeline.raw.set("c", name, value)
        pipeline.push(source)
        assert cause in pipeline.error()


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ("", "Set `kernel`"),
        ("kernel=sharpen location=a.npy", "Both `kernel` and `location`"),
        ("location=absent.npy", '"absent.npy" cannot be read'),
        ('kernel="0.1 0.2 -0.3" normalize=true', "sum to 0"),
        ("kernel=sharpn", "The names are identity, box"),
    ],
)
def test_bad_settings_are_refused_before_any_frame(properties, cause):
    with Pipeline.around(f"cudaconvolve backend=cpu {properties}") as pipeline:
        assert cause in pipeline.error()


def test_bytes_that_are_no_text_do_not_spoil_the_message():
    assert "No weights are called" in error_of("cudaconvolve backend=cpu kernel=a" + "é" * 30)
