"""Makes a card prepare a picture as its source's own preprocessing does.

A library's settings do not tell that, as the same key means something else in each processor. So
the preprocessing is run, and measured.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, get_args

import numpy as np
import skimage.data
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import max_pool2d

from cudavision import detector_input
from cudavision.card import AnyCard, Card, DetectorCard, Resize, crop_fraction_for
from cudavision.errors import CudavisionError, failing_as
from cudavision.layouts import rearranged
from cudavision.model_input import ModelInput
from cudavision.sources.adapters import Rearranged
from cudavision.sources.source import Prepare, Source

# Mean differences in levels of 255. Libraries round a resized picture to whole levels.
ROUNDING = 0.35
MOST_STRAY = 0.25


def fitted(source: Source, is_resize_given: bool) -> tuple[torch.nn.Module, AnyCard]:
    """A user who chooses the resize needs no card that describes the source's."""
    model, card, prepare = source
    if prepare is None:
        return model, card
    with failing_as(f"The preprocessing of {card.source} fails on a photo"):
        if isinstance(card, DetectorCard):
            fits = is_resize_given or detector_fits(card, prepare)
        else:
            card, channels = with_measured_colours(card, prepare)
            model = model if channels == "rgb" else Rearranged(model, channels).eval()
            card, fits = with_measured_resize(card, channels, prepare)
    if not (fits or is_resize_given):
        raise CudavisionError(
            f"{card.source} prepares its input in a way that a card cannot describe. To serve it "
            "with another, which may cost accuracy, choose --resize and --input-size."
        )
    return model, card


def photos() -> list[Image.Image]:
    """A wide one and a tall one."""
    wide: Any = skimage.data.coffee
    tall: Any = skimage.data.astronaut
    return [Image.fromarray(wide()), Image.fromarray(tall()[:480, 100:340])]


def with_measured_colours(card: Card, prepare: Prepare) -> tuple[Card, str]:
    """Also returns which channels the model takes."""

    def response_to(colour: str) -> Tensor:
        prepared = prepare(Image.new("RGB", (64, 64), colour)).double()
        return prepared[:, prepared.size(1) // 2, prepared.size(2) // 2]

    black, white, blue = map(response_to, ["black", "white", "blue"])
    std = 1 / (white - black)
    channels = "grey" if len(std) == 1 else "bgr" if (blue - black).argmax() == 0 else "rgb"

    def in_rgb(values: Tensor) -> list[float]:
        ordered = values.flip(0) if channels == "bgr" else values.expand(3)
        return [float(f"{value:.6g}") + 0 for value in ordered.tolist()]

    return replace(card, mean=in_rgb(-black * std), std=in_rgb(std)), channels


def with_measured_resize(card: Card, channels: str, prepare: Prepare) -> tuple[Card, bool]:
    """Also returns whether that card fits."""
    ramp = prepare(Image.linear_gradient("L").convert("RGB"))
    card = replace(card, input_width=ramp.size(2), input_height=ramp.size(1))
    plain = replace(card, crop_fraction=1.0)
    pictures = photos()
    wanted = [prepare(each)[None] for each in pictures]
    if any(each.shape[1:] != ramp.shape for each in wanted):  # its size follows the picture's
        return plain, False
    theirs = in_levels(torch.cat(wanted), card, channels)
    tensors = [torch.from_numpy(np.array(each)).permute(2, 0, 1) for each in pictures]

    def ours(candidate: Card) -> Tensor:
        return in_levels(rearranged(ModelInput(candidate)(tensors), channels), card, channels)

    best, least = card, np.inf
    for candidate in candidates(card, in_levels(ramp[None], card, channels)[0, 0]):
        if (found := distance(ours(candidate), theirs)) < least:
            best, least = candidate, found
        if least < ROUNDING:
            break
    return (best, True) if stray(ours(best), theirs) < MOST_STRAY else (plain, False)


def candidates(card: Card, ramp: Tensor) -> Iterator[Card]:
    """`ramp` is what became of a square whose rows have the levels 0 to 255."""
    yield card
    height, width = ramp.shape
    reach = max(min(height, width) // 4, 1)
    middle = ramp[max(height // 2 - reach, 0) : height // 2 + reach + 1, width // 2]
    slope = np.polyfit(range(len(middle)), middle.numpy(), 1)[0] if height > 1 else 256
    resized = 256 / max(slope, 0.01)
    sides = {"crop": max(height, width), "stretch": height, "letterbox": min(height, width)}
    other_filter: Any = "bicubic" if card.interpolation == "bilinear" else "bilinear"
    for error, resize in product([0, -1, 1], get_args(Resize)):
        fraction = max(crop_fraction_for(sides[resize], round(resized) + error), 0.1)
        way = replace(card, resize=resize, crop_fraction=fraction)
        yield way
        yield replace(way, interpolation=other_filter)


def detector_fits(card: DetectorCard, prepare: Prepare) -> bool:
    for photo in photos():
        picture, _ = detector_input.prepare(photo, card)
        ours, theirs = torch.from_numpy(detector_input.normalize(picture, card)), prepare(photo)
        if any(abs(a - b) > 1 for a, b in zip(ours.shape[1:], theirs.shape, strict=True)):
            return False
        height, width = map(min, ours.shape[2:], theirs.shape[1:])
        both = [in_levels(each[..., :height, :width], card, "rgb") for each in (ours, theirs[None])]
        if stray(*both) >= MOST_STRAY:
            return False
    return True


def in_levels(inputs: Tensor, card: AnyCard, channels: str) -> Tensor:
    return inputs * 255 * rearranged(torch.tensor(card.std).view(1, 3, 1, 1), channels)


def distance(ours: Tensor, theirs: Tensor) -> float:
    """Libraries round a crop's corner differently, so one may lie a pixel beside the other."""
    height, width = ours.shape[2:]
    if min(height, width) < 3:
        return (ours - theirs).abs().mean().item()
    step = min(height, width) // 256 + 1
    inner = theirs[..., 1:-1:step, 1:-1:step]
    errors = [
        (ours[..., y : height - 2 + y : step, x : width - 2 + x : step] - inner).abs()
        for y, x in product(range(3), repeat=2)
    ]
    return torch.stack([each.mean([1, 2, 3]) for each in errors]).amin(0).max().item()


def stray(ours: Tensor, theirs: Tensor) -> float:
    """How far their samples are from all that ours take within a pixel, beyond rounding."""
    above, below = theirs - max_pool2d(ours, 3, 1, 1), -max_pool2d(-ours, 3, 1, 1) - theirs
    return (torch.maximum(above, below) - 1).clamp(min=0).mean().item()
