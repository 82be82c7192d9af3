"""Holds examples as the first half of the model's input: resized, but not yet filtered."""

import statistics
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from cudavision.errors import CudavisionError
from cudavision.media import read_picture
from cudavision.model_input import ModelInput
from cudavision.training.folders import Example

MOST_KEPT_BYTES = 4 << 30
READ_AT_ONCE = 32
LUMA_RED, LUMA_GREEN, LUMA_BLUE = 0.299, 0.587, 0.114  # of BT.601
BIAS_LEVELS = 0.8


def try_to_read(example: Example) -> Tensor | CudavisionError:
    try:
        return read_picture(example.path)
    except CudavisionError as error:
        return error


def usual_side(examples: Sequence[Example]) -> int:
    """The median of the shorter side, in some of the pictures."""
    some = map(try_to_read, examples[:: len(examples) // 16 + 1])
    sides = [min(picture.shape[1:]) for picture in some if isinstance(picture, Tensor)]
    return statistics.median_low(sides) if sides else 0


class Pictures:
    """They stay on the device if they fit, and otherwise are read again for each batch."""

    def __init__(
        self, examples: Sequence[Example], model_input: ModelInput, device: torch.device
    ) -> None:
        self.model_input, self.device = model_input, device
        self.examples: list[Example] = []
        shape = (3, model_input.card.input_height, model_input.card.input_width)
        fits = 4 * len(examples) * torch.Size(shape).numel() <= MOST_KEPT_BYTES
        self.kept = torch.empty(len(examples), *shape, device=device) if fits else None
        progress = tqdm(self.read(examples), "Reading", len(examples), leave=False, disable=None)
        for example, picture in progress:
            if isinstance(picture, CudavisionError):
                tqdm.write(f"Left out: {picture}", sys.stderr)
                continue
            if self.kept is not None:
                self.kept[len(self.examples)] = model_input.resize(picture.to(device))[0]
            self.examples.append(example)
        self.class_ids = torch.tensor([each.class_id for each in self.examples], device=device)

    def __len__(self) -> int:
        return len(self.examples)

    @staticmethod
    def read(examples: Sequence[Example]) -> Iterator[tuple[Example, Tensor | CudavisionError]]:
        with ThreadPoolExecutor(8) as pool:
            for first in range(0, len(examples), READ_AT_ONCE):
                some = examples[first : first + READ_AT_ONCE]
                yield from zip(some, pool.map(try_to_read, some), strict=True)

    def resized(self, indices: Tensor) -> Tensor:
        if self.kept is not None:
            return self.kept[indices]
        batch = []
        for _, picture in self.read([self.examples[index] for index in indices.tolist()]):
            if isinstance(picture, CudavisionError):
                raise picture
            batch.append(self.model_input.resize(picture.to(self.device)))
        return torch.cat(batch)


def as_video(batch: Tensor) -> Tensor:
    """Rounds it to video's YUV and back, with a bias such as a converter has.

    That merges some of a flat picture's few levels, which equalising then magnifies.
    """
    red, green, blue = batch.split(1, 1)
    luma = LUMA_RED * red + LUMA_GREEN * green + LUMA_BLUE * blue

    def rounded(plane: Tensor, levels: float) -> Tensor:
        bias = BIAS_LEVELS * torch.randn(len(batch), 1, 1, 1, device=batch.device)
        return (levels * plane + bias).round() / levels

    more_red = rounded(red - luma, 112 / (1 - LUMA_RED))
    more_blue = rounded(blue - luma, 112 / (1 - LUMA_BLUE))
    more_green = -(LUMA_RED * more_red + LUMA_BLUE * more_blue) / LUMA_GREEN
    return (rounded(luma, 219) + torch.cat([more_red, more_green, more_blue], 1)).clamp_(0, 1)


def augmented(batch: Tensor, kind: str) -> Tensor:
    """Shifts it by up to an eighth, and mirrors or turns each picture by chance."""
    if kind == "none":
        return batch
    height, width = batch.shape[2:]
    reach = min(height, width) // 8
    left, top = torch.randint(2 * reach + 1, [2]).tolist()
    padded = functional.pad(batch, [reach] * 4, "reflect")
    batch = padded[..., top : top + height, left : left + width]

    def by_chance(changed: Tensor) -> Tensor:
        return torch.where(
            torch.rand(len(batch), 1, 1, 1, device=batch.device) < 0.5, changed, batch
        )

    if kind != "shift":
        batch = by_chance(batch.flip(3))
    if kind == "turn":
        batch = by_chance(batch.flip(2))
        batch = by_chance(batch.mT) if height == width else batch
    return batch
