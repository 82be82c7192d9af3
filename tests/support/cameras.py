"""Calibrations, the files that hold them, and the maps that OpenCV makes of them."""

import json
from dataclasses import dataclass, replace

import cv2
import numpy as np


def pinhole(fx, fy, cx, cy):
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)


def identity_map(width, height):
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float64)


@dataclass(frozen=True)
class Camera:
    size: tuple
    model: str
    matrix: np.ndarray
    coefficients: np.ndarray
    rectification: np.ndarray | None = None
    projection: np.ndarray | None = None

    @property
    def unrectified(self):
        return replace(self, rectification=None, projection=None)

    @property
    def rotation(self):
        return np.eye(3) if self.rectification is None else self.rectification

    @property
    def view(self):
        return self.matrix if self.projection is None else self.projection[:, :3]

    def balanced(self, balance):
        """cv2.getOptimalNewCameraMatrix knows of no rectification."""
        lens = self.matrix, self.coefficients, self.size
        if self.model == "equidistant":
            estimate = cv2.fisheye.estimateNewCameraMatrixForUndistortRectify
            return replace(self, projection=estimate(*lens, self.rotation, balance=balance))
        assert self.rectification is None
        return replace(self, projection=cv2.getOptimalNewCameraMatrix(*lens, balance)[0])

    def source_of(self, x, y):
        """In float64, which OpenCV's projection of points has and its maps lack."""
        rays = np.dstack([x, y, np.ones_like(x)]).reshape(-1, 1, 3)
        rays = rays @ np.linalg.inv(self.view @ self.rotation).T
        project = (cv2.fisheye if self.model == "equidistant" else cv2).projectPoints
        points = project(rays, np.zeros(3), np.zeros(3), self.matrix, self.coefficients)[0]
        return points.reshape(-1, 2).T.reshape(2, *x.shape)

    def exact_map(self):
        return np.dstack(self.source_of(*identity_map(*self.size).transpose(2, 0, 1)))

    def opencv_map(self):
        make = (cv2.fisheye if self.model == "equidistant" else cv2).initUndistortRectifyMap
        lens = self.matrix, self.coefficients, self.rotation, self.view
        return np.dstack(make(*lens, self.size, cv2.CV_32FC1))

    def fields(self):
        """Under the keys of a ROS file."""
        fields = {
            "image_width": self.size[0],
            "image_height": self.size[1],
            "camera_matrix": self.matrix,
            "distortion_model": self.model,
            "distortion_coefficients": self.coefficients[None],
            "rectification_matrix": self.rectification,
            "projection_matrix": self.projection,
        }
        return {key: value for key, value in fields.items() if value is not None}

    def save(self, path):
        path.write_text(ros_yaml(self.fields()))
        return path


def ros_yaml(fields):
    def written(value):
        if not isinstance(value, np.ndarray):
            return f" {value!r}" if ": " in str(value) else f" {value}"
        rows, columns = value.shape
        return f"\n  rows: {rows}\n  cols: {columns}\n  data: {value.ravel().tolist()}"

    return "".join(f"{key}:{written(value)}\n" for key, value in fields.items())


def ros_message(fields):
    keys = {
        "image_width": "width",
        "image_height": "height",
        "camera_matrix": "K",
        "distortion_coefficients": "D",
        "rectification_matrix": "R",
        "projection_matrix": "P",
    }
    message = {keys.get(key, key): value for key, value in fields.items()}
    return json.dumps(message, indent=2, default=lambda matrix: matrix.ravel().tolist())


def ros_ini(fields, name="narrow_stereo/left"):
    def entries(*keys):
        for key in filter(fields.__contains__, keys):
            words = key.split("_")
            yield "camera matrix" if "camera" in words else words[words[0] == "image"]
            yield from (" ".join(map(str, row)) for row in np.atleast_2d(fields[key]).tolist())
            yield ""

    size = entries("image_width", "image_height")
    lens = entries(
        "camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"
    )
    return "\n".join(["# oST version 5.0 parameters", "", "[image]", *size, f"[{name}]", *lens])


def file_storage(fields, suffix):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.writeComment('a 5" board')
    for key, value in fields.items():
        storage.write(key, value)
    return storage.releaseAndGetString()


def kalibr(*cameras):
    return "".join(
        f"cam{index}:\n"
        "  T_cam_imu:\n  - [1, 0, 0, 0]\n  - [0, 1, 0, 0]\n  - [0, 0, 1, 0]\n  - [0, 0, 0, 1]\n"
        "  camera_model: pinhole\n"
        f"  intrinsics: {camera.matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()}\n"
        f"  distortion_model: {'equidistant' if camera.model == 'equidistant' else 'radtan'}\n"
        f"  distortion_coeffs: {camera.coefficients[:4].tolist()}\n"
        f"  resolution: {list(camera.size)}\n"
        for index, camera in enumerate(cameras)
    )


BARREL = Camera(
    (96, 72),
    "plumb_bob",
    pinhole(71.3, 69.8, 46.2, 36.9),
    np.array([-0.31, 0.11, 0.004, -0.003, -0.012]),
    cv2.Rodrigues(np.array([0.02, -0.03, 0.05]))[0],
    np.column_stack([pinhole(55.1, 56.7, 49.4, 34.3), [-6.5, 0, 0]]),
)
RATIONAL = replace(
    BARREL,
    model="rational_polynomial",
    coefficients=np.array([2.1, 0.6, -0.002, 0.001, 0.02, 2.45, 1.2, 0.13]),
)
FISHEYE = replace(BARREL, model="equidistant", coefficients=np.array([-0.04, 0.03, -0.02, 0.006]))
