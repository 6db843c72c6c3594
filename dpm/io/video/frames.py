"""An open video, whatever its frames come from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import TypeVar

import numpy as np

from dpm.errors import DpmError
from dpm.io.video.sound import Sound

Item = TypeVar("Item")

TIFF_SUFFIXES = (".tif", ".tiff")
USUAL_RATE = Fraction(25)
"""The frames per second of whatever states none."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video, one page of a TIFF, or one image of a sequence."""

    number: int
    """Its place in the video, counted from 0. Frames that were passed over count too."""
    time: float | None
    """The seconds since the first frame. Pages and images have no time."""
    pixels: np.ndarray
    """The picture as players show it, (height, width, 3) uint8."""


@dataclass
class Video:
    """Frames that can be read once."""

    _frames: Iterator[Frame]
    length: int | None = None
    """The number of frames, with those that are passed over, if the file says."""
    rate: Fraction = USUAL_RATE
    """The average number of those frames per second."""
    is_live: bool = False
    """Whether it goes on without us. It then gives its newest frame, and drops the others."""
    sound: Sound | None = None
    """Its sound, if it has any and that was asked for."""
    every: int = 1
    """It gives one frame in this many."""
    fault: DpmError | None = None
    """Why `frames` ended early, if it did. Raising would lose the frames still being searched."""

    def frames(self) -> Iterator[Frame]:
        try:
            yield from self._frames
        except DpmError as error:
            self.fault = error


def numbered(items: Iterable[Item], every: int) -> Iterator[tuple[int, Item]]:
    """Number the items from 0, and keep those whose number is a multiple of `every`."""
    return islice(enumerate(items), 0, None, every)
