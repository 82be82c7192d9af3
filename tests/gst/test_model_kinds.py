"""Classifiers as people have them, in the element and in Python."""

import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper
from scipy.special import expit, softmax

from cudavision.card import Card
from cudavision.classifier import load_classifier
from cudavision.errors import CudavisionError
from support import models
from support.detectors import FLOAT, HALF, Graph, ints
from support.frames import Frame
from support.machine import ROOT
from support.models import COLORS, SMALL_INPUT, flat_rgb
from support.pipelines import CPU, classifying, cpu_and_gpu, error_of_classify

pytestmark = pytest.mark.torch

COLOR = np.array([204, 51, 102])
MEANS = COLOR / 255
CARD = Card(**SMALL_INPUT)
LUMA = [0.299, 0.587, 0.114]


class Ending(torch.nn.Module):
    def __init__(self, ending):
        super().__init__()
        self.ending = ending

    def forward(self, x):
        return self.ending(x.mean([2, 3]))


def ending_in(ending, folder, card=CARD, **extra_files):
    """A model that returns what `ending` makes of the means of R, G and B."""
    traced = torch.jit.trace(Ending(ending), torch.rand(2, 3, 16, 16), strict=False)
    extra_files |= {"cudavision.json": card.to_json()} if card else {}
    traced.save(folder / "model.pt", _extra_files=extra_files)
    return folder / "model.pt"


def in_element(route, model, frame=None, **options):
    with classifying(route, model, top_k=1000, **options) as pipeline:
        pipeline.process(frame or flat_rgb(COLOR))
        [result] = pipeline.take("cudaclassify")
    return result


def assert_gives(route, model, expected, picture=None, error=1e-4):
    picture = np.full((16, 16, 3), COLOR, np.uint8) if picture is None else picture
    result = in_element(route, model, Frame.of("RGB", [picture]))
    np.testing.assert_allclose(models.echoed(result), expected, 0, error)
    assert result["class-id"] == np.argmax(expected)
    classifier = load_classifier(model, "cpu")
    inputs = classifier.input_for(torch.from_numpy(picture).permute(2, 0, 1))
    np.testing.assert_allclose(classifier.confidences(inputs)[0], expected, 0, error)


def assert_refused(model, words):
    assert words in error_of_classify(model)
    with pytest.raises(CudavisionError, match=words):
        load_classifier(model, "cpu").confidences(torch.rand(1, 3, 16, 16))


@cpu_and_gpu
def test_multi_label_by_the_card_and_by_the_property(route, tmp_path):
    assert_gives(route, ROOT / "tests/fixtures/card-v3.pt", expit(4 * MEANS))
    bare = ending_in(lambda means: means - 0.3, tmp_path, None)
    result = in_element(route, bare, output="multi-label", threshold=0.5, mean=0, std=1)
    assert {each["class-id"]: each["confidence"] for each in result["top-k"]} == pytest.approx(
        {0: expit(0.5), 2: expit(0.1)}, 1e-4
    )


def test_only_a_multi_label_card_needs_version_3():
    card = Card(output="multi-label", filters="cudagray", labels=COLORS)
    assert json.loads(card.to_json())["version"] == 3
    assert Card.from_json(card.to_json()).to_json() == card.to_json()
    assert json.loads(replace(card, output="logits").to_json())["version"] == 2


GOOD_ENDINGS = {
    "softmax": lambda means: means.softmax(1),
    "log-softmax": lambda means: means.log_softmax(1),
    "list": lambda means: [means, -means],
    "dict": lambda means: {"anything": means},
    "logits-last": lambda means: {"features": -means, "aux_logits": 2 * means, "logits": means},
    "named-in-part": lambda means: {"aux_logits": -means, "class_probs": means.softmax(1)},
    "not-the-features": lambda means: {"out_features": -means, "pred": means},
    "all-that-is-left": lambda means: {"embedding": -means, "head": means},
    "name-before-number": lambda means: {"495": -means, "cls": means},
    "class-first": lambda means: (means.argmax(1), means),
    "with-flags": lambda means: (means, means > 0.5),
}


@cpu_and_gpu
@pytest.mark.parametrize("name", GOOD_ENDINGS)
def test_the_scores_are_found_and_get_one_softmax(route, name, tmp_path):
    assert_gives(route, ending_in(GOOD_ENDINGS[name], tmp_path), softmax(MEANS))


class LogitsLast(NamedTuple):
    pooled: torch.Tensor
    logits: torch.Tensor


class TwoHeads(NamedTuple):
    age: torch.Tensor
    mood: torch.Tensor


class GivesLogitsLast(torch.nn.Module):
    def forward(self, x):
        return LogitsLast(-x.mean([2, 3]), x.mean([2, 3]))


class GivesTwoHeads(torch.nn.Module):
    def forward(self, x):
        return TwoHeads(x.mean([2, 3]), -x.mean([2, 3]))


@cpu_and_gpu
@pytest.mark.parametrize("kind", [GivesLogitsLast, GivesTwoHeads])
def test_a_named_tuple_is_read_by_its_names_or_else_its_order(route, kind, tmp_path):
    assert_gives(route, models.save(kind(), tmp_path / "model.pt", CARD), softmax(MEANS))


def test_logits_that_sum_to_1_by_chance_get_their_softmax(tmp_path):
    picture = np.full((16, 16, 3), (51, 153, 51), np.uint8)
    assert_gives(CPU, ending_in(lambda means: means, tmp_path), softmax([0.2, 0.6, 0.2]), picture)


