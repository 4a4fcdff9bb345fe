"""`cycles`, against NetworkX, and on graphs with far more paths than could ever be tried."""

import itertools
import random

import networkx as nx

from harness.checks import raises
from harness.graphs import COLUMNS, each_shape, edges_of, node_list
from harness.paths import call

PAIRS = "src bigint, dst bigint"


def by_networkx(rows, nodes, max_length, top):
    ids = {}
    for src, dst, _, id in edges_of(rows):
        ids[src, dst] = min(id, ids.get((src, dst), id))
    graph = nx.DiGraph(list(ids))

    def through(start):
        lasts = set(graph.predecessors(start))
        paths = nx.all_simple_paths(graph, start, lasts - {start}, max_length - 1)
        return [[start]] * (start in lasts) + [path for path in paths if len(path) > 1]

    return [
        (start, cycle, [ids[pair] for pair in zip(cycle, cycle[1:] + cycle[:1])])
        for start in dict.fromkeys(node for node in nodes if node in graph)
        for cycle in sorted(through(start), key=lambda cycle: (len(cycle), cycle))[:top]
    ]


def clique(nodes):
    return list(itertools.permutations(nodes, 2))


def nodes_only(db, start, **named):
    return [row[1] for row in call(db, "cycles", [start], **named)]


@each_shape
def test_against_networkx(db, rows):
    db.table("g", COLUMNS, rows)
    nodes = node_list(rows)[-6:]
    for max_length, top in (1, None), (2, 0), (2, 1000), (3, 2), (4, None), (4, 30):
        got = call(db, "cycles", nodes, max_length=max_length, top=top)
        assert got == by_networkx(rows, nodes, max_length, top)


def test_the_longest_cycles(db):
    rng = random.Random(0)
    rows = [(rng.randrange(60), rng.randrange(60), 1, i) for i in range(130)]
    db.table("g", COLUMNS, rows)
    got = call(db, "cycles", list(range(60)), max_length=12, top=None)
    assert got == by_networkx(rows, range(60), 12, None)
    assert max(len(row[1]) for row in got) == 12


def test_ids_that_are_null_or_absent(db):
    db.table("g", COLUMNS, [(1, 2, 1, None), (1, 2, 9, 7), (2, 1, 1, None)])
    assert call(db, "cycles", [2], max_length=2) == [(2, [2, 1], [None, 7])]
    db.table("g", PAIRS, [(1, 2), (2, 1), (1, 1)])
    assert call(db, "cycles", [1], max_length=2) == [(1, [1], [None]), (1, [1, 2], [None, None])]
    assert db.rows("SELECT ids FROM gpugraph.cycles('g', ARRAY[2], 2)") == [([None, None],)]


def test_a_clique_stops_at_the_top(db):
    db.table("g", PAIRS, clique(range(30)))
    rests = (rest for size in range(1, 12) for rest in itertools.permutations(range(1, 30), size))
    expected = [[0, *rest] for rest in itertools.islice(rests, 40000)]
    assert nodes_only(db, 0, max_length=12, top=1000) == expected[:1000]
    assert nodes_only(db, 0, max_length=12, top=40000) == expected


def test_the_default_is_every_cycle(db):
    db.table("g", PAIRS, [pair for i in range(1, 1339) for pair in [(0, i), (i, 0)]])
    assert nodes_only(db, 0, max_length=3) == [[0, i] for i in range(1, 1339)]


def test_all_cycles_of_a_clique_take_several_blocks(db):
    db.table("g", PAIRS, clique(range(20)))
    counts = "SELECT cardinality(nodes), count(*) FROM gpugraph.cycles('g', ARRAY[0], 6, NULL)"
    assert db.rows(f"{counts} GROUP BY 1 ORDER BY 1") == [
        (2, 19), (3, 342), (4, 5814), (5, 93024), (6, 1395360)
    ]  # fmt: skip


def test_dense_parts_that_lead_home_only_through_the_path(db):
    """The cliques have trillions of paths, all of which seem a few steps from the start."""
    ring = [(0, 1), (1, 100), (100, 2), (2, 200), (200, 3), (3, 0)]
    db.table(
        "g", PAIRS, ring + clique(range(100, 160)) + clique(range(200, 260)) + [(9, 100), (100, 9)]
    )
    assert nodes_only(db, 0, max_length=12) == [[0, 1, 100, 2, 200, 3]]
    assert nodes_only(db, 9, max_length=12) == [[9, 100]]


def test_dense_layers_without_a_way_back(db):
    layers = [range(30 * i + 1, 30 * i + 31) for i in range(12)]
    edges = [pair for a, b in zip([[0], *layers], layers) for pair in itertools.product(a, b)]
    db.table("g", PAIRS, edges + [(360, 0)])
    assert nodes_only(db, 0, max_length=12) == []


def test_errors(db):
    db.table("g", PAIRS, clique(range(200)))
    for max_length in 0, 13:
        with raises("22023", "max_length"):
            call(db, "cycles", [1], max_length=max_length)
    with raises("22023", "top"):
        call(db, "cycles", [1], max_length=2, top=-2)
    with raises("54000", "cycles", "top"):
        call(db, "cycles", [1], max_length=12)
