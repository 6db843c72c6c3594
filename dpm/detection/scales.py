"""Which levels of a pyramid a model searches."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from dpm.errors import DpmError
from dpm.features.geometry import CELL, STEP_RATIO, Geometry, Level
from dpm.model.star import MAX_UPSAMPLE, Model

SPARSE_STEPS = (0, 3, 6, 8)
"""A grammar's extra octave would be two thirds of its work, so it gets only these steps."""


class Scale(NamedTuple):
    """One size of object: where its root and its parts are scored, and which bias it gets."""

    roots: Level
    parts: Level
    bias: int


@dataclass(frozen=True)
class SizeRange:
    """The sizes of object to search for, as the square root of the area in pixels."""

    smallest: float | None = None
    """With None, the search starts at the smallest size that the model was trained for."""
    largest: float | None = None

    def __post_init__(self) -> None:
        for size in (self.smallest, self.largest):
            if size is not None and not 0 < size < math.inf:
                raise DpmError(f"an object's size must be a positive number of pixels, not {size}")
        if self.smallest and self.largest and self.smallest > self.largest:
            raise DpmError(
                f"the minimum size, {self.smallest}, is above the maximum, {self.largest}"
            )

    def require_findable(self, label: str, least: float) -> None:
        """Raise if the range starts below `least` pixels, the smallest that a model can see."""
        if self.smallest and self.smallest < math.ceil(least):
            raise DpmError(f"the {label!r} model finds nothing under {math.ceil(least)} pixels")


class ScaleRange(NamedTuple):
    """The pyramid levels at which one model is evaluated."""

    first_image: int
    """The octave of the model's own, perhaps enlarged, image."""
    extra_octave: bool
    finest: int
    """The first octave to search. In octave k, roots have cells of CELL · 2**k image pixels."""
    cell_sizes: tuple[float, float]
    """The least and the most image pixels that a root's cell may span."""
    sparse: bool
    """Whether the extra octave is searched only at the `SPARSE_STEPS`."""

    @classmethod
    def of(cls, model: Model, sizes: SizeRange) -> "ScaleRange":
        areas = [columns * rows for columns, rows in model.window_extents.tolist()]
        shortest, longest = math.sqrt(min(areas)), math.sqrt(max(areas))
        first_image = -int(math.log2(model.upsample))
        finest = first_image - model.extra_octave
        sizes.require_findable(model.label, shortest * CELL / MAX_UPSAMPLE)
        if sizes.smallest:
            finest = min(finest, math.floor(math.log2(sizes.smallest / shortest / CELL)))
        slack = STEP_RATIO**0.5
        cells = (
            (sizes.smallest or 0) / longest / slack,
            (sizes.largest or math.inf) / shortest * slack,
        )
        return cls(first_image, model.extra_octave, finest, cells, bool(model.grammar))

    @lru_cache(maxsize=2048)  # noqa: B019 (the instances are a few numbers, compared by value)
    def scales(self, geometry: Geometry, step: int) -> list[Scale]:
        """List the scales at one step of the pyramid, the finest first.

        As in voc-release5, parts read the next finer octave, and the finest octave's parts read
        the same image with smaller cells.
        """
        found = []
        for octave in range(self.finest, geometry.octaves(step)):
            if octave > self.first_image:
                roots, parts = Level(step, octave, CELL), Level(step, octave - 1, CELL)
            else:
                halved = self.extra_octave and octave < self.first_image
                if halved and self.sparse and step not in SPARSE_STEPS:
                    continue
                roots = Level(step, octave + halved, CELL >> halved)
                parts = roots._replace(cell=roots.cell // 2)
            least, most = self.cell_sizes
            if geometry.cells(roots).area and least <= geometry.cell_size(roots) <= most:
                found.append(
                    Scale(roots, parts, int(octave > self.first_image - self.extra_octave))
                )
        return found
