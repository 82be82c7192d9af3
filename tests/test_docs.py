"""Each element has a page, which lists its properties and has a launch line that runs."""

import re

import cv2
import numpy as np
import pytest

from support import models
from support.cameras import BARREL
from support.commands import gst_launch, run
from support.detectors import FAMILIES, YOLO
from support.frames import Box
from support.machine import BUILD, ROOT
from support.saved import cudareplay, object_line

PAGES = ROOT / "docs" / "elements"
# Those of GstObject, GstBin and GstBaseTransform, and the two that docs/elements.md describes.
COMMON_PROPERTIES = {"name", "parent", "qos", "backend", "cuda-device-id"}
COMMON_PROPERTIES |= {"async-handling", "message-forward"}


def elements_of(plugin):
    return re.findall(r"^  (cuda\w+):", run("gst-inspect-1.0", plugin).stdout, re.MULTILINE)


ELEMENTS = [name for plugin in BUILD.glob("gst/*/libgst*.so") for name in elements_of(plugin)]
each_element = pytest.mark.parametrize("element", sorted(ELEMENTS))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds the files that the launch lines name."""
    folder = tmp_path_factory.mktemp("docs")
    BARREL.save(folder / "camera.yaml")
    cv2.imwrite(str(folder / "roi.png"), 255 * np.tri(48, 64, dtype=np.uint8))
    models.save(models.MeanColor(), folder / "model.pt")
    YOLO.save(folder, corners=()).rename(folder / "detr.onnx")
    FAMILIES["yunet"].save(folder, corners=()).rename(folder / "yunet.onnx")
    cudareplay(folder / "objects.jsonl", object_line(Box(10, 20, 30, 40, "face")))
    made = gst_launch(
        "videotestsrc num-buffers=5 ! video/x-raw,format=I420,width=640,height=480 "
        f"! x264enc ! mp4mux ! filesink location={folder}/clip.mp4"
    )
    assert made.returncode == 0
    return folder


def test_there_is_a_page_for_each_element():
    assert {page.stem for page in PAGES.glob("*.md")} == set(ELEMENTS)


@each_element
def test_the_page_has_every_property_and_a_picture(element):
    page = (PAGES / f"{element}.md").read_text()
    inspected = run("gst-inspect-1.0", element).stdout.split("Element Properties:")[1]
    properties = set(re.findall(r"^  ([a-z-]+) *:", inspected, re.MULTILINE))
    assert "name" in properties
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", page, re.MULTILINE))
    assert {
        name for name in properties - COMMON_PROPERTIES if f"`{name}`" not in first_cells
    } == set()
    if element not in (
        "cudareplay",
        "cudareport",
        "cudatrack",
        "cudaurisrc",
    ):  # which have nothing to show
        assert (PAGES / re.search(r"!\[.*\]\((.*)\)", page)[1]).is_file()


@each_element
def test_the_launch_lines_run(element, folder):
    page = (PAGES / f"{element}.md").read_text().replace("\\\n", "")
    lines = re.findall(r"^\./run gst-launch-1\.0 (.*)", page, re.MULTILINE)
    assert any(element in line for line in lines)
    for line in lines:
        launched = gst_launch(line, cwd=folder)
        assert launched.returncode == 0, launched.stdout + launched.stderr
        assert "Got EOS" in launched.stdout


@pytest.mark.torch
@pytest.mark.parametrize("name", ["models", "pytorch"])
def test_the_python_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / f"{name}.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})
