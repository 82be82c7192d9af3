"""The boxes that cudadetect gives: each family's, their suppression, tiles, and real faces."""

import json
import re
import time

import cv2
import numpy as np
import pytest

from support import reference
from support.cases import assert_same_pixels
from support.detectors import (
    COLORS,
    FAMILIES,
    SIZE,
    YOLO,
    always,
    assert_finds,
    boxes_of,
    detect,
    detecting,
    device_of,
    fields,
    input_size,
    overlaps,
    painted,
    scene,
    ultralytics,
)
from support.frames import Box, Frame
from support.pipelines import CPU, SECOND, Pipeline, cpu_and_gpu, each_route

# Landscape, portrait and odd. None has the input's shape, and none is a multiple of 32.
FRAME_SIZES = [(250, 140), (100, 180), (203, 117)]
FRAME, BOXES = scene()
AS_THE_INPUT = painted(*SIZE, [])
# No test waits this long, so a batch runs only when it is full.
PATIENT = {"batch_timeout": 10_000}


@pytest.fixture(scope="module")
def yolo(tmp_path_factory):
    return YOLO.save(tmp_path_factory.mktemp("model"))


@each_route
def test_objects_are_on_the_bus_and_on_the_buffer(route, yolo):
    with detecting(route, yolo, stream_id="porch") as pipeline:
        output = pipeline.process(FRAME, 3 * SECOND)
        empty = pipeline.process(painted(250, 140, []), 4 * SECOND)
        result, nothing = pipeline.take("cudadetect")
    objects = result.pop("objects")
    assert_finds(objects, BOXES)
    assert fields(objects, "label") == COLORS
    assert result == {
        "stream-id": "porch",
        "pts": 3 * SECOND,
        "carried": False,
        "model": str(yolo),
        "batch-size": 1,
        "device": device_of(route),
    }
    assert output.boxes == [
        Box(*box, label) for box, label in zip(boxes_of(objects), COLORS, strict=True)
    ]
    assert_same_pixels(output, FRAME)
    assert nothing["objects"] == empty.boxes == []


@cpu_and_gpu
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.heavy] * (name == "detr")) for name in FAMILIES],
)
def test_each_family_finds_the_rectangles_in_frames_of_any_shape(route, name, tmp_path):
    family = FAMILIES[name]
    frames, boxes = zip(*(scene(*size) for size in FRAME_SIZES), strict=True)
    results = detect(route, family.save(tmp_path), frames, head=family.head)
    for objects, expected in zip(results, boxes, strict=True):
        classes = [0, 0, 0] if name == "yunet" else [0, 1, 2]
        assert_finds(objects, expected, classes, pixels=1 if family.size else 0)


@cpu_and_gpu
def test_a_decoders_format_gives_the_same_boxes(route, yolo):
    frame = reference.encode_yuv("NV12", FRAME.planes[0], "bt709", True)
    [objects] = detect(route, yolo, [frame])
    assert fields(objects, "label") == COLORS
    assert overlaps(boxes_of(objects), BOXES).diagonal().min() > 0.85


@cpu_and_gpu
def test_the_number_of_a_models_rows_may_change_with_each_frame(route, tmp_path):
    counts = [1, 3, 0, 2]
    frames = [painted(250, 140, BOXES[:count]) for count in counts]
    results = detect(route, FAMILIES["torchvision"].save(tmp_path), frames)
    for objects, count in zip(results, counts, strict=True):
        assert_finds(objects, BOXES[:count], range(count))


@cpu_and_gpu
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("detr", {(160, 120): (1066, 800), (100, 400): (333, 1333)}),
        ("yunet", {(203, 117): (224, 128), (96, 128): (96, 128), (2400, 150): (1920, 128)}),
    ],
)
@pytest.mark.heavy
def test_a_model_of_any_size_gets_its_makers_size(route, name, sizes, tmp_path):
    model = FAMILIES[name].save(tmp_path, input_size)
    frames = [painted(*size, []) for size in sizes]
    results = detect(route, model, frames, head=name, threshold=0.01)
    for objects, expected in zip(results, sizes.values(), strict=True):
        _, *sides = fields(sorted(objects, key=lambda each: each["x"]), "confidence")
        np.testing.assert_allclose(np.multiply(sides, 4096), expected, 0, 1.1)


