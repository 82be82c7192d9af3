"""Finds the model that a name on the command line stands for."""

import json
import re
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download

from cudavision.card import AnyCard, DetectorCard
from cudavision.errors import CudavisionError, failing_as
from cudavision.sources.chosen_outputs import ChosenOutputs
from cudavision.sources.weights import load_weights

OWN_MODULE = re.compile(r"(.+\.py|(?!torchvision:|hf_hub:)[\w.]+):(\w+)")


def load_source(
    source: str, weights: Path | None, head: str | None = None
) -> tuple[torch.nn.Module, AnyCard]:
    """The module takes N x 3 x height x width. `head` is the family of a user's own detector."""
    card: AnyCard
    # Each library is imported on use, as it takes seconds to load.
    if own := OWN_MODULE.fullmatch(source):
        from cudavision.sources.own import load_own

        model, card = load_own(own[1], own[2], head)
    elif source.startswith("torchvision:"):
        from cudavision.sources.from_torchvision import load_torchvision

        model, card = load_torchvision(source.partition(":")[2], pretrained=weights is None)
    elif is_for_transformers(source):
        from cudavision.sources.from_transformers import load_transformers

        model, card = load_transformers(source)
    else:
        from cudavision.sources.from_timm import load_timm

        model, card = load_timm(source, pretrained=weights is None)
    if head and not (isinstance(card, DetectorCard) and card.head == head):
        kind = f"has the head {card.head}" if isinstance(card, DetectorCard) else "is a classifier"
        raise CudavisionError(f"{source} {kind}. Leave out --head, which is for your own modules.")
    if weights:
        load_weights(model.model if isinstance(model, ChosenOutputs) else model, weights)
    return model.eval(), card


def is_for_transformers(source: str) -> bool:
    """Its models and timm's share the hub, and both have a config.json."""
    if Path(source).is_file():
        raise CudavisionError(
            f"{source} is a file. Give a model's hub name or its folder, or model.py:name for your "
            "own code. A file of weights goes in --weights."
        )
    if not Path(source).is_dir() and ("/" not in source or ":" in source):
        return False
    remedy = "Check the name, such as timm/resnet18.a1_in1k, and the network."
    with failing_as(f"{source} has no config.json that loads", remedy):
        is_local = Path(source).is_dir()
        path = f"{source}/config.json" if is_local else hf_hub_download(source, "config.json")
        config = json.loads(Path(path).read_bytes())
    return "model_type" in config and "architecture" not in config
