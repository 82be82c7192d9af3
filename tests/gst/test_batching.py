"""Many streams through one model, and the frames that wait for it."""

import shutil
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch

import harness
from cudavision.card import Card
from support import models
from support.commands import run
from support.frames import Box, Frame
from support.machine import BUILD
from support.models import SMALL_INPUT, flat_rgb
from support.pipelines import (
    APP_SOURCE,
    CPU,
    SECOND,
    Pipeline,
    app_sink,
    classifying,
    cpu_and_gpu,
    each_route,
)

pytestmark = pytest.mark.torch

# No test waits this long, so a batch that is not full runs only if something drains it.
PATIENT = {"batch_timeout": 10_000}


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "numbers.pt"
    return models.save(models.Numbers(), path, Card(**SMALL_INPUT))


def numbered(number, size=(64, 48)):
    return flat_rgb((number, 0, 0), *size)


def number_of(output):
    """Its picture and its result must agree."""
    assert output.classes[0][0] == str(output.planes[0][0, 0, 0])
    return int(output.classes[0][0])


def fields(results, name):
    return [result[name] for result in results]


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


@each_route
def test_13_frames_at_batch_8_give_13_ordered_results(route, numbers):
    with classifying(route, numbers, batch_size=8, **PATIENT) as pipeline:
        for number in range(13):
            pipeline.push(numbered(number), number)
        pipeline.raw.end("in")
        assert [number_of(pipeline.pull()) for _ in range(13)] == list(range(13))
        pipeline.finish()
        results = pipeline.take("cudaclassify")
    assert fields(results, "class-id") == fields(results, "pts") == list(range(13))
    assert fields(results, "batch-size") == [8] * 8 + [5] * 5


@each_route
def test_pipelines_of_mixed_sizes_share_a_batch(route, numbers):
    pipelines = [classifying(route, numbers, batch_size=3, **PATIENT) for _ in range(3)]
    with pipelines[0], pipelines[1], pipelines[2]:
        for index, pipeline in enumerate(pipelines):
            pipeline.push(numbered(50 * index, (17 + 300 * index, 9 + 200 * index)))
        for index, pipeline in enumerate(pipelines):
            assert number_of(pipeline.pull()) == 50 * index
            assert fields(pipeline.take("cudaclassify"), "batch-size") == [3]


@each_route
def test_no_result_goes_to_another_stream_or_frame(route, numbers):
    streams, frames = 12, 20
    branches = [
        f"appsrc name=in{index} format=time "
        f"! {route.element('classify', model=numbers, stream_id=index)} "
        f"! {app_sink(f'out{index}')}"
        for index in range(streams)
    ]
    with Pipeline(" ".join(branches)) as pipeline:
        for frame in range(frames):
            for index in range(streams):
                picture = numbered(frames * index + frame, (32 + 7 * index, 24 + index))
                pipeline.raw.push(f"in{index}", picture, route.memory, frame)
        for index in range(streams):
            seen = [number_of(pipeline.pull(f"out{index}")) for _ in range(frames)]
            assert seen == list(range(frames * index, frames * (index + 1)))
        results = pipeline.take("cudaclassify")
    assert len(results) == streams * frames
    assert all(r["class-id"] == frames * int(r["stream-id"]) + r["pts"] for r in results)


class Small(torch.nn.Sequential):
    def __init__(self):
        torch.manual_seed(0)
        layers = torch.nn
        super().__init__(
            layers.Conv2d(3, 8, 3),
            layers.BatchNorm2d(8),
            layers.ReLU(),
            layers.Flatten(),
            layers.Linear(8 * 14 * 14, 7),
        )
        self[1].running_mean.normal_(0, 0.1)
        self.eval()


class Views(Small):
    """view() fails on the layout that is quicker."""

    def forward(self, x):
        for layer in self:
            x = layer(x)
            x = x.view(x.shape[0], -1).view(x.shape)
        return x


class Branches(Small):
    """It reads a result on the way, which a CUDA graph cannot."""

    def forward(self, x):
        sign = 1.0 if bool(x.min() > -100) else -1.0
        for layer in self:
            x = layer(x)
        return sign * x


class Mixes(Small):
    def forward(self, x):
        x = x - x.mean()
        for layer in self:
            x = layer(x)
        return x


class TakesOne(Small):
    def forward(self, x):
        x = x.reshape(1, 3, 16, 16)
        for layer in self:
            x = layer(x)
        return x


