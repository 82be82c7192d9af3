"""cudazones' counts against those of people's tracks in real sequences, and against real clips."""

import configparser
import csv
import itertools
import os
import tarfile
from collections import Counter

import numpy as np
import pytest

from support.machine import ON_STAND_IN
from support.needs import need_decoder, need_element, need_hub_model
from support.pipelines import Pipeline, has_gpu
from support.tracking import Seen, replayed

pytestmark = pytest.mark.heavy
on_request = pytest.mark.skipif(
    not (os.environ.get("CUDAVISION_TEST_SLOW") or (has_gpu() and not ON_STAND_IN)),
    reason="it is slow, and runs only on a real GPU or with CUDAVISION_TEST_SLOW",
)

SEQUENCES = ["MOT17-02", "MOT17-04", "MOT17-09", "MOT17-11", "MOT20-01", "TUD-Campus"]
# Each reaches across the frame. They are the axis that it cuts, where it does, and its points.
LINES = {
    "left": (0, 0.25, "0.25,1 0.25,0"),
    "middle": (0, 0.5, "0.5,1 0.5,0"),
    "right": (0, 0.75, "0.75,1 0.75,0"),
    "level": (1, 0.6, "0,0.6 1,0.6"),
}


def crossings_in(line):
    with Pipeline(f"{line} ! fakesink") as pipeline:
        pipeline.finish()
        return pipeline.take("cudazones")


class Sequence:
    def __init__(self, data, name):
        if not (data / "tracks").is_dir():
            pytest.skip(f"there is no {data / 'tracks'}")
        with tarfile.open(data / f"tracks/{name}.tar.xz") as tar:
            files = {each.name.split("/")[-1]: tar.extractfile(each) for each in tar}
            details = configparser.ConfigParser()
            details.read_string(files["seqinfo.ini"].read().decode())
            self.found = np.loadtxt(files["det.txt"], delimiter=",")
            truth = np.loadtxt(files["gt.txt"], delimiter=",")
        keys = ["imWidth", "imHeight", "frameRate", "seqLength"]
        *self.size, self.rate, self.length = (int(details["Sequence"][key]) for key in keys)
        self.people = truth[(truth[:, 6] == 1) & (abs(truth[:, 7]) == 1)]

    def true_crossings(self, band=0.01):
        """Changes of side, from `band` of the frame before a line to as far behind it."""
        counts = Counter()
        for person in np.unique(self.people[:, 1]):
            x, y, width, height = self.people[self.people[:, 1] == person, 2:6].T
            feet = np.array([x + width / 2, y + height]) / np.reshape(self.size, (2, 1))
            for name, (axis, place, _) in LINES.items():
                offsets = feet[axis] - place
                sides = np.sign(offsets[abs(offsets) > band])
                for before, after in itertools.pairwise(sides):
                    if before != after:
                        counts[name, "forward" if after > 0 else "backward"] += 1
        return counts

    def counted_crossings(self, folder):
        seen = [[] for _ in range(self.length)]
        for frame, _, *box, confidence in self.found[self.found[:, 6] >= 0.1, :7]:
            seen[int(frame) - 1].append(Seen(*box, confidence=confidence))
        source = replayed(folder / "objects.jsonl", seen, self.rate, self.size)
        lines = "; ".join(f"{name}: {points}" for name, (_, _, points) in LINES.items())
        events = crossings_in(f'{source} ! cudatrack ! cudazones lines="{lines}"')
        return Counter((each["zone"], each["direction"]) for each in events)


@pytest.mark.parametrize("names", [["MOT17-09"], pytest.param(SEQUENCES, marks=on_request)])
def test_the_crossings_together_are_within_a_tenth_of_the_truth(names, data, tmp_path):
    need_element("imagefreeze")
    sequences = [Sequence(data, name) for name in names]
    counted = sum(each.counted_crossings(tmp_path).total() for each in sequences)
    true = sum(each.true_crossings().total() for each in sequences)
    assert counted == pytest.approx(true, rel=0.1)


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