@cpu_and_gpu
def test_boxes_are_rounded_and_clipped_to_the_frame(route, tmp_path):
    corners = [[-20, -9, 30.4, 20.6], [100.6, 70.4, 500, 400], [40.4, 40.6, 60.4, 50.6]]
    model = YOLO.save(tmp_path, always(corners, np.diag([0.9, 0.8, 0.7])))
    [objects] = detect(route, model, [AS_THE_INPUT])
    assert boxes_of(objects) == [[0, 0, 30, 21], [101, 70, 27, 26], [40, 41, 20, 10]]


class Candidates:
    """Corners are whole numbers and scores are 64ths, so that both tie often, and exactly."""

    SIDE = 256
    FRAME = painted(SIDE, SIDE, [])

    def __init__(self, count, spread):
        random = np.random.default_rng(count)
        first = 2 * random.integers(0, spread // 2, (count, 2))
        self.corners = np.hstack([first, first + 4 * random.integers(3, 7, (count, 2))])
        self.classes = random.integers(0, 3, count)
        self.scores = random.integers(4, 64, count) / 64

    def save(self, folder):
        # The other classes often pass the threshold too, and must not count.
        scores = self.scores[:, None] - (np.arange(3) != self.classes[:, None]) / 32
        finder = always(self.corners, scores)
        return FAMILIES["yolov8"].save(folder, finder, size=(self.SIDE, self.SIDE))

    def kept_by_torchvision(self, threshold, iou):
        import torch
        from torchvision.ops import batched_nms

        [passed] = np.nonzero(self.scores >= threshold)
        arguments = [self.corners.astype(float), self.scores, self.classes]
        kept = passed[batched_nms(*(torch.tensor(each[passed]) for each in arguments), iou).numpy()]
        assert 0 < len(kept) < len(passed)
        # For many boxes, torchvision lists those of one score in no set order.
        kept = sorted(kept, key=lambda index: (-self.scores[index], index))
        corners = self.corners[kept]
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).tolist()
        return list(zip(self.classes[kept], self.scores[kept], boxes, strict=True))


def rows_of(objects):
    columns = fields(objects, "class-id"), fields(objects, "confidence"), boxes_of(objects)
    return list(zip(*columns, strict=True))


@cpu_and_gpu
@pytest.mark.parametrize(
    ("count", "spread", "iou"),
    [(60, 20, 0.5), (700, 30, 0.75), (4000, 140, 0.5), (4000, 230, 0.25)],
)
def test_suppression_equals_torchvisions(route, count, spread, iou, tmp_path):
    candidates = Candidates(count, spread)
    expected = candidates.kept_by_torchvision(0.25, iou)
    options = {"threshold": 0.25, "nms_iou": iou, "max_objects": 2000}
    [objects] = detect(route, candidates.save(tmp_path), [Candidates.FRAME], **options)
    assert rows_of(objects) == expected


@cpu_and_gpu
@pytest.mark.parametrize("options", [{}, {"max_objects": 7}], ids=["default", "7"])
def test_of_too_many_candidates_the_best_are_kept_on_every_run(route, options, tmp_path):
    candidates = Candidates(30_000, 230)
    # Suppression goes from the best down, so the worse ones have no say in the first boxes.
    expected = candidates.kept_by_torchvision(62 / 64, 0.5)[: options.get("max_objects", 300)]
    frames = [Candidates.FRAME] * 3
    for objects in detect(route, candidates.save(tmp_path), frames, threshold=0.01, **options):
        assert rows_of(objects) == expected


