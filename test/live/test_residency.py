"""Keeping copies, sharing them, freeing them, and what users see of that."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.checks import raises
from harness.cluster import Cluster, wait_until
from harness.freshness import assert_exact_and_private, assert_exact_and_resident, origin, track


def make_graph(db, name="g", edges=1000):
    db.execute(
        f"CREATE TABLE {name} AS SELECT i % 500 src, i % 499 dst FROM generate_series(1, {edges}) i"
    )


def resident(db):
    sql = "SELECT relation::text FROM gpugraph.resident WHERE pg_table_is_visible(relation)"
    return sorted(name for (name,) in db.rows(sql))


def builds_during(db, work):
    before = db.status("builds")
    work()
    return db.status("builds") - before


def test_a_copy_from_prewarm_to_evict(db, connect, device):
    make_graph(db)
    db.execute("SELECT gpugraph.track('g')")
    builds, hits, used = db.row("SELECT builds, hits, memory_used FROM gpugraph.status()")
    size = db.value("SELECT gpugraph.prewarm('g')")
    connect().execute("SELECT gpugraph.edges('g')")
    connect().execute("SELECT gpugraph.lookup('g', ARRAY[1])")
    assert db.row(
        """SELECT kind, device, rows, bytes, hits, now() - built_at < '1 minute', build_ms > 0
           FROM gpugraph.resident WHERE relation = 'g'::regclass"""
    ) == ("graph", device, 1000, size, 2, True, True)
    assert db.row("SELECT builds, hits FROM gpugraph.status()") == (builds + 1, hits + 2)
    wait_until(lambda: db.status("memory_used") == used + size)
    assert [db.value("SELECT gpugraph.evict('g')") for _ in range(2)] == [1, 0]
    assert db.status("memory_used") == used


@pytest.mark.parametrize(
    "columns, kind",
    [
        ("1 AS key", "map"),
        ("1 node, 2.5 AS value", "vector"),
        ("1 id, ARRAY[2] features", "features"),
    ],
)
def test_every_kind_of_input_can_stay(db, columns, kind):
    db.execute(f"CREATE MATERIALIZED VIEW r AS SELECT {columns}")
    assert db.value("SELECT gpugraph.prewarm('r')") > 0
    assert db.value("SELECT kind FROM gpugraph.resident WHERE relation = 'r'::regclass") == kind


def test_untrack_leaves_nothing(db):
    make_graph(db)
    track(db)
    db.execute("SELECT gpugraph.untrack('g'), gpugraph.untrack('g')")
    assert db.rows("SELECT FROM pg_trigger WHERE tgrelid = 'g'::regclass") == resident(db) == []
    assert_exact_and_private(db, "is not tracked")


def test_superseded_and_dropped_copies_are_freed(db):
    used = db.status("memory_used")
    make_graph(db)
    track(db)
    for _ in range(3):
        db.execute("UPDATE g SET dst = dst + 1")
        assert_exact_and_resident(db)
    assert resident(db) == ["g"]
    db.execute("DROP TABLE g")
    wait_until(lambda: db.status("memory_used") == used)


def test_a_dropped_database_takes_its_copies_along(cluster, db, device):
    used = db.status("memory_used")
    db.execute("CREATE DATABASE fleeting")
    script = "CREATE EXTENSION gpugraph; CREATE MATERIALIZED VIEW g AS SELECT 1 src, 2 dst;"
    cluster.psql(f"{script} SELECT gpugraph.prewarm('g')", "fleeting", device)
    assert db.status("memory_used") > used
    db.execute("DROP DATABASE fleeting")
    wait_until(lambda: db.status("memory_used") == used)


def test_many_callers_share_one_build(db, connect):
    make_graph(db, edges=500000)
    db.execute("SELECT gpugraph.track('g')")
    sessions, sql = [connect() for _ in range(8)], "SELECT sum(in_degree) FROM gpugraph.nodes('g')"

    def ask_together():
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(lambda session: session.value(sql), sessions)) == {500000}

    assert builds_during(db, ask_together) == 1


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT FROM generate_series(1, 50) i, gpugraph.subgraph('g', ARRAY[i])",
        "SELECT gpugraph.subgraph('g', ARRAY[i]) FROM generate_series(1, 50) i",
        "SELECT FROM gpugraph.sparse_mul('g', 'g'), gpugraph.lookup('g', ARRAY[1])",
        "SELECT degree(i) FROM generate_series(1, 50) i",
        """WITH w AS (INSERT INTO small SELECT e.src FROM generate_series(1, 50) i,
                      gpugraph.subgraph('g', ARRAY[i]) e) SELECT 1""",
        "ALTER TABLE small ALTER src TYPE bigint USING (gpugraph.lookup('g', ARRAY[src]))[1]",
    ],
)
def test_a_statement_reads_an_untracked_relation_once(db, connect, sql):
    make_graph(db)
    make_graph(db, "small", 50)
    db.execute(
        """CREATE FUNCTION degree(i int) RETURNS bigint STABLE LANGUAGE plpgsql AS
           $$BEGIN RETURN (SELECT out_degree FROM gpugraph.nodes('g') WHERE node = i); END$$"""
    )
    used = db.status("memory_used")
    assert builds_during(db, lambda: connect().execute(sql)) == 1
    wait_until(lambda: db.status("memory_used") == used)


def test_least_recently_used_copies_go_first_but_never_one_in_use(device):
    with Cluster() as cluster, cluster.session(device) as db:
        for name in "abc":
            db.execute(
                f"CREATE MATERIALIZED VIEW {name} AS SELECT generate_series(1, 500000) AS key"
            )
        size, _, _ = (db.value(f"SELECT gpugraph.prewarm('{name}')") for name in "abc")
        db.execute("SELECT gpugraph.lookup('a', ARRAY[1])")
        cluster.reload({"gpugraph.memory_limit": f"{size * 5 // 2 // 1024}kB"})
        wait_until(lambda: resident(db) == ["a", "c"])
        assert db.status("evictions") == 1

        with db.transaction():
            db.execute("DECLARE keys CURSOR FOR SELECT key FROM gpugraph.renumber('c')")
            assert db.rows("FETCH keys") == [(1,)]
            cluster.reload({"gpugraph.memory_limit": "1kB"})
            wait_until(lambda: resident(db) == [])
            assert db.rows("FETCH ABSOLUTE 500000 FROM keys") == [(500000,)]
        wait_until(lambda: db.status("memory_used") == 0)


def test_one_notice_suggests_tracking_a_large_relation(db):
    make_graph(db, edges=100000)
    make_graph(db, "small")
    notices = db.listen_to_notices()
    for _ in range(6):
        db.execute("SELECT FROM gpugraph.nodes('g'), gpugraph.lookup('small', '{}')")
    [notice] = notices
    db.execute(notice[notice.index("SELECT") :].rstrip("."))
    said = origin(db)
    assert said.way != "copy" and said.is_resident


def test_a_long_read_shows_its_progress_to_those_who_may_see_it(db, connect, role):
    db.execute(
        """CREATE VIEW m AS SELECT i AS key FROM generate_series(1, 600000) i
           WHERE i < 600000 OR pg_advisory_xact_lock_shared(5)::text = '';
           SELECT pg_advisory_lock(5)"""
    )
    reader = connect()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(reader.value, "SELECT count(*) FROM gpugraph.renumber('m')")
        sql = "SELECT pid, relation::text FROM gpugraph.progress WHERE rows_read > 300000"
        seen = wait_until(lambda: db.rows(sql))
        hidden = connect(role).rows(sql)
        db.execute("SELECT pg_advisory_unlock(5)")
    assert (seen, hidden, call.result()) == ([(reader.info.backend_pid, "m")], [], 600000)


def test_writers_need_no_privilege_no_engine_and_no_turn():
    with Cluster() as cluster, cluster.session("cpu") as db:
        make_graph(db)
        db.execute(
            """SELECT gpugraph.track('g'); CREATE ROLE writer LOGIN; GRANT INSERT ON g TO writer;
               REVOKE USAGE ON SCHEMA gpugraph FROM PUBLIC"""
        )
        writers = [cluster.connect(user="writer") for _ in range(2)]
        for writer in writers:
            writer.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SET lock_timeout = '1s'")
            writer.execute("INSERT INTO g VALUES (-1, -1)")
        for writer in writers:
            writer.execute("COMMIT")
        assert db.rows("SELECT FROM pg_stat_activity WHERE backend_type ~ 'supervisor'") == []
        assert_exact_and_resident(db)


def test_only_the_owner_controls_a_relation(db, connect, role):
    make_graph(db)
    db.execute(f"GRANT ALL ON g TO {role}")
    user = connect(role)
    user.execute("CREATE VIEW own AS TABLE g")
    for call in ("track('g')", "untrack('g')", "evict('g')", "track('own')"):
        with raises("42501", "must be owner"):
            user.execute(f"SELECT gpugraph.{call}")
    track(db)
    track(user, "own")
    with raises("42501", "must be owner"):
        user.execute("SELECT gpugraph.untrack('own')")


def test_the_log_outlasts_a_cancelled_reindex_and_another_access_method(device):
    with Cluster() as cluster, cluster.connect(device) as db, cluster.connect(device) as writer:
        db.execute(
            """CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
               SET LOCAL default_table_access_method = other; CREATE EXTENSION gpugraph"""
        )
        method = "SELECT amname FROM pg_am a, pg_class WHERE a.oid = relam AND relname = 'writes'"
        assert db.value(method) == "heap"
        make_graph(db)
        track(db)
        db.execute("SET lock_timeout = '300ms'")
        writer.execute("BEGIN; INSERT INTO g VALUES (1, 1); PREPARE TRANSACTION 'held'")
        with raises("55P03"):
            db.execute("REINDEX TABLE CONCURRENTLY gpugraph.writes")
        writer.execute("COMMIT PREPARED 'held'")
        db.execute("RESET lock_timeout")
        db.execute("REINDEX SCHEMA CONCURRENTLY gpugraph")
        for _ in range(2):
            assert_exact_and_resident(db)
            db.execute("INSERT INTO g VALUES (2, 2)")


def test_a_view_that_has_come_to_name_itself_leaves_the_list_readable(db):
    db.execute(
        """CREATE MATERIALIZED VIEW t AS SELECT 1 src, 2 dst; CREATE VIEW a AS TABLE t;
           CREATE VIEW b AS TABLE a"""
    )
    db.execute("SELECT gpugraph.prewarm('a'), gpugraph.prewarm('t')")
    db.execute("CREATE OR REPLACE VIEW a AS TABLE b")
    assert resident(db) == ["t"]
    with raises("42P17"):
        db.execute("SELECT * FROM gpugraph.edges('a')")
