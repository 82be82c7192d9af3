"""Reports what this machine has, and how to get what it lacks."""

import ctypes
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

from cudavision._readers import HAS_GPU_KERNELS
from cudavision._user_kernel import Source, compiler_name
from cudavision.errors import CudavisionError, first_line
from cudavision.onnx_probe import flatten_model, has_cuda_provider, loaded_library, version_of
from cudavision.pipeline import Pipeline, Result
from cudavision.plugins import REMEDY, gstreamer

LEAST_CUDA, LEAST_GENERATION, LEAST_GSTREAMER = 13000, (7, 5), (1, 24)
# Attributes of a device, in cuda.h.
GENERATION_ATTRIBUTES = (75, 76)
# A need, its elements, where they come from, and whether nothing works without them.
NEEDS = [
    ("The filters", "cudagaussian cudaurisrc cudareport", REMEDY, True),
    ("Models", "cudaclassify cudadetect", f"Build with PyTorch installed. {REMEDY}", False),
    (
        "cudaurisrc's parts",
        "decodebin parsebin appsrc videoconvertscale",
        "Install gst-plugins-base.",
        True,
    ),
    (
        "Files and photos",
        "videoflip imagefreeze qtdemux matroskademux jpegdec pngdec",
        "Install gst-plugins-good.",
        True,
    ),
    ("Cameras", "rtspsrc rtph264depay rtpjpegdepay v4l2src", "Install gst-plugins-good.", False),
    (
        "HTTP, HLS and RTMP",
        "souphttpsrc multipartdemux hlsdemux2 flvdemux rtmp2src",
        "Install gst-plugins-good and gst-plugins-bad.",
        False,
    ),
    ("SRT", "srtsrc", "Install a gst-plugins-bad that was built with libsrt.", False),
    ("Parsers", "h264parse h265parse jpegparse", "Install gst-plugins-bad.", True),
    (
        "Other containers",
        "avidemux tsdemux multipartdemux",
        "Install gst-plugins-good and gst-plugins-bad.",
        False,
    ),
    ("Software decoders", "avdec_h264 avdec_h265 avdec_mjpeg", "Install gst-libav.", False),
    ("Software encoder", "x264enc", "Install gst-plugins-ugly.", False),
]
REGISTRY = "GStreamer's registry (~/.cache/gstreamer-1.0, or $GST_REGISTRY)"
RESCAN = f"Then delete {REGISTRY}."
# A codec, its decoders, of which any one will do, and where they come from.
CODECS = [
    ("H.264", "nvh264dec avdec_h264 openh264dec", "Install gst-libav."),
    ("H.265", "nvh265dec avdec_h265 libde265dec", "Install gst-libav."),
    ("VP8", "nvvp8dec vp8dec avdec_vp8", "Install gst-plugins-good."),
    ("VP9", "nvvp9dec vp9dec avdec_vp9", "Install gst-plugins-good."),
    (
        "AV1",
        "nvav1dec dav1ddec av1dec",
        "Use a GPU that decodes it, or install dav1ddec (gst-plugins-rs) or av1dec "
        "(gst-plugins-bad, if it was built with libaom).",
    ),
    ("MPEG-2", "nvmpeg2videodec avdec_mpeg2video mpeg2dec", "Install gst-libav."),
    ("MPEG-4", "nvmpeg4videodec avdec_mpeg4", "Install gst-libav."),
    ("BMP", "avdec_bmp gdkpixbufdec", "Install gst-libav."),
    ("GIF", "avdec_gif gifdec", "Install gst-libav."),
]
# The formats for which cudaurisrc opens a library itself.
PHOTO_LIBRARIES = [
    ("AVIF", "libavif.so.16", "Install libavif 1 (libavif16 in Ubuntu and conda-forge)."),
    ("TIFF", "libtiff.so.6", "Install libtiff 4.5 or newer (Ubuntu's libtiff6)."),
    ("WebP", "libwebpdemux.so.2", "Install libwebp (Ubuntu's libwebpdemux2)."),
]
# What nvcodec has for each GPU, or for any.
NVCODEC_ELEMENTS = ["cudaupload", "cudaconvertscale"] + [
    f"nv{codec}{f'device{number}' if number else ''}{work}"
    for codec in ["h264", "h265", "av1", "vp8", "vp9", "jpeg"]
    for work in ["dec", "enc"]
    for number in range(16)
]
NVRTC = (
    "Without it, cudaurisrc turns, scales and converts frames on the host. Install NVRTC "
    "(libnvrtc.so); before GStreamer 1.26.7, that of CUDA 12, with GST_CUDA_NVRTC_LIBNAME set to "
    "its libnvrtc.so.12."
)
GPU_NEEDS = [
    ("CUDA memory", "cudaupload", f"Install gst-plugins-bad with nvcodec. {RESCAN}", False),
    ("CUDA conversion", "cudaconvertscale", f"{NVRTC} {RESCAN}", False),
    (
        "NVDEC",
        "nvh264dec nvh265dec nvjpegdec",
        "Install the driver's libnvcuvid; in a container, add `video` to "
        f"NVIDIA_DRIVER_CAPABILITIES. {RESCAN}",
        False,
    ),
    ("NVENC", "nvh264enc", "An A100 or H100 has none. Encode with x264enc or nvjpegenc.", False),
    (
        "JPEG on the GPU",
        "nvjpegenc",
        f"Snapshots are then encoded on the host. Install nvJPEG (libnvjpeg). {RESCAN}",
        False,
    ),
]


