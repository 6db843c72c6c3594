import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.voting import vote
from kernel_inputs import (
    generators,
    random_quadrilaterals,
    turned_boxes,
)


def assert_votes_as_defined(rng, boxes):
    scores = rng.normal(0, 0.3, len(boxes)).astype(np.float32)
    leaders, voters = (np.flatnonzero(rng.random(len(boxes)) < 0.7) for _ in range(2))
    voted, weights = vote(boxes, scores, leaders, voters)
    assert voted.shape == boxes[leaders].shape
    for leader, box, weight in zip(leaders, voted, weights, strict=True):
        expected_box, expected_weight = naive.vote(boxes, scores, leader, voters)
        np.testing.assert_allclose(box, expected_box, atol=1e-4)
        assert weight == pytest.approx(expected_weight, rel=1e-5)


@given(generators, st.integers(0, 60))
def test_upright_boxes(rng, count):
    starts = rng.uniform(-15, 15, (count, 2)) + rng.integers(0, 2, (count, 2)) * 70
    assert_votes_as_defined(rng, np.hstack([starts, starts + rng.uniform(25, 60, (count, 2))]))


@given(generators, st.integers(0, 12), st.sampled_from([turned_boxes, random_quadrilaterals]))
def test_oriented_boxes(rng, count, make):
    assert_votes_as_defined(rng, make(rng, count, spread=8))


@pytest.mark.parametrize(
    ("degrees", "counted_as"),
    [(20, 20), (-30, -30), (33, None), (90, None), (147, None), (160, -20), (180, 0), (200, 20)],
)
def test_which_angles_vote(degrees, counted_as):
    def square(degrees):
        angles = np.radians(degrees + np.array([225, 315, 45, 135]))
        return 50 + 20 * np.column_stack([np.cos(angles), np.sin(angles)])

    boxes, both = np.array([square(0), square(degrees)]), np.arange(2)
    (box,), (weight,) = vote(boxes, np.zeros(2, np.float32), both[:1], both)
    assert weight == (1 if counted_as is None else 2)
    np.testing.assert_allclose(box, (square(0) + square(counted_as or 0)) / 2)
