"""Matches as the SVM's feature vectors, and the SVM's weights as a model.

A *view* is a component together with its twins: its mirror image, or its turned copies. It has one
weight vector, so the examples of a twin are mirrored or turned back to fit it. A vector holds the
parts' cells, the root's cells, zeros up to the largest root, and then the extra features: the
deformations, the octave and a constant.
"""

from dataclasses import replace

import numpy as np

from dpm.detection.matches import Matches
from dpm.detection.scales import Scale
from dpm.features.geometry import Level
from dpm.features.pyramid import Features
from dpm.kernels.svm import cut_out
from dpm.model.rotation import ANGLES, turned_back
from dpm.model.star import OCTAVE_BIASES, PART_SIZE, Component, Model
from dpm.model.symmetry import with_views
from dpm.training.svm import springs
from dpm.training.svm.cache import Examples, Widths

LEAST_STIFFNESS = 0.001


class Encoding:
    """The layout of the vectors of any model with this one's shape."""

    def __init__(self, model: Model, mirror: bool) -> None:
        self.model, self.twins = model, ANGLES if model.rotate else 1 + mirror
        self.views = model.components[:: self.twins]
        self._roots = np.array([component.root.shape[:2] for component in model.components])
        self._anchors = np.array([component.anchors for component in model.components])
        self._root_start = self.views[0].parts.size
        self.width = self._root_start + max(view.root.size for view in self.views)
        # Taking off a typical cell changes only the bias, and lets the solver converge far sooner.
        self._centre, self._gain = model.extractor.typical_cell, model.extractor.gains
        self._learned = slice(model.extractor.plain.channels, None)
        bounds = springs.lower_bounds(len(self.views[0].parts), LEAST_STIFFNESS)
        extras = len(bounds) + OCTAVE_BIASES + 1
        self.widths = Widths(self.width, extras, 1 + extras)
        self._places = np.append(0, self.width + np.arange(extras))
        self.lower_bound = np.full(self.width + extras, -np.inf, np.float32)
        """The least value of each weight."""
        self.lower_bound[self.width : self.width + len(bounds)] = bounds

    def examples(
        self, matches: Matches, features: Features, scale: Scale, box: np.ndarray
    ) -> Examples:
        """Give the vectors of matches that were just found at one scale. `box` names each."""
        count, twin = len(matches.score), matches.component % self.twins
        mirrored = (twin == 1) & (not self.model.rotate)
        shapes = self._roots[matches.component]
        room = self._root_start + shapes.prod(axis=1).max() * self.model.extractor.channels
        cells = np.zeros((count, max(self.width, room)), np.int8)

        def cut(level: Level, corners: np.ndarray, shapes: np.ndarray, start: int) -> None:
            values, rect = features.latest[level]
            corners = np.ascontiguousarray(corners - (rect.left, rect.top), np.int64)
            scaling = self.model.extractor.mirror_order, self._centre, self._gain
            cut_out(values, corners, shapes, mirrored, *scaling, cells, start)

        cut(scale.roots, matches.root[:, None], shapes, self._root_start)
        if self._root_start:
            cut(scale.parts, matches.parts, np.full((count, 2), PART_SIZE), 0)

        # Learned channels are far from typical in the padding, which would make the picture's edge
        # the easiest thing to learn. So examples have typical ones there, and `_decode` makes up.
        if self.model.extractor.learned:
            each = cells.reshape(-1, self.model.extractor.channels)
            each[each[:, self.model.extractor.truncation] > 0, self._learned] = 0

        shifts = 2 * matches.root[:, None] + 1 + self._anchors[matches.component] - matches.parts
        shifts[mirrored, :, 0] *= -1
        costs = springs.features(shifts)
        if self.model.rotate:
            cells = np.array(list(map(self._turned_back, cells, twin.tolist())))
            # Only a spring that is the same in all directions can turn with its part.
            costs = (costs[..., :1] + costs[..., 2:3]) * [0.5, 0, 0.5, 0]
        costs = costs.reshape(count, 2 * shifts[0].size)
        extras = np.zeros((count, self.widths.extras), np.float32)
        extras[:, : costs.shape[1]] = costs
        extras[:, costs.shape[1] + scale.bias] = 1
        extras[:, -1] = springs.BIAS_FEATURE
        places = np.tile(self._places, (count, 1))
        return Examples(cells, extras, places, np.ones(count), matches.component, box)

    def decode(self, model: Model, weights: list[np.ndarray]) -> Model:
        """Give the model whose score for a match is its view's weights times its example."""
        old = model.components[:: self.twins]
        views = [self._decode(*pair) for pair in zip(old, weights, strict=True)]
        return with_views(model, views, self.twins == 2)

    def typical_response(self, filters: np.ndarray) -> float:
        return float((filters * self._centre).sum(dtype=np.float64))

    def _turned_back(self, cells: np.ndarray, turn: int) -> np.ndarray:
        extractor, [view] = self.model.extractor, self.views
        parts, root, _ = np.split(
            cells.astype(np.float32),
            [self._root_start, self._root_start + self.model.components[turn].root.size],
        )
        parts = parts.reshape(-1, PART_SIZE**2, extractor.channels)
        root = root.reshape(-1, extractor.channels)
        vector = np.append(
            turned_back(parts, (PART_SIZE, PART_SIZE), turn, extractor, grow=False),
            turned_back(root, view.root.shape[:2], turn, extractor, grow=True),
        )
        return np.rint(vector).clip(-127, 127).astype(np.int8)

    def _decode(self, view: Component, weights: np.ndarray) -> Component:
        parts, root, _, costs, octaves, constant = np.split(
            weights,
            [
                self._root_start,
                self._root_start + view.root.size,
                self.width,
                -1 - OCTAVE_BIASES,
                -1,
            ],
        )
        root = root.reshape(view.root.shape) * self._gain
        parts = parts.reshape(view.parts.shape) * self._gain
        bias = constant * springs.BIAS_FEATURE
        offset = bias - self.typical_response(root) - self.typical_response(parts)
        for filters in (root, parts):
            in_padding = filters[..., self._learned] @ self._centre[self._learned]
            filters[..., self.model.extractor.truncation] += in_padding
        deformation = springs.coefficients(costs)
        return replace(view, root=root, parts=parts, deformation=deformation, bias=octaves + offset)
