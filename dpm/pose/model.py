"""A flexible mixture of parts (Yang and Ramanan, CVPR 2011): a tree whose parts have types."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike

import numpy as np

from dpm.features.extractor import HOG_WITH_COLOUR, Extractor
from dpm.model.archive import Archive, Contents, Group
from dpm.model.base import BaseModel
from dpm.model.checks import conform, require, require_springs, require_weights
from dpm.model.extractors import extractor_contents, read_extractor
from dpm.model.loading import load_one
from dpm.model.star import PART_SIZE
from dpm.structures.skeleton import Skeleton

POSE_CELL = 4
"""The side of a cell, in pixels of the scaled image."""
FULL_RECALL_THRESHOLD = -2.0
MAX_PARTS, MAX_TYPES, MAX_ANCHOR = 256, 32, 32
PATCH_CELLS = 4
"""The side, in cells, of the patch from which refinement predicts a keypoint's correction."""
HIDDEN, COVERED, OUTSIDE = range(3)
"""A part may be hidden by itself, or be covered or outside the picture with all its descendants."""
KEYPOINT_FEATURES = 16
"""The number of values from which a keypoint's score is predicted."""
GATE_FEATURES, IN_BOX_FEATURES = 6, 5
"""The same for the confidence of a pose in a gate's box, and for its keypoints' scores."""


@dataclass(frozen=True, eq=False)
class Occlusion:
    """The scores that stand in for the responses of parts that are not seen."""

    scores: np.ndarray
    """(P, T, 3) float32: of each type of each part, when it is HIDDEN, COVERED and OUTSIDE."""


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
    occlusion: Occlusion | None = None
    """Without it, as in the files of release 0.1, every part must be seen."""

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
        if self.occlusion:
            conform(self.occlusion, scores=((parts, types, 3), np.float32))

    @cached_property
    def below(self) -> np.ndarray:
        """(P, P) bool: entry [a, b] says whether part b is part a or one of its descendants."""
        below = np.eye(len(self.parents), dtype=bool)
        for part, parent in enumerate(self.parents[1:], 1):
            below[:, part] |= below[:, parent]
        return below

    def mirrored(self) -> "Parts":
        """Give the parts that score an image as these score its mirror image."""
        anchors, springs = self.anchors * (-1, 1), self.springs * (1, -1, 1, 1)
        filters = self.extractor.mirrored(self.filters)
        return replace(self, filters=filters, anchors=anchors, springs=springs)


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
class KeypointCalibration:
    """Logistic regressions that give the chance that a keypoint is visible and rightly placed."""

    weights: np.ndarray
    """(K, KEYPOINT_FEATURES) float64: each keypoint's weights for its `keypoint_features`."""


@dataclass(frozen=True, eq=False)
class Gate:
    """A box model that says where to look for poses, and how far its word counts."""

    model: str
    """The name of a bundled model."""
    weights: np.ndarray
    """(GATE_FEATURES,): with `gate_features`, they give the log-odds of a pose in a box."""
    keypoint_weights: np.ndarray
    """(K, IN_BOX_FEATURES): with `in_box_features`, they give those of its keypoints."""

    def __post_init__(self) -> None:
        require(isinstance(self.model, str) and self.model.isalpha(), "gate")
        conform(self, weights=((GATE_FEATURES,), np.float64))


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
    keypoint_calibration : KeypointCalibration or None
        It gives the keypoints their scores. Without it, a score is a share of the votes.
    gate : Gate or None
        The box model that the search follows, as `body` follows `person`.
    partners : tuple of int
        The keypoint that each one becomes in a mirror image, if the model learned from those.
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
    keypoint_calibration: KeypointCalibration | None = None
    gate: Gate | None = None
    partners: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        count = len(self.parts.keypoints)
        super().__post_init__()
        require(len(self.skeleton.names) == count, "keypoint names")
        require(all(0 <= a < count and 0 <= b < count for a, b in self.skeleton.edges), "skeleton")
        require(1 <= self.size <= 1000 and self.size / 2 <= self.smallest < np.inf, "size")
        require(sorted(self.partners) in ([], list(range(count))), "mirror partners")
        patches = count, PATCH_CELLS**2 * self.extractor.plain.channels + 1
        require(not self.refiner or self.refiner.local.shape[1:3] == patches, "refiner")
        if self.keypoint_calibration:
            conform(self.keypoint_calibration, weights=((count, KEYPOINT_FEATURES), np.float64))
        if self.gate:
            conform(self.gate, keypoint_weights=((count, IN_BOX_FEATURES), np.float64))

    def __repr__(self) -> str:
        return f"<PoseModel {self.label!r}, {len(self.skeleton.names)} keypoints>"

    @property
    def extractor(self) -> Extractor:
        """The features that the filters read."""
        return self.parts.extractor

    def _contents(self) -> Contents:
        optional = {
            "refiner": self.refiner,
            "occlusion": self.parts.occlusion,
            "keypoint_calibration": self.keypoint_calibration,
            "gate": self.gate,
        }
        header = {
            "keypoints": self.skeleton.names,
            "edges": self.skeleton.edges,
            "partners": self.partners,
            "gate_model": self.gate and self.gate.model,
            **{name: bool(group) for name, group in optional.items()},
        }
        groups = {name: group for name, group in optional.items() if group}
        features = extractor_contents(self.extractor)
        return Contents(
            header | features.header, {"parts": self.parts, **groups, **features.groups}
        )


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

    def optional(kind: type[Group], name: str) -> Group | None:
        return archive.build(kind, name) if header.get(name) else None

    extractor, occlusion = read_extractor(archive), optional(Occlusion, "occlusion")
    return PoseModel(
        skeleton=Skeleton(tuple(map(str, header["keypoints"])), edges),
        parts=archive.build(Parts, "parts", extractor=extractor, occlusion=occlusion),
        refiner=optional(Refiner, "refiner"),
        keypoint_calibration=optional(KeypointCalibration, "keypoint_calibration"),
        gate=archive.build(Gate, "gate", header["gate_model"]) if header.get("gate") else None,
        partners=tuple(map(int, header.get("partners", ()))),
        **{name: header[name] for name in PoseModel.SETTINGS},
    )
