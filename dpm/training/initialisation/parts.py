"""The first parts: patches of the enlarged root, where its positive weights are strongest."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import zoom

from dpm.model.star import PART_SIZE, Component
from dpm.training.svm.encoding import Encoding

_NORM = 0.1
_DEFORMATION = (0.01, 0, 0.01, 0)
_RESTARTS = 10
_MOST_PASSES = 20


def with_parts(
    view: Component, count: int, encoding: Encoding, rng: np.random.Generator
) -> Component:
    """Give the component `count` faint parts, which leave a typical window's score as it was."""
    enlarged = zoom(view.root, (2, 2, 1), mode="nearest", grid_mode=True)
    energy = np.square(np.maximum(enlarged[..., encoding.model.extractor.shape_channels], 0)).sum(
        axis=2
    )
    layouts = [_layout(energy, count, rng) for _ in range(_RESTARTS)]
    corners = min(layouts, key=lambda layout: np.square(_uncovered(energy, layout)).sum())
    parts = np.array([enlarged[y : y + PART_SIZE, x : x + PART_SIZE] for y, x in corners])
    parts *= _NORM / np.sqrt(np.square(parts).sum(axis=(1, 2, 3), keepdims=True) + 1e-12)
    return replace(
        view,
        parts=parts,
        anchors=np.array(corners)[:, ::-1],
        deformation=np.tile(_DEFORMATION, (count, 1)),
        bias=view.bias - encoding.typical_response(parts),
        box_regression=np.zeros((4, 2 * count + 3)),
    )


def _layout(energy: np.ndarray, count: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Place parts greedily, then move them one by one, in random order, until none gains."""
    corners: list[tuple[int, int]] = []
    for _ in range(count):
        corners.append(_best_corner(energy, corners))
    for _ in range(_MOST_PASSES):
        before = list(corners)
        for part in rng.permutation(count):
            corners[part] = _best_corner(energy, corners[:part] + corners[part + 1 :])
        if corners == before:
            break
    return corners


def _best_corner(energy: np.ndarray, taken: list[tuple[int, int]]) -> tuple[int, int]:
    # Once everything is covered, the faint copy still tells places apart.
    left = _uncovered(energy, taken) + 1e-3 * energy
    sums = sliding_window_view(left, (PART_SIZE, PART_SIZE)).sum(axis=(2, 3))
    for corner in taken:
        sums[corner] = 0
    y, x = np.unravel_index(sums.argmax(), sums.shape)
    return int(y), int(x)


def _uncovered(energy: np.ndarray, corners: list[tuple[int, int]]) -> np.ndarray:
    left = energy.copy()
    for y, x in corners:
        left[y : y + PART_SIZE, x : x + PART_SIZE] = 0
    return left
