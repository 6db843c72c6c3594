"""iBUG's .pts files: the landmarks of one object, beside the image of the same name."""

import reprlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from dpm.io.datasets.annotations import (
    MEGABYTE,
    Annotation,
    Findings,
    Layout,
    annotations_of_points,
    number,
    read_lines,
)
from dpm.io.files import listing
from dpm.io.images import IMAGE_SUFFIXES
from dpm.structures.skeleton import Skeleton

_SIZE_LIMIT = MEGABYTE
_FACE_POINTS = 68


def find_pts(path: Path) -> Layout | None:
    files = listing(path, {".pts"})
    return Layout("iBUG .pts", {None: partial(_read, files)}) if files else None


def _read(files: list[Path], findings: Findings) -> Iterator[Annotation]:
    by_stem = defaultdict(list)
    for image in listing(files[0].parent, IMAGE_SUFFIXES):
        by_stem[image.stem].append(image)
    orphans = []
    for file in files:
        if not (images := by_stem.pop(file.stem, None)):
            orphans.append(file)
            continue
        with findings.reading(file):
            if len(images) > 1:
                names = " or ".join(image.name for image in images)
                raise ValueError(f"it could describe {names}; keep only one")
            points = _read_points(file)
            label = _register(len(points), findings)
            yield from annotations_of_points(file, images[0], label, points, findings)
    findings.note_files(orphans, ".pts files with no image are left out")
    findings.note_unlabelled([image for each in by_stem.values() for image in each], "are left out")


def _register(count: int, findings: Findings) -> str:
    """The label of objects with this many points, whose skeleton it adds."""
    for skeleton in findings.skeletons.values():
        if (earlier := len(skeleton.names)) != count:
            raise ValueError(f"it has {count} points, but the files before it have {earlier}")
    label = "face" if count == _FACE_POINTS else "object"
    findings.add_skeleton(label, Skeleton.numbered(count))
    return label


def _read_points(path: Path) -> np.ndarray:
    """(k, 2), with NaN where unlabelled."""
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
    # Placeholders are such as 0 0 and -1 -1. Other points outside the image are real.
    placeholder = (points[:, 0] == points[:, 1]) & (points[:, 0] <= 0)
    points[placeholder | ~np.isfinite(points).all(axis=1)] = np.nan
    return points - 0.5
