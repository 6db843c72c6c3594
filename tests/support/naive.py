"""Slow twins of the kernels, written from the definitions and sharing no code with them."""

import functools
import itertools
import math

import numpy as np


def shrink(image, height, width):
    """Make each output pixel the mean of the source area that it covers."""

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


def enlarge(image, height, width):
    """Interpolate linearly between the pixels' centres, repeating the edge."""
    for axis, target in enumerate((height, width)):
        source = image.shape[axis]
        at = (np.arange(target) + 0.5) * source / target - 0.5
        weights = np.array([np.interp(at, range(source), pixel) for pixel in np.eye(source)])
        image = np.moveaxis(np.tensordot(weights, image, (0, axis)), 0, axis)
    return image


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


@functools.cache
def colour_shares(*rgb):
    """Say how black, grey, white, red, orange, yellow, green and blue an 8-bit colour is."""

    def between(value, peaks):
        shares = [0.0] * len(peaks)
        for at, (low, high) in enumerate(itertools.pairwise(peaks)):
            if low <= value <= high:
                shares[at : at + 2] = (high - value) / (high - low), (value - low) / (high - low)
        return shares

    red, green, blue = rgb = [(value // 16 * 16 + 8) / 256 for value in rgb]
    third = complex(-0.5, math.sqrt(3) / 2)
    direction = red + green * third + blue * third.conjugate()
    hue = (math.degrees(math.atan2(direction.imag, direction.real)) + 10) % 360 - 10
    vivid = min(max(((max(rgb) - min(rgb)) / (max(rgb) + 0.2) - 0.03) / 0.3, 0), 1)
    greys = between(min(max(max(rgb), 0.1), 0.9), [0.1, 0.5, 0.9])
    *hues, red_again = between(hue, [-10, 25, 55, 110, 215, 350])
    hues[0] += red_again
    return [share * (1 - vivid) for share in greys] + [share * vivid for share in hues]


def texture_class(brighter):
    """Classify the ring of a pixel's eight neighbours by its arc of brighter ones."""
    arcs = sum(brighter[at] and not brighter[at - 1] for at in range(8))
    return 7 if arcs > 1 else {0: 0, 1: 1, 2: 1, 3: 2, 4: 3, 5: 4, 6: 5, 7: 5, 8: 6}[sum(brighter)]


def colour_and_texture(image, cell):
    height, width, _ = image.shape
    rows, columns = (math.floor(side / cell + 0.5) - 2 for side in (height, width))
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    image, out = image.tolist(), np.zeros((rows, columns, 16))
    for row, column, i, j in np.ndindex(rows, columns, 2 * cell, 2 * cell):
        y = min(row * cell + cell // 2 + i, height - 2)
        x = min(column * cell + cell // 2 + j, width - 2)
        brighter = [image[y + dy][x + dx][1] >= image[y][x][1] + 2 for dy, dx in ring]
        out[row, column, :8] += colour_shares(*image[y][x])
        out[row, column, 8 + texture_class(brighter)] += 1
    return np.sqrt(out / (2 * cell) ** 2)


def correlate(cells, weights):
    """Take the filter's dot product with the cells, wherever it fits wholly."""
    windows = np.lib.stride_tricks.sliding_window_view(cells, weights.shape)
    return np.einsum("yxijc,ijc->yx", windows[:, :, 0], weights, dtype=float)


def best_placement(response, anchor_x, anchor_y, deformation):
    """Return the best (score, x, y) within four cells of the anchor, trying every one."""
    best = (-np.inf, None, None)
    for x in range(max(anchor_x - 4, 0), min(anchor_x + 5, response.shape[1])):
        for y in range(max(anchor_y - 4, 0), min(anchor_y + 5, response.shape[0])):
            dx, dy = anchor_x - x, anchor_y - y
            score = response[y, x] - np.dot(deformation, [dx * dx, dx, dy * dy, dy])
            if score > best[0]:
                best = (score, x, y)
    return best


def star_tables(model, root_cells, part_cells, octave, padding):
    """Match as voc-release5 does. Give each component's {(x, y): (score, parts)}, unpadded."""
    pady, padx = padding

    def padded(cells, more=(0, 0)):
        rows, columns, channels = cells.shape
        out = np.zeros((rows + 2 * pady + 2 + more[0], columns + 2 * padx + 2 + more[1], channels))
        out[..., 31] = 1
        out[pady + 1 : pady + 1 + rows, padx + 1 : padx + 1 + columns] = cells
        return out

    smallest = np.min([(6, 6)] + [c.root.shape[:2] for c in model.components], axis=0)
    table = padded(part_cells).shape[:2] - smallest + 1
    sizes = [part.shape[:2] for component in model.components for part in component.parts]
    for component in model.components:
        # Every part may go wherever the smallest fits.
        responses = [
            correlate(padded(part_cells, part.shape[:2] - np.min(sizes, axis=0)), part)
            for part in component.parts
        ]
        found = {}
        for (y, x), score in np.ndenumerate(correlate(padded(root_cells), component.root)):
            score, places = score + component.bias[octave], []
            for response, (ax, ay), costs in zip(
                responses, component.anchors, component.deformation, strict=True
            ):
                ax, ay = 2 * x + ax - padx, 2 * y + ay - pady
                if not (0 <= ay < table[0] and 0 <= ax < table[1]):
                    break
                gain, px, py = best_placement(response, ax, ay, costs)
                if px is None:
                    break
                score += gain
                places.append([px - padx - 1, py - pady - 1])
            else:
                found[x - padx - 1, y - pady - 1] = score, places
        yield found


def best_at_each_place(tables):
    """Turn each component's {(x, y): (score, parts)} into {(x, y): (score, component, parts)}."""
    found = {}
    for index, table in enumerate(tables):
        for key, (score, parts) in table.items():
            if key not in found or score > found[key][0]:
                found[key] = (score, index, parts)
    return found


def star_matches(model, root_cells, part_cells, octave):
    padding = np.max([c.root.shape[:2] for c in model.components], axis=0)
    return best_at_each_place(star_tables(model, root_cells, part_cells, octave, padding))


def grammar_matches(model, root_cells, part_cells, octave):
    """Try every star at every place in every slot. Parts are x, y, columns and rows, or zeros."""
    grammar, (rows, columns, _) = model.grammar, root_cells.shape
    padding = grammar.windows.max(axis=0)[::-1]
    stars = list(star_tables(model, root_cells, part_cells, octave, padding))
    sizes = [
        []
        if hides
        else [[2 * side for side in c.root.shape[1::-1]], *(p.shape[1::-1] for p in c.parts)]
        for c, hides in zip(model.components, grammar.occluders, strict=True)
    ]

    @functools.cache
    def filled(slot, ax, ay):
        best = -np.inf, []
        for star, costs in zip(grammar.choices[slot], grammar.deformation[slot], strict=True):
            xx, x1, yy, y1 = costs.tolist()
            for dx, dy in itertools.product([0] if xx >= 1000 else range(4, -5, -1), repeat=2):
                x, y = ax - dx, ay - dy
                score, parts = stars[star].get((x, y), (-np.inf, []))
                score -= xx * dx * dx + x1 * dx + yy * dy * dy + y1 * dy
                if score > best[0]:
                    places = zip([(2 * x + 1, 2 * y + 1), *parts], sizes[star], strict=False)
                    best = score, [[*place, *size] for place, size in places]
        return best

    def windows(rule):
        width, height = grammar.windows[rule]
        for x, y in itertools.product(range(-width, columns + 2), range(-height, rows + 2)):
            total, parts = grammar.bias[rule, octave], []
            for slot, (ax, ay) in enumerate(grammar.anchors[rule].tolist()):
                score, own = filled(slot, x + ax, y + ay) if grammar.uses[rule, slot] else (0, [])
                room = max(len(sizes[star]) for star in grammar.choices[slot])
                total, parts = total + score, parts + own + [[0] * 4] * (room - len(own))
            if total > -np.inf:
                yield (x, y), (total, parts)

    return best_at_each_place(dict(windows(rule)) for rule in range(len(grammar.uses)))


def release5_start_rules(model, levels, level):
    """Score a MATLAB model's start rules by the general recursion, over one padded level.

    `levels` holds the unpadded features of one step's first three octaves.
    """
    pady, padx = model.maxsize.astype(int)
    padding, smallest = (
        [(pady + 1,) * 2, (padx + 1,) * 2],
        np.min([f.size for f in model.filters], 0),
    )
    mirror = [*range(9, -1, -1), *range(17, 9, -1), 18, *range(26, 18, -1), 29, 30, 27, 28, 31]

    def weights(owner):
        return np.array(model.blocks[int(owner.blocklabel) - 1].w, float, ndmin=1)

    def read(table, level, step=1, dx=0, dy=0):
        rows, columns = np.add(levels[level].shape[:2], np.sum(padding, 1)) - smallest + 1
        wide = np.pad(table, 64, constant_values=-np.inf)
        return wide[64 + dy :: step, 64 + dx :: step][:rows, :columns]

    @functools.cache
    def symbol(number, level):
        if (stored := model.symbols[number - 1]).type != "T":
            return np.max([rule(r, level) for r in np.atleast_1d(model.rules[number - 1])], axis=0)
        own = model.filters[stored.filter - 1]
        block = weights(own).reshape((*own.size, 32), order="F")
        cells = np.pad(levels[level], [*padding, (0, 0)])
        cells[..., 31] = np.pad(levels[level][..., 31], padding, constant_values=1)
        return read(correlate(cells, block[:, ::-1, mirror] if own.flip else block), level)

    def rule(r, level):
        total = 10 * weights(r.offset)[0] + weights(r.loc)[level]
        if r.type == "D":
            spring = getattr(r, "def")
            costs = weights(spring) * (1, -1 if spring.flip else 1, 1, 1)
            return total + np.max(
                [
                    read(symbol(int(r.rhs), level), level, 1, -dx, -dy)
                    - costs @ (dx * dx, dx, dy * dy, dy)
                    for dx, dy in itertools.product(range(-4, 5), repeat=2)
                ],
                axis=0,
            )
        anchors = np.array(list(r.anchor), int).reshape(-1, 3)
        for number, (x, y, finer) in zip(np.atleast_1d(r.rhs), anchors, strict=True):
            table = symbol(int(number), level - finer)
            total = total + read(table, level, 2**finer, x - finer * padx, y - finer * pady)
        return total

    return np.array([rule(r, level) for r in model.rules[model.start - 1]])


def shared_area(first, second):
    """Intersect two upright boxes, or two (4, 2) convex quadrilaterals.

    For the latter, the height of the intersection is linear between the x of any two corners or
    crossings of sides, so the midpoint rule integrates it exactly.
    """
    if np.ndim(first) == 1:
        sides = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
        return np.prod(np.maximum(sides, 0))

    def lines(corners):
        pairs = itertools.pairwise([*corners.tolist(), corners[0].tolist()])
        return [(x, u, y, (v - y) / (u - x)) for (x, y), (u, v) in pairs if x != u]

    shapes, breaks, area = (lines(first), lines(second)), {*first[:, 0], *second[:, 0]}, 0.0
    for (x, _, y, slope), (u, _, v, other) in itertools.product(*shapes):
        if abs(slope - other) > 1e-9:
            breaks.add((v - y + slope * x - other * u) / (slope - other))
    for left, right in itertools.pairwise(sorted(breaks)):
        at = (left + right) / 2
        a, b = (
            [y + slope * (at - x) for x, u, y, slope in own if min(x, u) < at < max(x, u)]
            for own in shapes
        )
        if a and b:
            area += (right - left) * max(min(max(a), max(b)) - max(min(a), min(b)), 0)
    return area


def suppress(boxes, overlap, of_union=False):
    def share(box, other):
        shared, area = shared_area(box, other), shared_area(box, box)
        return shared / (area + shared_area(other, other) - shared if of_union else area)

    kept = []
    for i, box in enumerate(boxes):
        if all(share(box, boxes[j]) <= overlap for j in kept):
            kept.append(i)
    return kept


def vote(boxes, scores, leader, voters):
    """Return the leader's voted box, and the weight of its votes."""
    own, votes, weights = boxes[leader], [], []
    for j in {leader, *voters}:
        box, turn = boxes[j], 0
        if box.ndim == 2:
            a, b = (math.degrees(math.atan2(*(each[1] - each[0])[::-1])) for each in (own, box))
            turn = abs((a - b + 180) % 360 - 180)
        shared = shared_area(own, box)
        union = shared_area(own, own) + shared_area(box, box) - shared
        if shared / union >= 0.5 and not 30 < turn < 150:
            votes.append(box[[2, 3, 0, 1]] if turn > 90 else box)
            weights.append(min(math.exp((scores[j] - scores[leader]) / 0.3), 1))
    return np.average(votes, axis=0, weights=weights), sum(weights)


def best_first(rigid, approximate, full, effort, seeds, block):
    """Return the full scores of the windows that the fast search examines for one model.

    Each argument and the result maps (component, y, x) to a score. `seeds` lists such windows.
    """
    peaks, squares, always_above, never_below = effort
    components = sorted({c for c, _, _ in full})

    def beside(c, y, x):
        return [(c, y - 1, x), (c, y + 1, x), (c, y, x - 1), (c, y, x + 1)]

    def grid(c, y, x, side):
        """List side by side windows, from the corner of the patch that holds this one."""
        y, x = y - (y - block.top) % 2, x - (x - block.left) % 2
        return {(c, y + j, x + i) for j, i in np.ndindex(side, side)}

    waiting = [(-math.inf, seed) for seed in seeds]
    for component in [] if seeds else components:
        ranked = sorted(
            (-score, window)
            for window, score in rigid.items()
            if window[0] == component and all(score >= rigid.get(w, score) for w in beside(*window))
        )
        share = peaks * len(full) ** (1 / 3) / len(components)
        for rank, (cost, window) in enumerate(ranked):
            if -cost > never_below and (rank < share or -cost > always_above + 0.5):
                waiting.append((-approximate[window], window))

    budget, scored, known = squares * len(waiting), {}, set()
    while waiting and -min(waiting)[0] > (never_below if budget > 0 else always_above):
        waiting.remove(best := min(waiting))
        if best[1] in full and best[1] not in scored:
            patch, reach = grid(*best[1], 2), grid(*best[1], 6)
            budget, known = budget - len(reach - known) / 4, known | reach
            scored |= (new := {window: full[window] for window in patch & full.keys()})
            edge = [(0.1 - new[own], w) for own in new for w in beside(*own) if w not in patch]
            waiting += [entry for entry in edge if -entry[0] > never_below]
    return scored


def descend(examples, rows, sign, margin, cost, lower_bound, alpha):
    """Make one sweep of dual coordinate descent, and return the new alpha and negative slack."""
    alpha, slack = alpha.copy(), np.zeros(len(alpha))
    for row in rows:
        weights = np.maximum((alpha * sign) @ examples, lower_bound)
        slack[row] = margin[row] - sign[row] * weights @ examples[row]
        step = slack[row] / (examples[row] @ examples[row])
        alpha[row] = np.clip(alpha[row] + step, 0, cost[row])
    return alpha, -slack


def distance_transform(cost, weights):
    """Return cost[p] plus the spring from p to q for every q and p, as (*shape, *shape)."""
    places = np.moveaxis(np.indices(cost.shape), 0, -1)
    gaps = places.reshape(*cost.shape, *[1] * cost.ndim, -1) - places
    return cost + np.square(gaps) @ np.broadcast_to(weights, cost.ndim)


def configurations(scores, parents, offsets, weights):
    """Yield every way to place the parts, as (places, score)."""
    for places in itertools.product(np.ndindex(scores.shape[1:]), repeat=len(scores)):
        total = sum(own[place] for own, place in zip(scores, places, strict=True))
        for part, parent in enumerate(parents):
            if parent >= 0:
                stretch = np.subtract(places[part], places[parent]) - offsets[part]
                total -= weights[part] @ stretch**2
        yield places, total


def fan_configurations(scores, offsets, weights):
    """Yield every way to place the parts of a k-fan, as (places, score)."""
    for places, total in configurations(scores, [], offsets, weights):
        for part, reference in np.ndindex(offsets.shape[:2]):
            stretch = np.subtract(places[part], places[reference]) - offsets[part, reference]
            total -= weights[part, reference] @ stretch**2 * (reference < part)
        yield places, total


def detached_score(parts, appearance, part, kind, x, y):
    """Score a part that is detached from a parent at x and y. The maps cover the picture."""
    if not parts.occlusion:
        return -np.inf
    (rows, columns), (dx, dy) = appearance.shape[2:], parts.anchors[part, kind]
    return parts.occlusion.scores[
        part, kind, 1 if 0 <= x + dx < columns and 0 <= y + dy < rows else 2
    ]


def pose_score(parts, appearance, placement, detached=()):
    """Score a (P, 3) placement of x, y and type, given (P, T, rows, columns) appearance."""
    total, gone = parts.pairs[0, placement[0][2], 0], set()
    for part, (x, y, kind) in enumerate(placement):
        theirs = placement[parts.parents[part]]
        if parts.parents[part] in gone:
            gone.add(part)
            continue
        total += parts.pairs[part, kind, theirs[2]] if part else 0
        if part in detached:
            gone.add(part)
            total += detached_score(parts, appearance, part, kind, *theirs[:2])
            continue
        total += appearance[part, kind, y, x]
        if part:
            dx, dy = theirs[:2] + parts.anchors[part, kind] - (x, y)
            total -= parts.springs[part, kind] @ [dx * dx, dx, dy * dy, dy]
            total -= np.inf if max(abs(dx), abs(dy)) > 4 else 0
    return total


def best_pose_scores(parts, appearance, part=0):
    """Return the best score of a part and all below it, as (T, rows, columns), by trying all."""
    totals = appearance[part].astype(float)
    for child in np.flatnonzero(parts.parents == part):
        below = best_pose_scores(parts, appearance, child)
        for y, x in np.ndindex(totals.shape[1:]):
            springs = zip(below, parts.anchors[child], parts.springs[child], strict=True)
            best = [
                best_placement(own, x + dx, y + dy, costs)[0] for own, (dx, dy), costs in springs
            ]
            best = [
                max(s, detached_score(parts, appearance, child, t, x, y))
                for t, s in enumerate(best)
            ]
            totals[:, y, x] += (np.array(best)[:, None] + parts.pairs[child]).max(axis=0)
    return totals


def resample(patches, to_patch, shape):
    """Tent-weighted means of patches, on a grid of cells."""
    out, last = np.zeros((*shape, patches.shape[2])), np.array(patches.shape[1::-1]) - 1
    radii = np.maximum(np.linalg.norm(to_patch[:, :2], axis=1), 1)
    for y, x in np.ndindex(shape):
        centre = np.clip(to_patch @ (x, y, 1), 0, last)
        across, down = (
            np.maximum(1 - abs(np.arange(last[axis] + 1) - centre[axis]) / radii[axis], 0)
            for axis in (0, 1)
        )
        out[y, x] = np.einsum("r,c,rck", down, across, patches) / down.sum() / across.sum()
    return out


def warp_affine(source, to_source, shape):
    """A tent that is one pixel wide interpolates linearly."""
    out = np.zeros((*shape, 3))
    for y, x in np.ndindex(shape):
        point = np.column_stack([np.zeros((2, 2)), to_source @ (x, y, 1)])
        out[y, x] = resample(source, point, (1, 1))
    return out
