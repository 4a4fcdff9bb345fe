"""pagerank, against plain SQL, NetworkX and LDBC Graphalytics."""

import math
import random

import networkx
import psycopg
import pytest

from harness.checks import assert_close, raises
from harness.graphs import COLUMNS, each_shape, edges_of, node_list, nodes_of, random_graph

# NetworkX 2.8 warns about its own use of an old function.
pytestmark = pytest.mark.filterwarnings("ignore:networkx.pagerank_scipy")


def by_networkx(rows, damping=0.85, weighted=False, personalize=None):
    listed = {key: 1 for key in personalize or [] if key is not None}
    graph = networkx.MultiDiGraph()
    graph.add_nodes_from([*nodes_of(rows), *listed])
    graph.add_weighted_edges_from((a, b, w if weighted else 1) for a, b, w, _ in edges_of(rows))
    return sorted(networkx.pagerank(graph, damping, listed or None, 2000, 1e-15).items())


def pagerank(db, damping=0.85, weighted=False, personalize=None):
    call = "SELECT * FROM gpugraph.pagerank('g', %s, 1e-13, 2000, %s, %s::bigint[])"
    return db.rows(call, damping, weighted, personalize)


@each_shape
def test_against_plain_sql(db, agrees, rows):
    db.table("g", COLUMNS, rows)
    for damping, steps in [(0.85, 0), (0.85, 1), (0.5, 9), (0, 2), (1, 3)]:
        agrees("pagerank('g', %s, 0, %s)", damping, steps, tolerance=1e-13)


@each_shape
@pytest.mark.parametrize("weighted", [False, True])
def test_against_networkx(db, rows, weighted):
    db.table("g", COLUMNS, rows)
    notices = db.listen_to_notices()
    for personalize in [None, node_list(rows), [*nodes_of(rows)[:1], -5, 2**62]]:
        got = pagerank(db, 0.8, weighted, personalize)
        assert_close(got, by_networkx(rows, 0.8, weighted, personalize), 1e-11)
        assert not got or math.fsum(value for _, value in got) == pytest.approx(1, abs=1e-13)
    assert notices == []


def test_a_resident_graph_with_hubs(db):
    rng = random.Random(1)
    rows = random_graph(1, edges=6000, keys=list(range(2000)))
    rows += [(i, 0, rng.random(), i) for i in range(17000)]
    rows += [(0, i, rng.random(), i) for i in range(0, 18000, 9)]
    db.table("g", COLUMNS, rows)
    db.execute("SELECT gpugraph.track('g')")
    for weighted in [True, False]:
        assert_close(pagerank(db, 0.5, weighted), by_networkx(rows, 0.5, weighted), 1e-11)


def test_weighted_without_a_weight_column(db):
    rows = random_graph(2)
    db.table("g", "src bigint, dst bigint", [row[:2] for row in rows])
    assert_close(pagerank(db), by_networkx(rows), 1e-11)
    with raises("42703", "weight"):
        pagerank(db, weighted=True)


@pytest.mark.parametrize("kind", ["directed", "undirected"])
def test_graphalytics(db, shared_file, kind):
    def lines(suffix):
        text = shared_file(f"data/graphalytics/example-{kind}{suffix}").read_text()
        return [line.split() for line in text.splitlines()]

    edges = [(a, b) for a, b, _ in lines(".e")]
    edges += [(b, a) for a, b in edges if kind == "undirected"]
    db.table("g", "src bigint, dst bigint", edges + [(node, None) for (node,) in lines(".v")])
    got = db.rows("SELECT * FROM gpugraph.pagerank('g', tolerance => 0, max_iterations => 2)")
    assert dict(got) == pytest.approx({int(a): float(b) for a, b in lines("-PR")}, rel=1e-4)


