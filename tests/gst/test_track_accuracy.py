"""cudatrack at its defaults on MOTChallenge's sequences, by HOTA (Luiten et al., 2021)."""

import configparser
import io
import os
import tarfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from support.tracking import Seen, reported

# Riders, people who sit, likenesses and reflections, which may be tracked or not.
DISTRACTORS = [2, 7, 8, 12]
PEDESTRIAN, CART = 1, 6


def overlaps(first, second):
    """Of rows with x, y, width and height."""
    first, second = first[:, None], second[None]
    ends = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    common = np.maximum(ends - np.maximum(first[..., :2], second[..., :2]), 0).prod(axis=2)
    return common / (first[..., 2:].prod(axis=2) + second[..., 2:].prod(axis=2) - common)


def best_pairs(gains):
    pairs = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return [pair for pair in pairs if gains[pair] > 0]


def hota(frames):
    """Each frame has the true ids, the tracker's ids, and their boxes' overlaps."""
    true_count, our_count = (Counter(id for frame in frames for id in frame[n]) for n in (0, 1))

    def jaccard(pair, common):
        return common / (true_count[pair[0]] + our_count[pair[1]] - common)

    shared = Counter()
    for true, ours, overlap in frames:
        for row, column in np.argwhere(overlap):
            rivals = overlap[row].sum() + overlap[:, column].sum() - overlap[row, column]
            shared[true[row], ours[column]] += overlap[row, column] / rivals
    matches = defaultdict(list)
    for true, ours, overlap in frames:
        gains = overlap.copy()
        for row, column in np.argwhere(overlap):
            pair = true[row], ours[column]
            gains[row, column] *= jaccard(pair, shared[pair])
        for row, column in best_pairs(gains):
            matches[true[row], ours[column]].append(overlap[row, column])
    scores = []
    for least in np.linspace(0.05, 0.95, 19) - 1e-9:
        hits = {pair: np.count_nonzero(np.array(own) >= least) for pair, own in matches.items()}
        association = sum(count * jaccard(pair, count) for pair, count in hits.items())
        scores.append(association / (true_count.total() + our_count.total() - sum(hits.values())))
    return 100 * np.sqrt(scores).mean()


def score(archive, folder):
    with tarfile.open(archive) as tar:
        files = {Path(one.name).name: tar.extractfile(one).read() for one in tar if one.isfile()}
    ini = configparser.ConfigParser()
    ini.read_string(files["seqinfo.ini"].decode())
    rate, length, *size = (
        ini.getint("Sequence", key) for key in ["frameRate", "seqLength", "imWidth", "imHeight"]
    )
    found, truth = (np.loadtxt(io.BytesIO(files[n]), delimiter=",") for n in ["det.txt", "gt.txt"])
    if not archive.name.startswith("MOT"):  # the older sequences have no classes
        truth[:, 7] = PEDESTRIAN
    distractors = DISTRACTORS + [CART] * archive.name.startswith("MOT20")
    seen = [[] for _ in range(length)]
    for frame, _, *box, confidence in found[found[:, 6] >= 0.1, :7]:
        seen[int(frame) - 1].append(Seen(*box, confidence=confidence))

    frames = []
    for number, lines in enumerate(reported(folder, seen, rate=rate, size=size), 1):
        true = truth[truth[:, 0] == number]
        ours = [[one["track-id"], *one["box"].values()] for one in lines if one["track-id"]]
        ours = np.reshape(ours, (-1, 5))
        overlap = overlaps(true[:, 2:6], ours[:, 1:])
        counts = np.full(len(ours), True)
        for row, column in best_pairs(overlap * (overlap >= 0.5)):
            counts[column] = true[row, 7] not in distractors
        is_asked = (true[:, 6] != 0) & (true[:, 7] == PEDESTRIAN)
        frames.append((true[is_asked, 1], ours[counts, 0], overlap[is_asked][:, counts]))
    return hota(frames)


@pytest.fixture
def sequences(data):
    if not (data / "tracks").is_dir():
        pytest.skip(f"the tracking sequences are not in {data} (see CUDAVISION_TEST_DATA)")
    return data / "tracks"


@pytest.mark.heavy
def test_a_short_sequence_scores_as_the_best_public_tracker(sequences, tmp_path):
    assert score(sequences / "MOT17-09.tar.xz", tmp_path) >= 66.98


@pytest.mark.heavy
@pytest.mark.skipif(
    not os.environ.get("CUDAVISION_TEST_SLOW"), reason="it is slow (see CUDAVISION_TEST_SLOW)"
)
def test_six_sequences_score_as_the_best_public_tracker(sequences, tmp_path):
    scores = {one.name: score(one, tmp_path) for one in sorted(sequences.glob("*.tar.xz"))}
    print(scores)
    assert len(scores) == 6
    assert np.mean(list(scores.values())) >= 67.0
