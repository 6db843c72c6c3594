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
"""The side, in cells, of the patch from which refinement predicts a keypoint's correction."""


@dataclass(frozen=True, eq=False)
class Parts:
    """A tree of P parts with T types (appearances) each. A part comes after its parent."""

    parents: np.ndarray
    """(P,) int: each part's parent, or -1 for the root, which is the first part."""
    filters: np.ndarray
    """(P, T, PART_SIZE, PART_SIZE, channels) float32. A part's point is its filter's centre."""
    anchors: np.ndarray
    """(P, T, 2) int: x and y of a part at rest, in cells from its parent."""
    springs: np.ndarray
    """(P, T, 4) float32: the costs of dx², dx, dy², dy, where d is anchor minus placement."""
    pairs: np.ndarray
    """(P, T, T) float32: the score of a part's type together with its parent's type.

    The root has no parent, and [0, t, 0] is the bias of its type t.
    """
    keypoints: np.ndarray
    """(K,) int: the part that stands for each keypoint. Other parts lie between keypoints."""
    extractor: Extractor = HOG_WITH_COLOUR

    def __post_init__(self) -> None:
        # The kernels do not check bounds, so the shapes are checked here.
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
    """A cascade of S linear regressions that move K keypoints to more exact positions."""

    shape: np.ndarray
    """(K, 2) float64: the mean shape, centred, in pixels at the model's own scale."""
    zoom: np.ndarray
    """(S,) float64: the factor by which each stage enlarges the object from that scale."""
    local: np.ndarray
    """(S, K, patch length + 1, 2) float32: the weights that predict a point from its patch."""
    joint: np.ndarray
    """(S, 4K + 1, 2K) float32: the weights that predict all moves from `joint_features`."""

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
    """A keypoint model for one class, as `dpm.pose.train` and `dpm.pose.load_model` return it.

    Attributes
    ----------
    label : str
        The name of the class.
    skeleton : Skeleton
        The `names` of the K keypoints, and the `edges` that are drawn between them.
    parts : Parts
        The filters and springs of the tree.
    size : float
        The square root of a typical object's area, in cells.
    smallest : float
        The same measure in pixels, for the smallest objects that are searched for by default.
    observer_centric : bool
        Whether left and right are always those of a person who faces the camera.
    refiner : Refiner or None
        The second pass, which places the keypoints more exactly.
    min_confidence : float
        The confidence that a pose needs in order to be shown by default.

    Examples
    --------
    >>> import dpm
    >>> dpm.pose.load_model("body").skeleton.names[:3]
    ('right_ankle', 'right_knee', 'right_hip')
    """

    SETTINGS = (*BaseModel.SETTINGS, "size", "smallest", "observer_centric")

    skeleton: Skeleton
    parts: Parts
    size: float
    smallest: float
    observer_centric: bool = False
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
        """The features that the filters read."""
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
    """Load a model that finds keypoints.

    Parameters
    ----------
    source : str, path or PoseModel
        The name "body" for the bundled model, or a `.npz` file that `dpm pose train` wrote.

    Returns
    -------
    PoseModel

    Examples
    --------
    >>> import dpm
    >>> dpm.pose.load_model("body")
    <PoseModel 'person', 14 keypoints>
    """
    return load_one(source, PoseModel)


def read_pose_model(archive: Archive) -> PoseModel:
    """Build the model from an open file. The loader calls this for files with keypoints."""
    header = archive.header
    edges = tuple((int(a), int(b)) for a, b in header["edges"])
    return PoseModel(
        skeleton=Skeleton(tuple(map(str, header["keypoints"])), edges),
        parts=archive.build(Parts, "parts", extractor=extractor_named(header["features"])),
        refiner=archive.build(Refiner, "refiner") if header.get("refiner") else None,
        **{name: header[name] for name in PoseModel.SETTINGS},
    )
