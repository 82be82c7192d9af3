"""The events and the counts of cudazones, for objects whose paths are known."""

import dataclasses
import itertools

import numpy as np
import pytest

from support.detectors import YOLO, assert_says
from support.frames import Box, Frame
from support.pipelines import APP_SOURCE, SECOND, Pipeline, app_sink
from support.saved import cudareplay, lines_in, object_line

# Frames of 400x200, at 10 a second.
BLANK = Frame.poisoned("GRAY8", 400, 200, rate="10/1")
STEP = SECOND // 10
GATE = 'lines="gate: 0.5,1 0.5,0"'
BAY = 'zones="bay: 0.5,0.25 0.75,0.25 0.75,0.75 0.5,0.75"'  # x in 200..300, y in 50..150


def at(x, y=100, label="person"):
    """A box that stands there. Its margin is 8 pixels."""
    return Box(round(x) - 16, round(y) - 50, 32, 50, label)


def walk(*corners, speed=5):
    """Through the corners, each an x or an (x, y)."""
    points = np.array([each if isinstance(each, tuple) else (each, 100) for each in corners])
    boxes = []
    for start, end in itertools.pairwise(points):
        steps = max(1, round(np.hypot(*(end - start)) / speed))
        boxes += [at(*point) for point in np.linspace(start, end, steps, endpoint=False)]
    return [*boxes, at(*points[-1])]


def jitter(x, frames=60):
    return [at(x + offset) for offset in np.random.default_rng(1).integers(-6, 7, frames)]


def nothing(seconds):
    return [None] * round(10 * seconds)


class Watch(Pipeline):
    """Without cudatrack, the frames come with the ids of somebody else's tracker."""

    def __init__(self, options, tracker=None):
        self.has_tracker = tracker is not None
        before = f"cudatrack {tracker} !" if self.has_tracker else ""
        super().__init__(f"{APP_SOURCE} ! {before} cudazones name=z {options} ! {app_sink()}")

    def show(self, *paths, first_id=1, frame=BLANK):
        """Returns the last frame. A path has a box or None for each frame."""
        for boxes in zip(*paths, strict=True):
            seen = {first_id + index: box for index, box in enumerate(boxes) if box}
            ids = () if self.has_tracker else tuple(seen)
            shown = dataclasses.replace(frame, boxes=tuple(seen.values()), track_ids=ids)
            self.push(shown, self.pushed * STEP)
        return [self.pull() for _ in paths[0]][-1]

    def events(self):
        return self.take("cudazones")

    def story(self):
        return [each.get("direction", each["event"]) for each in self.events()]

    def end(self):
        self.raw.end("in")
        self.finish()


def story_of(options, *paths, tracker=None):
    with Watch(options, tracker) as watch:
        watch.show(*paths)
        watch.end()
        assert not watch.take("warning")
        return " ".join(watch.story())


