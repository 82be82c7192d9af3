"""What happens to a pipeline while it plays."""

import ctypes
import gc
import os
from pathlib import Path

import pytest

import harness
from cudavision.card import Card
from support import models
from support.cases import assert_filtered, assert_same_pixels
from support.frames import Frame
from support.pipelines import (
    APP_SOURCE,
    SECOND,
    Pipeline,
    app_sink,
    cpu_and_gpu,
    each_route,
)

SOURCE = Frame.noise("NV12", 160, 90)
MEBIBYTE = 1 << 20


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    card = Card(input_width=32, input_height=32)
    return models.save(models.MeanColor(), tmp_path_factory.mktemp("model") / "model.pt", card)


@pytest.mark.torch
@each_route
def test_size_and_format_change_in_mid_stream(route, model):
    shapes = [("NV12", 160, 120), ("NV12", 321, 239), ("BGRx", 17, 9), ("I420", 640, 360)]
    frames = [Frame.noise(*shape, seed=seed) for shape in shapes * 2 for seed in range(3)]
    elements = f"{route.element('classify', model=model)} ! {route.element('gaussian')}"
    with Pipeline.around(elements, route.memory) as pipeline:
        for frame in frames:
            pipeline.push(frame)
        for frame in frames:
            assert_filtered(pipeline.pull(), frame, "gaussian")
        assert len(pipeline.take("cudaclassify")) == len(frames)


@pytest.mark.gpu
def test_memory_changes_in_mid_stream():
    with Pipeline.around("cudasobel") as pipeline:
        for pipeline.memory in ["system", "cuda", "system", "cuda"]:
            output = pipeline.process(SOURCE)
            assert output.memory == pipeline.memory
            assert_filtered(output, SOURCE, "sobel")