BAD_ENDINGS = {
    "argmax": (lambda means: means.argmax(1), "returns the class"),
    "argmax-as-float": (lambda means: means.argmax(1, True).float(), "returns the class"),
    "max": (lambda means: tuple(means.max(1)), "returns the class"),
    "topk": (lambda means: tuple(means.topk(2)), "returns the class"),
    "flags": (lambda means: means > 0.5, "returns the class"),
    "unnamed": (lambda means: {"age": means, "mood": -means}, "does not tell which"),
    "backbone": (lambda means: {"hidden_state": means, "pooler_output": -means}, "does not tell"),
    "detector": (lambda means: {"scores": means, "boxes": -means}, "is a detector"),
}


@pytest.mark.parametrize("name", BAD_ENDINGS)
def test_a_model_without_clear_scores_is_refused(name, tmp_path):
    ending, words = BAD_ENDINGS[name]
    assert_refused(ending_in(ending, tmp_path), words)


@cpu_and_gpu
def test_the_scores_among_onnx_outputs(route, tmp_path):
    graph = Graph((16, 16))
    means = graph.ReduceMean(graph.pixels, axes=[2, 3], keepdims=0)
    graph.output("label", graph.ArgMax(means, axis=1, keepdims=0), [], TensorProto.INT64)
    metadata = {"cudavision.json": CARD.to_json()}
    assert_refused(graph.save(tmp_path / "class.onnx", metadata), "returns the class")
    graph.output("embedding", graph.Neg(means), [3])
    graph.output("probabilities", graph.Softmax(means), [3])
    assert_gives(route, graph.save(tmp_path / "all.onnx", metadata), softmax(MEANS))


@cpu_and_gpu
@pytest.mark.parametrize("level", [0.1, 0.9])
@pytest.mark.parametrize("output", ["logits", "probabilities"])
def test_two_names_for_one_score(route, output, level, tmp_path):
    def ending(means):
        return means[:, 0] - level if output == "logits" else (means[:, :1] - level).sigmoid()

    model = ending_in(ending, tmp_path, replace(CARD, output=output, labels=["cat", "dog"]))
    assert_gives(route, model, expit([level - 0.8, 0.8 - level]))
    assert in_element(route, model)["label"] == ("dog" if level < 0.8 else "cat")


def test_a_classifier_of_ultralytics(tmp_path):
    said = {"task": "classify", "stride": 1, "imgsz": [32, 32], "names": dict(enumerate(COLORS))}
    model = ending_in(GOOD_ENDINGS["softmax"], tmp_path, None, **{"config.txt": json.dumps(said)})
    result = in_element(CPU, model, dump_inputs=tmp_path / "inputs.npy")
    assert result["label"] == "red"
    assert_gives(CPU, model, softmax(MEANS))
    assert np.load(tmp_path / "inputs.npy").shape == (1, 3, 32, 32)


class TakesOnly(torch.nn.Module):
    """Returns its input as planes, and fails on any other layout."""

    def __init__(self, channels, is_nhwc):
        super().__init__()
        self.is_nhwc = is_nhwc
        self.same = torch.nn.Parameter(torch.eye(channels)[..., None, None])

    def forward(self, x):
        return torch.conv2d(x.permute(0, 3, 1, 2) if self.is_nhwc else x, self.same).flatten(1)


def onnx_that_takes_only(channels, is_nhwc, size, type):
    graph = Graph(size, type=type)
    shape = [*size[::-1], channels] if is_nhwc else [channels, *size[::-1]]
    graph.inputs = [helper.make_tensor_value_info("images", type, ["batch", *shape])]
    planes = graph.Transpose(graph.pixels, perm=[0, 3, 1, 2]) if is_nhwc else graph.pixels
    graph.output("scores", graph.Reshape(planes, ints(0, -1)), [int(np.prod(shape))])
    return graph


@cpu_and_gpu
@pytest.mark.parametrize("form", ["torchscript", "onnx", "onnx-in-half"])
@pytest.mark.parametrize(("channels", "is_nhwc"), [(1, False), (3, True), (1, True)])
def test_one_channel_and_channels_last(route, form, channels, is_nhwc, tmp_path):
    size = (7, 5) if form == "onnx" else (8, 6)
    card = replace(CARD, input_width=size[0], input_height=size[1], output="probabilities")
    if form == "torchscript":
        model = models.save(TakesOnly(channels, is_nhwc), tmp_path / "model.pt", card)
    else:
        graph = onnx_that_takes_only(channels, is_nhwc, size, FLOAT if form == "onnx" else HALF)
        model = graph.save(tmp_path / "model.onnx", {"cudavision.json": card.to_json()})
    pictures = np.random.default_rng(0).integers(0, 256, (3, *size[::-1], 3), np.uint8)
    planes = (pictures @ LUMA if channels == 1 else pictures.transpose(0, 3, 1, 2)) / 255
    assert_gives(route, model, planes[0].ravel(), pictures[0], 1e-3)
    with classifying(route, model, top_k=1000, batch_size=3, batch_timeout=10_000) as pipeline:
        for picture in pictures:
            pipeline.push(Frame.of("RGB", [picture]))
        for _ in pictures:
            pipeline.pull()
        results = pipeline.take("cudaclassify")
    assert results[0]["batch-size"] == 3
    np.testing.assert_allclose([*map(models.echoed, results)], planes.reshape(3, -1), 0, 1e-3)
