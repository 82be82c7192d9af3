"""cudareport's lines for tracks, for the events of cudazones and for a camera's state."""

import dataclasses
import os

import pytest

from support.frames import Box, Frame
from support.machine import ROOT
from support.needs import need_element
from support.pipelines import SECOND, Pipeline, error_of
from support.rtsp import PASSWORD, free_port, wait_until
from support.saved import cudareplay, lines_in, object_line
from support.stand_in_cameras import BASIC, RtspCamera

BLANK = Frame.poisoned("GRAY8", 400, 200, rate="10/1")
SAMPLES = lines_in(ROOT / "tests/fixtures/report-v1-events.jsonl")


@pytest.fixture
def report(tmp_path):
    """The lines for some frames, which are a tenth of a second apart."""

    def run(before, options, frames):
        with Pipeline.around(f"{before} ! cudareport location={tmp_path}/out {options}") as running:
            for index, frame in enumerate(frames):
                running.process(frame, index * SECOND // 10)
            running.raw.end("in")
            running.finish()
        return lines_in(tmp_path / "out")

    return run


def showing(*places, ids=()):
    boxes = tuple(Box(x, 10, 20, 30, "car") for x in places)
    return dataclasses.replace(BLANK, boxes=boxes, track_ids=ids)


def pick(lines, *keys):
    return [tuple(line[key] for key in keys) for line in lines]


def without_time(lines):
    return [line | {"time": None, "stream-id": None} for line in lines]


def test_a_predicted_box_is_carried(report):
    frames = [showing(100 + 2 * n, 300) for n in range(6)] + [showing(300)]
    lines = report("cudatrack", "", frames)
    moving = [line for line in lines if line["box"]["x"] < 200]
    assert pick(moving[-2:], "frame", "carried") == [(5, False), (6, True)]
    assert not any(line["carried"] for line in lines if line not in moving)
    assert len({line["track-id"] for line in moving[1:]}) == 1
    assert len({line["track-id"] for line in lines[2:]} - {None}) == 2


def test_a_class_has_the_track_of_its_box(report):
    boxes = [Box(x, 10, 20, 30, "car", "taxi") for x in [0, 30]]
    frame = dataclasses.replace(BLANK, boxes=boxes, track_ids=(2**63 + 5, None))
    lines = report("identity", "", [frame])
    assert pick(lines, "type", "label") == [("class", "taxi")] * 2
    assert [line.get("track-id", "absent") for line in lines] == [2**63 + 5, "absent"]


def test_changes_count_for_each_track(report):
    """By their boxes alone, nothing would change here until the end."""
    frames = [showing(0, 100, ids=ids) for ids in [(1, 2), (2, 1), (3, 1)]] + [showing()]
    assert pick(report("identity", "emit=change", frames), "frame", "track-id", "label") == [
        (0, 1, "car"),
        (0, 2, "car"),
        (2, 2, None),
        (2, 3, "car"),
        (3, 1, None),
        (3, 3, None),
    ]


def test_a_track_comes_once_and_goes_once_although_it_is_hidden_between(report):
    frames = [showing(100)] * 8 + [showing()] * 12 + [showing(100)] * 3 + [showing()] * 25
    came, went = report("cudatrack min-age=0.3 max-still-age=2", "emit=change", frames)
    assert pick([came, went], "previous-label", "label") == [(None, "car"), ("car", None)]
    assert came["track-id"] == went["track-id"] is not None
    assert went["frame"] > 40


def test_events_are_as_in_version_1_also_at_the_end_of_the_stream(report):
    zones = 'cudazones lines="gate: 0.25,1 0.25,0" zones="bay: 0.5,0 1,0 1,1 0.5,1"'
    frames = [showing(20 * n, ids=(7,)) for n in range(16)]
    lines = report(zones, "types=event", frames)
    assert pick(lines, "event", "zone", "direction") == [
        ("cross", "gate", "forward"),
        ("enter", "bay", None),
        ("leave", "bay", None),
    ]
    assert pick(lines[-1:], "frame", "position") == [(15, 15 * SECOND // 10)]
    for line, sample in zip(without_time(lines), without_time(SAMPLES[:3]), strict=True):
        assert line.items() >= sample.items()


def test_events_can_be_left_out(report):
    lines = report(
        'cudazones zones="a: 0,0 1,0 1,1 0,1"', "types=object", [showing(99, ids=(1,))] * 9
    )
    assert pick(lines, "type", "label") == [("object", "car")] * 9


def test_snapshots_need_events(tmp_path):
    assert "add event to types" in error_of(f"cudareport types=object snapshots={tmp_path}")


def test_a_stalled_pipeline_does_not_keep_the_camera_from_connecting(tmp_path):
    """The first state is stuck before a full pipe."""
    need_element("rtspsrc")
    os.mkfifo(pipe := tmp_path / "pipe")
    port, descriptor = free_port(), os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
    os.write(descriptor, bytes(1 << 20))
    source = f"cudaurisrc backend=cpu uri=rtsp://127.0.0.1:{port}/cam"
    with Pipeline(f"{source} ! cudareport location={pipe} types=status ! fakesink") as pipeline:
        wait_until(lambda: pipeline.take("cudaurisrc"))
        with RtspCamera(port=port):
            wait_until(lambda: "connected" in [m["state"] for m in pipeline.take("cudaurisrc")])
    os.close(descriptor)


def test_a_cameras_state_is_written_although_no_frame_comes(tmp_path):
    need_element("rtspsrc")
    port, states, others = free_port(), tmp_path / "states", tmp_path / "others"
    source = f"cudaurisrc backend=cpu uri=rtsp://viewer:{PASSWORD}@127.0.0.1:{port}/cam"
    between = f"queue ! {cudareplay(tmp_path / 'saved', object_line(Box(1, 2, 3, 4)))} ! cudatrack"
    reports = f"cudareport location={others} ! cudareport location={states} types=status"

    def wait_for(count):
        wait_until(lambda: states.read_text().count("\n") >= count)

    with Pipeline(f"{source} ! {between} ! {reports} ! fakesink") as pipeline:
        wait_for(1)
        with RtspCamera(port=port, challenges=[BASIC]):
            wait_for(2)
        wait_for(3)
        messages = pipeline.take("cudaurisrc")[:3]
    lines = lines_in(states)[:3]
    assert pick(lines, "state") == [("disconnected",), ("connected",), ("disconnected",)]
    assert pick(lines, "state", "reason", "stream-id") == pick(
        messages, "state", "reason", "stream-id"
    )
    assert lines[0].keys() >= SAMPLES[-1].keys()
    assert pick(lines[:1], "type", "pts", "frame") == [("status", None, 0)]
    assert PASSWORD not in states.read_text()
    assert "status" not in others.read_text()
