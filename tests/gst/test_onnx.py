"""ONNX files as a runtime for both elements: their types and batches, and the bad ones."""

import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import softmax

from support.commands import gst_launch
from support.detectors import (
    COLORS,
    FAMILIES,
    FLOAT,
    HALF,
    YOLO,
    Graph,
    assert_finds,
    assert_says,
    detect,
    detecting,
    device_of,
    fields,
    mean_color,
    painted,
    scene,
)
from support.frames import Frame
from support.machine import ROOT
from support.pipelines import CPU, CUDA, Pipeline, classifying, cpu_and_gpu, each_route, error_of

FRAME, BOXES = scene()
AS_IT_IS = {"mean": 0, "std": 1}
both_elements = pytest.mark.parametrize("element", ["classify", "detect"])


def flat(color):
    return Frame.of("RGB", [np.full((48, 64, 3), color, np.uint8)])


def graph_for(element):
    return mean_color() if element == "classify" else YOLO.graph()


def error_with(element, model):
    """Without the path, which holds the test's name and so could hold any word."""
    return error_of(CPU.element(element, model=model)).replace(str(model.parent), "")


@each_route
@pytest.mark.parametrize("type", [FLOAT, HALF], ids=["float", "half"])
def test_cudaclassify_runs_batches_of_any_size_at_the_files_input_size(route, type, tmp_path):
    model = mean_color(type=type).save(tmp_path / "model.onnx")
    colors = np.random.default_rng(0).integers(0, 256, (13, 3))
    options = {"top_k": 3, "batch_size": 5, "batch_timeout": 10_000, **AS_IT_IS}
    with classifying(route, model, **options) as pipeline:
        for color in colors:
            pipeline.push(flat(color))
        pipeline.raw.end("in")
        for color in colors:
            expected = dict(zip("012", softmax(color / 255), strict=True))
            assert dict(pipeline.pull().classes) == pytest.approx(expected, abs=1e-3)
        results = pipeline.take("cudaclassify")
    assert fields(results, "batch-size") == [5] * 10 + [3] * 3
    assert set(fields(results, "device")) == {device_of(route)}


@cpu_and_gpu
@pytest.mark.parametrize("type", [FLOAT, HALF], ids=["float", "half"])
def test_a_large_batch_of_an_odd_size(route, type, tmp_path):
    graph = Graph((15, 11), 70, type)
    graph.output("scores", graph.ReduceMean(graph.pixels, axes=[2, 3], keepdims=0), [3])
    colors = np.random.default_rng(0).integers(0, 256, (70, 3))
    options = {"top_k": 3, "batch_size": 70, "batch_timeout": 10_000, **AS_IT_IS}
    with classifying(route, graph.save(tmp_path / "model.onnx"), **options) as pipeline:
        for color in colors:
            pipeline.push(flat(color))
        for color in colors:
            expected = dict(zip("012", softmax(color / 255), strict=True))
            assert dict(pipeline.pull().classes) == pytest.approx(expected, abs=1e-3)


@cpu_and_gpu
@pytest.mark.parametrize("name", ["yolov8", "rtdetr-with-sizes"])
def test_a_detector_in_half_precision(route, name, tmp_path):
    [objects] = detect(route, FAMILIES[name].save(tmp_path, type=HALF), [FRAME])
    assert_finds(objects, BOXES)


@cpu_and_gpu
@pytest.mark.parametrize("name", ["yolov8", "rtdetr-with-sizes"])
@pytest.mark.parametrize("batch", [1, 4, "batch"])
def test_each_frame_gets_its_own_boxes_whatever_the_files_batch(route, name, batch, tmp_path):
    counts = [3, 1, 0, 2, 1, 3, 2]
    with detecting(route, FAMILIES[name].save(tmp_path, batch=batch)) as pipeline:
        for count in counts:
            pipeline.push(painted(250, 140, BOXES[:count]))
        pipeline.raw.end("in")
        for _ in counts:
            pipeline.pull()
        results = pipeline.take("cudadetect")
        assert not [text for text in pipeline.take("warning") if "batch" in text.split()]
    for result, count in zip(results, counts, strict=True):
        assert_finds(result["objects"], BOXES[:count], range(count))


@cpu_and_gpu
def test_a_fixed_batch_is_filled_and_may_end_short(route, tmp_path):
    model = YOLO.save(tmp_path, batch=4)
    counts = [3, 1, 0, 2, 1, 3]
    with detecting(route, model, batch_size=4, batch_timeout=10_000) as pipeline:
        for count in counts:
            pipeline.push(painted(250, 140, BOXES[:count]))
        pipeline.raw.end("in")
        for count in counts:
            assert [box.label for box in pipeline.pull().boxes] == COLORS[:count]
        assert fields(pipeline.take("cudadetect"), "batch-size") == [4] * 4 + [2] * 2


def launch(element, route, model, **options):
    launched = gst_launch(
        "-m videotestsrc num-buffers=3 pattern=red ! video/x-raw,width=160,height=90 "
        f"! {route.element(element, model=model)} ! fakesink",
        **options,
    )
    assert launched.returncode == 0, launched.stdout
    assert launched.stdout.count(f"device=(string){device_of(route)}") == 3
    return launched


