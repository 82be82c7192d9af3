"""Where to hide an object on the frames on which the detector has not seen it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from cudavision.pipeline import SECOND

# The time over which an object's speed is measured.
SPEED_SPAN = SECOND // 2
# Out of sight, a box grows on each side by this share of its size in a second, up to a limit.
DOUBT_RATE, MOST_DOUBT = 1.0, 0.25


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        return max(self.right - self.left, 0) * max(self.bottom - self.top, 0)

    def joined(self, other: "Box") -> "Box":
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def overlap(self, other: "Box") -> float:
        """The area that both cover, as a share of the rectangle around them."""
        shared = Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return shared.area / (self.joined(other).area or 1)

    def moved(self, across: float, down: float) -> "Box":
        return Box(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def widened(self, share: float) -> "Box":
        across, down = share * (self.right - self.left), share * (self.bottom - self.top)
        return Box(self.left - across, self.top - down, self.right + across, self.bottom + down)


class Sighting(NamedTuple):
    frame: int
    box: Box


def doubt_after(nanoseconds: int) -> float:
    return min(DOUBT_RATE * nanoseconds / SECOND, MOST_DOUBT)


def cover_of(
    track: Sequence[Sighting], times: Sequence[int], hold: int, margin: float
) -> Iterator[Sighting]:
    """The boxes that hide one object. `times` has each frame's position, and `hold` is the time
    for which the object is hidden before its first sighting and after its last."""
    track = [Sighting(frame, box.widened(margin)) for frame, box in track]
    yield from track
    for before, after in pairwise(track):
        # Nothing tells when it moved from one place to the other.
        for frame in range(before.frame + 1, after.frame):
            unseen = min(times[frame] - times[before.frame], times[after.frame] - times[frame])
            doubt = doubt_after(unseen)
            yield Sighting(frame, before.box.widened(doubt).joined(after.box.widened(doubt)))
    first, last = track[0].frame, track[-1].frame
    # At a low frame rate, the next frame is covered although it is further away.
    least = int(hold > 0)
    start = min(bisect_left(times, times[first] - hold), max(first - least, 0))
    stop = max(bisect_right(times, times[last] + hold), min(last + 1 + least, len(times)))
    yield from beyond(track, range(start, first), times)
    yield from beyond(track[::-1], range(last + 1, stop), times)


def beyond(track: Sequence[Sighting], frames: range, times: Sequence[int]) -> Iterator[Sighting]:
    """Past the sighting that `track` begins with, the object may stand still or keep its speed."""
    end = inner = track[0]
    for inner in track:
        if abs(times[inner.frame] - times[end.frame]) >= SPEED_SPAN:
            break
    span = abs(times[inner.frame] - times[end.frame])
    across = (end.box.left + end.box.right - inner.box.left - inner.box.right) / 2
    down = (end.box.top + end.box.bottom - inner.box.top - inner.box.bottom) / 2
    for frame in frames:
        unseen = abs(times[frame] - times[end.frame])
        steps = unseen / span if span else 0
        here = end.box.widened(doubt_after(unseen))
        yield Sighting(frame, here.joined(here.moved(across * steps, down * steps)))
