"""Greedy non-maximum suppression."""

import numpy as np

from dpm.kernels.jit import kernel

# Kept boxes are filed under the squares of a grid, so that time stays linear in a huge image.
_SQUARE = 256


def suppress(boxes: np.ndarray, overlap: float) -> np.ndarray:
    """The indices of the boxes that survive, given clipped (n, 4) boxes, best first.

    A box goes when a kept one covers more than `overlap` of *its own* area. That is
    voc-release5's rule, and not intersection over union.
    """
    squares = (boxes / _SQUARE).astype(np.int64)
    left, top, right, bottom = squares.T
    filings = int((right - left + 1) @ (bottom - top + 1))
    heads = np.full((right.max(initial=0) + 1, bottom.max(initial=0) + 1), -1)
    kept = np.zeros(len(boxes), np.bool_)
    links = np.empty((filings, 2), np.int64)
    _suppress(np.ascontiguousarray(boxes), squares, float(overlap), heads, links, kept)
    return np.flatnonzero(kept)


@kernel
def _suppress(
    boxes: np.ndarray,
    squares: np.ndarray,
    overlap: float,
    heads: np.ndarray,
    links: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Each square heads a linked list, whose `links` are a kept box and the next link."""
    used = 0
    for i in range(len(boxes)):
        x1, y1, x2, y2 = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        area = (x2 - x1) * (y2 - y1)
        covered = False
        for column in range(squares[i, 0], squares[i, 2] + 1):
            for row in range(squares[i, 1], squares[i, 3] + 1):
                link = heads[column, row]
                while link >= 0 and not covered:
                    j, link = links[link, 0], links[link, 1]
                    width = min(x2, boxes[j, 2]) - max(x1, boxes[j, 0])
                    height = min(y2, boxes[j, 3]) - max(y1, boxes[j, 1])
                    covered = width > 0 and height > 0 and width * height / area > overlap
        if not covered:
            kept[i] = True
            for column in range(squares[i, 0], squares[i, 2] + 1):
                for row in range(squares[i, 1], squares[i, 3] + 1):
                    links[used, 0], links[used, 1] = i, heads[column, row]
                    heads[column, row] = used
                    used += 1
