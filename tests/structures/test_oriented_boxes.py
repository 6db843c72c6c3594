"""Oriented boxes, as corners and as centres, sizes and angles."""

import numpy as np

from dpm.structures.oriented_boxes import centres_sizes_angles, clockwise, corners_of


def test_a_quarter_turn_clockwise_takes_the_top_left_corner_to_the_top_right():
    corners = corners_of(np.array([100, 50]), np.array([80, 20]), 90)
    assert np.allclose(corners, [[110, 10], [110, 90], [90, 90], [90, 10]])


def test_corners_give_back_the_centre_the_size_and_the_angle():
    random = np.random.default_rng(0)
    boxes = *random.uniform(1, 99, (2, 50, 2)), random.uniform(-179, 179, 50)
    corners = corners_of(*boxes)
    for found, given in zip(centres_sizes_angles(corners), boxes, strict=True):
        assert np.allclose(found, given)
    assert np.array_equal(clockwise(corners), corners)
    assert np.array_equal(clockwise(corners[:, [0, 3, 2, 1]]), corners)
