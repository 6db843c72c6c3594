"""Slow twins of the kernels of stereo and flow, written from the definitions."""

import numpy as np


def stereo_terms(left, right, y, x, disparity):
    """Give the seven terms of one match between two (3, height, width) integer images."""
    if not 0 <= x - disparity < left.shape[2]:
        return [0] * 6 + [1]

    def around(image, column):
        padded = np.pad(image, [(0, 0), (3, 3), (3, 3)], "edge")
        return lambda i, j: padded[:, y + 3 + i, column + 3 + j]

    a, b = around(left, x), around(right, x - disparity)
    window = [(i, j) for i in range(-3, 4) for j in range(-3, 4) if i or j]
    limit = max(sum(abs(a(*at) - a(0, 0)).sum() for at in window) // 48, 20)
    differing = [
        (a(*at).sum() < a(0, 0).sum()) != (b(*at).sum() < b(0, 0).sum())
        and abs(a(*at) - a(0, 0)).sum() < limit
        for at in sorted(window, key=lambda at: at[0] ** 2 + at[1] ** 2)
    ]
    slopes = [
        min(abs((a(i, j) - a(-i, -j) - b(i, j) + b(-i, -j)).sum()), 12) for i, j in [(0, 1), (1, 0)]
    ]
    colour = min(abs(a(0, 0) - b(0, 0)).sum(), 30)
    return [*np.reshape(differing, (3, 16)).sum(axis=1), colour, *slopes, 0]


def penalty_table(steps, count):
    """Give the (count, count) penalties of an edge."""
    a, b = np.indices((count, count))
    return np.array([0, *steps])[np.minimum(abs(a - b), 3)]


def propagate(costs, tables, share, directions):
    """Sweep in each direction, and then label the nodes in reverse.

    `tables` maps each edge (earlier node, later node) to its penalties.
    """
    tables = tables | {(b, a): table for (a, b), table in tables.items()}
    messages = {edge: np.zeros(costs.shape[1], int) for edge in tables}

    def belief(node):
        return costs[node] + sum(message for (_, to), message in messages.items() if to == node)

    for step in directions:
        for node in range(len(costs))[::step]:
            for (source, to), table in tables.items():
                if source == node and (to - node) * step > 0:
                    own = belief(node) * share // 256 - messages[to, node]
                    messages[node, to] = (own[:, None] + table).min(axis=0) - own.min()
    labels = np.zeros(len(costs), int)
    for node in reversed(range(len(costs))):
        labels[node] = belief(node).argmin()
        messages |= {edge: tables[edge][labels[node]] for edge in tables if edge[0] == node}
    return labels


def weighted_median(field, guide, trust, taps, y, x):
    """Give one pixel's median, and the range of the values in its window."""
    rows, columns = (taps + np.array([y, x])).clip(0, np.array(field.shape) - 1).T
    distances = np.square(guide[:, rows, columns].T - guide[:, y, x]).sum(axis=1)
    values, weights = field[rows, columns], trust[rows, columns] / (1 + distances) ** 2
    return min(values, key=lambda value: weights @ abs(values - value)), np.ptp(values)


def linearise(first, second, u, v, penalty, y, x):
    """Give one pixel's six sums, from feature maps with a border of 2."""
    if not (0 <= x + u <= first.shape[1] - 5 and 0 <= y + v <= first.shape[0] - 5):
        return np.zeros(6)

    def keys(count, at):
        t = abs(np.arange(count) - 2 - at)
        inner, outer = 1.5 * t**3 - 2.5 * t**2 + 1, -0.5 * t**3 + 2.5 * t**2 - 4 * t + 2
        return np.select([t < 1, t < 2], [inner, outer])

    def warped(down=0.0, across=0.0):
        rows, columns = keys(len(second), y + v + down), keys(second.shape[1], x + u + across)
        return np.einsum("y,x,yxc->c", rows, columns, second)

    five, h = np.array([1, -8, 0, 8, -1]) / 12, 1e-6
    gx = (five @ first[y + 2, x : x + 5] + (warped(0, h) - warped(0, -h)) / (2 * h)) / 2
    gy = (five @ first[y : y + 5, x + 2] + (warped(h) - warped(-h)) / (2 * h)) / 2
    residual, (weight, floor, softness) = warped() - first[y + 2, x + 2], penalty
    norm = gx**2 + gy**2 + floor**2
    root = np.sqrt(residual**2 / norm + softness**2)
    target = gx * u + gy * v - residual
    products = np.array([gx * gx, gx * gy, gy * gy, gx * target, gy * target])
    return np.append(products @ (weight / (root * norm)), weight @ root)


def relaxed(data, stiffness, softness, flow):
    """Solve exactly the linear system that relaxation approaches. No array has a border."""
    _, height, width = flow.shape
    matrix = np.zeros((height, width, 2) * 2)
    for y, x in np.ndindex(height, width):
        matrix[y, x, :, y, x] += data[[[0, 1], [1, 2]], y, x]
        for edge, other in enumerate([(y, x + 1), (y + 1, x)]):
            if other[0] < height and other[1] < width:
                step = np.linalg.norm(flow[:, y, x] - flow[:, *other])
                spring = np.eye(2) * stiffness[edge, y, x] / np.hypot(step, softness)
                for a, b in [((y, x), other), (other, (y, x))]:
                    matrix[*a, :, *a] += spring
                    matrix[*a, :, *b] -= spring
    solution = np.linalg.solve(matrix.reshape(flow.size, -1), data[3:5].transpose(1, 2, 0).ravel())
    return solution.reshape(height, width, 2).transpose(2, 0, 1)
