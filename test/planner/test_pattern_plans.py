"""A pattern within a query: the custom scan, rescans, cursors, estimates and EXPLAIN."""

import pytest

from harness.checks import raises
from harness.patterns import match
from harness.plans import allow_workers, estimated_rows, plan, scans

OUT = "MATCH (a WHERE a = $1)-[t:e]->(b) RETURN b, t.s"


@pytest.fixture(autouse=True)
def tables(db):
    db.execute(
        """CREATE TABLE e AS SELECT i % 1000 src, i * 31 % 997 dst, 's' || i s FROM generate_series(1, 5000) i;
           CREATE TABLE v AS SELECT i id, i = 7 flagged, 0 n FROM generate_series(0, 999) i; ANALYZE e, v"""
    )


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, m.* FROM v, LATERAL (@id) m WHERE id < 20",
        "SELECT id, (SELECT max(c1) FROM (@id) m) FROM v WHERE id < 20",
        "SELECT id, (SELECT count(*) FROM (@3) m WHERE c0 > id) FROM v",
        "SELECT c1 FROM (@3) m WHERE c0 > 100 ORDER BY c0 DESC LIMIT 2",
        "SELECT to_jsonb(m)::text FROM (@3) m",
        "SELECT id, c1 FROM v JOIN (@3) m ON c0 = id FOR UPDATE OF v",
        "SELECT count(*), min(c1) FROM v JOIN (@3) m ON c0 < id",
    ],
)
def test_in_any_place_it_gives_what_a_subquery_does(db, query):
    def expand(make):
        return query.replace("@id", make("id")).replace("@3", make("3"))

    expected = sorted(db.rows(expand(lambda key: f"SELECT dst c0, s c1 FROM e WHERE src = {key}")))
    sql = expand(lambda key: match(OUT, "int, text", key))
    for setting in (
        "",
        "SET enable_hashjoin = off",
        "SET enable_mergejoin = off; SET enable_material = off",
    ):
        db.execute(setting)
        assert sorted(db.rows(sql)) == expected
    assert sorted(allow_workers(db).rows(sql)) == expected


def test_an_item_that_is_parallel_unsafe_keeps_the_statement_serial(db):
    allow_workers(db).execute("CREATE SEQUENCE numbers")
    for item, is_parallel in ("b", True), ("nextval('numbers')", False):
        inner = match(f"MATCH (a WHERE a = 3)-[:e]->(b) RETURN {item}", "int")
        query = f"SELECT (SELECT count(*) FROM v), (SELECT count(DISTINCT c0) FROM ({inner}) m)"
        assert db.row(query) == (1000, 5)
        assert ("Gather" in plan(db, query)) == is_parallel


def test_with_ordinality_and_a_scrolling_cursor(db):
    query = match(OUT, "int, text", "3")
    rows = db.rows(query)
    numbered = (
        f"SELECT * FROM ROWS FROM (gpugraph.match('{OUT}', 3) AS (b int, s text)) WITH ORDINALITY"
    )
    assert db.rows(numbered) == [(*row, i + 1) for i, row in enumerate(rows)]
    with db.transaction():
        db.execute(f"DECLARE c SCROLL CURSOR FOR {query}; DELETE FROM e")
        assert db.rows("FETCH ALL c") == rows and db.rows("FETCH BACKWARD ALL c") == rows[::-1]


def test_a_rescan_follows_the_settings_that_the_pattern_reads(db):
    inner = match(
        "MATCH (a WHERE a = current_setting('app.a')::int)-[:e]->() RETURN DISTINCT a", "int"
    )
    query = f"""SELECT c0 FROM (SELECT set_config('app.a', i::text, true) setting FROM generate_series(1, 3) i) s,
                LATERAL (SELECT * FROM ({inner}) m WHERE setting IS NOT NULL OFFSET 0) m"""
    assert db.rows(query) == [(1,), (2,), (3,)]


def test_an_unused_with_query_is_not_taken_for_the_label(db):
    with raises("42P09"):
        db.execute(f"WITH e AS (SELECT 1 src, 2 dst) {match(OUT, 'int, text', '3')}")


@pytest.mark.parametrize(
    ("pattern", "method"),
    [
        ("(a WHERE a = 7)-[:e]->{1,3}(b) RETURN b", "listing from (a)"),
        ("(a)-[:e]->{1,3}(b WHERE b IN (7, 8)) RETURN DISTINCT a", "search from (b)"),
        ("(a:v WHERE NOT a.flagged)-[:e]->{2}(b:v WHERE b.flagged) RETURN a", "listing from (b:v)"),
        ("(a)-[:e]->(b WHERE b = 7)-[:e]->(c) RETURN a", "listing from (b)"),
        ("(a)-[:e]->(b)-[:e]->(c)-[t:e WHERE t.s = 's9']->(d) RETURN a", "listing from (c)"),
    ],
)
def test_it_starts_where_the_pattern_is_most_selective(db, pattern, method):
    assert db.scan_details(match(f"MATCH {pattern}", "int"))["Method"] == method


@pytest.mark.parametrize(
    "pattern",
    [
        "(a)-[:e]->(b)",
        "(a WHERE a = 7)-[:e]->{1,3}(b)",
        "(a WHERE a = ANY ($1))-[:e]-(b:v)",
        "ANY SHORTEST (a WHERE a = 7)-[:e]->+(b WHERE b = 9)",
        "ANY (a WHERE a = 7)-[:e]->+(b)",
    ],
)
def test_estimates_are_near(db, pattern):
    query = match(f"MATCH {pattern} RETURN b", "int", "ARRAY[1, 2, 3]")
    assert 1 / 4 < estimated_rows(db, query) / len(db.rows(query)) < 4


def test_explain_reads_nothing_and_says_where_each_condition_runs(db):
    pattern = (
        "MATCH TRAIL (a:v)<-[t:e WHERE t.s LIKE $1 AND t.s <> 'x']-+(b) WHERE a + b > 3 RETURN a"
    )
    (scan,) = scans(db, match(pattern, "int", "'s1_'::text"))
    assert scan["Paths"] == ["TRAIL (a:v)<-[t:e]-{1,}(b)"] and "each value" in scan["Copies"]
    assert scan["Engine Conditions"] == ["t.s LIKE $1", "t.s <> 'x'"]
    assert scan["Conditions On Each Match"] == ["a + b > 3"]
    assert [each["Relation"] for each in scan["Inputs"]] == ["v", "e"]
    builds = db.status("builds")
    assert "Engine Limit: 2" in plan(db, f"{match(OUT, 'int, text', '3')} LIMIT 2")
    assert db.status("builds") == builds