SHORT = 'lines="short: 0.5,0.75 0.5,0.25"'  # y in 50..150
THIN = 'zones="strip: 0.5,0 0.51,0 0.51,1 0.5,1"'
LOWER_HALF = 'zones="floor: 0,0.5 1,0.5 1,1 0,1"'
U_SHAPE = 'zones="u: 0.2,0.1 0.4,0.1 0.4,0.7 0.6,0.7 0.6,0.1 0.8,0.1 0.8,0.9 0.2,0.9"'
STORIES = {
    "rightward": (GATE, walk(150, 250), "forward"),
    "there-and-back": (GATE, walk(250, 150, 250), "backward forward"),
    "line-drawn-downward": ('lines="g: 0.5,0 0.5,1"', walk(150, 250), "backward"),
    "downward": ('lines="g: 0,0.5 1,0.5"', walk((99, 60), (99, 140)), "forward"),
    "lingers-and-goes-on": (GATE, walk(150, 195) + jitter(200) + walk(205, 250), "forward"),
    "lingers-and-goes-back": (GATE, walk(150, 195) + jitter(200) + walk(195, 150), ""),
    "lingers-to-the-end": (GATE, walk(150, 195) + jitter(200) + [at(206)], ""),
    "only-jitters": (GATE, [at(194), *jitter(200), at(206)], ""),
    "appears-just-before": (GATE, walk(196, 250), "forward"),
    "vanishes-just-after": (GATE, walk(150, 204), "forward"),
    "jumps": (GATE, [at(20), at(380)], "forward"),
    "passes-beyond-the-end": (SHORT, walk((150, 160), (250, 160)), ""),
    "jumps-beyond-the-end": (SHORT, [at(190, 190), at(390, 60)], ""),
    "walks-round-the-end": (SHORT, walk(150, (150, 170), (250, 170), 250), ""),
    "comes-back-round-the-end": (SHORT, walk(150, 250, (250, 170), (150, 170), 150), "forward"),
    "slips-round-the-end": (SHORT, walk(150, 204, (204, 170), (150, 170)), ""),
    "on-the-frames-edge": (GATE, walk((150, 200), (250, 200)), "forward"),
    "beyond-the-frames-edge": (GATE, walk((150, 230), (250, 230)), "forward"),
    "feet-only": ('lines="g: 0,0.5 1,0.5"', walk((99, 60), (99, 115)), "forward"),
    "centre": ('lines="g: 0,0.5 1,0.5" anchor=center', walk((99, 60), (99, 115)), ""),
    "through-a-zone": (BAY, walk(150, 350), "enter leave"),
    "on-a-zones-edge": (BAY, walk(150, 195) + jitter(200) + walk(195, 150), ""),
    "in-and-on-the-edge": (BAY, walk(150, 250, 205) + jitter(200) + walk(205, 250), "enter leave"),
    "no-margin": (f"{BAY} margin=0", [at(195), at(205)] * 2, "enter leave enter leave"),
    "stays-just-inside": (BAY, walk(150, 204) + [at(204)] * 25, "enter leave"),
    "jumps-a-zone": (BAY, [at(20), at(380)], "enter leave"),
    "jumps-a-thin-zone": (THIN, walk(20, 380, speed=90), "enter leave"),
    "creeps-through-a-thin-zone": (THIN, walk(180, 230, speed=1), "enter leave"),
    "jumps-past-a-corner": (BAY, [at(150, 80), at(230, 20)], ""),
    "in-a-hollow": (U_SHAPE, walk((200, 10), (200, 120)), ""),
    "cut-by-the-frame": (LOWER_HALF, walk((20, 230), (380, 230)), "enter leave"),
    "stays": (f"{BAY} dwell=1", [at(250)] * 40, "enter dwell leave"),
    "stays-too-briefly": (f"{BAY} dwell=1", [at(250)] * 10 + nothing(3), "enter leave"),
    "is-missed-for-a-while": (BAY, [at(250)] * 5 + nothing(1.5) + [at(250)] * 5, "enter leave"),
    "of-the-class": (f"{GATE} classes=car,Person", walk(150, 250), "forward"),
    "of-another-class": (f"{GATE} {BAY} classes=car", walk(150, 250), ""),
}


@pytest.mark.parametrize("name", STORIES)
def test_one_object(name):
    options, path, story = STORIES[name]
    assert story_of(options, path) == story


def test_what_an_event_says():
    with Watch(f"{BAY} dwell=1") as watch:
        last = watch.show([at(100), *[at(250)] * 16, at(350, label="dog")], first_id=7)
        enter, dwell, leave = watch.events()
    assert [each["position"] for each in (enter, dwell, leave)] == [STEP, 11 * STEP, 17 * STEP]
    assert [each.get("duration") for each in (enter, dwell, leave)] == [None, SECOND, 15 * STEP]
    for each in enter, dwell, leave:
        assert [each[key] for key in ["zone", "label", "track-id"]] == ["bay", "person", 7]
    assert [enter["box"][key] for key in ["x", "y", "width", "height"]] == [234, 50, 32, 50]
    assert [each["event"] for each in last.events] == ["leave"]


