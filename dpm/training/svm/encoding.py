"""Matches as the SVM's vectors, and the SVM's weights as a model.

A mirror pair of components, or a lone one, is a *view*, with one weight vector. Examples of
the mirrored twin are flipped to fit it. A vector holds the parts' cells, the root's cells,
zeros up to the largest root, and then the extras: deformations, octave and a constant.
"""

from dataclasses import replace

import numpy as np

from dpm.detection.matches import Matches
from dpm.detection.scales import Scale
from dpm.features.geometry import Level
from dpm.features.pyramid import Features
from dpm.kernels.svm import cut_out
from dpm.model.mirror import mirror_component
from dpm.model.star import OCTAVE_BIASES, PART_SIZE, Component, Model
from dpm.training.svm import springs
from dpm.training.svm.cache import Examples, Widths

LEAST_STIFFNESS = 0.001


class Encoding:
    """The layout of the vectors of any model with this one's shape."""

    def __init__(self, model: Model, mirror: bool) -> None:
        self.model, self.twins = model, 2 if mirror else 1
        self.views = model.components[:: self.twins]
        self._roots = np.array([component.root.shape[:2] for component in model.components])
        self._anchors = np.array([component.anchors for component in model.components])
        self._root_start = self.views[0].parts.size
        self.width = self._root_start + max(view.root.size for view in self.views)
        # Taking off a typical cell changes only the bias, and lets the solver converge far sooner.
        self._centre, self._gain = model.extractor.typical_cell, model.extractor.gains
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
        """The vectors of matches that were just found at one scale."""
        count = len(matches.score)
        mirrored = matches.component % self.twins == 1
        cells = np.zeros((count, self.width), np.int8)

        def cut(level: Level, corners: np.ndarray, shapes: np.ndarray, start: int) -> None:
            values, rect = features.latest[level]
            corners = np.ascontiguousarray(corners - (rect.left, rect.top), np.int64)
            scaling = self.model.extractor.mirror_order, self._centre, self._gain
            cut_out(values, corners, shapes, mirrored, *scaling, cells, start)

        cut(scale.roots, matches.root[:, None], self._roots[matches.component], self._root_start)
        if self._root_start:
            cut(scale.parts, matches.parts, np.full((count, 2), PART_SIZE), 0)

        shifts = 2 * matches.root[:, None] + 1 + self._anchors[matches.component] - matches.parts
        shifts[mirrored, :, 0] *= -1
        extras = np.zeros((count, self.widths.extras), np.float32)
        costs = springs.features(shifts).reshape(count, 2 * shifts[0].size)
        extras[:, : costs.shape[1]] = costs
        extras[:, costs.shape[1] + scale.bias] = 1
        extras[:, -1] = springs.BIAS_FEATURE
        places = np.tile(self._places, (count, 1))
        return Examples(cells, extras, places, np.ones(count), matches.component, box)

    def decode(self, model: Model, weights: list[np.ndarray]) -> Model:
        """The model whose score for a match is its view's weights times its example."""
        old = model.components[:: self.twins]
        views = [self._decode(*pair) for pair in zip(old, weights, strict=True)]
        return with_views(model, views, self.twins == 2)

    def typical_response(self, filters: np.ndarray) -> float:
        return float((filters * self._centre).sum(dtype=np.float64))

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
        deformation = springs.coefficients(costs)
        return replace(view, root=root, parts=parts, deformation=deformation, bias=octaves + offset)


def with_views(model: Model, views: list[Component], mirror: bool) -> Model:
    """The model with these components, each followed by its mirror image if there is one."""
    pairs = [
        (view, mirror_component(view, model.extractor)) if mirror else (view,) for view in views
    ]
    return replace(model, components=tuple(component for pair in pairs for component in pair))
