"""The ids, boxes and labels that cudatrack gives to made-up objects."""

import math

import numpy as np
import pytest

from support.frames import Box, Frame
from support.pipelines import APP_SOURCE, SECOND, Pipeline, app_sink, cpu_and_gpu
from support.saved import cudareplay, lines_in, object_line
from support.tracking import Seen, replayed, reported

NO_TIME = 2**64 - 1
STILL = Box(10, 10, 20, 30, "car")
each_rate = pytest.mark.parametrize("rate", [5, 12, 60])


@pytest.fixture
def ids(tmp_path):
    """The ids that each frame's detected boxes get, in their order."""

    def of(frames, options="", **video):
        lines = reported(tmp_path, frames, options, **video)
        return [
            [line["track-id"] for line in own[: len(frame)]]
            for frame, own in zip(frames, lines, strict=True)
        ]

    return of


def times(seconds, rate=30):
    return np.arange(round(seconds * rate)) / rate


def frame_with(*boxes, width=64, height=48, **details):
    return Frame.poisoned("NV12", width, height, boxes=boxes, **details)


@cpu_and_gpu
def test_anyones_boxes_get_tracking_metadata_on_the_frame_itself(route):
    with Pipeline.around("cudatrack", route.memory) as pipeline:
        pipeline.process(frame_with(STILL))
        output = pipeline.process(frame_with(Box(40, 5, 10, 10), STILL))
    assert (output.track_ids, output.was_pushed, output.memory) == ([2, 1], True, route.memory)
    assert output.boxes == [Box(40, 5, 10, 10), STILL]
    assert [(t["first_seen"], t["last_seen"]) for t in output.tracks] == [
        (0, SECOND // 30),
        (SECOND // 30, SECOND // 30),
    ]


def test_regions_of_interest_are_tracked(tmp_path):
    report = tmp_path / "tracks.jsonl"
    with Pipeline(
        f"{APP_SOURCE} ! cudatrack ! cudareport location={report} ! fakesink"
    ) as pipeline:
        pipeline.push(frame_with(regions=[STILL]))
        pipeline.push(frame_with(regions=[Box(40, 5, 10, 10), STILL]))
        pipeline.raw.end("in")
        pipeline.finish()
    assert [line["track-id"] for line in lines_in(report)] == [1, 2, 1]


@each_rate
@pytest.mark.parametrize("label", ["person", "bicycle"])
def test_two_that_pass_each_other_keep_their_ids(ids, rate, label):
    frames = [
        [Seen(100 + 100 * t, 300), Seen(500 - 100 * t, 304, label=label)] for t in times(4, rate)
    ]
    assert ids(frames, rate=rate) == [[1, 2]] * len(frames)


@pytest.mark.parametrize(
    ("rate", "step", "size"),
    [(5, 45, (40, 100)), (5, 200, (120, 60)), (12, 130, (120, 60)), (30, 25, (20, 20))],
)
def test_boxes_that_do_not_overlap_between_frames_are_one_object(ids, rate, step, size):
    frames = [[Seen(step * n, 300, *size), Seen(1700 - step * n, 600, *size)] for n in range(9)]
    assert ids(frames, rate=rate) == [[1, 2]] * 9


def test_the_best_assignment_is_not_the_nearest_pair_first(ids):
    frames = [[Seen(100, 300), Seen(130, 300)], [Seen(120, 300), Seen(150, 300)]]
    assert ids(frames, rate=10) == [[1, 2]] * 2


@each_rate
def test_an_object_is_found_again_where_it_was_heading(ids, rate):
    frames = [[] if 2 <= t < 3.5 else [Seen(100 + 120 * t, 300)] for t in times(4, rate)]
    assert {id for frame in ids(frames, rate=rate) for id in frame} == {1}


def test_an_object_is_found_again_where_it_has_stopped(ids):
    frames = [[] if 2 <= t < 3.5 else [Seen(100 + 300 * min(t, 2), 300)] for t in times(4)]
    assert {id for frame in ids(frames) for id in frame} == {1}


def test_an_object_that_comes_into_the_picture_has_one_id(ids):
    sizes = [(67, 20), (87, 75), (150, 127), (170, 190), (175, 250)]
    labels = ["person", "cat", "person", "person", "person"]
    frames = [
        [Seen(140, 360 - h, w, h, label)] for (w, h), label in zip(sizes, labels, strict=True)
    ]
    assert ids(frames, rate=10, size=(640, 360)) == [[1]] * 5


def test_a_lost_track_does_not_take_a_newcomer_elsewhere(ids):
    frames = [[Seen(100 + 50 * t, 300) if t < 2 else Seen(500, 300)] for t in times(3)]
    assert ids(frames) == [[1]] * 60 + [[2]] * 30


@each_rate
@pytest.mark.parametrize(("hidden", "id"), [(0.4, 1), (1.2, 2), (3.6, 2)])
def test_max_age_is_in_seconds(ids, rate, hidden, id):
    frames = [[] if 1 <= t < 1 + hidden else [Seen(100, 300)] for t in times(5, rate)]
    assert ids(frames, "max-age=0.8", rate=rate)[-1] == [id]


@each_rate
def test_min_age_is_in_seconds(ids, rate):
    frames = [[Seen(100, 300)] + [Seen(900, 300)] * bool(t < 0.5) for t in times(2, rate)]
    found = ids(frames, "min-age=1", rate=rate)
    assert [frame[0] for frame in found] == [None] * rate + [1] * rate
    assert {id for frame in found for id in frame[1:]} == {None}


@pytest.mark.parametrize(("options", "id"), [("", 1), ("max-still-age=5", 3)])
def test_a_parked_car_keeps_its_id_behind_a_bus(ids, options, id):
    """The bus covers it bit by bit, waits for 15 seconds, and drives on."""
    random = np.random.default_rng(1)
    frames = []
    for t in times(32, 10):
        bus = -1500 + 200 * (t - np.clip(t - 10.5, 0, 15))
        left, right = (max(700, bus + 500), 900) if bus < 700 else (700, min(900, bus))
        x, y = random.normal(0, 1.5, 2)
        frames.append([Seen(left + x, 500 + y, right - left, 90, "car")] * bool(right - left > 50))
        frames[-1] += [Seen(bus, 400, 500, 250, "bus")] * bool(bus > -400)
    assert ids(frames, options, rate=10)[-1] == [id, 2]


def test_a_track_that_has_left_the_frame_ends():
    with Pipeline.around("cudatrack") as pipeline:
        boxes = [[Box(2 * n, 10, 10, 20)] for n in range(30)] + [[]] * 10
        tracks = [pipeline.process(frame_with(*own)).tracks for own in boxes]
    assert [len(own) for own in tracks[30::9]] == [1, 0]


@pytest.mark.parametrize(("options", "least"), [("", 0.5), ("threshold=0.7", 0.7)])
def test_weak_boxes_continue_a_track_but_start_none(ids, options, least):
    frames = [
        [
            Seen(100 + 25 * n, 300, confidence=least if n < 3 else 0.15),
            Seen(900, 300, confidence=least - 0.01),
        ]
        for n in range(30)
    ]
    assert ids(frames, options, rate=10) == [[1, None]] * 30


def test_a_strong_box_is_preferred_to_a_weak_one_that_fits_better(ids):
    frames = [[Seen(100, 300)]] * 10 + [[Seen(100, 300, confidence=0.3), Seen(112, 300)]]
    assert ids(frames)[-1] == [None, 1]


def test_a_missed_object_is_predicted_for_a_moment(tmp_path):
    frames = [[Seen(10 * n, 300)] * (n < 30) for n in range(45)]
    lines = reported(tmp_path, frames)
    assert [[line["carried"] for line in own] for own in lines[29:]] == (
        [[False]] + [[True]] * 6 + [[]] * 9
    )
    assert lines[35][0]["box"]["x"] == pytest.approx(350, abs=5)


def test_boxes_move_on_in_frames_that_the_detector_skips(tmp_path):
    lines = [
        object_line(Box(2 * (n - n % 10) + x, 10, 30, 30), n, carried=n % 10 > 0)
        for n in range(60)
        for x in [0, 300]
    ]
    with Pipeline.around(f"{cudareplay(tmp_path / 'seen.jsonl', *lines)} ! cudatrack") as pipeline:
        outputs = [pipeline.process(frame_with(width=640)) for _ in range(60)]
    assert [output.track_ids for output in outputs] == [[1, 2]] * 60
    assert [output.boxes[0].x for output in outputs[30:]] == pytest.approx(range(60, 120, 2), abs=3)


def test_jitter_is_smoothed(tmp_path):
    jitter = np.random.default_rng(0).integers(-4, 5, 90)
    lines = reported(tmp_path, [[Seen(100 + int(x), 300)] for x in jitter])
    assert np.std([own[0]["box"]["x"] for own in lines]) < 0.75 * jitter.std()


def test_a_class_that_flickers_keeps_its_id_and_label(tmp_path):
    labels = ["car", "truck", "car", "bus", "truck", "car", "car", "cell phone"] * 3
    frames = [[Seen(300, 30 * n, 80, 160, label)] for n, label in enumerate(labels)]
    lines = reported(tmp_path, frames, rate=12)
    assert [[(one["track-id"], one["label"]) for one in own] for own in lines] == [
        [(1, "car")]
    ] * 24


def test_a_wrong_first_class_is_outvoted(tmp_path):
    frames = [[Seen(300, 300, label="dog" if n < 2 else "cat")] for n in range(10)]
    assert [own[0]["label"] for own in reported(tmp_path, frames)[::9]] == ["dog", "cat"]


def test_two_classes_on_one_object_make_one_track(tmp_path):
    frames = [
        [
            Seen(20 * n, 300, 160, 80, "car", 0.7),
            Seen(20 * n + 3, 298, 160, 85, "truck", 0.7 + 0.1 * math.sin(n - 1)),
        ]
        for n in range(40)
    ]
    for own in reported(tmp_path, frames, rate=12):
        assert [(one["track-id"], one["label"]) for one in own if one["track-id"]] == [(1, "car")]


def test_a_rider_and_a_bicycle_stay_two(ids):
    frames = [
        [Seen(8 * n + 15, 300, 60, 130)] * (n % 7 != 3)
        + [Seen(8 * n, 350, 90, 100, "bicycle")] * (n % 5 != 3)
        for n in range(60)
    ]
    expected = [[1 if seen.label == "person" else 2 for seen in frame] for frame in frames]
    assert ids(frames) == expected


def test_a_crowd_keeps_its_ids_when_the_camera_jerks(ids):
    """Each jerk is most of the way to a neighbour."""
    random = np.random.default_rng(2)
    crowd = [Seen(200 + 60 * n, 300, *(random.uniform(0.7, 1.3, 2) * (40, 100))) for n in range(12)]
    frames = [[seen._replace(x=seen.x + 40 * (n // 10)) for seen in crowd] for n in range(50)]
    assert ids(frames) == [list(range(1, 13))] * 50


@pytest.mark.parametrize(("step", "id"), [(1, 1), (10, 2), (-0.03, 1), (-10, 2)])
def test_a_jump_in_time_starts_afresh_with_new_ids(step, id):
    with Pipeline.around("cudatrack") as pipeline:
        pipeline.process(frame_with(STILL), 20 * SECOND)
        assert pipeline.process(frame_with(STILL), int((20 + step) * SECOND)).track_ids == [id]


def test_a_seek_starts_afresh_with_new_ids(tmp_path):
    element = cudareplay(tmp_path / "seen.jsonl", *(object_line(STILL, n) for n in range(60)))
    with Pipeline(f"videotestsrc ! {element} ! cudatrack ! {app_sink(holds=1)}") as pipeline:
        assert pipeline.pull().track_ids == [1]
        assert pipeline.raw.seek(SECOND // 3)
        assert pipeline.pull().track_ids == [2]


@pytest.mark.parametrize(("rate", "pts"), [("25/1", NO_TIME), ("0/1", NO_TIME), ("25/1", 0)])
def test_frames_without_timestamps_age_by_the_frame_rate(rate, pts):
    with Pipeline.around("cudatrack max-age=0.2") as pipeline:
        frames = [[STILL]] + [[]] * 3 + [[STILL]] + [[]] * 7 + [[STILL]]
        found = [pipeline.process(frame_with(*own, rate=rate), pts).track_ids for own in frames]
    assert (found[0], found[4], found[-1]) == ([1], [1], [2])


def test_tracks_follow_a_change_of_the_frames_size():
    with Pipeline.around("cudatrack") as pipeline:
        pipeline.process(frame_with(STILL))
        output = pipeline.process(frame_with(Box(40, 30, 80, 90, "car"), width=256, height=144))
    assert (output.track_ids, output.boxes) == ([1], [Box(40, 30, 80, 90, "car")])


def test_empty_and_absurd_boxes_pass_without_a_track():
    boxes = [Box(5, 5, 0, 9), Box(-(10**9), 0, 2 * 10**9, 9), Box(-(10**6), 0, 2 * 10**6, 10**6)]
    boxes += [Box(7, 7, 1, 1)]
    with Pipeline.around("cudatrack") as pipeline:
        for _ in range(3):
            output = pipeline.process(frame_with(*boxes))
            assert (output.track_ids, output.boxes) == ([None, None, 1, 2], boxes)


def test_objects_past_the_limit_get_no_id_and_one_warning(tmp_path):
    frames = [[Seen(n % 50 * 20, n // 50 * 20, 10, 10) for n in range(2003)]] * 2
    source, report = replayed(tmp_path / "seen.jsonl", frames), tmp_path / "tracks.jsonl"
    with Pipeline(f"{source} ! cudatrack ! cudareport location={report} ! fakesink") as pipeline:
        pipeline.finish()
        (warning,) = pipeline.take("warning")
    assert [line["track-id"] for line in lines_in(report)] == [*range(1, 2001), *[None] * 3] * 2
    assert "2000 tracks, which is the limit" in warning


def test_a_stream_that_no_detector_has_seen_gets_a_warning():
    with Pipeline("videotestsrc num-buffers=2 ! cudatrack ! fakesink") as pipeline:
        pipeline.finish()
        (warning,) = pipeline.take("warning")
    assert "Put cudadetect" in warning
