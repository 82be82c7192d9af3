"""Chooses cameras to move from the fullest workers to those that have come back, or come late."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from cudavision.fleet.sources import Source

# A worker is given others' cameras when it has been up for so long, and a camera may move then.
CALM_SECONDS = 20
MOST_CALM_SECONDS = 3600

type Held = dict[Source, float]  # a worker's sources, and since when it has them


@dataclass(eq=False)
class Post:
    """A worker that takes sources, until it is lost."""

    worker: Any
    calm_from: float
    held: Held = field(default_factory=dict)
    arrivals: asyncio.Queue[Source] = field(default_factory=asyncio.Queue)
    leaving: dict[Source, "Post"] = field(default_factory=dict)  # each with where it goes

    def cameras(self, before: float) -> Held:
        return {each: at for each, at in self.held.items() if each.is_camera and at <= before}


class Probation:
    """How long a worker must be up before cameras move to it."""

    def __init__(self) -> None:
        self.seconds: float = CALM_SECONDS
        self.was_lost = False

    def note_loss(self, up_seconds: float) -> None:
        """One that keeps failing must outlast its own record."""
        keeps_failing = self.was_lost and up_seconds < MOST_CALM_SECONDS
        longer = min(2 * max(self.seconds, up_seconds), MOST_CALM_SECONDS)
        self.seconds, self.was_lost = longer if keeps_failing else CALM_SECONDS, True


def moves(
    posts: Sequence[Post], now: float, choose: Callable[[Held], Source | None]
) -> Iterator[tuple[Source, Post, Post]]:
    """Each is a camera, where it is and where it goes. No worker has more than one at a time.

    `choose` takes one of a worker's cameras, if any may move.
    """
    busy = {each for post in posts for target in post.leaving.values() for each in (post, target)}
    idle = [post for post in posts if post not in busy]
    # A camera that keeps failing comes and goes, and is no reason to move another.
    settled = {post: post.cameras(before=now - CALM_SECONDS) for post in idle}
    loads = {post: len(post.cameras(before=now)) for post in idle if post.calm_from <= now}
    emptiest = sorted(loads, key=loads.__getitem__)
    for post in sorted(idle, key=lambda post: -len(settled[post])):
        if not emptiest or len(settled[post]) - loads[emptiest[0]] < 2:
            return
        if camera := choose(settled[post]):
            yield camera, post, emptiest.pop(0)
