import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive_grids
from dpm.kernels.grids.median import HALVINGS, disc, weighted_median
from kernel_inputs import generators


@given(generators, st.integers(1, 6), st.sampled_from([1, 31, 32, 33]), st.integers(1, 3))
def test_it_is_within_its_precision_of_the_median(rng, height, width, step):
    fields, guide, (trust,) = np.split(rng.random((6, height, width)), [2, 5])
    found = weighted_median(fields, 3 * guide, trust, taps := disc(2, step))
    for c, y, x in rng.integers(0, fields.shape, (12, 3)):
        median, span = naive_grids.weighted_median(fields[c], 3 * guide, trust, taps, y, x)
        assert abs(found[c, y, x] - median) <= span / 2 ** (HALVINGS + 1) + 1e-6