class Finding(NamedTuple):
    state: Literal["ok", "lacks", "FAILS"]
    topic: str
    text: str


def check_gpus() -> Iterator[Finding]:
    upgrade = "Install NVIDIA driver 580 or newer. Until then, the CPU does the work."
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        yield Finding("lacks", "Driver", f"There is no NVIDIA driver. {upgrade}")
        return
    version, count = ctypes.c_int(), ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    text = f"It runs CUDA {version.value // 1000}.{version.value % 1000 // 10}."
    if version.value < LEAST_CUDA:
        yield Finding("lacks", "Driver", f"{text} {upgrade}")
        return
    yield Finding("ok", "Driver", text)
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(count)) != 0 or not count:
        remedy = "Check nvidia-smi and CUDA_VISIBLE_DEVICES; give a container `--gpus all`."
        yield Finding("lacks", "GPU", f"The driver finds none. {remedy}")
    for device in range(count.value):
        name, major, minor = ctypes.create_string_buffer(256), ctypes.c_int(), ctypes.c_int()
        driver.cuDeviceGetName(name, len(name), device)
        for value, attribute in zip((major, minor), GENERATION_ATTRIBUTES, strict=True):
            driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
        text = f"{name.value.decode()}, sm_{major.value}{minor.value}."
        if not HAS_GPU_KERNELS:
            yield Finding("lacks", "GPU", f"{text} cudavision was built for none; see -Dgpu_archs.")
        elif (major.value, minor.value) >= LEAST_GENERATION:
            yield Finding("ok", "GPU", text)
        else:
            yield Finding("lacks", "GPU", f"{text} It must be a T4 (sm_75) or newer.")


def can_be_made(element: str) -> bool:
    try:
        gstreamer().parse(element.encode())
    except ValueError:
        return False
    return True


def check_registry() -> Iterator[Finding]:
    """The registry keeps what nvcodec found at its first scan. Loading it makes it look again."""
    cached = set(filter(gstreamer().has_element, NVCODEC_ELEMENTS))
    if not gstreamer().plugin_file("nvcodec"):
        return
    present = set(filter(can_be_made, filter(gstreamer().has_element, NVCODEC_ELEMENTS)))
    if cached == present:
        yield Finding("ok", "Registry", "It fits this machine's GPUs.")
        return
    differences = [("lacks", present - cached), ("still lists", cached - present)]
    text = ", and ".join(f"{how} {', '.join(sorted(names))}" for how, names in differences if names)
    cause = "It was cached with other GPUs or another driver"
    yield Finding("lacks", "Registry", f"{cause}, and {text}. Delete {REGISTRY}.")


def check_codecs() -> Iterator[Finding]:
    for codec, names, remedy in CODECS:
        if decoders := list(filter(gstreamer().has_element, names.split())):
            yield Finding("ok", codec, f"{', '.join(decoders)}.")
        else:
            yield Finding("lacks", codec, f"There is no decoder for it. {remedy}")
    for codec, library, remedy in PHOTO_LIBRARIES:
        try:
            ctypes.CDLL(library)
        except OSError:
            yield Finding("lacks", codec, f"There is no {library}. {remedy}")
        else:
            yield Finding("ok", codec, f"{library}.")


