"""Tables as users have them, through both ways in."""

import pytest

from harness.checks import raises
from harness.freshness import origin

ROWS = "SELECT i % 97 AS a, i * 7 % 89 AS b, i % 5 AS w, i FROM generate_series(1, 20000) i"
PAGES, PLAN = "pages", "plan"

# Each makes g from ROWS, and says how it should be read.
LAYOUTS = {
    "bigint": (f"CREATE TABLE g AS SELECT a::int8 src, b::int8 dst FROM ({ROWS}) r", PAGES),
    "narrow": (
        f"CREATE TABLE g AS SELECT w::real weight, b::int2 dst, i id, a src FROM ({ROWS}) r",
        PAGES,
    ),
    "letter case": (
        f'CREATE TABLE g AS SELECT a "Source", b "TARGET", w "Weight", i "ID" FROM ({ROWS}) r',
        PAGES,
    ),
    "lower case wins": (
        f'CREATE TABLE g AS SELECT 0 "SRC", 1 "Src", a src, b dst, 2 source FROM ({ROWS}) r',
        PAGES,
    ),
    "nulls and text": (
        f"""CREATE TABLE g AS SELECT nullif(repeat('x', a * 2), '') note, nullif(a, 3) src,
              i::text id, nullif(b, 4) dst, nullif(w, 2) weight FROM ({ROWS}) r""",
        PAGES,
    ),
    "nulls after the columns": (
        f"CREATE TABLE g AS SELECT a src, b dst, nullif(w, 1) other FROM ({ROWS}) r",
        PAGES,
    ),
    "late nulls": (
        """CREATE TABLE g AS SELECT nullif(i, 150000) % 1000 src, i % 7 dst
           FROM generate_series(1, 300000) i""",
        PAGES,
    ),
    "altered": (
        f"""CREATE TABLE g AS SELECT i gone, a src, b dst FROM ({ROWS}) r;
            ALTER TABLE g DROP gone, ADD weight float8 DEFAULT 2.5, ADD id int;
            UPDATE g SET weight = 1, id = 4 WHERE src < 20; DELETE FROM g WHERE dst < 9""",
        PAGES,
    ),
    "domains": (
        f"""CREATE DOMAIN one AS int; CREATE DOMAIN two AS one; CREATE DOMAIN big AS bigint;
            CREATE TABLE g AS SELECT a::two src, b::big dst, w::one weight FROM ({ROWS}) r""",
        PAGES,
    ),
    "partitions": (
        f"""CREATE TABLE g (src int, dst int8, weight real) PARTITION BY RANGE (src);
            CREATE TABLE low (weight real, x text, dst int8, src int); ALTER TABLE low DROP x;
            ALTER TABLE g ATTACH PARTITION low FOR VALUES FROM (0) TO (30);
            CREATE TABLE rest PARTITION OF g DEFAULT PARTITION BY HASH (dst);
            CREATE TABLE r0 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
            CREATE TABLE r1 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
            INSERT INTO g SELECT a, b, w FROM ({ROWS}) r""",
        PAGES,
    ),
    "inheritance": (
        f"""CREATE TABLE g AS SELECT a src, b dst FROM ({ROWS}) r;
            CREATE TABLE child AS SELECT i, b dst, w src FROM ({ROWS}) r;
            ALTER TABLE child INHERIT g""",
        PAGES,
    ),
    "renaming view": (
        f"""CREATE TABLE t AS {ROWS}; CREATE INDEX ON t (a, b); SET enable_seqscan = off;
            CREATE VIEW g AS SELECT b src, a::int8 dst FROM t""",
        PAGES,
    ),
    "union": (
        f"""CREATE TABLE t AS {ROWS};
            CREATE VIEW g AS SELECT a src, b dst FROM t UNION ALL SELECT b, a FROM t""",
        PAGES,
    ),
    "temporary": (f"CREATE TEMP TABLE g AS SELECT a src, b dst FROM ({ROWS}) r", PAGES),
    "materialized": (f"CREATE MATERIALIZED VIEW g AS SELECT a src, b dst FROM ({ROWS}) r", PAGES),
    "numeric": (f"CREATE TABLE g AS SELECT a src, b dst, w / 4.0 weight FROM ({ROWS}) r", PAGES),
    "filter": (
        f"""CREATE TABLE t AS {ROWS};
            CREATE VIEW g AS SELECT nullif(a, 5) src, b dst FROM t WHERE w > 2 OR i % 3 = 0""",
        PAGES,
    ),
    "comparisons": (
        f"""CREATE TABLE t AS SELECT a::int2, nullif(b, 7) b, nullif(w, 4)::real w FROM ({ROWS}) r;
            CREATE VIEW g AS SELECT a src, b dst FROM t WHERE w > 1.5 AND a <> b AND 80 > b""",
        PAGES,
    ),
    "barrier": (
        f"""CREATE TABLE t AS {ROWS};
            CREATE VIEW safe WITH (security_barrier) AS SELECT a, b, w FROM t WHERE w + 0 + 0 <> 0;
            CREATE VIEW g AS SELECT a src, b dst FROM safe WHERE 4 / w > 1""",
        PAGES,
    ),
    "selective index": (
        f"""CREATE TABLE t AS {ROWS}; CREATE INDEX ON t (i); ANALYZE t;
            CREATE VIEW g AS SELECT a src, b dst FROM t WHERE i < 30""",
        PLAN,
    ),
    "narrowing cast": (
        f"""CREATE TABLE t AS SELECT a, b, w / 3::float8 w FROM ({ROWS}) r;
            CREATE VIEW g AS SELECT a src, b dst, w::real weight FROM t""",
        PAGES,
    ),
    "grouping": (
        f"""CREATE TABLE t AS {ROWS};
            CREATE VIEW g AS SELECT a src, w dst, count(*) weight FROM t GROUP BY 1, 2""",
        PLAN,
    ),
    "view over a call": (
        f"""CREATE TABLE t AS SELECT a src, b dst FROM ({ROWS}) r;
            CREATE VIEW g AS SELECT e.* FROM generate_series(1, 3) i,
              gpugraph.subgraph('t', ARRAY(SELECT generate_series(i, 40))) e""",
        PLAN,
    ),
}


