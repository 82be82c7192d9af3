"""Decode, filter, classify and encode on a real GPU, with CUPTI counting what crosses the bus."""

import cv2
import numpy as np
import pytest

from support.cases import assert_filtered
from support.pipelines import CUDA_CAPS, SECOND, Pipeline, app_sink
from support.tracing import Trace

pytestmark = pytest.mark.real_gpu

CLIP_FRAMES = 1189
FRAME_BYTES = 640 * 360 * 3 // 2


@pytest.fixture
def clip(data):
    return data / "clips" / "bottles_h264.mp4"


def main_job(clip, decoder, model, output, detour=""):
    return (
        f"filesrc location={clip} ! {decoder} ! cudagaussian ! cudahisteq ! {detour} cudazoomball "
        f"! cudaclassify model={model} ! cudasobel ! nvjpegenc ! matroskamux "
        f"! filesink location={output}"
    )


@pytest.mark.torch
@pytest.mark.traces
@pytest.mark.parametrize("decoder", ["parsebin ! nvh264dec", "decodebin3"])
def test_no_frame_is_copied_to_the_host(clip, decoder, resnet, tmp_path):
    trace = Trace("-m " + main_job(clip, decoder, resnet, tmp_path / "out.mkv"), tmp_path)
    assert trace.all_frames == CLIP_FRAMES
    assert trace.launched.stdout.count("device=(string)cuda:0") == CLIP_FRAMES
    trace.assert_no_frame_crosses(FRAME_BYTES)
    assert not trace.forbidden_calls()

    video = cv2.VideoCapture(str(tmp_path / "out.mkv"))
    pictures = [video.read()[1] for _ in range(CLIP_FRAMES)]
    assert pictures[-1].shape == (360, 640, 3)
    assert min(picture.std() for picture in pictures) > 10


@pytest.mark.torch
@pytest.mark.traces
def test_the_count_catches_a_cudadownload(clip, resnet, tmp_path):
    detour = "cudadownload ! video/x-raw !"
    line = main_job(clip, "parsebin ! nvh264dec", resnet, tmp_path / "out.mkv", detour)
    with pytest.raises(AssertionError, match="a frame crossed"):
        Trace(line, tmp_path).assert_no_frame_crosses(FRAME_BYTES)


@pytest.mark.traces
def test_three_filters_between_software_elements_cost_one_copy_each_way(tmp_path):
    trace = Trace(
        "videotestsrc num-buffers=100 ! video/x-raw,format=NV12,width=640,height=360 "
        "! cudagaussian ! cudahisteq ! cudasobel ! x264enc ! fakesink",
        tmp_path,
    )
    assert trace.seen["upload"] == trace.seen["download"] == {FRAME_BYTES: trace.frames}
    assert not trace.forbidden_calls()


@pytest.mark.traces
def test_filters_allocate_nothing_after_their_first_frames(tmp_path):
    trace = Trace(
        "videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width=1920,height=1080 ! cudaupload "
        f"! {CUDA_CAPS} ! imagefreeze num-buffers=300 "
        "! cudagaussian ! cudahisteq ! cudazoomball ! cudasobel ! fakesink",
        tmp_path,
    )
    assert trace.all_frames == 300
    assert not trace.seen["upload"]
    assert not trace.seen["download"]
    assert not trace.forbidden_calls()


@pytest.mark.parametrize("surfaces", [0, 1, 2, 4])
def test_decoded_frames_are_filtered_rightly_across_seeks(clip, surfaces):
    decoding = f"filesrc location={clip} ! parsebin ! nvh264dec num-output-surfaces={surfaces}"

    def frames_after_seeks(elements):
        frames = []
        with Pipeline(f"{decoding} ! {elements} ! {app_sink(holds=1)}") as pipeline:
            pipeline.pull()
            for seconds in [20, 3]:
                assert pipeline.raw.seek(seconds * SECOND)
                frames += [pipeline.pull() for _ in range(12)]
        return frames

    filtered = frames_after_seeks(f"cudagaussian ! {CUDA_CAPS}")
    for output, source in zip(filtered, frames_after_seeks("video/x-raw"), strict=True):
        assert output.pts == source.pts
        assert_filtered(output, source, "gaussian")


@pytest.mark.parametrize("surfaces", [0, 1, 2])
def test_the_decoder_changes_size_in_mid_stream(surfaces, tmp_path):
    sizes = [(320, 240), (1280, 720), (176, 144)]
    for width, height in sizes:
        with Pipeline(
            f"videotestsrc num-buffers=10 ! video/x-raw,format=NV12,width={width},height={height} "
            "! x264enc ! video/x-h264,stream-format=byte-stream "
            f"! filesink append=true location={tmp_path}/joined.h264"
        ) as encoding:
            encoding.finish()
    with Pipeline(
        f"filesrc location={tmp_path}/joined.h264 ! h264parse "
        f"! nvh264dec num-output-surfaces={surfaces} ! cudagaussian ! cudahisteq ! {app_sink()}"
    ) as pipeline:
        outputs = [pipeline.pull() for _ in range(30)]
    assert [(frame.width, frame.height) for frame in outputs] == [
        s for s in sizes for _ in range(10)
    ]
    assert all(frame.memory == "cuda" and np.ptp(frame.planes[0]) == 219 for frame in outputs)
