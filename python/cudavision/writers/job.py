"""What all writers take and give."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cudavision.card import AnyCard, DetectorCard
from cudavision.scores import named_tensors

ONNX_SUFFIX, PACKAGE_SUFFIX = ".onnx", ".pt2"
# How far an output may be from Python's, as a share of its size. A GPU multiplies with fewer
# digits than a CPU, even in float.
IN_FLOAT, ON_A_GPU, IN_HALF = 0.001, 0.01, 0.05


@dataclass(frozen=True, kw_only=True)
class Job:
    card: AnyCard
    path: Path  # whose suffix chooses the form
    is_half: bool
    device: str | None  # of a package

    @property
    def head(self) -> str | None:
        return self.card.head if isinstance(self.card, DetectorCard) else None

    @property
    def takes_any_size(self) -> bool:
        return isinstance(self.card, DetectorCard) and self.card.takes_any_size

    @property
    def other_forms(self) -> str:
        """A remedy."""
        own = self.path.suffix if self.path.suffix in (ONNX_SUFFIX, PACKAGE_SUFFIX) else ".pt"
        others = [suffix for suffix in (".pt", PACKAGE_SUFFIX, ONNX_SUFFIX) if suffix != own]
        return f"Try an output that ends in {' or '.join(others)}."


@dataclass(frozen=True)
class Written:
    """The exported model, for checks."""

    model: Callable[[Tensor], Any]
    tolerance: float

    def run(self, inputs: Tensor) -> list[Tensor]:
        return [each.float().cpu() for each in tensors_in(self.model(inputs))]


def tensors_in(result: Any) -> list[Tensor]:
    return [tensor for _, tensor in named_tensors(result)]


class Flattened(torch.nn.Module):
    """Returns only the tensors that the job's element reads."""

    def __init__(self, model: torch.nn.Module, job: Job) -> None:
        super().__init__()
        self.model, self.most = model, None if job.head else 1
        self.eval()  # as an exporter leaves all parts in the mode that it found this one in

    def forward(self, pixels: Tensor) -> Tensor | tuple[Tensor, ...]:
        tensors = tensors_in(self.model(pixels))[: self.most]
        return tuple(tensors) if len(tensors) > 1 else tensors[0]


class OnePicture(torch.nn.Module):
    """Gives a detector of torchvision, which takes a list of pictures, a batch of one."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        result = self.model([pixels[0]])
        # Once it is scripted, it returns its losses first.
        [found] = result[1] if isinstance(result, tuple) else result
        return {name: found[name] for name in ["boxes", "labels", "scores"]}
