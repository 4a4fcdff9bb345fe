"""The logs stay small and private, and neither they nor tracking hold anyone up."""

import pytest

from harness.checks import raises
from harness.cluster import Cluster, wait_until
from harness.freshness import (
    HIT,
    assert_exact_and_resident,
    assert_merges,
    assert_reads_again,
    is_exact,
    origin,
    track,
)

GRAPH = "CREATE TABLE g AS SELECT i src, i + 1 dst FROM generate_series(1, 20) i"
COMMITS = (
    """DO $$BEGIN FOR i IN 1..{} LOOP INSERT INTO g VALUES (i % 9, 1); COMMIT; END LOOP; END$$"""
)
ENTRIES = "SELECT count(*) FROM gpugraph.writes WHERE relation = 'g'::regclass AND part >= 0"


def test_rows_are_trimmed_in_time_and_no_version_changes(device):
    with Cluster({"gpugraph.log_retention": "1s"}) as cluster, cluster.session(device) as db:
        db.execute(f"{GRAPH}; CREATE VIEW behind AS TABLE g")
        track(db)
        track(db, "behind")
        db.execute(COMMITS.format(5))
        assert_merges(db, 5)
        wait_until(lambda: db.value(ENTRIES) == 0)
        assert origin(db) == HIT
        assert_reads_again(db, "does not have all the writes", "behind")
        db.execute("DROP VIEW behind; DELETE FROM g; DROP TABLE g")
        wait_until(lambda: db.value("SELECT count(*) FROM gpugraph.writes") == 0)
        wait_until(
            lambda: not db.rows("SELECT FROM pg_stat_activity WHERE backend_type ~ 'compactor'")
        )


def test_a_log_that_outgrows_its_bound_is_trimmed_early(device):
    with Cluster({"gpugraph.log_limit": "64kB"}) as cluster, cluster.session(device) as db:
        db.execute(GRAPH)
        track(db)
        for _ in range(20):
            db.execute("INSERT INTO g SELECT 1, generate_series(1, 5000)")
        # Of the bulk writes alone. The log keeps its last second, however many commits that has.
        size = "SELECT coalesce(sum(n), 0) FROM gpugraph.writes, pg_column_size(payload) n WHERE n > 999"
        assert db.value(size) > 0

        def has_shrunk():
            db.execute(COMMITS.format(300))
            return db.value(size) < 8 * 65536

        wait_until(has_shrunk)


def test_a_summary_spares_readers_the_commits_under_a_long_transaction(db, connect):
    db.execute(GRAPH)
    track(db)
    late = connect()
    late.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO g VALUES (40, 41)")
    db.execute(COMMITS.format(2000))

    def visits_few_entries():
        db.execute("SELECT pg_current_xact_id()")
        fetched = "SELECT pg_stat_get_xact_tuples_returned('gpugraph.writes_relation'::regclass)"
        with db.transaction():
            before = db.value(fetched)
            assert origin(db).way == "copy"
            return 0 < db.value(fetched) - before < 200

    wait_until(visits_few_entries)
    assert is_exact(late)
    late.execute("COMMIT")
    assert_merges(db, 1)


def test_the_token_log_of_the_first_release_is_compacted(db, connect):
    db.execute(GRAPH)
    for row, events in ("new", "INSERT OR UPDATE"), ("old", "DELETE"):
        db.execute(
            f"""CREATE TRIGGER {row}_rows AFTER {events} ON g FOR EACH ROW
                  WHEN (gpugraph.note_change({row}.tableoid)) EXECUTE FUNCTION gpugraph.tracking_trigger();
                ALTER TABLE g ENABLE ALWAYS TRIGGER {row}_rows"""
        )
    assert_exact_and_resident(db)
    db.execute(COMMITS.format(200))
    assert_reads_again(db, "run gpugraph.track again")

    def is_compacted():
        db.execute("SELECT pg_current_xact_id()")
        assert origin(db) == HIT
        return (
            db.value("SELECT count(*) FROM gpugraph.changes WHERE relation = 'g'::regclass") < 130
        )

    wait_until(is_compacted)
    track(db)
    db.execute("DELETE FROM g WHERE src = 20")
    assert_merges(db, 1)
    assert db.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'g'::regclass") == 2


def test_without_a_worker_slot_the_server_log_says_so():
    with Cluster({"max_worker_processes": 0}) as cluster, cluster.session("cpu") as db:
        notices = db.listen_to_notices()
        db.execute(f"{GRAPH}; SELECT gpugraph.track('g')")
        db.execute(COMMITS.format(3))
        assert cluster.log.read_text().count("no background worker slot is free") == 1
        assert notices == []


def test_logged_rows_are_not_readable_or_decoded(db, connect, role):
    db.execute("CREATE TABLE m (key text); SELECT gpugraph.track('m')")
    db.execute(f"GRANT pg_read_all_data TO {role}")
    db.execute("SELECT pg_create_logical_replication_slot('peek', 'test_decoding', true)")
    db.execute("INSERT INTO m SELECT 'secret' || i FROM generate_series(1, 2000) i")
    db.execute("ANALYZE gpugraph.writes")
    user = connect(role)
    assert (
        user.value(
            "SELECT sum(pg_column_size(payload)) FROM gpugraph.writes WHERE relation = 'm'::regclass"
        )
        > 20000
    )
    assert user.rows("SELECT DISTINCT payload::text FROM gpugraph.writes") == [("",)]
    with raises("42846"):
        user.execute("SELECT payload::bytea FROM gpugraph.writes")
    assert db.row(
        "SELECT most_common_vals, histogram_bounds FROM pg_stats WHERE attname = 'payload' AND schemaname = 'gpugraph'"
    ) == (None, None)
    assert (
        db.value("SELECT reltoastrelid FROM pg_class WHERE oid = 'gpugraph.writes'::regclass") == 0
    )
    decoded = (
        "SELECT count(*) FROM pg_logical_slot_peek_changes('peek', NULL, NULL) WHERE data LIKE %s"
    )
    assert db.value(decoded, "%.m: INSERT%") == 2000 and db.value(decoded, "%writes: INSERT%") == 0


