"""Many streams of 1080p H.264 through cudadetect, beside their decoders alone and the model alone.

Alone, from the folder `tests`: python -m bench.detection [--compile]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from bench import detector
from bench.cases import photo_frame
from bench.detector import CLASSES, SIDE
from bench.streams import STREAMS, Streams, encode_clip
from support.commands import run
from support.machine import BUILD
from support.pipelines import CUDA_CAPS, Pipeline
from support.sharing import made_once

DEVICE = "cuda"
CACHE = BUILD / "bench-packages"
RUNTIMES = ["TorchScript", "ONNX", "Package"]
RUNS = 20
MOST_BATCH = 256
# So that a frame has left the element before the next one comes, as a camera's has.
PACED = "identity sleep-time=10000 !"
METADATA = {
    "author": "Ultralytics",
    "task": "detect",
    "head": "Detect",
    "stride": 32,
    "imgsz": [SIDE, SIDE],
    "names": {index: f"class {index}" for index in range(CLASSES)},
    "end2end": False,
}


def clip_as_inputs():
    """Frames from the start, the middle and the end of the clip, as the model gets them."""
    luma, chroma = photo_frame("NV12", 1920, 1080).planes
    height = SIDE * 1080 // 1920
    top = (SIDE - height) // 2
    pictures = np.full((3, SIDE, SIDE, 3), 114, np.uint8)
    for picture, shift in zip(pictures, [0, 25, 50], strict=True):
        planes = np.roll(luma, 2 * shift, 1), np.roll(chroma, shift, 1)
        rgb = cv2.cvtColorTwoPlane(*planes, cv2.COLOR_YUV2RGB_NV12)
        picture[top : top + height] = cv2.resize(rgb, (SIDE, height), interpolation=cv2.INTER_AREA)
    return torch.from_numpy(pictures).permute(0, 3, 1, 2).contiguous() / 255


def make_network():
    """Returns it with one input, both in half precision."""
    pictures = clip_as_inputs()
    network = detector.random_detector(pictures)
    return network.to(DEVICE).half(), pictures[:1].to(DEVICE).half()


class Served(torch.nn.Module):
    """It takes what the element makes, so that the compiler fuses the conversion."""

    def __init__(self, network):
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)

    def forward(self, x):
        return self.network(x.half().contiguous(memory_format=torch.channels_last))


@torch.no_grad()  # or nothing is frozen
def compile_into(folder):
    from torch._inductor import aoti_compile_and_package

    network, picture = make_network()
    example = picture.float().repeat(STREAMS, 1, 1, 1)
    batch = torch.export.Dim.DYNAMIC(min=1, max=MOST_BATCH)
    program = torch.export.export(Served(network), (example,), dynamic_shapes=({0: batch},))
    path = str(folder / "detector.pt2")
    aoti_compile_and_package(program, package_path=path, inductor_configs={"freezing": True})


def compiled_package(cache):
    """It takes minutes, so it is kept. A second caller waits for the first."""
    gpu = torch.cuda.get_device_name() if DEVICE == "cuda" else ""
    made_from = Path(detector.__file__).read_text() + torch.__version__ + gpu
    cache.mkdir(parents=True, exist_ok=True)
    return made_once(cache / f"{zlib.crc32(made_from.encode()):08x}", compile_into) / "detector.pt2"


def save_torchscript(network, picture, path):
    traced = torch.jit.trace(network, picture, check_trace=False)
    traced.save(str(path), _extra_files={"config.txt": json.dumps(METADATA)})


def save_onnx(network, picture, path):
    import onnx

    names = {"input_names": ["images"], "output_names": ["output0"]}
    axes = {"images": {0: "batch"}, "output0": {0: "batch"}}
    with warnings.catch_warnings():
        # The older exporter is far quicker, and is the one that published detectors come from.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network, (picture,), path, dynamo=False, opset_version=17, dynamic_axes=axes, **names
        )
    model = onnx.load(path)
    _, channels, cells = model.graph.output[0].type.tensor_type.shape.dim
    channels.dim_value, cells.dim_value = 4 + CLASSES, network.cells
    onnx.helper.set_model_props(model, {key: str(value) for key, value in METADATA.items()})
    onnx.save(model, path)


def seconds_in_a_graph(work):
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        work()
    for _ in range(5):
        graph.replay()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(RUNS):
        graph.replay()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / RUNS


# Each of these gives the seconds for a batch of all streams, and for a batch of one.


@torch.no_grad()
def torchscript_alone(path, picture):
    module = torch.jit.load(path, DEVICE).eval().to(memory_format=torch.channels_last)
    module = torch.jit.freeze(module)
    batches = [picture.repeat(count, 1, 1, 1) for count in (STREAMS, 1)]
    batches = [each.contiguous(memory_format=torch.channels_last) for each in batches]
    with torch.jit.optimized_execution(False):
        return [seconds_in_a_graph(partial(module, each)) for each in batches]


def onnx_alone(path, picture):
    inputs = path.with_suffix(".npy")
    np.save(inputs, picture.cpu().numpy())
    ran = run(sys.executable, Path(__file__).with_name("onnx_alone.py"), path, inputs, STREAMS, 1)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return [float(word) for word in ran.stdout.split()[-2:]]


def package_alone(path, picture):
    # aoti_load_package() first compiles programs to learn the CPU's instructions, which is slow.
    # Single-threaded, a package records no events, which a CUDA graph could not hold.
    index = 0 if DEVICE == "cuda" else -1
    package = torch._C._aoti.AOTIModelPackageLoader(str(path), "model", True, 1, index)
    batches = [picture.float().repeat(count, 1, 1, 1) for count in (STREAMS, 1)]
    return [seconds_in_a_graph(partial(package.run, [each])) for each in batches]


def play_many(clip, elements):
    with Streams(clip, STREAMS, lambda index: f"{elements} ! fakesink name=end{index}") as pipeline:
        rate = pipeline.frames_a_second()
    return rate, pipeline.latest_results("cudadetect")


def seconds_in_element(clip, element):
    pipeline = Streams(clip, 1, lambda _: f"{PACED} {element} name=one ! fakesink name=end0")
    for pad in ["sink", "src"]:
        pipeline.raw.watch("one", pad)
    with pipeline:
        deadline = time.monotonic() + 60
        while len(pipeline.raw.passages("one", "src")) < 120:
            time.sleep(0.2)
            assert not pipeline.take("error")
            assert time.monotonic() < deadline, "the stream has stopped"
    stays = zip(*(pipeline.raw.passages("one", pad) for pad in ["sink", "src"]), strict=False)
    return statistics.median([left - came for came, left in stays][20:])


def rows_for(clip, element, decoders, batch_seconds, frame_seconds):
    alone = STREAMS / batch_seconds
    yield "the model alone", alone, "frames/s"
    yield "the model alone, for one frame", 1000 * frame_seconds, "ms"
    # It keeps the model loaded from one run to the next.
    with Pipeline(f"appsrc ! {element} ! fakesink async=false") as holder:
        stay = seconds_in_element(clip, element)
        rate, results = play_many(clip, element)
        yield f"{STREAMS} streams, detected", rate, "frames/s"
        yield (
            "their share of the lesser of decoders and model",
            100 * rate / min(decoders, alone),
            "%",
        )
        yield "their mean batch", statistics.fmean(r["batch-size"] for r in results), "frames"
        yield "their boxes a frame", statistics.fmean(len(r["objects"]) for r in results), "boxes"
        yield "one stream's median time in cudadetect", 1000 * stay, "ms"
        yield "of that, beyond the model's own", 1000 * (stay - frame_seconds), "ms"
        if alone > decoders:
            tracked, _ = play_many(clip, f"{element} ! cudatrack")
            yield f"{STREAMS} streams, detected and tracked", tracked, "frames/s"
            yield "their share of the decoders", 100 * tracked / decoders, "%"
        for warning in holder.take("warning"):
            print(warning, file=sys.stderr)


def prepare(runtime, network, picture, folder, cache):
    """Gives the element's properties, and the seconds of the model alone."""
    if runtime == "Package":
        path = compiled_package(cache)
        properties = f"model={path} head=yolov8 input-width={SIDE} input-height={SIDE}"
        return properties, package_alone(path, picture)
    name, save, alone = {
        "TorchScript": ("detector.torchscript", save_torchscript, torchscript_alone),
        "ONNX": ("detector.onnx", save_onnx, onnx_alone),
    }[runtime]
    save(network, picture, folder / name)
    return f"model={folder / name}", alone(folder / name, picture)


