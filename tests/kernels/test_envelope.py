import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dpm.kernels import envelope
from kernel_inputs import (
    generators,
)


@given(generators, st.integers(1, 30), st.sampled_from([0, 0.01, 1, 40]), st.floats(-9, 9))
def test_hard_and_soft_minima(rng, length, weight, shift):
    costs = np.where(rng.random((3, length)) < 0.3, np.inf, rng.normal(0, 5, (3, length)))
    q, p = np.indices((length, length))
    terms = costs[:, None] + weight * (q + shift - p) ** 2
    values, where = np.empty_like(costs), np.empty(costs.shape, np.int64)
    envelope.lower_envelope(costs, float(weight), shift, values, where)
    np.testing.assert_allclose(values, terms.min(axis=2), atol=1e-9)
    np.testing.assert_allclose(np.take_along_axis(terms, where[..., None], 2)[..., 0], values)
    envelope.soften(costs, float(weight), shift, values)
    np.testing.assert_allclose(values, -np.logaddexp.reduce(-terms, axis=2), atol=1e-9)
