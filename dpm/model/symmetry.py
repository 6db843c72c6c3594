"""The mirrored and turned copies of a component, which share its learned weights."""

from dataclasses import replace

import numpy as np

from dpm.features.extractor import Extractor
from dpm.model.rotation import ANGLES, STEP, turned_filters, turned_points
from dpm.model.star import PART_SIZE, Component, Model


def with_views(model: Model, views: list[Component], mirror: bool) -> Model:
    """Give the model these components, each followed by its turned copies or its mirror image."""
    components: list[Component] = []
    for view in views:
        if model.rotate:
            components += [turn_component(view, turn, model.extractor) for turn in range(ANGLES)]
        else:
            components += [view, mirror_component(view, model.extractor)] if mirror else [view]
    return replace(model, components=tuple(components))


def mirror_regression(inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the signs of box regression's inputs under mirroring, and the map of its four sides."""
    signs = np.append(np.tile([-1, 1], inputs // 2), 1)
    return signs, np.eye(4)[[2, 1, 0, 3]] * [-1, 1, -1, 1]


def mirror_component(component: Component, extractor: Extractor) -> Component:
    x, y = component.anchors.T
    signs, sides = mirror_regression(component.box_regression.shape[1])
    return Component(
        root=extractor.mirrored(component.root),
        parts=extractor.mirrored(component.parts),
        anchors=np.column_stack([2 * component.root.shape[1] - PART_SIZE - x, y]),
        deformation=component.deformation * [1, -1, 1, 1],
        bias=component.bias,
        box_regression=sides @ component.box_regression * signs,
    )


def turn_component(component: Component, turn: int, extractor: Extractor) -> Component:
    """Turn a component by `turn` steps. Its springs must be the same in all directions."""
    root = turned_filters(component.root, turn, extractor, grow=True)
    # Part cells are half as large, so a root's size in its own cells is its centre in part cells.
    before, after = np.array(component.root.shape[1::-1]), np.array(root.shape[1::-1])
    centres = turned_points(component.anchors + PART_SIZE / 2 - before, turn * STEP)
    return replace(
        component,
        root=root,
        parts=turned_filters(component.parts, turn, extractor, grow=False),
        anchors=np.rint(centres + after - PART_SIZE / 2).clip(0),
    )
