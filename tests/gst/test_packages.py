"""AOTInductor packages, from `cudavision export` to their results."""

import ctypes
import json
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

from cudavision.card import Card
from support.commands import cudavision
from support.models import flat_rgb
from support.pipelines import CPU, CUDA, Pipeline, error_of

pytestmark = pytest.mark.torch

DEVICE, ROUTE = ("cuda", CUDA) if torch.cuda.is_available() else ("cpu", CPU)
MODEL = """
import os

import torch
from torch._inductor import config

config.aot_inductor.precompile_headers = False  # which pays only from a second model on
os.environ.pop("LD_PRELOAD", None)  # the compiler needs no sanitizer

def make():
    layer = torch.nn.Conv2d(3, 3, (8, 12), bias=False)
    layer.weight.data = torch.eye(3)[..., None, None].repeat(1, 1, 8, 12) / 96
    return torch.nn.Sequential(layer, torch.nn.Flatten())
"""
# Finding out which vector instructions work takes Inductor longer than compiling this model.
QUICKLY = {"TORCHINDUCTOR_VEC_ISA_OK": "0", "AOT_INDUCTOR_COMPILE_WRAPPER_OPT_LEVEL": "O0"}
on_this_device = pytest.mark.real_gpu if DEVICE == "cuda" else lambda test: test


def export_into(folder):
    (folder / "net.py").write_text(MODEL)
    (folder / "labels.txt").write_text("red\ngreen\nblue\n")
    options = "--input-size 12x8 --mean 0 --std 1 --labels labels.txt --scores probabilities"
    precision = "fp16" if DEVICE == "cuda" else "fp32"
    exported = cudavision(
        "export",
        "net.py:make",
        "-o",
        "m.pt2",
        "--precision",
        precision,
        *options.split(),
        cwd=folder,
        env=QUICKLY,
    )
    assert exported.returncode == 0, exported.stderr


@pytest.fixture(scope="module")
def package(shared_folder):
    return shared_folder("package", export_into) / "m.pt2"


def with_metadata(package, path, **changes):
    with zipfile.ZipFile(package) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            is_metadata = name.endswith("_metadata.json")
            new.writestr(
                name, json.dumps(json.loads(content) | changes) if is_metadata else content
            )
    return path


@on_this_device
def test_a_package_with_a_card_runs_batches_of_any_size(package):
    colors = np.random.default_rng(0).integers(0, 256, (13, 3))
    element = ROUTE.element("classify", model=package, top_k=3, batch_size=8, batch_timeout=10_000)
    with Pipeline.around(element, ROUTE.memory) as pipeline:
        for color in colors:
            pipeline.push(flat_rgb(color))
        pipeline.raw.end("in")
        for color in colors:
            expected = dict(zip(["red", "green", "blue"], color / 255, strict=True))
            assert dict(pipeline.pull().classes) == pytest.approx(expected, abs=2e-3)
        assert [result["batch-size"] for result in pipeline.take("cudaclassify")] == [8] * 8 + [
            5
        ] * 5


@on_this_device
def test_a_package_tells_its_input_and_gets_no_other(package, tmp_path):
    bare = with_metadata(package, tmp_path / "bare.pt2", **{"cudavision.json": ""})
    with Pipeline.around(ROUTE.element("classify", model=bare)) as pipeline:
        assert pipeline.process(flat_rgb((0, 255, 0))).classes[0][0] == "1"
    card = {"cudavision.json": Card(input_width=12, input_height=7).to_json()}
    error = error_of(
        ROUTE.element("classify", model=with_metadata(package, tmp_path / "a.pt2", **card))
    )
    assert "1x3x7x12" in error
    assert "compiled for [-1, 3, 8, 12]" in error
    assert not ctypes.CDLL(None).getenv(b"AOTI_RUNTIME_CHECK_INPUTS")


@on_this_device
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"check_input_0", b"other", "does not tell what input"),
        (b"aoti_torch_dtype_float32()", b"aoti_torch_dtype_uint8()", "[-1, 3, 8, 12] of uint8"),
        (b"if (3 != ", b"if (4 != ", "[-1, 4, 8, 12] of float32"),
        (b"if (12 != arg", b"if (16 != arg", "compiled for [-1, 3, 8, 16]"),
        (b"if (96 != arg", b"if (128 != arg", "not dense"),
    ],
)
def test_a_package_that_takes_something_else(package, old, new, cause, tmp_path):
    with zipfile.ZipFile(package) as good, zipfile.ZipFile(tmp_path / "a.pt2", "w") as bad:
        for name in good.namelist():
            content = good.read(name)
            bad.writestr(name, content.replace(old, new) if name.endswith(".cpp") else content)
    assert cause in error_of(ROUTE.element("classify", model=tmp_path / "a.pt2"))


@on_this_device
def test_a_package_for_another_device(package, tmp_path):
    other = with_metadata(
        package, tmp_path / "other.pt2", AOTI_DEVICE_KEY="cuda", AOTI_COMPUTE_CAPABILITY="61"
    )
    error = error_of(ROUTE.element("classify", model=other))
    assert "is a package for a GPU of generation sm_61" in error
    assert "Export it again" in error


@on_this_device
def test_a_truncated_package(package, tmp_path):
    (tmp_path / "cut.pt2").write_bytes(package.read_bytes()[:-100])
    assert "truncated" in error_of(ROUTE.element("classify", model=tmp_path / "cut.pt2"))


@on_this_device
def test_predict_loads_a_package_in_a_fresh_process(package, tmp_path):
    Image.new("RGB", (12, 8), "blue").save(tmp_path / "a.png")
    assert "\tblue\t1.0" in cudavision("predict", package, tmp_path / "a.png", env=QUICKLY).stdout
