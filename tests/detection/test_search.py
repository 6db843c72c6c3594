"""The search as a whole: right at every window, and the same however it is run."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpm
import naive
from dpm.detection import tasks
from dpm.detection.exact import search as exact
from dpm.detection.exact.search import ExactSearch
from dpm.detection.scales import SizeRange
from dpm.features import scaled
from dpm.model.symmetry import mirror_component
from made_up import random_grammar, random_image, random_model

COLUMNS = ("xyxy", "score", "confidence", "label", "component", "parts")


def assert_same(first, second):
    assert len(first) > 0
    for name in COLUMNS:
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@settings(max_examples=6)
@given(st.integers(0, 999), st.integers(20, 50), st.integers(20, 50), st.sampled_from([0, 1, 5]))
def test_every_window_scores_as_defined(seed, height, width, parts):
    rng = np.random.default_rng(seed)
    model, image = random_model(rng, parts=parts), random_image(rng, height, width)
    (found,) = ExactSearch([model], SizeRange()).find(image, [-np.inf], 1)
    assert_as_defined(found, 8, naive.star_matches(model, *levels(image, 8), 0))


@pytest.mark.parametrize(
    ("options", "smallest", "factor", "cell", "bias"),
    [
        ({"upsample": 2}, None, 2, 8, 0),
        ({"upsample": 4}, None, 4, 8, 0),
        ({}, 19, 2, 8, 0),
        ({"upsample": 2}, 10, 4, 8, 0),
        ({"extra_octave": True}, None, 1, 4, 0),
        ({"extra_octave": True}, None, 1, 8, 1),
        ({"extra_octave": True}, 10, 2, 4, 0),
    ],
)
def test_small_objects_are_sought_in_an_enlarged_image(rng, options, smallest, factor, cell, bias):
    model, image = random_model(rng, **options), random_image(rng, 48 // factor, 56 // factor)
    (found,) = ExactSearch([model], SizeRange(smallest)).find(image, [-np.inf], 1)
    expected = naive.star_matches(model, *levels(naive.enlarge(image, 48, 56), cell), bias)
    assert_as_defined(found, cell / factor, expected)


def test_a_coarser_octave_has_its_parts_on_the_finer_one_and_its_own_bias(rng):
    model, image = random_model(rng), random_image(rng, 80, 96)
    (found,) = ExactSearch([model], SizeRange()).find(image, [-np.inf], 1)
    cells = naive.hog(naive.shrink(image, 40, 48), 8), naive.hog(image, 8)
    assert_as_defined(found, 16, naive.star_matches(model, *cells, 1))


@pytest.mark.parametrize(("height", "width", "rules"), [(52, 70, 3), (26, 24, 1)])
def test_every_window_of_a_grammar_scores_as_defined(rng, height, width, rules):
    model, image = random_grammar(rng), random_image(rng, height, width)
    (found,) = ExactSearch([model], SizeRange()).find(image, [-np.inf], 1)
    assert len(set(found.component)) >= rules
    assert_as_defined(found, 8, naive.grammar_matches(model, *levels(image, 8), 0))


def levels(image, cell):
    return naive.hog(image, cell), naive.hog(image, cell // 2)


def assert_as_defined(found, cell_size, expected):
    found = found.take(np.flatnonzero(found.cell_size == cell_size))
    assert sorted(map(tuple, found.root)) == sorted(expected)
    scores, components, places = zip(*(expected[tuple(root)] for root in found.root), strict=True)
    np.testing.assert_allclose(found.score, scores, atol=1e-3)
    assert np.mean(found.component == components) > 0.98
    assert np.mean([a == b for a, b in zip(found.parts.tolist(), places, strict=True)]) > 0.98


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (random_model, {}),
        (random_model, {"channels": 48, "upsample": 2}),
        (random_model, {"extra_octave": True}),
        (random_grammar, {}),
    ],
)
def test_dividing_the_work_changes_nothing(rng, monkeypatch, make, options):
    model, image = make(rng, overlap=1.0, **options), random_image(rng, 190, 310)
    monkeypatch.setattr(exact, "score_block", score_block := Mock(wraps=exact.score_block))
    whole, whole_levels = dpm.Detector(model, jobs=1).detect(image, 0.5), score_block.call_count
    assert_same(whole, dpm.Detector(model, jobs=3).detect(image, 0.5))

    monkeypatch.setattr(tasks, "BLOCK_CELLS", 13)
    monkeypatch.setattr(tasks, "_blocks", tasks._blocks.__wrapped__)  # Its cache has large blocks.
    monkeypatch.setattr(scaled, "_STRIP_PIXELS", 1000)
    score_block.reset_mock()
    assert_same(whole, dpm.Detector(model, jobs=3).detect(image, 0.5))
    assert score_block.call_count > 2 * whole_levels


def test_models_find_together_what_they_find_alone(rng):
    models = [
        random_model(rng, label="plain"),
        random_model(rng, [(13, 5)], 9, 48, "rich", upsample=2),
        random_model(rng, [(3, 3)], 0, label="rigid"),
    ]
    image = random_image(rng, 90, 120)
    together = dpm.Detector(models).detect(image, -2)
    assert (np.diff(together.confidence) <= 0).all()
    for model in models:
        alone, own = dpm.Detector(model).detect(image, -2), together[together.label == model.label]
        assert_same(alone, replace(own, parts=own.parts[:, : alone.parts.shape[1]]))


@pytest.mark.parametrize("fast", [False, True])
def test_threads_can_share_a_detector(rng, fast):
    detector = dpm.Detector(random_model(rng), jobs=2, fast=fast)
    images = [random_image(rng, 60 + 9 * i, 140 - 7 * i) for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda image: detector.detect(image, -1), images))
    for image, found in zip(images, shared, strict=True):
        assert_same(found, detector.detect_alone(image, -1))


def test_namesakes_keep_their_own_operating_points(rng):
    generous = random_model(rng, voting=True, calibration=(1, 0), min_confidence=0.2)
    strict = replace(generous, min_confidence=1)
    image = random_image(rng, 90, 120)
    found = dpm.Detector(generous).detect(image)
    assert len(found)
    assert_same(found, dpm.Detector([generous, strict]).detect(image))


def test_a_mirrored_model_finds_the_mirrored_boxes(rng):
    model = random_model(rng, channels=48, overlap=1.0)
    twin = replace(
        model,
        components=tuple(mirror_component(each, model.extractor) for each in model.components),
    )
    # A ramp rules out vertical gradients, whose tie always breaks the same way.
    image = (random_image(rng, 96, 64) // 64 + 3 * np.arange(64)[:, None]).astype(np.uint8)

    def unscaled_best(model, image):
        found = dpm.Detector(model).detect(image, -np.inf)
        inside = (found.parts.min(axis=(1, 2)) > 8) & (found.parts[..., 2].max(axis=1) < 56)
        return found[inside & (found.parts[:, 0, 2] - found.parts[:, 0, 0] == 24)][:1]

    left, right = unscaled_best(model, image), unscaled_best(twin, image[:, ::-1])
    assert left.score == pytest.approx(right.score, abs=1e-3)
    np.testing.assert_allclose(left.xyxy[0, ::2], 64 - right.xyxy[0, 2::-2], atol=1e-6)


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 300), (300, 2), (3, 3), (9, 11), (19, 400), (21, 21)]
)
@pytest.mark.parametrize("fast", [False, True])
def test_tiny_images_give_ordinary_results(rng, shape, fast):
    models = [random_model(rng, channels=48, upsample=4), random_model(rng, extra_octave=True)]
    found = dpm.Detector(models, fast=fast).detect(random_image(rng, *shape), -np.inf)
    assert (found.xyxy.shape[1:], found.parts.shape[1:]) == ((4,), (3, 4))
    assert found.image_size == shape[::-1]
    assert ((found.xyxy >= 0) & (found.xyxy <= 2 * shape[::-1])).all()


def test_sizes_choose_the_levels(rng):
    model, image = random_model(rng, [(5, 5)], overlap=1.0), random_image(rng, 120, 120)

    def window_sides(**sizes):
        parts = dpm.Detector(model, **sizes).detect(image, -np.inf).parts
        sides = (parts[:, 0, 2] - parts[:, 0, 0]) * 10 / 6
        return sides.min(), sides.max()

    assert window_sides() == pytest.approx((40, 120), rel=0.08)
    assert window_sides(min_size=60, max_size=90) == pytest.approx((60, 90), rel=0.04)
    assert window_sides(min_size=15, max_size=30) == pytest.approx((15, 30), rel=0.04)
    with pytest.raises(dpm.DpmError, match="nothing under 5 pixels"):
        dpm.Detector(model, min_size=4)


@pytest.mark.parametrize("fast", [False, True])
def test_another_cpu_gives_the_same_results(rng, tmp_path, fast):
    model, image = random_model(rng), random_image(rng, 80, 100)
    model.save(tmp_path / "model.npz")
    np.save(tmp_path / "image.npy", image)
    program = (
        f"import dpm, numpy; detector = dpm.Detector('model.npz', fast={fast});"
        "found = detector.detect(numpy.load('image.npy'), -1);"
        "numpy.savez('found', boxes=found.xyxy, scores=found.score)"
    )
    # The baseline of the architecture: on x86, no AVX of any width and no fused multiply-add.
    baseline = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=baseline, check=True)
    theirs, ours = np.load(tmp_path / "found.npz"), dpm.Detector(model, fast=fast).detect(image, -1)
    np.testing.assert_allclose(theirs["boxes"], ours.xyxy)
    np.testing.assert_allclose(theirs["scores"], ours.score, atol=5e-3 if fast else 1e-3)
