"""Gathers what the first pass of `cudavision redact` has found into tracks."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cudavision.cover import Box, Sighting


class Detection(NamedTuple):
    box: Box
    confidence: float
    label: str
    track_id: int | None = None


@dataclass
class Track:
    sightings: list[Sighting] = field(default_factory=list)
    confidence: float = 0  # the highest
    label: str = ""  # at that confidence

    def add(self, frame: int, detection: Detection) -> None:
        box = detection.box
        if self.sightings and self.sightings[-1].frame == frame:
            box = box.joined(self.sightings.pop().box)
        self.sightings.append(Sighting(frame, box))
        if detection.confidence > self.confidence:
            self.confidence, self.label = detection.confidence, detection.label


def detection_in(fields: dict[str, Any]) -> Detection:
    """From a line of cudareport, or from an object in a message of cudadetect."""
    box = fields.get("box", fields)
    sides = Box(box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"])
    return Detection(sides, fields["confidence"], fields["label"], fields.get("track-id"))


def read_tracked(lines: Path) -> dict[int, list[Detection]]:
    """By frame, and without the tracker's predictions."""
    tracked = defaultdict(list)
    with lines.open(encoding="utf-8") as file:
        for line in map(json.loads, file):
            if line["track-id"] and not line["carried"]:
                tracked[line["frame"]].append(detection_in(line))
    return tracked


def tracks_from(
    detected: list[list[Detection]], tracked: dict[int, list[Detection]]
) -> list[Track]:
    """Each of the detector's boxes is wholly in one of them, whatever the tracker has made of it.

    The tracker's own boxes would not do, as they are smoothed and so lag behind a sudden move.
    """
    tracks: dict[object, Track] = defaultdict(Track)
    for frame, detections in enumerate(detected):
        smoothed = tracked.get(frame, [])
        for each in smoothed:
            tracks[each.track_id].add(frame, each)
        for index, each in enumerate(detections):
            overlaps = {other.track_id: each.box.overlap(other.box) for other in smoothed}
            nearest = max(overlaps, key=overlaps.__getitem__, default=None)
            tracks[nearest if overlaps.get(nearest) else (frame, index)].add(frame, each)
    return [*tracks.values()]
