import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dpm.kernels import layout
from dpm.kernels.jit import kernel
from dpm.kernels.rect import Rect
from kernel_inputs import (
    generators,
)

transpose = kernel(layout.transpose.py_func)


@given(generators, st.sampled_from([8, 24]), st.integers(8, 19))
def test_transposing(rng, rows, columns):
    source, out = rng.random((rows, columns), np.float32), np.empty((columns, rows), np.float32)
    transpose(source, out)
    np.testing.assert_array_equal(out, source.T)


@given(generators, *[st.integers(-2, 7)] * 4)
def test_filling_between(rng, top, bottom, left, right):
    maps, values = rng.random((2, 5, 4, 16), np.float32), rng.random((2, 16), np.float32)
    y, x = np.indices((5, 4))[..., None]
    inside = (top <= y) & (y < bottom) & (left <= x) & (x < right) | (y == 4) | (x == 0)
    expected = np.where(inside, maps, values[:, None, None])
    layout.fill_between(
        maps, Rect(0, 5, 0, 4), Rect(0, 4, 1, 4), Rect(top, bottom, left, right), values
    )
    np.testing.assert_array_equal(maps, expected)
