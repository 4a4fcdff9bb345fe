"""personalized_pagerank, eigenvector, katz and hits, against NetworkX and NumPy."""

import itertools
import random

import networkx as nx
import numpy as np
import psycopg
import pytest

from harness.checks import assert_close, raises
from harness.cluster import Cluster
from harness.graphs import COLUMNS, each_shape, edges_of, node_list, nodes_of, random_graph
from harness.ranking import DIRECTIONS, both_ways, dense_matrix, distinct, multigraph, plain, steps
from harness.structure import load_public

K4 = plain(itertools.permutations(range(4), 2))


def pushed(db, starts, options="top => NULL, tolerance => 1e-13"):
    call = f"SELECT * FROM gpugraph.personalized_pagerank('g', %s::bigint[], {options})"
    return db.rows(call, starts)


def assert_ranks(got, expected):
    """`expected` has each start's values by node. Rows are missing only for negligible values."""
    starts = list(expected)
    assert got == sorted(got, key=lambda row: (starts.index(row[0]), -row[2], row[1]))
    values = {(start, node): value for start, node, value in got}
    assert len(values) == len(got) and all(value > 0 for value in values.values())
    for start, ranks in expected.items():
        for node, rank in ranks.items():
            assert values.pop((start, node), 0) == pytest.approx(rank, abs=1e-9)
    assert values == {}


def by_networkx(graph, start, damping=0.85):
    return nx.pagerank(graph, damping, {start: 1}, 2000, 1e-14)


@each_shape
def test_personalized_pagerank_against_networkx(db, rows):
    db.table("g", COLUMNS, rows)
    starts = [*node_list(rows)[:3], None, 987654321, *nodes_of(rows)[:1]]
    for direction, weighted in zip(DIRECTIONS * 2, [False, True] * 3):
        graph = multigraph(rows, direction, weighted, [987654321])
        options = f"NULL, '{direction}', {weighted}, 0.7, 1e-14"
        expected = {start: by_networkx(graph, start, 0.7) for start in distinct(starts)}
        assert_ranks(pushed(db, starts, options), expected)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_bipartite_walk_keeps_equal_keys_apart(db, direction, weighted):
    rows = random_graph(1, edges=60, keys=list(range(25)))
    db.table("g", COLUMNS, rows)
    graph, starts = nx.MultiDiGraph(), [3, 0, 24, 99]
    graph.add_nodes_from(("near", start) for start in starts)
    for a, b, weight in steps(rows, "in" if direction == "in" else "out", weighted):
        graph.add_edge(("near", a), ("far", b), weight=weight)
        graph.add_edge(("far", b), ("near", a), weight=weight)
    for exclude in False, True:
        expected = {
            start: {
                key: rank
                for (side, key), rank in by_networkx(graph, ("near", start)).items()
                if side == "far" and not (exclude and graph.has_edge(("near", start), (side, key)))
            }
            for start in starts
        }
        options = f"NULL, '{direction}', {weighted}, 0.85, 1e-14, true, {exclude}"
        assert_ranks(pushed(db, starts, options), expected)


def test_the_top_is_the_first_of_all_rows_less_the_excluded(db):
    rows = random_graph(2, edges=3000, keys=list(range(900)))
    db.table("g", COLUMNS, rows)
    starts = [5, 2000, *range(0, 900, 30)]
    everything = pushed(db, starts, "top => -1")
    near = {row[:2] for row in edges_of(rows)} | {(start, start) for start in starts}
    for top, exclude in itertools.product([0, 1, 7, 10**15], [False, True]):
        kept = [row for row in everything if not (exclude and row[:2] in near)]
        groups = itertools.groupby(kept, lambda row: row[0])
        expected = [row for _, group in groups for row in list(group)[:top]]
        assert pushed(db, starts, f"{top}, exclude_neighbours => {exclude}") == expected


def test_the_error_is_within_the_tolerance_times_the_degree(db):
    rows = random_graph(3, edges=2000, keys=list(range(700)))
    db.table("g", COLUMNS, rows)
    graph = multigraph(rows, "both")
    got = {node: value for _, node, value in pushed(db, [9], "NULL, 'both', tolerance => 1e-4")}
    for node, rank in by_networkx(graph, 9).items():
        assert -1e-10 < rank - got.get(node, 0) < 1e-4 * graph.out_degree(node) + 1e-10


def test_a_start_gets_the_same_bits_in_any_batch(db):
    db.execute(
        """CREATE MATERIALIZED VIEW g AS SELECT i % 40009 src, hashint8(i) % 20000 + 20000 dst
             FROM generate_series(1, 160000::int8) i"""
    )
    starts = list(range(0, 40000, 200))
    together = pushed(db, starts, "5, tolerance => 1e-5")
    assert len(together) == 5 * len(starts)
    for i in 0, 77, 199:
        assert pushed(db, [starts[i]], "5, tolerance => 1e-5") == together[5 * i : 5 * i + 5]


