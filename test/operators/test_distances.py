"""`distances` and `shortest_paths` through SQL. test_search_shapes.py has the large graphs."""

import itertools
import math
import random

import networkx as nx
import pytest

from harness.checks import assert_close, raises
from harness.graphs import COLUMNS, MOST, each_shape, node_list, nodes_of, random_graph
from harness.paths import DIRECTIONS, call, expected_distances

pytestmark = pytest.mark.usefixtures("both_executors")


def load(db, *edges):
    """Each edge is (src, dst) or (src, dst, weight), and its id is its position."""
    rows = [(*edge, 1.0, i) if len(edge) == 2 else (*edge, i) for i, edge in enumerate(edges)]
    db.table("g", COLUMNS, rows)
    return rows


def check_distances(db, rows, nodes, **named):
    expected = expected_distances(rows, nodes, **named)
    assert call(db, "distances", nodes, **named) == expected, named


def expected_paths(rows, src, dst, **named):
    paths = []
    trees = {a: {r[1]: r for r in expected_distances(rows, [a], **named)} for a in set(src)}
    for pair, (a, b) in enumerate(zip(src, dst)):
        back = [trees[a][b]] if b in trees[a] else []
        while back and back[-1][3] is not None:
            back.append(trees[a][back[-1][3]])
        paths += [(pair, a, b, i, r[1], r[4], r[2]) for i, r in enumerate(reversed(back))]
    return paths


@each_shape
@pytest.mark.parametrize("scale", [1, 4], ids=["quarters", "whole"])
def test_against_dijkstra(db, rows, scale):
    rows = [(a, b, weight * scale, id) for a, b, weight, id in rows]
    db.table("g", COLUMNS, rows)
    listed = node_list(rows)
    for weighted, direction in itertools.product([False, True], DIRECTIONS):
        how = {"weighted": weighted, "direction": direction}
        check_distances(db, rows, nodes_of(rows)[:1], **how)
        check_distances(db, rows, listed[:4] + [-5], **how, max_degree=6)
        check_distances(db, rows, listed, **how, max_distance=0)
        check_distances(db, rows, listed[-12:], **how, per_start=True, max_distance=2.5)

        src, dst = listed[:20] + [7, None, 7], listed[::-1][:20] + [7, None, 8]
        for limit in None, 2:
            got = call(db, "shortest_paths", src, dst, **how, max_distance=limit)
            assert got == expected_paths(rows, src, dst, **how, max_distance=limit), how


def test_lengths_that_vanish_in_a_sum(db, long_run):
    """Beside a far longer path they act as zeros, though they are not."""
    rng = random.Random(0)
    weights = [0.0, 5e-324, 1e-20, 0.1, 0.2, 0.3, 1.0, 2.0**53, 1e300]
    for _ in range(300 if long_run else 10):
        some = rng.sample(weights, 3)
        rows = load(db, *((*rng.choices(range(25), k=2), rng.choice(some)) for _ in range(60)))
        src, dst = rng.choices(range(25), k=6), rng.choices(range(25), k=6)
        how = {"weighted": True, "direction": rng.choice(DIRECTIONS)}
        check_distances(db, rows, src[:2], **how, max_degree=rng.choice([None, 3]))
        assert call(db, "shortest_paths", src, dst, **how) == expected_paths(rows, src, dst, **how)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_graphs_with_long_paths(db, seed):
    rng = random.Random(seed)
    weights = [0.0, 1.0, 2.0, 7.0, math.inf] if seed else [0.0, 0.5, 0.5, 1024.0, math.inf]
    rows = [
        (a, (a + rng.randint(-9, 12)) % 1500, rng.choice(weights), rng.choice([None, -i, i]))
        for i, a in enumerate(rng.choices(range(1500), k=5000))
    ]
    db.table("g", COLUMNS, rows)
    src = rng.choices(range(1500), k=6) * 5
    dst = [(a + rng.choice([5, 40, 700])) % 1500 for a in src]
    for weighted, direction in itertools.product([False, True], ["out", "both"]):
        how = {"weighted": weighted, "direction": direction}
        check_distances(db, rows, src, **how, max_degree=7)
        assert call(db, "shortest_paths", src, dst, **how) == expected_paths(rows, src, dst, **how)
    assert call(db, "shortest_paths", src, dst, max_distance=9) == expected_paths(
        rows, src, dst, max_distance=9
    )


def test_against_networkx_with_weights_that_round(db):
    rng = random.Random(0)
    rows = [(rng.randrange(300), rng.randrange(300), rng.randrange(9) / 10, i) for i in range(900)]
    db.table("g", COLUMNS, rows)
    graph = nx.MultiDiGraph([(a, b, {"weight": weight}) for a, b, weight, _ in rows])
    found = {row[1]: row for row in call(db, "distances", [1, 2], weighted=True)}
    expected = nx.multi_source_dijkstra_path_length(graph, {1, 2})
    assert {node: row[2] for node, row in found.items()} == expected
    for start, node, distance, parent, id in found.values():
        if node not in (1, 2):
            assert rows[id][:2] == (parent, node)
            assert (start, distance) == (found[parent][0], found[parent][2] + rows[id][2])


