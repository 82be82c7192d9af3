"""Loads a checkpoint into a model."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from cudavision.errors import CudavisionError, failing_as

# What training loops call the weights in a checkpoint, and what wrappers put before their names.
CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model")
WRAPPER_PREFIXES = ("_orig_mod.", "module.", "model.")


def load_weights(model: torch.nn.Module, path: Path) -> None:
    with failing_as(f"{path} does not load as weights", "Give a state_dict or a safetensors file."):
        state: Any = (
            safetensors.torch.load_file(path)
            if path.suffix == ".safetensors"
            else torch.load(path, "cpu", weights_only=True)
        )
        state = next((state[key] for key in CHECKPOINT_KEYS if key in state), state)
        for prefix in WRAPPER_PREFIXES:
            if state.keys().isdisjoint(model.state_dict()):
                state = {name.removeprefix(prefix): value for name, value in state.items()}
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        raise CudavisionError(
            f"The weights in {path} are for another model. {error!s:.400}"
        ) from error
