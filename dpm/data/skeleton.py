"""The keypoints that a class of objects has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Skeleton:
    """The names of the points, in the order in which they are stored, and which are joined."""

    names: tuple[str, ...]
    edges: tuple[tuple[int, int], ...] = ()
    """Pairs of 0-based indices into `names`. They need not form a tree."""

    @classmethod
    def numbered(cls, count: int) -> "Skeleton":
        """For points that have no names."""
        return cls(tuple(str(at) for at in range(1, count + 1)))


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