@cpu_and_gpu
@pytest.mark.parametrize("name", FAMILIES)
def test_only_the_families_that_need_it_are_suppressed(route, name, tmp_path):
    corners = [[10, 10, 50, 50], [12, 10, 52, 50], [10, 12, 50, 52]]
    finder = always(corners, [[0.7, 0, 0], [0.9, 0, 0], [0.8, 0, 0]])
    model = FAMILIES[name].save(tmp_path, finder, size=SIZE)
    [objects] = detect(route, model, [AS_THE_INPUT], head=FAMILIES[name].head)
    count = 1 if name in ("yolov8", "yolov5", "yolox", "yunet") else 3
    assert boxes_of(objects) == [[12, 10, 40, 40], [10, 12, 40, 40], [10, 10, 40, 40]][:count]


@cpu_and_gpu
@pytest.mark.parametrize("name", ["rtdetr", "rf-detr"])
def test_with_a_sigmoid_one_query_may_have_two_classes(route, name, tmp_path):
    finder = always([[10, 10, 50, 50], [60, 10, 90, 50]], [[0.7, 0.1, 0.9], [0.2, 0.8, 0.3]])
    [objects] = detect(route, FAMILIES[name].save(tmp_path, finder), [AS_THE_INPUT], head=name)
    assert [(each["class-id"], each["x"]) for each in objects] == [(2, 10), (1, 60), (0, 10)]


@cpu_and_gpu
@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"threshold": 0.75}, ["red", "green"]),
        ({"classes": "blue,red"}, ["red", "blue"]),
        ({"max_objects": 2}, ["red", "green"]),
        ({"classes": "blue", "max_objects": 1}, ["blue"]),  # other classes use up no place
    ],
)
def test_options_choose_among_the_objects(route, options, labels, yolo):
    [objects] = detect(route, yolo, [FRAME], **options)
    assert fields(objects, "label") == labels


@each_route
def test_skipped_frames_carry_their_boxes_until_the_stream_changes(route, yolo):
    frames = [painted(250, 140, BOXES[:count]) for count in [3, 0, 1, 1, 3]] + [scene(100, 180)[0]]
    with detecting(route, yolo, interval=3) as pipeline:
        for frame in frames:
            pipeline.push(frame)
        boxes = [pipeline.pull().boxes for _ in frames]
        results = pipeline.take("cudadetect")
    assert fields(results, "carried") == [False, True, True, False, True, False]
    assert list(map(len, boxes)) == [3, 3, 3, 1, 1, 3]
    assert boxes[0] == boxes[1] == boxes[2] != boxes[5]
    for result, on_buffer in zip(results, boxes, strict=True):
        assert boxes_of(result["objects"]) == [list(box[:4]) for box in on_buffer]


@cpu_and_gpu
def test_streams_with_their_own_sizes_and_options_share_a_batch(route, yolo):
    options = [{"threshold": 0.85}, {"threshold": 0.75}, {"classes": "red,green,blue"}]
    pipelines = [detecting(route, yolo, batch_size=3, **PATIENT, **each) for each in options]
    scenes = [scene(*size) for size in FRAME_SIZES]
    with pipelines[0], pipelines[1], pipelines[2]:
        for pipeline, (frame, _) in zip(pipelines, scenes, strict=True):
            pipeline.push(frame)
        for count, (pipeline, (_, boxes)) in enumerate(zip(pipelines, scenes, strict=True), 1):
            pipeline.pull()
            [result] = pipeline.take("cudadetect")
            assert result["batch-size"] == 3
            assert_finds(result["objects"], boxes[:count], range(count))


@cpu_and_gpu
def test_streams_of_different_sizes_share_a_model_of_any_size(route, tmp_path):
    model = FAMILIES["yunet"].save(tmp_path)
    pipelines = [detecting(route, model) for _ in FRAME_SIZES]
    scenes = [scene(*size) for size in FRAME_SIZES]
    with pipelines[0], pipelines[1], pipelines[2]:
        for pipeline, (frame, _) in list(zip(pipelines, scenes, strict=True)) * 4:
            pipeline.push(frame)
        for pipeline, (_, boxes) in zip(pipelines, scenes, strict=True):
            for _ in range(4):
                assert [list(box[:4]) for box in pipeline.pull().boxes] == boxes