@cpu_and_gpu
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(
    ("kind", "batches"),
    [(Small, True), (Views, True), (Branches, True), (Mixes, False), (TakesOne, False)],
)
def test_batched_scores_equal_unbatched_ones_and_pytorchs(
    route, kind, batches, precision, tmp_path
):
    module = kind()
    model = models.save(module, tmp_path / "model.pt", Card(output="probabilities", **SMALL_INPUT))
    frames = [Frame.noise("RGB", 16, 16, seed=seed) for seed in range(5)]
    with torch.no_grad():
        inputs = [
            torch.tensor(frame.planes[0] / 255).float().permute(2, 0, 1)[None].contiguous()
            for frame in frames
        ]
        expected = torch.cat([module(each) for each in inputs])
    for size in [1, 5]:
        with classifying(
            route, model, batch_size=size, top_k=7, precision=precision, **PATIENT
        ) as pipeline:
            for frame in frames:
                pipeline.push(frame)
            for _ in frames:
                pipeline.pull()
            results = pipeline.take("cudaclassify")
            warned = any("runs with at most 1" in text for text in pipeline.take("warning"))
        assert fields(results, "batch-size") == [size if batches else 1] * 5
        assert warned == (size > 1 and not batches)
        np.testing.assert_allclose(
            list(map(models.echoed, results)),
            expected,
            0,
            3e-3 if route.backend == "cuda" else 1e-5,
        )


@pytest.mark.real_gpu
@pytest.mark.parametrize(
    ("precision", "is_half"), [("auto", False), ("fp32", False), ("fp16", True)]
)
def test_precision_sets_the_type(precision, is_half, tmp_path):
    model = models.save(
        models.Echo(), tmp_path / "echo.pt", Card(output="probabilities", **SMALL_INPUT)
    )
    with Pipeline.around(f"cudaclassify model={model} precision={precision}") as pipeline:
        [(_, score)] = pipeline.process(flat_rgb(77)).classes
    assert (score == float(np.float16(77 / 255))) == (is_half and torch.cuda.is_available())


@cpu_and_gpu
def test_the_timeout_ends_the_wait_for_a_dead_stream(route, numbers):
    dead, live = (classifying(route, numbers, batch_size=2, batch_timeout=20) for _ in range(2))
    with dead, live:
        assert [number_of(live.process(numbered(number))) for number in range(3)] == [0, 1, 2]


@cpu_and_gpu
def test_a_stream_whose_sink_is_stuck_holds_up_no_other(route, numbers):
    element = route.element("classify", model=numbers)
    with (
        Pipeline(f"videotestsrc ! {element} ! {app_sink(holds=1)}"),
        classifying(route, numbers) as live,
    ):
        assert [number_of(live.process(numbered(number))) for number in range(30)] == list(
            range(30)
        )


@cpu_and_gpu
def test_streams_join_and_leave_while_another_plays(route, numbers):
    with classifying(route, numbers) as staying:
        for visit in range(10):
            with classifying(route, numbers) as visiting:
                for number in range(6):
                    visiting.push(numbered(200))
                    staying.push(numbered(6 * visit + number))
                assert number_of(visiting.pull()) == 200
        assert [number_of(staying.pull()) for _ in range(60)] == list(range(60))


@each_route
def test_new_caps_drain_and_a_tag_does_not(route, numbers):
    with classifying(route, numbers, batch_size=4, **PATIENT) as pipeline:
        pipeline.push(numbered(1))
        pipeline.raw.send_event("in", "a tag")
        pipeline.push(numbered(2))
        pipeline.push(numbered(3, (32, 32)))
        outputs = [pipeline.pull() for _ in range(2)]
        assert [(number_of(output), output.width) for output in outputs] == [(1, 64), (2, 64)]
        assert fields(pipeline.take("cudaclassify"), "batch-size") == [2, 2]


@each_route
def test_a_flush_discards(route, numbers):
    with classifying(route, numbers, batch_size=4, **PATIENT) as pipeline:
        pipeline.raw.watch("c", "sink")
        for number in range(3):
            pipeline.push(numbered(number))
        wait_until(lambda: len(pipeline.raw.passages("c", "sink")) == 3)
        for event in ["flush-start", "flush-stop"]:
            pipeline.raw.send_event("in", event)
        for number in range(10, 14):
            pipeline.push(numbered(number))
        assert [number_of(pipeline.pull()) for _ in range(4)] == [10, 11, 12, 13]
        assert fields(pipeline.take("cudaclassify"), "class-id") == [10, 11, 12, 13]


@cpu_and_gpu
def test_a_flush_and_a_stop_reach_a_frame_that_waits_for_memory(route, numbers):
    element = route.element("classify", name="c", model=numbers, roi_labels="*", batch_size=32)
    with Pipeline(f"{APP_SOURCE} ! {element} ! {app_sink(holds=1)}", route.memory) as pipeline:
        pipeline.raw.watch("c", "sink")

        def clog(number):
            """The sink holds one frame, five have memory, and the next has to wait."""
            enough = len(pipeline.raw.passages("c", "sink")) + 7
            for _ in range(12):
                pipeline.push(replace(numbered(number), boxes=[Box(1, 1, 8, 8)] * 130))
            wait_until(lambda: len(pipeline.raw.passages("c", "sink")) >= enough)

        clog(1)
        for event in ["flush-start", "flush-stop"]:
            pipeline.raw.send_event("in", event)
        clog(2)
        assert pipeline.pull().boxes[0].related_class == "2"


