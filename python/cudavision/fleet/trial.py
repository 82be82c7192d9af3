"""Finds the camera that crashes its worker.

A file is tried alone until it ends, but a camera has no end. So the suspects start in groups, one
after another, on a worker that has nothing else. A group that crashes it is split.
"""

from collections import deque
from collections.abc import Mapping

from cudavision.fleet.sources import Source

LEAST_TURN_SECONDS = 3
# About how long all turns together may take. More groups need fewer crashes, but wait longer.
ROUND_SECONDS = 60
# A crash that takes longer than this is not worth the others' wait.
QUICK_SECONDS = 120


class Trial:
    """Of one worker's suspects."""

    def __init__(self) -> None:
        self.waiting: deque[list[Source]] = deque()
        self.newest: list[Source] = []
        self.turn_seconds = 0.0
        self.culprit: Source | None = None  # unless it was the worker's node or GPU that failed

    def plan(self, suspects: Mapping[Source, float], had_files: bool) -> None:
        """After a loss. `suspects` tells for how many seconds each had run."""
        blamed = [camera for camera in self.newest if camera in suspects] or [*suspects]
        others = [camera for camera in suspects if camera not in blamed] + self.dismiss()
        seconds = max((suspects[camera] for camera in blamed), default=0)
        if seconds > QUICK_SECONDS:
            self.turn_seconds, groups = 0, [blamed + others]
        else:
            self.turn_seconds = max(2 * seconds, LEAST_TURN_SECONDS)
            # If a file did it, one turn clears them all.
            count = 1 if had_files else max(int(ROUND_SECONDS / self.turn_seconds), 2)
            groups = [*(blamed[first::count] for first in range(count)), others]
        self.waiting.extend(filter(None, groups))

    def next_group(self) -> list[Source]:
        """It is empty when all have had their turn."""
        self.newest = self.waiting.popleft() if self.waiting else []
        return self.newest

    def dismiss(self) -> list[Source]:
        """Returns those that do not run."""
        cameras = [camera for group in self.waiting for camera in group]
        cameras += filter(None, [self.culprit])
        self.waiting.clear()
        self.newest, self.culprit = [], None
        return cameras
