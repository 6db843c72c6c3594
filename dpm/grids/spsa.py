"""Learning the parameters of flow by simultaneous perturbation stochastic approximation.

A step moves the logarithms of all parameters up or down at random, and then the opposite way. The
difference between the two endpoint errors estimates the whole gradient (Spall, 1992).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dpm.grids.flow_energy import Parameters, minimise
from dpm.grids.pairs import Pair

_CROP = (200, 260)
_PERTURBATION, _RATE = 0.25, 0.6
# A crop that goes wrong by chance must not throw the parameters far.
_MOST_DIFFERENCE = 0.1
# Errors are compared by their ratio once this many pixels are added, so no one scene dominates.
_SMALL_ERROR = 0.2


def learn(scenes: Sequence[tuple[Pair, np.ndarray]], steps: int) -> Iterator[Parameters]:
    """Yield the parameters after each step, averaged over the later half of the steps so far.

    A scene is a pair and its true (height, width, 2) flow, which is NaN where it is unknown.
    """
    arrays = [(*pair.planes(), truth.transpose(2, 0, 1)) for pair, truth in scenes]
    rng, path = np.random.default_rng(0), [np.log(Parameters())]
    for step in range(steps):
        first, second, truth = _crop(arrays[step % len(arrays)], rng)
        nudge = _PERTURBATION * rng.choice([-1, 1], len(path[0]))
        errors = [
            np.nanmean(np.hypot(*(minimise(first, second, _from_logs(logs)) - truth)))
            + _SMALL_ERROR
            for logs in (path[-1] + nudge, path[-1] - nudge)
        ]
        difference = np.log(errors[0] / errors[1]).clip(-_MOST_DIFFERENCE, _MOST_DIFFERENCE)
        path.append(path[-1] - _RATE / (1 + step / 50) ** 0.602 * difference / (2 * nudge))
        yield _from_logs(np.mean(path[len(path) // 2 :], axis=0))


def _crop(scene: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Cut a scene's arrays around a random pixel whose flow is known."""
    known = np.isfinite(scene[2][0])
    centre = np.unravel_index(rng.choice(np.flatnonzero(known)), known.shape)
    corner = np.minimum(centre - np.array(_CROP) // 2, np.subtract(known.shape, _CROP)).clip(0)
    return [array[:, corner[0] :, corner[1] :][:, : _CROP[0], : _CROP[1]] for array in scene]


def _from_logs(logs: np.ndarray) -> Parameters:
    return Parameters(*np.exp(logs).clip(1e-3, 1e3).tolist())
