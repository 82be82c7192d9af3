"""export, predict and verify for detectors, and for ONNX."""

import json
import os
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from skimage import data as photos

from cudavision import verify, verify_detector
from cudavision.card import Card, DetectorCard
from cudavision.cli import main
from cudavision.errors import CudavisionError
from cudavision.export import export
from cudavision.model_file import inspect_model
from support import detectors
from support.commands import run
from support.machine import ON_STAND_IN, ROOT
from support.needs import need_hub_model
from support.pipelines import has_gpu

pytestmark = pytest.mark.torch

OWN_CODE = """
import torch

class Spots(torch.nn.Module):
    '''In DETR's layout, the box around all that is red, and around all that is blue.'''

    def forward(self, x):
        inside = (x[:, ::2] - x[:, 1:2] > 0.5).to(x.dtype)
        across, down = inside.amax(2), inside.amax(3)
        boxes = [self.centre(across), self.centre(down), across.mean(2), down.mean(2)]
        present = across.amax(2)[:, :, None]
        scores = present * torch.tensor([[4.0, 0.0], [0.0, 3.0]]).to(x)
        return torch.cat([scores, 4 - 4 * present], 2), torch.stack(boxes, 2)

    def centre(self, profile):
        places = (torch.ones_like(profile).cumsum(2) - 0.5) / profile.size(2)
        return (profile * places).sum(2) / profile.sum(2).clamp(min=1)

class Sized(Spots):
    '''It cannot be scripted, and a trace takes its input's width for a constant.'''

    def forward(self, x, *unscriptable):
        logits, boxes = super().forward(x)
        return logits + int(x.shape[3]) / 1000, boxes

class Colours(torch.nn.Module):
    def forward(self, x):
        return x.mean([2, 3]) * 4

def faster_rcnn():
    from torchvision.models.detection import FasterRCNN, faster_rcnn, rpn
    from torchvision.ops import MultiScaleRoIAlign

    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 4, 16, 16)
    backbone.out_channels = 4
    predictor = faster_rcnn.FastRCNNPredictor(8, 3)
    predictor.cls_score.weight.data *= 5
    return FasterRCNN(
        backbone,
        min_size=96,
        max_size=160,
        rpn_anchor_generator=rpn.AnchorGenerator(((32,),), ((1.0,),)),
        rpn_post_nms_top_n_test=8,
        box_roi_pool=MultiScaleRoIAlign(["0"], 2, 2),
        box_head=faster_rcnn.TwoMLPHead(16, 8),
        box_predictor=predictor,
    )
"""
SPOTS = "net.py:Spots --head detr --mean 0 --std 1 --labels names.txt"
RED, BLUE = (20, 30, 60, 40), (120, 10, 50, 80)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(OWN_CODE)
    (tmp_path / "names.txt").write_text("red\nblue\n")
    (tmp_path / "pictures").mkdir()
    for name, size, boxes in [("a", (200, 100), [RED, BLUE]), ("b", (91, 150), [RED])]:
        picture = Image.new("RGB", size, "gray")
        for colour, (x, y, width, height) in zip(["red", "blue"], boxes, strict=False):
            picture.paste(colour, (x, y, x + width, y + height))
        picture.save(tmp_path / f"pictures/{name}.png")
    Image.new("RGB", (64, 64), "gray").save(tmp_path / "pictures/c.png")
    return tmp_path


def command(line):
    return main(line.split())


def predicted(line, capsys):
    capsys.readouterr()
    assert command(f"predict {line}") == 0
    return [row.split("\t") for row in capsys.readouterr().out.splitlines()]


