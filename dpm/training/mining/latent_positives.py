"""Latent positives: the best-scoring placement of the model on each labelled box."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dpm.detection.exact.matcher import Matcher
from dpm.detection.exact.search import score_block
from dpm.detection.postprocessing import regression_inputs
from dpm.detection.scales import Scale, ScaleRange, SizeRange
from dpm.features.geometry import Geometry, cells_to_pixels, pixels_to_cells
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import borrowed_scratch
from dpm.structures.boxes import areas, clipped, iou
from dpm.training.images import TrainingImage
from dpm.training.initialisation.design import MATCH_OVERLAP, Design
from dpm.training.svm.cache import Examples
from dpm.training.svm.encoding import Encoding

LEAST_OVERLAP = 0.55
"""A box that no window matches well makes do with its best ones, down to this."""
_SLACK = 0.04
# A window around a box that fills the picture is not clipped, or any large one would do.
_FILLS_IMAGE = 0.7
# A clipped window may be this much larger than the box that it stands for.
_MOST_TRUNCATED = 2.5


class PositiveSearch(NamedTuple):
    """What it takes to place one class's model."""

    matcher: Matcher
    encoding: Encoding
    design: Design
    own_shape_only: bool
    """Whether a box may use only the root of its own aspect ratio."""


class Positive(NamedTuple):
    score: float
    example: Examples
    regression_input: np.ndarray
    """(2P + 3,): what box prediction sees."""
    regression_target: np.ndarray
    """(4,): what it should answer."""


class _Target(NamedTuple):
    """The windows that may stand for a box at one scale."""

    label: str
    number: int
    box: np.ndarray
    scale: Scale
    block: Rect
    overlaps: np.ndarray
    """(components, rows, columns) over `block`: the IoU with the box, or 0 if it is too low."""


def latent_positives(
    searches: Mapping[str, PositiveSearch], steps: Sequence[int], image: TrainingImage
) -> dict[tuple[str, int], Positive]:
    """The placement of each box that has one, by class and index, over some pyramid steps."""
    pixels = image.read()
    geometry = Geometry(*pixels.shape[:2])
    targets = [
        target
        for label, search in searches.items()
        for index, box in enumerate(image.positives(label))
        for target in _targets(search, index, box, geometry, steps)
    ]
    best: dict[tuple[str, int], Positive] = {}
    with borrowed_scratch() as scratch:
        for step in sorted({target.scale.roots.step for target in targets}):
            images = ScaledImages(pixels, geometry, step, shared=False)
            features = Features(images, searches[targets[0].label].matcher.extractor, scratch)
            for target in targets:
                if target.scale.roots.step == step:
                    to_beat = best[target[:2]].score if target[:2] in best else -np.inf
                    if found := _place(searches[target.label], features, target, to_beat):
                        best[target[:2]] = found
    return best


def _targets(
    search: PositiveSearch, index: int, box: np.ndarray, geometry: Geometry, steps: Sequence[int]
) -> Iterator[_Target]:
    model = search.matcher.model
    extents = model.root_extents
    usable = np.ones(len(extents), bool)
    if search.own_shape_only:
        usable = np.arange(len(extents)) // search.encoding.twins == search.design.group(box[None])
    size = geometry.width, geometry.height
    clip = areas(box) < _FILLS_IMAGE * size[0] * size[1]
    side = float(areas(box)) ** 0.5
    scale_range = ScaleRange.of(model, SizeRange(None, side * _MOST_TRUNCATED**0.5))
    options = []
    for scale in (scale for step in steps for scale in scale_range.scales(geometry, step)):
        cell = geometry.cell_size(scale.roots)
        if extents.prod(axis=1).max() * cell**2 < LEAST_OVERLAP * side**2:
            continue
        # Any window that overlaps enough lies within a quarter of its size of covering the box.
        flush = np.array([pixels_to_cells(box[:2], cell), pixels_to_cells(box[2:], cell)])
        spans = np.concatenate([flush[:1], flush[1] - extents])
        left, top = np.floor(spans.min(axis=0) - extents.max(axis=0) / 4).astype(int).tolist()
        right, bottom = np.ceil(spans.max(axis=0) + extents.max(axis=0) / 4).astype(int).tolist()
        corners = np.stack(np.meshgrid(range(left, right), range(top, bottom)), axis=2)
        corners, shapes = np.broadcast_arrays(corners, extents[:, None, None])
        windows = cells_to_pixels(corners, shapes, cell)
        overlaps = iou(clipped(windows, *size) if clip else windows, box) * usable[:, None, None]
        options.append((scale, top, left, overlaps))

    most = max((overlaps.max() for *_, overlaps in options), default=0)
    least = np.clip(most - _SLACK, LEAST_OVERLAP, MATCH_OVERLAP)
    for scale, top, left, overlaps in options:
        _, ys, xs = np.nonzero(overlaps >= least)
        if len(ys):
            inner = Rect(int(ys.min()), int(ys.max()) + 1, int(xs.min()), int(xs.max()) + 1)
            block = inner.within(Rect(-top, 0, -left, 0))
            allowed = overlaps[:, *inner.slices]
            yield _Target(model.label, index, box, scale, block, allowed * (allowed >= least))


def _place(
    search: PositiveSearch, features: Features, target: _Target, to_beat: float
) -> Positive | None:
    matcher, scale = search.matcher, target.scale
    for _, block in score_block(features, scale, target.block, {matcher: np.inf}):
        component, y, x = np.nonzero(target.overlaps)
        top, _, left, _ = target.block.within(block.valid_region.windows)
        y, x, limits = y + top, x + left, block.valid_region.limits[component].T
        scored = (limits[0] <= y) & (y < limits[1]) & (limits[2] <= x) & (x < limits[3])
        scores = block.space.scores[component[scored], y[scored], x[scored]]
        if scores.max(initial=-np.inf) > to_beat:
            top, _, left, _ = block.valid_region.windows
            roots = np.column_stack([component, x + left, y + top])[scored]
            match = matcher.trace(block, roots[[scores.argmax()]], scores.max(keepdims=True))
            example = search.encoding.examples(match, features, scale, target.box[None])
            geometry = features.geometry
            window = clipped(match.windows(matcher.model), geometry.width, geometry.height)
            inputs, unit = regression_inputs(matcher.model, match, window)
            return Positive(match.score[0], example, inputs[0], ((target.box - window) / unit)[0])
    return None
