"""A detector's input, made with Pillow and with none of cudadetect's code, to check that code."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cudavision.card import OWN_SIZE_STEP, DetectorCard

FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


@dataclass(frozen=True)
class Placement:
    """Where a frame lies in the model's input, in pixels. A cropped frame reaches beyond it."""

    input_size: tuple[int, int]
    size: tuple[int, int]
    corner: tuple[int, int] = (0, 0)


def place(card: DetectorCard, width: int, height: int) -> Placement:
    def scaled(scale: float) -> tuple[int, int]:
        return max(int(width * scale + 0.5), 1), max(int(height * scale + 0.5), 1)

    whole = card.input_width, card.input_height
    if card.resize == "stretch":
        return Placement(whole, whole)
    if card.resize == "shortest-side":
        shorter = min(scaled(min(min(whole) / min(width, height), max(whole) / max(width, height))))
        longer = min(min(whole) * max(width, height) // min(width, height), max(whole))
        size = (longer, shorter) if width > height else (shorter, longer)
        return Placement(size, size)
    if card.resize == "own-size":
        size = scaled(min(max(whole) / max(width, height), 1))
        across, down = (side + -side % OWN_SIZE_STEP for side in size)
        return Placement((across, down), size)
    size = scaled((max if card.resize == "crop" else min)(whole[0] / width, whole[1] / height))
    if card.resize == "letterbox-top-left":
        return Placement(whole, size)
    left, top = (int((outer - inner) / 2) for outer, inner in zip(whole, size, strict=True))
    return Placement(whole, size, (left, top))


def prepare(photo: Image.Image, card: DetectorCard) -> tuple[Image.Image, Placement]:
    placement = place(card, *photo.size)
    picture = Image.new("RGB", placement.input_size, (card.padding,) * 3)
    picture.paste(photo.resize(placement.size, FILTERS[card.interpolation]), placement.corner)
    return picture, placement


def normalize(picture: Image.Image, card: DetectorCard) -> NDArray[np.float32]:
    """[1,3,H,W], with the channels in the model's order."""
    rgb = (np.asarray(picture) / 255 - card.mean) / card.std
    ordered = rgb[..., ::-1] if card.channels == "bgr" else rgb
    return np.ascontiguousarray(ordered.transpose(2, 0, 1)[None], np.float32)
