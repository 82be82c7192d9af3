"""The Ray actor that runs one GPU's streams."""

import os
import resource
import socket
import string
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from cudavision.errors import CudavisionError
from cudavision.files import as_text
from cudavision.fleet.plan import Plan
from cudavision.fleet.results import Results
from cudavision.fleet.sources import Source
from cudavision.fleet.streams import COUNTERS, Activity, Streams

QUIET_SECONDS = 60


class ShippedFile(NamedTuple):
    """A file of the driver's, which no other node need have."""

    path: str
    content: bytes

    def unpack(self) -> str:
        """Into a file without a name, so that a worker that is killed leaves nothing behind."""
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())  # for as long as the process lives
        path = Path(f"/proc/self/fd/{descriptor}")
        path.write_bytes(self.content)
        return str(path)


@dataclass(frozen=True)
class Job:
    plan: Plan
    files: list[ShippedFile]
    backend: str
    results: Results | None
    working_folder: Path


def tag_of(source: Source) -> str:
    """Ray takes only ASCII. An archive would make a time series of each file."""
    return quote(source.stream_id, safe=string.punctuation + " ") if source.is_camera else "files"


def end_if_unsound(streams: Streams) -> None:
    """It would fail every source that it is given. Ray starts a new process."""
    if not streams.is_stopped and not streams.is_sound():
        print("A worker ends, as its model no longer runs.", flush=True)
        os._exit(1)


class Worker:
    """Ray calls its methods in threads. They return what has gone wrong, as text, or None."""

    def __init__(self) -> None:
        from ray.util import metrics

        # A camera takes about 7 descriptors, and the usual soft limit is 1024.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.streams: Streams | None = None
        self.last_sign_of_life = time.monotonic()
        self.unpacked: dict[str, str] = {}
        tags = ("stream",)
        self.counters = {
            name: metrics.Counter(f"cudavision_{name}", f"A stream's {name}", tags)
            for name in COUNTERS
        }
        self.latency = metrics.Gauge(
            "cudavision_latency_seconds", "From a frame's arrival to its result", tags
        )

    def exists(self) -> None:
        """It returns once Ray has placed or restarted the worker."""

    def start(self, job: Job) -> str | None:
        if self.streams:  # the driver lost touch, and has given its sources to others
            self.streams.close()
        self.results = job.results
        with suppress(OSError):  # only relative paths in the chain need it
            os.chdir(job.working_folder)
        for file in job.files:
            if file.path not in self.unpacked:
                self.unpacked[file.path] = file.unpack()
        try:
            if job.results:
                job.results.check_shared()
            self.streams = Streams(job.plan, job.backend, self.unpacked)
        except CudavisionError as error:
            return self.in_users_terms(str(error))
        return None

    def started(self) -> Streams:
        if not self.streams:  # a call can reach the new process before the driver knows of it
            raise RuntimeError("Its process has been restarted.")
        return self.streams

    def run(self, source: Source) -> str | None:
        streams = self.started()
        if source.path and not os.path.lexists(source.path):
            return f"There is no file {as_text(source.path)} on {socket.gethostname()}."
        try:
            if not self.results:
                streams.run(source, None)
            elif not self.results.is_finished(source):  # by a worker that was lost as it said so
                with self.results.writing(source) as location:
                    streams.run(source, location)
        except (CudavisionError, OSError) as error:
            end_if_unsound(streams)
            return self.in_users_terms(str(error))
        return None

    def release(self, camera: Source) -> None:
        """Makes the camera's `run` return."""
        self.started().release(camera)

    def report(self) -> Activity:
        streams = self.started()
        activity = streams.take_activity()
        if not activity.counts or any(count.new["frames"] for count in activity.counts):
            self.last_sign_of_life = time.monotonic()
        elif time.monotonic() - self.last_sign_of_life > QUIET_SECONDS:
            end_if_unsound(streams)  # all its cameras may be down, or its GPU stuck
            self.last_sign_of_life = time.monotonic()
        activity.warnings = [*map(self.in_users_terms, activity.warnings)]
        for source, new, latency in activity.counts:
            tags = {"stream": tag_of(source)}
            for name, number in new.items():
                self.counters[name].inc(number, tags)
            if source.is_camera:
                self.latency.set(latency, tags)
        return activity

    def stop(self) -> Activity:
        self.started().stop()
        return self.report()

    def in_users_terms(self, text: str) -> str:
        for original, copy in self.unpacked.items():
            text = text.replace(f'"{copy}"', f'"{original}"')
        return as_text(text)  # which is all that Ray carries
