"""Speed and memory through the real elements."""

import time

import harness
from support.pipelines import CUDA_CAPS, Pipeline, app_sink

FOUR_FILTERS = "cudagaussian ! cudahisteq ! cudazoomball ! cudasobel"


def still_source(format, width, height, frames, upload=""):
    """It repeats one frame, and so costs next to nothing."""
    return (
        f"videotestsrc num-buffers=1 ! video/x-raw,format={format},width={width},height={height} "
        f"{upload} ! imagefreeze num-buffers={frames}"
    )


def seconds_to_end(description):
    with Pipeline(description) as pipeline:
        start = time.perf_counter()
        pipeline.finish()
        return time.perf_counter() - start


def frames_a_second(line_for, frames):
    """The difference between a long and a short run leaves out the start."""
    short = frames // 10
    seconds_to_end(line_for(short))
    rates = [
        (frames - short) / (seconds_to_end(line_for(frames)) - seconds_to_end(line_for(short)))
        for _ in range(3)
    ]
    return sorted(rates)[1]


def on_gpu(width, height, frames):
    source = still_source("NV12", width, height, frames, f"! cudaupload ! {CUDA_CAPS}")
    return f"{source} ! {FOUR_FILTERS}"


def gpu_bytes_a_pixel(width, height):
    before = harness.free_gpu_bytes()
    with Pipeline(f"{on_gpu(width, height, 12)} ! {app_sink(holds=1)}") as pipeline:
        for _ in range(6):
            pipeline.pull()
        return (before - harness.free_gpu_bytes()) / (width * height)


def measure_gpu():
    rate = frames_a_second(lambda frames: f"{on_gpu(1920, 1080, frames)} ! fakesink", 10_000)
    yield {"name": "Four filters, 1080p NV12", "unit": "frames/s", "value": rate}
    for name, size in [("1080p", (1920, 1080)), ("ten times the pixels", (6080, 3412))]:
        value = gpu_bytes_a_pixel(*size)
        yield {"name": f"Four filters' GPU memory, {name}", "unit": "bytes a pixel", "value": value}


def measure_cpu():
    """gaussianblur takes only AYUV, so ours gets another format of four bytes a pixel."""
    for element, format, frames in [
        ("cudagaussian backend=cpu", "RGBA", 100),
        ("gaussianblur", "AYUV", 4),
    ]:

        def line_for(count, element=element, format=format):
            return f"{still_source(format, 1920, 1080, count + 1)} ! {element} sigma=2 ! fakesink"

        rate = frames_a_second(line_for, frames)
        yield {"name": f"{element} sigma=2, 1080p", "unit": "frames/s", "value": rate}
