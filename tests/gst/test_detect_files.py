"""What a detector's file tells of itself, and the files and options that are refused."""

import json
import zipfile
from functools import partial

import numpy as np
import pytest
import torch

from cudavision.card import Card
from support import models
from support.detectors import (
    COLORS,
    FAMILIES,
    SIZE,
    YOLO,
    always,
    assert_finds,
    assert_says,
    cells_of,
    detect,
    detecting,
    fields,
    filled,
    mean_color,
    painted,
    scene,
    segmentation,
    shares,
    ultralytics,
    yolov8,
)
from support.pipelines import CPU, Pipeline, cpu_and_gpu, error_of, error_of_classify
from support.tracing import Trace

FRAME, BOXES = scene()
THREE_BOXES = [[10, 10, 30, 30], [40, 40, 60, 60], [70, 10, 90, 30]]


def error_of_detect(model, route=CPU, **options):
    """Without the path, which holds the test's name and so could hold any word."""
    error = error_of(route.element("detect", model=model, **options), FRAME)
    return error.replace(str(model.parent), "")


@pytest.fixture(scope="module")
def yolo(tmp_path_factory):
    return YOLO.save(tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize(
    ("name", "metadata", "changes"),
    [
        ("yolov8", {}, {"batch": 1}),
        ("yolo-end-to-end", {"end2end": True}, {}),
        ("ultralytics-rtdetr", {"head": "RTDETRDecoder"}, {}),
        ("yolov8", {"task": "segment", "head": "Segment"}, {"layout": segmentation}),
        (
            "yolov8",
            {"task": "pose", "head": "Pose", "kpt_shape": [17, 3]},
            {"layout": partial(yolov8, further=51)},
        ),
    ],
    ids=["detect", "end-to-end", "rtdetr", "segment", "pose"],
)
@cpu_and_gpu
def test_an_ultralytics_export_needs_no_option(route, name, metadata, changes, tmp_path):
    model = FAMILIES[name].save(tmp_path, metadata=ultralytics(**metadata), **changes)
    [objects] = detect(route, model, [FRAME])
    assert_finds(objects, BOXES)
    assert fields(objects, "label") == COLORS


def test_an_export_with_dynamic_axes_runs_at_the_size_in_its_metadata(tmp_path):
    graph = YOLO.graph()
    for axis, name in [(2, "height"), (3, "width")]:
        graph.inputs[0].type.tensor_type.shape.dim[axis].dim_param = name
    graph.outputs[0].type.tensor_type.shape.dim[2].dim_param = "anchors"
    [objects] = detect(CPU, graph.save(tmp_path / "model.onnx", ultralytics()), [FRAME])
    assert_finds(objects, BOXES)


def test_names_are_read_as_python_writes_them(tmp_path):
    names = ["men's room", 'a "b", {c}: 1', "café 猫 \\ 'x' \"y\""]
    model = YOLO.save(tmp_path, metadata=ultralytics(names=dict(enumerate(names))))
    [objects] = detect(CPU, model, [FRAME])
    assert fields(objects, "label") == names


def test_a_labels_file_holds_over_the_models_names(yolo, tmp_path):
    (tmp_path / "labels.txt").write_text("stop\ngo\nsky\n")
    [objects] = detect(CPU, yolo, [FRAME], labels=tmp_path / "labels.txt", classes="sky,go")
    assert fields(objects, "label") == ["go", "sky"]


@pytest.mark.parametrize(
    "name", ["yolov8", "yolov5", "rtdetr-with-sizes", "rf-detr", "torchvision", "yunet"]
)
def test_shapes_or_output_names_tell_the_family(name, tmp_path):
    [objects] = detect(CPU, FAMILIES[name].save(tmp_path), [FRAME])
    assert_finds(objects, BOXES, [0, 0, 0] if name == "yunet" else [0, 1, 2])


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("yolox", ["yolov5", "yolox"]),
        ("yolo-end-to-end", ["yolo-end-to-end", "ultralytics-rtdetr"]),
        ("rtdetr", ["rtdetr", "rf-detr"]),
    ],
)
def test_shapes_that_fit_two_families_are_refused(name, choices, tmp_path):
    assert_says(error_of_detect(FAMILIES[name].save(tmp_path)), "head", *choices)


