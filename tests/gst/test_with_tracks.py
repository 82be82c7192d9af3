"""What tracks and zones change in cudadetect, cudaclassify and cudamask."""

import time
from dataclasses import replace

import numpy as np
import pytest

from support.detectors import (
    COLORS,
    FAMILIES,
    SIZE,
    YOLO,
    always,
    fields,
    mean_color,
    painted,
)
from support.frames import Box, Frame
from support.pipelines import APP_SOURCE, CPU, SECOND, Pipeline, app_sink, cpu_and_gpu
from support.saved import cudareplay, object_line

BLANK = painted(*SIZE, [])
TRACKER = "cudatrack min-age=0"


def found_with(route, model, after, frame=BLANK, **options):
    """The objects in the detector's message, and the weak boxes that leave it."""
    detector = route.element("detect", model=model, **options)
    line = f"{APP_SOURCE} ! {detector} ! tee name=t ! queue ! {app_sink()} "
    line += f"t. ! queue ! {after} ! fakesink async=false"
    with Pipeline(line, route.memory) as pipeline:
        output = pipeline.process(frame)
        [result] = pipeline.take("cudadetect")
    assert len(output.boxes) == len(result["objects"])
    return result["objects"], output.weak


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """It gives 1500 small boxes that overlap, of which few are confident."""
    random = np.random.default_rng(0)
    corners = random.uniform(0, np.subtract(SIZE, 12), (1500, 2))
    boxes = np.hstack([corners, corners + random.uniform(4, 12, (1500, 2))])
    scores = np.eye(3)[random.integers(0, 3, 1500)] * random.uniform(0, 0.52, (1500, 1))
    return YOLO.save(tmp_path_factory.mktemp("model"), always(boxes, scores))


@cpu_and_gpu
@pytest.mark.parametrize("options", [{}, {"max_objects": 20}, {"tiles": "2x1", "classes": "red"}])
def test_a_tracker_gets_weak_boxes_and_changes_no_object(route, crowd, options):
    objects, none = found_with(route, crowd, "identity", **options)
    with_tracker, weak = found_with(route, crowd, f"cudagray ! {TRACKER}", **options)
    assert len(objects) >= 20
    assert with_tracker == objects
    assert not none
    assert len(objects) + len(weak) == options.get("max_objects", 300)
    assert all(0.1 <= each["confidence"] < 0.5 for each in weak)


@cpu_and_gpu
def test_weak_boxes_are_those_of_a_lower_threshold(route, crowd):
    objects, weak = found_with(route, crowd, TRACKER, max_objects=2000)
    all_boxes, _ = found_with(route, crowd, "identity", max_objects=2000, threshold=0.1)
    assert len(weak) > 500
    assert [(*each["box"], each["label"]) for each in weak] == [
        tuple(each[key] for key in ["x", "y", "width", "height", "label"])
        for each in all_boxes[len(objects) :]
    ]


@cpu_and_gpu
def test_weak_boxes_stop_at_each_tiles_share_of_64_kb(route, crowd):
    """Each of the 10 views may give 266 boxes of 24 bytes. The model gives each the same."""
    options = {"max_objects": 2000, "threshold": 0.1}
    in_one_view, _ = found_with(route, crowd, "identity", **options)
    wide = painted(256, 96, [])  # half the boxes lie in its padding, so max-objects cuts none
    objects, weak = found_with(
        route, crowd, TRACKER, wide, max_objects=2000, tiles=3, threshold=0.6
    )
    assert not objects
    assert min(fields(weak, "confidence")) in fields(in_one_view[256:266], "confidence")


@cpu_and_gpu
def test_a_weak_row_without_a_class_is_no_error(route, tmp_path):
    def layout(graph, _):
        rows = np.float32([[5, 5, 30, 30, 0.9, 0], [50, 5, 80, 30, 0.3, -1]])
        graph.output("output0", graph.for_each_input(rows), [2, 6])

    model = FAMILIES["yolo-end-to-end"].save(tmp_path, layout=layout)
    objects, weak = found_with(route, model, TRACKER, head="yolo-end-to-end")
    assert (len(objects), weak) == (1, [])


@pytest.mark.parametrize("between", ["identity", "videoscale ! video/x-raw,width=256,height=192"])
def test_a_weak_box_becomes_an_object_only_if_it_continues_a_track(between, tmp_path):
    """The confidence is the colour's level."""
    model = YOLO.save(tmp_path, corners=())
    faint = painted(*SIZE, [(24, 20, 40, 40), (80, 20, 30, 30)])
    for channel, (x, size) in enumerate([(24, 40), (80, 30)]):
        faint.planes[0][20 : 20 + size, x : x + size, channel] = 90
    line = f"{CPU.element('detect', model=model)} ! {between} ! {TRACKER}"
    with Pipeline.around(line) as pipeline:
        *_, strong = (pipeline.process(painted(*SIZE, [(20, 20, 40, 40)])) for _ in range(3))
        *_, weak = (pipeline.process(faint) for _ in range(4))
    assert weak.track_ids == strong.track_ids != [None]
    [box], [track] = weak.boxes, weak.tracks
    assert (box.label, track["predicted"]) == ("red", False)
    assert strong.boxes[0].x < box.x <= 24 * weak.width // SIZE[0]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "labels.txt").write_text("\n".join(COLORS))
    model = mean_color().save(folder / "colors.onnx")
    return {"name": "c", "model": model, "labels": folder / "labels.txt", "mean": 0, "std": 1}


