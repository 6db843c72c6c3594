import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import naive_grids
from dpm.kernels.grids.propagation import Graph, decide, sweep
from kernel_inputs import generators

OFFSETS = (1, 3, 9, 4, 12, 36)


def random_graph(rng, nodes, count, edges):
    """Make a graph with only the first `edges` of OFFSETS, and the tables of its twin."""
    penalties = np.sort(rng.integers(0, 256, (len(OFFSETS), 3, 3), np.int16))
    penalties[:, 0] = 0
    kinds, tables = np.zeros((max(OFFSETS) + nodes, len(OFFSETS)), np.uint8), {}
    for edge, offset in enumerate(OFFSETS[:edges]):
        for node in range(nodes - offset):
            kinds[max(OFFSETS) + node, edge] = kind = rng.integers(1, 3)
            tables[node, node + offset] = naive_grids.penalty_table(penalties[edge, kind], count)
    costs = rng.integers(0, 900, (nodes, count), np.int16)
    messages = np.zeros((len(OFFSETS), len(kinds), count), np.uint8)
    return Graph(costs, OFFSETS, kinds, penalties, messages), tables


def labelled(graph, share, directions):
    for step in directions:
        sweep(graph, step > 0, share)
    decide(graph, labels := np.empty(len(graph.costs), np.int32))
    return labels


@given(generators, st.integers(1, 16), st.sampled_from([16, 48]), st.sampled_from([100, 256]))
def test_a_loopy_graph_equals_its_twin(rng, nodes, count, share):
    graph, tables = random_graph(rng, nodes, count, len(OFFSETS))
    expected = naive_grids.propagate(graph.costs.astype(int), tables, share, [1, -1, 1])
    np.testing.assert_array_equal(labelled(graph, share, [1, -1, 1]), expected)


@given(generators, st.integers(1, 4), st.sampled_from([[1], [1, -1, 1]]))
def test_on_a_chain_it_equals_brute_force(rng, nodes, directions):
    graph, tables = random_graph(rng, nodes, 16, edges=1)
    every = np.indices((16,) * nodes)
    energy = sum(costs[labels] for costs, labels in zip(graph.costs, every, strict=True))
    energy += sum(table[every[a], every[b]] for (a, b), table in tables.items())
    assert energy[tuple(labelled(graph, 256, directions))] == energy.min()
