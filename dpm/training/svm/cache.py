"""One class's examples, in a fixed amount of memory."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm.kernels.svm import Problem

# These are the kinds of row. Negatives have kinds below zero, and positives above.
TURNED_NEGATIVE, NEGATIVE, _FREE, WARPED = -2, -1, 0, 1
LATENT = (2, 3)
"""A box has a latent positive from the even steps of the pyramid, and one from the odd steps."""
# An example this far beyond the margin is unlikely to come back to it.
_EASY_SLACK = 0.1
_MOST_ROWS = 200_000


def latent_kind(parity: int, copy: int) -> int:
    """Give the kind of a latent positive. Copy 0 is the object as it was labelled."""
    return LATENT[parity] + 2 * copy


class Examples(NamedTuple):
    """Some examples of one class, as columns in the form that `dpm.kernels.svm` takes."""

    cells: np.ndarray
    extras: np.ndarray
    places: np.ndarray
    margin: np.ndarray
    component: np.ndarray
    box: np.ndarray
    """(n, 4): a negative's window, or a positive's labelled box."""

    @classmethod
    def joined(cls, groups: list["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*groups, strict=True)))


class Widths(NamedTuple):
    """How many cells, extras and places an example has."""

    cells: int
    extras: int
    places: int


class ExampleCache:
    """Rows of examples, with the solver's state. Pages that are never used cost no memory.

    An example is known by its image, kind, component and box. One that comes again replaces
    the old one and inherits its dual variable, so that the solver resumes where it was.
    """

    def __init__(self, widths: Widths, budget: float) -> None:
        rows = min(
            int(budget / (widths.cells + 4 * (widths.extras + widths.places) + 256)), _MOST_ROWS
        )
        self.spare_rows = rows // 6
        self.cells = np.zeros((rows, widths.cells), np.int8)
        self.extras = np.zeros((rows, widths.extras), np.float32)
        self.places = np.zeros((rows, widths.places), np.int32)
        self.margin, self.cost, self.alpha, self.negative_slack = np.zeros((4, rows))
        self.kind, self.image, self.component = np.zeros((3, rows), np.int64)
        self.box = np.zeros((rows, 4))
        self._index()

    @property
    def problem(self) -> Problem:
        sign = np.sign(self.kind).astype(np.float64)
        state = self.margin, self.cost, self.alpha, self.negative_slack
        return Problem(self.cells, self.extras, self.places, sign, *state)

    @property
    def used(self) -> np.ndarray:
        return np.flatnonzero(self.kind)

    @property
    def room(self) -> int:
        return len(self._free)

    def add(self, examples: Examples, image: int, kind: int, cost: float) -> None:
        """Store as many of the examples as there is room for."""
        for cells, extras, places, margin, component, box in zip(*examples, strict=True):
            key = _key(image, kind, component, box)
            if (row := self._rows.get(key)) is None:
                if not self._free:
                    continue
                row = self._rows[key] = self._free.pop()
            self.cells[row], self.extras[row], self.places[row] = cells, extras, places
            self.image[row], self.component[row], self.box[row] = image, component, box
            self.kind[row], self.margin[row], self.cost[row] = kind, margin, cost
            self.negative_slack[row] = -margin
            self.alpha[row] = min(self.alpha[row], cost)

    def drop_easy(self, rows: np.ndarray) -> None:
        """Of these rows, drop those that carry no weight, and more until `spare_rows` are free."""
        easiest_first = rows[np.lexsort((-self.negative_slack[rows], self.alpha[rows]))]
        easy = (self.alpha[rows] == 0) & (self.negative_slack[rows] > _EASY_SLACK)
        self.drop(easiest_first[: max(easy.sum(), self.spare_rows - self.room)])

    def drop(self, rows: np.ndarray) -> None:
        self.kind[rows] = self.alpha[rows] = _FREE
        self._index()

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            for array in self._small_arrays():
                file.write(array.data)
            for row in self.used:  # One by one, since a copy of them all would break the budget.
                file.write(self.cells[row].data)

    def load(self, path: Path) -> None:
        with path.open("rb") as file:
            for array in self._small_arrays():
                array[...] = np.frombuffer(file.read(array.nbytes), array.dtype).reshape(
                    array.shape
                )
            for row in self.used:
                self.cells[row] = np.frombuffer(file.read(self.cells.shape[1]), np.int8)
        self._index()

    def _small_arrays(self) -> list[np.ndarray]:
        solver: list[np.ndarray] = [
            self.extras,
            self.places,
            self.margin,
            self.cost,
            self.alpha,
            self.negative_slack,
        ]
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
