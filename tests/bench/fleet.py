"""A fleet worker beside gst-launch-1.0 on the same files, and on short ones."""

import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from bench.streams import FILTERS, STREAMS, encode_clip, save_resnet
from cudavision.fleet.plan import SINK
from cudavision.fleet.sources import Source
from support.commands import cudavision, gst_launch
from support.fleets import streams_for

OPTIONS = {"filters": FILTERS, "precision": "fp16"}
FRAME_RATE = 30


def make_clip(path):
    # The parser gives the last frame its duration, without which an MP4 file cuts it off.
    encode_clip(path, "bframes=0 ! video/x-h264,stream-format=byte-stream ! h264parse ! mp4mux")


def repeat(clip, seconds):
    """Of the clip's two seconds."""
    path = clip.with_stem(f"{seconds}s")
    parts = f"filesrc location={clip} ! qtdemux ! queue ! all. " * (seconds // 2)
    made = gst_launch(f"concat name=all ! h264parse ! mp4mux ! filesink location={path} {parts}")
    assert made.returncode == 0, made.stderr
    return path


def frames_a_second(folder, frames):
    """From the first line to the last, by their own times. So loading the model does not count."""
    lines = [line for file in folder.glob("*.jsonl") for line in file.read_text().splitlines()]
    times = [datetime.fromisoformat(json.loads(line)["time"]) for line in lines]
    shutil.rmtree(folder)
    assert len(times) == frames
    return frames / (max(times) - min(times)).total_seconds()


def under_gst_launch(clip, count, model, out):
    ran = gst_launch(
        " ".join(
            f"cudaurisrc uri={clip} ! {FILTERS} ! cudaclassify model={model} precision=fp16 "
            f"! cudareport location={out}/{index}.jsonl ! {SINK}"
            for index in range(count)
        )
    )
    assert ran.returncode == 0, ran.stderr


def in_a_worker(clip, count, model, out):
    source = Source(clip.as_uri(), "clip", "", is_camera=False)
    with (
        streams_for("cuda", model=model, **OPTIONS) as streams,
        ThreadPoolExecutor(STREAMS) as pool,
    ):
        runs = [pool.submit(streams.run, source, out / f"{index}.jsonl") for index in range(count)]
        while wait(runs, timeout=1).not_done:
            streams.take_activity()
        for run in runs:
            run.result()


def on_ray(clip, count, model, out):
    listing = "".join(f"clip{index},{clip}\n" for index in range(count))
    options = ["--filters", FILTERS, "--precision", "fp16", "--workers", 1]
    ran = cudavision("fleet", "-", "--model", model, "--out", out, *options, input=listing)
    assert ran.returncode == 0, ran.stderr


def file_rows(clip, model):
    def speed(way, seconds, count):
        out = clip.with_name("out")
        out.mkdir()
        way(repeat(clip, seconds), count, model, out)
        return frames_a_second(out, count * seconds * FRAME_RATE)

    launched = speed(under_gst_launch, 40, STREAMS)
    yield f"{STREAMS} files of 40 s under gst-launch-1.0", launched, "frames/s"
    ways = {"in a fleet worker's pipelines": in_a_worker}
    ways |= {"under cudavision fleet": on_ray} if find_spec("ray") else {}
    speeds = {}
    for title, way in ways.items():
        speeds[way] = own = speed(way, 40, STREAMS)
        yield f"The same {title}", own, "frames/s"
        yield f"Share of gst-launch-1.0's speed {title}", 100 * own / launched, "%"
    short = speed(in_a_worker, 4, 256)
    yield "256 files of 4 s in a fleet worker's pipelines", short, "frames/s"
    yield "Their share of its speed on long files", 100 * short / speeds[in_a_worker], "%"


def measure():
    with tempfile.TemporaryDirectory() as name:
        clip, model = Path(name, "clip.mp4"), Path(name, "resnet50.pt")
        make_clip(clip)
        save_resnet(model)
        for title, value, unit in file_rows(clip, model):
            yield {"name": title, "value": value, "unit": unit}
