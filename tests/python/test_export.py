import json
import zipfile
from functools import partial

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from PIL import Image
from skimage import data as photos

from cudavision.cli import main
from cudavision.errors import CudavisionError
from cudavision.export import Options, export
from support.frames import Frame
from support.pipelines import process


def card_in(path):
    with zipfile.ZipFile(path) as archive:
        [name] = [name for name in archive.namelist() if name.endswith("/extra/cudavision.json")]
        return json.loads(archive.read(name))


def timm_folder(folder, classes=3, config=None, **model_config):
    model = timm.create_model("test_resnet", num_classes=classes).eval()
    model.pretrained_cfg |= config or {}
    folder.mkdir()
    timm.models._hub.save_for_hf(model, folder, model_config, safe_serialization=True)
    return model


def test_the_card_of_a_hub_model(resnet):
    card = card_in(resnet)
    labels = card.pop("labels")
    assert "resnet18" in card.pop("source")
    assert card == {
        "version": 1,
        "input_width": 224,
        "input_height": 224,
        "resize": "crop",
        "crop_fraction": 0.95,
        "interpolation": "bicubic",
        "mean": [0.485, 0.456, 0.406],
        "std": [0.229, 0.224, 0.225],
        "output": "logits",
    }
    assert (len(labels), labels[281], labels[812]) == (1000, "tabby", "space shuttle")


def test_a_folder_with_its_own_labels(tmp_path):
    config = {"crop_mode": "squash", "input_size": (3, 64, 96)}
    model = timm_folder(tmp_path / "my model", config=config, label_names=["猫", 'a "b"', "c"])
    export(str(tmp_path / "my model"), tmp_path / "out.pt")
    card = card_in(tmp_path / "out.pt")
    assert card["labels"] == ["猫", 'a "b"', "c"]
    assert (card["input_width"], card["input_height"], card["resize"]) == (96, 64, "stretch")
    batch = torch.rand(2, 3, 64, 96)
    torch.testing.assert_close(torch.jit.load(tmp_path / "out.pt")(batch), model(batch))


def test_a_model_that_cannot_be_served_leaves_the_old_file(tmp_path):
    timm_folder(tmp_path / "headless", classes=0)
    (tmp_path / "out.pt").write_text("old")
    with pytest.raises(CudavisionError, match="no classifier head"):
        export(str(tmp_path / "headless"), tmp_path / "out.pt")
    assert (tmp_path / "out.pt").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["headless", "out.pt"]


def test_an_unknown_name(tmp_path, capsys):
    assert main(["export", "no_such_net", "-o", str(tmp_path / "out.pt")]) == 1
    printed = capsys.readouterr().err
    assert "no_such_net does not load as a timm model" in printed
    assert "Traceback" not in printed


def test_an_output_folder_that_does_not_exist(tmp_path):
    with pytest.raises(CudavisionError, match="Cannot write to"):
        export("resnet18", tmp_path / "absent" / "out.pt")


def assert_serves_like(path, prepare, model):
    """The element's scores for a photo are those of the library's own pipeline."""
    photo = Image.fromarray(photos.rocket())
    with torch.no_grad():
        expected = model(prepare(photo))[0].softmax(0)
    output = process(
        f"cudaclassify backend=cpu model={path} top-k=3", Frame.of("RGB", [np.asarray(photo)])
    )
    assert [confidence for _, confidence in output.classes] == pytest.approx(
        expected.topk(3).values.tolist(), rel=0.02
    )
    return [label for label, _ in output.classes], expected.topk(3).indices.tolist()


@pytest.mark.torch
def test_torchvision_with_weights_from_a_training_loop(tmp_path):
    torch.manual_seed(0)
    model = torchvision.models.resnet18().eval()
    wrapped = {f"module.{name}": value for name, value in model.state_dict().items()}
    torch.save({"epoch": 3, "state_dict": wrapped}, tmp_path / "last.ckpt")
    export("torchvision:resnet18", tmp_path / "out.pt", Options(weights=tmp_path / "last.ckpt"))
    weights = torchvision.models.ResNet18_Weights.DEFAULT
    labels, best = assert_serves_like(
        tmp_path / "out.pt", lambda photo: weights.transforms()(photo)[None], model
    )
    assert labels[0] == weights.meta["categories"][best[0]]
    with pytest.raises(CudavisionError, match="for another model"):
        export(
            "torchvision:squeezenet1_1",
            tmp_path / "out.pt",
            Options(weights=tmp_path / "last.ckpt"),
        )


def hugging_face_models():
    import transformers as hf

    names = {"id2label": {0: "a", 1: "b", 2: "c"}}
    vit = hf.ViTConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        image_size=32,
        initializer_range=0.2,
        **names,
    )
    resnet = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], **names)
    yield hf.ViTForImageClassification(vit), hf.ViTImageProcessor(size={"height": 32, "width": 32})
    yield (
        hf.ResNetForImageClassification(resnet),
        hf.ConvNextImageProcessor(size={"shortest_edge": 56}),
    )


@pytest.mark.torch
def test_hugging_face_folders(tmp_path):
    torch.manual_seed(0)
    for model, processor in hugging_face_models():
        for part in model.eval(), processor:
            part.save_pretrained(tmp_path / "hf")
        export(str(tmp_path / "hf"), tmp_path / "out.pt")
        labels, best = assert_serves_like(
            tmp_path / "out.pt",
            partial(processor, return_tensors="pt"),
            lambda given, model=model: model(**given).logits,
        )
        assert labels == ["abc"[index] for index in best]
    model.resnet.save_pretrained(tmp_path / "hf")
    with pytest.raises(CudavisionError, match="no classifier head"):
        export(str(tmp_path / "hf"), tmp_path / "out.pt")


OWN_CODE = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(3 * 4 * 6, 2)

    def forward(self, x):
        return self.head(x.flatten(1))

text = lambda: "no model"
"""


def test_a_users_own_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(OWN_CODE)
    (tmp_path / "names.txt").write_bytes("tom\r\nfull\r\n\r\n".encode("utf-16"))
    state = {"head.weight": torch.ones(2, 72), "head.bias": torch.tensor([0.0, 5])}
    safetensors.torch.save_file(state, tmp_path / "w.safetensors")
    options = (
        "--weights w.safetensors --labels names.txt --input-size 6x4 --mean 0.5 --precision fp16"
    )
    assert main(["export", "net.py:Net", *options.split()]) == 0
    card = card_in(tmp_path / "model.pt")
    assert (card["labels"], card["input_width"], card["mean"]) == (["tom", "full"], 6, [0.5] * 3)
    assert torch.jit.load(tmp_path / "model.pt")(torch.ones(1, 3, 4, 6).half()).tolist() == [
        [72, 77]
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Net", "Give its size as --input-size"),
        ("Absent", "does not give a model"),
        ("text", "gives a str"),
    ],
)
def test_a_users_own_mistakes(name, cause, tmp_path):
    (tmp_path / "net.py").write_text(OWN_CODE)
    with pytest.raises(CudavisionError, match=cause):
        export(f"{tmp_path}/net.py:{name}", tmp_path / "out.pt")
