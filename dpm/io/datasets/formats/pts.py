"""iBUG's .pts files: the landmarks of one object, beside the image of the same name."""

import reprlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from dpm.io.datasets.annotations import DEFAULT_LABEL, Annotation, Findings, annotations_of_points
from dpm.io.datasets.parsing import MEGABYTE, number, read_lines
from dpm.io.datasets.per_image import per_image_layout
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree
from dpm.io.files import listing
from dpm.structures.skeleton import Skeleton

_SIZE_LIMIT = MEGABYTE
_FACE_POINTS = 68


def find_pts(tree: Tree, path: Path) -> Layout | None:
    if not listing(path, {".pts"}):
        return None
    files = tree.files(path, {".pts"})
    return per_image_layout("iBUG .pts", tree, path, files, partial(_read, tree))


def _read(tree: Tree, files: list[Path], findings: Findings) -> Iterator[Annotation]:
    for file in files:
        if not tree.candidates(file, file.stem):
            findings.tally(".pts files with no image are left out", file)
            continue
        with findings.reading(file):
            image, points = tree.claim(file), _read_points(file)
            label = _register(len(points), findings)
            yield from annotations_of_points(file, image, label, points, findings)


def _register(count: int, findings: Findings) -> str:
    """Add the skeleton of objects with this many points, and return their class."""
    for skeleton in findings.skeletons.values():
        if (earlier := len(skeleton.names)) != count:
            raise ValueError(f"it has {count} points, but the files before it have {earlier}")
    label = "face" if count == _FACE_POINTS else DEFAULT_LABEL
    findings.add_skeleton(label, Skeleton.numbered(count))
    return label


def _read_points(path: Path) -> np.ndarray:
    """The (k, 2) points, with NaN where unlabelled."""
    pairs, declared = [], None
    for at, line in enumerate(read_lines(path, _SIZE_LIMIT), 1):
        key, colon, value = line.partition(":")
        if key.strip().lower() == "n_points":
            declared = number(value.strip(), "n_points")
        elif not colon and (fields := line.strip().strip("{}").split()):
            try:
                x, y = map(float, fields)
            except ValueError as error:
                fault = "expected x and y, with a space between and a point for decimals"
                raise ValueError(f"line {at}, {reprlib.repr(line)}: {fault}") from error
            pairs.append((x, y))
    if not pairs:
        raise ValueError("it holds no points")
    if declared not in (None, len(pairs)):
        raise ValueError(f"n_points is {declared:g}, but it holds {len(pairs)} points")
    points = np.array(pairs)
    # Tools write 0 0 or -1 -1 for an unlabelled point. Other points outside the image are real.
    placeholder = (points[:, 0] == points[:, 1]) & (points[:, 0] <= 0)
    points[placeholder | ~np.isfinite(points).all(axis=1)] = np.nan
    return points - 0.5
