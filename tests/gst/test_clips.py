"""Real clips, as their decoders give them, through every filter."""

import re

import cv2
import numpy as np
import pytest

from support import reference
from support.cameras import Camera, pinhole
from support.cases import assert_filtered, assert_within_one_level
from support.frames import Frame
from support.masks import as_text, rasterised, zones_of
from support.needs import need_element
from support.pipelines import CPU, CUDA, CUDA_CAPS, Pipeline, app_sink
from support.tracing import Trace

# With the formats that NVDEC and the software decoders give.
CLIPS = {
    "bear_vp9_161x121.webm": ("I420", "I420"),
    "bottles_h264.mp4": ("NV12", "I420"),
    "roadtrip_vp9_10bit.webm": ("P010_10LE", "I420_10LE"),
    "rooftops_h265_10bit.mov": ("P010_10LE", "I420_10LE"),
    "skyline_h264_fullrange.mp4": ("NV12", "I420"),
}
each_clip = pytest.mark.parametrize("clip", CLIPS)
ZONE = [(0.2, 0.1), (0.8, 0.3), (0.5, 0.9)]


def codec_of(clip):
    return re.search("vp9|h264|h265", clip)[0]


def camera_for(width, height):
    matrix = pinhole(0.8 * width, 0.8 * width, 0.5 * width, 0.49 * height)
    return Camera((width, height), "plumb_bob", matrix, np.array([0.2, -0.05, 0.001, 0.002, 0]))


def every_filter(width, height, folder):
    calibration = camera_for(width, height).save(folder / "camera.yaml")
    polygons = f'"{as_text([ZONE])}"'
    return [
        ("gaussian", {}),
        ("gray", {}),
        ("histeq", {}),
        ("histeq", {"method": "clahe", "smoothing": 0.5}),
        ("mask", {"polygons": polygons}),
        ("mask", {"polygons": polygons, "cover": "inside", "mode": "blur"}),
        ("remap", {"calibration": calibration}),
        ("sobel", {}),
        ("zoomball", {}),
    ]


def first_frames(source, elements, count):
    with Pipeline(f"{source} ! {elements} ! {app_sink(holds=1)}") as pipeline:
        return [pipeline.pull() for _ in range(count)]


@pytest.mark.real_gpu
@each_clip
def test_the_gpu_and_the_cpu_agree_within_one_level(data, clip, tmp_path):
    # NVDEC takes no VP9 under 128x128.
    decoder = "vp9dec ! cudaupload" if "161x121" in clip else f"nv{codec_of(clip)}dec"
    decoding = f"filesrc location={data / 'clips' / clip} ! parsebin ! {decoder}"
    [first] = first_frames(decoding, CUDA_CAPS, 1)
    assert first.format == CLIPS[clip][0]
    for name, options in every_filter(first.width, first.height, tmp_path):
        on_gpu = first_frames(decoding, f"{CUDA_CAPS} ! {CUDA.element(name, **options)}", 5)
        on_cpu = first_frames(
            decoding,
            f"{CUDA_CAPS} ! cudadownload ! video/x-raw ! {CPU.element(name, **options)}",
            5,
        )
        for ours, theirs in zip(on_gpu, on_cpu, strict=True):
            assert (ours.memory, theirs.memory, ours.format) == ("cuda", "system", first.format)
            expected = [plane.astype(np.float32) for plane in theirs.planes]
            assert_within_one_level(ours.planes, expected, f"{name} {options}")


@each_clip
@pytest.mark.heavy
def test_a_software_decoders_frames_need_no_conversion(data, clip, tmp_path):
    decoder = {"vp9": "vp9dec", "h264": "avdec_h264", "h265": "avdec_h265"}[codec_of(clip)]
    need_element(decoder)
    decoding = f"filesrc location={data / 'clips' / clip} ! parsebin ! {decoder}"
    [source] = first_frames(decoding, "identity", 1)
    assert source.format == CLIPS[clip][1]
    for name, options in every_filter(source.width, source.height, tmp_path):
        [output] = first_frames(decoding, CPU.element(name, **options), 1)
        if name == "remap":
            name, options = "warp", {"source_of": camera_for(source.width, source.height).source_of}
        if name == "mask":
            region = rasterised([ZONE], source.width, source.height)
            options = {key: value for key, value in options.items() if key != "polygons"}
            options |= {"region": region, "zones": zones_of(region)}
        assert_filtered(output, source, name, is_dithered=False, **options)


@pytest.mark.real_gpu
@pytest.mark.traces
@pytest.mark.parametrize("format", ["NV12", "RGB"])
def test_720p_mp4_is_corrected_and_masked_on_the_gpu(data, format, tmp_path):
    photo = cv2.imread(str(data / "photos" / "bakery.jpg"))
    with Pipeline(
        f"appsrc name=in format=time ! videoconvert ! video/x-raw,format=I420 ! x264enc ! mp4mux "
        f"! filesink location={tmp_path}/720p.mp4"
    ) as encoding:
        for shift in range(40):
            encoding.push(Frame.of("BGR", [np.roll(cv2.resize(photo, (1280, 720)), shift, 1)]))
        encoding.raw.end("in")
        encoding.finish()
    camera, region = camera_for(1280, 720), rasterised([ZONE], 1280, 720)
    cv2.imwrite(str(tmp_path / "roi.png"), region)
    decoding = (
        f"filesrc location={tmp_path}/720p.mp4 ! parsebin ! nvh264dec "
        f"! cudaconvert ! {CUDA_CAPS},format={format}"
    )
    filters = (
        f"cudaremap calibration={camera.save(tmp_path / 'camera.yaml')} "
        f"! cudamask location={tmp_path}/roi.png"
    )

    decoded, corrected, outputs = (
        first_frames(decoding, elements, 3)
        for elements in ["identity", filters.split("!")[0], filters]
    )
    for source, between, output in zip(decoded, corrected, outputs, strict=True):
        assert (output.format, output.memory) == (format, "cuda")
        assert_filtered(between, source, "warp", source_of=camera.source_of)
        assert_within_one_level(output.planes, reference.mask(between, region), is_dithered=False)

    trace = Trace(f"{decoding} ! {filters} ! cudasobel ! fakesink", tmp_path)
    assert trace.all_frames == 39  # the last frame has no duration, so MP4 leaves it out
    trace.assert_no_frame_crosses(1280 * 720 * 3 // 2)
    assert not trace.seen["download"]
    assert not trace.forbidden_calls()
