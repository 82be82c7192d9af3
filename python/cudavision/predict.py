"""Prints the class of each picture."""

import sys
from collections.abc import Sequence
from pathlib import Path

from cudavision.classifier import load_classifier
from cudavision.errors import CudavisionError
from cudavision.media import pictures_in, read_picture


def predict(model: Path, inputs: Sequence[Path], top_k: int, device: str | None) -> None:
    """A line for each: its path, then labels and confidences, with tabs between."""
    paths = [path for each in inputs for path in (pictures_in(each) if each.is_dir() else [each])]
    if not paths:
        raise CudavisionError(f"There are no pictures in {inputs[0]}.")
    classifier = load_classifier(model, device)
    unread = 0
    for path in paths:
        try:
            picture = read_picture(path)
        except CudavisionError as error:
            print(f"cudavision: {error}", file=sys.stderr)
            unread += 1
            continue
        confidences = classifier.confidences(classifier.input_for(picture))[0]
        best = confidences.argsort(descending=True, stable=True)[:top_k].tolist()
        classes = [f"{classifier.label_of(index)}\t{confidences[index]:.4f}" for index in best]
        print(path, *classes, sep="\t", flush=True)
    if unread:
        raise CudavisionError(f"{unread} of {len(paths)} pictures could not be read.")
