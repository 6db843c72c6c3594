import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.exact import deformation
from dpm.kernels.rect import Rect
from kernel_inputs import (
    by_filter,
    generators,
)


@given(generators, st.integers(1, 3), st.integers(1, 3), st.integers(1, 10))
def test_spreading_and_placing(rng, rows, columns, parts):
    responses = rng.normal(0, 0.3, (-(-parts // 8), 2 * rows + 8, 2 * columns + 8, 8))
    responses = np.where(rng.random(responses.shape) < 0.2, -np.inf, responses).astype(np.float32)
    springs, odd = rng.uniform(-0.02, 0.05, (parts, 4)), rng.integers(0, 2, (parts, 2))
    costs = deformation.shift_costs(springs, odd)
    spread = np.empty((len(costs), rows, columns, 8), np.float32)
    half, extent = (
        np.empty((2 * rows + 8, columns, 8), "f"),
        Rect(0, rows, 0, columns).scaled(2).grown(4, 4),
    )
    deformation.spread(responses, extent, costs, Rect(0, rows, 0, columns), half, spread)
    for y, x in np.ndindex(rows, columns):
        placed = np.empty((1, parts, 2), np.int32)
        offsets = np.zeros((parts, 3), np.int64)
        deformation.place_parts(responses, extent, costs, offsets, np.array([[0, x, y]]), placed)
        for part in range(parts):
            anchor = np.array([2 * x, 2 * y]) + 4 + odd[part]
            score, *place = naive.best_placement(by_filter(responses)[part], *anchor, springs[part])
            assert by_filter(spread)[part, y, x] == pytest.approx(score, abs=1e-5)
            assert (placed[0, part] + 4).tolist() == place
