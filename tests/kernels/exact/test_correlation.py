import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.exact import correlation
from dpm.kernels.exact.toom_cook import TILE_OUTPUTS
from dpm.kernels.scratch import Scratch
from kernel_inputs import (
    by_filter,
    generators,
)


@given(
    generators, st.integers(1, 5), st.integers(1, 7), st.integers(1, 19), st.sampled_from([32, 48])
)
def test_correlation(rng, down, across, count, channels):
    rows, columns, scratch = down * TILE_OUTPUTS, across * TILE_OUTPUTS, Scratch()
    cells = rng.uniform(0, 0.4, (rows + 7, columns + 6, channels)).astype(np.float32)
    filters = rng.normal(0, 0.02, (count, 6, 6, channels))
    room = scratch.array("tiles", correlation.room_for_tiles(down * across, channels, shared=False))
    tiles = correlation.Tiles(cells, 2, 1, down, across, room)
    out = np.zeros((-(-count // 8), rows + 1, columns + 2, 8), np.float32)
    correlation.correlator(channels)(
        tiles, False, correlation.transform_filters(filters), out, 1, 2
    )
    expected = [naive.correlate(cells[2:, 1:], weights) for weights in filters]
    np.testing.assert_allclose(by_filter(out)[:count, 1:, 2:], expected, atol=2e-4)
