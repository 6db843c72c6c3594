"""Altered copies of a training object, which teach a model from few labels what may vary."""

import numpy as np

from dpm.detection.matches import Regions
from dpm.features.geometry import CELL
from dpm.features.warp import Warp
from dpm.model.rotation import turned_points, upright_sizes
from dpm.structures.boxes import around, centres, sizes
from dpm.structures.oriented_boxes import clockwise
from dpm.training.initialisation.design import Design

TURN = 15.0
"""The largest turn of an upright object's copy, in degrees."""
ZOOM, STRETCH, ELASTIC_STRETCH = 0.12, 0.12, 0.4
"""The largest changes of size and of aspect ratio, as natural logarithms."""
GAMMA, TINT = 0.3, 0.08
"""The largest changes of the lighting, for all colours and for each, as natural logarithms."""
# A window, its parts' displacements and their features reach this many cells beyond a box.
_SURROUNDINGS = 3.5
# A box this much longer than wide lies along its object, whose corners are taken to be this round.
_SLIM, _ROUNDNESS = 1.25, 0.35


def alteration(
    image_size: tuple[int, ...],
    region: Regions,
    cell_size: float,
    octave: int,
    design: Design,
    rng: np.random.Generator,
) -> tuple[Warp, Regions]:
    """Shift, scale and turn one object, whose root has cells of `cell_size` pixels.

    The result is the warp to a small picture, and the object's place in that. There the cells have
    CELL · 2**octave pixels. An oriented object is turned by any angle, and may be mirrored.
    So is every second copy of a class that lies any way.
    """
    cell, [box] = CELL << octave, region.boxes
    zoom, stretch, turn = rng.uniform(-1, 1, 3)
    stretch *= ELASTIC_STRETCH if design.elastic else STRETCH
    scaling = cell / cell_size * np.exp(ZOOM * zoom + np.array([stretch, -stretch]) / 2)
    margins = (_SURROUNDINGS + rng.random((2, 2))) * cell * [[-1], [1]]
    if region.corners is None:
        extent, degrees = scaling * sizes(box), 0.0
        if design.any_way and rng.random() < 0.5:
            # A squarish box may hold a slanted object, whose box at another slant is unknown.
            slim = extent.max() > _SLIM * extent.min()
            degrees = rng.uniform(-180, 180) if slim else 90.0 * rng.integers(1, 4)
            extent = upright_sizes(extent, np.array(degrees), _ROUNDNESS)
        matrix = turned_points(np.diag(scaling), degrees or TURN * turn).T
        centre, corners = matrix @ centres(box), None
        place = centre + extent / [[-2], [2]]
        # An object that the picture's edge cuts off stays cut off.
        edges = centre + scaling * (np.array([[0, 0], image_size]) - centres(box))
        low, high = place + margins if degrees else np.clip(place + margins, *edges)
    else:
        scaling[0] *= -1 if design.mirror and rng.random() < 0.5 else 1
        matrix = turned_points(np.diag(scaling), 180 * turn).T
        corners = clockwise(region.corners @ matrix.T)
        place = around(corners).reshape(2, 2)
        low, high = place + margins
    warp = Warp(np.linalg.inv(matrix), low, np.maximum(high - low, 4 * cell).round())
    moved = Regions((place - low).reshape(1, 4), None if corners is None else corners - low)
    return warp, moved


def relit(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gammas = np.exp(rng.uniform(-GAMMA, GAMMA) + rng.uniform(-TINT, TINT, 3))
    tables = np.rint(255 * np.linspace(0, 1, 256) ** gammas[:, None]).astype(np.uint8)
    return np.stack([table.take(pixels[..., at]) for at, table in enumerate(tables)], axis=-1)
