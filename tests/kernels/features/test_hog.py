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
