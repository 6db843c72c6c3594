"""A rigid approximation of a component, which costs no more to evaluate than its root."""

import numpy as np

from dpm.features.extractor import Extractor
from dpm.model.star import PART_SIZE, Component

# A fine cell is predicted from the root's cell that covers it, as
# _MEAN_RATIO · typical cell + _CONTRAST · (root's cell - typical cell).
# The constants were chosen on VOC2007 validation images, for how high the true peaks rank.
_CONTRAST = 1.2
_MEAN_RATIO = 0.93
# By moving, a part gains this times the norm of its shape weights. It gains nothing in the padding.
_DEFORMATION_GAIN = 0.37


def rigid_estimate(component: Component, extractor: Extractor) -> tuple[np.ndarray, float]:
    """Return a filter of the root's shape, and a constant, that estimate a window's whole score.

    The parts are added into the root at their anchors, with 2 x 2 of their cells to each of its.
    The bias is not included.
    """
    rows, columns, channels = component.root.shape
    fine = np.zeros((2 * rows + PART_SIZE, 2 * columns + PART_SIZE, channels + 1), np.float32)
    for part, (x, y) in zip(component.parts, component.anchors, strict=True):
        place = fine[y : y + PART_SIZE, x : x + PART_SIZE]
        place[..., :-1] += part
        norm = np.sqrt(np.square(part[..., extractor.shape_channels]).sum())
        place[..., -1] += _DEFORMATION_GAIN * norm / PART_SIZE**2
    folded = fine[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2, -1).sum(axis=(1, 3))
    parts, gain = folded[..., :-1], folded[..., -1]
    # A network's channels are the same in the fine cells, so only the plain ones are predicted.
    plain, weights = slice(extractor.plain.channels), parts.copy()
    inside = gain + (_MEAN_RATIO - _CONTRAST) * parts[..., plain] @ extractor.plain.typical_cell
    weights[..., plain] *= _CONTRAST
    # `inside` is earned only by cells in the image, so the truncation channel takes it back.
    weights[..., extractor.truncation] = parts[..., extractor.truncation] - inside
    return component.root + weights, float(inside.sum())
