"""A Python loop over 32 streams with a detector and a tracker, beside the same launch line.

Alone, from the folder `tests`: python -m bench.watching
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import cudavision
from bench.counting import (
    SECONDS,
    SETTLING_SECONDS,
    TakingTurns,
    encode_clip_with_clock,
    save_model,
)
from bench.detection import row
from bench.streams import STREAMS
from support.pipelines import Pipeline

ROUNDS = 4
LOOPS = {"reads its objects": False, "also takes each tensor": True}


class Line(TakingTurns):
    """With cudaurisrc, as `watch` has it."""

    def __init__(self, clip, count, chain):
        self.ends, self.rates = [f"end{index}" for index in range(count)], []
        lines = [f"cudaurisrc uri={clip} ! {chain} ! fakesink name={end}" for end in self.ends]
        Pipeline.__init__(self, " ".join(lines), share_context=False)
        for end in self.ends:
            self.raw.watch(end, "sink")


def start(frames, count):
    deadline, started = time.monotonic() + 120, set()
    while len(started) < count:
        started.add(next(frames).source_index)
        assert time.monotonic() < deadline, "a stream does not start"


def take_turn(frames, count, takes_tensors):
    """Gives its rate, a frame's tracks and a frame's seconds on this thread. Then it rests."""
    times, tracks = defaultdict(list), []
    begin = time.monotonic() + SETTLING_SECONDS
    work = time.thread_time()
    for frame in frames:
        seen = [(o.label, o.confidence, o.box.x, o.track_id, o.classes) for o in frame.objects]
        tracks.append(sum(each[3] is not None for each in seen))
        if takes_tensors:
            frame.tensor()
        if (now := time.monotonic()) >= begin + SECONDS:
            break
        if now >= begin:
            times[frame.source_index].append(now)
    work = (time.thread_time() - work) / len(tracks)
    assert sum(len(each) > 1 for each in times.values()) == count, "a stream has stopped"
    return sum((len(each) - 1) / np.ptp(each) for each in times.values()), np.mean(tracks), work


def measure(streams=STREAMS, rounds=ROUNDS):
    # PyTorch gets a thread of its own, as the launch line may leave its CUDA context on this one.
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as for_torch:
        clip, model = Path(name, "clip.h264"), Path(name, "detector.torchscript")
        saving = for_torch.submit(save_model, model)
        encode_clip_with_clock(clip)
        clip.write_bytes(clip.read_bytes() * 20 * rounds)
        saving.result()

        chain = f"cudadetect model={model} ! cudatrack"
        turns = {loop: [] for loop in LOOPS}
        with (
            Line(clip, streams, chain) as line,
            cudavision.watch([clip] * streams, chain) as frames,
        ):
            line.start_and_rest()
            start(frames, streams)
            for _ in range(rounds):
                line.take_turn()
                for loop, takes_tensors in LOOPS.items():
                    turn = for_torch.submit(take_turn, frames, streams, takes_tensors)
                    turns[loop].append(turn.result())

    yield row(f"{streams} streams, the launch line", statistics.median(line.rates), "frames/s")
    for loop, taken in turns.items():
        title = f"a loop that {loop}"
        rates, tracks, work = np.transpose(taken)
        yield row(f"{streams} streams, {title}", np.median(rates), "frames/s")
        for which, share in [("median", np.median), ("least", np.min)]:
            yield row(f"{title}: {which} share of the line's", share(100 * rates / line.rates), "%")
        yield row(f"{title}: tracks a frame", np.mean(tracks), "tracks")
        yield row(f"{title}: its thread's time for a frame", 1e6 * np.median(work), "µs")


def main():
    parser = argparse.ArgumentParser("python -m bench.watching", description=__doc__)
    parser.add_argument("--streams", type=int, default=STREAMS)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    list(measure(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
