"""GStreamer in this process, by PyGObject."""

from functools import cache
from typing import Any

from cudavision.errors import CudavisionError, first_line
from cudavision.plugins import use_own_plugins, why_missing


@cache
def load_gstreamer() -> Any:
    """Not on import, as a worker must not start CUDA before Ray has chosen its GPU."""
    use_own_plugins()
    try:
        import gi

        gi.require_version("Gst", "1.0")
        from gi.repository import Gst
    except (ImportError, ValueError) as error:
        raise CudavisionError(
            f"Python cannot use GStreamer ({first_line(error)}). Install PyGObject, and "
            "GStreamer's typelib (gir1.2-gstreamer-1.0 on Ubuntu)."
        ) from error
    Gst.init([])
    for plugin, element in {"cudavision": "cudaurisrc", "cudaclassify": "cudaclassify"}.items():
        if not Gst.ElementFactory.find(element):
            raise CudavisionError(why_missing(plugin))
    return Gst
