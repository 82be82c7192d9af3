"""The kernels and the Python in the tutorial and on cudakernel's page, and the gallery's line."""

import re

import pytest
import torch

import cudavision
from support.commands import gst_launch
from support.machine import ROOT
from support.user_kernels import GALLERY


def blocks(language, page):
    found = re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("name", ["writing-a-kernel", "elements/cudakernel"])
def test_the_pages_kernels_and_python_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / f"{name}.md"
    for text in blocks("cpp", page):
        (tmp_path / "effect.cu").write_text(text)
        assert cudavision.kernel(text)(torch.full((3, 4, 4), 0.5)).eq(0.5).all()
    for example in blocks("python", page):
        names = {}
        exec(example, names)
        assert names["result"].shape == (8, 3, 224, 224)


def test_the_gallerys_launch_line_runs():
    [line] = blocks("sh", GALLERY / "README.md")
    launched = gst_launch(line.replace("\\\n", "").removeprefix("./run gst-launch-1.0"), cwd=ROOT)
    assert launched.returncode == 0, launched.stdout + launched.stderr
