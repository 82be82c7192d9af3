"""The lines that cudareport writes."""

import json
import os
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from scipy.special import softmax

from cudavision.card import Card
from support import models
from support.commands import gst_launch
from support.detectors import YOLO, scene
from support.frames import Box
from support.machine import ROOT
from support.models import SMALL_INPUT, flat_rgb
from support.needs import need_decoder
from support.pipelines import APP_SOURCE, CPU, SECOND, Pipeline, each_route, error_of, process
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
    assert "class, object, event and status" in error_of(f'cudareport types="{types}"')


@pytest.mark.parametrize(("related", "types"), [(None, ""), ("taxi", "types=object")])
def test_the_boxes_of_other_elements_are_objects_too(path, related, types):
    boxes = {"boxes": [Box(1, 2, 3, 4, "car", related)], "regions": [Box(5, 6, 7, 8, "face")]}
    process(f"cudareport location={path} {types}", flat_rgb(0, **boxes))
    assert [
        (line["type"], line["label"], line["class-id"], line["confidence"], line["box"]["x"])
        for line in lines_in(path)
    ] == [("object", "car", None, 1, 1), ("object", "face", None, None, 5)]


def test_the_position_is_the_players_and_not_the_timestamp(path, tmp_path):
    need_decoder("h264")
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


SEEN = flat_rgb(0, regions=[Box(1, 2, 3, 4)])


def frames_in(path):
    return [line["frame"] for line in lines_in(path)]


def rename_and_create(path, old):
    path.rename(old)
    path.touch()


def copy_and_truncate(path, old):
    old.write_bytes(path.read_bytes())
    os.truncate(path, 0)


def delete(path, old):
    old.write_bytes(path.read_bytes())
    path.unlink()


@pytest.mark.parametrize("rotate", [os.rename, rename_and_create, copy_and_truncate, delete])
def test_a_rotated_file_is_opened_again(path, tmp_path, monkeypatch, rotate):
    monkeypatch.chdir(tmp_path)
    with Pipeline.around(f"cudareport location={path.name}") as pipeline:
        monkeypatch.chdir(tmp_path.parent)
        for turn in range(3):
            pipeline.process(SEEN)
            pipeline.process(SEEN)
            rotate(path, tmp_path / str(turn))
        assert not pipeline.take("warning")
    assert [frames_in(tmp_path / str(turn)) for turn in range(3)] == [[0, 1], [2, 3], [4, 5]]


def test_a_truncated_standard_output_gets_no_hole(path):
    standard_output = os.dup(1)
    with path.open("w") as file:  # as a shell's `>` opens it
        os.dup2(file.fileno(), 1)
    try:
        with Pipeline.around("cudareport") as pipeline:
            pipeline.process(SEEN)
            os.truncate(path, 0)
            pipeline.process(SEEN)
    finally:
        os.dup2(standard_output, 1)
        os.close(standard_output)
    assert frames_in(path) == [1]


def test_no_line_is_lost_while_the_new_file_cannot_be_made(tmp_path):
    folder, moved = tmp_path / "logs", tmp_path / "moved"
    folder.mkdir()
    with Pipeline.around(f"cudareport location={folder}/out") as pipeline:
        folder.rename(moved)
        pipeline.process(SEEN)
        pipeline.process(SEEN)
        [warning] = pipeline.take("warning")
        assert "the file that had that name" in warning
        folder.mkdir()
        pipeline.process(SEEN)
        assert (frames_in(moved / "out"), frames_in(folder / "out")) == ([0, 1], [2])
        (folder / "out").unlink()
        folder.rmdir()
        pipeline.push(SEEN)
        assert "It was deleted, and cannot be made again" in pipeline.error()


@pytest.mark.parametrize("named", [False, True])
def test_a_reader_that_leaves_ends_the_stream_and_not_the_application(path, tmp_path, named):
    """Python ignores SIGPIPE, and so this needs another program."""
    saved = [object_line(Box(1, 2, 3, 4), frame) for frame in range(1000)]  # more than a pipe holds
    line = "gst-launch-1.0 -q videotestsrc num-buffers=1000 ! video/x-raw,width=16,height=16 "
    line += f"! {cudareplay(tmp_path / 'saved', *saved)} "
    line += f"! cudareport location={path if named else '-'} ! fakesink"
    os.mkfifo(path)
    with path.open("r+b", buffering=0) as reader, path.open("wb") as writer:
        launched = subprocess.Popen(line.split(), stdout=writer, stderr=subprocess.PIPE, text=True)
        assert json.loads(reader.readline())["frame"] == 0
    assert "its reader has closed it" in launched.communicate(timeout=60)[1]
    assert launched.returncode > 0


