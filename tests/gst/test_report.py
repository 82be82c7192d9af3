"""The lines that cudareport writes."""

import json
import os
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from scipy.special import softmax

from cudavision.card import Card
from support import models
from support.commands import gst_launch
from support.frames import Box
from support.machine import ROOT
from support.models import SMALL_INPUT, flat_rgb
from support.pipelines import CPU, SECOND, Pipeline, each_route, error_of, process
from support.saved import cudareplay, lines_in, object_line

pytestmark = pytest.mark.torch

LABELS = ['röd "a"\n\\', "green", "blue"]
PICTURES = {"r": (255, 0, 0), "g": (0, 255, 0), "b": (0, 0, 255), ".": (0, 0, 0)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.pt"
    return models.save(models.MeanColor(4), path, Card(labels=LABELS, **SMALL_INPUT))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.jsonl"


def shape_of(value):
    if isinstance(value, dict):
        return {key: shape_of(each) for key, each in value.items()}
    return shape_of(value[0]) if isinstance(value, list) else type(value)


@each_route
def test_a_line_is_written_as_its_frame_passes(route, model, path):
    classify = route.element(
        "classify", name="c", model=model, top_k=2, stream_id="porch", interval=2
    )
    with Pipeline.around(f"{classify} ! cudareport location={path}", route.memory) as pipeline:
        before = datetime.now(UTC)
        output = pipeline.process(flat_rgb((255, 0, 51)), 3 * SECOND)
        [line] = lines_in(path)
        assert before <= datetime.fromisoformat(line.pop("time")) <= datetime.now(UTC)
        pipeline.process(flat_rgb(0))
    assert (output.was_pushed, output.memory) == (True, route.memory)
    red, _, blue = (pytest.approx(share, 1e-3) for share in softmax([4, 0, 0.8]))
    best = {"class-id": 0, "label": LABELS[0], "confidence": red}
    assert line == {
        **best,
        "top-k": [best, {"class-id": 2, "label": "blue", "confidence": blue}],
        "version": 1,
        "stream-id": "porch",
        "type": "class",
        "pts": 3 * SECOND,
        "position": 3 * SECOND,
        "frame": 0,
        "box": None,
        "carried": False,
        "classifier": "c",
    }
    assert lines_in(path)[1]["carried"] is True


def test_lines_keep_all_that_version_1_has(model, path):
    elements = f"{CPU.element('classify', model=model, roi_labels='*')} "
    elements += f"! cudareport location={path} emit=change"
    process(elements, flat_rgb(PICTURES["g"], boxes=[Box(1, 2, 30, 40, "car")]))
    [line], [first] = lines_in(path), lines_in(ROOT / "tests/fixtures/report-v1.jsonl")
    assert shape_of(line).items() >= shape_of(first).items()
    assert (line["label"], line["box"]) == (first["label"], first["box"])


def test_the_classes_of_other_elements_are_reported_too(path):
    process(f"cudareport location={path}", flat_rgb(0, boxes=[Box(1, 2, 3, 4, "car", "taxi")]))
    [line] = lines_in(path)
    assert (line["label"], line["class-id"], line["box"]["label"]) == ("taxi", None, "car")


@pytest.mark.parametrize(
    ("seconds", "events"),
    [
        (0, [("green", 0, 0), ("blue", 3, 3), ("green", 4, 4), ("blue", 6, 6), (None, 9, 9)]),
        (2, [("green", 0, 2), ("blue", 6, 8), (None, 9, 11)]),
    ],
)
def test_flicker_becomes_events(model, path, seconds, events):
    report = f"cudareport location={path} emit=change min-duration={seconds}"
    with Pipeline.around(
        f"{CPU.element('classify', model=model, threshold=0.5)} ! {report}"
    ) as pipeline:
        for second, letter in enumerate("gggbggbbb..."):
            pipeline.process(flat_rgb(PICTURES[letter]), second * SECOND)
    assert [
        (line["label"], line["since"] // SECOND, line["pts"] // SECOND) for line in lines_in(path)
    ] == events


@pytest.mark.parametrize(
    ("types", "expected"),
    [("", ["class", "object"]), ("types=class", ["class"]), ('types="event, object"', ["object"])],
)
def test_types_choose_the_lines(model, path, tmp_path, types, expected):
    detector = cudareplay(tmp_path / "saved", object_line(Box(1, 2, 30, 40), class_id=2))
    classifier = CPU.element("classify", model=model, roi_labels="*")
    process(f"{detector} ! {classifier} ! cudareport location={path} {types}", flat_rgb(0))
    samples = lines_in(ROOT / "tests/fixtures/report-v1-objects.jsonl")
    assert [line["type"] for line in lines_in(path)] == expected
    for line in lines_in(path):
        sample = next(each for each in samples if each["type"] == line["type"])
        assert shape_of(line).items() >= shape_of(sample).items()


@pytest.mark.parametrize("types", ["objects", ","])
def test_unknown_types_are_refused(types):
    assert "class, object and event" in error_of(f'cudareport types="{types}"')


@pytest.mark.parametrize(("related", "types"), [(None, ""), ("taxi", "types=object")])
def test_the_boxes_of_other_elements_are_objects_too(path, related, types):
    boxes = {"boxes": [Box(1, 2, 3, 4, "car", related)], "regions": [Box(5, 6, 7, 8, "face")]}
    process(f"cudareport location={path} {types}", flat_rgb(0, **boxes))
    assert [
        (line["type"], line["label"], line["class-id"], line["confidence"], line["box"]["x"])
        for line in lines_in(path)
    ] == [("object", "car", None, 1, 1), ("object", "face", None, None, 5)]


def test_a_change_in_the_number_of_objects_is_an_event(path, tmp_path):
    counts = [1, 1, 2, 1, 2, 2, 0, 0]
    lines = [
        object_line(Box(n, 0, 5, 5), n) for n, count in enumerate(counts) for _ in range(count)
    ]
    report = f"cudareport location={path} emit=change min-duration=0.03"
    with Pipeline.around(f"{cudareplay(tmp_path / 'saved', *lines)} ! {report}") as pipeline:
        for _ in counts:
            pipeline.process(flat_rgb(0))
    assert [
        (line["label"], line["frame"], round(30 * line["since"] / SECOND))
        for line in lines_in(path)
    ] == [("box", 1, 0), ("box", 5, 4), ("box", 5, 4), (None, 7, 6)]


def test_the_position_is_the_players_and_not_the_timestamp(path, tmp_path):
    video = tmp_path / "video.mp4"
    frames = "videotestsrc num-buffers=3 ! video/x-raw,format=I420,width=32,height=32"
    with Pipeline(f"{frames} ! x264enc ! mp4mux ! filesink location={video}") as pipeline:
        pipeline.finish()
    replay = cudareplay(tmp_path / "saved", *(object_line(Box(n, 0, 5, 5), n) for n in range(3)))
    line = f"filesrc location={video} ! decodebin ! {replay} ! cudareport location={path}"
    with Pipeline(f"{line} ! fakesink") as pipeline:
        pipeline.finish()
    lines = lines_in(path)
    assert [(line["frame"], line["box"]["x"]) for line in lines] == [(0, 0), (1, 1), (2, 2)]
    assert [round(30 * line["position"] / SECOND) for line in lines] == [0, 1, 2]
    assert lines[0]["pts"] > SECOND // 30


def branches(model, report, name, count=4, frames=150):
    return " ".join(
        f"videotestsrc num-buffers={frames} ! video/x-raw,width=16,height=16 "
        f"! {CPU.element('classify', model=model, stream_id=f'{name}{index}' + 'x' * 5000)} "
        f"! {report} ! fakesink"
        for index in range(count)
    )


def test_elements_and_processes_share_a_file_and_keep_what_was_there(model, path):
    path.write_text('{"stream-id": "earlier"}')
    lines = [branches(model, f"cudareport location={path}", name) for name in "ab"]
    with ThreadPoolExecutor() as pool:
        assert [launched.returncode for launched in pool.map(gst_launch, lines)] == [0, 0]
    ids = [line["stream-id"] for line in lines_in(path)]
    assert ids[0] == "earlier"
    assert [ids.count(each) for each in set(ids[1:])] == [150] * 8


def test_long_lines_stay_whole_on_the_standard_output(model):
    launched = gst_launch("-q " + branches(model, "cudareport", "a"))
    assert (
        len([json.loads(line) for line in launched.stdout.splitlines() if "stream-id" in line])
        == 600
    )


def test_a_full_disk_is_an_error_and_leaves_whole_lines(model, path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))

    line = branches(model, f"cudareport location={path}", "a", frames=1000)
    launched = gst_launch(line, preexec_fn=limit_files, restore_signals=False)
    assert launched.returncode > 0
    assert f'"{path}": File too large. Free some space' in launched.stderr
    assert len(lines_in(path)) > 500
    assert "No space left" in error_of(
        f"{CPU.element('classify', model=model)} ! cudareport location=/dev/full"
    )


def test_a_folder_that_does_not_exist(tmp_path):
    assert "absent/out.jsonl" in error_of(f"cudareport location={tmp_path}/absent/out.jsonl")


def test_it_stops_while_a_pipes_reader_is_stalled(model, path):
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    with Pipeline(branches(model, f"cudareport location={path}", "a", frames=100)) as pipeline:
        assert pipeline.read_message(60 * SECOND)
        time.sleep(0.5)
        assert not pipeline.take("eos")
    assert json.loads(os.read(reader, 1 << 16).splitlines()[0])["version"] == 1
    os.close(reader)
