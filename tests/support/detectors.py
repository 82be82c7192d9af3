"""Small ONNX detectors whose right answers are known, in the layout of each family.

A model has two halves. Its finder gives boxes, as corners in the input's pixels, and a score for
each class. Its layout writes those as the family's real models do.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from support.frames import Frame
from support.machine import ON_STAND_IN
from support.pipelines import Pipeline

COLORS = ["red", "green", "blue"]
LEVELS = [230, 204, 179]  # of each colour's rectangle, which become its confidence
BACKGROUND = 60
SIZE = (128, 96)
STRIDES = [8, 16, 32]
OBJECTNESS = 0.95
TO_THE_END = 2**20
FLOAT, HALF, INT64 = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT64


def ints(*values):
    return np.array(values, np.int64)


class Graph:
    """graph.Add(a, 1) adds a node and gives its output. Numbers and lists become floats."""

    def __init__(self, size=SIZE, batch="batch", type=FLOAT, input="images"):
        """A size of None takes any."""
        self.size, self.batch, self.type = size, batch, type
        self.nodes, self.constants, self.outputs = [], [], []
        width, height = size or ("width", "height")
        self.inputs = [helper.make_tensor_value_info(input, type, [batch, 3, height, width])]
        self.pixels = input if type == FLOAT else self.Cast(input, to=FLOAT)
        if size:
            self.width, self.height = size
        else:
            shape = self.Cast(self.Shape(input), to=FLOAT)
            self.width, self.height = self.part(shape, 0, 3), self.part(shape, 0, 2)

    def __getattr__(self, operator):
        def add(*inputs, **attributes):
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            output = f"{operator}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [output], output, **attributes))
            return output

        return add

    def constant(self, value):
        is_index = getattr(value, "dtype", None) == np.int64
        array = np.asarray(value, np.int64 if is_index else np.float32)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def part(self, tensor, axis, start, count=1):
        return self.Slice(tensor, ints(start), ints(start + count), ints(axis))

    def beside(self, *tensors):
        return self.Concat(*tensors, axis=-1)

    def sides(self):
        """The input's width, height, width and height."""
        return [*self.size] * 2 if self.size else self.beside(*[self.width, self.height] * 2)

    def for_each_input(self, array):
        """A constant, with the batch's axis before it."""
        pixel = self.part(self.part(self.part(self.pixels, 1, 0), 2, 0), 3, 0)
        return self.Add(self.Mul(self.Squeeze(pixel, ints(3)), 0), array)

    def output(self, name, tensor, shape, type=None, is_batched=True):
        type = type or self.type
        self.nodes.append(helper.make_node("Cast", [tensor], [name], to=type))
        shape = [self.batch, *shape] if is_batched else shape
        self.outputs.append(helper.make_tensor_value_info(name, type, shape))

    def save(self, path, metadata=None, opset=17, **options):
        graph = helper.make_graph(self.nodes, "test", self.inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid("", opset)]
        opsets += [helper.make_opsetid(name, 1) for name in {n.domain for n in self.nodes} - {""}]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
        onnx.save(model, path, **options)
        return path


@dataclass
class Found:
    boxes: str  # [batch, count, 4]
    scores: str  # [batch, count, classes]
    count: int
    classes: int


def rectangles(graph, family):
    """Finds a red, a green and a blue rectangle on grey. A confidence is the colour's level, less
    the error of the input's first and last pixel, where a wrong padding or mean shows."""
    mean, std = (np.float32(each).reshape(3, 1, 1) for each in (family.mean, family.std))
    rgb = graph.Add(graph.Mul(graph.pixels, std), mean)
    if family.is_bgr:
        rgb = graph.Gather(rgb, ints(2, 1, 0), axis=1)
    purity = graph.Sub(rgb, graph.ReduceMin(rgb, axes=[1]))
    spans = []
    for other_axis, length in [(2, graph.width), (3, graph.height)]:
        profile = graph.ReduceMax(purity, axes=[other_axis], keepdims=0)
        peak = graph.ReduceMax(profile, axes=[2])
        is_inside = graph.Cast(graph.Greater(profile, graph.Mul(peak, 0.5)), to=FLOAT)
        places = (
            np.arange(length, dtype=float)
            if graph.size
            else graph.Range(0, graph.Squeeze(length), 1)
        )
        from_end = graph.ReduceMax(graph.Mul(is_inside, graph.Sub(length, places)), axes=[2])
        end = graph.ReduceMax(graph.Mul(is_inside, graph.Add(places, 1)), axes=[2])
        spans.append((graph.Sub(length, from_end), end))
    for (start, stop), level in zip([(0, 1), (-1, TO_THE_END)], family.corners, strict=False):
        pixel = graph.Slice(rgb, ints(start, start), ints(stop, stop), ints(2, 3))
        error = graph.Abs(graph.Sub(graph.Squeeze(pixel, ints(3)), level / 255))
        peak = graph.Sub(peak, graph.ReduceMax(error, axes=[1]))
    (left, right), (top, bottom) = spans
    scores = graph.Mul(graph.Relu(peak), np.eye(3))
    return Found(graph.beside(left, top, right, bottom), scores, 3, 3)


