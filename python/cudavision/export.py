"""Turns a timm model into one file that cudaclassify runs with no other setting."""

import warnings
from pathlib import Path
from typing import Any, Literal

import timm
import timm.data
import torch

from cudavision.card import Card, save_model
from cudavision.errors import CudavisionError
from cudavision.files import replacing

RESIZE_FOR_CROP_MODE: dict[str, Literal["crop", "stretch"]] = {
    "center": "crop",
    "squash": "stretch",
}


def export(source: str, output: Path) -> Card:
    with replacing(output) as unfinished, warnings.catch_warnings():
        # TorchScript is deprecated, but it is the form that libtorch runs on any device.
        warnings.filterwarnings("ignore", message=".*torch.jit.*deprecated")
        model = load_timm_model(source)
        card = card_for(model, source)
        save_model(to_torchscript(model, card), card, unfinished)
    return card


def load_timm_model(source: str) -> torch.nn.Module:
    if Path(source).is_dir():
        name = f"local-dir:{source}"
    elif Path(source).exists():
        raise CudavisionError(f"{source} is a file. Give a timm model's hub name or its folder.")
    else:
        name = f"hf-hub:{source}" if "/" in source and ":" not in source else source
    try:
        model: torch.nn.Module = timm.create_model(name, pretrained=True)
    except Exception as error:  # timm and the hub's client raise errors of many kinds
        reason = str(error).strip().partition("\n")[0]
        raise CudavisionError(
            f"{source} does not load as a timm model ({type(error).__name__}: {reason}). "
            "Check the name, such as timm/resnet18.a1_in1k, and the network."
        ) from error
    return model.eval()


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
        source=Path(source).resolve().name if Path(source).is_dir() else source,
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


def to_torchscript(model: torch.nn.Module, card: Card) -> torch.jit.ScriptModule:
    generator = torch.Generator().manual_seed(0)
    example, other = torch.randn(2, 1, 3, card.input_height, card.input_width, generator=generator)
    with torch.no_grad():
        expected = model(other)
        try:
            # A trace would record the CPU as the device of each tensor that the model makes.
            module: torch.jit.ScriptModule = torch.jit.script(model)
        except Exception:  # whatever the compiler lacks, a trace may still manage
            module = torch.jit.trace(model, example)
        if not torch.allclose(module(other), expected, rtol=1e-3, atol=1e-3):
            raise CudavisionError(
                f"{card.source} gives other scores as TorchScript than in Python, or NaN. "
                "Choose another model."
            )
    return module
