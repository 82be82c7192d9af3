"""The parts of a run. Each takes a pattern, and yields rows, and a text for each wrong result."""

import importlib.util
import itertools
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from bench import (
    cameras,
    counting,
    detection,
    elements,
    fleet,
    startup,
    streams,
    tensors,
    tracking,
    user_kernels,
    watching,
)
from bench.cases import CASES, FORMATS, PHOTO, SIZES, STD, photo_frame
from bench.with_opencv import OpenCv
from bench.with_torch import CvCuda, Torch, TorchFft
from support.machine import BUILD
from support.pipelines import has_gpu

THREADS = len(os.sched_getaffinity(0))


def machine():
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "cpu": cpu and cpu[1],
        "threads": THREADS,
        "torch": torch.__version__,
        "opencv": cv2.__version__,
    }


def kernels(device, pattern):
    with tempfile.NamedTemporaryFile(suffix=".ppm") as photo:
        cv2.imwrite(photo.name, PHOTO[..., ::-1])
        command = [BUILD / "tests/bench/bench-kernels", device, photo.name, pattern]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
    yield from map(json.loads, finished.stdout.splitlines())
    if finished.returncode != 0:
        yield finished.stderr or "bench-kernels crashed"


def is_alike(theirs, ours, frame):
    """Peers round and resample in their own ways, so only the mean error counts."""
    is_tensor = ours.dtype == np.float32
    some = np.s_[:] if is_tensor else np.s_[::7]
    error = abs(theirs.reshape(ours.shape)[some] - ours[some].astype(np.float32)).mean()
    return error < (4 / 255 / max(STD) if is_tensor else frame.max_level / 255)


def microseconds(peer, way, ring):
    """The median of nine calls, or of as few as three slow ones."""
    seconds, deadline = [], time.monotonic() + 0.5
    for planes in itertools.islice(itertools.cycle(ring), 1, 10):
        seconds.append(peer.seconds(partial(way, planes)))
        if len(seconds) >= 3 and time.monotonic() > deadline:
            break
    return 1e6 * statistics.median(seconds)


def peer_rows(peer_type, ring_bytes, pattern):
    for format, (width, height) in itertools.product(FORMATS, SIZES):
        scene = {"format": format, "size": f"{width}x{height}", "content": "photo"}
        titles = {name: "/".join([name, *scene.values()]) for name in CASES}
        names = [
            name
            for name, case in CASES.items()
            if re.search(pattern, titles[name]) and hasattr(peer_type, case.form)
        ]
        if not names:
            continue
        frame = photo_frame(format, width, height)
        peer = peer_type(frame)
        ring = [peer.load(frame.planes) for _ in range(ring_bytes // frame.data.size + 1)]
        for name in names:
            case = CASES[name]
            ours = case.our_result(frame)
            ways = getattr(peer, case.form)(**case.settings(width, height))
            pairs = (
                pair for way in ways for pair in zip(peer.unload(way(ring[0])), ours, strict=True)
            )
            if not all(is_alike(*pair, frame) for pair in pairs):
                yield f"{peer_type.__name__}'s {titles[name]} differs from ours"
            elif ways:
                yield {
                    "operation": name,
                    **scene,
                    "us": min(microseconds(peer, way, ring) for way in ways),
                }


def opencv(pattern):
    cv2.setNumThreads(THREADS)
    return peer_rows(OpenCv, 16 << 20, pattern)


def through_elements(_pattern):
    yield from elements.measure_cpu()
    if has_gpu():
        yield from elements.measure_gpu()


def has_torch_gpu():
    return has_gpu() and torch.cuda.is_available()


def has_cvcuda():
    return has_torch_gpu() and importlib.util.find_spec("cvcuda") is not None


PARTS = {
    "gpu": lambda pattern: kernels("gpu", pattern) if has_gpu() else [],
    "streams": lambda _: streams.measure() if has_torch_gpu() else [],
    "startup": lambda _: startup.measure() if has_torch_gpu() else [],
    "detection": lambda _: detection.measure() if has_torch_gpu() else [],
    "counting": lambda _: counting.measure() if has_torch_gpu() else [],
    "watching": lambda _: watching.measure() if has_torch_gpu() else [],
    "fleet": lambda _: fleet.measure() if has_torch_gpu() else [],
    "cameras": lambda _: cameras.measure() if has_torch_gpu() else [],
    "tensors": lambda pattern: tensors.measure(pattern) if has_torch_gpu() else [],
    "batch": lambda pattern: tensors.measure_batch(pattern) if has_cvcuda() else [],
    "user_kernels": lambda pattern: user_kernels.measure(pattern, has_torch_gpu()),
    "elements": through_elements,
    "tracking": lambda _: tracking.measure(),
    "cpu": lambda pattern: kernels("cpu", pattern),
    "opencv": opencv,
    "torch": lambda pattern: peer_rows(Torch, 128 << 20, pattern) if has_torch_gpu() else [],
    "torch_fft": lambda pattern: peer_rows(TorchFft, 0, pattern) if has_torch_gpu() else [],
    "cvcuda": lambda pattern: peer_rows(CvCuda, 0, pattern) if has_cvcuda() else [],
}
