"""Latent positives: the best-scoring placement of the model on each labelled box."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dpm.detection.exact.matcher import Matcher
from dpm.detection.exact.search import score_block
from dpm.detection.matches import Matches, Regions, regions_of
from dpm.detection.postprocessing import regression_inputs
from dpm.detection.scales import Scale, ScaleRange, SizeRange
from dpm.features.geometry import CELL, Geometry, Level, pixels_to_cells
from dpm.features.patch_maps import PatchMaps
from dpm.features.pyramid import Features, at_own_size
from dpm.features.scaled import ScaledImages
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch, borrowed_scratch
from dpm.model.star import Model
from dpm.structures.boxes import areas, clipped, sizes
from dpm.training.images import TrainingImage
from dpm.training.initialisation.design import MATCH_OVERLAP, Design
from dpm.training.mining.augmentation import alteration, relit
from dpm.training.mining.overlaps import overlaps
from dpm.training.svm.cache import Examples
from dpm.training.svm.encoding import Encoding

LEAST_OVERLAP = 0.55
"""A box that no window matches well makes do with its best ones, down to this."""
_SLACK = 0.04
# A window around a box that fills the picture is not clipped, or any large one would do.
_FILLS_IMAGE = 0.7
# A clipped window may be this much larger than the box that it stands for.
_MOST_TRUNCATED = 2.5
# A copy is made to be searched at one scale: in the finest octave, or in the one after it.
_COPY_SCALES = (
    Scale(Level(0, 0, CELL), Level(0, 0, CELL // 2), bias=0),
    Scale(Level(0, 1, CELL), Level(0, 0, CELL), bias=1),
)
# This share of a large object's copies is shrunk to the finest octave, whose parts differ.
_SHRUNK = 0.5


class PositiveSearch(NamedTuple):
    """What it takes to place one class's model on its boxes."""

    matcher: Matcher
    encoding: Encoding
    design: Design
    own_shape_only: bool
    """Whether a box may use only the root of its own aspect ratio."""
    copies: int = 0
    """How many altered copies of each object are placed too."""


class Positive(NamedTuple):
    """A placement of the model on an object."""

    score: float
    example: Examples
    match: Matches
    scale: Scale
    regression_input: np.ndarray
    """(2P + 3,): where the filters lie, from which box regression predicts."""
    regression_target: np.ndarray
    """(4,): the shifts of the window's sides that it should predict."""


class _Candidates(NamedTuple):
    """The windows that may stand for a box at one scale."""

    scale: Scale
    block: Rect
    allowed: np.ndarray
    """(components, rows, columns) bool over `block`."""


def latent_positives(
    searches: Mapping[str, PositiveSearch], steps: Sequence[int], seed: int, image: TrainingImage
) -> dict[tuple[str, int], list[Positive]]:
    """Place each box at some steps of the pyramid, then its copies. Keys are class and index."""
    pixels = image.read()
    geometry = Geometry(*pixels.shape[:2])
    objects = {label: image.positive_regions(label) for label in searches}
    regions = {
        (label, index): own.take([index])
        for label, own in objects.items()
        for index in range(len(own.boxes))
    }
    work = [
        (key, candidates)
        for key, region in regions.items()
        for candidates in _candidates(
            searches[key[0]], region, geometry, _scales(searches[key[0]], region, geometry, steps)
        )
    ]
    best: dict[tuple[str, int], Positive] = {}
    extractor = next(iter(searches.values())).matcher.extractor
    with borrowed_scratch() as scratch:
        for step in sorted({candidates.scale.roots.step for _, candidates in work}):
            images = ScaledImages(pixels, geometry, step, shared=False)
            features = Features(images, extractor, scratch, image.maps)
            for key, candidates in work:
                if candidates.scale.roots.step == step:
                    to_beat = best[key].score if key in best else -np.inf
                    if found := _place(
                        searches[key[0]], features, regions[key].boxes[0], candidates, to_beat
                    ):
                        best[key] = found
        return {
            key: [
                found,
                *_copies(searches[key[0]], pixels, image.maps, regions[key], found, seed, scratch),
            ]
            for key, found in best.items()
        }


def _copies(
    search: PositiveSearch,
    pixels: np.ndarray,
    maps: PatchMaps | None,
    region: Regions,
    original: Positive,
    seed: int,
    scratch: Scratch,
) -> Iterator[Positive]:
    model, design, [cell_size] = search.matcher.model, search.design, original.match.cell_size
    # The same copies come again in the next round, and so take up their place in the solver.
    rng = np.random.default_rng([seed, *region.boxes[0].round().astype(int).tolist()])
    if not model.rotate:
        region = Regions(region.boxes)
    elif region.corners is None or np.isnan(region.corners).any():
        region = original.match.regions(model)
    for _ in range(search.copies):
        octave = int(original.scale.bias and rng.random() > _SHRUNK)
        warp, moved = alteration(pixels.shape[1::-1], region, cell_size, octave, design, rng)
        patch, moved_maps = warp.of(pixels, maps)
        features = at_own_size(relit(patch, rng), model.extractor, scratch, moved_maps)
        for candidates in _candidates(search, moved, features.geometry, [_COPY_SCALES[octave]]):
            if found := _place(search, features, moved.boxes[0], candidates, -np.inf):
                yield found._replace(example=found.example._replace(box=original.example.box))


