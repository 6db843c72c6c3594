"""Each kernel beside its naive twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import naive
from dpm.kernels import layout, svm
from dpm.kernels.exact import correlation, deformation, windows
from dpm.kernels.exact.toom_cook import TILE_OUTPUTS
from dpm.kernels.features import colour_texture as surface
from dpm.kernels.features import hog, resize
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from dpm.kernels.suppression import suppress
from dpm.kernels.voting import vote
from made_up import random_image

generators = st.integers(0, 2**32).map(np.random.default_rng)
sides = st.integers(20, 43)


def planar(image):
    return np.ascontiguousarray(image.transpose(2, 0, 1), np.float32)


def by_filter(maps):
    """(planes, rows, columns, lanes) as (filters, rows, columns)."""
    return maps.transpose(0, 3, 1, 2).reshape(-1, *maps.shape[1:3])


@given(generators, sides, sides, st.floats(0.5, 1), st.booleans())
def test_resize(rng, height, width, factor, as_floats):
    image = random_image(rng, height, width)
    rows, columns = int(height * factor + 0.5), int(width * factor + 0.5)
    out = np.empty((3, rows, columns), np.float32)
    axes = resize.Axis(height, rows), resize.Axis(width, columns)
    resize.resize(planar(image) if as_floats else image, *axes, out)
    np.testing.assert_allclose(out, planar(naive.resize(image, rows, columns)), atol=1e-3)


def test_enlarging_interpolates():
    ramp, out = np.indices((4, 4, 3), np.uint8)[1].copy(), np.empty((3, 8, 8), np.float32)
    resize.resize(ramp, resize.Axis(4, 8), resize.Axis(4, 8), out)
    assert out[0, 0].tolist() == [0, 0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3]


@given(generators, sides, sides, st.sampled_from([2, 4, 8]), st.sampled_from([1, 128, 256]))
def test_hog(rng, height, width, cell, quantum):
    # Coarse values make ties between channels and directions, and 256 a constant image.
    image = random_image(rng, height, width).astype(int) // quantum * quantum
    expected, scratch = naive.hog(image, cell), Scratch()
    rows, columns, _ = expected.shape
    out = np.empty((rows + 1, columns + 9, 32), np.float32)
    hog.hog(hog.gradients(planar(image), scratch), cell, out, 1, scratch)
    np.testing.assert_allclose(out[1:, 1 : columns + 1], expected, atol=1e-5)


@given(generators, st.integers(20, 30), st.integers(20, 30), st.sampled_from([2, 4, 8]))
def test_colour_and_texture(rng, height, width, cell):
    image, scratch = random_image(rng, height, width), Scratch()
    expected = naive.surface(image, cell, surface.colour_shares(), surface.texture_shares())
    out = np.empty((*expected.shape[:2], 48), np.float32)
    surface.surface(surface.codes(planar(image), scratch), cell, out, 0)
    np.testing.assert_allclose(out[..., 32:], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("rgb", "channel"),
    [((0, 0, 0), 0), ((8, 8, 8), 1), ((15, 15, 15), 2), ((14, 1, 2), 3), ((2, 13, 2), 6)],
)
def test_colours_get_their_names(rgb, channel):
    assert surface.colour_shares()[np.dot(rgb, [256, 16, 1])].argmax() == channel


@given(
    generators, st.integers(1, 5), st.integers(1, 7), st.integers(1, 19), st.sampled_from([32, 48])
)
def test_correlation(rng, down, across, count, channels):
    rows, columns, scratch = down * TILE_OUTPUTS, across * TILE_OUTPUTS, Scratch()
    cells = rng.uniform(0, 0.4, (rows + 7, columns + 6, channels)).astype(np.float32)
    filters = rng.normal(0, 0.02, (count, 6, 6, channels))
    room = scratch.array("tiles", correlation.room_for_tiles(down * across, channels, shared=False))
    tiles = correlation.Tiles(cells, 2, 1, down, across, room)
    out = np.zeros((-(-count // 8), rows + 1, columns + 2, 8), np.float32)
    correlation.correlator(channels)(
        tiles, False, correlation.transform_filters(filters), out, 1, 2
    )
    expected = [naive.correlate(cells[2:, 1:], weights) for weights in filters]
    np.testing.assert_allclose(by_filter(out)[:count, 1:, 2:], expected, atol=2e-4)


@given(generators, st.integers(1, 3), st.integers(1, 3), st.integers(1, 10))
def test_spreading_and_placing(rng, rows, columns, parts):
    responses = rng.normal(0, 0.3, (-(-parts // 8), 2 * rows + 8, 2 * columns + 8, 8))
    responses = np.where(rng.random(responses.shape) < 0.2, -np.inf, responses).astype(np.float32)
    springs, odd = rng.uniform(-0.02, 0.05, (parts, 4)), rng.integers(0, 2, (parts, 2))
    costs = deformation.shift_costs(springs, odd)
    spread = np.empty((len(costs), rows, columns, 8), np.float32)
    half, extent = (
        np.empty((2 * rows + 8, columns, 8), "f"),
        Rect(0, rows, 0, columns).scaled(2).grown(4, 4),
    )
    deformation.spread(responses, extent, costs, Rect(0, rows, 0, columns), half, spread)
    for y, x in np.ndindex(rows, columns):
        placed = np.empty((1, parts, 2), np.int32)
        offsets = np.zeros((parts, 3), np.int64)
        deformation.place_parts(responses, extent, costs, offsets, np.array([[0, x, y]]), placed)
        for part in range(parts):
            anchor = np.array([2 * x, 2 * y]) + 4 + odd[part]
            score, *place = naive.best_placement(by_filter(responses)[part], *anchor, springs[part])
            assert by_filter(spread)[part, y, x] == pytest.approx(score, abs=1e-5)
            assert (placed[0, part] + 4).tolist() == place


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


@given(generators, *[st.integers(-2, 7)] * 4)
def test_filling_between(rng, top, bottom, left, right):
    maps, values = rng.random((2, 5, 4, 16), np.float32), rng.random((2, 16), np.float32)
    y, x = np.indices((5, 4))[..., None]
    inside = (top <= y) & (y < bottom) & (left <= x) & (x < right) | (y == 4) | (x == 0)
    expected = np.where(inside, maps, values[:, None, None])
    layout.fill_between(
        maps, Rect(0, 5, 0, 4), Rect(0, 4, 1, 4), Rect(top, bottom, left, right), values
    )
    np.testing.assert_array_equal(maps, expected)


@given(generators, st.integers(0, 60), st.sampled_from([0, 0.3, 0.5, 1]))
def test_suppression(rng, count, overlap):
    corners = rng.integers(0, 12, (count, 2)) * 50.0
    boxes = np.hstack([corners, corners + rng.integers(1, 9, (count, 2)) * 50])
    assert suppress(boxes, overlap).tolist() == naive.suppress(boxes, overlap)


@given(generators, st.integers(0, 40))
def test_voting(rng, count):
    corners, scores = rng.uniform(0, 30, (count, 2)), rng.normal(size=count).astype(np.float32)
    boxes = np.hstack([corners, corners + rng.uniform(10, 60, (count, 2))])
    leaders, voters = (np.flatnonzero(rng.random(count) < 0.6) for _ in range(2))
    voted, weights = vote(boxes, scores, leaders, voters)
    for leader, box, weight in zip(leaders, voted, weights, strict=True):
        assert [*box, weight] == pytest.approx(naive.vote(boxes, scores, leader, voters), rel=1e-5)


@given(generators, st.integers(1, 4), st.integers(1, 4), st.booleans())
def test_cutting_out(rng, rows, columns, mirrored):
    level, order = rng.random((5, 6, 8), np.float32), rng.permutation(8)
    corners, (centre, gain) = rng.integers(-3, 7, (1, 2, 2)), rng.random((2, 8), np.float32)
    out = np.zeros((1, 3 + 2 * rows * columns * 8), np.int8)
    shape, flags = np.array([[rows, columns]]), np.array([mirrored])
    svm.cut_out(level, corners, shape, flags, order, centre, gain, out, 3)
    wide = np.pad(level, [(9, 9), (9, 9), (0, 0)], "edge")
    patches = np.array([wide[y : y + rows, x : x + columns] for x, y in corners[0] + 9])
    patches = patches[:, :, ::-1, order] if mirrored else patches
    np.testing.assert_allclose(out[0, 3:], ((patches - centre) * gain * 127).ravel(), atol=0.5001)


@given(generators, st.integers(1, 12), st.sampled_from([16, 48]))
def test_descent(rng, count, length):
    cells = rng.integers(-127, 128, (count, 2 * length), np.int8)
    extras = rng.normal(size=(count, 3)).astype(np.float32)
    blocks = [rng.permutation([-1, 0, length, 2 * length])[:2] for _ in range(count)]
    places = np.int32([[*own, *3 * length + rng.permutation(5)[:3]] for own in blocks])
    dense = np.zeros((count, 3 * length + 5))
    for example, own, more, at in zip(dense, cells, extras, places, strict=True):
        example[at[2:]] = more
        for start, block in zip(at[:2], own.reshape(2, -1), strict=True):
            if start >= 0:
                example[start : start + length] = block / 127
    sign, (margin, cost) = rng.choice([-1.0, 1.0], count), rng.uniform(0, [[2], [0.2]], (2, count))
    alpha, rows = cost * rng.random(count), rng.permutation(count)
    lower_bound = np.float32([-np.inf] * 3 * length + [0.05, -np.inf, 0, 0, -np.inf])
    expected = naive.descend(dense, rows, sign, margin, cost, lower_bound, alpha)

    weights = np.zeros_like(lower_bound)
    problem = svm.Problem(cells, extras, places, sign, margin, cost, alpha, np.zeros(count))
    svm.combine(problem, rows, weights)
    svm.descend(problem, rows, lower_bound, weights)
    np.testing.assert_allclose(alpha, expected, atol=1e-5)
    np.testing.assert_allclose(weights, (alpha * sign) @ dense, atol=1e-5)
