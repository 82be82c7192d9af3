"""Compares cudadetect on a pipeline's frames with a path whose geometry is Python's.

Python prepares each input itself. A second cudadetect, which then has nothing to resize, decodes
what the model makes of it, and Python moves those boxes back into the frame.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cudavision.card import DetectorCard
from cudavision.comparison import DetectorComparison
from cudavision.detector_input import Placement, normalize, prepare
from cudavision.model_file import ModelFile
from cudavision.pipeline import Result
from cudavision.serving import Serving
from cudavision.staging import stage, staged_frames

THRESHOLD = 0.5
# An object just above the threshold on one path may be just below it on the other.
CONFIDENCE_MARGIN = 0.05
# Of a box's side. Its edges may also differ by what rounding to whole pixels does.
EDGE_MARGIN = 0.05


class Found(NamedTuple):
    class_id: int
    confidence: float
    edges: tuple[float, ...]  # left, top, right, bottom
    pixel: float = 1  # the size of the pixels that they were rounded to


def compare_detector(
    file: ModelFile,
    serving: Serving,
    settings: Mapping[str, str],
    threshold: float | None,
    head: str | None,
) -> DetectorComparison:
    threshold = THRESHOLD if threshold is None else threshold
    least = str(max(threshold - CONFIDENCE_MARGIN, 0))
    common: dict[str, str | Path] = {"model": file.path, "threshold": least, "head": head or "auto"}
    plain = common | {"backend": file.device or "cpu"}
    card = file.card if isinstance(file.card, DetectorCard) else None
    comparison = DetectorComparison(has_card=bool(card))
    folder = serving.scratch / "prepared"
    folder.mkdir()
    served = []
    for index, frame in enumerate(serving.through("cudadetect", {**common, **settings})):
        picture, placement = frame.picture, Placement(frame.picture.size, frame.picture.size)
        if card:
            picture, placement = prepare(picture, card)
            std = card.std[::-1] if card.channels == "bgr" else card.std
            comparison.add_inputs(frame.inputs, normalize(picture, card), std)
        stage(picture, folder, index)
        served.append((objects_of(frame.result), placement, frame.stored_size))
    comparison.frames = len(served)
    results = staged_frames(folder).through("cudadetect", plain)
    for (found, placement, size), result in zip(served, results, strict=True):
        moved = [in_frame(each, placement, size) for each in objects_of(result)]
        matched, unmatched = match(found, [each for each in moved if each], threshold)
        comparison.matched += matched
        comparison.objects += matched + unmatched
        comparison.agreeing += not unmatched
    return comparison


def objects_of(result: Result) -> list[Found]:
    return [
        Found(
            each["class-id"],
            each["confidence"],
            (each["x"], each["y"], each["x"] + each["width"], each["y"] + each["height"]),
        )
        for each in result["objects"]
    ]


def in_frame(found: Found, placement: Placement, size: tuple[int, int]) -> Found | None:
    """None for a box that lies wholly in the padding."""
    scale = np.divide(size, placement.size)
    corners = ((np.reshape(found.edges, (2, 2)) - placement.corner) * scale).clip(0, size)
    if (corners[1] <= corners[0]).any():
        return None
    return found._replace(edges=tuple(corners.flat), pixel=float(scale.max()))


def is_same(one: Found, other: Found) -> bool:
    left, top, right, bottom = one.edges
    margins = EDGE_MARGIN * np.array([right - left, bottom - top] * 2) + one.pixel + other.pixel
    return (
        one.class_id == other.class_id
        and abs(one.confidence - other.confidence) <= CONFIDENCE_MARGIN
        and bool((abs(np.subtract(one.edges, other.edges)) <= margins).all())
    )


def match(served: Sequence[Found], expected: Sequence[Found], threshold: float) -> tuple[int, int]:
    """Of the objects that reach the threshold on a path, how many both found, and how many one."""
    left = sorted(expected, key=lambda each: -each.confidence)
    matched = unmatched = 0
    for one in sorted(served, key=lambda each: -each.confidence):
        if other := next((each for each in left if is_same(one, each)), None):
            left.remove(other)
            matched += max(one.confidence, other.confidence) >= threshold
        else:
            unmatched += one.confidence >= threshold
    return matched, unmatched + sum(each.confidence >= threshold for each in left)
