"""Choosing a model's shape from the boxes alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dpm.features.geometry import CELL
from dpm.model.rotation import Outline
from dpm.model.star import PART_SIZE
from dpm.structures.boxes import areas, intersection, sizes
from dpm.structures.oriented_boxes import centres_sizes_angles
from dpm.training.settings import Settings

ROOT_AREAS = (3000, 5000)
"""The range of a root's area in pixels, as in voc-release5."""
MOST_UPSAMPLING = 4
MATCH_OVERLAP = 0.7
"""The intersection over union at which a window stands for a box."""
ELONGATED = 1.15
"""A box is tall or wide if one side is over this many times as long as the other."""
COST = 0.014
# With fewer images there are fewer errors to pay for, so each must cost more.
_MANY_IMAGES, _HIGHEST_COST = 1000, 0.08
# Enlarging costs four times the time, so it waits until this share of the boxes is too small.
_TOO_SMALL = 0.25
BOXES_FOR_COMPONENTS = (60, 180)
"""The boxes needed for a second and for a third component."""
_MOST_PARTS = 8
# Fewer boxes than this cannot teach much detail, so they get a root of the least area.
_FEW_BOXES = 30
# A root matches boxes whose aspect ratio is within this factor of its own.
_ASPECT_REACH = 1.5
# Boxes beyond that get a root of their own if they are this share of all, and this many.
_OUTLIER_SHARE, _FEWEST_OUTLIERS = 0.04, 5
# A model that rotates has many components, so it makes do with smaller roots before it enlarges.
_TURNED_ROOT_AREAS = (1700, 4000)
# Objects that are seen from above hardly cover each other.
_TURNED_OVERLAP = 0.35
_LONGEST_ROOT = 24


class FirstAngles(NamedTuple):
    """What a model that rotates starts from."""

    corners: dict[int, np.ndarray]
    """The (n, 4, 2) oriented boxes of the positives in some images, all facing one way."""
    roundness: float
    """The roundness of the outline. It is 0 if the labels are oriented boxes."""


@dataclass(frozen=True)
class Design:
    """The shape of one class's model."""

    roots: tuple[tuple[int, int], ...]
    """The rows and columns of each root, mirror images aside."""
    aspect_cuts: tuple[float, ...]
    """The ratios of height to width that separate one root's boxes from the next one's."""
    parts: int
    upsample: int
    overlap: float
    cost: float
    """The SVM's cost of a misjudged positive."""
    mirror: bool
    """Whether the object's mirror image is the object too."""
    angles: FirstAngles | None
    any_way: bool
    """Whether the object lies at any angle, although the model does not rotate."""
    elastic: bool
    """Whether its altered copies are stretched much further than usual."""

    @property
    def outline(self) -> Outline | None:
        """The first outline of a model that rotates, which is that of its root."""
        return Outline(*self.roots[0][::-1], self.angles.roundness) if self.angles else None

    def group(self, boxes: np.ndarray) -> np.ndarray:
        """Give the index of the root that each box belongs to by its shape."""
        return np.searchsorted(self.aspect_cuts, _aspects(boxes), side="right")


