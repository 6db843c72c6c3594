import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.features import hog
from dpm.kernels.scratch import Scratch
from kernel_inputs import (
    generators,
    planar,
)
from made_up import random_image

sides = st.integers(20, 43)


@given(generators, sides, sides, st.sampled_from([2, 4, 8]), st.sampled_from([1, 128, 256]))
def test_hog(rng, height, width, cell, quantum):
    # Coarse values make ties between channels and directions, and 256 a constant image.
    image = random_image(rng, height, width).astype(int) // quantum * quantum
    expected, scratch = naive.hog(image, cell), Scratch()
    rows, columns, _ = expected.shape
    out = np.empty((rows + 1, columns + 9, 32), np.float32)
    hog.hog(hog.gradients(planar(image), scratch), cell, out, 1, scratch)
    np.testing.assert_allclose(out[1:, 1 : columns + 1], expected, atol=1e-5)


def test_an_image_narrower_than_a_vector():
    image, scratch = random_image(np.random.default_rng(0), 13, 11), Scratch()
    out = np.empty((1, 8, 32), np.float32)
    hog.hog(hog.gradients(planar(image), scratch), 4, out, 0, scratch)
    np.testing.assert_allclose(out[:, :1], naive.hog(image, 4), atol=1e-5)


def test_every_gradient_of_an_8_bit_image_gets_the_nearest_orientation():
    gx, gy = np.indices((511, 511)).reshape(2, -1) - 255
    image = np.zeros((3, 3, 3 * len(gx)), np.float32)
    image[:, 1, 2::3], image[:, 2, 1::3] = gx, gy
    angles = np.radians(20 * np.arange(9))
    along = np.outer(gx, np.cos(angles).round(4)) + np.outer(gy, np.sin(angles).round(4))
    nearest = abs(along).argmax(axis=1)
    nearest += 9 * (along[np.arange(len(gx)), nearest] < 0)
    found = hog.gradients(image, Scratch()).orientation[1, 1 : image.shape[2] : 3]
    moving = (gx != 0) | (gy != 0)
    np.testing.assert_array_equal(found[moving], nearest[moving])
