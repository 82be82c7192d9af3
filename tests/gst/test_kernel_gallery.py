"""Each kernel of examples/kernels/ through cudakernel, against another's implementation."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from support.cases import assert_within_one_level
from support.frames import Frame
from support.pipelines import CPU, SECOND, Pipeline, cpu_and_gpu, process
from support.user_kernels import GALLERY, cudakernel

SOURCE = Frame.noise("RGBA", 133, 50, "aligned")
PICTURE = np.ascontiguousarray(SOURCE.planes[0])
OPAQUE = Frame.of("RGBx", [PICTURE], "aligned")
REPLICATE = {"borderType": cv2.BORDER_REPLICATE}


def smoothstep(start, end, value):
    part = np.clip((value - start) / (end - start), 0, 1)
    return (3 * part**2 - 2 * part**3)[..., None]


def bilateral(radius=3, sigma_space=3, sigma_color=0.2):
    rgb = np.ascontiguousarray(PICTURE[..., :3])
    return cv2.bilateralFilter(rgb, 2 * radius + 1, 255 * sigma_color, sigma_space, **REPLICATE)


def unsharp(amount=1.5):
    blur = cv2.GaussianBlur(PICTURE.astype(float), (3, 3), 0, **REPLICATE)
    return (PICTURE + amount * (PICTURE - blur)).clip(0, 255)


def chroma_key(red=0, green=0.7, blue=0.25, tolerance=0.15, softness=0.1):
    def chroma(rgb):
        return cv2.cvtColor(np.float32(rgb), cv2.COLOR_RGB2YCrCb)[..., 1:]

    apart = chroma(PICTURE[..., :3] / 255) - chroma([[[red, green, blue]]])
    return PICTURE * smoothstep(tolerance, tolerance + softness, np.linalg.norm(apart, axis=-1))


def vignette(amount=0.8, radius=0.3):
    size = np.reshape(PICTURE.shape[:2], (2, 1, 1))
    reach = np.hypot(*np.indices(PICTURE.shape[:2]) + 0.5 - size / 2) / np.hypot(*size / 2)
    darkened = PICTURE[..., :3] * (1 - amount * smoothstep(radius, 1, reach))
    return np.dstack([darkened, PICTURE[..., 3]])


def square(radius):
    return np.ones((2 * radius + 1,) * 2, np.uint8)


# Each kernel's reference, and other values than its own for its parameters.
REFERENCES = {
    "median": (lambda: ndimage.median_filter(PICTURE, (3, 3, 1), mode="nearest"), {}),
    "bilateral": (bilateral, {"radius": 2, "sigma_space": 1.5, "sigma_color": 0.6}),
    "unsharp": (unsharp, {"amount": 0.4}),
    "erode": (lambda radius=1: cv2.erode(PICTURE, square(radius)), {"radius": 3}),
    "dilate": (lambda radius=1: cv2.dilate(PICTURE, square(radius)), {"radius": 3}),
    "chroma_key": (chroma_key, {"red": 0.9, "green": 0.1, "tolerance": 0.3}),
    "vignette": (vignette, {"amount": 1, "radius": 0}),
}


def test_each_kernel_has_a_reference_and_a_picture():
    names = {path.stem for path in GALLERY.glob("*.cu")}
    assert names == {*REFERENCES, "zoom_ball"}
    page = (GALLERY / "README.md").read_text()
    for name in names:
        assert f"]({name}.jpg)" in page
        assert (GALLERY / f"{name}.jpg").is_file()


@cpu_and_gpu
@pytest.mark.parametrize("name", REFERENCES)
def test_equals_its_reference(route, name):
    reference, others = REFERENCES[name]
    source = OPAQUE if name == "bilateral" else SOURCE  # OpenCV's takes no alpha
    element = cudakernel(route, location=GALLERY / f"{name}.cu")
    with Pipeline.around(element, route.memory) as pipeline:
        for params in [{}, others]:
            pipeline.raw.set("k", "params", ",".join(f"{key}={params[key]}" for key in params))
            expected = reference(**params).astype(float)
            assert abs(expected - PICTURE[..., : expected.shape[2]]).mean() > 2
            output = pipeline.process(source).planes[0][..., : expected.shape[2]]
            assert_within_one_level([output], [expected], params)


@cpu_and_gpu
def test_the_zoom_ball_equals_the_element(route):
    element = cudakernel(route, location=GALLERY / "zoom_ball.cu", params="zoom=3,sweep=4")
    with Pipeline.around(element, route.memory) as pipeline:
        for seconds in [1, 2, 7]:
            center = np.interp(seconds % 4, [0, 4], [133 + 25, -25]) / 133
            expected = process(CPU.element("zoomball", zoom=3, center_x=center), SOURCE).planes[0]
            output = pipeline.process(SOURCE, seconds * SECOND)
            assert_within_one_level(output.planes, [expected.astype(float)])
