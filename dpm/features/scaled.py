"""The scaled copies of an image that one step of the pyramid needs, made on demand."""

import threading

import numpy as np

from dpm.features.geometry import Geometry
from dpm.kernels.features.resize import Axis, resize
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch

_STRIP_PIXELS = 1 << 20


class ScaledImages:
    """The copies of an image at one step of the pyramid, with one for each octave.

    Halved copies are kept. A window of a larger copy comes straight from the original, so a
    huge image never exists in floats at its full size. If threads share this object, the
    copies get memory of their own; otherwise they live in the one thread's scratch.
    """

    def __init__(self, image: np.ndarray, geometry: Geometry, step: int, shared: bool) -> None:
        self.image, self.geometry, self.step, self._shared = image, geometry, step, shared
        self._kept: dict[int, np.ndarray] = {}
        self._lock = threading.RLock()

    def window(self, octave: int, rect: Rect, scratch: Scratch) -> np.ndarray:
        """Give a (3, rows, columns) float32 piece of one copy. Other calls never affect it."""
        whole = self.geometry.pixels(self.step, octave)
        if rect != whole and octave not in self._kept and (octave <= 0 or not self._shared):
            return self._resample(octave, rect, scratch)
        with self._lock:
            if octave not in self._kept:
                self._kept[octave] = self._whole(octave, whole, scratch)
        kept = self._kept[octave]
        return kept if rect == whole else np.ascontiguousarray(kept[:, *rect.slices])

    def _whole(self, octave: int, whole: Rect, scratch: Scratch) -> np.ndarray:
        if not self._shared:
            return self._resample(octave, whole, scratch)
        out = np.empty((3, *whole.shape), np.float32)
        for strip in whole.split(max(_STRIP_PIXELS // whole.right, 32), whole.right):
            out[:, *strip.slices] = self._resample(octave, strip, scratch)
        return out

    def _resample(self, octave: int, rect: Rect, scratch: Scratch) -> np.ndarray:
        target = self.geometry.pixels(self.step, octave)
        if octave > 0:
            height, width = self.geometry.pixels(self.step, octave - 1).shape
        else:
            height, width, _ = self.image.shape
        down = Axis(height, target.bottom, 0, rect.top)
        across = Axis(width, target.right, 0, rect.left)
        source = self.image
        if octave > 0 and rect == target:
            source = self.window(octave - 1, Rect(0, height, 0, width), scratch)
        elif octave > 0:
            reach = Rect(*down.reach(rect.shape[0]), *across.reach(rect.shape[1]))
            source = self.window(octave - 1, reach, scratch)
            down, across = (
                down._replace(source_start=reach.top),
                across._replace(source_start=reach.left),
            )
        out = scratch.array(("pixels", octave), (3, *rect.shape))
        resize(source, down, across, out)
        return out
