"""cudavision's kernels as PyTorch operations. Importing it registers torch.ops.cudavision."""

import pkgutil

# In a checkout, the compiled part of the package is in the build folder.
__path__ = pkgutil.extend_path(__path__, __name__)

from cudavision.functional import clahe, gaussian, gray, histeq, mask, remap, sobel, zoom_ball
from cudavision.model_input import ModelInput

__all__ = [
    "ModelInput",
    "clahe",
    "gaussian",
    "gray",
    "histeq",
    "mask",
    "remap",
    "sobel",
    "zoom_ball",
]
