"""The second stage of a model: kernel regression from a box's description to how right it is.

A filter is linear, and sees only windows of its own shape. The verifier is neither, so it makes
other mistakes, and the two together make fewer.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpm.model.checks import conform, require
from dpm.runtime.blas import one_blas_thread

_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Verifier:
    """Judges a box by its likeness to M described training boxes."""

    examples: np.ndarray
    """(M, length) int8: their descriptions."""
    weights: np.ndarray
    """(M, 5) float32: each one's say in the evidence, and in the shifts of x1, y1, x2 and y2."""
    constants: np.ndarray
    """(3,) float64: the kernel's width, the share of the old evidence that stays, and an offset."""

    def __post_init__(self) -> None:
        count, length = self.examples.shape
        conform(
            self,
            examples=((count, length), np.int8),
            weights=((count, 5), np.float32),
            constants=((3,), np.float64),
        )
        require(count and self.constants[0] > 0, "verifier")

    @one_blas_thread()
    def likeness(self, descriptions: np.ndarray) -> np.ndarray:
        """Give the (n, M) Gaussian kernel between (n, length) descriptions and the examples."""
        mean, examples, norms = self._centred
        result = np.empty((len(descriptions), len(examples)), np.float32)
        for start in range(0, len(descriptions), _ROWS_AT_ONCE):
            rows = descriptions[start : start + _ROWS_AT_ONCE] - mean
            distances = np.square(rows).sum(axis=1, keepdims=True) + norms - 2 * rows @ examples.T
            result[start : start + len(rows)] = np.exp(-distances / float(self.constants[0]) ** 2)
        return result

    @cached_property
    def _centred(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Distances between centred vectors lose less to rounding."""
        mean = self.examples.mean(axis=0, dtype=np.float32).round()
        examples = self.examples - mean
        return mean, examples, np.square(examples).sum(axis=1)
