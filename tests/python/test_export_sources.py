"""export, for models and weights in the forms that people have them in."""

import argparse
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from PIL import Image
from skimage import data as photos

from cudavision.card import Card
from cudavision.cli import main
from cudavision.errors import CudavisionError
from cudavision.export import Options, export
from cudavision.model_input import ModelInput
from cudavision.onnx_session import OnnxSession
from cudavision.sources import load_source
from cudavision.sources.fitting import fitted
from cudavision.sources.from_transformers import preparing
from cudavision.sources.source import Source
from support import models

pytestmark = pytest.mark.torch


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def square(side):
    return {"width": side, "height": side}


def processor_of(family, **settings):
    import transformers

    return getattr(transformers, f"{family}ImageProcessor")(**settings)


def fitted_to(prepare, is_resize_given=False):
    return fitted(Source(torch.nn.Identity(), Card(), prepare), is_resize_given)


def assert_prepares_like(prepare, model, card):
    """On other photos than export has seen. Their sides leave nothing to round."""
    for photo in [photos.chelsea()[:, :450], photos.rocket()[:400, 200:400]]:
        ours = model(ModelInput(card)(torch.from_numpy(photo).permute(2, 0, 1)))[0]
        theirs = prepare(Image.fromarray(photo))
        assert ours.shape == theirs.shape
        assert (ours - theirs).abs().mean() * 255 * max(card.std) < 1.5


@pytest.mark.parametrize(
    ("family", "settings", "resize", "fraction"),
    [
        ("Levit", {"size": {"shortest_edge": 56}, "crop_size": square(56)}, "crop", 56 / 64),
        ("PPLCNet", {"resize_short": 64, "crop_size": square(56)}, "crop", 56 / 64),
        ("Perceiver", {"size": square(56), "crop_size": square(64)}, "crop", 56 / 64),
        ("Donut", {"size": {"width": 72, "height": 96}}, "letterbox", 1),
        ("PoolFormer", {"size": square(54), "crop_size": square(54)}, "crop", 0.9),
        ("MobileViT", {"size": {"shortest_edge": 72}, "crop_size": square(64)}, "crop", 64 / 72),
        ("EfficientNet", {"size": square(60), "rescale_offset": True}, "stretch", 1),
        ("DeiT", {"size": square(64), "crop_size": square(56)}, "stretch", 56 / 64),
        ("ViT", {"size": {"width": 64, "height": 48}, "do_rescale": False}, "stretch", 1),
    ],
)
def test_the_card_does_what_the_processor_does(family, settings, resize, fraction):
    prepare = preparing(processor_of(family, **settings))
    model, card = fitted_to(prepare)
    assert (card.resize, card.crop_fraction) == (resize, pytest.approx(fraction))
    assert_prepares_like(prepare, model, card)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("TextNet", {"size": {"shortest_edge": 64}}),
        ("Donut", {"size": {"width": 72, "height": 96}, "do_align_long_axis": True}),
        ("ViT", {"size": square(64), "resample": 0}),
        ("CLIP", {"size": {"shortest_edge": 48}, "crop_size": square(64)}),
    ],
)
def test_what_no_card_describes_needs_the_users_choice(family, settings):
    processor = processor_of(family, **settings)
    with pytest.raises(CudavisionError, match="choose --resize"):
        fitted_to(preparing(processor))
    _, card = fitted_to(preparing(processor), is_resize_given=True)
    assert card.mean == pytest.approx(processor.image_mean, abs=1e-5)


def timm_folder(channels=3, **config):
    model = timm.create_model("test_resnet", num_classes=4, in_chans=channels).eval()
    model.pretrained_cfg |= config
    Path("timm").mkdir(exist_ok=True)
    timm.models._hub.save_for_hf(model, "timm", safe_serialization=True)
    return model


def test_timms_transform_holds_over_its_settings():
    # It is bilinear for an input that is not square, whatever they say.
    timm_folder(input_size=(3, 48, 64), interpolation="bicubic", crop_pct=1.0)
    assert fitted(load_source("timm", None), False)[1].interpolation == "bilinear"
    timm_folder(1, input_size=(1, 64, 64), mean=(0.3,), std=(0.2,), crop_pct=1.0)
    source = load_source("timm", None)
    assert_prepares_like(source.prepare, *fitted_to(source.prepare))
    timm_folder(crop_mode="border")
    with pytest.raises(CudavisionError, match="a card cannot describe"):
        export("timm", Path("m.pt"))


def vit(labels, folder, layers=1, **settings):
    import transformers as hf

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "image_size": 32}
    config = hf.ViTConfig(
        num_hidden_layers=layers, id2label=dict(enumerate(labels)), **sizes, **settings
    )
    model = hf.ViTForImageClassification(config).eval()
    for part in model, processor_of("ViT", size=square(32)):
        part.save_pretrained(folder)
    return model


