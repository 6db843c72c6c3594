"""What every format's reader produces: annotations of images, and findings about the files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm.io.datasets.dataset import Problem
from dpm.io.datasets.parsing import describe_fault
from dpm.io.datasets.stored_masks import MaskReader
from dpm.structures.boxes import around
from dpm.structures.oriented_boxes import corners_of
from dpm.structures.skeleton import Skeleton

DEFAULT_LABEL = "object"
"""The class of the boxes that a file leaves unnamed."""

Box = tuple[float, float, float, float]
NamedPoints = dict[str, tuple]
# An object that is only one point gets a box of this many pixels a side.
_LONE_POINT_SIDE = 32


class LabelledBox(NamedTuple):
    """One object, as its file describes it."""

    box: Box
    """0-based, half-open x1, y1, x2, y2, not yet clipped."""
    label: str
    difficult: bool = False
    points: np.ndarray | None = None
    """The (k, 2) keypoints in the order of the class's skeleton, with NaN where unlabelled.

    A third column, if there is one, is 1 for a point that is labelled as hidden.
    """
    segmented: bool = False
    corners: np.ndarray | None = None
    """The (4, 2) corners of an oriented box. `box` is then the upright box around them."""
    zero_angle: bool = False
    """Whether the file states an angle of 0, which matters only if other boxes are turned."""
    named_points: NamedPoints | None = None
    """Keypoints by name, which `order_named_points` turns into `points`."""
    area: float | None = None
    """The area of the object's outline, if the file states it."""

    def with_corners(self, corners: np.ndarray) -> "LabelledBox":
        corners = corners.round(9)  # A quarter turn then gives exact coordinates.
        return self._replace(box=box_around(corners), corners=corners)

    def turned(self, degrees: float | None) -> "LabelledBox":
        """The object after its box is turned clockwise about its centre."""
        if degrees is None:
            return self
        if degrees % 360 == 0:
            return self._replace(zero_angle=True)
        return self.with_corners(box_corners(self.box, degrees))


@dataclass
class Annotation:
    """What a file says about one image, before it is compared with that image."""

    source: Path
    name: str
    image: Path
    objects: list[LabelledBox]
    declared_size: tuple[int, int] | None = None
    """The image's width and height according to the file."""
    image_id: int | str | None = None
    relative: bool = False
    """Whether the coordinates are fractions of the image's width and height instead of pixels."""
    masks: MaskReader | None = None


@dataclass
class Findings:
    """What reading collects besides the annotations: problems, class ids and skeletons."""

    problems: list[Problem] = field(default_factory=list)
    category_ids: dict[str, int] = field(default_factory=dict)
    class_names: list[str] = field(default_factory=list)
    """The classes of a YOLO set in the order of their ids, if the files name them."""
    skeletons: dict[str, Skeleton] = field(default_factory=dict)
    """The skeleton of each class that has labelled keypoints."""
    declared_skeletons: dict[str, Skeleton] = field(default_factory=dict)
    """The skeletons that the files define, which give the order of named keypoints."""
    _tallies: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))

    def add_skeleton(self, label: str, skeleton: Skeleton) -> None:
        if self.skeletons.setdefault(label, skeleton).names != skeleton.names:
            raise ValueError(f"the keypoints of {label!r} differ from those read before")

    def note(self, where: Path | str, text: str) -> None:
        """Record a warning."""
        self.problems.append(Problem(f"{where}: {text}"))

    def refuse(self, where: Path | str, error: Exception) -> None:
        """Record an error."""
        self.problems.append(Problem(describe_fault(where, error), broken=True))

    def tally(self, text: str, *files: Path) -> None:
        """Count cases of a common fault, each in its file. All the cases share one warning."""
        for file in files:
            self._tallies[text].append(file)

    def all_problems(self) -> tuple[Problem, ...]:
        counted = [
            Problem(f"{min(files).parent}: {text}: {len(files)}, first {min(files).name}")
            for text, files in self._tallies.items()
        ]
        return (*self.problems, *counted)

    @contextmanager
    def reading(self, where: Path | str) -> Iterator[None]:
        """Record a fault in the block as an error, and carry on after the block."""
        try:
            yield
        except (OSError, ValueError) as error:
            self.refuse(where, error)


