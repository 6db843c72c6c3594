"""One class's examples, in a fixed amount of memory."""

from pathlib import Path

import numpy as np

from dpm.training.examples import Encoding, Examples
from dpm.training.solver import Problem

# The kinds of row. A box has two latent positives, from the even and the odd pyramid steps,
# which teaches a model to bear small changes of scale.
NEGATIVE, _FREE, WARPED = -1, 0, 1
LATENT = (2, 3)
# A negative this far beyond the margin is unlikely to come back to it.
_EASY_MARGIN = 1.1
_MOST_ROWS = 200_000


class ExampleCache:
    """Rows of examples, with the solver's state. Pages that are never used cost no memory.

    An example is known by its image, kind, component and box. One that comes again replaces
    the old one and inherits its dual variable, so that the solver resumes where it was.
    """

    def __init__(self, encoding: Encoding, budget: float) -> None:
        rows = min(int(budget / (encoding.width + 4 * len(encoding.floor) + 256)), _MOST_ROWS)
        self.spare_rows = rows // 6
        self.cells = np.zeros((rows, encoding.width), np.int8)
        self.extras = np.zeros((rows, len(encoding.floor)), np.float32)
        self.cost, self.alpha, self.margin = np.zeros((3, rows))
        self.kind, self.image, self.component = np.zeros((3, rows), np.int64)
        self.box = np.zeros((rows, 4))
        self._index()

    @property
    def problem(self) -> Problem:
        sign = np.sign(self.kind).astype(np.float64)
        return Problem(self.cells, self.extras, sign, self.cost, self.alpha, self.margin)

    @property
    def used(self) -> np.ndarray:
        return np.flatnonzero(self.kind)

    @property
    def room(self) -> int:
        return len(self._free)

    def add(self, examples: Examples, image: int, kind: int, cost: float) -> None:
        """Store as many as there is room for."""
        for cells, extras, component, box in zip(*examples, strict=True):
            key = _key(image, kind, component, box)
            if (row := self._rows.get(key)) is None:
                if not self._free:
                    continue
                row = self._rows[key] = self._free.pop()
            self.cells[row], self.extras[row], self.box[row] = cells, extras, box
            self.image[row], self.component[row] = image, component
            self.kind[row], self.cost[row], self.margin[row] = kind, cost, 0
            self.alpha[row] = min(self.alpha[row], cost)

    def drop_easy_negatives(self) -> None:
        """Drop those that carry no weight, and more until `spare_rows` are free."""
        negatives = np.flatnonzero(self.kind < 0)
        easiest_first = negatives[np.lexsort((-self.margin[negatives], self.alpha[negatives]))]
        easy = (self.alpha[negatives] == 0) & (self.margin[negatives] > _EASY_MARGIN)
        self.drop(easiest_first[: max(easy.sum(), self.spare_rows - self.room)])

    def drop(self, rows: np.ndarray) -> None:
        self.kind[rows] = self.alpha[rows] = _FREE
        self._index()

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            for array in self._small_arrays():
                np.save(file, array)
            for row in self.used:  # One by one, since a copy of them all would break the budget.
                file.write(self.cells[row].data)

    def load(self, path: Path) -> None:
        with path.open("rb") as file:
            for array in self._small_arrays():
                array[...] = np.load(file)
            for row in self.used:
                self.cells[row] = np.frombuffer(file.read(self.cells.shape[1]), np.int8)
        self._index()

    def _small_arrays(self) -> list[np.ndarray]:
        solver: list[np.ndarray] = [self.extras, self.cost, self.alpha, self.margin]
        return [*solver, self.kind, self.image, self.component, self.box]

    def _index(self) -> None:
        used = self.used
        keys = map(
            _key, *(array[used] for array in (self.image, self.kind, self.component, self.box))
        )
        self._rows = dict(zip(keys, used.tolist(), strict=True))
        self._free = np.flatnonzero(self.kind == _FREE)[::-1].tolist()


def _key(image: int, kind: int, component: int, box: np.ndarray) -> tuple:
    return int(image), int(kind), int(component), box.tobytes()
