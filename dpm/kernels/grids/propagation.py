"""Sequential min-sum belief propagation, for labels whose penalty grows with their difference."""

from typing import Any, NamedTuple

import numpy as np

from dpm.kernels.jit import kernel, leaf
from dpm.kernels.simd.short_vector import (
    SHORTS,
    least_lane,
    load,
    minimum,
    minus,
    plus,
    scaled,
    store,
    times,
)
from dpm.kernels.simd.vector import peek

STEPS = 3
"""An edge has one penalty each for labels that differ by 1, by 2, and by 3 or more."""
_NEVER = 30_000
_LANES = np.arange(SHORTS, dtype=np.int16)


class Graph(NamedTuple):
    """Nodes in a line, of which edge e joins each node n to n + offsets[e].

    That edge's row in `kinds` and `messages` is n + max(offsets). Earlier rows have no edges.
    """

    costs: np.ndarray
    """(nodes, labels) int16, from 0 to 25,000. The number of labels is a multiple of SHORTS."""
    offsets: tuple[int, ...]
    kinds: np.ndarray
    """(rows, edges) uint8."""
    penalties: np.ndarray
    """(edges, kinds, STEPS) int16, rising to at most 255. A missing edge has zeros."""
    messages: np.ndarray
    """(edges, rows, labels) uint8. A message replaces the one that came the other way."""


@kernel
def sweep(graph: Graph, forward: bool, share: int) -> None:
    """Visit the nodes in order or in reverse. Each sends messages to those yet to come.

    Sweeps must alternate in direction. A node passes on `share` / WHOLE of its belief. All of it is
    plain belief propagation, and less makes up for evidence that returns around loops, as in
    tree-reweighted message passing (Kolmogorov, 2006).
    """
    costs, offsets, kinds, penalties, messages = graph
    (nodes, count), edges, margin = costs.shape, len(offsets), max(offsets)
    floors = np.empty(edges, np.int16)
    sent = np.full((edges, count + 2 * SHORTS), _NEVER, np.int16)
    for visit in range(nodes):
        node = visit if forward else nodes - 1 - visit
        row = node + margin
        for at in range(0, count, SHORTS):
            belief = scaled(_belief(costs, messages, offsets, node, row, at), share)
            for edge in range(edges):
                slot = row if forward else row - offsets[edge]
                store(sent, (edge, SHORTS + at), minus(belief, load(messages, (edge, slot, at))))
        for edge in range(edges):
            least = load(sent, (edge, SHORTS))
            for at in range(2 * SHORTS, SHORTS + count, SHORTS):
                least = minimum(least, load(sent, (edge, at)))
            floors[edge] = least_lane(least)
        for edge in range(edges):
            slot, floor = row if forward else row - offsets[edge], peek(floors, (edge,))
            kind = peek(kinds, (slot, edge))
            one, two = peek(penalties, (edge, kind, 0)), peek(penalties, (edge, kind, 1))
            jump = peek(penalties, (edge, kind, 2))
            for at in range(SHORTS, SHORTS + count, SHORTS):
                near = minimum(_step(sent, edge, at, 1, one), _step(sent, edge, at, 2, two))
                message = minus(minimum(load(sent, (edge, at)), near), floor)
                store(messages, (edge, slot, at - SHORTS), minimum(message, jump))


@kernel
def decide(graph: Graph, labels: np.ndarray) -> None:
    """After a forward sweep, give each node in reverse order its best label, given those chosen.

    This uses up the messages.
    """
    costs, offsets, kinds, penalties, messages = graph
    (nodes, count), margin = costs.shape, max(offsets)
    belief = np.empty(count, np.int16)
    # From place count - label on, a row of this holds the message of a node that has that label.
    certain = np.zeros((len(offsets), penalties.shape[1], 2 * count), np.uint8)
    for edge, kind, at in np.ndindex(certain.shape):
        if at != count:
            certain[edge, kind, at] = penalties[edge, kind, min(abs(at - count), STEPS) - 1]
    for node in range(nodes - 1, -1, -1):
        for at in range(0, count, SHORTS):
            store(belief, (at,), _belief(costs, messages, offsets, node, node + margin, at))
        labels[node] = label = _first_least(belief)
        for edge in range(len(offsets)):
            slot = node + margin - offsets[edge]
            for at in range(0, count, SHORTS):
                message = load(certain, (edge, peek(kinds, (slot, edge)), count - label + at))
                store(messages, (edge, slot, at), message)


@leaf
def _belief(
    costs: np.ndarray, messages: np.ndarray, offsets: tuple, node: int, row: int, at: int
) -> Any:
    total = load(costs, (node, at))
    for edge in range(len(offsets)):
        total = plus(total, load(messages, (edge, row - offsets[edge], at)))
        total = plus(total, load(messages, (edge, row, at)))
    return total


@leaf
def _step(values: np.ndarray, row: int, at: int, step: int, penalty: int) -> Any:
    return plus(minimum(load(values, (row, at - step)), load(values, (row, at + step))), penalty)


@leaf
def _first_least(values: np.ndarray) -> int:
    least, start = np.int16(_NEVER), 0
    for at in range(0, len(values), SHORTS):
        value = least_lane(load(values, (at,)))
        least, start = min(value, least), at if value < least else start
    above = minimum(minus(load(values, (start,)), least), 1)
    return start + least_lane(plus(times(above, SHORTS), load(_LANES, (0,))))
