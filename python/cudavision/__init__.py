"""`watch`, which loops over a video's results, and cudavision's kernels as PyTorch operations.

Importing both this and torch, in either order, registers torch.ops.cudavision. Nothing here imports
torch, which takes seconds and which several commands do not need.
"""

import pkgutil
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

import wrapt

from cudavision.errors import OLD_CPP_LIBRARY, CudavisionError

# In a checkout, the compiled part of the package is in the build folder.
__path__ = pkgutil.extend_path(__path__, __name__)

try:  # before NumPy, PyTorch or Ray can load the system's C++ library, which may be too old
    import_module("cudavision._readers")
except ImportError as error:
    if "libstdc++" in str(error):
        error.add_note(OLD_CPP_LIBRARY)
    raise

if TYPE_CHECKING:
    from cudavision.frames import Box, Class, Event, Frame, Object, Zone
    from cudavision.functional import (
        clahe,
        convolve,
        gaussian,
        gray,
        histeq,
        mask,
        remap,
        sobel,
        zoom_ball,
    )
    from cudavision.model_input import ModelInput
    from cudavision.playing import PipelineWarning
    from cudavision.user_kernel import kernel
    from cudavision.watching import Watch, watch

__all__ = [
    "Box",
    "Class",
    "CudavisionError",
    "Event",
    "Frame",
    "ModelInput",
    "Object",
    "PipelineWarning",
    "Watch",
    "Zone",
    "clahe",
    "convolve",
    "gaussian",
    "gray",
    "histeq",
    "kernel",
    "mask",
    "remap",
    "sobel",
    "watch",
    "zoom_ball",
]
# The modules of those that are not in functional.py.
_HOMES = {
    "ModelInput": "model_input",
    "PipelineWarning": "playing",
    "kernel": "user_kernel",
    **dict.fromkeys(["Box", "Class", "Event", "Frame", "Object", "Zone"], "frames"),
    **dict.fromkeys(["Watch", "watch"], "watching"),
}


def __getattr__(name: str) -> object:
    if name in __all__:
        home = _HOMES.get(name, "functional")
        return globals().setdefault(name, getattr(import_module(f"{__name__}.{home}"), name))
    if name.isidentifier() and not name.startswith("_") and find_spec(f"{__name__}.{name}"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def _register_operations(_torch: object) -> None:
    # If this module is what imports torch, it is only half made, and ops.py needs all of it.
    sys.modules.pop("cudavision.gradients", None)
    import_module("cudavision.ops")


wrapt.register_post_import_hook(_register_operations, "torch")