@pytest.mark.torch
@each_route
def test_flushing_seeks(route, model):
    still = "videotestsrc pattern=checkers-8 ! video/x-raw,format=NV12,width=160,height=90"
    with Pipeline(f"{still} ! {app_sink(holds=1)}") as pipeline:
        source = pipeline.pull()
    elements = f"{route.element('zoomball', sweep=5)} ! {route.element('classify', model=model)}"
    with Pipeline(f"{still} ! {route.upload} ! {elements} ! {app_sink(holds=1)}") as pipeline:
        pipeline.pull()
        for index in [90, 30, 60]:
            assert pipeline.raw.seek(index * SECOND // 30)
            output = pipeline.pull()
            assert output.pts == index * SECOND // 30
            assert len(output.classes) == 1
            assert_filtered(output, source, "zoomball", center_x=(205 - 250 * index / 149) / 160)


@each_route
def test_properties_change_while_playing(route):
    with Pipeline.around(route.element("gaussian") + " name=blur", route.memory) as pipeline:
        for sigma in [2, 0, 11, 0, 0.8]:
            pipeline.raw.set("blur", "sigma", str(sigma))
            assert pipeline.raw.get("blur", "sigma") == sigma
            assert_filtered(pipeline.process(SOURCE), SOURCE, "gaussian", sigma=sigma)


@cpu_and_gpu
def test_a_controller_moves_a_property(route):
    pipeline = Pipeline.around(route.element("sobel") + " name=edges", route.memory)
    pipeline.raw.control("edges", "scale", {0: 0.1, SECOND: 0.5})
    with pipeline:
        for seconds, scale in [(0, 0.1), (0.5, 0.3), (1, 0.5)]:
            output = pipeline.process(SOURCE, int(seconds * SECOND))
            assert_filtered(output, SOURCE, "sobel", scale=scale)


@each_route
@pytest.mark.parametrize(
    "name",
    ["gaussian", "sobel", "histeq", "zoomball", pytest.param("classify", marks=pytest.mark.torch)],
)
def test_the_other_branch_of_a_tee_is_unchanged(route, name, model):
    element = route.element(name, **({"model": model} if name == "classify" else {}))
    branches = f"tee name=t ! {element} ! {app_sink()} t. ! {app_sink('other')}"
    with Pipeline(f"{APP_SOURCE} ! {branches}", route.memory) as pipeline:
        for _ in range(3):
            output, other = pipeline.process(SOURCE), pipeline.pull("other")
            assert_filtered(output, SOURCE, "copy" if name == "classify" else name)
            assert_same_pixels(other, SOURCE)
            assert (len(output.classes), other.classes) == (name == "classify", [])


@pytest.mark.torch
@each_route
def test_timestamps_and_classes_survive_a_filter(route, model):
    elements = f"{route.element('classify', model=model)} ! {route.element('sobel')}"
    with Pipeline.around(elements, route.memory) as pipeline:
        for index, color in enumerate([(0, 0, 255), (255, 0, 0), (0, 255, 0)] * 2):
            output = pipeline.process(models.flat_rgb(color), 7 * SECOND + index)
            assert output.pts == 7 * SECOND + index
            assert [label for label, _ in output.classes] == [str(color.index(255))]


@pytest.fixture
def prompt_freeing():
    """Once it has seen large blocks, glibc keeps up to 64 MiB of freed ones for each thread."""
    mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
    mallopt(trim_threshold, MEBIBYTE // 8)
    mallopt(mmap_threshold, MEBIBYTE // 8)
    yield
    mallopt(trim_threshold, 64 * MEBIBYTE)
    mallopt(mmap_threshold, 32 * MEBIBYTE)


def resident_bytes():
    gc.collect()  # or what earlier tests left could be freed in between, and hide a leak
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.torch
@pytest.mark.measures_memory
@cpu_and_gpu
@pytest.mark.parametrize("pipelines", ["one", "new"])
@pytest.mark.usefixtures("prompt_freeing")
def test_50_starts_and_stops_leave_memory_flat(route, pipelines, tmp_path):
    """One leaked frame a cycle would be 150 MB. New pipelines each make their own CUDA context."""
    # The frames are large so that a leak shows. These settings keep the work on them small.
    model = models.save(models.MeanColor(), tmp_path / "model.pt", Card(crop_fraction=0.2))
    elements = [route.element("gaussian", size=3), route.element("histeq")]
    elements += [route.element("zoomball", radius=0.1), route.element("classify", model=model)]
    elements += [route.element("sobel"), "video/x-raw"]
    source = (
        "videotestsrc num-buffers=3 pattern=black ! video/x-raw,format=NV12,width=1920,height=1080"
    )
    description = " ! ".join([source, *elements, "fakesink"])
    reused = Pipeline(description)

    def use_after(cycles):
        for _ in range(cycles):
            fresh = pipelines == "new"
            with Pipeline(description, share_context=False) if fresh else reused as pipeline:
                pipeline.finish()
                assert len(pipeline.take("cudaclassify")) == 3
        on_gpu = -harness.free_gpu_bytes() if route.backend == "cuda" else 0
        return resident_bytes(), on_gpu, len(list(Path("/proc/self/fd").iterdir()))

    warm = use_after(5)
    host, gpu, descriptors = (end - start for start, end in zip(warm, use_after(50), strict=True))
    print(f"growth: host {host / MEBIBYTE:.1f} MiB, GPU {gpu / MEBIBYTE:.1f} MiB")
    assert host < 16 * MEBIBYTE
    assert gpu < 4 * MEBIBYTE
    assert descriptors <= 4


@each_route
def test_an_element_that_failed_starts_again(route):
    pipeline = Pipeline.around(route.element("gaussian", size=4) + " name=blur", route.memory)
    with pipeline:
        assert "odd" in pipeline.error()
    pipeline.raw.set("blur", "size", "5")
    with pipeline:
        assert_filtered(pipeline.process(SOURCE), SOURCE, "gaussian", size=5)
