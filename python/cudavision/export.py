"""Turns a model into one file that cudaclassify or cudadetect runs with no other setting."""

import math
import os
import tempfile
import warnings
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import torch
from torch.jit._trace import TracerWarning

from cudavision import _readers
from cudavision.card import AnyCard, Card, DetectorCard, read_card
from cudavision.classifier import first_output
from cudavision.errors import CudavisionError, failing_as
from cudavision.export_detector import write_detector
from cudavision.files import check_writable, replacing
from cudavision.sources import load_source
from cudavision.writers import Job, write


@dataclass(frozen=True, kw_only=True)
class Options:
    weights: Path | None = None
    labels: Path | None = None
    head: str | None = None  # the family of a user's own detector
    card: dict[str, Any] = field(default_factory=dict)  # overrules the source's own settings
    is_half: bool = False
    device: str | None = None  # of a package; by default the GPU, if there is one


def export(source: str, output: Path, options: Options | None = None) -> AnyCard:
    options = options or Options()
    check_writable(output)
    model, card = load_source(source, options.weights, options.head)
    if foreign := sorted(options.card.keys() - {each.name for each in fields(card)}):
        kind = "detector" if isinstance(card, DetectorCard) else "classifier"
        option = {"output": "scores"}.get(foreign[0], foreign[0])
        raise CudavisionError(f"{source} is taken for a {kind}, which has no --{option}.")
    card = replace(card, **options.card)
    if options.labels:
        card = replace(card, labels=read_labels(options.labels))
    write_model(model, card, output, options)
    return card


def write_model(model: torch.nn.Module, card: AnyCard, output: Path, options: Options) -> None:
    """`model` is on the CPU, and set to evaluate."""
    check_card(card)
    with replacing(output) as unfinished, warnings.catch_warnings(), torch.no_grad():
        # TorchScript is deprecated, but it is the form that libtorch runs on any device.
        warnings.filterwarnings("ignore", message=".*torch.jit.*deprecated")
        # A trace is checked on other inputs instead.
        warnings.filterwarnings("ignore", category=TracerWarning)
        path = unfinished.with_suffix(output.suffix)
        job = Job(card=card, path=path, is_half=options.is_half, device=options.device)
        if isinstance(card, DetectorCard):
            write_detector(model, card, job)
        else:
            write_classifier(model, card, job)
        path.replace(unfinished)


def write_classifier(model: torch.nn.Module, card: Card, job: Job) -> None:
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(3, 3, card.input_height, card.input_width, generator=generator)
    expected = scores_of(model, inputs, card)
    # Another batch than the check's, so that the check sees what a trace has fixed.
    written = write(model, inputs[:2] * 0.5, job)
    with failing_as(f"{card.source} fails on another batch after export", job.other_forms):
        scores = written.run(inputs)[0]
    tolerance = written.tolerance * max(expected.abs().max().item(), 1)
    if scores.shape != expected.shape or not torch.allclose(scores, expected.float(), 0, tolerance):
        remedy = "Leave out --precision fp16." if job.is_half else "Choose another model."
        raise CudavisionError(
            f"{card.source} gives other scores after export than in Python, or NaN. {remedy}"
        )


def read_labels(path: Path) -> list[str]:
    try:
        if not path.is_fifo():  # which an element refuses, as it could wait for ever
            return _readers.read_labels(os.fsencode(path))
        with tempfile.NamedTemporaryFile() as copy:
            Path(copy.name).write_bytes(path.read_bytes())
            return _readers.read_labels(os.fsencode(copy.name))
    except ValueError as error:
        raise CudavisionError(str(error)) from error


def check_card(card: AnyCard) -> None:
    if not all(map(math.isfinite, [*card.mean, *card.std])):  # JSON could not hold them
        raise CudavisionError("mean and std must be finite.")
    try:
        read_card(card.to_json())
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
        raise CudavisionError(
            f"{card.source} does not return one score a class, as a tensor. If it is a detector, "
            "name its family with --head."
        )
    if card.labels and len(card.labels) != scores[0].numel():
        raise CudavisionError(
            f"There are {len(card.labels)} labels, but {card.source} has "
            f"{scores[0].numel()} outputs. Give --labels a file with one for each."
        )
    return scores
