import numpy as np
import pytest

import dpm
import naive
from made_up import random_image


@pytest.mark.parametrize("cell", [4, 8])
def test_hog_is_that_of_the_definition(cell):
    image = random_image(np.random.default_rng(0), 45, 61)
    expected = naive.hog(image, cell)[..., :31]
    np.testing.assert_allclose(dpm.hog(image, cell), expected, atol=1e-4)


def test_the_pyramid_falls_by_a_tenth_of_an_octave():
    image = random_image(np.random.default_rng(0), 90, 120)
    levels = dpm.feature_pyramid(image)
    scales = [level.scale for level in levels]
    np.testing.assert_allclose(scales, 2 * 2 ** (-np.arange(len(levels)) / 10))
    np.testing.assert_array_equal(levels[10].features, dpm.hog(image))


@pytest.mark.parametrize("side", [1, 2, 9])
def test_a_tiny_image_has_no_cells(side):
    image = np.zeros((side, side), np.uint8)
    assert dpm.hog(image).shape == dpm.feature_pyramid(image)[0].features.shape == (0, 0, 31)
