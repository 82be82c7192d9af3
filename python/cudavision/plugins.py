"""Starts GStreamer, with the plugins that came with this package."""

import ctypes
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cudavision.errors import CudavisionError

if TYPE_CHECKING:
    from cudavision._pipeline import GStreamer

# A wheel has them here. `meson install` links this to them if GStreamer would not find them.
OWN_FOLDER = Path(__file__).with_name("gstreamer-1.0")
REMEDY = (
    "In a checkout, start this with ./run. Otherwise install cudavision again, where pkg-config "
    "finds the GStreamer that runs it."
)


@cache
def gstreamer() -> "GStreamer":
    """Not on import, as a worker must not start CUDA before Ray has chosen its GPU."""
    try:
        from cudavision._pipeline import GStreamer
    except ModuleNotFoundError as error:
        raise CudavisionError(f"cudavision was built without GStreamer. {REMEDY}") from error
    except ImportError as error:
        raise CudavisionError(f"GStreamer does not load ({error}). {REMEDY}") from error
    if OWN_FOLDER.is_dir():
        # GStreamer reads only the first of these two that is set.
        variable = "GST_PLUGIN_PATH" + "_1_0" * ("GST_PLUGIN_PATH_1_0" in os.environ)
        folders = [str(OWN_FOLDER.resolve()), *os.environ.get(variable, "").split(":")]
        os.environ[variable] = ":".join(dict.fromkeys(filter(None, folders)))
        point_at_onnx_runtime()
    return GStreamer()


def point_at_onnx_runtime() -> None:
    """A wheel's plugins look for it beside the package, but it may be installed elsewhere."""
    if (package := find_spec("onnxruntime")) and package.origin:
        for library in Path(package.origin).parent.glob("capi/libonnxruntime.so*"):
            os.environ.setdefault("CUDAVISION_ONNXRUNTIME", str(library))


@cache
def preload_libtorch() -> None:
    """A wheel's plugins look for it beside the package, but torch may be installed elsewhere."""
    if OWN_FOLDER.is_dir() and (torch := find_spec("torch")) and torch.origin:
        with suppress(OSError):  # the element then says what is wrong
            ctypes.CDLL(Path(torch.origin).with_name("lib") / "libtorch.so")


def plugin_path() -> str:
    """As GST_PLUGIN_PATH takes it. It asks GStreamer, so they are known to load."""
    folders = []
    for plugin in ["cudavision", "cudaclassify"]:
        if not (file := gstreamer().plugin_file(plugin)):
            raise CudavisionError(why_missing(plugin))
        folders.append(str(Path(os.fsdecode(file)).parent))
    return ":".join(dict.fromkeys(folders))


def why_missing(plugin: str) -> str:
    text = f"GStreamer has no plugin {plugin}."
    if (file := OWN_FOLDER / f"libgst{plugin}.so").exists():
        text = f"GStreamer cannot load {file}; `gst-inspect-1.0` with that file tells why."
    return f"{text} {REMEDY}"
