"""Box voting (Gidaris and Komodakis, ICCV 2015): a detection is the mean of those around it."""

import numpy as np

from dpm.kernels.jit import kernel

_OVERLAP = 0.5
# A voter that scores this much less than the leader counts for 1/e as much.
_TEMPERATURE = 0.3


def vote(
    boxes: np.ndarray, scores: np.ndarray, leaders: np.ndarray, voters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each leader's mean box, and the weight behind it, its own vote of 1 included.

    `leaders` and `voters` index the (n, 4) `boxes`. A voter counts for a leader that it overlaps
    by an intersection over union of a half, and never for more than the leader does.
    """
    # Such a voter starts within the leader's width of it, so each looks at one run of them.
    voters = voters[np.argsort(boxes[voters, 0], kind="stable")]
    x1, _, x2, _ = boxes[leaders].T
    runs = np.searchsorted(boxes[voters, 0], [2 * x1 - x2, x2])
    sums, weights = boxes[leaders], np.ones(len(leaders))
    _vote_boxes(boxes, scores, leaders, voters, runs, sums, weights)
    return sums / weights[:, None], weights


@kernel
def _vote_boxes(
    boxes: np.ndarray,
    scores: np.ndarray,
    leaders: np.ndarray,
    voters: np.ndarray,
    runs: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
) -> None:
    for at, i in enumerate(leaders):
        x1, y1, x2, y2 = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        for place in range(runs[0, at], runs[1, at]):
            j = voters[place]
            height = max(min(y2, boxes[j, 3]) - max(y1, boxes[j, 1]), 0.0)
            shared = height * max(min(x2, boxes[j, 2]) - max(x1, boxes[j, 0]), 0.0)
            own = (boxes[j, 2] - boxes[j, 0]) * (boxes[j, 3] - boxes[j, 1])
            if j != i and shared >= _OVERLAP * ((x2 - x1) * (y2 - y1) + own - shared):
                weight = np.exp(min(scores[j] - scores[i], 0.0) / _TEMPERATURE)
                weights[at] += weight
                for side in range(4):
                    sums[at, side] += weight * boxes[j, side]
