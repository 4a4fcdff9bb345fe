"""Thousands of small copies cost only their memory, and a large write costs a small copy little."""

from harness.cluster import Cluster
from harness.freshness import HIT, assert_reads_again, origin, track

# The device cannot test this condition, so each value has a copy of its own.
PER_VALUE = """
    CREATE TABLE t AS SELECT i src, i + 1 dst FROM generate_series(1, 20) i;
    CREATE VIEW g AS SELECT src, dst + current_setting('app.value')::int AS dst FROM t;
    SELECT gpugraph.track('t')"""
EACH_VALUE = """DO $$BEGIN FOR i IN 1..5000 LOOP
                  PERFORM set_config('app.value', i::text, false); PERFORM gpugraph.lookup('g', '{1}'); COMMIT;
                END LOOP; END$$"""


def test_only_memory_evicts():
    """Both engines keep their copies with the same code, and the CPU's builds small ones sooner."""
    with Cluster() as cluster, cluster.session("cpu") as db:
        db.execute(
            f"{PER_VALUE}; CREATE TABLE large AS SELECT 1 src, generate_series(1, 99999) dst"
        )
        track(db, "large")
        for _ in range(2):
            db.execute(EACH_VALUE)
        assert db.value("SELECT count(*) FROM gpugraph.resident") == 5001
        assert origin(db, "large") == origin(db) == HIT

        # Reads free the copies of a dropped relation, though each looks at only a few.
        db.execute("CREATE TEMP TABLE other AS SELECT 1 AS key; DROP VIEW g")
        for _ in range(2):
            db.execute("SELECT gpugraph.lookup('other', '{1}')")
        assert db.value("SELECT gpugraph.evict('large')") == 1
        assert db.rows("TABLE gpugraph.resident") == [] and db.status("evictions") == 0


def test_a_large_entry_is_refused_before_it_is_loaded(db):
    db.execute(
        "CREATE TABLE t AS SELECT 1 src, 2 dst; CREATE VIEW g AS SELECT * FROM t WHERE src = 1"
    )
    track(db)
    db.execute("INSERT INTO t SELECT 2, generate_series(1, 300000)")
    fetched = "SELECT pg_stat_get_xact_tuples_fetched('gpugraph.writes_relation'::regclass)"
    with db.transaction():
        before = db.value(fetched)
        assert_reads_again(db, "reading costs less")
        assert 0 < db.value(fetched) - before < 10
