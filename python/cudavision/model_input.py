"""A model's input, made by the code that cudaclassify makes it with."""

from collections.abc import Sequence

import torch
from torch import Tensor

from cudavision.arrays import Array, as_tensor
from cudavision.card import Card
from cudavision.ops import operations


class ModelInput(torch.nn.Module):
    """From pictures of uint8 to the [N,3,height,width] of float32 that a card describes."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card

    def forward(self, pictures: Array | Sequence[Array]) -> Tensor:
        """Takes [C,H,W], [N,C,H,W], or a list of those in any sizes."""
        return self.finish(self.resize(pictures))

    def resize(self, pictures: Array | Sequence[Array]) -> Tensor:
        """The first half, which gives RGB in 0..1. Augmentation goes between the halves."""
        card = self.card
        several = pictures if isinstance(pictures, Sequence) else [pictures]
        if not several:
            raise ValueError("Expected at least one picture, but got an empty list.")
        size = card.input_width, card.input_height
        way = card.resize, card.crop_fraction, card.interpolation
        return as_tensor(operations.resize([as_tensor(each) for each in several], *size, *way))

    def finish(self, resized: Tensor) -> Tensor:
        """The second half: the filters, then the normalisation."""
        card = self.card
        return as_tensor(
            operations.filter_and_normalize(resized, card.filters, card.mean, card.std)
        )
