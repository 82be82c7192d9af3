"""Takes the frames of a camera or a file as torch tensors, without a copy.

    python frames_as_tensors.py URI

On a GPU, the tensors are the pipeline's own CUDA memory. Elsewhere they are its system memory.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import gi
import numpy as np
import torch

gi.require_version("Gst", "1.0")
gi.require_version("GstVideo", "1.0")
from gi.repository import Gst, GstVideo  # noqa: E402

MAP_READ, MAP_CUDA = 1, 1 << 17
RGB = "video/x-raw(memory:CUDAMemory),format=RGB; video/x-raw,format=RGB"


class MapInfo(ctypes.Structure):
    _fields_ = (
        ("memory", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("data", ctypes.c_void_p),
        ("sizes_and_private", ctypes.c_void_p * 10),
    )


# PyGObject's own map() would copy the frame into a bytes object.
core = ctypes.CDLL("libgstreamer-1.0.so.0")
cuda = ctypes.CDLL("libgstcuda-1.0.so.0")


@contextmanager
def tensor_of(sample: Any) -> Iterator[torch.Tensor]:
    """[H,W,3], to be read only, and only inside the block: afterwards the memory is used again."""
    buffer, caps = sample.get_buffer(), sample.get_caps()
    on_gpu = caps.get_features(0).contains("memory:CUDAMemory")
    # A CUDA frame's rows are longer than its caps tell.
    layout = GstVideo.buffer_get_video_meta(buffer) or GstVideo.VideoInfo.new_from_caps(caps)
    address, mapped = ctypes.c_void_p(hash(buffer)), MapInfo()
    if not core.gst_buffer_map(address, ctypes.byref(mapped), MAP_READ | on_gpu * MAP_CUDA):
        raise MemoryError("The frame cannot be mapped.")
    try:
        array = {
            "version": 3,
            "typestr": "|u1",
            "data": (mapped.data + layout.offset[0], False),
            "shape": (layout.height, layout.width, 3),
            "strides": (layout.stride[0], 3, 1),
        }
        if on_gpu:
            # The kernel that writes it may still be running.
            cuda.gst_cuda_memory_sync(ctypes.c_void_p(mapped.memory))
            yield torch.as_tensor(SimpleNamespace(__cuda_array_interface__=array))
            torch.cuda.current_stream().synchronize()
        else:
            yield torch.from_numpy(np.asarray(SimpleNamespace(__array_interface__=array)))
    finally:
        core.gst_buffer_unmap(address, ctypes.byref(mapped))


def samples_from(uri: str) -> Iterator[Any]:
    Gst.init([])
    pipeline = Gst.parse_launch(
        "cudaurisrc name=source ! appsink name=sink max-buffers=2 sync=false"
    )
    sink, bus = pipeline.get_by_name("sink"), pipeline.get_bus()
    sink.set_property("caps", Gst.Caps.from_string(RGB))
    pipeline.get_by_name("source").set_property("uri", uri)
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while not (error := bus.pop_filtered(Gst.MessageType.ERROR)):
            if sample := sink.emit("try-pull-sample", Gst.SECOND // 10):
                yield sample
            elif sink.get_property("eos") and not bus.have_pending():
                return
        sys.exit(error.parse_error()[0].message)
    finally:
        pipeline.set_state(Gst.State.NULL)


def main(uri: str) -> None:
    for sample in samples_from(uri):
        with tensor_of(sample) as frame:
            red, green, blue = frame.mean((0, 1), dtype=torch.float32).tolist()
            print(f"{list(frame.shape)} on {frame.device}: RGB {red:.0f} {green:.0f} {blue:.0f}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
