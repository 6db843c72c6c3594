"""A rigid approximation of a component, which costs half as much to evaluate as its root."""

from collections.abc import Sequence

import numpy as np

from dpm.features.extractor import Extractor
from dpm.kernels.quantised.cells import LARGEST_BYTE, Coding, Projection
from dpm.kernels.quantised.correlation import ByteFilters, quantise_filters
from dpm.model.star import PART_SIZE, Component
from dpm.runtime.blas import one_blas_thread

# The constants were chosen on VOC2007 validation images, for how high the true peaks rank.
# A fine cell is like the root's cell that covers it, but its typical value is this much lower.
_FINE_LOSS = 0.07
# Parts lie about this many of their own cells from their anchors.
_USUAL_SHIFT = 0.9
# By moving, a part gains this times the norm of its shape weights. Even in the padding it gains
# some, since it may choose how far to reach into the image.
_GAIN_INSIDE, _GAIN_OUTSIDE = 0.37, 0.22
# A projected feature seldom lies further than this from its typical value.
_REACH = 0.75


def rigid_estimate(component: Component, extractor: Extractor) -> tuple[np.ndarray, float]:
    """Return a filter of the root's shape, and a constant, that estimate a window's whole score.

    The parts are blurred and added into the root at their anchors, with 2 x 2 of their cells to
    each of its. The bias is not included. The estimate is meant for windows that hold an object,
    and is too high for clutter.
    """
    rows, columns, channels = component.root.shape
    fine = np.zeros((2 * rows + PART_SIZE, 2 * columns + PART_SIZE, channels + 1), np.float32)
    for part, (x, y) in zip(component.parts, component.anchors, strict=True):
        place = fine[y : y + PART_SIZE, x : x + PART_SIZE]
        place[..., :-1] += part
        norm = np.sqrt(np.square(part[..., extractor.shape_channels]).sum())
        place[..., -1] += norm / PART_SIZE**2
    folded = np.tensordot(_folding(rows), _folding(columns) @ fine[: 2 * rows, : 2 * columns], 1)
    parts, norms = folded[..., :-1], folded[..., -1]
    # A network's channels are the same in the fine cells, so only the plain ones lose anything.
    usual = parts[..., : extractor.plain.channels] @ extractor.plain.typical_cell
    inside = (_GAIN_INSIDE - _GAIN_OUTSIDE) * norms - _FINE_LOSS * usual
    # `inside` is earned only by cells in the image, so the truncation channel takes it back.
    parts[..., extractor.truncation] -= inside
    return component.root + parts, float(inside.sum() + _GAIN_OUTSIDE * norms.sum())


def _folding(cells: int) -> np.ndarray:
    """Give the (cells, 2 · cells) matrix that shares each fine cell among the root's cells."""
    fine = np.arange(2 * cells)
    blur = np.exp(-np.square((fine[:, None] - fine) / _USUAL_SHIFT) / 2)
    return (blur / blur.sum(axis=0)).reshape(cells, 2, -1).sum(axis=1, dtype=np.float32)


@one_blas_thread()
def projected(
    estimates: Sequence[tuple[np.ndarray, float]], extractor: Extractor
) -> tuple[Projection, ByteFilters]:
    """Reduce the cells and some rigid estimates to the half of the channels that matter most.

    Those are the principal axes of the weights. A last channel marks the cells inside the image,
    since all bytes are zero in the padding.
    """
    channels = extractor.channels // 2
    filters = [extractor.widened(weights) for weights, _ in estimates]
    gains = extractor.gains * (np.arange(extractor.channels) != extractor.truncation)
    # Training saw the features times their gains, and they all vary about as much there.
    scaled = [np.divide(each, gains, np.zeros_like(each), where=gains > 0) for each in filters]
    cells = np.vstack([each.reshape(-1, extractor.channels) for each in scaled])
    axes = np.linalg.eigh(cells.T @ cells)[1][:, :-channels:-1]
    middle = LARGEST_BYTE / 2
    matrix = gains[:, None] * axes * (middle / _REACH)
    offset = np.append(middle - extractor.typical_cell @ matrix, LARGEST_BYTE)

    reduced, constants = [], []
    for weights, own, (_, constant) in zip(filters, scaled, estimates, strict=True):
        kept = own @ axes * (_REACH / middle)
        inside = weights @ (extractor.typical_cell - extractor.padding_cell)
        inside -= middle * kept.sum(axis=2)
        reduced.append(np.dstack([kept, inside / LARGEST_BYTE]))
        constants.append(constant + weights.sum(axis=(0, 1)) @ extractor.padding_cell)
    as_bytes = Coding(np.zeros(channels, np.float32), np.ones(channels, np.float32))
    matrix = np.ascontiguousarray(np.pad(matrix, [(0, 0), (0, 1)]), np.float32)
    projection = Projection(matrix, offset.astype(np.float32))
    typical = np.append(np.full(channels - 1, middle), LARGEST_BYTE)
    return projection, quantise_filters(reduced, as_bytes, constants=constants, typical=typical)
