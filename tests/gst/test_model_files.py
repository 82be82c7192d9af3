"""Model files, cards and label files: good ones as people save them, and bad ones."""

import json
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch

from cudavision.card import Card
from support import models
from support.machine import ROOT
from support.models import COLORS, flat_rgb
from support.pipelines import CPU, Pipeline, cpu_and_gpu, error_of, error_of_classify, process

pytestmark = pytest.mark.torch

GOOD_CARD = json.loads(Card(labels=COLORS).to_json())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return models.save(models.MeanColor(), tmp_path_factory.mktemp("model") / "model.pt")


@cpu_and_gpu
def test_a_file_of_card_version_1_still_opens(route):
    """An Echo for 4x2, stretched, with a mean of 0.5, a std of 0.25, and labels s0 to s23."""
    element = route.element("classify", model=ROOT / "tests/fixtures/card-v1.pt", top_k=24)
    output = process(element, flat_rgb((0, 255, 51)), route.memory)
    expected = np.repeat([-2, 2, -1.2], 8)
    assert dict(output.classes) == pytest.approx({f"s{i}": v for i, v in enumerate(expected)}, 1e-4)


def test_no_model():
    assert "cudavision export" in error_of("cudaclassify backend=cpu")


def test_missing_model(tmp_path):
    error = error_of_classify(tmp_path / "absent.pt")
    assert str(tmp_path / "absent.pt") in error
    assert "No such file" in error


def test_folder_as_model(tmp_path):
    assert "is a folder" in error_of_classify(tmp_path)


@cpu_and_gpu
def test_truncated_model(route, model, tmp_path):
    whole = model.read_bytes()
    for size in [2, 30, 100, len(whole) // 2, len(whole) - 30, len(whole) - 1]:
        (tmp_path / "cut.pt").write_bytes(whole[:size])
        assert "truncated" in error_of_classify(tmp_path / "cut.pt", route)


@pytest.mark.parametrize("as_zip", [True, False])
def test_state_dict(tmp_path, as_zip):
    path = tmp_path / "weights.pt"
    torch.save(models.MeanColor().state_dict(), path, _use_new_zipfile_serialization=as_zip)
    error = error_of_classify(path)
    assert "state_dict" in error
    assert "torch.jit.script" in error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"<!doctype html>", "not a TorchScript file"),
        (safetensors.torch.save({"gain": torch.eye(3)}), "is a safetensors file"),
        (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0:\xa6\x01", "is an ONNX model"),
    ],
)
def test_other_files_as_model(tmp_path, content, cause):
    (tmp_path / "model.pt").write_bytes(content)
    assert cause in error_of_classify(tmp_path / "model.pt")


def test_a_torch_export_archive(tmp_path):
    program = torch.export.export(models.MeanColor(), (torch.zeros(1, 3, 8, 8),))
    torch.export.save(program, tmp_path / "model.pt2")
    error = error_of_classify(tmp_path / "model.pt2")
    assert "is a torch.export archive" in error
    assert "aoti_compile_and_package" in error


class Greedy(torch.nn.Module):
    def forward(self, x):
        return x.mean([2, 3]) + x.new_ones([1 << 46]).sum()


@cpu_and_gpu
def test_lack_of_memory(route, tmp_path):
    error = error_of_classify(models.save(Greedy(), tmp_path / "model.pt"), route)
    on_gpu = route.backend == "cuda" and torch.cuda.is_available()
    assert f"not enough {'GPU memory' if on_gpu else 'memory'}" in error
    assert "smaller model" in error


def test_damaged_code_in_a_whole_archive(model, tmp_path):
    with zipfile.ZipFile(model) as good, zipfile.ZipFile(tmp_path / "bad.pt", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, b"def (" if name.endswith(".py") else good.read(name))
    assert "does not load" in error_of_classify(tmp_path / "bad.pt")


@cpu_and_gpu
@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (torch.nn.Conv2d(4, 2, 3), "input[1, 3, 224, 224] to have 4 channels"),
        (torch.nn.Linear(64, 2), "set input-width and input-height"),
        (torch.nn.Identity(), "[1, 3, 224, 224], where a classifier gives [1, classes]"),
        (models.MeanColor(float("nan")), "NaN"),
    ],
    ids=["four-channels", "other-size", "picture-output", "nan"],
)
def test_model_that_is_no_classifier_of_rgb(route, module, cause, tmp_path):
    assert cause in error_of_classify(models.save(module, tmp_path / "model.pt"), route)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 4}, "Upgrade cudavision"),
        ({"version": None}, '"version"'),
        ({"input_width": 224.5}, '"input_width"'),
        ({"input_height": 2**40}, '"input_height"'),
        ({"input_height": 5000}, "4096x4096"),
        ({"resize": "squash"}, '"crop" or "stretch" or "letterbox"'),
        ({"crop_fraction": 0}, "crop fraction"),
        ({"mean": [0.5]}, '"mean" must be three numbers'),
        ({"std": [1, 0, 1]}, "std holds 0"),
        ({"labels": [1, 2, 3]}, '"labels"'),
        ({"labels": ["a", "b"]}, "The card has 2 labels, but the model"),
    ],
)
def test_bad_card(change, cause, tmp_path):
    path = models.save(models.MeanColor(), tmp_path / "model.pt", json.dumps(GOOD_CARD | change))
    error = error_of_classify(path)
    assert cause in error
    assert str(path) in error


def test_mangled_cards_load_or_name_the_card(tmp_path):
    random = np.random.default_rng(5)
    text = json.dumps(GOOD_CARD)
    cards = ["[]", "7", "[" * 100_000, '{"version":' + "[" * 100_000 + "]" * 100_000 + "}"]
    for start in random.integers(0, len(text), 40):
        cards.append(text[:start] + str(random.choice(list('"{}[],-9e '))) + text[start + 1 :])
    refused = 0
    for card in cards:
        path = models.save(models.MeanColor(), tmp_path / "model.pt", card)
        with Pipeline.around(CPU.element("classify", model=path)) as pipeline:
            errors = pipeline.take("error")
            assert "card" in errors[0] if errors else pipeline.process(flat_rgb(9)).classes
            refused += bool(errors)
    assert refused >= 30


@pytest.mark.parametrize(
    "text", ["0.5,0.5", "1,2,3,4", "0.5;0.5;0.5", "red", "0,5,0,5,0,5", "1,", "nan", "[]"]
)
def test_bad_mean(model, text):
    assert f'mean is "{text}"' in error_of_classify(model, mean=f'"{text}"')