def assert_finds_the_spots(model, capsys):
    rows = predicted(f"{model} pictures", capsys)
    assert [row[:2] for row in rows] == [
        ["pictures/a.png", "red"],
        ["pictures/a.png", "blue"],
        ["pictures/b.png", "red"],
        ["pictures/c.png"],
    ]
    numbers = np.array([row[2:] for row in rows[:3]], float)
    red, blue = (np.exp(logit) / (np.exp(logit) + 2) for logit in (4, 3))
    np.testing.assert_allclose(numbers[:, 0], [red, blue, red], 0, 0.002)
    np.testing.assert_allclose(numbers[:, 1:], [RED, BLUE, RED], 0, 2)


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("m.pt", "--input-size 300x200"),
        ("m.pt", "--input-size 256x224 --resize letterbox --padding 114"),
        ("m.onnx", "--input-size 160x160 --resize own-size"),
        ("m.onnx", "--input-size 256x224 --resize letterbox-top-left --precision fp16"),
    ],
)
def test_a_users_own_detector(output, options, folder, capsys):
    assert command(f"export {SPOTS} {options} -o {output}") == 0
    assert ("--precision fp16 -o m.pt2" in capsys.readouterr().err) == ("letterbox" in options)
    assert_finds_the_spots(output, capsys)
    found = verify.verify(folder / output, folder / "pictures", verify.Options())
    assert (found.frames, found.agreeing, found.objects, found.matched) == (3, 3, 3, 3)
    assert found.largest_in_levels < 1.1
    if "fp16" in options:
        graph = onnx.shape_inference.infer_shapes(onnx.load(output)).graph
        types = {each.name: each.type.tensor_type.elem_type for each in graph.value_info}
        differences = {types[node.output[0]] for node in graph.node if node.op_type == "Sub"}
        assert differences == {onnx.TensorProto.FLOAT16}


def test_a_file_of_card_version_3_still_opens(folder, capsys):
    """Spots, with the shortest side at 200 and the longest at most 300."""
    (folder / "old.onnx").symlink_to(ROOT / "tests/fixtures/card-v3.onnx")
    assert_finds_the_spots("old.onnx", capsys)
    assert [row[1:2] for row in predicted("old.onnx pictures --threshold 0.95", capsys)] == [
        ["red"],
        ["red"],
        [],
    ]
    assert len(predicted("old.onnx pictures/a.png --top-k 1", capsys)) == 1


def test_verify_sees_paths_that_differ(folder, monkeypatch):
    prepare = verify_detector.prepare
    monkeypatch.setattr(
        verify_detector, "prepare", lambda photo, card: prepare(photo.rotate(180), card)
    )
    model = ROOT / "tests/fixtures/card-v3.onnx"
    found = verify.verify(model, folder / "pictures", verify.Options())
    assert (found.agreeing, found.matched, found.objects) == (1, 0, 6)
    assert found.largest_in_levels > 100


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("export net.py:Spots", "name its family with --head"),
        ("export net.py:Spots --head yolo", "Choose one of .*yolov8"),
        ("export net.py:Spots --head yolov8 --input-size 64x64", "cudadetect refuses"),
        ("export net.py:Spots --head rtdetr --input-size 64x64 --labels names.txt", "2 labels"),
        ("export net.py:Sized --head detr --input-size 64x64", "other outputs.*--resize stretch"),
        ("export net.py:Sized --head detr --input-size 64x64 -o m.onnx", "other outputs"),
        (f"export {SPOTS} --filters cudagray", "a detector, which has no --filters"),
        ("export net.py:Colours --padding 3", "a classifier, which has no --padding"),
        ("export net.py:faster_rcnn --head detr", "has the head torchvision"),
        ("export net.py:faster_rcnn --precision fp16", "Leave out --precision"),
        ("export net.py:faster_rcnn -o m.pt2", r"ends in \.pt or \.onnx"),
        (f"predict {ROOT}/tests/fixtures/card-v1.pt pictures --head detr", "is a classifier"),
        (f"predict {ROOT}/tests/fixtures/card-v3.onnx pictures --head yolo", "no head"),
    ],
)
def test_mistakes_get_their_cause(line, cause, folder, capsys):
    assert command(line) == 1
    assert re.search(cause, capsys.readouterr().err)
    assert not list(folder.glob("m*"))


def test_predict_names_a_wrong_kind_of_file(folder, capsys):
    (folder / "a.engine").write_bytes(b"ftrt" + bytes(100))
    assert command("predict a.engine pictures") == 1
    assert "TensorRT engine" in capsys.readouterr().err


def test_each_card_refuses_the_other_task():
    with pytest.raises(ValueError, match="describes a detector"):
        Card.from_json(DetectorCard.for_head("yolox").to_json())
    with pytest.raises(ValueError, match="describes a classifier"):
        DetectorCard.from_json(Card().to_json())


