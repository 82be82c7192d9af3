"""timm's classifiers, with their evaluation settings."""

from pathlib import Path
from typing import Any, Literal

import timm
import timm.data
import torch

from cudavision.card import Card, name_of
from cudavision.errors import CudavisionError, failing_as

RESIZE_FOR_CROP_MODE: dict[str, Literal["crop", "stretch"]] = {
    "center": "crop",
    "squash": "stretch",
}


def load_timm(source: str, pretrained: bool) -> tuple[torch.nn.Module, Card]:
    if Path(source).is_dir():
        name = f"local-dir:{source}"
    else:
        name = f"hf-hub:{source}" if "/" in source and ":" not in source else source
    remedy = "Check the name, such as timm/resnet18.a1_in1k, and the network."
    with failing_as(f"{source} does not load as a timm model", remedy):
        model: torch.nn.Module = timm.create_model(name, pretrained=pretrained)
    return model, card_for(model, source)


def card_for(model: Any, source: str) -> Card:
    config = timm.data.resolve_model_data_config(model)
    channels, height, width = config["input_size"]
    for is_supported, problem in [
        (model.num_classes > 0, "has no classifier head"),
        (channels == 3, f"takes {channels} channels, not RGB"),
        (config["crop_mode"] in RESIZE_FOR_CROP_MODE, f"has the crop mode {config['crop_mode']}"),
        (0.1 <= config["crop_pct"] <= 1, f"has the crop fraction {config['crop_pct']}"),
        (config["interpolation"] in ("bilinear", "bicubic"), f"needs {config['interpolation']}"),
    ]:
        if not is_supported:
            raise CudavisionError(f"{source} {problem}, so cudaclassify cannot serve it.")
    return Card(
        input_width=width,
        input_height=height,
        resize=RESIZE_FOR_CROP_MODE[config["crop_mode"]],
        crop_fraction=config["crop_pct"],
        interpolation=config["interpolation"],
        mean=config["mean"],
        std=config["std"],
        source=name_of(source),
        labels=labels_of(model),
    )


def labels_of(model: Any) -> list[str]:
    names = model.pretrained_cfg.get("label_names")
    if isinstance(names, dict):  # by index, and perhaps with gaps
        return [str(names.get(str(index), index)) for index in range(model.num_classes)]
    if names:
        return [str(name) for name in names]
    subset = timm.data.infer_imagenet_subset(model)
    if subset is None:
        return []
    imagenet = timm.data.ImageNetInfo(subset)
    # The first of a class's synonyms: "tabby", not "tabby, tabby cat".
    return [
        imagenet.index_to_description(index).split(",")[0] for index in range(model.num_classes)
    ]
