"""The pictures that cudamask makes, and that it never shows what it should hide."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage import data as photos

from support.cases import assert_filtered, assert_same_pixels, frames_in_every_layout
from support.frames import Box, Frame
from support.masks import as_text, cudamask, rasterised, zones_of
from support.pipelines import Pipeline, cpu_and_gpu, each_route, each_route_and_format, process
from support.saved import cudareplay, object_line

SOURCE = Frame.noise("NV12", 160, 90)
TRIANGLE = [(0.1, 0.13), (0.52, 0.2), (0.31, 0.87)]
CORNER = [(0.7, 0.6), (1.2, 0.6), (1.2, 1.1), (0.7, 1.1)]


def assert_masked(output, source, region=None, **options):
    zones = [] if region is None else zones_of(region)
    assert_filtered(
        output, source, "mask", is_dithered=False, region=region, zones=zones, **options
    )


@each_route_and_format
def test_by_default_it_multiplies_by_the_image(tmp_path, route, format):
    region = np.clip(6 * np.indices((35, 67)).sum(axis=0) - 150, 0, 255).astype(np.uint8)
    cv2.imwrite(str(tmp_path / "roi.png"), region)
    with Pipeline.around(cudamask(route, location=tmp_path / "roi.png"), route.memory) as pipeline:
        for source in frames_in_every_layout(format, [(67, 35)]):
            assert_masked(pipeline.process(source), source, region)


@pytest.mark.parametrize("cover", ["outside", "inside"])
@pytest.mark.parametrize("mode", ["fill", "blur", "pixelate"])
@each_route_and_format
def test_polygons_and_boxes_equal_their_definition(route, format, cover, mode):
    options = {"cover": cover, "mode": mode, "cells": 4}
    polygons = [TRIANGLE, CORNER]
    element = cudamask(route, polygons=as_text(polygons), roi_labels="*", color="orange", **options)
    boxes = [Box(-7, 21, 30, 200), Box(41, 3, 17, 11)]
    with Pipeline.around(element, route.memory) as pipeline:
        for size in [(67, 35), (160, 90)]:
            source = Frame.noise(format, *size, limited=True, boxes=boxes[:1], regions=boxes[1:])
            region = rasterised(polygons, *size)
            output = pipeline.process(source)
            assert_masked(output, source, region, boxes=boxes, color=(1, 165 / 255, 0), **options)


@each_route
def test_polygons_and_cover_change_while_playing(route):
    steps = [([TRIANGLE], "outside"), ([CORNER], "outside"), ([CORNER], "inside"), ([], "inside")]
    with Pipeline.around(cudamask(route, polygons="[]"), route.memory) as pipeline:
        for polygons, cover in steps * 2:
            pipeline.raw.set("mask", "polygons", as_text(polygons) or "[]")
            pipeline.raw.set("mask", "cover", cover)
            region = rasterised(polygons, SOURCE.width, SOURCE.height)
            assert_masked(pipeline.process(SOURCE), SOURCE, region, cover=cover)


@cpu_and_gpu
@pytest.mark.parametrize(
    ("labels", "chosen"),
    [("face", [0, 3]), (" Plate , FACE", [0, 1, 3]), ("truck", [2]), ("*", range(4)), ("cat", [])],
)
def test_roi_labels_choose_the_boxes(route, labels, chosen):
    boxes = [
        Box(5, 5, 20, 20, "face"),
        Box(150, 80, 50, 50, "plate"),
        Box(60, 30, 30, 30, "vehicle", "truck"),
        Box(-9, 60, 30, 10, "Face"),
    ]
    source = replace(SOURCE, boxes=boxes[:3], regions=boxes[3:])
    output = process(cudamask(route, roi_labels=labels, cover="inside"), source, route.memory)
    assert_masked(output, source, boxes=[boxes[index] for index in chosen], cover="inside")


@cpu_and_gpu
def test_margin_widens_each_box_on_every_side(route):
    source = replace(SOURCE, boxes=[Box(40, 30, 30, 11), Box(0, 0, 50, 20), Box(99, 50, 0, 20)])
    element = cudamask(route, roi_labels="*", cover="inside", margin=0.1)
    widened = [Box(37, 28, 36, 15), Box(-5, -2, 60, 24)]
    assert_masked(process(element, source, route.memory), source, boxes=widened, cover="inside")


def warnings_of(elements, frames):
    with Pipeline.around(elements) as pipeline:
        for frame in frames:
            pipeline.process(frame)
        return pipeline.take("warning")


@pytest.mark.parametrize("frames", [1, 3])
def test_it_warns_once_if_there_is_no_detector(frames):
    [warning] = warnings_of(cudamask(roi_labels="face"), [SOURCE] * frames)
    assert "cudadetect" in warning


def test_a_detector_that_finds_nothing_gives_no_warning(tmp_path):
    element = cudamask(roi_labels="face")
    detector = cudareplay(tmp_path / "saved", object_line(Box(1, 2, 3, 4), 99))
    assert warnings_of(f"{detector} ! {element}", [SOURCE] * 2) == []
    assert warnings_of(element, [replace(SOURCE, regions=[Box(1, 2, 3, 4)]), SOURCE]) == []
    assert warnings_of(cudamask(polygons="[]"), [SOURCE]) == []


def test_the_whole_frame_is_hidden_if_its_boxes_were_dropped(tmp_path):
    detector = cudareplay(tmp_path / "saved", object_line(Box(1, 2, 30, 40)))
    element = cudamask(roi_labels="*", cover="inside")
    with Pipeline.around(f"{detector} ! jpegenc ! jpegdec ! {element}") as pipeline:
        assert not pipeline.process(Frame.noise("I420", 160, 96)).planes[0].any()
        [warning] = pipeline.take("warning")
    assert "dropped its boxes" in warning


@cpu_and_gpu
def test_a_frame_without_boxes_is_all_outside(route):
    hiding, keeping = (cudamask(route, roi_labels="*", cover=c) for c in ["inside", "outside"])
    assert_same_pixels(process(hiding, SOURCE, route.memory), SOURCE)
    assert (process(keeping, SOURCE, route.memory).planes[0] == 0).all()


@cpu_and_gpu
@pytest.mark.parametrize("mode", ["blur", "pixelate"])
@pytest.mark.parametrize("side", [24, 96, 960])
def test_a_face_of_any_size_keeps_no_more_than_36_numbers_a_channel(route, mode, side):
    face = cv2.resize(photos.astronaut()[60:180, 165:285], (side, side))
    # Swapping the rows within each of the 6x6 cells makes another face with the same means.
    other = face.reshape(6, -1, side, 3)[:, ::-1].reshape(face.shape)
    assert abs(face.astype(int) - other).mean() > 10
    element = cudamask(route, roi_labels="*", cover="inside", mode=mode)
    first, second = (
        process(element, Frame.of("RGB", [picture], boxes=[Box(0, 0, side, side)]), route.memory)
        for picture in (face, other)
    )
    assert_same_pixels(first, second)


@each_route
@pytest.mark.parametrize(
    ("property", "value"), [("location", "absent.png"), ("polygons", "0.1,0.1 0.5"), ("color", "?")]
)
@pytest.mark.parametrize("good_frames", [0, 2])
def test_no_frame_passes_a_mask_that_cannot_be_read(route, property, value, good_frames):
    pipeline = Pipeline.around(cudamask(route, polygons=as_text([TRIANGLE])), route.memory)
    if good_frames == 0:
        pipeline.raw.set("mask", property, value)
    with pipeline:
        for _ in range(good_frames):
            pipeline.process(SOURCE)
        pipeline.raw.set("mask", property, value)
        pipeline.push(SOURCE)
        pipeline.wait()
        assert pipeline.raw.pull("out", 0, None) is None
        assert property in pipeline.error()


def test_clearing_every_source_hides_the_whole_frame():
    with Pipeline.around(cudamask(polygons=as_text([TRIANGLE]), cover="inside")) as pipeline:
        assert pipeline.process(SOURCE).planes[0].any()
        pipeline.raw.set("mask", "polygons", "")
        for _ in range(2):
            assert not pipeline.process(SOURCE).planes[0].any()
        assert len(pipeline.take("warning")) == 1


def test_it_needs_a_region():
    with Pipeline.around(cudamask()) as pipeline:
        assert "location, polygons or roi-labels" in pipeline.error()
