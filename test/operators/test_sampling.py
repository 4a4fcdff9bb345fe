import itertools
import math
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy import stats

from harness.checks import raises
from harness.graphs import COLUMNS, LEAST, MOST, each_shape, edges_of, node_list, random_graph

DIRECTIONS = ["out", "in", "both"]
PAIRS = "src bigint, dst bigint"
WEIGHTED = "src bigint, dst bigint, weight float8"
each_mode = pytest.mark.parametrize(
    "replace, weighted", [(False, False), (True, False), (False, True), (True, True)]
)
# The seeds are fixed, so a test that passes once always does.
SIGNIFICANCE = 1e-3


def run(db, function, nodes, fanouts, direction="in", replace=False, weighted=False, seed=1):
    call = f"SELECT * FROM gpugraph.{function}('g', %s, %s, %s, %s, %s, %s)"
    return db.rows(call, nodes, fanouts, direction, replace, weighted, seed)


def sample(db, *arguments, **options):
    return run(db, "sample", *arguments, **options)


def batch(db, *arguments, **options):
    return run(db, "sample_batch", *arguments, **options)[0]


def drawable_edges(rows, direction, weighted):
    edges = defaultdict(Counter)
    for edge in edges_of(rows):
        ends = {"out": {edge[0]}, "in": {edge[1]}, "both": set(edge[:2])}[direction]
        for node in ends if not weighted or edge[2] > 0 else ():
            edges[node][edge] += 1
    return edges


def check_hop(drawn, frontier, edges, fanout, replace):
    unlimited = fanout in (None, -1)
    quotas = {node: edges[node].total() for node in frontier}
    if not unlimited:
        quotas = {n: fanout if replace and q else min(q, fanout) for n, q in quotas.items()}
    assert drawn.total() == sum(quotas.values())

    # With 'both', an edge within the frontier may have come from either end.
    surely, possibly = Counter(), Counter()
    for edge, count in drawn.items():
        drawers = [node for node in set(edge[:2]) if node in quotas and edge in edges[node]]
        assert drawers, f"no node could have drawn {edge}"
        if unlimited or not replace:
            assert count <= sum(edges[node][edge] for node in drawers)
        for node in drawers:
            possibly[node] += count
            surely[node] += count if len(drawers) == 1 else 0
    assert all(surely[node] <= quota <= possibly[node] for node, quota in quotas.items())


def check_sample(db, rows, nodes, fanouts, direction="in", replace=False, weighted=False):
    """Checks all that the contract says of both functions, except the distribution."""
    got = sample(db, nodes, fanouts, direction, replace, weighted)
    edges = drawable_edges(rows, direction, weighted)
    frontier = [node for node in dict.fromkeys(nodes) if node is not None]
    keys, nodes_per_hop, edges_per_hop = list(frontier), [len(frontier)], []
    for hop, fanout in enumerate(fanouts, 1):
        drawn = Counter(row[:4] for row in got if row[6] == hop)
        check_hop(drawn, frontier, edges, fanout, replace)
        frontier = sorted({node for edge in drawn for node in edge[:2]} - set(keys))
        keys += frontier
        nodes_per_hop.append(len(frontier))
        edges_per_hop.append(drawn.total())

    def nulls_last(value):
        return value is None, value or 0

    assert len(got) == sum(edges_per_hop)
    assert [(keys[row[4]], keys[row[5]]) for row in got] == [row[:2] for row in got]
    assert got == sorted(got, key=lambda r: (r[6], r[4], r[5], nulls_last(r[3]), nulls_last(r[2])))
    weights, ids, src_idx, dst_idx = ([row[i] for row in got] for i in range(2, 6))
    ids = ids if any(edge[3] is not None for edge in edges_of(rows)) else None
    expected = (keys, src_idx, dst_idx, weights, ids, nodes_per_hop, edges_per_hop)
    assert batch(db, nodes, fanouts, direction, replace, weighted) == expected
    return got


@each_shape
@each_mode
def test_shapes(db, rows, replace, weighted):
    db.table("g", COLUMNS, rows)
    nodes = node_list(rows)
    for direction in DIRECTIONS:
        for starts, fanouts in [
            (nodes, [3, 2]),
            (nodes[:4], [40, None, 1]),
            (nodes[:3], [-1, 0, 2]),
        ]:
            check_sample(db, rows, starts, fanouts, direction, replace, weighted)


