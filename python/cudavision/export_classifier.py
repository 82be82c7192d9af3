"""Writes a classifier, and checks that the file gives the scores that the module gives."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from cudavision.card import Card
from cudavision.errors import CudavisionError, failing_as
from cudavision.layouts import LAYOUTS, rearranged
from cudavision.scores import gives_probabilities, place_of_scores
from cudavision.sources.adapters import Picked, Rearranged
from cudavision.writers import Job, write

RESHAPING = ("View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze", "Select", "Clone", "ToCopy")

# The keys and indices that lead to a tensor in what a model returns.
Keys = tuple[Any, ...]


def noise_for(card: Card) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randn(3, 3, card.input_height, card.input_width, generator=generator)


@torch.no_grad()
def adapted(model: torch.nn.Module, card: Card) -> torch.nn.Module:
    """The model as one that takes RGB planes, and returns only its scores."""
    inputs = noise_for(card)[:2]
    try:
        keys, layout = keys_to_scores(run(model, inputs, card), len(inputs), card), None
    except CudavisionError:
        for layout in LAYOUTS[1:]:
            with suppress(CudavisionError):
                result = run(model, rearranged(inputs, *layout), card)
                keys = keys_to_scores(result, len(inputs), card)
                break
        else:
            raise
    for key in keys:
        model = Picked(model, key)
    return (Rearranged(model, *layout) if layout else model).eval()


def run(model: torch.nn.Module, inputs: Tensor, card: Card) -> Any:
    problem = f"{card.source} fails on RGB of {card.input_width}x{card.input_height}"
    with failing_as(problem, "Give its size as --input-size."):
        return model(inputs)


def tensors_by_keys(result: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Tensor]]:
    if isinstance(result, Tensor):
        yield keys, result
    elif isinstance(result, Mapping | tuple | list):
        for key, part in result.items() if isinstance(result, Mapping) else enumerate(result):
            yield from tensors_by_keys(part, (*keys, key))


def keys_to_scores(result: Any, batch: int, card: Card) -> Keys:
    """The elements' own rule chooses among several tensors."""
    tensors = list(tensors_by_keys(result))
    are_rows = [each.shape[:1] == (batch,) and each[0].squeeze().dim() <= 1 for _, each in tensors]
    if not any(are_rows) or not are_rows[place := place_of_scores(result)]:
        raise CudavisionError(
            f"{card.source} does not return one score a class, as a tensor. If it is a detector, "
            "name its family with --head."
        )
    return tensors[place][0]


def fits_labels(scores: Tensor, card: Card) -> bool:
    """A single score may have a name for no, and one for yes."""
    return len(card.labels) in ({1, 2} if scores[0].numel() == 1 else {scores[0].numel()})


@torch.no_grad()
def returns_confidences(model: torch.nn.Module, card: Card) -> bool:
    """Refuses a model that gives the number of its class as a float."""
    inputs = noise_for(card)[:2]
    scores = scores_of(model, inputs, card)
    if scores.min() >= 0 and scores.max() <= 1 and ends_in_sigmoid(model, inputs, card):
        return True
    return gives_probabilities(lambda probe: run(model, probe.repeat(2, 1, 1, 1), card)[0], inputs)


@torch.enable_grad()
def ends_in_sigmoid(model: torch.nn.Module, inputs: Tensor, card: Card) -> bool:
    """Logits can lie between 0 and 1 too, so this asks autograd which step made the scores."""
    step = run(model, inputs.clone().requires_grad_().clone(), card).grad_fn
    while step is not None and step.name().startswith(RESHAPING):
        step = step.next_functions[0][0]
    return step is not None and bool(step.name().startswith("Sigmoid"))


def scores_of(model: torch.nn.Module, inputs: Tensor, card: Card) -> Tensor:
    """The model returns only those."""
    scores: Tensor = run(model, inputs, card)
    if card.labels and not fits_labels(scores, card):
        raise CudavisionError(
            f"There are {len(card.labels)} labels, but {card.source} has "
            f"{scores[0].numel()} outputs. Give --labels a file with one for each."
        )
    return scores


def write_classifier(model: torch.nn.Module, card: Card, job: Job) -> None:
    inputs = noise_for(card)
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
