"""The two steps that lower the energy of a flow field: linearising it, and relaxing the result.

Fields are float32 planes with a border of one pixel, and more on the right, so that the width
within the border is a multiple of LANES.
"""

from typing import Any

import numpy as np

from dpm.kernels.jit import kernel, leaf
from dpm.kernels.simd.vector import (
    LANES,
    ending_in,
    load,
    multiply_add,
    peek,
    pick,
    splat,
    square_root,
    store,
    transposed,
)

BORDER = 2
"""Feature maps have a border of this many pixels."""
OVER_RELAXATION = 1.8
# These are the coefficients of t³, t², t and 1 in four weights of cubic interpolation (Keys, 1981).
_CUBIC = np.array([[-1, 3, -3, 1], [2, -5, 4, -1], [-1, 0, 1, 0], [0, 2, 0, 0]], np.float32) / 2


@kernel
def linearise(
    first: np.ndarray, second: np.ndarray, flow: np.ndarray, penalty: np.ndarray, out: np.ndarray
) -> None:
    """Approximate each pixel's data term by a quadratic in its flow w, ½ wᵀAw - bᵀw.

    The feature maps are (rows, columns, LANES). A channel with the residual r and the gradient g
    costs weight · √(r² / (|g|² + floor²) + softness²); `penalty` has those three as its rows.
    The planes of `out` get Axx, Axy, Ayy, bx, by and the cost. They are 0 where w leaves the image.
    """
    first, second = ending_in(first, (LANES,)), ending_in(second, (LANES,))
    height, width = first.shape[0] - 2 * BORDER, first.shape[1] - 2 * BORDER
    weight, floor = load(penalty, (0, 0), LANES), load(penalty, (1, 0), LANES)
    softness, zero = load(penalty, (2, 0), LANES), splat(0, LANES)
    warped = np.empty((width, 3, LANES), np.float32)
    for y in range(height):
        for x in range(width):
            column = min(max(np.float32(x) + peek(flow, (0, y + 1, x + 1)), 0), width - 1)
            row = min(max(np.float32(y) + peek(flow, (1, y + 1, x + 1)), 0), height - 1)
            value, across, down = _sample(second, row, column)
            store(warped, (x, 0, 0), value - load(first, (y + BORDER, x + BORDER, 0), LANES))
            store(warped, (x, 1, 0), (across + _slope(first, y + BORDER, x + BORDER, 0, 1)) * 0.5)
            store(warped, (x, 2, 0), (down + _slope(first, y + BORDER, x + BORDER, 1, 0)) * 0.5)
        for x in range(width):
            u, v = peek(flow, (0, y + 1, x + 1)), peek(flow, (1, y + 1, x + 1))
            residual = load(warped, (x, 0, 0), LANES)
            gx, gy = load(warped, (x, 1, 0), LANES), load(warped, (x, 2, 0), LANES)
            norm = gx * gx + gy * gy + floor * floor
            root = square_root(residual * residual / norm + softness * softness)
            inside = np.float32(0 <= x + u <= width - 1 and 0 <= y + v <= height - 1)
            factor, target = weight * inside / (root * norm), gx * u + gy * v - residual
            fx, fy, cost = factor * gx, factor * gy, weight * inside * root
            a = transposed((fx * gx, fx * gy, fy * gy, fx * target, fy * target, cost, zero, zero))
            sums = ((a[0] + a[1]) + (a[2] + a[3])) + ((a[4] + a[5]) + (a[6] + a[7]))
            for plane in range(6):
                out[plane, np.uint64(y + 1), np.uint64(x + 1)] = pick(sums, plane)


@leaf
def _sample(features: np.ndarray, y: float, x: float) -> tuple:
    """Interpolate the features bicubically, and give their horizontal and vertical slopes too."""
    top, left = int(y), int(x)
    (wy, dy), (wx, dx) = _cubic(np.float32(y - top)), _cubic(np.float32(x - left))
    value = across = down = splat(0, LANES)
    for i in range(4):
        line = slope = splat(0, LANES)
        for j in range(4):
            cell = load(features, (top + BORDER - 1 + i, left + BORDER - 1 + j, 0), LANES)
            line = multiply_add(cell, pick(wx, j), line)
            slope = multiply_add(cell, pick(dx, j), slope)
        value, down = multiply_add(line, pick(wy, i), value), multiply_add(line, pick(dy, i), down)
        across = multiply_add(slope, pick(wy, i), across)
    return value, across, down


@leaf
def _cubic(t: float) -> tuple:
    a, b, c = load(_CUBIC, (0, 0), 4), load(_CUBIC, (1, 0), 4), load(_CUBIC, (2, 0), 4)
    return ((a * t + b) * t + c) * t + load(_CUBIC, (3, 0), 4), (a * 3 * t + b * 2) * t + c


@leaf
def _slope(features: np.ndarray, y: int, x: int, i: int, j: int) -> Any:
    near = load(features, (y + i, x + j, 0), LANES) - load(features, (y - i, x - j, 0), LANES)
    far = load(features, (y + 2 * i, x + 2 * j, 0), LANES)
    return (near * 8 - far + load(features, (y - 2 * i, x - 2 * j, 0), LANES)) * (1 / 12)


@kernel
def relax(
    data: np.ndarray, stiffness: np.ndarray, softness: float, sweeps: int, flow: np.ndarray
) -> None:
    """Lower the sum of the quadratics in `data` and of stiffness · √(|Δw|² + softness²) on edges.

    `stiffness` holds each pixel's edge to the right and its edge down, and 0 where there is none.
    The roots are replaced by the quadratics that touch them at `flow`. Red-black sweeps of
    successive over-relaxation then update `flow`.
    """
    rows, columns = flow.shape[1] - 1, flow.shape[2] - 1
    springs, spare = np.zeros_like(stiffness), np.zeros_like(flow)
    for axis in range(2):
        for y in range(1, rows):
            for x in range(1, columns, LANES):
                square = splat(softness**2, LANES)
                for c in range(2):
                    step = _at(flow, c, y + axis, x + 1 - axis) - _at(flow, c, y, x)
                    square += step * step
                store(springs, (axis, y, x), _at(stiffness, axis, y, x) / square_root(square))
    chequer = (np.arange(LANES + 1) % 2 * OVER_RELAXATION).astype(np.float32)
    for half in range(2 * sweeps):
        # Each half reads one array and writes the other, so that no load waits for a store.
        old, new = (spare, flow) if half % 2 else (flow, spare)
        for y in range(1, rows):
            rate = load(chequer, ((y + half) % 2,), LANES)
            for x in range(1, columns, LANES):
                east, west = _at(springs, 0, y, x), _at(springs, 0, y, x - 1)
                south, north = _at(springs, 1, y, x), _at(springs, 1, y - 1, x)
                total, other = east + west + south + north + 1e-9, _at(old, 1, y, x)
                for c in range(2):
                    pull = _at(data, 3 + c, y, x) - _at(data, 1, y, x) * other
                    pull += east * _at(old, c, y, x + 1) + west * _at(old, c, y, x - 1)
                    pull += south * _at(old, c, y + 1, x) + north * _at(old, c, y - 1, x)
                    own = _at(old, c, y, x)
                    other = own + rate * (pull / (total + _at(data, 2 * c, y, x)) - own)
                    store(new, (c, y, x), other)


@leaf
def _at(planes: np.ndarray, plane: int, y: int, x: int) -> Any:
    return load(planes, (plane, y, x), LANES)
