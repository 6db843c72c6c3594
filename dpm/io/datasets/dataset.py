"""Labelled images, whatever layout they were read from."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.stored_masks import StoredMasks
from dpm.io.images import read_image
from dpm.structures.masks import Segmentation
from dpm.structures.skeleton import Skeleton


@dataclass(frozen=True)
class Problem:
    """Something amiss in a data set, and what was done about it."""

    message: str
    """One line that starts with the file."""
    broken: bool = False
    """Whether the file is unusable, and not merely suspect."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and its n objects, in the pixels of the upright image."""

    name: str
    """Unique in its data set; the image's id in results files."""
    image: Path
    boxes: np.ndarray
    """(n, 4) float64: 0-based, half-open x1, y1, x2, y2."""
    labels: np.ndarray
    """(n,) str. An ignore region that belongs to no class has the label ""."""
    difficult: np.ndarray
    """(n,) bool: neither a positive nor a negative, neither found nor missed."""
    image_id: int | str | None = None
    """The image's id in a COCO file. None in the other layouts."""
    fault: str | None = None
    """Why the boxes cannot be paired with the image's pixels, which `read` then withholds."""
    keypoints: np.ndarray | None = None
    """(n, K, 2) float64: x and y in the frame of `boxes`, where a pixel's centre is at +0.5.

    They are never clipped, and NaN where unlabelled. K is the length of the data set's longest
    skeleton. None in a data set without keypoints.
    """
    stored_masks: StoredMasks | None = field(default=None, repr=False)
    corners: np.ndarray | None = None
    """(n, 4, 2) float64: x and y of each oriented box's corners, where the labels have angles.

    They run clockwise on the screen from the object's own top-left corner, and are never clipped.
    `boxes` holds the upright boxes around them.
    """

    def read(self) -> np.ndarray:
        """The upright pixels that the boxes refer to: (height, width, 3) uint8."""
        if self.fault:
            raise DpmError(self.fault)
        return read_image(self.image)

    @property
    def segmented(self) -> bool:
        """Whether any of the objects has a mask. Nothing is decoded."""
        return self.stored_masks is not None

    def read_masks(self) -> Segmentation:
        """The objects' masks on the upright pixels, decoded anew at each call."""
        if self.fault:
            raise DpmError(self.fault)
        if self.stored_masks is None:
            return Segmentation([None] * len(self.boxes))
        return self.stored_masks.read(self.image)

    def objects(self, label: str) -> tuple[np.ndarray, np.ndarray]:
        """The boxes of one class, classless ignore regions included, and which are difficult."""
        chosen = (self.labels == label) | (self.labels == "")
        return self.boxes[chosen], self.difficult[chosen]

    @property
    def fingerprint(self) -> str:
        """Recognises the image file wherever it is moved to, without revealing its name."""
        size = self.image.stat().st_size if self.image.is_file() else 0
        return hashlib.blake2b(f"{self.image.name!a}:{size}".encode(), digest_size=5).hexdigest()


@dataclass(frozen=True, eq=False)
class Dataset:
    """The samples of one split, or of a whole data set."""

    path: Path
    samples: tuple[Sample, ...]
    split: str | None = None
    """None where the whole data set was read."""
    category_ids: dict[str, int] = field(default_factory=dict)
    """Each class's id in a COCO file. Empty in the other layouts."""
    problems: tuple[Problem, ...] = ()
    skeletons: dict[str, Skeleton] = field(default_factory=dict)
    """By label, for the classes that have labelled keypoints."""

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @property
    def classes(self) -> dict[str, int]:
        """The number of boxes of each class, by name."""
        counts = Counter(label for sample in self for label in sample.labels.tolist() if label)
        return dict(sorted(counts.items()))

    @property
    def subject(self) -> str:
        """What a table or a plot of results is about."""
        split = f", split {self.split}" if self.split else ""
        return f"{self.path.resolve().name}{split}, {len(self)} images"

    def require_class(self, label: str) -> None:
        if label not in (classes := self.classes):
            known = ", ".join(classes) or "none"
            raise DpmError(f"{self.path}: no class {label!r}; its classes are: {known}")

    def posed_class(self, label: str | None) -> tuple[str, Skeleton]:
        """A class that has keypoints, by default the only one, and its skeleton."""
        if not self.skeletons:
            raise DpmError(f"{self.path}: has no keypoints")
        if label is None and len(self.skeletons) == 1:
            return next(iter(self.skeletons.items()))
        if label not in self.skeletons:
            known = ", ".join(self.skeletons)
            raise DpmError(f"{self.path}: choose one of the classes that have keypoints: {known}")
        return label, self.skeletons[label]
