"""Many streams of H.264 through three filters and ResNet-50, beside their decoders alone."""

import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import timm
import torch

import harness
from bench.cases import MEAN, STD, photo_frame
from cudavision.card import Card, save_model
from support.frames import Frame
from support.pipelines import CUDA_CAPS, SECOND, Pipeline, app_sink

STREAMS, SMALL_STREAMS = 32, 64
FILTERS = "cudagaussian ! cudahisteq ! cudazoomball"
SETTLING_SECONDS, SECONDS = 1.5, 3
MEGABYTE = 10**6


def encode_clip(path, ending="! video/x-h264,stream-format=byte-stream", size=(1920, 1080)):
    """Two seconds of a photo that pans, at a camera's 4 Mbit/s for 1080p."""
    planes = photo_frame("NV12", *size).planes
    bitrate = 4000 * size[0] * size[1] // (1920 * 1080)
    with Pipeline(
        f"appsrc name=in format=time ! x264enc bitrate={bitrate} speed-preset=veryfast "
        f"{ending} ! filesink location={path}"
    ) as pipeline:
        for shift in range(60):
            pipeline.push(
                Frame.of(
                    "NV12",
                    [np.roll(planes[0], 2 * shift, 1), np.roll(planes[1], shift, 1)],
                    limited=True,
                )
            )
        pipeline.raw.end("in")
        pipeline.finish()


