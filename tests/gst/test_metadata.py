"""Boxes and other metadata on their way through the elements."""

from dataclasses import replace

import numpy as np
import pytest

from support import models
from support.cameras import BARREL, identity_map
from support.frames import Box, Frame
from support.pipelines import APP_SOURCE, Pipeline, app_sink, cpu_and_gpu, each_route, process
from support.saved import cudareplay, lines_in, object_line

BOXES = [Box(3, 4, 20, 60, "car", "taxi"), Box(-5, 30, 40, 300, "face")]
REGIONS = [Box(50, 10, 12, 13, "plate")]
ANNOTATED = Frame.noise("NV12", *BARREL.size, boxes=BOXES, regions=REGIONS, note="kept")


def after_tee(element, source, memory):
    branches = f"tee name=t ! {element} ! {app_sink()} t. ! {app_sink('other')}"
    with Pipeline(f"{APP_SOURCE} ! {branches}", memory) as pipeline:
        for _ in range(3):
            output, other = pipeline.process(source), pipeline.pull("other")
    assert (other.boxes, other.regions) == (source.boxes, source.regions)
    return output


@each_route
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gaussian", {}),
        ("gaussian", {"sigma": 0}),
        ("gray", {}),
        ("histeq", {"method": "clahe"}),
        ("mask", {"roi_labels": "face", "cover": "inside"}),
        ("sobel", {}),
        ("zoomball", {"radius": 0.01, "center_x": 0.9}),
        pytest.param("classify", {}, marks=pytest.mark.torch),
    ],
)
def test_all_metadata_is_kept_after_a_tee(route, name, options, tmp_path):
    if name == "classify":
        options = {"model": models.save(models.MeanColor(), tmp_path / "model.pt")}
    output = after_tee(route.element(name, **options), ANNOTATED, route.memory)
    assert (output.boxes, output.regions, output.note) == (BOXES, REGIONS, "kept")


@each_route
@pytest.mark.parametrize("name", ["zoomball", "remap"])
def test_boxes_move_with_their_pixels(route, name, tmp_path):
    options = {"calibration": BARREL.save(tmp_path / "camera.yaml")} if name == "remap" else {}
    boxes = [Box(26, 18, 16, 14, "a", "class"), Box(55, 40, 30, 26, "b"), Box(44, 33, 7, 5, "c")]
    picture = np.zeros((72, 96, 3))
    for channel, (x, y, width, height, *_) in enumerate(boxes):
        picture[y : y + height, x : x + width, channel] = 255
    source = Frame.of("RGB", [picture], boxes=boxes[:2], regions=boxes[2:], note="kept")
    output = after_tee(route.element(name, **options), source, route.memory)
    assert output.note == "kept"
    for channel, (before, after) in enumerate(
        zip(boxes, output.boxes + output.regions, strict=True)
    ):
        rows, columns = np.nonzero(output.planes[0][..., channel] > 127)
        painted = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        corners = [after.x, after.y, after.x + after.width, after.y + after.height]
        np.testing.assert_allclose(corners, painted, atol=1)
        assert after[:4] != before[:4]
        assert after[4:] == before[4:]


@cpu_and_gpu
def test_a_box_that_leaves_the_frame_becomes_empty(route, tmp_path):
    np.save(tmp_path / "shift.npy", identity_map(*BARREL.size) + np.array([40, 0]))
    boxes = [Box(5, 5, 20, 20, "gone"), Box(30, 9, 20, 20, "cut")]
    source = replace(ANNOTATED, boxes=boxes, regions=boxes)
    output = process(route.element("remap", map=tmp_path / "shift.npy"), source, route.memory)
    assert output.boxes == [Box(0, 0, 0, 0, "gone"), Box(0, 9, 10, 20, "cut")]
    assert output.regions == output.boxes[1:]


def test_a_small_box_at_a_fold_of_the_map_is_found(tmp_path):
    mirror = identity_map(*BARREL.size)
    mirror[..., 0] = 44 - abs(mirror[..., 0] - 44)
    np.save(tmp_path / "mirror.npy", mirror)
    source = replace(ANNOTATED, regions=[Box(43, 10, 20, 30)])
    output = process(f"cudaremap backend=cpu map={tmp_path}/mirror.npy", source)
    assert output.regions == [Box(43, 10, 3, 30)]


def test_gstreamer_stores_a_detection_where_the_scene_writes_it(tmp_path):
    """GStreamer has no setter for a box. Its own getters read each field back here."""
    x, y = np.moveaxis(identity_map(*BARREL.size), 2, 0)
    np.save(tmp_path / "shift.npy", np.dstack([x - 7, y - 11]))
    boxes = [Box(3, 5, 17, 29, "first", "class"), Box(31, 2, 13, 19, "second")]
    source = replace(ANNOTATED, boxes=boxes, regions=[])
    output = process(f"cudaremap backend=cpu map={tmp_path}/shift.npy", source)
    assert output.boxes == [Box(10, 16, 17, 29, "first", "class"), Box(38, 13, 13, 19, "second")]


def reported_objects(path):
    return [
        (line["detector"], line["class-id"], line["box"]["x"], line["box"]["width"])
        for line in lines_in(path)
    ]


@cpu_and_gpu
def test_two_detectors_keep_their_own_boxes_through_a_warp(route, tmp_path):
    np.save(tmp_path / "shift.npy", identity_map(*BARREL.size) + np.array([40, 0]))
    gone, *kept = (Box(x, 5, 10, 10) for x in [5, 50, 60, 70])
    first = cudareplay(
        tmp_path / "a", object_line(gone, class_id=1), object_line(kept[0], class_id=2)
    )
    second = cudareplay(tmp_path / "b", object_line(kept[1], class_id=3))
    warp = route.element("remap", map=tmp_path / "shift.npy")
    report = f"cudareport location={tmp_path}/out"
    source = replace(ANNOTATED, boxes=kept[2:], regions=[])
    process(f"{first} name=a ! {second} name=b ! {warp} ! {report}", source, route.memory)
    expected = [("a", 2, 10, 10), ("b", 3, 20, 10), ("", None, 30, 10)]
    assert reported_objects(tmp_path / "out") == expected


@pytest.mark.parametrize(
    ("between", "scale"),
    [
        ("tee name=t t. ! fakesink async=false t. ! identity drop-allocation=true datarate=9", 1),
        ("videoconvert ! video/x-raw,format=RGB", 1),
        ("videoscale ! video/x-raw,width=192,height=144", 2),
    ],
)
def test_detections_outlast_other_peoples_elements(between, scale, tmp_path):
    lines = [object_line(Box(n % 50, 4, 20, 30), class_id=n) for n in range(300)]
    elements = f"{cudareplay(tmp_path / 'saved', *lines)} name=a ! {between}"
    output = process(
        f"{elements} ! cudareport location={tmp_path}/out", Frame.noise("NV12", 96, 72)
    )
    expected = [("a", n, n % 50 * scale, 20 * scale) for n in range(300)]
    assert reported_objects(tmp_path / "out") == expected
    assert [box.x for box in output.boxes] == [x for _, _, x, _ in expected]
