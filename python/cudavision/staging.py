"""Gives pictures to an element as the frames of a video, and collects its results."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from cudavision.errors import CudavisionError
from cudavision.pipeline import Pipeline, Properties, Result


def warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def run(line: str, paths: Properties) -> list[Result]:
    results: list[Result] = []
    with Pipeline(line, paths) as pipeline:
        pipeline.run(lambda element, text: warn(f"{element}: {text}"), results.append)
    return results


@dataclass(frozen=True)
class Frames:
    line: str  # the elements that give them
    paths: Properties  # of those elements
    pictures: list[Path]  # the same frames in RGB

    def through(self, element: str, settings: Mapping[str, str | Path]) -> list[Result]:
        """One result for each picture."""
        results = run(f"{self.line} ! {element} ! fakesink", {**self.paths, element: settings})
        if len(results) < len(self.pictures):
            raise CudavisionError(
                f"{element} gave a result for only {len(results)} of {len(self.pictures)} frames."
            )
        return results[: len(self.pictures)]


def numbered(folder: Path) -> dict[str, Path]:
    return {"location": Path(str(folder).replace("%", "%%"), "%08d.png")}


def stage(picture: Image.Image, folder: Path, index: int) -> None:
    # Only the pixels: a colour that a file marks as transparent must not come along.
    bare = Image.frombytes("RGB", picture.size, picture.tobytes())
    bare.save(folder / f"{index:08d}.png", compress_level=1)


def staged_frames(folder: Path, format: str = "RGB") -> Frames:
    line = "multifilesrc caps=image/png,framerate=30/1 ! pngdec ! videoconvert"
    pictures = sorted(folder.glob("*.png"))
    paths = {"multifilesrc": numbered(folder)}
    return Frames(f"{line} ! video/x-raw,format={format}", paths, pictures)
