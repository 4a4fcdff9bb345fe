"""Searches on graphs that are large in each way, against SciPy, with every parent checked.

Time must follow the edges reached. A search that took the square of its levels, or the graph's size
for each level, would not finish these.
"""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from harness.paths import distances_arguments, grid, search_arguments


def path(size, rng):
    return np.arange(size), np.arange(size) + 1, rng.integers(1, 9, size)


def square(size, rng):
    src, dst = grid(int(size**0.5))
    return src, dst, rng.integers(1, 256, len(src))


def star(size, rng):
    """Out and back, from a leaf. Node 1 also has many edges from nodes that nothing reaches."""
    leaves = np.arange(2, size)
    src = np.concatenate([[0, size - 1], 0 * leaves + size, leaves, leaves[:2000] + size])
    dst = np.concatenate([[size, 1], leaves, 0 * leaves + size, 0 * leaves[:2000] + 1])
    return src, dst, rng.integers(1, 999, len(src))


def skewed(size, rng):
    src, dst = (size * rng.random((2, 8 * size)) ** 3).astype(np.int64)
    return src, dst, rng.integers(0, 99, len(src))


def path_with_dearer_shortcuts(size, rng):
    """Each level of a plain Bellman-Ford search improves every node that lies ahead."""
    src, dst, _ = path(size, rng)
    return np.append(src, 0 * src), np.append(dst, dst), np.append(0 * src + 1, 2 * dst)


