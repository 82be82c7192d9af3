"""Registers torch.ops.cudavision: the schemas, the compiled kernels, fake ones and gradients."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

import torch
from torch import Tensor

import cudavision
from cudavision import gradients
from cudavision._readers import DEFAULTS
from cudavision.errors import OLD_CPP_LIBRARY, CudavisionError

KERNELS_FILE = "cudavision-ops.so"
BUILD_FILE = "built-against.json"


def options(filter: str, *names: str) -> str:
    """As a schema declares them. Without names, all of the filter's."""
    defaults = DEFAULTS[filter]
    return ", ".join(
        f"{type(defaults[name]).__name__} {name}={defaults[name]!r}" for name in names or defaults
    )


ARGUMENTS = {
    "gray": "Tensor image",
    "gaussian": f"Tensor image, {options('gaussian')}",
    "convolve": f"Tensor image, Tensor kernel, {options('convolve')}",
    "sobel": f"Tensor image, {options('sobel')}",
    "histeq": "Tensor image",
    "clahe": f"Tensor image, {options('histeq', 'clip_limit', 'tiles')}",
    "zoom_ball": f"Tensor image, {options('zoom_ball')}",
    "remap": f"Tensor image, Tensor map, {options('remap')}",
    "mask": f"Tensor image, Tensor region, {options('mask', 'cover')}, float[] color=[0., 0., 0.]",
    "resize": "Tensor[] images, int width, int height, str resize='crop', "
    "float crop_fraction=1., str interpolation='bilinear'",
    "filter_and_normalize": "Tensor image, str filters, float[] mean, float[] std",
}

library = torch.library.Library("cudavision", "DEF")
operations = torch.ops.cudavision


def fake_filtered(image: Tensor, further: object = None, *_: object) -> Tensor:
    """Channels that are interleaved stay so, and all else becomes contiguous."""
    if isinstance(further, Tensor) and further.device != image.device:
        raise ValueError(f"Expected all on {image.device}, but one tensor is on {further.device}.")
    if image.dim() >= 3 and image.stride(-3) == 1 and 1 < image.size(-3) == image.stride(-1):
        return image.new_empty(image.movedim(-3, -1).shape).movedim(-1, -3)
    return image.new_empty(image.shape)


def fake_convolved(image: Tensor, kernel: Tensor, *_: object) -> Tensor:
    """The kernel is read on the host, so any device will do that has its values."""
    return fake_filtered(image, kernel if kernel.device.type == "meta" else None)


def fake_resized(images: Sequence[Tensor], width: int, height: int, *_: object) -> Tensor:
    count = sum(image.size(0) if image.dim() == 4 else 1 for image in images)
    return images[0].new_empty((count, 3, height, width), dtype=torch.float32)


def fake_normalized(image: Tensor, *_: object) -> Tensor:
    return image.new_empty(image.shape)


def load_kernels() -> str | None:
    """Returns why they do not load and what helps, which matters only to a caller of one."""
    rebuild = (
        f"Build it against the installed PyTorch, {torch.__version__}: give pip "
        "--force-reinstall --no-deps --no-cache-dir."
    )
    for folder in cudavision.__path__:
        if (path := Path(folder, KERNELS_FILE)).exists():
            # With another release they could crash as they load, or load and be wrong.
            release = json.loads(path.with_name(BUILD_FILE).read_text())["torch"]
            if not torch.__version__.startswith(f"{release}."):
                return f"cudavision was built against PyTorch {release}. {rebuild}"
            try:
                torch.ops.load_library(path)
            except OSError as error:
                cause = str(error.__cause__ or error)
                remedy = OLD_CPP_LIBRARY if "libstdc++" in cause else rebuild
                return f"{path} does not load ({cause}). {remedy}"
            return None
    return f"{KERNELS_FILE} was not built. {rebuild}"


def register() -> None:
    fakes: dict[str, Callable[..., Tensor]] = {
        "convolve": fake_convolved,
        "resize": fake_resized,
        "filter_and_normalize": fake_normalized,
    }
    problem = load_kernels()

    def refuse(*_: object, **__: object) -> NoReturn:
        raise CudavisionError(problem)

    for name, arguments in ARGUMENTS.items():
        tags = [torch.Tag.pt2_compliant_tag]
        if name == "convolve":  # which plans its work on the host
            tags.append(torch.Tag.cudagraph_unsafe)
        library.define(f"{name}({arguments}) -> Tensor", tags=tags)
        full_name = f"cudavision::{name}"
        torch.library.register_fake(full_name, fakes.get(name, fake_filtered), lib=library)
        if name != "resize":  # which takes only integers
            torch.library.register_autograd(
                full_name, gradients.backward_of(name), setup_context=gradients.keep, lib=library
            )
            for device in ["cpu", "cuda"]:
                torch.library.register_autocast(full_name, device, torch.float32, lib=library)
        if problem:
            torch.library.impl(full_name, ["cpu", "cuda"], refuse, lib=library)


register()
