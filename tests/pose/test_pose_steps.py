"""The pieces of pose estimation, each against something that is known to be right."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import naive
from dpm.features.extractor import HOG
from dpm.features.pyramid import at_own_size
from dpm.kernels.scratch import Scratch
from dpm.pose import sides
from dpm.pose.evaluation.accuracy import pair_up
from dpm.pose.evaluation.evaluate import Accuracy, _conventions
from dpm.pose.inference.linking import linked
from dpm.pose.inference.matcher import OWN_SIZE, TreeMatcher, placements_in
from dpm.pose.inference.poses import Poses, Variants
from dpm.pose.inference.voting import Candidates, vote
from dpm.pose.labelled import PoseLabels
from dpm.pose.model import COVERED, HIDDEN, OUTSIDE, Occlusion, Parts
from dpm.pose.training import layout
from dpm.pose.training.calibration import keypoint_weights
from dpm.pose.training.encoding import ABSENT, SEEN, PoseEncoding
from dpm.pose.training.mining import Miner, _Bonus, _Search
from dpm.pose.training.views.augmentation import Augmentation, Crop, Symmetry, cut_out
from dpm.pose.training.views.obstruction import obstructed
from dpm.structures.skeleton import LSP, Skeleton
from made_up import random_image

generators = st.integers(0, 2**32).map(np.random.default_rng)
# LSP's joints on someone who faces us, whose right is on our left.
BODY = (
    np.array(
        [
            [-1, -1, -1, 1, 1, 1, -3, -3, -2, 2, 3, 3, 0, 0],
            [8, 4, 0, 0, 4, 8, 1, -2, -5, -5, -2, 1, -6, -8.0],
        ]
    ).T
    * 10
)


def random_parts(rng, count=4, types=3):
    return Parts(
        np.array([-1, *(rng.integers(part) for part in range(1, count))]),
        rng.normal(0, 0.05, (count, types, 6, 6, 32)),
        rng.integers(-6, 7, (count, types, 2)),
        rng.uniform((0.001, -0.02) * 2, (0.05, 0.02) * 2, (count, types, 4)),
        rng.normal(0, 0.1, (count, types, types)),
        np.arange(count),
        HOG,
    )


def appearance(matcher, image):
    features = at_own_size(image, HOG, Scratch())
    rect = placements_in(features.geometry, OWN_SIZE)
    return features, rect, matcher.appearance(features, OWN_SIZE, rect)


@settings(max_examples=6)
@given(generators, st.integers(1, 4), st.integers(1, 3), st.integers(20, 40))
def test_matching_a_tree(rng, count, types, width):
    parts, image = random_parts(rng, count, types), random_image(rng, 28, width)
    cells = naive.hog(image, 4)
    padded = np.tile(HOG.padding_cell, (len(cells) + 8, cells.shape[1] + 8, 1))
    padded[4:-4, 4:-4] = cells
    maps = np.array([[naive.correlate(padded, each) for each in own] for own in parts.filters])
    expected = naive.best_pose_scores(parts, maps) + parts.pairs[0, :, :1, None]

    matcher = TreeMatcher(parts)
    _, _, scores = appearance(matcher, image)
    roots = matcher.match(scores).swapaxes(0, 1)
    np.testing.assert_allclose(roots[..., : maps.shape[3]], expected, atol=2e-3)
    kind, y, x = np.unravel_index(roots.argmax(), roots.shape)
    (best,), _ = matcher.trace(scores, np.array([[x, y, kind]]))
    variants, score_gap = matcher.vary(scores, best, 1e9)
    assert len(variants) > 1 or min(count, types) == 1
    actual = [naive.pose_score(parts, maps, each) for each in variants]
    np.testing.assert_allclose(actual, expected.max() - score_gap, atol=2e-3)

    hiding = replace(parts, occlusion=Occlusion(rng.normal(0.2, 0.3, (count, types, 3))))
    maps = np.maximum(maps, hiding.occlusion.scores[..., HIDDEN, None, None])
    expected = naive.best_pose_scores(hiding, maps) + parts.pairs[0, :, :1, None]
    matcher = TreeMatcher(hiding)
    roots = matcher.match(appearance(matcher, image)[2]).swapaxes(0, 1)
    np.testing.assert_allclose(roots[..., : maps.shape[3]], expected, atol=2e-3)


def test_mirrored_parts_score_the_mirror_image():
    rng = np.random.default_rng(0)
    parts, image = random_parts(rng), random_image(rng, 60, 80)
    plain, mirrored = (
        matcher.best(appearance(matcher, pixels)[2])[0]
        for matcher, pixels in [
            (TreeMatcher(parts), image[:, ::-1].copy()),
            (TreeMatcher(parts.mirrored()), image),
        ]
    )
    assert plain == pytest.approx(mirrored, abs=0.02)


def test_a_vector_times_the_weights_is_the_score(monkeypatch):
    rng, states = np.random.default_rng(0), set()
    encoding = PoseEncoding(parts := random_parts(rng, 6))
    weights = np.maximum(rng.normal(0, 0.01, len(encoding.lower_bound)), encoding.lower_bound)
    vector = encoding.vector
    monkeypatch.setattr(encoding, "vector", lambda *a: states.update(a[2]) or vector(*a))
    miner = Miner(TreeMatcher(encoding.decode(parts, weights)), encoding, None, None)
    search = _Search(miner, at_own_size(random_image(rng, 30, 40), HOG, Scratch()))
    shape = len(search._y), 6, len(search._x)

    def product(example):
        blocks = example.cells.reshape(12, -1) / 127
        starts, slots = np.split(example.places[0], [12])
        filters = [
            weights[at:][: len(own)] @ own
            for at, own in zip(starts, blocks, strict=True)
            if at >= 0
        ]
        return sum(filters) + weights[slots] @ example.extras[0]

    for _ in range(8):
        right, wrong = (
            search.best(_Bonus(*rng.normal(0, 0.3, (2, *shape)).astype("f"), rng.normal(1, 1, 6)))
            for _ in range(2)
        )
        scores = [each.score - each.bonus for each in (right, wrong)]
        example = encoding.example(right.vector, np.ones(4))
        contrast = encoding.contrast(wrong.vector, right.vector, 1, np.ones(4))
        assert product(example) == pytest.approx(scores[0], abs=0.01)
        assert product(contrast) == pytest.approx(scores[1] - scores[0], abs=0.01)
    assert states == {SEEN, HIDDEN, COVERED, OUTSIDE, ABSENT}


@given(generators)
def test_a_point_is_in_sight_just_where_an_obstruction_leaves_its_pixel(rng):
    pixels, points = np.zeros((200, 120, 3), np.uint8), BODY + (60.5, 100.5)  # noqa: RUF005
    pixels[*points.astype(int).T[::-1], 0] = np.arange(1, 15)
    whole = Crop(pixels, points[None], np.empty((0, 4, 2)), np.zeros(14, bool))
    view = obstructed(whole, whole._replace(pixels=np.full((9, 9, 3), 99, np.uint8)), rng)
    # A point on the very edge of a cover may count either way.
    clear = (abs(view.points[0, :, None] - np.reshape(view.cover, (2, 2))) > 0.1).all(axis=(1, 2))
    left = np.isin(np.arange(1, 15), view.pixels[..., 0])
    assert view.in_sight(view.points[0])[clear].tolist() == left[clear].tolist()


def test_keypoint_scores_follow_the_evidence_and_else_the_guess():
    rng = np.random.default_rng(0)
    features = np.dstack([rng.normal(size=(3000, 2)), np.ones((3000, 2))])
    truth = np.array([[2, -1], [2, 1.0]])
    placed = rng.logistic(size=(3000, 2)) < (features * truth).sum(axis=2)
    np.testing.assert_allclose(keypoint_weights(features, placed, np.zeros(2)), truth, atol=0.2)
    assert keypoint_weights(features[:0], placed[:0], np.array([3, 4])).tolist() == [[3, 4]] * 2


@given(generators, st.sampled_from([2.0, 4.0, 11.0]))
def test_a_view_moves_pixels_and_points_alike(rng, cell_size):
    points = np.array([[(130.0, 140), (170, 160)]])
    pixels = np.zeros((300, 320, 3), np.uint8)
    pixels[132:148, 122:138, 0] = pixels[152:168, 162:178, 1] = 255
    view = Augmentation.random(Symmetry([1, 0], rotate=rng.random() < 0.5), rng)
    seen = view.render(
        cut_out(Crop(pixels, points, np.empty((0, 4, 2)), np.arange(2)), cell_size), [1, 0]
    )
    assert seen.hidden.tolist() == ([1, 0] if view.mirrored else [0, 1])
    for point, colour in zip(seen.points[0], [1, 0] if view.mirrored else [0, 1], strict=True):
        places, weights = (
            np.indices(seen.pixels.shape[:2])[::-1].reshape(2, -1),
            seen.pixels[..., colour].ravel(),
        )
        assert np.average(places, 1, weights) + 0.5 == pytest.approx(point, abs=0.2)


def test_the_tree_follows_the_skeleton_or_else_the_points():
    rng = np.random.default_rng(0)
    chain = np.cumsum(rng.normal((0, 3), 1, (200, 5, 2)), axis=1)[:, [2, 0, 4, 1, 3]]
    chain[rng.random((200, 5)) < 0.1] = np.nan
    assert set(map(frozenset, layout.spanning_tree(chain, []))) == set(
        map(frozenset, [(1, 3), (3, 0), (0, 4), (4, 2)])
    )
    with_cycle = layout.spanning_tree(chain, [(1, 2), (2, 4), (4, 1)])
    assert len(with_cycle) == 4
    assert sum(set(edge) <= {1, 2, 4} for edge in with_cycle) == 2


def test_size_does_not_depend_on_which_points_are_labelled():
    bodies = BODY * np.array([1, 2, 3, 1])[:, None, None]
    bodies[3, :6] = np.nan
    sizes = layout.cell_sizes(bodies, LSP.edges)
    assert sizes / sizes[0] == pytest.approx([1, 2, 3, 1], rel=0.02)


@pytest.mark.parametrize(
    "names",
    [
        ("left_eye", "nose", "right_eye"),
        ("L Eye", "Lip", "R Eye"),
        ("eyeLeft", "ear", "eyeRight"),
        ("LEye", "leg", "REye"),
    ],
)
def test_sides_are_paired_by_name(names):
    assert sides.partners_by_name(Skeleton(names)).tolist() == [2, 1, 0]
    assert sides.partners_by_name(Skeleton(names[:2])) is None


def test_sides_are_paired_by_shape():
    shape = BODY - BODY.mean(axis=0)
    assert sides.partners_by_shape(shape).tolist() == sides.partners_by_name(LSP).tolist()
    assert sides.partners_by_shape(shape[:, ::-1]) is None


def test_observer_centric_labels_face_the_camera_whichever_way_is_up():
    away = BODY[sides.partners_by_name(LSP)]
    turned = sides.observer_centric(np.array([BODY, away, -BODY, -away]), LSP)
    np.testing.assert_equal(turned, [BODY, BODY, -BODY, -BODY])


def test_strict_pcp_and_pck():
    truth, guesses = np.array([BODY] * 3), np.array([BODY] * 3)
    guesses[0, 0, 0] += 21  # Just over half of a lower leg, and over a tenth of the body's 160.
    guesses[1, 1, 0] += 15  # Within both.
    guesses[2], truth[2, 13] = np.inf, np.nan
    keypoints, limbs = Accuracy.of(guesses, truth, np.full(3, 160), LSP)
    assert keypoints.share() == pytest.approx(27 / 41)
    assert limbs.share() == pytest.approx(19 / 29)
    assert limbs.by_name() == pytest.approx(
        {"head": 1, "lower leg": 3 / 6}
        | dict.fromkeys(["torso", "upper arm", "lower arm", "upper leg"], 2 / 3)
    )


def test_linking_ignores_a_flicker_and_follows_a_lasting_change():
    def frame(number):
        points = np.zeros((14, 2, 3))
        points[..., :2] = BODY[:, None] + (3 * number, 0)
        points[6, int(number != 5 and number < 20), 0] += 30
        one = Candidates(points, np.tile([0, 0.15], (14, 1)), 4.0, None)
        other = one._replace(points=np.add(points, (500, 0, 0)))
        return number, [one, other][:: 1 if number % 2 else -1]

    wrists = [
        sorted(each[6, 0] - 3 * number for each in objects)
        for number, objects in linked(map(frame, range(40)))
    ]
    assert wrists == [[-30, 470]] * 20 + [[0, 500]] * 20


def test_linking_averages_a_steady_point_over_three_frames():
    points = np.zeros((5, 14, 1, 3))
    points[..., :2] = BODY[:, None]
    points[2, 6, 0, 0] += 6
    frames = [(None, [Candidates(each, np.zeros((14, 1)), 4.0, None)]) for each in points]
    assert [objects[0][6, 0] for _, objects in linked(frames)] == [-30, -28, -28, -28, -30]


def test_votes_are_weighted_by_score_and_counted_by_distance():
    def poses(scores, *xs):
        points = np.array([[(0, 0), (x, 0)] for x in xs], float)
        return Poses(np.array(scores), points, np.full(len(xs), 4.0), np.ones((len(xs), 2, 4)))

    # The best pose is outvoted by three that weigh a half each.
    half = 1 - 0.25 * np.log(2)
    variants = Variants([poses([half] * 4, 53, 190, 190, 190)])
    points, gaps, *_ = vote(poses([1.0], 150).take(0), variants, np.array([1]), 2)
    np.testing.assert_allclose(points[0], [(190, 0, 1 / 2), (150, 0, 1 / 3)], atol=0.01)
    np.testing.assert_allclose(gaps[0], [0, 0.25 * np.log(1.5)], atol=0.01)
    near = vote(poses([1.0], 50).take(0), Variants([poses([half], 53)]), np.array([1]), 1)
    assert near.points[0, 0, 0] == pytest.approx(51)


def test_each_object_gets_the_most_confident_pose_on_it():
    shifts = np.array([(900, 0), (212, 0), (200, 0), (3, 0)])[:, None]
    truth = BODY + np.array([(0, 0), (200, 0), (400, 0)])[:, None]
    rows, guesses = pair_up(BODY + shifts, truth, np.full(3, 160))
    assert rows.tolist() == [3, 1, -1]
    assert (guesses - truth)[:, 0, 0].tolist() == [3, 12, np.inf]


def test_bodies_are_scored_in_the_model_s_own_convention_first():
    facing, away = BODY[None], BODY[None, sides.partners_by_name(LSP)]
    # Only the neck and the head have no side, and so are right under either convention.
    for guess, observer_centric, expected in [
        (facing, True, [("observer-centric", 1), ("person-centric", 2 / 14)]),
        (away, False, [("person-centric", 1), ("observer-centric", 1)]),
    ]:
        scores = _conventions(guess, away, np.array([160]), LSP, observer_centric)
        assert [(name, each.keypoints.share()) for name, each in scores.items()] == expected


def test_linking_follows_a_fast_object_past_a_still_look_alike():
    def frame(number):
        points = np.zeros((14, 2, 3))
        points[..., :2] = BODY[:, None] + (20 * number, 0)
        points[6, 1, 0] = -30
        return number, [Candidates(points, np.tile([0, 0.15], (14, 1)), 4.0, None)]

    wrists = [objects[0][6, 0] for _, objects in linked(map(frame, range(5)))]
    assert wrists == [-30, -10, 10, 30, 50]


def test_difficult_and_barely_labelled_objects_are_ignored():
    points = np.arange(4 * 3 * 2.0).reshape(4, 3, 2)
    points[2, 1:] = np.nan
    sample = SimpleNamespace(
        boxes=np.arange(16).reshape(4, 4),
        labels=np.array(["cat", "cat", "cat", "dog"]),
        difficult=np.array([False, True, False, False]),
        keypoints=points,
        hidden=None,
    )
    labels = PoseLabels.of(sample, "cat", 3)
    np.testing.assert_equal(labels.points, points[:1])
    np.testing.assert_equal(labels.ignored, sample.boxes[1:3])


def test_no_hard_negative_is_taken_from_an_ignored_object():
    rng = np.random.default_rng(0)
    parts = random_parts(rng, count=1, types=1)
    tree = layout.TreeLayout(parts.parents, np.zeros((1, 2), int), np.zeros(1))
    miner = Miner(TreeMatcher(parts), PoseEncoding(parts), tree, np.zeros((1, 1, 4)))
    background = Crop(random_image(rng, 40, 40), np.empty((0, 1, 2)), np.empty((0, 4, 2)), None)
    covered = background._replace(ignored=np.array([[(-9, -9), (99, -9), (-9, 99), (99, 99.0)]]))
    assert [len(miner.mine(view, np.ones(4), False)[1]) for view in (background, covered)] == [1, 0]
