"""A weighted median that keeps the edges of a field where those of the picture are."""

import numpy as np

from dpm.kernels.jit import kernel
from dpm.kernels.simd.vector import if_greater, load, maximum, minimum, splat, store

_RUN = 32  # This many pixels of a row are filtered at once.
HALVINGS = 8
"""A median is found by halving the range of its window's values this many times."""


def weighted_median(
    fields: np.ndarray, guide: np.ndarray, trust: np.ndarray, taps: np.ndarray
) -> np.ndarray:
    """Filter (count, height, width) fields over the neighbours at the (n, 2) offsets `taps`.

    A neighbour's weight is its `trust` / (1 + d²)², where d is its distance from the centre in the
    (3, height, width) `guide`. Places outside the picture repeat its edge.
    """
    (count, height, width), reach = fields.shape, int(abs(taps).max())
    planes = np.concatenate([guide, trust[None], fields], dtype=np.float32)
    planes = np.pad(planes, [(0, 0), (reach, reach), (reach, reach + -width % _RUN)], "edge")
    out = np.empty((count, height, width + -width % _RUN), np.float32)
    _filter(planes, taps + reach, reach, out)
    return out[..., :width]


@kernel
def _filter(planes: np.ndarray, taps: np.ndarray, reach: int, out: np.ndarray) -> None:
    weights = np.empty((len(taps), _RUN), np.float32)
    values = np.empty_like(weights)
    for y in range(out.shape[1]):
        for x in range(0, out.shape[2], _RUN):
            total = splat(0, _RUN)
            for tap in range(len(taps)):
                row, column, spread = y + taps[tap, 0], x + taps[tap, 1], splat(1, _RUN)
                for c in range(3):
                    centre = load(planes, (c, y + reach, x + reach), _RUN)
                    step = load(planes, (c, row, column), _RUN) - centre
                    spread += step * step
                weight = load(planes, (3, row, column), _RUN) / (spread * spread)
                store(weights, (tap, 0), weight)
                total += weight
            for field in range(len(out)):
                low, high = splat(np.inf, _RUN), splat(-np.inf, _RUN)
                for tap in range(len(taps)):
                    value = load(planes, (4 + field, y + taps[tap, 0], x + taps[tap, 1]), _RUN)
                    store(values, (tap, 0), value)
                    low, high = minimum(low, value), maximum(high, value)
                for _ in range(HALVINGS):
                    middle, above = (low + high) * 0.5, splat(0, _RUN)
                    for tap in range(len(taps)):
                        value, weight = load(values, (tap, 0), _RUN), load(weights, (tap, 0), _RUN)
                        above += if_greater(value, middle, weight, 0)
                    low = if_greater(above, total * 0.5, middle, low)
                    high = if_greater(above, total * 0.5, high, middle)
                store(out, (field, y, x), (low + high) * 0.5)


def disc(radius: int, step: int = 1) -> np.ndarray:
    """List the (n, 2) offsets within `radius` steps of the centre."""
    offsets = np.indices((2 * radius + 1,) * 2).reshape(2, -1).T - radius
    return step * offsets[np.hypot(*offsets.T) < radius + 0.5]
