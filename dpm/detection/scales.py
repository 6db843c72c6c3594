"""Which levels of a pyramid a model searches."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from dpm.errors import DpmError
from dpm.features.geometry import CELL, STEP_RATIO, Geometry, Level
from dpm.model.star import MAX_UPSAMPLE, Model


class Scale(NamedTuple):
    """One size of object: where its root and its parts are scored, and which bias it gets."""

    roots: Level
    parts: Level
    bias: int


@dataclass(frozen=True)
class SizeRange:
    """The sizes of object to search for, as the square root of the area in pixels."""

    smallest: float | None = None
    """None leaves it to the model."""
    largest: float | None = None

    def __post_init__(self) -> None:
        for size in (self.smallest, self.largest):
            if size is not None and not 0 < size < math.inf:
                raise DpmError(f"an object's size must be a positive number of pixels, not {size}")
        if self.smallest and self.largest and self.smallest > self.largest:
            raise DpmError(
                f"the minimum size, {self.smallest}, is above the maximum, {self.largest}"
            )


def window_sizes(model: Model) -> tuple[float, float]:
    """The square roots of the smallest and largest root's area, in cells."""
    areas = [columns * rows for columns, rows in model.root_extents.tolist()]
    return math.sqrt(min(areas)), math.sqrt(max(areas))


def finest_octave(model: Model, sizes: SizeRange) -> int:
    """The finest octave to search: where roots have cells of CELL · 2**octave image pixels."""
    own = -int(math.log2(model.upsample)) - model.extra_octave
    if sizes.smallest is None:
        return own
    window = window_sizes(model)[0] * CELL
    if sizes.smallest * MAX_UPSAMPLE < window:
        least = math.ceil(window / MAX_UPSAMPLE)
        raise DpmError(f"the {model.label!r} model finds nothing smaller than {least} pixels")
    return min(own, math.floor(math.log2(sizes.smallest / window)))


def scales(model: Model, geometry: Geometry, step: int, sizes: SizeRange) -> list[Scale]:
    """The model's scales at one step of the pyramid, finest first.

    As in voc-release5, parts read the next finer octave, and the finest octave's parts read
    the same image with smaller cells.
    """
    first_image = -int(math.log2(model.upsample))
    smallest, largest = window_sizes(model)
    half_step = STEP_RATIO**0.5
    found = []
    for octave in range(finest_octave(model, sizes), geometry.octaves(step)):
        if octave > first_image:
            roots, parts = Level(step, octave, CELL), Level(step, octave - 1, CELL)
        else:
            halved = model.extra_octave and octave < first_image
            roots = Level(step, octave + halved, CELL >> halved)
            parts = roots._replace(cell=roots.cell // 2)
        cell = geometry.cell_size(roots)
        too_small = largest * cell * half_step < (sizes.smallest or 0)
        too_large = smallest * cell / half_step > (sizes.largest or math.inf)
        if geometry.cells(roots).area and not (too_small or too_large):
            found.append(Scale(roots, parts, int(octave > first_image - model.extra_octave)))
    return found
