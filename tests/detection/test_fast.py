"""The fast search's choices, and its results beside the exact ones."""

import pickle
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage.data import astronaut

import dpm
import naive
from dpm.detection import tasks
from dpm.detection.exact.search import ExactSearch
from dpm.detection.fast import matcher as byte_matcher
from dpm.detection.fast import search as fast_search
from dpm.detection.fast.rigid_filter import projected, rigid_estimate
from dpm.detection.fast.search import FastSearch
from dpm.detection.matches import Matches
from dpm.detection.scales import SizeRange
from dpm.features.geometry import Level
from dpm.features.pyramid import Features, at_own_size
from dpm.kernels.jit import kernel
from dpm.kernels.quantised.best_first import Effort
from dpm.kernels.quantised.cells import quantise_cells
from dpm.kernels.quantised.correlation import respond
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from kernel_inputs import generators
from made_up import random_image, random_model


def exhaustive(models, sizes, steps):
    search = FastSearch(models, sizes)
    search._plan, search._gaps = search._plan._replace(steps=steps), [0] * 10
    search._coarse_effort = Effort(1e9, 1e9, -np.inf, -np.inf)
    return search


def by_window(matches):
    keys = zip(matches.cell_size.round(3).tolist(), map(tuple, matches.root.tolist()), strict=True)
    return {key: matches.take(row) for row, key in enumerate(keys)}


