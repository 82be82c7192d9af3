"""Gives a Hugging Face model the plain call that an element makes."""

import torch


class ChosenOutputs(torch.nn.Module):
    may_be_scriptable = False  # and a try makes transformers print warnings

    def __init__(self, model: torch.nn.Module, *names: str) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, pixels: torch.Tensor) -> torch.Tensor | tuple[torch.Tensor, ...]:
        result = self.model(pixel_values=pixels)
        chosen: tuple[torch.Tensor, ...] = tuple(result[name] for name in self.names)
        return chosen if len(chosen) > 1 else chosen[0]
