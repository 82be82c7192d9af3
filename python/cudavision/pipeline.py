"""The one way in which Python runs a GStreamer pipeline."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cudavision.errors import CudavisionError
from cudavision.model_file import is_for_libtorch
from cudavision.plugins import gstreamer, preload_libtorch

if TYPE_CHECKING:
    from cudavision._pipeline import Element

# The values of GstState and GstMessageType.
NULL, READY, PAUSED, PLAYING = 1, 2, 3, 4
END, ERROR, WARNING, ELEMENT = 1, 2, 4, 1 << 15
SECOND = 10**9  # all times are in nanoseconds
# Python acts on Ctrl-C only between two waits.
WAIT_NANOSECONDS = 200_000_000
# The origin of an error in the line itself, in gst-launch-1.0's words.
PARSER = "erroneous pipeline"

# By an element's name or kind. Paths and users' text go here, where they are not launch syntax.
Properties = Mapping[str, Mapping[str, str | Path]]
# The fields of a message of cudaclassify or cudadetect.
Result = dict[str, Any]


class PipelineError(CudavisionError):
    def __init__(self, origin: str, text: str) -> None:
        super().__init__(f"{origin}: {text}")
        self.origin, self.text = origin, text


def preload_runtimes(element: "Element") -> None:
    """libtorch takes a second and much memory, which an ONNX model is spared."""
    runs_a_model = element.kind() in ("cudaclassify", "cudadetect")
    if runs_a_model and is_for_libtorch(Path(os.fsdecode(element.get("model")))):
        preload_libtorch()
    for child in element.children():
        preload_runtimes(child)


def bytes_of(value: str | Path) -> bytes:
    """A path, and a text that holds one, need not be UTF-8."""
    if isinstance(value, Path):
        return os.fsencode(value.absolute())
    return value.encode(errors="surrogateescape")


class Pipeline:
    def __init__(self, line: str, properties: Properties | None = None) -> None:
        try:
            self.bin = gstreamer().parse(os.fsencode(line))
        except ValueError as error:
            raise PipelineError(PARSER, str(error)) from error
        children = self.bin.children()
        self.elements = {key: each for each in children for key in (each.kind(), each.name())}
        preload_runtimes(self.bin)
        for element, values in (properties or {}).items():
            self.set(element, values)

    def set(self, element: str, values: Mapping[str, str | Path]) -> None:
        for name, value in values.items():
            # Before it is set, as a playing element loads a new model at once.
            if name == "model" and is_for_libtorch(Path(value)):
                preload_libtorch()
            self.elements[element].set(name, bytes_of(value))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.bin.set_state(NULL)

    def end(self) -> None:
        """Tells the sources to end. `run` returns when all that they have given is through."""
        self.bin.send_end()

    def run(
        self,
        on_warning: Callable[[str, str], None] = lambda element, text: None,
        on_result: Callable[[Result], None] | None = None,
        until: Callable[[], bool] = lambda: False,
        state: int = PLAYING,
        on_message: Callable[[str, dict[str, Any]], None] | None = None,
    ) -> bool:
        """Returns whether the stream ended before `until` said to stop following it.

        `on_message` gets the sender and the fields of each element message that is no result.
        """
        kinds = END | ERROR | WARNING | (ELEMENT if on_result or on_message else 0)
        has_started = self.bin.set_state(state)
        while True:
            is_over = not has_started or until()
            while message := self.bin.pop_message(kinds, 0 if is_over else WAIT_NANOSECONDS):
                kind, element, fields = message
                if kind == END:
                    return True
                if kind == ERROR:
                    raise PipelineError(element, fields["gerror"])
                if kind == WARNING:
                    on_warning(element, fields["gerror"])
                elif "class-id" in fields or "objects" in fields:
                    if on_result:
                        on_result(fields)
                elif on_message:
                    on_message(element, fields)
                is_over = is_over or until()
            if not has_started:
                raise PipelineError(self.bin.name(), "Its pipeline does not start.")
            if is_over:
                return False