def test_a_pipe_that_nobody_reads(path):
    os.mkfifo(path)
    assert "it has no reader" in error_of(f"cudareport location={path}")


def unread(elements):
    """Its frames are not read back, since Python could not decode their labels."""
    return Pipeline(f"{APP_SOURCE} ! {elements} ! fakesink")


def annotate(pipeline, frame):
    with pipeline:
        pipeline.push(frame)
        pipeline.raw.end("in")
        pipeline.finish()
        return pipeline.take("cudaclassify")


each_bad_text = pytest.mark.parametrize("text", [b"caf\xe9", b"\xff\xfea", b"\xe9\x97 \xc3\xa4"])


def is_repair_of(text, repaired):
    """GLib and Python differ in how many U+FFFD stand for a broken character."""
    return "\ufffd" in repaired and repaired.replace("\ufffd", "") == text.decode(errors="ignore")


@each_bad_text
@pytest.mark.parametrize("kind", ["boxes", "regions"])
def test_a_label_that_is_not_utf8_is_repaired(model, path, kind, text):
    frame = flat_rgb(0, **{kind: [Box(1, 2, 30, 40, text, text)]})
    elements = f"cudareport location={path} types=object "
    elements += f"! {CPU.element('classify', name='c', model=model)} "
    pipeline = unread(f"{elements} ! cudaoverlay backend=cpu ! cudareport location={path}")
    pipeline.raw.set_bytes("c", "roi-labels", text)
    [message] = annotate(pipeline, frame)
    found, classified = lines_in(path)
    assert is_repair_of(text, found["label"])
    assert found["label"] == classified["box"]["label"] == message["box"]["label"]


@each_bad_text
def test_names_that_are_not_utf8_are_repaired_and_paths_are_not(model, tmp_path, text):
    path, saved, linked = (tmp_path / os.fsdecode(text + end) for end in [b".out", b".in", b".pt"])
    linked.symlink_to(model)
    cudareplay(saved, object_line(Box(1, 2, 30, 40)))
    pipeline = unread("cudareplay name=d ! cudaclassify name=c backend=cpu ! cudareport name=r")
    for name, key, file in [
        ("d", "location", saved),
        ("c", "model", linked),
        ("r", "location", path),
    ]:
        pipeline.raw.set_bytes(name, key, bytes(file))
    for name in "cd":
        pipeline.raw.set_bytes(name, "stream-id", text)
        pipeline.raw.rename(name, name.encode() + text)
    [message] = annotate(pipeline, flat_rgb(0))
    classified, found = lines_in(path)
    assert is_repair_of(text, message["stream-id"])
    assert message["stream-id"] == classified["stream-id"] == found["stream-id"]
    assert is_repair_of(b"c" + text, classified["classifier"])
    assert is_repair_of(b"d" + text, found["detector"])


@pytest.mark.parametrize(("stream_id", "expected"), [("café".encode(), "café"), (b"caf\xe9", "")])
def test_the_id_in_a_stream_start_event(model, path, stream_id, expected):
    """GStreamer leaves one that is not UTF-8 out of the event."""
    pipeline = unread(f"{CPU.element('classify', model=model)} ! cudareport location={path}")
    pipeline.raw.name_stream("in", stream_id)
    [message] = annotate(pipeline, flat_rgb(0))
    assert message["stream-id"] == lines_in(path)[0]["stream-id"] == expected


def test_a_models_own_label_that_is_not_utf8_is_repaired(path, tmp_path):
    detector = YOLO.save(tmp_path)
    detector.write_bytes(detector.read_bytes().replace(b"'red'", b"'r\xe9d'"))
    detect = CPU.element("detect", model=detector)
    with Pipeline.around(f"{detect} ! cudareport location={path}") as pipeline:
        pipeline.process(scene()[0])
        [message] = pipeline.take("cudadetect")
    labels = [found["label"] for found in message["objects"]]
    assert "r\ufffdd" in labels
    assert [line["label"] for line in lines_in(path)] == labels