@pytest.mark.parametrize("columns", ["src, dst", "src, dst, weight", "src, dst, id"])
def test_absent_columns(db, columns):
    rows = random_graph(4, nodes=15)
    db.table("t", COLUMNS, rows)
    db.execute(f"CREATE VIEW g AS SELECT {columns} FROM t")
    rows = [
        (a, b, w if "weight" in columns else 1, i if "id" in columns else None)
        for a, b, w, i in rows
    ]
    for direction, weighted in itertools.product(DIRECTIONS, {False, "weight" in columns}):
        check_sample(db, rows, node_list(rows)[:3], [4, 4], direction, weighted=weighted)


def test_null_weights_and_ids_come_last(db):
    rows = [(a, 1 - a, w, i) for a in (0, 1) for w in (None, 2, -1) for i in (7, None, 3)]
    db.table("g", COLUMNS, rows)
    assert len(check_sample(db, rows, [1, 0], [None], "both")) == 2 * len(rows)


@each_mode
def test_many_hops_in_a_large_graph(db, replace, weighted):
    """The first hops are small enough to be sorted, and the last are read off the bitmap."""
    rows = random_graph(5, nodes=2500, edges=9000)
    db.table("g", COLUMNS, rows)
    db.execute("INSERT INTO g (src) SELECT generate_series(2, 40000)")
    starts = [edge[0] for edge in edges_of(rows)[:2]]
    got = check_sample(db, rows, starts, [2, 2, 3, 3, 2, 4, 9, 2, 40], "both", replace, weighted)
    assert got[-1][6] == 9


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_unlimited_sample_reaches_what_k_hop_does(db, reference_schema, direction):
    rows = random_graph(6, nodes=300, edges=500)
    db.table("g", COLUMNS, rows)
    starts = sorted(edges_of(rows)[0][:2])
    nodes, *_, nodes_per_hop, _ = batch(db, starts, [None] * 6, direction)
    expected = db.rows("SELECT * FROM reference.k_hop('g', %s, 6, %s)", starts, direction)
    assert list(zip(nodes, np.repeat(range(7), nodes_per_hop))) == expected


def test_empty_and_null_inputs(db):
    db.table("g", PAIRS, [(1, 2)])
    assert batch(db, [], [2, 2]) == ([], [], [], [], None, [0, 0, 0], [0, 0])
    assert batch(db, [2, 9], []) == ([2, 9], [], [], [], None, [2], [])
    for nodes, fanouts in [(None, [1]), ([2], None)]:
        assert sample(db, nodes, fanouts) == []
        assert batch(db, nodes, fanouts) == (None,) * 7
    assert db.value("SELECT gpugraph.sample_batch(NULL, ARRAY[2], ARRAY[1])") is None
    assert len(db.rows("SELECT gpugraph.sample('g', '[5:5]={2}', '[-1:0]={NULL,3}')")) == 1


def test_argument_errors(db):
    db.table("g", PAIRS, [(1, 2), (2, 1)])
    with raises("22023", "element 3", "fanouts", "-2"):
        sample(db, [1], [1, None, -2])
    with raises("2202E", "fanouts"):
        batch(db, [1], [[1], [2]])
    with raises("22023", "direction"):
        sample(db, [1], [1], "up")
    for name in ("replace", "weighted"):
        with raises("22004", name):
            sample(db, [1], [1], **{name: None})


def test_huge_fanouts(db):
    db.table("g", PAIRS, [(1, 2), (2, 1)])
    assert len(sample(db, [1, 2], [MOST])) == 2
    assert sample(db, [3], [MOST], replace=True) == []
    for fanout in (2**40, 2**61, MOST):
        with raises("53200"):
            sample(db, [1, 2], [fanout], replace=True)


@pytest.mark.parametrize(
    "weight, sqlstate",
    [("-0.5", "22023"), ("NaN", "22023"), ("Infinity", "22023"), (None, "22004")],
)
def test_unusable_weights(db, weight, sqlstate):
    db.table("g", WEIGHTED, [(1, 2, 1), (7, 8, weight)])
    db.execute("SELECT gpugraph.track('g')")
    for replace in (False, True):
        with raises(sqlstate, "from 7 to 8", weight or "NULL"):
            sample(db, [2], [1], replace=replace, weighted=True)
    assert len(sample(db, [8], [1])) == 1


