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
from cudavision.media import read_photo
from cudavision.model_file import ModelFile
from cudavision.pipeline import Result
from cudavision.staging import Frames, stage, staged_frames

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
    frames: Frames,
    settings: Mapping[str, str],
    threshold: float | None,
    head: str | None,
) -> DetectorComparison:
    threshold = THRESHOLD if threshold is None else threshold
    least = str(max(threshold - CONFIDENCE_MARGIN, 0))
    common: dict[str, str | Path] = {"model": file.path, "threshold": least, "head": head or "auto"}
    plain = common | {"backend": file.device or "cpu"}
    folder = frames.pictures[0].parent
    card = file.card if isinstance(file.card, DetectorCard) else None
    comparison = DetectorComparison(frames=len(frames.pictures), has_card=bool(card))
    dump = {"dump-inputs": folder / "inputs.npy"} if card else {}
    served = frames.through("cudadetect", {**common, **settings, **dump})
    if card:
        expected = python_path(card, frames.pictures, dump["dump-inputs"], plain, comparison)
    else:
        expected = [objects_of(each) for each in staged_frames(folder).through("cudadetect", plain)]
    for result, reference in zip(served, expected, strict=True):
        matched, unmatched = match(objects_of(result), reference, threshold)
        comparison.matched += matched
        comparison.objects += matched + unmatched
        comparison.agreeing += not unmatched
    return comparison


def python_path(
    card: DetectorCard,
    pictures: Sequence[Path],
    dump: Path,
    settings: Mapping[str, str | Path],
    comparison: DetectorComparison,
) -> list[list[Found]]:
    """Also compares its inputs with those in `dump`."""
    folder = dump.with_name("prepared")
    folder.mkdir()
    std = card.std[::-1] if card.channels == "bgr" else card.std
    places = []
    with dump.open("rb") as served:
        for index, path in enumerate(pictures):
            photo = read_photo(path)
            picture, placement = prepare(photo, card)
            comparison.add_inputs(np.load(served), normalize(picture, card), std)
            stage(picture, folder, index)
            places.append((placement, photo.size))
    results = staged_frames(folder).through("cudadetect", settings)
    return [
        [moved for each in objects_of(result) if (moved := in_frame(each, *place))]
        for result, place in zip(results, places, strict=True)
    ]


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
