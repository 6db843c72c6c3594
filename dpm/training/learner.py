"""One class's model as it learns, with its examples."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dpm.kernels.svm import CELL_SCALE
from dpm.model.loading import load_model
from dpm.model.star import Model
from dpm.training.initialisation.design import Design
from dpm.training.initialisation.parts import with_parts
from dpm.training.initialisation.roots import face_one_way
from dpm.training.svm.cache import NEGATIVE, WARPED, ExampleCache, Examples
from dpm.training.svm.encoding import Encoding, with_views
from dpm.training.svm.solver import solve

NEGATIVE_WEIGHT = 0.43
"""The cost of a negative, beside a positive's."""


class Learner:
    """It uses at most `budget` bytes for examples."""

    def __init__(self, model: Model, design: Design, mirror: bool, budget: float) -> None:
        self.label, self.design = model.label, design
        self._mirror, self._budget = mirror, budget
        self._added = 0
        self._start_from(model)

    @property
    def positives(self) -> np.ndarray:
        """Their rows in the cache."""
        return np.flatnonzero(self.cache.kind > 0)

    @property
    def most_boxes(self) -> int:
        """More would crowd out the negatives."""
        return self.cache.spare_rows

    def _start_from(self, model: Model) -> None:
        self.model, self.encoding = model, Encoding(model, self._mirror)
        self.cache = ExampleCache(self.encoding.widths, self._budget)

    def guess_roots(self, rng: np.random.Generator) -> None:
        """Turn the warped positives to face one way, and take their mean as each root."""
        weights = np.zeros((len(self.design.roots), len(self.encoding.lower_bound)))
        for view, rows in enumerate(self._by_view(self.positives)):
            if len(rows):
                root = self.encoding.views[view].root
                cells = self.cache.cells[rows, : root.size].reshape(-1, *root.shape)
                cells = face_one_way(cells, self.model.extractor, rng) if self._mirror else cells
                self.cache.cells[rows, : root.size] = cells.reshape(len(rows), -1)
                weights[view, : root.size] = cells.mean(axis=0).ravel() / CELL_SCALE
        self.model = self.encoding.decode(self.model, list(weights))

    def add_parts(self, rng: np.random.Generator) -> None:
        """The examples so far have no parts, and go."""
        if count := self.design.parts:
            views = self.model.components[:: self.encoding.twins]
            grown = [with_parts(view, count, self.encoding, rng) for view in views]
            self._start_from(with_views(self.model, grown, self._mirror))

    def outdate_positives(self, kind: int) -> None:
        """Those of this kind that are not added again go at `settle_positives`."""
        self._added = 0
        self.cache.gradient[(self.cache.kind == kind) | (self.cache.kind == WARPED)] = np.inf

    def add_positive(self, example: Examples, image: int, kind: int) -> None:
        if self._added < self.most_boxes:
            self._added += 1
            self.cache.add(example, image, kind, self.design.cost)

    def settle_positives(self) -> None:
        """Drop the outdated ones, and share each box's cost among its placements."""
        cache = self.cache
        cache.drop(np.flatnonzero(np.isposinf(cache.gradient)))
        rows = self.positives
        boxes = np.column_stack([cache.image[rows], cache.box[rows]])
        _, box, copies = np.unique(boxes, axis=0, return_inverse=True, return_counts=True)
        cache.cost[rows] = self.design.cost / copies[box.ravel()]
        cache.alpha[rows] = np.minimum(cache.alpha[rows], cache.cost[rows])

    def add_negatives(self, examples: Examples, image: int) -> None:
        self.cache.add(examples, image, NEGATIVE, self.design.cost * NEGATIVE_WEIGHT)

    def solve_view(self, view: int, tolerance: float, seed: list[int]) -> tuple[np.ndarray, float]:
        """One view's weights and objective. Views share no example, so threads can share them."""
        rows = list(self._by_view(self.cache.used))[view]
        rng = np.random.default_rng([*seed, view])
        weights, objective = solve(
            self.cache.problem, rows, self.encoding.lower_bound, tolerance, rng
        )
        if not (self.cache.kind[rows] > 0).any():
            weights[-1] = -1  # A view that has lost all its boxes must never fire.
        return weights, objective

    def adopt(self, weights: list[np.ndarray]) -> None:
        self.model = self.encoding.decode(self.model, weights)
        self.cache.drop_easy(np.flatnonzero(self.cache.kind == NEGATIVE))

    def note(self, **facts: object) -> None:
        self.model = replace(self.model, training=self.model.training | facts)

    def save(self, folder: Path, name: str) -> None:
        self.model.save(folder / f"{name}.model")
        self.cache.save(folder / f"{name}.examples")

    def load(self, folder: Path, name: str) -> None:
        self._start_from(load_model(folder / f"{name}.model"))
        self.cache.load(folder / f"{name}.examples")

    def _by_view(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        view = self.cache.component[rows] // self.encoding.twins
        return (rows[view == index] for index in range(len(self.design.roots)))