@each_mode
def test_seed_decides_the_sample(db, cluster, device, replace, weighted):
    rows = random_graph(7, nodes=200, edges=6000)
    arguments = (node_list(rows)[:20], [40, 5, 2], "both", replace, weighted)
    db.table("g", COLUMNS, rows)
    seeds = [0, 1, -1, LEAST, MOST]
    samples = [batch(db, *arguments, seed=seed) for seed in seeds + [None, None]]
    assert all(a != b for a, b in itertools.combinations(samples, 2))

    db.table("g", COLUMNS, random.Random(0).sample(rows, len(rows)))
    db.execute("SELECT gpugraph.track('g')")
    for engine in {device} if weighted else {device, "cpu"}:
        db.execute(f"SET gpugraph.device = {engine}")
        assert [batch(db, *arguments, seed=seed) for seed in seeds] == samples[:5]


def test_each_call_in_a_statement_is_fresh(db):
    db.execute("CREATE TABLE g AS SELECT i src, 0 dst FROM generate_series(1, 1000) i")
    distinct = """SELECT count(DISTINCT (gpugraph.sample_batch('g', ARRAY[0], ARRAY[10])).nodes)
                  FROM generate_series(1, 20)"""
    assert db.value(distinct) == 20


def draws_of_stars(db, weights, stars, fanout, **options):
    """A row for each of many equal stars, with the edges that it drew, ascending."""
    db.table("star", "src bigint, weight float8", enumerate(map(float, weights)))
    db.execute(f"CREATE TABLE g AS SELECT * FROM star, generate_series({-stars}, -1) dst")
    nodes, src_idx, dst_idx, *_ = batch(db, list(range(-stars, 0)), [fanout], **options)
    assert np.bincount(dst_idx).tolist() == [fanout] * stars
    return np.array(nodes)[src_idx][np.argsort(dst_idx, kind="stable")].reshape(stars, fanout)


def assert_distribution(outcomes, chances):
    counts = Counter(outcomes)
    assert set(counts) <= set(chances)
    expected = [chance * counts.total() for chance in chances.values()]
    assert stats.chisquare([counts[x] for x in chances], expected).pvalue > SIGNIFICANCE


def chances_of_sets(weights, fanout, replace):
    """Of drawing one edge after another, each in proportion to the weights that are left."""
    edges = [edge for edge, weight in enumerate(weights) if weight > 0]
    orders = (
        itertools.product(edges, repeat=fanout)
        if replace
        else itertools.permutations(edges, fanout)
    )
    chances = Counter()
    for order in orders:
        chances[tuple(sorted(order))] += math.prod(
            weights[edge] / sum(weights[x] for x in edges if replace or x not in order[:step])
            for step, edge in enumerate(order)
        )
    return chances


@each_mode
@pytest.mark.parametrize("fanout", [1, 3, 4])
def test_whole_sets_have_the_right_chances(db, replace, weighted, fanout):
    weights = [0, 2, 3, 0, 1.5, 4, 2]
    draws = draws_of_stars(db, weights, 12000, fanout, replace=replace, weighted=weighted)
    chances = chances_of_sets(weights if weighted else [1] * 7, fanout, replace)
    assert_distribution(map(tuple, draws.tolist()), chances)


@pytest.mark.parametrize("degree, fanout", [(34, 32), (35, 33), (65, 63)])
def test_edges_left_out_are_a_uniform_pair(db, degree, fanout):
    draws = draws_of_stars(db, [1] * degree, 6000, fanout)
    left_out = (tuple(sorted(set(range(degree)) - set(row))) for row in draws.tolist())
    pairs = list(itertools.combinations(range(degree), 2))
    assert_distribution(left_out, dict.fromkeys(pairs, 1 / len(pairs)))


def test_seeds_in_sequence_are_independent(db):
    db.execute("CREATE TABLE g AS SELECT i src, 9 dst FROM generate_series(0, 4) i")
    draws = db.value(
        """SELECT array_agg(src ORDER BY seed) FROM generate_series(1, 2000) seed,
                  gpugraph.sample('g', ARRAY[9], ARRAY[1], random_seed => seed)"""
    )
    chances = dict.fromkeys(itertools.product(range(5), repeat=2), 1 / 25)
    assert_distribution(zip(draws[::2], draws[1::2]), chances)


