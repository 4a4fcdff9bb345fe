"""Writes merge through joins and subqueries, or the relation is read with the true reason."""

import contextlib
import struct

import psycopg
import pytest

from harness.checks import raises
from harness.cluster import Cluster, wait_until
from harness.freshness import (
    assert_exact_and_private,
    assert_exact_and_resident,
    assert_merges,
    assert_reads_again,
    is_exact,
    origin,
    track,
)

TABLES = """
    CREATE TABLE accounts (id int PRIMARY KEY, owner int, note text);
    CREATE TABLE payments (payer int REFERENCES accounts ON DELETE CASCADE ON UPDATE CASCADE,
                           payee int REFERENCES accounts ON DELETE SET NULL, amount float8, tags int[]);
    INSERT INTO accounts SELECT i, i / 2 FROM generate_series(0, 9) i;
    INSERT INTO payments SELECT i % 7, i % 10, i % 4, ARRAY[i, 1] FROM generate_series(1, 30) i;
    ANALYZE accounts, payments"""
OWNERS = """SELECT a.owner src, b.owner dst, amount weight
            FROM payments JOIN accounts a ON a.id = payer JOIN accounts b ON b.id = payee"""
WRITES = [
    "INSERT INTO payments VALUES (8, 2, 5, '{4}'), (8, 2, 5, '{4}')",
    "UPDATE accounts SET owner = 7 WHERE id IN (1, 8)",
    "DELETE FROM accounts WHERE id = 2",
    "UPDATE payments SET tags = tags || 5, amount = amount + 1 WHERE payer = 3",
    """WITH opened AS (INSERT INTO accounts VALUES (20, 1) RETURNING id)
       INSERT INTO payments SELECT id, id, 3 FROM opened""",
]


def make_view(db, view=OWNERS, tables=TABLES):
    db.execute(f"{tables}; CREATE VIEW g AS {view}")
    track(db)


def edges(db):
    return db.rows("SELECT src, dst FROM gpugraph.edges('g') ORDER BY 1, 2")


@pytest.mark.parametrize(
    "view",
    [
        OWNERS,
        f"{OWNERS} UNION ALL SELECT id::int8, owner, 1 FROM accounts UNION ALL SELECT 1, 2, 3 ORDER BY 1",
        "SELECT payer src, owner dst FROM payments, accounts WHERE id < payee",
        "SELECT id src, payee dst FROM accounts LEFT JOIN payments ON payer = id",
        "SELECT id src, owner dst FROM accounts LEFT JOIN payments ON payer = id WHERE payer IS NULL",
        "SELECT payer src, (SELECT owner FROM accounts WHERE id = payee) dst FROM payments",
        "SELECT id src, owner dst FROM accounts WHERE id IN (SELECT DISTINCT payer FROM payments)",
        "SELECT id src, owner dst FROM accounts WHERE id NOT IN (SELECT payee FROM payments WHERE amount > 2)",
        "SELECT id src, owner dst FROM accounts WHERE (id, owner) IN (SELECT payer, payee FROM payments)",
        "SELECT id src, owner dst FROM accounts WHERE EXISTS (SELECT FROM payments WHERE amount = 5)",
        "SELECT owner src, tag dst FROM accounts JOIN payments ON payer = id, unnest(tags) tag",
        "SELECT src, dst FROM (SELECT owner src, payee dst, unnest(tags) FROM accounts JOIN payments ON payer = id) x",
        """SELECT src, dst FROM (SELECT owner src, payee dst, note, (SELECT count(*) FROM payments)
                                 FROM accounts JOIN payments ON payer = id) x""",
        """WITH p AS MATERIALIZED (SELECT * FROM payments), q AS (SELECT payer, payee FROM p WHERE amount > 0)
           SELECT x.payer src, y.payee dst FROM q x JOIN q y ON x.payee = y.payer
           WHERE EXISTS (SELECT FROM p JOIN accounts ON id = p.payee WHERE owner = x.payer)""",
    ],
)
def test_writes_and_cascades_merge(db, view):
    make_view(db, view)
    builds = db.status("builds")
    with db.transaction(force_rollback=True):
        for write in WRITES:
            db.execute(write)
            assert is_exact(db), write
    for write in WRITES:
        db.execute(write)
        assert_merges(db, None)
    assert db.status("builds") == builds


