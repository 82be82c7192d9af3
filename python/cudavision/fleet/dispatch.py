"""Sources wait in a queue, a worker with room takes the next, and a lost worker's go back.

Cameras move on to a worker that has far fewer. Where workers run, and when they start again, is
up to Ray.
"""

import asyncio
import logging
import signal
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cudavision.errors import CudavisionError
from cudavision.fleet.progress import Progress
from cudavision.fleet.sources import Source
from cudavision.fleet.spreading import Held, Post, Probation, moves
from cudavision.fleet.trial import QUICK_SECONDS, Trial

# A source may be what kills its worker, so its last attempt has no other of its kind beside it.
MOST_ATTEMPTS = 3
# A camera that has run for so long is no longer suspected of earlier losses.
STEADY_SECONDS = 3600
# How long suspects wait for their worker. If its node is gone, they are not to blame.
RETURN_SECONDS = 30
CAMERA_RETRY_SECONDS = 5
# How long the first worker waits for the others, so that it does not take all the cameras.
GATHERING_SECONDS = 30
HUNG_SECONDS = 60
STARTING_SECONDS = 600
RESTART_SECONDS = 1
RESTART_PAUSE_SECONDS = 30
STOPPING_SECONDS = 10


@dataclass(frozen=True)
class Limits:
    """How many a worker runs at once."""

    cameras: int
    files: int


def cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # Ray's texts end with the cause.
    return str(error).strip().rpartition("\n")[2][:300].rstrip(".") or "It does not answer"


