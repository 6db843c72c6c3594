import numpy as np
import pytest
import skimage.data
from PIL import Image

import dpm
from dpm.grids import spsa
from dpm.grids.flow_energy import Parameters
from dpm.grids.pairs import Pair
from moving_square import moving_square


def endpoint_error(found, truth):
    return np.linalg.norm(found - truth, axis=2).mean()


@pytest.mark.parametrize("gain", [1, 0.4])
def test_it_finds_both_motions_at_any_exposure(gain):
    first, second, truth = moving_square((3, -2), (-1, 2))
    found = dpm.flow(first, np.uint8(gain * second))
    assert (found.dtype, found.shape) == (np.float32, truth.shape)
    assert endpoint_error(found, truth) < 0.1


@pytest.mark.parametrize("shrink", [1, 2])
def test_fractions_of_a_pixel(shrink):
    scene = Image.fromarray(skimage.data.gravel())
    first, second = (scene.crop((x, y, x + 300, y + 260)).reduce(4) for x, y in [(9, 0), (0, 6)])
    assert endpoint_error(dpm.flow(first, second, shrink=shrink), [2.25, -1.5]) < 0.15


def test_blank_images_do_not_move():
    assert abs(dpm.flow(*np.zeros((2, 16, 40), np.uint8))).max() < 0.01


def test_learning_beats_its_start_on_another_scene():
    rng = np.random.default_rng(0)

    def noisy(motion):
        *images, truth = moving_square(motion, motion, 33)
        return *(np.uint8((im + rng.normal(0, 30, im.shape)).clip(0, 255)) for im in images), truth

    first, second, truth = noisy((1, 0))
    *_, learned = spsa.learn([(Pair(first, second), truth)], steps=30)
    first, second, truth = noisy((0, -1))
    before, after = (dpm.flow(first, second, parameters=p) for p in (Parameters(), learned))
    assert endpoint_error(after, truth) < 0.8 * endpoint_error(before, truth)
