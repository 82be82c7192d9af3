"""torchvision's classifiers and detectors, with the transforms of their weights."""

from dataclasses import replace
from typing import Any

import torch
import torchvision
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from cudavision.card import AnyCard, Card, DetectorCard, crop_fraction_for
from cudavision.errors import CudavisionError, failing_as


def load_torchvision(name: str, pretrained: bool) -> tuple[torch.nn.Module, AnyCard]:
    """`name` is such as resnet50, or resnet50.IMAGENET1K_V1."""
    architecture, _, version = name.partition(".")
    models = torchvision.models
    detects = architecture in models.list_models(models.detection)
    if not detects and architecture not in models.list_models(models):
        raise CudavisionError(
            f"torchvision has no classifier or detector {architecture}. Give one such as resnet50 "
            "or fasterrcnn_resnet50_fpn."
        )
    # A detector without weights would still download those of its backbone.
    extras = {"weights_backbone": None} if detects else {}
    remedy = "Check the name and the network, or give a file as --weights."
    with failing_as(f"The weights of torchvision:{name} do not load", remedy):
        weights = models.get_model_weights(architecture)[version or "DEFAULT"]
        model = models.get_model(architecture, weights=weights if pretrained else None, **extras)
    source, labels = f"torchvision:{name}", weights.meta["categories"]
    if detects:
        return model, replace(card_for_detector(model), source=source, labels=labels)
    transforms = weights.transforms()
    [crop], [resized] = transforms.crop_size, transforms.resize_size
    return model, Card(
        input_width=crop,
        input_height=crop,
        crop_fraction=crop_fraction_for(crop, resized),
        interpolation=transforms.interpolation.value,
        mean=transforms.mean,
        std=transforms.std,
        source=source,
        labels=labels,
    )


def is_detector(model: torch.nn.Module) -> bool:
    return isinstance(getattr(model, "transform", None), GeneralizedRCNNTransform)


def card_for_detector(model: Any) -> DetectorCard:
    """The model normalises its own input, so the card does not."""
    transform = model.transform
    width, height = transform.fixed_size or (transform.max_size, transform.min_size[-1])
    resize: Any = "stretch" if transform.fixed_size else "shortest-side"
    return DetectorCard(head="torchvision", input_width=width, input_height=height, resize=resize)


def fit_to_card(model: Any, card: DetectorCard) -> None:
    """Leaves out the work whose result cudadetect would not use."""
    if not model.transform.fixed_size:  # or the model would scale its input back to its own size
        shorter, longer = sorted([card.input_width, card.input_height])
        model.transform.min_size, model.transform.max_size = (shorter,), longer
    for branch in ["mask", "keypoint"] if hasattr(model, "roi_heads") else []:
        for part in ["roi_pool", "head", "predictor"]:
            setattr(model.roi_heads, f"{branch}_{part}", None)
