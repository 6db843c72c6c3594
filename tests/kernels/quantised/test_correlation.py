import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.features.extractor import HOG, HOG_WITH_COLOUR
from dpm.kernels.jit import kernel
from dpm.kernels.quantised import correlation
from dpm.kernels.quantised.cells import LARGEST_BYTE, Coding, quantise_cells
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from kernel_inputs import generators

respond = kernel(correlation.respond.py_func)


def tile(extractor, cells, weights, y, x):
    coding = Coding(extractor.padding_cell, LARGEST_BYTE / extractor.ranges)
    whole, out = Rect(0, len(cells), 0, cells.shape[1]), np.zeros((1, 8, 8, 1), np.float32)
    level = quantise_cells(cells, whole, whole, coding, Scratch(), "cells")
    filters = correlation.quantise_filters([weights], coding)
    respond(level, filters, 0, 1, y, x, Rect(0, 8, 0, 8), out, 0)
    return out[0, ..., 0]


@given(generators, st.sampled_from([HOG, HOG_WITH_COLOUR]), *[st.integers(-25, 20)] * 2)
def test_a_tile_of_responses_anywhere(rng, extractor, y, x):
    cells = rng.random((*rng.integers(1, 18, 2), extractor.channels), np.float32)
    cells *= extractor.ranges.clip(0)
    weights = rng.normal(0, 0.02, (*rng.integers(1, 14, 2), extractor.channels)).astype(np.float32)
    padded = np.tile(extractor.padding_cell, (90, 90, 1))
    padded[30 : 30 + len(cells), 30 : 30 + cells.shape[1]] = cells
    expected = naive.correlate(padded[30 + y : 50 + y, 30 + x : 50 + x], weights)[:8, :8]
    np.testing.assert_allclose(tile(extractor, cells, weights, y, x), expected, atol=0.03)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_worst_case_does_not_overflow(sign):
    ranges = HOG_WITH_COLOUR.ranges
    cells, weights = np.tile(ranges.clip(0), (20, 20, 1)), np.tile(sign / ranges, (6, 6, 1))
    responses = tile(HOG_WITH_COLOUR, cells, weights, 0, 0)
    np.testing.assert_allclose(responses, sign * 36 * 47, rtol=0.1)
