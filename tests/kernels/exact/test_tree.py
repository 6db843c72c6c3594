from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels.exact import deformation, tree
from dpm.kernels.rect import Rect
from kernel_inputs import (
    by_filter,
    generators,
)


@given(
    generators,
    st.integers(1, 4),
    st.integers(1, 3),
    st.integers(1, 5),
    st.integers(1, 10),
    st.booleans(),
)
def test_the_best_pose_and_one_with_given_types(rng, count, types, rows, columns, may_detach):
    parts = SimpleNamespace(
        parents=np.array([-1, *(rng.integers(part) for part in range(1, count))]),
        anchors=rng.integers(-3, 4, (count, types, 2)),
        springs=rng.uniform((0.001, -0.02) * 2, (0.05, 0.02) * 2, (count, types, 4)),
        pairs=rng.normal(0, 0.3, (count, types, types)).astype(np.float32),
    )
    parts.pairs[0] = 0
    unseen = rng.normal(1, 1, (count, types, 3)).astype(np.float32) - (0 if may_detach else np.inf)
    parts.occlusion, picture = SimpleNamespace(scores=unseen), Rect(0, rows, 0, columns)
    responses = rng.normal(size=(2, rows + 1, 18, 8)).astype(np.float32)
    maps = by_filter(responses)[: count * types, 1:, 2 : 2 + columns]
    maps = maps.reshape(count, types, rows, columns)
    costs = deformation.placement_costs(parts.springs.reshape(-1, 4), 9)
    costs = costs.reshape(count, types, 2, 9, 1).repeat(8, axis=4)
    model = tree.Tree(parts.parents, parts.anchors, costs, parts.pairs, unseen[..., 1:].copy())

    scores = np.empty((rows, 16, 16), np.float32)
    tree.by_rows(responses, 1, 2, columns, scores)
    tree.pass_up(model, picture, scores)
    expected = naive.best_pose_scores(parts, maps)
    np.testing.assert_allclose(scores[:, :types, :columns].swapaxes(0, 1), expected, atol=1e-4)
    assert np.isneginf(scores[:, :, columns:]).all()

    poses, gaps = np.full((2, count, 3), tree.OPEN), np.zeros(2, np.float32)
    poses[:, 0] = np.unravel_index(expected.argmax(), expected.shape)[::-1]
    poses[1, 1:, 2] = given_types = rng.integers(types, size=count - 1)
    margins = np.zeros((2, count), np.float32)
    tree.trace_down(model, picture, scores, poses, margins, gaps, 1e9, False)
    best = naive.pose_score(parts, maps, poses[0], np.flatnonzero(margins[0] < 0))
    np.testing.assert_allclose([best, gaps[0]], [expected.max(), 0], atol=1e-4)
    if gaps[1] < np.inf or not may_detach:  # A part of a given type is never detached.
        actual = naive.pose_score(parts, maps, poses[1])
        np.testing.assert_allclose(actual, expected.max() - gaps[1], atol=1e-4)
    assert poses[1, 1:, 2].tolist() == given_types.tolist()
