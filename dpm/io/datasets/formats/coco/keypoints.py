"""The "keypoints" of COCO's annotations, and the skeletons of its categories."""

import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from dpm.io.datasets.annotations import Findings
from dpm.structures.skeleton import Skeleton


class KeypointReader:
    """Reads the points in one file, and a category's skeleton when its first points turn up."""

    def __init__(self, path: Path, findings: Findings, strict: bool) -> None:
        """Unless `strict`, faulty points get only a warning, since the boxes are still of use."""
        self._path = path
        self._findings = findings
        self._strict = strict
        self._skeletons: dict[Any, Skeleton] = {}

    def read(
        self, entry: dict[str, Any], number: int, category: dict[str, Any], label: str
    ) -> np.ndarray | None:
        """An annotation's `visible_points`, or None if it has none."""
        try:
            return self._read(entry.get("keypoints"), category, label)
        except ValueError as error:
            if self._strict:
                raise
            where = f"{self._path}: annotation number {number}"
            self._findings.note(where, f"{error}; its points are left out")
            return None

    def _read(self, written: Any, category: dict[str, Any], label: str) -> np.ndarray | None:
        if not written or np.isnan(points := visible_points(written)).all():
            return None
        skeleton = self._skeletons.get(category["id"]) or self._skeleton(category, len(points))
        if len(points) != len(skeleton.names):
            count = len(skeleton.names)
            raise ValueError(f'"keypoints" holds {len(points)} points, but {label!r} has {count}')
        self._findings.add_skeleton(label, skeleton)
        return points

    def _skeleton(self, category: dict[str, Any], count: int) -> Skeleton:
        names = category.get("keypoints") or list(Skeleton.numbered(count).names)
        if not isinstance(names, list):
            raise ValueError(f'its category\'s "keypoints" is {reprlib.repr(names)}, not a list')
        try:
            edges = skeleton_edges(category.get("skeleton") or [], len(names))
        except (TypeError, ValueError, OverflowError):
            edges = ()
            self._findings.note(
                self._path,
                f'the "skeleton" of {category["name"]!r} is not a list of pairs of numbers from 1 '
                f"to {len(names)}, and is left out",
            )
        skeleton = Skeleton(tuple(str(name).strip() for name in names), edges)
        return self._skeletons.setdefault(category["id"], skeleton)


def visible_points(written: Any) -> np.ndarray:
    """Turn x, y and visibility into (k, 3): x, y and whether the point is hidden.

    A visibility of 0 marks an unlabelled point, which becomes NaN, and 1 marks a hidden one.
    """
    try:
        triples = np.array(written, float).reshape(-1, 3)
    except (TypeError, ValueError, OverflowError) as error:
        fault = f'"keypoints" is {reprlib.repr(written)}, not x, y and visibility for each point'
        raise ValueError(fault) from error
    labelled = (triples[:, 2] > 0) & np.isfinite(triples).all(axis=1)
    triples[:, 2] = triples[:, 2] == 1
    return np.where(labelled[:, None], triples, np.nan)


def skeleton_edges(written: Any, count: int) -> tuple[tuple[int, int], ...]:
    """COCO counts from 1. An export that counts from 0 gives itself away by using 0."""
    pairs = [(int(first), int(second)) for first, second in written]
    base = 0 if any(0 in pair for pair in pairs) else 1
    edges: dict[frozenset[int], tuple[int, int]] = {}
    for first, second in pairs:
        if not base <= min(first, second) <= max(first, second) < count + base:
            raise ValueError("no such point")
        if first != second:
            edges.setdefault(frozenset((first, second)), (first - base, second - base))
    return tuple(edges.values())
