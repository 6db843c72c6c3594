import numpy as np
import pytest

from dpm.kernels import box_grid
from dpm.kernels.jit import kernel

empty_grid = kernel(box_grid.empty_grid.py_func)


@pytest.mark.parametrize(("across", "down"), [(5, 4), (200, 150), (1, 5000)])
@pytest.mark.parametrize("side", [4, 400])
def test_a_square_holds_few_boxes_however_large_the_image(across, down, side):
    starts = np.indices((across, down)).reshape(2, -1).T * 1.25 * side
    grid = empty_grid(np.ascontiguousarray(np.hstack([starts, starts + side])), 1.0)
    assert np.diff(grid.starts.ravel()).max() <= 4
    assert len(grid.members) <= 4 * len(starts)


@pytest.mark.parametrize(
    "other", [[1e9, 1e9, 1e9 + 1, 1e9 + 1], [1e9, 0, 1e9 + 1, 1], [0, 0, 1e9, 1]]
)
def test_memory_follows_the_number_of_boxes_and_not_their_spread(other):
    grid = empty_grid(np.array([[0, 0, 1, 1], other], float), 1.0)
    assert grid.starts.size + len(grid.members) < 20