def check_gstreamer(has_gpu: bool) -> Iterator[Finding]:
    try:
        version = gstreamer().version().split()[1]
    except CudavisionError as error:
        yield Finding("FAILS", "GStreamer", str(error))
        return
    if tuple(map(int, version.split("."))) >= LEAST_GSTREAMER:
        yield Finding("ok", "GStreamer", f"{version}.")
    else:
        yield Finding("FAILS", "GStreamer", f"{version} is too old. Install 1.24 or newer.")
    yield from check_registry()
    for topic, names, remedy, is_vital in NEEDS + GPU_NEEDS * has_gpu:
        if missing := [name for name in names.split() if not gstreamer().has_element(name)]:
            yield Finding(
                "FAILS" if is_vital else "lacks", topic, f"No {', '.join(missing)}. {remedy}"
            )
        else:
            yield Finding("ok", topic, f"{', '.join(names.split())}.")
    yield from check_codecs()
    if gstreamer().has_element("cudaclassify") and not why_no_torch():
        yield check_libtorch(has_gpu)
    if gstreamer().has_element("cudaclassify"):
        yield check_onnx_runtime(has_gpu)


def device_that_runs(model: Path) -> str:
    """By a real pipeline, as only that shows whether the element can use a runtime."""
    results: list[Result] = []
    line = "videotestsrc num-buffers=1 ! cudaclassify ! fakesink"
    with Pipeline(line, {"cudaclassify": {"model": model}}) as pipeline:
        pipeline.run(on_result=results.append)
    return str(results[0]["device"])


def check_onnx_runtime(has_gpu: bool) -> Finding:
    topic = "ONNX Runtime"
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.onnx")
        model.write_bytes(flatten_model())
        try:
            device = device_that_runs(model)
        except CudavisionError as error:
            return Finding("lacks", topic, str(error))
    text = f"A model ran on {device}."
    if library := loaded_library():
        cuda = "with" if has_cuda_provider(library) else "without"
        text = f"{version_of(library)}, {cuda} CUDA. {text}"
    if has_gpu and device == "cpu":
        return Finding("lacks", topic, f"{text} Install onnxruntime-gpu in place of onnxruntime.")
    return Finding("ok", topic, text)


@cache
def why_no_torch() -> str | None:
    try:
        import_module("torch")
    except Exception as error:  # a broken installation raises errors of many kinds
        return f"It cannot be imported ({first_line(error)}). Install PyTorch again."
    return None


def check_libtorch(has_gpu: bool) -> Finding:
    import torch

    from cudavision.card import Card, save_model

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        model = Path(folder, "model.pt")
        save_model(torch.jit.script(torch.nn.Flatten()), Card(input_width=1, input_height=1), model)
        try:
            device = device_that_runs(model)
        except CudavisionError as error:
            return Finding("FAILS", "libtorch", str(error))
    if has_gpu and device == "cpu":
        return Finding("lacks", "libtorch", "Models run on the CPU. Build with a CUDA PyTorch.")
    return Finding("ok", "libtorch", f"A model ran on {device}.")


def check_operations() -> Finding:
    if problem := why_no_torch():
        return Finding("FAILS", "PyTorch", problem)
    import torch

    from cudavision import functional

    device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        functional.gray(torch.zeros(3, 1, 1, device=device))
    except (CudavisionError, RuntimeError) as error:
        return Finding("FAILS", "PyTorch", str(error))
    return Finding("ok", "PyTorch", f"{torch.__version__}. An operation ran on {device}.")


def check_compilers() -> Iterator[Finding]:
    """Each really compiles, as a compiler may be there and too old. NVRTC needs no GPU for that."""
    source = Source("doctor", "Color pixel(const Frame& in, int x, int y) { return in.at(x, y); }")
    major, minor = LEAST_GENERATION
    for topic, generation in [
        ("Kernels on a GPU", 10 * major + minor),
        ("Kernels on the CPU", None),
    ]:
        try:
            source.compile("GRAY8", 1, generation)
        except (RuntimeError, ValueError) as error:
            yield Finding("lacks", topic, " ".join(str(error).split()))
        else:
            yield Finding("ok", topic, f"{compiler_name(generation)} compiled one.")


def has_usable_gpu() -> bool:
    return ("ok", "GPU") in [finding[:2] for finding in check_gpus()]


def report_machine() -> None:
    findings = [*check_gpus(), *check_gstreamer(has_usable_gpu()), check_operations()]
    findings += check_compilers()
    for state, topic, text in findings:
        print(f"{state:6}{topic + ':':20}{text}")
    if failed := [topic for state, topic, _ in findings if state == "FAILS"]:
        raise CudavisionError(f"This must be mended: {', '.join(failed)}.")
