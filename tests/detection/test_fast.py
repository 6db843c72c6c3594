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
from dpm.detection.fast.rigid_filter import rigid_estimate
from dpm.detection.fast.search import FastSearch
from dpm.detection.matches import Matches
from dpm.detection.scales import SizeRange
from dpm.kernels.quantised.best_first import Effort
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
    search._plan = search._plan._replace(proposals=2)
    scores, components = [-0.9, -0.6, -0.8, -0.7, -1.0, -1.1], [0, 1, 1, 0, 3, 2]
    assert proposed(search, scores, components, [0] * 6, 447) == [-0.6, -0.7, -1.0]
    assert proposed(search, scores, components, [0] * 6, 894) == [-0.6, -0.7, -0.8, -0.9, -1.0]
    scores = [-0.4, -0.1, -0.3, -0.2, -0.6]
    assert proposed(search, scores, [0] * 5, [0] * 5, 447) == [-0.1, -0.2, -0.3, -0.4]


def test_a_lone_model_that_does_not_vote_proposes_one_window_an_object():
    search = FastSearch([random_model(np.random.default_rng(0))], SizeRange())
    assert proposed(search, [0.3, 0.2, 0.1], [0, 0, 0], [0, 1, 20], 447) == [0.3, 0.1]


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
    assert abs(rigid_error.mean()) < 0.2


def test_no_level_is_quantised_twice_in_the_coarse_pass(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(
        byte_matcher, "quantise_cells", spy := Mock(wraps=byte_matcher.quantise_cells)
    )
    search = exhaustive([random_model(rng)], SizeRange(), [0])
    search.find(random_image(rng, 160, 160), [0], 1)
    assert [call.args[2].bottom for call in spy.call_args_list] == [38, 18, 8, 3]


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
    monkeypatch.setattr(tasks, "_blocks", tasks._blocks.__wrapped__)  # Its cache has large blocks.
    calls.clear()
    in_blocks = search.find(image, [-np.inf] * 9, 2)[-1]
    assert len(calls) > 20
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
