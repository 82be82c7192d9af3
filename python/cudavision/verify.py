"""Gives the same frames to an element and to the Python path, and compares what they make."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cudavision.comparison import Comparison
from cudavision.errors import CudavisionError
from cudavision.media import open_photo, pictures_in, read_photo, read_picture
from cudavision.model_file import inspect_model
from cudavision.pipeline import Result
from cudavision.staging import Frames, numbered, run, stage, staged_frames, warn
from cudavision.verify_detector import compare_detector

if TYPE_CHECKING:
    from cudavision.classifier import Classifier


@dataclass(frozen=True, kw_only=True)
class Options:
    frames: int | None = None  # by default 1000, or for a detector, whose inputs are large, 100
    format: str | None = None  # by default, a video's as it is decoded, and RGB for pictures
    precision: str = "fp32"
    device: str | None = None
    threshold: float | None = None
    head: str | None = None


def verify(model: Path, source: Path, options: Options) -> Comparison:
    """`source` is a video, a picture, or a folder of pictures."""
    if not source.exists():
        raise CudavisionError(f"There is no {source}. Give a video, a picture or a folder.")
    file = inspect_model(model, options.head, options.threshold)
    precision = options.precision if file.form == "torchscript" else "auto"
    with tempfile.TemporaryDirectory(prefix="cudavision-") as name:
        folder = Path(name)
        if file.is_detector:
            backend = options.device or file.device or "auto"
            frames = stage_frames(source, folder, options.frames or 100, options.format, backend)
            settings = {"backend": backend, "precision": precision}
            return compare_detector(file, frames, settings, options.threshold, options.head)

        from cudavision.classifier import load_classifier  # which imports torch

        classifier = load_classifier(model, options.device)
        backend = classifier.device.type
        frames = stage_frames(source, folder, options.frames or 1000, options.format, backend)
        dump = folder / "inputs.npy"
        results = frames.through(
            "cudaclassify",
            {"backend": backend, "precision": precision, "model": model, "dump-inputs": dump},
        )
        return compare(classifier, frames.pictures, dump, results)


def stage_frames(source: Path, folder: Path, most: int, format: str | None, backend: str) -> Frames:
    """Writes the frames in RGB for Python, and tells how a pipeline gets them as video."""
    if source.is_dir() or open_photo(source):
        stage_pictures(pictures_in(source) if source.is_dir() else [source], folder, most)
    else:
        decoded = f"cudaurisrc backend={backend} ! identity eos-after={most + 1}"
        paths = {"cudaurisrc": {"uri": source}}
        encoded = "videoconvert ! video/x-raw,format=RGB ! pngenc compression-level=1"
        run(f"{decoded} ! {encoded} ! multifilesink", paths | {"multifilesink": numbered(folder)})
        # A decoder still gives out the frames that it holds when it is told to end.
        for extra in sorted(folder.iterdir())[most:]:
            extra.unlink()
        if format is None and (pictures := sorted(folder.iterdir())):
            return Frames(decoded, paths, pictures)
    if not any(folder.iterdir()):
        raise CudavisionError(f"{source} holds no picture that can be read.")
    return staged_frames(folder, format or "RGB")


def stage_pictures(paths: Sequence[Path], folder: Path, most: int) -> None:
    if len(paths) > most:
        warn(f"Only {most} of the {len(paths)} pictures are used. --frames sets how many.")
        paths = [paths[index * len(paths) // most] for index in range(most)]
    count = 0
    for path in paths:
        try:
            stage(read_photo(path), folder, count)
            count += 1
        except CudavisionError as error:
            warn(str(error))


def compare(
    classifier: "Classifier", frames: Sequence[Path], dump: Path, results: Sequence[Result]
) -> Comparison:
    comparison = Comparison(frames=len(frames))
    with dump.open("rb") as served:
        for path, result in zip(frames, results, strict=True):
            inputs = classifier.input_for(read_picture(path))
            comparison.add_inputs(np.load(served), inputs.cpu().numpy(), classifier.card.std)
            comparison.agreeing += (
                int(classifier.confidences(inputs).argmax()) == result["class-id"]
            )
    return comparison
