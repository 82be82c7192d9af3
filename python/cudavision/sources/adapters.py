"""Give a model the plain call that an element makes: N x 3 x height x width of RGB, to tensors."""

from typing import Any

import torch
from torch import Tensor

from cudavision.layouts import rearranged


class ChosenOutputs(torch.nn.Module):
    """For a Hugging Face model."""

    may_be_scriptable = False  # and a try makes transformers print warnings

    def __init__(self, model: torch.nn.Module, *names: str | int) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, pixels: Tensor) -> Tensor | tuple[Tensor, ...]:
        result = self.model(pixel_values=pixels)
        chosen: tuple[Tensor, ...] = tuple(result[name] for name in self.names)
        return chosen if len(chosen) > 1 else chosen[0]


class Adapter(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model
        self.may_be_scriptable = getattr(model, "may_be_scriptable", True)


class Picked(Adapter):
    """Returns one item of the model's dictionary, list or tuple."""

    __constants__ = ("key",)

    def __init__(self, model: torch.nn.Module, key: Any) -> None:
        super().__init__(model)
        self.key = key

    def forward(self, pixels: Tensor) -> Tensor:
        item: Tensor = self.model(pixels)[self.key]
        return item


class Rearranged(Adapter):
    """For a model that takes other channels than RGB, or takes them last."""

    def __init__(self, model: torch.nn.Module, channels: str, are_last: bool = False) -> None:
        super().__init__(model)
        self.channels, self.are_last = channels, are_last

    def forward(self, pixels: Tensor) -> Tensor:
        scores: Tensor = self.model(rearranged(pixels, self.channels, self.are_last))
        return scores