def test_a_tag_that_waits_behind_a_frame_outlasts_a_flush(numbers):
    with classifying(CPU, numbers, batch_size=3, **PATIENT) as pipeline:
        pipeline.raw.watch("c", "sink")
        for number in range(2):
            pipeline.push(numbered(number))
            wait_until(lambda count=number + 1: len(pipeline.raw.passages("c", "sink")) == count)
            if number == 0:
                pipeline.raw.send_event("in", "a tag")
        for event in ["flush-start", "flush-stop"]:
            pipeline.raw.send_event("in", event)
        assert "a\\ tag" in pipeline.raw.output_tags("c")


@cpu_and_gpu
def test_queries_tell_the_latency_and_the_held_frames(route, numbers):
    with classifying(route, numbers, batch_size=8, batch_timeout=25) as pipeline:
        pipeline.process(numbered(0))
        assert pipeline.raw.latency("c") - pipeline.raw.latency("in") > 0.025 * SECOND
        assert pipeline.raw.buffers_needed("c") == 10


@pytest.mark.gpu
@pytest.mark.measures_memory
def test_a_late_backlog_allocates_nothing(numbers):
    elements = f"cudagaussian ! cudaclassify name=c model={numbers} ! cudasobel ! video/x-raw"
    with Pipeline(f"{APP_SOURCE} ! {elements} ! {app_sink(holds=1)}") as pipeline:
        pipeline.raw.watch("c", "sink")
        pipeline.process(numbered(0, (1280, 720)))
        free = harness.free_gpu_bytes()
        for _ in range(8):
            pipeline.push(numbered(0, (1280, 720)))
        wait_until(lambda: len(pipeline.raw.passages("c", "sink")) >= 6)
        for _ in range(8):
            pipeline.pull()
        assert harness.free_gpu_bytes() == free


def test_an_unlinked_pad_is_an_error_also_after_the_last_frame(numbers):
    with Pipeline(
        f"videotestsrc num-buffers=1 ! cudaclassify backend=cpu model={numbers} "
        "fakesink async=false"
    ) as pipeline:
        assert "Internal data stream error" in pipeline.error()


class NanInRed(torch.nn.Module):
    def forward(self, x):
        return torch.sqrt(0.5 - x.mean([2, 3]))


@cpu_and_gpu
def test_nan_stops_only_the_stream_that_gave_it(route, tmp_path):
    model = models.save(NanInRed(), tmp_path / "model.pt", Card(**SMALL_INPUT))
    bad, good = (classifying(route, model, batch_size=2, batch_timeout=200) for _ in range(2))
    with bad, good:
        bad.push(flat_rgb((255, 0, 0)))
        assert good.process(flat_rgb((90, 0, 90))).classes[0][0] == "1"
        assert "NaN" in bad.error()


@pytest.mark.real_gpu
@pytest.mark.parametrize("surfaces", [0, 1, 2, 4])
@pytest.mark.parametrize("batch_size", [0, 8])
def test_a_decoder_that_lends_its_surfaces_never_hangs(data, numbers, surfaces, batch_size):
    timeout = 10_000 if batch_size else 10
    branch = (
        f"filesrc location={data}/clips/bottles_h264.mp4 ! parsebin "
        f"! nvh264dec num-output-surfaces={surfaces} "
        f"! cudaclassify model={numbers} batch-size={batch_size} "
        f"batch-timeout={timeout} ! fakesink"
    )
    with Pipeline(f"{branch} {branch}" if batch_size == 0 else branch) as pipeline:
        pipeline.finish()
        times = defaultdict(list)
        for result in pipeline.take("cudaclassify"):
            times[result["pts"]].append(result["class-id"])
    assert [len(classes) for classes in times.values()] == [1 if batch_size else 2] * 1189
    assert list(times) == sorted(times)


@pytest.mark.skipif(
    not (BUILD / "tests/harness/batcher-stress").exists(), reason="no ThreadSanitizer"
)
def test_the_batcher_is_clean_under_threadsanitizer():
    # The sanitizer does not know the wider address randomisation of newer kernels.
    fixed_addresses = (
        ["setarch", "-R"]
        if shutil.which("setarch") and run("setarch", "-R", "true").returncode == 0
        else []
    )
    ran = run(*fixed_addresses, BUILD / "tests/harness/batcher-stress", env={"LD_PRELOAD": ""})
    assert (ran.returncode, ran.stderr) == (0, "")
    assert int(ran.stdout.split()[0]) > 8000