def test_a_self_join_pairs_a_new_row_with_itself_once(db):
    view = "SELECT x.id src, y.id dst FROM t x JOIN t y USING (k)"
    make_view(db, view, "CREATE TABLE t (id, k) AS VALUES (1, 7)")
    db.execute("INSERT INTO t VALUES (2, 7)")
    assert_merges(db, 3)
    assert edges(db) == [(1, 1), (1, 2), (2, 1), (2, 2)]
    db.execute("DELETE FROM t WHERE id = 1")
    assert_merges(db, 3)
    assert edges(db) == [(2, 2)]


def test_exists_keeps_equal_rows_however_many_matches_they_have(db):
    tables = "CREATE TABLE t (src, dst) AS VALUES (1, 2), (1, 2), (1, 2); CREATE TABLE u (k int)"
    make_view(db, "SELECT * FROM t WHERE EXISTS (SELECT FROM u WHERE k = src)", tables)
    for write, merged, left in [
        ("INSERT INTO u VALUES (1), (1)", 3, 3),
        ("DELETE FROM u WHERE ctid = '(0,1)'", 0, 3),
        ("INSERT INTO u VALUES (1)", 0, 3),
        ("DELETE FROM u", 3, 0),
    ]:
        db.execute(write)
        assert_merges(db, merged)
        assert edges(db) == [(1, 2)] * left


def test_zeros_that_are_equal_are_not_confused(db):
    tables = (
        "CREATE TABLE t (src int, x float8); INSERT INTO t VALUES (1, 0); CREATE TABLE u AS TABLE t"
    )
    make_view(
        db, "SELECT t.src, (atan2(u.x, -1) > 0)::int dst FROM t LEFT JOIN u USING (x)", tables
    )
    db.execute("INSERT INTO u VALUES (1, '-0')")
    assert_merges(db, 1)
    db.execute("UPDATE u SET x = '-0'")
    assert_merges(db, 2)
    assert edges(db) == [(1, 0), (1, 0)]


def test_a_materialized_view_and_children_take_part(db):
    tables = """CREATE MATERIALIZED VIEW m (k, dst) AS VALUES (1, 10), (2, 20);
                CREATE TABLE t (k int, src int); CREATE TABLE child (x int, src int, k int);
                ALTER TABLE child INHERIT t; INSERT INTO t VALUES (1, 1)"""
    view = "SELECT x.src, dst FROM t x JOIN m USING (k) LEFT JOIN ONLY t y USING (k)"
    make_view(db, view, tables)
    db.execute("INSERT INTO child VALUES (0, 5, 2), (0, 6, 1); INSERT INTO t VALUES (1, 1)")
    assert_merges(db, 6)
    db.execute("REFRESH MATERIALIZED VIEW m")
    assert_exact_and_resident(db)


def test_twenty_tables_change_together(db):
    names = [f"t{i}" for i in range(20)]
    tables = ";".join(f"CREATE TABLE {t} (k, v) AS VALUES (1, 1); ANALYZE {t}" for t in names)
    joins = " ".join(f"{'LEFT' * (i % 2)} JOIN {t} USING (k)" for i, t in enumerate(names[1:]))
    make_view(
        db, f"SELECT k src, {' + '.join(f'{t}.v' for t in names)} dst FROM t0 {joins}", tables
    )
    db.execute(";".join(f"INSERT INTO {t} VALUES (2, 2)" for t in names))
    assert_merges(db, 1)


def scans(db):
    """How often this transaction has scanned the tables whole, and through an index."""
    return db.row(
        """SELECT sum(seq_scan), sum(idx_scan) FROM pg_stat_xact_user_tables
           WHERE relid IN ('accounts'::regclass, 'payments'::regclass)"""
    )


def scans_of_merge(db):
    with db.transaction():
        before = scans(db)
        assert origin(db).merged_rows is not None
        return tuple(a - b for a, b in zip(scans(db), before, strict=True))


def test_an_update_of_an_unused_column_runs_no_query(db):
    make_view(db)
    db.execute("CREATE VIEW logs_notes AS SELECT id src, note dst FROM accounts")
    db.execute("UPDATE accounts SET note = 'x'; UPDATE payments SET tags = NULL")
    assert scans_of_merge(db) == (0, 0)


