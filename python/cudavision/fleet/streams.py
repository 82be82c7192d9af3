"""A worker's pipelines, one for each source. They share a CUDA context, a model and its batcher.

No frame or result passes through Python, and nothing here knows of Ray.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cudavision.errors import CudavisionError
from cudavision.fleet.sources import Source
from cudavision.pipeline import PAUSED, PLAYING, Pipeline, PipelineError
from cudavision.plugins import plugin_path

COUNTERS = ("frames", "drops", "reconnects")
# With async=false, a pipeline that has a decodebin sometimes never posts its end.
SINK = "fakesink sync=false enable-last-sample=false"
CHECK_SECONDS = 45


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that follows the decoder."""

    filters: str = ""
    top_k: int = 1
    threshold: float = 0
    interval: int = 1
    precision: str = "auto"
    emit: str = "all"
    min_duration: float = 0


class Count(NamedTuple):
    """What a stream has done since it was last asked."""

    source: Source
    new: Counter[str]
    latency: float  # seconds


@dataclass
class Activity:
    counts: list[Count] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Streams:
    """Any thread may call any method."""

    def __init__(self, recipe: Recipe, model: Path, labels: Path | None, backend: str) -> None:
        plugin_path()  # which says so if this node lacks the plugins
        self.recipe, self.model, self.labels, self.backend = recipe, model, labels, backend
        self.lock = threading.Lock()
        self.running: dict[Pipeline, tuple[Source, Counter[str]]] = {}
        self.activity = Activity()
        self.is_stopped = False
        self.keepers_warnings: set[str] = set()
        # It gets no frame. It keeps the model loaded, and makes the context.
        self.keeper = self.build("appsrc", recipe.filters)
        try:
            self.play(self.keeper, "", lambda: True, PAUSED)
        except CudavisionError:
            self.keeper.close()
            raise
        self.keepers_warnings = set(self.activity.warnings)

    def build(self, source: str, filters: str, report: str = "") -> Pipeline:
        recipe = self.recipe
        classify = (
            f"cudaclassify name=classify top-k={recipe.top_k} threshold={recipe.threshold} "
            f"interval={recipe.interval} precision={recipe.precision}"
        )
        parts = [source, filters.strip(" !\n"), classify, report, SINK]
        try:
            pipeline = Pipeline(" ! ".join(filter(None, parts)))
        except PipelineError as error:
            raise CudavisionError(f"--filters does not make a pipeline: {error.text}.") from error
        pipeline.set("classify", {"model": self.model, "labels": self.labels or ""})
        for element in pipeline.bin.children():
            with suppress(KeyError):
                element.set("backend", self.backend)
        return pipeline

    def play(
        self, pipeline: Pipeline, name: str, until: Callable[[], bool], state: int = PLAYING
    ) -> bool:
        """Returns whether it came to its end."""

        def warn(_element: str, text: str) -> None:
            # Every stream would repeat what the keeper has said of the model.
            if text not in self.keepers_warnings:
                with self.lock:
                    self.activity.warnings.append(text if name in text else f"{name}: {text}")

        self.keeper.bin.share_cuda_context(pipeline.bin)
        try:
            return pipeline.run(warn, until=until, state=state)
        except PipelineError as error:
            raise CudavisionError(error.text) from error

    def run(self, source: Source, location: Path) -> None:
        """Appends the source's results to `location`. It returns only if it came to its end."""
        events = f"emit={self.recipe.emit} min-duration={self.recipe.min_duration}"
        report = f"cudareport name=report {events}"
        pipeline = self.build("cudaurisrc name=source", self.recipe.filters, report)
        # An HTTP address stays what it was when the list was read.
        pipeline.set("source", {"uri": source.uri, "live": str(source.is_camera).lower()})
        pipeline.set("classify", {"stream-id": source.stream_id})
        pipeline.set("report", {"location": location})
        with self.lock:
            self.running[pipeline] = source, Counter()
        try:
            if self.is_stopped or not self.play(
                pipeline, source.stream_id, lambda: self.is_stopped
            ):
                raise CudavisionError("It was stopped.")
            self.warn_if_cut_short(pipeline, source)
        finally:
            with self.lock:
                self.count(pipeline)
                del self.running[pipeline]
            pipeline.close()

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
        with self.build("videotestsrc num-buffers=1", "") as pipeline, suppress(CudavisionError):
            return self.play(pipeline, "", lambda: time.monotonic() > deadline)
        return False

    def count(self, pipeline: Pipeline) -> None:
        source, counted = self.running[pipeline]
        stats = pipeline.elements["classify"].stats()
        new = Counter({name: stats[name] for name in COUNTERS}) - counted
        counted += new
        self.activity.counts.append(Count(source, new, stats["latency"] / 1e9))

    def take_activity(self) -> Activity:
        with self.lock:
            for pipeline in self.running:
                self.count(pipeline)
            activity, self.activity = self.activity, Activity()
        return activity

    def stop(self) -> None:
        """Ends every `run`, now and later."""
        self.is_stopped = True

    def close(self) -> None:
        self.stop()
        self.keeper.close()