def tracked(color, *ids, **details):
    """A flat picture, with a box for each id."""
    picture = np.full((48, 64, 3), np.eye(3)[COLORS.index(color)] * 255, np.uint8)
    boxes = [Box(16 * index, 8, 12, 12) for index in range(len(ids))]
    return Frame.of("RGB", [picture], boxes=boxes, track_ids=ids, **details)


def classifying_boxes(route, classifier, before="identity", **options):
    element = route.element("classify", **classifier, **{"roi_labels": "*", **options})
    return Pipeline.around(f"{before} ! {element}", route.memory)


def classes_of(output):
    return [box.related_class for box in output.boxes]


@cpu_and_gpu
def test_a_track_is_classified_when_it_is_new_and_then_each_second(route, classifier):
    """All the frames are in flight together, and the tracks change places."""
    frames = {
        0.0: tracked("red", 7, None),
        0.5: tracked("green", 8, 7, None),
        0.7: tracked("blue"),
        0.9: tracked("blue", 7, 8),
        1.0: tracked("blue", 7, 8),
    }
    with classifying_boxes(route, classifier, batch_size=8, batch_timeout=10_000) as pipeline:
        for seconds, frame in frames.items():
            pipeline.push(frame, round(seconds * SECOND))
        pipeline.raw.end("in")
        classes = [classes_of(pipeline.pull()) for _ in frames]
        results = pipeline.take("cudaclassify")
    assert classes == [
        ["red", "red"],
        ["green", "red", "green"],
        [],
        ["red", "green"],
        ["blue", "green"],
    ]
    assert [each.get("track-id") for each in results] == [7, None, 8, 7, None, 7, 8, 7, 8]
    assert fields(results, "batch-size") == [5, 5, 5, 0, 5, 0, 0, 5, 0]
    assert fields(results, "carried") == [size == 0 for size in fields(results, "batch-size")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"reclassify_after": 0}, [["green", "green"], ["blue", "blue"]]),
        ({"reclassify_after": 0, "interval": 2}, [[None, "red"], ["blue", "blue"]]),
        ({"interval": 2}, [[None, "red"], ["blue", "red"]]),
    ],
)
def test_a_new_track_does_not_get_the_class_of_the_one_that_was_there(
    classifier, options, expected
):
    with classifying_boxes(CPU, classifier, **options) as pipeline:
        pipeline.process(tracked("red", 1))
        later = [classes_of(pipeline.process(tracked(color, 2, 1))) for color in COLORS[1:]]
    assert later == expected


def test_tracks_are_classified_afresh_after_a_flush_or_a_change(classifier, tmp_path):
    (tmp_path / "other.txt").write_text("rot\ngruen\nblau")
    with classifying_boxes(CPU, classifier, reclassify_after=1000) as pipeline:
        pipeline.process(tracked("red", 1))
        for kind in ["flush-start", "flush-stop"]:
            pipeline.raw.send_event("in", kind)
        assert classes_of(pipeline.process(tracked("green", 1))) == ["green"]
        pipeline.raw.set("c", "top-k", "2")
        assert classes_of(pipeline.process(tracked("blue", 1))) == ["blue"]
        pipeline.raw.set("c", "labels", str(tmp_path / "other.txt"))
        for _ in range(3000):
            if (classes := classes_of(pipeline.process(tracked("red", 1)))) != ["blue"]:
                break
            time.sleep(0.01)
    assert classes == ["rot"]


def test_a_predicted_box_waits_for_a_detected_one_to_be_classified(classifier):
    with classifying_boxes(CPU, classifier, TRACKER, reclassify_after=0.09) as pipeline:
        for _ in range(3):
            pipeline.process(tracked("red", None))
        missed = pipeline.process(tracked("green"))
        seen = pipeline.process(tracked("blue", None))
    assert (classes_of(missed), classes_of(seen)) == (["red"], ["blue"])


SHELF = {"name": "Shelf", "points": [(0.5, 0.25), (1, 0.25), (0.75, 0.75)]}


@pytest.mark.parametrize(("labels", "chosen"), [("shelf", 1), ("*", 0), ("shelf,shelv", 1)])
def test_a_zone_is_classified_by_its_name_and_needs_no_detector(classifier, labels, chosen):
    with classifying_boxes(CPU, classifier, roi_labels=labels) as pipeline:
        pipeline.process(tracked("green", zones=[SHELF]))
        results, warnings = pipeline.take("cudaclassify"), pipeline.take("warning")
    box = {"x": 32, "y": 12, "width": 32, "height": 24, "label": "Shelf"}
    assert [(each["label"], each["box"]) for each in results] == [("green", box)] * chosen
    tells = f'"{labels.split(",")[-1]}", which is no zone'
    assert [tells in text for text in warnings] == [True] * (labels != "shelf")


