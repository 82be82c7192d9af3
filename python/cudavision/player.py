"""Runs a command's pipelines one after another, each with a progress bar."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

from tqdm import tqdm

from cudavision.errors import CudavisionError
from cudavision.footage import SOURCE, SourceError
from cudavision.messages import say, say_once, warn
from cudavision.pipeline import PAUSED, SECOND, Pipeline, PipelineError
from cudavision.recording import FRAMES, MUXER, OUTPUT, Plan
from cudavision.signals import asking_to_stop
from cudavision.sound import READER, TRACK

BAR = "{desc} {percentage:3.0f}%|{bar}| {n} frames, {rate_noinv_fmt}, {remaining} left"
COUNTER = "{desc} {n} frames, {rate_noinv_fmt}"


class WriteError(CudavisionError):
    pass


@dataclass
class Progress:
    frames: int = 0
    first: int = 0  # the first frame's position, in nanoseconds
    position: int = 0  # the latest frame's
    length: int | None = None
    seconds: float = 0  # that the work has taken
    signal: int | None = None  # that has ended it

    @property
    def played(self) -> float:
        """In seconds."""
        return (self.position - self.first) / SECOND


class Player:
    """A pipeline stays until the next has started, which so finds its models loaded."""

    def __init__(self) -> None:
        self.pipeline: Pipeline | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.pipeline:
            self.pipeline.close()
            self.pipeline = None

    def start(self, pipeline: Pipeline) -> None:
        if self.pipeline:
            self.pipeline.bin.share_cuda_context(pipeline.bin)
            # This loads the models. If it fails, so does the next change, and the bus tells why.
            pipeline.bin.set_state(PAUSED)
        self.close()
        self.pipeline = pipeline

    def play(
        self,
        plan: Plan,
        title: str,
        *,
        on_frame: Callable[[Progress], None] = lambda _: None,
        on_message: Callable[[dict[str, Any]], None] = lambda _: None,
        on_warning: Callable[[str, str], None] = warn,
        seconds: float | None = None,
        finishes_on_signal: bool = True,
        drops_tags: bool = False,
    ) -> Progress:
        """It plays to the end, or for `seconds`, or until a signal comes."""
        pipeline = Pipeline(plan.line, plan.properties)
        source, progress = pipeline.elements[SOURCE], Progress()
        tracks = [each for name, each in pipeline.elements.items() if name.startswith(TRACK)]
        pipeline.elements[FRAMES].announce_frames()
        if drops_tags:
            for element in [pipeline.elements[FRAMES], *tracks]:
                element.strip()

        def take(sender: str, fields: dict[str, Any]) -> None:
            if sender != FRAMES:
                on_message(fields)
                return
            progress.position = fields.get("position", progress.position)
            if progress.frames == 0:
                progress.first = progress.position
                progress.length = None if plan.source.is_camera else source.duration()
                bar.unpause()  # the rate leaves out the start
            progress.frames += 1
            if progress.length and progress.position:
                estimate = (progress.frames - 1) * progress.length // progress.position
                bar.total, bar.bar_format = max(estimate, progress.frames), BAR
            bar.update()
            on_frame(progress)

        def take_warning(sender: str, text: str) -> None:
            if plan.source.is_camera and plan.source.shown in text:
                say(f"Warning: {text}")  # each time that it is lost
            else:
                on_warning(sender, text)

        def is_over() -> bool:
            return bool(signals) or (seconds is not None and progress.played >= seconds)

        with ExitStack() as stack:
            signals = stack.enter_context(asking_to_stop()) if finishes_on_signal else []
            bar = stack.enter_context(progress_bar(title))
            started = time.monotonic()
            try:
                self.start(pipeline)
                if not pipeline.run(take_warning, on_message, is_over, on_message=take):
                    # The sound is read apart from the frames, and must stop where they do.
                    for track in tracks:
                        track.end_at(source.position() or progress.position)
                    source.send_end()
                    pipeline.run(take_warning, on_message, on_message=take)
            except PipelineError as error:
                self.close()
                raise in_users_words(error, plan, pipeline) from error
            bar.total = bar.total and (bar.total if signals else progress.frames)
        progress.seconds, progress.signal = time.monotonic() - started, next(iter(signals), None)
        if not progress.frames and OUTPUT in pipeline.elements:
            self.close()
            raise SourceError(f"No frame of {plan.source.shown} has reached the output.")
        if not signals:
            warn_if_cut_short(plan, progress)
        return progress


def progress_bar(title: str) -> "tqdm[Any]":
    # A log gets few updates.
    pause = 0.1 if sys.stderr.isatty() else 5
    return tqdm(desc=title, unit=" frames", bar_format=COUNTER, mininterval=pause, miniters=1)


def in_users_words(error: PipelineError, plan: Plan, pipeline: Pipeline) -> CudavisionError:
    if error.origin == SOURCE:
        return SourceError(error.text)
    if error.origin.startswith(OUTPUT):
        return WriteError(error.text)
    if error.origin == MUXER:
        return WriteError(f"{error.text.rstrip('.')}. A file that ends in .mkv may hold it.")
    is_inside_a_bin = error.origin not in pipeline.elements
    if READER in pipeline.elements and (is_inside_a_bin or error.origin.startswith("decodebin")):
        return SourceError(
            f"The sound of {plan.source.shown} cannot be read ({error.text.rstrip('.')}). "
            "Give --no-sound to leave it out."
        )
    return error


def warn_if_cut_short(plan: Plan, progress: Progress) -> None:
    """It is no failure, as the length that a file states may be that of its sound."""
    if progress.length and progress.frames > 1:
        end = progress.position + (progress.position - progress.first) // (progress.frames - 1)
        if end < 0.95 * progress.length - SECOND // 2:
            say_once(
                f"Warning: The frames of {plan.source.shown} end after {end / SECOND:.1f} of "
                f"{progress.length / SECOND:.1f} s. It may be cut off."
            )
