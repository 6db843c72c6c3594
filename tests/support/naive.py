"""Slow twins of the kernels, written from the definitions and sharing no code with them."""

import itertools
import math

import numpy as np


def resize(image, height, width):
    """(rows, columns, 3): each output is the mean of the source area that it covers."""

    def matrix(source, target):
        step = source / target
        weights = np.zeros((target, source))
        for i in range(target):
            for j in range(source):
                covered = min(j + 1, (i + 1) * step) - max(j, i * step)
                weights[i, j] = covered / step if covered > 0.001 else 0
        return weights

    down, across = matrix(image.shape[0], height), matrix(image.shape[1], width)
    return np.einsum("xj,yjc->yxc", across, np.einsum("yi,ijc->yjc", down, image))


def hog(image, cell):
    image = image.astype(float)
    height, width, _ = image.shape
    rows, columns = (math.floor(side / cell + 0.5) for side in (height, width))
    angles = np.radians(20 * np.arange(9))
    cos, sin = np.cos(angles).round(4), np.sin(angles).round(4)
    votes = np.zeros((rows + 2, columns + 2, 18))
    for y in range(1, rows * cell - 1):
        for x in range(1, columns * cell - 1):
            i, j = min(y, height - 2), min(x, width - 2)
            gx, gy = image[i, j + 1] - image[i, j - 1], image[i + 1, j] - image[i - 1, j]
            c = np.argmax(gx**2 + gy**2)
            along = gx[c] * cos + gy[c] * sin
            k = np.argmax(abs(along))
            k += 9 * (along[k] < 0)
            (row, down), (column, across) = (divmod((at + 0.5) / cell + 0.5, 1) for at in (y, x))
            shares = np.outer([1 - down, down], [1 - across, across])
            row, column = int(row), int(column)
            votes[row : row + 2, column : column + 2, k] += math.hypot(gx[c], gy[c]) * shares
    signed = votes[1:-1, 1:-1]
    unsigned = signed[..., :9] + signed[..., 9:]
    energy = (unsigned**2).sum(axis=2)
    out = np.zeros((rows - 2, columns - 2, 32))
    for y, x in np.ndindex(out.shape[:2]):
        for b, (i, j) in enumerate([(y + 1, x + 1), (y, x + 1), (y + 1, x), (y, x)]):
            gain = (energy[i : i + 2, j : j + 2].sum() + 0.0001) ** -0.5
            clipped = np.minimum(signed[y + 1, x + 1] * gain, 0.2)
            out[y, x, :18] += clipped / 2
            out[y, x, 18:27] += np.minimum(unsigned[y + 1, x + 1] * gain, 0.2) / 2
            out[y, x, 27 + b] = 0.2357 * clipped.sum()
    return out


