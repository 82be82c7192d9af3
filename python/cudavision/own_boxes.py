"""Checks the objects that a user's function has found, and gives them the elements' form."""

import math
import warnings
from collections.abc import Callable, Iterable

from cudavision.frames import Box, Frame, Object

type Detector = Callable[[Frame], Iterable[Object]]
type Corners = tuple[int, int, int, int]

MOST_OBJECTS = 10_000  # GStreamer takes a byte for every pair of a frame's boxes
FARTHEST = 1 << 24  # as in the Scene


def boxes_found(detect: Detector, frame: Frame) -> list[tuple[str, float, Corners, int]]:
    try:
        found = detect(frame)
    except StopIteration as error:  # which would end the loop as if the video had ended
        raise RuntimeError("detect raised StopIteration.") from error
    if not isinstance(found, Iterable):
        raise TypeError(f"detect must return a list of cudavision.Object, but gave {found!r:.80}.")
    boxes = []
    for thing in found:
        if not isinstance(thing, Object):
            raise TypeError(f"detect must give cudavision.Object, but gave {thing!r:.80}.")
        if not isinstance(thing.label, str):
            raise TypeError(f"A label must be text, but detect gave {thing.label!r:.80}.")
        boxes.append((thing.label, confidence_of(thing), corners_of(thing), class_id_of(thing)))
        if len(boxes) > MOST_OBJECTS:
            raise ValueError(f"detect gave over {MOST_OBJECTS} objects for one frame.")
    return boxes


def confidence_of(thing: Object) -> float:
    if thing.confidence is None:
        return -1
    if not 0 <= (confidence := float(thing.confidence)) <= 1:
        raise ValueError(f"A confidence must be in 0..1, but detect gave {confidence}.")
    return confidence


def class_id_of(thing: Object) -> int:
    if thing.class_id is None:
        return -1
    if not -1 <= (class_id := int(thing.class_id)) < 1 << 31:
        raise ValueError(f"A class_id must be a class's number, but detect gave {class_id}.")
    return class_id


def corners_of(thing: Object) -> Corners:
    # Four bare numbers could as well be corners.
    if not isinstance(thing.box, Box):
        raise TypeError(
            "A box must be cudavision.Box(x, y, width, height) or Box.from_corners(left, top, "
            f"right, bottom), but detect gave {thing.box!r:.80}."
        )
    x, y, width, height = numbers = [float(number) for number in thing.box]
    if not all(map(math.isfinite, numbers)) or min(width, height) < 0:
        raise ValueError(f"A box must be finite, with no negative size, but detect gave {numbers}.")
    corners = Box.from_corners(x, y, x + width, y + height).corners
    if corners == (0, 0, 1, 1):
        warnings.warn("detect gave a box within 0..1. Give boxes in pixels.", stacklevel=1)
    left, top, right, bottom = (min(max(place, -FARTHEST), FARTHEST) for place in corners)
    return left, top, right, bottom
