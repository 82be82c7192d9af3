"""How cudaoverlay draws tracks, zones and crowds."""

import math
from dataclasses import replace
from itertools import combinations, pairwise

import cv2
import numpy as np
import pytest

from support import models
from support.cases import assert_same_pixels
from support.frames import Box, Frame
from support.models import flat_rgb
from support.needs import needs_fc_match
from support.overlays import GRAY, drawn, ink_in, likeness
from support.pipelines import CPU, SECOND, Pipeline, each_route_and_format, process

OVERLAY = "cudaoverlay backend=cpu"
SIZE = (320, 200)


def tracked(*boxes, size=SIZE):
    """The boxes have the ids 1, 2 and so on."""
    return flat_rgb(GRAY, *size, boxes=boxes, track_ids=range(1, len(boxes) + 1))


def film(elements, frames, rate=30):
    with Pipeline.around(elements) as pipeline:
        return [
            pipeline.process(frame, index * SECOND // rate).planes[0]
            for index, frame in enumerate(frames)
        ]


def changed(picture):
    return (picture != GRAY).any(axis=2)


def plate_of(picture, color):
    """The corner and size of the plate of that colour, or None. Outlines must be one pixel wide."""
    own = (picture == color).all(axis=2)
    solid = own[1:, 1:] & own[1:, :-1] & own[:-1, 1:] & own[:-1, :-1]
    x, y, width, height = cv2.boundingRect(np.uint8(solid))
    return (x, y, width + 1, height + 1) if width else None


def colors_of_tracks(count):
    boxes = [Box(6 * n, 0, 4, 4, "") for n in range(count)]
    return drawn(boxes, size=(6 * count, 4), ids=range(1, count + 1), show_ids=False)[0, ::6]


def test_a_track_keeps_its_colour_whatever_its_class():
    def colors(labels, ids, **options):
        boxes = [Box(40 * n, 40, 30, 30, label) for n, label in enumerate(labels)]
        return drawn(boxes, size=SIZE, ids=ids, **options)[69, 0:80:40].tolist()

    first, second = colors(["car", "car"], [7, 8])
    assert math.dist(first, second) > 50
    assert colors(["bus", "van"], [8, 7]) == [second, first]
    assert colors(["car", "bus"], [7, 8], color_by="class") == colors(["car", "bus"], [])


def test_every_colour_is_light_enough_for_black_text():
    linear = (colors_of_tracks(200) / 255) ** 2.2
    assert (linear @ [0.2126, 0.7152, 0.0722] + 0.05).min() / 0.05 > 4.5, "WCAG's contrast"


@needs_fc_match
@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({}, "car #90417 100%"),
        ({"show_confidence": False}, "car #90417"),
        ({"show_ids": False}, "car 100%"),
        ({"show_labels": False}, "#90417"),
    ],
)
def test_what_a_tracks_caption_says(options, text):
    style = {"font": '"DejaVu Sans"', "text_size": 0.15, **options}
    ink = ink_in(drawn([Box(10, 200, 50, 50, "car")], ids=[90417], **style))
    assert likeness(ink, text) > 0.85 > likeness(ink, text[::-1])


