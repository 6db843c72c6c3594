"""A rigid stand-in for a component, which costs no more than its root."""

import numpy as np

from dpm.features.extractor import Extractor
from dpm.model.star import PART_SIZE, Component

# These were chosen on VOC2007 validation images, for how high the true peaks rank.
# A part's cells differ from typical ones by this many times as much as the root's cell on them.
_CONTRAST = 1.2
# They are a little fainter.
_FAINTNESS = 0.93
# What a part gains by moving, over the length of its weights. It gains nothing in the padding.
_FREEDOM = 0.37


def rigid_estimate(component: Component, extractor: Extractor) -> tuple[np.ndarray, float]:
    """A filter for the root's cells, and a constant, that guess the score of root and parts.

    The parts are folded into the root at their anchors, four of their cells to one of its.
    """
    rows, columns, channels = component.root.shape
    fine = np.zeros((2 * rows + PART_SIZE, 2 * columns + PART_SIZE, channels + 1), np.float32)
    for part, (x, y) in zip(component.parts, component.anchors, strict=True):
        place = fine[y : y + PART_SIZE, x : x + PART_SIZE]
        place[..., :-1] += part
        place[..., -1] += (
            _FREEDOM * np.sqrt(np.square(part[..., extractor.shape_channels]).sum()) / PART_SIZE**2
        )
    folded = fine[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2, -1).sum(axis=(1, 3))
    parts, freedom = folded[..., :-1], folded[..., -1]
    inside = freedom + (_FAINTNESS - _CONTRAST) * parts @ extractor.typical_cell
    weights = _CONTRAST * parts
    weights[..., extractor.truncation] = parts[..., extractor.truncation] - inside
    return component.root + weights, float(inside.sum())
