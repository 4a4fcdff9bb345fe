"""A small question must not cost as much as a hub beside it, and the shortcuts must be exact.

The tests of cost ask so many questions of so large a star that scanning the hub for each would take
hours. The statement timeout only turns such a run into a failure.
"""

import itertools
import random
from collections import Counter

import networkx as nx
import pytest
from scipy.stats import chisquare

from harness.graphs import COLUMNS
from harness.paths import DIRECTIONS, call, nearest, steps_from

pytestmark = pytest.mark.usefixtures("general_executor")

LEAVES, QUESTIONS = 300000, 100000
# Leaf i has a tail: the node -i. Every edge is there both ways.
STAR = f"""
    CREATE MATERIALIZED VIEW g AS
    SELECT src, dst, ({{weight}})::float8 AS weight FROM generate_series(1, {LEAVES}) i,
      LATERAL (VALUES (0, i), (i, 0), (i, -i), (-i, i)) edge (src, dst)
    WHERE i <= {QUESTIONS} OR src * dst::bigint = 0;
    SET statement_timeout = '60s'"""


def each(expression):
    return f"ARRAY(SELECT {expression} FROM generate_series(1, {QUESTIONS}) i)"


@pytest.mark.parametrize("weight", [None, "i % 7", "i % 7 / 10.0"])
def test_paths_through_the_hub(db, weight):
    """In one list, some pairs have the hub nearer to their start and some nearer to their goal."""
    db.execute(STAR.format(weight=weight or 1))
    src = each("(ARRAY[i, -i, i, 0, i])[i % 5 + 1]")
    dst = each("(ARRAY[i + 1, i + 1, 1 - i, i, 0])[i % 5 + 1]")
    shapes = f"""
        SELECT path, count(*) FROM (
          SELECT array_agg(sign(node)::int ORDER BY step) AS path
          FROM gpugraph.shortest_paths('g', {src}, {dst}, {weight is not None}) GROUP BY pair) paths
        GROUP BY 1"""
    paths = [[1, 0, 1], [-1, 1, 0, 1], [1, 0, 1, -1], [0, 1], [1, 0]]
    assert sorted(db.rows(shapes)) == [(path, QUESTIONS // 5) for path in sorted(paths)]


def test_distances_that_end_at_the_hub(db):
    db.execute(STAR.format(weight=1))
    near = f"gpugraph.distances('g', {each('i')}, true, max_distance => 1.5, per_start => true)"
    assert db.value(f"SELECT count(*) FROM {near}") == 3 * QUESTIONS


def test_cycles_from_leaves(db):
    db.execute(STAR.format(weight=1))
    cycles = f"""SELECT nodes = ARRAY[start, 0], nodes = ARRAY[start, -start], count(*)
                 FROM gpugraph.cycles('g', {each("i")}, 8) GROUP BY 1, 2 ORDER BY 1, 2"""
    assert db.rows(cycles) == [(False, True, QUESTIONS), (True, False, QUESTIONS)]


@pytest.mark.parametrize("weighted", [False, True])
def test_walks_that_keep_returning_from_the_hub(db, weighted):
    db.execute(STAR.format(weight="1 + i % 7"))
    walks = f"gpugraph.random_walks('g', {each(LEAVES)}, 10, weighted => {weighted}, q => 1e30)"
    assert db.rows(f"SELECT nodes, count(*) FROM {walks} GROUP BY 1") == [
        ([LEAVES, 0] * 5 + [LEAVES], QUESTIONS)
    ]


def test_a_few_of_the_hubs_edges(db):
    """Only the leaves that are multiples of 7 have weight. bench/hubs.py has the calls' cost."""
    db.execute(STAR.format(weight="(i % 7 = 0)::int"))
    for i in 1, QUESTIONS, LEAVES - 1:
        edges = db.rows("SELECT src, dst FROM gpugraph.subgraph('g', %s)", [0, i, i + 1])
        assert edges == [(0, i), (0, i + 1), (i, 0), (i + 1, 0)]
        drawn = db.rows(
            """SELECT DISTINCT dst FROM gpugraph.sample('g', ARRAY[0], ARRAY[3], 'out',
                                                        weighted => true, random_seed => %s)""",
            i,
        )
        assert [leaf % 7 for (leaf,) in drawn] == [0, 0, 0]


WEIGHTS = {
    "whole": [0, 1, 1, 2, 5],
    "rounded": [0.1, 0.2, 0.3, 0.7],
    "zero": [0, 0.1, 0.2, 0.3],
    "absorbed": [1e-3, 1.0, 0.5, 1e17],
}


def graph_with_hubs(rng, hubs, weights=(1,)):
    """The hubs are nodes 0, 1 and so on. They share some leaves, among which lie sparse edges."""
    size = 900
    pairs = [(rng.randrange(size), rng.randrange(size)) for _ in range(500)]
    for hub in range(hubs):
        inward = rng.choice([20, 400, 400])
        pairs += [(hub, rng.randrange(size)) for _ in range(400)]
        pairs += [(rng.randrange(size), hub) for _ in range(inward)]
    return [(src, dst, rng.choice(weights), i) for i, (src, dst) in enumerate(pairs)]


@pytest.mark.parametrize("hubs", [1, 2, 4])
@pytest.mark.parametrize("weights", [None, *WEIGHTS])
def test_paths_among_hubs_break_ties_as_a_plain_search_does(db, hubs, weights):
    rng = random.Random(f"{hubs} {weights}")
    rows = graph_with_hubs(rng, hubs, WEIGHTS.get(weights, [1]))
    db.table("g", COLUMNS, rows)
    starts = [0, *rng.sample([row[0] for row in rows], 7)]
    goals = [0, 1, *rng.sample([row[1] for row in rows], 12)]
    pairs = list(itertools.product(starts, goals))
    for direction, limit in itertools.product(DIRECTIONS, [None, 3]):
        named = {"weighted": weights is not None, "direction": direction, "max_distance": limit}
        trees = {
            start: {row[1]: row for row in call(db, "distances", [start], **named)}
            for start in starts
        }
        if weights in (None, "whole"):
            steps = steps_from(rows, direction, weights is not None)
            assert list(trees[0].values()) == nearest(steps, [0], limit)
        expected = []
        for pair, (src, dst) in enumerate(pairs):
            path, node = [], dst
            while node in trees[src]:
                _, _, distance, parent, id = trees[src][node]
                path, node = [(node, id, distance), *path], parent
            expected += [(pair, src, dst, step, *row) for step, row in enumerate(path)]
        assert call(db, "shortest_paths", *map(list, zip(*pairs)), **named) == expected


@pytest.mark.parametrize("hubs", [1, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_cycles_among_hubs(db, hubs, seed):
    rng = random.Random(f"{hubs} {seed}")
    rows = graph_with_hubs(rng, hubs)
    db.table("g", COLUMNS, rows)
    graph = nx.DiGraph(row[:2] for row in rows)
    starts = rng.sample(sorted(graph), 40)
    for max_length in 2, 3, 5:
        expected = {start: [] for start in starts}
        for cycle in nx.simple_cycles(graph, max_length):
            for i, node in enumerate(cycle):
                expected.get(node, []).append(cycle[i:] + cycle[:i])
        # A start alone has its own budget of work, and so gives up on shortcuts at another point.
        for listed in [starts, *([start] for start in starts[:15])]:
            assert [row[1] for row in call(db, "cycles", listed, max_length=max_length)] == [
                cycle
                for start in listed
                for cycle in sorted(expected[start], key=lambda cycle: (len(cycle), cycle))
            ]


def test_a_subgraph_keeps_a_hubs_parallel_edges_in_order(db):
    rows = [(0, i // 3, i % 2, -i) for i in range(9000)] + [(5, 0, 1, 1), (7, 5, 1, 2)]
    db.table("g", COLUMNS, rows)
    nodes = [7, None, 0, -1, 5, 7]
    expected = sorted(
        (row for row in rows if row[0] in nodes and row[1] in nodes),
        key=lambda row: (nodes.index(row[0]), nodes.index(row[1]), row[3]),
    )
    assert [row[:4] for row in call(db, "subgraph", nodes)] == expected


def test_weighted_draws_from_a_hub_have_the_right_chances(db):
    """Three edges hold most of the weight, so each draw changes the chances of the next."""
    heavy, light = {10: 9000, 2500: 3000, 4999: 6000}, 2500
    rows = [(0, i, heavy.get(i, 1 - i % 2), i) for i in range(1, 5005)] + [(-1, 0, 1, 0)]
    db.table("g", COLUMNS, rows)
    draws = db.rows(
        """SELECT array_agg(dst ORDER BY dst) FROM generate_series(1, 3000) i,
             gpugraph.sample('g', ARRAY[-1, 0], ARRAY[2], 'out', weighted => true, random_seed => i)
           WHERE src = 0 GROUP BY i"""
    )
    assert all(a < b and rows[a - 1][2] > 0 and rows[b - 1][2] > 0 for ((a, b),) in draws)

    weights, chances = {**heavy, 0: light}, Counter()
    total = sum(weights.values())
    for first, second in itertools.product(weights, repeat=2):
        drawn = heavy.get(first, 1)
        left = weights[second] - (drawn if first == second else 0)
        chances[frozenset([first, second])] += weights[first] / total * left / (total - drawn)
    seen = Counter(frozenset(node if node in heavy else 0 for node in pair) for (pair,) in draws)
    outcomes = list(+chances)
    assert chisquare([seen[x] for x in outcomes], [3000 * chances[x] for x in outcomes])[1] > 1e-4
