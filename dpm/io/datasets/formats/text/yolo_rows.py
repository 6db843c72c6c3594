"""The rows of YOLO's label files: a class id, then coordinates as fractions of the image's size.

A row holds a box, a box with keypoints, an oriented box or an outline. Predictions add a
confidence, a track id or both. Nothing in a row says which of these it is, so `RowStyle`
decides from all the rows of a data set.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dpm.io.datasets.annotations import LabelledBox, box_around, from_centre_and_size
from dpm.io.datasets.formats.coco.keypoints import visible_points
from dpm.io.datasets.parsing import number
from dpm.structures.skeleton import Skeleton

# A box may overhang the image, but values past this are pixels and not fractions.
_LARGEST_FRACTION = 2.0


class Row(NamedTuple):
    class_id: float
    values: tuple[float, ...]
    ends_in_integer: bool
    """Whether the last value is written without a decimal point, as track ids are."""

    @classmethod
    def parse(cls, fields: list[str]) -> "Row":
        class_id, *values = (number(each, "a value") for each in fields)
        if len(values) < 4:
            raise ValueError("expected a class, then centre x, centre y, width and height")
        if max(map(abs, values[:4])) > _LARGEST_FRACTION:
            raise ValueError("coordinates must be fractions of the image's size, not pixels")
        return cls(class_id, tuple(values), fields[-1].isdecimal())


@dataclass(frozen=True)
class Classes:
    """What a data set's settings say about its classes and their keypoints."""

    names: dict[float, str] | None = None
    """The name of each class id. Without names, class 3 is called class_3."""
    keypoint_shape: tuple[int, int] | None = None
    """The number of keypoints, and the number of values for each: 2, or 3 with a visibility."""
    keypoint_names: dict[float, tuple[str, ...]] = field(default_factory=dict)
    mirror_order: tuple[int, ...] = ()
    """For each keypoint, the one that takes its place in a mirror image."""

    def name(self, class_id: float) -> str:
        if self.names is None:
            if class_id < 0 or class_id % 1:
                raise ValueError(f"the class is {class_id:g}, not a whole number from 0")
            return f"class_{class_id:.0f}"
        if class_id not in self.names:
            raise ValueError(f"class {class_id:g} is not among the {len(self.names)} names")
        return self.names[class_id]

    def skeleton(self, class_id: float, count: int) -> Skeleton:
        """Unnamed keypoints are numbered. Those that mirror each other become left and right."""
        if len(names := self.keypoint_names.get(class_id, ())) == count:
            return Skeleton(names)
        numbered = list(Skeleton.numbered(count).names)
        for first, second in enumerate(self.mirror_order[:count]):
            if first < second < count:
                numbered[first], numbered[second] = f"left_{first + 1}", f"right_{first + 1}"
        return Skeleton(tuple(numbered))


@dataclass(frozen=True)
class RowStyle:
    """How to read the values that follow the first four of a row."""

    rows: list[Row]
    """All the rows that have more than four values."""
    declared_shape: tuple[int, int] | None

    @cached_property
    def keypoint_shape(self) -> tuple[int, int] | None:
        lengths = {len(row.values) for row in self.rows}
        if self.declared_shape or len(lengths) != 1 or (extra := lengths.pop() - 4) < 3:
            return self.declared_shape
        table = np.array([row.values for row in self.rows])
        flags = table[:, 6::3]
        # An outline that follows the image's border also has values of 0 and 1.
        is_telling = extra % 2 or (flags == 2).any() or flags.size > 8
        if extra % 3 == 0 and np.isin(flags, (0, 1, 2)).all() and is_telling:
            return extra // 3, 3
        if extra % 2 == 0 and extra >= 6:
            # Keypoints lie in their box, and its size, if read as a point, usually does not.
            points = table[:, 2:].reshape(len(table), -1, 2)
            inside = (abs(points - table[:, None, :2]) <= 0.55 * table[:, None, 2:4]).all(axis=2)
            if (inside | (points == 0).all(axis=2))[:, 1:].all() and not inside[:, 0].all():
                return extra // 2, 2
        return None

    @cached_property
    def _has_track_ids(self) -> bool:
        """An id of 0 or 1 could also be a coordinate, so all the rows have to agree."""
        if not all(row.ends_in_integer for row in self.rows):
            return False
        return any(row.values[-1] > 1 for row in self.rows) or all(
            len(row.values) <= 6 for row in self.rows
        )

    @cached_property
    def _has_oriented_boxes(self) -> bool:
        return {len(self._split(row)[0]) for row in self.rows} - {4} == {8}

    def _split(self, row: Row) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The row's coordinates, and the confidence and track id that follow them."""
        count = len(row.values)
        if self.keypoint_shape and count > 4:
            wanted = 4 + self.keypoint_shape[0] * self.keypoint_shape[1]
            if not wanted <= count <= wanted + 2:
                raise ValueError(f"kpt_shape asks for {wanted} values after the class, not {count}")
            count = wanted
        elif count > 4:
            is_id = self._has_track_ids or (row.ends_in_integer and row.values[-1] > 1)
            count = (count - is_id) // 2 * 2
        return row.values[:count], row.values[count:]

    def read(self, row: Row, label: str) -> tuple[LabelledBox, bool]:
        """The row's object, and whether a confidence or a track id was dropped from it."""
        values, rest = self._split(row)
        if any(each < 0 or (each > 1 and each % 1) for each in rest):
            raise ValueError(
                "the last value is neither a confidence nor a track id; "
                "write an oriented box as its four corners"
            )
        if len(values) == 4 or self.keypoint_shape:
            box = from_centre_and_size(*values[:4])
            return LabelledBox(box, label, points=self._keypoints(values[4:])), bool(rest)
        if max(map(abs, values)) > _LARGEST_FRACTION:
            raise ValueError("coordinates must be fractions of the image's size, not pixels")
        outline = np.reshape(values, (-1, 2))
        found = LabelledBox(box_around(outline), label)
        return found.with_corners(outline) if self._has_oriented_boxes else found, bool(rest)

    def _keypoints(self, values: tuple[float, ...]) -> np.ndarray | None:
        if not values or not self.keypoint_shape:
            return None
        if self.keypoint_shape[1] == 3:
            points = visible_points(values)
        else:  # Without a visibility, 0 0 or a negative coordinate marks an unlabelled point.
            points = np.reshape(values, (-1, 2))
            points[(points == 0).all(axis=1) | (points < 0).any(axis=1)] = np.nan
        return None if np.isnan(points).all() else points
