"""Random inputs for the kernels, and conversions to and from their layouts."""

import numpy as np
from hypothesis import strategies as st

generators = st.integers(0, 2**32).map(np.random.default_rng)


def planar(image):
    """Convert a (height, width, 3) image to (3, height, width) float32."""
    return np.ascontiguousarray(image.transpose(2, 0, 1), np.float32)


def by_filter(maps):
    """Convert (planes, rows, columns, lanes) responses to (filters, rows, columns)."""
    return maps.transpose(0, 3, 1, 2).reshape(-1, *maps.shape[1:3])


def corners_of(boxes):
    """Convert (n, 4) upright boxes to (n, 4, 2) corners, clockwise from the top left."""
    return boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def turned_boxes(rng, count, spread=60):
    """Make (count, 4, 2) rectangles at any angle, with centres up to `spread` from the origin."""
    halves = rng.uniform(15, 30, (count, 2))
    points = corners_of(np.hstack([-halves, halves])) @ [1, 1j]
    points *= np.exp(2j * np.pi * rng.random((count, 1)))
    return np.stack([points.real, points.imag], axis=2) + rng.uniform(
        -spread, spread, (count, 1, 2)
    )


def random_quadrilaterals(rng, count, spread=60):
    """Make (count, 4, 2) convex quadrilaterals, whose corners run in either direction."""
    angles = (np.arange(4) + rng.uniform(0, 0.8, (count, 4))) * np.pi / 2
    radii = rng.uniform(20, 40, (count, 1, 2)) * rng.choice([-1, 1], (count, 1, 2))
    points = np.stack([np.cos(angles), np.sin(angles)], axis=2) * radii
    return points + rng.uniform(-spread, spread, (count, 1, 2))
