import ctypes
import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["CUDAVISION_BUILD"])
ON_STAND_IN = hasattr(ctypes.CDLL(None), "stand_in_fail")
IS_SANITIZED = hasattr(ctypes.CDLL(None), "__asan_init")
# Hides any GPU from a child process.
WITHOUT_GPU = {"CUDA_VISIBLE_DEVICES": "", "LD_PRELOAD": ""}
