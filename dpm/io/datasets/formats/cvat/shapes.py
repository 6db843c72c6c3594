"""Turning the shapes that were drawn in CVAT into objects."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpm.io.datasets.annotations import Findings, LabelledBox, NamedPoints, from_named_points
from dpm.io.datasets.parsing import number


class Keypoints(NamedTuple):
    """A skeleton, or a shape of loose points."""

    label: str
    points: NamedPoints
    is_skeleton: bool

    @classmethod
    def loose(cls, label: str, points: np.ndarray) -> "Keypoints":
        """A single point is named by its label, and several points are numbered."""
        names = [label] if len(points) == 1 else [str(at) for at in range(1, len(points) + 1)]
        return cls(label, dict(zip(names, map(tuple, points.tolist()), strict=True)), False)


Shape = LabelledBox | Keypoints | None
"""None stands for a shape that outlines no object, such as a line or a cuboid."""


def with_attributes(found: LabelledBox, attributes: Any) -> LabelledBox:
    """Apply a shape's rotation, in degrees about its centre, and its "difficult" attribute."""
    if not isinstance(attributes, dict):
        return found
    if str(attributes.get("difficult")).lower() in ("1", "true", "yes"):
        found = found._replace(difficult=True)
    rotation = attributes.get("rotation")
    return found if rotation is None else found.turned(number(rotation, "rotation"))


def objects_of(
    shapes: Iterable[tuple[Shape, Any]], image: Path, findings: Findings
) -> list[LabelledBox]:
    """The objects among an image's shapes, each of which comes with its group's id, if any.

    Keypoints belong to the box in their group. A skeleton without one gets the box around it.
    """
    objects: list[LabelledBox] = []
    rows_in_group, others = defaultdict(list), []
    for shape, group in shapes:
        if not isinstance(shape, LabelledBox):
            others.append((shape, group))
            continue
        if group:
            rows_in_group[group].append(len(objects))
        objects.append(shape)
    for shape, group in others:
        if shape and len(rows := rows_in_group[group]) == 1:
            points = (objects[rows[0]].named_points or {}) | shape.points
            objects[rows[0]] = objects[rows[0]]._replace(named_points=points)
        elif shape and shape.is_skeleton and shape.points:
            objects.append(from_named_points(shape.label, shape.points))
        else:
            findings.tally("lines, lone points and cuboids are left out", image)
    return objects
