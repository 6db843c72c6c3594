"""One class's examples, in a fixed amount of memory."""

from pathlib import Path

import numpy as np

from dpm.training.examples import Encoding, Examples
from dpm.training.solver import Problem

_FREE = 0
# A negative this far beyond the margin is unlikely to come back to it.
_EASY_MARGIN = 1.1
_MOST_ROWS = 200_000


class ExampleCache:
    """Rows of examples, with the solver's state. Pages that are never used cost no memory.

    An example is known by its image, sign, component and box. One that comes again replaces
    the old one and inherits its dual variable, so that the solver resumes where it was.
    """

    def __init__(self, encoding: Encoding, budget: float) -> None:
        rows = min(int(budget / (encoding.width + 4 * len(encoding.floor) + 256)), _MOST_ROWS)
        self.cells = np.zeros((rows, encoding.width), np.int8)
        self.extras = np.zeros((rows, len(encoding.floor)), np.float32)
        self.sign, self.cost, self.alpha, self.margin = np.zeros((4, rows))
        self.image, self.component = np.zeros((2, rows), np.int64)
        self.box = np.zeros((rows, 4))
        self._index()

    @property
    def problem(self) -> Problem:
        return Problem(self.cells, self.extras, self.sign, self.cost, self.alpha, self.margin)

    @property
    def used(self) -> np.ndarray:
        return np.flatnonzero(self.sign)

    @property
    def room(self) -> int:
        return len(self._free)

    def add(self, examples: Examples, image: int, sign: int, cost: float) -> None:
        """Store as many as there is room for."""
        for cells, extras, component, box in zip(*examples, strict=True):
            key = _key(image, sign, component, box)
            if (row := self._rows.get(key)) is None:
                if not self._free:
                    continue
                row = self._rows[key] = self._free.pop()
            self.cells[row], self.extras[row], self.box[row] = cells, extras, box
            self.image[row], self.component[row] = image, component
            self.sign[row], self.cost[row], self.margin[row] = sign, cost, 0
            self.alpha[row] = min(self.alpha[row], cost)

    def drop_easy_negatives(self) -> None:
        """Drop those that carry no weight, and more until a quarter of the rows is free."""
        negatives = np.flatnonzero(self.sign < 0)
        easiest_first = negatives[np.lexsort((-self.margin[negatives], self.alpha[negatives]))]
        easy = (self.alpha[negatives] == 0) & (self.margin[negatives] > _EASY_MARGIN)
        self.drop(easiest_first[: max(easy.sum(), len(self.sign) // 4 - self.room)])

    def drop(self, rows: np.ndarray) -> None:
        self.sign[rows] = self.alpha[rows] = _FREE
        self._index()

    def save(self, path: Path) -> None:
        used = self.used
        np.savez(path, used=used, **{name: array[used] for name, array in self._arrays().items()})

    def load(self, path: Path) -> None:
        with np.load(path) as stored:
            for name, array in self._arrays().items():
                array[stored["used"]] = stored[name]
        self._index()

    def _arrays(self) -> dict:
        return {name: array for name, array in vars(self).items() if not name.startswith("_")}

    def _index(self) -> None:
        used = self.used
        keys = map(
            _key, *(array[used] for array in (self.image, self.sign, self.component, self.box))
        )
        self._rows = dict(zip(keys, used.tolist(), strict=True))
        self._free = np.flatnonzero(self.sign == _FREE)[::-1].tolist()


def _key(image: int, sign: int, component: int, box: np.ndarray) -> tuple:
    return int(image), int(sign), int(component), box.tobytes()
