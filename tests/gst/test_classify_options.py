"""Skipping frames, classifying boxes, and changing the model while playing."""

import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from cudavision.card import Card
from support import models, reference
from support.frames import Box, Frame
from support.models import COLORS, SMALL_INPUT, flat_rgb
from support.pipelines import APP_SOURCE, Pipeline, app_sink, classifying, cpu_and_gpu, each_route

pytestmark = pytest.mark.torch

RED, GREEN, BLUE = np.eye(3, dtype=int) * 255


@pytest.fixture
def colors(tmp_path):
    return models.save(
        models.MeanColor(4), tmp_path / "colors.pt", Card(labels=COLORS, **SMALL_INPUT)
    )


def stripes(**details):
    """Red, green and blue, each 40 wide."""
    return Frame.of(
        "RGB", [np.tile(np.repeat([RED, GREEN, BLUE], 40, axis=0), (60, 1, 1))], **details
    )


@each_route
def test_skipped_frames_carry_the_last_result_until_the_stream_changes(route, colors):
    frames = [flat_rgb(color) for color in [RED, GREEN, BLUE, GREEN, RED]] + [
        flat_rgb(BLUE, 32, 32)
    ]
    with classifying(route, colors, interval=3) as pipeline:
        for frame in frames:
            pipeline.push(frame)
        labels = [pipeline.pull().classes[0][0] for _ in frames]
        results = pipeline.take("cudaclassify")
    assert (
        labels == [result["label"] for result in results] == ["red"] * 3 + ["green"] * 2 + ["blue"]
    )
    assert [result["carried"] for result in results] == [False, True, True, False, True, False]


@each_route
def test_each_chosen_box_gets_its_own_class(route, colors):
    boxes = [
        Box(85, -9, 99, 40, "car"),
        Box(3, 3, 30, 30, "person"),
        Box(43, 7, 31, 5, "Car"),
        Box(200, 0, 9, 9, "car"),
    ]
    with classifying(route, colors, roi_labels="car") as pipeline:
        output = pipeline.process(stripes(boxes=boxes, regions=[Box(1, 1, 20, 20, "car")]))
        assert not pipeline.process(stripes()).classes
        results = pipeline.take("cudaclassify")
    assert [box.related_class for box in output.boxes] == ["blue", None, "green", None]
    assert [region.related_class for region in output.regions] == ["red"]
    assert not output.classes
    assert [(result["label"], *result["box"].values()) for result in results] == [
        ("blue", 85, 0, 35, 31, "car"),
        ("green", 43, 7, 31, 5, "Car"),
        ("red", 1, 1, 20, 20, "car"),
    ]