def surface(image, cell, colour_table, texture_table):
    image = image.astype(int)
    height, width, _ = image.shape
    rows, columns = (math.floor(side / cell + 0.5) - 2 for side in (height, width))
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    out = np.zeros((rows, columns, 16))
    for row, column, i, j in np.ndindex(rows, columns, 2 * cell, 2 * cell):
        y = min(row * cell + cell // 2 + i, height - 2)
        x = min(column * cell + cell // 2 + j, width - 2)
        brighter = [image[y + dy, x + dx, 1] >= image[y, x, 1] + 2 for dy, dx in ring]
        out[row, column, :8] += colour_table[image[y, x] // 16 @ [256, 16, 1]]
        out[row, column, 8:] += texture_table[brighter @ 2 ** np.arange(8)]
    return np.sqrt(out / (2 * cell) ** 2)


def correlate(cells, weights):
    """The filter's dot product with the cells, wherever it fits wholly."""
    windows = np.lib.stride_tricks.sliding_window_view(cells, weights.shape)
    return np.einsum("yxijc,ijc->yx", windows[:, :, 0], weights, dtype=float)


def best_placement(response, anchor_x, anchor_y, deformation):
    """The best (score, x, y) within four cells of the anchor, trying every one."""
    best = (-np.inf, None, None)
    for x in range(max(anchor_x - 4, 0), min(anchor_x + 5, response.shape[1])):
        for y in range(max(anchor_y - 4, 0), min(anchor_y + 5, response.shape[0])):
            dx, dy = anchor_x - x, anchor_y - y
            score = response[y, x] - np.dot(deformation, [dx * dx, dx, dy * dy, dy])
            if score > best[0]:
                best = (score, x, y)
    return best


def star_matches(model, root_cells, part_cells, octave):
    """voc-release5's matching on padded levels: {(x, y): (score, component, parts)}, unpadded."""
    pady, padx = np.max([c.root.shape[:2] for c in model.components], axis=0)

    def padded(cells):
        out = np.zeros((len(cells) + 2 * pady + 2, cells.shape[1] + 2 * padx + 2, cells.shape[2]))
        out[..., 31] = 1
        out[pady + 1 : -pady - 1, padx + 1 : -padx - 1] = cells
        return out

    roots, fine = padded(root_cells), padded(part_cells)
    smallest = np.min([(6, 6)] + [c.root.shape[:2] for c in model.components], axis=0)
    table = fine.shape[:2] - smallest + 1
    found = {}
    for index, component in enumerate(model.components):
        responses = [correlate(fine, part) for part in component.parts]
        for (y, x), score in np.ndenumerate(correlate(roots, component.root)):
            score, places = score + component.bias[octave], []
            for response, (ax, ay), costs in zip(
                responses, component.anchors, component.deformation, strict=True
            ):
                ax, ay = 2 * x + ax - padx, 2 * y + ay - pady
                if not (0 <= ay < table[0] and 0 <= ax < table[1]):
                    break
                gain, px, py = best_placement(response, ax, ay, costs)
                score += gain
                places.append([px - padx - 1, py - pady - 1])
            else:
                key = (x - padx - 1, y - pady - 1)
                if key not in found or score > found[key][0]:
                    found[key] = (score, index, places)
    return found


def suppress(boxes, overlap):
    kept = []
    for i, (x1, y1, x2, y2) in enumerate(boxes):
        shared = [
            max(min(x2, c) - max(x1, a), 0) * max(min(y2, d) - max(y1, b), 0)
            for a, b, c, d in boxes[kept]
        ]
        if all(area / ((x2 - x1) * (y2 - y1)) <= overlap for area in shared):
            kept.append(i)
    return kept


def vote(boxes, scores, leader, voters):
    """The leader's voted box, followed by the weight of its votes."""
    weights = np.zeros(len(boxes))
    for j in {leader, *voters}:
        pair = boxes[[leader, j]]
        shared = np.prod(np.maximum(pair[:, 2:].min(axis=0) - pair[:, :2].max(axis=0), 0))
        if shared / (np.prod(pair[:, 2:] - pair[:, :2], axis=1).sum() - shared) >= 0.5:
            weights[j] = min(math.exp((scores[j] - scores[leader]) / 0.3), 1)
    return [*np.average(boxes, axis=0, weights=weights), weights.sum()]


def descend(examples, rows, sign, margin, cost, lower_bound, alpha):
    """One sweep of dual coordinate descent, with the weights worked out anew at each step."""
    alpha = alpha.copy()
    for row in rows:
        weights = np.maximum((alpha * sign) @ examples, lower_bound)
        step = (margin[row] - sign[row] * weights @ examples[row]) / (examples[row] @ examples[row])
        alpha[row] = np.clip(alpha[row] + step, 0, cost[row])
    return alpha


def distance_transform(cost, weights):
    """(*shape, *shape): cost[p] plus the spring from p to q, for every q and p."""
    places = np.moveaxis(np.indices(cost.shape), 0, -1)
    gaps = places.reshape(*cost.shape, *[1] * cost.ndim, -1) - places
    return cost + np.square(gaps) @ np.broadcast_to(weights, cost.ndim)


def configurations(scores, parents, offsets, weights):
    """Every way to place the parts, as (places, score)."""
    for places in itertools.product(np.ndindex(scores.shape[1:]), repeat=len(scores)):
        total = sum(own[place] for own, place in zip(scores, places, strict=True))
        for part, parent in enumerate(parents):
            if parent >= 0:
                stretch = np.subtract(places[part], places[parent]) - offsets[part]
                total -= weights[part] @ stretch**2
        yield places, total


def pose_score(parts, appearance, placement):
    """Of (P, 3) x, y and type, given (P, T, rows, columns) appearance."""
    total = parts.pairs[0, placement[0][2], 0]
    for part, (x, y, kind) in enumerate(placement):
        total += appearance[part, kind, y, x]
        if part:
            theirs = placement[parts.parents[part]]
            dx, dy = theirs[:2] + parts.anchors[part, kind] - (x, y)
            spring = parts.springs[part, kind] @ [dx * dx, dx, dy * dy, dy]
            total += parts.pairs[part, kind, theirs[2]] - spring
            total -= np.inf if max(abs(dx), abs(dy)) > 4 else 0
    return total


def best_pose_scores(parts, appearance, part=0):
    """(T, rows, columns): the best score of a part and all below it, trying every placement."""
    totals = appearance[part].astype(float)
    for child in np.flatnonzero(parts.parents == part):
        below = best_pose_scores(parts, appearance, child)
        for y, x in np.ndindex(totals.shape[1:]):
            springs = zip(below, parts.anchors[child], parts.springs[child], strict=True)
            best = [
                best_placement(own, x + dx, y + dy, costs)[0] for own, (dx, dy), costs in springs
            ]
            totals[:, y, x] += (np.array(best)[:, None] + parts.pairs[child]).max(axis=0)
    return totals
