import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.suppression import suppress
from kernel_inputs import (
    corners_of,
    generators,
    random_quadrilaterals,
    turned_boxes,
)

overlaps = st.sampled_from([0, 0.3, 0.5, 0.9, 1])


@given(generators, st.integers(0, 60), overlaps, st.sampled_from([12, 40]))
def test_upright_boxes_in_either_form(rng, count, overlap, room):
    starts = rng.integers(-3, room, (count, 2)) * 64.0
    boxes = np.hstack([starts, starts + 2 ** rng.integers(0, 4, (count, 2)) * 64])
    expected = naive.suppress(boxes, overlap)
    assert suppress(boxes, overlap).tolist() == expected
    assert suppress(corners_of(boxes), overlap + 1e-12).tolist() == expected
    assert suppress(boxes, overlap, True).tolist() == naive.suppress(boxes, overlap, True)


@given(
    generators, st.integers(0, 20), overlaps, st.sampled_from([turned_boxes, random_quadrilaterals])
)
def test_oriented_boxes(rng, count, overlap, make):
    boxes = make(rng, count)
    assert suppress(boxes, overlap).tolist() == naive.suppress(boxes, overlap + 1e-9)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_box_that_is_not_finite_is_refused(value):
    with pytest.raises(ValueError, match="finite"):
        suppress(np.array([[0, 0, 9, 9], [0, 0, 9, value]]), 0.5)


def test_a_box_goes_by_the_share_of_its_own_area():
    large, small = [0, 0, 100, 100], [10, 10, 20, 20]
    assert suppress(np.array([large, small]), 0.5).tolist() == [0]
    assert suppress(np.array([small, large]), 0.5).tolist() == [0, 1]
