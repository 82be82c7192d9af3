"""cudavision.watch: its results, its pace, its ends and its manual."""

import dataclasses
import gc
import json
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from PIL import Image

import cudavision
from cudavision import Box, CudavisionError, Object, PipelineWarning
from support.commands import run
from support.detectors import YOLO, mean_color
from support.machine import ROOT
from support.needs import need_element
from support.recordings import all_frames, source
from support.rtsp import free_port, wait_until
from support.saved import lines_in
from support.stand_in_cameras import WebServer, live_mjpeg
from support.watching import FRAMES, HEIGHT, WIDTH, boxes_in, picture_of, write_walk

pytestmark = pytest.mark.torch
ZONES = 'cudazones lines="gate: 0.5,1 0.5,0" zones="shelf: 0.6,0.6 1,0.6 1,1 0.6,1"'


def watch(*arguments, **options):
    return cudavision.watch(*arguments, backend="cpu", **options)


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("cudavision")]


@pytest.fixture(autouse=True)
def no_thread_outlives_its_loop():
    yield
    assert not our_threads()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds the files that the manual names."""
    folder = tmp_path_factory.mktemp("watch")
    (folder / "clips").mkdir()
    shutil.copy(write_walk(folder / "clip.mp4"), folder / "clips")
    YOLO.save(folder, corners=(), name="detr.onnx")
    mean_color().save(folder / "colors.onnx")
    return folder


@pytest.fixture
def walk(folder):
    return folder / "clip.mp4"


@pytest.fixture
def camera():
    need_element("souphttpsrc")
    with WebServer({"/live.mjpg": live_mjpeg()}) as server:
        yield server.uri("/live.mjpg")


def box_of(line):
    return tuple(line["box"][key] for key in Box._fields)


def test_the_results_are_those_of_the_report(folder, walk, tmp_path):
    classify = f"cudaclassify model={folder}/colors.onnx mean=0,0,0 std=1,1,1 top-k=2"
    chain = (
        f"cudadetect model={folder}/detr.onnx interval=2 ! cudatrack ! {ZONES} ! {classify} "
        f"! {classify} roi-labels=red,green,shelf ! cudareport location={tmp_path}/lines"
    )
    frames = list(watch(walk, chain))
    assert [(f.index, f.width, f.height) for f in frames] == [
        (index, WIDTH, HEIGHT) for index in range(FRAMES)
    ]
    assert [f.seconds for f in frames] == pytest.approx(np.arange(FRAMES) / 30, abs=1e-3)
    lines = lines_in(tmp_path / "lines")

    def reported(type, *keys):
        return [
            (line["frame"], line["position"], box_of(line), *map(line.get, keys))
            for line in lines
            if line["type"] == type
        ]

    assert reported("object", "label", "class-id", "track-id", "carried") == [
        (f.index, f.position, o.box, o.label, o.class_id, o.track_id, o.carried)
        for f in frames
        for o in f.objects
    ]
    assert reported("event", "event", "zone", "label", "track-id", "direction", "duration") == [
        (f.index, e.position, e.box, e.kind, e.zone, e.label, e.track_id, e.direction, e.duration)
        for f in frames
        for e in f.events
    ]
    last = frames[-1]
    assert [event.kind for frame in frames for event in frame.events] == ["enter", "cross", "leave"]
    assert [event.kind for event in last.events] == ["leave"]
    assert (last.zones["gate"].forward, last.zones["shelf"].inside) == (1, 1)
    assert [o.confidence for o in frames[10].objects] == pytest.approx([230 / 255, 0.8], abs=0.01)
    # The classifier scores red, green and blue.
    assert [(o.label, o.classes[0].class_id, len(o.classes)) for o in last.objects] == [
        ("red", 0, 2),
        ("green", 1, 2),
    ]
    assert [each.class_id for each in last.classes] == [0, 1]
    assert last.zones["shelf"].classes[0].class_id == 1

    assert json.loads(json.dumps(dataclasses.asdict(last), default=str))["index"] == FRAMES - 1
    copy = pickle.loads(pickle.dumps(last))
    assert copy == last
    with pytest.raises(CudavisionError, match="copy of a frame has no picture"):
        copy.tensor()


def test_a_slow_loop_gets_every_frame_of_many_files(tmp_path, monkeypatch):
    monkeypatch.setattr(cudavision.playing, "MOST_FILES_AT_ONCE", 2)
    names = ["a ! b.mkv", "it's.mkv", "c.mkv"]
    paths = [write_walk(tmp_path / name, 9 + index) for index, name in enumerate(names)]
    sources, seen = [*paths, str(paths[0])], []
    for frame in watch(sources, "identity name=mine"):
        assert frame.source is sources[frame.source_index]
        assert frame.stream_id == str(frame.source)
        assert len(our_threads()) <= 2
        seen.append((frame.source_index, frame.index))
        time.sleep(0.005)
    for index, count in enumerate([9, 10, 11, 9]):
        assert [frame for own, frame in seen if own == index] == list(range(count))
    assert not list(watch([]))


def test_a_folder_stands_for_its_videos_and_photos(walk, tmp_path):
    (tmp_path / "day 2").mkdir()
    with pytest.raises(CudavisionError, match="has no videos or photos"):
        watch(tmp_path)
    clip, photo = write_walk(tmp_path / "a ! b.MKV", 3), tmp_path / "day 2/'c'.png"
    Image.fromarray(picture_of(0)).save(photo)
    for name in ["notes.txt", "._a.mkv"]:
        (tmp_path / name).touch()
    frames = watch([str(tmp_path), walk])
    assert Counter((frame.source_index, frame.source) for frame in frames) == {
        (0, clip): 3,
        (1, photo): 1,
        (2, walk): FRAMES,
    }


def test_a_slow_loop_gets_a_cameras_newest_frame_and_all_its_events(camera):
    latest = 0

    def one_more_each_few_frames(frame):
        nonlocal latest
        latest = frame.index
        width, height = frame.width / 20, frame.height / 4
        return [
            Object("guest", 0.9, Box((2 + place) * width, height, width / 2, height))
            for place in range(min(1 + frame.index // 4, 16))
        ]

    chain = 'cudatrack min-age=0 ! cudazones zones="hall: 0,0 1,0 1,1 0,1"'
    frames = []
    for frame in islice(watch(camera, chain, detect=one_more_each_few_frames), 3):
        frames.append(frame)
        wait_until(lambda: latest > frames[-1].index + 12)
    assert all(after.index > before.index + 6 for before, after in pairwise(frames))
    events = [event for frame in frames for event in frame.events]
    assert len(events) == frames[-1].zones["hall"].entered >= 4
    assert all(before.position < after.position for before, after in pairwise(events))


def test_a_dead_camera_warns_and_holds_up_no_other_source(camera, walk, recwarn):
    dead = f"rtsp://viewer:hidden@127.0.0.1:{free_port()}/cam"
    counts = Counter()
    for frame in watch([dead, camera, walk]):
        counts[frame.source] += 1
        if counts[walk] == FRAMES and counts[camera] > 2 and recwarn:
            break
    warning = recwarn.pop(PipelineWarning)
    assert "Reconnecting" in str(warning.message)
    assert "hidden" not in str(warning.message)
    assert warning.filename == __file__


def test_a_functions_objects_are_tracked(walk):
    def detect(frame):
        box = Box(*torch.tensor(boxes_in(frame.index)[0]) + 0.25)
        yield Object('ünï "x"', torch.tensor(0.75), box, class_id=np.int64(7))

    [first] = next(watch(walk, detect=detect)).objects
    assert first == Object('ünï "x"', 0.75, Box(8, 20, 25, 31), class_id=7)
    frames = list(watch([walk, walk], f"cudatrack ! {ZONES}", detect=detect))
    assert [[o.track_id for o in frame.objects] for frame in frames] == [[1]] * 2 * FRAMES
    assert [event.direction for frame in frames for event in frame.events] == ["forward"] * 2


def test_a_functions_exception_reaches_the_loop_and_its_frame_goes_no_further(walk):
    def detect(frame):
        return [Object("face", 1 / (5 - frame.index), Box(0, 0, 9, 9))]

    seen = []
    with pytest.raises(ZeroDivisionError):
        seen.extend(frame.index for frame in watch(walk, detect=detect))
    assert seen == [0, 1, 2, 3, 4]
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(watch(walk, detect=lambda _: next(iter([]))))


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (None, "must return a list"),
        ([(1, 2, 3, 4)], "must give cudavision.Object"),
        ([Object(3, 0.5, Box(0, 0, 9, 9))], "label must be text"),
        ([Object("a", 80, Box(0, 0, 9, 9))], "must be in 0..1"),
        ([Object("a", 0.5, Box(0, 0, 9, 9), class_id=1 << 40)], "a class's number"),
        ([Object("a", 0.5, (0, 0, 9, 9))], "from_corners"),
        ([Object("a", 0.5, Box(0, float("nan"), 9, 9))], "must be finite"),
        ([Object("a", 0.5, Box(9, 9, -5, 9))], "no negative size"),
        ([Object("a", 0.5, Box(0, 0, 9, 9))] * 10_001, "over 10000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_objects_are_refused(found, words, walk):
    with pytest.raises((TypeError, ValueError), match=words):
        next(watch(walk, detect=lambda frame: found))


@pytest.mark.parametrize("number", ["nan", "inf"])
def test_corners_must_be_finite(number):
    with pytest.raises(ValueError, match="must be finite"):
        Box.from_corners(0, 0, torch.tensor(float(number)), 9)


def test_boxes_in_shares_of_the_frame_are_warned_of(walk):
    with pytest.warns(UserWarning, match="in pixels"):
        next(watch(walk, detect=lambda _: [Object("a", None, Box(0.2, 0.2, 0.5, 0.5))]))


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (["absent.mp4"], {}, "absent.mp4.*No such file"),
        ([["clip.mp4", "absent.mp4"]], {}, "absent.mp4"),
        ([""], {}, "uri"),
        (["clip.mp4", "cudatrak"], {}, "Did you mean cudatrack"),
        (["clip.mp4", "cudadetect model=absent.onnx"], {}, "absent.onnx"),
        (["clip.mp4\0.txt"], {}, "null character"),
        (["clip.mp4"], {"stream_id": "gate"}, "takes no stream_id"),
        (["clip.mp4"], {"timeot": 3}, "Did you mean timeout"),
        (["clip.mp4"], {"transport": "tcp ! fakesink"}, "cannot be tcp ! fakesink"),
    ],
)
def test_an_error_is_an_exception(arguments, options, words, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(CudavisionError, match=words):
        list(watch(*arguments, **options))


def test_an_error_comes_after_the_frames_before_it(walk):
    frames = watch(walk, "identity error-after=8")
    assert [frame.index for frame in islice(frames, 7)] == list(range(7))
    with pytest.raises(CudavisionError, match=str(walk)):
        next(frames)
    assert not list(frames)


def test_arguments_of_the_wrong_kind_are_refused(walk):
    with pytest.raises(TypeError, match="/dev/video0"):
        watch(0)
    with pytest.raises(TypeError, match="in one list"):
        watch(walk, walk)
    with pytest.raises(TypeError, match="cudadetect model="):
        watch(walk, detect="detr.onnx")


def test_each_way_of_leaving_stops_the_pipelines(walk):
    for _ in watch([walk, walk], detect=lambda _: []):
        assert our_threads()
        break
    assert not our_threads()
    with pytest.raises(KeyError):
        [{}[frame.index] for frame in watch(walk)]
    assert not our_threads()
    with watch(walk) as frames:
        first = next(frames)
    assert not our_threads()
    assert not list(frames)
    assert np.array_equal(first.tensor().permute(1, 2, 0), picture_of(0))
    cycle = [watch(walk)]
    cycle += [cycle, next(cycle[0])]
    del cycle
    gc.collect()


def test_leaving_the_loop_finishes_a_recording(tmp_path):
    need_element("avdec_h264", "openh264dec")
    clip, video = write_walk(tmp_path / "long.mkv", 200), tmp_path / "out.mp4"
    encode = "videoconvert ! video/x-raw,format=I420 ! x264enc ! mp4mux"
    chain = (
        f"tee name=t ! queue ! {encode} ! filesink location={video} t. ! queue max-size-buffers=2"
    )
    assert len(list(islice(watch(clip, chain), 20))) == 20
    assert 20 <= len(all_frames(source(video))) < 50


def test_a_program_ends_with_loops_that_still_run_and_loads_no_torch(folder, camera):
    ran = run(
        sys.executable,
        "-c",
        "import sys, cudavision\n"
        "file = cudavision.watch('clip.mp4', 'cudadetect model=detr.onnx ! cudatrack')\n"
        f"camera = cudavision.watch({camera!r}, detect=lambda frame: [], backend='cpu')\n"
        "kept = next(file), next(camera)\n"
        "print(kept[0].objects[0].label, 'torch' in sys.modules)",
        cwd=folder,
        timeout=100,
    )
    assert (ran.returncode, ran.stdout) == (0, "red False\n"), ran.stderr


def test_a_program_ends_while_its_daemon_threads_loop(folder):
    ran = run(
        sys.executable,
        "-c",
        "import threading, cudavision\n"
        "def loop():\n"
        "    for frame in cudavision.watch(['clip.mp4'] * 2, 'identity sleep-time=50000'):\n"
        "        started.release()\n"
        "    print('The video has ended.')\n"
        "started = threading.Semaphore(0)\n"
        "for _ in range(3):\n"
        "    threading.Thread(target=loop, daemon=True).start()\n"
        "    started.acquire()\n",
        cwd=folder,
        timeout=100,
    )
    assert (ran.returncode, ran.stdout) == (0, ""), ran.stderr


def test_ctrl_c_ends_a_loop_that_waits():
    loop = f"for _ in cudavision.watch('rtsp://127.0.0.1:{free_port()}/cam', backend='cpu'): pass"
    with subprocess.Popen(
        [sys.executable, "-c", f"import cudavision\n{loop}"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as program:
        try:
            assert any("Reconnecting" in line for line in program.stderr)
            program.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in program.communicate(timeout=60)[1]
        finally:
            program.kill()


@pytest.mark.filterwarnings("ignore:Using the CPU")
def test_the_manuals_programs(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    page = (ROOT / "docs/python.md").read_text()
    printing, cropping, counting, hiding = re.findall(r"```python\n(.*?)```", page, re.DOTALL)

    exec(printing, {})
    assert len(capsys.readouterr().out.splitlines()) == 2 * FRAMES - 10

    assert len(cropping.splitlines()) <= 10
    exec(cropping, {})
    crops = [np.asarray(Image.open(path)) for path in sorted(folder.glob("object-*.png"))]
    assert [crop.shape for crop in crops] == [(30, 24, 3), (20, 30, 3)]
    assert [np.unique(crop.reshape(-1, 3), axis=0).tolist() for crop in crops] == [
        [[230, 0, 0]],
        [[0, 204, 0]],
    ]

    exec(counting, names := {})
    assert list(names["crossings"].values()) == [1]

    exec(hiding, names := {})
    assert names["frame"].objects[0].track_id == 1
    assert names["hidden"][0].max() < 100 < names["hidden"][1].max()
