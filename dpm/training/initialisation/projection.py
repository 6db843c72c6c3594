"""Running a network over the training images, and choosing the channels that filters see."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from dpm.errors import DpmError
from dpm.features.learned.extractor import REACH, Learned, Projection
from dpm.features.learned.networks import Network
from dpm.features.learned.sight import LEAST_PATCH, Sight
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import with_progress
from dpm.structures.boxes import areas
from dpm.training.images import TrainingImage

# A patch is reduced to this many numbers, and those to this many channels.
_DESCRIPTION, _CHANNELS = 128, 32
# The principal axes come from about this many patches, which are kept whole until then.
_PATCHES_FOR_BASIS = 60_000
# The patches inside the boxes have this share of the say in the axes.
_INSIDE = 0.7
# These are the standard deviations of a description's first number, and of a typical channel.
_LARGEST_DEVIATION, _DEVIATION = 32, 0.2
# A typical object should be at least this many patches across.
_PATCHES_ACROSS = 2.5
_MOST_BY_LABELS, _RIDGE = 24, 0.3
# A class's own channel has about the first value off the class, and is the second higher on it.
_CLASS_FLOOR, _CLASS_STEP = 0.15, 0.6

_Seen = tuple[Sequence[np.ndarray], tuple[int, ...]]
"""The levels of patches in an image, and its width and height."""


class _Moments(NamedTuple):
    """Weighted statistics of the training images' patches."""

    mean: np.ndarray
    covariance: np.ndarray
    shares: np.ndarray
    """(classes,): how far a patch lies on each class, on average."""
    with_classes: np.ndarray
    """(width, classes): the covariance of that with its description."""


def with_patch_maps(
    network: Network,
    images: list[TrainingImage],
    labels: Sequence[str],
    budget: float,
    seed: int,
    workers: Workers,
    patches_across: float = _PATCHES_ACROSS,
) -> tuple[Learned, list[TrainingImage]]:
    """Fit an extractor to the images, and give each its maps, in `budget` bytes for all."""
    weights, finest = network.digest, _finest(images, labels, patches_across)
    shuffled = np.random.default_rng(seed).permutation(len(images)).tolist()
    # The basis is fitted to the first images, so those with objects come first.
    order = sorted(shuffled, key=lambda at: not np.isin(labels, images[at].sample.labels).any())
    seen = workers.map(partial(_describe, network, finest), (images[at] for at in order))
    results = zip(order, with_progress(seen, f"Running {network.name}", len(images)), strict=True)
    first, patches = {}, 0
    for at, (levels, size) in results:
        first[at] = levels, size
        patches += sum(level.size for level in levels) // network.width
        if patches > _PATCHES_FOR_BASIS:
            break
    if (need := patches / len(first) * len(images) * (_DESCRIPTION + 4 * _CHANNELS)) > budget:
        raise DpmError(
            f"the {network.name} features of these {len(images)} images need "
            f"{(need - budget) * 2 / 1e9 + 0.05:.1f} GB more; raise --memory"
        )
    projection = _principal_axes(_moments(images, labels, first.items()))
    reduced = {
        at: (tuple(map(projection.reduced, levels)), size)
        for source in (first.items(), results)
        for at, (levels, size) in source
    }
    axes = _channel_axes(_moments(images, labels, reduced.items()))
    extractor = Learned(network.name, weights, finest, replace(projection, axes=axes))
    return extractor, [
        replace(image, maps=extractor.projection.maps(reduced[at][0], *reduced[at][1]))
        for at, image in enumerate(images)
    ]


def _finest(images: Sequence[TrainingImage], labels: Sequence[str], across: float) -> float:
    """Give the patch size that suits the class with the smallest objects, in unshrunk pixels."""
    sides = (
        np.concatenate([areas(each.positives(label)) ** 0.5 * each.shrink for each in images])
        for label in labels
    )
    return round(max(min(map(np.median, sides)) / across, LEAST_PATCH), 1)


