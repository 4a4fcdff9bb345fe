"""Committed writes are merged into the resident copy, and a transaction's own on top of it."""

import pytest

from harness.calls import KEY_OF_NUMBER, SCHEMAS, key_functions
from harness.checks import raises
from harness.freshness import (
    HIT,
    assert_exact_and_private,
    assert_exact_and_resident,
    assert_merges,
    assert_reads_again,
    is_exact,
    origin,
    track,
)

COLUMNS = "src int, dst int, weight float8, id int, note text"
FILL = "INSERT INTO g SELECT i % 10, i % 7, i / 2.0, i FROM generate_series(1, 40) i"
PLAIN = f"CREATE TABLE g ({COLUMNS}); {FILL}"
TABLES = {
    "plain": PLAIN,
    "unlogged": f"CREATE UNLOGGED TABLE g ({COLUMNS}); {FILL}",
    "partitioned": f"""CREATE TABLE g ({COLUMNS}) PARTITION BY RANGE (src);
        CREATE TABLE low (note text, gone int, id int, weight float8, dst int, src int);
        ALTER TABLE low DROP gone; ALTER TABLE g ATTACH PARTITION low FOR VALUES FROM (0) TO (5);
        CREATE TABLE high PARTITION OF g DEFAULT; {FILL}""",
}
# Each with the rows that the engine is sent.
WRITES = [
    ("INSERT INTO g VALUES (1, 2, 3, 100)", 1),
    ("INSERT INTO g VALUES (50, 51, NULL, NULL), (52, NULL, 1, 102)", 2),
    ("UPDATE g SET weight = 'NaN' WHERE id = 3", 2),
    ("UPDATE g SET src = 9 - src WHERE id IN (1, 8)", 4),
    ("UPDATE g SET note = 'unread'", 0),
    ("INSERT INTO g VALUES (77, 78); DELETE FROM g WHERE src = 77", 0),
    ("DELETE FROM g WHERE src >= 50", 2),
    ("COPY g (src, dst) FROM PROGRAM 'echo 7,1; echo 7,1' (FORMAT csv)", 2),
    ("MERGE INTO g USING (VALUES (5)) v (k) ON id = k WHEN MATCHED THEN UPDATE SET dst = 60", 2),
    ("DELETE FROM g", 43),
    ("INSERT INTO g VALUES (3, 3, 3, 3)", 1),
]


@pytest.mark.parametrize("table", TABLES)
def test_commits(db, connect, table):
    db.execute(TABLES[table])
    track(db)
    writer = connect()
    for write, rows in WRITES:
        writer.execute(write)
        assert_merges(db, rows)
    counts = "SELECT merges, merged_rows, log_bytes > 0 FROM gpugraph.merges WHERE relation = 'g'::regclass"
    assert db.row(counts) == (len(WRITES), sum(rows for _, rows in WRITES), True)
    assert db.value("SELECT rows FROM gpugraph.resident WHERE relation = 'g'::regclass") == 1


@pytest.mark.parametrize("table", TABLES)
def test_own_writes(db, connect, table):
    db.execute(TABLES[table])
    track(db)
    other = connect()
    with db.transaction():
        for write, rows in WRITES:
            db.execute(write)
            assert_merges(db, rows)
            assert_exact_and_resident(other)
    assert_merges(other, 41)


@pytest.mark.parametrize("key_type", ["uuid", "text"])
def test_keys_come_and_go(db, key_type):
    db.execute(key_functions(key_type, KEY_OF_NUMBER[key_type]))
    db.execute("CREATE TABLE g AS SELECT k(i * 2) src, k(i * 4) dst FROM generate_series(1, 9) i")
    db.execute("SELECT gpugraph.track('g')")
    db.execute("SELECT gpugraph.prewarm('g')")
    for write in "INSERT INTO g VALUES (k(3), k(0))", "DELETE FROM g WHERE dst = k(36)":
        db.execute(write)
        assert_merges(db, 1, schema=SCHEMAS[key_type])


@pytest.mark.parametrize(
    "columns, call",
    [
        ("{} % 4 AS key", "count_keys('t')"),
        ("{0} AS key, -{0} AS idx", "renumber('t')"),
        ("{0} AS node, {0} / 4.0 AS value", "spmv('g', 't')"),
        (
            "{0} AS node, ARRAY(SELECT sin({0} * j) FROM generate_series(1, 3000) j) features",
            "spmm64('g', 't')",
        ),
    ],
    ids=["map", "stored map", "vector", "toasted features"],
)
def test_other_kinds_of_input(db, agrees, columns, call):
    db.execute(
        f"{PLAIN}; CREATE TABLE t AS SELECT i AS n, {columns.format('i')} FROM generate_series(1, 5) i"
    )
    db.execute("SELECT gpugraph.track('g'), gpugraph.track('t')")
    agrees(call)
    builds = db.status("builds")
    for write in f"INSERT INTO t SELECT 6, {columns.format(6)}", "DELETE FROM t WHERE n < 3":
        db.execute(write)
        agrees(call)
    assert db.status("builds") == builds