class Dispatcher:
    def __init__(
        self, ray: Any, workers: list[Any], job: Any, limits: Limits, progress: Progress
    ) -> None:
        """`job` is the object in Ray's store that a worker starts from."""
        self.ray, self.workers, self.job = ray, workers, job
        self.limits, self.progress = limits, progress
        self.cameras: asyncio.Queue[Source] = asyncio.Queue()
        self.files: asyncio.Queue[Source] = asyncio.Queue()
        self.attempts: Counter[Source] = Counter()  # of files
        self.losses: Counter[Source] = Counter()  # of cameras
        self.cameras_left = len(progress.cameras)
        self.up: list[Any] = []
        self.posts: list[Post] = []  # of those that are up, and are trying no suspects
        self.why_given_up: list[str] = []
        self.is_over = asyncio.Event()

    async def run(self, sources: Sequence[Source]) -> None:
        """Until the last file's end, or with cameras until a signal."""
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.is_over.set)
        async with asyncio.TaskGroup() as group:
            chores = [*map(self.employ, self.workers), self.hand_out(sources), self.show_progress()]
            tasks = [*map(group.create_task, [*chores, self.spread()])]
            await self.is_over.wait()
            for task in tasks:
                task.cancel()
        if len(self.why_given_up) == len(self.workers):
            raise CudavisionError(self.why_given_up[-1])
        await asyncio.gather(*map(self.stop, self.up))
        while not self.cameras.empty():
            camera = self.cameras.get_nowait()
            self.progress.fail(camera, "It was waiting for a worker with room.")

    async def stop(self, worker: Any) -> None:
        with suppress(TimeoutError, self.ray.exceptions.RayError):
            self.progress.add(await asyncio.wait_for(worker.stop.remote(), STOPPING_SECONDS))

    async def show_progress(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.progress.show(len(self.up), len(self.workers), self.cameras.qsize())

    async def hand_out(self, sources: Sequence[Source]) -> None:
        while not self.up:
            await asyncio.sleep(0.1)
        deadline = time.monotonic() + GATHERING_SECONDS
        while (
            len(self.up) + len(self.why_given_up) < len(self.workers)
            and time.monotonic() < deadline
        ):
            await asyncio.sleep(0.1)
        for source in sources:
            self.queue_of(source).put_nowait(source)

    async def spread(self) -> None:
        while True:
            await asyncio.sleep(1)
            chosen = [*moves(self.posts, time.monotonic(), self.least_suspected)]
            for camera, origin, target in chosen:
                origin.leaving[camera] = target
            await asyncio.gather(*(self.release(camera, origin) for camera, origin, _ in chosen))

    def least_suspected(self, cameras: Held) -> Source | None:
        """A suspect stays. One that has lost a worker would become one if the next fails."""
        steady = time.monotonic() - STEADY_SECONDS
        losses = {each: self.losses[each] * (since > steady) for each, since in cameras.items()}
        camera = min(losses, key=losses.__getitem__)
        return camera if losses[camera] < MOST_ATTEMPTS - 1 else None

    async def release(self, camera: Source, origin: Post) -> None:
        """`play` hands it over once it has ended, so that it never runs twice."""
        with suppress(TimeoutError, self.ray.exceptions.RayError):
            await asyncio.wait_for(origin.worker.release.remote(camera), STOPPING_SECONDS)

    def queue_of(self, source: Source) -> asyncio.Queue[Source]:
        return self.cameras if source.is_camera else self.files

    async def employ(self, worker: Any) -> None:
        trial, probation = Trial(), Probation()
        try:
            problem = await self.start(worker)
            while not problem:
                since = time.monotonic()
                held = await self.serve_until_lost(Post(worker, since + probation.seconds), trial)
                probation.note_loss(time.monotonic() - since)
                if self.is_over.is_set():
                    return  # a task group that fails as it is cancelled drops the cancellation
                self.take_back(held, trial)
                problem = await self.restart(worker, trial)
                self.convict(trial)
        finally:
            self.dismiss(trial)
        self.ray.kill(worker)
        if problem not in self.why_given_up and len(self.why_given_up) + 1 < len(self.workers):
            self.progress.say(f"A worker cannot start: {problem}")
        self.why_given_up.append(problem)
        if len(self.why_given_up) == len(self.workers):
            self.is_over.set()

    async def serve_until_lost(self, post: Post, trial: Trial) -> Held:
        worker, held = post.worker, post.held
        cameras, files = map(asyncio.Semaphore, (self.limits.cameras, self.limits.files))
        self.up.append(worker)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self.listen(worker))
                while suspects := trial.next_group():
                    for camera in suspects:
                        held[camera] = time.monotonic()
                        await cameras.acquire()
                        group.create_task(self.play(post, camera, cameras))
                    await asyncio.sleep(trial.turn_seconds)
                group.create_task(self.feed(post, self.cameras, cameras))
                group.create_task(self.feed(post, self.files, files))
                group.create_task(self.admit(post, cameras))
                self.posts.append(post)
        except* (self.ray.exceptions.RayError, TimeoutError) as errors:
            logging.getLogger(__name__).error("A worker was lost.", exc_info=errors.exceptions[0])
            self.progress.say(f"A worker was lost, with {len(held)} sources ({cause_of(errors)}).")
        # It may live on, and its cameras must not run twice.
        self.ray.kill(worker, no_restart=False)
        self.up.remove(worker)
        self.posts = [each for each in self.posts if each is not post]
        while not post.arrivals.empty():
            self.cameras.put_nowait(post.arrivals.get_nowait())
        return held

    def take_back(self, held: Held, trial: Trial) -> None:
        """A camera that has lost two workers stays with this one, so that it harms no third."""
        suspects, culprit = {}, None
        for source, since in held.items():
            seconds = time.monotonic() - since
            if source.is_camera:
                self.losses[source] = 1 + self.losses[source] * (seconds < STEADY_SECONDS)
            is_proven = len(held) == 1 and seconds < QUICK_SECONDS
            if self.attempts[source] >= MOST_ATTEMPTS:
                self.settle(source, f"Its worker was lost {MOST_ATTEMPTS} times.")
            elif self.losses[source] >= MOST_ATTEMPTS and is_proven:
                culprit = source
            elif self.losses[source] >= MOST_ATTEMPTS - 1:
                suspects[source] = seconds
            else:
                self.queue_of(source).put_nowait(source)
        trial.plan(suspects, had_files=not all(source.is_camera for source in held))
        trial.culprit = culprit

    def convict(self, trial: Trial) -> None:
        if trial.culprit:
            self.progress.fail(trial.culprit, "It crashes its worker, and is not tried again.")
            trial.culprit = None
            self.cameras_left -= 1
            self.end_if_done()

    def dismiss(self, trial: Trial) -> None:
        for camera in trial.dismiss():
            self.cameras.put_nowait(camera)

    async def restart(self, worker: Any, trial: Trial) -> str | None:
        await asyncio.sleep(RESTART_SECONDS)
        try:
            await asyncio.wait_for(self.wait_for_process(worker), RETURN_SECONDS)
        except (self.ray.exceptions.RayError, TimeoutError):
            self.dismiss(trial)
        # It has started before, so what stops it now may pass.
        for attempt in range(MOST_ATTEMPTS):
            await asyncio.sleep(attempt * RESTART_PAUSE_SECONDS)
            if not (problem := await self.start(worker)):
                break
            self.dismiss(trial)
        return problem

    async def start(self, worker: Any) -> str | None:
        for _ in range(MOST_ATTEMPTS):
            try:
                await self.wait_for_process(worker)
                starting = worker.start.remote(self.job)
                problem: str | None = await asyncio.wait_for(starting, STARTING_SECONDS)
            except (self.ray.exceptions.RayError, TimeoutError) as error:
                logging.getLogger(__name__).exception("A worker fails as it starts.")
                problem = f"The worker's process fails as it starts ({cause_of(error)})."
                self.ray.kill(worker, no_restart=False)
            else:
                break
        return problem

    async def wait_for_process(self, worker: Any) -> None:
        """Ray can retry a call by itself, but would print a line each time."""
        while True:
            with suppress(self.ray.exceptions.ActorUnavailableError):
                await worker.exists.remote()
                return
            await asyncio.sleep(1)

    async def listen(self, worker: Any) -> None:
        while True:
            self.progress.add(await asyncio.wait_for(worker.report.remote(), HUNG_SECONDS))
            await asyncio.sleep(1)

    async def feed(self, post: Post, queue: asyncio.Queue[Source], room: asyncio.Semaphore) -> None:
        async with asyncio.TaskGroup() as group:
            while await room.acquire():
                source = await queue.get()
                post.held[source] = time.monotonic()
                places = self.limits.files if self.attempts[source] == MOST_ATTEMPTS - 1 else 1
                for _ in range(places - 1):
                    await room.acquire()
                group.create_task(self.play(post, source, room, places))
                await asyncio.sleep(0)  # the other workers' turn

    async def admit(self, post: Post, room: asyncio.Semaphore) -> None:
        """Starts the cameras that move here."""
        async with asyncio.TaskGroup() as group:
            while camera := await post.arrivals.get():
                if room.locked():  # it has filled up since
                    self.cameras.put_nowait(camera)
                    continue
                post.held[camera] = time.monotonic()
                await room.acquire()
                group.create_task(self.play(post, camera, room))

    async def play(
        self, post: Post, source: Source, room: asyncio.Semaphore, places: int = 1
    ) -> None:
        self.attempts[source] += not source.is_camera
        problem = await post.worker.run.remote(source)
        if time.monotonic() - post.held.pop(source) >= STEADY_SECONDS:
            del self.losses[source]
        target = post.leaving.pop(source, None)
        if target and not problem:
            (target.arrivals if target in self.posts else self.cameras).put_nowait(source)
        else:
            self.settle(source, problem)
        for _ in range(places):
            room.release()

    def settle(self, source: Source, problem: str | None) -> None:
        if problem:
            self.progress.fail(source, problem)
        if source.is_camera:
            loop = asyncio.get_running_loop()
            loop.call_later(CAMERA_RETRY_SECONDS, self.cameras.put_nowait, source)
            return
        self.progress.finished += not problem
        self.end_if_done()

    def end_if_done(self) -> None:
        if not self.cameras_left and not self.progress.files_left:
            self.is_over.set()
