"""Prints the class of each picture, or the objects in it."""

import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from cudavision.errors import CudavisionError
from cudavision.media import pictures_in, read_photo
from cudavision.model_file import ModelFile, inspect_model
from cudavision.pipeline import Result
from cudavision.staging import stage, staged_frames

# For one pipeline. It bounds the temporary folder, and the wait for the first line.
MOST_STAGED = 200

Photos = Iterator[tuple[Path, Image.Image]]
# A picture, and the cells that follow its path on one line.
Rows = Iterator[tuple[Path, list[str]]]


@dataclass(frozen=True, kw_only=True)
class Options:
    top_k: int | None = None  # by default one class, or all objects
    device: str | None = None
    threshold: float | None = None
    head: str | None = None


def predict(model: Path, inputs: Sequence[Path], options: Options) -> None:
    """docs/models.md and docs/training.md describe the lines."""
    paths = [path for each in inputs for path in (pictures_in(each) if each.is_dir() else [each])]
    if not paths:
        raise CudavisionError(f"There are no pictures in {inputs[0]}.")
    file = inspect_model(model, options.head, options.threshold)
    unread: list[Path] = []
    if file.is_detector:
        find_rows = detect
    else:
        find_rows = classify_in_element if file.form == "onnx" else classify_in_python
    for path, cells in find_rows(file, readable(paths, unread), options):
        print(path, *cells, sep="\t", flush=True)
    if unread:
        raise CudavisionError(f"{len(unread)} of {len(paths)} pictures could not be read.")


def readable(paths: Iterable[Path], unread: list[Path]) -> Photos:
    for path in paths:
        try:
            yield path, read_photo(path)
        except CudavisionError as error:
            print(f"cudavision: {error}", file=sys.stderr)
            unread.append(path)


def classify_in_python(file: ModelFile, photos: Photos, options: Options) -> Rows:
    import torch  # which an ONNX model does without

    from cudavision.classifier import load_classifier

    classifier = load_classifier(file.path, options.device)
    for path, photo in photos:
        picture = torch.from_numpy(np.array(photo)).permute(2, 0, 1)
        confidences = classifier.confidences(classifier.input_for(picture))[0]
        best = confidences.argsort(descending=True, stable=True)[: options.top_k or 1].tolist()
        yield path, [f"{classifier.label_of(index)}\t{confidences[index]:.4f}" for index in best]


def classify_in_element(file: ModelFile, photos: Photos, options: Options) -> Rows:
    settings = {"top-k": str(min(options.top_k or 1, 1000))}
    for path, result in results_of("cudaclassify", settings, file, photos, options):
        yield path, [f"{each['label']}\t{each['confidence']:.4f}" for each in result["top-k"]]


def detect(file: ModelFile, photos: Photos, options: Options) -> Rows:
    given = {"threshold": options.threshold, "head": options.head}
    settings = {name: str(value) for name, value in given.items() if value is not None}
    for path, result in results_of("cudadetect", settings, file, photos, options):
        objects = sorted(result["objects"], key=lambda each: -each["confidence"])
        for each in objects[: options.top_k]:
            box = [f"{each[name]:g}" for name in ["x", "y", "width", "height"]]
            yield path, [each["label"], f"{each['confidence']:.4f}", *box]
        if not objects:
            yield path, []


def results_of(
    element: str, settings: Mapping[str, str], file: ModelFile, photos: Photos, options: Options
) -> Iterator[tuple[Path, Result]]:
    backend = options.device or file.device or "auto"
    while True:
        with tempfile.TemporaryDirectory(prefix="cudavision-") as name:
            paths = []
            for index, (path, photo) in enumerate(islice(photos, MOST_STAGED)):
                stage(photo, Path(name), index)
                paths.append(path)
            if not paths:
                return
            frames = staged_frames(Path(name))
            results = frames.through(element, {**settings, "model": file.path, "backend": backend})
        yield from zip(paths, results, strict=True)
