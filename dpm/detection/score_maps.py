"""The maps that the exact search adds up, copied out of its working memory for study."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dpm.detection.exact.matcher import Matcher, ScoredBlock
from dpm.detection.exact.search import score_block
from dpm.detection.scales import Scale, ScaleRange
from dpm.features.geometry import CELL, LEVELS_PER_OCTAVE, Geometry, cells_to_pixels
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import borrowed_scratch
from dpm.model.star import MAX_ROOT_CELLS, Model


@dataclass(frozen=True, eq=False)
class ScoreMaps:
    """The scores of one model, with C components of P parts, at one level of the pyramid.

    ``total = root + spread.sum(axis=1) + bias[:, None, None]``. The maps are indexed by the
    top-left cell of a filter, and reach into the padding around the image. They are −inf where a
    component has no window.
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


def score_maps(model: Model, scale_range: ScaleRange, pixels: np.ndarray) -> list[ScoreMaps]:
    """Score each level whole, and list the levels from the finest to the coarsest."""
    matcher, geometry, found = Matcher(model), Geometry(*pixels.shape[:2]), []
    with borrowed_scratch() as scratch:
        for step in range(LEVELS_PER_OCTAVE):
            images = ScaledImages(pixels, geometry, step, shared=False)
            features = Features(images, model.extractor, scratch)
            for scale in scale_range.scales(geometry, step):
                everywhere = geometry.cells(scale.roots).grown(*[MAX_ROOT_CELLS + 1] * 2)
                for _, block in score_block(features, scale, everywhere, {matcher: np.inf}):
                    found.append(_copied(matcher, block, scale))
    return sorted(found, key=lambda maps: -maps.scale)


def _copied(matcher: Matcher, block: ScoredBlock, scale: Scale) -> ScoreMaps:
    model, region, space = matcher.model, block.valid_region, block.space
    count, part_count = len(model.components), model.part_count
    root, total = np.full((2, count, *region.windows.shape), -np.inf, np.float32)
    spread = np.full((count, part_count, *region.windows.shape), -np.inf, np.float32)
    for index, limits in enumerate(map(Rect._make, region.limits.tolist())):
        if limits.area:
            windows = limits.within(Rect(-region.windows.top, 0, -region.windows.left, 0))
            pieces = space.roots.values, space.roots.extent, matcher.roots.offsets
            parts = space.spread, region.spread, matcher.parts.offsets
            root[index, *limits.slices] = sum(_read(*pieces, index, windows))
            for part, values in enumerate(_read(*parts, index, windows)):
                spread[index, part, *limits.slices] = values
            total[index, *limits.slices] = space.scores[index, *limits.slices]

    responses = np.empty((count, 0, 0, 0), np.float32)
    if part_count:
        values = space.parts.values[:, *region.part_reads.within(space.parts.extent).slices]
        planes = np.concatenate(np.moveaxis(values, 3, 1))[: count * part_count]
        responses = planes.reshape(count, part_count, *region.part_reads.shape)

    def origin(cells: Rect, cell_size: float) -> tuple[float, float]:
        x, y, _, _ = cells_to_pixels(np.array([cells.left, cells.top]), np.zeros(2), cell_size)
        return float(x), float(y)

    return ScoreMaps(
        label=model.label,
        scale=CELL / block.cell_size,
        origin=origin(region.windows, block.cell_size),
        root=root,
        parts=responses,
        parts_origin=origin(region.part_reads, block.cell_size / 2),
        spread=spread,
        bias=np.array([component.bias[scale.bias] for component in model.components]),
        total=total,
    )


def _read(
    maps: np.ndarray, extent: Rect, offsets: np.ndarray, component: int, windows: Rect
) -> Iterator[np.ndarray]:
    """Yield what each of a component's filters contributes to these windows."""
    for index, (owner, x, y) in enumerate(offsets.tolist()):
        if owner == component:
            plane, lane = divmod(index, maps.shape[-1])
            corner = Rect(extent.top - y, 0, extent.left - x, 0)
            yield maps[plane, *windows.within(corner).slices, lane]
