"""Writes a detector, and checks that the file finds what the module finds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import skimage.data
import torch
from PIL import Image
from torch import Tensor

from cudavision.card import OWN_SIZE_STEP, DetectorCard
from cudavision.detector_input import normalize
from cudavision.errors import CudavisionError, failing_as
from cudavision.pipeline import Pipeline, PipelineError
from cudavision.plugins import gstreamer
from cudavision.writers import Job, write
from cudavision.writers.job import IN_FLOAT, PACKAGE_SUFFIX, OnePicture, tensors_in

# Bounds the cost of a model that takes any size up to a large one.
MOST_EXAMPLE_SIDE = 1344
# These sort their candidates by score, so that rounding can change their order.
SORTING_HEADS = ("yolo-end-to-end", "ultralytics-rtdetr", "rtdetr", "rf-detr", "torchvision")

Shape = tuple[int, int, int]  # batch, width, height


def write_detector(model: torch.nn.Module, card: DetectorCard, job: Job) -> None:
    plain = model
    if card.head == "torchvision":
        adapt_torchvision(model, card, job)
        plain = OnePicture(model)
    example, *others = (inputs_of(card, *shape) for shape in shapes_for(card))
    # Before the export, which takes long.
    expected = [outputs_of(plain, inputs, card) for inputs in others]
    # Mirrored, so that the checks see which values a trace has fixed.
    written = write(model, example.flip(3), job)
    remedy = job.other_forms
    if card.takes_any_size:
        remedy += " Or give it one size, with --resize stretch and --input-size."
    for inputs, wanted in zip(others, expected, strict=True):
        with failing_as(f"{card.source} fails on {list(inputs.shape)} after export", remedy):
            outputs = written.run(inputs)
        if not agree(outputs, wanted, card, written.tolerance):
            raise CudavisionError(
                f"{card.source} gives other outputs for {list(inputs.shape)} after export than in "
                f"Python, or NaN. {'Leave out --precision fp16.' if job.is_half else remedy}"
            )
    check_in_element(card, job)


def adapt_torchvision(model: torch.nn.Module, card: DetectorCard, job: Job) -> None:
    from cudavision.sources.from_torchvision import fit_to_card, is_detector

    if job.is_half:
        raise CudavisionError(
            "torchvision's detectors sort out their boxes inside the model, for which half "
            "precision is too coarse. Leave out --precision fp16."
        )
    if job.path.suffix == PACKAGE_SUFFIX:
        raise CudavisionError(
            f"torchvision's detectors do not compile as a package. {job.other_forms}"
        )
    if is_detector(model):
        fit_to_card(model, card)


def shapes_for(card: DetectorCard) -> list[Shape]:
    """That of the example, and then those of the checks, which differ in all that may vary."""
    width, height = card.input_width, card.input_height
    if card.head == "torchvision":
        # Only sizes that the model leaves as they are. Its export may round others differently.
        shorter, longer = sorted([width, height])
        sizes = [(shorter, (shorter + longer) // 2), (longer, shorter * 3 // 4)]
        others = sizes if card.takes_any_size else [(width, height)]
        return [(1, *size) for size in [(width, height), *others]]
    if not card.takes_any_size:
        return [(2, width, height), (3, width, height)]
    step = OWN_SIZE_STEP if card.resize == "own-size" else 1
    width, height = (min(side + -side % step, MOST_EXAMPLE_SIDE) for side in (width, height))
    return [(2, width, height), (3, 256, 192), (1, 227 + -227 % step, 333 + -333 % step)]


def inputs_of(card: DetectorCard, batch: int, width: int, height: int) -> Tensor:
    """Photos, as in noise a detector finds nothing, and ranks its candidates by chance."""
    photos: list[Any] = [skimage.data.astronaut, skimage.data.chelsea, skimage.data.coffee]
    pictures = [Image.fromarray(photo()).resize((width, height)) for photo in photos[:batch]]
    return torch.from_numpy(np.concatenate([normalize(each, card) for each in pictures]))


def outputs_of(model: torch.nn.Module, inputs: Tensor, card: DetectorCard) -> list[Tensor]:
    remedy = "Give its size as --input-size."
    if card.takes_any_size:
        remedy = f"With the resize {card.resize} it must take any size. Choose another --resize."
    with failing_as(f"{card.source} fails on an input of {list(inputs.shape)}", remedy):
        outputs = [each.float() for each in tensors_in(model(inputs))]
    if not outputs:
        raise CudavisionError(f"{card.source} returns no tensor, so cudadetect cannot serve it.")
    return outputs


def agree(
    outputs: Sequence[Tensor], expected: Sequence[Tensor], card: DetectorCard, tolerance: float
) -> bool:
    def near(values: Tensor, wanted: Tensor) -> Tensor:
        return (values - wanted).abs() <= tolerance * wanted.abs().clamp(min=1)

    if len(outputs) != len(expected) or any(each.isnan().any() for each in outputs):
        return False
    if card.head == "torchvision":  # it has no batch, and a varying number of boxes
        outputs, expected = [each[None] for each in outputs], [each[None] for each in expected]
    elif [each.shape for each in outputs] != [each.shape for each in expected]:
        return False
    # With fewer digits, a few weak candidates turn out quite differently.
    is_exact = tolerance <= IN_FLOAT
    if card.head not in SORTING_HEADS or len({each.shape[:2] for each in outputs}) > 1:
        shares = [near(*pair).float().mean() for pair in zip(outputs, expected, strict=True)]
        return bool(min(shares) >= (1 if is_exact else 0.95))
    for rows, wanted in zip(candidates(outputs), candidates(expected), strict=True):
        found = sum(bool(near(rows, row).all(1).any()) for row in wanted)
        if found < (0.9 if is_exact else 0.5) * max(len(rows), len(wanted)):
            return False
    return True


def candidates(outputs: Sequence[Tensor]) -> Tensor:
    """[batch, candidate, all its values]"""
    return torch.cat([torch.atleast_3d(each).flatten(2) for each in outputs], 2)


def check_in_element(card: DetectorCard, job: Job) -> None:
    """Only cudadetect knows each head's layout, and how many labels that leaves room for."""
    try:
        if not gstreamer().has_element("cudadetect"):
            return
    except CudavisionError:  # a machine may export what another runs
        return
    device = job.device or ("cuda" if torch.cuda.is_available() else "cpu")
    backend = device if job.path.suffix == PACKAGE_SUFFIX else "cpu"
    line = f"videotestsrc num-buffers=1 ! cudadetect backend={backend} ! fakesink"
    try:
        with Pipeline(line, {"cudadetect": {"model": job.path}}) as pipeline:
            pipeline.run()
    except PipelineError as error:
        text = error.text.replace(str(job.path), card.source)
        raise CudavisionError(
            f"cudadetect refuses the exported model. Check --head and --labels. It says: {text}"
        ) from error