class Streams(Pipeline):
    """`after(index)` gives what follows each decoder, and names an element `end` and that index.

    The elements make their own CUDA context, as in gst-launch-1.0.
    """

    def __init__(self, clip, count, after):
        super().__init__(
            " ".join(
                f"filesrc location={clip} ! h264parse ! nvh264dec ! {after(index)}"
                for index in range(count)
            ),
            share_context=False,
        )
        self.ends = [f"end{index}" for index in range(count)]
        for name in self.ends:
            self.raw.watch(name, "sink")

    def take(self, kind):
        """Reads only some, as results come faster than Python reads them."""
        for _ in range(100):
            self.read_message(0)
        return self.messages.pop(kind, [])

    def latest_results(self, kind):
        """Once it has stopped. Those from the streams' start are passed over."""
        while self.read_message(0):
            pass
        assert not self.take("error")
        results = self.take(kind)
        return results[len(results) // 2 :]

    def frames_a_second(self):
        while not all(self.raw.passages(name, "sink") for name in self.ends):
            assert not self.take("error")
            time.sleep(0.05)
        start = time.monotonic() + SETTLING_SECONDS
        time.sleep(SETTLING_SECONDS + SECONDS)
        passages = [self.raw.passages(name, "sink") for name in self.ends]
        # An error may be far down the bus, but its stream has stopped.
        assert time.monotonic() - min(times[-1] for times in passages) < 1, "a stream has stopped"
        times = np.concatenate(passages)
        return np.count_nonzero((times >= start) & (times < start + SECONDS)) / SECONDS


class Run(NamedTuple):
    frames_a_second: float
    gpu_bytes: int
    batch_sizes: list
    seconds_in_classifier: list


def play(clip, count, after):
    """No pipeline outlives its run, as even a stopped one may hold GPU memory."""
    pads = ["sink", "src"] if "cudaclassify" in after(0) else []
    free = harness.free_gpu_bytes()
    pipeline = Streams(clip, count, after)
    for pad in pads:
        pipeline.raw.watch("classify0", pad)
    with pipeline:
        rate, used = pipeline.frames_a_second(), free - harness.free_gpu_bytes()
    stays = zip(*(pipeline.raw.passages("classify0", pad) for pad in pads), strict=False)
    sizes = [result["batch-size"] for result in pipeline.latest_results("cudaclassify")]
    return Run(rate, used, sizes, [left - came for came, left in stays])


def through_python(clip, network):
    """The usual way, tuned: GStreamer scales on the GPU, so that only small frames come to Python,
    where one thread gathers the next batch in pinned memory while the GPU runs the last."""
    network = network.cuda().half().to(memory_format=torch.channels_last)
    mean, std = (255 * torch.tensor(each).cuda().half()[:, None, None] for each in (MEAN, STD))
    is_done = threading.Event()
    width, height, side = 420, 236, 224  # as the card crops
    after = f"{FILTERS} ! {CUDA_CAPS} ! cudaconvertscale"
    after += f" ! {CUDA_CAPS},format=RGB,width={width},height={height} ! cudadownload"
    after += f" ! video/x-raw ! {app_sink('end{}', holds=4)}"
    batch = torch.empty(STREAMS, side, side, 3, dtype=torch.uint8).pin_memory()
    top, left = (height - side) // 2, (width - side) // 2

    def gather():
        for place, name in zip(batch.numpy(), pipeline.ends, strict=True):
            data = pipeline.raw.pull(name, 60 * SECOND, None)["data"][: height * width * 3]
            place[:] = data.reshape(height, width, 3)[top : top + side, left : left + side]

    @torch.inference_mode()
    def classify():
        classes = torch.empty(0)
        while not is_done.is_set():
            gather()
            classes.tolist()
            finished.append(time.monotonic())
            classes = network((batch.cuda().permute(0, 3, 1, 2).half() - mean) / std).argmax(1)

    finished = []
    with Streams(clip, STREAMS, after.format) as pipeline, ThreadPoolExecutor(1) as pool:
        working = pool.submit(classify)
        while len(finished) < 9 and not working.done():
            time.sleep(0.05)
        time.sleep(SECONDS)
        is_done.set()
        working.result()
    return STREAMS * (len(finished) - 9) / (finished[-1] - finished[8])


def rows_for(clip, small_clip, model, network):
    def alone(index):
        return f"{CUDA_CAPS} ! fakesink name=end{index}"

    def classifier(index):
        element = f"cudaclassify name=classify{index} model={model} precision=fp16"
        return f"{element} ! fakesink name=end{index}"

    def whole(index):
        return f"{FILTERS} ! {classifier(index)}"

    # It keeps the model loaded, so that each run has the same memory to start from.
    with Pipeline(f"appsrc ! {classifier(0)} async=false", share_context=False):
        # Our elements' memory stays a few seconds as spares, so a run without them comes between.
        decoder, decoders = play(clip, 1, alone), play(clip, STREAMS, alone)
        one, small_decoders = play(clip, 1, whole), play(small_clip, SMALL_STREAMS, alone)
        many, small = play(clip, STREAMS, whole), play(small_clip, SMALL_STREAMS, whole)
    yield f"{STREAMS} decoders alone", decoders.frames_a_second, "frames/s"
    yield f"{STREAMS} streams, filtered and classified", many.frames_a_second, "frames/s"
    yield (
        "Their share of the decoders' speed",
        100 * many.frames_a_second / decoders.frames_a_second,
        "%",
    )
    yield "Their mean batch", statistics.fmean(many.batch_sizes), "frames"
    yield f"{SMALL_STREAMS} decoders of 360p alone", small_decoders.frames_a_second, "frames/s"
    yield (
        f"{SMALL_STREAMS} streams of 360p, filtered and classified",
        small.frames_a_second,
        "frames/s",
    )
    yield "Their share at 360p", 100 * small.frames_a_second / small_decoders.frames_a_second, "%"
    yield "Their mean batch at 360p", statistics.fmean(small.batch_sizes), "frames"
    yield "One stream, filtered and classified", one.frames_a_second, "frames/s"
    yield (
        "Its median time in cudaclassify",
        1000 * statistics.median(one.seconds_in_classifier),
        "ms",
    )
    further = (many.gpu_bytes - one.gpu_bytes - (decoders.gpu_bytes - decoder.gpu_bytes)) / (
        STREAMS - 1
    )
    yield "GPU memory of a further stream, beyond its decoder's", further / MEGABYTE, "MB"
    yield (
        f"{STREAMS} streams through appsink, Python and PyTorch",
        through_python(clip, network),
        "frames/s",
    )


def save_resnet(path):
    """The weights are random, which takes the same time."""
    network = timm.create_model("resnet50").eval()
    save_model(torch.jit.script(network), Card(crop_fraction=0.95, interpolation="bicubic"), path)
    return network


def measure():
    with tempfile.TemporaryDirectory() as name:
        clips, model = (
            [Path(name, "large.h264"), Path(name, "small.h264")],
            Path(name, "resnet50.pt"),
        )
        for clip, size in zip(clips, [(1920, 1080), (640, 360)], strict=True):
            encode_clip(clip, size=size)
            clip.write_bytes(clip.read_bytes() * 200)
        network = save_resnet(model)
        for title, value, unit in rows_for(*clips, model, network):
            yield {"name": title, "value": value, "unit": unit}
