"""What lets a training go on after an interruption. docs/training.md defines the format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from cudavision.errors import CudavisionError, first_line
from cudavision.files import replacing

VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    settings: dict[str, Any]  # all that must be the same for it to be the same training
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer

    def save(self, history: list[list[float]]) -> None:
        state = {
            "version": VERSION,
            "settings": self.settings,
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "history": history,
        }
        with replacing(self.path) as unfinished, unfinished.open("wb") as file:
            torch.save(state, file)

    def restore(self) -> list[list[float]]:
        """Returns the history, which is empty if there is no checkpoint."""
        if not self.path.exists():
            return []
        try:
            state = torch.load(self.path, "cpu", weights_only=True)
            if state["version"] != VERSION:
                raise self.refusal(f"has version {state['version']}; this release reads {VERSION}")
            for name, value in state["settings"].items():
                if value != self.settings.get(name):
                    other = "other pictures" if name == "pictures" else f"{name} {value!r:.80}"
                    raise self.refusal(f"is from a training with {other}")
            self.network.load_state_dict(state["network"])
            self.optimizer.load_state_dict(state["optimizer"])
            return list(state["history"])
        except CudavisionError:
            raise
        except Exception as error:  # unpickling raises errors of many kinds
            raise self.refusal(f"does not load ({first_line(error)})") from error

    def refusal(self, problem: str) -> CudavisionError:
        return CudavisionError(
            f"The checkpoint {self.path} {problem}. To start afresh, delete it or give --restart."
        )
