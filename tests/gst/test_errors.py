"""Bad settings, bad frames and a failing GPU each end in an error that names the cause."""

import ctypes
from dataclasses import replace

import pytest

from support.commands import gst_launch
from support.frames import Frame
from support.machine import ON_STAND_IN, WITHOUT_GPU
from support.pipelines import Pipeline, each_route, error_of

SOURCE = Frame.noise("NV12", 64, 48)


@pytest.mark.parametrize(
    "element", ["cudagaussian", "cudahisteq", pytest.param("cudaclassify", marks=pytest.mark.torch)]
)
def test_backend_cuda_without_a_gpu(element):
    launched = gst_launch(f"videotestsrc ! {element} backend=cuda ! fakesink", env=WITHOUT_GPU)
    assert launched.returncode > 0
    assert "backend=cuda needs a GPU" in launched.stderr
    assert "NVIDIA driver" in launched.stderr
    assert "backend=cpu" in launched.stderr


@pytest.mark.gpu
def test_a_gpu_that_does_not_exist():
    assert "cuda-device-id is 99" in error_of("cudasobel cuda-device-id=99")


@each_route
def test_even_size(route):
    error = error_of(route.element("gaussian", size=8))
    assert "size is 8" in error
    assert "7 or 9" in error


@each_route
def test_even_size_while_playing(route):
    with Pipeline.around(route.element("gaussian") + " name=blur", route.memory) as pipeline:
        pipeline.process(SOURCE)
        pipeline.raw.set("blur", "size", "6")
        pipeline.push(SOURCE)
        assert "size is 6" in pipeline.error()
        assert pipeline.raw.pull("out", 0, None) is None


@each_route
@pytest.mark.parametrize("size", [(16385, 2), (2, 16385)])
def test_frame_past_the_limit(route, size):
    error = error_of(route.element("sobel"), Frame.poisoned("RGB", *size), route.memory)
    assert f"{size[0]}x{size[1]}" in error
    assert "16384x16384" in error


def test_frame_too_large_for_gstreamer_itself():
    caps = "video/x-raw,format=NV12,width=100000,height=100000,framerate=30/1"
    error = error_of(f'capssetter replace=true caps="{caps}" ! cudasobel backend=cpu')
    assert "100000x100000" in error
    assert "16384x16384" in error


@each_route
@pytest.mark.parametrize(
    "frame",
    [
        replace(SOURCE, data=SOURCE.data[:-1]),
        replace(SOURCE, pitches=[128, 128]),
        replace(SOURCE, pitches=[63, 64]),
    ],
    ids=["short", "wide-stride", "narrow-stride"],
)
def test_buffer_that_cannot_hold_the_frame(route, frame):
    assert "cannot hold NV12 at 64x48" in error_of(route.element("sobel"), frame, route.memory)


@pytest.fixture
def fail_calls():
    if not ON_STAND_IN:
        pytest.skip("only the stand-in driver fails on request; test_stand_in.py runs this")
    stand_in_fail = ctypes.CDLL(None).stand_in_fail
    yield lambda name: stand_in_fail(name.encode())
    stand_in_fail(b"")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "call", ["allocate", "stream", "event", "copy", "launch", "record", "wait"]
)
def test_any_cuda_error_is_reported(fail_calls, call):
    fail_calls(call)
    error = error_of("cudahisteq ! cudasobel ! video/x-raw")
    assert ("no GPU memory" if call == "allocate" else "CUDA failed") in error


@pytest.mark.gpu
def test_a_full_gpu_is_reported(fail_calls):
    with Pipeline.around("cudasobel ! cudagaussian") as pipeline:
        fail_calls("allocate")
        pipeline.push(SOURCE)
        assert "no GPU memory for frames of 64x48" in pipeline.error()


@pytest.mark.gpu
def test_a_failure_of_the_last_kernel_is_reported(fail_calls):
    with Pipeline.around("cudasobel", "cuda") as pipeline:
        pipeline.process(SOURCE)
        fail_calls("wait")
        pipeline.raw.end("in")
        assert "CUDA failed" in pipeline.error()
        assert not pipeline.take("eos")
