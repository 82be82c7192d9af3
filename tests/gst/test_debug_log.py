"""Each element tells its decisions in a debug category of its own name."""

import re

import numpy as np
import pytest
from PIL import Image

from support import models
from support.commands import gst_launch
from support.pipelines import cpu_and_gpu

FILTERS = ["gaussian", "gray", "histeq", "mask", "overlay", "remap", "sobel", "zoomball"]


@pytest.mark.torch
@cpu_and_gpu
def test_each_element_logs_its_decisions(route, tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "a.png")
    np.save(tmp_path / "map.npy", np.zeros((48, 64, 2), np.float32))
    models.save(models.MeanColor(), tmp_path / "m.pt")
    options = {"urisrc": {"uri": "a.png"}, "classify": {"model": "m.pt"}}
    options |= {"mask": {"polygons": "[]"}, "remap": {"map": "map.npy"}}
    names = ["urisrc", *FILTERS, "classify"]
    line = " ! ".join(route.element(name, **options.get(name, {})) for name in names)
    ran = gst_launch(
        f"{line} ! cudareport location=r.jsonl ! fakesink",
        cwd=tmp_path,
        env={"GST_DEBUG": "cuda*:4", "GST_DEBUG_NO_COLOR": "1"},
    )
    assert ran.returncode == 0, ran.stderr

    def log_of(name):
        return "\n".join(re.findall(rf"INFO +cuda{name} .*<cuda{name}0> (.*)", ran.stderr))

    on_gpu = route.backend == "cuda"
    memory = "CUDA" if on_gpu else "system"
    for name in names:
        assert ("back end: cuda, device 0" if on_gpu else "back end: cpu") in log_of(name)
        assert f"memory: {memory}" in log_of(name)
        assert re.search(r"format: (?=.*RGB).*64", log_of(name))
    assert "decoder: pngdec" in log_of("urisrc")
    assert re.search(r"model: m.pt on \w+.* 224x224 .*batch size: up to 32", log_of("classify"))
    assert "destination: r.jsonl" in log_of("report")
