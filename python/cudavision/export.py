"""Turns a classifier into one file that cudaclassify runs with no other setting."""

import copy
import math
import os
import tempfile
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch.jit._trace import TracerWarning

from cudavision import _readers
from cudavision.card import CARD_FILE_NAME, Card, save_model
from cudavision.classifier import first_output
from cudavision.errors import CudavisionError, failing_as
from cudavision.files import check_writable, replacing
from cudavision.sources import load_source

PACKAGE_SUFFIX = ".pt2"
MOST_BATCH = 256


@dataclass(frozen=True, kw_only=True)
class Options:
    weights: Path | None = None
    labels: Path | None = None
    card: dict[str, Any] = field(default_factory=dict)  # overrules the source's own settings
    is_half: bool = False
    device: str | None = None  # of a package; by default the GPU, if there is one


def export(source: str, output: Path, options: Options | None = None) -> Card:
    options = options or Options()
    check_writable(output)
    model, card = load_source(source, options.weights)
    card = replace(card, **options.card)
    if options.labels:
        card = replace(card, labels=read_labels(options.labels))
    write_model(model, card, output, options)
    return card


def write_model(model: torch.nn.Module, card: Card, output: Path, options: Options) -> None:
    """`model` is on the CPU, and set to evaluate."""
    check_card(card)
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(3, 3, card.input_height, card.input_width, generator=generator)
    with replacing(output) as unfinished, warnings.catch_warnings(), torch.no_grad():
        # TorchScript is deprecated, but it is the form that libtorch runs on any device.
        warnings.filterwarnings("ignore", message=".*torch.jit.*deprecated")
        # A trace is checked below instead.
        warnings.filterwarnings("ignore", category=TracerWarning)
        expected = scores_of(model, inputs, card)
        if output.suffix == PACKAGE_SUFFIX:
            package = unfinished.with_suffix(PACKAGE_SUFFIX)
            scores = save_package(model, card, inputs, options, package)
            check_scores(scores, expected, card, options.is_half)
            package.replace(unfinished)
        else:
            module = to_torchscript(model, inputs)
            check_scores(first_output(module(inputs)), expected, card, False)
            save_model(module.half() if options.is_half else module, card, unfinished)


def read_labels(path: Path) -> list[str]:
    try:
        if not path.is_fifo():  # which an element refuses, as it could wait for ever
            return _readers.read_labels(os.fsencode(path))
        with tempfile.NamedTemporaryFile() as copy:
            Path(copy.name).write_bytes(path.read_bytes())
            return _readers.read_labels(copy.name)
    except ValueError as error:
        raise CudavisionError(str(error)) from error


def check_card(card: Card) -> None:
    if not all(map(math.isfinite, [*card.mean, *card.std])):  # JSON could not hold them
        raise CudavisionError("mean and std must be finite.")
    try:
        Card.from_json(card.to_json())
    except ValueError as error:
        raise CudavisionError(str(error)) from error


def scores_of(model: torch.nn.Module, inputs: torch.Tensor, card: Card) -> torch.Tensor:
    problem = f"{card.source} fails on RGB of {card.input_width}x{card.input_height}"
    with failing_as(problem, "Give its size as --input-size."):
        scores = first_output(model(inputs))
    if (
        not isinstance(scores, torch.Tensor)
        or len(scores) != len(inputs)
        or scores[0].squeeze().dim() > 1
    ):
        raise CudavisionError(f"{card.source} does not return one score a class, as a tensor.")
    if card.labels and len(card.labels) != scores[0].numel():
        raise CudavisionError(
            f"There are {len(card.labels)} labels, but {card.source} has "
            f"{scores[0].numel()} outputs. Give --labels a file with one for each."
        )
    return scores


def check_scores(scores: torch.Tensor, expected: torch.Tensor, card: Card, is_half: bool) -> None:
    """A GPU multiplies with fewer digits than a CPU, even in float."""
    share = 0.05 if is_half else 0.01 if scores.is_cuda else 0.001
    tolerance = share * max(expected.abs().max().item(), 1)
    if scores.shape != expected.shape or not torch.allclose(
        scores.float().cpu(), expected.float(), 0, tolerance
    ):
        remedy = "Leave out --precision fp16." if is_half else "Choose another model."
        raise CudavisionError(
            f"{card.source} gives other scores after export than in Python, or NaN. {remedy}"
        )


def to_torchscript(model: torch.nn.Module, inputs: torch.Tensor) -> torch.jit.ScriptModule:
    module: torch.jit.ScriptModule
    try:
        # A trace would record the CPU as the device of each tensor that the model makes.
        module = torch.jit.script(model)
    except Exception:  # whatever the compiler lacks, a trace may still manage
        remedy = f"Try an output that ends in {PACKAGE_SUFFIX}."
        with failing_as("The model does not convert to TorchScript", remedy):
            # Another batch than the check's, so that the check sees what a trace has fixed.
            module = torch.jit.trace(model, inputs[:2] * 0.5, check_trace=False)
            module(inputs)
    return module


class Served(torch.nn.Module):
    """Takes plain floats, whatever the model's own type and layout."""

    def __init__(self, model: torch.nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.model = copy.deepcopy(model).to(dtype)
        self.dtype = dtype

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = first_output(self.model(pixels.to(self.dtype)))
        return scores.float()


def save_package(
    model: torch.nn.Module, card: Card, inputs: torch.Tensor, options: Options, path: Path
) -> torch.Tensor:
    """Returns the package's scores for `inputs`."""
    from torch._inductor import aoti_compile_and_package, aoti_load_package

    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise CudavisionError(
            "A package for a GPU must be made on that kind of GPU, and PyTorch finds none."
        )
    served = Served(model, torch.half if options.is_half else torch.float).to(device)
    inputs = inputs.to(device)
    remedy = "That needs a C++ compiler. An output that ends in .pt needs none."
    with failing_as(f"{card.source} does not compile as a package", remedy):
        batch = torch.export.Dim("batch", min=1, max=MOST_BATCH)
        program = torch.export.export(served, (inputs,), dynamic_shapes=({0: batch},))
        settings = {"aot_inductor.metadata": {CARD_FILE_NAME: card.to_json()}}
        aoti_compile_and_package(program, package_path=str(path), inductor_configs=settings)
        scores: torch.Tensor = aoti_load_package(str(path))(inputs)
    return scores
