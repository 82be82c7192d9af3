"""MOTChallenge's sequences, with their public detections and their ground truth."""

import configparser
import tarfile
from pathlib import Path

import numpy as np
import pytest

from support.tracking import Seen

NAMES = ["MOT17-02", "MOT17-04", "MOT17-09", "MOT17-11", "MOT20-01", "TUD-Campus"]
PEDESTRIAN = 1


class Sequence:
    """`seen` has a list for each frame. A row of `truth` has the frame from 1, the id, the box,
    whether it is to be found, and the class."""

    def __init__(self, data, name):
        archive = data / f"tracks/{name}.tar.xz"
        if not archive.is_file():
            pytest.skip(f"there is no {archive} (see CUDAVISION_TEST_DATA)")
        with tarfile.open(archive) as tar:
            texts = {
                Path(one.name).name: tar.extractfile(one).read().decode()
                for one in tar
                if one.isfile()
            }
        details = configparser.ConfigParser()
        details.read_string(texts["seqinfo.ini"])
        keys = ["imWidth", "imHeight", "frameRate", "seqLength"]
        *self.size, self.rate, length = (details.getint("Sequence", key) for key in keys)
        found, self.truth = (
            np.loadtxt(texts[file].splitlines(), delimiter=",") for file in ["det.txt", "gt.txt"]
        )
        if not name.startswith("MOT"):  # the older sequences have no classes
            self.truth[:, 7] = PEDESTRIAN
        self.seen = [[] for _ in range(length)]
        for frame, _, *box, confidence in found[found[:, 6] >= 0.1, :7]:
            self.seen[int(frame) - 1].append(Seen(*box, confidence=confidence))


def is_to_be_found(truth):
    return (truth[:, 6] != 0) & (truth[:, 7] == PEDESTRIAN)
