"""spanning_forest, bridges and articulation_points, against Kruskal's method and NetworkX."""

import math
import random
from collections import Counter

import networkx as nx
import pytest

from harness.checks import raises
from harness.graphs import COLUMNS, SHAPES, edges_of, with_attributes
from harness.ranking import grid, plain
from harness.structure import diamonds, load_public


def sparse_graph(seed):
    """About as many edges as nodes, so that there are trees, cycles and many components."""
    rng = random.Random(seed)
    count = rng.choice([8, 60, 700])
    edges = int(count * rng.uniform(0.6, 1.5))
    return with_attributes(
        rng, [(rng.randrange(count), rng.randrange(count)) for _ in range(edges)]
    )


def shuffled(pairs):
    rng = random.Random(0)
    keys = rng.sample(range(10000), 10000)
    return with_attributes(rng, [(keys[a], keys[b]) for a, b in pairs])


GRAPHS = SHAPES | {f"sparse{seed}": sparse_graph(seed) for seed in range(12)}
GRAPHS |= {
    "grid": shuffled(grid(30)),
    "long path": shuffled((i, i + 1) for i in range(5000)),
    "ascending ring": plain((i, (i + 1) % 5000) for i in range(5000)),
    "diamonds": shuffled(diamonds(300)),
}
each_graph = pytest.mark.parametrize("rows", GRAPHS.values(), ids=GRAPHS)


@each_graph
def test_spanning_forest_against_kruskal(db, rows):
    db.table("g", COLUMNS, [(a, b, weight - 1, i) for a, b, weight, i in rows])
    listed = db.rows("SELECT src, dst, weight, id FROM gpugraph.edges('g')")
    for weighted in False, True:
        trees, expected = nx.utils.UnionFind(), []
        for edge in sorted(listed, key=lambda edge: edge[2] if weighted else 0):
            if trees[edge[0]] != trees[edge[1]]:
                trees.union(*edge[:2])
                expected.append(edge)
        assert db.rows("SELECT * FROM gpugraph.spanning_forest('g', %s)", weighted) == sorted(
            expected
        )
    graph = nx.MultiGraph()
    graph.add_weighted_edges_from(edge[:3] for edge in listed)
    assert sum(edge[2] for edge in expected) == nx.minimum_spanning_tree(graph).size("weight")


def assert_cuts(db, edges):
    """`edges` are (src, dst, id)."""
    graph = nx.Graph(edge[:2] for edge in edges if edge[0] != edge[1])
    counts = Counter(frozenset(edge[:2]) for edge in edges)
    bridges = {frozenset(ends) for ends in nx.bridges(graph) if counts[frozenset(ends)] == 1}
    expected = sorted(edge for edge in edges if frozenset(edge[:2]) in bridges)
    assert db.rows("SELECT * FROM gpugraph.bridges('g')") == expected
    points = db.rows("SELECT * FROM gpugraph.articulation_points('g')")
    assert points == [(node,) for node in sorted(nx.articulation_points(graph))]


@each_graph
def test_bridges_and_articulation_points_against_networkx(db, rows):
    db.table("g", COLUMNS, rows)
    assert_cuts(db, [(a, b, i) for a, b, _, i in edges_of(rows)])


def test_a_public_graph(db, shared_file):
    assert_cuts(db, [(a, b, None) for a, b in load_public(db, shared_file, "cora.cites")])


@pytest.mark.parametrize("twin", [(0, 1), (1, 0)])
def test_two_edges_between_the_same_nodes_are_no_bridge(db, twin):
    """igraph 1180."""
    db.table("g", COLUMNS, plain([(0, 1), twin, (1, 2)]))
    assert db.rows("SELECT * FROM gpugraph.bridges('g')") == [(1, 2, 2)]


def test_unusual_weights(db):
    rows = [(1, 2, math.nan, 0), (2, 3, math.inf, 1), (3, 1, -math.inf, 2), (3, 4, None, 3)]
    db.table("g", COLUMNS, rows)
    call = "SELECT id FROM gpugraph.spanning_forest('g', %s)"
    assert db.rows(call, False) == [(0,), (1,), (3,)]
    with raises("22004", "from 3 to 4"):
        db.rows(call, True)
    db.execute("DELETE FROM g WHERE id = 3")
    assert db.rows(call, True) == [(1,), (2,)]