def box_around(points: np.ndarray) -> Box:
    """The smallest box around (k, 2) points, of which some may be NaN."""
    x1, y1, x2, y2 = around(points).tolist()
    return x1, y1, x2, y2


def box_of_keypoints(points: np.ndarray) -> Box:
    """The box of an object that has only keypoints. A lone point gets a square around it."""
    x1, y1, x2, y2 = box_around(points[:, :2])
    if np.isfinite(points[:, 0]).sum() == 1:
        return from_centre_and_size(x1, y1, _LONE_POINT_SIDE, _LONE_POINT_SIDE)
    return x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)  # Points in one row still make a box.


def box_corners(box: Box, degrees: float = 0) -> np.ndarray:
    """The (4, 2) corners of a box that is turned clockwise about its centre."""
    start, end = np.reshape(box, (2, 2))
    return corners_of((start + end) / 2, end - start, degrees)


def from_corner_and_size(x: float, y: float, width: float, height: float) -> Box:
    if width < 0 or height < 0:
        raise ValueError(f"a box has the negative size {width:g} × {height:g}")
    return x, y, x + width, y + height


def from_centre_and_size(x: float, y: float, width: float, height: float) -> Box:
    return from_corner_and_size(x - width / 2, y - height / 2, width, height)


def from_two_corners(xmin: float, ymin: float, xmax: float, ymax: float) -> Box:
    if xmin > xmax or ymin > ymax:
        raise ValueError(
            f"its box runs backwards, from xmin {xmin:g}, ymin {ymin:g} to xmax {xmax:g}, "
            f"ymax {ymax:g}; write the far corner there, not a width and height"
        )
    return xmin, ymin, xmax, ymax


def from_named_points(label: str, points: NamedPoints) -> LabelledBox:
    """An object that is given by its keypoints alone."""
    return LabelledBox(
        box_of_keypoints(np.array([each[:2] for each in points.values()])),
        label,
        named_points=points,
    )


def annotations_of_points(
    source: Path, image: Path, label: str, points: np.ndarray, findings: Findings
) -> Iterator[Annotation]:
    """Yield the annotation of an image with one object, if its keypoints span a box."""
    x1, y1, x2, y2 = box = (
        box_of_keypoints(points) if len(points) == 1 else box_around(points[:, :2])
    )
    if x1 < x2 and y1 < y2:
        yield Annotation(source, image.stem, image, [LabelledBox(box, label, points=points)])
    else:  # Without its object, the image would pass for a background.
        findings.note(source, f"{image.name}: too few points are labelled, and it is left out")


def order_named_points(annotations: list[Annotation], findings: Findings) -> None:
    """Give each class a skeleton of all its keypoints' names, and put the points in that order.

    Names that no file declares are sorted, with numbers in order of value.
    """
    used: dict[str, set[str]] = defaultdict(set)
    for annotation in annotations:
        for each in annotation.objects:
            if each.named_points:
                used[each.label].update(each.named_points)
    for label, names in used.items():
        declared = findings.declared_skeletons.get(label, Skeleton(()))
        others = sorted(names - set(declared.names), key=_natural_order)
        findings.add_skeleton(label, Skeleton((*declared.names, *others), declared.edges))
    for annotation in annotations if used else ():
        for row, each in enumerate(annotation.objects):
            if named := each.named_points:
                order = findings.skeletons[each.label].names
                points = np.array([(*named.get(name, (np.nan, np.nan)), 0)[:3] for name in order])
                annotation.objects[row] = each._replace(points=points)


def _natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name), name
