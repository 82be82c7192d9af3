"""The boxes that cudareplay puts back, and what it says of a file that does not fit."""

import json

import cv2
import numpy as np
import pytest

from support.frames import Box, Frame
from support.machine import ROOT
from support.pipelines import (
    APP_SOURCE,
    SECOND,
    Pipeline,
    app_sink,
    cpu_and_gpu,
    error_of,
    process,
)
from support.saved import cudareplay, lines_in, object_line

SOURCE = Frame.noise("NV12", 64, 48)
FACE, CAR = Box(3, 4, 20, 30, "face"), Box(-5, 30, 400, 10, 'röd "bil"')
LINE = json.dumps(object_line(FACE), ensure_ascii=False)
NO_TIME = 2**64 - 1


@pytest.fixture
def path(tmp_path):
    return tmp_path / "objects.jsonl"


def replayed(element, frames=1):
    """Each frame's boxes, and the warnings."""
    with Pipeline.around(element) as pipeline:
        boxes = [pipeline.process(SOURCE).boxes for _ in range(frames)]
        pipeline.raw.end("in")
        pipeline.finish()
        return boxes, pipeline.take("warning")


@cpu_and_gpu
def test_boxes_go_on_the_frame_itself_unclamped(route, path):
    element = cudareplay(path, object_line(FACE), object_line(CAR))
    output = process(element, SOURCE, route.memory)
    assert (output.boxes, output.was_pushed, output.memory) == ([FACE, CAR], True, route.memory)


def test_the_other_branch_of_a_tee_gets_no_boxes(path):
    element = cudareplay(path, object_line(FACE))
    branches = f"tee name=t ! {element} ! {app_sink()} t. ! {app_sink('other')}"
    with Pipeline(f"{APP_SOURCE} ! {branches}") as pipeline:
        output = pipeline.process(Frame.noise("NV12", 64, 48, boxes=[CAR]))
        assert (output.boxes, pipeline.pull("other").boxes) == ([CAR, FACE], [CAR])


def test_each_line_goes_to_the_nearest_frame(path):
    lines = [object_line(CAR, 2.51), object_line(FACE, 1.49), object_line(CAR, 0.51)]
    assert replayed(cudareplay(path, *lines), 5) == ([[], [CAR, FACE], [], [CAR], []], [])


def test_a_frame_takes_only_the_nearest_of_several_saved_frames(path):
    lines = [object_line(Box(n, 0, 5, 5), n / 3) | {"frame": n} for n in range(5)]
    boxes, _ = replayed(cudareplay(path, *lines), 2)
    assert boxes == [[Box(0, 0, 5, 5)], [Box(3, 0, 5, 5)]]


def test_saved_lines_come_back_as_they_were(path):
    saved = ROOT / "tests/fixtures/report-v1-objects.jsonl"
    replayed(f"cudareplay name=cudadetect0 location={saved} ! cudareport location={path}", 2)
    objects = [line for line in lines_in(saved) if line["type"] == "object"]
    assert [line | {"time": 0} for line in lines_in(path)] == [
        line | {"time": 0, "frame-width": 64, "frame-height": 48} for line in objects
    ]