def _scales(
    search: PositiveSearch, region: Regions, geometry: Geometry, steps: Sequence[int]
) -> Iterator[Scale]:
    """Yield the scales at which some window is about as large as the object."""
    model, area = search.matcher.model, float(areas(region.boxes[0]))
    windows = _window_extents(model).prod(axis=1)
    most = _MOST_TRUNCATED if _touches_edge(region.boxes[0], geometry) else 1 / LEAST_OVERLAP
    scale_range = ScaleRange.of(model, SizeRange())
    for step in steps:
        for scale in scale_range.scales(geometry, step):
            ratios = windows * geometry.cell_size(scale.roots) ** 2 / area
            if ratios.max() >= LEAST_OVERLAP and ratios.min() <= most:
                yield scale


def _touches_edge(box: np.ndarray, geometry: Geometry) -> bool:
    reach = np.tile(sizes(box), 2) * [-0.2, -0.2, 0.2, 0.2]
    return (clipped(box + reach, geometry.width, geometry.height) != box + reach).any()


def _window_extents(model: Model) -> np.ndarray:
    """Give the (components, 2) columns and rows of the upright box that each component finds."""
    count = len(model.components)
    return sizes(regions_of(model, np.arange(count), np.zeros((count, 2)), 1.0).boxes)


def _candidates(
    search: PositiveSearch, region: Regions, geometry: Geometry, scales: Iterable[Scale]
) -> Iterator[_Candidates]:
    model, [box], size = search.matcher.model, region.boxes, (geometry.width, geometry.height)
    roots, extents = model.root_extents, _window_extents(model)
    usable = np.arange(len(roots))
    if search.own_shape_only:
        usable = usable[usable // search.encoding.twins == search.design.group(box[None])]
    clip = areas(box) < _FILLS_IMAGE * size[0] * size[1]
    options = []
    for scale in scales:
        cell = geometry.cell_size(scale.roots)
        # Any window that overlaps enough lies within a quarter of its size of covering the box.
        start, stop = pixels_to_cells(box.reshape(2, 2), cell)
        spans = np.concatenate([start - (roots - extents) / 2, stop - (roots + extents) / 2])
        left, top = np.floor(spans.min(axis=0) - extents.max(axis=0) / 4).astype(int).tolist()
        right, bottom = np.ceil(spans.max(axis=0) + extents.max(axis=0) / 4).astype(int).tolist()
        values = np.zeros((len(roots), bottom - top, right - left))
        which, y, x = np.indices((len(usable), *values.shape[1:])).reshape(3, -1)
        component, places = usable[which], np.column_stack([x + left, y + top])
        if model.rotate:  # Only a root whose centre is near the box's is worth the geometry.
            near = (abs(places + roots[component] / 2 - (start + stop) / 2) < 1.6).all(axis=1)
            component, y, x, places = component[near], y[near], x[near], places[near]
        windows, corners = regions_of(model, component, places, cell)
        windows = clipped(windows, *size) if clip else windows
        values[component, y, x] = overlaps(Regions(windows, corners), region)[:, 0]
        options.append((scale, top, left, values))

    most = max((values.max() for *_, values in options), default=0)
    least = min(max(most - _SLACK, LEAST_OVERLAP), MATCH_OVERLAP)
    for scale, top, left, values in options:
        _, ys, xs = np.nonzero(allowed := values >= least)
        if len(ys):
            inner = Rect(int(ys.min()), int(ys.max()) + 1, int(xs.min()), int(xs.max()) + 1)
            yield _Candidates(
                scale, inner.within(Rect(-top, 0, -left, 0)), allowed[:, *inner.slices]
            )


def _place(
    search: PositiveSearch,
    features: Features,
    box: np.ndarray,
    candidates: _Candidates,
    to_beat: float,
) -> Positive | None:
    matcher, scale = search.matcher, candidates.scale
    for _, block in score_block(features, scale, candidates.block, {matcher: np.inf}):
        region = block.valid_region
        component, y, x = np.nonzero(candidates.allowed)
        top, _, left, _ = candidates.block.within(region.windows)
        y, x, limits = y + top, x + left, region.limits[component].T
        scored = (limits[0] <= y) & (y < limits[1]) & (limits[2] <= x) & (x < limits[3])
        scores = block.space.scores[component[scored], y[scored], x[scored]]
        if scores.max(initial=-np.inf) > to_beat:
            top, _, left, _ = region.windows
            roots = np.column_stack([component, x + left, y + top])[scored]
            match = matcher.trace(block, roots[[scores.argmax()]], scores.max(keepdims=True))
            example = search.encoding.examples(match, features, scale, box[None])
            geometry = features.geometry
            window = clipped(match.windows(matcher.model), geometry.width, geometry.height)
            inputs, unit = regression_inputs(matcher.model, match, window)
            return Positive(
                match.score[0], example, match, scale, inputs[0], ((box - window) / unit)[0]
            )
    return None
