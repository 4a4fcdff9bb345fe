"""The log stays small and private, and neither it nor tracking holds anyone up."""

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


def test_any_number_of_databases_share_two_worker_slots(device):
    settings = {"max_worker_processes": 4, "gpugraph.log_retention": "2s"}
    workers = "SELECT backend_type FROM pg_stat_activity WHERE backend_type ~ 'gpugraph'"
    with Cluster(settings) as cluster, cluster.connect(device) as admin:
        sessions = []
        for i in range(6):
            admin.execute(f"CREATE DATABASE d{i}")
            sessions.append(cluster.connect(device, f"d{i}"))
            sessions[-1].execute(f"CREATE EXTENSION gpugraph; {GRAPH}; SELECT gpugraph.track('g')")
        for db in sessions:
            db.execute("INSERT INTO g VALUES (1, 1)")
        assert is_exact(db)
        wait_until(lambda: ("gpugraph compactor launcher",) in admin.rows(workers))
        # A database with a request that is yet to be served can still be dropped.
        sessions.pop(0).close()
        admin.execute("DROP DATABASE d0")
        wait_until(lambda: all(db.value(ENTRIES) == 0 for db in sessions))
        wait_until(lambda: admin.rows(workers) == [("gpugraph supervisor",)])
        assert "no background worker slot" not in cluster.log.read_text()


def test_a_log_under_maintenance_holds_up_no_other_database(device):
    with Cluster({"gpugraph.log_retention": "1s"}) as cluster, cluster.session(device) as db:
        db.execute("CREATE DATABASE other")
        other = cluster.connect(device, "other")
        other.execute("CREATE EXTENSION gpugraph")
        for session in db, other:
            session.execute(f"{GRAPH}; SELECT gpugraph.track('g')")
        db.execute("INSERT INTO g VALUES (1, 1)")
        with db.transaction():
            db.execute("COMMENT ON MATERIALIZED VIEW gpugraph.writes IS 'locked'")
            for _ in range(2):
                other.execute("INSERT INTO g VALUES (1, 1)")
                wait_until(lambda: other.value(ENTRIES) == 0)
            assert db.value(ENTRIES) == 1
        wait_until(lambda: db.value(ENTRIES) == 0)


@pytest.mark.parametrize("plugin", ["test_decoding", "wal2json"])
def test_trimming_is_not_decoded(plugin):
    with Cluster({"wal_level": "logical", "gpugraph.log_retention": "1s"}) as cluster:
        if not (cluster.path("pkglibdir") / f"{plugin}.so").exists():
            pytest.skip(f"needs the optional peer {plugin}")
        db = cluster.session("cpu")
        db.execute(f"{GRAPH}; SELECT gpugraph.track('g')")
        # Recent servers load only the plugins that this setting lists.
        db.execute(
            "SELECT set_config(name, %s, false) FROM pg_settings WHERE name = 'output_plugin_libraries'",
            (plugin,),
        )
        db.execute("SELECT pg_create_logical_replication_slot('peek', %s)", (plugin,))
        db.execute(COMMITS.format(3))
        wait_until(lambda: db.value(ENTRIES) == 0)
        db.execute(COMMITS.format(1))
        notices = db.listen_to_notices()
        decoded = str(db.rows("SELECT data FROM pg_logical_slot_peek_changes('peek', NULL, NULL)"))
        assert decoded.lower().count("insert") == 4
        assert "writes" not in decoded and "delete" not in decoded.lower() and notices == []
        assert db.rows("SELECT FROM pg_class WHERE relrewrite <> 0") == []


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


@pytest.mark.parametrize(
    "command",
    [
        "REFRESH MATERIALIZED VIEW gpugraph.writes",
        "REINDEX SCHEMA gpugraph",
        "VACUUM FULL gpugraph.writes",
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
        keeper.execute("REFRESH MATERIALIZED VIEW gpugraph.writes")
        assert is_exact(db)


def test_a_hardened_database(device):
    """With the grants that docs/operations.md says must stay."""
    with Cluster() as cluster, cluster.session(device) as db:
        db.execute(
            f"""{GRAPH}; CREATE ROLE app LOGIN; CREATE VIEW v AS SELECT DISTINCT * FROM g WHERE src > 1;
                GRANT ALL ON g, v TO app; SELECT gpugraph.track('g');
                REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA gpugraph, gpugraph_uuid, gpugraph_text FROM PUBLIC;
                GRANT EXECUTE ON FUNCTION gpugraph.note_row TO PUBLIC;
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
