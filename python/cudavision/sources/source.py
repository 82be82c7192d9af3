"""What each library's loader gives."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from PIL import Image

from cudavision.card import AnyCard

# From a picture in RGB to the [channels, height, width] that the model takes.
Prepare = Callable[[Image.Image], torch.Tensor]


class Source(NamedTuple):
    model: torch.nn.Module
    card: AnyCard  # as far as the library's settings tell it
    prepare: Prepare | None = None  # the library's own preprocessing
