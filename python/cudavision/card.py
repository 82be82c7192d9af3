"""The card inside a model file. docs/models.md defines the format."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cudavision import _readers
from cudavision.errors import CudavisionError
from cudavision.files import as_text, replacing

if TYPE_CHECKING:
    import torch

CARD_FILE_NAME = "cudavision.json"

Resize = Literal["crop", "stretch", "letterbox"]
DetectorResize = Literal[Resize, "letterbox-top-left", "shortest-side", "own-size"]
# With "own-size", the sides of the model's input are multiples of this.
OWN_SIZE_STEP = 32


@dataclass(frozen=True, kw_only=True)
class Card:
    input_width: int = 224
    input_height: int = 224
    resize: Resize = "crop"
    crop_fraction: float = 1.0
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    filters: str = ""
    mean: Sequence[float] = (0.485, 0.456, 0.406)
    std: Sequence[float] = (0.229, 0.224, 0.225)
    output: Literal["logits", "probabilities", "multi-label"] = "logits"
    source: str = ""
    labels: Sequence[str] = ()

    def __post_init__(self) -> None:
        """A card needs no other file, so it takes in the weights at cudaconvolve's location."""
        if "cudaconvolve" in self.filters and "location" in self.filters:
            try:
                whole = _readers.with_weights_inside(os.fsencode(self.filters))
            except ValueError as error:
                raise CudavisionError(str(error)) from error
            object.__setattr__(self, "filters", whole)

    def to_json(self) -> str:
        """In the oldest version that can hold it, so that more releases read it."""
        if self.output == "multi-label":
            return json.dumps({"version": 3, "task": "classify", **asdict(self)}, allow_nan=False)
        card = {"version": 2 if self.filters else 1, **asdict(self)}
        if not self.filters:
            del card["filters"]
        return json.dumps(card, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Card":
        """Raises ValueError for a card that cudaclassify would refuse."""
        _readers.check_card(text)
        card = json.loads(text)
        if is_for_detector(text):
            raise ValueError("It describes a detector, which cudadetect runs.")
        names = {field.name for field in fields(cls)}
        if card["version"] == 1:
            names.remove("filters")
        return cls(**{name: card[name] for name in names & card.keys()})


@dataclass(frozen=True, kw_only=True)
class DetectorCard:
    head: str
    input_width: int
    input_height: int
    resize: DetectorResize
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    channels: Literal["rgb", "bgr"] = "rgb"
    padding: int = 0
    mean: Sequence[float] = (0, 0, 0)
    std: Sequence[float] = (1, 1, 1)
    source: str = ""
    labels: Sequence[str] = ()

    @property
    def takes_any_size(self) -> bool:
        return self.resize in ("shortest-side", "own-size")

    def to_json(self) -> str:
        return json.dumps({"version": 3, "task": "detect", **asdict(self)}, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "DetectorCard":
        """Raises ValueError for a card that cudadetect would refuse."""
        _readers.check_card(text)
        if not is_for_detector(text):
            raise ValueError("It describes a classifier, which cudaclassify runs.")
        card = json.loads(text)
        return cls(**{field.name: card[field.name] for field in fields(cls) if field.name in card})

    @classmethod
    def for_head(cls, head: str) -> "DetectorCard":
        """With the input that the makers of that family use."""
        if head not in _readers.HEADS:
            raise CudavisionError(
                f'There is no head "{head}". Choose one of {", ".join(_readers.HEADS)}.'
            )
        return cls(head=head, **_readers.HEADS[head])


AnyCard = Card | DetectorCard


def is_for_detector(text: str | bytes) -> bool:
    """`text` is a valid card. Before version 3, "task" is a key like any unknown one."""
    card = json.loads(text)
    return bool(card["version"] >= 3 and card.get("task") == "detect")


def read_card(text: str | bytes) -> AnyCard:
    _readers.check_card(text)
    return DetectorCard.from_json(text) if is_for_detector(text) else Card.from_json(text)


def save_model(module: "torch.jit.ScriptModule", card: AnyCard, path: Path) -> None:
    import torch

    with replacing(path) as unfinished, unfinished.open("wb") as file:
        torch.jit.save(module, file, _extra_files={CARD_FILE_NAME: card.to_json()})


def name_of(source: str) -> str:
    """For a card's `source`, which should not tell the path of a folder."""
    return as_text(Path(source).resolve().name if Path(source).is_dir() else source)


def crop_fraction_for(crop: int, resized: int) -> float:
    """A card's reader rounds crop / fraction down, so the fraction errs on the small side."""
    return min(crop / (resized + 1e-6), 1) if resized > crop else 1.0
