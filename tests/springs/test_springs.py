"""The public building blocks, against brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpm
import naive

generators = st.integers(0, 2**32).map(np.random.default_rng)
shapes = st.lists(st.integers(1, 9), min_size=1, max_size=2).map(tuple)


@given(generators, shapes, st.sampled_from([0, 1e-9, 0.3, 7, 1e9]), st.sampled_from([0, 0.4, 1]))
def test_the_distance_transform(rng, shape, weight, ruled_out):
    cost = np.where(rng.random(shape) < ruled_out, np.inf, rng.integers(-9, 9, shape))
    weights = weight * rng.uniform(0.5, 2, len(shape))
    values, where = dpm.distance_transform(cost, weights)
    terms = naive.distance_transform(cost, weights)
    np.testing.assert_allclose(values, terms.reshape(*shape, -1).min(axis=-1))
    np.testing.assert_allclose(values, terms[*np.indices(shape), *where.reshape(-1, *shape)])


def test_the_documented_example_and_odd_inputs():
    np.testing.assert_equal(dpm.distance_transform([5, 0, np.inf, 9], 1), ([1, 0, 1, 4], [1] * 4))
    np.testing.assert_equal(dpm.distance_transform([3, -np.inf, 1]), ([-np.inf] * 3, [1] * 3))
    np.testing.assert_equal(dpm.distance_transform([np.inf] * 2)[1], [0, 1])
    assert dpm.distance_transform(np.empty((0, 3)))[1].shape == (2, 0, 3)
    assert dpm.distance_transform(np.append(0, np.full(4999, np.inf)))[0][-1] == 4999**2


@pytest.mark.parametrize(
    ("cost", "weight"), [([np.nan], 1), ([1], -1), ([1], np.inf), (3, 1), ([[1]], [1, 2, 3])]
)
def test_a_meaningless_transform_is_refused(cost, weight):
    with pytest.raises(dpm.DpmError):
        dpm.distance_transform(cost, weight)


@given(generators, st.integers(1, 4), st.sampled_from([(5,), (2, 3)]), st.sampled_from([1, 500]))
def test_inference_on_any_tree(rng, count, grid, contrast):
    order, parents = rng.permutation(count), np.full(count, -1)
    for rank in range(1, count):
        parents[order[rank]] = order[rng.integers(rank)]
    offsets, weights = (
        rng.normal(0, 2, (count, len(grid))),
        rng.choice([0, 0.3, 2], (count, len(grid))),
    )
    scores = np.where(
        rng.random((count, *grid)) < 0.2, -np.inf, rng.normal(0, contrast, (count, *grid))
    )
    scores.reshape(count, -1)[:, 1] = 0
    every = dict(naive.configurations(scores, parents, offsets, weights))
    top = max(every.values())
    marginals, chances = np.full(scores.shape, -np.inf), np.zeros(scores.shape)
    for places, score in every.items():
        for part, place in enumerate(places):
            marginals[part][place] = max(marginals[part][place], score)
            chances[part][place] += np.exp(score - top)

    tree = dpm.pose.SpringTree(parents, offsets, weights)
    score, places = tree.best(scores)
    assert score == pytest.approx(top) == every[tuple(map(tuple, places))]
    np.testing.assert_allclose(tree.max_marginals(scores), marginals, atol=1e-9)
    np.testing.assert_allclose(tree.posteriors(scores), chances / chances[0].sum(), atol=1e-9)


@pytest.mark.parametrize("parents", [[-1, -1], [1, 0], [-1, 5], [-1, 1]])
def test_what_is_no_tree_is_refused(parents):
    with pytest.raises(dpm.DpmError, match="not a tree"):
        dpm.pose.SpringTree(parents, np.zeros((2, 2)), 1)
