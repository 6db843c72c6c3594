import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive_grids
from dpm.kernels.grids import matching
from kernel_inputs import generators


@given(generators, st.integers(1, 6), st.integers(1, 40), st.integers(-45, 45))
def test_costs_and_terms(rng, height, width, low):
    images = rng.integers(0, rng.choice([8, 30, 256]), (2, 3, height, width))
    left, right = map(matching.described, images)
    right = matching.candidates(right, low, 32)
    weights = rng.integers(0, 200, matching.TERMS, np.int16)
    matching.match(left, right, weights, costs := np.empty((height, width, 32), np.int16))
    labels = rng.integers(0, 32, (height, width), np.int32)
    terms = matching.terms_at(left, right, labels)
    for y, x in rng.integers(0, (height, width), (12, 2)):
        expected = naive_grids.stereo_terms(*images, y, x, low + labels[y, x])
        assert terms[:, y, x].tolist() == expected
        assert costs[y, x, labels[y, x]] == weights @ expected // matching.PRECISION