def walk(seconds, rate):
    """At 100 pixels a second, with the feet in row 99."""
    return [tracked(Box(100 * n // rate, 60, 20, 40)) for n in range(seconds * rate + 1)]


@pytest.mark.parametrize("rate", [5, 50])
def test_a_trail_is_as_long_as_its_time_at_any_rate(rate):
    last = film(f"{OVERLAY} trail=1.5", walk(2, rate), rate)[-1]
    rows, columns = np.nonzero(changed(last)[:, :200])
    assert columns.min() == pytest.approx(210 - 150, abs=3)
    assert set(columns) == set(range(columns.min(), 200))
    assert 96 <= rows.min() <= rows.max() <= 101


def test_a_trail_can_be_turned_off():
    assert not changed(film(f"{OVERLAY} trail=0", walk(1, 5), 5)[-1])[:, :100].any()


def test_a_seek_clears_the_trails():
    *before, last = walk(1, 5)
    with Pipeline.around(OVERLAY) as pipeline:
        assert [changed(pipeline.process(each).planes[0])[99, 50] for each in before][-1]
        for event in ["flush-start", "flush-stop"]:
            pipeline.raw.send_event("in", event)
        assert not changed(pipeline.process(last).planes[0])[:, :100].any()


def with_zones(zones, options="", size=(400, 300)):
    return process(f"cudazones {zones} ! {OVERLAY} {options}", flat_rgb(GRAY, *size)).planes[0]


def test_a_slanted_line_is_smooth():
    picture = with_zones('lines="a: 0.05,0.1 0.95,0.9"', "line-width=6")
    start, end = np.array([19.5, 29.5]), np.array([379.5, 269.5])
    y, x = np.mgrid[200:300, 290:400]  # clear of the name and the arrow
    offsets = np.dstack([x, y]) - start
    along = np.clip(offsets @ (end - start) / ((end - start) ** 2).sum(), 0, 1)
    distance = np.linalg.norm(offsets - along[..., None] * (end - start), axis=2)[..., None]
    rim, core = (np.clip(radius + 0.5 - distance, 0, 1) for radius in (5, 3))
    expected = GRAY * (1 - rim) * (1 - core) + picture[230, 320] * core
    assert abs(picture[200:, 290:] - expected).max() <= 10, "a 25th of a pixel"


@pytest.mark.parametrize(
    ("line", "pixel", "opposite"),
    [("0.5,1 0.5,0", (150, 214), (150, 185)), ("0,0.5 1,0.5", (164, 200), (135, 200))],
)
def test_an_arrow_points_forward(line, pixel, opposite):
    is_drawn = changed(with_zones(f'lines="a: {line}"'))
    assert is_drawn[pixel]
    assert not is_drawn[opposite]


def test_a_zone_is_its_polygon_and_not_its_box():
    corners = np.array([[0.1, 0.2], [0.9, 0.35], [0.5, 0.55], [0.8, 0.95], [0.25, 0.8]])
    points = " ".join(f"{x},{y}" for x, y in corners)
    picture = with_zones(f'zones="a: {points}"', "zone-opacity=0.4")
    outline = np.float32(corners * [400, 300] - 0.5)
    inside, outside = set(), set()
    for y, x in np.ndindex(80, 134):  # below the name
        depth = cv2.pointPolygonTest(outline, (3 * x, 60 + 3 * y), True)
        if abs(depth) > 3:
            (inside if depth > 0 else outside).add(tuple(picture[60 + 3 * y, 3 * x]))
    assert outside == {GRAY}
    (tint,) = inside
    np.testing.assert_allclose(tint, 0.6 * np.array(GRAY) + [0, 0.4 * 217, 0.4 * 255], atol=1)
    assert not changed(with_zones(f'zones="a: {points}"', "show-zones=false")).any()


def test_a_zone_that_crosses_itself_is_tinted_wherever_it_counts():
    star = "0.5,0.2 0.8,0.95 0.05,0.45 0.95,0.45 0.2,0.95"
    picture = with_zones(f'zones="a: {star}"')
    middle, arm, foot, between_feet = picture[[180, 150, 255, 265], [200, 90, 115, 200]].tolist()
    assert middle == arm == foot != between_feet == list(GRAY)


def white_ink_in(picture):
    return ink_in(np.where(changed(picture)[..., None], 255 - picture.min(2, keepdims=True), GRAY))


@needs_fc_match
def test_a_zone_shows_its_live_counts():
    elements = f'cudazones zones="a: 0,0.5 1,0.5 1,1 0,1" ! {OVERLAY} font="DejaVu Sans"'
    boxes = [Box(100 + 40 * n, 250, 20, 30) for n in range(3)]
    frames = [tracked(*boxes, size=(640, 360))] * 3
    frames += [tracked(*boxes[:2], Box(180, 20, 20, 30), size=(640, 360))] * 3
    pictures = film(f"{elements} text-size=0.15 trail=0 show-labels=false", frames, 5)
    for picture, right, wrong in [(pictures[2], 3, 2), (pictures[5], 2, 3)]:
        figure = white_ink_in(picture[142:176, 20:48])
        assert likeness(figure, str(right)) > 0.9 > likeness(figure, str(wrong))


@pytest.mark.torch
def test_a_classified_zone_shows_its_class(tmp_path):
    model = models.save(models.MeanColor(), tmp_path / "model.pt")
    zones = 'zones="bay: 0.2,0.5 0.8,0.5 0.5,0.9"'
    classify = CPU.element("classify", model=model, roi_labels="bay")
    plain, classified = (changed(with_zones(each)) for each in (zones, f"{zones} ! {classify}"))
    assert np.nonzero(plain)[0].min() - np.nonzero(classified)[0].min() == 16, "one more line"
    np.testing.assert_array_equal(plain[150:], classified[150:])


def crowd(count, jitter=None):
    places = np.random.default_rng(1).integers([-10, -10], [300, 170], (count, 2))
    shaken = places if jitter is None else places + jitter.integers(-1, 2, places.shape)
    return tracked(*(Box(int(x), int(y), 24, 60, "person") for x, y in shaken))


def test_a_crowds_captions_are_short_whole_and_steady():
    colors = colors_of_tracks(24)
    jitter = np.random.default_rng(2)
    pictures = film(f"{OVERLAY} line-width=1 trail=0", [crowd(24, jitter) for _ in range(20)], 10)
    plates = [[plate_of(picture, color) for color in colors] for picture in pictures]
    for frame in plates:
        shown = list(filter(None, frame))
        assert len(shown) >= 22
        assert {height for *_, height in shown} <= {16, 17, 18}, "with the outline beside it"
        assert max(width for _, _, width, _ in shown) < 44
        for (x1, y1, w1, h1), (x2, y2, w2, h2) in combinations(shown, 2):
            assert min(x1 + w1 - x2, x2 + w2 - x1, y1 + h1 - y2, y2 + h2 - y1) <= 2
    steps = [
        math.dist(before[:2], after[:2]) if before and after else 0 if before == after else 99
        for frames in pairwise(plates)
        for before, after in zip(*frames, strict=True)
    ]
    assert np.mean(np.array(steps) > 9) < 0.01


def test_captions_grow_again_after_the_crowd_has_gone():
    alone = tracked(Box(100, 100, 24, 60, "person"))
    pictures = film(f"{OVERLAY} trail=0", [crowd(24)] + [alone] * 12, 2)
    widths = [changed(picture).any(axis=0).sum() for picture in pictures[1:]]
    assert widths == sorted(widths)
    assert widths[0] == widths[1] < 40, "not at once"
    np.testing.assert_array_equal(pictures[-1], film(OVERLAY, [alone])[0])


@pytest.mark.parametrize("corner", [(-20, -20), (310, -20), (-20, 190), (310, 190)])
def test_a_caption_stays_inside_the_frame(corner):
    def ink_at(x, y):
        return ink_in(drawn([Box(x, y, 30, 30, "bicycle")], size=SIZE, ids=[1]))

    np.testing.assert_array_equal(ink_at(*corner), ink_at(100, 100))


ZONES = 'cudazones zones="a: 0.1,0.2 0.9,0.3 0.5,0.5 0.7,1 0,0.8" lines="b: 0.3,1 1,0.1"'


@each_route_and_format
def test_both_back_ends_draw_the_same(route, format):
    """With several frames under way at once, and with tiles that hold many shapes."""
    layout = "aligned" if route.memory == "cuda" else "unaligned"
    source = Frame.noise(format, 171, 111, layout, limited=True)
    frames = [
        replace(
            source,
            boxes=[Box(k * n + 25 * (k % 3), 9 * n + k, 41, 33, f"{n}") for k in range(30)],
            track_ids=range(30),
        )
        for n in range(5)
    ]

    def outputs(way):
        with Pipeline.around(f"{ZONES} ! {way.element('overlay', trail=0.2)}", way.memory) as line:
            for frame in frames:
                line.push(frame)
            return [line.pull() for _ in frames]

    ours = outputs(route)
    assert (ours[-1].planes[0] != source.planes[0]).any()
    assert (ours[-1].planes[0][-1, -9:] == source.planes[0][-1, -9:]).all()
    if route != CPU:
        for output, expected in zip(ours, outputs(CPU), strict=True):
            assert_same_pixels(output, expected)