LARGE = """
    CREATE TABLE accounts AS SELECT i id, i / 2 AS owner FROM generate_series(0, 9999) i;
    CREATE TABLE payments AS SELECT i % 10000 payer, i % 9973 payee, 1 amount FROM generate_series(1, 30000) i;
    CREATE UNIQUE INDEX ON accounts (id); CREATE INDEX ON payments (payer); CREATE INDEX ON payments (payee);
    ANALYZE accounts, payments"""


@pytest.mark.parametrize(
    "view",
    [
        OWNERS,
        OWNERS.replace("JOIN", "LEFT JOIN"),
        "SELECT payer src, payee dst FROM payments WHERE payer IN (SELECT id FROM accounts WHERE owner > 1)",
        "SELECT id src, owner dst FROM accounts WHERE NOT EXISTS (SELECT FROM payments WHERE payer = id)",
        """SELECT payer src, payee dst FROM payments p WHERE EXISTS (
             SELECT FROM accounts WHERE id = p.payer AND NOT EXISTS (SELECT FROM payments WHERE payee = id))""",
    ],
)
def test_a_merge_uses_the_indexes_of_old_and_new_tables(db, view):
    db.execute(f"{LARGE}; CREATE VIEW g AS {view}; SELECT gpugraph.track('g')")
    origin(db)
    db.execute("UPDATE accounts SET owner = 0 WHERE id = 9; DELETE FROM payments WHERE payer = 7")
    whole, by_index = scans_of_merge(db)
    assert whole == 0 < by_index


def test_a_merge_through_a_policy_uses_the_indexes(db, role):
    db.execute(
        f"""{LARGE}; ALTER TABLE payments ENABLE ROW LEVEL SECURITY;
            CREATE POLICY p ON payments USING (EXISTS (SELECT FROM accounts WHERE id = payer AND owner > 0));
            CREATE VIEW g AS SELECT payer src, payee dst FROM payments; ALTER VIEW g OWNER TO {role};
            GRANT SELECT ON accounts, payments TO {role}; SELECT gpugraph.track('accounts')"""
    )
    track(db)
    db.execute("UPDATE accounts SET owner = 0 WHERE id = 9; DELETE FROM payments WHERE payer = 7")
    whole, by_index = scans_of_merge(db)
    assert whole == 0 < by_index
    assert_exact_and_resident(db)


def test_plans_are_kept_until_an_index_comes_or_goes(db):
    db.execute(f"{LARGE}; CREATE VIEW g AS {OWNERS}; SELECT gpugraph.track('g')")
    origin(db)
    for change, scans_whole in [
        ("SELECT", False),
        ("SET enable_nestloop = off", False),
        ("RESET enable_nestloop; DROP INDEX payments_payer_idx", True),
        ("CREATE INDEX ON payments (payer)", False),
    ]:
        db.execute(change)
        db.execute("UPDATE accounts SET owner = owner + 1 WHERE id = 9")
        assert (scans_of_merge(db)[0] > 0) == scans_whole, change


def test_the_relation_is_read_when_merging_would_scan_more(db):
    view = "SELECT payer src, payee dst FROM payments WHERE NOT EXISTS (SELECT FROM accounts WHERE id = payer)"
    make_view(db, view, LARGE)
    db.execute("SET cpu_tuple_cost = 0; SET enable_indexscan = off; SET enable_bitmapscan = off")
    db.execute("DELETE FROM accounts WHERE id = 9")
    assert_reads_again(db, "reading costs less than finding")


def test_the_relation_is_read_when_a_row_joins_with_too_many(db):
    tables = "CREATE TABLE t AS SELECT generate_series(1, 11000) src; CREATE TABLE u (dst int)"
    make_view(db, "SELECT * FROM t, u", tables)
    db.execute("INSERT INTO u VALUES (1)")
    assert_reads_again(db, "reading costs less than merging all the rows")


def nested(levels):
    inner = "SELECT FROM accounts WHERE id = payer"
    for _ in range(levels - 1):
        inner = f"SELECT FROM (VALUES (1), (2)) v WHERE NOT EXISTS ({inner})"
    return f"SELECT payer src, payee dst FROM payments WHERE EXISTS ({inner})"


