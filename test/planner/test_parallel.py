"""Parallel plans: a call runs once, in the leader, before parallel mode starts."""

import pytest

from harness.checks import raises
from harness.plans import allow_workers, nodes_of, plan

EDGES = "gpugraph.edges('g')"
HOPS = "gpugraph.k_hop('g', ARRAY[1], 1)"


@pytest.fixture(autouse=True)
def graph(db):
    db.execute(
        """CREATE TABLE g AS SELECT i % 101 src, i * i % 97 dst, i id FROM generate_series(1, 3000) i;
           ANALYZE g"""
    )
    allow_workers(db)


def serial_rows(db, sql):
    with db.transaction():
        db.execute("SET LOCAL max_parallel_workers_per_gather = 0")
        return db.rows(sql)


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT src, dst FROM {EDGES} WHERE id % 3 = 0 ORDER BY src, dst",
        f"SELECT count(*), sum(g.id) FROM g JOIN {HOPS} ON node = src",
        f"SELECT count(*) FROM g WHERE src IN (SELECT node FROM {HOPS})",
        f"SELECT count(*) FROM g WHERE src = ANY (ARRAY(SELECT node FROM {HOPS}))",
        "SELECT count(*) FROM g WHERE src = (SELECT l[1] FROM gpugraph.lookup('g', '{5}') l)",
        f"WITH h AS MATERIALIZED (SELECT * FROM {HOPS}) SELECT (SELECT sum(id) FROM g), count(*) FROM h",
        f"SELECT sum(id) FROM gpugraph.subgraph('g', ARRAY(SELECT node FROM {HOPS}))",
        f"SELECT sum(id) FROM {EDGES} UNION ALL SELECT sum(hop) FROM {HOPS}",
        f"SELECT count(*) FROM {EDGES} a JOIN {EDGES} b ON a.id = b.dst",
        f"SELECT (SELECT sum(id) FROM g), max(h::text) FROM {HOPS} h",
        f"SELECT to_jsonb(e) FROM (SELECT e, id FROM {EDGES} e ORDER BY id) sorted",
        "SELECT count(*) FROM gpugraph.edges(NULL)",
        f"SELECT count(*) FROM {EDGES} WHERE id < 0",
    ],
)
def test_a_query_with_calls_is_parallel(db, query):
    assert any(node.get("Workers Launched") for node in nodes_of(db, query))
    assert db.rows(query) == serial_rows(db, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT (SELECT sum(id) FROM g), count(*) FROM generate_series(1, 3) i, gpugraph.k_hop('g', ARRAY[i], 1)",
        "SELECT sum(id), (SELECT count(*) FROM gpugraph.k_hop('g', ARRAY[dst], 1)) FROM g GROUP BY dst ORDER BY 1",
        f"SELECT (SELECT sum(id) FROM g), max(ordinality) FROM {HOPS} WITH ORDINALITY",
        f"SELECT sum(id), gpugraph.lookup('g', ARRAY[5]) FROM {EDGES}",
        f"SELECT sum(unsafe(id)) FROM {EDGES}",
        "SELECT count(*) FROM gpugraph.subgraph('g', ARRAY[unsafe(1), 2])",
    ],
)
def test_a_call_that_cannot_run_early_keeps_its_query_serial(db, query):
    db.execute(
        "CREATE FUNCTION unsafe(n bigint) RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END'"
    )
    assert "Gather" not in plan(db, query)
    assert db.rows(query) == serial_rows(db, query)


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT id FROM {EDGES} WHERE id % 2 = 0",
        f"SELECT ARRAY(SELECT id FROM {EDGES} WHERE id % 2 = 0)",
        f"SELECT array_agg(id) FROM {EDGES} WHERE id % 2 = 0",
        f"SELECT dst, json_agg(id) FROM {EDGES} WHERE id % 2 = 0 GROUP BY dst ORDER BY dst",
        f"SELECT id, row_number() OVER () FROM {EDGES} WHERE id % 2 = 0 ORDER BY id",
    ],
)
def test_rows_keep_their_stated_order_where_it_shows(db, query):
    assert "Parallel Custom Scan" not in plan(db, query)
    assert db.rows(query) == serial_rows(db, query)


