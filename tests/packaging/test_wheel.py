"""Builds the wheel, installs it in a virtual environment, and does the main job there."""

import json
import os
import re
import shutil
import site
import sys
import tempfile
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from cudavision.card import Card
from support import jobs, models
from support.installed import Elsewhere, libraries_of
from support.machine import BUILD, ROOT


def build_wheel(elsewhere, pip, folder):
    """With the commands of the build under test, so that ccache has its objects already."""
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    chosen = {each["name"]: each["value"] for each in options}
    same = [f"gpu_archs={','.join(chosen['gpu_archs'])}", f"optimization={chosen['optimization']}"]
    compiler = f"{shutil.which('ccache') or ''} {os.environ.get('CXX', 'c++')}".strip()
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--wheel-dir", folder]
    with tempfile.TemporaryDirectory(dir=BUILD.parent) as beside:
        settings = [f"-Cbuild-dir={beside}", *(f"-Csetup-args=-D{each}" for each in same)]
        elsewhere(sys.executable, *pip, "wheel", *offline, *settings, ROOT, CXX=compiler)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.mark.torch
@pytest.mark.skipif(not find_spec("mesonpy"), reason="meson-python is not installed")
def test_the_main_job_runs_from_the_wheel(tmp_path):
    elsewhere = Elsewhere(tmp_path, LD_PRELOAD="")
    pip = ["-m", "pip", "--disable-pip-version-check"]
    wheel = build_wheel(elsewhere, pip, tmp_path)
    venv = tmp_path / "venv"
    elsewhere(sys.executable, "-m", "venv", "--without-pip", venv)
    # It borrows the dependencies, so torch and ONNX Runtime are not beside the package.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    elsewhere(venv / "bin/python", *pip, "install", "--no-deps", "--no-index", wheel)
    cudavision = venv / "bin/cudavision"

    assert elsewhere.attempt("gst-inspect-1.0", "cudagaussian").returncode != 0
    card = Card(labels=models.COLORS, **models.SMALL_INPUT)
    model = models.save(models.MeanColor(), tmp_path / "colors.pt", card)
    # The cat is ginger.
    assert re.search(
        r"Classes in 150 frames:\n +150 red", elsewhere(cudavision, "demo", "--model", model)
    )
    assert cv2.VideoCapture(str(elsewhere.folder / "demo.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 150

    jobs.save_detector(elsewhere.folder / "red.onnx")
    jobs.write_clip(elsewhere.folder / "clip.mp4", jobs.passing_square([100] * 3))
    elsewhere(cudavision, "run", "clip.mp4", "cudagray", "-o", "grey.mp4")
    assert np.ptp(jobs.frames_of(elsewhere.folder / "grey.mp4")[2, 100, 120]) < 5
    elsewhere(
        cudavision, "redact", "clip.mp4", "-o", "hidden.mp4", "--model=red.onnx", "--mode=fill"
    )
    assert jobs.frames_of(elsewhere.folder / "hidden.mp4")[2, 100, 120].max() < 20
    script = "import cudavision; chain = 'cudadetect model=red.onnx'\n"
    script += "print([len(frame.objects) for frame in cudavision.watch('clip.mp4', chain)])"
    assert elsewhere(venv / "bin/python", "-c", script).strip() == "[1, 1, 1]"

    plugins = elsewhere(cudavision, "plugin-path").strip()
    assert plugins.startswith(str(venv))
    assert libraries_of(f"{plugins}/libgstcudavision.so")
    # In a conda environment, the compiler's own search path would hide that this one is missing.
    search = elsewhere("patchelf", "--print-rpath", f"{plugins}/cudavision-torch.module")
    assert "$ORIGIN/../../torch/lib" in search.strip().split(":")
    line = "videotestsrc num-buffers=3 ! cudasobel ! fakesink"
    assert "Got EOS" in elsewhere("gst-launch-1.0", *line.split(), GST_PLUGIN_PATH=plugins)
    script = "import torch, cudavision; red = torch.eye(3)[:, :1, None]\n"
    script += "print(cudavision.__file__, cudavision.gray(red)[0].item())"
    file, luma = elsewhere(venv / "bin/python", "-c", script).split()
    assert file.startswith(str(venv))
    assert float(luma) == pytest.approx(0.299)
