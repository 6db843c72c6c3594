"""A mixture of star models: the thing that is trained, saved and searched for."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

PART_SIZE = 6
"""Parts are this many cells square."""
OCTAVE_BIASES = 3
"""A component has a bias for the finest octave, the next one, and all the coarser ones."""
FULL_RECALL_THRESHOLD = -1.1
"""Scores below this add no recall, so evaluation stops here."""


@dataclass(frozen=True, eq=False)
class Component:
    """One view of the object: a rigid root, and P parts on cells half as large."""

    root: np.ndarray
    """(rows, columns, channels) float32."""
    parts: np.ndarray
    """(P, PART_SIZE, PART_SIZE, channels) float32."""
    anchors: np.ndarray
    """(P, 2) int: x, y of each part's top-left corner at rest, in part cells from the root's."""
    deformation: np.ndarray
    """(P, 4) float32: the costs of dx², dx, dy², dy, where d is anchor minus placement."""
    bias: np.ndarray
    """(OCTAVE_BIASES,) float32."""
    box_regression: np.ndarray
    """(4, 2P + 3) float64: from the filters' placements to shifts of x1, y1, x2, y2."""


@dataclass(frozen=True, eq=False)
class Model:
    """A detector for one class. Mirrored components are stored in full, each after its twin."""

    label: str
    components: tuple[Component, ...]
    threshold: float = -0.3
    """The operating point: the lowest score reported unless the caller asks otherwise."""
    overlap: float = 0.5
    """A detection is dropped when a better one covers more than this share of it."""
    calibration: tuple[float, float] = (4.0, 2.0)
    """Slope and intercept of the logistic function from score to confidence."""
    upsample: float = 1.0
    """Images are enlarged by this factor first, to find small objects."""
    extra_octave: bool = False
    """Whether the search starts an octave finer, with roots on 4-pixel cells."""
    training: dict[str, Any] = field(default_factory=dict)
    """How the model was made, as JSON values. "images" holds its `Sample.fingerprint`s."""

    @property
    def padding(self) -> tuple[int, int]:
        """Rows and columns of cells by which a window may overhang the image."""
        rows, columns = np.max([c.root.shape[:2] for c in self.components], axis=0)
        return int(rows), int(columns)

    def confidence(self, score: np.ndarray) -> np.ndarray:
        """The probability that a detection with this score is right."""
        slope, intercept = self.calibration
        return 0.5 + 0.5 * np.tanh((slope * score + intercept) / 2)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one `.npz` file. An existing file is replaced whole or not at all."""
        from dpm.model.npz import write_model

        write_model(self, Path(path))