def test_yolov5_with_one_class_is_not_taken_for_end_to_end(tmp_path):
    model = FAMILIES["yolov5"].save(tmp_path, always(THREE_BOXES, [[0.9], [0.8], [0.1]]))
    assert_says(error_of_detect(model), "head", "yolov5", "yolo-end-to-end")
    [objects] = detect(CPU, model, [painted(*SIZE, [])], head="yolov5")
    assert fields(objects, "x") == [10, 40]


@pytest.mark.parametrize("head", ["yolo-end-to-end", "yolox", "detr", "torchvision", "yunet"])
def test_a_head_that_does_not_fit_the_outputs(head, tmp_path):
    assert_says(error_of_detect(FAMILIES["yolov8"].save(tmp_path), head=head), head, "252")


def test_properties_describe_an_input_that_is_not_the_familys(tmp_path):
    changes = {"mean": (0.5, 0.4, 0.3), "std": (0.25,) * 3, "corners": FAMILIES["rtdetr"].corners}
    model = FAMILIES["yolov8"].save(tmp_path, **changes)
    [objects] = detect(CPU, model, [FRAME], resize="stretch", mean="0.5,0.4,0.3", std=0.25)
    assert_finds(objects, BOXES)


def corners_and_levels(x):
    """As support.detectors.rectangles, for RGB in 0..1."""
    purity = x - x.amin(1, keepdim=True)
    levels = purity.amax([2, 3])
    across, down = purity.amax(2), purity.amax(3)
    first: list[torch.Tensor] = []
    last: list[torch.Tensor] = []
    for profile in [across, down]:
        is_inside = (profile > levels[..., None] / 2).to(x.dtype)
        first.append(is_inside.argmax(2).to(x.dtype))
        last.append(first[-1] + is_inside.sum(2))
    return torch.stack(first + last, 2), levels


class Yolo(torch.nn.Module):
    def __init__(self, size=SIZE):
        super().__init__()
        self.cells = cells_of(size)

    def forward(self, x):
        corners, levels = corners_and_levels(x)
        first, last = corners[..., :2], corners[..., 2:]
        rows = torch.cat([(first + last) / 2, last - first, torch.diag_embed(levels)], 2)
        return torch.nn.functional.pad(rows.transpose(1, 2), [self.cells - 3, 0])


class RtDetr(torch.nn.Module):
    def forward(self, x):
        corners, levels = corners_and_levels(x)
        corners = torch.stack([corners[..., i] / x.shape[3 - i % 2] for i in range(4)], 2)
        first, last = corners[..., :2], corners[..., 2:]
        return torch.diag_embed(levels).logit(1e-4), torch.cat(
            [(first + last) / 2, last - first], 2
        )


class Torchvision(torch.nn.Module):
    """Scripted, torchvision's detectors take a list, and give their losses before their boxes."""

    def forward(self, images: list[torch.Tensor]):
        losses: dict[str, torch.Tensor] = {}
        detections: list[dict[str, torch.Tensor]] = []
        for image in images:
            corners, levels = corners_and_levels(image[None])
            labels = torch.nonzero(levels[0] > 0.05)[:, 0]
            detections.append(
                {"boxes": corners[0][labels], "labels": labels, "scores": levels[0][labels]}
            )
        return losses, detections


def save_as_ultralytics(folder, size=SIZE):
    config = json.dumps(ultralytics(imgsz=size[::-1]))
    path = folder / "model.torchscript"
    torch.jit.script(Yolo(size)).save(path, _extra_files={"config.txt": config})
    return path


@pytest.mark.torch
@cpu_and_gpu
def test_an_ultralytics_torchscript_file_needs_no_option(route, tmp_path):
    upright, boxes = scene(100, 180)
    results = detect(route, save_as_ultralytics(tmp_path), [FRAME, upright])
    for objects, expected in zip(results, [BOXES, boxes], strict=True):
        assert_finds(objects, expected)
        assert fields(objects, "label") == COLORS


