"""What a detector found in one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.structures.masks import Cutout
from dpm.structures.skeleton import Skeleton

_COLUMNS = (
    "xyxy",
    "score",
    "confidence",
    "label",
    "component",
    "parts",
    "keypoints",
    "cutouts",
    "corners",
)


@dataclass(frozen=True)
class Detection:
    """One row of `Detections`, in plain Python values. `parts` has no padding."""

    label: str
    score: float
    confidence: float
    box: tuple[float, float, float, float]
    component: int
    parts: list[list[float]]
    keypoints: list[list[float]] | None = None
    cutout: Cutout | None = None
    corners: list[list[float]] | None = None


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays with one row per detection, the most confident first.

    An integer index gives a `Detection`, as does iterating. A slice, a mask or a list of
    indices gives `Detections`: `found[found.label == "car"]`.
    """

    xyxy: np.ndarray
    """(n, 4) float64: 0-based, half-open x1, y1, x2, y2, in pixels of the upright image."""
    score: np.ndarray
    """(n,) float64: the raw SVM margin."""
    confidence: np.ndarray
    """(n,) float64 in 0..1, comparable across models."""
    label: np.ndarray
    """(n,) str."""
    component: np.ndarray
    """(n,) int: which of its model's components matched."""
    parts: np.ndarray = field(repr=False)
    """(n, most parts of any model, 4) float64, unclipped. NaN where a model has fewer."""
    image_size: tuple[int, int]
    """Width and height."""
    image: np.ndarray | None = field(default=None, repr=False)
    """(height, width, 3) uint8: the picture that a notebook shows the boxes on."""
    keypoints: np.ndarray | None = field(default=None, repr=False)
    """(n, K, 3) float64: x, y, and the share of the best poses that agree. Only for poses."""
    skeleton: Skeleton | None = field(default=None, repr=False)
    """The keypoints' names."""
    cutouts: np.ndarray | None = field(default=None, repr=False)
    """(n,) of `Cutout`: each mask within its own rectangle. Only if masks were asked for."""
    corners: np.ndarray | None = field(default=None, repr=False)
    """(n, 4, 2) float64: x and y of each oriented box's corners, if a model searches angles.

    They run clockwise on the screen from the object's own top-left corner.
    """

    def __post_init__(self) -> None:
        n = len(self)
        shapes = {"xyxy": (n, 4), "corners": (n, 4, 2), "parts": (n, *self.parts.shape[1:2], 4)}
        if self.keypoints is not None:
            shapes["keypoints"] = (n, *self.keypoints.shape[1:2], 3)
        for name, column in self._columns().items():
            shape, expected = column.shape, shapes.get(name, (n,))
            if shape != expected:
                raise DpmError(f"with {n} scores, {name} must have shape {expected}, not {shape}")

    @classmethod
    def joined(cls, groups: Sequence["Detections"]) -> "Detections":
        """The rows of one or more `Detections`, in order, with the first one's image."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(g, name) for g in groups])
            for name in groups[0]._columns()
        }
        return replace(groups[0], **columns)

    @property
    def mask(self) -> np.ndarray | None:
        """(n, height, width) bool, made anew from `cutouts` at each use."""
        if self.cutouts is None:
            return None
        masks = np.zeros((len(self), *self.image_size[::-1]), bool)
        for mask, cutout in zip(masks, self.cutouts, strict=True):
            mask[cutout.slices] = cutout.pixels
        return masks

    def __len__(self) -> int:
        return len(self.score)

    def __iter__(self) -> Iterator[Detection]:
        return map(self._row, range(len(self)))

    def __getitem__(self, index: int | slice | list[int] | np.ndarray) -> Any:
        if isinstance(index, int | np.integer):
            return self._row(index)
        return replace(self, **{name: column[index] for name, column in self._columns().items()})

    def to_supervision(self, classes: Sequence[str] | None = None) -> Any:
        """As `supervision.Detections`. `class_id` indexes `classes`, or the sorted labels here."""
        import supervision

        labels = self.label.tolist()
        classes = sorted(set(labels)) if classes is None else list(classes)
        return supervision.Detections(
            xyxy=self.xyxy,
            mask=self.mask,
            confidence=self.confidence,
            class_id=np.array([classes.index(label) for label in labels], int),
            data={"class_name": self.label},
        )

    def _columns(self) -> dict[str, Any]:
        return {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}

    def _row(self, at: int | np.integer) -> Detection:
        parts = self.parts[at]
        return Detection(
            label=str(self.label[at]),
            score=float(self.score[at]),
            confidence=float(self.confidence[at]),
            box=tuple(self.xyxy[at].tolist()),
            component=int(self.component[at]),
            parts=parts[~np.isnan(parts[:, 0])].tolist(),
            keypoints=None if self.keypoints is None else self.keypoints[at].tolist(),
            cutout=None if self.cutouts is None else self.cutouts[at],
            corners=None if self.corners is None else self.corners[at].tolist(),
        )

    def _repr_jpeg_(self) -> bytes | None:
        from dpm.drawing.detections import preview_jpeg

        return None if self.image is None else preview_jpeg(self.image, self)
