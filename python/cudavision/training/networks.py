"""The networks that training starts from."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from cudavision.card import Card
from cudavision.errors import CudavisionError

WIDTHS = [16, 32, 32, 64, 64, 128, 128, 256, 256]


class SmallCnn(nn.Module):
    """Nine convolutions, for inputs from about 32 to 128 pixels a side."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, width in pairwise([3, *WIDTHS]):
            stride = 2 if width == 2 * inputs else 1
            convolution = nn.Conv2d(inputs, width, 3, stride, 1, bias=False)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
        self.features = nn.Sequential(*layers)
        self.head = nn.Linear(width, classes)

    def forward(self, pixels: Tensor) -> Tensor:
        scores: Tensor = self.head(self.features(pixels).mean([2, 3]))
        return scores


def starting_network(source: str | None, classes: int, side: int) -> tuple[torch.nn.Module, Card]:
    """A timm model gets a new head. `side` is that of the pictures."""
    if source is None:
        side = min(max(side, 32), 128)
        return SmallCnn(classes), Card(input_width=side, input_height=side, source="SmallCnn")
    # Imported on use, as it takes seconds to load.
    from cudavision.sources.from_timm import card_for, create

    network = create(source, pretrained=True)
    card = card_for(network, source)
    reset = getattr(network, "reset_classifier", None)
    if reset is None:
        raise CudavisionError(f"The head of {source} cannot be replaced. Choose another model.")
    reset(classes)
    return network, card
