"""cudaurisrc where GStreamer has NVDEC but no cudaconvertscale, as on Ubuntu 24.04 with CUDA 13."""

import pytest

from support.commands import count_passes, gst_launch, run
from support.tracing import Trace

pytestmark = pytest.mark.real_gpu


@pytest.fixture(autouse=True)
def without_nvrtc(monkeypatch, tmp_path):
    monkeypatch.setenv("GST_CUDA_NVRTC_LIBNAME", "libm.so.6")  # which opens, and is of no use
    monkeypatch.setenv("GST_REGISTRY", str(tmp_path / "registry"))
    assert run("gst-inspect-1.0", "--exists", "cudaconvertscale").returncode != 0


@pytest.mark.traces
def test_only_frames_that_need_work_go_through_the_host(tmp_path):
    made = gst_launch(
        "videotestsrc num-buffers=100 ! video/x-raw,format=I420,width=640,height=360 ! x264enc "
        f"! mp4mux ! filesink location={tmp_path}/a.mp4"
    )
    assert made.returncode == 0
    source, frame_bytes = f"cudaurisrc uri={tmp_path}/a.mp4", 640 * 360 * 3 // 2
    Trace(f"{source} ! cudasobel ! fakesink", tmp_path).assert_no_frame_crosses(frame_bytes)
    scaled = Trace(f"{source} ! video/x-raw(ANY),width=320 ! cudasobel ! fakesink", tmp_path)
    assert scaled.bytes_a_frame("download") > frame_bytes / 2


# As many as need neither the real clips nor a camera's server.
@pytest.mark.parametrize(("inputs", "least"), [("recordings", 29), ("cameras", 2)])
def test_inputs_give_the_same_frames(inputs, least):
    assert count_passes(f"tests/gst/test_{inputs}.py", "-m", "gpu", "-k", "not real_clips") >= least


@pytest.mark.usefixtures("data")
def test_real_clips_give_the_same_frames():
    assert count_passes("tests/gst/test_recordings.py::test_real_clips", "-m", "gpu") == 3