@pytest.mark.torch
@cpu_and_gpu
@pytest.mark.parametrize(("module", "head"), [(RtDetr, "rtdetr"), (Torchvision, "auto")])
def test_torchscript_that_gives_a_tuple_or_dicts(route, module, head, tmp_path):
    model = models.save(module(), tmp_path / "model.pt")
    frames = [FRAME, painted(250, 140, []), painted(250, 140, BOXES[:1])]
    results = detect(route, model, frames, head=head, input_width=128, input_height=96)
    for objects, count in zip(results, [3, 0, 1], strict=True):
        assert_finds(objects, BOXES[:count], range(count))


@pytest.mark.real_gpu
@pytest.mark.traces
@pytest.mark.parametrize("runtime", ["onnx", pytest.param("torch", marks=pytest.mark.torch)])
def test_only_the_boxes_reach_the_host(runtime, tmp_path):
    """At this size the model's output alone has 235 KB."""
    size = (640, 640)
    if runtime == "onnx":
        model = YOLO.save(tmp_path, size=size, metadata=ultralytics(imgsz=list(size)))
    else:
        model = save_as_ultralytics(tmp_path, size)
    trace = Trace(
        "-m videotestsrc num-buffers=1 pattern=red "
        "! video/x-raw,format=NV12,width=1920,height=1080 "
        "! cudaupload ! video/x-raw(memory:CUDAMemory) ! imagefreeze num-buffers=100 "
        f"! cudadetect model={model} ! cudasobel ! fakesink",
        tmp_path,
    )
    assert trace.all_frames == 100
    printed = trace.launched.stdout.replace("\\", "")
    assert printed.count("device=(string)cuda:0") == printed.count("label=(string)red") == 100
    trace.assert_no_frame_crosses(1920 * 1080 * 3 // 2)
    assert trace.bytes_a_frame("download") <= 64_000
    assert not trace.forbidden_calls()


def test_no_model():
    assert_says(error_of("cudadetect backend=cpu"), "model")


def test_an_onnx_classifier_as_a_detector_and_the_reverse(yolo, tmp_path):
    classifier = mean_color().save(tmp_path / "model.onnx")
    assert_says(error_of_detect(classifier), "classifier", "cudaclassify")
    assert_says(error_of_classify(yolo), "detector", "cudadetect")
    assert_says(error_of_classify(FAMILIES["rtdetr"].save(tmp_path)), "cudadetect")


@pytest.mark.torch
def test_a_torchscript_classifier_as_a_detector_and_the_reverse(tmp_path):
    for card in [None, Card(labels=COLORS)]:
        classifier = models.save(models.MeanColor(), tmp_path / "model.pt", card)
        assert_says(error_of_detect(classifier), "classifier", "cudaclassify")
    assert_says(error_of_classify(save_as_ultralytics(tmp_path)), "detector", "cudadetect")


def test_an_ultralytics_classifier(tmp_path):
    metadata = ultralytics(task="classify", head="Classify", imgsz=[12, 16])
    model = mean_color().save(tmp_path / "model.onnx", metadata)
    assert_says(error_of_detect(model), "classifier", "cudaclassify")


def test_an_export_of_turned_boxes(tmp_path):
    metadata = ultralytics(task="obb", head="OBB")
    model = YOLO.save(tmp_path, layout=partial(yolov8, further=1), metadata=metadata)
    assert_says(error_of_detect(model), "obb")


@pytest.mark.parametrize("has_metadata", [False, True], ids=["trtexec", "ultralytics"])
def test_a_tensorrt_engine(has_metadata, tmp_path):
    metadata = json.dumps(ultralytics()).encode()
    before = len(metadata).to_bytes(4, "little") + metadata if has_metadata else b""
    (tmp_path / "model.engine").write_bytes(before + b"ftrt" + bytes(range(256)) * 4)
    assert_says(error_of_detect(tmp_path / "model.engine"), "TensorRT", "ONNX")


def test_an_ultralytics_training_checkpoint(tmp_path):
    """As torch.save writes {"model": DetectionModel()}."""
    pickled = b"\x80\x02}X\x05\x00\x00\x00modelcultralytics.nn.tasks\nDetectionModel\n)\x81s."
    with zipfile.ZipFile(tmp_path / "best.pt", "w") as archive:
        archive.writestr("best/data.pkl", pickled)
        archive.writestr("best/data/0", bytes(64))
        archive.writestr("best/version", "3\n")
    assert_says(error_of_detect(tmp_path / "best.pt"), "checkpoint", "yolo export", "format=onnx")


@pytest.mark.parametrize("name", ["yolov8", "yolov5", "rtdetr"])
@pytest.mark.parametrize("count", [2, 5])
def test_labels_that_do_not_match_the_classes(name, count, tmp_path):
    labels = tmp_path / "names.txt"
    labels.write_text("\n".join("abcde"[:count]))
    error = error_of_detect(FAMILIES[name].save(tmp_path), head=name, labels=labels)
    assert_says(error, f"{count} labels", "3")


def test_an_unknown_name_in_classes(yolo):
    assert_says(error_of_detect(yolo, classes="red,gren"), "classes", "gren", "green")


@pytest.mark.parametrize("tiles", ["0", "3x", "2x0", "-1x2", "many", "2x2x2", "999x999"])
def test_bad_tiles(yolo, tiles):
    assert_says(error_of_detect(yolo, tiles=tiles), "tiles", tiles)


@cpu_and_gpu
@pytest.mark.parametrize("name", ["yolov8", "yolo-end-to-end", "rtdetr-with-sizes"])
@pytest.mark.parametrize("where", ["box", "score"])
def test_nan_outputs(route, name, where, tmp_path):
    corners, scores = np.float32(THREE_BOXES), np.full((3, 1), 0.9)
    (corners if where == "box" else scores)[1] = np.nan
    model = FAMILIES[name].save(tmp_path, always(corners, scores))
    assert "NaN" in error_of_detect(model, route, head=FAMILIES[name].head)


def rows_with_all_scores(graph, found):
    rows = graph.beside(shares(graph, found), found.scores)
    graph.output("output0", filled(graph, rows, found, 300), [300, 4 + found.classes])


@cpu_and_gpu
@pytest.mark.parametrize(
    ("name", "architecture", "changes"),
    [
        ("ultralytics-rtdetr", "rtdetr-l", {"layout": rows_with_all_scores}),
        ("yolo-end-to-end", "YOLOv10n", {}),
    ],
)
def test_an_export_from_before_the_key_for_the_head(route, name, architecture, changes, tmp_path):
    metadata = ultralytics(version="8.3.200", description=f"Ultralytics {architecture} model")
    del metadata["head"], metadata["end2end"]
    [objects] = detect(route, FAMILIES[name].save(tmp_path, metadata=metadata, **changes), [FRAME])
    assert_finds(objects, BOXES)


def test_suppression_in_the_model_keeps_to_the_batch_of_its_export(tmp_path):
    metadata = ultralytics(batch=2, args={"nms": True, "dynamic": True})
    model = FAMILIES["yolo-end-to-end"].save(tmp_path, metadata=metadata)
    with detecting(CPU, model, batch_size=4, batch_timeout=10_000) as pipeline:
        for _ in range(4):
            pipeline.push(FRAME)
        assert [len(pipeline.pull().boxes) for _ in range(4)] == [3] * 4
        assert fields(pipeline.take("cudadetect"), "batch-size") == [2] * 4


@pytest.mark.parametrize("text", ["background\nred\ngreen\nblue\n", "red\n"])
def test_labels_must_match_the_names_of_a_model_that_gives_classes(text, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    model = FAMILIES["yolo-end-to-end"].save(tmp_path, metadata=ultralytics(end2end=True))
    assert_says(error_of_detect(model, labels=tmp_path / "labels.txt"), "labels", "3 classes")


@pytest.mark.parametrize(("wanted", "count"), [("RED,blue", 0), ("*", 0), ("red,faces", 1)])
def test_a_label_that_the_detector_never_gives_is_warned_of(wanted, count, yolo):
    mask = CPU.element("mask", roi_labels=wanted, cover="inside")
    with Pipeline.around(f"{CPU.element('detect', model=yolo)} ! {mask}") as pipeline:
        for frame in [painted(250, 140, []), FRAME, FRAME]:
            pipeline.process(frame)
        warnings = pipeline.take("warning")
    assert len(warnings) == count
    assert all('"faces"' in text for text in warnings)