@pytest.mark.parametrize(
    "view",
    [
        "SELECT a src, b dst FROM t WHERE kind = 'paid' AND b > 0",
        "SELECT a * 2 src, length(kind) dst, b / 4.0 weight FROM t",
        "SELECT a src, b dst FROM t UNION ALL SELECT b, a FROM t WHERE kind <> 'free'",
        "SELECT * FROM (SELECT a src, b dst FROM t) x UNION ALL TABLE more",
        "SELECT length('n' || a) src, twice(b) dst FROM t",
    ],
)
def test_views(db, view):
    db.execute(
        """CREATE TABLE t AS SELECT i a, i % 5 b, 'paid' kind FROM generate_series(1, 20) i;
            CREATE TABLE more AS SELECT 1 src, 1 dst; SELECT gpugraph.track('t'), gpugraph.track('more');
            CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2"""
    )
    db.execute("INSERT INTO t VALUES (0, 0, 'before the view')")
    db.execute(f"CREATE VIEW base AS TABLE t; CREATE VIEW g AS {view}")
    assert_exact_and_resident(db)
    for write in [
        "INSERT INTO t VALUES (300, 31, 'paid'), (32, 33, 'free'), (34, 35, NULL)",
        "UPDATE t SET kind = 'free' WHERE a < 4; INSERT INTO more VALUES (8, 9)",
        "DELETE FROM t WHERE b = 2",
    ]:
        db.execute(write)
        assert_merges(db, None)


def test_a_view_that_groups_is_read_again(db):
    db.execute(f"{PLAIN}; CREATE VIEW v AS SELECT src, max(dst) dst FROM g GROUP BY src")
    track(db, "v")
    with db.transaction():
        db.execute("DELETE FROM g WHERE id = 1")
        assert_exact_and_private(db, "changed by this transaction", "v")
    assert_reads_again(db, "groups or aggregates", "v")


def test_a_row_that_came_and_went_never_meets_the_view(db):
    db.execute(f"{PLAIN}; CREATE VIEW v AS SELECT src, 100 / id dst FROM g")
    track(db, "v")
    db.execute("INSERT INTO g VALUES (1, 1, 1, 0)")
    db.execute("UPDATE g SET id = 50 WHERE id = 0")
    assert_merges(db, 1, "v")


def test_an_error_in_a_merge_is_the_reads_to_report(db):
    db.execute("CREATE TABLE m AS SELECT 1 AS key, 0 idx; SELECT gpugraph.track('m')")
    db.execute("SELECT gpugraph.prewarm('m')")
    db.execute("INSERT INTO m VALUES (1, 1)")
    with raises("23505"):
        db.execute("SELECT gpugraph.renumber('m')")
    db.execute("DELETE FROM m WHERE idx = 0")
    assert db.rows("SELECT * FROM gpugraph.renumber('m')") == [(1, 1)]


@pytest.mark.parametrize(
    "query, call",
    [
        ("SELECT key src, 10 / idx dst FROM t", "edges('g')"),
        ("SELECT key, 0 idx FROM t", "renumber('g')"),
    ],
)
def test_a_row_that_this_transaction_deleted_raises_no_error(db, query, call):
    db.execute(
        f"""CREATE TABLE t (key, idx) AS VALUES (1, 0), (1, 5); CREATE VIEW g AS {query};
            SELECT gpugraph.track('t')"""
    )
    with db.transaction():
        db.execute("DELETE FROM t WHERE idx = 0")
        assert db.rows(f"SELECT * FROM gpugraph.{call}")[0][:2] == db.row("TABLE g")


def test_a_constraint_that_came_after_the_copy(db):
    """The planner then leaves the join out, but the copy still has its repeated rows."""
    db.execute(
        """CREATE TABLE t AS SELECT 1 src, 2 dst; CREATE TABLE u (k) AS VALUES (1), (1);
           CREATE VIEW g AS SELECT src, dst FROM t LEFT JOIN u ON k = src"""
    )
    track(db)
    db.execute("DELETE FROM u WHERE ctid = '(0,1)'")
    db.execute("CREATE UNIQUE INDEX ON u (k)")
    assert_exact_and_resident(db)


