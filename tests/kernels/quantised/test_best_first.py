"""The fast search's choices, on inputs that 8 bits hold exactly, so that even ties must agree."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import naive
from dpm.kernels.quantised.best_first import Effort, search_best_first
from dpm.kernels.quantised.cells import Coding, quantise_cells
from dpm.kernels.quantised.correlation import quantise_filters
from dpm.kernels.quantised.star_patch import Levels, StarModels, room_needed
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from kernel_inputs import generators

CODING = Coding(np.zeros(32, np.float32), np.ones(32, np.float32))
UNIT, PARTS, PAD = 2.0**-12, 2, 30
LEVEL = Rect(0, 14, 0, 19)


def exact_filter(rng, shape):
    weights = rng.integers(-3, 4, (*shape, 32))
    weights[0, 0, 0] = 127  # This sets the scale, and meets a channel that is always zero.
    return weights * UNIT


class Problem:
    """Two models, the second of which is searched for, and every score of its every window."""

    def __init__(self, rng, components, block):
        count, scratch = components + 1, Scratch()
        shapes = rng.integers(2, 7, (count, 2))
        roots = [exact_filter(rng, shape) for shape in shapes]
        rigid = [exact_filter(rng, shape) for shape in shapes]
        parts = [exact_filter(rng, (6, 6)) for _ in range(count * PARTS)]
        bias = np.float32(rng.integers(-1500, -1000, (count, 2)) * UNIT)
        corners = rng.integers(-3, 4, (count * PARTS, 2))
        costs = np.full((count, 2, 10, 8), np.inf, np.float32)
        costs[:, :, :9] = rng.integers(0, 3000, (count, 2, 9, 8)) * UNIT
        filters = [quantise_filters(each, CODING) for each in (rigid, roots)]
        filters.append(quantise_filters(parts, CODING, corners))
        starts = np.array([0, 1, count]), np.arange(count + 1) * PARTS
        self.models = StarModels(*starts, *filters, bias, costs, 3, PARTS)

        quantised, padded = [], []
        for name, rect in enumerate([LEVEL, LEVEL.scaled(2)]):
            cells = np.float32(rng.integers(0, 64, (*rect.shape, 32)) * (np.arange(32) > 0))
            quantised.append(quantise_cells(cells, rect, rect, CODING, scratch, name))
            padded.append(np.pad(cells, [(PAD, PAD), (PAD, PAD), (0, 0)]))
        self.levels = Levels(quantised[0], *quantised)

        self.rigid, self.approximate, self.full, self.parts = {}, {}, {}, {}
        for c in range(1, count):
            guess, root = (naive.correlate(padded[0], f[c]) + bias[c, 1] for f in (rigid, roots))
            own = {p: naive.correlate(padded[1], parts[p]) for p in c * PARTS + np.arange(PARTS)}
            for y, x in windows_half_inside(shapes[c], block):
                key, at = (c, y, x), (PAD + y, PAD + x)
                self.rigid[key], self.parts[key] = guess[at], []
                self.approximate[key] = self.full[key] = root[at]
                for p, responses in own.items():
                    left, top = corners[p] + (2 * x, 2 * y)
                    sideways, upright = costs[c, :, :9, p % PARTS]
                    moves = (
                        responses[PAD + top :, PAD + left :][:9, :9] - sideways - upright[:, None]
                    )
                    self.approximate[key] += moves[:8, 1:7].max()
                    self.full[key] += moves.max()
                    across, down = divmod(moves.T.argmax(), 9)
                    self.parts[key] += [left + across, top + down]

    def search(self, block, threshold, effort, seeds):
        room = np.full(room_needed(self.models, block), 9, np.float32)
        seeds = np.array([(c, x, y) for c, y, x in seeds], np.int64).reshape(-1, 3)
        model = self.models, np.array([1]), 1, np.array([9.0, threshold])
        scores, table = search_best_first(*model, self.levels, LEVEL, block, seeds, effort, room)
        rows = zip(table.tolist(), scores.tolist(), strict=True)
        return sorted(((c, y, x), score, parts) for (c, x, y, *parts), score in rows)


def windows_half_inside(shape, block):
    rows, columns = shape
    return [
        (y, x)
        for y in range(block.top, block.bottom)
        for x in range(block.left, block.right)
        if max(-y, y + rows - LEVEL.bottom) <= rows / 2
        and max(-x, x + columns - LEVEL.right) <= columns / 2
    ]


@pytest.mark.parametrize("seeded", [False, True])
@settings(max_examples=15)
@given(generators, st.integers(1, 3), st.sampled_from([LEVEL.grown(5, 5), Rect(3, 12, -4, 13)]))
def test_the_windows_that_it_examines_and_lists(seeded, rng, components, block):
    problem = Problem(rng, components, block)
    full, total = problem.full, 0
    for _ in range(6):
        # The two limits fall among the rigid scores or among the full ones.
        scores = list((full if rng.random() < 0.5 else problem.rigid).values())
        never_below, always_above = np.quantile(scores, [rng.uniform(0, 0.9), rng.uniform(0.9, 1)])
        always_above = max(always_above - rng.choice([0, 0.5]), never_below)
        effort = Effort(rng.uniform(0.2, 3), rng.uniform(1, 20), always_above, never_below)
        threshold = np.quantile(list(full.values()), rng.uniform(0, 0.6))
        seeds = rng.integers((1, -4, -4), (components + 1, 16, 21), (3 * seeded, 3)).tolist()
        seeds = list(map(tuple, seeds))

        scored = naive.best_first(problem.rigid, problem.approximate, full, effort, seeds, block)
        expected = [
            ((c, y, x), score, problem.parts[c, y, x])
            for (c, y, x), score in sorted(scored.items())
            if score > threshold
            and c == max(range(1, 4), key=lambda rival: scored.get((rival, y, x), -np.inf))
        ]
        another_models_seed = [(0, 5, 5)] * seeded
        assert problem.search(block, threshold, effort, seeds + another_models_seed) == expected
        total += len(expected)
    assert total
