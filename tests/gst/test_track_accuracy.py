"""cudatrack at its defaults on MOTChallenge's sequences, by HOTA (Luiten et al., 2021)."""

import os
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from support import mot
from support.tracking import reported

# Riders, people who sit, likenesses and reflections, which may be tracked or not.
DISTRACTORS = [2, 7, 8, 12]
CART = 6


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


def score(data, name, folder):
    sequence = mot.Sequence(data, name)
    truth = sequence.truth
    distractors = DISTRACTORS + [CART] * name.startswith("MOT20")
    tracked = reported(folder, sequence.seen, rate=sequence.rate, size=sequence.size)
    frames = []
    for number, lines in enumerate(tracked, 1):
        true = truth[truth[:, 0] == number]
        ours = [[one["track-id"], *one["box"].values()] for one in lines if one["track-id"]]
        ours = np.reshape(ours, (-1, 5))
        overlap = overlaps(true[:, 2:6], ours[:, 1:])
        counts = np.full(len(ours), True)
        for row, column in best_pairs(overlap * (overlap >= 0.5)):
            counts[column] = true[row, 7] not in distractors
        is_asked = mot.is_to_be_found(true)
        frames.append((true[is_asked, 1], ours[counts, 0], overlap[is_asked][:, counts]))
    return hota(frames)


@pytest.mark.heavy
def test_a_short_sequence_scores_as_the_best_public_tracker(data, tmp_path):
    assert score(data, "MOT17-09", tmp_path) >= 66.98


@pytest.mark.heavy
@pytest.mark.skipif(
    not os.environ.get("CUDAVISION_TEST_SLOW"), reason="it is slow (see CUDAVISION_TEST_SLOW)"
)
def test_six_sequences_score_as_the_best_public_tracker(data, tmp_path):
    scores = {name: score(data, name, tmp_path) for name in mot.NAMES}
    print(scores)
    assert np.mean(list(scores.values())) >= 67.0
