import tracemalloc

import numpy as np
import pytest
import skimage.data
from PIL import Image

import dpm
from dpm.grids import random_field, structured_svm
from dpm.grids.pairs import Pair
from dpm.grids.random_field import EDGES, UNTRAINED, RandomField
from dpm.kernels.grids.matching import described
from moving_square import stereo_square


def wrong(found, truth):
    return np.mean(abs(found - truth) > 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image,
        lambda image: image[..., 1],
        lambda image: image.astype(np.uint16) * 13 + 5,
        lambda image: (140 * (image / 255) ** 1.5).astype(np.uint8),
    ],
    ids=["same", "grey", "12 bits", "darker"],
)
def test_it_finds_the_square_and_fills_what_it_hides(change):
    left, right, truth = stereo_square()
    found = dpm.stereo(left, change(right))
    assert (found.dtype, found.shape) == (np.float32, truth.shape)
    assert wrong(found, truth) < 0.015  # The hidden strip alone is 2.8%.


def test_a_real_pair():
    left, right, truth = (array[::2, ::2] for array in skimage.data.stereo_motorcycle())
    known = np.isfinite(truth)
    assert wrong(dpm.stereo(left, right)[known], truth[known] / 2) < 0.1


def test_fractions_of_a_pixel():
    scene = Image.fromarray(skimage.data.gravel())
    left, right = (scene.crop((x, 0, x + 256, 256)).reduce(4) for x in (0, 9))
    assert np.median(dpm.stereo(left, right)) == pytest.approx(2.25, abs=0.12)


def test_the_range_is_kept_to_and_may_be_negative():
    left, right, truth = stereo_square(-5, 6)
    assert wrong(dpm.stereo(left, right), truth) < 0.02
    found = dpm.stereo(left, right, max_disparity=3)
    assert 0 <= found.min() <= found.max() <= 3
    with pytest.raises(dpm.DpmError, match="no pixel can have a disparity from 9 to 3"):
        dpm.stereo(left, right, 3, min_disparity=9)


@pytest.mark.parametrize("scene", [(4, 12, 96), (1, 1, 300)], ids=["plainly", "by one pixel"])
def test_a_swapped_pair_is_refused_unless_it_is_meant(scene):
    left, right, _ = stereo_square(*scene)
    with pytest.raises(dpm.DpmError, match="swapped"):
        dpm.stereo(right, left)
    assert np.median(dpm.stereo(right, left, 0, min_disparity=-14)).round() == -scene[0]


def test_unrelated_images_get_a_warning(caplog):
    dpm.stereo(*np.random.default_rng(0).integers(0, 256, (2, 100, 130), np.uint8))
    assert "is the pair rectified" in caplog.text


def test_a_large_pair_is_shrunk_to_fit_or_refused(caplog):
    left, right, truth = stereo_square(8, 24, 300)
    dpm.stereo(left[:96], right[:96])  # Compiling takes memory too.
    tracemalloc.start()
    found = dpm.stereo(left, right, 140, memory=0.03)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "matching at 1/2 of the size" in caplog.text
    assert wrong(found, truth) < 0.03
    assert peak < 0.03e9
    with pytest.raises(dpm.DpmError, match=r"needs 0\.143 GB of memory, and may use 0\.03"):
        dpm.stereo(left, right, 140, memory=0.03, shrink=1)


def test_the_features_times_the_weights_are_the_energy():
    rng = np.random.default_rng(0)
    weights = random_field.Weights(*(rng.uniform(1, 3, part.shape) for part in UNTRAINED))
    images = rng.integers(0, 60, (2, 3, 12, 14))
    field = RandomField(*map(described, images), -2, 5, weights)
    disparity, energy = rng.integers(-2, 6, (12, 14), np.int32), 0
    for y, x in np.ndindex(12, 14):
        energy += field.costs[y, x, disparity[y, x] + 2] / field.scale
        for edge, (i, j) in enumerate(EDGES):
            if y + i < 12 and x + j < 14:
                contrast = abs(images[0, :, y, x] - images[0, :, y + i, x + j]).max()
                steps = weights.smoothness[edge, sum(contrast >= random_field.CONTRASTS)]
                energy += steps[: abs(disparity[y, x] - disparity[y + i, x + j])].sum()
    features = field.features(disparity, rng.integers(0, 3, (12, 14)))
    assert features.sum(axis=0) @ weights.vector() == pytest.approx(energy, rel=1e-3)


def test_learning_beats_its_start_on_another_scene():
    rng = np.random.default_rng(0)

    def thin_bars():
        """Make random dots in bars of two depths, which the untrained weights smooth away."""
        truth = np.repeat(rng.choice([2.0, 9.0], (32, 1)), 2, axis=0) * np.ones(96)
        right = rng.integers(100, 112, truth.shape, np.uint8)
        left = np.take_along_axis(right, (np.arange(96) - truth).astype(int), 1)
        return left, right, truth

    left, right, truth = thin_bars()
    *_, weights = structured_svm.learn([(Pair(left, right), truth)], rounds=4)
    left, right, truth = thin_bars()
    before, after = (
        RandomField(*map(described, Pair(left, right).planes()), 0, 15, tried).minimise()
        for tried in (UNTRAINED, weights)
    )
    assert wrong(after, truth) < 0.7 * wrong(before, truth)
