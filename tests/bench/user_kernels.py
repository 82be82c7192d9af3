"""Users' kernels at 4K beside a copy and CV-CUDA, and the time that one takes to start."""

import importlib.util
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from unittest import mock

import torch

from cudavision._user_kernel import Program, Source
from support.cases import assert_within_one_level
from support.frames import Frame
from support.user_kernels import GALLERY, returning, seen, stored

WIDTH, HEIGHT = 3840, 2160
RING_BYTES, ROUNDS = 256 << 20, 7
POINTWISE = {
    "gain": returning("in.at(x, y) * gain", "PARAM(gain, 1.2);"),
    "gamma": returning("pow(in.at(x, y), gamma)", "PARAM(gamma, 0.8);"),
    **{name: (GALLERY / f"{name}.cu").read_text() for name in ["vignette", "chroma_key"]},
}
OTHERS = {
    name: (GALLERY / f"{name}.cu").read_text()
    for name in ["median", "unsharp", "bilateral", "zoom_ball"]
}
MOST_COPIES = {"RGBA": 1.3, "NV12": 2}
# It has its context before the clock starts, as an element has.
START_IN_A_NEW_PROCESS = """
import ctypes, sys, time
from cudavision._user_kernel import Program, Source
generation = int(sys.argv[2]) or None
if generation:
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    driver.cuCtxSetCurrent(context)
start = time.perf_counter()
program = Program(Source("median", sys.argv[1]), "RGBA", 1, generation)
print(time.perf_counter() - start, program.was_cached)
"""


def row(name, value, unit, most=None, least=None):
    return {"name": name, "value": value, "unit": unit, "most": most, "least": least}


