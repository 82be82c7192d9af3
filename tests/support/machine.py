import ctypes
import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["CUDAVISION_BUILD"])
ON_STAND_IN = hasattr(ctypes.CDLL(None), "stand_in_fail")
IS_SANITIZED = hasattr(ctypes.CDLL(None), "__asan_init")
# The sanitizer's libraries must come before any other.
SANITIZER = " ".join(
    name for name in os.environ.get("LD_PRELOAD", "").split() if "stand-in" not in name
)
# For a child process.
WITHOUT_GPU = {"CUDA_VISIBLE_DEVICES": "", "LD_PRELOAD": SANITIZER}
STAND_INS = [f"{BUILD}/tests/harness/stand-in-{name}.preload" for name in ["driver", "nvjpeg"]]
WITH_STAND_IN = {"LD_PRELOAD": " ".join([SANITIZER, *STAND_INS])}


def current_context():
    """This thread's CUDA context, on a real GPU."""
    context = ctypes.c_void_p()
    ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
    return context.value
