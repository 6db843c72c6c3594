"""The poses that a search finds, before voting."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpm.kernels.suppression import suppress
from dpm.structures.boxes import around, clipped

PEAK_RADIUS = 6
"""Poses whose roots are within this many cells of each other belong to one object."""
VOTING_RANGE = 0.4
"""A pose that scores this much less than the best one of its object has no vote."""


class Poses(NamedTuple):
    """A batch of n poses of one model, which has P parts."""

    score: np.ndarray
    """(n,) float32: the score of each pose."""
    points: np.ndarray
    """(n, P, 2) float32: x and y of each part's centre, in pixels. The root comes first."""
    cell_size: np.ndarray
    """(n,): the pixels that a cell spans."""
    evidence: np.ndarray
    """(n, P, 4) float32: the `PartEvidence` that each part is seen."""

    @classmethod
    def joined(cls, parts: int, groups: Sequence["Poses"]) -> "Poses":
        points, evidence = (np.empty((0, parts, width), np.float32) for width in (2, 4))
        none = cls(np.empty(0, np.float32), points, np.empty(0), evidence)
        return cls(*map(np.concatenate, zip(none, *groups, strict=True)))

    def take(self, rows: np.ndarray | int) -> "Poses":
        return Poses(*(column[rows] for column in self))

    @property
    def attached(self) -> np.ndarray:
        """(n, P): marks the parts that are neither covered nor outside the picture."""
        return self.evidence[..., 0] >= 0

    def boxes(self, margin: float = 0) -> np.ndarray:
        """Give the (n, 4) boxes around the attached parts, with a margin of that many cells."""
        boxes = around(np.where(self.attached[..., None], self.points, np.nan))
        return boxes + margin * self.cell_size[..., None] * (-1, -1, 1, 1)

    def unsuppressed(
        self, image_size: tuple[int, int], overlap: float, merit: np.ndarray | None = None
    ) -> np.ndarray:
        """Apply non-maximum suppression by score or `merit`. Give the rows left, best first."""
        ranking = np.argsort(-(self.score if merit is None else merit), kind="stable")
        return ranking[suppress(clipped(self.boxes(1)[ranking], *image_size), overlap)]


class Variants:
    """Groups of poses, each a good one followed by those that differ from it in one limb."""

    def __init__(self, groups: Sequence[Poses]) -> None:
        # They are sorted from left to right, so that a large image needs no table of all pairs.
        self._groups = sorted(groups, key=lambda group: group.points[0, 0, 0])
        self._roots = np.reshape([group.points[0, 0] for group in self._groups], (-1, 2))
        self._scores = np.array([group.score[0] for group in self._groups])

    def __or__(self, other: "Variants") -> "Variants":
        return Variants(self._groups + other._groups)

    def near(self, pose: Poses) -> Poses:
        """Join the groups whose root is near this one pose's, and that score almost as well."""
        root, radius = pose.points[0], PEAK_RADIUS * pose.cell_size
        rows = np.arange(*np.searchsorted(self._roots[:, 0], [root[0] - radius, root[0] + radius]))
        close = np.linalg.norm(self._roots[rows] - root, axis=1) <= radius
        rows = rows[close & (self._scores[rows] > pose.score - VOTING_RANGE)]
        return Poses.joined(len(pose.points), [self._groups[row] for row in rows])