def test_counts_by_class_and_direction():
    paths = [[at(100), at(250)], [at(100, 120), at(250, 120)], [at(350, 80), at(150, 80)]]
    paths.append([at(100, 190, "car"), at(250, 190, "car")])
    with Watch(f"{GATE} {BAY}") as watch:
        last = watch.show(*paths)
        crossings = [each for each in watch.events() if each["event"] == "cross"]
        counts = watch.raw.get("z", "counts")
    assert [each["count"] for each in crossings] == [1, 2, 1, 1]
    by_class = [
        {"label": "car", "forward": 1, "backward": 0},
        {"label": "person", "forward": 2, "backward": 1},
    ]
    assert counts["lines"] == [{"name": "gate", "forward": 3, "backward": 1, "classes": by_class}]
    tally = {"inside": 2, "enter": 3, "leave": 1, "dwell": 0}
    assert counts["zones"] == [{"name": "bay", **tally, "classes": [{"label": "person", **tally}]}]
    bay, gate = last.zones
    assert (bay["inside"], bay["entered"], gate["forward"], gate["backward"]) == (2, 3, 3, 1)
    assert Box(200, 50, 100, 100, "bay") in last.regions


def test_a_new_id_on_the_same_spot_is_the_same_object():
    with Watch(f"{BAY} {GATE} dwell=1") as watch:
        watch.show([at(250)] * 15)
        watch.show([at(252)] * 15, first_id=2)
        watch.show(walk(252, 203), first_id=3)
        watch.show(walk(197, 150), first_id=4)
        events = watch.events()
    assert [(each["event"], each["track-id"]) for each in events] == [
        ("enter", 1),
        ("dwell", 1),
        ("leave", 1),
        ("cross", 4),
    ]


def test_a_new_id_beside_an_object_that_is_seen_is_another():
    assert story_of(BAY, [at(250)] * 4, [None, None, at(252), at(252)]) == "enter enter leave leave"


@pytest.mark.parametrize(
    ("options", "story"), [("", "enter leave"), ("patience=4", "enter leave enter leave")]
)
def test_a_parked_object_is_waited_for(options, story):
    before, after = [at(250)] * 110, nothing(8) + [at(251)] * 10
    paths = before + nothing(9), nothing(11) + after
    assert story_of(f"{BAY} {options}", *paths) == story


def test_a_parked_object_does_not_enter_again_when_the_camera_comes_back():
    with Watch(BAY, tracker="") as watch:
        [before] = watch.show([at(250)] * 110).tracks
        watch.pushed += 3000
        [after] = watch.show([at(251)] * 10).tracks
        assert before["id"] != after["id"]
        assert watch.story() == ["enter"]


def test_a_lost_track_neither_crosses_nor_enters():
    path = walk(50, 185, speed=10) + nothing(3)
    assert story_of(f"{GATE} {BAY}", path, tracker="max-age=2") == ""


def test_a_track_that_is_found_on_the_other_side_has_crossed():
    path = [None if 170 < box.x + 16 < 230 else box for box in walk(50, 300)]
    assert story_of(GATE, path, tracker="max-age=2") == "forward"


def test_a_track_that_ends_inside_leaves_when_the_tracker_gives_it_up():
    with Watch(BAY, "max-age=3") as watch:
        watch.show(walk(150, 250) + nothing(2.5))
        assert watch.story() == ["enter"]
        watch.show(nothing(1))
        [leave] = watch.events()
    assert (leave["event"], leave["duration"]) == ("leave", pytest.approx(SECOND, abs=STEP))


