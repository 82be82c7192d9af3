"""Hugging Face's classifiers, with the settings of their image processors."""

from typing import Any, Literal

import torch
import transformers

from cudavision.card import Card, crop_fraction_for, name_of
from cudavision.errors import CudavisionError, failing_as

# By Pillow's numbers.
FILTERS: dict[int, Literal["bilinear", "bicubic"]] = {2: "bilinear", 3: "bicubic"}
# ConvNeXt's processor, which the ResNets use too, stretches from this size on.
LEAST_STRETCHED = 384


class Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(pixel_values=pixels).logits
        return logits


def load_transformers(source: str) -> tuple[torch.nn.Module, Card]:
    with failing_as(f"{source} does not load as an image classifier"):
        model, report = transformers.AutoModelForImageClassification.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    # transformers would fill a backbone's missing head with random numbers.
    if any("classifier" in name for name in report["missing_keys"]):
        raise CudavisionError(f"{source} has no classifier head, so cudaclassify cannot serve it.")
    names = model.config.id2label
    labels = [names.get(index, str(index)) for index in range(len(names))]
    return Logits(model), card_for(processor.to_dict(), source, labels)


def card_for(settings: dict[str, Any], source: str, labels: list[str]) -> Card:
    size: Any = settings.get("size") or {}
    edge = size.get("shortest_edge")
    resized = (edge, edge) if edge else (size.get("width"), size.get("height"))
    cropped = resized
    keeps_aspect = bool(edge)
    if edge and settings.get("crop_pct"):
        keeps_aspect = edge < LEAST_STRETCHED
        resized = (int(edge / settings["crop_pct"]),) * 2 if keeps_aspect else resized
    elif settings.get("do_center_crop"):
        cropped = (settings["crop_size"]["width"], settings["crop_size"]["height"])

    gain = 255 * (
        settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
    )
    is_normalized = settings.get("do_normalize")
    special = [
        key
        for key in ("do_flip_channel_order", "rescale_offset", "include_top")
        if settings.get(key)
    ]
    if not all(resized) or settings.get("resample") not in FILTERS or special:
        raise CudavisionError(f"{source} prepares its input in a way that a card cannot describe.")
    return Card(
        input_width=cropped[0],
        input_height=cropped[1],
        resize="crop" if keeps_aspect else "stretch",
        crop_fraction=crop_fraction_for(cropped[0], resized[0]),
        interpolation=FILTERS[settings["resample"]],
        mean=[value / gain for value in (settings["image_mean"] if is_normalized else [0] * 3)],
        std=[value / gain for value in (settings["image_std"] if is_normalized else [1] * 3)],
        source=name_of(source),
        labels=labels,
    )