def test_boxes_and_positions_follow_a_seek(path, tmp_path):
    video = tmp_path / "video.avi"
    frames = "videotestsrc num-buffers=30 ! video/x-raw,format=I420,width=16,height=16"
    with Pipeline(f"{frames} ! jpegenc ! avimux ! filesink location={video}") as pipeline:
        pipeline.finish()
    element = cudareplay(path, *(object_line(Box(n, 0, 5, 5), n) for n in range(30)))
    decoded = f"filesrc location={video} ! avidemux ! jpegdec"
    with Pipeline(f"{decoded} ! {element} ! {app_sink(holds=1)}") as pipeline:
        assert pipeline.pull().boxes == [Box(0, 0, 5, 5)]
        for frame in [20, 5.8]:  # the second is in the later half of a frame
            assert pipeline.raw.seek(int(frame * SECOND / 30) + 1)
            assert [pipeline.pull().boxes[0].x for _ in range(2)] == [int(frame), int(frame) + 1]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_photo_gets_its_boxes(path, tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"photo.{suffix}"), np.zeros((48, 64, 3), np.uint8))
    element = cudareplay(path, object_line(FACE))
    source = f"filesrc location={tmp_path}/photo.{suffix} ! decodebin"
    with Pipeline(f"{source} ! {element} ! {app_sink()}") as pipeline:
        assert pipeline.pull().boxes == [FACE]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"{LINE}\r\n\r\n{LINE}\r\n", "utf-8-sig"),
        (f"{LINE}\r\n{LINE}\r\n", "utf-16"),
        (f" {LINE} \r{LINE}", "utf-8"),
    ],
)
def test_files_as_people_save_them(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    assert replayed(f"cudareplay location={path}") == ([[FACE, FACE]], [])


def test_parts_of_pixels_are_rounded_outwards(path):
    line = object_line(Box(-1.5, 2.9, 4.0, 3.2), class_id=3.0)
    assert replayed(cudareplay(path, line)) == ([[Box(-2, 2, 5, 5)]], [])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("Setting pipeline to PAUSED ...", "not valid JSON"),
        (LINE[:-9], "not valid JSON"),
        (f"[{LINE}]", "not a JSON object"),
        ('{"position": 1e999}', "too large"),
        ({"position": None}, "no `position`"),
        ({"position": "0:00:01"}, '"0:00:01" as its `position`'),
        ({"label": 7}, "7 as its `label`"),
        ({"box": [1, 2, 3, 4]}, "an array as its `box`"),
        ({"box": {"x": 1, "y": 2, "w": 3, "h": 4}}, "no `width`"),
        (object_line(Box(1, 2, 3, -4)), "-4 as its `height`"),
        (object_line(Box(0.1, 0.2, 0.3, 0.4)), "frame's pixels"),
        ({"confidence": 95}, "from 0 to 1"),
        ({"class-id": 1.5}, "whole number"),
        ({"type": "Object"}, '"Object" as its `type`'),
        ({"version": 2}, "Update cudavision"),
        ({"since": 0}, "emit=all"),
    ],
)
def test_a_bad_line_is_named(path, line, words):
    text = line if isinstance(line, str) else json.dumps(object_line(FACE) | line)
    path.write_text(f"{LINE}\r\n\r\n{text}\r\n")
    error = error_of(f"cudareplay location={path}")
    assert f'"{path}" cannot be used: line 3 ' in error
    assert words in error


def test_files_that_cannot_be_used(path):
    assert "Set location" in error_of("cudareplay")
    assert "No such file" in error_of(f"cudareplay location={path}")
    assert "nanoseconds" in error_of(cudareplay(path, object_line(FACE, position=2.5)))
    assert "the limit is 10000" in error_of(cudareplay(path, *[object_line(FACE)] * 10001))
    with path.open("w") as file:
        file.truncate(2**30 + 1)
    assert "limit of 1024 MiB" in error_of(f"cudareplay location={path}")


def test_streams_are_not_mixed(path):
    lines = [object_line(FACE, stream_id="porch"), object_line(CAR, stream_id="gate")]
    element = cudareplay(path, *lines)
    assert '2 streams. Set `stream-id` to one that it has: "gate", "porch"' in error_of(element)
    assert 'no objects of "yard"' in error_of(f"{element} stream-id=yard")
    assert replayed(f"{element} stream-id=porch") == ([[FACE]], [])


def test_a_last_line_that_is_cut_off_is_left_out(path):
    path.write_text(f"{LINE}\n{LINE[:-9]}")
    boxes, [warning] = replayed(f"cudareplay location={path}")
    assert boxes == [[FACE]]
    assert "ends in the middle of line 2" in warning


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([], "no `object` lines"),
        ([object_line(FACE, 300)], "fit no frame: 1 of 1, the first at 10.000 s"),
        ([object_line(FACE, 2 * n) | {"frame": n} for n in range(3)], "fewer frames"),
        ([object_line(FACE, time=time) for time in "abc"], "more than one run: line 2"),
    ],
)
def test_a_file_that_does_not_fit_the_video_gives_one_warning(path, lines, words):
    _, [warning] = replayed(cudareplay(path, *lines), 5)
    assert words in warning


def test_no_frame_passes_without_a_timestamp(path):
    with Pipeline.around(cudareplay(path, object_line(FACE))) as pipeline:
        pipeline.process(SOURCE)
        pipeline.push(SOURCE, NO_TIME)
        pipeline.wait()
        assert pipeline.raw.pull("out", 0, None) is None
        assert "no timestamp" in pipeline.error()


def test_lines_from_frames_of_another_size_are_refused(path):
    turned = object_line(FACE, frame_width=48, frame_height=64)
    with Pipeline.around(cudareplay(path, turned)) as pipeline:
        pipeline.push(SOURCE)
        assert "frames of 48x64, and these are 64x48" in pipeline.error()
    [boxes], _ = replayed(cudareplay(path, turned | {"frame-width": 64, "frame-height": 48}))
    assert boxes == [FACE]