@cpu_and_gpu
def test_the_model_gets_torchvisions_input_of_a_box_in_every_format(route, tmp_path):
    model = models.save(
        models.Echo(), tmp_path / "echo.pt", Card(output="probabilities", **SMALL_INPUT)
    )
    with classifying(route, model, roi_labels="*", top_k=1000) as pipeline:
        for format in route.formats:
            source = Frame.noise(format, 90, 70, "aligned", boxes=[Box(22, 10, 40, 38)])
            pipeline.process(source)
            [result] = pipeline.take("cudaclassify")
            parts = [
                plane[10 // down : 48 // down, 22 // across : 62 // across]
                for plane, (down, across) in zip(
                    source.planes, reference.steps(source), strict=True
                )
            ]
            expected = reference.model_input(
                Frame.of(format, parts), 16, 16, "stretch", **models.AS_IT_IS
            )
            np.testing.assert_allclose(models.echoed(result), expected.ravel(), 0, 0.1 / 255)


@cpu_and_gpu
def test_more_boxes_than_a_batch_holds_and_than_the_limit(route, colors):
    boxes = [Box(index * 7 % 120, index % 50, 1, 3) for index in range(300)]
    with classifying(route, colors, roi_labels="*") as pipeline:
        output = pipeline.process(stripes(boxes=boxes))
        assert any("only the first 256" in text for text in pipeline.take("warning"))
    expected = [COLORS[box.x // 40] for box in boxes[:256]] + [None] * 44
    assert [box.related_class for box in output.boxes] == expected


@cpu_and_gpu
def test_a_skipped_frames_box_carries_the_class_of_the_box_that_it_overlaps(route, colors):
    first = stripes(boxes=[Box(5, 5, 30, 30), Box(85, 5, 30, 30)])
    moved = replace(first, boxes=[Box(82, 8, 30, 30), Box(45, 5, 30, 30), Box(8, 8, 30, 30)])
    with classifying(route, colors, roi_labels="*", interval=2) as pipeline:
        pipeline.process(first)
        assert [box.related_class for box in pipeline.process(moved).boxes] == ["blue", None, "red"]


def labels_until(pipeline, condition):
    """Frames keep coming while a replacement loads."""
    labels = []
    for _ in range(3000):
        labels.append(pipeline.process(flat_rgb(RED)).classes[0][0])
        if condition(labels[-1]):
            return labels
        time.sleep(0.01)
    pytest.fail("nothing changed")


@cpu_and_gpu
def test_the_model_is_swapped_while_playing(route, colors, tmp_path):
    def save(label):
        card = Card(labels=[label, "b", "c"], input_width=9 + len(label), **models.AS_IT_IS)
        return str(models.save(models.MeanColor(), tmp_path / "next.pt", card))

    with classifying(route, colors) as pipeline:
        latency = pipeline.raw.latency("c")
        pipeline.raw.set("c", "model", save("rot"))
        assert set(labels_until(pipeline, "rot".__eq__)) == {"red", "rot"}
        assert pipeline.raw.latency("c") != latency
        pipeline.raw.set("c", "model", save("rouge"))  # the same path, and another file
        assert set(labels_until(pipeline, "rouge".__eq__)) == {"rot", "rouge"}


def warnings_of_a_swap(pipeline):
    """For one that fails. The old model must answer before and after."""
    warnings = []

    def has_warned(_label):
        warnings.extend(text for text in pipeline.take("warning") if "goes on running" in text)
        return warnings

    assert set(labels_until(pipeline, has_warned)) == {"red"}
    assert pipeline.process(flat_rgb(BLUE)).classes[0][0] == "blue"
    return warnings


@cpu_and_gpu
@pytest.mark.parametrize("property", ["model", "labels"])
def test_a_bad_replacement_leaves_the_old_model_running(route, colors, property, tmp_path):
    (tmp_path / "bad").write_text("PK, and no more")
    with classifying(route, colors) as pipeline:
        pipeline.raw.set("c", property, str(tmp_path / "bad"))
        [warning] = warnings_of_a_swap(pipeline)
    assert str(tmp_path / "bad") in warning


class FailsOnRed(torch.nn.Module):
    """Its warm-up goes well."""

    def __init__(self, score):
        super().__init__()
        self.score = score

    def forward(self, x):
        means = x.mean([2, 3])
        return means.masked_fill(means > 0.99, self.score)


@cpu_and_gpu
@pytest.mark.parametrize(
    "module", [models.MeanColor(np.nan), FailsOnRed(np.nan), FailsOnRed(np.inf)], ids="abc"
)
def test_a_replacement_that_gives_nan_leaves_the_old_model_running(route, colors, module, tmp_path):
    bad = models.save(module, tmp_path / "bad.pt", Card(input_width=9, **models.AS_IT_IS))
    with classifying(route, colors) as pipeline:
        pipeline.raw.set("c", "model", str(bad))
        warnings = warnings_of_a_swap(pipeline)
    assert ["NaN" in text and str(colors) in text for text in warnings] == [True]


@cpu_and_gpu
def test_frames_with_many_boxes_do_not_wait_in_their_dozens(route, colors):
    element = route.element("classify", name="c", model=colors, roi_labels="*", batch_size=32)
    crowded = stripes(boxes=[Box(index % 30, 1, 8, 8) for index in range(130)])
    with Pipeline(f"{APP_SOURCE} ! {element} ! {app_sink(holds=1)}", route.memory) as pipeline:
        pipeline.raw.watch("c", "sink")
        for _ in range(24):
            pipeline.push(crowded)
        for pulled in range(1, 25):
            assert [box.related_class for box in pipeline.pull().boxes] == ["red"] * 130
            # Five have inputs, one waits for its own, and the sink has up to two.
            assert len(pipeline.raw.passages("c", "sink")) <= pulled + 8
