import numpy as np
import pytest

import harness
from support import reference
from support.cases import a_frame_of_each_size, each_device, in_every_layout
from support.frames import FORMATS, Frame

pytestmark = each_device

GUARD = 64
# A twentieth of a level, after the smallest std that these tests use.
TOLERANCE = 0.05 / 255 / 0.22


def prepared(sources, on_gpu, width=224, height=224, **options):
    floats = np.full(len(sources) * 3 * width * height + 2 * GUARD, np.nan, np.float32)
    harness.preprocess(sources, floats, GUARD, on_gpu, width=width, height=height, **options)
    assert np.isnan(floats[:GUARD]).all()
    assert np.isnan(floats[-GUARD:]).all()
    return floats[GUARD:-GUARD].reshape(-1, 3, height, width)


def check(sources, on_gpu, **options):
    """The sources have the same pixels."""
    expected = reference.model_input(sources[0], **options)
    for source in sources:
        [tensor] = prepared([source], on_gpu, **options)
        np.testing.assert_allclose(tensor, expected, 0, TOLERANCE, err_msg=source.description)


def test_a_batch_of_mixed_frames_equals_each_alone(on_gpu):
    formats = ["NV12"] * 35 + FORMATS
    sources = [
        Frame.noise(format, 1500 - 27 * index, 40 + index, "aligned", index)
        for index, format in enumerate(formats)
    ]
    options = {"width": 90, "height": 13, "resize": "stretch"}
    for source, tensor in zip(sources, prepared(sources, on_gpu, **options), strict=True):
        np.testing.assert_array_equal(tensor, prepared([source], on_gpu, **options)[0])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "options",
    [
        {"width": 56, "height": 56, "crop_fraction": 0.95, "interpolation": "bicubic"},
        {"width": 101, "height": 30},
        {"width": 33, "height": 50, "resize": "stretch", "mean": (0, 0.5, 1), "std": (1, 2, 0.5)},
        {"width": 63, "height": 40, "resize": "letterbox", "interpolation": "bicubic"},
    ],
    ids=["timm", "crop", "stretch", "letterbox"],
)
def test_equals_torchvision(format, options, on_gpu):
    for picture in a_frame_of_each_size(format, [(1, 1), (3, 5), (67, 35), (141, 333)]):
        check(in_every_layout(picture), on_gpu, **options)


@pytest.mark.parametrize("matrix", reference.KR_KB)
@pytest.mark.heavy
def test_1080p_video(matrix, on_gpu):
    source = Frame.noise("NV12", 1920, 1080, "aligned", matrix=matrix, limited=True)
    check([source], on_gpu, crop_fraction=0.875, interpolation="bicubic")


@pytest.mark.parametrize("size", [(16384, 6), (6, 16384)])
@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_reduction_by_thousands(size, resize, on_gpu):
    check([Frame.noise("I420", *size, "tight")], on_gpu, width=3, height=3, resize=resize)
