"""closeness, cost_matrix and roll_up, against NetworkX, SciPy and a list of all paths."""

import itertools
import math
import random
from collections import defaultdict

import networkx as nx
import numpy as np
import pytest
import scipy.sparse

from harness.checks import assert_close, raises
from harness.graphs import COLUMNS, each_shape, node_list, nodes_of
from harness.ranking import DIRECTIONS, distinct, grid, multigraph, plain, steps
from harness.structure import diamonds

WAYS = list(itertools.product(DIRECTIONS, [False, True]))


@each_shape
def test_closeness_against_networkx(db, rows):
    db.table("g", COLUMNS, rows)
    call = "SELECT * FROM gpugraph.closeness('g', %s::bigint[], %s, %s)"
    for direction, weighted in WAYS:
        # NetworkX measures the distances into a node.
        graph = multigraph(rows, direction, weighted).reverse()
        distance = "weight" if weighted else None
        closeness = nx.closeness_centrality(graph, distance=distance)
        harmonic = nx.harmonic_centrality(graph, distance=distance)
        for listed in None, node_list(rows)[:9]:
            nodes = nodes_of(rows) if listed is None else distinct(listed)
            expected = [(node, closeness.get(node, 0), harmonic.get(node, 0)) for node in nodes]
            assert_close(db.rows(call, listed, direction, weighted), expected, 1e-12)


def test_closeness_follows_the_direction(db):
    """Neo4j GDS 153."""
    db.table("g", COLUMNS, plain([(0, 1), (1, 2), (2, 1)]))
    got = db.rows("SELECT node, closeness FROM gpugraph.closeness('g', direction => 'in')")
    assert_close(got, [(0, 0), (1, 1), (2, 2 / 3)])


def costs(db, sources, targets, weighted=True, direction="out", limit=None):
    call = "SELECT * FROM gpugraph.cost_matrix('g', %s::bigint[], %s::bigint[], %s, %s, %s)"
    return db.rows(call, sources, targets, weighted, direction, limit)


@each_shape
def test_cost_matrix_against_networkx(db, rows):
    db.table("g", COLUMNS, rows)
    sources = [*node_list(rows, 1)[:12], 987654321]
    for (direction, weighted), count in zip(WAYS * 2, [1, 2, 50, 3, 0, 500] + [2, 1] * 3):
        graph = multigraph(rows, direction, weighted, [987654321])
        targets = node_list(rows, count)[:count]
        for limit in None, 2:
            found = {
                a: nx.single_source_dijkstra_path_length(graph, a, limit) for a in distinct(sources)
            }
            expected = [
                (a, b, found[a][b]) for a in found for b in distinct(targets) if b in found[a]
            ]
            assert costs(db, sources, targets, weighted, direction, limit) == expected
            # The CPU engine has another method for a few sources.
            few = [row for row in expected if row[0] in sources[:3]]
            assert costs(db, sources[:3], targets, weighted, direction, limit) == few


def test_cost_matrix_has_no_row_without_a_path(db):
    """pgRouting 353."""
    db.table("g", COLUMNS, [(1, 2, 1, 0), (2, 1, 5, 1), (2, 3, 2, 2), (4, 3, 1, 3)])
    assert costs(db, [1, 2], [1, 3, 4]) == [(1, 1, 0), (1, 3, 3), (2, 1, 5), (2, 3, 2)]


@pytest.mark.parametrize("weighted", [False, True])
def test_searches_that_end_early_on_a_grid(db, weighted):
    side, rng = 120, np.random.default_rng(0)
    src, dst = np.array(grid(side)).T
    lengths = rng.random(len(src)) ** 3 if weighted else np.ones(len(src))
    db.table(
        "g", "src int, dst int, weight float8", zip(src.tolist(), dst.tolist(), lengths.tolist())
    )
    matrix = scipy.sparse.csr_matrix((lengths, (src, dst)), (side**2, side**2))
    nearby = [side * row + column for row in range(50, 62, 2) for column in range(50, 62, 2)]
    scattered = rng.choice(side**2, 60, replace=False).tolist()
    for sources, targets in (
        (nearby, nearby),
        (scattered, nearby),
        (nearby[:3], nearby),
        ([9], scattered[:2]),
    ):
        found = scipy.sparse.csgraph.dijkstra(matrix, False, sources)
        expected = [(a, b, row[b]) for a, row in zip(sources, found) for b in targets]
        assert costs(db, sources, targets, weighted, "both") == expected


def rolled_up(db, starts, along="product", across="sum", direction="out"):
    call = "SELECT * FROM gpugraph.roll_up('g', %s::bigint[], %s, %s, %s)"
    return db.rows(call, starts, along, across, direction)


