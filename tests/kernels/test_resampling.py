import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.patch_maps import resample
from dpm.kernels.warp import warp_affine
from kernel_inputs import generators

sides = st.integers(1, 7)


@given(generators, sides, sides, st.sampled_from([0.2, 1, 3]), st.integers(0, 2))
def test_resampling_patches(rng, rows, columns, spread, margin):
    patches, to_patch = rng.random((rows, columns, 32), np.float32), rng.normal(0, spread, (2, 3))
    out = np.full((6, 7, 48), -1, np.float32)
    expected, inner = out.copy(), np.s_[margin : 6 - margin, margin : 7 - margin]
    expected[*inner, 16:] = naive.resample(patches, to_patch, (6, 7))[inner]
    resample(patches, to_patch, out, margin)
    np.testing.assert_allclose(out, expected, atol=1e-5)


@given(generators, sides, sides)
def test_warping_pixels(rng, height, width):
    source, to_source = rng.integers(0, 256, (height, width, 3), np.uint8), rng.normal(size=(2, 3))
    source.flags.writeable = False
    warp_affine(source, to_source, out := np.empty((5, 6, 3), np.uint8))
    np.testing.assert_allclose(out, naive.warp_affine(source, to_source, (5, 6)), atol=1.5)
