"""A flexible mixture of parts (Yang and Ramanan, CVPR 2011): a tree whose parts have types."""

from dataclasses import dataclass
from os import PathLike

import numpy as np

from dpm.features.extractor import HOG_WITH_COLOUR, Extractor, extractor_named
from dpm.model.archive import Archive, Contents
from dpm.model.base import BaseModel
from dpm.model.checks import conform, require, require_springs, require_weights
from dpm.model.loading import load_one
from dpm.model.star import PART_SIZE
from dpm.structures.skeleton import Skeleton

POSE_CELL = 4
"""The side of a cell, in pixels of the scaled image."""
FULL_RECALL_THRESHOLD = -2.0
MAX_PARTS, MAX_TYPES, MAX_ANCHOR = 256, 32, 32
PATCH_CELLS = 4
"""The side of the patch from which a point's correction is read."""


@dataclass(frozen=True, eq=False)
class Parts:
    """P parts of T types. A part comes after its parent, so the root is the first."""

    parents: np.ndarray
    """(P,) int. The root's is -1."""
    filters: np.ndarray
    """(P, T, PART_SIZE, PART_SIZE, channels) float32. A part's point is its filter's centre."""
    anchors: np.ndarray
    """(P, T, 2) int: x and y of a part at rest, in cells from its parent."""
    springs: np.ndarray
    """(P, T, 4) float32: the costs of dx², dx, dy², dy, where d is anchor minus placement."""
    pairs: np.ndarray
    """(P, T, T) float32: the score of a part's type with its parent's. The root's is [0, t, 0]."""
    keypoints: np.ndarray
    """(K,) int: the part that stands for each keypoint. The others lie between those."""
    extractor: Extractor = HOG_WITH_COLOUR

    def __post_init__(self) -> None:
        # Kernels trust these shapes, so no parts exist without them.
        (parts, types), channels = self.filters.shape[:2], self.extractor.channels
        require(0 < parts <= MAX_PARTS and 0 < types <= MAX_TYPES, "number of parts or types")
        conform(
            self,
            parents=((parts,), np.int64),
            filters=((parts, types, PART_SIZE, PART_SIZE, channels), np.float32),
            anchors=((parts, types, 2), np.int64),
            springs=((parts, types, 4), np.float32),
            pairs=((parts, types, types), np.float32),
            keypoints=((max(len(self.keypoints), 1),), np.int64),
        )
        require(all(0 <= self.parents[at] < at for at in range(1, parts)), "tree")
        require(abs(self.anchors).max() <= MAX_ANCHOR, "anchors")
        require(np.isin(self.keypoints, range(parts)).all(), "keypoints")
        require_weights(self.filters)
        require_springs(self.springs)


@dataclass(frozen=True, eq=False)
class Refiner:
    """S stages that each move K keypoints by what the picture shows around them."""

    shape: np.ndarray
    """(K, 2) float64: the mean shape, centred, in the pixels of a model's own scale."""
    zoom: np.ndarray
    """(S,) float64: how much larger than that each stage sees the object."""
    local: np.ndarray
    """(S, K, patch length + 1, 2) float32: from a point's patch, and a 1, to where it lies."""
    joint: np.ndarray
    """(S, 4K + 1, 2K) float32: from those moves, the shape and a 1, to the moves made."""

    def __post_init__(self) -> None:
        stages, points, length, _ = self.local.shape
        require(stages <= 16, "refiner")
        conform(
            self,
            shape=((points, 2), np.float64),
            zoom=((stages,), np.float64),
            local=((stages, points, length, 2), np.float32),
            joint=((stages, 4 * points + 1, 2 * points), np.float32),
        )
        require(((self.zoom > 0) & (self.zoom * abs(self.shape).max() < 2000)).all(), "zoom")


@dataclass(frozen=True, eq=False)
class PoseModel(BaseModel):
    """A keypoint detector for one class."""

    SETTINGS = (*BaseModel.SETTINGS, "size", "smallest", "observer_centric")

    skeleton: Skeleton
    """Its edges are the lines that are drawn."""
    parts: Parts
    size: float
    """The square root of a typical object's area, in cells."""
    smallest: float
    """The same in pixels, for the smallest objects that are searched for by default."""
    observer_centric: bool = False
    """Whether left and right are always those of a person who faces the camera."""
    refiner: Refiner | None = None

    def __post_init__(self) -> None:
        count = len(self.parts.keypoints)
        super().__post_init__()
        require(len(self.skeleton.names) == count, "keypoint names")
        require(all(0 <= a < count and 0 <= b < count for a, b in self.skeleton.edges), "skeleton")
        require(1 <= self.size <= 1000 and self.size / 2 <= self.smallest < np.inf, "size")
        patches = count, PATCH_CELLS**2 * self.extractor.channels + 1
        require(not self.refiner or self.refiner.local.shape[1:3] == patches, "refiner")

    def __repr__(self) -> str:
        return f"<PoseModel {self.label!r}, {len(self.skeleton.names)} keypoints>"

    @property
    def extractor(self) -> Extractor:
        return self.parts.extractor

    def _contents(self) -> Contents:
        header = {
            "keypoints": self.skeleton.names,
            "edges": self.skeleton.edges,
            "features": self.extractor.name,
            "refiner": bool(self.refiner),
        }
        groups = {"parts": self.parts, "refiner": self.refiner}
        return Contents(header, {name: group for name, group in groups.items() if group})


PoseSource = PoseModel | str | PathLike[str]


def load_model(source: PoseSource) -> PoseModel:
    """Load a bundled pose model by name, or a file that `dpm pose train` wrote."""
    return load_one(source, PoseModel)


def read_pose_model(archive: Archive) -> PoseModel:
    header = archive.header
    edges = tuple((int(a), int(b)) for a, b in header["edges"])
    return PoseModel(
        skeleton=Skeleton(tuple(map(str, header["keypoints"])), edges),
        parts=archive.build(Parts, "parts", extractor=extractor_named(header["features"])),
        refiner=archive.build(Refiner, "refiner") if header.get("refiner") else None,
        **{name: header[name] for name in PoseModel.SETTINGS},
    )
