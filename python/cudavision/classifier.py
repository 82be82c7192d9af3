"""A model file, run in Python as cudaclassify runs it."""

import warnings
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cudavision import _readers
from cudavision.card import CARD_FILE_NAME, Card
from cudavision.errors import CudavisionError, failing_as
from cudavision.layouts import LAYOUTS, rearranged
from cudavision.model_file import is_for_libtorch, is_package, loading
from cudavision.model_input import ModelInput
from cudavision.onnx_session import OnnxSession
from cudavision.scores import gives_probabilities, scores_in


def choose_device(wanted: str | None) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise CudavisionError("PyTorch finds no GPU. Leave out --device cuda.")
    return torch.device(wanted or ("cuda" if torch.cuda.is_available() else "cpu"))


@dataclass(frozen=True)
class Classifier:
    network: Callable[[Tensor], Any]
    card: Card
    device: torch.device
    is_package: bool

    def input_for(self, picture: Tensor) -> Tensor:
        return ModelInput(self.card).forward(picture.to(self.device))

    @torch.no_grad()
    def confidences(self, inputs: Tensor) -> Tensor:
        """[N,classes]"""
        scores = self.scores_of(inputs)
        is_no_and_yes = scores.size(1) == 1 and len(self.card.labels) == 2
        if self.card.labels and len(self.card.labels) != scores.size(1) and not is_no_and_yes:
            raise CudavisionError(
                f"The card has {len(self.card.labels)} labels, but the model has {scores.size(1)} "
                "outputs. Export it again."
            )
        if scores.isnan().any():
            raise CudavisionError("The model's scores hold NaN. Check its weights.")
        if self.output != "probabilities":
            is_one_of = self.output == "logits" and scores.size(1) > 1
            scores = scores.softmax(1) if is_one_of else scores.sigmoid()
        return torch.cat([1 - scores, scores], 1) if is_no_and_yes else scores

    @cached_property
    def output(self) -> str:
        """The card's, unless the model has a softmax of its own."""
        size = self.card.input_height, self.card.input_width
        like = torch.empty(1, 3, *size, device=self.device)
        has_softmax = self.card.output == "logits" and gives_probabilities(self.scores_of, like)
        return "probabilities" if has_softmax else self.card.output

    def scores_of(self, inputs: Tensor) -> Tensor:
        failures = []
        for layout in LAYOUTS:
            try:
                result = self.network(rearranged(inputs, *layout))
                return scores_in(result).float().reshape(len(inputs), -1)
            except RuntimeError as error:
                failures.append(error)
        raise CudavisionError(
            f"The model fails on an input of {list(inputs.shape)} "
            f"({str(failures[0]).strip().splitlines()[-1]}). Check its card."
        ) from failures[0]

    def label_of(self, class_id: int) -> str:
        return self.card.labels[class_id] if self.card.labels else str(class_id)


def load_classifier(path: Path, device: str | None = None) -> Classifier:
    """A model file is code. A model with no card gets cudaclassify's defaults."""
    where = choose_device(device)
    path.open("rb").close()
    with loading(path):
        load = loader_for(path)
        network, metadata, where = load(path, where)
    with failing_as(f"The card in {path} cannot be used"):
        text = metadata.get(CARD_FILE_NAME)
        card = Card.from_json(text) if text else usual_card(metadata)
    return Classifier(network, card, where, load is load_package)


def usual_card(metadata: Mapping[str, str | bytes]) -> Card:
    task, labels, size = _readers.read_ultralytics(metadata)
    if task != "classify":
        return Card()
    width, height = size or (Card.input_width, Card.input_height)
    return Card(
        input_width=width, input_height=height, mean=(0, 0, 0), std=(1, 1, 1), labels=labels
    )


Loaded = tuple[Callable[[Tensor], Any], Mapping[str, str | bytes], torch.device]


def loader_for(path: Path) -> Callable[[Path, torch.device], Loaded]:
    if not is_for_libtorch(path):
        return load_onnx
    with zipfile.ZipFile(path) as archive:
        return load_package if is_package(archive) else load_torchscript


def load_onnx(path: Path, device: torch.device) -> Loaded:
    session = OnnxSession(path)

    def network(inputs: Tensor) -> dict[str, Tensor]:
        outputs = zip(session.output_names, session.run(inputs.cpu().numpy()), strict=True)
        return {name: torch.from_numpy(each).to(device) for name, each in outputs}

    return network, session.metadata, device


def load_torchscript(path: Path, device: torch.device) -> Loaded:
    extras = {CARD_FILE_NAME: "", "config.txt": ""}
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*torch.jit.*deprecated")
        module = torch.jit.load(file, device, extras)
    return module.float().eval(), extras, device


def load_package(path: Path, _device: torch.device) -> Loaded:
    """It runs where it was compiled for."""
    import torch._inductor.codecache  # which the loader uses, and does not import
    from torch._inductor import aoti_load_package

    package = aoti_load_package(str(path))
    metadata = package.get_metadata()
    return package, metadata, torch.device(metadata["AOTI_DEVICE_KEY"])