def _describe(network: Network, finest: float, image: TrainingImage) -> _Seen:
    pixels = image.read()
    return Sight(pixels).levels(network, finest), pixels.shape[1::-1]


def _moments(
    images: Sequence[TrainingImage], labels: Sequence[str], seen: Iterable[tuple[int, _Seen]]
) -> _Moments:
    sums: list = [0, 0]
    for at, (levels, size) in seen:
        for level in levels:
            rows, columns, width = level.shape
            on_class = [
                _on_boxes(images[at].positives(each), size, rows, columns) for each in labels
            ]
            table = np.dstack([np.ones((rows, columns)), level, *on_class]).astype(np.float32)
            inside = np.any(on_class, axis=0)
            for side, own in enumerate((table[~inside], table[inside])):
                sums[side] += (own.T @ own).astype(np.float64)
    outside, inside = (each / max(each[0, 0], 1) for each in sums)
    products = (1 - _INSIDE) * outside + _INSIDE * inside
    products /= products[0, 0]
    mean = products[0, 1:]
    covariance = products[1:, 1:] - np.outer(mean, mean)
    own, with_classes = np.hsplit(covariance[:width], [width])
    return _Moments(mean[:width], own, mean[width:], with_classes)


def _on_boxes(boxes: np.ndarray, size: tuple[int, ...], rows: int, columns: int) -> np.ndarray:
    """Give each patch 1 at the middle of a box, less towards its corners, and 0 outside."""
    result = np.zeros((rows, columns))
    for left, top, right, bottom in boxes / np.tile(size, 2) * (columns, rows, columns, rows):
        x = (2 * np.arange(columns) + 1 - left - right) / max(right - left, 1)
        y = (2 * np.arange(rows)[:, None] + 1 - top - bottom) / max(bottom - top, 1)
        np.maximum(result, (1 - (x * x + y * y) / 3) * (abs(x) <= 1) * (abs(y) <= 1), out=result)
    return result


def _leading(covariance: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the deviations along the first principal axes, and those axes as columns."""
    length = len(covariance)
    variances, axes = linalg.eigh(covariance, subset_by_index=(length - count, length - 1))
    return np.maximum(variances[::-1], 1e-9) ** 0.5, axes[:, ::-1]


def _principal_axes(moments: _Moments) -> Projection:
    """The axes are whitened half-way, so that the first few do not drown out the rest."""
    deviations, axes = _leading(moments.covariance, _DESCRIPTION)
    basis = axes * _LARGEST_DEVIATION / np.sqrt(deviations * deviations[0])
    return Projection(moments.mean.astype(np.float32), basis.astype(np.float32), np.empty((0, 0)))


def _channel_axes(moments: _Moments) -> np.ndarray:
    """Give the commonest classes an axis each, and choose the others for what those leave out."""
    mean, covariance, shares, with_classes = moments
    common = np.argsort(-shares)[:_MOST_BY_LABELS]
    shares, with_classes = shares[common], with_classes[:, common]
    identity = np.eye(len(mean))
    own = linalg.solve(covariance + _RIDGE * np.diag(covariance).mean() * identity, with_classes)
    # However rare a class is, its patches lie a fixed step above all others on its axis.
    steps = np.sum(own * with_classes, axis=0) / (shares * (1 - shares) + 1e-12)
    own *= _CLASS_STEP / (steps + 1e-12)
    rest = identity - own @ linalg.pinvh(own.T @ covariance @ own) @ own.T @ covariance
    deviations, axes = _leading(rest.T @ covariance @ rest, _CHANNELS - len(common))
    weights = np.hstack([own, rest @ axes * _DEVIATION / np.sqrt(np.mean(deviations**2))])
    means = np.append(_CLASS_FLOOR + _CLASS_STEP * shares, [REACH] * len(deviations))
    return np.vstack([weights, means - mean @ weights]).astype(np.float32)
