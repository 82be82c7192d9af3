"""What `verify` has found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from cudavision.errors import CudavisionError


@dataclass
class Comparison:
    frames: int = 0
    agreeing: int = 0
    largest_difference: float = 0  # between the input tensors
    largest_in_levels: float = 0  # the same before normalisation, with white at 255

    def add_inputs(self, served: NDArray[Any], own: NDArray[Any], std: Sequence[float]) -> None:
        """Both are [1,3,H,W], and `std` is in the order of their channels."""
        if served.shape != own.shape:
            raise CudavisionError(
                f"The pipeline's input is {list(served.shape)}, and Python's {list(own.shape)}."
            )
        by_channel = abs(served - own).max(axis=(0, 2, 3))
        self.largest_difference = max(self.largest_difference, *by_channel.tolist())
        self.largest_in_levels = max(self.largest_in_levels, *(255 * by_channel * std).tolist())

    def on_inputs(self) -> str:
        difference = (
            f"{self.largest_difference:.3g} ({self.largest_in_levels:.3g} levels of 255)"
            if self.largest_difference
            else "0 (they are identical)"
        )
        return f"Largest difference between the input tensors: {difference}"

    def on_frames(self) -> str:
        return f"on {self.agreeing} of {self.frames} frames ({self.agreeing / self.frames:.1%})"

    def __str__(self) -> str:
        return f"{self.on_inputs()}\nSame class {self.on_frames()}"


@dataclass
class DetectorComparison(Comparison):
    has_card: bool = True
    objects: int = 0  # that either path found
    matched: int = 0  # that both found

    def __str__(self) -> str:
        without_card = (
            "The model has no card, so Python cannot prepare its input. The reference is "
            "cudadetect itself, on RGB frames."
        )
        return (
            f"{self.on_inputs() if self.has_card else without_card}\n"
            f"Same objects {self.on_frames()}\n"
            f"Both paths found {self.matched} of the {self.objects} objects that either found"
        )
