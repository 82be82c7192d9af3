"""`cudavision redact`: hides what a detector finds, in a copy that keeps nothing else but sound.

The first pass over a file finds and tracks the objects. The second hides them, also on the frames
before, between and after those on which they were found.
"""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from cudavision.batch import Batch
from cudavision.chain import Chain, quoted
from cudavision.containers import is_cut_off
from cudavision.cover import Sighting, cover_of
from cudavision.encoding import capsfilter
from cudavision.errors import CudavisionError, first_line
from cudavision.files import replacing
from cudavision.footage import Footage, Source, SourceError, look_at, source_of
from cudavision.messages import counted, say, warn
from cudavision.pipeline import SECOND
from cudavision.player import Player, WriteError
from cudavision.recording import OUTPUT, Plan, Target, plan_for, plan_without_file
from cudavision.tracks import Detection, Track, detection_in, read_tracked, tracks_from

YUNET = ("opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx")
# A model whose input has 640 pixels misses the small faces of a larger frame.
TILE_SIDE, MOST_TILES = 960, 8
MOST_OBJECTS = 2000  # in a frame, which is the limit of cudadetect
LONGEST_GAP = 3  # seconds
CAUTION = (
    "A detector can miss a face, above all a small, turned or covered one. Watch the result "
    "before you publish it. Voices, bodies and writing are not hidden."
)


@dataclass(frozen=True, kw_only=True)
class Options:
    output: Path
    model: Path | None = None
    classes: str | None = None
    head: str | None = None
    threshold: float = 0.5
    tiles: str | None = None
    mode: str = "pixelate"
    margin: float = 0.3
    hold: float = 1
    no_sound: bool = False
    duration: float | None = None


def redact(source: str, options: Options) -> None:
    batch = Batch(source_of(source), options.output, filter(None, [options.model]))
    Chain(f"cudadetect head={quoted(options.head or 'auto')}")  # which names the choices
    model = options.model or default_model()
    with Player() as finder, Player() as hider:
        batch.do(Redaction(model, options, finder, hider).do)
    print(CAUTION)


def default_model() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(*YUNET), str):
        return Path(cached)
    say(f"Getting the face detector {YUNET[0]} (once)")
    try:
        return Path(hf_hub_download(*YUNET))
    except Exception as error:  # the hub's client raises errors of many kinds
        raise CudavisionError(
            f"The face detector cannot be downloaded ({first_line(error)}). Get {YUNET[1]} from "
            f"https://huggingface.co/{YUNET[0]} in another way, and give it as --model."
        ) from error


