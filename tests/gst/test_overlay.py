"""What cudaoverlay draws."""

import math
from itertools import combinations

import numpy as np
import pytest

from cudavision.card import Card
from support import models, reference
from support.cases import assert_same_pixels
from support.frames import Box, Frame
from support.models import SMALL_INPUT, flat_rgb
from support.needs import needs_fc_match
from support.overlays import GRAY, drawn, ink_in, likeness
from support.pipelines import Pipeline, cpu_and_gpu, each_route, each_route_and_format, process
from support.saved import cudareplay, object_line


@each_route
def test_a_frame_with_no_result_is_passed_on(route):
    assert process(route.element("overlay"), Frame.noise("NV12", 64, 48), route.memory).was_pushed


@cpu_and_gpu
def test_a_box_gets_an_outline_and_a_caption_and_nothing_else_changes(route):
    changed = (drawn([Box(100, 120, 300, 200, "car", "taxi")], route) != GRAY).any(axis=2)
    outline = np.zeros_like(changed)
    outline[120:320, 100:400] = True
    outline[122:318, 102:398] = False
    np.testing.assert_array_equal(changed[120:], outline[120:])
    assert changed[84:120, 100:160].all(), "two lines stand on the box"
    assert not changed[:84].any()
    assert not changed[:, :100].any()


@cpu_and_gpu
def test_each_class_has_a_colour_of_its_own(route, tmp_path):
    boxes = [Box(20 * n, 60, 16, 30, f"{n % 10}") for n in range(11)] + [Box(220, 60, 16, 30)]
    lines = [object_line(box, class_id=n % 10) for n, box in enumerate(boxes[:-1])]
    first = cudareplay(tmp_path / "first", *lines)
    second = cudareplay(tmp_path / "second", object_line(boxes[-1], class_id=0))
    elements = f"{first} ! {second} ! {route.element('overlay')}"
    picture = process(elements, flat_rgb(GRAY, 320, 96), route.memory).planes[0]
    colors = [tuple(picture[89, box.x].astype(int)) for box in boxes]
    assert colors.pop(10) == colors[0]
    assert min(math.dist(*pair) for pair in combinations([*colors, GRAY], 2)) > 25


@needs_fc_match
@pytest.mark.parametrize("label", ["Hamburg", "<b>bold</b>", "R&D <i", "{0}%s\\n"])
def test_a_label_is_drawn_letter_for_letter(label):
    source = flat_rgb(GRAY, 1280, 720, regions=[Box(10, 300, 900, 300, label)])
    ink = ink_in(
        process('cudaoverlay backend=cpu font="DejaVu Sans" text-size=0.1', source).planes[0]
    )
    assert likeness(ink, label) > 0.9 > likeness(ink, label[::-1])


@pytest.mark.parametrize(
    ("size", "least_height"), [((160, 90), 8), ((1920, 1080), 28), ((7680, 4320), 115)]
)
@pytest.mark.heavy
def test_text_grows_with_the_frame_and_is_never_tiny(size, least_height):
    left_edge = drawn([Box(0, size[1] // 2, 50, 30, "H")], size=size)[:, :400]
    assert least_height <= len(ink_in(left_edge)) < 1.3 * least_height


@each_route_and_format
def test_every_format_shows_the_same_picture(route, format):
    boxes = [
        Box(20, 40, 100, 60, "car"),
        Box(-10, -10, 60, 30, "edge"),
        Box(150, 100, 99, 99, "out"),
    ]
    source = Frame.noise(format, 201, 121, "aligned", limited=True, boxes=boxes)
    in_rgb = drawn(boxes, size=(201, 121))
    is_drawn = (in_rgb != GRAY).any(axis=2)
    output = process(route.element("overlay"), source, route.memory)
    black, span = reference.black_and_span(source)
    expected = np.where(
        is_drawn, black + span * (in_rgb @ [0.299, 0.587, 0.114]) / 255, reference.luma(source)
    )
    assert abs(reference.luma(output) - expected).max() <= 1.5 * (source.max_level + 1) / 256
    np.testing.assert_allclose(
        255 * reference.to_rgb(output)[98, 60],
        in_rgb[98, 60] if format[:4] != "GRAY" else in_rgb[98, 60] @ [0.299, 0.587, 0.114],
        atol=3,
    )
    assert output.boxes == boxes


@cpu_and_gpu
@pytest.mark.parametrize("size", [(1, 1), (3, 200), (200, 3)])
def test_tiny_frames_and_endless_labels(route, size):
    assert (drawn([Box(0, 0, 500, 500, "猫\n" * 5000)], route, size)[0, 0] != GRAY).any()


@each_route
def test_pictures_stay_right_when_the_cache_of_texts_overflows(route):
    def frame(index):
        return flat_rgb(
            GRAY,
            640,
            480,
            boxes=[Box(0, 26 * row, 9, 9, f"{index} {row} {'Wg' * 16}") for row in range(18)],
        )

    with Pipeline.around(route.element("overlay", declutter=False), route.memory) as pipeline:
        for index in [*range(12), 0]:
            pipeline.push(frame(index))
        outputs = [pipeline.pull() for _ in range(13)]
    for index in [0, 4, 5, 6, 7, 11]:
        alone = process("cudaoverlay backend=cpu declutter=false", frame(index))
        assert_same_pixels(outputs[index], alone)
    assert_same_pixels(outputs[12], outputs[0])


@pytest.mark.torch
@cpu_and_gpu
def test_a_frames_classes_stand_in_its_corner(route, tmp_path):
    model = models.save(
        models.MeanColor(), tmp_path / "model.pt", Card(labels=models.COLORS, **SMALL_INPUT)
    )
    elements = (
        f"{route.element('classify', model=model, top_k=3)} ! {route.element('overlay', top_k=2)}"
    )
    picture = process(elements, flat_rgb(GRAY, 640, 360), route.memory).planes[0]
    rows, columns = np.nonzero((picture != GRAY).any(axis=2))
    assert (rows.min(), columns.min(), rows.max() + 1) == (0, 0, 36)
    assert picture.min() == 0
    assert picture.max() > 240
