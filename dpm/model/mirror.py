"""Left-right mirroring of components."""

import numpy as np

from dpm.features.extractor import Extractor
from dpm.model.star import PART_SIZE, Component


def mirror_regression(inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """The signs of box prediction's inputs under mirroring, and the map of its four sides."""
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