def path_into_grid(size, rng):
    """The path teaches the search a window that is far too wide for the grid."""
    src, dst, weights = square(size, rng)
    tail = np.arange(size // 10)
    return (
        np.append(tail, src + len(tail)),
        np.append(tail + 1, dst + len(tail)),
        np.append(0 * tail + 255, weights),
    )


SHAPES = [path, square, star, skewed, path_with_dearer_shortcuts, path_into_grid]


class Case:
    """A graph in the engine, whose ids are its edges' positions, and the same for SciPy."""

    def __init__(self, client, src, dst, weights):
        self.client, self.src, self.dst, self.weights = client, src, dst, weights
        self.graph = client.build("graph", src, dst, weights, np.arange(len(src)))
        self.size = max(src.max(), dst.max()) + 1
        order = np.argsort(weights, kind="stable")
        cheapest = order[np.unique((src * self.size + dst)[order], return_index=True)[1]]
        ends = src[cheapest], dst[cheapest]
        self.matrix = csr_matrix((weights[cheapest], ends), (self.size, self.size))

    def expected(self, starts, weighted, **named):
        return dijkstra(self.matrix, indices=starts, unweighted=not weighted, **named)

    def distances(self, starts, **named):
        arguments = distances_arguments(**named)
        nodes = np.asarray(starts)
        return self.client.call("distances", graph=self.graph, nodes=nodes, **arguments).columns()

    def check_tree(self, starts, weighted):
        start, node, distance, parent, id = self.distances(starts, weighted=weighted)
        expected = self.expected(starts, weighted, min_only=True)
        order = np.argsort(expected, kind="stable")[: np.isfinite(expected).sum()]
        assert np.array_equal(node, order) and np.array_equal(distance, expected[order])

        lengths = self.weights if weighted else np.ones(len(self.src))
        tight = expected[self.src] + lengths == expected[self.dst]
        tight = np.flatnonzero(tight & np.isfinite(expected[self.src]))
        ends = self.src[tight], self.dst[tight]
        hops = dijkstra(
            csr_matrix((tight + 1, ends), self.matrix.shape),
            indices=starts,
            unweighted=True,
            min_only=True,
        )
        best = tight[hops[ends[0]] + 1 == hops[ends[1]]]
        best = best[np.argsort(self.src[best], kind="stable")]
        last_edges = np.full(self.size, -1)
        last_edges[self.dst[best[::-1]]] = best[::-1]

        has_parent = ~np.isin(node, starts)
        assert np.array_equal(id[has_parent], last_edges[node[has_parent]])
        assert np.array_equal(parent[has_parent], self.src[id[has_parent]])
        start_of = np.zeros(self.size, np.int64)
        start_of[node] = start
        assert np.array_equal(start, np.where(has_parent, start_of[parent], node))

    def check_paths(self, src, dst, weighted):
        arguments = search_arguments(weighted=weighted)
        pair, _, _, step, node, id, distance = self.client.call(
            "shortest_paths", graph=self.graph, src=src, dst=dst, **arguments
        ).columns()
        sources, source_of = np.unique(src, return_inverse=True)
        expected = self.expected(sources, weighted)
        reached = np.isfinite(expected[source_of, dst])
        assert np.array_equal(node[step == 0], src[reached])
        assert np.array_equal(node[np.roll(step == 0, -1)], dst[reached])
        assert np.array_equal(distance, expected[source_of[pair], node])
        later = np.flatnonzero(step > 0)
        assert np.array_equal(self.src[id[later]], node[later - 1])
        assert np.array_equal(self.dst[id[later]], node[later])
        lengths = self.weights[id[later]] if weighted else 1
        assert np.array_equal(distance[later], distance[later - 1] + lengths)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size, unit", [(5000, 1), (5000, 0.25), (50000, 1)])
def test_shapes(client, shape, size, unit, long_run):
    size *= 20 if long_run else 1
    src, dst, weights = shape(size, np.random.default_rng(size))
    case = Case(client, src, dst, weights * float(unit))
    for weighted in False, True:
        case.check_tree([0], weighted)
        case.check_paths(np.array([0, 3, 9]), np.array([dst.max(), size // 2, 4]), weighted)
    case.check_tree([0, size // 3, size // 2], unit != 1)
    case.graph.release()


def test_pulling_passes_only_through_nodes_that_may_be(client):
    """The first wide search pushes, and later ones pull."""
    src, dst, weights = skewed(60000, np.random.default_rng(0))
    case = Case(client, src, dst, weights + 0.0)
    degrees = np.bincount(src)
    kept = (degrees[src] <= 3000) | (src == 0)
    without_hubs = Case(client, src[kept], dst[kept], weights[kept] + 0.0)
    expected = without_hubs.distances([0])[:4]
    assert not kept.all()
    for _ in range(3):
        assert np.array_equal(case.distances([0], max_degree=3000)[:4], expected)
    case.check_tree([0], weighted=False)


@pytest.mark.parametrize("weighted", [False, True])
def test_many_small_searches_in_a_large_graph(client, weighted):
    """They take several batches, and hash tables that have to grow."""
    side, limit = 200, 300 if weighted else 3
    src, dst, weights = square(side * side, np.random.default_rng(0))
    case = Case(client, src, dst, weights + 0.0)
    starts = np.random.default_rng(1).permutation(side * side)
    start, node, distance, _, id = case.distances(
        starts, weighted=weighted, per_start=True, max_distance=limit
    )
    firsts = np.flatnonzero(distance == 0)
    assert np.array_equal(start[firsts], starts)
    assert np.array_equal(dst[id][distance > 0], node[distance > 0])
    for i in range(0, len(starts) - 1, 997):
        expected = case.expected(starts[i], weighted, limit=limit)
        order = np.argsort(expected, kind="stable")[: np.isfinite(expected).sum()]
        assert np.array_equal(node[firsts[i] : firsts[i + 1]], order)
        assert np.array_equal(distance[firsts[i] : firsts[i + 1]], expected[order])


@pytest.mark.parametrize("weighted", [False, True])
def test_pairs_that_do_not_fit_in_one_batch(client, device, weighted):
    """The isolated nodes leave no room for a place for every pair."""
    count = 700 if device == "cpu" else 5000
    src, dst, weights = square(3600, np.random.default_rng(0))
    loops = np.arange(3600, 20000)
    ends = np.append(src, loops), np.append(dst, loops)
    case = Case(client, *ends, np.append(weights, loops) + 0.0)
    rng = np.random.default_rng(1)
    case.check_paths(rng.integers(0, 20, count), rng.integers(3000, 3650, count), weighted)