@pytest.mark.parametrize(
    "kind, start, direction", [("directed", 1, "out"), ("undirected", 2, "both")]
)
def test_graphalytics(db, shared_file, kind, start, direction):
    def lines(suffix):
        text = shared_file(f"data/graphalytics/example-{kind}{suffix}").read_text()
        return [line.split() for line in text.splitlines()]

    db.table("g", "src int, dst int, weight float8", lines(".e"))
    for suffix, weighted in ("-BFS", False), ("-SSSP", True):
        expected = [(int(a), float(b)) for a, b in lines(suffix) if float(b) < MOST / 2]
        got = call(db, "distances", [start], weighted=weighted, direction=direction)
        assert_close(sorted(row[1:3] for row in got), expected)


def test_any_columns_may_be_left_unread(db):
    rows = random_graph(5)
    db.table("g", COLUMNS, rows)
    starts = nodes_of(rows)[:3] + [5]
    expected = expected_distances(rows, starts, weighted=True)
    for i, column in enumerate(["start", "node", "distance", "parent", "id"]):
        got = db.rows(f"SELECT {column} FROM gpugraph.distances('g', %s, true)", starts)
        assert got == [(row[i],) for row in expected]


def test_the_cheapest_of_parallel_edges_counts(db):
    load(db, (1, 2, 9), (1, 2, 2), (1, 2, 7), (2, 3, 1), (1, 3, 5))
    assert call(db, "shortest_paths", [1], [3], weighted=True) == [
        (0, 1, 3, 0, 1, None, 0),
        (0, 1, 3, 1, 2, 1, 2),
        (0, 1, 3, 2, 3, 3, 3),
    ]


@pytest.mark.parametrize("unit", [1, 0.1])
def test_zero_weights_make_no_cycle_of_parents(db, unit):
    load(db, (9, 2, unit), (2, 1, 0), (1, 2, 0), (2, 2, 0), (1, 3, 2))
    got = call(db, "distances", [9], weighted=True)
    assert {row[1]: row[3] for row in got} == {9: None, 2: 9, 1: 2, 3: 1}


def test_unreached_and_absent_nodes(db):
    load(db, (10, 20), (30, 40))
    assert [row[1] for row in call(db, "distances", [10])] == [10, 20]
    assert call(db, "distances", [99]) == [(99, 99, 0, None, None)]
    for nodes in [], [None], None:
        assert call(db, "distances", nodes) == call(db, "shortest_paths", nodes, nodes) == []


def test_each_node_belongs_to_its_nearest_start(db):
    load(db, (1, 2), (2, 3), (3, 4), (9, 4), (9, 3))
    assert {row[1]: row[0] for row in call(db, "distances", [1, 9])} == {
        1: 1, 9: 9, 2: 1, 3: 9, 4: 9
    }  # fmt: skip
    assert (1, 4, 3, 3, 2) in call(db, "distances", [1, 9], per_start=True)


def test_extreme_weights(db):
    rows = load(db, (1, 2, 5e-324), (2, 3, 1e308), (3, 4, 1.0), (1, 5, -0.0), (5, 6, math.inf))
    check_distances(db, rows, [1], weighted=True)
    load(db, (1, 2, 1e308), (2, 3, 1e308))
    assert [row[1] for row in call(db, "distances", [1], weighted=True)] == [1, 2]


def test_no_limit(db):
    rows = load(db, (1, 2), (2, 3))
    for limit in None, -1, math.inf, 1e300:
        for weighted in False, True:
            got = call(db, "distances", [1], weighted=weighted, max_distance=limit, max_degree=-1)
            assert got == expected_distances(rows, [1])


@pytest.mark.parametrize("function, lists", [("distances", [[1]]), ("shortest_paths", [[1], [2]])])
def test_errors(db, function, lists):
    for weight, sqlstate in (-1, "22023"), (math.nan, "22023"), (None, "22004"):
        load(db, (1, 2, 1), (7, 8, weight))
        with raises(sqlstate, "from 7 to 8"):
            call(db, function, *lists, weighted=True)
        assert len(call(db, function, *lists)) == 2
    for limit in -2, -0.5, math.nan:
        with raises("22023", "max_distance"):
            call(db, function, *lists, max_distance=limit)
    db.table("g", "src int, dst int", [(1, 2)])
    with raises("42703", "weight"):
        call(db, function, *lists, weighted=True)
    with raises("2202E", "src", "dst"):
        call(db, "shortest_paths", [1], [2, 3])