def test_one_line_says_how_to_export_a_faster_model_than_one_of_batch_1(tmp_path):
    def advice(batch):
        launched = launch("detect", CPU, YOLO.save(tmp_path, batch=batch))
        printed = (launched.stdout + launched.stderr).replace(str(tmp_path), "")
        assert "WARNING" not in printed
        lines = [line for line in printed.splitlines() if not line.startswith("Got message")]
        return [line for line in lines if "batch" in line and "export" in line.lower()]

    assert len(advice(1)) == 1
    assert not advice("batch")


@both_elements
@pytest.mark.parametrize("route", [CPU, pytest.param(CUDA, marks=pytest.mark.real_gpu)])
def test_libtorch_is_never_loaded(element, route, tmp_path):
    model = graph_for(element).save(tmp_path / "model.onnx")
    launch(element, route, model)  # a first run may scan the plugins, in a child of its own
    launched = launch(element, route, model, env={"LD_DEBUG": "files"})
    loaded = " ".join(re.findall(r"calling init: \S*/(\S+)", launched.stderr))
    assert "libonnxruntime" in loaded
    assert not re.search("libtorch|libc10", loaded)


@pytest.mark.real_gpu
@pytest.mark.parametrize("falls_back", [False, True])
def test_nodes_that_fall_back_to_the_cpu_give_a_warning(falls_back, tmp_path):
    graph = Graph((16, 12))
    scores = graph.ReduceMean(graph.pixels, axes=[2, 3], keepdims=0)
    if falls_back:  # CUDA has no kernel for any operator of this domain
        scores = graph.Scaler(scores, offset=[0.0], scale=[1.0], domain="ai.onnx.ml")
    graph.output("scores", graph.Relu(scores), [3])
    with classifying(CUDA, graph.save(tmp_path / "model.onnx"), **AS_IT_IS) as pipeline:
        labels = [pipeline.process(flat(color)).classes[0][0] for color in np.eye(3) * 255]
        warnings = [text for text in pipeline.take("warning") if "CPU" in text]
    assert labels == ["0", "1", "2"]
    assert len(warnings) == falls_back


@pytest.mark.gpu
@both_elements
def test_a_pipeline_without_a_context_is_brought_into_the_models(element, tmp_path):
    model = (
        YOLO.save(tmp_path) if element == "detect" else mean_color().save(tmp_path / "model.onnx")
    )
    launched = launch(element, CUDA, model, env={"GST_DEBUG": f"cuda{element}:4"})
    assert launched.stderr.count("context: the GPU's primary one") == 1
    assert launched.stdout.count("Got context from element") == 1


@pytest.mark.real_gpu
@pytest.mark.heavy
def test_models_record_their_graphs_while_decoders_come_and_go_in_their_context(tmp_path):
    model, is_over = YOLO.save(tmp_path, corners=()), threading.Event()
    line = (
        f"filesrc location={ROOT}/tests/fixtures/red-h265.mkv ! parsebin ! nvh265dec "
        f"! cudadetect model={model} ! fakesink"
    )

    def decode():
        counts = []
        while not is_over.is_set():
            with Pipeline(line, share_context=False) as pipeline:
                pipeline.finish()
                counts.append(len(pipeline.take("cudadetect")))
        return counts

    with detecting(CUDA, model), ThreadPoolExecutor() as pool:
        decoders = [pool.submit(decode) for _ in range(4)]
        try:
            for index in range(4):
                [objects] = detect(CUDA, shutil.copy(model, tmp_path / f"{index}.onnx"), [FRAME])
                assert_finds(objects, BOXES)
        finally:
            is_over.set()
    counts = [count for decoder in decoders for count in decoder.result()]
    assert len(counts) >= 4
    assert min(counts) == max(counts) > 0


@both_elements
def test_a_truncated_file(element, tmp_path):
    whole = graph_for(element).save(tmp_path / "model.onnx").read_bytes()
    for size in [30, len(whole) // 2, len(whole) - 1]:
        (tmp_path / "cut.onnx").write_bytes(whole[:size])
        assert_says(error_with(element, tmp_path / "cut.onnx"), "cut.onnx", "truncated")


def test_external_data_is_found_beside_the_file_or_named(tmp_path):
    options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 300}
    model = YOLO.graph().save(tmp_path / "model.onnx", **options)
    [objects] = detect(CPU, model, [FRAME])
    assert_finds(objects, BOXES)
    (tmp_path / "weights.bin").unlink()
    assert_says(error_with("detect", model), "model.onnx", "weights.bin")


@both_elements
def test_an_opset_that_is_too_new(element, tmp_path):
    model = graph_for(element).save(tmp_path / "model.onnx", opset=99)
    assert_says(error_with(element, model), "model.onnx", "opset", "99", "export")


@both_elements
def test_an_input_that_is_no_picture(element, tmp_path):
    graph = Graph((4, 224))
    graph.inputs[0].type.tensor_type.shape.dim[1].dim_value = 224  # and four channels, last
    graph.output("scores", graph.ReduceMean(graph.pixels, axes=[1, 2], keepdims=0), [4])
    assert_says(error_with(element, graph.save(tmp_path / "model.onnx")), "model.onnx", "224, 4]")


def test_a_second_input_that_nothing_fills(tmp_path):
    graph = YOLO.graph()
    graph.inputs.append(Graph(input="depth_map").inputs[0])
    assert_says(error_with("detect", graph.save(tmp_path / "model.onnx")), "depth_map")
