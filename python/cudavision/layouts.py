"""The channels that a model takes, and their place among its input's axes."""

from torch import Tensor

# The arguments of rearranged() that cudaclassify tries, in its order.
LAYOUTS = [("rgb", False), ("rgb", True), ("grey", False), ("grey", True)]


def rearranged(pixels: Tensor, channels: str, are_last: bool = False) -> Tensor:
    """`channels` is rgb, bgr or grey."""
    if channels == "bgr":
        pixels = pixels.flip(1)
    elif channels == "grey":  # as Pillow and OpenCV weigh them
        pixels = 0.299 * pixels[:, 0:1] + 0.587 * pixels[:, 1:2] + 0.114 * pixels[:, 2:3]
    return pixels.permute(0, 2, 3, 1).contiguous() if are_last else pixels