def all_paths(edges, start):
    """Each path as its last node and its weights."""
    for a, b, weight in edges:
        if a == start:
            yield b, [weight]
            yield from ((end, [weight, *rest]) for end, rest in all_paths(edges, b))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("direction", ["out", "in"])
def test_roll_up_against_all_paths(db, seed, direction):
    rng = random.Random(seed)
    keys = rng.sample(range(-20, 20), 12)
    pairs = [sorted(rng.sample(range(12), 2)) for _ in range(30)]
    rows = [(keys[a], keys[b], rng.randint(-4, 6) / 2, i) for i, (a, b) in enumerate(pairs)]
    # No start reaches this cycle.
    db.table("g", COLUMNS, [*rows, (50, 51, 1, 0), (51, 50, 1, 0)])
    starts, edges = node_list(rows, seed), steps(rows, direction, True)
    for along, across in itertools.product([math.prod, sum], [sum, max, min]):
        expected = []
        for start in distinct(starts):
            values = defaultdict(list)
            for end, weights in all_paths(edges, start):
                values[end].append(along(weights))
            expected += [(start, node, across(values[node])) for node in sorted(values)]
        name = "sum" if along is sum else "product"
        assert rolled_up(db, starts, name, across.__name__, direction) == expected


def test_roll_up_counts_paths_without_listing_them(db):
    db.table("g", "src int, dst int", diamonds(1100))
    assert rolled_up(db, [300])[-1] == (300, 3300, 2.0**1000)
    assert rolled_up(db, [0], "sum", "max")[-1] == (0, 3300, 2200)
    with raises("22003", "node 3072"):
        rolled_up(db, [0])


@pytest.mark.parametrize("across", [sum, max, min])
def test_roll_up_through_a_chain_of_hubs(db, across):
    """Each of the nodes -1, -2 and -3 is entered from 1,500 others, which the one before leads to."""
    middles = [(hub, 2000 * hub + i) for hub in range(3) for i in range(1, 1501)]
    rows = [(-hub, node, node % 5 - 1, 0) for hub, node in middles]
    db.table("g", COLUMNS, rows + [(node, -hub - 1, node % 3, 0) for hub, node in middles])
    expected, totals = {}, [1]
    for hub in range(3):
        nodes = [node for each, node in middles if each == hub]
        expected |= {node: across(total * (node % 5 - 1) for total in totals) for node in nodes}
        ends = [total * (node % 5 - 1) * (node % 3) for total in totals for node in nodes]
        totals = [sum(ends)] if across is sum else [min(ends), max(ends)]
        expected[-hub - 1] = across(totals)
    assert rolled_up(db, [0], across=across.__name__) == [(0, *x) for x in sorted(expected.items())]
    db.execute("INSERT INTO g VALUES (-3, 4001, 1, 0)")
    with raises("22023", "-3 -> 4001 -> -3"):
        rolled_up(db, [0])


def test_roll_up_of_many_starts_with_many_edges(db):
    """More edges than one batch takes, and a node that 20,000 edges enter."""
    db.execute(
        """CREATE TABLE g AS SELECT -i src, 0 dst, i weight FROM generate_series(1, 60) i
           UNION ALL SELECT 0, 1, 2 FROM generate_series(1, 20000)"""
    )
    expected = [row for i in range(1, 61) for row in [(-i, 0, i), (-i, 1, 40000 * i)]]
    assert rolled_up(db, [-i for i in range(1, 61)]) == expected


@pytest.mark.parametrize(
    "pairs, start, direction, cycle",
    [
        ([(1, 7), (7, 5), (5, 6), (6, 7), (6, 2)], 1, "out", "5 -> 6 -> 7 -> 5"),
        ([(1, 7), (7, 5), (5, 6), (6, 7), (6, 2)], 2, "in", "5 -> 6 -> 7 -> 5"),
        ([(1, 2), (2, 2)], 1, "out", "2 -> 2"),
        ([(1, 2)], 1, "both", "1 -> 2 -> 1"),
        ([(i, (i + 1) % 50) for i in range(50)], 9, "out", "6 -> 7 -> ... -> 0"),
    ],
)
def test_a_cycle_within_reach_is_named(db, pairs, start, direction, cycle):
    db.table("g", COLUMNS, plain(pairs))
    with raises("22023", cycle):
        rolled_up(db, [99, start], direction=direction)


def test_bad_weights_and_arguments(db):
    db.table("g", COLUMNS, plain([(1, 2)]))
    with raises("22023", "along"):
        rolled_up(db, [1], along="max")
    for weight, sqlstate in ("NaN", "22023"), (None, "22004"):
        db.execute("UPDATE g SET weight = %s", [weight])
        for call in "roll_up('g', '{1}')", "cost_matrix('g', '{1}', '{2}', true)":
            with raises(sqlstate, "from 1 to 2"):
                db.rows(f"SELECT gpugraph.{call}")
