"""The events that cudareport writes with emit=change."""

import pytest

from cudavision.card import Card
from support import models
from support.frames import Box
from support.models import SMALL_INPUT, flat_rgb
from support.pipelines import CPU, SECOND, Pipeline
from support.saved import lines_in

NO_PTS = 2**64 - 1
PICTURES = {"r": (255, 0, 0), "g": (0, 255, 0), "b": (0, 0, 255), ".": (0, 0, 0)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.pt"
    return models.save(models.MeanColor(4), path, Card(labels=list("rgb"), **SMALL_INPUT))


@pytest.fixture
def events(tmp_path):
    """The lines for some frames, which are a second apart unless they are given `times`."""

    def run(frames, seconds=0, times=None, before="identity"):
        report = f"cudareport location={tmp_path}/out emit=change min-duration={seconds}"
        with Pipeline.around(f"{before} ! {report}") as pipeline:
            for index, frame in enumerate(frames):
                pipeline.process(frame, times[index] if times else index * SECOND)
        return lines_in(tmp_path / "out")

    return run


def showing(*boxes):
    return flat_rgb(0, regions=[Box(x, 0, 10, 10, label) for label, x in boxes])


def summary(line):
    return line["frame"], line["previous-label"], line["label"], line["box"] and line["box"]["x"]


@pytest.mark.torch
@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (0, [("g", 0, 0), ("b", 3, 3), ("g", 4, 4), ("b", 6, 6), (None, 9, 9)]),
        (2, [("g", 0, 2), ("b", 6, 8), (None, 9, 11)]),
    ],
)
def test_flicker_becomes_events(model, events, seconds, expected):
    frames = [flat_rgb(PICTURES[letter]) for letter in "gggbggbbb..."]
    lines = events(frames, seconds, before=CPU.element("classify", model=model, threshold=0.5))
    assert [
        (line["label"], line["since"] // SECOND, line["pts"] // SECOND) for line in lines
    ] == expected
    assert [line["previous-label"] for line in lines] == [None] + [e[0] for e in expected[:-1]]


@pytest.mark.torch
@pytest.mark.parametrize(
    ("seconds", "colors", "expected"),
    [
        (0, "rrg rgg", [(1, "r", "g", 20)]),
        (0, "rgb grb", [(1, "r", "g", 0), (1, "g", "r", 20)]),
        (0, "rrr r.r rrr", [(1, "r", None, 20), (2, None, "r", 20)]),
        # One box's flicker does not hold up another's change.
        (2, "rrr rrr rrr grb rrb brb rrb", [(5, "r", "b", 40)]),
    ],
)
def test_only_the_classified_box_that_changes_is_written(model, events, seconds, colors, expected):
    frames = []
    for letters in colors.split():
        frames.append(showing(("shelf", 0), ("shelf", 20), ("shelf", 40)))
        for index, letter in enumerate(letters):
            frames[-1].planes[0][:, 20 * index : 20 * index + 20] = PICTURES[letter]
    classify = CPU.element("classify", model=model, roi_labels="*", threshold=0.5)
    lines = events(frames, seconds, before=classify)
    assert sorted(map(summary, lines[:3]), key=lambda event: event[3]) == [
        (seconds, None, colors[index], 20 * index) for index in range(3)
    ]
    assert [summary(line) for line in lines[3:]] == expected
    assert {line["box"]["label"] for line in lines} == {"shelf"}


CAR, BUS = ("car", 0), ("bus", 40)


@pytest.mark.parametrize(
    ("scenes", "expected"),
    [
        ([[BUS, CAR], [("car", 20), ("bus", 50)], [("bus", 0), ("car", 35)]], []),
        ([[("car", 3), CAR, BUS]], [(1, None, "car", 3)]),
        ([[CAR, ("car", 3), BUS], [("car", 3), BUS]], [(1, None, "car", 3), (2, "car", None, 0)]),
        ([[CAR, ("van", 41)]], [(1, "bus", "van", 41)]),
        ([[CAR, ("van", 40), BUS]], [(1, None, "van", 40)]),
        ([[BUS], [], []], [(1, "car", None, 0), (2, "bus", None, None)]),
        ([[], [CAR]], [(1, None, None, None), (2, None, "car", 0)]),
    ],
    ids=["move", "come", "go", "relabel", "same-place", "last-goes", "all-go"],
)
def test_only_the_object_that_changes_is_written(events, scenes, expected):
    lines = events([showing(*scene) for scene in [[CAR, BUS], *scenes]])
    assert [summary(line) for line in lines] == [
        (0, None, "car", 0),
        (0, None, "bus", 40),
        *expected,
    ]


def test_an_object_that_flickers_is_no_event(events):
    frames = [showing(*[CAR, ("car", 20)][:count]) for count in [1, 1, 2, 1, 2, 2, 1, 2, 0, 0]]
    assert [(*summary(line), line["since"] // SECOND) for line in events(frames, 1)] == [
        (1, None, "car", 0, 0),
        (5, None, "car", 20, 4),
        (9, None, None, None, 8),
    ]


@pytest.mark.parametrize("rate", ["30/1", "0/1"])
@pytest.mark.parametrize("start", [0, 10**6 * SECOND])
@pytest.mark.parametrize("missing", [[0], [0, 1], [1], [20], [21], [22], range(1, 40, 2)])
def test_a_frame_with_no_timestamp_makes_no_false_event(events, missing, start, rate):
    frames = [showing(("bus" if n in (0, 1, 2, 20, 21) else "car", 0)) for n in range(40)]
    times = [NO_PTS if n in missing else start + n * SECOND // 30 for n in range(40)]
    [line] = events(frames, 0.4, times, f"capssetter caps=video/x-raw,framerate={rate}")
    assert line["label"] == "car"
    assert line["frame"] in (14, 15, 16)
    assert start + SECOND // 30 < line["since"] <= start + 4 * SECOND // 30


def test_a_stream_with_no_timestamps_is_timed_by_its_frame_rate(events):
    frames = [showing((label, 0)) for label in "aaaabbaabbbb"]
    lines = events(frames, 30, [NO_PTS] * 12, "capssetter caps=video/x-raw,framerate=1/10")
    assert [(line["frame"], line["label"], line["since"]) for line in lines] == [
        (3, "a", None),
        (11, "b", None),
    ]
