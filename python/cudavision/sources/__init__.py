"""Finds the model that a name on the command line stands for."""

import json
import os
import re
import shlex
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from cudavision import _readers
from cudavision.card import Card, DetectorCard
from cudavision.errors import CudavisionError, failing_as
from cudavision.model_file import is_package
from cudavision.sources.source import Source
from cudavision.sources.weights import read_weights

OWN_MODULE = re.compile(r"(.+\.py|(?!torchvision:|hf_hub:)[\w.]+):(\w+)")
FILE_SUFFIXES = (".py", ".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".onnx", ".pt2")


def load_source(name: str, weights_file: Path | None, head: str | None = None) -> Source:
    """`head` is the family of a user's own detector."""
    own = OWN_MODULE.fullmatch(name)
    config = {} if own else config_of(name)
    weights = read_weights(weights_file) if weights_file else None
    # Each library is imported on use, as it takes seconds to load.
    if own:
        from cudavision.sources.own import load_own

        source = load_own(own[1], own[2], weights, head)
    elif name.startswith("torchvision:"):
        from cudavision.sources.from_torchvision import load_torchvision

        source = load_torchvision(name.partition(":")[2], weights)
    elif "model_type" in config and "architecture" not in config:
        from cudavision.sources.from_transformers import load_transformers

        source = load_transformers(name, weights)
    else:
        from cudavision.sources.from_timm import load_timm

        source = load_timm(name, weights)
        # Of a timm model that was fine-tuned in transformers.
        if config.get("problem_type") == "multi_label_classification":
            assert isinstance(source.card, Card)
            source = source._replace(card=replace(source.card, output="multi-label"))
    card = source.card
    if head and not (isinstance(card, DetectorCard) and card.head == head):
        kind = f"has the head {card.head}" if isinstance(card, DetectorCard) else "is a classifier"
        raise CudavisionError(f"{name} {kind}. Leave out --head, which is for your own modules.")
    source.model.eval()
    return source


def config_of(name: str) -> Any:
    """The models of transformers and of timm share the hub, and both have a config.json."""
    path = Path(name)
    if path.is_file():
        raise CudavisionError(f"{name} {advice_for_file(path)}")
    if not path.exists() and path.suffix in FILE_SUFFIXES:
        raise CudavisionError(f"There is no {name}.")
    if not path.is_dir() and ("/" not in name or ":" in name):
        return {}
    remedy = "Check the name, such as timm/resnet18.a1_in1k, and the network."
    with failing_as(f"{name} has no config.json that loads", remedy):
        file = path / "config.json" if path.is_dir() else hf_hub_download(name, "config.json")
        return json.loads(Path(file).read_bytes())


def advice_for_file(path: Path) -> str:
    if path.suffix == ".py":
        return f"is code. Add the name of the model in it, as in {path}:Net."
    runs = "is a model that cudaclassify or cudadetect takes as it is. It needs no export."
    problem = _readers.problem_with_model(os.fsencode(path))
    if zipfile.is_zipfile(path):
        if problem:  # a checkpoint that only its makers' code can export
            return problem
        with zipfile.ZipFile(path) as archive:
            if is_package(archive) or any(n.endswith("/constants.pkl") for n in archive.namelist()):
                return runs
    elif not problem and path.suffix == ".onnx":
        return runs
    if path.name in ("config.json", "model.safetensors", "pytorch_model.bin") and (
        path.with_name("config.json").is_file()
    ):
        return f"is one file of a model. Give its folder, {path.parent}."
    read_weights(path)  # which says so if it holds none
    return (
        "holds weights, but not the model that they are for. Name that model, as in `cudavision "
        f"export torchvision:resnet50 --weights {shlex.quote(str(path))}`. It can also be a hub "
        "name, or model.py:name for your own code."
    )
