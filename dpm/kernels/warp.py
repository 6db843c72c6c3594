"""An affine warp of a picture, by linear interpolation in fixed point."""

import numpy as np

from dpm.kernels.jit import kernel

_BITS = 8
_ONE = 1 << _BITS


@kernel
def warp_affine(source: np.ndarray, to_source: np.ndarray, out: np.ndarray) -> None:
    """Let out[y, x] show `source` at `to_source @ (x, y, 1)`. Its edge is repeated outwards.

    Both are (height, width, 3) uint8, and their pixels lie at whole numbers.
    """
    height, width, _ = source.shape
    flat, target, at = source.reshape(-1), out.reshape(-1), np.uint64(0)
    steps = to_source * _ONE
    across, down = steps[0, 0], steps[1, 0]
    for y in range(out.shape[0]):
        first_u, first_v = steps[0, 1] * y + steps[0, 2] + 0.5, steps[1, 1] * y + steps[1, 2] + 0.5
        for x in range(out.shape[1]):
            u = min(max(int(first_u + across * x), 0), (width - 1) << _BITS)
            v = min(max(int(first_v + down * x), 0), (height - 1) << _BITS)
            right, below = u & (_ONE - 1), v & (_ONE - 1)
            # Unsigned indices spare Numba's test for negative ones.
            corner = np.uint64(3 * ((v >> _BITS) * width + (u >> _BITS)))
            beside, under = np.uint64(3 * (right > 0)), np.uint64(3 * width * (below > 0))
            for colour in range(3):
                first = corner + np.uint64(colour)
                a, b = np.int64(flat[first]), np.int64(flat[first + beside])
                c, d = np.int64(flat[first + under]), np.int64(flat[first + under + beside])
                top, bottom = a * _ONE + (b - a) * right, c * _ONE + (d - c) * right
                target[at] = (top * _ONE + (bottom - top) * below + _ONE**2 // 2) >> 2 * _BITS
                at += np.uint64(1)
