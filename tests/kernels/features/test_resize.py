import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.features import resize
from kernel_inputs import (
    generators,
    planar,
)
from made_up import random_image

sides = st.integers(20, 43)


@given(generators, sides, sides, st.floats(0.5, 1), st.booleans())
def test_shrinking(rng, height, width, factor, as_floats):
    image = random_image(rng, height, width)
    rows, columns = int(height * factor + 0.5), int(width * factor + 0.5)
    out = np.empty((3, rows, columns), np.float32)
    axes = resize.Axis(height, rows), resize.Axis(width, columns)
    resize.resize(planar(image) if as_floats else image, *axes, out)
    np.testing.assert_allclose(out, planar(naive.shrink(image, rows, columns)), atol=1e-3)


@given(generators, st.integers(8, 20), st.integers(8, 20), st.floats(1, 8))
def test_enlarging(rng, height, width, factor):
    image, rows, columns = (
        random_image(rng, height, width),
        int(height * factor),
        int(width * factor),
    )
    out = np.empty((3, rows, columns), np.float32)
    resize.resize(image, resize.Axis(height, rows), resize.Axis(width, columns), out)
    # A pixel with a weight under a thousandth is dropped, which is worth a quarter of a grey level.
    np.testing.assert_allclose(out, planar(naive.enlarge(image, rows, columns)), atol=0.52)
    assert np.median(abs(out - planar(naive.enlarge(image, rows, columns)))) < 1e-3


def test_enlarging_interpolates():
    ramp, out = np.indices((4, 4, 3), np.uint8)[1].copy(), np.empty((3, 8, 8), np.float32)
    resize.resize(ramp, resize.Axis(4, 8), resize.Axis(4, 8), out)
    assert out[0, 0].tolist() == [0, 0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3]


@given(generators, st.integers(30, 120), st.integers(0, 10), st.integers(0, 10))
def test_a_window_needs_only_the_pixels_in_its_reach(rng, side, top, left):
    image, whole = planar(random_image(rng, 50, 50)), np.empty((3, side, side), np.float32)
    resize.resize(image, resize.Axis(50, side), resize.Axis(50, side), whole)
    (y1, y2), (x1, x2) = (resize.Axis(50, side, 0, start).reach(20) for start in (top, left))
    axes = resize.Axis(50, side, y1, top), resize.Axis(50, side, x1, left)
    window = np.empty((3, 20, 20), np.float32)
    resize.resize(image[:, y1:y2, x1:x2].copy(), *axes, window)
    np.testing.assert_array_equal(window, whole[:, top : top + 20, left : left + 20])
