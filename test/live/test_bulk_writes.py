"""Bulk writes are tracked, within the log's limit and past it, and nothing else about them changes."""

import pytest

from harness.checks import raises
from harness.freshness import assert_exact_and_resident, assert_merges, assert_reads_again, track

ROWS = 10000
FILL = f"INSERT INTO g SELECT i, i FROM generate_series(1, {ROWS}) i"
TABLES = {
    "plain": f"CREATE TABLE g (src int PRIMARY KEY, dst int); {FILL}",
    "partitioned": f"""
        CREATE TABLE g (src int PRIMARY KEY, dst int) PARTITION BY RANGE (src);
        CREATE TABLE low PARTITION OF g FOR VALUES FROM (MINVALUE) TO ({ROWS // 2});
        CREATE TABLE high PARTITION OF g DEFAULT; {FILL}""",
}
WRITES = {
    "insert": f"INSERT INTO g SELECT -i, i FROM generate_series(1, {ROWS}) i",
    "copy": f"COPY g (src) FROM PROGRAM 'seq {ROWS + 1} {2 * ROWS}'",
    "update": "UPDATE g SET dst = 0",
    "delete": "DELETE FROM g WHERE src > 1",
    "merge": f"""MERGE INTO g USING generate_series(1, {ROWS}) k ON src = k
                 WHEN MATCHED AND k % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET dst = 0""",
}
IS_LOADED = "SELECT EXISTS (SELECT FROM pg_settings WHERE name = 'gpugraph.memory_limit')"


@pytest.fixture(params=TABLES)
def db(connect, request):
    session = connect()
    session.execute(TABLES[request.param])
    track(session)
    return session


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("loads_the_library", [False, True])
def test_within_the_limit_it_is_merged(db, connect, write, loads_the_library):
    writer = connect() if loads_the_library else db
    assert writer.value(IS_LOADED) != loads_the_library
    db.execute(f"INSERT INTO g SELECT i, i FROM generate_series({10 * ROWS}, {15 * ROWS}) i")
    db.execute("SELECT gpugraph.prewarm('g')")
    writer.execute(
        WRITES[write]
        + {"update": f" WHERE src <= {ROWS}", "delete": f" AND src <= {ROWS}"}.get(write, "")
    )
    assert_merges(db, None)


@pytest.mark.parametrize("write", WRITES)
def test_past_the_limit_only_a_token_is_logged(db, write):
    db.execute(f"SET gpugraph.log_limit = '8kB'; {WRITES[write]}")
    logged = """SELECT sum(pg_column_size(payload)) FROM gpugraph.writes
                WHERE transaction = (SELECT max(transaction) FROM gpugraph.writes WHERE part = 0)"""
    assert db.value(logged) <= 8192
    assert_reads_again(db, "gpugraph.log_limit")


@pytest.mark.parametrize("write", WRITES)
def test_the_next_write_is_tracked_again(db, write):
    db.execute(f"BEGIN; SAVEPOINT s; {WRITES[write]}; ROLLBACK TO s; {WRITES[write]}; COMMIT")
    assert_exact_and_resident(db)
    db.execute("UPDATE g SET dst = -1 WHERE src = 1")
    assert_exact_and_resident(db)


def test_each_run_of_a_prepared_write_is_tracked(db):
    db.execute("SET plan_cache_mode = force_generic_plan; PREPARE w(int) AS UPDATE g SET dst = $1")
    for dst in range(3):
        db.execute(f"EXECUTE w({dst})")
        assert_exact_and_resident(db)


def test_rows_that_move_are_tracked_where_they_arrive(db):
    db.execute(f"UPDATE g SET src = src + {ROWS} WHERE src < {ROWS // 2}")
    assert_exact_and_resident(db)
    for (part,) in db.rows("SELECT relid::text FROM pg_partition_tree('g') WHERE isleaf"):
        assert_exact_and_resident(db, part)


def test_a_nested_write_that_rolls_back_does_not_count_for_the_outer_one(db):
    db.execute(
        f"""CREATE FUNCTION in_vain() RETURNS bool LANGUAGE plpgsql AS $$
            BEGIN
              {WRITES["copy"]};
              RAISE EXCEPTION 'undo';
            EXCEPTION WHEN raise_exception THEN RETURN true;
            END $$;
            DELETE FROM g WHERE src > 1 AND (SELECT in_vain())"""
    )
    assert_exact_and_resident(db)


@pytest.mark.parametrize(
    ("event", "side", "write", "count"),
    [
        ("INSERT", "new", "insert", ROWS),
        ("INSERT", "new", "copy", ROWS),
        ("UPDATE", "old", "merge", ROWS // 2),
        ("DELETE", "old", "merge", ROWS // 2),
    ],
)
@pytest.mark.parametrize("level", ["ROW", "STATEMENT"])
def test_other_triggers_still_see_every_row(db, event, side, write, count, level):
    seen, transition = (f"SELECT {side}.*", "")
    if level == "STATEMENT":
        seen, transition = "TABLE written", f"REFERENCING {side} TABLE written"
    db.execute(
        f"""CREATE TABLE audit (LIKE g);
            CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql
              AS $$BEGIN INSERT INTO audit {seen}; RETURN NULL; END$$;
            CREATE TRIGGER audit AFTER {event} ON g {transition} FOR EACH {level}
              EXECUTE FUNCTION record(); {WRITES[write]}"""
    )
    assert db.value("SELECT count(DISTINCT src) FROM audit") == count
    assert_exact_and_resident(db)


@pytest.mark.parametrize("write", ["DELETE FROM g", "UPDATE g SET src = -src"])
def test_foreign_keys_still_hold(db, write):
    db.execute(f"CREATE TABLE uses (src int REFERENCES g); INSERT INTO uses VALUES ({ROWS})")
    with raises("23503"):
        db.execute(write)


def test_the_last_new_row_is_still_checked(db):
    db.execute("ALTER TABLE g ADD FOREIGN KEY (dst) REFERENCES g")
    with raises("23503"):
        db.execute(f"INSERT INTO g SELECT -i, {ROWS} - i FROM generate_series(1, {ROWS}) i")


def test_writers_work_after_the_schema_is_renamed(db):
    with db.transaction(force_rollback=True):
        db.execute("ALTER SCHEMA gpugraph RENAME TO elsewhere")
        assert db.execute("DELETE FROM g").rowcount == ROWS
