import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels import svm
from kernel_inputs import (
    generators,
)


@given(generators, st.integers(1, 4), st.integers(1, 4), st.booleans())
def test_cutting_out(rng, rows, columns, mirrored):
    level, order = rng.random((5, 6, 8), np.float32), rng.permutation(8)
    corners, (centre, gain) = rng.integers(-3, 7, (1, 2, 2)), rng.random((2, 8), np.float32)
    out = np.zeros((1, 3 + 2 * rows * columns * 8), np.int8)
    shape, flags = np.array([[rows, columns]]), np.array([mirrored])
    svm.cut_out(level, corners, shape, flags, order, centre, gain, out, 3)
    wide = np.pad(level, [(9, 9), (9, 9), (0, 0)], "edge")
    patches = np.array([wide[y : y + rows, x : x + columns] for x, y in corners[0] + 9])
    patches = patches[:, :, ::-1, order] if mirrored else patches
    np.testing.assert_allclose(out[0, 3:], ((patches - centre) * gain * 127).ravel(), atol=0.5001)


@given(generators, st.integers(1, 12), st.sampled_from([16, 48]))
def test_descent(rng, count, length):
    cells = rng.integers(-127, 128, (count, 2 * length), np.int8)
    extras = rng.normal(size=(count, 3)).astype(np.float32)
    blocks = [rng.permutation([-1, 0, length, 2 * length])[:2] for _ in range(count)]
    places = np.int32([[*own, *3 * length + rng.permutation(5)[:3]] for own in blocks])
    dense = np.zeros((count, 3 * length + 5))
    for example, own, more, at in zip(dense, cells, extras, places, strict=True):
        example[at[2:]] = more
        for start, block in zip(at[:2], own.reshape(2, -1), strict=True):
            if start >= 0:
                example[start : start + length] = block / 127
    sign, (margin, cost) = rng.choice([-1.0, 1.0], count), rng.uniform(0, [[2], [0.2]], (2, count))
    alpha, rows = cost * rng.random(count), rng.permutation(count)
    lower_bound = np.float32([-np.inf] * 3 * length + [0.05, -np.inf, 0, 0, -np.inf])
    expected, negative_slack = naive.descend(dense, rows, sign, margin, cost, lower_bound, alpha)

    weights = np.zeros_like(lower_bound)
    problem = svm.Problem(cells, extras, places, sign, margin, cost, alpha, np.zeros(count))
    svm.combine(problem, rows, weights)
    svm.descend(problem, rows, lower_bound, weights)
    np.testing.assert_allclose(alpha, expected, atol=1e-5)
    np.testing.assert_allclose(problem.negative_slack, negative_slack, atol=1e-4)
    np.testing.assert_allclose(weights, (alpha * sign) @ dense, atol=1e-5)
