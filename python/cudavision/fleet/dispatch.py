"""Sources wait in a queue, a worker with room takes the next, and a lost worker's go back.

Where workers run, and when they start again, is up to Ray.
"""

import asyncio
import signal
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cudavision.errors import CudavisionError
from cudavision.fleet.progress import Progress
from cudavision.fleet.sources import Source

# A file may be what kills its worker, so its last attempt has no other file beside it.
MOST_ATTEMPTS = 3
CAMERA_RETRY_SECONDS = 5
# How long the first worker waits for the others, so that it does not take all the cameras.
GATHERING_SECONDS = 30
HUNG_SECONDS = 60
STOPPING_SECONDS = 5


@dataclass(frozen=True)
class Limits:
    """How many a worker runs at once."""

    cameras: int
    files: int


class Dispatcher:
    def __init__(
        self, ray: Any, workers: list[Any], job: Any, limits: Limits, progress: Progress
    ) -> None:
        """`job` is the object in Ray's store that a worker starts from."""
        self.ray, self.workers, self.job = ray, workers, job
        self.limits, self.progress = limits, progress
        self.cameras: asyncio.Queue[Source] = asyncio.Queue()
        self.files: asyncio.Queue[Source] = asyncio.Queue()
        self.attempts: Counter[Source] = Counter()
        self.up: list[Any] = []
        self.why_given_up: list[str] = []
        self.is_over = asyncio.Event()

    async def run(self, sources: Sequence[Source]) -> None:
        """Until the last file's end, or with cameras until a signal."""
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.is_over.set)
        async with asyncio.TaskGroup() as group:
            chores = [*map(self.employ, self.workers), self.hand_out(sources), self.show_progress()]
            tasks = [*map(group.create_task, chores)]
            await self.is_over.wait()
            for task in tasks:
                task.cancel()
        stopping = [worker.stop.remote() for worker in self.up]
        self.ray.wait(stopping, num_returns=len(stopping), timeout=STOPPING_SECONDS)
        if len(self.why_given_up) == len(self.workers):
            raise CudavisionError(self.why_given_up[-1])

    async def show_progress(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.progress.show(len(self.up), len(self.workers))

    async def hand_out(self, sources: Sequence[Source]) -> None:
        pause, waited = 0.1, 0.0
        while (
            len(self.up) + len(self.why_given_up) < len(self.workers) and waited < GATHERING_SECONDS
        ):
            await asyncio.sleep(pause)
            waited += pause * bool(self.up)
        for source in sources:
            self.queue_of(source).put_nowait(source)

    def queue_of(self, source: Source) -> asyncio.Queue[Source]:
        return self.cameras if source.is_camera else self.files

    async def employ(self, worker: Any) -> None:
        while not (problem := await self.start(worker)):
            held: set[Source] = set()
            self.up.append(worker)
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self.listen(worker))
                    group.create_task(self.feed(worker, self.cameras, self.limits.cameras, held))
                    group.create_task(self.feed(worker, self.files, self.limits.files, held))
            except* self.ray.exceptions.RayError:
                self.progress.say(f"A worker was lost. Others take over its {len(held)} sources.")
            self.up.remove(worker)
            for source in held:
                if self.attempts[source] < MOST_ATTEMPTS:
                    self.queue_of(source).put_nowait(source)
                else:
                    self.settle(source, f"Its worker was lost {MOST_ATTEMPTS} times.")
        self.ray.kill(worker)
        if problem not in self.why_given_up and len(self.why_given_up) + 1 < len(self.workers):
            self.progress.say(f"A worker cannot start: {problem}")
        self.why_given_up.append(problem)
        if len(self.why_given_up) == len(self.workers):
            self.is_over.set()

    async def start(self, worker: Any) -> str | None:
        for _ in range(MOST_ATTEMPTS):
            try:
                await worker.exists.options(max_task_retries=-1).remote()
                problem: str | None = await worker.start.remote(self.job)
            except self.ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                problem = f"The worker's process fails as it starts ({cause})."
            else:
                break
        return problem

    async def listen(self, worker: Any) -> None:
        while True:
            try:
                self.progress.add(await asyncio.wait_for(worker.report.remote(), HUNG_SECONDS))
            except TimeoutError:
                self.ray.kill(worker, no_restart=False)
            await asyncio.sleep(1)

    async def feed(
        self, worker: Any, queue: asyncio.Queue[Source], most: int, held: set[Source]
    ) -> None:
        room = asyncio.Semaphore(most)

        async def run(source: Source, places: int) -> None:
            self.attempts[source] += not source.is_camera
            problem = await worker.run.remote(source)
            held.remove(source)
            self.settle(source, problem)
            for _ in range(places):
                room.release()

        async with asyncio.TaskGroup() as group:
            while await room.acquire():
                source = await queue.get()
                held.add(source)
                places = most if self.attempts[source] == MOST_ATTEMPTS - 1 else 1
                for _ in range(places - 1):
                    await room.acquire()
                group.create_task(run(source, places))
                await asyncio.sleep(0)  # the other workers' turn

    def settle(self, source: Source, problem: str | None) -> None:
        if problem:
            self.progress.fail(source, problem)
        if source.is_camera:
            loop = asyncio.get_running_loop()
            loop.call_later(CAMERA_RETRY_SECONDS, self.cameras.put_nowait, source)
            return
        self.progress.finished += not problem
        if not self.progress.cameras and not self.progress.files_left:
            self.is_over.set()
