import json
import zipfile

import pytest
import timm
import torch

from cudavision.errors import CudavisionError
from cudavision.export import export
from support.commands import cudavision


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


def test_an_unknown_name(tmp_path):
    exported = cudavision("export", "no_such_net", "-o", tmp_path / "out.pt")
    assert exported.returncode == 1
    assert "no_such_net does not load as a timm model" in exported.stderr
    assert "Traceback" not in exported.stderr


def test_an_output_folder_that_does_not_exist(tmp_path):
    with pytest.raises(CudavisionError, match="Cannot write to"):
        export("resnet18", tmp_path / "absent" / "out.pt")