def use_workers(db, count):
    db.execute(
        f"""SET max_parallel_workers_per_gather = {count}; SET min_parallel_table_scan_size = 0;
            SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0"""
    )


def assert_reads_as_sql_does(db):
    plain = """SELECT src, dst, weight, id FROM reference.graph_rows('g')
               WHERE (src, dst) IS NOT NULL ORDER BY src, dst, id, weight"""
    assert db.value(f"SELECT ARRAY(SELECT (x.*)::text FROM ({plain}) x)::text") == db.value(
        "SELECT ARRAY(SELECT (src, dst, weight, id)::text FROM gpugraph.edges('g'))::text"
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(db, reference_schema, layout):
    setup, way_in = LAYOUTS[layout]
    db.execute(setup)
    for workers in (3, 0):
        use_workers(db, workers)
        assert origin(db).way == way_in
        assert_reads_as_sql_does(db)
        db.execute("SELECT gpugraph.evict('g')")


def test_workers_see_the_callers_uncommitted_rows(db, reference_schema):
    db.execute(LAYOUTS["bigint"][0])
    use_workers(db, 3)
    with db.transaction():
        db.execute("DELETE FROM g WHERE src < 50; INSERT INTO g VALUES (-1, -2)")
        assert origin(db).workers == 3
        assert_reads_as_sql_does(db)


def test_without_a_free_worker_the_read_is_serial(db, reference_schema):
    db.execute(LAYOUTS["bigint"][0])
    use_workers(db, 3)
    db.execute("SET max_parallel_workers = 0")
    assert origin(db).workers == 0
    assert_reads_as_sql_does(db)


def test_a_plan_is_read_in_parallel(db):
    db.execute(
        """CREATE TABLE t AS SELECT generate_series(1, 300000) i;
           CREATE FUNCTION pid() RETURNS int PARALLEL SAFE LANGUAGE internal AS 'pg_backend_pid';
           CREATE VIEW m AS SELECT pid() AS key FROM t;
           SET parallel_leader_participation = off"""
    )
    use_workers(db, 2)
    counts = dict(db.rows("SELECT * FROM gpugraph.count_keys('m')"))
    assert sum(counts.values()) == 300000
    assert db.info.backend_pid not in counts


def test_an_unpopulated_materialized_view_is_an_error_even_when_resident(db):
    db.execute("CREATE MATERIALIZED VIEW g AS SELECT 1 src, 2 dst")
    assert db.value("SELECT gpugraph.prewarm('g')") > 0
    db.execute("REFRESH MATERIALIZED VIEW g WITH NO DATA")
    with raises("55000", "not been populated"):
        db.execute("SELECT * FROM gpugraph.edges('g')")


def test_a_view_that_reads_itself_is_refused(db):
    db.execute(
        """CREATE VIEW g AS SELECT 1::int8 src, 1::int8 dst;
           CREATE OR REPLACE VIEW g AS SELECT src, dst FROM gpugraph.edges('g')"""
    )
    with raises("54000", "reads itself"):
        db.execute("TABLE g")
