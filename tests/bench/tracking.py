"""What cudatrack adds to a frame's time, with the reading and writing of its metadata."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from support.pipelines import SECOND, Pipeline
from support.tracking import Seen, replayed

FRAME = np.array([1920, 1080])
# In the crowd, 500 boxes have as many pixels as the frame.
BOX_SIZES = {"spread out": (12, 30), "in a crowd": (40, 100)}


def walkers(count, size, frames):
    """They walk at up to three widths a second and turn at the edges. One box in ten is weak."""
    random = np.random.default_rng(0)
    sizes = size * random.uniform(0.8, 1.2, (count, 1))
    room = FRAME - sizes
    start, speed = random.uniform(0, room), random.uniform(-0.1, 0.1, (count, 2)) * size[0]
    for frame in range(frames):
        corners = abs((start + speed * frame + room) % (2 * room) - room)
        boxes = np.hstack([corners, sizes]) + random.normal(0, 0.02, (count, 4)) * np.tile(size, 2)
        confidences = random.choice([0.9, 0.3], count, p=[0.9, 0.1])
        yield [Seen(*box, confidence=own) for box, own in zip(boxes, confidences, strict=True)]


def seconds_of_work(line):
    """cudareplay has read its file when the pipeline is paused."""
    pipeline = Pipeline(line)
    pipeline.raw.pause()
    start = time.process_time()
    with pipeline:
        pipeline.finish()
        return time.process_time() - start


def microseconds(path, count, size):
    frames = 100_000 // count
    source = replayed(path, list(walkers(count, size, frames)))
    added = statistics.median(
        seconds_of_work(f"{source} ! cudatrack ! fakesink")
        - seconds_of_work(f"{source} ! fakesink")
        for _ in range(5)
    )
    return 1e6 * added / frames


def growth(path, frames=1_000_000):
    """Of the resident memory after the first tenth of the run. Each track lasts a third of a second
    and is then remembered, and about 100,000 come and go."""
    seen = [[Seen(n // 10 % 16 * 120, n // 160 % 4 * 250)] * (n % 2 == 0) for n in range(frames)]
    pages = []
    with Pipeline(f"{replayed(path, seen)} ! cudatrack ! fakesink") as pipeline:
        while not pipeline.read_message(SECOND // 50):
            pages.append(int(Path("/proc/self/statm").read_text().split()[1]))
        pipeline.finish()
    return (max(pages[len(pages) // 10 :]) - pages[len(pages) // 10]) * os.sysconf("SC_PAGE_SIZE")


def measure():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "seen.jsonl"
        for scene, size in BOX_SIZES.items():
            few, many = (microseconds(path, count, size) for count in (50, 500))
            yield {"name": f"cudatrack, 50 objects {scene}", "unit": "µs a frame", "value": few}
            yield {"name": f"cudatrack, 500 objects {scene}", "unit": "µs a frame", "value": many}
        name = "cudatrack, growth of memory over a million frames"
        yield {"name": name, "unit": "bytes", "value": growth(path)}
