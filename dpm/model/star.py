"""A mixture of star models: the thing that is trained, saved and searched for."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dpm.context.model import Context
from dpm.model.checks import conform, require, require_settings
from dpm.segmentation.model import Masks

PART_SIZE = 6
"""Parts are this many cells square."""
OCTAVE_BIASES = 2
"""A component has one bias for the model's finest octave, and one for all the coarser ones."""
MAX_ROOT_CELLS = 64
"""The longest side of a root. voc-release5's longest is 16."""
MAX_UPSAMPLE = 8
MAX_FILTERS = 1024
"""Roots and parts of all components together. voc-release5 has 54."""
CHANNEL_COUNTS = (32, 48)
"""HOG alone, or with colour and texture."""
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

    def __post_init__(self) -> None:
        # Kernels trust these shapes, so no component exists without them.
        (rows, columns, channels), parts = self.root.shape, len(self.parts)
        require(0 < min(rows, columns) <= max(rows, columns) <= MAX_ROOT_CELLS, "root size")
        require(channels in CHANNEL_COUNTS, "number of channels")
        conform(
            self,
            root=((rows, columns, channels), np.float32),
            parts=((parts, PART_SIZE, PART_SIZE, channels), np.float32),
            anchors=((parts, 2), np.int64),
            deformation=((parts, 4), np.float32),
            bias=((OCTAVE_BIASES,), np.float32),
            box_regression=((4, 2 * parts + 3), np.float64),
        )
        require(((self.anchors >= 0) & (self.anchors <= (2 * columns, 2 * rows))).all(), "anchors")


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
    """Slope and intercept of the logistic function from evidence to confidence."""
    upsample: int = 1
    """Images are enlarged by this power of two first, to find small objects."""
    extra_octave: bool = False
    """Whether the search starts an octave finer, with roots on 4-pixel cells."""
    voting: bool = False
    """Whether windows vote for a detection's box and confidence. voc-release5's do not."""
    context: Context | None = None
    """Applies when the whole set of models that this one was trained in runs together."""
    masks: Masks | None = None
    training: dict[str, Any] = field(default_factory=dict)
    """How the model was made, as JSON values. "images" holds its `Sample.fingerprint`s."""

    def __post_init__(self) -> None:
        require_settings(self)
        require(len({component.parts.shape for component in self.components}) == 1, "components")
        filters = sum(1 + len(component.parts) for component in self.components)
        require(filters <= MAX_FILTERS, "number of filters")
        require(self.upsample in (1, 2, 4, MAX_UPSAMPLE), "upsampling")
        require(isinstance(self.extra_octave, bool), "extra octave")
        require(not self.context or self.context.is_sound(self.label, self.channels), "context")
        require(
            not self.masks or self.masks.parts.shape[:2] == (len(self.components), self.part_count),
            "masks",
        )

    def __repr__(self) -> str:
        return f"<Model {self.label!r}, {len(self.components)} components>"

    @property
    def least_confidence(self) -> float:
        """The operating point's other half: votes and context can undo a fair score."""
        return 0.4 if self.voting else 0.0

    @property
    def channels(self) -> int:
        return self.components[0].root.shape[2]

    @property
    def part_count(self) -> int:
        """Of each component."""
        return len(self.components[0].parts)

    @cached_property
    def root_extents(self) -> np.ndarray:
        """(components, 2): each root's columns and rows."""
        return np.array([component.root.shape[1::-1] for component in self.components])

    @property
    def padding(self) -> tuple[int, int]:
        """Rows and columns of cells by which a window may overhang the image."""
        columns, rows = self.root_extents.max(axis=0).tolist()
        return rows, columns

    def confidence(self, evidence: np.ndarray) -> np.ndarray:
        """The chance that a detection is right. Without voting, its evidence is its score."""
        slope, intercept = self.calibration
        return logistic(slope * evidence + intercept)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one `.npz` file. An existing file is replaced whole or not at all."""
        from dpm.model.npz import write_model

        write_model(self, Path(path))

    def _repr_png_(self) -> bytes:
        from dpm.drawing.model import model_png

        return model_png(self)


def logistic(odds: np.ndarray) -> np.ndarray:
    """From log-odds to a probability."""
    return 0.5 + 0.5 * np.tanh(odds / 2)


def log_odds(probability: np.ndarray) -> np.ndarray:
    return 2 * np.arctanh(np.clip(2 * probability - 1, 1e-12 - 1, 1 - 1e-12))
