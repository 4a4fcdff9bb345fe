"""`random_walks`: that walks follow edges, and do so with the right chances."""

import itertools
import math
from collections import Counter

import pytest
from scipy.stats import chisquare

from harness.checks import raises
from harness.graphs import COLUMNS, each_shape, node_list
from harness.paths import DIRECTIONS, call, steps_from

PAIRS = "src bigint, dst bigint"
KITE = [(1, 2, 1, 0), (2, 3, 2, 1), (1, 3, 1, 2), (2, 4, 0.5, 3), (2, 1, 3, 4), (2, 2, 1, 5)]
KITE += [(4, 5, 0, 6), (3, 2, 1, 7), (2, 4, 1, 8)]


def count_walks(db, start, count, arguments):
    sql = f"""SELECT nodes, count(*) FROM gpugraph.random_walks('g',
              array_fill({start}::bigint, ARRAY[{count}]), {arguments}, random_seed => 1) GROUP BY 1"""
    return {tuple(walk): count for walk, count in db.rows(sql)}


def chances_of_walks(steps, walk, length, p, q):
    """Every way to go on from `walk`, with its chance."""
    chances = Counter()
    for target, weight, _ in steps[walk[-1]] if length > 0 else []:
        if len(walk) > 1 and target == walk[-2]:
            weight /= p
        elif len(walk) > 1 and target not in [step[0] for step in steps[walk[-2]]]:
            weight /= q
        chances[target] += weight
    total = sum(chances.values())
    if total == 0:
        return {walk: 1}
    return {
        whole: chance / total * rest
        for target, chance in (+chances).items()
        for whole, rest in chances_of_walks(steps, (*walk, target), length - 1, p, q).items()
    }


def assert_follows(counts, chances):
    assert counts.keys() <= chances.keys()
    total = sum(counts.values())
    likely = [walk for walk in chances if chances[walk] * total > 5]
    seen = [counts.get(walk, 0) for walk in likely]
    expected = [chances[walk] * total for walk in likely]
    # The unlikely walks share one class, which must not be empty.
    seen, expected = [*seen, total - sum(seen) + 5], [*expected, total - sum(expected) + 5]
    assert chisquare(seen, expected).pvalue > 1e-4


@each_shape
def test_walks_follow_edges_until_a_dead_end(db, rows):
    db.table("g", COLUMNS, rows)
    nodes = node_list(rows)
    for direction, weighted, q in itertools.product(DIRECTIONS, [False, True], [1, 3]):
        steps = steps_from(rows, direction, weighted)
        ahead = {node: {s[0] for s in steps[node] if s[1] > 0} for node in list(steps)}
        walks = call(
            db, "random_walks", nodes, length=5, direction=direction, weighted=weighted, q=q
        )
        assert [(i, walk[0]) for i, walk in walks] == [
            x for x in enumerate(nodes) if x[1] is not None
        ]
        for _, walk in walks:
            assert all(b in ahead[a] for a, b in zip(walk, walk[1:]))
            assert len(walk) == 6 or (len(walk) < 6 and not ahead.get(walk[-1]))


@pytest.mark.parametrize("p, q", [(1, 1), (0.25, 2), (3, 0.5), (1e-9, 1), (1e9, 1e9), (2, 1e-9)])
def test_the_chances_of_whole_walks(db, p, q):
    db.table("g", COLUMNS, KITE)
    for direction, weighted in ("out", False), ("out", True), ("both", True):
        counts = count_walks(db, 1, 20000, f"4, '{direction}', {weighted}, {p}, {q}")
        assert_follows(
            counts, chances_of_walks(steps_from(KITE, direction, weighted), (1,), 4, p, q)
        )


def test_the_biases_of_node2vec(db):
    db.table("g", PAIRS, [(1, 2), (2, 3), (1, 3), (2, 4)])
    counts = count_walks(db, 1, 50000, "2, 'both', p => 2, q => 0.5")
    at_two = {walk[2]: count for walk, count in counts.items() if walk[1] == 2}
    assert_follows(at_two, {1: 1 / 7, 3: 2 / 7, 4: 4 / 7})


def test_a_step_that_takes_several_launches(db):
    """Between two hubs every edge is rejected, and their alternating leaves make the pass long."""
    db.table("g", COLUMNS, [(0, 1, 1e15, 0)] + [(i % 2, i, 1, i) for i in range(2, 12000)])
    counts = count_walks(db, 0, 100, "2, weighted => true, q => 1e20")
    assert len(counts) > 90 and all(walk[1] == 1 and walk[2] % 2 == 1 for walk in counts)


@pytest.mark.parametrize("p, q", [(0.5, 100), (1e6, 1e6)])
def test_the_chances_of_a_pass_over_runs_of_edges(db, p, q):
    """The start and its few neighbours cut the second node's many edges into runs."""
    rows = [(20, 0, 50, 0), (20, 7, 1, 0), (20, 8, 1, 0), (20, 55, 1, 0), (20, 99, 1, 0)]
    rows += [(0, i, 0.01 if i in (7, 8, 55) else i % 4, 0) for i in [*range(1, 60), 7, 20, 21]]
    rows += [(0, 20, 0.5, 0)]
    db.table("g", COLUMNS, rows)
    for weighted in False, True:
        counts = count_walks(db, 20, 50000, f"2, 'out', {weighted}, {p}, {q}")
        assert_follows(counts, chances_of_walks(steps_from(rows, "out", weighted), (20,), 2, p, q))


def test_a_dead_end_ends_the_array(db):
    db.table("g", PAIRS, [(5, 6), (6, 7), (0, 5)])
    assert call(db, "random_walks", [5, None, 9], length=4) == [(0, [5, 6, 7]), (2, [9])]
    assert call(db, "random_walks", [5], length=0) == [(0, [5])]
    assert call(db, "random_walks", [], length=3) == []


def test_seeds(db):
    def walks(seed):
        return call(db, "random_walks", [1] * 20, length=30, direction="both", random_seed=seed)

    db.table("g", COLUMNS, KITE)
    first = walks(7)
    db.table("g", COLUMNS, KITE[::-1])
    assert walks(7) == first != walks(8)
    assert walks(None) != walks(None)
    assert len({tuple(walk) for _, walk in first}) == 20


def test_the_longest_walk(db):
    db.table("g", PAIRS, [(i, (i + 1) % 7) for i in range(7)])
    assert call(db, "random_walks", [0], length=131071) == [(0, [i % 7 for i in range(131072)])]
    with raises("54000", "131071"):
        call(db, "random_walks", [0], length=131072)


def test_errors(db):
    db.table("g", COLUMNS, [(1, 2, -1, 0)])
    with raises("22023", "length"):
        call(db, "random_walks", [1], length=-1)
    for name, value in itertools.product("pq", [0, -1, math.inf, math.nan]):
        with raises("22023", f'"{name}"'):
            call(db, "random_walks", [1], length=1, **{name: value})
    with raises("22023", "from 1 to 2"):
        call(db, "random_walks", [1], length=1, weighted=True)
    db.table("g", PAIRS, [(1, 2)])
    with raises("42703", "weight"):
        call(db, "random_walks", [1], length=1, weighted=True)
