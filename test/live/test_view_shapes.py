"""Whatever a view is made of, a call gives its rows: under each setting, and after each write."""

import pytest

from harness.freshness import origin

TABLES = """
    SET app.n = 1; SET jit = off;
    CREATE FUNCTION n() RETURNS int STABLE RETURN current_setting('app.n')::int;
    CREATE FUNCTION plus(a int, b int DEFAULT n()) RETURNS int STABLE RETURN a + b;
    CREATE FUNCTION upto(int) RETURNS SETOF int STABLE BEGIN ATOMIC SELECT generate_series(1, $1); END;
    CREATE DOMAIN small AS int CHECK (VALUE < 100);
    CREATE TABLE t (a int, b int, label varchar(9), doc jsonb, list int[], at timestamptz)
      PARTITION BY LIST (b);
    CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
    CREATE TABLE others PARTITION OF t DEFAULT;
    CREATE VIEW new_rows AS SELECT i a, nullif(i % 5, 4) b, 'x' || i % 3 AS label,
      jsonb_build_object('k', i % 4) doc, ARRAY[i, i % 3] list, '2020-01-01'::date + i AS at
      FROM generate_series(1, 20) i;
    INSERT INTO t TABLE new_rows; CREATE TABLE u (k) AS VALUES (1), (2), (NULL);
    SELECT gpugraph.track('t'), gpugraph.track('u')"""
CONDITIONS = [
    "b = n()",
    "n() = 1",
    "b <> ALL (ARRAY[n(), 3])",
    "b NOT IN (SELECT k FROM u WHERE k <> n())",
    "NOT b IN (SELECT k + n() FROM u)",
    "(a, b) IN (SELECT k, n() FROM u)",
    "b IN (SELECT n() UNION SELECT k FROM u WHERE k > n())",
    "b < ANY (SELECT k * n() FROM u)",
    "label IN (SELECT ('x' || n())::varchar)",
    "EXISTS (SELECT FROM u WHERE k = b + n())",
    "b = (WITH w AS (SELECT n() k) SELECT max(k) FROM w)",
    "(a, b) > (n() * 9, n())",
    "b IS DISTINCT FROM n()",
    "CASE n() WHEN 1 THEN a > 5 ELSE b > 1 END",
    "CASE WHEN n() = 9 THEN a / (n() - n()) > 0 ELSE b = n() END",
    "b = n()::small",
    "list[n()] > 1 AND list[1:n()] <> '{}'",
    "list::int8[] && ARRAY[n()]::int8[]",
    "(doc ->> 'k')::int = n()",
    'label COLLATE "C" > (\'x\' || n()) COLLATE "C"',
    "plus(a) > 9 AND plus(b => a, a => n()) < 15",
    "extract(day FROM at + n() * interval '1 day') > 9",
]
VIEWS = [f"SELECT a src, b dst FROM t WHERE {condition}" for condition in CONDITIONS] + [
    "SELECT n() src, a dst FROM t",
    "SELECT greatest(a, n() * 9) src, nullif(b, n()) dst FROM t",
    "SELECT a src, unnest(list) + n() dst FROM t",
    "SELECT a src, i dst FROM t, upto(n()) i",
    "SELECT a src, i dst FROM t, n() i",
    "SELECT a src, v dst FROM t, LATERAL (VALUES (b), (n())) x (v)",
    "SELECT a src, c dst FROM t LEFT JOIN (SELECT k, n() c FROM u) x ON k = b",
    "SELECT k src, a dst FROM (SELECT a, b + n() k FROM t) x FULL JOIN u USING (k)",
    "SELECT b src, sum(n()) FILTER (WHERE a > n()) dst FROM t GROUP BY b HAVING count(*) > n()",
    "SELECT coalesce(n(), -1) src, count(*) dst FROM t GROUP BY ROLLUP (n())",
    "SELECT 2 * (b + n()) src, count(*) dst FROM t GROUP BY b + n()",
    "SELECT b src, (SELECT sum(a) + n()) dst FROM t GROUP BY b",
    "SELECT DISTINCT b src, n() dst FROM t ORDER BY n(), b",
    "SELECT a src, b dst FROM t WHERE n() = 1 UNION ALL SELECT k, n() FROM u UNION ALL SELECT 7, n()",
    "SELECT a src, b dst FROM t WHERE n() = 1 UNION ALL SELECT k, k FROM u WHERE n() = 2",
    "SELECT a src, b dst FROM t EXCEPT SELECT n(), n()",
    "WITH w AS MATERIALIZED (SELECT n() k) SELECT a src, b dst FROM t WHERE b = (TABLE w)",
    """WITH RECURSIVE r (i) AS (SELECT n() UNION SELECT a + n() FROM r JOIN t ON a = i)
       SELECT i src, n() dst FROM r""",
]


@pytest.mark.parametrize("view", VIEWS)
def test_views(db, view):
    db.execute(f"{TABLES}; CREATE VIEW g AS {view}")
    differences = """SELECT count(*) FROM (
        SELECT FROM (SELECT src, dst, 1 FROM gpugraph.edges('g')
                     UNION ALL SELECT src, dst, -1 FROM g WHERE (src, dst) IS NOT NULL) rows (a, b, side)
        GROUP BY a, b HAVING sum(side) <> 0) different"""
    for step in [
        "SELECT",
        "SELECT",
        "UPDATE t SET b = b + 1 WHERE a < 7; DELETE FROM u WHERE k IS NULL",
        "SET app.n = 2",
        "BEGIN; INSERT INTO t TABLE new_rows; INSERT INTO u VALUES (3)",
        "COMMIT; SET app.n = 1",
        "BEGIN ISOLATION LEVEL SERIALIZABLE",
    ]:
        db.execute(step)
        assert db.value(differences) == 0, step


@pytest.mark.parametrize("view", VIEWS)
def test_views_stay_resident(db, view):
    db.execute(f"{TABLES}; CREATE VIEW g AS {view}")
    origin(db)
    # A setting beside grouping sets, and a function that returns a set, stay in the query.
    assert origin(db).is_resident == ("ROLLUP" not in view and "upto" not in view)
