"""Describing boxes of any size and shape by vectors of one length."""

import math

import numpy as np

from dpm.features.extractor import Extractor
from dpm.features.geometry import CELL, Level
from dpm.features.patch_maps import PatchMaps
from dpm.features.pyramid import at_own_size
from dpm.features.warp import Halvings, warp
from dpm.kernels.patch_maps import resample
from dpm.kernels.scratch import borrowed_scratch

# A box is stretched over this many cells or patches each way, and one ring around it counts too.
_CELLS, _PATCHES = 6, 3
_SCALE = 127
_LEAST_GAIN = 0.5
# Beside a network's descriptions, the plain features count for less.
_PLAIN_GAIN = 0.5
# The picture is halved as long as a box keeps this share of the pixels that its cells need.
_BLUR_ALLOWED = 0.77
_BOXES_AT_ONCE = 32


def description_length(extractor: Extractor) -> int:
    plain, learned = extractor.plain.channels, extractor.description_length
    return (_CELLS + 2) ** 2 * plain + (_PATCHES + 2) ** 2 * learned


def described(
    corners: np.ndarray, picture: Halvings, extractor: Extractor, maps: PatchMaps | None
) -> np.ndarray:
    """Give (n, length) int8 for (n, 4, 2) corners. Anticlockwise ones give the mirror image."""
    result = np.empty((len(corners), description_length(extractor)), np.int8)
    for start in range(0, len(corners), _BOXES_AT_ONCE):
        some = corners[start : start + _BOXES_AT_ONCE]
        # Each frame and origin map the unit square to a box.
        origins, frames = some[:, 0], (some[:, [1, 3]] - some[:, :1]).swapaxes(1, 2)
        values = _from_pixels(picture, extractor.plain, frames, origins)
        if maps:
            values = np.hstack([_PLAIN_GAIN * values, _from_maps(maps, frames, origins)])
        result[start : start + len(some)] = np.rint(values).clip(-127, 127)
    return result


def _from_pixels(
    picture: Halvings, extractor: Extractor, frames: np.ndarray, origins: np.ndarray
) -> np.ndarray:
    """Compute the features of all boxes at once, as one tall picture."""
    # A cell depends on the next, and that on half of another, which must not be the next box's.
    margins, inner = np.array([2, 3]), _CELLS * CELL
    size, crops = inner + 2 * CELL * margins, []
    lows = np.linalg.solve(frames, origins[..., None])[..., 0] * inner - CELL * margins
    for frame, low, area in zip(frames, lows, abs(np.linalg.det(frames)), strict=True):
        octave = max(math.floor(math.log2(area**0.5 / inner / _BLUR_ALLOWED)), 0)
        crops.append(warp(picture.halved(octave), frame / (inner << octave), low, size))
    with borrowed_scratch() as scratch:
        cells = at_own_size(np.vstack(crops), extractor, scratch).whole(Level(0, 0, CELL))
        rows = size[1] // CELL * np.arange(len(crops))[:, None] + np.arange(1, _CELLS + 3)
        return (cells[rows] * (_SCALE * extractor.gains.clip(_LEAST_GAIN))).reshape(len(crops), -1)


def _from_maps(maps: PatchMaps, frames: np.ndarray, origins: np.ndarray) -> np.ndarray:
    side, steps = _PATCHES + 2, frames / _PATCHES
    values = np.empty((len(frames), side, side, maps.descriptions[0].shape[2]), np.float32)
    # A box reads the level that a root of its size would.
    levels = maps.level_for(abs(np.linalg.det(frames)) ** 0.5 / CELL)
    for out, step, origin, level in zip(values, steps, origins, levels, strict=True):
        patches = maps.descriptions[level]
        resample(patches, maps.to_patches(patches, step, origin - step.sum(axis=1) / 2), out, 0)
    return values.reshape(len(frames), -1)