@pytest.mark.parametrize("leader", ["on", "off"])
@pytest.mark.parametrize("schema, cast", [("gpugraph", "bigint"), ("gpugraph_text", "text")])
def test_workers_share_a_result_of_many_chunks(db, leader, schema, cast):
    db.execute(f"SET parallel_leader_participation = {leader}")
    db.execute(f"CREATE TABLE m AS SELECT i::{cast} AS key FROM generate_series(1, 400000) i")
    query = f"SELECT count(*), sum(key::bigint), sum(idx) FROM {schema}.renumber('m')"
    assert "Parallel Custom Scan" in plan(db, query)
    builds = db.status("builds")
    assert db.row(query) == (400000, 400000 * 400001 // 2, 400000 * 399999 // 2)
    assert db.status("builds") == builds + 1


def test_workers_share_one_sample(db):
    """Different samples would give some node more or fewer edges than its fan-out."""
    query = """SELECT dst, count(*) FROM gpugraph.sample('g', ARRAY[1, 4, 9, 16], ARRAY[20])
               WHERE id % 1 = 0 GROUP BY dst"""
    assert "Parallel Custom Scan" in plan(db, query)
    assert sorted(db.rows(query)) == [(1, 20), (4, 20), (9, 20), (16, 20)]


def test_a_relation_is_read_once_and_outside_parallel_mode(db):
    db.execute(
        """CREATE SEQUENCE numbers; CREATE TEMP TABLE own AS SELECT * FROM g;
           CREATE VIEW v AS SELECT src, dst, nextval('numbers') id FROM own"""
    )
    query = "SELECT count(*) FROM gpugraph.edges('v') JOIN gpugraph.edges('v') b USING (id)"
    assert "Gather" in plan(db, query)
    assert db.value(query) == db.value("SELECT last_value FROM numbers") == 3000


def test_a_gather_can_be_read_again(db):
    db.execute("SET enable_material = off; SET enable_hashjoin = off")
    query = f"""SELECT i, n FROM generate_series(1, 3) i
                LEFT JOIN (SELECT count(*) n FROM {EDGES} WHERE id % 2 = 0) counted ON true"""
    assert any(n["Node Type"] == "Gather" and n["Actual Loops"] == 3 for n in nodes_of(db, query))
    assert db.rows(query) == [(1, 1500), (2, 1500), (3, 1500)]


def test_a_parallel_plan_runs_without_workers(db):
    db.execute("SET max_parallel_workers = 0")
    assert "Gather" in plan(db, f"SELECT count(*) FROM {EDGES}")
    assert db.value(f"SELECT count(*) FROM {EDGES}") == 3000


def test_a_prepared_plan_shares_each_new_result(db):
    db.execute(
        f"""SET plan_cache_mode = force_generic_plan;
            PREPARE p (int) AS SELECT count(*) FROM {EDGES} WHERE id > $1"""
    )
    assert "Parallel Custom Scan" in plan(db, "EXECUTE p(0)")
    assert db.value("EXECUTE p(1000)") == 2000
    db.execute("DELETE FROM g WHERE id > 2500")
    assert db.value("EXECUTE p(2000)") == 500


def test_errors_reach_the_caller(db, role):
    with raises("22012"):
        db.execute(f"SELECT sum(1 / (id - 2000)) FROM {EDGES}")
    db.execute(f"SET ROLE {role}")
    with raises("42501"):
        db.execute(f"SELECT count(*) FROM {EDGES}")


def test_many_calls_do_not_all_hold_their_results(db):
    many = " UNION ALL ".join([f"SELECT count(*) FROM {EDGES}"] * 17)
    assert "Gather" not in plan(db, many)
