"""Gives the same frames to cudaclassify and to the Python path, and compares what they make."""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from cudavision.classifier import Classifier, load_classifier
from cudavision.errors import CudavisionError
from cudavision.media import open_photo, pictures_in, read_picture
from cudavision.pipeline import Pipeline, Properties, Result


@dataclass(frozen=True, kw_only=True)
class Options:
    frames: int = 1000
    format: str | None = None  # by default, a video's as it is decoded, and RGB for pictures
    precision: str = "fp32"
    device: str | None = None


@dataclass
class Comparison:
    frames: int = 0
    agreeing: int = 0
    largest_difference: float = 0  # between the input tensors
    largest_in_levels: float = 0  # the same before normalisation, with white at 255

    def __str__(self) -> str:
        difference = (
            f"{self.largest_difference:.3g} ({self.largest_in_levels:.3g} levels of 255)"
            if self.largest_difference
            else "0 (they are identical)"
        )
        return (
            f"Largest difference between the input tensors: {difference}\n"
            f"Same class on {self.agreeing} of {self.frames} frames "
            f"({self.agreeing / self.frames:.1%})"
        )


def verify(model: Path, source: Path, options: Options) -> Comparison:
    """`source` is a video, a picture, or a folder of pictures."""
    if not source.exists():
        raise CudavisionError(f"There is no {source}. Give a video, a picture or a folder.")
    classifier = load_classifier(model, options.device)
    backend = classifier.device.type
    with tempfile.TemporaryDirectory(prefix="cudavision-") as name:
        folder = Path(name)
        frames, paths = stage_frames(source, folder, options, backend)
        dump = folder / "inputs.npy"
        precision = "auto" if classifier.is_package else options.precision
        line = f"{frames} ! cudaclassify backend={backend} precision={precision} ! fakesink"
        results = run(line, {**paths, "cudaclassify": {"model": model, "dump-inputs": dump}})
        # A decoder still gives out the frames that it holds when it is told to end.
        wanted = slice(options.frames)
        return compare(classifier, sorted(folder.glob("*.png"))[wanted], dump, results[wanted])


def warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def run(line: str, paths: Properties) -> list[Result]:
    results: list[Result] = []
    with Pipeline(line, paths) as pipeline:
        pipeline.run(lambda element, text: warn(f"{element}: {text}"), results.append)
    return results


def stage_frames(
    source: Path, folder: Path, options: Options, backend: str
) -> tuple[str, Properties]:
    """Writes the frames in RGB for Python, and returns the elements that give them as video."""
    numbered = {"location": Path(str(folder).replace("%", "%%"), "%08d.png")}
    if source.is_dir() or open_photo(source):
        stage_pictures(pictures_in(source) if source.is_dir() else [source], folder, options.frames)
    else:
        decoded = f"cudaurisrc backend={backend} ! identity eos-after={options.frames + 1}"
        paths = {"cudaurisrc": {"uri": source}}
        encoded = "videoconvert ! video/x-raw,format=RGB ! pngenc compression-level=1"
        run(f"{decoded} ! {encoded} ! multifilesink", paths | {"multifilesink": numbered})
        if options.format is None:
            return decoded, paths
    if not any(folder.iterdir()):
        raise CudavisionError(f"{source} holds no picture that can be read.")
    pictures = "multifilesrc caps=image/png,framerate=30/1 ! pngdec ! videoconvert"
    return f"{pictures} ! video/x-raw,format={options.format or 'RGB'}", {"multifilesrc": numbered}


def stage_pictures(paths: Sequence[Path], folder: Path, most: int) -> None:
    if len(paths) > most:
        warn(f"Only {most} of the {len(paths)} pictures are used. --frames sets how many.")
        paths = [paths[index * len(paths) // most] for index in range(most)]
    count = 0
    for path in paths:
        try:
            picture = Image.fromarray(read_picture(path).permute(1, 2, 0).numpy())
        except CudavisionError as error:
            warn(str(error))
            continue
        picture.save(folder / f"{count:08d}.png", compress_level=1)
        count += 1


def compare(
    classifier: Classifier, frames: Sequence[Path], dump: Path, results: Sequence[Result]
) -> Comparison:
    if len(results) != len(frames) or not frames:
        raise CudavisionError(f"The pipeline classified {len(results)} of {len(frames)} frames.")
    comparison = Comparison(frames=len(frames))
    with dump.open("rb") as served:
        for path, result in zip(frames, results, strict=True):
            inputs = classifier.input_for(read_picture(path))
            by_channel = abs(np.load(served) - inputs.cpu().numpy()).max(axis=(0, 2, 3))
            in_levels = 255 * by_channel * classifier.card.std
            comparison.largest_difference = max(comparison.largest_difference, *by_channel.tolist())
            comparison.largest_in_levels = max(comparison.largest_in_levels, *in_levels.tolist())
            comparison.agreeing += (
                int(classifier.confidences(inputs).argmax()) == result["class-id"]
            )
    return comparison
