"""Hugging Face's classifiers and detectors, with the settings of their image processors."""

import json
import re
from contextlib import suppress
from typing import Any, Literal

import torch
import transformers

from cudavision.card import Card, DetectorCard, name_of
from cudavision.errors import CudavisionError, failing_as
from cudavision.sources.adapters import ChosenOutputs
from cudavision.sources.source import Prepare, Source
from cudavision.sources.weights import Weights

# By Pillow's numbers.
FILTERS: dict[int, Literal["bilinear", "bicubic"]] = {2: "bilinear", 3: "bicubic"}
# What a file may have or lack, as no output that we read depends on it.
IDLE_WEIGHTS = re.compile(r"num_batches_tracked|position_ids|position_index|mask_token")
# By model_type: "detr" takes a softmax over the classes, and "rtdetr" a sigmoid of each.
HEADS = dict.fromkeys(["detr", "table-transformer"], "detr") | dict.fromkeys(
    ["conditional_detr", "d_fine", "deformable_detr", "rf_detr", "rt_detr", "rt_detr_v2"], "rtdetr"
)


def load_transformers(source: str, weights: Weights | None) -> Source:
    transformers.logging.set_verbosity_error()  # we judge the missing weights ourselves
    with failing_as(f"{source} does not load as a Hugging Face model"):
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    is_detector = config.model_type in HEADS or any(
        name.endswith("ForObjectDetection") for name in config.architectures or []
    )
    return (load_detector if is_detector else load_classifier)(source, config, weights)


def load(
    kind: Any, source: str, config: Any, weights: Weights | None, noun: str
) -> tuple[Any, Any, list[str]]:
    """The model, its processor, and the weights that the source lacks."""
    with failing_as(f"{source} does not load as {noun}"):
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
        if weights:
            return with_weights(kind, config, weights), processor, []
        model, report = kind.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    return model, processor, needed(report["missing_keys"])


def needed(names: set[str]) -> list[str]:
    return sorted(name for name in names if not IDLE_WEIGHTS.search(name))


def with_weights(kind: Any, config: Any, weights: Weights) -> Any:
    """Through from_pretrained, as the names in a saved file are not those in the model."""
    with torch.device("meta"):
        empty = kind.from_config(config, trust_remote_code=False)
    state = weights.named_as(empty.state_dict())

    def attempt() -> tuple[Any, dict[str, Any]]:
        settings = {"output_loading_info": True, "ignore_mismatched_sizes": True}
        loaded: tuple[Any, dict[str, Any]] = type(empty).from_pretrained(
            None, config=config, state_dict=dict(state), dtype=torch.float32, **settings
        )
        return loaded

    model, report = attempt()
    if report["mismatched_keys"]:
        _, theirs, ours = min(report["mismatched_keys"])
        classes = max(config.num_labels + theirs[0] - ours[0], 1)
        config.id2label = {index: str(index) for index in range(classes)}
        model, report = attempt()
    for problem, names in [
        ("They lack", needed(report["missing_keys"])),
        ("The model has no", needed(report["unexpected_keys"])),
        ("They have another shape for", sorted(each[0] for each in report["mismatched_keys"])),
    ]:
        if names:
            raise weights.refusal(f"{problem} {names[0]}.")
    adopt_classes(model.config, weights)
    return model


def adopt_classes(config: Any, weights: Weights) -> None:
    """A training saves its config beside its weights, and only that names their classes."""
    with suppress(OSError, ValueError, KeyError):
        saved = json.loads(weights.path.with_name("config.json").read_bytes())
        if (saved["model_type"], len(saved["id2label"])) == (config.model_type, config.num_labels):
            config.id2label = {int(index): name for index, name in saved["id2label"].items()}
            config.problem_type = saved.get("problem_type")


def labels_of(config: Any) -> list[str]:
    numbers = [str(index) for index in range(len(config.id2label))]
    labels = [config.id2label.get(index, number) for index, number in enumerate(numbers)]
    return [] if labels == numbers else labels


def preparing(processor: Any, mode: str = "RGB") -> Prepare:
    return lambda photo: processor(photo.convert(mode), return_tensors="pt")["pixel_values"][0]


def load_classifier(source: str, config: Any, weights: Weights | None) -> Source:
    """The card's input is left for a measurement of the processor."""
    kind = transformers.AutoModelForImageClassification
    model, processor, missing = load(kind, source, config, weights, "an image classifier")
    # transformers would fill what is missing with random numbers.
    if any("classifier" in name for name in missing):
        raise CudavisionError(f"{source} has no classifier head, so cudaclassify cannot serve it.")
    if missing:
        raise CudavisionError(
            f"{source} lacks weights that a classifier needs, such as {missing[0]}. Give a model "
            "that was trained to classify pictures."
        )
    is_multi_label = model.config.problem_type == "multi_label_classification"
    card = Card(
        interpolation=FILTERS.get(getattr(processor, "resample", 2), "bicubic"),
        output="multi-label" if is_multi_label else "logits",
        source=name_of(source),
        labels=labels_of(model.config),
    )
    mode = "L" if getattr(config, "num_channels", 3) == 1 else "RGB"
    # The logits come first, though PP-LCNet calls them a hidden state.
    return Source(ChosenOutputs(model, 0), card, preparing(processor, mode))


def load_detector(source: str, config: Any, weights: Weights | None) -> Source:
    if config.model_type not in HEADS:
        raise CudavisionError(
            f"{source} is a detector of the type {config.model_type}, whose outputs cudadetect "
            f"cannot read. Choose one of {', '.join(HEADS)}."
        )
    if not getattr(config, "use_focal_loss", True):
        raise CudavisionError(
            f"{source} was trained without use_focal_loss, so cudadetect would misread its scores."
        )
    kind = transformers.AutoModelForObjectDetection
    model, processor, missing = load(kind, source, config, weights, "a detector")
    if missing:
        raise CudavisionError(
            f"{source} lacks weights that a detector needs, such as {missing[0]}. Give a model "
            "that was trained to detect objects."
        )
    head, labels = HEADS[config.model_type], labels_of(model.config)
    card = card_for_detector(processor.to_dict(), source, head, labels)
    return Source(ChosenOutputs(model, "logits", "pred_boxes"), card, preparing(processor))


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
