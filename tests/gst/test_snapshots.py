"""cudareport's snapshots: the pictures, their names, and folders that cannot take them."""

import ctypes
import io
import json
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import reference
from support.commands import gst_launch
from support.detectors import YOLO, painted
from support.frames import Box, Frame, max_level, plane_shapes
from support.hdr import as_hdr
from support.machine import ON_STAND_IN
from support.pipelines import CPU, CUDA, Pipeline, cpu_and_gpu, error_of
from support.saved import cudareplay, lines_in, object_line
from support.tracing import Trace

FRAMES = 10  # after which an object has a track
WHOLE_FRAME = "0,0 1,0 1,1 0,1"


def watching(folder, zones=("all",), frames=FRAMES, **keys):
    """One object stands in every zone. It enters, and leaves at the end of the stream."""
    folder.mkdir(exist_ok=True)
    (folder / "zones.json").write_text(json.dumps({"zones": dict.fromkeys(zones, WHOLE_FRAME)}))
    lines = [object_line(Box(0, 0, 20, 14), at, confidence=0.9, **keys) for at in range(frames)]
    return (
        f"{cudareplay(folder / 'objects.jsonl', *lines)} ! cudatrack "
        f"! cudazones location={folder}/zones.json anchor=center margin=0 "
        f"! cudareport types=event location={folder}/events.jsonl"
    )


def events_of(frames, folder, route=CPU, shots=None, **options):
    line = f"{watching(folder, **options)} snapshots={shots or folder / 'shots'}"
    with Pipeline.around(line, route.memory) as pipeline:
        for frame in frames:
            pipeline.process(frame)
        pipeline.raw.end("in")
        pipeline.finish()
        assert not pipeline.take("warning")
    return lines_in(folder / "events.jsonl")


def picture_in(file):
    with Image.open(file) as picture:
        assert picture.format == "JPEG"
        return np.asarray(picture.convert("RGB"), float)


def snapshot_of(frame, folder, route):
    return picture_in(events_of([frame] * FRAMES, folder, route)[-1]["snapshot"])


def waves(format, width=67, height=35, **details):
    """Strong colours, in which a wrong matrix, range or order of channels shows."""
    planes = []
    for index, shape in enumerate(plane_shapes(format, width, height)):
        y, x, channel = np.indices(shape) / np.reshape([*shape[:2], 1], (3, 1, 1, 1))
        wave = np.sin(5 * x + (3 - 4 * index) * y + 2 * channel + index)
        planes.append(np.rint(max_level(format) * (0.5 + 0.3 * wave)))
    return Frame.of(format, planes, **details)


def flat(color, width=64, height=48):
    return Frame.of("RGB", [np.full((height, width, 3), color)])


def assert_as_good_as_pillows(picture, rgb):
    """Pillow's JPEG of the float64 picture tells how much the compression itself loses."""
    file = io.BytesIO()
    Image.fromarray(np.rint(rgb).astype(np.uint8)).save(file, "JPEG", quality=90, subsampling=2)
    assert picture.shape == rgb.shape
    ours, theirs = abs(picture - rgb), abs(picture_in(file) - rgb)
    assert ours.mean() < theirs.mean() + 0.5
    assert ours.max() < theirs.max() + 10


@cpu_and_gpu
@pytest.mark.vectorised
def test_every_format_at_an_odd_size(route, tmp_path):
    for format in route.formats:
        frame = waves(format, layout="unaligned" if route == CPU else "gstreamer")
        picture = snapshot_of(frame, tmp_path / format, route)
        assert_as_good_as_pillows(picture, 255 * reference.to_rgb(frame))


@cpu_and_gpu
@pytest.mark.parametrize(
    ("format", "matrix", "limited"),
    [("NV12", "bt709", True), ("P010_10LE", "bt2020", True), ("I420", "bt709", False)],
)
def test_any_matrix_and_range(route, format, matrix, limited, tmp_path):
    frame = waves(format, 160, 96, matrix=matrix, limited=limited)
    assert_as_good_as_pillows(snapshot_of(frame, tmp_path, route), 255 * reference.to_rgb(frame))


@cpu_and_gpu
@pytest.mark.parametrize(("aspect", "shown"), [("3/2", (96, 48)), ("1/2", (64, 96))])
def test_pixels_become_square(route, aspect, shown, tmp_path):
    frame = waves("RGB", 64, 48, pixel_aspect=aspect)
    stretched = Image.fromarray(frame.planes[0]).resize(shown, Image.Resampling.BILINEAR)
    assert_as_good_as_pillows(snapshot_of(frame, tmp_path, route), np.asarray(stretched, float))


