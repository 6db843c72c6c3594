"""The data term of stereo: how unlike a left pixel is to a right one.

*Descriptors* are (height, PLANES, width) int16. Three planes hold the census of a 7 × 7 window, a
bit for each pixel that is darker than the centre, with the nearest pixels first. Three mask the
bits of the pixels that have the centre's colour, and so probably its depth. Then come the three
colours, the brightness's horizontal and vertical differences, and a plane of ones.
"""

from typing import Any

import numpy as np

from dpm.kernels.jit import kernel, leaf
from dpm.kernels.simd.short_vector import (
    SHORTS,
    WHOLE,
    differing_bits,
    distance,
    load,
    masked_count,
    minimum,
    minus,
    plus,
    scaled,
    store,
    times,
)
from dpm.kernels.simd.vector import peek

PLANES, COLOURS = 12, slice(6, 9)
LARGEST_TERMS = (16, 16, 16, 30, 12, 12, 1)
"""The terms are three census distances, one of colour, two of slope, and 1 outside the image."""
TERMS = len(LARGEST_TERMS)
PRECISION = 8
"""Weights are multiplied by this and rounded."""

_RADIUS, _BITS, _SAME_COLOUR = 3, 16, 20
_SQUARE = np.argwhere(np.ones((2 * _RADIUS + 1,) * 2))
_WINDOW = _SQUARE[np.square(_SQUARE - _RADIUS).sum(axis=1).argsort(kind="stable")[1:]]


def described(image: np.ndarray) -> np.ndarray:
    """Compute the descriptors of (3, height, width) colours from 0 to 255."""
    colours = np.rint(image).astype(np.int16)
    planes = np.concatenate([colours, colours.sum(axis=0, dtype=np.int16)[None]])
    planes = np.pad(planes, [(0, 0), (_RADIUS, _RADIUS), (_RADIUS, _RADIUS)], "edge")
    out = np.ones((image.shape[1], PLANES, image.shape[2]), np.int16)
    _census(planes, out)
    grey = planes[3, _RADIUS - 1 : 1 - _RADIUS, _RADIUS - 1 : 1 - _RADIUS]
    out[:, COLOURS] = colours.transpose(1, 0, 2)
    out[:, 9], out[:, 10] = grey[1:-1, 2:] - grey[1:-1, :-2], grey[2:, 1:-1] - grey[:-2, 1:-1]
    return out


@kernel
def _census(planes: np.ndarray, out: np.ndarray) -> None:
    width = out.shape[2]
    gaps, sums = np.empty((len(_WINDOW), width), np.int16), np.empty(width, np.int32)
    for y in range(len(out)):
        sums[:] = 0
        for bit in range(len(_WINDOW)):
            row, shift, line = y + _WINDOW[bit, 0], _WINDOW[bit, 1], gaps[bit]
            for x in range(width):
                gap = np.int16(0)
                for c in range(3):
                    centre = peek(planes, (c, y + _RADIUS, x + _RADIUS))
                    step = np.int16(peek(planes, (c, row, x + shift)) - centre)
                    gap = np.int16(gap + max(step, np.int16(-step)))
                line[x] = gap
                sums[x] += gap
        # In noise or strong texture, a colour counts as the same if it is nearer than the mean.
        limits = np.maximum(sums // len(_WINDOW), _SAME_COLOUR).astype(np.int16)
        for bit in range(len(_WINDOW)):
            row, shift = y + _WINDOW[bit, 0], _WINDOW[bit, 1]
            bits, mask = out[y, bit // _BITS], out[y, 3 + bit // _BITS]
            for x in range(width):
                grey = peek(planes, (3, y + _RADIUS, x + _RADIUS))
                bits[x] = 2 * bits[x] + (peek(planes, (3, row, x + shift)) < grey)
                mask[x] = 2 * mask[x] + (peek(gaps, (bit, x)) < limits[x])


def candidates(right: np.ndarray, low: int, count: int) -> np.ndarray:
    """Mirror and pad descriptors, so that x - (low + i) is at column (width - 1 - x) + i."""
    width = right.shape[2]
    out = np.zeros((len(right), PLANES, width + count + SHORTS), np.int16)
    start, stop = max(low, 0), min(width, low + out.shape[2])
    out[..., start - low : max(start, stop) - low] = right[..., ::-1][..., start : max(start, stop)]
    return out


@leaf
def _terms(left: np.ndarray, right: np.ndarray, y: int, x: int, label: int) -> tuple:
    """Give vectors of the terms for SHORTS labels. Only the last is right outside the image."""
    at = left.shape[2] - 1 - x + label

    def gap(plane: int) -> Any:
        return distance(load(right, (y, plane, at)), peek(left, (y, plane, x)))

    def census(plane: int) -> Any:
        bits = differing_bits(load(right, (y, plane, at)), peek(left, (y, plane, x)))
        return masked_count(bits, peek(left, (y, 3 + plane, x)))

    colour = minimum(plus(plus(gap(6), gap(7)), gap(8)), LARGEST_TERMS[3])
    across, down = minimum(gap(9), LARGEST_TERMS[4]), minimum(gap(10), LARGEST_TERMS[5])
    return census(0), census(1), census(2), colour, across, down, gap(11)


@kernel
def match(left: np.ndarray, right: np.ndarray, weights: np.ndarray, costs: np.ndarray) -> None:
    """Fill (height, width, labels) int16 `costs` from descriptors and their `candidates`."""
    for y in range(costs.shape[0]):
        for x in range(costs.shape[1]):
            for label in range(0, costs.shape[2], SHORTS):
                terms = _terms(left, right, y, x, label)
                total = times(terms[0], peek(weights, (0,)))
                for term in range(1, TERMS - 1):
                    total = plus(total, times(terms[term], peek(weights, (term,))))
                total = minus(total, times(minus(total, peek(weights, (TERMS - 1,))), terms[-1]))
                store(costs, (y, x, label), scaled(total, WHOLE // PRECISION))


@kernel
def terms_at(left: np.ndarray, right: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give the (TERMS, height, width) unweighted terms of each pixel's label."""
    out, lanes = np.empty((TERMS, *labels.shape), np.int16), np.empty((TERMS, SHORTS), np.int16)
    for y, x in np.ndindex(labels.shape):
        terms = _terms(left, right, y, x, labels[y, x])
        for term in range(TERMS - 1, -1, -1):
            store(lanes, (term, 0), terms[term])
            out[term, y, x] = lanes[term, 0] if term == TERMS - 1 or not lanes[-1, 0] else 0
    return out