def play_until(pipeline, condition):
    """Frames keep coming while a replacement loads, and each has its boxes."""
    for _ in range(3000):
        labels = [box.label for box in pipeline.process(FRAME).boxes]
        [result] = pipeline.take("cudadetect")
        assert_finds(result["objects"], BOXES)
        if condition(labels):
            return
        time.sleep(0.01)
    pytest.fail("nothing changed")


@cpu_and_gpu
def test_the_model_is_swapped_for_one_of_another_family_while_playing(route, yolo, tmp_path):
    names = ["rot", "grün", "blau"]
    metadata = ultralytics(head="RTDETRDecoder", names=dict(enumerate(names)), imgsz=[128, 160])
    other = FAMILIES["ultralytics-rtdetr"].save(tmp_path, size=(160, 128), metadata=metadata)
    with detecting(route, yolo) as pipeline:
        play_until(pipeline, COLORS.__eq__)
        pipeline.raw.set("d", "model", str(other))
        play_until(pipeline, names.__eq__)


@cpu_and_gpu
@pytest.mark.parametrize("fault", ["truncated", "NaN"])
def test_a_bad_replacement_leaves_the_old_model_running(route, yolo, fault, tmp_path):
    bad = tmp_path / "bad.onnx"
    bad.write_bytes(yolo.read_bytes()[:500])
    if fault == "NaN":
        (tmp_path / "other").mkdir()
        YOLO.save(tmp_path / "other", always([[1, 1, 9, 9]], np.full((1, 3), np.nan))).rename(bad)
    tells = re.compile(f'bad.onnx" .* {fault}.* goes on running')
    with detecting(route, yolo) as pipeline:
        pipeline.process(FRAME)
        pipeline.take("cudadetect")
        pipeline.raw.set("d", "model", str(bad))
        play_until(pipeline, lambda _: any(map(tells.search, pipeline.take("warning"))))
        assert [box.label for box in pipeline.process(FRAME).boxes] == COLORS


@pytest.fixture(scope="module")
def for_tiles(tmp_path_factory):
    """It does not check the padding, which differs from tile to tile."""
    folder = tmp_path_factory.mktemp("model")
    return FAMILIES["yolov8"].save(folder, corners=(), size=(192, 128))


def assert_each_comes_once(objects, boxes):
    objects = sorted(objects, key=lambda each: each["class-id"])
    assert fields(objects, "class-id") == [0, 1, 2], (boxes, objects)
    assert overlaps(boxes_of(objects), boxes).diagonal().min() > 0.8, (boxes, objects)


