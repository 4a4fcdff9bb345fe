"""Tenants share one copy, and none of them can tell what rows the others have."""

import psycopg
import pytest

from harness import calls
from harness.checks import is_close
from harness.freshness import conditions, is_exact

TABLES = """
    CREATE TABLE g (src int, dst int, weight float8, time int, divisor int, words text, tenant int);
    CREATE TABLE f (node int, features real[], value float8, time int, tenant int);
    CREATE TABLE m (key int, idx int, tenant int);
    CREATE TABLE s (src text, dst text, tenant int);
    CREATE TABLE n (src numeric, dst numeric, tenant int);
    INSERT INTO g SELECT i, i % 5 + 1, i, i, 1, 'a', 1 FROM generate_series(1, 9) i;
    INSERT INTO f SELECT i, ARRAY[i, 1], i, i, 1 FROM generate_series(1, 9) i;
    INSERT INTO m SELECT i, i - 1, 1 FROM generate_series(1, 9) i;
    INSERT INTO s VALUES ('a', 'b', 1), ('b', 'c', 1);
    INSERT INTO n VALUES (1, 2, 1);
    CREATE VIEW v WITH (security_invoker) AS SELECT src, dst, weight / divisor weight FROM g
      WHERE numnode(words::tsquery) > 0;
    GRANT SELECT ON g, f, m, n, s, v TO PUBLIC;""" + "".join(
    f"""ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, SET (autovacuum_enabled = off);
        CREATE POLICY p ON {table} USING (tenant = current_setting('app.tenant')::int);
        SELECT gpugraph.track('{table}');"""
    for table in "gfmns"
)
CALLS = [
    "gpugraph.edges('g')",
    "gpugraph.nodes('g')",
    "gpugraph.edges('n')",
    "gpugraph.edges('v')",
    "gpugraph.k_hop('g', ARRAY[1, 50], 3)",
    "gpugraph.components('g')",
    "gpugraph.pagerank('g', weighted => true)",
    "gpugraph.shortest_paths('g', ARRAY[1, 1], ARRAY[4, 50], weighted => true)",
    "gpugraph.sample_at('g', ARRAY[1, 50], ARRAY[100, 100], ARRAY[-1])",
    "gpugraph.spmv('g', 'f')",
    "gpugraph.spmm('g', 'f')",
    "gpugraph.gather('f', ARRAY[1, 50])",
    "gpugraph.lookup('m', ARRAY[1, 50])",
    "gpugraph_text.edges('s')",
]
PREWARMS = [f"SELECT gpugraph.prewarm('{relation}')" for relation in "gfmnsv"]
VIEWS = [
    "TABLE gpugraph.resident",
    "SELECT relation, merges, merged_rows FROM gpugraph.merges",
    "TABLE gpugraph.progress",
]
OTHERS_ROWS = {
    "ordinary": "g SELECT i, 50, 1, 1, 1, 'a', 2 FROM generate_series(1, 300) i",
    "many": "g SELECT i, 50, 1, 1, 1, 'a', 2 FROM generate_series(1, 20000) i",
    "weights": "g VALUES (1, 2, NULL, NULL, 1, 'a', 2), (1, 4, -1, 1, 1, 'a', 2), (2, 3, 'NaN', 1, 1, 'a', 2)",
    "fraction": "n VALUES (1.5, 2, 2)",
    "zero divisor": "g VALUES (1, 2, 1, 1, 0, 'a', 2)",
    "notice": "g VALUES (1, 2, 1, 1, 1, '', 2)",
    "long key": "s VALUES (repeat('x', 9000), 'a', 2)",
    "repeated key": "m VALUES (1, 0, 2), (1, 0, 2), (50, NULL, 2)",
    "repeated node": "f VALUES (1, '{7, 7}', 7, 1, 2), (50, '{7, 7}', NULL, 1, 2), (50, '{8, 8}', 8, 1, 2)",
    "shape": "f VALUES (50, '{1, 2, 3}', 1, 1, 2), (51, '{1, NULL}', 1, 1, 2)",
}


def observe(session, tenant):
    """All that a tenant can see: rows, errors, notices and plans."""
    seen = []

    def note(notice):
        seen.append(notice.message_primary)

    session.add_notice_handler(note)
    session.execute(f"SET app.tenant = {tenant}")
    explain = "EXPLAIN (ANALYZE, TIMING OFF, BUFFERS OFF, SUMMARY OFF, FORMAT {}) SELECT * FROM {}"
    for sql in [
        *(explain.format(format, call) for call in CALLS for format in ("JSON", "TEXT")),
        *(f"SELECT * FROM {call}" for call in CALLS),
        *PREWARMS,
        *VIEWS,
    ]:
        try:
            seen.append((sql, session.rows(sql)))
        except psycopg.Error as error:
            seen.append((sql, error.sqlstate, str(error)))
    session.remove_notice_handler(note)
    return seen


