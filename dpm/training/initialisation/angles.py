"""A first guess at each object's angle and outline, for a model that rotates.

The objects are turned until they look as alike as they can (congealing). An upright box leaves
its object's angle free. An oriented box leaves only the choice of the side that is its top.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from dpm.features.extractor import HOG
from dpm.features.geometry import CELL, Level
from dpm.features.pyramid import at_own_size
from dpm.features.warp import straightening, warp
from dpm.kernels.scratch import borrowed_scratch
from dpm.model.rotation import Outline, upright_sizes
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import centres, sizes
from dpm.structures.oriented_boxes import centres_sizes_angles, corners_of
from dpm.training.images import TrainingImage
from dpm.training.initialisation.design import FirstAngles

_USUAL_ROUNDNESS = 0.5
_TURNS = np.arange(0, 360, 10)
_CELLS = 8
_RESTARTS, _PASSES = 12, 12
# An oriented box that is this much longer than wide is laid with its long side across.
_OBLONG = 1.25
_MOST_OBJECTS = 400


def first_angles(
    images: Sequence[TrainingImage], label: str, workers: Workers, rng: np.random.Generator
) -> FirstAngles:
    """Guess the (n, 4, 2) oriented boxes of the positives in some images, all facing one way."""
    order = rng.permutation(len(images))
    counts = np.array([len(images[index].positives(label)) for index in order])
    chosen = order[(counts > 0) & (np.cumsum(counts) - counts < _MOST_OBJECTS)].tolist()
    described = workers.map(partial(_at_every_angle, label), (images[index] for index in chosen))
    boxes, corners, features = map(np.concatenate, zip(*described, strict=True))
    _, own_sizes, own_angles = centres_sizes_angles(corners)
    labelled = ~np.isnan(own_angles)

    allowed = np.ones(features.shape[:2], bool)
    across = np.where(_TURNS % 180 == 0, *own_sizes.T[:, :, None])
    allowed[labelled] = ((_TURNS % 90 == 0) & (across * _OBLONG >= own_sizes.max(1)[:, None]))[
        labelled
    ]
    turns = _TURNS[_congealed(features, allowed, rng)]

    guessed = np.empty_like(corners)
    for at in np.flatnonzero(labelled):
        guessed[at] = np.roll(corners[at], -turns[at] // 90, axis=0)
    if (free := ~labelled).any():
        guessed[free] = _fitted_to_boxes(boxes[free], turns[free], labelled.any())
    ends = np.cumsum([len(images[index].positives(label)) for index in chosen])
    by_image = dict(zip(chosen, np.split(guessed, ends[:-1]), strict=True))
    return FirstAngles(by_image, 0.0 if labelled.mean() > 0.5 else _USUAL_ROUNDNESS)


def refitted_outline(outline: Outline, extents: np.ndarray, angles: np.ndarray) -> Outline:
    """Fit the outline's size and roundness to the (n, 2) upright boxes of placed objects.

    The boxes' widths and heights are in cells, and the objects' angles in degrees.
    """

    def errors(guess: np.ndarray) -> np.ndarray:
        predicted = upright_sizes(guess[0] * np.array(outline[:2]), angles, guess[1])
        # Objects that all have one angle say nothing of roundness, which then stays as usual.
        return np.append(np.log(predicted / extents), guess[1] - _USUAL_ROUNDNESS)

    zoom, roundness = least_squares(errors, [1, outline.roundness], bounds=([0.8, 0], [1.25, 1])).x
    return Outline(zoom * outline.width, zoom * outline.height, roundness)


def _at_every_angle(label: str, image: TrainingImage) -> tuple[np.ndarray, ...]:
    """Give an image's boxes and corners, and the HOG of each object at each of `_TURNS`."""
    pixels, (boxes, corners) = image.read(), image.positive_regions(label)
    corners = np.full((len(boxes), 4, 2), np.nan) if corners is None else corners
    _, own_sizes, angles = centres_sizes_angles(corners)
    # A thin object is as long as its box's diagonal, and a compact one as its longer side.
    sides = np.nan_to_num(own_sizes.max(axis=1)) + np.isnan(angles) * 0.85 * np.hypot(
        *sizes(boxes).T
    )
    disc = np.hypot(*np.indices((_CELLS, _CELLS)) - (_CELLS - 1) / 2) <= _CELLS / 2
    features = np.zeros((len(boxes), len(_TURNS), disc.sum() * HOG.channels), np.float32)
    with borrowed_scratch() as scratch:
        for at, (centre, side, angle) in enumerate(zip(centres(boxes), sides, angles, strict=True)):
            for index, turn in enumerate(_TURNS):
                if np.isnan(angle) or turn % 90 == 0:
                    square = corners_of(centre, np.full(2, side), np.nan_to_num(angle) + turn)
                    patch = warp(pixels, *straightening(square, _CELLS, _CELLS, CELL // 2))
                    cells = at_own_size(patch, HOG, scratch).whole(Level(0, 0, CELL // 2))
                    features[at, index] = (cells - cells.mean(axis=2, keepdims=True))[disc].ravel()
    return boxes, corners, features


def _congealed(features: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Choose one of each object's (objects, turns, length) vectors so that their sum is longest."""
    # What an object shows at every angle says nothing of its angle.
    features = (
        features - features.sum(axis=1, keepdims=True) / features.any(axis=2).sum(1)[:, None, None]
    )
    features /= np.linalg.norm(features, axis=2, keepdims=True) + 1e-6
    rows, penalty = np.arange(len(features)), np.where(allowed, 0, -np.inf)
    best, longest = allowed.argmax(axis=1), 0.0
    for restart, seed in enumerate([None, *rng.permutation(rows)[:_RESTARTS]]):
        chosen = allowed.argmax(axis=1)
        if seed is not None:
            chosen = (features @ features[seed, chosen[seed]] + penalty).argmax(axis=1)
        for _ in range(_PASSES):
            own = features[rows, chosen]
            fits = features @ own.sum(axis=0) - np.einsum("ntd,nd->nt", features, own)
            # Were all to turn at once, they could chase each other for ever.
            chosen = np.where(rng.random(len(rows)) < 0.7, (fits + penalty).argmax(axis=1), chosen)
        # The angles as they stand win unless others are clearly better.
        length = np.linalg.norm(features[rows, chosen].sum(axis=0)) * (1 if restart else 1.02)
        if length > longest:
            best, longest = chosen, length
    return best


def _fitted_to_boxes(boxes: np.ndarray, turns: np.ndarray, keep_axis: bool) -> np.ndarray:
    """Find the axis and the aspect ratio that best explain the shapes of the upright boxes."""
    extents = sizes(boxes)
    # The search starts at the axis that leaves most objects upright, which so wins a tie.
    usual = 0 if keep_axis else -np.angle(np.exp(4j * np.radians(turns)).sum(), deg=True) / 4
    axes = np.zeros(1) if keep_axis else usual + np.append(0, np.arange(-45, 45, 5))
    shapes = np.exp(np.linspace(-1, 1, 41)[:, None] * [1, -1])
    predicted = upright_sizes(shapes[:, None, None], turns + axes[:, None], _USUAL_ROUNDNESS)
    misfit = abs(np.diff(np.log(predicted / extents))).mean(axis=(2, 3))
    misfit += 0.02 * (abs(np.log(shapes[:, :1])) + (axes != axes[0]))
    shape, axis = np.unravel_index(misfit.argmin(), misfit.shape)
    scales = np.sqrt((extents / predicted[shape, axis]).prod(axis=1, keepdims=True))
    return corners_of(centres(boxes), scales * shapes[shape], turns + axes[axis])