def always(boxes, scores):
    """A finder that gives the same for any picture."""
    return lambda graph, _: Found(
        graph.for_each_input(np.float32(boxes)),
        graph.for_each_input(np.float32(scores)),
        *np.shape(scores),
    )


def input_size(graph, _):
    """Three boxes, whose confidences are 0.9, and the input's width and height over 4096."""
    sides = graph.Div(graph.beside([0.9 * 4096], graph.width, graph.height), 4096)
    boxes = [[0, 0, 30, 30], [30, 30, 60, 60], [60, 0, 90, 30]]
    return Found(*map(graph.for_each_input, [boxes, graph.Mul(sides, np.eye(3))]), 3, 3)


def cells_of(size):
    return sum(size[0] // stride * (size[1] // stride) for stride in STRIDES)


def centred(graph, boxes):
    """From corners to the centre and the size."""
    first, last = graph.part(boxes, 2, 0, 2), graph.part(boxes, 2, 2, 2)
    return graph.beside(graph.Mul(graph.Add(first, last), 0.5), graph.Sub(last, first))


def filled(graph, rows, found, count):
    """With rows of zeros before them, to make `count`."""
    return graph.Pad(rows, ints(0, count - found.count, 0, 0, 0, 0))


def best_of(graph, found):
    """Each box's score and class."""
    classes = graph.Cast(graph.ArgMax(found.scores, axis=2), to=FLOAT)
    return graph.ReduceMax(found.scores, axes=[2]), classes


def with_objectness(graph, scores):
    objectness = graph.Add(graph.Mul(graph.part(scores, 2, 0), 0), OBJECTNESS)
    return graph.beside(objectness, graph.Div(scores, OBJECTNESS))


def on_grids(graph, found, values):
    """For each stride, the rows of its grid. One of three boxes is in row 1 and column 2."""
    for index, stride in enumerate(STRIDES):
        box = graph.Div(graph.part(centred(graph, found.boxes), 1, index), stride)
        offset = graph.Sub(graph.part(box, 2, 0, 2), [2, 1])
        size = graph.Log(graph.Max(graph.part(box, 2, 2, 2), 0.01))
        row = graph.beside(offset, size, graph.part(values, 1, index))
        columns, rows = (graph.Div(side, [stride]) for side in (graph.width, graph.height))
        before = graph.Add(columns, 2)
        after = graph.Sub(graph.Mul(columns, rows), graph.Add(before, 1))
        pads = graph.beside([0], before, [0, 0], after, [0])
        yield stride, graph.Pad(row, graph.Cast(pads, to=INT64))


def yolov8(graph, found, further=0):
    """`further` channels follow the classes. They would pass for very sure ones."""
    count = max(cells_of(graph.size), found.count)
    rows = filled(graph, graph.beside(centred(graph, found.boxes), found.scores), found, count)
    if further:
        rows = graph.Pad(rows, ints(0, 0, 0, 0, 0, further), 0.99)
    channels = 4 + found.classes + further
    graph.output("output0", graph.Transpose(rows, perm=[0, 2, 1]), [channels, count])


def segmentation(graph, found):
    yolov8(graph, found, further=32)
    masks = graph.AveragePool(graph.pixels, kernel_shape=[4, 4], strides=[4, 4])
    masks = graph.Pad(masks, ints(0, 0, 0, 0, 0, 29, 0, 0))
    graph.output("output1", masks, [32, graph.height // 4, graph.width // 4])


def end_to_end(graph, found):
    rows = graph.beside(found.boxes, *best_of(graph, found))
    graph.output("output0", filled(graph, rows, found, 300), [300, 6])


def shares(graph, found):
    return graph.Div(centred(graph, found.boxes), graph.sides())


def ultralytics_rtdetr(graph, found):
    end_to_end(graph, replace(found, boxes=shares(graph, found)))


def yolov5(graph, found):
    count = 3 * cells_of(graph.size)
    rows = graph.beside(centred(graph, found.boxes), with_objectness(graph, found.scores))
    graph.output("output0", filled(graph, rows, found, count), [count, 5 + found.classes])


def yolox(graph, found):
    grids = dict(on_grids(graph, found, with_objectness(graph, found.scores)))
    shape = [cells_of(graph.size), 5 + found.classes]
    graph.output("output", graph.Concat(*grids.values(), axis=1), shape)


def yunet(graph, found):
    score, _ = best_of(graph, found)
    grids = dict(on_grids(graph, found, with_objectness(graph, graph.Mul(score, score))))
    for name, start, count in [("cls", 5, 1), ("obj", 4, 1), ("bbox", 0, 4), ("kps", 6, 10)]:
        for stride, rows in grids.items():
            values = graph.part(graph.Pad(rows, ints(0, 0, 0, 0, 0, 10)), 2, start, count)
            graph.output(f"{name}_{stride}", values, [f"cells_{stride}", count])


def logarithm(graph, values):
    return graph.Log(graph.Max(values, 1e-6))


def detr(graph, found):
    nothing = graph.Sub(1, graph.ReduceSum(found.scores, ints(2)))
    logits = graph.Add(logarithm(graph, graph.beside(found.scores, nothing)), 3)
    graph.output("logits", logits, [found.count, found.classes + 1])
    graph.output("pred_boxes", shares(graph, found), [found.count, 4])


def log_odds(graph, scores):
    return graph.Sub(logarithm(graph, scores), logarithm(graph, graph.Sub(1, scores)))


def rtdetr(graph, found):
    graph.output("logits", log_odds(graph, found.scores), [found.count, found.classes])
    graph.output("pred_boxes", shares(graph, found), [found.count, 4])


def rf_detr(graph, found):
    graph.output("dets", shares(graph, found), [found.count, 4])
    graph.output("labels", log_odds(graph, found.scores), [found.count, found.classes])


def rtdetr_with_sizes(graph, found):
    """The second input holds the width and the height that the boxes are wanted in."""
    name = "orig_target_sizes"
    graph.inputs.append(helper.make_tensor_value_info(name, INT64, [graph.batch, 2]))
    wanted = graph.Unsqueeze(graph.Cast(name, to=FLOAT), ints(1))
    boxes = graph.Mul(graph.Div(found.boxes, graph.sides()), graph.beside(wanted, wanted))
    scores, classes = (graph.Squeeze(each, ints(2)) for each in best_of(graph, found))
    graph.output("labels", classes, [found.count], INT64)
    graph.output("boxes", boxes, [found.count, 4])
    graph.output("scores", scores, [found.count])


def torchvision(graph, found):
    """Only the rows that hold something, so their number changes from frame to frame."""
    scores, classes = (graph.Reshape(each, ints(-1)) for each in best_of(graph, found))
    kept = graph.Squeeze(graph.NonZero(graph.Greater(scores, 0.05)), ints(0))
    boxes = graph.Gather(graph.Squeeze(found.boxes, ints(0)), kept)
    graph.output("boxes", boxes, ["found", 4], is_batched=False)
    graph.output("labels", graph.Gather(classes, kept), ["found"], INT64, is_batched=False)
    graph.output("scores", graph.Gather(scores, kept), ["found"], is_batched=False)


def ultralytics(**changes):
    """The metadata of an export, of which ONNX holds each value as a Python literal."""
    return {
        "description": "Ultralytics model trained on colours.yaml",
        "author": "Ultralytics",
        "stride": 32,
        "task": "detect",
        "head": "Detect",
        "batch": 1,
        "imgsz": [SIZE[1], SIZE[0]],
        "names": dict(enumerate(COLORS)),
        "args": {"batch": 1, "half": False, "dynamic": False, "opset": None, "nms": False},
        "channels": 3,
        "end2end": False,
        **changes,
    }


@dataclass(frozen=True)
class Family:
    head: str
    layout: Callable
    corners: tuple = ()  # the levels of the input's first and last pixel, for a frame of scene()
    mean: tuple = (0, 0, 0)
    std: tuple = (1, 1, 1)
    is_bgr: bool = False
    size: tuple | None = SIZE
    batch: int | str = "batch"
    type: int = FLOAT
    metadata: dict | None = None

    def graph(self, finder=rectangles):
        graph = Graph(self.size, self.batch, self.type)
        self.layout(graph, finder(graph, self))
        return graph

    def save(self, folder, finder=rectangles, name="model.onnx", **changes):
        family = replace(self, **changes)
        return family.graph(finder).save(folder / name, family.metadata)


CENTRED, UNPADDED = (114, 114), (BACKGROUND, BACKGROUND)
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
BGR_BYTES = {"std": (1 / 255,) * 3, "is_bgr": True}
FAMILIES = {
    "yolov8": Family("yolov8", yolov8, CENTRED),
    "yolo-end-to-end": Family("yolo-end-to-end", end_to_end, CENTRED),
    "ultralytics-rtdetr": Family("ultralytics-rtdetr", ultralytics_rtdetr, UNPADDED),
    "yolov5": Family("yolov5", yolov5, CENTRED),
    "yolox": Family("yolox", yolox, (BACKGROUND, 114), **BGR_BYTES),
    "detr": Family("detr", detr, UNPADDED, **IMAGENET, size=None),
    "rtdetr": Family("rtdetr", rtdetr, UNPADDED),
    "rtdetr-with-sizes": Family("rtdetr", rtdetr_with_sizes, UNPADDED),
    "rf-detr": Family("rf-detr", rf_detr, UNPADDED, **IMAGENET),
    "torchvision": Family("torchvision", torchvision, batch=1),
    "yunet": Family("yunet", yunet, (BACKGROUND, 0), **BGR_BYTES, size=None),
}
YOLO = replace(FAMILIES["yolov8"], metadata=ultralytics())


def mean_color(batch="batch", type=FLOAT):
    """A classifier, which scores each of R, G and B by its mean."""
    graph = Graph((16, 12), batch, type)
    graph.output("scores", graph.ReduceMean(graph.pixels, axes=[2, 3], keepdims=0), [3])
    return graph


def painted(width, height, boxes):
    """The boxes, as x, y, width and height, are red, green and blue. None leaves one out."""
    picture = np.full((height, width, 3), BACKGROUND, np.uint8)
    for color, box in zip(np.diag(LEVELS), boxes, strict=False):
        if box is not None:
            picture[box[1] : box[1] + box[3], box[0] : box[0] + box[2]] = color
    return Frame.of("RGB", [picture])


def scene(width=250, height=140):
    """A frame with three rectangles, and their boxes."""
    places = [(0.1, 0.15, 0.3, 0.2), (0.55, 0.1, 0.2, 0.5), (0.2, 0.7, 0.65, 0.22)]
    boxes = np.rint(np.multiply(places, [width, height] * 2)).astype(int).tolist()
    return painted(width, height, boxes), boxes


def detecting(route, model, **options):
    """A pipeline around a cudadetect named d."""
    return Pipeline.around(route.element("detect", name="d", model=model, **options), route.memory)


def detect(route, model, frames, **options):
    """The objects of each frame."""
    with detecting(route, model, **options) as pipeline:
        for frame in frames:
            pipeline.process(frame)
        results = pipeline.take("cudadetect")
    assert len(results) == len(frames)
    return [result["objects"] for result in results]


def device_of(route):
    return "cuda:0" if route.backend == "cuda" and not ON_STAND_IN else "cpu"


def fields(rows, name):
    return [row[name] for row in rows]


def boxes_of(objects):
    return [[each[name] for name in ("x", "y", "width", "height")] for each in objects]


def corners_of(boxes):
    boxes = np.reshape(boxes, (-1, 4))
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def overlaps(first, second):
    """The IoU of each of the first boxes with each of the second."""
    a, b = corners_of(first)[:, None], corners_of(second)[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(-1)
    areas = [(each[..., 2:] - each[..., :2]).prod(-1) for each in (a, b)]
    return shared / (sum(areas) - shared)


def assert_finds(objects, boxes, classes=(0, 1, 2), pixels=1):
    """An edge is found to half a pixel of the input, which is one of scene()'s."""
    assert fields(objects, "class-id") == list(classes)
    np.testing.assert_allclose(corners_of(boxes_of(objects)), corners_of(boxes), 0, pixels)
    levels = np.divide(LEVELS[: len(boxes)], 255)
    np.testing.assert_allclose(fields(objects, "confidence"), levels, 0, 0.005)


def assert_says(text, *words):
    missing = [word for word in words if word.lower() not in text.lower()]
    assert not missing, text