class Ring:
    """Frames of noise, and as many for results. They are far more than the GPU's cache holds."""

    def __init__(self, format):
        self.format = format
        self.rows, self.pitch = (
            (HEIGHT, 4 * WIDTH) if format == "RGBA" else (HEIGHT * 3 // 2, WIDTH)
        )
        shape = RING_BYTES // (self.rows * self.pitch) + 1, self.rows, self.pitch
        self.inputs = torch.randint(256, shape, dtype=torch.uint8, device="cuda")
        self.outputs = torch.zeros_like(self.inputs)

    def planes(self, frame):
        return [(frame.data_ptr() + row * self.pitch, self.pitch, 0) for row in (0, HEIGHT)]

    def running(self, program):
        def run(source, target):
            stream = torch.cuda.current_stream().cuda_stream
            program.run((1, HEIGHT, WIDTH), self.planes(source), self.planes(target), {}, 2, stream)

        return run

    def corner(self, frame):
        rows = frame.cpu().numpy()
        if self.format == "RGBA":
            return Frame.of("RGBA", [rows.reshape(HEIGHT, WIDTH, 4)[-64:, -64:]])
        return Frame.of("NV12", [rows[HEIGHT - 64 : HEIGHT, -64:], rows[-32:, -64:]])

    def microseconds(self, work):
        """A round of single frames is replayed as a graph, which leaves out the host's time."""
        work(self.inputs[0], self.outputs[0])
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            for source, target in zip(self.inputs, self.outputs, strict=True):
                work(source, target)
            graph.capture_end()
        return self.microseconds_of_round(graph.replay)

    def microseconds_of_round(self, run_round):
        times = []
        for _ in range(ROUNDS):
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            run_round()  # hides the timed one's launch
            start.record()
            run_round()
            stop.record()
            stop.synchronize()
            times.append(1e3 * start.elapsed_time(stop) / len(self.inputs))
        return statistics.median(times)

    def copy_microseconds(self):
        """The faster of the driver's copy and a kernel that moves as many bytes."""
        return min(
            self.microseconds(lambda source, target: target.copy_(source)),
            self.microseconds(
                lambda source, target: torch.neg(
                    source.view(torch.int32), out=target.view(torch.int32)
                )
            ),
        )


def cvcuda_median(ring, ours):
    """It takes the whole ring as one batch. The outputs have our median, which took `ours`."""
    import cvcuda

    theirs = torch.zeros_like(ring.inputs)
    target, source = (
        cvcuda.as_tensor(frames.view(-1, HEIGHT, WIDTH, 4), "NHWC")
        for frames in (theirs, ring.inputs)
    )
    own_stream = torch.cuda.Stream()
    stream = cvcuda.as_stream(own_stream.cuda_stream)
    torch.cuda.synchronize()
    with torch.cuda.stream(own_stream):
        spent = ring.microseconds_of_round(
            lambda: cvcuda.median_blur_into(target, source, (3, 3), stream=stream)
        )
    if not torch.equal(theirs[:, 1:-1, 4:-4], ring.outputs[:, 1:-1, 4:-4]):
        yield "CV-CUDA's median differs from ours"
    yield row("CV-CUDA's median, RGBA", spent, "µs")
    yield row("median, RGBA", spent / ours, "times CV-CUDA's speed", least=2)


def timed_program(name, text, format, generation):
    start = time.perf_counter()
    program = Program(Source(name, text), format, 1, generation)
    return program, time.perf_counter() - start


def start_from_the_cache(generation, device):
    command = [sys.executable, "-c", START_IN_A_NEW_PROCESS, OTHERS["median"], str(generation or 0)]
    # The first run fills the cache, as a process without PyTorch may find another NVRTC.
    for _ in range(2):
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds, was_cached = printed.split()
    assert was_cached == "True"
    return row(
        f"median from the cache in a new process, {device}", 1e3 * float(seconds), "ms", most=50
    )


def measure_gpu(pattern):
    major, minor = torch.cuda.get_device_capability()
    generation, compilations = 10 * major + minor, {}
    for format, most_copies in MOST_COPIES.items():
        ring = Ring(format)
        copy = ring.copy_microseconds()
        yield row(f"A copy, {format}", copy, "µs")
        for name, text in (POINTWISE | OTHERS).items():
            title = f"{name}, {format}"
            if name != "median" and not re.search(pattern, f"{name}/{format}"):
                continue
            program, compilations[title] = timed_program(name, text, format, generation)
            spent = ring.microseconds(ring.running(program))
            yield row(title, spent, "µs")
            yield row(title, spent / copy, "copies", most_copies if name in POINTWISE else None)
            if name == "gain":
                source, result = ring.corner(ring.inputs[-1]), ring.corner(ring.outputs[-1])
                assert_within_one_level(result.planes, stored(1.2 * seen(source), source))
            if title == "median, RGBA" and importlib.util.find_spec("cvcuda"):
                try:
                    yield from cvcuda_median(ring, spent)
                except Exception as error:  # our own figures are still worth having
                    yield f"CV-CUDA's median failed: {error!r}"
    slowest = max(compilations, key=compilations.get)
    yield row("The median compilation, GPU", statistics.median(compilations.values()), "s")
    yield row(f"The slowest compilation, GPU ({slowest})", compilations[slowest], "s", most=1.5)

    start = time.perf_counter()
    program, _ = timed_program("median", OTHERS["median"], ring.format, generation)
    ring.running(program)(ring.inputs[0], ring.outputs[0])
    torch.cuda.synchronize()
    spent = 1e3 * (time.perf_counter() - start)
    yield row("median from the cache to its first frame's end, GPU", spent, "ms", most=50)
    yield start_from_the_cache(generation, "GPU")


def measure(pattern, has_gpu):
    """The median is timed whatever the pattern is, as the figures for the cache need it."""
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, CUDAVISION_CACHE=empty),
    ):
        if has_gpu:
            yield from measure_gpu(pattern)
        _, seconds = timed_program("median", OTHERS["median"], "RGBA", None)
        yield row("Compiling median, CPU", seconds, "s", most=1.5)
        yield start_from_the_cache(None, "CPU")
