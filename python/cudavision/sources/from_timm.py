"""timm's classifiers, with their evaluation settings."""

from pathlib import Path
from typing import Any

import timm
import timm.data

from cudavision.card import Card, Resize, name_of
from cudavision.errors import CudavisionError, failing_as
from cudavision.sources.source import Source
from cudavision.sources.weights import Weights

RESIZE_FOR_CROP_MODE: dict[str, Resize] = {"squash": "stretch", "border": "letterbox"}


def load_timm(source: str, weights: Weights | None) -> Source:
    model = create(source, pretrained=weights is None)
    if weights:
        state = weights.named_as(model.state_dict())
        classes = weights.classes_for(model, model.num_classes) if model.num_classes else 0
        # A backbone has no head to compare theirs with.
        classes = classes or len(state.get(f"{model.pretrained_cfg.get('classifier')}.weight", []))
        if classes != model.num_classes:
            model = create(source, pretrained=False, num_classes=classes)
            model.pretrained_cfg["label_names"] = []
        weights.load_into(model)
    if model.num_classes == 0:
        raise CudavisionError(f"{source} has no classifier head, so cudaclassify cannot serve it.")
    config = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(**config)
    mode = "L" if config["input_size"][0] == 1 else "RGB"
    return Source(model, card_for(model, source), lambda photo: transform(photo.convert(mode)))


def create(source: str, pretrained: bool, **changes: Any) -> Any:
    if Path(source).is_dir():
        name = f"local-dir:{source}"
    else:
        name = f"hf-hub:{source}" if "/" in source and ":" not in source else source
    remedy = "Check the name, such as timm/resnet18.a1_in1k, and the network."
    with failing_as(f"{source} does not load as a timm model", remedy):
        return timm.create_model(name, pretrained=pretrained, **changes)


def card_for(model: Any, source: str) -> Card:
    config = timm.data.resolve_model_data_config(model)
    channels, height, width = config["input_size"]
    for is_supported, problem in [
        (channels in (1, 3), f"takes {channels} channels, not RGB or grey"),
        (config["interpolation"] in ("bilinear", "bicubic"), f"needs {config['interpolation']}"),
    ]:
        if not is_supported:
            raise CudavisionError(f"{source} {problem}, so cudaclassify cannot serve it.")
    return Card(
        input_width=width,
        input_height=height,
        resize=RESIZE_FOR_CROP_MODE.get(config["crop_mode"], "crop"),
        crop_fraction=min(max(config["crop_pct"], 0.1), 1),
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
