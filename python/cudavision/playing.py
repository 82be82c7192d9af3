"""The pipelines and threads behind `watch`.

Each source has its own pipeline, so none waits for another. Threads of ours start and stop them,
which keeps their CUDA contexts away from the loop's thread. One more calls the user's detector.
"""

import atexit
import os
import time
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Thread, current_thread
from typing import TYPE_CHECKING

from cudavision._readers import is_camera, shown_address
from cudavision.chain import Chain, explained, properties_of, quoted, suggestion
from cudavision.errors import CudavisionError
from cudavision.frames import Frame, Origin, Source, frame_of
from cudavision.own_boxes import Detector, boxes_found
from cudavision.pipeline import Pipeline, PipelineError, bytes_of

if TYPE_CHECKING:
    from cudavision._watch import Inbox

type Setting = str | float | bool | os.PathLike[str]

MOST_FILES_AT_ONCE = 32
WAIT_SECONDS = 0.1  # Python acts on Ctrl-C only between two waits
FINISHING_SECONDS = 15
# The properties that the chain shares with its source, and their defaults.
SHARED = {"backend": b"auto", "cuda-device-id": b"-1"}


class PipelineWarning(UserWarning):
    """What an element has warned of."""


def address_of(source: Source) -> bytes:
    address = bytes_of(source if isinstance(source, str) else Path(source))
    if b"\0" in address:  # GStreamer would open what stands before it
        raise ValueError("A source cannot hold a null character.")
    return address


def source_with(properties: Mapping[str, Setting]) -> str:
    """cudaurisrc in launch syntax, but for its uri."""
    known = properties_of("cudaurisrc").keys() - {"uri", "name", "parent"}
    keywords = {name.replace("-", "_") for name in known}
    words = ["cudaurisrc"]
    for keyword, value in properties.items():
        if (name := keyword.replace("_", "-")) not in known:
            raise CudavisionError(f"watch takes no {keyword}.{suggestion(keyword, keywords)}")
        words.append(f"{name}={quoted(str(value))}")
    return " ".join(words)