WHITE = Frame.of("RGB", [np.full((120, 320, 3), 255, np.uint8)])


def hidden_in(output):
    return output.planes[0][..., 0] == 0


def area_of(box):
    return np.s_[box.y : box.y + box.height, box.x : box.x + box.width]


def masking(route, before, **options):
    mask = route.element("mask", **{"roi_labels": "face", "cover": "inside", **options})
    return Pipeline.around(f"{before} ! {mask}", route.memory)


def test_a_star_does_not_hide_a_zone():
    frame = replace(WHITE, boxes=[Box(0, 0, 5, 4)], zones=[SHELF])
    for labels, pixels in [("*", 20), ("shelf", 160 * 60)]:
        with masking(CPU, "identity", roi_labels=labels) as pipeline:
            assert hidden_in(pipeline.process(frame)).sum() == pixels


@cpu_and_gpu
@pytest.mark.parametrize(("speed", "speed_after"), [(3, 0), (3, 4), (10, 10)])
def test_a_missed_object_stays_hidden_until_its_track_ends(route, speed, speed_after):
    """It stops, speeds up or races on while it is missed. The car is missed too."""
    car = Box(10, 100, 20, 15, "car")
    with masking(route, f"{TRACKER} max-age=0.6") as pipeline:
        for frame in range(15):
            face = Box(speed * frame, 30, 30, 30, "face")
            pipeline.process(replace(WHITE, boxes=[face, car]))
        for missed in range(1, 15):
            hidden = hidden_in(pipeline.process(WHITE))
            assert hidden[area_of(face._replace(x=face.x + speed_after * missed))].all()
            assert not hidden[80:].any()
        *_, last = (pipeline.process(WHITE) for _ in range(8))
    assert not hidden_in(last).any()


def test_a_tracker_never_makes_the_mask_hide_less():
    """The box jitters, and the steady label is the wrong one."""
    random = np.random.default_rng(0)
    with masking(CPU, TRACKER) as pipeline:
        for frame in range(20):
            label = "face" if frame % 4 == 3 else "ball"
            box = Box(*map(int, random.integers(37, 44, 4)), label)
            output = pipeline.process(replace(WHITE, boxes=[box]))
            assert hidden_in(output)[area_of(box)].all() == (label == "face")
    assert output.boxes[0].label == "ball"


def test_a_lost_track_reveals_nothing():
    with masking(CPU, TRACKER, cover="outside") as pipeline:
        for _ in range(10):
            pipeline.process(replace(WHITE, boxes=[Box(60, 30, 30, 30, "face")]))
        *_, last = (pipeline.process(WHITE) for _ in range(20))
    assert fields(last.tracks, "shown") == [False]
    assert hidden_in(last).all()


@pytest.mark.parametrize(
    ("between", "moved"),
    [
        ("videoscale ! video/x-raw,width=640,height=240", (120, 60, 60, 60)),
        ("tee name=t ! queue ! fakesink async=false t. ! queue ! cudagray", (60, 30, 30, 30)),
        ("videorate ! video/x-raw,framerate=30/1", (60, 30, 30, 30)),
    ],
)
def test_tracks_pass_other_elements_whether_shown_or_lost(between, moved):
    with Pipeline.around(f"{TRACKER} ! {between}") as pipeline:
        for frame in range(32):
            pipeline.push(replace(WHITE, boxes=[Box(60, 30, 30, 30)] * (frame < 10)))
        outputs = [pipeline.pull() for _ in range(30)]
    [shown], [lost] = outputs[9].tracks, outputs[-1].tracks
    assert outputs[9].track_ids == [shown["id"]] == [lost["id"]]
    assert shown["box"] == lost["box"] == moved
    assert (shown["shown"], lost["shown"], outputs[-1].boxes) == (True, False, [])


def test_a_warp_moves_a_lost_track_as_it_did_its_object():
    box = Box(170, 50, 20, 20)
    with Pipeline.around(f"{TRACKER} ! {CPU.element('zoomball')}") as pipeline:
        outputs = [pipeline.process(replace(WHITE, boxes=[box] * (n < 10))) for n in range(30)]
    assert outputs[-1].tracks[0]["box"] == outputs[9].boxes[0][:4] != box[:4]


def test_a_replay_skips_events_and_statuses(tmp_path):
    box = Box(1, 2, 3, 4)
    lines = [
        {"type": "status", "state": "playing", "position": None},
        object_line(Box(9, 9, 9, 9), type="event", event="enter", track_id=1),
        object_line(box, track_id=1),
    ]
    with Pipeline.around(cudareplay(tmp_path / "lines.jsonl", *lines)) as pipeline:
        assert pipeline.process(WHITE).boxes == [box]
