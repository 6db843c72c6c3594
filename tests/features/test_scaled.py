import numpy as np
import pytest

import naive
from dpm.features.geometry import Geometry
from dpm.features.scaled import ScaledImages
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from kernel_inputs import planar
from made_up import random_image


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("by_halves", [False, True])
def test_each_copy_is_shrunk_by_its_route_whatever_was_asked_before(shared, by_halves):
    image, geometry = random_image(np.random.default_rng(0), 90, 101), Geometry(90, 101)
    halves = ScaledImages(image, geometry, 0, shared=True) if by_halves else None
    images, scratch = ScaledImages(image, geometry, 3, shared, halves), Scratch()
    routes = {1: [(3, 0), (3, 1)], 2: [(0, 1) if by_halves else (3, 0), (3, 1), (3, 2)]}
    for octave in (1, 2, 1):
        expected = image
        for level in routes[octave]:
            expected = naive.shrink(expected, *geometry.pixels(*level).shape)
        for rect in (Rect(2, 13, 8, 20), geometry.pixels(3, octave), Rect(0, 9, 1, 10)) * 2:
            found = images.window(octave, rect, scratch)
            np.testing.assert_allclose(found, planar(expected[rect.slices]), atol=1e-3)
