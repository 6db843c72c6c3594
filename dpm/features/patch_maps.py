"""What a network saw in one image, and how that is read for any picture made from the image."""

from typing import NamedTuple

import numpy as np

from dpm.kernels.patch_maps import resample

# Cells read the coarsest level whose patches are at most this many times as wide as they are.
_CELLS_A_PATCH = 2.5


class PatchMaps(NamedTuple):
    """Grids of patches, each of which spans the whole image. Each is twice as fine as the last."""

    descriptions: tuple[np.ndarray, ...]
    """For each level, (rows, columns, K) int8: the network's output along its principal axes."""
    channels: tuple[np.ndarray, ...]
    """For each level, (rows, columns, C) float32: the features that the filters see."""
    to_image: np.ndarray
    """(3, 3): maps the picture's (x, y, 1) to the image, as shares of its width and height."""

    @property
    def nbytes(self) -> int:
        return sum(level.nbytes for level in (*self.descriptions, *self.channels))

    def warped(self, matrix: np.ndarray, low: np.ndarray) -> "PatchMaps":
        """Give the maps of a picture whose point p shows this one's `matrix @ (low + p)`."""
        affine = np.vstack([np.column_stack([matrix, matrix @ low]), [0, 0, 1]])
        return self._replace(to_image=self.to_image @ affine)

    def level_for(self, cell_sizes: np.ndarray) -> np.ndarray:
        """Choose the level for cells that span this many pixels of the picture."""
        rows, columns, _ = self.descriptions[0].shape
        (a, b, _), (c, d, _), _ = self.to_image.tolist()
        patches = cell_sizes * (abs(a * d - b * c) * rows * columns) ** 0.5
        level = np.ceil(-np.log2(_CELLS_A_PATCH * patches))
        return np.minimum(np.maximum(level, 0), len(self.descriptions) - 1).astype(int)

    def paint(
        self, out: np.ndarray, margin: int, first_centre: np.ndarray, cell_size: float
    ) -> None:
        """Fill the last channels of a grid of cells, but for its margin.

        The cell at out[0, 0] is centred on the x and y of `first_centre`.
        """
        patches = self.channels[self.level_for(np.array(cell_size))]
        resample(
            patches, self.to_patches(patches, cell_size * np.eye(2), first_centre), out, margin
        )

    def to_patches(self, level: np.ndarray, steps: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Map cell c, centred on the picture's `first + steps @ c`, to a level's patches."""
        to_level = self.to_image[:2] * [[level.shape[1]], [level.shape[0]]]
        linear = to_level[:, :2]
        return np.column_stack([linear @ steps, linear @ first + to_level[:, 2] - 0.5])
