"""The keypoints that a class of objects has."""

import logging
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dpm.errors import DpmError

SHOWN = 0.5
"""A keypoint is drawn if its score reaches this."""
_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])|^[lr](?=(?-i:[A-Z]))", re.IGNORECASE)

log = logging.getLogger("dpm")


@dataclass(frozen=True)
class Skeleton:
    """The names of a class's keypoints, and the pairs of them that are joined.

    Attributes
    ----------
    names : tuple of str
        The names, in the order in which the keypoints are stored.
    edges : tuple of (int, int)
        Pairs of 0-based indices into `names`. They need not form a tree.

    Examples
    --------
    >>> from dpm.structures.skeleton import Skeleton
    >>> face = Skeleton(("nose", "left_eye", "R Eye"), edges=((0, 1), (0, 2)))
    >>> face.sides
    ['', 'l', 'r']
    """

    names: tuple[str, ...]
    edges: tuple[tuple[int, int], ...] = ()

    @classmethod
    def numbered(cls, count: int) -> "Skeleton":
        """Make a skeleton for keypoints that have no names.

        Parameters
        ----------
        count : int
            The number of keypoints.

        Returns
        -------
        Skeleton

        Examples
        --------
        >>> from dpm.structures.skeleton import Skeleton
        >>> Skeleton.numbered(3).names
        ('1', '2', '3')
        """
        return cls(tuple(str(at) for at in range(1, count + 1)))

    @cached_property
    def sides(self) -> list[str]:
        """Each point's "l", "r" or "", from names such as "left_hip", "L Hip" or "hipLeft"."""
        return [side[0][0].lower() if (side := _SIDE.search(name)) else "" for name in self.names]

    @cached_property
    def keys(self) -> list[tuple[str, str]]:
        """Each point's side, and the other letters and digits of its name in lower case."""
        rests = (re.sub(r"[\W_]", "", _SIDE.sub("", name, 1)).lower() for name in self.names)
        return list(zip(self.sides, rests, strict=True))

    def find(self, side: str, rest: str) -> int | None:
        """Find a keypoint, however its name is spelt.

        Parameters
        ----------
        side : {"l", "r", ""}
        rest : str
            The other letters and digits of the name, in lower case.

        Returns
        -------
        int or None
            The keypoint's index, or None if the skeleton does not have it.

        Examples
        --------
        >>> from dpm.structures.skeleton import Skeleton
        >>> Skeleton(("nose", "Left Eye")).find("l", "eye")
        1
        """
        return self.keys.index((side, rest)) if (side, rest) in self.keys else None


def keypoint_order(model: Skeleton, labels: Skeleton, where: Path) -> np.ndarray:
    """Give the model's index of each keypoint of the labels in `where`, or -1 if it lacks one."""
    order = np.array([model.keys.index(key) if key in model.keys else -1 for key in labels.keys])
    numbered = any(all(map(str.isdecimal, each.names)) for each in (model, labels))
    if (order >= 0).sum() >= min(2, len(model.names), len(labels.names)) and not numbered:
        return order
    if len(model.names) != len(labels.names):
        raise DpmError(
            f"{where}: its {len(labels.names)} keypoints are not the model's "
            f"{len(model.names)}, by name or by number"
        )
    if not numbered:
        log.warning("%s: the keypoints' names differ, so they pair in order", where)
    return np.arange(len(order))


def in_order(keypoints: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Rearrange (..., K, 3) keypoints by a `keypoint_order`. Those that are lacking become 0."""
    return np.where(order[:, None] >= 0, keypoints[..., order, :], 0)


LSP = Skeleton(
    names=(
        *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
        *("right_wrist", "right_elbow", "right_shoulder"),
        *("left_shoulder", "left_elbow", "left_wrist"),
        *("neck", "head_top"),
    ),
    edges=(
        (12, 13),
        *((12, 8), (8, 7), (7, 6), (8, 2), (2, 1), (1, 0)),
        *((12, 9), (9, 10), (10, 11), (9, 3), (3, 4), (4, 5)),
    ),
)
"""The 14 joints of Leeds Sports Pose, as a tree that grows from the neck."""
