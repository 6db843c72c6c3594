"""The scaled copies of an image that one step of the pyramid needs, made on demand."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from dpm.features.geometry import Geometry
from dpm.kernels.features.resize import Axis, resize
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch

_STRIP_PIXELS = 1 << 17


class ScaledImages:
    """The copies of an image at one step of the pyramid, with one for each octave.

    Each copy is made by halving the one before, and halved copies are kept. A window of a larger
    copy comes straight from the original, so a huge image never exists in floats at its full size.
    If threads share this object, the copies get memory of their own; otherwise they live in the one
    thread's scratch.

    `halves` are the shared copies of step 0. With them, a copy from octave 2 on is made by halving
    a resized one of theirs. That differs little, and spares each step a pass over the original.
    """

    def __init__(
        self,
        image: np.ndarray,
        geometry: Geometry,
        step: int,
        shared: bool,
        halves: "ScaledImages | None" = None,
    ) -> None:
        self.image, self.geometry, self.step, self._shared = image, geometry, step, shared
        self._halves = halves
        self._kept: dict[int, np.ndarray] = {}
        self._lock = threading.RLock()

    def window(self, octave: int, rect: Rect, scratch: Scratch) -> np.ndarray:
        """Give a (3, rows, columns) float32 piece of one copy. It lasts until the next call."""
        pixels, extent = self._covering(octave, rect, scratch)
        if rect == extent:
            return pixels
        out = scratch.array("window", (3, *rect.shape))
        out[...] = pixels[:, *rect.slices]
        return out

    def _covering(self, octave: int, rect: Rect, scratch: Scratch) -> tuple[np.ndarray, Rect]:
        """Give either that piece of a copy or all of it, and which rectangle it is."""
        whole = self.geometry.pixels(self.step, octave)
        is_source = octave > 0 and self._shared and not self._halves
        if rect != whole and octave not in self._kept and not is_source:
            return self._resample(octave, rect, scratch), rect
        with self._lock:
            if octave not in self._kept:
                self._kept[octave] = self._whole(octave, whole, scratch)
        return self._kept[octave], whole

    def _whole(self, octave: int, whole: Rect, scratch: Scratch) -> np.ndarray:
        if not self._shared:
            return self._resample(octave, whole, scratch)
        out = np.empty((3, *whole.shape), np.float32)
        for strip in whole.split(max(_STRIP_PIXELS // whole.right, 32), whole.right):
            out[:, *strip.slices] = self._resample(octave, strip, scratch)
        return out

    def _resample(self, octave: int, rect: Rect, scratch: Scratch) -> np.ndarray:
        pixels, finer = self.geometry.pixels, octave - 1

        def original(_: Rect) -> tuple[np.ndarray, Rect]:
            return self.image, pixels(0, 0)

        def finer_copy(reach: Rect) -> tuple[np.ndarray, Rect]:
            if not (self._halves and finer):
                return self._covering(finer, reach, scratch)
            theirs = partial(self._halves._covering, finer, scratch=scratch)
            between = scratch.array("between", (3, *reach.shape))
            _resize_piece(theirs, pixels(0, finer), pixels(self.step, finer), reach, between)
            return between, reach

        out = scratch.array(("pixels", octave), (3, *rect.shape))
        if octave > 0:
            _resize_piece(
                finer_copy, pixels(self.step, finer), pixels(self.step, octave), rect, out
            )
        else:
            _resize_piece(original, pixels(0, 0), pixels(self.step, octave), rect, out)
        return out


def _resize_piece(
    source: Callable[[Rect], tuple[np.ndarray, Rect]],
    before: Rect,
    after: Rect,
    rect: Rect,
    out: np.ndarray,
) -> None:
    """Write a rectangle of an image that is resized from one extent to another.

    Given a rectangle, `source` returns pixels of the image that cover it, and where they lie.
    """
    reach = before
    if rect != after:
        down = Axis(before.bottom, after.bottom, 0, rect.top)
        across = Axis(before.right, after.right, 0, rect.left)
        reach = Rect(*down.reach(rect.shape[0]), *across.reach(rect.shape[1]))
    pixels, extent = source(reach)
    down = Axis(before.bottom, after.bottom, extent.top, rect.top)
    across = Axis(before.right, after.right, extent.left, rect.left)
    resize(pixels, down, across, out)
