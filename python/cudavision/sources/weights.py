"""Reads a checkpoint, and loads it into a model."""

import argparse
import re
import zipfile
from collections import OrderedDict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from cudavision.errors import CudavisionError, first_line

# What training loops call the weights in a checkpoint.
CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "model_state", "net", "network")
# What torch.compile and DataParallel put in a name, and what a training keeps beside its model.
WRAPPERS = re.compile(r"\b(_orig_mod|module)\.")
BESIDE_THE_MODEL = re.compile(r"(criterion|loss\w*)\.|n_averaged$")


@dataclass(frozen=True)
class Weights:
    path: Path
    state: Mapping[str, Tensor]

    def named_as(self, own: Collection[str]) -> dict[str, Tensor]:
        """With a model's `own` names, where they differ only by what wrapped either of them."""
        if any(name in own for name in self.state):
            return {n: v for n, v in self.state.items() if n in own or is_of_the_model(n)}
        theirs = unwrapped([name for name in self.state if is_of_the_model(name)])
        ours = unwrapped(own)
        return {ours.get(bare, bare): self.state[name] for bare, name in theirs.items()}

    def classes_for(self, model: torch.nn.Module, classes: int) -> int:
        """How many classes they have, if `model` has `classes`."""
        own = model.state_dict()
        state = self.named_as(own)
        for name, tensor in reversed(own.items()):
            if name in state and state[name].dim() and state[name].shape != tensor.shape:
                # A detector has several rows for each class.
                rows, rest = divmod(len(tensor), classes)
                return max(len(state[name]) // rows, 1) if rows and not rest else classes
        return classes

    def load_into(self, model: torch.nn.Module) -> None:
        state: Any = OrderedDict(self.named_as(model.state_dict()))
        # The layers' versions, without which MNASNet refuses any weights.
        state._metadata = getattr(self.state, "_metadata", {}) | {"": {"version": model._version}}
        try:
            model.load_state_dict(state)
        except RuntimeError as error:
            causes = [line.strip() for line in str(error).splitlines()[1:]]
            raise self.refusal(" ".join(f"{each:.200}" for each in causes[:2])) from error

    def refusal(self, cause: str) -> CudavisionError:
        return CudavisionError(
            f"The weights in {self.path} are for another model. If you have changed more than the "
            f"number of classes, build the model in your own code and give model.py:name. {cause}"
        )


def is_of_the_model(name: str) -> bool:
    return not BESIDE_THE_MODEL.match(name)


def unwrapped(names: Collection[str]) -> dict[str, str]:
    """Each name, by what is left without the modules that hold all of them."""
    bare = {WRAPPERS.sub("", name): name for name in names}
    while all("." in name for name in bare) and len({name.split(".")[0] for name in bare}) == 1:
        bare = {rest.partition(".")[2]: name for rest, name in bare.items()}
    return bare


class Ignored:
    """Stands for each class and function that a checkpoint names, so that none of them runs."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def read_checkpoint(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(9)[7:] == b"\0{":  # JSON, after its length
            return safetensors.torch.load_file(path)
        file.seek(0)
        is_archive = zipfile.is_zipfile(path)
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_archive else []
        allowed: list[Any] = [(Ignored, name) for name in named] or [argparse.Namespace]
        with torch.serialization.safe_globals(allowed):
            return torch.load(file, "cpu", weights_only=True)


def is_state(value: Any) -> bool:
    return (
        isinstance(value, Mapping)
        and all(isinstance(name, str) for name in value)
        and 2 * sum(isinstance(each, Tensor) for each in value.values()) > len(value)
    )


def read_weights(path: Path) -> Weights:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise CudavisionError(f"{path} {problem}. Give --weights one such as model.safetensors.")
    remedy = "Save them with torch.save(model.state_dict(), FILE), or as safetensors."
    try:
        saved = read_checkpoint(path)
    except Exception as error:  # of many kinds
        # PyTorch's own text advises to run the code in the file.
        cause = "it is not a state_dict" if "weights_only" in str(error) else first_line(error)
        raise CudavisionError(f"{path} does not load as weights ({cause}). {remedy}") from error
    parts = saved if isinstance(saved, Mapping) else {}
    states = {key: value for key, value in parts.items() if is_state(value)}
    if known := [key for key in CHECKPOINT_KEYS if key in states]:
        return Weights(path, states[known[0]])
    if is_state(saved) or len(states) == 1:
        return Weights(path, saved if is_state(saved) else states.popitem()[1])
    if isinstance(parts.get("model", saved), Ignored):
        problem = "holds a whole pickled model, which would run code to load"
    else:
        problem = f"holds weights as {', '.join(map(str, states))}" if states else "has no weights"
    raise CudavisionError(f"{path} {problem}. {remedy}")