@pytest.mark.parametrize(
    ("view", "reason"),
    [
        (f"SELECT src, max(dst) dst FROM ({OWNERS}) x GROUP BY src", "groups or aggregates"),
        (f"{OWNERS} WHERE amount < (SELECT sum(amount) FROM payments)", "groups or aggregates"),
        (f"SELECT src, dst FROM (SELECT DISTINCT * FROM ({OWNERS}) x) y", "DISTINCT"),
        (f"{OWNERS} UNION SELECT 1, 2, 3", "UNION without ALL"),
        (f"{OWNERS} WHERE tags > ARRAY(SELECT id FROM accounts WHERE id = payer)", "an array"),
        ("SELECT id src, payee dst FROM accounts FULL JOIN payments ON id = payer", "FULL JOIN"),
        ("SELECT 1 src, dst FROM abs((SELECT owner FROM accounts WHERE id = 1)) dst", "a function"),
        (nested(5), "more than four"),
    ],
)
def test_what_cannot_be_merged_is_read(db, view, reason):
    make_view(db, view)
    db.execute("DELETE FROM accounts WHERE id = 1")
    assert_reads_again(db, reason)


def test_four_levels_of_subqueries_merge(db):
    make_view(db, nested(4), f"{TABLES}; ALTER TABLE payments DROP CONSTRAINT payments_payer_fkey")
    db.execute("DELETE FROM accounts WHERE id = 1")
    assert_merges(db, None)


def test_an_error_is_raised_by_the_read(db):
    make_view(db, "SELECT payer src, 8 / (owner + 1) dst FROM payments JOIN accounts ON id = payer")
    db.execute("UPDATE accounts SET owner = -1 WHERE id = 1")
    with raises("22012"):
        edges(db)
    db.execute("UPDATE accounts SET owner = 3 WHERE id = 1")
    assert_exact_and_resident(db)


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
@pytest.mark.parametrize("guard", ["policy", "barrier"])
def test_hidden_rows_meet_no_expression_of_the_view(db, role, join, guard):
    """The view's owner has the privileges and the policy, and the caller has neither."""
    costly = "owner + 0 + 0 + 0 + 0 + 0 >= 0"
    db.execute(
        f"""{TABLES}; GRANT SELECT ON accounts, payments TO {role};
            CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM accounts WHERE {costly};
            GRANT SELECT ON barrier TO {role}; ALTER TABLE accounts ENABLE ROW LEVEL SECURITY;
            CREATE POLICY p ON accounts USING ({costly});
            CREATE VIEW g AS SELECT payer src, id dst FROM payments
              {join} {"barrier" if guard == "barrier" else "accounts"} ON id = payer AND 9 / (owner + 1) > 0;
            ALTER VIEW g OWNER TO {role}"""
    )
    track(db)
    for owner in -1, 2:
        db.execute(f"UPDATE accounts SET owner = {owner} WHERE id = 1; {WRITES[0]}")
        assert_merges(db, None)


def test_a_writer_logs_the_columns_of_a_new_policy_on_another_table(db, connect, role):
    db.execute(
        f"""CREATE TABLE g (src, dst) AS VALUES (1, 2); CREATE TABLE members (k int);
            GRANT SELECT ON g, members TO {role}; ALTER TABLE g ENABLE ROW LEVEL SECURITY;
            SELECT gpugraph.track('g'), gpugraph.track('members'); ANALYZE g, members"""
    )
    writer, reader = connect(), connect(role)
    writer.execute("INSERT INTO members VALUES (5)")
    db.execute("CREATE POLICY p ON g USING (EXISTS (SELECT FROM members WHERE k = src))")
    assert_exact_and_resident(reader)
    writer.execute("INSERT INTO members VALUES (1)")
    assert_merges(reader, 1)


def test_a_table_counts_even_if_none_of_its_columns_does(db):
    make_view(db, "SELECT 1 src, 2 dst FROM t, t u", "CREATE TABLE t (k int)")
    for write, rows in [
        ("INSERT INTO t VALUES (1), (2), (3)", 9),
        ("UPDATE t SET k = k + 1", 0),
        ("DELETE FROM t WHERE k = 2", 5),
    ]:
        db.execute(write)
        assert_merges(db, rows)


