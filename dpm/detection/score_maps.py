"""The maps that the exact search adds up, copied out of its working memory for study."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dpm.detection.exact.matcher import Matcher, ScoredBlock
from dpm.detection.exact.search import score_block
from dpm.detection.scales import Scale, ScaleRange
from dpm.features.geometry import CELL, LEVELS_PER_OCTAVE, Geometry, cells_to_pixels
from dpm.features.learned.sight import Sight
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.exact.grammar import RuleMaps, Rules
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import borrowed_scratch
from dpm.model.star import MAX_ROOT_CELLS, Model


@dataclass(frozen=True, eq=False)
class ScoreMaps:
    """The scores of one model, with C components of P parts, at one level of the pyramid.

    ``total = root + spread.sum(axis=1) + bias[:, None, None]``. The maps are indexed by the
    top-left cell of a filter, and reach into the padding around the image. They are −inf where a
    component has no window.

    For a model with a grammar, read its rules for the components, its first slot for the root, and
    its other slots for the parts. `parts` is then on the root's cells, and holds the best star for
    each slot. A slot that a rule lacks adds 0.
    """

    label: str
    scale: float
    """How many times as large as the image the root sees it. A cell spans 8 / scale pixels."""
    origin: tuple[float, float]
    """The pixel x and y of the top-left corner of the windows at row 0 and column 0."""
    root: np.ndarray = field(repr=False)
    """(C, rows, columns): the response of each root filter."""
    parts: np.ndarray = field(repr=False)
    """(C, P, fine rows, fine columns): the response of each part, on cells half as large."""
    parts_origin: tuple[float, float]
    """Like `origin`, for `parts`."""
    spread: np.ndarray = field(repr=False)
    """(C, P, rows, columns): each part's best response near its anchor, less its spring's cost."""
    bias: np.ndarray = field(repr=False)
    """(C,): the constant of each component."""
    total: np.ndarray = field(repr=False)
    """(C, rows, columns): the score of each window."""


def score_maps(model: Model, scale_range: ScaleRange, sight: Sight) -> list[ScoreMaps]:
    """Score each level whole, and list the levels from the finest to the coarsest."""
    pixels, maps = sight.pixels, model.extractor.patch_maps(sight)
    matcher, geometry, found = Matcher(model), Geometry(*pixels.shape[:2]), []
    with borrowed_scratch() as scratch:
        for step in range(LEVELS_PER_OCTAVE):
            images = ScaledImages(pixels, geometry, step, shared=False)
            features = Features(images, model.extractor, scratch, maps)
            for scale in scale_range.scales(geometry, step):
                everywhere = geometry.cells(scale.roots).grown(*[MAX_ROOT_CELLS + 1] * 2)
                for _, block in score_block(features, scale, everywhere, {matcher: np.inf}):
                    found.append(_copied(matcher, block, scale))
    return sorted(found, key=lambda maps: -maps.scale)


def _copied(matcher: Matcher, block: ScoredBlock, scale: Scale) -> ScoreMaps:
    model, region = matcher.model, block.valid_region
    if model.grammar and matcher.rules and block.rules:
        windows, reads, zoom = block.rules.windows, block.rules.reads, 1
        root, parts, spread, total = _of_rules(matcher.rules.rules, block.rules)
        bias = model.grammar.bias[:, scale.bias].copy()
    else:
        windows, reads, zoom = region.windows, region.part_reads, 2
        root, parts, spread, total = _of_stars(matcher, block)
        bias = np.array([component.bias[scale.bias] for component in model.components])

    def origin(cells: Rect, cell_size: float) -> tuple[float, float]:
        x, y, _, _ = cells_to_pixels(np.array([cells.left, cells.top]), np.zeros(2), cell_size)
        return float(x), float(y)

    return ScoreMaps(
        label=model.label,
        scale=CELL / block.cell_size,
        origin=origin(windows, block.cell_size),
        root=root,
        parts=parts,
        parts_origin=origin(reads, block.cell_size / zoom),
        spread=spread,
        bias=bias,
        total=total,
    )


def _of_stars(matcher: Matcher, block: ScoredBlock) -> tuple[np.ndarray, ...]:
    """Give the `root`, `parts`, `spread` and `total` of a mixture of stars."""
    region, space = block.valid_region, block.space
    count, part_count = len(matcher.model.components), matcher.model.part_count
    root, total = np.full((2, count, *region.windows.shape), -np.inf, np.float32)
    spread = np.full((count, part_count, *region.windows.shape), -np.inf, np.float32)
    for index, slices, windows in _valid(region.limits, region.windows):
        pieces = space.roots.values, space.roots.extent, matcher.roots.offsets
        parts = space.spread, region.spread, matcher.parts.offsets
        root[index, *slices] = sum(_read(*pieces, index, windows))
        for part, values in enumerate(_read(*parts, index, windows)):
            spread[index, part, *slices] = values
        total[index, *slices] = space.scores[index, *slices]

    responses = np.empty((count, 0, 0, 0), np.float32)
    if part_count:
        values = space.parts.values[:, *region.part_reads.within(space.parts.extent).slices]
        planes = _one_by_one(values)[: count * part_count]
        responses = planes.reshape(count, part_count, *region.part_reads.shape)
    return root, responses, spread, total


def _of_rules(rules: Rules, maps: RuleMaps) -> tuple[np.ndarray, ...]:
    """Give the same four maps for a grammar."""
    count, slots, _ = rules.offsets.shape
    total = np.full((count, *maps.windows.shape), -np.inf, np.float32)
    terms = np.full((count, slots, *maps.windows.shape), -np.inf, np.float32)
    for rule, slices, windows in _valid(maps.limits, maps.windows):
        own = rules.offsets[rule]
        terms[rule, :, *slices] = 0
        terms[rule, own[:, 0] == rule, *slices] = list(
            _read(maps.spread, maps.anchors, own, rule, windows)
        )
        total[rule, *slices] = maps.scores[rule, *slices]
    choices = _one_by_one(maps.choices).reshape(*rules.components.shape, *maps.reads.shape)
    best = choices[:, 1:slots].max(axis=0)
    return terms[:, 0], np.broadcast_to(best, (count, *best.shape)), terms[:, 1:], total


def _valid(limits: np.ndarray, windows: Rect) -> Iterator[tuple[int, tuple[slice, slice], Rect]]:
    """Yield each component that has windows, with their slices of a map and their positions."""
    for index, own in enumerate(map(Rect._make, limits.tolist())):
        if own.area:
            yield index, own.slices, own.within(Rect(-windows.top, 0, -windows.left, 0))


def _one_by_one(planes: np.ndarray) -> np.ndarray:
    """Copy (planes, rows, columns, LANES) into (maps, rows, columns)."""
    return np.concatenate(np.moveaxis(planes, 3, 1))


def _read(
    maps: np.ndarray, extent: Rect, offsets: np.ndarray, component: int, windows: Rect
) -> Iterator[np.ndarray]:
    """Yield what each of a component's filters contributes to these windows."""
    for index, (owner, x, y) in enumerate(offsets.tolist()):
        if owner == component:
            plane, lane = divmod(index, maps.shape[-1])
            corner = Rect(extent.top - y, 0, extent.left - x, 0)
            yield maps[plane, *windows.within(corner).slices, lane]