def test_too_many_writes_are_read_instead(db):
    db.execute(PLAIN)
    track(db)
    db.execute("INSERT INTO g SELECT i, i FROM generate_series(1, 11000) i")
    assert_reads_again(db, "reading costs less")


def test_a_column_that_was_not_logged(db):
    db.execute(f"{PLAIN}; SELECT gpugraph.track('g')")
    db.execute("BEGIN; INSERT INTO g VALUES (1, 1, 1, 1, repeat('x', 129))")
    db.execute("PREPARE TRANSACTION 'early'")
    db.execute("CREATE VIEW v AS SELECT src, dst FROM g WHERE note IS NULL")
    assert_exact_and_resident(db, "v")
    db.execute("COMMIT PREPARED 'early'")
    assert_reads_again(db, 'column "note" was not logged', "v")


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE g ALTER dst TYPE bigint",
        "ALTER TABLE g DROP weight",
        "ALTER TABLE g RENAME id TO other",
        "ALTER TABLE g DROP id, ADD id int DEFAULT 4",
    ],
)
def test_altering_a_table_between_writes(db, change):
    db.execute(PLAIN)
    track(db)
    db.execute(f"UPDATE g SET dst = 1 WHERE src = 1; {change}; UPDATE g SET dst = 2 WHERE src = 2")
    assert_exact_and_resident(db)
    db.execute("DELETE FROM g WHERE src = 3")
    assert_merges(db, 4)


def test_a_second_pair_of_triggers_doubles_no_row(db):
    db.execute(PLAIN)
    track(db)
    for (definition,) in db.rows(
        "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'g'::regclass"
    ):
        db.execute(definition.replace("TRIGGER gpugraph", "TRIGGER again"))
    with db.transaction():
        db.execute("INSERT INTO g VALUES (1, 1)")
        assert is_exact(db)
    assert_exact_and_resident(db)


def test_savepoints(db):
    db.execute(PLAIN)
    track(db)
    builds = db.status("builds")
    with db.transaction():
        for step in [
            "INSERT INTO g VALUES (20, 21); SAVEPOINT a; DELETE FROM g WHERE src < 3",
            "SAVEPOINT b; INSERT INTO g VALUES (22, 23); RELEASE b",
            "ROLLBACK TO a",
            "UPDATE g SET dst = 0 WHERE src = 20",
            "ROLLBACK TO a; INSERT INTO g VALUES (24, 25)",
        ]:
            db.execute(step)
            assert is_exact(db)
    assert_merges(db, 2)
    assert db.status("builds") == builds


@pytest.mark.parametrize("timing, seen", [("AFTER", [43, 43, 43]), ("BEFORE", [40, 41, 42])])
@pytest.mark.parametrize(
    "write", ["INSERT INTO g SELECT generate_series(1, 3), 1", "COPY g (src) FROM PROGRAM 'seq 3'"]
)
def test_a_trigger_scores_the_row_that_it_is_for(db, timing, seen, write):
    db.execute(
        f"""{PLAIN}; ALTER TABLE g ALTER dst SET DEFAULT 1; CREATE TABLE scores (ours int, plain int);
            CREATE FUNCTION score() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
              INSERT INTO scores SELECT count(*), (SELECT count(*) FROM g) FROM gpugraph.edges('g');
              RETURN new; END$$;
            CREATE TRIGGER score {timing} INSERT ON g FOR EACH ROW EXECUTE FUNCTION score();
            SELECT gpugraph.track('g')"""
    )
    builds = db.status("builds")
    db.execute(write)
    assert db.rows("TABLE scores") == list(zip(seen, seen))
    assert db.status("builds") == builds + 1
    assert_merges(db, 3)


def test_rows_that_copy_has_stored_but_not_yet_noted(db):
    db.execute(
        f"""{PLAIN}; ALTER TABLE g ALTER dst SET DEFAULT 1; CREATE TABLE gaps (gap int);
            CREATE FUNCTION peek() RETURNS bool LANGUAGE plpgsql AS $$BEGIN
              INSERT INTO gaps SELECT count(*) - (SELECT count(*) FROM g) FROM gpugraph.edges('g');
              RETURN false; END$$;
            CREATE TRIGGER z AFTER INSERT ON g FOR EACH ROW WHEN (peek())
              EXECUTE FUNCTION suppress_redundant_updates_trigger()"""
    )
    track(db)
    db.execute("COPY g (src) FROM PROGRAM 'seq 3'")
    assert db.rows("TABLE gaps") == [(0,)] * 3


def test_own_writes_behind_a_trigger_that_another_has_disabled(db, connect):
    db.execute(PLAIN)
    track(db)
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    connect().execute("ALTER TABLE g DISABLE TRIGGER ALL")
    db.execute("INSERT INTO g VALUES (70, 71)")
    assert_exact_and_private(db, "not all noted")
    db.execute("COMMIT")