@cpu_and_gpu
@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_hdr_that_was_made_of_sdr_comes_back(route, transfer, tmp_path):
    color = np.array([220, 60, 60])
    picture = snapshot_of(as_hdr((color / 255) ** 2.4, transfer), tmp_path, route)
    assert abs(picture - color).max() <= 3


@pytest.mark.parametrize("format", ["NV21", "ARGB", "Y444_16LE", "v210"])
def test_a_format_that_the_filters_do_not_take(format, tmp_path):
    with Pipeline(
        f"videotestsrc num-buffers={FRAMES} pattern=solid-color foreground-color=0xffc86432 "
        f"! video/x-raw,format={format},width=66,height=48,framerate=30/1 "
        f"! {watching(tmp_path)} snapshots={tmp_path} ! fakesink"
    ) as pipeline:
        pipeline.finish()
    picture = picture_in(lines_in(tmp_path / "events.jsonl")[0]["snapshot"])
    assert picture.shape == (48, 66, 3)
    assert abs(picture - [0xC8, 0x64, 0x32]).max() <= 4


@cpu_and_gpu
def test_each_event_has_its_own_frame_and_the_end_has_the_last(route, tmp_path):
    frames = [flat((20 * index, 90, 0), 64 + 16 * (index // 8)) for index in range(FRAMES)]
    enter, leave = events_of(frames, tmp_path, route)
    assert (enter["event"], leave["event"]) == ("enter", "leave")
    assert enter["frame"] < 8
    for event, index in [(enter, enter["frame"]), (leave, -1)]:
        assert abs(picture_in(event["snapshot"]) - frames[index].planes[0]).max() <= 2


@pytest.fixture
def stand_in():
    if not ON_STAND_IN:
        pytest.skip("only the stand-in driver counts pictures and fails on request")
    driver = ctypes.CDLL(None)
    driver.stand_in_take_encoded_pictures()
    yield driver
    driver.stand_in_fail(b"")


@pytest.mark.gpu
def test_the_events_of_one_frame_encode_it_once(stand_in, tmp_path):
    events = events_of([flat(90)] * FRAMES, tmp_path, CUDA, zones="abc")
    assert len({event["snapshot"] for event in events}) == 6
    assert stand_in.stand_in_take_encoded_pictures() == 2


@pytest.mark.gpu
def test_the_cpu_steps_in_for_the_gpus_encoder_with_one_warning(stand_in, tmp_path):
    stand_in.stand_in_fail(b"launch")
    with Pipeline.around(f"{watching(tmp_path)} snapshots={tmp_path}", "cuda") as pipeline:
        for _ in range(FRAMES):
            pipeline.process(flat((200, 100, 50)))
        pipeline.raw.end("in")
        pipeline.finish()
        [warning] = pipeline.take("warning")
    assert "copied to the host" in warning
    enter, leave = (picture_in(line["snapshot"]) for line in lines_in(tmp_path / "events.jsonl"))
    assert abs(np.stack([enter, leave]) - [200, 100, 50]).max() <= 2


def test_no_name_leads_outside_the_folder(tmp_path):
    shots = tmp_path / "deep" / "er" / "shots"
    zones = ["../../up", str(tmp_path / "root"), "..", "a/b", "a\\b", "-rf", "%s{}", "é" * 100]
    zones += ["Tür 1", "入口", "प्रवेश"]
    stream = "../../" + "长/" * 300
    events = events_of(
        [flat(9)] * FRAMES, tmp_path / "in", shots=shots, zones=zones, stream_id=stream
    )
    files = {Path(event["snapshot"]) for event in events}
    assert len(files) == len(events) == 2 * len(zones)
    assert files == set(shots.iterdir()) == set(tmp_path.rglob("*.jpg"))
    for part in ["_Tür-1_enter_", "_入口_leave_", "_प्रवेश_enter_", "Z_长-长-"]:
        assert any(part in file.name for file in files)


def test_streams_and_runs_share_a_folder(tmp_path):
    """These zones all give a file the same name, and many are saved in one millisecond."""
    zones = ["a" + "!" * count for count in range(20)]

    def run(index):
        frames = [flat(40 * index)] * FRAMES
        return events_of(frames, tmp_path / str(index), shots=tmp_path / "shots", zones=zones)

    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(run, range(4)))
    assert len(list((tmp_path / "shots").iterdir())) == sum(map(len, runs)) == 160
    for index, events in enumerate(runs):
        assert all(abs(picture_in(each["snapshot"]) - 40 * index).max() <= 1 for each in events)


@pytest.mark.parametrize("name", ["file", "file/shots"])
def test_a_folder_that_cannot_be_written_is_refused_at_the_start(name, tmp_path):
    (tmp_path / "file").write_text("mine")
    error = error_of(f"cudareport snapshots={tmp_path / name}")
    assert all(word in error for word in [str(tmp_path / name), "Not a directory", "`snapshots`"])
    assert (tmp_path / "file").read_text() == "mine"


def test_a_folder_that_is_cleared_away_is_made_again(tmp_path):
    with Pipeline.around(f"{watching(tmp_path)} snapshots={tmp_path}/shots") as pipeline:
        for _ in range(FRAMES):
            pipeline.process(flat(90))
        shutil.rmtree(tmp_path / "shots")
        pipeline.raw.end("in")
        pipeline.finish()
    assert picture_in(lines_in(tmp_path / "events.jsonl")[-1]["snapshot"]).shape == (48, 64, 3)


def test_a_full_disk_loses_only_the_pictures(tmp_path):
    """A limit on the size of files stands for the disk. It has room for the lines, and for the
    picture of a flat frame."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    line = f"{watching(tmp_path, zones='abc')} snapshots={tmp_path}/shots"
    with Pipeline.around(line) as pipeline:
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        try:
            for frame in [Frame.noise("RGB", 320, 240)] * (FRAMES - 1) + [flat(90, 320, 240)]:
                pipeline.process(frame)
            pipeline.raw.end("in")
            pipeline.finish()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        [warning] = pipeline.take("warning")
    assert "File too large" in warning
    names = [event["snapshot"] for event in lines_in(tmp_path / "events.jsonl")]
    assert names[:3] == [None] * 3
    assert sorted(names[3:]) == sorted(map(str, (tmp_path / "shots").iterdir()))
    assert len(names) == 6


def test_a_relative_folder_through_gst_launch(tmp_path):
    line = f"videotestsrc num-buffers={FRAMES} ! {watching(tmp_path)} snapshots=shots ! fakesink"
    launched = gst_launch(line, cwd=tmp_path)
    assert launched.returncode == 0, launched.stderr
    assert "WARNING" not in launched.stdout + launched.stderr
    for event in lines_in(tmp_path / "events.jsonl"):
        assert Path(event["snapshot"]).parent == tmp_path / "shots"
        assert picture_in(event["snapshot"]).shape == (240, 320, 3)
    assert len(list((tmp_path / "shots").iterdir())) == 2


def encode_pacing_box(path, frames):
    """A red box crosses the middle of the frame once in 30 frames."""
    with Pipeline(
        "appsrc name=in format=time ! x264enc speed-preset=ultrafast "
        f"! matroskamux ! filesink location={path}"
    ) as pipeline:
        for index in range(frames):
            left = round(560 - 250 * np.cos(np.pi * index / 30))
            rgb = painted(1280, 720, [(left, 200, 160, 320)]).planes[0]
            pipeline.push(reference.encode_yuv("I420", rgb, "bt709", limited=True))
        pipeline.raw.end("in")
        pipeline.finish()


def whole_chain(folder, decoder):
    encode_pacing_box(folder / "clip.mkv", 120)
    return (
        f"filesrc location={folder}/clip.mkv ! parsebin ! {decoder} "
        f"! cudadetect model={YOLO.save(folder, corners=())} ! cudatrack "
        '! cudazones lines="gate: 0.5,1 0.5,0" ! cudaoverlay '
        f"! cudareport location={folder}/lines.jsonl snapshots={folder}/shots "
        "! cudasobel ! fakesink"
    )


@pytest.mark.real_gpu
@pytest.mark.traces
def test_the_whole_chain_copies_no_frame_to_the_host(tmp_path):
    trace = Trace(whole_chain(tmp_path, "nvh264dec"), tmp_path)
    assert trace.all_frames == 120
    assert "WARNING" not in trace.launched.stdout + trace.launched.stderr
    events = [line for line in lines_in(tmp_path / "lines.jsonl") if line["type"] == "event"]
    assert [event["direction"] for event in events] == ["forward", "backward"] * 2
    for event in events:
        box = event["box"]
        middle = box["y"] + box["height"] // 2, box["x"] + box["width"] // 2
        assert abs(picture_in(event["snapshot"])[middle] - [230, 0, 0]).max() < 12
    # The first picture may come before the traced frames.
    assert sum(n for name, n in trace.seen["kernel"].items() if "jfif_kernel" in name) >= 3
    trace.assert_no_frame_crosses(1280 * 720 * 3 // 2)
    print("Calls that allocate or wait for the device:", trace.forbidden_calls())
