"""The pixels that objects cover."""

from typing import NamedTuple

import numpy as np


class Cutout(NamedTuple):
    """An object's mask, stored only for a rectangle that lies wholly inside the image.

    Attributes
    ----------
    left, top : int
        The column and the row of the image at which the rectangle starts.
    pixels : (rows, columns) bool array
        True where the object is. An empty mask has no rows and no columns.

    Examples
    --------
    >>> import numpy as np
    >>> from dpm.structures.masks import Cutout
    >>> cutout = Cutout(left=5, top=1, pixels=np.eye(2, dtype=bool))
    >>> cutout.box, cutout.area
    ((5, 1, 7, 3), 2)
    """

    left: int
    top: int
    pixels: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, left: int = 0, top: int = 0) -> "Cutout":
        """Copy the smallest rectangle that holds all of a mask's pixels.

        Parameters
        ----------
        mask : (rows, columns) bool array
        left, top : int, optional
            The column and the row of the image at which `mask` starts.

        Returns
        -------
        Cutout

        Examples
        --------
        >>> import numpy as np
        >>> from dpm.structures.masks import Cutout
        >>> Cutout.of(np.array([[0, 0, 0], [0, 1, 1]], bool)).box
        (1, 1, 3, 2)
        """
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        if not len(rows):
            return cls(0, 0, np.zeros((0, 0), bool))
        crop = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return cls(left + int(columns[0]), top + int(rows[0]), crop.astype(bool, order="C"))

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The rectangle, as half-open x1, y1, x2, y2."""
        rows, columns = self.pixels.shape
        return self.left, self.top, self.left + columns, self.top + rows

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rectangle's rows and columns in the image."""
        x1, y1, x2, y2 = self.box
        return slice(y1, y2), slice(x1, x2)

    @property
    def area(self) -> int:
        """The number of pixels that the object covers."""
        return int(np.count_nonzero(self.pixels))

    def full(self, width: int, height: int) -> np.ndarray:
        """Make the mask of the whole image.

        Parameters
        ----------
        width, height : int
            The image's size in pixels.

        Returns
        -------
        (height, width) bool array

        Examples
        --------
        >>> import numpy as np
        >>> from dpm.structures.masks import Cutout
        >>> Cutout(1, 0, np.ones((1, 2), bool)).full(3, 2).astype(int).tolist()
        [[0, 1, 1], [0, 0, 0]]
        """
        mask = np.zeros((height, width), bool)
        mask[self.slices] = self.pixels
        return mask


class Segmentation(NamedTuple):
    """The masks of one image."""

    objects: list[Cutout | None]
    """There is one for each box, and it is None for an object that has no mask."""
    void: np.ndarray | None = None
    """(height, width) bool: the pixels that count as neither object nor background."""