def test_an_older_snapshot_undoes_later_commits_once(db, connect):
    db.execute(PLAIN)
    track(db)
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.execute("INSERT INTO g VALUES (20, 21); DELETE FROM g WHERE id < 3")
    assert_merges(db, 3)
    assert_merges(old, 3)
    db.execute("INSERT INTO g VALUES (22, 23)")
    assert_merges(db, 1)
    assert origin(old) == HIT


@pytest.mark.parametrize("relation", ["g", "distinct_rows"])
def test_two_cursors_whose_snapshots_end_alike(db, connect, relation):
    db.execute(f"{PLAIN}; CREATE VIEW distinct_rows AS SELECT DISTINCT src, dst FROM g")
    track(db, relation)
    writer, a, b = connect(), connect(), connect()
    calls = f"""BEGIN; DECLARE c CURSOR FOR SELECT (SELECT count(*) FROM gpugraph.k_hop('{relation}', ARRAY[i / 1000 + 20], 1))
                FROM generate_series(1, 100) i"""
    writer.execute("BEGIN; INSERT INTO g VALUES (20, 21)")
    db.execute("INSERT INTO g VALUES (30, 31)")
    a.execute(calls)
    writer.execute("COMMIT")
    b.execute(calls)
    builds = db.status("builds")
    assert {(a.value("FETCH c"), b.value("FETCH c")) for _ in range(100)} == {(1, 2)}
    assert db.status("builds") - builds <= 2


def test_a_node_goes_with_its_last_row_across_a_vacuum(db):
    db.table("g", "src int, dst int", [(1, 2), (2, 3)])
    track(db)
    for write in (
        "DELETE FROM g WHERE src = 2",
        "INSERT INTO g VALUES (7, 8)",
        "DELETE FROM g WHERE src = 7",
    ):
        db.execute(write)
        db.execute("VACUUM g")
        assert_merges(db, 1)
    assert db.rows("SELECT node FROM gpugraph.nodes('g')") == [(1,), (2,)]


def test_a_table_that_references_itself(db):
    db.execute(
        """CREATE TABLE g (src int PRIMARY KEY, dst int REFERENCES g ON UPDATE CASCADE ON DELETE CASCADE);
           INSERT INTO g SELECT i, nullif(i / 2, 0) FROM generate_series(1, 15) i"""
    )
    track(db)
    for write in "UPDATE g SET src = src + 100 WHERE src < 4", "DELETE FROM g WHERE src = 102":
        with db.transaction():
            db.execute(write)
            assert_merges(db, None)
        assert_merges(db, None)


def test_rows_that_are_frozen_as_they_are_stored(db):
    db.execute(PLAIN)
    track(db)
    with db.transaction():
        db.execute("TRUNCATE g; COPY g (src, dst) FROM PROGRAM 'echo 7,1' (FORMAT csv, FREEZE)")
        assert is_exact(db)
    assert_exact_and_resident(db)


def test_a_tracking_trigger_that_was_copied_to_fire_before_the_write(db):
    """Its row is not yet deleted, and has the command ids of the transaction that stored it."""
    db.execute(PLAIN)
    track(db)
    with db.transaction():
        db.execute("INSERT INTO g VALUES (70, 71); SAVEPOINT s")
        db.execute("DELETE FROM g WHERE src = 70; ROLLBACK TO s")
    db.execute(
        """CREATE TRIGGER early BEFORE DELETE ON g FOR EACH ROW
           WHEN (gpugraph.note_row(old.tableoid, old.ctid)) EXECUTE FUNCTION gpugraph.tracking_trigger()"""
    )
    db.execute("DELETE FROM g WHERE src = 70")
    assert_exact_and_resident(db)


def test_a_writer_looks_at_each_view_over_its_table_once(db):
    """There are 30^8 ways up through these views' columns."""
    db.execute(f"CREATE TABLE v0 ({', '.join(f'c{i} int' for i in range(30))})")
    for level in range(8):
        db.execute(f"CREATE VIEW v{level + 1} AS TABLE v{level}")
    db.execute("SELECT gpugraph.track('v0'); SET statement_timeout = '10s'")
    db.execute("INSERT INTO v0 (c1, c2) VALUES (1, 2)")
    db.execute("CREATE VIEW g AS SELECT c1 src, c2 dst FROM v8")
    assert_exact_and_resident(db)
    db.execute("INSERT INTO v0 (c1, c2) VALUES (3, 4)")
    assert_merges(db, 1)
