"""Joins and windows on graphs with hubs, and the aggregates that the engine finishes itself."""

import fractions
import math
import random

import pytest

from harness.checks import raises
from harness.patterns import match, matches

IN_ENGINE = "join with aggregates"


def method(db, query):
    return db.scan_details(query)["Method"].split(" from ")[0]


@pytest.fixture
def payments(db):
    """Node 0 pays 1,500 times, and node 1 is paid as often. One time in 50 is NULL."""
    db.execute(
        """SELECT setseed(0.5); SET jit = off;
           CREATE TABLE e AS SELECT i id,
             CASE WHEN i % 4 = 0 THEN 0 ELSE (3000 * random() ^ 2)::int END src,
             CASE WHEN i % 4 = 1 THEN 1 ELSE (3000 * random() ^ 2)::int END dst,
             (1000 * random())::int sent, CASE WHEN i % 50 > 0 THEN (1000 * random())::int END seen,
             round((100 * random() - 20)::numeric, i % 3) amount, 'k' || i % 5 kind
           FROM generate_series(1, 6000) i;
           ANALYZE e; SELECT gpugraph.track('e')"""
    )


TRIANGLES = "e t JOIN e u ON u.src = t.dst JOIN e v ON v.src = u.dst AND v.dst = t.src"
JOINS = {
    "triangles": (
        "(a)-[:e]->()-[:e]->()-[:e]->(a) RETURN a, count(*)",
        f"t.src, count(*) FROM {TRIANGLES} GROUP BY 1",
    ),
    "triangles in time": (
        """(a)-[t:e]->()-[u:e]->()-[v:e]->(a)
           WHERE u.sent > t.sent AND v.sent > u.sent AND u.sent <= t.sent + 90 AND v.sent <= t.sent + 90
           RETURN t.id, count(*), sum(v.amount)""",
        f"""t.id, count(*), sum(v.amount) FROM {TRIANGLES}
            WHERE u.sent > t.sent AND v.sent > u.sent AND u.sent <= t.sent + 90 AND v.sent <= t.sent + 90
            GROUP BY 1""",
    ),
    "open wedges": (
        """(a)-[:e]->(b)-[:e]->(c) WHERE a <> c AND NOT EXISTS { (a)-[:e]->(c) } RETURN b, count(*)""",
        """t.dst, count(*) FROM e t JOIN e u ON u.src = t.dst
           WHERE t.src <> u.dst AND NOT EXISTS (SELECT FROM e WHERE src = t.src AND dst = u.dst) GROUP BY 1""",
    ),
    **{
        f"before its time, by {time}": (
            f"""(a)-[t:e WHERE t.id <= 900]->() OPTIONAL MATCH (a)-[u:e WHERE u.{time} < t.{time}]->()
                RETURN t.id, count(u), sum(u.amount), max(u.amount), min(u.sent), avg(u.seen)""",
            f"""t.id, count(u.id), sum(u.amount), trim_scale(max(u.amount)), min(u.sent), avg(u.seen)
                FROM e t LEFT JOIN e u ON u.src = t.src AND u.{time} < t.{time} WHERE t.id <= 900 GROUP BY 1""",
        )
        for time in ("sent", "seen")
    },
    "distinct payers": (
        """()-[t:e]->(b) OPTIONAL MATCH (payer)-[u:e WHERE u.sent BETWEEN t.sent - 9 AND t.sent]->(b)
           RETURN t.kind, count(DISTINCT payer), count(DISTINCT u.seen), sum(u.id)""",
        """t.kind, count(DISTINCT u.src), count(DISTINCT u.seen), sum(u.id) FROM e t
           LEFT JOIN e u ON u.dst = t.dst AND u.sent BETWEEN t.sent - 9 AND t.sent GROUP BY 1""",
    ),
    "from one node": (
        "(a WHERE a = 9)-[:e]->()-[:e]->()-[:e]->()-[v:e]->() RETURN count(*), sum(v.amount)",
        """count(*), sum(v.amount) FROM e s JOIN e t ON t.src = s.dst JOIN e u ON u.src = t.dst
           JOIN e v ON v.src = u.dst WHERE s.src = 9""",
    ),
    "both ends": (
        "(a WHERE a > 2900)-[:e]->()-[:e]->()-[:e]->(d) RETURN a, d, count(*)",
        """s.src, u.dst, count(*) FROM e s JOIN e t ON t.src = s.dst JOIN e u ON u.src = t.dst
           WHERE s.src > 2900 GROUP BY 1, 2""",
    ),
}