def test_long_values_join_as_they_are_stored(db):
    long = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 400) i)"
    tables = f"CREATE TABLE t (id int, body text); INSERT INTO t VALUES (1, {long}), (2, {long})"
    make_view(db, "SELECT x.id src, y.id dst FROM t x LEFT JOIN t y USING (body)", tables)
    for write in (
        "UPDATE t SET id = 3 WHERE id = 1",
        "INSERT INTO t TABLE t",
        "DELETE FROM t WHERE id = 2",
    ):
        db.execute(write)
        assert_merges(db, None)


def test_features_and_text_keys_merge_through_a_join(db):
    view = "SELECT 'n' || id node, ARRAY[owner, amount] features FROM accounts JOIN payments ON id = payer"
    db.execute(f"{TABLES}; CREATE VIEW f AS {view} WHERE id > 7; SELECT gpugraph.track('f')")
    db.execute("SELECT gpugraph.prewarm('f')")
    builds = db.status("builds")
    db.execute(
        "INSERT INTO payments VALUES (8, 1, 2.5); UPDATE accounts SET owner = 9 WHERE id = 8"
    )
    assert db.value("SELECT gpugraph_text.gather('f', '{n8}')") == struct.pack("<2f", 9, 2.5)
    assert db.status("builds") == builds


def test_outer_values_are_those_of_the_caller(db):
    """The device cannot test this condition, so each value has a copy, and merges into it."""
    view = f"{OWNERS} WHERE a.owner + payee - current_setting('app.n')::int > 0"
    db.execute(f"{TABLES}; CREATE VIEW g AS {view}; SET app.n = 0; SELECT gpugraph.track('g')")
    for n in 3, 8:
        db.execute(f"SET app.n = {n}; SELECT gpugraph.prewarm('g')")
    for write in WRITES:
        db.execute(write)
        for n in 3, 8:
            db.execute(f"SET app.n = {n}")
            assert_merges(db, None)


def test_a_cursor_keeps_the_rows_of_its_command(db):
    make_view(db)
    builds, expected = db.status("builds"), []
    with db.transaction():
        for i, write in enumerate(WRITES):
            db.execute(write)
            db.execute(f"DECLARE c{i} CURSOR FOR SELECT src, dst FROM gpugraph.edges('g')")
            expected.append(db.rows("SELECT src, dst FROM g ORDER BY 1, 2"))
        for i in 3, 0, 4, 2, 1:
            assert sorted(db.rows(f"FETCH ALL c{i}")) == expected[i]
    assert db.status("builds") == builds


def test_a_trigger_sees_a_cascade_under_way(db):
    make_view(db)
    db.execute(
        """CREATE FUNCTION compare() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
             ASSERT ARRAY(SELECT (src, dst)::text FROM gpugraph.edges('g') ORDER BY 1)
                  = ARRAY(SELECT (src, dst)::text FROM g ORDER BY 1);
             RETURN OLD; END$$;
           CREATE TRIGGER before BEFORE DELETE ON payments FOR EACH ROW EXECUTE FUNCTION compare();
           CREATE TRIGGER after AFTER DELETE ON accounts FOR EACH ROW EXECUTE FUNCTION compare()"""
    )
    assert_exact_and_resident(db)
    builds = db.status("builds")
    db.execute("DELETE FROM accounts WHERE id IN (2, 3)")
    assert_merges(db, None)
    assert db.status("builds") == builds


@pytest.mark.parametrize("has_copy", [False, True])
def test_a_snapshot_from_before_a_unique_index_shares_nothing(db, connect, has_copy):
    """The planner trusts the index, so it stops at the first of two matches that the snapshot has."""
    db.execute(
        """CREATE TABLE t (src, k) AS VALUES (1, 1); CREATE TABLE u (k, dst) AS VALUES (1, 5), (1, 6);
           CREATE VIEW g AS SELECT src, dst FROM t LEFT JOIN u USING (k); SELECT gpugraph.track('g')"""
    )
    if has_copy:
        origin(db)
    db.execute("INSERT INTO t VALUES (2, 1)")
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    db.execute("DELETE FROM u WHERE dst = 5")
    db.execute("CREATE UNIQUE INDEX ON u (k)")
    assert_exact_and_private(old, "newer than the snapshot")
    old.execute("COMMIT")
    assert edges(db) == [(1, 6), (2, 6)]


