"""The energy of optical flow, and its minimisation from coarse to fine."""

from typing import NamedTuple

import numpy as np

from dpm.grids.pairs import resized, resized_field
from dpm.kernels.grids.median import disc, weighted_median
from dpm.kernels.grids.variational import BORDER, linearise, relax
from dpm.kernels.scratch import round_up
from dpm.kernels.simd.vector import LANES

BYTES_PER_PIXEL = 260

_RATIO, _LEAST_SIDE = 0.7, 12
# A round is some warps and then a median over one of these windows. The coarse levels, which are
# cheap, go through the windows twice.
_WINDOWS = (disc(3, 3), disc(3, 2), disc(2))
_FINE_LEVELS, _WARPS, _REWEIGHTINGS, _SWEEPS = 3, 2, 2, 4
# These rows turn RGB into brightness, red against green, and yellow against blue.
_OPPONENTS = np.array([[0.3, 0.59, 0.11], [0.5, -0.5, 0], [0.25, 0.25, -0.5]], np.float32)


class Parameters(NamedTuple):
    """The energy's parameters, which are all positive. The defaults are where learning starts."""

    # These weigh the constancy of each feature. Detail is what blurring would remove.
    brightness: float = 0.3
    colour: float = 0.3
    detail: float = 1.0
    colour_detail: float = 0.5
    gradient: float = 1.0
    # `linearise` defines these two.
    gradient_floor: float = 2.0
    data_softness: float = 0.1
    # An edge's stiffness is smoothness · (edge_floor + 1 / (1 + (contrast / edge_contrast)²)).
    smoothness: float = 2.0
    edge_floor: float = 0.1
    edge_contrast: float = 10.0
    smoothness_softness: float = 0.02
    # The median trusts pixels of the same colour, unless they converge or match badly.
    median_contrast: float = 15.0
    occlusion_divergence: float = 0.3
    occlusion_cost: float = 3.0
    # Each neighbour has this weight in the blur that removes noise.
    blur: float = 0.1


def minimise(first: np.ndarray, second: np.ndarray, parameters: Parameters) -> np.ndarray:
    """Return the (2, height, width) flow between two images' planes."""
    levels = [[np.einsum("ij,jyx->iyx", _OPPONENTS, image) for image in (first, second)]]
    shape = first.shape[1:]
    while min(shape := tuple(round(_RATIO * side) for side in shape)) >= _LEAST_SIDE:
        levels.append([resized(image, shape, cubic=True) for image in levels[-1]])
    flow = np.zeros((2, *shape), np.float32)
    while levels:
        first, second = levels.pop()
        windows = _WINDOWS if len(levels) < _FINE_LEVELS else 2 * _WINDOWS
        flow = _refined(first, second, resized_field(flow, first.shape[1:]), windows, parameters)
    return flow


def _refined(
    first: np.ndarray, second: np.ndarray, start: np.ndarray, windows: tuple, p: Parameters
) -> np.ndarray:
    _, height, width = first.shape
    padded, inside = (
        (height + 2, round_up(width, LANES) + 2),
        np.s_[:, 1 : height + 1, 1 : width + 1],
    )
    flow, stiffness, data = (np.zeros((count, *padded), np.float32) for count in (2, 2, 6))
    flow[inside] = start
    for axis, edges in ((2, stiffness[inside][0, :, :-1]), (1, stiffness[inside][1, :-1])):
        contrast = np.square(np.diff(first, axis=axis)).sum(axis=0) / p.edge_contrast**2
        edges[:] = p.smoothness * (p.edge_floor + 1 / (1 + contrast))
    features, guide = (
        (_features(first, p.blur), _features(second, p.blur)),
        first / p.median_contrast,
    )
    weights = [p.brightness, *[p.colour] * 2, p.detail, *[p.colour_detail] * 2, *[p.gradient] * 2]
    penalty = np.array([weights, [p.gradient_floor] * LANES, [p.data_softness] * LANES], np.float32)
    for window in windows:
        for _ in range(_WARPS):
            linearise(*features, flow, penalty, data)
            for _ in range(_REWEIGHTINGS):
                relax(data, stiffness, p.smoothness_softness, _SWEEPS, flow)
        # This is the non-local term of Sun, Roth and Black (2010).
        u, v = flow[inside]
        squeeze = np.minimum(np.gradient(u, axis=1) + np.gradient(v, axis=0), 0)
        doubt = (squeeze / p.occlusion_divergence) ** 2 + (data[inside][5] / p.occlusion_cost) ** 2
        flow[inside] = weighted_median(flow[inside], guide, 1 / (1 + doubt) ** 2, window)
    return flow[inside]


def _features(image: np.ndarray, blur: float) -> np.ndarray:
    """Give (rows, columns, LANES) features: the colours, their detail, and the gradient."""
    image = _blurred(np.pad(image, [(0, 0)] + [(BORDER + 3,) * 2] * 2, "edge"), blur)
    colours, grey = image[:, 2:-2, 2:-2], image[0, 1:-1, 1:-1]
    detail = colours - _blurred(_blurred(image, 1), 1)
    across, down = grey[1:-1, 2:] - grey[1:-1, :-2], grey[2:, 1:-1] - grey[:-2, 1:-1]
    return np.stack([*colours, *detail, across / 2, down / 2], axis=2)


def _blurred(planes: np.ndarray, side: float) -> np.ndarray:
    """Filter both axes with (side, 1, side), normalised. The outermost pixels are dropped."""
    planes = planes[:, 1:-1] + side * (planes[:, :-2] + planes[:, 2:])
    return (planes[..., 1:-1] + side * (planes[..., :-2] + planes[..., 2:])) / (1 + 2 * side) ** 2
