"""Hugging Face's classifiers and detectors, with the settings of their image processors."""

from typing import Any, Literal

import torch
import transformers

from cudavision.card import AnyCard, Card, DetectorCard, crop_fraction_for, name_of
from cudavision.errors import CudavisionError, failing_as
from cudavision.sources.chosen_outputs import ChosenOutputs

# By Pillow's numbers.
FILTERS: dict[int, Literal["bilinear", "bicubic"]] = {2: "bilinear", 3: "bicubic"}
# ConvNeXt's processor, which the ResNets use too, stretches from this size on.
LEAST_STRETCHED = 384
# By model_type: "detr" takes a softmax over the classes, and "rtdetr" a sigmoid of each.
HEADS = dict.fromkeys(["detr", "table-transformer"], "detr") | dict.fromkeys(
    ["conditional_detr", "d_fine", "deformable_detr", "rf_detr", "rt_detr", "rt_detr_v2"], "rtdetr"
)


def load_transformers(source: str) -> tuple[torch.nn.Module, AnyCard]:
    with failing_as(f"{source} does not load as a Hugging Face model"):
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    is_detector = config.model_type in HEADS or any(
        name.endswith("ForObjectDetection") for name in config.architectures or []
    )
    return load_detector(source, config) if is_detector else load_classifier(source)


def load(kind: Any, source: str, noun: str) -> tuple[Any, dict[str, Any], list[str]]:
    """The model, its processor's settings, and the weights that the source lacks."""
    transformers.logging.set_verbosity_error()  # we judge the missing weights ourselves
    with failing_as(f"{source} does not load as {noun}"):
        model, report = kind.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    return model, processor.to_dict(), sorted(report["missing_keys"])


def labels_of(config: Any) -> list[str]:
    return [config.id2label.get(index, str(index)) for index in range(len(config.id2label))]


def load_classifier(source: str) -> tuple[torch.nn.Module, Card]:
    kind = transformers.AutoModelForImageClassification
    model, settings, missing = load(kind, source, "an image classifier")
    # transformers would fill a backbone's missing head with random numbers.
    if any("classifier" in name for name in missing):
        raise CudavisionError(f"{source} has no classifier head, so cudaclassify cannot serve it.")
    return ChosenOutputs(model, "logits"), card_for(settings, source, labels_of(model.config))


def load_detector(source: str, config: Any) -> tuple[torch.nn.Module, DetectorCard]:
    if config.model_type not in HEADS:
        raise CudavisionError(
            f"{source} is a detector of the type {config.model_type}, whose outputs cudadetect "
            f"cannot read. Choose one of {', '.join(HEADS)}."
        )
    if not getattr(config, "use_focal_loss", True):
        raise CudavisionError(
            f"{source} was trained without use_focal_loss, so cudadetect would misread its scores."
        )
    model, settings, missing = load(transformers.AutoModelForObjectDetection, source, "a detector")
    if missing := [name for name in missing if not name.endswith("num_batches_tracked")]:
        raise CudavisionError(
            f"{source} lacks weights that a detector needs, such as {missing[0]}. Give a model "
            "that was trained to detect objects."
        )
    card = card_for_detector(settings, source, HEADS[config.model_type], labels_of(config))
    return ChosenOutputs(model, "logits", "pred_boxes"), card


def card_for_detector(
    settings: dict[str, Any], source: str, head: str, labels: list[str]
) -> DetectorCard:
    size = {key: value for key, value in (settings.get("size") or {}).items() if value}
    keeps_aspect = size.keys() == {"shortest_edge", "longest_edge"}
    # Such padding comes with a mask, as a second input.
    is_padded = settings.get("do_pad") and settings.get("pad_size")
    if (
        not (keeps_aspect or size.keys() == {"width", "height"})
        or (is_padded and (keeps_aspect or is_padded != size))
        or not settings.get("do_resize", True)
        or settings.get("resample") not in FILTERS
    ):
        raise CudavisionError(
            f"{source} prepares its input in a way that a card cannot describe. Its processor "
            "must resize to a width and a height, or to a shortest and a longest edge, and must "
            "not pad."
        )
    mean, std = normalization_of(settings)
    return DetectorCard(
        head=head,
        input_width=size["longest_edge" if keeps_aspect else "width"],
        input_height=size["shortest_edge" if keeps_aspect else "height"],
        resize="shortest-side" if keeps_aspect else "stretch",
        interpolation=FILTERS[settings["resample"]],
        mean=mean,
        std=std,
        source=name_of(source),
        labels=labels,
    )


def normalization_of(settings: dict[str, Any]) -> tuple[list[float], list[float]]:
    """The mean and the standard deviation, for samples in 0..1."""
    gain = 255 * (
        settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
    )
    is_normalized = settings.get("do_normalize")
    return (
        [value / gain for value in (settings["image_mean"] if is_normalized else [0] * 3)],
        [value / gain for value in (settings["image_std"] if is_normalized else [1] * 3)],
    )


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

    special = [
        key
        for key in ("do_flip_channel_order", "rescale_offset", "include_top")
        if settings.get(key)
    ]
    if not all(resized) or settings.get("resample") not in FILTERS or special:
        raise CudavisionError(f"{source} prepares its input in a way that a card cannot describe.")
    mean, std = normalization_of(settings)
    return Card(
        input_width=cropped[0],
        input_height=cropped[1],
        resize="crop" if keeps_aspect else "stretch",
        crop_fraction=crop_fraction_for(cropped[0], resized[0]),
        interpolation=FILTERS[settings["resample"]],
        mean=mean,
        std=std,
        source=name_of(source),
        labels=labels,
    )