def test_only_the_columns_that_an_input_could_use_are_logged(db):
    db.execute(
        """CREATE TABLE t (a int, b int, document text); CREATE VIEW g AS SELECT a src, b dst FROM t;
           CREATE VIEW report AS TABLE t; SELECT gpugraph.track('g')"""
    )
    db.execute("INSERT INTO t VALUES (1, 2, repeat('x', 5000))")
    assert (
        db.value(
            "SELECT sum(pg_column_size(payload)) FROM gpugraph.writes WHERE relation = 't'::regclass"
        )
        < 100
    )


@pytest.mark.parametrize(
    "command",
    [
        "REFRESH MATERIALIZED VIEW gpugraph.changes; REFRESH MATERIALIZED VIEW gpugraph.writes",
        "REINDEX SCHEMA gpugraph",
        "VACUUM FULL gpugraph.changes, gpugraph.writes",
    ],
)
def test_an_open_writer_holds_up_no_maintenance(db, connect, command):
    db.execute(GRAPH)
    track(db)
    writer = connect()
    writer.execute("BEGIN; INSERT INTO g VALUES (40, 41)")
    db.execute("SET lock_timeout = '5s'")
    db.execute(command)
    assert_exact_and_resident(db)
    writer.execute("COMMIT")
    assert_merges(db, 1)


def test_an_untracked_read_does_not_wait_for_the_logs(db, connect):
    db.execute(f"{GRAPH}; SET lock_timeout = '1s'")
    keeper = connect()
    with keeper.transaction(force_rollback=True):
        keeper.execute(
            "REFRESH MATERIALIZED VIEW gpugraph.changes; REFRESH MATERIALIZED VIEW gpugraph.writes"
        )
        assert is_exact(db)


@pytest.mark.parametrize(
    "addition",
    [
        "CREATE TABLE part PARTITION OF g DEFAULT",
        "CREATE TABLE part (LIKE g); ALTER TABLE g ATTACH PARTITION part DEFAULT",
        "CREATE TABLE middle PARTITION OF g DEFAULT PARTITION BY LIST (dst); CREATE TABLE part PARTITION OF middle DEFAULT",
        """CREATE TABLE middle (LIKE g) PARTITION BY LIST (dst); CREATE TABLE "A part" PARTITION OF middle DEFAULT;
           ALTER TABLE g ATTACH PARTITION middle DEFAULT""",
        """BEGIN; CREATE TABLE middle (LIKE g) PARTITION BY LIST (dst);
           CREATE TABLE part PARTITION OF middle DEFAULT; COMMIT AND CHAIN;
           SAVEPOINT s; ALTER TABLE g ATTACH PARTITION middle DEFAULT; COMMIT""",
    ],
)
def test_a_new_partition_is_tracked(connect, role, addition):
    owner = connect(role)
    owner.execute(
        "CREATE TABLE g (src int, dst int) PARTITION BY LIST (src); SELECT gpugraph.track('g')"
    )
    owner.execute(addition)
    assert_exact_and_resident(owner)
    owner.execute("INSERT INTO g VALUES (1, 2)")
    assert_merges(owner, 1)
    owner.execute(
        "SELECT gpugraph.untrack('g'); CREATE TABLE later PARTITION OF g FOR VALUES IN (9)"
    )
    assert owner.rows("SELECT FROM pg_trigger, pg_partition_tree('g') WHERE tgrelid = relid") == []


def test_a_hardened_database(device):
    """With the grants that docs/operations.md says must stay."""
    with Cluster() as cluster, cluster.session(device) as db:
        db.execute(
            f"""{GRAPH}; CREATE ROLE app LOGIN; CREATE VIEW v AS SELECT DISTINCT * FROM g WHERE src > 1;
                GRANT ALL ON g, v TO app; SELECT gpugraph.track('g');
                REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA gpugraph, gpugraph_uuid, gpugraph_text FROM PUBLIC;
                GRANT EXECUTE ON FUNCTION gpugraph.note_row, gpugraph.note_change TO PUBLIC;
                GRANT EXECUTE ON FUNCTION gpugraph.nodes, gpugraph.use_gpu TO app"""
        )
        with cluster.connect(device, user="app") as app:
            app.execute("INSERT INTO g VALUES (40, 41)")
            assert app.value("SELECT count(*) FROM gpugraph.nodes('v')") == 22
            with raises("42501"):
                app.execute("SELECT gpugraph.edges('v')")


def test_a_loop_over_many_tables_takes_no_more_memory_as_it_goes(db):
    for i in range(140):
        db.execute(f"CREATE MATERIALIZED VIEW t{i} AS SELECT 1 src, 2 dst")
    loop = "DO $$BEGIN FOR i IN 1..700 LOOP PERFORM gpugraph.lookup(('t' || i % 140)::regclass, '{1}'); END LOOP; END$$"
    used = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts"
    with db.transaction():
        sizes = [db.execute(loop) and db.value(used) for _ in range(3)]
    assert sizes[2] - sizes[1] < 500000
