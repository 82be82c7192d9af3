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
from cudavision.errors import CudavisionError
from cudavision.export_classifier import adapted, returns_confidences, write_classifier
from cudavision.export_detector import write_detector
from cudavision.files import check_writable, replacing
from cudavision.sources import load_source
from cudavision.sources.fitting import fitted
from cudavision.writers import Job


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
    loaded = load_source(source, options.weights, options.head)
    model, card = fitted(loaded, is_resize_given="resize" in options.card)
    if foreign := sorted(options.card.keys() - {each.name for each in fields(card)}):
        kind = "detector" if isinstance(card, DetectorCard) else "classifier"
        option = {"output": "scores"}.get(foreign[0], foreign[0])
        raise CudavisionError(f"{source} is taken for a {kind}, which has no --{option}.")
    card = replace(card, **options.card)
    if options.labels:
        card = replace(card, labels=read_labels(options.labels))
    if isinstance(card, Card):
        check_card(card)
        model = adapted(model, card)
        if options.card.get("output") in (None, "multi-label") and returns_confidences(model, card):
            card = replace(card, output="probabilities")
    write_model(model, card, output, options)
    return card


def write_model(model: torch.nn.Module, card: AnyCard, output: Path, options: Options) -> None:
    """`model` is on the CPU, and set to evaluate."""
    check_card(card)
    with replacing(output) as unfinished, warnings.catch_warnings(), torch.no_grad():
        warnings.filterwarnings("ignore", message="The TorchScript type system")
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
