"""Rectangles on an integer grid, of pixels, cells or tiles."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple


class Rect(NamedTuple):
    """The rows from `top` to `bottom` and the columns from `left` to `right`, without the ends.

    The coordinates may be negative.
    """

    top: int
    bottom: int
    left: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return max(self.bottom - self.top, 0) * max(self.right - self.left, 0)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def __and__(self, other: "Rect") -> "Rect":
        """Return the intersection, which may have no area."""
        return Rect(
            max(self.top, other.top),
            min(self.bottom, other.bottom),
            max(self.left, other.left),
            min(self.right, other.right),
        )

    def grown(self, before: int, after: int) -> "Rect":
        """Add `before` at the top and left, and `after` at the bottom and right."""
        return Rect(self.top - before, self.bottom + after, self.left - before, self.right + after)

    def scaled(self, factor: int) -> "Rect":
        return Rect(
            self.top * factor, self.bottom * factor, self.left * factor, self.right * factor
        )

    def within(self, other: "Rect") -> "Rect":
        """Return the same rectangle, counted from the top-left corner of `other`."""
        y, x = other.top, other.left
        return Rect(self.top - y, self.bottom - y, self.left - x, self.right - x)

    def split(self, rows: int, columns: int) -> list["Rect"]:
        """Cut it into nearly equal pieces, none larger than `rows` by `columns`."""
        return [
            Rect(top, bottom, left, right)
            for top, bottom in pairwise(_cuts(self.top, self.bottom, rows))
            for left, right in pairwise(_cuts(self.left, self.right, columns))
        ]


def hull(rects: Sequence[Rect]) -> Rect:
    """Return the smallest rectangle that contains them all."""
    if len(rects) == 1:
        return rects[0]
    tops, bottoms, lefts, rights = zip(*rects, strict=True)
    return Rect(min(tops), max(bottoms), min(lefts), max(rights))


def _cuts(start: int, stop: int, longest: int) -> list[int]:
    pieces = -(-(stop - start) // longest)
    return [start + (stop - start) * i // pieces for i in range(pieces + 1)]
