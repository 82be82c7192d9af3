"""CUPTI's record of what a launch line copies and calls."""

import re
from collections import Counter, defaultdict

from support.commands import gst_launch, run
from support.machine import BUILD

WARM_UP = 20
FORBIDDEN_CALLS = re.compile(r"Alloc|Malloc|Free|CtxSynchronize|DeviceSynchronize")


class Trace:
    """What a launch line does between its 20th frame and its last, which Sobel's kernel marks.

    A list stands for a command of its own.
    """

    def __init__(self, line, folder):
        log = folder / "trace.txt"
        env = {
            "CUDA_INJECTION64_PATH": str(BUILD / "tests/harness/cuda-trace.inject"),
            "CUDAVISION_TRACE": str(log),
        }
        is_command = isinstance(line, list)
        self.launched = run(*line, env=env) if is_command else gst_launch(line, env=env)
        assert self.launched.returncode == 0, self.launched.stderr
        assert is_command or "Got EOS" in self.launched.stdout
        records = [line.split(maxsplit=2) for line in log.read_text().splitlines()]
        marks = sorted(int(time) for time, _, what in records if "sobel_kernel" in what)
        self.all_frames = len(marks)
        self.frames = len(marks) - 1 - WARM_UP
        self.seen = defaultdict(Counter)
        for time, kind, what in records:
            if marks[WARM_UP] <= int(time) < marks[-1]:
                self.seen[kind][int(what) if what.isdigit() else what] += 1
        for direction in ["upload", "download"]:
            sizes = self.seen[direction]
            print(
                f"{direction}: {self.bytes_a_frame(direction):.0f} bytes a frame, at most "
                f"{max(sizes, default=0)} at once, {sizes.total() / self.frames:.2f} copies"
            )

    def bytes_a_frame(self, direction):
        return sum(size * count for size, count in self.seen[direction].items()) / self.frames

    def assert_no_frame_crosses(self, frame_bytes):
        """Scores and compressed streams do cross. The smallest plane is a third of a frame."""
        for direction in ["upload", "download"]:
            assert max(self.seen[direction], default=0) < frame_bytes / 3, "a frame crossed"
            assert self.bytes_a_frame(direction) < frame_bytes / 3, "a frame crossed"

    def forbidden_calls(self):
        return {name: n for name, n in self.seen["call"].items() if FORBIDDEN_CALLS.search(name)}
