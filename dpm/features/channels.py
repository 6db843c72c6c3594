"""What is known of each feature channel, whatever the picture."""

from functools import cache

import numpy as np

TRUNCATION = 31
"""The channel that is 1 in the padding, where all others are 0, and 0 inside the image."""
# Signed, unsigned, energy, truncation, colour and texture channels.
_GROUP_SIZES = (18, 9, 4, 1, 8, 8)


def by_group(values: tuple[float, ...], channels: int) -> np.ndarray:
    """A value for each channel, from one for each of the six groups."""
    return np.repeat(values, _GROUP_SIZES)[:channels].astype(np.float32)


@cache
def blank_cell(channels: int) -> np.ndarray:
    """The features of a cell in the padding."""
    return np.eye(1, channels, TRUNCATION, dtype=np.float32)[0]


def typical_cell(channels: int) -> np.ndarray:
    """Roughly the mean over photos."""
    return by_group((0.11, 0.18, 0.23, 0.0, 0.22, 0.3), channels)


def ranges(channels: int) -> np.ndarray:
    """How far each can be from `blank_cell`."""
    return by_group((0.4, 0.4, 0.85, -1.0, 1.0, 1.0), channels)
