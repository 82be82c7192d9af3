"""torchvision's classifiers, with the transforms of their weights."""

import torch
import torchvision

from cudavision.card import Card, crop_fraction_for
from cudavision.errors import CudavisionError, failing_as


def load_torchvision(name: str, pretrained: bool) -> tuple[torch.nn.Module, Card]:
    """`name` is such as resnet50, or resnet50.IMAGENET1K_V1."""
    architecture, _, version = name.partition(".")
    models = torchvision.models
    if architecture not in models.list_models(models):
        raise CudavisionError(
            f"torchvision has no classifier {architecture}. Give one such as resnet50."
        )
    remedy = "Check the name and the network, or give a file as --weights."
    with failing_as(f"The weights of torchvision:{name} do not load", remedy):
        weights = models.get_model_weights(architecture)[version or "DEFAULT"]
        model = models.get_model(architecture, weights=weights if pretrained else None)
    transforms = weights.transforms()
    [crop], [resized] = transforms.crop_size, transforms.resize_size
    return model, Card(
        input_width=crop,
        input_height=crop,
        crop_fraction=crop_fraction_for(crop, resized),
        interpolation=transforms.interpolation.value,
        mean=transforms.mean,
        std=transforms.std,
        source=f"torchvision:{name}",
        labels=weights.meta["categories"],
    )