def query_like(db, pattern, sql):
    oids = [column.type_code for column in db.execute(f"{sql} LIMIT 0").description]
    return match(pattern, ", ".join(db.value("SELECT %s::oid[]::regtype[]::text[]", oids)))


@pytest.mark.parametrize("name", JOINS)
def test_a_join_agrees_with_sql_before_and_after_its_lists_are_sorted(db, payments, name):
    pattern, sql = f"MATCH {JOINS[name][0]}", f"SELECT {JOINS[name][1]}"
    query = query_like(db, pattern, sql)
    assert method(db, query) == IN_ENGINE
    for write in "SELECT", "UPDATE e SET sent = 1000 - sent, seen = sent WHERE id % 9 = 0":
        db.execute(write)
        expected = sorted(db.rows(sql))
        assert len(expected) > 0
        for _ in range(3):
            assert sorted(db.rows(query)) == expected


@pytest.mark.parametrize("order", ["<", "<=", ">", ">=", "="])
@pytest.mark.parametrize("start", ["a", "b"])
def test_paths_in_time_through_hubs(db, payments, order, start):
    """The second edge meets a hub's list, which the first such call sorts."""
    pattern = f"""MATCH (a)-[t:e WHERE t.seen {order} PREV(t.seen) AND t.seen BETWEEN 200 AND 500]-{{2}}(b)
                  WHERE {start} IN (2, 3, 4, 5, 6) RETURN t.id"""
    expected = db.rows(
        f"""WITH ways AS (SELECT id, src, dst, seen FROM e UNION ALL SELECT id, dst, src, seen FROM e WHERE src <> dst)
            SELECT ARRAY[t.id, u.id] FROM ways t JOIN ways u ON u.src = t.dst AND u.seen {order} t.seen
            WHERE t.seen BETWEEN 200 AND 500 AND u.seen BETWEEN 200 AND 500
            AND {"t.src" if start == "a" else "u.dst"} IN (2, 3, 4, 5, 6) ORDER BY 1"""
    )
    for _ in range(3):
        assert matches(db, pattern, "int[]") == expected != []
    assert matches(db, pattern.replace("t.id", "count(*)"), "int") == [(len(expected),)]


def test_the_way_that_a_cycle_is_written_does_not_matter(db):
    """A hub has 10^10 wedges, and each triangle has one of them."""
    db.execute(
        """CREATE TABLE e AS SELECT i src, 0 dst FROM generate_series(1, 100000) i
           UNION ALL SELECT 0, -i FROM generate_series(1, 100000) i
           UNION ALL SELECT -i, i FROM generate_series(1, 100000) i; SET statement_timeout = '60s'"""
    )
    for paths in (
        "(a)-[:e]->(b)-[:e]->(c)-[:e]->(a)",
        "(c)<-[:e]-(b), (c)-[:e]->(a), (b)<-[:e]-(a)",
    ):
        assert matches(db, f"MATCH {paths} RETURN count(*)", "bigint") == [(300000,)]
        ends = match(f"MATCH {paths} RETURN a % 2 = 0", "bool")
        assert db.row(f"SELECT count(*), count(*) FILTER (WHERE c0) FROM ({ends}) m") == (
            300000,
            200000,
        )
    others = "MATCH (a)-[:e]->()-[:e]->(c) WHERE a <> c RETURN count(*)"
    assert matches(db, others, "bigint") == [(10**10 + 200000,)]
    # No two of these 10^20 matches can be counted together.
    endless = "MATCH (a)-[:e]->(h)-[:e]->(b), (c)-[:e]->(h)-[:e]->(d) WHERE a > b OR c < d RETURN count(*)"
    db.execute("SET statement_timeout = 300")
    with raises("57014"):
        matches(db, endless, "bigint")