def row(name, value, unit):
    print(f"{name}: {value:,.2f} {unit}", file=sys.stderr, flush=True)
    return {"name": name, "value": value, "unit": unit}


def measure(runtimes=RUNTIMES, cache=CACHE):
    # PyTorch gets a thread of its own, as a pipeline may leave its CUDA context on this one.
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as for_torch:
        folder, making = Path(name), for_torch.submit(make_network)
        clip = folder / "clip.h264"
        encode_clip(clip)
        clip.write_bytes(clip.read_bytes() * 200)
        network, picture = making.result()
        with Streams(clip, STREAMS, f"{CUDA_CAPS} ! fakesink name=end{{}}".format) as pipeline:
            decoders = pipeline.frames_a_second()
        del pipeline
        yield row(f"{STREAMS} decoders alone, before the detectors", decoders, "frames/s")
        for runtime in runtimes:
            try:
                preparing = for_torch.submit(prepare, runtime, network, picture, folder, cache)
                properties, seconds = preparing.result()
                for title, *figure in rows_for(
                    clip, f"cudadetect {properties}", decoders, *seconds
                ):
                    yield row(f"{runtime}: {title}", *figure)
            except Exception:  # the other runtimes are still worth having
                yield f"{runtime}: {traceback.format_exc()}"


def main():
    parser = argparse.ArgumentParser("python -m bench.detection", description=__doc__)
    parser.add_argument("--compile", action="store_true", help="only compile the package")
    parser.add_argument("--cache", type=Path, default=CACHE, help="a folder that keeps the package")
    parser.add_argument("--runtimes", nargs="+", choices=RUNTIMES, default=RUNTIMES)
    options = parser.parse_args()
    if options.compile:
        print(compiled_package(options.cache))
        return 0
    has_failed = False
    for each in measure(options.runtimes, options.cache):
        if isinstance(each, str):
            has_failed = True
            print(each, file=sys.stderr, flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
