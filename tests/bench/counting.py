"""What tracking, zones, a report and the overlay cost beside the detector alone.

Alone, from the folder `tests`: python -m bench.counting
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch

from bench import detection
from bench.cases import photo_frame
from bench.detection import row
from bench.detector import CLASSES, SIDE
from bench.streams import STREAMS, Streams
from support.frames import Frame
from support.pipelines import APP_SOURCE, Pipeline

PERIOD = 120  # frames
ROUNDS, SETTLING_SECONDS, SECONDS = 6, 0.3, 1
ZONES = 'lines="gate: 0.375,1 0.375,0" zones="shelf: 0.625,0 0.76,0 0.76,1 0.625,1"'
ALONE, COUNTED, DRAWN = (
    "the detector alone",
    "with tracker, zones and report",
    "with the overlay too",
)
# Two grey squares in each frame's corner tell the time, as a cosine and a sine.
CLOCK_SIDE, CLOCK_SWING = 96, 100


def encode_clip_with_clock(path):
    """A photo that pans, at a camera's 4 Mbit/s. Its clock goes round once."""
    luma, chroma = photo_frame("NV12", 1920, 1080).planes
    with Pipeline(
        f"{APP_SOURCE} ! x264enc bitrate=4000 speed-preset=veryfast bframes=0 "
        f"! video/x-h264,stream-format=byte-stream ! filesink location={path}"
    ) as pipeline:
        for index in range(PERIOD):
            planes = np.roll(luma, 2 * index, 1), np.roll(chroma, index, 1)
            hands = np.cos(2 * np.pi * index / PERIOD - np.array([0, np.pi / 2]))
            levels = np.rint((16 + 235) / 2 + CLOCK_SWING * hands)
            planes[0][:CLOCK_SIDE, : 2 * CLOCK_SIDE, 0] = levels.repeat(CLOCK_SIDE)
            planes[1][: CLOCK_SIDE // 2, :CLOCK_SIDE] = 128
            pipeline.push(Frame.of("NV12", planes, limited=True))
        pipeline.raw.end("in")
        pipeline.finish()


class Crowd(torch.nn.Module):
    """Random weights find nothing that lasts. So the network's own boxes are made weak, and 16
    people walk to and fro by the frame's clock. Each has four candidates, as in a real model."""

    def __init__(self, network):
        super().__init__()
        self.network = network
        self.top = (SIDE - SIDE * 1080 // 1920) // 2
        person, twin = torch.arange(64) // 4, torch.arange(64) % 4
        rest, by_cosine, by_sine = torch.zeros(3, 4 + CLASSES, 64)
        rest[0] = 80 + 160 * (person % 4) + twin
        rest[1] = self.top + 45 + 90 * (person // 4)
        rest[2], rest[3], rest[4] = 28, 56, 0.85 - 0.1 * twin
        by_cosine[0], by_sine[0] = 60 * person.cos(), 60 * person.sin()
        by_cosine[1], by_sine[1] = -8 * person.sin(), 8 * person.cos()
        weakening = torch.tensor([1] * 4 + [0.2] * CLASSES)[:, None]
        for name, value in zip(
            ["rest", "by_cosine", "by_sine", "weakening"],
            [rest, by_cosine, by_sine, weakening],
            strict=True,
        ):
            self.register_buffer(name, value.clone())

    def hand(self, x, index):
        side = CLOCK_SIDE * SIDE // 1920
        square = x[:, :1, self.top : self.top + side, index * side : (index + 1) * side]
        return (square[..., 4:-4, 4:-4].mean([2, 3])[..., None] - 0.5) * (219 / CLOCK_SWING)

    def forward(self, x):
        people = self.rest + self.hand(x, 0) * self.by_cosine + self.hand(x, 1) * self.by_sine
        return torch.cat([people, self.network(x)[:, :, 64:] * self.weakening], 2)


def save_model(path):
    network, picture = detection.make_network()
    detection.save_torchscript(Crowd(network).to(picture), picture, path)


class TakingTurns(Streams):
    """It rests while another plays, so that its decoders need to start only once."""

    def __init__(self, clip, count, elements):
        super().__init__(clip, count, lambda i: f"{elements(i)} ! fakesink name=end{i}")
        self.rates = []

    def start_and_rest(self):
        deadline = time.monotonic() + 120
        while not all(self.raw.passages(name, "sink") for name in self.ends):
            assert not self.take("error")
            assert time.monotonic() < deadline, "a stream does not start"
            time.sleep(0.05)
        self.raw.pause()

    def take_turn(self):
        self.raw.play()
        start = time.monotonic() + SETTLING_SECONDS
        time.sleep(SETTLING_SECONDS + SECONDS)
        self.raw.pause()
        rate = 0
        for name in self.ends:
            times = np.array(self.raw.passages(name, "sink"))
            times = times[(times >= start) & (times < start + SECONDS)]
            assert len(times) > 1, "a stream has stopped"
            rate += (len(times) - 1) / np.ptp(times)
        self.rates.append(rate)


def load_in(report):
    """What one stream's report holds, for each frame."""
    lines = [json.loads(line) for line in report.read_text().splitlines()]
    counts = Counter(line["type"] for line in lines)
    assert counts["event"], "nothing was counted"
    frames = lines[-1]["frame"] + 1
    if counts["object"]:
        tracks = [line["track-id"] for line in lines if line["type"] == "object"]
        yield "objects a frame", counts["object"] / frames, "objects"
        yield "tracks a frame", (len(tracks) - tracks.count(None)) / frames, "tracks"
        yield "tracks in all", len(set(tracks) - {None}), "tracks"
    yield "events in 100 frames", 100 * counts["event"] / frames, "events"


def measure(streams=STREAMS, rounds=ROUNDS, types="class,object,event"):
    # PyTorch gets a thread of its own, as a pipeline may leave its CUDA context on this one.
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as for_torch:
        clip, model = Path(name, "clip.h264"), Path(name, "detector.torchscript")
        saving = for_torch.submit(save_model, model)
        encode_clip_with_clock(clip)
        clip.write_bytes(clip.read_bytes() * 10 * rounds)
        saving.result()

        def counted(kind, index):
            return (
                f"cudadetect model={model} ! cudatrack ! cudazones {ZONES} "
                f"! cudareport types={types} location={name}/{kind}-{index}.jsonl"
            )

        chains = {
            ALONE: lambda _: f"cudadetect model={model}",
            COUNTED: lambda index: counted("counted", index),
            DRAWN: lambda index: counted("drawn", index) + " ! cudaoverlay",
        }
        runs = {title: TakingTurns(clip, streams, chain) for title, chain in chains.items()}
        with ExitStack() as playing:
            for pipeline in runs.values():
                playing.enter_context(pipeline).start_and_rest()
            order = list(runs.values())
            for _ in range(rounds):
                for pipeline in order:
                    pipeline.take_turn()
                order = order[1:] + order[:1]  # each follows the longest rest equally often

        for title, pipeline in runs.items():
            yield row(f"{streams} streams, {title}", statistics.median(pipeline.rates), "frames/s")
        for title, kind in [(COUNTED, "counted"), (DRAWN, "drawn")]:
            shares = 100 * np.divide(runs[title].rates, runs[ALONE].rates)
            for which, share in [("median", np.median), ("least", np.min), ("most", np.max)]:
                yield row(f"{title}: {which} share of the detector's rate", share(shares), "%")
            for figure, value, unit in load_in(Path(name, f"{kind}-0.jsonl")):
                yield row(f"{title}: {figure}", value, unit)


def main():
    parser = argparse.ArgumentParser("python -m bench.counting", description=__doc__)
    parser.add_argument("--streams", type=int, default=STREAMS)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--types", default="class,object,event", help="of the report's lines")
    list(measure(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
