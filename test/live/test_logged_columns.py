"""The log keeps what an input could need and no more, and finding that out costs writers little."""

import pytest

from harness.freshness import (
    assert_exact_and_resident,
    assert_merges,
    assert_reads_again,
    is_exact,
    origin,
)

# Two bodies are too random to be compressed, and so are stored out of line. The third is compressed.
ARTICLES = """
    CREATE TABLE t (id int, src int, dst int, views int, kind int, body text);
    INSERT INTO t SELECT i, i, i + 1, 0, 0, CASE i WHEN 3 THEN repeat('a', 33000) ELSE
        'a' || (SELECT string_agg(md5(i || ' ' || j), '') FROM generate_series(1, 1000) j) END
      FROM generate_series(1, 3) i;
    CREATE TABLE kinds AS SELECT 0 kind, 'x' label;
    SELECT gpugraph.track('t')"""


def bytes_logged_by(db, write):
    with db.transaction():
        db.execute(write)
        transaction = db.value("SELECT pg_current_xact_id()::text::bigint")
    size = "SELECT sum(pg_column_size(payload)) FROM gpugraph.writes WHERE transaction = %s"
    return db.value(size, transaction)


@pytest.mark.parametrize(
    "view",
    [
        "SELECT * FROM t",
        "SELECT * FROM t WHERE src > 0",
        "SELECT * FROM (SELECT * FROM t) inner_t JOIN kinds USING (src)",
        "SELECT * FROM t UNION ALL SELECT * FROM t",
        "SELECT views, body FROM t WHERE views > 5",
    ],
)
def test_columns_that_a_view_only_passes_on_are_not_logged(db, view):
    db.execute(f"{ARTICLES}; ALTER TABLE kinds RENAME kind TO src")
    writes = (
        "UPDATE t SET views = views + 1 WHERE id > 0",
        "INSERT INTO t SELECT 0, src, dst, views, kind, body FROM t WHERE id = 1",
    )
    without = [bytes_logged_by(db, write) for write in writes]
    db.execute(f"CREATE VIEW recent AS {view}; CREATE VIEW above AS TABLE recent")
    assert [bytes_logged_by(db, write) for write in writes] == without


@pytest.mark.parametrize(
    "views",
    [
        "CREATE VIEW g AS SELECT kind src, views dst FROM t",
        "CREATE VIEW g AS SELECT src, dst, views + kind weight FROM t",
        "CREATE VIEW g AS SELECT a src, b dst FROM (SELECT kind a, views b, body FROM t) s",
        "CREATE VIEW g AS SELECT src, dst FROM t UNION ALL SELECT kind, views FROM t",
        "CREATE VIEW g AS WITH w AS (SELECT kind, views FROM t) SELECT kind src, views dst FROM w",
        """CREATE VIEW middle AS SELECT views a, kind b, body FROM t;
           CREATE VIEW g AS SELECT 1 src, a dst FROM middle WHERE b = 0""",
        """CREATE VIEW g AS SELECT kind a, views b FROM t; UPDATE t SET views = 3;
           ALTER VIEW g RENAME a TO src; ALTER VIEW g RENAME b TO dst""",
    ],
)
def test_columns_behind_an_input_are_logged(db, views):
    db.execute(f"{ARTICLES}; UPDATE t SET views = 1")
    db.execute(views)
    assert_exact_and_resident(db)
    assert bytes_logged_by(db, "UPDATE t SET views = 7 WHERE id = 1") < 200
    assert_merges(db, 2)


@pytest.fixture
def filtered_by_body(db):
    db.execute(
        f"""{ARTICLES}; CREATE VIEW g AS SELECT src, dst FROM t WHERE body LIKE 'a%';
            CREATE VIEW other AS SELECT src, views dst FROM t"""
    )
    assert_exact_and_resident(db)


def test_an_unchanged_toasted_value_is_not_logged_and_yet_merges(db, filtered_by_body):
    assert bytes_logged_by(db, "UPDATE t SET dst = 9") < 400
    assert_merges(db, 6)
    for _ in range(2):
        db.execute("UPDATE t SET views = views + 1")
    assert_merges(db, 0)
    with db.transaction():
        db.execute("UPDATE t SET dst = 10 WHERE id = 1")
        assert_merges(db, 2)
    db.execute("UPDATE t SET body = 'b' || body WHERE id = 2")
    assert_merges(db, None)


def test_a_toasted_value_that_is_gone_means_a_read(db, filtered_by_body):
    db.execute("UPDATE t SET dst = 9")
    db.execute("DELETE FROM t")
    db.execute("VACUUM (TRUNCATE false) t")
    db.execute("INSERT INTO t SELECT i, i, i, 0, 0, 'b' FROM generate_series(1, 9) i")
    assert_reads_again(db, 'column "body" was not logged')


def test_partitions_share_the_work_on_their_parent(db):
    db.execute(
        "CREATE TABLE g (src int, dst int) PARTITION BY LIST (src); SELECT gpugraph.track('g')"
    )
    db.execute(
        ";".join(f"CREATE TABLE p{i} PARTITION OF g FOR VALUES IN ({i})" for i in range(200))
    )
    visited = "SELECT pg_stat_get_xact_tuples_returned('pg_depend_reference_index'::regclass)"

    def dependencies_visited_by_a_write():
        with db.transaction():
            before = db.value(visited)
            db.execute("INSERT INTO g SELECT i, i FROM generate_series(0, 199) i")
            return db.value(visited) - before

    db.execute("CREATE VIEW v AS TABLE g")
    assert 0 < dependencies_visited_by_a_write() < 200
    db.execute("CREATE TEMP TABLE scratch (x int)")
    assert dependencies_visited_by_a_write() == 0


def test_a_cursor_and_nested_writes_in_turn(db):
    """Each call adds up only the latest of its transaction's writes, and must lose none of the rest."""
    db.execute(
        """CREATE TABLE g (src int, dst int); SELECT gpugraph.track('g');
           CREATE FUNCTION nested() RETURNS int LANGUAGE plpgsql AS $$
           BEGIN
             INSERT INTO g VALUES (0, 0);
             ASSERT (SELECT count(*) FROM gpugraph.edges('g')) = (SELECT count(*) FROM g);
             RETURN 1;
           END $$"""
    )
    assert_exact_and_resident(db)
    builds = db.status("builds")
    with db.transaction():
        db.execute(
            """INSERT INTO g SELECT i, nested() FROM generate_series(1, 3) i;
               DECLARE c CURSOR FOR SELECT (SELECT count(*) FROM gpugraph.subgraph('g', ARRAY[0, 1, 2, 3, i]))
                 FROM generate_series(10, 20) i"""
        )
        for undo in "", "ROLLBACK TO s", "", "ROLLBACK TO s":
            db.execute("SAVEPOINT s; INSERT INTO g SELECT i, nested() FROM generate_series(1, 2) i")
            assert db.rows("FETCH c") == [(6,)]
            db.execute(undo)
            assert db.rows("FETCH c") == [(6,)]
            assert is_exact(db) and origin(db).has_own_writes
    assert_merges(db, 14)
    assert db.status("builds") == builds