def test_many_starts_make_do_with_a_low_memory_limit(device):
    with Cluster({"gpugraph.memory_limit": "16MB"}) as cluster, cluster.session(device) as db:
        db.execute("CREATE TABLE g AS SELECT i src, i + 1 dst FROM generate_series(0, 20019) i")
        got = pushed(db, list(range(20000)), "1, damping => 0.5, tolerance => 1e-4")
        assert got == [(start, start, 0.5) for start in range(20000)]


def test_a_start_under_its_threshold_still_pushes(db):
    db.table("g", COLUMNS, plain((0, i) for i in range(1, 5)))
    got = pushed(db, [0], "2, damping => 0.5, tolerance => 'Infinity'")
    assert got == [(0, 0, 0.5), (0, 1, 0.0625)]


def connected_graph(seed):
    rng = random.Random(seed)
    ring = [(i, (i + 1) % 30, 1 + rng.random(), i) for i in range(30)]
    return ring + edges_of(random_graph(seed, edges=90, keys=list(range(30))))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("weighted", [False, True])
def test_the_iterations_against_networkx(db, seed, weighted):
    rows = connected_graph(seed)
    db.table("g", COLUMNS, rows)
    notices = db.listen_to_notices()

    def summed(direction):
        return nx.from_numpy_array(dense_matrix(rows, direction, weighted), create_using=nx.DiGraph)

    for direction in DIRECTIONS:
        expected = nx.eigenvector_centrality(summed(direction), 5000, 1e-14, weight="weight")
        got = db.rows("SELECT * FROM gpugraph.eigenvector('g', %s, %s)", direction, weighted)
        assert_close(got, sorted(expected.items()))
        expected = nx.katz_centrality_numpy(summed(direction), 0.02, 1, False, "weight")
        got = db.rows("SELECT * FROM gpugraph.katz('g', 0.02, %s, %s)", direction, weighted)
        assert_close(got, sorted(expected.items()))
    hubs, authorities = nx.hits(summed("out"), 5000, 1e-14)
    got = db.rows("SELECT * FROM gpugraph.hits('g', %s)", weighted)
    assert_close(got, [(node, hubs[node], authorities[node]) for node in range(30)])
    assert notices == []


@each_shape
@pytest.mark.parametrize("weighted", [False, True])
def test_the_iterations_satisfy_their_equations(db, rows, weighted):
    db.table("g", COLUMNS, rows)
    matrix, notices = dense_matrix(rows, "out", weighted), db.listen_to_notices()

    def columns(call, *values):
        got = db.rows(f"SELECT * FROM gpugraph.{call}", *values, weighted)
        assert [row[0] for row in got] == nodes_of(rows)
        return np.array([row[1:] for row in got]).T

    alpha = 0.9 / float(max(matrix.sum(axis=0), default=0) + 1)
    katz, hits = columns("katz('g', %s, 'out', %s)", alpha), columns("hits('g', %s)")
    eigenvector = columns("eigenvector('g', 'both', %s)")
    assert notices == []
    if not rows:
        return
    assert np.allclose(katz[0], 1 + alpha * katz[0] @ matrix, 1e-11)
    assert np.allclose(hits.sum(axis=1), 1) and hits.min() >= 0
    square = np.linalg.norm(matrix, 2) ** 2
    assert np.allclose(matrix @ matrix.T @ hits[0], square * hits[0], atol=1e-9 * square)
    assert np.allclose(hits[0] @ matrix, hits[1] * (hits[0] @ matrix).sum())
    both, x = dense_matrix(rows, "both", weighted), eigenvector[0]
    assert np.linalg.norm(x) == pytest.approx(1) and x.min() >= 0
    assert np.allclose(both @ x, np.linalg.eigvalsh(both)[-1] * x)


def test_a_public_graph(db, shared_file):
    graph = nx.DiGraph(load_public(db, shared_file, "email-Eu-core.csv"))
    expected = nx.eigenvector_centrality(graph, 1000, 1e-14)
    assert_close(db.rows("SELECT * FROM gpugraph.eigenvector('g')"), sorted(expected.items()))
    assert_ranks(pushed(db, [5]), {5: by_networkx(graph, 5)})


def test_eigenvector_converges_on_a_bipartite_graph(db):
    """NetworkX 1704."""
    db.table("g", COLUMNS, plain(both_ways([(1, 2), (2, 3)])))
    got = db.rows("SELECT * FROM gpugraph.eigenvector('g')")
    assert_close(got, [(1, 0.5), (2, 0.5**0.5), (3, 0.5)], 1e-11)


def test_eigenvector_without_a_cycle_gathers_at_the_end_of_the_longest_path(db):
    db.table("g", COLUMNS, plain([(1, 2), (2, 3), (3, 4), (1, 5)]))
    notices = db.listen_to_notices()
    got = db.rows("SELECT * FROM gpugraph.eigenvector('g')")
    assert_close(got, [(1, 0), (2, 0), (3, 0), (4, 1), (5, 0)])
    assert got[0] == (1, 0) and notices == []