def settle(model):
    """Or the input would fade away in an untrained network."""
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 64, 64)], model)


def assert_same_scores(found, expected, side=32):
    batch = torch.randn(2, 3, side, side)
    with torch.no_grad():
        wanted = expected(batch)
        torch.testing.assert_close(found(batch), getattr(wanted, "logits", wanted))


def test_a_model_that_takes_bgr_is_served_rgb():
    import transformers as hf

    config = hf.PPLCNetConfig(scale=0.1, class_expand=8, num_labels=3)
    model = hf.PPLCNetForImageClassification(config)
    settle(model)
    for part in model.eval(), processor_of("PPLCNet", resize_short=36, crop_size=square(32)):
        part.save_pretrained("hf")
    export("hf", Path("m.pt"))
    assert_same_scores(torch.jit.load("m.pt"), lambda rgb: model(rgb.flip(1)).last_hidden_state)


def test_weights_for_a_hugging_face_model():
    own = vit("abc", "base")
    tuned = vit("vwxyz", "tuned", problem_type="multi_label_classification")
    card = export("base", Path("m.pt"), Options(weights=Path("tuned/model.safetensors")))
    assert (card.labels, card.output) == (list("vwxyz"), "multi-label")
    assert_same_scores(torch.jit.load("m.pt"), tuned)

    Path("tuned/model.safetensors").rename("best.bin")
    torch.save({f"net.{name}": each for name, each in own.state_dict().items()}, "wrapped.pt")
    for file, model, labels in [
        ("base/model.safetensors", own, list("abc")),
        ("wrapped.pt", own, list("abc")),
        ("best.bin", tuned, []),
    ]:
        source = load_source("base", Path(file))
        assert (source.card.labels, source.card.output) == (labels, "logits")
        assert_same_scores(source.model, model)

    vit("abc", "deeper", layers=2)
    for source, file in [("base", "deeper"), ("deeper", "base")]:
        with pytest.raises(CudavisionError, match="for another model"):
            load_source(source, Path(file, "model.safetensors"))


def test_timm_with_another_number_of_classes():
    timm_folder(label_names=list("abcd"))
    tuned = timm.create_model("test_resnet", num_classes=2).eval()
    torch.save(tuned.state_dict(), "tuned.pth")
    for name in ["timm", "test_resnet"]:
        source = load_source(name, Path("tuned.pth"))
        assert source.card.labels == []
        assert_same_scores(source.model, tuned)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("googlenet", {"transform_input": True, "init_weights": False}),
        ("mnasnet0_5", {}),
        ("squeezenet1_1", {}),
    ],
)
def test_torchvision_is_built_as_for_its_own_weights(name, settings):
    tuned = torchvision.models.get_model(name, num_classes=3, **settings)
    settle(tuned)
    safetensors.torch.save_file(tuned.state_dict(), "tuned.pth")
    source = load_source(f"torchvision:{name}", Path("tuned.pth"))
    assert source.card.labels == []
    assert_same_scores(source.model, tuned.eval(), 64)


OWN_CODE = """
import torch
from torch import nn

def layers():
    return nn.Sequential(nn.Conv2d(3, 4, 8), nn.Flatten(), nn.Linear(4, 3))

class Means(nn.Module):
    def forward(self, x):
        return x.mean([2, 3])

def ending_in(last):
    class Net(nn.Module):
        def forward(self, x):
            return last(x.mean([2, 3]))
    return Net()

class Named(nn.Module):
    def forward(self, x):
        return {"features": x.flatten(1), "logits": x.mean([2, 3])}

class Listed(nn.Module):
    def forward(self, x):
        return [x.mean([2, 3]), x.flatten(1)]

with_class = ending_in(lambda y: (y.argmax(1), y))
unnamed = ending_in(lambda y: {"age": y.repeat(1, 2), "kind": y})
softmax = ending_in(lambda y: y.softmax(1))
sigmoid = ending_in(lambda y: y.sigmoid())
yes_or_no = ending_in(lambda y: y[:, :1].sigmoid().squeeze(1))
small = ending_in(lambda y: y * 0.01 + 0.5)
best_two = ending_in(lambda y: tuple(y.topk(2)))
argmax = ending_in(lambda y: y.argmax(1))
as_float = ending_in(lambda y: y.argmax(1, keepdim=True).float())

torch.manual_seed(0)
grey = nn.Sequential(nn.Conv2d(1, 3, 8), nn.Flatten())
last = nn.Sequential(nn.Linear(3, 2), nn.Flatten())
"""