def test_a_classifier_as_onnx(folder, capsys):
    (folder / "names.txt").write_text("r\ng\nb\n")
    rows = {}
    for output in ["m.pt", "m.onnx"]:
        assert (
            command(f"export net.py:Colours --labels names.txt --resize stretch -o {output}") == 0
        )
        rows[output] = predicted(f"{output} pictures --top-k 2", capsys)
    from_onnx, from_torch = np.array(rows["m.onnx"]), np.array(rows["m.pt"])
    assert (from_onnx[:, [0, 1, 3]] == from_torch[:, [0, 1, 3]]).all()
    scores = [each[:, [2, 4]].astype(float) for each in (from_onnx, from_torch)]
    np.testing.assert_allclose(*scores, 0, 1.5e-4)  # the last digit may round either way
    assert rows["m.onnx"][1][1] == "r"
    found = verify.verify(folder / "m.onnx", folder / "pictures", verify.Options())
    assert (found.agreeing, found.largest_difference) == (3, 0)


def test_a_stock_detector_needs_neither_a_card_nor_torch(folder):
    model = detectors.YOLO.save(folder, corners=())
    picture = Image.new("RGB", (128, 96), (60, 60, 60))
    picture.paste((230, 0, 0), (10, 20, 50, 70))
    picture.save("red.png")
    script = (
        "import sys; from cudavision.cli import main\n"
        "assert main(['predict', sys.argv[1], 'red.png']) == 0\n"
        "assert main(['verify', sys.argv[1], 'red.png', '--format', 'Y444']) == 0\n"
        "assert 'torch' not in sys.modules and 'libtorch' not in open('/proc/self/maps').read()"
    )
    ran = run(sys.executable, "-c", script, model, cwd=folder)
    assert ran.returncode == 0, ran.stderr
    assert re.match(r"red.png\tred\t0\.\d+\t10\t20\t40\t50\n", ran.stdout)
    assert "no card" in ran.stdout
    assert "1 of the 1 objects" in ran.stdout


@pytest.mark.parametrize("family", detectors.FAMILIES)
def test_a_file_without_a_card_is_known_for_a_detector(family, tmp_path):
    assert inspect_model(detectors.FAMILIES[family].save(tmp_path), None, None).is_detector


def assert_same_objects(rows, labels, scores, boxes, size):
    """`boxes` are the library's, as corners."""
    best = scores.argsort(descending=True)[: len(rows)]
    corners = boxes[best].reshape(-1, 2, 2).numpy().clip(0, size).reshape(-1, 4)
    numbers = np.array([row[2:] for row in rows], float)
    assert [row[1] for row in rows] == [labels[index] for index in best]
    np.testing.assert_allclose(numbers[:, 0], scores[best], 0, 0.01)
    np.testing.assert_allclose(detectors.corners_of(numbers[:, 1:]), corners, 0, 2)


@pytest.mark.parametrize("output", ["m.pt", "m.onnx"])
def test_a_detector_of_torchvision(output, folder, capsys):
    assert command(f"export net.py:faster_rcnn -o {output}") == 0
    photo = Image.fromarray(photos.rocket()).resize((96, 140))
    photo.save("photo.png")
    model = runpy.run_path("net.py")["faster_rcnn"]().eval()
    with torch.no_grad():
        [found] = model([torch.from_numpy(np.array(photo)).permute(2, 0, 1) / 255])
    rows = predicted(f"{output} photo.png --threshold 0.1 --top-k 3", capsys)
    assert len(rows) == 3
    labels = list(map(str, found["labels"].tolist()))
    assert_same_objects(rows, labels, found["scores"], found["boxes"], photo.size)


def tiny_detr():
    import transformers as hf

    backbone = hf.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 3, depths=[1] * 3, layer_type="basic"
    )
    config = hf.DetrConfig(backbone_config=backbone, init_std=0.3, **TINY)
    size = {"shortest_edge": 96, "longest_edge": 160}
    return hf.DetrForObjectDetection(config), hf.DetrImageProcessor(size=size)


