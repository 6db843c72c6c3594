import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.features import colour_texture
from dpm.kernels.scratch import Scratch
from kernel_inputs import (
    generators,
    planar,
)
from made_up import random_image


@given(generators, *[st.integers(0, 20)] * 2, st.sampled_from([2, 4, 8]), st.sampled_from([1, 50]))
def test_colour_and_texture(rng, taller, wider, cell, dimming):
    height, width = 5 * cell // 2 + taller, 5 * cell // 2 + wider
    # In a dim image, neighbours often differ by no more than the noise.
    image = random_image(rng, height, width) // dimming
    expected = naive.colour_and_texture(image, cell)
    out = np.full((len(expected) + 1, expected.shape[1] + 1, 20), 7, np.float32)
    colour_texture.pool(colour_texture.codes(planar(image), Scratch()), cell, out, 1, 3)
    np.testing.assert_allclose(out[1:, 1:, 3:19], expected, atol=1e-5)
    assert (out[..., [0, 1, 2, 19]] == 7).all()


def test_every_entry_of_the_tables():
    colours = [naive.colour_shares(*rgb) for rgb in itertools.product(range(0, 256, 16), repeat=3)]
    np.testing.assert_allclose(colour_texture.colour_shares(), colours, atol=1e-6)
    classes = [naive.texture_class(ring) for ring in itertools.product([False, True], repeat=8)]
    np.testing.assert_array_equal(colour_texture.texture_shares(), np.eye(8)[classes])


@pytest.mark.parametrize(
    ("rgb", "channel"),
    [((0, 0, 0), 0), ((8, 8, 8), 1), ((15, 15, 15), 2), ((14, 1, 2), 3), ((2, 13, 2), 6)],
)
def test_colours_get_their_names(rgb, channel):
    assert colour_texture.colour_shares()[np.dot(rgb, [256, 16, 1])].argmax() == channel
