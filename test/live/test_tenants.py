"""Tenants share one copy, and none of them can tell what rows the others have."""

import psycopg
import pytest

from harness.freshness import conditions, is_exact

TABLES = """
    CREATE TABLE g (src numeric, dst numeric, weight float8, time int, divisor int, words text, tenant int);
    CREATE TABLE f (node int, features real[], value float8, time int, tenant int);
    CREATE TABLE m (key int, idx int, tenant int);
    CREATE TABLE s (src text, dst text, tenant int);
    INSERT INTO g SELECT i, i % 5 + 1, i, i, 1, 'a', 1 FROM generate_series(1, 9) i;
    INSERT INTO f SELECT i, ARRAY[i, 1], i, i, 1 FROM generate_series(1, 9) i;
    INSERT INTO m SELECT i, i - 1, 1 FROM generate_series(1, 9) i;
    INSERT INTO s VALUES ('a', 'b', 1), ('b', 'c', 1);
    CREATE VIEW v WITH (security_invoker) AS SELECT src, dst, weight / divisor weight FROM g
      WHERE numnode(words::tsquery) > 0;
    GRANT SELECT ON g, f, m, s, v TO PUBLIC;""" + "".join(
    f"""ALTER TABLE {table} ENABLE ROW LEVEL SECURITY; SELECT gpugraph.track('{table}');
        CREATE POLICY p ON {table} USING (tenant = current_setting('app.tenant')::int);"""
    for table in "gfms"
)
CALLS = [
    "gpugraph.edges('g')",
    "gpugraph.nodes('g')",
    "gpugraph.edges('v')",
    "gpugraph.k_hop('g', ARRAY[1, 50], 3)",
    "gpugraph.components('g')",
    "gpugraph.pagerank('g', weighted => true)",
    "gpugraph.shortest_paths('g', ARRAY[1], ARRAY[4, 50], weighted => true)",
    "gpugraph.sample_at('g', ARRAY[1, 50], ARRAY[100, 100], ARRAY[-1])",
    "gpugraph.spmv('g', 'f')",
    "gpugraph.spmm('g', 'f')",
    "gpugraph.gather('f', ARRAY[1, 50])",
    "gpugraph.lookup('m', ARRAY[1, 50])",
    "gpugraph_text.edges('s')",
]
PREWARMS = [f"SELECT gpugraph.prewarm('{relation}')" for relation in "gfmsv"]
VIEWS = [
    "TABLE gpugraph.resident",
    "SELECT relation, merges, merged_rows FROM gpugraph.merges",
    "TABLE gpugraph.progress",
]
OTHERS_ROWS = {
    "ordinary": "g SELECT i, 50, 1, 1, 1, 'a', 2 FROM generate_series(1, 300) i",
    "many": "g SELECT i, 50, 1, 1, 1, 'a', 2 FROM generate_series(1, 20000) i",
    "weights": "g VALUES (1, 2, NULL, NULL, 1, 'a', 2), (1, 4, -1, 1, 1, 'a', 2), (2, 3, 'NaN', 1, 1, 'a', 2)",
    "fraction": "g VALUES (1.5, 2, 1, 1, 1, 'a', 2)",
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
    explain = "EXPLAIN (ANALYZE, TIMING OFF, SUMMARY OFF, FORMAT {}) SELECT * FROM {}"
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
    db.execute(TABLES)
    user = connect(role)
    with_rows, without_rows = observe(user, 1), observe(user, 3)
    assert all(len(each) == 2 for each in with_rows), "the calls must work"
    db.execute(f"INSERT INTO {OTHERS_ROWS[rows]}")
    if way == "read":
        db.execute("SELECT gpugraph.evict(name) FROM unnest('{g, f, m, s, v}'::regclass[]) name")
    assert observe(user, 1) == with_rows
    assert observe(user, 3) == without_rows


@pytest.mark.parametrize("rows", sorted(set(OTHERS_ROWS) - {"many", "notice"}))
def test_a_tenants_own_rows_give_what_a_read_gives(db, connect, role, rows):
    db.execute(f"{TABLES} INSERT INTO {OTHERS_ROWS[rows]}")
    user = connect(role)

    def answers():
        return [each for each in observe(user, 2) if each[0].startswith("SELECT * FROM")]

    shared = answers()
    user.execute("SET default_transaction_isolation = serializable")
    assert shared == answers()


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
