"""The filters as functions. docs/pytorch.md tells what they take.

An image is [C,H,W] or [N,C,H,W], with 1, 3 or 4 channels, of uint8, or of float16 or float32 with
white at 1. The result has the image's shape, type and device.
"""

import os
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from cudavision._readers import DEFAULTS, parse_kernel, read_weights
from cudavision.arrays import Array, as_tensor
from cudavision.ops import operations

Border = Literal["replicate", "reflect101"]
SobelOutput = Literal["magnitude", "x", "y"]
Interpolation = Literal["linear", "nearest"]
Cover = Literal["outside", "inside"]
Kernel = Array | Sequence[float] | Sequence[Sequence[float]] | str | os.PathLike[str]

# The elements' own defaults.
BALL, CONVOLVE, GAUSSIAN, HISTEQ, MASK, REMAP, SOBEL = (
    SimpleNamespace(**DEFAULTS[name])
    for name in ["zoom_ball", "convolve", "gaussian", "histeq", "mask", "remap", "sobel"]
)


def gray(image: Array) -> Tensor:
    """The luma in each colour channel, as cudagray."""
    return as_tensor(operations.gray.default(as_tensor(image)))


def gaussian(
    image: Array,
    sigma: float = GAUSSIAN.sigma,
    size: int = GAUSSIAN.size,
    border: Border = GAUSSIAN.border,
) -> Tensor:
    """As cudagaussian. A size of 0 means 2 * ceil(3 * sigma) + 1 taps."""
    return as_tensor(operations.gaussian.default(as_tensor(image), sigma, size, border))


def as_weights(kernel: Kernel) -> Tensor:
    """Text is read as cudaconvolve's `kernel` is, and a path as its `location` is."""
    if isinstance(kernel, str | os.PathLike):
        width, values = (
            parse_kernel(kernel) if isinstance(kernel, str) else read_weights(os.fsencode(kernel))
        )
        return torch.tensor(values, dtype=torch.float64, device="cpu").view(-1, width)
    if isinstance(kernel, list | tuple):
        lengths = [len(row) for row in kernel if isinstance(row, list | tuple)]
        if len(set(lengths)) > 1:
            raise ValueError(f"The kernel's rows differ in length: they have {lengths} weights.")
    if isinstance(kernel, np.ndarray | Sequence):  # a copy, as PyTorch takes no flipped array
        return torch.from_numpy(np.asarray(kernel).astype(np.float64, "C", "same_kind"))
    return as_tensor(kernel)


def convolve(
    image: Array,
    kernel: Kernel,
    normalize: bool = CONVOLVE.normalize,
    offset: float = CONVOLVE.offset,
    border: Border = CONVOLVE.border,
) -> Tensor:
    """As cudaconvolve, which is OpenCV's filter2D. Alpha is kept, and floats are not clamped.

    `kernel` is an array or a list of rows, text such as "sharpen", or the Path of a file.
    """
    settings = normalize, offset, border
    return as_tensor(operations.convolve.default(as_tensor(image), as_weights(kernel), *settings))


def sobel(image: Array, output: SobelOutput = SOBEL.output, scale: float = SOBEL.scale) -> Tensor:
    """The edges of the luma, saturated at white, as cudasobel."""
    return as_tensor(operations.sobel.default(as_tensor(image), output, scale))


def histeq(image: Array) -> Tensor:
    """Equalises each picture's luma and keeps its colours, as cudahisteq."""
    return as_tensor(operations.histeq.default(as_tensor(image)))


def clahe(image: Array, clip_limit: float = HISTEQ.clip_limit, tiles: int = HISTEQ.tiles) -> Tensor:
    """As cudahisteq method=clahe."""
    return as_tensor(operations.clahe.default(as_tensor(image), clip_limit, tiles))


def zoom_ball(
    image: Array,
    zoom: float = BALL.zoom,
    radius: float = BALL.radius,
    center_x: float = BALL.center_x,
    center_y: float = BALL.center_y,
    interpolation: Interpolation = BALL.interpolation,
) -> Tensor:
    """As cudazoomball sweep=0. The radius is a part of the height."""
    settings = zoom, radius, center_x, center_y, interpolation
    return as_tensor(operations.zoom_ball.default(as_tensor(image), *settings))


def remap(image: Array, map: Array, interpolation: Interpolation = REMAP.interpolation) -> Tensor:
    """As cudaremap. `map` is [H,W,2] of float32: the x and y of each pixel's source."""
    return as_tensor(operations.remap.default(as_tensor(image), as_tensor(map), interpolation))


def mask(
    image: Array, region: Array, cover: Cover = MASK.cover, color: Sequence[float] = (0, 0, 0)
) -> Tensor:
    """As cudamask mode=fill. `color` is R, G and B in 0..1.

    `region` is [H,W], [1,H,W] or [N,1,H,W], and is whole where it is True, 255 in uint8, or 1.0.
    """
    return as_tensor(operations.mask.default(as_tensor(image), as_tensor(region), cover, color))
