"""The public building blocks, against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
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
    every = naive.configurations(scores, parents, offsets, weights)
    assert_exact(dpm.pose.SpringTree(parents, offsets, weights), scores, list(every))


def assert_exact(model, scores, every):
    """`every` lists all (places, score). With a latent variable, the same places come again."""
    top = max(score for _, score in every)
    marginals, chances = np.full(scores.shape, -np.inf), np.zeros(scores.shape)
    for places, score in every:
        for part, place in enumerate(places):
            marginals[part][place] = max(marginals[part][place], score)
            chances[part][place] += np.exp(score - top)

    score, found = model.best(scores)
    reached = max(each for places, each in every if places == tuple(map(tuple, found)))
    assert score == pytest.approx(top) == reached
    np.testing.assert_allclose(model.max_marginals(scores), marginals, atol=1e-9)
    np.testing.assert_allclose(model.posteriors(scores), chances / chances[0].sum(), atol=1e-9)


def random_scores(rng, count, grid):
    scores = np.where(rng.random((count, *grid)) < 0.2, -np.inf, rng.normal(0, 3, (count, *grid)))
    scores.reshape(count, -1)[:, 1] = 0
    return scores


def random_fan(rng, scores, k):
    """Give a fan, and all its configurations."""
    shape = len(scores), k, scores.ndim - 1
    offsets, weights = rng.normal(0, 2, shape), rng.choice([0, 0.3, 2], shape)
    every = naive.fan_configurations(scores, offsets, weights)
    return dpm.pose.SpringFan(offsets, weights), list(every)


@pytest.mark.parametrize("k", [0, 1, 2])
@settings(max_examples=10)
@given(generators, st.integers(2, 4), st.sampled_from([(4,), (2, 2)]))
def test_inference_on_a_fan(k, rng, count, grid):
    scores = random_scores(rng, count, grid)
    fan, every = random_fan(rng, scores, k)
    assert_exact(fan, scores, every)


@settings(max_examples=10)
@given(generators, st.sampled_from([(4,), (2, 3)]))
def test_inference_with_a_common_variable(rng, grid):
    scores, priors = random_scores(rng, 3, grid), rng.normal(0, 2, 3)
    chain = [-1, 0, 1], rng.normal(0, 2, (3, len(grid))), np.ones((3, len(grid)))
    tree = dpm.pose.SpringTree(*chain), list(naive.configurations(scores, *chain))
    models, cases = zip(tree, random_fan(rng, scores, 1), random_fan(rng, scores, 2), strict=True)
    cases = [[(at, s + prior) for at, s in own] for own, prior in zip(cases, priors, strict=True)]
    mixture = dpm.pose.SpringMixture(models, priors)
    assert_exact(mixture, scores, [each for own in cases for each in own])
    best = [max(score for _, score in own) for own in cases]
    np.testing.assert_allclose(mixture.value_scores(scores), best)


def test_what_is_no_fan_or_mixture_is_refused():
    pair, triple = (dpm.pose.SpringFan(np.zeros((count, 1, 2)), 1) for count in (2, 3))
    for make in [
        lambda: dpm.pose.SpringFan(np.zeros((4, 3, 2)), 1),
        lambda: dpm.pose.SpringFan(np.zeros((4, 2)), 1),
        lambda: dpm.pose.SpringFan(np.zeros((2, 2, 2)), [1, 2]),
        lambda: dpm.pose.SpringMixture([]),
        lambda: dpm.pose.SpringMixture([pair, triple]),
        lambda: dpm.pose.SpringMixture([pair, pair], [0, 0, 0]),
    ]:
        with pytest.raises(dpm.DpmError):
            make()


@pytest.mark.parametrize("parents", [[-1, -1], [1, 0], [-1, 5], [-1, 1]])
def test_what_is_no_tree_is_refused(parents):
    with pytest.raises(dpm.DpmError, match="not a tree"):
        dpm.pose.SpringTree(parents, np.zeros((2, 2)), 1)
