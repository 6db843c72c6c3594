import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dpm.kernels.quantised.cells import MARGIN, Coding, Projection, quantise_cells
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from kernel_inputs import generators


@given(generators, st.integers(1, 4), st.integers(1, 18), st.sampled_from([None, 16, 24, 40]))
def test_cells_become_bytes_amid_zeros(rng, rows, columns, projected):
    cells, extent = rng.random((9, 30, 48), np.float32), Rect(-2, 7, 10, 40)
    wanted = Rect(1, 1 + rows, 12, 12 + columns)
    own = cells[wanted.within(extent).slices]
    if projected:
        matrix, offset = rng.normal(0, 6, (48, projected)), rng.uniform(0, 63, projected)
        mapping, expected = (
            Projection(np.float32(matrix), np.float32(offset)),
            own @ matrix + offset,
        )
    else:
        padding, gain = -rng.random(48, np.float32), 30 * rng.random(48, np.float32)
        mapping, expected = Coding(padding, gain), (own - padding) * gain
    scratch = Scratch()
    scratch.array("bytes", (50_000,), np.uint8).fill(99)
    found = quantise_cells(cells, extent, wanted, mapping, scratch, "bytes")
    expected = np.pad(expected.clip(0, 63), [(MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)])
    np.testing.assert_allclose(found.values.reshape(expected.shape), expected, atol=0.501)
    assert (found.top, found.left) == (1 - MARGIN, 12 - MARGIN)
