"""Grammar matching: the stars are scored as always, and the rules then add their scores up."""

from functools import lru_cache

import numpy as np

from dpm.kernels.exact.deformation import MAX_SHIFT, TAPS, shift_costs
from dpm.kernels.exact.grammar import RuleMaps, Rules, Stars, score_rules, trace_rules
from dpm.kernels.exact.star import Responses, ValidRegion
from dpm.kernels.rect import Rect, hull
from dpm.kernels.scratch import Scratch, round_up
from dpm.kernels.simd.vector import LANES
from dpm.model.grammar import RIGID
from dpm.model.star import Model


class RuleMatcher:
    """A model's grammar, laid out for the kernels. `offsets` and `costs` are its stars' parts'."""

    def __init__(self, model: Model, offsets: np.ndarray, costs: np.ndarray) -> None:
        grammar = model.grammar
        assert grammar
        self._biases = list(grammar.bias.T.copy())
        self._reach = grammar.anchors[grammar.uses].max(axis=0).tolist()
        self._extents = grammar.windows.tolist()
        self._layout = lru_cache(512)(self._lay_out)

        spare = (0, round_up(len(grammar.choices), LANES) - len(grammar.choices))
        springs = np.pad(grammar.deformation, [spare, (0, 0), (0, 0)]).swapaxes(0, 1).reshape(-1, 4)
        moves = shift_costs(springs, np.zeros((len(springs), 2), int))
        count = len(grammar.uses)
        owners = np.where(grammar.uses, np.arange(count)[:, None], count)
        self.rules = Rules(
            np.pad(grammar.choices, [spare, (0, 0)], constant_values=-1).T.copy(),
            np.where(moves < RIGID, moves, np.float32(np.inf)),
            np.dstack([owners, grammar.anchors]),
            grammar.first_parts(model.part_counts),
        )
        part_extents = [component.parts.shape[2:0:-1] for component in model.components]
        extents = np.stack([2 * model.root_extents, part_extents], axis=1)
        first_parts = np.append(0, model.part_counts.cumsum())
        self._stars = Stars(first_parts, offsets, costs, extents, grammar.occluders)

    def stars_needed(self, block: Rect) -> Rect:
        """Give the root positions from which the windows of a block may fill their slots."""
        return self._anchors(block).grown(MAX_SHIFT, MAX_SHIFT)

    def room(self, level: Rect, block: Rect, scratch: Scratch) -> RuleMaps | None:
        """Allot the memory for a block's windows, or return None if it has none."""
        if not (layout := self._layout(level, block)):
            return None
        _, windows, anchors, reads = layout
        array, planes, (rows, columns) = scratch.array, len(self.rules.costs), windows.shape
        return RuleMaps(
            *layout,
            array("choices", (planes, *reads.shape, LANES)),
            array("half of slots", (reads.shape[0], anchors.shape[1], LANES)),
            array("slots", (planes, *anchors.shape, LANES)),
            array("rule scores", (len(self._extents), rows, columns + LANES)),
            array("best rules", (rows * columns, 3), np.int64),
            array("best rule scores", (rows * columns,)),
        )

    def score(
        self, stars: np.ndarray, region: ValidRegion, octave: int, threshold: float, maps: RuleMaps
    ) -> int:
        """Score the windows from the stars' scores, and count those listed above `threshold`."""
        bias = self._biases[octave]
        return score_rules(self.rules, bias, stars, region.windows, region.limits, threshold, maps)

    def trace(self, maps: RuleMaps, parts: Responses, roots: np.ndarray) -> np.ndarray:
        """Give the parts of some windows, as `Matches` holds them."""
        out = np.zeros((len(roots), self.rules.first_parts[-1], 4), np.int32)
        trace_rules(self.rules, self._stars, maps, parts.values, parts.extent, roots, out)
        return out

    def _lay_out(self, level: Rect, block: Rect) -> tuple[np.ndarray, Rect, Rect, Rect] | None:
        """Work out the first fields of `RuleMaps`. A window must touch the image."""
        own = [
            block & Rect(-rows, level.bottom + 2, -columns, level.right + 2)
            for columns, rows in self._extents
        ]
        if not (some := [rect for rect in own if rect.area]):
            return None
        windows = hull(some)
        windows = windows._replace(right=max(windows.right, windows.left + LANES))
        none = Rect(0, 0, 0, 0)
        limits = np.array([rect.within(windows) if rect.area else none for rect in [*own, none]])
        anchors = self._anchors(windows)
        return limits, windows, anchors, anchors.grown(MAX_SHIFT, TAPS - 1 - MAX_SHIFT)

    def _anchors(self, windows: Rect) -> Rect:
        across, down = self._reach
        return windows._replace(bottom=windows.bottom + down, right=windows.right + across)