class Playing:
    def __init__(
        self,
        sources: Sequence[Source],
        chain: Chain,
        detect: Detector | None,
        properties: Mapping[str, Setting],
    ) -> None:
        from cudavision._watch import Inbox, register_taps  # after Chain has started GStreamer

        register_taps()
        try:
            self.origins = [
                Origin(source, index, shown_address(address_of(source)))
                for index, source in enumerate(sources)
            ]
        except ValueError as error:
            raise CudavisionError(str(error)) from None
        self.detect = detect
        has_sink = any(not element.outputs() for element in chain.elements)
        self.writes = has_sink or chain.has("cudareport")
        self.line = " ! ".join(
            [
                source_with(properties),
                *(["cudavisionask", "cudavisionattach"] if detect else []),
                str(chain),
                "cudavisionwatch",
                # An encoder in the chain needs more frames than a waiting sink would let through.
                *(["queue leaky=downstream max-size-buffers=1"] if has_sink else []),
                "fakesink sync=false enable-last-sample=false",
            ]
        )
        self.frames, self.questions = Inbox(len(sources)), Inbox(len(sources))
        self.unfinished = len(sources)
        self.warnings: deque[str] = deque()
        self.failures: dict[int, BaseException] = {}
        self.players: list[Thread] = []
        self.answerer = Thread(target=self.answer_questions, name="cudavision-detect", daemon=True)
        self.is_stopping = self.is_exiting = False

    @property
    def is_over(self) -> bool:
        return self.is_stopping or not self.unfinished

    def next_frame(self) -> Frame | None:
        """None if it has waited for a moment in vain. A failure comes after its source's frames."""
        if not self.players:
            self.start()
        taken = self.take(self.frames)
        if not isinstance(taken, Origin):
            return taken
        if taken.source_index in self.failures:
            raise self.failures.pop(taken.source_index)
        self.unfinished -= 1
        return None

    def take(self, inbox: "Inbox") -> Frame | Origin | None:
        """An Origin is that of a source which has ended."""
        if not (taken := inbox.take(WAIT_SECONDS)):
            return None
        source, row = taken
        return frame_of(self.origins[source], row) if row else self.origins[source]

    def take_warnings(self) -> Iterator[str]:
        while self.warnings:
            yield self.warnings.popleft()

    def start(self) -> None:
        # Python waits for other threads than daemons before it would tell these to stop.
        atexit.register(self.stop_at_exit)
        files: deque[Origin] = deque()
        queues = []
        for origin in self.origins:
            if is_camera(address_of(origin.source)) is False:
                files.append(origin)
            else:
                queues.append(deque([origin]))
        for queue in queues + [files] * min(len(files), MOST_FILES_AT_ONCE):
            player = Thread(target=self.play_all, args=[queue], name="cudavision", daemon=True)
            self.players.append(player)
            player.start()
        if self.detect:
            self.answerer.start()

    def stop(self) -> None:
        self.is_stopping = True
        # The garbage collector can call this on any thread.
        threads = [*self.players, self.answerer]
        if current_thread() in threads:
            return
        for thread in filter(Thread.is_alive, threads):
            thread.join()
        for inbox in self.frames, self.questions:  # the frames that wait there hold memory
            while inbox.take(0.0):
                pass
        atexit.unregister(self.stop_at_exit)

    def stop_at_exit(self) -> None:
        self.is_exiting = True
        self.stop()

    def play_all(self, queue: deque[Origin]) -> None:
        # A pipeline that has ended keeps the model loaded until the next has started.
        with ExitStack() as ended:
            while not self.is_stopping:
                try:
                    origin = queue.popleft()
                except IndexError:
                    return
                try:
                    self.play(origin, ended)
                except Exception as error:
                    self.failures.setdefault(origin.source_index, self.named(error, origin))
                    return
                finally:
                    self.questions.end(origin.source_index)
                    self.frames.end(origin.source_index)

    def play(self, origin: Origin, ended: ExitStack) -> None:
        def should_stop() -> bool:
            ended.close()
            return self.is_stopping

        pipeline = self.build(origin)
        try:
            has_ended = pipeline.run(lambda _, text: self.warnings.append(text), until=should_stop)
            if self.writes and not has_ended:
                pipeline.end()
                self.frames.end(origin.source_index)  # only now, or a file would race ahead
                finish(pipeline, origin)
        finally:
            ended.enter_context(pipeline)

    def build(self, origin: Origin) -> Pipeline:
        from cudavision._watch import use_primary_context

        try:
            pipeline = Pipeline(self.line)
        except PipelineError as error:
            raise CudavisionError(explained(error.text)) from None
        source = pipeline.elements["cudaurisrc"]
        source.set("uri", address_of(origin.source))
        devices = [0]
        for element in pipeline.bin.children():
            if element.kind() in ("cudavisionask", "cudavisionattach"):
                self.questions.connect(element, origin.source_index)
            with suppress(KeyError):
                for name, default in SHARED.items():
                    if element.get(name) == default:
                        element.set(name, source.get(name))
                devices.append(int(element.get("cuda-device-id")))
        self.frames.connect(pipeline.elements["cudavisionwatch"], origin.source_index)
        # It is PyTorch's too, and otherwise each pipeline without a model would make its own.
        if source.get("backend") != b"cpu":
            use_primary_context(pipeline.bin, max(devices))
        return pipeline

    def named(self, error: Exception, origin: Origin) -> Exception:
        if isinstance(error, PipelineError) and origin.stream_id not in error.text:
            error.add_note(f"The source was {origin.stream_id}.")
        return error

    def answer_questions(self) -> None:
        assert self.detect
        while any(player.is_alive() for player in self.players):
            if isinstance(frame := self.take(self.questions), Frame):
                source = frame.source_index
                try:
                    self.questions.answer(source, boxes_found(self.detect, frame))
                except BaseException as error:
                    self.failures.setdefault(source, error)
                    self.questions.end(source)  # on which its pipeline fails


def finish(pipeline: Pipeline, origin: Origin) -> None:
    """Lets the chain complete what it writes. The loop has been left, so a failure is a warning."""

    def warn(_element: str, text: str) -> None:
        warnings.warn(f"{origin.stream_id}: {text}", PipelineWarning, stacklevel=1)

    deadline = time.monotonic() + FINISHING_SECONDS
    try:
        if not pipeline.run(warn, until=lambda: time.monotonic() > deadline):
            warn("", f"The chain has not finished its writing in {FINISHING_SECONDS} seconds.")
    except PipelineError as error:
        warn(error.origin, error.text)
