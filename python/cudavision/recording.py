"""Puts together the pipeline that takes a source through a chain and into a file."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudavision.chain import quoted
from cudavision.containers import CONTAINERS, PHOTO_ENCODERS
from cudavision.encoding import capsfilter, encoding_for
from cudavision.footage import SOURCE, Footage, Source, SourceError
from cudavision.pipeline import SECOND, Properties
from cudavision.sound import measure, sound_branch, sound_in, tracks_of

FRAMES, MUXER, OUTPUT = "the-frames", "the-muxer", "the-file"
PHOTO_SECONDS = 5.0
FILE = "filesink buffer-mode=unbuffered"


@dataclass(frozen=True, kw_only=True)
class Target:
    """A file to write, and how."""

    path: Path
    has_sound: bool = True
    drops_tags: bool = False
    survives_a_crash: bool = True
    segment: float | None = None  # seconds
    photo_seconds: float = PHOTO_SECONDS

    def segments(self) -> dict[int, Path]:
        """Those that exist."""
        name = re.compile(rf"{re.escape(self.path.stem)}-(\d{{5,9}}){re.escape(self.path.suffix)}")
        matches = [(name.fullmatch(path.name), path) for path in self.path.parent.iterdir()]
        return dict(sorted((int(found[1]), path) for found, path in matches if found))

    def latest_file(self) -> Path:
        segments = self.segments() if self.segment else {}
        return segments[max(segments)] if segments else self.path


@dataclass(frozen=True)
class Plan:
    """A pipeline. The frames have been through the chain when they leave its element FRAMES."""

    source: Source
    line: str
    properties: Properties = field(default_factory=dict)
    is_fragmented: bool = False

    def setting(self, element: str, **values: str | Path) -> "Plan":
        merged = {**self.properties.get(element, {}), **values}
        return replace(self, properties={**self.properties, element: merged})


def plan_without_file(source: Source, chain: str) -> Plan:
    line = f"cudaurisrc name={SOURCE} ! {chain} ! identity name={FRAMES} ! fakesink sync=false"
    return Plan(source, line, {SOURCE: source.properties})


def plan_for(
    source: Source, footage: Footage, chain: str, target: Target, fixes_size: bool = True
) -> Plan:
    """With `fixes_size`, neither the encoder's wishes nor a camera's changes reach the chain."""
    ending = target.path.suffix.lower()
    if ending in PHOTO_ENCODERS:
        if not footage.is_photo:
            raise SourceError(f"{source.shown} is no photo. Give the output a video's ending.")
        encoding = f"videoconvert ! video/x-raw,format=RGB ! {PHOTO_ENCODERS[ending]}"
        line = f"cudaurisrc name={SOURCE} ! {chain} ! identity name={FRAMES} ! {encoding}"
        plan = Plan(source, f"{line} ! filesink name={OUTPUT}", {SOURCE: source.properties})
        return plan.setting(OUTPUT, location=target.path)

    container, reader = CONTAINERS[ending], f"cudaurisrc name={SOURCE}"
    if footage.is_photo:
        reader += f" duration={target.photo_seconds:g}"
        footage = replace(footage, length=round(target.photo_seconds * SECOND))
    has_sound = target.has_sound and not source.is_camera and not footage.is_photo
    tracks = tracks_of(source) if has_sound else {}
    if target.survives_a_crash and container.is_fragmented_for(footage) and sound_in(tracks):
        footage = replace(footage, length=measure(source, tracks))
    wanted, encoding = encoding_for(source, footage, container)
    if fixes_size:
        reader += f" ! {capsfilter(f'video/x-raw(ANY),{wanted}')}"
    line = f"{reader} ! {chain} ! queue name={FRAMES} ! {encoding}"

    muxer = container.crash_proof_muxer(footage) if target.survives_a_crash else container.muxer
    if source.is_camera and container.muxer in ("matroskamux", "webmmux"):
        muxer += " offset-to-zero=true"
    location = target.path
    if target.segment:
        sink = f"{FILE} name={OUTPUT}-part"
        start = target.path.absolute().with_suffix("")
        location = Path(f"{str(start).replace('%', '%%')}-%05d{target.path.suffix}")
        line += (
            f" ! splitmuxsink name={OUTPUT} muxer={quoted(muxer)} sink={quoted(sink)} "
            f"max-size-time={round(target.segment * SECOND)} send-keyframe-requests=true "
            f"start-index={max(target.segments(), default=-1) + 1}"
        )
    else:
        line += f" ! {muxer} name={MUXER} ! {FILE} name={OUTPUT}"
    properties: Properties = {SOURCE: source.properties, OUTPUT: {"location": location}}
    if sound_in(tracks):
        sound, sounds_properties = sound_branch(source, tracks, container, MUXER, target.drops_tags)
        line, properties = f"{line} {sound}", {**properties, **sounds_properties}
    is_fragmented = target.survives_a_crash and container.is_fragmented_for(footage)
    return Plan(source, line, properties, is_fragmented)
