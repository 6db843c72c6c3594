"""Segmenting a detection: its shape prior is refined by the image's colours and edges."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from dpm.model.base import logistic
from dpm.structures.boxes import clipped
from dpm.structures.masks import Cutout

# An object is shrunk to about this many pixels.
_PIXELS = 80 * 80
# The colour histograms have this many bins for each of red, green and blue.
_SHADES = 10
_ROUNDS, _SWEEPS = 2, 10
# These were chosen on VOC2007's validation segmentations: the weight of colour against the prior,
# the pairwise weight of neighbours that have one colour, and a bias towards the object.
_COLOUR_WEIGHT, _SMOOTHNESS, _BIAS = 1.3, 8.0, 0.4


def cut_out(picture: Image.Image, region: np.ndarray, prior: Callable) -> Cutout:
    """Find an object's pixels within a box. `prior` gives the log-odds on a grid of x and y."""
    x1, y1, x2, y2 = clipped(region, *picture.size)
    left, top, right, bottom = frame = int(x1), int(y1), math.ceil(x2), math.ceil(y2)
    size = np.array([right - left, bottom - top])
    columns, rows = np.ceil(size * min((_PIXELS / size.prod()) ** 0.5, 1)).astype(int).tolist()
    x = left + (np.arange(columns) + 0.5) * size[0] / columns
    y = top + (np.arange(rows) + 0.5) * size[1] / rows
    colours = np.asarray(picture.resize((columns, rows), Image.Resampling.BOX, frame))
    odds = refine(prior(x, y), colours)

    levels = Image.fromarray((128 + 32 * odds).clip(0, 255).astype(np.uint8))
    mask = np.asarray(levels.resize(size.tolist(), Image.Resampling.BILINEAR)) >= 128
    return Cutout(left, top, mask)


def refine(prior: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Refine a small picture's log-odds, in the manner of GrabCut (Rother et al., 2004).

    The object's colours and its surroundings' are learned from the odds so far. Their evidence
    then spreads between neighbours, but hardly across edges.
    """
    from scipy.ndimage import gaussian_filter

    shades = colours.astype(np.int32) * _SHADES // 256
    bins = shades @ (_SHADES**2, _SHADES, 1)
    pairwise = _pairwise_weights(colours.astype(np.float32))
    odds = prior
    for _ in range(_ROUNDS):
        chance = logistic(odds).ravel()
        counts = np.array([np.bincount(bins.ravel(), w, _SHADES**3) for w in (chance, 1 - chance)])
        blurred = gaussian_filter(counts.reshape(2, *[_SHADES] * 3), (0, 0.5, 0.5, 0.5))
        counts = blurred.reshape(2, -1) + 0.5
        inside, outside = np.log(counts / counts.sum(axis=1, keepdims=True), dtype=np.float32)
        odds = _smoothed(prior + _COLOUR_WEIGHT * (inside - outside)[bins], *pairwise)
    return odds + _BIAS


def _pairwise_weights(colours: np.ndarray) -> list[np.ndarray]:
    """Weigh each pixel's link to the one below it and to the one on its right, by likeness."""
    steps = [np.square(np.diff(colours, axis=axis)).sum(axis=2) for axis in (0, 1)]
    usual = sum(step.sum() for step in steps) / (2 * colours[..., 0].size) + 1
    return [_SMOOTHNESS * np.exp(-step / usual) for step in steps]


def _smoothed(evidence: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Repeatedly set each pixel to the weighted mean of its own evidence and its neighbours."""

    def from_neighbours(values: np.ndarray) -> np.ndarray:
        sums = np.zeros_like(values)
        sums[1:] += down * values[:-1]
        sums[:-1] += down * values[1:]
        sums[:, 1:] += across * values[:, :-1]
        sums[:, :-1] += across * values[:, 1:]
        return sums

    odds, total = evidence, 1 + from_neighbours(np.ones_like(evidence))
    for _ in range(_SWEEPS):
        odds = (evidence + from_neighbours(odds)) / total
    return odds
