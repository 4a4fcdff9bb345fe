"""Structure on deep and lopsided graphs, where work for each level and each node would never end."""

import psycopg
import pytest

from harness.checks import raises
from harness.cluster import wait_until

SHAPES = {
    "path": "SELECT i, i + 1 FROM generate_series(0, {n} - 2) i",
    "star": "SELECT i, 0 FROM generate_series(2, {n} - 1) i UNION ALL VALUES (0, 1)",
    # 100 wide, with edges to the right and downwards.
    "grid": """SELECT i, j FROM generate_series(0, {n} - 1) i, LATERAL (VALUES (i + 1), (i + 100)) n (j)
               WHERE j < {n} AND (j = i + 100 OR j % 100 > 0)""",
    # Cycles of two nodes, each with an edge to the next.
    "chain": """SELECT i, i + 1 FROM generate_series(0, {n} - 2) i
                UNION ALL SELECT i + 1, i FROM generate_series(0, {n} - 2, 2) i""",
}
# For each shape, the answers for a node of strong_components, topological_order, core_numbers, and
# betweenness from node 0 where it is simple.
ANSWERS = {
    "path": ("node", "node", "1", "CASE WHEN node > 0 THEN {n} - 1 - node ELSE 0 END"),
    "star": ("node", "CASE WHEN node < 2 THEN node + 1 ELSE 0 END", "1", "0"),
    "grid": ("node", "node / 100 + node % 100", "2", None),
    "chain": ("node / 2 * 2", "NULL", "1", "CASE WHEN node > 0 THEN {n} - 1 - node ELSE 0 END"),
}


@pytest.fixture(params=[1, 10], ids=["usual", "tenfold"])
def size(request, long_run):
    return request.param * (100000 if long_run else 5000)


def make(db, shape, size):
    db.execute(f"CREATE TABLE g (src, dst) AS {SHAPES[shape].format(n=size)}")


def check(db, call, column, expected, size):
    right = f"{column} IS NOT DISTINCT FROM {expected.format(n=size)}"
    assert db.row(f"SELECT count(*), bool_and({right}) FROM gpugraph.{call}") == (size, True)


@pytest.mark.parametrize("shape", SHAPES)
def test_exact_answers(db, shape, size):
    make(db, shape, size)
    component, level, core, value = ANSWERS[shape]
    check(db, "strong_components('g')", "component", component, size)
    check(db, "topological_order('g')", "level", level, size)
    check(db, "core_numbers('g')", "core", core, size)
    from_first = "betweenness('g', nodes => '{0}')"
    if value is not None:
        check(db, from_first, "value", value, size)
    else:
        # A path of length d has d - 1 nodes inside it.
        inside = sum(node // 100 + node % 100 - 1 for node in range(1, size))
        assert db.value(f"SELECT sum(value) FROM gpugraph.{from_first}") == pytest.approx(inside)


@pytest.mark.parametrize("shape", SHAPES)
def test_communities_are_connected(db, shape, size):
    make(db, shape, size)
    db.execute(
        """CREATE TABLE found AS SELECT * FROM gpugraph.communities('g'); ANALYZE g, found;
           CREATE TABLE inside AS SELECT src, dst FROM g JOIN found a ON a.node = src
             JOIN found b ON b.node = dst WHERE a.community = b.community"""
    )
    assert db.rows("TABLE found") == db.rows("SELECT * FROM gpugraph.components('inside')")
    count = db.value("SELECT count(DISTINCT community) FROM found")
    assert count == 1 if shape == "star" else 10 < count < 2 * size**0.5


def test_labels_travel_one_step_an_iteration(db, size):
    make(db, "path", size)
    check(db, "label_propagation('g')", "community", "greatest(node - 10, node % 2)", size)


def test_betweenness_from_every_node_costs_what_each_reaches(db, size):
    make(db, "star", size)
    check(db, "betweenness('g')", "value", "CASE WHEN node = 0 THEN {n} - 2 ELSE 0 END", size)
    db.execute("CREATE TABLE fours AS SELECT i src, i + 1 dst FROM generate_series(0, 9999) i")
    db.execute("DELETE FROM fours WHERE src % 4 = 3")
    check(db, "betweenness('fours', 'both')", "value", "node % 4 * (3 - node % 4)", 10000)


@pytest.mark.parametrize("call", ["betweenness('g')", "label_propagation('g', 1000000000)"])
def test_a_call_that_would_take_hours_can_be_cancelled(db, call):
    make(db, "path", 200000)
    used = db.status("memory_used")
    with raises("57014"):
        db.execute(f"SET LOCAL statement_timeout = 500; SELECT count(*) FROM gpugraph.{call}")
    wait_until(lambda: db.status("memory_used") <= used)


@pytest.mark.parametrize(
    "function", ["strong_components", "topological_order", "core_numbers", "communities"]
)
def test_a_timeout_at_any_moment_leaves_nothing_behind(db, function):
    make(db, "chain" if function == "strong_components" else "path", 50000)
    query = f"SELECT max(node), count(DISTINCT x) FROM gpugraph.{function}('g') x"
    used, cancelled = db.status("memory_used"), 0
    while True:
        try:
            cursor = db.execute(f"SET LOCAL statement_timeout = {2 << cancelled}; {query}")
            break
        except psycopg.errors.QueryCanceled:
            cancelled += 1
            wait_until(lambda: db.status("memory_used") <= used)
    assert cancelled > 0 and cursor.nextset() and cursor.fetchone() == (49999, 50000)
