"""A resident copy is never stale: each way to change what a SELECT would return."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.checks import raises
from harness.freshness import (
    HIT,
    Origin,
    assert_exact_and_private,
    assert_exact_and_resident,
    assert_merges,
    is_exact,
    origin,
    track,
)
from harness.processes import wait_until_blocked

FILL = "INSERT INTO g (src, dst) SELECT i, i + 1 FROM generate_series(1, 20) i"
PLAIN = f"CREATE TABLE g (src int PRIMARY KEY, dst int, other int DEFAULT 7); {FILL}"
PARTITIONED = f"""
    CREATE TABLE g (src int PRIMARY KEY, dst int, other int DEFAULT 7) PARTITION BY RANGE (src);
    CREATE TABLE low PARTITION OF g FOR VALUES FROM (MINVALUE) TO (10);
    CREATE TABLE high PARTITION OF g FOR VALUES FROM (10) TO (1000); {FILL}"""
SWAP_COLUMNS = "ALTER TABLE {0} RENAME dst TO x; ALTER TABLE {0} RENAME other TO dst; ALTER TABLE {0} RENAME x TO other"

CHANGES = {
    "insert": "INSERT INTO g VALUES (99, 1)",
    "update": "UPDATE g SET dst = 0 WHERE src = 3",
    "move": "UPDATE g SET src = 500 WHERE src = 3",
    "delete": "DELETE FROM g WHERE src = 15",
    "upsert": "INSERT INTO g VALUES (3, 0) ON CONFLICT (src) DO UPDATE SET dst = 0",
    "copy": "COPY g (src, dst) FROM PROGRAM 'echo 77,1' (FORMAT csv)",
    "merge update": "MERGE INTO g USING (VALUES (3)) v (k) ON src = k WHEN MATCHED THEN UPDATE SET src = 600",
    "merge delete": "MERGE INTO g USING (VALUES (3)) v (k) ON src = k WHEN MATCHED THEN DELETE",
    "merge insert": "MERGE INTO g USING (VALUES (0)) v (k) ON src = k WHEN NOT MATCHED THEN INSERT VALUES (0, 0)",
    "truncate": "TRUNCATE g",
    "truncate and reload": "TRUNCATE g; INSERT INTO g VALUES (1, 1)",
    "with": "WITH gone AS (DELETE FROM g WHERE src = 3 RETURNING 1) SELECT FROM gone",
    "through a view": "CREATE VIEW v AS TABLE g; UPDATE v SET dst = 0",
    "replica role": "SET LOCAL session_replication_role = replica; UPDATE g SET dst = 0",
    "rewrite": "ALTER TABLE g ALTER dst TYPE bigint USING dst * 2",
    "swapped columns": SWAP_COLUMNS.format("g"),
    "replaced column": "ALTER TABLE g DROP dst, ADD dst int DEFAULT 5",
    "after a rollback": """SAVEPOINT s; INSERT INTO g VALUES (98, 1); ROLLBACK TO s;
                           INSERT INTO g VALUES (99, 1)""",
    "released into a rollback": """SAVEPOINT a; SAVEPOINT b; DELETE FROM g; RELEASE b;
                                   ROLLBACK TO a; INSERT INTO g VALUES (99, 1)""",
}


def assert_change_is_seen(db, connect, change):
    other = connect()
    before = db.rows("SELECT * FROM gpugraph.edges('g')")
    with other.transaction():
        other.execute(change)
        assert is_exact(other)
    assert db.rows("SELECT * FROM gpugraph.edges('g')") != before
    assert_exact_and_resident(db)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("table", [PLAIN, PARTITIONED], ids=["plain", "partitioned"])
def test_changes(db, connect, table, change):
    db.execute(table)
    track(db)
    assert_change_is_seen(db, connect, CHANGES[change])


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO high VALUES (99, 1)",
        "TRUNCATE low",
        "DROP TABLE low",
        "ALTER TABLE g DETACH PARTITION low",
        """ALTER TABLE g DETACH PARTITION low; UPDATE low SET dst = 0;
           ALTER TABLE g ATTACH PARTITION low FOR VALUES FROM (MINVALUE) TO (10)""",
        "CREATE TABLE top PARTITION OF g DEFAULT; INSERT INTO top VALUES (5000, 1)",
        """CREATE TABLE top (LIKE g); INSERT INTO top VALUES (5000, 1);
           SELECT gpugraph.track('top'); ALTER TABLE g ATTACH PARTITION top DEFAULT""",
    ],
)
def test_changes_to_partitions(db, connect, change):
    db.execute(PARTITIONED)
    track(db)
    assert_change_is_seen(db, connect, change)


@pytest.mark.parametrize(
    "use", ["INSERT INTO top VALUES (5000, 1)", "DECLARE c CURSOR FOR TABLE top"]
)
def test_a_table_that_is_in_use_can_still_be_attached(db, use):
    db.execute(
        f"""{PARTITIONED}; CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1);
            CREATE TABLE top (LIKE g INCLUDING ALL, FOREIGN KEY (dst) REFERENCES users INITIALLY DEFERRED)"""
    )
    track(db)
    notices = db.listen_to_notices()
    db.execute(f"BEGIN; {use}; ALTER TABLE g ATTACH PARTITION top DEFAULT; COMMIT")
    assert notices == []
    assert_exact_and_resident(db)
    db.execute("INSERT INTO top VALUES (5001, 1)")
    assert_merges(db, 1)


def test_a_tracked_partition_sees_writes_through_its_parent(db):
    db.execute(PARTITIONED)
    track(db, "low")
    db.execute("UPDATE g SET src = src + 100 WHERE src = 3")
    assert_exact_and_resident(db, "low")
    assert_exact_and_private(db, '"high" is not tracked')


def test_inheritance(db, connect):
    db.execute(f"{PLAIN}; CREATE TABLE child () INHERITS (g); INSERT INTO child VALUES (50, 51)")
    track(db)
    swap = SWAP_COLUMNS.format("child")
    assert_change_is_seen(
        db, connect, f"ALTER TABLE child NO INHERIT g; {swap}; ALTER TABLE child INHERIT g"
    )
    db.execute("CREATE TABLE late () INHERITS (g); INSERT INTO late VALUES (60, 61)")
    assert_exact_and_resident(db)
    db.execute("SELECT gpugraph.untrack('late'); INSERT INTO late VALUES (61, 62)")
    assert_exact_and_private(db, '"late" is not tracked')
    track(db)


@pytest.mark.parametrize(
    "change",
    ["DELETE FROM users WHERE id = 3", "UPDATE users SET id = -id", "TRUNCATE users CASCADE"],
)
def test_cascades(db, connect, change):
    db.execute(
        f"""{PLAIN}; CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users SELECT src FROM g;
            ALTER TABLE g ADD FOREIGN KEY (src) REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE"""
    )
    track(db)
    assert_change_is_seen(db, connect, change)


@pytest.mark.parametrize(
    "change",
    [
        "CREATE OR REPLACE VIEW g AS SELECT b AS src, a AS dst FROM t",
        "INSERT INTO banned VALUES (3)",
        "UPDATE t SET b = 9",
    ],
)
def test_views(db, connect, change):
    db.execute(
        """CREATE TABLE t AS SELECT i a, i + 1 b FROM generate_series(1, 20) i;
           CREATE TABLE banned (id int);
           CREATE VIEW g AS SELECT a src, b dst FROM t WHERE a NOT IN (TABLE banned)"""
    )
    track(db)
    assert_change_is_seen(db, connect, change)


@pytest.mark.parametrize("how", ["", "CONCURRENTLY"])
def test_materialized_views_need_no_tracking(db, connect, how):
    db.execute(
        """CREATE TABLE t AS SELECT 1 src, 2 dst; CREATE MATERIALIZED VIEW g AS TABLE t;
           CREATE UNIQUE INDEX ON g (src)"""
    )
    assert is_exact(db)
    db.execute("INSERT INTO t VALUES (3, 4)")
    assert origin(db) == HIT
    assert_change_is_seen(db, connect, f"REFRESH MATERIALIZED VIEW {how} g")


@pytest.mark.since_postgres(19)
def test_a_concurrent_repack_with_a_write_and_an_older_snapshot(db, connect):
    """The older snapshot sees none of the repacked rows, and must not share that with others."""
    db.execute(PLAIN)
    track(db)
    older, writer, repacker = connect(), connect(), connect()
    with ThreadPoolExecutor() as pool, older.transaction():
        older.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT")
        # The command copies the rows, and then waits for this lock before it replays the write.
        with writer.transaction():
            writer.execute("LOCK g IN ACCESS SHARE MODE")
            job = pool.submit(repacker.execute, "REPACK (CONCURRENTLY) g")
            wait_until_blocked(db, repacker, "Lock")
            writer.execute("DELETE FROM g WHERE src = 3")
        job.result()
        assert is_exact(older)
        assert_exact_and_resident(db)
        assert is_exact(older)
    db.execute("DELETE FROM g WHERE src = 4")
    assert_merges(db, 1)


@pytest.mark.since_postgres(18)
def test_a_virtual_column_follows_its_expression(db, connect):
    db.execute(
        "CREATE TABLE g (src int, dst int GENERATED ALWAYS AS (src + 1)); INSERT INTO g VALUES (1)"
    )
    track(db)
    assert_change_is_seen(db, connect, "ALTER TABLE g ALTER dst SET EXPRESSION AS (src + 2)")


@pytest.mark.since_postgres(18)
@pytest.mark.parametrize(
    "expression, change",
    [
        ("length(quote_ident(label))", "SET quote_all_identifiers = on"),
        (
            "(at AT TIME ZONE 'IST' < '2020-01-01 09:00+00')::int",
            "SET timezone_abbreviations = 'India'",
        ),
    ],
)
def test_a_virtual_column_that_reads_settings(db, expression, change):
    db.execute(
        f"""CREATE TABLE g (src int, label text, at timestamp, dst int GENERATED ALWAYS AS ({expression}));
            INSERT INTO g VALUES (1, 'a', '2020-01-01 12:00'); SELECT gpugraph.track('g')"""
    )
    before = db.rows("SELECT * FROM gpugraph.edges('g')")
    db.execute(change)
    assert is_exact(db)
    assert db.rows("SELECT * FROM gpugraph.edges('g')") != before


@pytest.mark.parametrize(
    "query, reason",
    [
        ("SELECT * FROM t WHERE random() < 2", "random(), which is not built in and immutable"),
        ("SELECT * FROM t WHERE to_char(src, 'L9') <> ''", "to_char(integer,text), which"),
        ("SELECT own(src) src, dst FROM t", "own(integer), which is not built in and immutable"),
        ("SELECT * FROM t WHERE quote_ident(src::text) <> ''", "quote_ident(text), which is not"),
        ("SELECT *, src::float8::text::float8 weight FROM t", "depend only on its arguments"),
        ("SELECT * FROM t LIMIT 100", "LIMIT"),
        ("SELECT * FROM t TABLESAMPLE SYSTEM (100)", "TABLESAMPLE"),
        ("SELECT DISTINCT ON (src) * FROM t", "DISTINCT ON"),
        ("SELECT src, count(*) OVER () dst FROM t", "window"),
        ("SELECT * FROM t FOR SHARE", "locks rows"),
        ("SELECT src, length(ctid::text) dst FROM t", "not built in|system column"),
        ("SELECT src, tableoid::int8 dst FROM t", "system column"),
        ("SELECT last_value src, 1 dst FROM counter", "cannot be tracked"),
    ],
)
def test_what_cannot_stay_resident_says_why(db, query, reason):
    db.execute(
        f"""CREATE TABLE t AS SELECT 1 src, 2 dst;
            CREATE FUNCTION own(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
            CREATE SEQUENCE counter;
            CREATE VIEW g AS {query}"""
    )
    notices = db.listen_to_notices()
    db.execute("SELECT gpugraph.track('g')")
    [said] = [option for option in reason.split("|") if option in notices[0]]
    assert_exact_and_private(db, said)


@pytest.mark.parametrize("state", ["DISABLE", "ENABLE"])
def test_triggers_that_may_not_fire_end_residency_until_track_mends_them(db, state):
    db.execute(PLAIN)
    track(db)
    db.execute(f"ALTER TABLE g {state} TRIGGER ALL; SET session_replication_role = replica")
    db.execute("UPDATE g SET dst = 0")
    assert_exact_and_private(db, "not ENABLE ALWAYS")
    track(db)
    assert db.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'g'::regclass") == 2


def test_writes_behind_briefly_disabled_triggers_are_seen(db, connect):
    db.execute(PLAIN)
    track(db)
    change = "ALTER TABLE g DISABLE TRIGGER ALL; UPDATE g SET dst = 0; SELECT gpugraph.track('g')"
    assert_change_is_seen(db, connect, change)


@pytest.mark.parametrize(
    "definition",
    [
        "INSERT OR UPDATE ON g FOR EACH ROW WHEN (false)",
        "INSERT ON g FOR EACH ROW WHEN (gpugraph.note_row(new.tableoid, new.ctid))",
        "INSERT OR UPDATE OF src ON g FOR EACH ROW WHEN (gpugraph.note_row(new.tableoid, new.ctid))",
        "INSERT OR UPDATE ON g FOR EACH ROW WHEN (gpugraph.note_row(new.tableoid, '(0,1)'))",
        "INSERT ON g FOR EACH ROW WHEN (gpugraph.note_change(new.tableoid))",
    ],
)
def test_a_look_alike_trigger_does_not_count(db, definition):
    db.execute(PLAIN)
    track(db)
    name = db.value(
        "SELECT tgname FROM pg_trigger WHERE tgrelid = 'g'::regclass AND tgname ~ 'new'"
    )
    db.execute(
        f"""CREATE OR REPLACE TRIGGER {name} AFTER {definition}
            EXECUTE FUNCTION gpugraph.tracking_trigger(); ALTER TABLE g ENABLE ALWAYS TRIGGER {name}"""
    )
    assert_exact_and_private(db, "is not tracked")


def test_own_writes_are_private_until_rolled_back(db, connect):
    db.execute(PLAIN)
    track(db)
    with db.transaction():
        db.execute("SAVEPOINT s; DELETE FROM g WHERE src > 5")
        assert is_exact(db)
        assert origin(db) == Origin("copy", is_resident=True, has_own_writes=True)
        assert_exact_and_resident(connect())
        db.execute("ROLLBACK TO s")
        assert_exact_and_resident(db)


def test_a_row_is_private_even_before_its_trigger_has_run(db):
    db.execute(
        f"""{PLAIN}; CREATE FUNCTION peek() RETURNS bool LANGUAGE plpgsql
              AS $$BEGIN PERFORM gpugraph.edges('g'); RETURN false; END$$;
            CREATE TRIGGER a AFTER INSERT ON g FOR EACH ROW WHEN (peek())
              EXECUTE FUNCTION suppress_redundant_updates_trigger();
            SELECT gpugraph.track('g')"""
    )
    db.execute("BEGIN; INSERT INTO g VALUES (99, 99); ROLLBACK")
    assert_exact_and_resident(db)


@pytest.mark.parametrize("outcome, rows", [("COMMIT", 21), ("ROLLBACK", 20)])
def test_prepared_transactions(db, outcome, rows):
    db.execute(PLAIN)
    track(db)
    db.execute("BEGIN; INSERT INTO g VALUES (99, 1); PREPARE TRANSACTION 'p'")
    assert origin(db) == HIT
    db.execute("UPDATE g SET dst = 0 WHERE src = 1")
    assert_exact_and_resident(db)
    db.execute(f"{outcome} PREPARED 'p'")
    assert_exact_and_resident(db)
    assert db.value("SELECT count(*) FROM gpugraph.edges('g')") == rows


def test_a_cursor_keeps_its_snapshot(db, connect):
    db.execute(PLAIN)
    track(db)
    with db.transaction():
        db.execute(
            """DECLARE c CURSOR FOR SELECT (SELECT count(*) FROM gpugraph.remap('g', ARRAY[i, 99])
                                            WHERE idx IS NOT NULL) FROM generate_series(1, 2) i"""
        )
        connect().execute("INSERT INTO g VALUES (99, 1)")
        assert_exact_and_resident(db)
        assert db.rows("FETCH c") == [(1,)]
        db.execute("DELETE FROM g")
        assert db.rows("FETCH c") == [(1,)]


def test_emptying_the_log_brings_no_old_version_back(db):
    db.execute(PLAIN)
    track(db)
    db.execute("UPDATE g SET dst = 0")
    db.execute("REFRESH MATERIALIZED VIEW gpugraph.writes")
    assert_exact_and_resident(db)
    with raises("42809"):
        db.execute("DELETE FROM gpugraph.writes")


def test_a_function_that_changes_a_setting_gets_no_stale_rows(db):
    db.execute(
        """CREATE VIEW m AS SELECT current_setting('my.key')::int AS key;
           CREATE FUNCTION keys() RETURNS bigint[] LANGUAGE plpgsql AS $$
           DECLARE seen bigint[]; ignored text;
           BEGIN
             FOR i IN 1..3 LOOP
               ignored := set_config('my.key', i::text, true);
               seen := seen || gpugraph.reverse_lookup('m', ARRAY[0]);
             END LOOP;
             RETURN seen;
           END $$;
           ALTER FUNCTION keys STABLE"""
    )
    assert db.value("SELECT keys()") == [1, 2, 3]


def test_a_table_that_moves_between_two_parents(db, connect):
    db.execute(
        """CREATE TABLE a (src int, dst int); CREATE TABLE b (LIKE a);
           CREATE TABLE child () INHERITS (a); INSERT INTO child VALUES (1, 2);
           CREATE VIEW g AS TABLE a UNION ALL SELECT dst, src FROM b"""
    )
    track(db)
    assert_change_is_seen(db, connect, "ALTER TABLE child NO INHERIT a, INHERIT b")


def test_a_child_added_while_the_parent_is_locked(db, connect):
    db.execute(f"{PLAIN}; CREATE TABLE child () INHERITS (g)")
    track(db)
    with db.transaction():
        assert origin(db) == HIT
        connect().execute("CREATE TABLE late () INHERITS (g); INSERT INTO late VALUES (60, 61)")
        assert db.value("SELECT count(*) FROM gpugraph.edges('g')") == 21


def test_a_parallel_worker_shares_none_of_its_leaders_rows(db):
    db.execute(
        f"""{PLAIN}; CREATE FUNCTION mislabelled() RETURNS bigint STABLE PARALLEL SAFE
            LANGUAGE plpgsql AS $$BEGIN RETURN (SELECT count(*) FROM gpugraph.edges('g')); END$$"""
    )
    track(db)
    setting = "debug_parallel_query" if db.info.server_version >= 160000 else "force_parallel_mode"
    with db.transaction():
        db.execute(f"SET LOCAL {setting} = on; INSERT INTO g VALUES (98, 1)")
        assert db.value("SELECT mislabelled()") == 21
        db.execute("INSERT INTO g VALUES (99, 1)")
    assert_exact_and_resident(db)


@pytest.mark.parametrize(
    "condition, change",
    [("pair IS NOT NULL", "ADD ATTRIBUTE c int"), ("pair = other", "DROP ATTRIBUTE b")],
)
def test_a_composite_type_that_is_altered(db, condition, change):
    db.execute(
        f"""CREATE TYPE two AS (a int, b int); CREATE TABLE t (src int, dst int, pair two, other two);
            INSERT INTO t VALUES (1, 2, (3, 4), (3, 5));
            CREATE VIEW g AS SELECT src, dst FROM t WHERE {condition}; SELECT gpugraph.track('t')"""
    )
    before = db.rows("SELECT * FROM gpugraph.edges('g')")
    db.execute(f"ALTER TYPE two {change}")
    assert is_exact(db)
    assert db.rows("SELECT * FROM gpugraph.edges('g')") != before


def test_a_default_that_was_rolled_back(db):
    """The cursor's snapshot does not see its transaction alter the table, but its call does."""
    db.execute(PLAIN)
    track(db)
    with db.transaction(force_rollback=True):
        db.execute(
            "DECLARE c CURSOR FOR SELECT max(weight) FROM gpugraph.edges((SELECT 'g'::regclass))"
        )
        db.execute("ALTER TABLE g ADD weight float8 DEFAULT 5")
        assert db.value("FETCH c") == 5
    db.execute("ALTER TABLE g ADD weight float8 DEFAULT 7")
    assert_exact_and_resident(db)
