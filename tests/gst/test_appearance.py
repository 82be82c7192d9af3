"""The model sees what a player shows: the range, the pixels' shape and HDR."""

from dataclasses import replace

import numpy as np
import pytest

from cudavision.card import Card
from support import models, reference
from support.detectors import FAMILIES, assert_finds, detect, scene
from support.frames import Box, Frame
from support.hdr import as_hdr
from support.pipelines import classifying, cpu_and_gpu, process

pytestmark = pytest.mark.torch

SIDE = 16


def seen(route, frames, folder, roi_labels='""', **settings):
    """The model's input for each frame, as rows of RGB in 0..255."""
    card = Card(output="probabilities", **models.SMALL_INPUT | settings)
    model = models.save(models.Echo(), folder / "echo.pt", card)
    with classifying(route, model, top_k=1000, roi_labels=roi_labels) as pipeline:
        for frame in frames:
            pipeline.process(frame)
        inputs = [models.echoed(result) for result in pipeline.take("cudaclassify")]
    assert len(inputs) == len(frames)
    return 255 * np.reshape(inputs, (-1, 3, SIDE, SIDE)).transpose(0, 2, 3, 1)


@cpu_and_gpu
def test_a_range_holds_where_no_matrix_is_named(route, tmp_path):
    frames = [
        Frame.noise(format, 40, 30, limited=limited)
        for format in ["NV12", "Y444", "P010_10LE"]
        for limited in [False, True]
    ]
    unnamed = [replace(frame, matrix="unknown") for frame in frames]
    for frame, pixels in zip(frames, seen(route, unnamed, tmp_path), strict=True):
        expected = reference.model_input(frame, SIDE, SIDE, "stretch", **models.AS_IT_IS)
        np.testing.assert_allclose(pixels, 255 * expected.transpose(1, 2, 0), 0, 0.1)


@cpu_and_gpu
@pytest.mark.parametrize(("limited", "black"), [(False, 0), (True, 16)])
def test_a_filters_black_where_no_matrix_is_named(route, limited, black):
    frame = Frame.noise(
        "NV12", 40, 30, limited=limited, matrix="unknown", boxes=[Box(0, 0, 40, 30)]
    )
    element = route.element("mask", roi_labels="*", cover="inside")
    assert (process(element, frame, route.memory).planes[0] == black).all()


def smooth(width, height, **details):
    """One picture, whatever the number of its samples."""
    y, x = (np.indices((height, width)) + 0.5) / np.reshape([height, width], (2, 1, 1))
    return Frame.of("RGB", [np.rint(255 * np.dstack([x, y, (x + y) / 2]))], **details)


@cpu_and_gpu
@pytest.mark.parametrize("resize", ["crop", "letterbox"])
def test_pixels_that_are_not_square(route, resize, tmp_path):
    stored = {"2/1": (160, 180), "4/3": (240, 180), "8/9": (360, 180), "1/3": (320, 60)}
    frames = [smooth(*size, pixel_aspect=aspect) for aspect, size in stored.items()]
    square = reference.model_input(smooth(320, 180), SIDE, SIDE, resize, **models.AS_IT_IS)
    for pixels in seen(route, frames, tmp_path, resize=resize):
        np.testing.assert_allclose(pixels, 255 * square.transpose(1, 2, 0), 0, 1)


@cpu_and_gpu
def test_a_box_of_pixels_that_are_not_square(route, tmp_path):
    squeezed = smooth(160, 180, pixel_aspect="2/1", boxes=[Box(20, 30, 60, 60)])
    square = smooth(320, 180, boxes=[Box(40, 30, 120, 60)])
    ours, expected = seen(route, [squeezed, square], tmp_path, "*", resize="letterbox")
    assert not expected[:4].any()
    np.testing.assert_allclose(ours, expected, 0, 1)


@cpu_and_gpu
@pytest.mark.parametrize("family", ["yolov8", "yolox", "detr"])
def test_a_detector_gets_square_pixels_and_gives_boxes_in_stored_ones(route, family, tmp_path):
    model = FAMILIES[family].save(tmp_path)
    options = {"head": FAMILIES[family].head, "dump_inputs": tmp_path / "inputs.npy"}
    squeezed, boxes = scene(130, 140)
    [objects] = detect(route, model, [replace(squeezed, pixel_aspect="2/1")], **options)
    assert_finds(objects, boxes)
    ours = np.load(tmp_path / "inputs.npy")
    detect(route, model, [Frame.of("RGB", [squeezed.planes[0].repeat(2, 1)])], **options)
    square = np.load(tmp_path / "inputs.npy")
    assert ours.shape == square.shape
    assert abs(ours - square).mean() < 0.005 * np.ptp(square)


@cpu_and_gpu
@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_hdr_that_was_made_of_sdr_comes_back(route, transfer, tmp_path):
    colors = [(220, 60, 60), (70, 200, 80), (50, 70, 200), (200, 150, 120), (20,) * 3, (128,) * 3]
    forms = [("bt2020", "P010_10LE"), ("bt2020", "I420_10LE"), ("bt709", "P010_10LE")]
    frames = [
        as_hdr((np.array(color) / 255) ** 2.4, transfer, *form)
        for form in forms
        for color in colors
    ]
    inputs = seen(route, frames, tmp_path, resize="letterbox")
    np.testing.assert_allclose(inputs[:, 8, 8], colors * len(forms), 0, 3)
    assert not inputs[:, :4].any()


@cpu_and_gpu
@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_highlights_keep_their_order_and_their_hue(route, transfer, tmp_path):
    orange = np.array([1, 0.5, 0.25])
    frames = [as_hdr(gain * orange, transfer) for gain in [0.7, 1, 2, 4]]
    colors = seen(route, frames, tmp_path)[:, 8, 8]
    assert (np.diff(colors[:, 0]) > 1).all()
    assert 240 < colors[1, 0] < colors[3, 0] < 255
    np.testing.assert_allclose((colors / colors[:, :1]) ** 2.4, [orange] * 4, 0, 0.01)