@pytest.mark.parametrize("cause", ["seek", "earlier-timestamp"])
def test_a_break_in_time_ends_visits_and_crosses_nothing(cause):
    with Watch(f"{GATE} {BAY}") as watch:
        watch.show([at(250)] * 3)
        if cause == "seek":
            for kind in ["flush-start", "flush-stop"]:
                watch.raw.send_event("in", kind)
        else:
            watch.pushed = 0
        watch.show([at(100)] * 3)
        assert watch.story() == ["enter", "leave"]


def test_a_new_frame_size_moves_nothing():
    with Watch(f"{GATE} {BAY}") as watch:
        watch.show([at(250)])
        watch.show([Box(117, 25, 16, 25)], frame=Frame.poisoned("GRAY8", 200, 100, rate="10/1"))
        assert watch.story() == ["enter"]


def test_zones_that_stay_through_a_change_keep_their_state():
    wide = "wide: 0.4,0 1,0 1,1 0.4,1"
    with Watch(f"{GATE} {BAY}") as watch:
        watch.show(walk(150, 250))
        assert watch.story() == ["enter", "forward"]
        watch.raw.set("z", "zones", f"{wide}; bay: 0.5,0.2 0.8,0.2 0.8,0.8 0.5,0.8")
        watch.raw.set("z", "lines", "gate: 0.9,1 0.9,0")
        watch.show([at(250)] * 2)
        assert [(each["event"], each["zone"]) for each in watch.events()] == [("enter", "wide")]
        watch.raw.set("z", "zones", wide)
        wide_now, gate = watch.show([at(250)]).zones
        assert [(each["event"], each["zone"]) for each in watch.events()] == [("leave", "bay")]
    assert (wide_now["inside"], wide_now["entered"], gate["forward"]) == (1, 1, 1)


def test_a_bad_change_keeps_the_zones():
    with Watch(BAY) as watch:
        watch.show([at(250)])
        watch.raw.set("z", "zones", "bay: 200,50 300,50 300,150")
        watch.show(walk(250, 350))
        [warning] = watch.take("warning")
        assert watch.story() == ["enter", "leave"]
    assert_says(warning, '"bay"', "pixel", "stay as they were")


@pytest.mark.parametrize(("frames", "box", "warnings"), [(40, at(9), 1), (1, at(9), 1), (40, 0, 0)])
def test_objects_with_no_tracker(frames, box, warnings):
    with Pipeline.around(f"cudazones {BAY}") as pipeline:
        for _ in range(frames):
            pipeline.process(dataclasses.replace(BLANK, boxes=(box,) if box else ()))
        if frames == 1:
            pipeline.raw.end("in")
            pipeline.finish()
        assert ["Put cudatrack" in text for text in pipeline.take("warning")] == [True] * warnings


def test_the_last_leave_reaches_the_report_with_the_detectors_stream(tmp_path):
    boxes = [object_line(at(250), position=index * STEP, stream_id="yard") for index in range(5)]
    report = f"cudareport types=event location={tmp_path}/events.jsonl"
    replay = cudareplay(tmp_path / "objects.jsonl", *boxes)
    with Pipeline.around(f"{replay} ! cudatrack ! cudazones {BAY} ! {report}") as pipeline:
        for index in range(5):
            pipeline.process(BLANK, index * STEP)
        pipeline.raw.end("in")
        pipeline.finish()
    enter, leave = lines_in(tmp_path / "events.jsonl")
    assert (enter["event"], leave["event"]) == ("enter", "leave")
    assert enter["stream-id"] == leave["stream-id"] == "yard"
    assert leave["position"] == 4 * STEP


@pytest.mark.torch
def test_a_class_that_the_detector_never_gives(tmp_path):
    detector = f"cudadetect backend=cpu model={YOLO.save(tmp_path)}"
    with Pipeline.around(f"{detector} ! cudatrack ! cudazones {BAY} classes=persn") as pipeline:
        for _ in range(2):
            pipeline.process(Frame.noise("RGB", 64, 48))
        [warning] = pipeline.take("warning")
    assert_says(warning, '"persn"', "never gives")
