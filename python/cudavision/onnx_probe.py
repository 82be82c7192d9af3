"""Finds out which ONNX Runtime the elements use. It need not be that of a Python package."""

import ctypes
import os
from pathlib import Path

from cudavision.card import CARD_FILE_NAME, Card


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def message(*fields: tuple[int, int | bytes]) -> bytes:
    """Protocol Buffers' encoding of numbered fields."""
    return b"".join(
        varint(8 * number) + varint(value)
        if isinstance(value, int)
        else varint(8 * number + 2) + varint(len(value)) + value
        for number, value in fields
    )


def flatten_model() -> bytes:
    """A classifier of one pixel, which needs no package to make. The numbers are onnx.proto's."""

    def floats(name: bytes, *sides: int) -> bytes:
        shape = message((1, message((2, b"batch"))), *[(1, message((1, side))) for side in sides])
        return message((1, name), (2, message((1, message((1, 1), (2, shape))))))

    node = message((1, b"in"), (2, b"out"), (4, b"Flatten"))
    graph = message((1, node), (2, b"probe"), (11, floats(b"in", 3, 1, 1)), (12, floats(b"out", 3)))
    card = Card(input_width=1, input_height=1).to_json()
    metadata = message((1, CARD_FILE_NAME.encode()), (2, card.encode()))
    return message((1, 8), (7, graph), (8, message((2, 17))), (14, metadata))


def loaded_library() -> Path | None:
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        path = Path(os.fsdecode(line.split(maxsplit=5)[-1]))
        if path.name.startswith("libonnxruntime.so") and path.is_file():
            return path
    return None


class ApiBase(ctypes.Structure):
    _fields_ = (("get_api", ctypes.c_void_p), ("get_version", ctypes.CFUNCTYPE(ctypes.c_char_p)))


def version_of(library: Path) -> str:
    get_base = ctypes.CDLL(library).OrtGetApiBase
    get_base.restype = ctypes.POINTER(ApiBase)
    return str(get_base().contents.get_version().decode())


def has_cuda_provider(library: Path) -> bool:
    return library.with_name("libonnxruntime_providers_cuda.so").exists()