@pytest.mark.parametrize("rows", OTHERS_ROWS)
@pytest.mark.parametrize("way", ["merged", "read"])
def test_another_tenants_rows_change_nothing(db, connect, role, rows, way):
    """PostgreSQL's own estimates follow a table's pages, so the tables get those pages first."""
    db.execute(TABLES)
    with db.transaction(force_rollback=True):
        db.execute(f"INSERT INTO {OTHERS_ROWS[rows]}")
    db.execute("VACUUM (TRUNCATE off) g, f, m, n, s")
    user = connect(role)
    with_rows, without_rows = observe(user, 1), observe(user, 3)
    assert [each for each in with_rows if len(each) != 2] == [], "the calls must work"
    db.execute(f"INSERT INTO {OTHERS_ROWS[rows]}")
    if way == "read":
        db.execute("SELECT gpugraph.evict(name) FROM unnest('{g, f, m, n, s, v}'::regclass[]) name")
    assert observe(user, 1) == with_rows
    assert observe(user, 3) == without_rows


def test_an_estimate_tells_only_what_plain_sql_tells(db, connect, role):
    db.execute(f"{TABLES} INSERT INTO {OTHERS_ROWS['many']}")
    user = connect(role)
    user.execute("SET app.tenant = 1")

    def estimate(rows):
        return user.value(f"EXPLAIN (FORMAT JSON) SELECT * FROM {rows}")[0]["Plan"]["Plan Rows"]

    for change in "SELECT", "ANALYZE g":
        db.execute(change)
        assert is_exact(user)
        assert estimate("gpugraph.edges('g')") == estimate("g") < 1000


@pytest.mark.parametrize("rows", sorted(set(OTHERS_ROWS) - {"many", "notice"}))
def test_a_tenants_own_rows_give_what_a_read_gives(db, connect, role, rows):
    db.execute(f"{TABLES} INSERT INTO {OTHERS_ROWS[rows]}")
    user = connect(role)

    def answers():
        return [each for each in observe(user, 2) if each[0].startswith("SELECT * FROM")]

    shared = answers()
    user.execute("SET default_transaction_isolation = serializable")
    assert repr(shared) == repr(answers())  # NaN is not equal to itself


def test_tenants_and_roles_share_one_read(db, connect, role):
    db.execute(f"{TABLES} INSERT INTO {OTHERS_ROWS['ordinary']}; CREATE ROLE {role}_too LOGIN")
    builds = db.status("builds")
    for tenant, name in enumerate([role, f"{role}_too"] * 3):
        user = connect(name)
        user.execute(f"SET app.tenant = {tenant}")
        assert is_exact(user)
    assert db.status("builds") == builds + 1
    assert is_exact(db)


def test_privileges_are_checked_though_the_copy_is_there(db, connect, role):
    db.execute(TABLES)
    user = connect(role)
    user.execute("SET app.tenant = 1")
    assert is_exact(user)
    db.execute("REVOKE SELECT ON g FROM PUBLIC")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        user.rows("SELECT * FROM gpugraph.edges('g')")


def test_a_tenants_own_view_never_meets_hidden_rows(db, connect, role):
    """The time that its expressions took would tell the tenant any hidden value."""
    db.execute(TABLES)
    user = connect(role)
    user.execute(
        """SET app.tenant = 1; SET app.least = 3;
           CREATE TEMP VIEW mine AS SELECT * FROM g WHERE weight > current_setting('app.least')::int"""
    )
    policy, own = conditions(user, "mine").values()
    assert policy == 'it hides rows from the owner of view "mine"' and own is None
    assert is_exact(user, "mine")


@pytest.mark.parametrize("key_type", calls.SCHEMAS)
def test_every_function_answers_as_if_there_were_no_other_tenant(db, connect, role, key_type):
    """The other tenants repeat some of this tenant's keys, and have keys of their own."""
    db.execute(calls.tables(key_type))
    queries, user = calls.every_query(db, key_type), connect(role)
    expected = [db.rows(query) for query in queries]
    keys = calls.key_columns(db)
    for table in keys:
        db.execute(
            f"""ALTER TABLE {table} ADD tenant int DEFAULT 1, ENABLE ROW LEVEL SECURITY;
                CREATE POLICY p ON {table} USING (tenant = current_setting('app.tenant')::int);
                GRANT SELECT ON {table} TO {role}; SELECT gpugraph.track('{table}')"""
        )

    def add_tenant(number):
        for table, key in keys.items():
            db.execute(
                f"""CREATE TEMP TABLE new AS SELECT * FROM {table} WHERE tenant = 1;
                    UPDATE new SET tenant = {number}, {key} = CASE {key}
                      WHEN k(1) THEN k(99) WHEN k(2) THEN k(1) WHEN k(3) THEN k(0) ELSE {key} END;
                    INSERT INTO {table} TABLE new; DROP TABLE new"""
            )

    def wrong_queries():
        return [sql for sql, rows in zip(queries, expected) if not is_close(user.rows(sql), rows)]

    add_tenant(2)
    user.execute("SET app.tenant = 1")
    assert wrong_queries() == []
    builds = db.status("builds")
    add_tenant(3)
    assert wrong_queries() == []
    for table in keys:
        db.execute(f"UPDATE {table} SET tenant = 4 WHERE tenant = 1")
    user.execute("SET app.tenant = 4")
    assert wrong_queries() == []
    assert db.status("builds") == builds
