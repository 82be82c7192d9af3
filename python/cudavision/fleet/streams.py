"""A worker's pipelines, one for each source. They share a CUDA context, a model and its batcher.

No frame or result passes through Python, and nothing here knows of Ray.
"""

import threading
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cudavision.errors import CudavisionError
from cudavision.fleet.gstreamer import load_gstreamer
from cudavision.fleet.sources import Source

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
        self.gst = load_gstreamer()
        self.recipe, self.model, self.labels, self.backend = recipe, model, labels, backend
        self.lock = threading.Lock()
        self.running: dict[Any, tuple[Source, Counter[str]]] = {}
        self.activity = Activity()
        self.is_stopped = False
        self.context = None
        self.keepers_warnings: set[str] = set()
        # It gets no frame. It keeps the model loaded, and makes the context.
        self.keeper = self.build("appsrc", recipe.filters)
        is_failure = (
            self.keeper.set_state(self.gst.State.PAUSED) == self.gst.StateChangeReturn.FAILURE
        )
        try:
            self.follow(self.keeper, "", seconds=0, has_failed=is_failure)
        except CudavisionError:
            self.keeper.set_state(self.gst.State.NULL)
            raise
        self.keepers_warnings = set(self.activity.warnings)
        self.context = self.keeper.get_context("gst.cuda.context")

    def build(self, source: str, filters: str, report: str = "") -> Any:
        recipe = self.recipe
        classify = (
            f"cudaclassify name=classify top-k={recipe.top_k} threshold={recipe.threshold} "
            f"interval={recipe.interval} precision={recipe.precision}"
        )
        parts = [source, filters.strip(" !\n"), classify, report, SINK]
        try:
            pipeline = self.gst.parse_launch(" ! ".join(filter(None, parts)))
        except RuntimeError as error:  # GLib.Error is one
            cause = getattr(error, "message", error)
            raise CudavisionError(f"--filters does not make a pipeline: {cause}.") from error
        classifier = pipeline.get_by_name("classify")
        classifier.props.model = str(self.model)
        classifier.props.labels = str(self.labels or "")
        for element in pipeline.children:
            if element.find_property("backend"):
                self.gst.util_set_object_arg(element, "backend", self.backend)
        if self.context:
            pipeline.set_context(self.context)
        return pipeline

    def follow(
        self, pipeline: Any, name: str, seconds: int | None = None, has_failed: bool = False
    ) -> bool:
        """Returns whether it came to its end. The bus drops all other messages by itself."""
        kinds = self.gst.MessageType
        wanted = kinds.EOS | kinds.ERROR | kinds.WARNING | kinds.APPLICATION
        patience = self.gst.CLOCK_TIME_NONE if seconds is None else seconds * self.gst.SECOND
        while message := pipeline.get_bus().timed_pop_filtered(
            0 if has_failed else patience, wanted
        ):
            if message.type == kinds.ERROR:
                raise CudavisionError(message.parse_error()[0].message)
            if message.type != kinds.WARNING:
                return bool(message.type == kinds.EOS)
            text = message.parse_warning()[0].message
            # Every stream would repeat what the keeper has said of the model.
            if text not in self.keepers_warnings:
                with self.lock:
                    self.activity.warnings.append(text if name in text else f"{name}: {text}")
        if has_failed:
            raise CudavisionError("Its pipeline does not start.")
        return False

    def play(self, pipeline: Any, name: str, seconds: int | None = None) -> bool:
        change = pipeline.set_state(self.gst.State.PLAYING)
        return self.follow(pipeline, name, seconds, change == self.gst.StateChangeReturn.FAILURE)

    def run(self, source: Source, location: Path) -> None:
        """Appends the source's results to `location`. It returns only if it came to its end."""
        events = f"emit={self.recipe.emit} min-duration={self.recipe.min_duration}"
        report = f"cudareport name=report {events}"
        pipeline = self.build("cudaurisrc name=source", self.recipe.filters, report)
        # Set afterwards, so that none of this is read as launch syntax.
        pipeline.get_by_name("source").props.uri = source.uri
        pipeline.get_by_name("classify").props.stream_id = source.stream_id
        pipeline.get_by_name("report").props.location = str(location)
        with self.lock:
            self.running[pipeline] = source, Counter()
        try:
            if self.is_stopped or not self.play(pipeline, source.stream_id):
                raise CudavisionError("It was stopped.")
            self.warn_if_cut_short(pipeline, source)
        finally:
            with self.lock:
                self.count(pipeline)
                del self.running[pipeline]
            pipeline.set_state(self.gst.State.NULL)

    def warn_if_cut_short(self, pipeline: Any, source: Source) -> None:
        """It is no failure, as the length that a file states may be that of its sound."""
        in_time = self.gst.Format.TIME
        has_length, length = pipeline.query_duration(in_time)
        has_end, end = pipeline.query_position(in_time)
        if has_length and has_end and end < 0.9 * length - self.gst.SECOND:
            problem = f"Its video ends after {end / 1e9:.1f} of {length / 1e9:.1f} s."
            remedy = f"If it is cut off, mend it and delete {source.file_name}."
            with self.lock:
                self.activity.warnings.append(f"{source.stream_id}: {problem} {remedy}")

    def is_sound(self) -> bool:
        """After some CUDA errors, nothing works again in that process."""
        pipeline = self.build("videotestsrc num-buffers=1", "")
        try:
            return self.play(pipeline, "", CHECK_SECONDS)
        except CudavisionError:
            return False
        finally:
            pipeline.set_state(self.gst.State.NULL)

    def count(self, pipeline: Any) -> None:
        source, counted = self.running[pipeline]
        stats = pipeline.get_by_name("classify").props.stats
        new = Counter({name: stats.get_uint64(name)[1] for name in COUNTERS}) - counted
        counted += new
        self.activity.counts.append(Count(source, new, stats.get_uint64("latency")[1] / 1e9))

    def take_activity(self) -> Activity:
        with self.lock:
            for pipeline in self.running:
                self.count(pipeline)
            activity, self.activity = self.activity, Activity()
        return activity

    def stop(self) -> None:
        """Ends every `run`, now and later."""
        with self.lock:
            self.is_stopped = True
            for pipeline in self.running:
                order = self.gst.Structure.new_empty("stop")
                pipeline.post_message(self.gst.Message.new_application(None, order))

    def close(self) -> None:
        self.stop()
        self.keeper.set_state(self.gst.State.NULL)
