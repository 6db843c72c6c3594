"""What a model has learned from the set of classes that it was trained with."""

from dataclasses import dataclass

import numpy as np

PATCH_CELLS = 3
REGIONS = 4
"""The whole image, and its top, middle and bottom thirds."""
CLUES = 12
"""The length of the vector that `dpm.context.rescoring.clues` gives for a detection."""


@dataclass(frozen=True, eq=False)
class Codebook:
    """Turns patches of PATCH_CELLS² cells into words. A set's models all hold the same one."""

    mean: np.ndarray
    """(patch length,) float32."""
    projection: np.ndarray
    """(patch length, D) float32."""
    words: np.ndarray
    """(W, D) float32."""

    @property
    def length(self) -> int:
        """Of an image's description."""
        return REGIONS * self.words.size


@dataclass(frozen=True, eq=False)
class Context:
    """One class's share of the rescoring of a set of K classes."""

    labels: tuple[str, ...]
    codebook: Codebook
    scene: np.ndarray
    """(codebook.length + 1,): from an image's description, and a 1, to the class's presence."""
    company: np.ndarray
    """(K,): from the classes' best confidences to this one's presence."""
    weights: np.ndarray
    """(CLUES,): from a detection's clues to the log-odds that it is right."""

    def is_sound(self, label: str, channels: int) -> bool:
        book, patch = self.codebook, PATCH_CELLS**2 * channels
        shapes = [
            (book.mean, (patch,)),
            (book.projection, (patch, book.words.shape[-1])),
            (book.words, (max(len(book.words), 1), book.projection.shape[-1])),
            (self.scene, (book.length + 1,)),
            (self.company, (len(self.labels),)),
            (self.weights, (CLUES,)),
        ]
        fits = all(array.shape == shape and np.isfinite(array).all() for array, shape in shapes)
        return fits and label in self.labels