def test_no_match_and_a_null_property_are_one_group(db):
    db.table("e", "src int, dst int, n int", [(1, 2, 7), (2, 3, None), (0, 1, 5)])
    pattern = "MATCH ()-[:e]->(b) OPTIONAL MATCH (b)-[u:e]->() RETURN u.n, count(*), count(u)"
    assert matches(db, pattern, "int, int, int") == [(7, 1, 1), (None, 2, 1)]


SUMS = "MATCH ()-[t:e]->() RETURN sum(t.x), avg(t.x), min(t.x), max(t.x)"


@pytest.mark.parametrize(
    ("kind", "values", "expected_method"),
    [
        ("bigint", [2**63 - 1] * 3 + [-5], IN_ENGINE),
        ("bigint", [-(2**63)] * 3, IN_ENGINE),
        ("smallint", [-3, None, 32767], IN_ENGINE),
        ("numeric", ["1.5", "-2.250", "0", "-0.01", "9999999999999.5"], IN_ENGINE),
        ("numeric", [None], IN_ENGINE),
        ("numeric", ["1.5", "9" * 30], "join"),
        ("numeric", ["1.5", "NaN"], "join"),
        ("numeric", ["1.5", "-Infinity"], "join"),
        ("real", [0.5, -1.25, 3], IN_ENGINE),
        ("float8", [0, 0], IN_ENGINE),
        ("float8", ["-0", "-0"], IN_ENGINE),
        ("float8", ["-0", 2.5, -2.5], IN_ENGINE),
        ("float8", [1e6, 1e-30], IN_ENGINE),
        ("float8", [1e100, 1e-100], "join"),
        ("float8", [5e-324, 5e-324], "join"),
        ("float8", [1, "Infinity"], IN_ENGINE),
        ("real", ["-Infinity", 1, "Infinity"], IN_ENGINE),
        ("float8", ["-Infinity", -1], IN_ENGINE),
        ("float8", [1, "NaN", "-NaN"], IN_ENGINE),
    ],
)
def test_values_and_their_text_are_those_of_sql(db, kind, values, expected_method):
    db.table(
        "e",
        f"src int, dst int, x {kind}",
        [(i, 0, str(x)) if x is not None else (i, 0, x) for i, x in enumerate(values)],
    )
    query = match(SUMS, "text, text, text, text")
    assert db.rows(query) == db.rows(
        "SELECT sum(x)::text, avg(x)::text, min(x)::text, max(x)::text FROM e"
    )
    assert method(db, query) == expected_method


def test_a_group_shows_as_many_decimals_as_its_own_values(db):
    rows = [(1, 0, "1.5"), (1, 0, "2"), (2, 0, "-" + "7" * 30 + ".125"), (2, 0, "1"), (3, 0, "4")]
    db.table("e", "src int, dst int, x numeric", rows)
    query = match("MATCH (a)-[t:e]->() RETURN a, sum(t.x)", "int, text")
    assert db.rows(f"{query} ORDER BY 1") == db.rows(
        "SELECT src, sum(x)::text FROM e GROUP BY 1 ORDER BY 1"
    )
    assert method(db, query) == IN_ENGINE


