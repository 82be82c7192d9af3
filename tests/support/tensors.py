"""The PyTorch operations' cases, and the ways between tensors and Frames."""

import numpy as np
import pytest
import torch

import cudavision
from support import reference
from support.cameras import identity_map
from support.frames import Frame

each_torch_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)]
)
CASES = [
    ("gray", {}),
    ("gaussian", {}),
    ("gaussian", {"sigma": 1, "size": 5, "border": "reflect101"}),
    ("gaussian", {"sigma": 14, "border": "reflect101"}),
    ("sobel", {"scale": 0.2}),
    ("sobel", {"output": "x"}),
    ("sobel", {"output": "y", "scale": 0.1}),
    ("histeq", {}),
    ("clahe", {}),
    ("clahe", {"clip_limit": 0, "tiles": 3}),
    ("zoom_ball", {"center_x": 0.41}),
    ("zoom_ball", {"zoom": 0.4, "radius": 2.5, "center_x": 0.97, "center_y": -0.1}),
    ("zoom_ball", {"zoom": 4, "center_x": 0.31, "center_y": 0.47, "interpolation": "nearest"}),
    ("remap", {}),
    ("remap", {"interpolation": "nearest"}),
    ("mask", {}),
    ("mask", {"cover": "inside", "color": (1, 0.4, 0.2)}),
]


def for_cases(cases):
    ids = ["-".join(map(str, [name, *options.values()])) for name, options in cases]
    return pytest.mark.parametrize(("name", "options"), cases, ids=ids)


each_case = for_cases(CASES)
# test_convolve_op.py has convolve's own cases.
each_operation = for_cases([*dict(CASES).items(), ("convolve", {"border": "reflect101"})])


def further_input(name, height, width):
    """As keyword arguments, in NumPy."""
    if name == "remap":
        pixel = identity_map(width, height)
        return {"map": (1.1 * pixel - 1.93 + np.sin(pixel[..., ::-1] / 5)).astype(np.float32)}
    if name == "mask":
        waves = 128 + 200 * np.sin(np.indices((height, width)).sum(axis=0) / 7)
        return {"region": waves.clip(0, 255).astype(np.uint8)}
    if name == "convolve":
        return {"kernel": np.float32([[1, 0, -2], [3, 8, 2]]) / 16}
    return {}


def arguments_for(name, image, options):
    further = further_input(name, *image.shape[-2:])
    return {
        key: torch.from_numpy(value).to(image.device) for key, value in further.items()
    } | options


def apply(name, image, options):
    return getattr(cudavision, name)(image, **arguments_for(name, image, options))


def defined(name, frame, options):
    """In float64, as [C,H,W] of levels."""
    options = further_input(name, frame.height, frame.width) | options
    if name == "clahe":
        name, options = "histeq", {"method": "clahe", **options}
    return np.dstack(getattr(reference, name.replace("_", ""))(frame, **options)).transpose(2, 0, 1)


def tensor_of(frame, device="cpu"):
    """With its channels interleaved if the frame's are."""
    if len(frame.planes) > 1:
        return torch.from_numpy(np.stack(frame.planes)[..., 0]).to(device)
    return torch.from_numpy(frame.planes[0].copy()).to(device).permute(2, 0, 1)


def noise(shape, dtype, device, seed=0):
    *batch, channels, height, width = shape
    format = {1: "GRAY8", 3: "RGB", 4: "RGBA"}[channels]
    frames = [
        tensor_of(Frame.noise(format, width, height, seed=seed + index)) // (index + 1)
        for index in range(batch[0] if batch else 1)
    ]
    levels = torch.stack(frames).reshape(shape).clone(memory_format=torch.contiguous_format)
    return (levels if dtype == torch.uint8 else (levels / 255).to(dtype)).to(device)