def tiny_rtdetr():
    import transformers as hf

    backbone = hf.RTDetrResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 2, depths=[1] * 2, layer_type="basic", out_indices=[2]
    )
    config = hf.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[8],
        feat_strides=[8],
        encode_proj_layers=[0],
        encoder_hidden_dim=16,
        decoder_in_channels=[16],
        num_feature_levels=1,
        initializer_range=0.3,
        **TINY,
    )
    size = {"width": 96, "height": 140}
    return hf.RTDetrForObjectDetection(config), hf.RTDetrImageProcessor(size=size)


TINY = {"d_model": 16, "num_queries": 6, "id2label": {0: "a", 1: "b", 2: "c"}} | {
    f"{half}_{name}": value
    for half in ["encoder", "decoder"]
    for name, value in [("layers", 1), ("attention_heads", 2), ("ffn_dim", 16)]
}


@pytest.mark.parametrize(("make", "output"), [(tiny_detr, "m.pt"), (tiny_rtdetr, "m.onnx")])
def test_a_detector_of_hugging_face(make, output, folder, capsys):
    torch.manual_seed(6)
    model, processor = make()
    for part in model.eval(), processor:
        part.save_pretrained("hf")
    card = export("hf", folder / output)
    photo = Image.fromarray(photos.rocket()).resize((96, 140))
    photo.save("photo.png")
    with torch.no_grad():
        outputs = model(**processor(photo, return_tensors="pt"))
    [found] = processor.post_process_object_detection(outputs, 0, [photo.size[::-1]])
    best, second = found["scores"].topk(2).values
    assert best - second > 0.01, "with these weights, rounding would decide which box is the best"
    rows = predicted(f"{output} photo.png --threshold 0.01 --top-k 1", capsys)
    labels = [card.labels[index] for index in found["labels"]]
    assert_same_objects(rows, labels, found["scores"], found["boxes"], photo.size)
    if output == "m.pt":
        traced = torch.jit.load(output)
        assert "torch.device(" not in traced.code  # which a GPU could not run
        assert "CONSTANTS" not in traced.code  # for which it would wait
        logits, _ = traced.half()(torch.rand(5, 3, 70, 90).half())
        assert (logits.shape, logits.dtype) == ((5, 6, 4), torch.half)
        model.model.save_pretrained("hf")
        with pytest.raises(CudavisionError, match="lacks weights"):
            export("hf", folder / output)


on_request = pytest.mark.skipif(
    not (os.environ.get("CUDAVISION_TEST_SLOW") or (has_gpu() and not ON_STAND_IN)),
    reason="it takes minutes without a real GPU (see CUDAVISION_TEST_SLOW)",
)


@on_request
def test_a_detector_as_a_package(folder, capsys):
    assert command(f"export {SPOTS} --input-size 300x200 -o m.pt2") == 0
    assert_finds_the_spots("m.pt2", capsys)


@on_request
@pytest.mark.parametrize("output", ["detr.pt", "detr.onnx"])
def test_detr_is_as_accurate_as_in_transformers(output, data, tmp_path, capsys):
    coco = pytest.importorskip("pycocotools.coco")
    cocoeval = pytest.importorskip("pycocotools.cocoeval")
    if not (data / "coco").is_dir():
        pytest.skip(f"there is no {data / 'coco'}")
    need_hub_model("facebook/detr-resnet-50")
    export("facebook/detr-resnet-50", tmp_path / output)
    truth = coco.COCO(data / "coco/instances.json")
    images = {each["file_name"]: each["id"] for each in truth.imgs.values()}
    classes = {each["name"]: each["id"] for each in truth.cats.values()}
    rows = predicted(f"{tmp_path / output} {data}/coco/images --threshold 0.05", capsys)
    found = [
        {
            "image_id": images[Path(path).name],
            "category_id": classes.get(label, 0),
            "score": float(score),
            "bbox": list(map(float, box)),
        }
        for path, label, score, *box in (row for row in rows if len(row) > 1)
    ]
    evaluation = cocoeval.COCOeval(truth, truth.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    expected = json.loads((data / "coco/detr_resnet50_ap.json").read_text())["AP"]
    print(f"{len(found)} objects, and an AP of {evaluation.stats[0]:.4f}")
    assert evaluation.stats[0] == pytest.approx(expected, abs=0.01)