def test_a_sum_of_floats_is_rounded_once(db):
    rng = random.Random(0)
    values = [rng.uniform(-1, 1) * 10 ** rng.randint(-4, 9) for _ in range(5000)]
    db.table("e", "src int, dst int, x float8", [(i % 3, 7, x) for i, x in enumerate(values)])
    pattern = "MATCH (a)-[t:e]->(b){} RETURN a, sum(t.x)"
    assert matches(db, pattern.format(""), "int, float8") == [
        (a, math.fsum(values[a::3])) for a in range(3)
    ]
    exact = [sum(map(fractions.Fraction, values[a::3])) for a in range(3)]
    assert matches(db, pattern.format(", (b)<-[:e]-()" * 4), "int, float8") == [
        (a, float(total * 5000**4)) for a, total in enumerate(exact)
    ]


def test_aggregates_on_both_sides_of_a_hub_do_not_list_its_wedges(db):
    """There are 10^10 of them, and the floats differ too much in size for one unit."""
    db.execute(
        """CREATE TABLE e AS SELECT i src, 0 dst, i::float8 x FROM generate_series(1, 100000) i
           UNION ALL SELECT 0, -i, i * 1e-40 FROM generate_series(1, 100000) i"""
    )
    pattern = """MATCH (a)-[t:e]->(b)-[u:e]->(c)
                 RETURN b, count(DISTINCT a), count(DISTINCT c), max(a), min(c), sum(t.x), sum(u.x)"""
    total = 100000 * sum(range(100001))
    assert matches(db, pattern, "int, int, int, int, int, float8, float8") == [
        (0, 100000, 100000, 100000, -100000, total, pytest.approx(total * 1e-40, rel=1e-14, abs=0))
    ]


def test_many_nodes_that_all_depend_on_each_other(db):
    db.table("v", "id int", [(1,), (2,)])
    nodes = ", ".join(f"(n{i}:v)" for i in range(24))
    order = " AND ".join(f"n{i} <= n{j}" for j in range(24) for i in range(j))
    assert matches(db, f"MATCH {nodes} WHERE {order} RETURN count(*)", "int") == [(25,)]


def test_a_sum_never_wraps(db):
    db.execute(
        "CREATE TABLE e AS SELECT i src, 0 dst, 2147483647 n, 2147483647::int8 big FROM generate_series(1, 1000) i"
    )
    star = "MATCH ()-[t:e]->(b)" + ", (b)<-[:e]-()" * 5 + " RETURN sum(t.{})"
    assert matches(db, star.format("big"), "numeric") == [(2147483647 * 1000**6,)]
    with raises("22003", "bigint out of range"):
        matches(db, star.format("n"), "numeric")


@pytest.mark.parametrize("item", ["count(*)", "sum(t.amount)", "max(t.seen)", "avg(t.sent)"])
@pytest.mark.parametrize("order", ["", "DESC", "DESC NULLS LAST", "NULLS FIRST"])
def test_an_order_with_a_limit_gets_the_first_groups(db, payments, item, order):
    for kind in "numeric", "int":
        rest = f"ORDER BY 2 {order}, 1 DESC OFFSET 3 LIMIT 40"
        query = match(
            f"MATCH (a)-[t:e]->() RETURN a, {item}",
            f"int, {'bigint' if item == 'count(*)' else kind}",
        )
        assert db.rows(f"{query} {rest}") == db.rows(
            f"SELECT src, {item}::{kind} FROM e t GROUP BY 1 {rest}"
        )


def test_the_engine_sends_only_the_leading_groups(db, payments):
    query = match("MATCH (a)-[t:e]->() RETURN a, sum(t.amount)", "int, numeric")
    assert db.scan_details(f"{query} ORDER BY 2 DESC LIMIT 10")["Actual Rows"] == 10


def test_explain_names_the_column_that_the_groups_lead_by(db, payments):
    query = """SELECT * FROM gpugraph.match('MATCH (a)-[t:e]->(b) RETURN a, b, sum(t.amount)')
               AS m(payer int, payee int, "Total" numeric) ORDER BY 3 DESC LIMIT 10"""
    assert db.scan_details(query)["Engine Order"] == '"Total" DESC'
    assert any('Engine Order: "Total" DESC' in line for (line,) in db.rows(f"EXPLAIN {query}"))
