import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dpm.kernels.exact import windows
from dpm.kernels.rect import Rect
from kernel_inputs import (
    by_filter,
    generators,
)


@given(generators, st.integers(1, 11), st.integers(1, 4), st.integers(8, 20))
def test_summing_maps_and_listing_the_best(rng, filters, rows, columns):
    maps = rng.integers(-2, 3, (-(-filters // 8), rows + 3, columns + 3, 8)).astype(np.float32)
    offsets = rng.integers(0, (2, 3, 3), (filters, 3))
    limits = np.array([[0, rows, 0, columns], [0, rows - 1, 1, columns - 2]])
    scores = np.zeros((2, rows, columns + 8), np.float32)
    area = Rect(0, rows, 0, columns)
    windows.start_scores(np.float32([0, 1]), limits, scores)
    windows.add_maps(maps, area.grown(1, 2), area.grown(1, 2), offsets, area, limits, scores)
    expected = np.full((2, rows, columns), -np.inf)
    for c, (top, bottom, left, right) in enumerate(limits):
        expected[c, top:bottom, left:right] = c
    for response, (c, dx, dy) in zip(by_filter(maps), offsets, strict=False):
        expected[c] += response[1 + dy :, 1 + dx :][:rows, :columns]

    roots, best = np.empty((rows * columns, 3), np.int64), np.empty(rows * columns, np.float32)
    count = windows.best_windows(scores, area, limits, -1.0, roots, best)
    assert sorted(zip(*roots[:count].T, best, strict=False)) == sorted(
        (expected[:, y, x].argmax(), x, y, score)
        for (y, x), score in np.ndenumerate(expected.max(axis=0))
        if score > -1
    )


@given(generators, st.integers(1, 11), st.integers(1, 4), st.integers(8, 20))
def test_interleaving_scores_into_maps(rng, count, rows, columns):
    scores = rng.normal(size=(3, 5, 12 + 8)).astype(np.float32)
    limits = np.array([[0, 5, 0, 12], [1, 3, 2, 7], [2, 2, 9, 4]])
    sources, (top, left) = rng.integers(-1, 3, count), rng.integers(-10, 14, 2) // (4, 1)
    wanted = Rect(top, top + rows, left, left + columns)
    maps = np.zeros((-(-count // 8), rows + 1, columns + 1, 8), np.float32)
    windows.interleave(scores, Rect(0, 5, 0, 12), limits, sources, wanted, maps, wanted.grown(1, 0))
    expected = np.zeros((count, rows + 1, columns + 1))
    for at, y, x in np.ndindex(count, rows, columns):
        first, last, start, stop = limits[sources[at]]
        inside = sources[at] >= 0 and first <= top + y < last and start <= left + x < stop
        expected[at, y + 1, x + 1] = scores[sources[at], top + y, left + x] if inside else -np.inf
    np.testing.assert_array_equal(by_filter(maps)[:count], expected)
