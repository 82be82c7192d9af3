"""The last use of PyGObject, by which sources.py has cudaurisrc hide an address's secrets."""

from typing import Any

from cudavision.plugins import gstreamer


def load_gstreamer() -> Any:
    gstreamer()
    import gi

    gi.require_version("Gst", "1.0")
    from gi.repository import Gst

    Gst.init([])
    return Gst
