"""Left-right mirroring of features and filters."""

import numpy as np

_SIGNED = [(9 - k) % 18 for k in range(18)]
_UNSIGNED = [18 + -k % 9 for k in range(9)]
_HOG = [*_SIGNED, *_UNSIGNED, 29, 30, 27, 28]


def mirror_cells(cells: np.ndarray) -> np.ndarray:
    """Mirror (..., columns, channels). Channels after HOG's have no direction."""
    return cells[..., ::-1, :].take([*_HOG, *range(len(_HOG), cells.shape[-1])], axis=-1)