def test_a_snapshot_from_before_a_parents_bounds_shares_nothing(db, connect):
    """The subquery skips a partition that still has a row out of its bounds."""
    db.execute(
        """CREATE TABLE t (src, dst) AS VALUES (1, 1), (20, 1);
           CREATE TABLE whole (src int, dst int) PARTITION BY RANGE (src);
           CREATE TABLE high PARTITION OF whole FOR VALUES FROM (10) TO (30);
           CREATE TABLE low (LIKE whole) PARTITION BY RANGE (dst);
           CREATE TABLE leaf PARTITION OF low DEFAULT; INSERT INTO low VALUES (20, 5);
           CREATE VIEW g AS SELECT * FROM t WHERE (SELECT dst FROM whole WHERE src = t.src) IS NULL;
           SELECT gpugraph.track('g'), gpugraph.track('low'); ANALYZE t, whole, low"""
    )
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    db.execute("DELETE FROM low")
    db.execute("ALTER TABLE whole ATTACH PARTITION low FOR VALUES FROM (0) TO (10)")
    origin(old)
    old.execute("COMMIT")
    assert edges(db) == [(1, 1), (20, 1)]


@pytest.mark.since_postgres(18)
def test_a_snapshot_from_before_a_validated_not_null_shares_nothing(db, connect):
    db.execute(
        """CREATE TABLE t (src, k) AS VALUES (1, 1), (2, NULL); CREATE TABLE u (dst) AS VALUES (5);
           ALTER TABLE t ADD CONSTRAINT has_k NOT NULL k NOT VALID;
           CREATE VIEW g AS SELECT src, dst FROM t, u WHERE k IS NOT NULL; SELECT gpugraph.track('g')"""
    )
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    db.execute("DELETE FROM t WHERE k IS NULL")
    db.execute("ALTER TABLE t VALIDATE CONSTRAINT has_k")
    origin(old)
    old.execute("COMMIT")
    assert edges(db) == [(1, 5)]


@pytest.mark.since_postgres(18)
@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO t VALUES (2, 1)",
        "ALTER TABLE ONLY t ALTER dst SET EXPRESSION AS (src + 30)",
    ],
)
def test_a_virtual_column_is_computed_as_the_named_table_does(db, change):
    tables = """CREATE TABLE t (src int, k int, dst int GENERATED ALWAYS AS (src + 10)) PARTITION BY LIST (k);
                CREATE TABLE child (dst int GENERATED ALWAYS AS (src + 20), k int, src int);
                ALTER TABLE t ATTACH PARTITION child DEFAULT; INSERT INTO t VALUES (1, 1);
                CREATE TABLE u (k) AS VALUES (1)"""
    make_view(db, "SELECT src, dst FROM t JOIN u USING (k)", tables)
    db.execute(change)
    if change.startswith("INSERT"):
        assert_merges(db, 1)
    assert_exact_and_resident(db)


def test_a_generated_column_is_computed_for_logged_rows(db):
    kind = "VIRTUAL" if db.info.server_version >= 180000 else "STORED"
    tables = f"{TABLES}; ALTER TABLE accounts ADD twice int GENERATED ALWAYS AS (2 * owner) {kind}"
    make_view(db, OWNERS.replace(".owner", ".twice"), tables)
    db.execute(WRITES[1])
    assert_merges(db, None)


def test_the_function_for_old_tables_does_nothing_when_called(db):
    with contextlib.suppress(psycopg.ProgrammingError, psycopg.NotSupportedError):
        assert db.value("SELECT gpugraph.is_old_row(NULL::internal, 1, 1, '(0,1)', 1)") is None
    assert db.value("SELECT 1") == 1


@pytest.mark.parametrize("condition", ["true", "amount > current_setting('app.least')::int"])
def test_a_standby_merges(device, condition):
    with Cluster({"app.least": 0}) as primary, primary.session(device) as writer:
        make_view(writer, f"{OWNERS} WHERE {condition}")
        with Cluster(standby_of=primary) as standby, standby.connect(device) as reader:
            assert_exact_and_resident(reader)
            for least, write in enumerate(WRITES):
                for session in reader, writer:
                    session.execute(f"SET app.least = {least % 3}")
                writer.execute(write)
                rows = writer.rows("TABLE g ORDER BY 1, 2, 3")
                wait_until(lambda rows=rows: reader.rows("TABLE g ORDER BY 1, 2, 3") == rows)
                assert_merges(reader, None)
