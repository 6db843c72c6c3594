"""What the kernels that describe each pixel by its neighbours have in common."""

import numpy as np

from dpm.kernels.jit import leaf
from dpm.kernels.simd.vector import WIDE

OVERHANG = 4
"""A grid of cells may reach this many pixels past the image."""


def wide_enough(image: np.ndarray) -> np.ndarray:
    """Pad a narrow (3, height, width) image on the right, until a vector fits inside its border."""
    missing = WIDE + 2 - image.shape[2]
    return np.pad(image, [(0, 0), (0, 0), (0, missing)]) if missing > 0 else image


@leaf
def repeat_last_column(values: np.ndarray, y: int, width: int) -> None:
    """Fill the border and the overhang of a row from its last pixel that has all its neighbours."""
    last = values[y, width - 2]
    for x in range(OVERHANG + 1):
        values[y, width - 1 + x] = last
