import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.intersection import intersection_areas
from kernel_inputs import (
    corners_of,
    generators,
    random_quadrilaterals,
)


@given(generators, st.integers(0, 6), st.integers(0, 6), st.sampled_from([0, -1e5]))
def test_any_convex_quadrilaterals(rng, count, others, origin):
    first, second = (random_quadrilaterals(rng, n) for n in (count, others))
    expected = [[naive.shared_area(a, b) for b in second] for a in first]
    actual = intersection_areas(first + origin, second + origin)
    np.testing.assert_allclose(actual, np.reshape(expected, (count, others)), atol=1e-6)


@given(generators, st.floats(0, 360))
def test_boxes_whose_sides_coincide(rng, degrees):
    starts = rng.integers(0, 3, (12, 2)) * 10
    boxes = np.hstack([starts, starts + rng.integers(1, 3, (12, 2)) * 10])
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turned = corners_of(boxes) @ [[cos, sin], [-sin, cos]] + 500
    expected = [[naive.shared_area(a, b) for b in boxes] for a in boxes]
    # With no absolute tolerance, boxes that only touch must share exactly nothing.
    np.testing.assert_allclose(intersection_areas(turned, turned), expected, rtol=1e-9)


def test_a_box_without_area_shares_none():
    boxes = corners_of(np.array([[0, 0, 9, 9], [4, 4, 4, 4], [2, 4, 7, 4]]))
    assert intersection_areas(boxes, boxes).tolist() == [[81, 0, 0], [0, 0, 0], [0, 0, 0]]
