"""Frames and their Scenes. GStreamer must have been started before any of this is used."""

from typing import Any, ClassVar

from cudavision._pipeline import Element

# The index, the position, the width and the height; rows of objects, classes, events and zones;
# and the picture.
type Row = tuple[int, int | None, int, int, list[Any], list[Any], list[Any], list[Any], Picture]
type Corners = tuple[int, int, int, int]  # left, top, right and bottom

def register_taps() -> None: ...
def use_primary_context(pipeline: Element, device: int, /) -> None: ...  # if there is that GPU

class Picture:  # its methods raise RuntimeError, with the reason, if it has no pixels
    most_bytes: ClassVar[int]  # of all pictures together; past that, the oldest lose their pixels
    def cuda_device(self) -> int | None: ...
    # To three planes of bytes at that address. The area is within the frame, and is not empty.
    def write_rgb(self, area: Corners, address: int, cuda_stream: int, /) -> None: ...

class Inbox:
    def __init__(self, sources: int, /) -> None: ...
    def connect(self, tap: Element, source: int, /) -> None: ...
    # A source and its frame, or None for its end. None if nothing comes in that many seconds.
    def take(self, seconds: float, /) -> tuple[int, Row | None] | None: ...
    # Each box is a label, a confidence, corners and a class id. What is not known is negative.
    def answer(self, source: int, boxes: list[tuple[str, float, Corners, int]], /) -> None: ...
    def end(self, source: int, /) -> None: ...
