"""A worker's pipelines, one for each source. They share a CUDA context, a model and its batcher.

No frame or result passes through Python, and nothing here knows of Ray.
"""

import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from cudavision.errors import CudavisionError
from cudavision.fleet.plan import (
    MODELS,
    REPORT,
    SOURCE,
    Plan,
    Values,
    parts_of,
    side_by_side,
    use_backend,
    values_of,
)
from cudavision.fleet.sources import Source
from cudavision.pipeline import PAUSED, PLAYING, Pipeline, PipelineError
from cudavision.plugins import plugin_path

if TYPE_CHECKING:
    from cudavision._pipeline import Element

COUNTERS = ("frames", "drops", "reconnects")
CHECK_SECONDS = 45
# How long a camera that is stopped has for its last events, and for sending what waits.
ENDING_SECONDS = 3
# In the warnings of gst/report/courier.cpp. The count of refused lines can come after the end.
LINES_ARE_LOST = re.compile(r"had not been delivered|has dropped \d+ line|The line is dropped")


class Count(NamedTuple):
    """What a stream has done since it was last asked."""

    source: Source
    new: Counter[str]
    latency: float  # seconds


@dataclass
class Activity:
    counts: list[Count] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Stream:
    source: Source
    meter: "Element"  # whose statistics count for it
    counted: Counter[str] = field(default_factory=Counter)
    is_released: bool = False


def models_in(plan: Plan, copies: Mapping[str, str]) -> list[tuple[str, Values]]:
    """Those that all sources share, set to run on whole frames."""
    models = [
        (part.kind(), values_of(part) | {"dump-inputs": ""})
        for part in parts_of(plan.build((), copies).bin)
        if part.kind() in MODELS and part.get("model")
    ]
    for _, values in models:
        values.pop("roi-labels", None)
    return models


def address_for(template: bytes, source: Source) -> bytes:
    """A topic can hold neither + nor #, and its address is unescaped once."""
    name = source.file_name.removesuffix(".jsonl").replace("+", "%2B").replace("#", "%23")
    return template.replace(b"{name}", quote(name).encode())


def tells_of_loss(pipeline: Pipeline, element: str, warning: str) -> bool:
    """Other elements' warnings quote the names of files, which may hold any words."""
    reports = [part.name() for part in parts_of(pipeline.bin) if part.kind() == REPORT]
    return element in reports and bool(LINES_ARE_LOST.search(warning))