@pytest.mark.parametrize("heavy", [3, 300, 1e30])
def test_weighted_draws_from_more_edges_than_are_sorted(db, heavy):
    """The heavier one edge is, the more nodes have too few others before the race's deadline."""
    weights = [heavy] + [1, 2, 0] * 20
    draws = draws_of_stars(db, weights, 3000, 2, weighted=True)
    chances = Counter()
    for pair, chance in chances_of_sets(weights, 2, replace=False).items():
        chances[pair[1] if pair[0] == 0 else "light"] += chance
    outcomes = [b if a == 0 else "light" for a, b in draws.tolist()]
    assert_distribution(outcomes, chances)


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("unit", [5e-324, 5e307])
def test_extreme_weights(db, replace, unit):
    weights = [unit, 0, 3 * unit, 2 * unit]
    draws = draws_of_stars(db, weights, 3000, 1, replace=replace, weighted=True)
    assert_distribution(draws[:, 0].tolist(), {0: 1 / 6, 2: 3 / 6, 3: 2 / 6})


def test_weighted_hub(db):
    weights = np.arange(20000) // 2000
    draws = draws_of_stars(db, weights, 1, 30000, replace=True, weighted=True)
    assert_distribution(weights[draws[0]].tolist(), {w: w / 45 for w in range(1, 10)})


def test_large_fanouts_from_a_hub(db):
    degree = 2**18 + 1
    db.execute(f"CREATE TABLE g AS SELECT i src, -1 dst FROM generate_series(0, {degree - 1}) i")
    db.execute("SELECT gpugraph.track('g')")
    for fanout in (10, 5000, 200000, degree - 1):
        nodes, *_, nodes_per_hop, edges_per_hop = batch(db, [-1], [fanout])
        assert (nodes_per_hop, edges_per_hop) == ([1, fanout], [fanout])
        assert stats.kstest(np.array(nodes[1:]) / degree, "uniform").pvalue > SIGNIFICANCE


def test_graphlearn_random_sampler_case(db):
    rows = list(zip([0, 0, 1, 1, 2, 2, 2, 3], [0, 1, 1, 3, 2, 3, 4, 5], [1] * 8, range(8)))
    db.table("g", COLUMNS, rows)
    got = check_sample(db, rows, [0, 1, 2, 2, 2, 3], [2], "out")
    assert Counter(row[0] for row in got) == {0: 2, 1: 2, 2: 2, 3: 1}


@pytest.mark.parametrize(
    "starts, fanouts", [([0, 1, 2, 3, 4], [2]), ([0, 1, 2, 3], [-1, -1])], ids=["sampler", "k_hop"]
)
def test_graphlearn_neighbour_sampler_cases(db, starts, fanouts):
    src, dst = [0, 0, 1, 1, 2, 2, 3], [0, 1, 1, 3, 2, 4, 5]
    db.table("g", COLUMNS, zip(src, dst, [1] * 7, range(7)))
    expected = (list(range(6)), src, dst, [1] * 7, list(range(7)))
    assert batch(db, starts, fanouts, "out")[:5] == expected


@pytest.mark.parametrize(
    "starts, src, dst, new_nodes",
    [
        ([0, 1, 2, 2, 3], [0, 0, 1, 1, 2, 2, 2, 2, 3], [1, 2, 2, 3, 4, 5, 4, 5, 1], [4, 5]),
        ([0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 3, 4, 5], [1, 7, 2, 3, 4, 6, 7], [6, 7]),
    ],
)
def test_graphlearn_inducer_cases(db, starts, src, dst, new_nodes):
    """GraphLearn numbers new nodes as it meets them. Ascending, each number here is its key."""
    db.table("g", PAIRS, zip(src, dst))
    for _ in range(2):
        nodes, src_idx, dst_idx, *_ = batch(db, starts, [None], "out")
        assert nodes == sorted(set(starts)) + new_nodes
        assert list(zip(src_idx, dst_idx)) == sorted(zip(src, dst))


def test_start_comes_before_a_smaller_neighbour(db):
    db.table("g", PAIRS, [(0, 5)])
    call = "SELECT * FROM gpugraph.sample_batch('g', ARRAY[5], ARRAY[1])"
    assert db.row(call) == ([5, 0], [1], [0], [1], None, [1, 1], [1])
