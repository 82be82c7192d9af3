"""The operations of kernels/cases.cpp, with the same settings, for PyTorch and OpenCV."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from skimage import data as photos

import harness
from support import reference
from support.cameras import Camera, identity_map, pinhole
from support.cases import run_kernel
from support.frames import Frame

FORMATS = ["GRAY8", "NV12", "P010_10LE", "RGBA"]
SIZES = [(1920, 1080), (3840, 2160)]
PHOTO = photos.astronaut()
MEAN, STD, CROP_FRACTION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 0.95


def photo_frame(format, width, height):
    yuv = cv2.cvtColor(PHOTO, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]].astype(np.uint16)
    planes = {
        "GRAY8": [yuv[..., :1]],
        "NV12": [yuv[..., :1], yuv[::2, ::2, 1:]],
        "P010_10LE": [4 * yuv[..., :1], 4 * yuv[::2, ::2, 1:]],
        "RGBA": [cv2.cvtColor(PHOTO, cv2.COLOR_RGB2RGBA)],
    }[format]
    tiled = [
        np.tile(plane, (8, 8, 1))[: height >> index, : width >> index]
        for index, plane in enumerate(planes)
    ]
    return Frame.of(format, tiled, "tight")


@functools.cache
def lens_map(width, height):
    matrix = pinhole(0.7 * width, 0.7 * width, width / 2, height / 2)
    coefficients = np.array([-0.28, 0.07, 0.001, -0.0005, 0])
    return Camera((width, height), "plumb_bob", matrix, coefficients).opencv_map()


@functools.cache
def ball_map(width, height):
    centre = np.array([width, height]) / 2
    offsets = identity_map(width, height) - centre
    reach = np.minimum(np.linalg.norm(offsets, axis=2, keepdims=True) / (height / 2), 1)
    return (centre + offsets / (1 + 1.5 * np.cos(reach * np.pi / 2))).astype(np.float32)


@functools.cache
def ellipse(width, height):
    places = (identity_map(width, height) + 0.5) / [width, height] - 0.5
    return (np.linalg.norm(places, axis=2) < 0.5) * np.uint8(255)


def seeded_weights(side):
    modulus = 2**31 - 1  # of std::minstd_rand
    random = np.array([pow(48271, 1 + index, modulus) for index in range(side * side)])
    weights = (2 * random.reshape(side, side) / modulus - 1) / side
    return weights + (1 - weights.sum()) / weights.size


def gaussian_matrix(sigma, size):
    curve = cv2.getGaussianKernel(size, sigma)
    return curve * curve.T


def faces(width, height):
    return [(index * (width // 8), height // 6, height // 6, height // 6) for index in range(8)]


@dataclass(frozen=True)
class Case:
    """`form` names a method of the peers, and `settings` gives its arguments for a size."""

    form: str
    settings: object = lambda width, height: {}

    def our_result(self, frame):
        """In levels."""
        settings = self.settings(frame.width, frame.height)
        if self.form == "classifier_input":
            tensor = np.empty((3, 224, 224), np.float32)
            options = {"crop_fraction": CROP_FRACTION, "interpolation": "bicubic"}
            harness.preprocess([frame], tensor, 0, False, **options)
            return [tensor]
        kernel, fixed = {
            "clahe": ("histeq", {"method": "clahe"}),
            "fill": ("mask", {}),
            "pixelate": ("mask", {"cover": "inside", "mode": "pixelate"}),
        }.get(self.form, (self.form, {}))
        return run_kernel(kernel, frame, False, **fixed, **settings).planes


CASES = {
    "Gaussian, 5 taps": Case("gaussian", lambda *_: {"sigma": 1, "size": 5}),
    "Gaussian, 13 taps": Case("gaussian", lambda *_: {"sigma": 2, "size": 13}),
    "Gaussian, 65 taps": Case("gaussian", lambda *_: {"sigma": 10, "size": 65}),
    "Gaussian, 151 taps": Case("gaussian", lambda *_: {"sigma": 25, "size": 151}),
    **{
        f"Convolution, {side}x{side}": Case(
            "convolve", lambda *_, side=side: {"weights": seeded_weights(side)}
        )
        for side in (3, 5, 15, 65)
    },
    "Convolution, 65x65 Gaussian": Case(
        "convolve", lambda *_: {"weights": gaussian_matrix(10, 65)}
    ),
    "Sobel": Case("sobel"),
    "Equalise": Case("histeq"),
    "CLAHE": Case("clahe"),
    "Grey": Case("gray"),
    "Mask, fill": Case("fill", lambda *size: {"region": ellipse(*size)}),
    "Mask, pixelate": Case("pixelate", lambda *size: {"boxes": faces(*size)}),
    "Zoom ball": Case("remap", lambda *size: {"map": ball_map(*size)}),
    "Remap, lens": Case("remap", lambda *size: {"map": lens_map(*size)}),
    "Remap, map": Case("remap", lambda *size: {"map": lens_map(*size)}),
    "Classifier input": Case("classifier_input"),
}


class Peer:
    """Each form returns the ways to compute it: functions from planes to planes.

    Maps and masks are made beforehand, and are not timed.
    """

    def __init__(self, frame):
        self.frame = frame
        self.is_rgb = frame.is_rgb
        self.white = frame.max_level
        self.neutral = reference.neutral(frame)
        self.steps = [1, 2][: len(frame.planes)]

    def plane_maps(self, map):
        if len(self.steps) == 1:
            return [map]
        return [map, cv2.resize(map, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) / 2 - 0.25]

    def plane_weights(self, weights):
        """For chroma, each weight is shared among the samples that it falls on from four pixels."""
        radius = len(weights) // 2
        reach = (radius + 1) // 2
        shares = sum(
            np.eye(2 * reach + 1)[reach + (np.arange(-radius, radius + 1) + pixel) // 2] / 2
            for pixel in (0, 1)
        )
        return [np.float32(each) for each in (weights, shares.T @ weights @ shares)][
            : len(self.steps)
        ]

    def crop(self):
        """The rows and columns that the classifier sees."""
        frame, shorter = self.frame, int(224 / CROP_FRACTION)
        sides = [(frame.height, shorter), (frame.width, shorter * frame.width // frame.height)]
        return [
            slice(*(round((round((resized - 224) / 2) + end) * side / resized) for end in (0, 224)))
            for side, resized in sides
        ]
