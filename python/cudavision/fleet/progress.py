"""How far a fleet has come, and what has gone wrong."""

import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from cudavision.fleet.sources import Source
from cudavision.fleet.streams import Activity

# Over these, the speed is averaged, and a camera without a frame counts as silent.
RECENT_SECONDS = 5


class Progress:
    def __init__(self, sources: Sequence[Source], skipped: int) -> None:
        self.cameras = [source for source in sources if source.is_camera]
        self.files = len(sources) - len(self.cameras)
        self.skipped = skipped
        self.finished = self.failed_files = 0
        self.failures: dict[Source, str] = {}
        self.last_seen: dict[Source, float] = {}
        self.frames = 0
        self.history = deque([(time.monotonic(), 0)], maxlen=RECENT_SECONDS + 1)
        # Later, these two names stand for Ray's log.
        self.output, self.errors = sys.stdout, sys.stderr
        self.on_terminal = sys.stdout.isatty()
        self.next_line = 0.0

    @property
    def files_left(self) -> int:
        return self.files - self.finished - self.failed_files

    def tell(self, text: str, end: str = "\n") -> None:
        # The cameras go on even if the log's disk is full, or its reader has gone.
        with suppress(OSError):
            print(text, end=end, file=self.output, flush=True)

    def say(self, text: str) -> None:
        self.tell("\x1b[K" * self.on_terminal, end="")
        with suppress(OSError):
            print(text, file=self.errors, flush=True)

    def fail(self, source: Source, problem: str) -> None:
        if self.failures.get(source) != problem:
            name = (
                ""
                if "/" in source.stream_id and source.stream_id in problem
                else f"{source.stream_id}: "
            )
            self.say(f"Failed: {name}{problem}")
        self.failures[source] = problem
        self.failed_files += not source.is_camera

    def add(self, activity: Activity) -> None:
        for source, new, _ in activity.counts:
            self.frames += new["frames"]
            if new["frames"] and source.is_camera:
                self.last_seen[source] = time.monotonic()
        for warning in activity.warnings:
            self.say(f"Warning: {warning}")

    def show(self, workers_up: int, workers: int, cameras_waiting: int) -> None:
        """To be called once a second."""
        now = time.monotonic()
        self.history.append((now, self.frames))
        if not self.on_terminal and now < self.next_line:
            return
        self.next_line = now + RECENT_SECONDS
        then, frames_then = self.history[0]
        live = sum(now - seen < RECENT_SECONDS for seen in self.last_seen.values())
        parts = [f"{self.finished}/{self.files} files"] * bool(self.files)
        parts += [f"{len(self.failures)} failed"] * bool(self.failures)
        parts += [f"{live}/{len(self.cameras)} cameras"] * bool(self.cameras)
        parts += [f"{cameras_waiting} waiting for a worker"] * bool(cameras_waiting)
        parts += [f"{workers_up}/{workers} workers"]
        parts += [f"{(self.frames - frames_then) / (now - then):,.0f} frames/s"]
        self.tell(", ".join(parts), end="\x1b[K\r" if self.on_terminal else "\n")

    def finish(self) -> int:
        """Sums up, and returns how many sources have failed."""
        for camera in self.cameras:
            if camera not in self.last_seen and camera not in self.failures:
                self.fail(camera, "It never gave a frame.")
        if self.on_terminal:
            print(end="\x1b[K")
        if self.files or self.skipped:
            left = f", {self.files_left} unfinished" * bool(self.files_left)
            print(
                f"Files: {self.finished} finished, {self.skipped} skipped as finished before, "
                f"{self.failed_files} failed{left}"
            )
        if self.cameras:
            failed = len(self.failures) - self.failed_files
            print(f"Cameras: {len(self.cameras) - failed} gave results, {failed} failed")
        return len(self.failures)
