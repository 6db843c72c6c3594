"""Colour histograms, by which a track tells its object from the others nearby."""

import numpy as np

from dpm.structures.boxes import sizes

_BANDS, _LEVELS = 4, 4
LENGTH = _BANDS * _LEVELS**3
# The samples keep to the middle of a box, since its sides are mostly background.
_ROWS, _COLUMNS = np.linspace(0.1, 0.9, 8 * _BANDS), np.linspace(0.3, 0.7, 8)
_FIRST_BIN_OF_ROW = np.arange(len(_ROWS))[:, None] * _BANDS // len(_ROWS) * _LEVELS**3
# Dark colours are the most common, so their levels are narrower.
_LEVEL_OF_VALUE = np.digitize(np.arange(256), [48, 96, 160])


def colour_histograms(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Describe each of (n, 4) boxes by the colours of its horizontal bands, as (n, LENGTH).

    The rows hold the square roots of shares, so the product of two is their Bhattacharyya
    coefficient: 1 for the same colours, and 0 for none in common.
    """
    height, width, _ = pixels.shape
    size = sizes(boxes)
    x = np.minimum(boxes[:, :1] + size[:, :1] * _COLUMNS, width - 1).astype(int)
    y = np.minimum(boxes[:, 1:2] + size[:, 1:] * _ROWS, height - 1).astype(int)
    levels = _LEVEL_OF_VALUE.take(pixels[y[:, :, None], x[:, None]])
    bins = (levels[..., 0] * _LEVELS + levels[..., 1]) * _LEVELS + levels[..., 2]
    bins += _FIRST_BIN_OF_ROW + LENGTH * np.arange(len(boxes))[:, None, None]
    counts = np.bincount(bins.ravel(), minlength=len(boxes) * LENGTH).reshape(-1, LENGTH)
    return np.sqrt(counts / (len(_ROWS) * len(_COLUMNS)), dtype=np.float32)
