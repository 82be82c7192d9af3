"""Other libraries' arrays as tensors, without a copy."""

from typing import Any, Protocol

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack


class DLPackArray(Protocol):
    def __dlpack_device__(self) -> Any: ...


class CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


Array = Tensor | DLPackArray | CudaArray

# In __cuda_array_interface__. Any other number is a stream's handle.
LEGACY_DEFAULT_STREAM = 1


def as_tensor(array: Array) -> Tensor:
    if isinstance(array, Tensor):
        return array
    interface = getattr(array, "__cuda_array_interface__", None) or {}
    # PyTorch would end the process.
    if any(step < 0 for step in interface.get("strides") or getattr(array, "strides", None) or ()):
        raise ValueError(
            "Expected an array without negative strides, which a flip such as [::-1] gives. "
            "Pass array.copy()."
        )
    if hasattr(array, "__dlpack__"):
        return from_dlpack(array)
    if not interface:
        raise TypeError(
            "Expected a tensor, or an array with __dlpack__ or __cuda_array_interface__, but got "
            f"{type(array).__name__}."
        )
    tensor = torch.as_tensor(array)
    if handle := interface.get("stream"):
        producer = (
            torch.cuda.default_stream(tensor.device)
            if handle == LEGACY_DEFAULT_STREAM
            else torch.cuda.ExternalStream(handle, tensor.device)
        )
        torch.cuda.current_stream(tensor.device).wait_stream(producer)
    return tensor
