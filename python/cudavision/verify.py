"""Gives the same frames to an element and to the Python path, and compares what they make."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cudavision.comparison import Comparison
from cudavision.errors import CudavisionError
from cudavision.model_file import inspect_model
from cudavision.serving import Serving
from cudavision.verify_detector import compare_detector


@dataclass(frozen=True, kw_only=True)
class Options:
    frames: int | None = None  # by default 1000, or for a detector, whose inputs are large, 100
    format: str | None = None  # by default, as they are decoded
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
        frames = options.frames or (100 if file.is_detector else 1000)
        serving = Serving(source, frames, options.format, Path(name))
        if not file.is_detector:
            return compare_classifier(model, serving, precision, options.device)
        settings = {"backend": options.device or file.device or "auto", "precision": precision}
        return compare_detector(file, serving, settings, options.threshold, options.head)


def compare_classifier(
    model: Path, serving: Serving, precision: str, device: str | None
) -> Comparison:
    import torch  # which a detector does without

    from cudavision.classifier import load_classifier

    classifier = load_classifier(model, device)
    settings = {"backend": classifier.device.type, "precision": precision}
    comparison = Comparison()
    for frame in serving.through("cudaclassify", {**settings, "model": model}):
        inputs = classifier.input_for(torch.from_numpy(np.array(frame.picture)).permute(2, 0, 1))
        comparison.add_inputs(frame.inputs, inputs.cpu().numpy(), classifier.card.std)
        best = int(classifier.confidences(inputs).argmax())
        comparison.agreeing += best == frame.result["class-id"]
        comparison.frames += 1
    return comparison