def design(
    boxes_by_image: list[np.ndarray],
    weights: np.ndarray,
    settings: Settings,
    mirror: bool = True,
    angles: FirstAngles | None = None,
    any_way: bool = False,
) -> Design:
    """Choose the shape. `weights` says how much each image counts, since some are near copies.

    A model that rotates takes its one shape from the guessed `angles`, and not from the boxes.
    """
    boxes = np.concatenate(boxes_by_image)
    distinct = np.dot(list(map(len, boxes_by_image)), weights)
    limits = _TURNED_ROOT_AREAS if angles else ROOT_AREAS
    if angles:
        extents = centres_sizes_angles(np.concatenate(list(angles.corners.values())))[1]
        boxes = np.hstack([np.zeros_like(extents), extents])
        overlap = _TURNED_OVERLAP if settings.overlap is None else settings.overlap
        settings = replace(settings, components=1, overlap=overlap)
    upsample = settings.upsample or _upsampling(boxes, limits[0])
    if distinct < _FEW_BOXES:
        limits = limits[0], min(limits[1], ROOT_AREAS[0])
    count = settings.components or 1 + int(np.searchsorted(BOXES_FOR_COMPONENTS, distinct))
    # A network knows an object however it is stretched, so copies can stand in for other shapes.
    elastic = settings.features != "hog" and count == 1 and not settings.components
    count += elastic
    aspects = _aspects(boxes)
    # Boxes of one fixed shape leave fewer distinct cuts, and so fewer components.
    cuts = np.unique(np.quantile(aspects, np.arange(count) / count, method="higher"))[1:]
    if not settings.components:
        cuts = _with_outliers(_by_angle(aspects) if any_way else cuts, aspects)
    group = np.searchsorted(cuts, aspects, side="right")
    roots = [
        _root(boxes[group == g] * upsample, settings.root_cells, limits)
        for g in range(len(cuts) + 1)
    ]
    # More parts than fit side by side, one and a half times over, only repeat each other.
    room = round(1.5 * min(4 * rows * columns for rows, columns in roots) / PART_SIZE**2) + 1
    return Design(
        roots=tuple(roots),
        aspect_cuts=tuple(cuts.tolist()),
        parts=min(room, _MOST_PARTS) if settings.parts is None else settings.parts,
        upsample=upsample,
        overlap=_overlap(boxes_by_image) if settings.overlap is None else settings.overlap,
        cost=settings.c or _cost(weights.sum()),
        mirror=mirror,
        angles=angles,
        any_way=any_way,
        elastic=elastic,
    )


def _by_angle(aspects: np.ndarray) -> np.ndarray:
    """Separate the lying, slanted and standing objects, whose boxes are wide, square and tall."""
    cuts = np.array([1 / ELONGATED, ELONGATED])
    return cuts if np.histogram(aspects, cuts)[0].sum() >= 2 else np.ones(1)


def _with_outliers(cuts: np.ndarray, aspects: np.ndarray) -> np.ndarray:
    """Add a root for the widest boxes, and one for the tallest, if many fit no other root."""
    group = np.searchsorted(cuts, aspects, side="right")
    wide = np.median(aspects[group == 0]) / _ASPECT_REACH
    tall = np.median(aspects[group == len(cuts)]) * _ASPECT_REACH
    enough = max(_OUTLIER_SHARE * len(aspects), _FEWEST_OUTLIERS)
    wanted = [np.sum(aspects < wide) >= enough, np.sum(aspects >= tall) >= enough]
    return np.sort(np.append(cuts, np.compress(wanted, [wide, tall])))


def _aspects(boxes: np.ndarray) -> np.ndarray:
    width, height = sizes(boxes).T
    return height / width


def _cost(images: float) -> float:
    return round(min(COST * max(_MANY_IMAGES / images, 1) ** 0.5, _HIGHEST_COST), 4)


def _upsampling(boxes: np.ndarray, least_area: float) -> int:
    small, factor = np.quantile(areas(boxes), _TOO_SMALL), 1
    while factor < MOST_UPSAMPLING and small * factor**2 < MATCH_OVERLAP * least_area:
        factor *= 2
    return factor


def _root(boxes: np.ndarray, cells: int | None, limits: tuple[int, int]) -> tuple[int, int]:
    """Give the typical shape, at an area that all but the smallest fifth of the boxes can fill."""
    area = cells or np.clip(np.quantile(areas(boxes), 0.2), *limits) / CELL**2
    aspect = np.median(_aspects(boxes))
    sides = np.sqrt([area * aspect, area / aspect]).round()
    rows, columns = np.clip(sides, PART_SIZE // 2, _LONGEST_ROOT).astype(int).tolist()
    return rows, columns


def _overlap(boxes_by_image: list[np.ndarray]) -> float:
    """Give an overlap at which suppression spares four in five of the labelled objects."""
    covered = []
    for boxes in boxes_by_image:
        for at, box in enumerate(boxes):
            shared = intersection(box, boxes)
            shared[at] = 0
            covered.append(shared.max() / areas(box))
    return round(float(np.clip(np.quantile(covered, 0.8), 0.5, 0.75)), 2)
