"""What `watch` tells of a frame. Times are in nanoseconds, and places are in the frame's pixels."""

import math
import os
from dataclasses import InitVar, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from cudavision.errors import CudavisionError

if TYPE_CHECKING:
    import torch

    from cudavision._watch import Picture, Row

type Source = str | os.PathLike[str]


class Box(NamedTuple):
    """It may overhang the frame. Those that come from a pipeline are in whole numbers."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def from_corners(cls, left: float, top: float, right: float, bottom: float) -> Self:
        """The least box of whole pixels around them."""
        if not all(map(math.isfinite, corners := (left, top, right, bottom))):
            raise ValueError(f"A box must be finite, but its corners are {corners}.")
        x, y = math.floor(left), math.floor(top)
        return cls(x, y, math.ceil(right) - x, math.ceil(bottom) - y)

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height


@dataclass(slots=True)
class Class:
    label: str
    confidence: float
    class_id: int | None = None


@dataclass(slots=True)
class Object:
    label: str
    confidence: float | None
    box: Box
    class_id: int | None = None
    track_id: int | None = None
    classes: list[Class] = field(default_factory=list)
    carried: bool = False  # no detector has seen it on this very frame


@dataclass(slots=True)
class Event:
    box: Box
    kind: Literal["enter", "leave", "dwell", "cross"]
    zone: str  # its name, or the line's
    label: str
    track_id: int
    direction: Literal["forward", "backward"] | None
    duration: int | None
    count: int
    position: int | None  # of its own frame, which a slow loop over a camera may have missed


@dataclass(slots=True)
class Zone:
    """A zone or a line, with its counts as of the frame."""

    classes: list[Class]
    name: str
    inside: int
    entered: int
    forward: int
    backward: int


class Origin(NamedTuple):
    source: Source
    source_index: int
    stream_id: str


@dataclass
class Frame:
    source: Source = field(repr=False)  # as it was given, and so with any password
    source_index: int
    stream_id: str
    index: int
    position: int | None
    width: int
    height: int
    objects: list[Object]
    classes: list[Class]
    events: list[Event]
    zones: dict[str, Zone]
    picture: InitVar["Picture | None"] = None

    def __post_init__(self, picture: "Picture | None") -> None:
        self._picture = picture

    def __getstate__(self) -> dict[str, Any]:
        """The results can go to another process, and the picture stays."""
        return vars(self) | {"_picture": None}

    @property
    def seconds(self) -> float | None:
        return None if self.position is None else self.position / 1e9

    def tensor(self, box: Box | None = None) -> "torch.Tensor":
        """The picture, or its part within `box`, as a new RGB tensor of [3,H,W] and uint8.

        It is on the frame's device, and is made on torch's current stream.
        """
        import torch  # which a loop over results does without

        if self._picture is None:
            raise CudavisionError("A copy of a frame has no picture. Call tensor() on the frame.")
        try:
            gpu = self._picture.cuda_device()
        except RuntimeError as error:
            raise CudavisionError(f"Frame {self.index} has no picture. {error}") from None
        if gpu is not None and not torch.cuda.is_available():
            raise CudavisionError(
                "The frame is on a GPU, which this PyTorch cannot use. Install PyTorch with CUDA, "
                'or give watch backend="cpu".'
            )
        left, top, right, bottom = area = self._area_within(box)
        device = torch.device("cpu") if gpu is None else torch.device("cuda", gpu)
        rgb = torch.empty((3, bottom - top, right - left), dtype=torch.uint8, device=device)
        if rgb.numel():
            stream = 0 if gpu is None else torch.cuda.current_stream(device).cuda_stream
            self._picture.write_rgb(area, rgb.data_ptr(), stream)
        return rgb

    def _area_within(self, box: Box | None) -> tuple[int, int, int, int]:
        whole = Box(0, 0, self.width, self.height)
        x, y, width, height = whole if box is None else box
        asked = Box.from_corners(x, y, x + max(width, 0), y + max(height, 0))
        left, top, right, bottom = (
            min(max(place, 0), most)
            for place, most in zip(asked.corners, whole[2:] * 2, strict=True)
        )
        return left, top, right, bottom


def classes_of(rows: list[Any]) -> list[Class]:
    return [Class(*row) for row in rows]


def frame_of(origin: Origin, row: "Row") -> Frame:
    index, position, width, height, objects, classes, events, zones, picture = row
    return Frame(
        *origin,
        index,
        position,
        width,
        height,
        [
            Object(label, confidence, Box(*box), class_id, track, own and classes_of(own), carried)
            for label, confidence, box, class_id, track, own, carried in objects
        ],
        classes_of(classes),
        [Event(Box(*box), *rest) for box, *rest in events],
        {name: Zone(classes_of(own), name, *counts) for own, name, *counts in zones},
        picture,
    )
