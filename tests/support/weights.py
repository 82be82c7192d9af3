"""Weights for cudaconvolve, and what SciPy makes with them."""

import numpy as np
from scipy import ndimage

MODES = {"replicate": "nearest", "reflect101": "mirror"}


def seeded(height, width):
    """Of both signs and with a sum of 1, so that few results are clamped."""
    weights = np.random.default_rng([height, width]).normal(size=(height, width))
    weights *= 0.5 / np.sqrt(weights.size)
    return weights + (1 - weights.sum()) / weights.size


def inline(weights):
    """For a launch line."""
    return '"' + "; ".join(" ".join(map(repr, row)) for row in np.asarray(weights).tolist()) + '"'


def correlated(picture, weights, normalize=False, offset=0, border="replicate"):
    """Of [H,W,C] with white at 1, in float64 and not clamped. A fourth channel is kept."""
    weights = np.asarray(weights, np.float64) / (np.sum(weights) if normalize else 1)
    result = picture.astype(np.float64)
    colors = ndimage.correlate(result[..., :3], weights[..., None], mode=MODES[border])
    result[..., :3] = colors + offset
    return result