@cpu_and_gpu
@pytest.mark.parametrize("tiles", ["2x2", "3x2"])
def test_objects_come_once_and_whole_wherever_the_seams_cut_them(route, tiles, for_tiles):
    """Red crosses the frame along the middle seam. Green is too long for any tile."""
    scenes = [
        [(x, 100, 44, 40), (40 + x // 4, 10, 260, 50), (340 - x, 200, 44, 40)]
        for x in range(0, 341, 34)
    ]
    frames = [painted(384, 240, boxes) for boxes in scenes]
    for objects, boxes in zip(detect(route, for_tiles, frames, tiles=tiles), scenes, strict=True):
        assert_each_comes_once(objects, boxes)


@cpu_and_gpu
@pytest.mark.heavy
def test_the_tiles_of_a_4k_frame_and_the_whole_go_in_one_batch(route, for_tiles):
    """The objects are where four tiles meet, on a seam, and in the frame's last corner."""
    boxes = [(1160, 960, 240, 240), (2440, 300, 240, 300), (3600, 1920, 240, 240)]
    with detecting(route, for_tiles, tiles="3x2") as pipeline:
        pipeline.process(painted(3840, 2160, boxes))
        [result] = pipeline.take("cudadetect")
    assert_each_comes_once(result["objects"], boxes)
    assert result["batch-size"] == 7


AS_OPENCV = {"threshold": 0.6, "nms_iou": 0.3}
SOLVAY = "solvay_1927.jpg"


@pytest.fixture(scope="module")
def portraits(data):
    """For each name, the picture in BGR and the faces that OpenCV finds in it."""
    images = json.loads((data / "faces/expected.json").read_text())["images"]
    return {name: (cv2.imread(data / "faces" / name), images[name]["faces"]) for name in images}


@cpu_and_gpu
@pytest.mark.heavy
def test_yunet_gives_opencvs_faces(route, data, portraits):
    frames = [Frame.of("BGR", [picture]) for picture, _ in portraits.values()]
    results = detect(route, data / "faces/yunet_n_dynamic.onnx", frames, **AS_OPENCV)
    assert sorted(map(len, results)) == [1, 1, 29]
    for objects, (_, faces) in zip(results, portraits.values(), strict=True):
        overlap = overlaps(fields(faces, "box"), boxes_of(objects))
        assert overlap.max(1).min() >= 0.9
        confidences = np.take(fields(objects, "confidence"), overlap.argmax(1))
        np.testing.assert_allclose(confidences, fields(faces, "score"), 0, 0.005)
        assert set(fields(objects, "label")) == {"face"}


@cpu_and_gpu
@pytest.mark.heavy
@pytest.mark.parametrize("margin", [0, 0.1])
def test_opencv_finds_no_face_after_cudamask(route, margin, data, portraits):
    """With no margin, it takes one black box between hair and a collar for a face."""

    def count_faces(picture):
        model, size = data / "faces/yunet_n_640_640.onnx", picture.shape[1::-1]
        _, faces = cv2.FaceDetectorYN.create(str(model), "", size, 0.6, 0.3).detect(picture)
        return 0 if faces is None else len(faces)

    detector = route.element("detect", model=data / "faces/yunet_n_dynamic.onnx", **AS_OPENCV)
    mask = route.element("mask", roi_labels="face", cover="inside", margin=margin)
    with Pipeline.around(f"{detector} ! {mask}", route.memory) as pipeline:
        for name, (picture, faces) in portraits.items():
            output = pipeline.process(Frame.of("BGR", [picture]))
            masked = output.planes[0].copy()
            assert count_faces(picture) == len(faces) == len(output.boxes)
            assert count_faces(masked) == (name == SOLVAY and margin == 0)
            for x, y, width, height, *_ in output.boxes:
                assert not masked[y : y + height, x : x + width].any()
            assert (masked == picture).mean() > 0.8


@cpu_and_gpu
@pytest.mark.heavy
def test_tiles_find_small_faces_in_a_4k_frame_and_none_twice(route, data, portraits):
    photo, faces = portraits[SOLVAY]
    left, top = 1410, 380  # so that the faces lie around a point where four tiles meet
    picture = np.full((2160, 3840, 3), 90, np.uint8)
    picture[top : top + photo.shape[0], left : left + photo.shape[1]] = photo
    frames, model = [Frame.of("BGR", [picture])], data / "faces/yunet_n_640_640.onnx"
    [without] = detect(route, model, frames, **AS_OPENCV)
    [tiled] = detect(route, model, frames, tiles="4x3", **AS_OPENCV)
    assert len(without) < 10
    assert len(tiled) == 29
    expected = np.add(fields(faces, "box"), [left, top, 0, 0])
    assert overlaps(expected, boxes_of(tiled)).max(1).min() > 0.5


@pytest.mark.heavy
@pytest.mark.parametrize("tiles", ["3x2", "3x3"])
def test_faces_that_run_together_in_the_whole_frame_give_no_further_face(tiles, data, portraits):
    frames, model = [Frame.of("BGR", [portraits[SOLVAY][0]])], data / "faces/yunet_n_dynamic.onnx"
    [objects] = detect(CPU, model, frames, tiles=tiles, **AS_OPENCV)
    assert len(objects) == 29
