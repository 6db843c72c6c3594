"""The fast search: its kernels beside their twins, and its results beside the exact ones."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpm
import naive
from dpm.detection import tasks
from dpm.detection.exact.search import ExactSearch
from dpm.detection.fast import matcher as byte_matcher
from dpm.detection.fast.search import FastSearch
from dpm.detection.scales import SizeRange
from dpm.features.extractor import HOG_WITH_COLOUR as COLOUR
from dpm.kernels.jit import kernel
from dpm.kernels.quantised import correlation as quantised
from dpm.kernels.quantised.best_first import Effort
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from made_up import random_image, random_model

generators = st.integers(0, 2**32).map(np.random.default_rng)
respond = kernel(quantised.respond.py_func)


def exhaustive(models, sizes, steps):
    search = FastSearch(models, sizes)
    search._plan, search._gaps = search._plan._replace(steps=steps), [0] * 10
    search._survey = Effort(1e9, 1e9, -np.inf, -np.inf)
    return search


def by_window(matches):
    keys = zip(matches.cell_size.round(3).tolist(), map(tuple, matches.root.tolist()), strict=True)
    return {key: matches.take(row) for row, key in enumerate(keys)}


def tile(cells, weights, y, x):
    coding = quantised.Coding(
        COLOUR.padding_cell[: cells.shape[2]], quantised.LEVELS / COLOUR.ranges[: cells.shape[2]]
    )
    whole, out = Rect(0, len(cells), 0, cells.shape[1]), np.zeros((1, 8, 8), np.float32)
    level = quantised.quantise_cells(cells, whole, whole, coding, Scratch(), "cells")
    respond(level, quantised.quantise_filters([weights], coding), 0, y, x, out, 0, 0, 0)
    return out[0]


@given(generators, st.sampled_from([32, 48]), st.integers(-25, 20), st.integers(-25, 20))
def test_a_tile_of_responses_anywhere(rng, channels, y, x):
    cells = (
        rng.random((*rng.integers(1, 18, 2), channels)) * COLOUR.ranges[:channels].clip(0)
    ).astype("f")
    weights = rng.normal(0, 0.02, (*rng.integers(1, 14, 2), channels)).astype(np.float32)
    padded = np.tile(COLOUR.padding_cell[:channels], (90, 90, 1))
    padded[30 : 30 + len(cells), 30 : 30 + cells.shape[1]] = cells
    expected = naive.correlate(padded[30 + y : 50 + y, 30 + x : 50 + x], weights)[:8, :8]
    np.testing.assert_allclose(tile(cells, weights, y, x), expected, atol=0.03)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_worst_case_does_not_overflow(sign):
    cells = np.tile(COLOUR.ranges.clip(0), (20, 20, 1))
    weights = np.tile(sign / COLOUR.ranges, (6, 6, 1))
    np.testing.assert_allclose(tile(cells, weights, 0, 0), sign * 36 * 47, rtol=0.1)


@settings(max_examples=4)
@given(generators, st.integers(30, 50), st.sampled_from([0, 3]))
def test_with_unlimited_effort_windows_score_as_defined(rng, side, parts):
    model, image = random_model(rng, roots=[(4, 7)], parts=parts), random_image(rng, side, 60)
    (found,) = exhaustive([model], SizeRange(), [0]).find(image, [-np.inf], 1)
    found = found.take(np.flatnonzero(found.cell_size == 8))
    fine = naive.hog(image, 4)
    expected = naive.star_matches(model, naive.hog(image, 8), fine, 0)
    # Both leave out some windows that are mostly outside the image, and not the same ones.
    inner = [row for row, (x, y) in enumerate(found.root) if 0 <= x < 3 and 0 <= y < 2]
    assert len(inner) >= 3
    scores, _, places = zip(*(expected[tuple(found.root[row])] for row in inner), strict=True)
    np.testing.assert_allclose(found.score[inner], scores, atol=0.05)
    assert not parts or np.mean(found.parts[inner] == places) > 0.8


def test_blocks_and_a_full_table_lose_no_window(monkeypatch):
    rng = np.random.default_rng(1)
    models = [random_model(rng, [(4, 4)], label=str(number)) for number in range(9)]
    image = random_image(rng, 150, 200)
    search = exhaustive(models, SizeRange(32, 36), range(10))
    (alone,) = exhaustive(models[-1:], SizeRange(32, 36), range(10)).find(image, [-np.inf], 1)
    calls, original = [], byte_matcher.search_best_first
    monkeypatch.setattr(
        byte_matcher, "search_best_first", lambda *a: calls.append(len(a[1])) or original(*a)
    )
    together = search.find(image, [-np.inf] * 9, 1)[-1]
    assert min(calls) < 9
    monkeypatch.setattr(tasks, "BLOCK_CELLS", 9)
    tasks._blocks.cache_clear()
    in_blocks = search.find(image, [-np.inf] * 9, 2)[-1]
    tasks._blocks.cache_clear()
    for other in (together, in_blocks):
        np.testing.assert_equal(tuple(other), tuple(alone))


@pytest.mark.parametrize("options", [{}, {"voting": True, "channels": 48, "upsample": 2}])
def test_what_it_reports_is_what_the_exact_search_scores(options):
    rng = np.random.default_rng(2)
    model, image = random_model(rng, [(5, 6)], **options), random_image(rng, 130, 170)
    (exact,), (fast,) = (
        s([model], SizeRange()).find(image, [-9], 1) for s in (ExactSearch, FastSearch)
    )
    exact, fast = by_window(exact), by_window(fast)
    shared = [key for key in fast if min(key[1]) >= 0 and key in exact]
    assert len(shared) > 50
    assert len({size for size, _ in shared}) > 6
    # These random weights are larger than real ones, and so are the rounding errors.
    errors = [abs(fast[key].score - exact[key].score) for key in shared]
    assert np.mean(errors) < 0.04
    assert max(errors) < 0.15


def test_thresholds_threads_and_pickling_change_nothing():
    rng = np.random.default_rng(3)
    model, image = random_model(rng, overlap=1.0), random_image(rng, 120, 160)
    low = dpm.Detector(model, 1, fast=True).detect(image, -1)
    bar = np.median(low.score)
    high = pickle.loads(pickle.dumps(dpm.Detector(model, 3, fast=True))).detect(image, bar)
    assert len(high) > 5
    np.testing.assert_array_equal(high.xyxy, low[low.score > bar].xyxy)


@pytest.mark.parametrize("imported", [False, True])
def test_it_finds_the_cars_that_the_exact_search_finds(shared, imported):
    model = shared / "release5" / "car_final.mat" if imported else "car"
    dataset = dpm.load_dataset(shared / "voc2007-small", "test")
    dataset = replace(dataset, samples=dataset.samples[:25])
    exact, fast = (dpm.evaluate(model, dataset, fast=fast) for fast in (False, True))
    assert exact.map > 0.5
    assert fast.map > exact.map - 0.06
    assert len(fast.classes["car"].results) != len(exact.classes["car"].results)