@settings(max_examples=4)
@given(generators, st.integers(40, 56), st.sampled_from([0, 3]), st.sampled_from([1, 2]))
def test_with_unlimited_effort_windows_score_as_defined(rng, side, parts, upsample):
    model = random_model(rng, [(4, 7), (5, 4), (3, 5)], parts, upsample=upsample)
    image = random_image(rng, side // 2 * 2 // upsample, 72 // upsample)
    (found,) = exhaustive([model], SizeRange(), [0]).find(image, [-np.inf], 1)
    found = found.take(np.flatnonzero(found.cell_size == 8 / upsample))
    image = naive.enlarge(image, side // 2 * 2, 72)
    cells = naive.hog(image, 8), naive.hog(image, 4)
    each = []
    for own in model.components:
        alone = [c if c is own else replace(c, bias=c.bias - 99) for c in model.components]
        each.append(naive.star_matches(replace(model, components=tuple(alone)), *cells, 0))
    # Both leave out some windows that are mostly outside the image, and not the same ones.
    found = found.take(np.flatnonzero([0 <= x < 3 and 0 <= y < 2 for x, y in found.root]))
    assert sorted(found.root.tolist()) == [[x, y] for x in range(3) for y in range(2)]
    alike = []
    for score, component, root, places, _ in zip(*found, strict=True):
        rivals = [own[tuple(root)] for own in each]
        assert score == pytest.approx(rivals[component][0], abs=0.06)
        assert score == pytest.approx(max(rivals)[0], abs=0.06)
        alike += [a == b for a, b in zip(places.tolist(), rivals[component][2], strict=True)]
    assert sum(alike) >= 0.8 * len(alike)


@pytest.mark.parametrize(
    ("labels", "voting"), [(["person"], True), (["person"], False), (["car", "person"], True)]
)
def test_with_its_usual_effort_it_finds_the_best_window_at_any_step(labels, voting):
    models = [replace(dpm.load_model(label), voting=voting) for label in labels]
    exact, fast = ExactSearch(models, SizeRange()), FastSearch(models, SizeRange())
    steps, photo = [], Image.fromarray(astronaut())
    for side in range(130, 260, 13):
        image, thresholds = np.asarray(photo.resize((side, side))), [-np.inf] * len(models)
        every, some = (search.find(image, thresholds, 1)[-1] for search in (exact, fast))
        assert len(some.score) < len(every.score) / 4
        best = by_window(every.take(np.arange(50)))[next(iter(by_window(some.take([0]))))]
        assert some.component[0] == best.component
        assert some.score[0] == pytest.approx(best.score, abs=0.05)
        assert best.score > every.score[0] - 0.2
        if best.score > every.score[0] - 0.02:
            steps.append(round(10 * np.log2(best.cell_size)) % 10)
    assert len(steps) >= (8 if voting else 7)
    assert len(set(steps) - set(fast._plan.steps)) >= 3


def proposed(search, scores, components, xs, side):
    """Return the scores of the proposals among these windows, in a square image."""
    root = np.column_stack([xs, np.zeros_like(xs)])
    parts, cell_size = np.zeros((len(xs), 3, 2)), np.full(len(xs), 8.0)
    found = Matches(np.array(scores), np.array(components), root, parts, cell_size)
    return search._proposals(found, side, side).score.tolist()


def test_each_model_proposes_its_best_windows_and_all_likely_objects():
    search = FastSearch([random_model(np.random.default_rng(0))] * 2, SizeRange())
    search._plan, xs = search._plan._replace(proposals=2, likely=-0.5), np.arange(0, 48, 8)
    scores, components = [-0.9, -0.6, -0.8, -0.7, -1.0, -1.1], [0, 1, 1, 0, 3, 2]
    assert proposed(search, scores, components, xs, 447) == [-0.6, -0.7, -1.0]
    assert proposed(search, scores, components, xs, 894) == [-0.6, -0.7, -0.8, -0.9, -1.0]
    scores = [-0.4, -0.1, -0.3, -0.2, -0.6]
    assert proposed(search, scores, [0] * 5, xs[:5], 447) == [-0.1, -0.2, -0.3, -0.4]


def test_each_model_proposes_one_window_a_place():
    search = FastSearch([random_model(np.random.default_rng(0))] * 2, SizeRange())
    scores, components = [0.3, 0.2, 0.1, 0.0], [0, 0, 0, 2]
    assert proposed(search, scores, components, [0, 0, 20, 0], 447) == [0.3, 0.1, 0.0]


def test_seeds_far_apart_are_searched_apart_and_only_in_their_block():
    seeds = [[0, 5, 5], [1, 9, 7], [0, 60, 6], [0, 6, 70], [0, 100, 5]]
    found = [
        (own.tolist(), rect) for own, rect in fast_search._clusters(seeds, Rect(0, 72, 4, 100))
    ]
    assert found == [
        (seeds[:2], Rect(3, 10, 4, 12)),
        ([seeds[3]], Rect(68, 72, 4, 9)),
        ([seeds[2]], Rect(4, 9, 58, 63)),
    ]


def test_the_rigid_filter_estimates_the_score_better_than_the_root():
    model, image = dpm.load_model("person"), astronaut()[::3, ::3].copy()
    roots = [replace(each, parts=0 * each.parts) for each in model.components]
    rigid = []
    for root, component in zip(roots, model.components, strict=True):
        weights, constant = rigid_estimate(component, model.extractor)
        rigid.append(replace(root, root=weights, bias=root.bias + constant))

    def scores(components):
        levels = dpm.Detector(replace(model, components=tuple(components))).score_maps(image)
        return np.concatenate([level.total[np.isfinite(level.total)] for level in levels])

    whole = scores(model.components)
    rigid_error, root_error = (scores(each) - whole for each in (rigid, roots))
    assert rigid_error.std() < 0.7 * root_error.std()
    assert abs(rigid_error[whole > -0.5].mean()) < 0.5


def test_half_of_the_channels_keep_most_of_a_rigid_filters_response():
    model, image = dpm.load_model("person"), astronaut()[::3, ::3].copy()
    extractor = model.extractor
    estimates = [rigid_estimate(each, extractor) for each in model.components]
    projection, filters = projected(estimates, extractor)
    cells, extent = at_own_size(image, extractor, Scratch()).cells(Level(0, 0, 8))
    inside = Rect(0, 19, 0, 19)
    few = quantise_cells(cells, extent, inside, projection, Scratch(), "few")
    assert few.channels == 24
    found = np.zeros((1, 24, 24, 1), np.float32)
    kernel(respond.py_func)(few, filters, 0, 1, -6, -6, Rect(0, 24, 0, 24), found, 0)
    expected = naive.correlate(cells, estimates[0][0])[5:29, 5:29] + estimates[0][1]
    assert np.sqrt(np.square(found[0, ..., 0] - expected).mean()) < 0.35 * expected.std()


def in_small_blocks(monkeypatch):
    monkeypatch.setattr(tasks, "BLOCK_CELLS", 9)
    monkeypatch.setattr(tasks, "_blocks", tasks._blocks.__wrapped__)  # Its cache has large blocks.


@pytest.mark.parametrize("blocks", [1, 2])
def test_no_level_is_computed_twice_in_the_coarse_pass(monkeypatch, blocks):
    rng, cells, original = np.random.default_rng(0), [], Features.cells
    monkeypatch.setattr(
        Features, "cells", lambda *a, **k: cells.append(a[1][1:]) or original(*a, **k)
    )
    if blocks > 1:
        in_small_blocks(monkeypatch)
    exhaustive([random_model(rng)], SizeRange(), [0]).find(random_image(rng, 160, 160), [0], 1)
    assert cells == [(0, 4), (0, 8)] * blocks**2 + [(1, 8), (2, 8)]


def test_blocks_and_other_models_change_no_window(monkeypatch):
    rng = np.random.default_rng(1)
    models = [random_model(rng, [(4, 4)], label=str(number)) for number in range(3)]
    image, sizes = random_image(rng, 150, 200), SizeRange(32, 66)
    search = exhaustive(models, sizes, [0, 1])
    (alone,) = exhaustive(models[-1:], sizes, [0, 1]).find(image, [-np.inf], 1)
    together = search.find(image, [-np.inf] * 3, 1)[-1]
    in_small_blocks(monkeypatch)
    monkeypatch.setattr(
        byte_matcher, "search_best_first", spy := Mock(wraps=byte_matcher.search_best_first)
    )
    in_blocks = search.find(image, [-np.inf] * 3, 2)[-1]
    assert spy.call_count > 10
    for other in (together, in_blocks):
        np.testing.assert_equal(tuple(other), tuple(alone))


def test_a_large_image_is_searched_through_its_halved_copies(monkeypatch):
    search, image = FastSearch([dpm.load_model("person")], SizeRange(280)), astronaut()
    (direct,) = search.find(image, [-1], 1)
    monkeypatch.setattr(fast_search, "_LARGE_PIXELS", 0)
    (found,) = search.find(image, [-1], 2)
    assert found.score[0] == pytest.approx(direct.score[0], abs=0.15)
    assert found.score[:9].tolist() != direct.score[:9].tolist()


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
