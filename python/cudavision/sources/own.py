"""A user's own module."""

import importlib
import sys
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import torch

from cudavision.card import Card, DetectorCard
from cudavision.errors import CudavisionError, failing_as
from cudavision.sources.source import Source
from cudavision.sources.weights import Weights


def import_file(path: Path) -> ModuleType:
    """Under a name of its own, by which TorchScript finds the source."""
    module = sys.modules["cudavision_source"] = ModuleType("cudavision_source")
    module.__file__ = str(path)
    SourceFileLoader(module.__name__, str(path)).exec_module(module)
    return module


def load_own(where: str, name: str, weights: Weights | None, head: str | None) -> Source:
    """`name` is a module, or a class or function that makes one without arguments."""
    card = DetectorCard.for_head(head) if head else Card()
    is_file = where.endswith(".py")
    sys.path.insert(0, str(Path(where).parent if is_file else Path.cwd()))
    remedy = "Name a torch.nn.Module, or a class or function that makes one without arguments."
    with failing_as(f"{where}:{name} does not give a model", remedy):
        names = vars(import_file(Path(where)) if is_file else importlib.import_module(where))
        model = names[name] if isinstance(names[name], torch.nn.Module) else names[name]()
    if not isinstance(model, torch.nn.Module):
        raise CudavisionError(
            f"{where}:{name} gives a {type(model).__name__}, not a torch.nn.Module."
        )
    if "torchvision" in sys.modules:  # which any of its detectors has imported
        from cudavision.sources.from_torchvision import card_for_detector, is_detector

        card = card_for_detector(model) if is_detector(model) else card
    if weights:
        weights.load_into(model)
    return Source(model, replace(card, source=f"{Path(where).name}:{name}"))
