"""A user's `pixel` function on tensors, as cudakernel runs it on video."""

import os
from contextlib import nullcontext

import torch
from torch import Tensor

from cudavision._user_kernel import Program, Source, read_source
from cudavision.arrays import Array, as_tensor

MOST_SIDE, MOST_FRAMES_A_LAUNCH, MOST_PITCH = 16384, 65535, 2**31 - 1
LARGEST_FLOAT = torch.finfo(torch.float32).max

# The GPU may still be running a program whose Kernel is gone, so none is ever unloaded.
gpu_programs: dict[tuple[str, str, int, int], Program] = {}


def check_image(image: Tensor) -> None:
    if image.dtype not in (torch.uint8, torch.float16, torch.float32):
        raise TypeError(
            f"Expected an image of uint8, float16 or float32, but got {image.dtype}. "
            "Convert it, as with image.float()."
        )
    shape = list(image.shape)
    if image.dim() not in (3, 4) or shape[-3] not in (1, 3, 4):
        raise ValueError(
            f"Expected an image of [C,H,W] or [N,C,H,W] with 1, 3 or 4 channels, but got {shape}. "
            "If its channels come last, pass image.movedim(-1, -3)."
        )
    if not all(1 <= side <= MOST_SIDE for side in shape[-2:]):
        raise ValueError(f"Expected a height and a width from 1 to {MOST_SIDE}, but got {shape}.")
    if image.device.type not in ("cpu", "cuda"):
        raise ValueError(f"Expected an image on the CPU or a CUDA GPU, but got {image.device}.")
    if image.requires_grad and torch.is_grad_enabled():
        raise ValueError("A kernel has no gradient. Pass image.detach(), or use torch.no_grad().")


def is_interleaved(batch: Tensor) -> bool:
    return batch.size(1) > 1 and batch.stride(1) == 1 and batch.stride(3) == batch.size(1)


def empty_like(batch: Tensor, interleaved: bool) -> Tensor:
    if interleaved:
        return batch.new_empty(batch.movedim(1, -1).shape).movedim(-1, 1)
    return batch.new_empty(batch.shape)


def in_a_video_format(batch: Tensor) -> tuple[Tensor, str]:
    """It is copied only if it has gaps within its rows, or four planes."""
    channels = batch.size(1)
    interleaved = is_interleaved(batch) or channels == 4
    fits = is_interleaved(batch) if interleaved else batch.stride(3) == 1
    if not fits or batch.stride(2) * batch.element_size() > MOST_PITCH:
        batch = empty_like(batch, interleaved).copy_(batch)
    return batch, {1: "GRAY8", 3: "RGB" if interleaved else "RGBP", 4: "RGBA"}[channels]


def planes_of(batch: Tensor) -> list[tuple[int, int, int]]:
    frame, channel, row, _ = (step * batch.element_size() for step in batch.stride())
    return [(batch.data_ptr() + index * channel, row, frame) for index in range(batch.size(1))]


class Kernel:
    """What `kernel` returns. It compiles once for each type, layout and device that it is given."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._cpu_programs: dict[tuple[str, int], Program] = {}

    @property
    def params(self) -> tuple[str, ...]:
        """The names of its PARAMs."""
        return tuple(self._source.params)

    def __reduce__(self) -> tuple[object, tuple[str]]:
        """For a DataLoader's workers."""
        return kernel, (self._source.text,)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __call__(self, image: Array, /, time: float = 0.0, **params: float) -> Tensor:
        """The result has the image's shape, type and device. `time` is the kernel's in.time."""
        image = as_tensor(image)
        check_image(image)
        values = {name: float(value) for name, value in params.items()}
        self._source.check_names(values)
        for name, value in {**values, "time": time}.items():
            if not abs(value) <= LARGEST_FLOAT:
                raise ValueError(f"{name} is {value}, which is not a finite float32.")
        if "time" in self.params:
            values["time"] = time

        given = image.resolve_neg().detach()
        given = given if given.dim() == 4 else given[None]
        batch, format = in_a_video_format(given)
        result = empty_like(batch, format in ("RGB", "RGBA"))
        with torch.cuda.device(batch.device) if batch.is_cuda else nullcontext():
            program = self._program(batch, format)
            stream = torch.cuda.current_stream().cuda_stream if batch.is_cuda else 0
            for first in range(0, len(batch), MOST_FRAMES_A_LAUNCH):
                source, target = (
                    whole[first : first + MOST_FRAMES_A_LAUNCH] for whole in (batch, result)
                )
                size = len(source), source.size(2), source.size(3)
                program.run(size, planes_of(source), planes_of(target), values, time, stream)
        result = result if is_interleaved(given) else result.contiguous()
        return result if image.dim() == 4 else result[0]

    def _program(self, batch: Tensor, format: str) -> Program:
        layout = format, batch.element_size()
        if not batch.is_cuda:
            if layout not in self._cpu_programs:
                self._cpu_programs[layout] = Program(self._source, *layout, None)
            return self._cpu_programs[layout]
        major, minor = torch.cuda.get_device_capability(batch.device)
        key = self._source.text, *layout, 10 * major + minor
        if key not in gpu_programs:
            # Of two threads' programs, the one that is dropped has not been run.
            gpu_programs.setdefault(key, Program(self._source, *key[1:]))
        return gpu_programs[key]


def kernel(source: str | os.PathLike[str]) -> Kernel:
    """The function for tensors that runs a kernel, which is given as its text or as a Path.

    A kernel is code, and must be trusted as code is.
    """
    if isinstance(source, os.PathLike):
        return Kernel(read_source(os.fsencode(source)))
    if not isinstance(source, str):
        raise TypeError(f"Expected a kernel's text or a Path, but got {type(source).__name__}.")
    if "(" not in source and source.endswith((".cu", ".cpp", ".h", ".txt")):
        raise ValueError(f"Expected a kernel's text. For the file, pass pathlib.Path({source!r}).")
    return Kernel(Source("source", source))
