"""Finds a classifier's scores in what it returns, by cudaclassify's rules."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from cudavision import _readers
from cudavision.errors import CudavisionError

FIELDS_OF_SCORES = {"logits", "scores", "probs", "probabilities"}


def named_tensors(result: Any, name: str = "") -> list[tuple[str, Tensor]]:
    are_scores = [field in FIELDS_OF_SCORES for field in getattr(result, "_fields", ())]
    if any(are_scores) and not are_scores[0]:  # any other named tuple is read by its order
        result = result._asdict()
    if isinstance(result, Mapping):
        return [each for key, part in result.items() for each in named_tensors(part, str(key))]
    if isinstance(result, tuple | list):
        return [each for part in result for each in named_tensors(part, name)]
    return [(name, result)] if isinstance(result, Tensor) else []


def place_of_scores(result: Any) -> int:
    """Among its named_tensors."""

    def numbers_in(tensor: Tensor) -> str:
        if tensor.is_floating_point():
            return "real"
        return "other" if tensor.dtype == torch.bool else "whole"

    forms = [(name, numbers_in(each), list(each.shape)) for name, each in named_tensors(result)]
    try:
        return _readers.choose_scores(forms)
    except ValueError as problem:
        raise CudavisionError(f"The model {problem}") from problem


def scores_in(result: Any) -> Tensor:
    return named_tensors(result)[place_of_scores(result)][1]


def gives_probabilities(scores_of: Callable[[Tensor], Tensor], like: Tensor) -> bool:
    """Whether a model ends in a softmax. `like` is a batch of its inputs."""
    wave = (0.37 * torch.arange(like[0].numel())).sin().view(like[:1].shape).to(like)
    scores = torch.cat([scores_of(probe).flatten() for probe in (wave, 0.5 * wave + 0.7)])
    try:
        return _readers.are_probabilities_already(scores.tolist())
    except ValueError as problem:
        raise CudavisionError(f"The model {problem}") from problem
