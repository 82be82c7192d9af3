"""The card inside a model file. docs/models.md defines the format."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cudavision._readers import check_card
from cudavision.files import replacing

if TYPE_CHECKING:
    import torch

CARD_FILE_NAME = "cudavision.json"

Resize = Literal["crop", "stretch", "letterbox"]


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
    output: Literal["logits", "probabilities"] = "logits"
    source: str = ""
    labels: Sequence[str] = ()

    def to_json(self) -> str:
        """In the oldest version that can hold it, so that more releases read it."""
        card = {"version": 2 if self.filters else 1, **asdict(self)}
        if not self.filters:
            del card["filters"]
        return json.dumps(card, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Card":
        """Raises ValueError for a card that cudaclassify would refuse."""
        check_card(text)
        card = json.loads(text)
        names = {field.name for field in fields(cls)}
        if card["version"] == 1:
            names.remove("filters")
        return cls(**{name: card[name] for name in names & card.keys()})


def save_model(module: "torch.jit.ScriptModule", card: Card, path: Path) -> None:
    import torch

    with replacing(path) as unfinished, unfinished.open("wb") as file:
        torch.jit.save(module, file, _extra_files={CARD_FILE_NAME: card.to_json()})


def name_of(source: str) -> str:
    """For a card's `source`, which should not tell the path of a folder."""
    return Path(source).resolve().name if Path(source).is_dir() else source


def crop_fraction_for(crop: int, resized: int) -> float:
    """A card's reader rounds crop / fraction down, so the fraction errs on the small side."""
    return min(crop / (resized + 1e-6), 1) if resized > crop else 1.0
