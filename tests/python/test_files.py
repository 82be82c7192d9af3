"""What holds for the files of every command."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
import safetensors.torch
import torch
from PIL import Image

from cudavision.cli import main
from cudavision.pipeline import Pipeline
from support.needs import need_element

pytestmark = pytest.mark.torch

NAME = os.fsdecode(b"caf\xe9")
NETWORK = """
import torch
class Mean(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(-torch.ones(3))
    def forward(self, x):
        return self.gain * x.mean((2, 3))
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_such_a_name(tmp_path, monkeypatch):
    (tmp_path / NAME).mkdir()
    monkeypatch.chdir(tmp_path / NAME)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    # PyTorch would make this among the temporary files, in whichever test trains first.
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path.parent / "inductor"))
    monkeypatch.setenv("CUDAVISION_CACHE", str(Path("cache").absolute()))
    Path(f"{NAME}.py").write_text(NETWORK)
    Path(f"{NAME}.txt").write_text("red\ngreen\nblue\n")
    for color in ["red", "blue"]:
        Path("set", NAME + color).mkdir(parents=True)
        for index in range(2):
            Image.new("RGB", (16, 16), color).save(f"set/{NAME}{color}/{NAME}{index}.png")
    shutil.copy(f"set/{NAME}blue/{NAME}0.png", f"{NAME}.png")


def files():
    """Links go when the process ends."""
    return {path for path in Path("..").rglob("*") if "cudavision-link-" not in str(path)}


def export(output):
    return ["export", f"{NAME}.py:Mean", "--labels", f"{NAME}.txt", "--input-size=16", "-o", output]


TRAIN = ["train", "set", "--input-size=16", "--epochs=1", "--device=cpu", "-o", f"{NAME}-new.pt"]
DEMO = ["demo", f"{NAME}.png", f"{NAME}.mp4", "--model", f"{NAME}.pt"]


@pytest.mark.parametrize(
    "model", [f"{NAME}.pt", f"{NAME}.onnx", f"../{NAME}/model.onnx"], ids=ascii
)
def test_names_that_are_not_utf8(model, capsysbinary):
    if model.endswith("onnx"):
        pytest.importorskip("onnxruntime")
    weights = Path(f"{NAME}.safetensors")
    weights.write_bytes(safetensors.torch.save({"gain": torch.ones(3)}))
    assert main([*export(model), "--weights", str(weights)]) == 0
    assert main(["predict", model, f"{NAME}.png"]) == 0
    assert b"caf\xe9.png\tblue\t" in capsysbinary.readouterr().out
    assert main(["verify", model, f"{NAME}.png"]) == 0


def test_training_on_names_that_are_not_utf8(capsysbinary):
    assert main(TRAIN) == 0
    assert main(["predict", TRAIN[-1], f"{NAME}.png", "--top-k=2"]) == 0
    assert b"\tcaf\\xe9blue\t" in capsysbinary.readouterr().out


@pytest.mark.parametrize(
    ("words", "owner", "step", "number"),
    [
        (DEMO, Pipeline, "run", signal.SIGTERM),
        (DEMO, Pipeline, "run", signal.SIGHUP),
        (export("new.pt"), torch.jit, "save", signal.SIGTERM),
        (TRAIN, torch, "save", signal.SIGTERM),
        (["verify", f"{NAME}.pt", f"{NAME}.png"], Pipeline, "run", signal.SIGTERM),
    ],
    ids=["demo", "demo-hangup", "export", "train", "verify"],
)
def test_a_signal_leaves_no_unfinished_file(words, owner, step, number, monkeypatch, capsysbinary):
    if words is DEMO:
        need_element("x264enc", "nvh264enc")
    assert main(export(f"{NAME}.pt")) == 0
    before, original = files(), getattr(owner, step)

    started, closed, close = [], [], Pipeline.close

    def then_signal(*arguments, **options):
        original(*arguments, **options)
        started.extend(each for each in arguments if isinstance(each, Pipeline))
        assert files() > before
        assert callable(signal.getsignal(number)), "it would end the tests"
        try:
            signal.raise_signal(number)
        finally:
            signal.raise_signal(number)

    monkeypatch.setattr(owner, step, then_signal)
    monkeypatch.setattr(Pipeline, "close", lambda self: (close(self), closed.append(self)))
    inherited = signal.signal(number, signal.SIG_DFL)
    assert main(words) == 128 + number
    assert signal.signal(number, inherited) == signal.SIG_DFL
    assert files() == before
    assert all(each in closed for each in started), "its threads would outlive it"
