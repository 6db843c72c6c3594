"""Left-right mirroring of features, filters and components."""

import numpy as np

from dpm.model.star import PART_SIZE, Component

_SIGNED = [(9 - k) % 18 for k in range(18)]
_UNSIGNED = [18 + -k % 9 for k in range(9)]
_HOG = [*_SIGNED, *_UNSIGNED, 29, 30, 27, 28]


def mirror_order(channels: int) -> np.ndarray:
    """The channel that each one comes from. Those after HOG's have no direction."""
    return np.array([*_HOG, *range(len(_HOG), channels)])


def mirror_cells(cells: np.ndarray) -> np.ndarray:
    """Mirror (..., columns, channels)."""
    return cells[..., ::-1, :].take(mirror_order(cells.shape[-1]), axis=-1)


def mirror_regression(inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """The signs of box prediction's inputs under mirroring, and the map of its four sides."""
    signs = np.append(np.tile([-1, 1], inputs // 2), 1)
    return signs, np.eye(4)[[2, 1, 0, 3]] * [-1, 1, -1, 1]


def mirror_component(component: Component) -> Component:
    x, y = component.anchors.T
    signs, sides = mirror_regression(component.box_regression.shape[1])
    return Component(
        root=mirror_cells(component.root),
        parts=mirror_cells(component.parts),
        anchors=np.column_stack([2 * component.root.shape[1] - PART_SIZE - x, y]),
        deformation=component.deformation * [1, -1, 1, 1],
        bias=component.bias,
        box_regression=sides @ component.box_regression * signs,
    )
