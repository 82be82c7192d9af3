"""torchvision's classifiers and detectors, with the transforms of their weights."""

import re
import sys
from dataclasses import replace
from typing import Any

import torch
import torchvision
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from cudavision.card import Card, DetectorCard, crop_fraction_for
from cudavision.errors import CudavisionError, failing_as
from cudavision.sources.source import Source
from cudavision.sources.weights import Weights

# The extra heads of GoogLeNet and Inception, which only a training uses.
AUXILIARY = re.compile(r"\b(aux[12]|AuxLogits)\.")
# DenseNet's published files have "norm.1" for "norm1".
OLD_DENSE_LAYER = re.compile(r"(denselayer\d+\.(?:norm|conv))\.")


def load_torchvision(name: str, weights: Weights | None) -> Source:
    """`name` is such as resnet50, or resnet50.IMAGENET1K_V1."""
    architecture, _, version = name.partition(".")
    models = torchvision.models
    detects = architecture in models.list_models(models.detection)
    if not detects and architecture not in models.list_models(models):
        raise CudavisionError(
            f"torchvision has no classifier or detector {architecture}. Give one such as resnet50 "
            "or fasterrcnn_resnet50_fpn."
        )
    remedy = "Check the name and the network, or give a file as --weights."
    with failing_as(f"The weights of torchvision:{name} do not load", remedy):
        published = models.get_model_weights(architecture)[version or "DEFAULT"]
        labels = published.meta["categories"]
        if weights:
            model, classes = with_weights(architecture, published, weights, detects)
            labels = labels if classes == len(labels) else []
        else:
            model = models.get_model(architecture, weights=published)
    source = f"torchvision:{name}"
    if detects:
        return Source(model, replace(card_for_detector(model), source=source, labels=labels))
    transforms = published.transforms()
    [crop], [resized] = transforms.crop_size, transforms.resize_size
    card = Card(
        input_width=crop,
        input_height=crop,
        crop_fraction=crop_fraction_for(crop, resized),
        interpolation=transforms.interpolation.value,
        source=source,
        labels=labels,
    )
    return Source(model, card, transforms)


def with_weights(
    architecture: str, published: Any, weights: Weights, detects: bool
) -> tuple[torch.nn.Module, int]:
    """Built as for its `published` weights, which torchvision does only if it downloads those.

    Also returns the number of classes.
    """
    # A detector would still download the weights of its backbone.
    settings: dict[str, Any] = {"weights_backbone": None} if detects else {}
    if architecture in ("googlenet", "inception_v3"):
        settings = {"transform_input": True, "aux_logits": False, "init_weights": False}
    elif architecture.startswith("vit_"):
        settings = {"image_size": published.meta["min_size"][0]}
    state = {
        OLD_DENSE_LAYER.sub(r"\1", name): value
        for name, value in weights.state.items()
        if not AUXILIARY.search(name)
    }
    weights = replace(weights, state=state)
    usual = len(published.meta["categories"])
    model = torchvision.models.get_model(architecture, num_classes=usual, **settings)
    if (classes := weights.classes_for(model, usual)) != usual:
        model = torchvision.models.get_model(architecture, num_classes=classes, **settings)
    weights.load_into(model)
    if architecture.endswith(("rcnn_resnet50_fpn", "retinanet_resnet50_fpn")):
        for layer in model.modules() if published.name == "COCO_V1" else []:
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.eps = sys.float_info.min  # they have 0, which this layer refuses
    return model, classes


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
