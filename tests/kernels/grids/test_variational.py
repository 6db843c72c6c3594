import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive_grids
from dpm.kernels.grids.variational import linearise, relax
from kernel_inputs import generators

sizes = st.tuples(st.integers(2, 5), st.sampled_from([2, 8, 9]))


def bordered(planes):
    return np.pad(np.float32(planes), [(0, 0), (1, 1), (1, 1 + -planes.shape[2] % 8)])


@given(generators, sizes)
def test_linearise(rng, size):
    first, second = rng.normal(0, 5, (2, size[0] + 4, size[1] + 4, 8)).astype(np.float32)
    flow, penalty = rng.normal(0, 0.8, (2, *size)), rng.uniform(0.2, 2, (3, 8)).astype(np.float32)
    linearise(first, second, bordered(flow), penalty, out := bordered(np.zeros((6, *size))))
    for y, x in np.ndindex(size):
        expected = naive_grids.linearise(first, second, *flow[:, y, x], penalty, y, x)
        np.testing.assert_allclose(out[:, y + 1, x + 1], expected, rtol=1e-3, atol=1e-3)


@given(generators, sizes)
def test_relaxation_reaches_the_solution(rng, size):
    data, flow = rng.uniform(-1, 1, (6, *size)), rng.normal(size=(2, *size))
    data[[0, 2]] += 2.5  # This makes each pixel's quadratic convex.
    stiffness = rng.uniform(0, 3, (2, *size))
    stiffness[0, :, -1] = stiffness[1, -1] = 0
    relax(bordered(data), bordered(stiffness), 0.3, 100, found := bordered(flow))
    expected = naive_grids.relaxed(data, stiffness, 0.3, flow)
    np.testing.assert_allclose(found, bordered(expected), atol=1e-4)
