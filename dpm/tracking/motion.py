"""Kalman filters that expect each box to keep its speed.

A box is x and y of its centre, then the logarithms of its width and height. The four are filtered
apart, so no matrices are needed. Time is counted in frames.
"""

import numpy as np

from dpm.structures.boxes import centres, sizes

FILTER = np.dtype(
    [(name, float, 4) for name in ("mean", "speed", "variance", "covariance", "speed_variance")]
)
"""The state of one box's filter."""

# These are standard deviations. Those of x and y are shares of the object's size.
_DETECTION_ERROR = np.array([0.08, 0.08, 0.2, 0.12])
_FIRST_SPEED = np.array([0.15, 0.1, 0.005, 0.005])
_DRIFT = np.array([0.045, 0.045, 0.03, 0.03])
_ACCELERATION = np.array([0.012, 0.007, 0.0016, 0.0016])
# Errors follow Student's t distribution, whose long tails allow for a jolt of the camera.
_DEGREES_OF_FREEDOM = 4
_FARTHEST = 8  # No box is looked for beyond this many standard deviations.


def started(boxes: np.ndarray) -> np.ndarray:
    """Make a filter for each of (n, 4) detected boxes, whose speeds are not known yet."""
    filters = np.zeros(len(boxes), FILTER)
    filters["mean"] = np.hstack([centres(boxes), np.log(np.maximum(sizes(boxes), 1))])
    units = _units(filters)
    filters["variance"] = (units * _DETECTION_ERROR) ** 2
    filters["speed_variance"] = (units * _FIRST_SPEED) ** 2
    return filters


def predict(filters: np.ndarray, elapsed: int) -> None:
    """Move the filters on by a number of frames, in place."""
    units = _units(filters)
    drift, push = (units * _DRIFT) ** 2, (units * _ACCELERATION) ** 2 * elapsed
    filters["mean"][:, :2] += elapsed * filters["speed"][:, :2]
    filters["mean"][:, 2:] += np.clip(elapsed * filters["speed"][:, 2:], -0.5, 0.5)
    unknown_speed = elapsed * (filters["speed_variance"] + push / 3)
    filters["variance"] += elapsed * (2 * filters["covariance"] + unknown_speed + drift)
    filters["covariance"] += elapsed * (filters["speed_variance"] + push / 2)
    filters["speed_variance"] += push


def corrected(filters: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return each filter as it is after one detection. `seen` holds those, from `started`."""
    filters = filters.copy()
    spread, surprise = filters["variance"] + seen["variance"], seen["mean"] - filters["mean"]
    gain, speed_gain = filters["variance"] / spread, filters["covariance"] / spread
    filters["mean"] += gain * surprise
    filters["speed"] += speed_gain * surprise
    filters["speed_variance"] -= speed_gain * filters["covariance"]
    filters["covariance"] *= 1 - gain
    filters["variance"] *= 1 - gain
    return filters


def nearby_pairs(filters: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, ...]:
    """Pair the filters with the detections within their reach.

    Returns the rows of both, and each pair's negative log-likelihood, which is 0 at best.
    """
    x, y = seen["mean"][:, :2].T
    reach = _FARTHEST * np.sqrt(filters["variance"] + (_units(filters) * _DETECTION_ERROR) ** 2)
    low, high = filters["mean"] - reach, filters["mean"] + reach
    # The detections are sorted from left to right, so that a crowd needs no table of all pairs.
    order = np.argsort(x)
    starts, stops = np.searchsorted(x[order], [low[:, 0], high[:, 0]])
    first = np.repeat(np.arange(len(filters)), stops - starts)
    second = order[np.arange(len(first)) + (stops - np.cumsum(stops - starts))[first]]
    near = (low[first, 1] < y[second]) & (y[second] < high[first, 1])
    first, second = first[near], second[near]

    error = seen["variance"][second]
    spread = filters["variance"][first] + error
    distance = (seen["mean"][second] - filters["mean"][first]) ** 2 / spread
    cost = (_DEGREES_OF_FREEDOM + 1) * np.log1p(distance / _DEGREES_OF_FREEDOM)
    return first, second, (cost + np.log(spread / error)).sum(axis=1) / 2


def _units(filters: np.ndarray) -> np.ndarray:
    """Give (n, 4): the square root of each box's area for x and y, and 1 for the logarithms."""
    units = np.ones((len(filters), 4))
    units[:, :2] = np.exp((filters["mean"][:, 2:3] + filters["mean"][:, 3:]) / 2)
    return units
