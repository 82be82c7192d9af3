"""Small TorchScript models whose right answers are known."""

import numpy as np
import torch

from cudavision.card import save_model
from support.frames import Frame

COLORS = ["red", "green", "blue"]
AS_IT_IS = {"mean": (0, 0, 0), "std": (1, 1, 1)}


class MeanColor(torch.nn.Module):
    """Scores each of R, G and B by its mean."""

    def __init__(self, gain=1.0):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.eye(3) * gain)

    def forward(self, x):
        return x.mean([2, 3]) @ self.gain


class Echo(torch.nn.Module):
    """Returns its input, or every `step`-th sample of it, for a test to read from the result."""

    def __init__(self, step=1):
        super().__init__()
        self.step = step

    def forward(self, x):
        return x[:, :, self.step // 2 :: self.step, self.step // 2 :: self.step].flatten(1)


class Ramp(torch.nn.Module):
    """Has a class for each column of its input, and ranks them in their order."""

    def forward(self, x):
        return x[:, 0, 0] * 0 - torch.arange(x.shape[3], device=x.device)


class Numbers(torch.nn.Module):
    """With an input as it is, gives a flat picture the class of its level of red."""

    def forward(self, x):
        return -(x[:, :1].mean([2, 3]) * 255 - torch.arange(256, device=x.device)).abs()


SMALL_INPUT = {"input_width": 16, "input_height": 16, "resize": "stretch", **AS_IT_IS}


def save(module, path, card=None):
    """`card` is a Card, the raw text of one, or None."""
    scripted = torch.jit.script(module)
    if card is None or isinstance(card, str):
        scripted.save(path, _extra_files={"cudavision.json": card} if card else {})
    else:
        save_model(scripted, card, path)
    return path


def echoed(result):
    ranking = sorted(result["top-k"], key=lambda entry: entry["class-id"])
    return np.array([entry["confidence"] for entry in ranking])


def flat_rgb(color, width=64, height=48, **details):
    return Frame.of("RGB", [np.full((height, width, 3), color, np.uint8)], **details)
