"""Which memory each link gets, and which back end runs."""

import pytest

from support import reference
from support.cases import assert_filtered, assert_same_pixels
from support.commands import gst_launch, run
from support.frames import Frame
from support.machine import BUILD, SANITIZER, WITHOUT_GPU
from support.pipelines import CUDA_CAPS, Pipeline, error_of, process

SOURCE = Frame.noise("NV12", 67, 35, "aligned")
TEST_SOURCE = "videotestsrc num-buffers=5 ! video/x-raw,format=NV12"


@pytest.mark.gpu
@pytest.mark.parametrize("element", ["cudasobel", "cudagaussian sigma=0"])
@pytest.mark.parametrize(
    ("arriving", "downstream", "leaving"),
    [
        ("system", "identity", "system"),
        ("cuda", "identity", "cuda"),
        ("system", CUDA_CAPS, "cuda"),
        ("cuda", "video/x-raw", "system"),
        ("system", f'capsfilter caps="video/x-raw;{CUDA_CAPS}"', "cuda"),
        ("system", "videoconvert", "system"),
        ("cuda", "videoconvert", "cuda"),
        ("cuda", "cudazoomball backend=cpu zoom=1", "system"),
        ("foreign", "video/x-raw", "system"),
        ("foreign", "identity", "cuda"),
    ],
)
def test_output_memory(element, arriving, downstream, leaving):
    output = process(f"{element} ! {downstream}", SOURCE, arriving)
    assert output.memory == leaving
    assert_filtered(output, SOURCE, "sobel" if element == "cudasobel" else "copy")


@pytest.mark.gpu
def test_a_chain_crosses_to_the_host_only_at_its_ends():
    chain = "cudagaussian name=a ! queue ! cudahisteq name=b ! cudazoomball name=c"
    with Pipeline(f"{TEST_SOURCE} ! {chain} ! x264enc ! fakesink") as pipeline:
        pipeline.finish()
        in_cuda = [CUDA_CAPS in pipeline.raw.output_caps(name) for name in "abc"]
        assert in_cuda == [True, True, False]
        assert not pipeline.take("warning")


@pytest.mark.gpu
@pytest.mark.parametrize("memory", ["system", "cuda", "foreign"])
def test_frames_in_flight_stay_whole_along_a_chain(memory):
    frames = [Frame.noise("NV12", 320, 240, seed=seed) for seed in range(20)]
    stages = ["cudagaussian", "cudahisteq", "cudasobel"]
    with Pipeline.around(" ! queue ! ".join(stages), memory) as pipeline:
        for frame in frames:
            pipeline.push(frame)
        pipeline.raw.end("in")
        outputs = [pipeline.pull() for _ in frames]
    for frame, output in zip(frames, outputs, strict=True):
        for stage in stages:
            frame = process(stage, frame)
        assert_same_pixels(output, frame)


@pytest.mark.gpu
def test_grey_stays_in_system_memory():
    source = Frame.noise("GRAY8", 67, 35)
    output = process("cudagaussian sigma=0 ! cudasobel", source)
    assert output.memory == "system"
    assert_filtered(output, source, "sobel")


@pytest.mark.gpu
def test_the_cpu_back_end_refuses_cuda_memory():
    assert "Internal data stream error" in error_of("cudasobel backend=cpu", SOURCE, "cuda")


@pytest.mark.real_gpu
def test_works_between_cudaupload_and_cudadownload():
    elements = "cudaupload name=up ! cudasobel ! cudadownload ! video/x-raw"
    with Pipeline.around(elements) as pipeline:
        assert_filtered(pipeline.process(SOURCE), SOURCE, "sobel")
        assert CUDA_CAPS in pipeline.raw.output_caps("up")


def test_caps_without_colorimetry_get_gstreamers_defaults():
    for format, black in [("NV12", 16), ("RGB", 0), ("GRAY8", 0)]:
        caps = f"video/x-raw,format={format},width=64,height=48,framerate=30/1"
        output = process(
            f'capssetter replace=true caps="{caps}" ! cudasobel backend=cpu scale=0',
            Frame.noise(format, 64, 48),
        )
        assert (reference.luma(output) == black).all()


def test_without_a_gpu_the_same_line_runs_with_one_warning_an_element():
    launched = gst_launch(f"{TEST_SOURCE} ! cudagaussian ! cudasobel ! fakesink", env=WITHOUT_GPU)
    assert launched.returncode == 0
    assert (launched.stdout + launched.stderr).count("Using the CPU.") == 2


def test_the_cpu_back_end_does_not_warn():
    launched = gst_launch(f"{TEST_SOURCE} ! cudasobel backend=cpu ! fakesink", env=WITHOUT_GPU)
    assert launched.returncode == 0
    assert "WARNING" not in launched.stdout + launched.stderr


@pytest.mark.torch
def test_a_registry_scan_loads_neither_libtorch_nor_the_driver(tmp_path):
    env = {
        "LD_DEBUG": "files",
        "LD_PRELOAD": SANITIZER,
        "GST_REGISTRY": str(tmp_path / "registry"),
        "GST_PLUGIN_SYSTEM_PATH": "",
        "GST_PLUGIN_PATH": str(BUILD / "gst"),
    }
    inspected = run("gst-inspect-1.0", "cudaclassify", env=env)
    assert "top-k" in inspected.stdout
    assert "libgstcudavision.so" in inspected.stderr
    assert "libtorch" not in inspected.stderr
    assert "libcuda.so" not in inspected.stderr


def test_a_profiler_sees_a_range_for_each_element_and_frame():
    env = {"NVTX_INJECTION64_PATH": str(BUILD / "tests/harness/nvtx-log.inject")}
    launched = gst_launch(f"-q {TEST_SOURCE} ! cudagray ! cudasobel name=edges ! fakesink", env=env)
    ranges = [line for line in launched.stdout.splitlines() if line.startswith(("push", "pop"))]
    assert ranges == ["push cudagray0", "pop", "push edges", "pop"] * 5