def test_stops_at_the_first_change_below_the_tolerance(db):
    db.table("g", COLUMNS, random_graph(3))
    notices = db.listen_to_notices()
    call = "SELECT value FROM gpugraph.pagerank('g', 0.85, %s, %s)"
    steps = [db.rows(call, 0, count) for count in range(6)]
    change = sum(abs(a - b) for (a,), (b,) in zip(steps[3], steps[4]))
    assert_close(db.rows(call, change * 1.001, 4), steps[4], 1e-15)
    assert_close(db.rows(call, change * 1.001, 100), steps[4], 1e-15)
    assert_close(db.rows(call, change * 0.999, 100), steps[5], 1e-15)
    assert notices == []
    assert_close(db.rows(call, change * 0.999, 4), steps[4], 1e-15)
    (notice,) = notices
    assert "did not converge in 4 iterations" in notice and "max_iterations" in notice


@pytest.mark.parametrize("scale", [2.0**-1060, 2.0**1000])
def test_the_scale_of_weights_does_not_matter(db, scale):
    rows = random_graph(4)
    db.table("g", COLUMNS, [(a, b, weight * scale, i) for a, b, weight, i in rows])
    assert_close(pagerank(db, weighted=True), by_networkx(rows, weighted=True), 1e-11)


@pytest.mark.parametrize(
    "weight, sqlstate, words",
    [
        (-1, "22023", "from 1 to 2"),
        (math.nan, "22023", "from 1 to 2"),
        (math.inf, "22023", "from 1 to 2"),
        (None, "22004", "from 1 to 2"),
        (1e308, "22003", "node 1"),
    ],
)
def test_bad_weights_matter_only_if_weighted(db, weight, sqlstate, words):
    rows = [(1, 2, 1e308, 0), (1, 2, weight, 1), (2, 3, 1, 2)]
    db.table("g", COLUMNS, rows)
    with raises(sqlstate, words):
        pagerank(db, weighted=True)
    assert_close(pagerank(db), by_networkx(rows), 1e-11)


@pytest.mark.parametrize("weighted", [False, True])
def test_nodes_that_no_walk_reaches_get_exactly_zero(db, weighted):
    """igraph 671: the cycle of 4 and 5 must not keep a trace of the starting values."""
    db.table("g", COLUMNS, [(a, b, 2, 0) for a, b in [(1, 2), (2, 3), (2, 4), (4, 5), (5, 4)]])
    call = "SELECT * FROM gpugraph.pagerank('g', weighted => %s, personalize => %s::bigint[])"
    assert db.rows(call, weighted, [3]) == [(1, 0), (2, 0), (3, 1), (4, 0), (5, 0)]
    assert [node for node, value in db.rows(call, weighted, [4, 9]) if value > 0] == [4, 5, 9]


def test_a_fixed_number_of_steps_starts_from_equal_values(db):
    db.table("g", "src int, dst int", [(1, 2)])
    call = "SELECT * FROM gpugraph.pagerank('g', 0.85, 0, 0, personalize => '{1}')"
    assert db.rows(call) == [(1, 0.5), (2, 0.5)]


def test_an_empty_list_gives_no_rows(db):
    db.table("g", COLUMNS, random_graph(5))
    assert pagerank(db, personalize=[]) == pagerank(db, personalize=[None]) == []


@pytest.mark.parametrize(
    "name, value",
    [("damping", 1.5), ("damping", math.nan), ("tolerance", -1), ("max_iterations", -1)],
)
def test_bad_arguments(db, name, value):
    db.table("g", COLUMNS)
    with raises("22023", name):
        db.execute(f"SELECT gpugraph.pagerank('g', {name} => %s)", [value])


def test_endless_iteration_can_be_cancelled(db):
    db.table("g", "src int, dst int", [(1, 1)])
    db.execute("SET statement_timeout = 200")
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.execute("SELECT gpugraph.pagerank('g', 0.85, 0, 2000000000)")
    db.execute("RESET statement_timeout")
    assert_close(pagerank(db), [(1, 1.0)])
