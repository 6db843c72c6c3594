"""One class's model as it learns, with its examples."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dpm.kernels.svm import CELL_SCALE, Problem
from dpm.model.loading import load_model
from dpm.model.star import Model
from dpm.model.symmetry import with_views
from dpm.structures.boxes import areas, intersection, iou
from dpm.training.box_regression import Placements, with_box_regression
from dpm.training.images import Guesses, TrainingImage
from dpm.training.initialisation.design import Design
from dpm.training.initialisation.parts import with_parts
from dpm.training.initialisation.roots import face_one_way
from dpm.training.svm.cache import NEGATIVE, TURNED_NEGATIVE, WARPED, ExampleCache, Examples
from dpm.training.svm.encoding import Encoding
from dpm.training.svm.solver import solve

# The solver stops when its duality gap is this share of the objective.
_TOLERANCE = 0.03
# A window is clear of an object if they share less than this share of the smaller one.
_CLEAR = 0.3
NEGATIVE_WEIGHT = 0.43
"""The cost of a misjudged negative, as a share of a positive's."""


class Learner:
    """One class's latent SVM. Its cached examples take at most `budget` bytes."""

    def __init__(self, model: Model, design: Design, budget: float) -> None:
        self.label, self.design = model.label, design
        self.guesses: dict[int, Guesses] = {}
        """The unlabelled look-alikes in each image, if only some objects are labelled."""
        self._mirror, self._budget = design.mirror and not model.rotate, budget
        self._added = 0
        self._placements: Placements | None = None
        self._start_from(model)

    @property
    def positives(self) -> np.ndarray:
        """The rows of the positives in the cache."""
        return np.flatnonzero(self.cache.kind > 0)

    @property
    def most_boxes(self) -> int:
        """The most positives that a round may add without crowding out the negatives."""
        return self.cache.spare_rows

    def clear_negatives(self, images: Sequence[TrainingImage]) -> np.ndarray:
        """Give the rows of the negatives that lie apart from the objects of every class."""
        cache, found = self.cache, [np.empty(0, int)]
        negatives = np.flatnonzero(cache.kind == NEGATIVE)
        for index in np.unique(cache.image[negatives]):
            rows = negatives[cache.image[negatives] == index]
            windows, boxes = cache.box[rows, None], images[index].labels.boxes
            shared = intersection(windows, boxes) / np.minimum(areas(windows), areas(boxes))
            found.append(rows[shared.max(axis=1, initial=0) < _CLEAR])
        return np.concatenate(found)

    def _start_from(self, model: Model) -> None:
        self.model, self.encoding = model, Encoding(model, self._mirror)
        self.cache = ExampleCache(self.encoding.widths, self._budget)

    def start_again(self) -> None:
        """Forget the examples. The first stage replaces the weights."""
        self._start_from(self.model)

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
        """Give the roots their parts, and forget the examples, which have none."""
        if count := self.design.parts:
            views = self.model.components[:: self.encoding.twins]
            grown = [with_parts(view, count, self.encoding, rng) for view in views]
            self._start_from(with_views(self.model, grown, self._mirror))

    def outdate_positives(self, parity: int) -> None:
        """Mark the positives that `settle_positives` drops unless they are added again."""
        self._added, kind = 0, self.cache.kind
        self.cache.negative_slack[(kind == WARPED) | ((kind > 0) & (kind % 2 == parity))] = np.inf

    def add_positive(self, example: Examples, image: int, kind: int) -> None:
        if self._added < self.most_boxes:
            self._added += 1
            self.cache.add(example, image, kind, self.design.cost)

    def settle_positives(self, image_weights: np.ndarray) -> None:
        """Drop the outdated positives, and share each box's cost among its placements."""
        cache = self.cache
        cache.drop(np.flatnonzero(np.isposinf(cache.negative_slack)))
        rows = self.positives
        boxes = np.column_stack([cache.image[rows], cache.box[rows]])
        _, box, copies = np.unique(boxes, axis=0, return_inverse=True, return_counts=True)
        cache.cost[rows] = self.design.cost * image_weights[cache.image[rows]] / copies[box.ravel()]
        cache.alpha[rows] = np.minimum(cache.alpha[rows], cache.cost[rows])

    def fit_boxes(self, placements: Placements) -> None:
        self._placements = placements
        self.model = with_box_regression(self.model, self.encoding, placements)

    def add_negatives(self, examples: Examples, image: int, turned: bool) -> None:
        kind = TURNED_NEGATIVE if turned else NEGATIVE
        self.cache.add(examples, image, kind, self.design.cost * NEGATIVE_WEIGHT)

    def adopt_guesses(self, guesses: dict[int, Guesses]) -> None:
        """Forget the earlier guesses, and the negatives that lie on the new ones."""
        cache, stale = self.cache, np.zeros(len(self.cache.kind), bool)
        for index, earlier in self.guesses.items():
            rows = np.flatnonzero((cache.image == index) & (cache.kind > 0))
            stale[rows] = (cache.box[rows, None] == earlier.boxes).all(axis=2).any(axis=1)
        for index, guessed in guesses.items():
            rows = np.flatnonzero((cache.image == index) & (cache.kind == NEGATIVE))
            stale[rows] = iou(cache.box[rows, None], guessed.boxes).max(axis=1) > 0.4
        cache.drop(np.flatnonzero(stale))
        self.guesses = guesses

    def solve_view(self, view: int, seed: list[int]) -> tuple[np.ndarray, float]:
        """Give one view's weights and objective. Several threads may each solve a view."""
        rows = list(self._by_view(self.cache.used))[view]
        return self._solve(self.cache.problem, rows, np.random.default_rng([*seed, view]))

    def model_without(self, held_out: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Model:
        """Solve again without some examples, which `held_out` picks by their images and boxes."""
        cache, rng = self.cache, np.random.default_rng(0)
        problem = Problem._make(
            [*cache.problem[:-2], cache.alpha.copy(), cache.negative_slack.copy()]
        )
        rows = cache.used[~held_out(cache.image[cache.used], cache.box[cache.used])]
        weights = [self._solve(problem, own, rng)[0] for own in self._by_view(rows)]
        model = self.encoding.decode(self.model, weights)
        if placements := self._placements:
            kept = ~held_out(placements.image, placements.box)
            rest = Placements(*(column[kept] for column in placements))
            model = with_box_regression(model, self.encoding, rest)
        return model

    def _solve(
        self, problem: Problem, rows: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        weights, objective = solve(problem, rows, self.encoding.lower_bound, _TOLERANCE, rng)
        if not (self.cache.kind[rows] > 0).any():
            weights[-1] = -1  # A view that has lost all its boxes must never fire.
        return weights, objective

    def adopt(self, weights: list[np.ndarray]) -> None:
        """Take on each view's new weights, and drop the negatives that have become easy."""
        self.model = self.encoding.decode(self.model, weights)
        self.cache.drop_easy(np.flatnonzero(self.cache.kind < 0))

    def note(self, **facts: object) -> None:
        """Add facts to the model's record of its training."""
        self.model = replace(self.model, training=self.model.training | facts)

    def save(self, folder: Path, name: str) -> None:
        self.model.save(folder / f"{name}.model")
        self.cache.save(folder / f"{name}.examples")
        guesses = {
            index: [None if column is None else column.tolist() for column in each]
            for index, each in self.guesses.items()
        }
        (folder / f"{name}.guesses").write_text(json.dumps(guesses))

    def load(self, folder: Path, name: str) -> None:
        self._start_from(load_model(folder / f"{name}.model"))
        self.cache.load(folder / f"{name}.examples")
        self.guesses = {
            int(index): Guesses._make(column and np.array(column) for column in each)
            for index, each in json.loads((folder / f"{name}.guesses").read_text()).items()
        }

    def _by_view(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        view = self.cache.component[rows] // self.encoding.twins
        return (rows[view == index] for index in range(len(self.design.roots)))


def with_guesses(images: list[TrainingImage], learners: list[Learner]) -> list[TrainingImage]:
    """Give the images with each class's unlabelled look-alikes among their labels."""
    images = list(images)
    for learner in learners:
        for index, guesses in learner.guesses.items():
            images[index] = images[index].with_guesses(learner.label, guesses)
    return images