def exported(name, options="", output="m.pt"):
    Path("net.py").write_text(OWN_CODE)
    return main(f"export net.py:{name} --input-size 8 -o {output} {options}".split())


def card_of(name, **settings):
    Path("net.py").write_text(OWN_CODE)
    small = {"input_width": 8, "input_height": 8}
    return export(f"net.py:{name}", Path("m.pt"), Options(card=small | settings))


@pytest.mark.parametrize(
    ("name", "given", "output"),
    [
        ("softmax", {}, "probabilities"),
        ("softmax", {"output": "logits"}, "logits"),
        ("sigmoid", {}, "probabilities"),
        ("sigmoid", {"output": "multi-label"}, "probabilities"),
        ("yes_or_no", {}, "probabilities"),
        ("small", {}, "logits"),
        ("Means", {"output": "multi-label"}, "multi-label"),
    ],
)
def test_the_card_tells_what_the_scores_are(name, given, output):
    assert card_of(name, **given).output == output


@pytest.mark.parametrize("name", ["Named", "Listed", "with_class"])
def test_scores_among_other_outputs(name):
    for output in ["m.pt", "m.onnx"]:
        assert exported(name, output=output) == 0
    batch = torch.randn(2, 3, 8, 8)
    torch.testing.assert_close(torch.jit.load("m.pt")(batch), batch.mean([2, 3]))
    [scores] = OnnxSession(Path("m.onnx")).run(batch.numpy())
    np.testing.assert_allclose(scores, batch.mean([2, 3]), 0, 1e-6)


def test_grey_and_channels_last_inputs():
    batch = torch.rand(2, 3, 8, 8)
    grey = torchvision.transforms.functional.rgb_to_grayscale(batch)
    for name, inputs in [("grey", grey), ("last", batch.permute(0, 2, 3, 1))]:
        assert exported(name) == 0
        expected = runpy.run_path("net.py")[name](inputs)
        torch.testing.assert_close(torch.jit.load("m.pt")(batch), expected, rtol=0, atol=2e-4)


def test_one_score_may_have_two_names():
    for names, status in [("cat\ndog\n", 0), ("cat\ndog\nfox\n", 1)]:
        Path("names.txt").write_text(names)
        assert exported("yes_or_no", "--labels names.txt") == status


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("argmax", "the class, and no"),
        ("best_two", "the class, and no"),
        ("as_float", "the class, and no"),
        ("unnamed", "does not tell which"),
    ],
)
def test_outputs_that_are_no_scores(name, cause, capsys):
    assert exported(name) == 1
    assert cause in capsys.readouterr().err


class Tripwire:
    def __reduce__(self):
        return shutil.copy, ("net.py", "tripped")


def test_checkpoints_as_training_loops_save_them():
    Path("net.py").write_text(OWN_CODE)
    model = runpy.run_path("net.py")["layers"]()
    state = model.state_dict()

    def under(prefix):
        return {prefix + name: value for name, value in state.items()}

    extras = {"args": argparse.Namespace(out=Path("a")), "best": np.float64(1), "x": Tripwire()}
    for saved in [
        {"model": state, **extras},
        {"weights": under("module._orig_mod."), "epoch": 3},
        {"state_dict": under("net.model.") | {"criterion.weight": torch.ones(3)}},
    ]:
        torch.save(saved, "last.ckpt")
        assert_same_scores(load_source("net.py:layers", Path("last.ckpt")).model, model, 8)
    for saved, cause in [
        (model, "whole pickled model"),
        ({"student": state, "teacher": state}, "as student, teacher"),
        (state | {"3.weight": torch.ones(3)}, "for another model.*3.weight"),
        ([Tripwire()], "has no weights"),
    ]:
        torch.save(saved, "last.ckpt")
        with pytest.raises(CudavisionError, match=cause):
            load_source("net.py:layers", Path("last.ckpt"))
    assert not Path("tripped").exists()


def test_a_file_as_the_source_gets_advice_that_fits():
    state = {"weight": torch.ones(1)}
    torch.save(state, "my best.pth")
    timm_folder()
    safetensors.torch.save_file(state, "model.safetensors")
    models.save(models.MeanColor(), Path("script.pt"))
    Path("net.py").touch()
    Path("page.pt").write_text("<html>")
    for name, advice in [
        ("my best.pth", "--weights 'my best.pth'"),
        ("model.safetensors", "--weights model.safetensors"),
        ("timm/model.safetensors", "Give its folder, timm"),
        ("script.pt", "needs no export"),
        ("net.py", "net.py:Net"),
        ("page.pt", "does not load as weights"),
        ("runs/absent.pth", "There is no"),
    ]:
        with pytest.raises(CudavisionError, match=advice) as error:
            export(name, Path("m.pt"))
        assert "weights_only" not in str(error.value)