@pytest.mark.parametrize("heavy", [1e3, 1e18, 1e100])
def test_eigenvector_is_not_misled_by_a_heavy_edge_on_no_cycle(db, heavy):
    db.table("g", COLUMNS, plain([(1, 2)], heavy) + plain(both_ways([(3, 4), (4, 5)])))
    got = db.rows("SELECT * FROM gpugraph.eigenvector('g', weighted => true)")
    assert_close(got, [(1, 0), (2, 0), (3, 0.5), (4, 0.5**0.5), (5, 0.5)])


def test_katz_on_a_clique(db):
    """NetworkX 2998."""
    db.table("g", COLUMNS, K4)
    assert_close(db.rows("SELECT * FROM gpugraph.katz('g', 0.25)"), [(i, 4) for i in range(4)])
    for alpha, words in (0.5, "diverges"), (0.3334, "diverges"), (0.33333, "did not converge"):
        with raises("22023", words, "Lower alpha"):
            db.rows("SELECT * FROM gpugraph.katz('g', %s)", alpha)


def test_katz_may_grow_for_long_without_diverging(db):
    db.table("g", COLUMNS, plain((i, i + 1) for i in range(200)))
    got = db.rows("SELECT * FROM gpugraph.katz('g', 2)")
    assert_close(got, [(i, 2.0 ** (i + 1) - 1) for i in range(201)])


@pytest.mark.parametrize("function", ["eigenvector", "hits"])
def test_slow_convergence_is_reported(db, function):
    db.table("g", COLUMNS, [(1, 1, 1, 0), (2, 2, 0.99999, 1)])
    notices = db.listen_to_notices()
    assert len(db.rows(f"SELECT * FROM gpugraph.{function}('g', weighted => true)")) == 2
    (notice,) = notices
    assert f"{function} did not converge in 10000 iterations" in notice


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_the_scale_of_weights_does_not_matter(db, scale):
    rows = connected_graph(4)
    db.table("g", COLUMNS, rows)
    db.table("scaled", COLUMNS, [(a, b, weight * scale, i) for a, b, weight, i in rows])
    for call in "eigenvector(%s", "hits(%s", "personalized_pagerank(%s, '{1}'", "fastrp(%s, 4":
        query = f"SELECT * FROM gpugraph.{call}, weighted => true)"
        assert db.rows(query, "scaled") == db.rows(query, "g")


@pytest.mark.parametrize(
    "call", ["eigenvector('g'", "katz('g'", "hits('g'", "personalized_pagerank('g', '{1}'"]
)
def test_bad_weights_matter_only_if_weighted(db, call):
    db.table("g", COLUMNS, [(1, 2, 1, 0)])
    expected = db.rows(f"SELECT * FROM gpugraph.{call})")
    for weight, sqlstate in (-1, "22023"), ("NaN", "22023"), (None, "22004"):
        db.execute("UPDATE g SET weight = %s", [weight])
        with raises(sqlstate, "from 1 to 2"):
            db.rows(f"SELECT * FROM gpugraph.{call}, weighted => true)")
        assert db.rows(f"SELECT * FROM gpugraph.{call})") == expected


def test_bad_arguments(db):
    db.table("g", COLUMNS, K4)
    for name, value in ("damping", 1), ("tolerance", -1), ("top", -2):
        with raises("22023", name):
            pushed(db, [1], f"{name} => {value}")
    with raises("22023", "alpha"):
        db.rows("SELECT gpugraph.katz('g', -0.1)")


def test_long_pushing_can_be_cancelled(db):
    db.table("g", COLUMNS, connected_graph(5))
    db.execute("SET statement_timeout = 200")
    with pytest.raises(psycopg.errors.QueryCanceled):
        pushed(db, list(range(30)), "damping => 0.9999, tolerance => 0")
    db.execute("RESET statement_timeout")
    assert len(pushed(db, [1], "3")) == 3


def test_a_product_with_more_nodes_than_a_cache_holds(db):
    """From this size on, spmv multiplies by a copy of the matrix, as the iterations do."""
    db.execute(
        """CREATE MATERIALIZED VIEW g AS
             SELECT CASE WHEN i % 5 = 0 THEN 7 ELSE i % 140009 END src, i * i % 140009 dst, i % 3 weight
             FROM generate_series(1, 200000::int8) i;
           CREATE TABLE v AS SELECT i node, i % 11 AS value FROM generate_series(5, 150000) i"""
    )
    assert db.value("SELECT count(*) FROM gpugraph.nodes('g')") > 2**17
    assert db.rows("SELECT * FROM gpugraph.spmv('g', 'v') WHERE value > 0") == db.rows(
        """SELECT src, sum(weight * value)::float8 FROM g JOIN v ON node = dst
           GROUP BY 1 HAVING sum(weight * value) > 0 ORDER BY 1"""
    )