class Redaction:
    def __init__(self, model: Path, options: Options, finder: Player, hider: Player) -> None:
        self.model, self.options, self.finder, self.hider = model, options, finder, hider
        self.mask = f"cudamask roi-labels=* cover=inside mode={options.mode} cells=4 qos=false"

    def do(self, source: Source, output: Path | None) -> None:
        assert output
        options, footage = self.options, look_at(source)
        if options.duration and not source.is_camera:
            raise CudavisionError("--duration is for a camera.")
        target = Target(
            path=output,
            has_sound=not options.no_sound,
            drops_tags=True,
            survives_a_crash=False,  # so what a crash leaves does not look finished
            photo_seconds=0,
        )
        try:
            with replacing(output) as unfinished:
                hide = self.hide_live if source.is_camera else self.hide_in_two_passes
                try:
                    summary = hide(source, footage, target, unfinished)
                finally:
                    self.hider.close()
        except WriteError as error:
            raise CudavisionError(f"Cannot write {output}: {error}") from error
        print(f"{source.shown}: {summary}\nWrote {output}", flush=True)

    def detecting(self, plan: Plan, footage: Footage) -> Plan:
        sides = [
            min(math.ceil(side / TILE_SIDE), MOST_TILES) for side in (footage.width, footage.height)
        ]
        return plan.setting(
            "cudadetect",
            model=self.model,
            head=self.options.head or "auto",
            classes=self.options.classes or "",
            tiles=self.options.tiles or "{}x{}".format(*sides),
        )

    def hide_live(self, source: Source, footage: Footage, target: Target, unfinished: Path) -> str:
        options = self.options
        say("A camera is read once, so an object is hidden only from when it is first detected.")
        chain = (
            f"cudadetect threshold={options.threshold} max-objects={MOST_OBJECTS} qos=false "
            f"! cudatrack threshold={options.threshold} max-age={max(options.hold, LONGEST_GAP)} "
            f"! {self.mask} margin={options.margin}"
        )
        plan = self.detecting(plan_for(source, footage, chain, target), footage)
        frames: Counter[bool] = Counter()
        progress = self.hider.play(
            plan.setting(OUTPUT, location=unfinished),
            source.shown,
            on_message=lambda fields: frames.update([bool(fields.get("objects"))]),
            seconds=options.duration,
            drops_tags=True,
        )
        return f"hid what was detected in {frames[True]} of {progress.frames} frames"

    def hide_in_two_passes(
        self, source: Source, footage: Footage, target: Target, unfinished: Path
    ) -> str:
        if isinstance(source.uri, Path) and is_cut_off(source.uri):
            raise SourceError(
                f"{source.shown} is cut off. To redact what is left of it, first save that: "
                'cudavision run SOURCE "" -o rest.mp4'
            )
        # It is planned first, so that a sound that cannot be kept is told of before the work.
        plan = plan_for(source, footage, f"cudareplay ! {self.mask}", target)
        with tempfile.TemporaryDirectory(prefix="cudavision-") as folder:
            found, boxes = Path(folder, "found.jsonl"), Path(folder, "boxes.jsonl")
            times, tracks = self.find(source, footage, found)
            covered = write_boxes(self.cover(tracks, times), times, footage, boxes)
            plan = plan.setting("cudareplay", location=boxes).setting(OUTPUT, location=unfinished)
            self.hide(plan, times, bool(tracks))
        return summary_of(tracks, covered, len(times))

    def find(self, source: Source, footage: Footage, found: Path) -> tuple[list[int], list[Track]]:
        """Returns each frame's position, and the tracks."""
        weakest = self.options.threshold / 2
        # As in the second pass, for a video that changes its size.
        size = capsfilter(f"video/x-raw(ANY),{footage.size_in_caps}")
        chain = (
            f"{size} ! cudadetect threshold={weakest} max-objects={MOST_OBJECTS} qos=false "
            f"! cudatrack threshold={weakest} min-age=0 max-age={LONGEST_GAP} "
            "! cudareport types=object"
        )
        plan = self.detecting(plan_without_file(source, chain), footage)
        times: list[int] = []
        detected: list[list[Detection]] = []

        def take(fields: dict[str, Any]) -> None:
            if "objects" in fields:
                detected.append([*map(detection_in, fields["objects"])])

        self.finder.play(
            plan.setting("cudareport", location=found),
            f"{source.shown}: finding",
            on_frame=lambda progress: times.append(progress.position),
            on_message=take,
            finishes_on_signal=False,
        )
        if len(detected) != len(times):
            raise SourceError(f"The detector has not seen every frame of {source.shown}.")
        tracks = tracks_from(detected, read_tracked(found))
        return times, [track for track in tracks if track.confidence >= self.options.threshold]

    def cover(self, tracks: list[Track], times: list[int]) -> Iterator[Sighting]:
        rising = [*accumulate(times, max)]  # a damaged file's may go back
        hold = round(self.options.hold * SECOND)
        for track in tracks:
            yield from cover_of(track.sightings, rising, hold, self.options.margin)

    def hide(self, plan: Plan, times: list[int], has_boxes: bool) -> None:
        def take_warning(sender: str, text: str) -> None:
            if not sender.startswith("cudareplay"):
                warn(sender, text)
            elif has_boxes:
                raise SourceError(f"{plan.source.shown} cannot be redacted safely: {text}")

        again: list[int] = []
        self.hider.play(
            plan,
            f"{plan.source.shown}: hiding",
            on_frame=lambda progress: again.append(progress.position),
            on_warning=take_warning,
            finishes_on_signal=False,
            drops_tags=True,
        )
        if again != times:
            raise SourceError(
                f"{plan.source.shown} gave other frames when it was read again, so the boxes may "
                "be misplaced. It may be damaged, or still being written."
            )


def write_boxes(
    boxes: Iterable[Sighting], times: list[int], footage: Footage, path: Path
) -> Counter[int]:
    """For cudareplay. Returns how many each frame has."""
    counts: Counter[int] = Counter()
    with path.open("w") as file:
        for frame, box in boxes:
            # Not to the very edge, as cudareplay would take a corner pixel for a box in 0..1.
            x, y = math.floor(max(box.left, -2)), math.floor(max(box.top, -2))
            right, bottom = min(box.right, footage.width), min(box.bottom, footage.height)
            sides = {"x": x, "y": y, "width": math.ceil(right - x), "height": math.ceil(bottom - y)}
            line = {"position": times[frame], "frame": frame, "label": "hidden", "box": sides}
            print(json.dumps(line, separators=(",", ":")), file=file)
            counts[frame] += 1
    return counts


def summary_of(tracks: list[Track], covered: Counter[int], frames: int) -> str:
    if not tracks:
        return f"NOTHING was found in {counted(frames, 'frame')}, so nothing is hidden."
    labels = Counter(track.label for track in tracks)
    kinds = ", ".join(f"{label}: {count}" for label, count in labels.most_common())
    added = covered.total() - sum(len(track.sightings) for track in tracks)
    return (
        f"hid {counted(len(tracks), 'track')} ({kinds}) in {len(covered)} of "
        f"{counted(frames, 'frame')}. Boxes hidden: {covered.total()}, of which {added} lie "
        "before, between or after the detections."
    )
