"""Lenses and maps as the kernels take them."""

import cv2
import numpy as np

from support.cameras import identity_map

COEFFICIENTS = {
    "radial-tangential": [0.6, -0.3, 0.004, -0.007, 0.05, 0.9, -0.2, 0.01],
    "equidistant": [-0.05, 0.02, -0.01, 0.003, 0, 0, 0, 0],
}


def lens(model, width, height, zoom, focal):
    """The kernel's options, and OpenCV's projection in float64.

    The camera is turned, and part of the view is empty.
    """
    side = max(width, height)
    fx, fy, cx, cy = focal * side, 1.03 * focal * side, 0.51 * width, 0.48 * height
    camera = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    rotation = cv2.Rodrigues(np.array([0.03, -0.1, 0.05]))[0]
    ray_from_pixel = np.linalg.inv(camera @ np.diag([zoom, zoom, 1]) @ rotation)
    coefficients, still = np.array(COEFFICIENTS[model]), np.zeros(3)

    def project(rays):
        if model == "equidistant":
            return cv2.fisheye.projectPoints(rays[None], still, still, camera, coefficients[:4])[0]
        return cv2.projectPoints(rays, still, still, camera, coefficients)[0]

    def source_of(x, y):
        rays = np.dstack([x, y, np.ones_like(x)]).reshape(-1, 3) @ ray_from_pixel.T
        parts = [
            project(part).reshape(-1, 2) for part in np.array_split(rays, 1 + len(rays) // 10**5)
        ]
        sources = np.where(rays[:, 2:] > 0, np.concatenate(parts), np.nan)
        return sources.T.reshape(2, *x.shape)

    options = {
        "model": model,
        "ray_from_pixel": ray_from_pixel.ravel(),
        "coefficients": coefficients,
        "intrinsics": (fx, fy, cx, cy),
    }
    return options, source_of


def partly_smooth_map(width, height):
    """It is turned and reaches past the edges, with a tear, a rough part and stray sources."""
    x, y = identity_map(width, height).transpose(2, 0, 1)
    map = np.dstack([1.2 * x + 0.1 * y - 90 + 4 * np.sin(y / 90), 1.1 * y - 0.03 * x + 2.3])
    map[:, 300:340] += 17.25
    map[40:60, 400:500] += np.random.default_rng(8).uniform(-0.01, 0.01, (20, 100, 2))
    map[100:140, 200:280] = np.nan
    for index, stray in enumerate([np.nan, np.inf, -np.inf, -1, 1e30, 20.25]):
        map[70 + index, 150 + 70 * index, index % 2] = stray
    map[170, 40] = 350, 100  # among sources that lie outside
    return map.astype(np.float32)
