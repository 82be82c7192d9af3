"""Finds the GStreamer plugins that came with this package."""

import os
import re
from pathlib import Path

import torch

from cudavision.errors import CudavisionError
from cudavision.launch import inspect

# A wheel has them here. `meson install` links this to them if GStreamer would not find them.
OWN_FOLDER = Path(__file__).with_name("gstreamer-1.0")
REMEDY = (
    "In a checkout, start this with ./run. Otherwise install cudavision again, where pkg-config "
    "finds the GStreamer that runs it."
)


def put_first(variable: str, folder: Path) -> None:
    others = [each for each in os.environ.get(variable, "").split(":") if each]
    os.environ[variable] = ":".join(dict.fromkeys([str(folder), *others]))


def use_own_plugins() -> None:
    """For this process, if it has not started GStreamer yet, and for its children."""
    if OWN_FOLDER.is_dir():
        # GStreamer reads only the first of these two that is set.
        is_versioned = "GST_PLUGIN_PATH_1_0" in os.environ
        put_first("GST_PLUGIN_PATH" + "_1_0" * is_versioned, OWN_FOLDER.resolve())
        # A wheel's plugins look for libtorch beside the package, but torch may be elsewhere.
        put_first("LD_LIBRARY_PATH", Path(torch.__file__).with_name("lib"))


def plugin_path() -> str:
    """As GST_PLUGIN_PATH takes it. It asks GStreamer, so they are known to load."""
    folders = []
    for plugin in ["cudavision", "cudaclassify"]:
        file = re.search(r"^ +Filename +(.*)", inspect(plugin), re.MULTILINE)
        if not file:
            raise CudavisionError(why_missing(plugin))
        folders.append(str(Path(file[1]).parent))
    return ":".join(dict.fromkeys(folders))


def why_missing(plugin: str) -> str:
    text = f"GStreamer has no plugin {plugin}."
    if (file := OWN_FOLDER / f"libgst{plugin}.so").exists():
        text = f"GStreamer cannot load {file}; `gst-inspect-1.0` with that file tells why."
    return f"{text} {REMEDY}"
