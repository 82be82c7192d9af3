"""What users' programs can rely on, as one line a fact. Run it to print this build's lines."""

import importlib
import inspect
import json
import re
import socket
import tempfile
from pathlib import Path

import torch

from cudavision.card import Card
from support import models
from support.commands import cudavision, gst_launch, run
from support.machine import BUILD

PYTHON_NAMES = {
    "cudavision": "ModelInput clahe gaussian gray histeq mask remap sobel zoom_ball",
    "cudavision.card": "Card Card.from_json Card.to_json save_model",
    "cudavision.classifier": "load_classifier Classifier.confidences Classifier.input_for "
    "Classifier.label_of",
    "cudavision.cli": "main",
    "cudavision.errors": "CudavisionError",
    "cudavision.export": "Options export read_labels",
    "cudavision.functional": "clahe gaussian gray histeq mask remap sobel zoom_ball",
    "cudavision.media": "read_picture",
    "cudavision.model_input": "ModelInput.finish ModelInput.forward ModelInput.resize",
    "cudavision.training": "Options train",
    "cudavision.training.folders": "find_examples",
    "cudavision.training.networks": "SmallCnn",
    "cudavision.training.sample_set": "sample_set",
    "cudavision.transforms": "Clahe Gaussian Gray Histeq Mask Remap Sobel ZoomBall",
    "cudavision.verify": "verify",
}


def elements():
    for plugin in ["cudavision", "cudaclassify"]:
        listing = run("gst-inspect-1.0", plugin).stdout
        for element in re.findall(r"^  (cuda\w+):", listing, re.MULTILINE):
            yield f"{element} in {plugin}"
            yield from (f"{element} {fact}" for fact in facts_of(element))


def facts_of(element):
    pads, properties = run("gst-inspect-1.0", element).stdout.split("Element Properties:")
    yield "type " + re.findall(r"\+----(\w+)", pads)[-1]
    for pad, caps in re.findall(r"template: '(\w+)'(.*?)\n\s*\n", pads, re.DOTALL):
        for kind, fields in re.findall(r"^ {6}(\S+)((?:\n {7,}.*)*)", caps, re.MULTILINE):
            for name in re.findall(r"\(string\)(\w+)", fields) or ["in any format"]:
                yield f"{pad} {kind} {name}"
    for name, body in re.findall(r"^  ([a-z-]+) *:.*((?:\n {20,}.*)*)", properties, re.MULTILINE):
        for line in body.strip().splitlines():
            # A choice's description is no promise, and a flag that is added breaks nothing.
            words = " ".join(re.sub(r"^(\s*\(\d+\): \S+) +- .*", r"\1", line).split())
            for fact in words.removeprefix("flags: ").split(", " if "flags: " in words else "\n"):
                yield f"{name}: {fact}"


def messages():
    with tempfile.TemporaryDirectory() as folder:
        model = models.save(models.MeanColor(), Path(folder, "m.pt"), Card(labels=models.COLORS))
        report = Path(folder, "report.jsonl")
        printed = gst_launch(
            f"-m videotestsrc num-buffers=1 ! cudaclassify backend=cpu model={model} "
            f"! cudareport emit=change location={report} ! fakesink"
        ).stdout
        for key, value in json.loads(report.read_text()).items():
            yield f"report {key} {type(value).__name__}"
    # A camera that refuses is announced as lost. The second branch then ends the run.
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        printed += gst_launch(
            f"-m cudaurisrc backend=cpu uri=rtsp://127.0.0.1:{refusing.getsockname()[1]}/a "
            "! fakesink videotestsrc is-live=true ! identity error-after=90 ! fakesink"
        ).stdout
    for name, fields in re.findall(r"\(element\): (cuda\w+), (.*)", printed):
        for field, kind in re.findall(r"([a-z-]+)\\*=\\*\((\w+)", fields):
            yield f"message {name} {field} {kind}"


def commands():
    for command in re.search(r"\{(.*?)\}", cudavision("--help").stdout)[1].split(","):
        usage, _, rest = cudavision(command, "--help").stdout.partition("\n\n")
        operands = re.sub(r"(?<!\w)\[?-[\w-]+( [A-Z_{][^\s\]]*)?( \||\])?", "", usage)
        yield " ".join(operands.split()[1:])
        for line in re.findall(r"^  (-\S.*?)(?:  |$)", rest, re.MULTILINE):
            for flag in re.findall(r"(?<!\S)--?[\w-]+", line):
                yield f"cudavision {command} {flag}"
                for choices in re.findall(r"\{(.*?)\}", line)[:1]:
                    yield from (f"cudavision {command} {flag} {one}" for one in choices.split(","))


def python_names():
    for module, names in PYTHON_NAMES.items():
        for name in names.split():
            found = importlib.import_module(module)
            for part in name.split("."):
                found = getattr(found, part)
            yield f"{module}.{name}"
            if isinstance(found, type) and issubclass(found, Exception):
                continue
            for place, each in enumerate(inspect.signature(found).parameters.values()):
                position = "keyword" if each.kind is each.KEYWORD_ONLY else place
                default = each.default
                if isinstance(default, float) and default.is_integer():
                    default = int(default)  # which is equal
                default = "" if default is each.empty else f"={default!r}"
                yield f"{module}.{name} {position} {each.name}{default}"


def operations():
    importlib.import_module("cudavision")
    for schema in torch._C._jit_get_all_schemas():
        if schema.name.startswith("cudavision::"):
            yield str(schema)


def headers():
    installed = json.loads((BUILD / "meson-info" / "intro-installed.json").read_text())
    for path in installed.values():
        if "/include/cudavision/" in path:
            yield "header " + path.partition("/include/")[2]


PARTS = {each.__name__: each for each in [elements, messages, commands, python_names, operations]}
PARTS["headers"] = headers

if __name__ == "__main__":
    print(json.dumps({name: sorted(set(part())) for name, part in PARTS.items()}, indent=0))
