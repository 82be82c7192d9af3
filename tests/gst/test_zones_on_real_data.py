"""cudazones' counts against those of people's tracks in real sequences, and against real clips."""

import csv
import os
from collections import Counter

import numpy as np
import pytest

from support import mot
from support.machine import ON_STAND_IN
from support.needs import need_decoder, need_element, need_hub_model
from support.pipelines import Pipeline, has_gpu
from support.tracking import replayed

pytestmark = pytest.mark.heavy
on_request = pytest.mark.skipif(
    not (os.environ.get("CUDAVISION_TEST_SLOW") or (has_gpu() and not ON_STAND_IN)),
    reason="it is slow, and runs only on a real GPU or with CUDAVISION_TEST_SLOW",
)

# Each reaches across the frame. These are their places along x, and then along y.
LINES = [[0.15, 0.25, 0.33, 0.4, 0.5, 0.6, 0.67, 0.75, 0.85], [0.5, 0.6, 0.7, 0.8]]


def crossings_in(line):
    with Pipeline(f"{line} ! fakesink") as pipeline:
        pipeline.finish()
        return pipeline.take("cudazones")


def true_crossings(sequence, band=0.01):
    """Changes of side, from `band` of the frame before a line to as far behind it."""
    people = sequence.truth[mot.is_to_be_found(sequence.truth)]
    count = 0
    for person in np.unique(people[:, 1]):
        x, y, width, height = people[people[:, 1] == person, 2:6].T
        feet = np.array([x + width / 2, y + height]) / np.reshape(sequence.size, (2, 1))
        for path, places in zip(feet, LINES, strict=True):
            for offsets in (path - place for place in places):
                count += int(np.count_nonzero(np.diff(offsets[abs(offsets) > band] > 0)))
    return count


def counted_crossings(sequence, folder):
    source = replayed(folder / "objects.jsonl", sequence.seen, sequence.rate, sequence.size)
    lines = [f"x{x}: {x},1 {x},0" for x in LINES[0]] + [f"y{y}: 0,{y} 1,{y}" for y in LINES[1]]
    return len(crossings_in(f'{source} ! cudatrack ! cudazones lines="{"; ".join(lines)}"'))


@pytest.mark.parametrize("names", [["MOT17-09"], pytest.param(mot.NAMES, marks=on_request)])
def test_the_crossings_together_are_within_a_tenth_of_the_truth(names, data, tmp_path):
    need_element("imagefreeze")
    sequences = [mot.Sequence(data, name) for name in names]
    counted = [counted_crossings(each, tmp_path) for each in sequences]
    true = [true_crossings(each) for each in sequences]
    print(f"{names}: {counted=} {true=}")
    assert sum(counted) == pytest.approx(sum(true), rel=0.1)


def assert_gives_the_counts(data, clip, detector, options=""):
    need_decoder("h264", "cuda" if has_gpu() else "cpu")
    with (data / "clips/counts.tsv").open() as table:
        [row] = [row for row in csv.DictReader(table, delimiter="\t") if row["clip"] == clip]
    ends = [f"{row['x1']},{row['y1']}", f"{row['x2']},{row['y2']}"]
    if row["direction_a"] == "left_to_right":
        ends.reverse()
    events = crossings_in(
        f"cudaurisrc uri={data}/clips/{clip} ! cudadetect model={detector} ! cudatrack "
        f'! cudazones lines="line: {" ".join(ends)}" {options}'
    )
    counts = Counter(each["direction"] for each in events)
    assert counts == Counter(forward=int(row["count_a"]), backward=int(row["count_b"]))


def test_faces_that_yunet_finds(data):
    assert_gives_the_counts(data, "faces.mp4", data / "faces/yunet_n_dynamic.onnx")


@pytest.mark.torch
@on_request
def test_people_and_cars_that_detr_finds(data, tmp_path):
    need_hub_model("facebook/detr-resnet-50")
    from cudavision.export import export

    export("facebook/detr-resnet-50", tmp_path / "detr.pt")
    assert_gives_the_counts(data, "people.mp4", tmp_path / "detr.pt", "classes=person")
    assert_gives_the_counts(data, "cars.mp4", tmp_path / "detr.pt")