class Streams:
    """Any thread may call any method."""

    def __init__(self, plan: Plan, backend: str, copies: Mapping[str, str] | None = None) -> None:
        """`copies` has this node's path of each shipped file."""
        plugin_path()  # which says so if this node lacks the plugins
        self.plan, self.backend, self.copies = plan, backend, copies or {}
        self.lock = threading.Condition()
        self.running: dict[Pipeline, Stream] = {}
        self.activity = Activity()
        self.is_stopped = False
        self.keepers_warnings: set[str] = set()
        self.kept = models_in(plan, self.copies) or [("cudagray", {})]
        # It gets no frame. It keeps the models loaded, and makes the context.
        self.keeper = side_by_side("appsrc", self.kept, backend)
        try:
            self.play(self.keeper, "", lambda: True, PAUSED)
        except BaseException:  # Ctrl-C too
            self.keeper.close()
            raise
        self.keepers_warnings = set(self.activity.warnings)

    def build(self, source: Source, location: Path | None) -> tuple[Pipeline, Stream]:
        pipeline = self.plan.build(source.settings, self.copies)
        use_backend(pipeline, self.backend)
        # An HTTP address stays what it was when the list was read.
        pipeline.set(SOURCE, {"uri": source.uri, "live": str(source.is_camera).lower()})
        stream = Stream(source, pipeline.elements[SOURCE])
        for place, part in enumerate(parts_of(pipeline.bin)):
            if part.kind() in MODELS:
                part.set("stream-id", source.stream_id)
                stream.meter = part
            elif location and place in self.plan.writers:
                part.set("location", bytes(location))
            elif part.kind() == REPORT and b"://" in part.get("location"):
                part.set("location", address_for(part.get("location"), source))
        return pipeline, stream

    def play(
        self, pipeline: Pipeline, name: str, until: Callable[[], bool], state: int = PLAYING
    ) -> bool:
        """Returns whether it came to its end."""

        def warn(element: str, text: str) -> None:
            stream = self.running.get(pipeline)
            if stream and not stream.source.is_camera and tells_of_loss(pipeline, element, text):
                raise CudavisionError(text)  # so that a rerun sends them
            # Every stream would repeat what the keeper has said of the model.
            if text not in self.keepers_warnings:
                with self.lock:
                    self.activity.warnings.append(text if name in text else f"{name}: {text}")

        self.keeper.bin.share_cuda_context(pipeline.bin)
        try:
            return pipeline.run(warn, until=until, state=state)
        except PipelineError as error:
            raise CudavisionError(error.text) from error

    def run(self, source: Source, location: Path | None) -> None:
        """Appends the source's results to `location`, if the plan writes files.

        It returns when a file has come to its end, or when a camera is released or stopped.
        """
        pipeline, stream = self.build(source, location)
        with self.lock:
            self.running[pipeline] = stream
        try:
            if not self.is_stopped and self.play(
                pipeline, source.stream_id, lambda: self.is_stopped or stream.is_released
            ):
                self.warn_if_cut_short(pipeline, source)
            elif not source.is_camera:
                raise CudavisionError("It was stopped.")
            elif stream.meter.stats()["frames"]:
                self.end(pipeline, source)
        finally:
            with self.lock:
                self.count(stream)
                del self.running[pipeline]
                self.lock.notify_all()
            pipeline.close()

    def end(self, pipeline: Pipeline, camera: Source) -> None:
        """So that objects leave their zones, and lines that cannot be sent are told of."""
        for part in parts_of(pipeline.bin):
            if part.kind() == REPORT:
                part.set("drain-timeout", str(ENDING_SECONDS - 1))
        deadline = time.monotonic() + ENDING_SECONDS
        pipeline.end()
        self.play(pipeline, camera.stream_id, lambda: time.monotonic() > deadline)

    def release(self, camera: Source) -> None:
        with self.lock:
            for stream in self.running.values():
                stream.is_released |= stream.source == camera

    def warn_if_cut_short(self, pipeline: Pipeline, source: Source) -> None:
        """It is no failure, as the length that a file states may be that of its sound."""
        length, end = pipeline.bin.duration(), pipeline.bin.position()
        if length is not None and end is not None and end < 0.9 * length - 1e9:
            problem = f"Its video ends after {end / 1e9:.1f} of {length / 1e9:.1f} s."
            remedy = f"If it is cut off, mend it and delete {source.file_name}."
            with self.lock:
                self.activity.warnings.append(f"{source.stream_id}: {problem} {remedy}")

    def is_sound(self) -> bool:
        """After some CUDA errors, nothing works again in that process."""
        deadline = time.monotonic() + CHECK_SECONDS
        pipeline = side_by_side("videotestsrc num-buffers=1", self.kept, self.backend)
        with pipeline, suppress(CudavisionError):
            return self.play(pipeline, "", lambda: time.monotonic() > deadline)
        return False

    def count(self, stream: Stream) -> None:
        stats = stream.meter.stats()
        new = Counter({name: stats[name] for name in COUNTERS}) - stream.counted
        stream.counted += new
        self.activity.counts.append(Count(stream.source, new, stats["latency"] / 1e9))

    def take_activity(self) -> Activity:
        with self.lock:
            for stream in self.running.values():
                self.count(stream)
            activity, self.activity = self.activity, Activity()
        return activity

    def stop(self) -> None:
        """Ends every `run`, now and later."""
        self.is_stopped = True
        with self.lock:
            self.lock.wait_for(lambda: not self.running, ENDING_SECONDS + 1)

    def close(self) -> None:
        self.stop()
        self.keeper.close()
