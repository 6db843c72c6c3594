"""The pieces of training, each against something that is known to be right."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from dpm.detection.exact.matcher import Matcher
from dpm.detection.exact.search import score_block
from dpm.detection.matches import Regions, regions_of
from dpm.detection.scales import ScaleRange, SizeRange
from dpm.detection.tasks import tasks
from dpm.features.extractor import HOG
from dpm.features.learned.extractor import Learned, Projection
from dpm.features.pyramid import Features
from dpm.features.warp import warp
from dpm.io.datasets.dataset import Sample
from dpm.kernels.scratch import Scratch
from dpm.kernels.svm import Problem
from dpm.model.rotation import Outline
from dpm.model.symmetry import with_views
from dpm.structures.boxes import around, centres, clipped, intersection, iou
from dpm.structures.oriented_boxes import corners_of_upright
from dpm.training.box_regression import Placements, with_box_regression
from dpm.training.images import TrainingImage
from dpm.training.initialisation.design import design
from dpm.training.initialisation.roots import face_one_way
from dpm.training.mining.augmentation import alteration
from dpm.training.mining.hard_negatives import Visit, hard_negatives
from dpm.training.mining.latent_positives import PositiveSearch, latent_positives
from dpm.training.settings import Settings
from dpm.training.svm.cache import Examples
from dpm.training.svm.encoding import Encoding
from dpm.training.svm.solver import solve
from made_up import random_image, random_model


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def mirrored_model(rng, **options):
    model = random_model(rng, **options)
    return with_views(model, list(model.components), mirror=True)


def every_block(image, matcher, steps, maps=None):
    for images, jobs in tasks(image, {matcher: ScaleRange.of(matcher.model, SizeRange())}, steps):
        features = Features(images, matcher.extractor, Scratch(), maps)
        for scale, rect, _ in jobs:
            for _, block in score_block(features, scale, rect, {matcher: -np.inf}):
                yield features, scale, block


def labelled(pixels, boxes, difficult):
    labels = np.array(["thing"] * len(boxes))
    return TrainingImage(
        Sample("x", None, np.array(boxes, float), labels, np.array(difficult)), 1, pixels
    )


@pytest.mark.parametrize("options", [{"channels": 48}, {"parts": 0}])
def test_a_vector_times_the_weights_is_the_score(rng, options):
    encoding = Encoding(mirrored_model(rng, **options), mirror=True)
    weights = rng.normal(0, 0.01, (2, len(encoding.lower_bound)))
    weights[:, encoding.width : -3 : 2] = 0.03
    matcher = Matcher(encoding.decode(encoding.model, list(weights)))
    image, seen = random_image(rng, 90, 100), set()
    for features, scale, block in every_block(image, matcher, [0, 7]):
        matches = matcher.trace(block, block.roots, block.scores)
        cells, extras, _, _, component, _ = encoding.examples(matches, features, scale, None)
        products = np.hstack([cells / 127, extras]) * weights[component // 2]
        # The cells are rounded to eight bits.
        np.testing.assert_allclose(products.sum(axis=1), matches.score, atol=0.012)
        seen |= {(scale.bias, c) for c in component}
    assert {bias for bias, _ in seen} == {0, 1}
    assert {c for _, c in seen} == {0, 1, 2, 3}


def test_learned_channels_are_typical_in_a_vectors_padding_and_score_the_same(rng):
    axes = np.vstack([rng.normal(0, 0.002, (16, 32)), np.full(32, 0.45)]).astype(np.float32)
    projection = Projection(np.zeros(1072), np.zeros((1072, 16)), axes)
    extractor = Learned("mobilenet", "0" * 64, 20, projection)
    maps = projection.maps((rng.integers(-50, 50, (6, 8, 16), np.int8),), 100, 90)
    model = mirrored_model(rng)
    wider = [
        replace(each, root=extractor.widened(each.root), parts=extractor.widened(each.parts))
        for each in model.components
    ]
    model = replace(model, components=tuple(wider), extractor=extractor)
    encoding = Encoding(model, mirror=True)
    weights = rng.normal(0, 0.01, (2, len(encoding.lower_bound)))
    weights[:, encoding.width : -3 : 2] = 0.03
    matcher = Matcher(encoding.decode(model, list(weights)))
    for features, scale, block in every_block(random_image(rng, 90, 100), matcher, [3], maps):
        matches = matcher.trace(block, block.roots, block.scores)
        cells, extras, _, _, component, _ = encoding.examples(matches, features, scale, None)
        products = np.hstack([cells / 127, extras]) * weights[component // 2]
        np.testing.assert_allclose(products.sum(axis=1), matches.score, atol=0.012)
        each = cells.reshape(-1, 64)
        assert each[:, 31].any() and each[:, 32:].any() and not each[each[:, 31] > 0, 32:].any()


def test_a_turned_vector_times_the_weights_is_the_score(rng):
    view = random_model(rng, roots=[(4, 9)], voting=True, outline=Outline(9, 4, 0.5))
    encoding = Encoding(with_views(view, list(view.components), mirror=False), mirror=False)
    weights = rng.normal(0, 0.01, len(encoding.lower_bound))
    weights[: 3 * 36 * 32].reshape(3, 6, 6, 32)[:, ::5, ::5] = 0  # The parts' corners are unused.
    weights[encoding.width : -3] = np.tile([0.03, 0], 6)
    matcher, seen = Matcher(encoding.decode(encoding.model, [weights])), set()
    for features, scale, block in every_block(random_image(rng, 90, 100), matcher, [0]):
        matches = matcher.trace(block, block.roots, block.scores)
        cells, extras, *_ = encoding.examples(matches, features, scale, None)
        # Windows in the padding have cells that interpolation pushes out of eight bits.
        inside = abs(cells).max(axis=1) < 127
        products = np.hstack([cells / 127, extras]) @ weights
        np.testing.assert_allclose(products[inside], matches.score[inside], atol=0.012)
        seen |= set(matches.component[inside])
    assert len(seen) > 5


def test_an_altered_copy_keeps_its_box_on_its_object(rng):
    pixels, box = np.zeros((300, 400, 3), np.uint8), np.array([[150.0, 100, 270, 160]])
    pixels[100:160, 150:270] = 255
    upright = design([box], np.ones(1), Settings())
    for region, shape in product(
        (Regions(box), Regions(box, corners_of_upright(box))),
        (upright, replace(upright, any_way=True)),
    ):
        shapes = set()
        for octave in (0, 1, 0, 1):
            how, moved = alteration((400, 300), region, 12.0, octave, shape, rng)
            patch = warp(pixels, *how)
            bright = np.argwhere(patch[..., 0] > 127)[:, ::-1] + 0.5
            np.testing.assert_allclose(bright.mean(axis=0), centres(moved.boxes[0]), atol=0.6)
            assert len(bright) == pytest.approx(50 * (8 << octave) ** 2, rel=0.3)
            assert iou(around(bright), moved.boxes[0]) > (0.6 if region.corners is None else 0.93)
            shapes.add(patch.shape)
        assert len(shapes) == 4


def test_the_solver_agrees_with_scikit_learn(rng):
    sign = rng.choice([-1.0, 1.0], 400)
    cells = (rng.normal(0, 30, (400, 32)) + 6 * sign[:, None]).clip(-127, 127).astype(np.int8)
    extras, cost = np.ones((400, 1), np.float32), np.where(sign > 0, 0.6, 0.2)
    problem = Problem(
        cells,
        extras,
        np.tile(np.int32([0, 32]), (400, 1)),
        sign,
        np.ones(400),
        cost,
        *np.zeros((2, 400)),
    )
    weights, objective = solve(problem, np.arange(400), np.full(33, -np.inf, np.float32), 1e-4, rng)

    x = np.hstack([cells / 127, extras])
    peer = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-8, max_iter=10**5, random_state=0)
    theirs = peer.fit(x, sign, cost).coef_[0]
    best = theirs @ theirs / 2 + cost @ np.maximum(1 - sign * (x @ theirs), 0)
    assert weights @ weights / 2 + cost @ np.maximum(1 - sign * (x @ weights), 0) == pytest.approx(
        best, rel=2e-3
    )
    assert objective == pytest.approx(best, rel=2e-3)


def test_a_positive_is_the_best_window_on_its_box(rng):
    model, box = mirrored_model(rng), np.array([40, 50, 130, 102.0])
    image = labelled(random_image(rng, 200, 220), [box, [0, 0, 9, 9]], [False, False])
    matcher = Matcher(model)
    search = PositiveSearch(
        matcher, Encoding(model, mirror=True), designed(box[None]), own_shape_only=False
    )
    found = latent_positives({"thing": search}, range(10), 0, image)
    assert list(found) == [("thing", 0)]

    best = -np.inf
    for component in model.components[:2]:  # The others are tall, and cannot match.
        alone = Matcher(replace(model, components=(component,)))
        for _, _, block in every_block(image.kept, alone, range(10)):
            best = block.scores[
                iou(
                    regions_of(
                        alone.model, block.roots[:, 0], block.roots[:, 1:], block.cell_size
                    ).boxes,
                    box,
                )
                >= 0.7
            ].max(initial=best)
    assert found["thing", 0][0].score == pytest.approx(best, abs=1e-4)


def test_negatives_keep_clear_of_objects_and_ignore_regions(rng):
    model = mirrored_model(rng, parts=0)
    model = replace(model, components=tuple(replace(c, bias=c.bias + 9) for c in model.components))
    boxes = np.array([[100, 20, 170, 60], [0, 80, 200, 200.0]])
    visit = Visit(labelled(random_image(rng, 200, 200), boxes, [False, True]), seed=0)
    found = hard_negatives({Matcher(model): Encoding(model, mirror=True)}, visit)
    windows = clipped(Examples.joined(found["thing"]).box, 200, 200)
    assert len(windows) > 20
    assert iou(windows, boxes[0]).max() <= 0.3
    assert (intersection(windows, boxes[1]) <= intersection(windows, windows) / 2).all()


def test_examples_are_turned_to_face_one_way(rng):
    roots = (rng.normal(0, 9, (4, 5, 32)) + rng.normal(0, 9, (30, 4, 5, 32))).astype(np.int8)
    mixed = np.where(rng.random((30, 1, 1, 1)) < 0.5, roots, HOG.mirrored(roots))
    turned = face_one_way(mixed, HOG, rng)
    assert np.array_equal(turned, roots) or np.array_equal(turned, HOG.mirrored(roots))


def test_box_prediction_pools_mirror_images(rng):
    model = mirrored_model(rng, roots=[(5, 5)])
    truth = [component.box_regression for component in model.components]
    inputs = np.column_stack([rng.normal(size=(200, 8)), np.ones(200)])
    ones = np.ones(200, int)
    only_mirrored = Placements(ones, None, ones, ones, ones, ones, inputs, inputs @ truth[1].T)
    fitted = with_box_regression(model, Encoding(model, mirror=True), only_mirrored)
    np.testing.assert_allclose(fitted.components[0].box_regression, truth[0], atol=1e-4)


def designed(boxes, **settings):
    return design([boxes], np.ones(1), Settings(**settings))


def squares(count, side, spacing=500):
    return np.array([[spacing * i, 0, spacing * i + side, side] for i in range(count)], float)


@pytest.mark.parametrize(("side", "upsample"), [(200, 1), (50, 1), (30, 2), (15, 4), (3, 4)])
def test_small_objects_are_upsampled(side, upsample):
    assert designed(squares(20, side)).upsample == upsample


def test_the_design_follows_the_boxes(rng):
    varied = squares(400, 100) * np.column_stack([np.ones((400, 3)), rng.uniform(0.5, 3, 400)])
    assert len(designed(varied[:12]).roots) == 1
    strips = squares(6, 100) * [1, 1, 1, 4]
    assert [
        rows > 3 * columns
        for rows, columns in designed(np.vstack([squares(40, 100), strips])).roots
    ] == [False, True]
    (wide, _), *_, (tall, narrow) = designed(varied).roots
    assert tall > 2 * narrow > wide
    assert designed(squares(400, 100)).roots == ((9, 9),)
    assert designed(varied).overlap == 0.5
    assert designed(squares(20, 100, spacing=35)).overlap > 0.6
    by_hand = designed(squares(9, 100), root_cells=16, parts=2, overlap=0.1, upsample=2)
    assert (by_hand.roots, by_hand.parts, by_hand.overlap, by_hand.upsample) == (
        ((4, 4),),
        2,
        0.1,
        2,
    )
