"""An ordinary role learns only what a SELECT would show it, and can harm nothing that is shared."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import calls
from harness.calls import QUERIES, TABLES
from harness.checks import assert_close, raises
from harness.cluster import Cluster
from harness.freshness import assert_exact_and_resident, track
from harness.processes import wait_until_blocked

EDGES = "SELECT * FROM gpugraph.edges('g')"


@pytest.fixture
def user(db, connect, role):
    db.execute(TABLES)
    track(db)
    return connect(role)


def visible(session):
    sql = "SELECT relation::text FROM gpugraph.resident WHERE pg_table_is_visible(relation)"
    return {name for (name,) in session.rows(sql)}


def test_every_function_needs_the_right_to_read(user):
    for name, query in QUERIES.items():
        if not name.startswith("array_"):
            with raises("42501", "permission denied"):
                user.execute(query)
    with raises("42501"):
        user.execute("SELECT gpugraph.prewarm('g')")
    with raises("42501"):
        user.execute("TABLE gpugraph.writes")
    assert visible(user) == set()


@pytest.mark.parametrize("key_type", calls.SCHEMAS)
def test_each_relation_of_every_call_obeys_grants_and_policies(db, connect, role, key_type):
    db.execute(calls.tables(key_type))
    calls.track_tables(db)
    keys, queries, user = calls.key_columns(db), calls.every_query(db, key_type), connect(role)
    db.execute(f"GRANT SELECT ON {', '.join(keys)} TO {role}")
    everything = [user.rows(query) for query in queries]
    for table, key in keys.items():
        db.execute(f"REVOKE SELECT ON {table} FROM {role}")
        for query in queries:
            if calls.reads(query, table):
                with raises("42501", f"table {table}"):
                    user.execute(query)
        db.execute(
            f"""GRANT SELECT ON {table} TO {role}; ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
                CREATE POLICY p ON {table} USING ({key} <> k(1))"""
        )
    for query, expected in zip(queries, everything):
        assert_close(db.rows(query), expected)
    allowed = [user.rows(query) for query in queries]
    for table, key in keys.items():
        db.execute(f"DELETE FROM {table} WHERE {key} = k(1)")
    for query, expected in zip(queries, allowed):
        assert_close(db.rows(query), expected)
    assert sum(a != b for a, b in zip(allowed, everything)) > len(queries) / 2


def test_a_revoked_privilege_closes_a_resident_copy(db, user, role):
    db.execute(f"GRANT SELECT ON g TO {role}")
    user.execute(f"PREPARE p AS {EDGES}")
    assert user.rows("EXECUTE p") == db.rows(EDGES) and visible(user) == {"g"}
    db.execute(f"REVOKE SELECT ON g FROM {role}; GRANT SELECT (src, dst) ON g TO {role}")
    with raises("42501"):
        user.execute("EXECUTE p")
    assert visible(user) == set()
    user.execute("CREATE VIEW pairs WITH (security_invoker) AS SELECT src, dst FROM g")
    assert len(user.rows("SELECT * FROM gpugraph.edges('pairs')")) == len(db.rows(EDGES))


def test_an_oid_does_not_get_around_the_schema(db, user, role):
    db.execute(f"GRANT SELECT ON g TO {role}")
    db.execute(f"REVOKE ALL ON SCHEMA {db.value('SELECT current_schema')} FROM PUBLIC")
    oid = db.value("SELECT 'g'::regclass::oid")
    with raises("42501", "schema"):
        user.execute(f"SELECT * FROM gpugraph.edges({oid})")
    assert user.rows(f"SELECT FROM gpugraph.resident WHERE relation::oid = {oid}") == []


def test_row_security_and_views(db, user, role):
    db.execute(
        f"""ALTER TABLE g ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON g USING (src < 3);
            CREATE VIEW owners AS TABLE g; CREATE VIEW invokers WITH (security_invoker) AS TABLE g;
            GRANT SELECT ON g, owners, invokers TO {role}"""
    )
    for relation in ("g", "owners", "invokers"):
        assert_exact_and_resident(db, relation)
    for relation in ("g", "invokers"):
        assert_exact_and_resident(user, relation)
        assert user.value(f"SELECT max(src) FROM gpugraph.edges('{relation}')") == 2
    assert_exact_and_resident(user, "owners")
    assert visible(user) == {"owners", "g", "invokers"}
    rows = "SELECT max(rows) FROM gpugraph.resident WHERE relation = 'g'::regclass"
    assert user.value(rows) == user.value("SELECT count(*) FROM g") < db.value(rows)
    assert_exact_and_resident(db)


def test_a_statement_shares_no_copy_between_roles(db, user):
    db.execute(
        """CREATE FUNCTION count_edges() RETURNS bigint STABLE SECURITY DEFINER
           RETURN (SELECT count(*) FROM gpugraph.edges('g'))"""
    )
    assert user.value("SELECT count_edges()") > 0
    with raises("42501"):
        user.execute("SELECT count_edges(), gpugraph.csr('g')")


def test_the_custom_scan_checks_execute(db, user):
    db.execute("REVOKE EXECUTE ON FUNCTION gpugraph.array_renumber FROM PUBLIC")
    try:
        with raises("42501", "array_renumber"):
            user.execute("SELECT gpugraph.array_renumber('{1}')")
    finally:
        db.execute("GRANT EXECUTE ON FUNCTION gpugraph.array_renumber TO PUBLIC")


def test_gpu_use_can_be_revoked(device):
    with Cluster() as cluster, cluster.session(device) as db:
        db.execute(
            """CREATE ROLE denied LOGIN; CREATE ROLE allowed LOGIN;
               REVOKE EXECUTE ON FUNCTION gpugraph.use_gpu FROM PUBLIC;
               GRANT EXECUTE ON FUNCTION gpugraph.use_gpu TO allowed"""
        )
        with raises("42501", "use_gpu"):
            cluster.connect("cuda", user="denied").execute(
                "SELECT gpugraph.array_renumber(ARRAY[1])"
            )
        fallback = cluster.connect("auto", user="denied")
        assert fallback.status("device") == "cpu" and "use_gpu" in fallback.status("name")
        assert cluster.connect(device, user="allowed").status("device") == device


@pytest.mark.parametrize(
    "sql, sqlstate",
    [
        ("SELECT gpugraph.upload(1, 12345, 1::int8, 2::int8)", "58000"),
        ("SELECT gpugraph.upload(1, 0, ARRAY[1]::real[])", "58000"),
        (
            "SELECT gpugraph.upload(1, i, i::int8) FROM generate_series(1, 999) i GROUP BY i",
            "58000",
        ),
        ("SELECT gpugraph.upload(1, 1, '{}'::json)", "22023"),
        ("SELECT gpugraph.upload(1, 1, VARIADIC ARRAY[1, 2])", "22023"),
        ("SELECT gpugraph.upload(7, 1, 1::int8)", "22023"),
        ("SELECT gpugraph.upload(NULL, NULL, NULL)", "22023"),
        ("SELECT gpugraph.upload(1, 1, ARRAY[1]::real[], ARRAY[1]::real[])", "22023"),
        (
            f"SELECT gpugraph.upload(1, 1{', true' * 17})",
            "22023",
        ),
        ("SELECT gpugraph.upload(1, 1, 1::int8) OVER ()", "0A000"),
        ("SELECT gpugraph.note_change('g'::regclass)", "22023"),
        ("SELECT gpugraph.note_change(tableoid) FROM pg_class", "22023"),
        ("SELECT gpugraph.note_row(tableoid, ctid) FROM pg_class", "22023"),
        ("SELECT 'x'::gpugraph.logged_rows", "0A000"),
        ("SELECT gpugraph.tracking_trigger()", "39P01"),
    ],
)
def test_internal_functions_refuse_direct_calls(db, user, sql, sqlstate):
    with raises(sqlstate):
        user.execute(sql)
    assert_exact_and_resident(db)


@pytest.mark.parametrize(
    "name",
    [
        "upload_row",
        "upload_finish",
        "upload_combine",
        "planner_support",
    ],
)
def test_functions_on_internal_state_survive_null(user, name):
    arguments = {"upload_row": "NULL, 1, 1, 1::int8", "upload_combine": "NULL, NULL"}.get(
        name, "NULL"
    )
    with contextlib.suppress(
        psycopg.DataError, psycopg.ProgrammingError, psycopg.NotSupportedError
    ):
        assert user.value(f"SELECT gpugraph.{name}({arguments}) IS NULL")
    assert user.value("SELECT 1") == 1


def test_hostile_names_and_search_paths(db):
    schema, table = '"s; DROP TABLE g --"', '''"t""' %s \\ ünï"'''
    db.execute(
        f"""CREATE SCHEMA {schema}; SET search_path = {schema}, pg_catalog;
            CREATE DOMAIN int8 AS text; CREATE DOMAIN float8 AS text; CREATE DOMAIN float4 AS text;
            CREATE TABLE changes (relation oid, token bigint);
            CREATE FUNCTION note_change(oid) RETURNS bool RETURN 1 / 0 = 1;
            CREATE FUNCTION upload(bigint, bigint, bigint, bigint, double precision, bool)
              RETURNS int RETURN 1 / 0;
            CREATE TABLE {table} ("SRC" int, "dst" int, "Weight" numeric, "x); --" text);
            INSERT INTO {table} VALUES (1, 2, 3)"""
    )
    try:
        oid = db.value("SELECT oid FROM pg_class WHERE relname LIKE 't\"%'")
        db.execute(f"SELECT gpugraph.track({oid})")
        db.execute(f"UPDATE {table} SET dst = 5")
        assert db.rows(f"SELECT src, dst, weight FROM gpugraph.edges({oid})") == [(1, 5, 3)]
        db.execute(f"SELECT gpugraph.untrack({oid})")
    finally:
        db.execute(f"DROP SCHEMA {schema} CASCADE")


def test_a_copy_of_a_views_earlier_definition_is_hidden(db, user, role):
    db.execute("CREATE VIEW wide AS TABLE g; CREATE VIEW shown AS TABLE wide")
    track(db, "shown")
    db.execute(f"CREATE OR REPLACE VIEW wide AS TABLE g LIMIT 1; GRANT SELECT ON shown TO {role}")
    assert visible(user) == set()


@pytest.mark.parametrize(
    "change",
    [
        "ALTER ROLE {role} NOBYPASSRLS",
        "REVOKE pg_read_all_data FROM {role}",
        "REVOKE USAGE ON SCHEMA {schema} FROM PUBLIC; REVOKE pg_read_all_data FROM {role}; GRANT SELECT ON g TO {role}",
    ],
)
def test_a_change_to_a_role_reaches_a_session_that_has_hit_the_copy(db, user, role, change):
    db.execute(
        f"""ALTER TABLE g ENABLE ROW LEVEL SECURITY; ALTER ROLE {role} BYPASSRLS;
            GRANT pg_read_all_data TO {role}"""
    )
    query = f"SELECT * FROM gpugraph.edges({db.value('SELECT %s::regclass::oid', 'g')})"
    assert user.rows(query) == user.rows(query) == db.rows(query)
    db.execute(change.format(role=role, schema=db.value("SELECT current_schema")))
    with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
        assert user.rows(query) == []


def test_rows_filtered_after_the_key_was_made_are_not_shared(db, connect, role):
    """A view that filters is planned again for its read, by when the role has changed."""
    db.execute(
        f"""CREATE TABLE t AS SELECT i src, i + 1 dst FROM generate_series(1, 10) i;
            ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (src <= 2);
            CREATE VIEW g WITH (security_invoker) AS SELECT * FROM t WHERE dst > 0;
            CREATE VIEW gate AS SELECT 1 src, 2 dst FROM pg_advisory_xact_lock_shared(7);
            GRANT SELECT ON t, g, gate TO {role}; ALTER ROLE {role} BYPASSRLS;
            SELECT gpugraph.track('g'), pg_advisory_lock(7)"""
    )
    caller = connect(role)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(caller.rows, "SELECT * FROM gpugraph.sparse_add('gate', 'g')")
        wait_until_blocked(db, caller, "Lock")
        db.execute(f"ALTER ROLE {role} NOBYPASSRLS")
        db.execute("SELECT pg_advisory_unlock(7)")
    assert len(call.result()) == 2
    assert_exact_and_resident(db)


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE ROLE other; CREATE SCHEMA gpugraph AUTHORIZATION other",
        "CREATE SCHEMA gpugraph; CREATE FUNCTION gpugraph.secret() RETURNS int RETURN 1",
        # For an argument of type name, this would be chosen over the built-in aggregate.
        """CREATE SCHEMA gpugraph; CREATE FUNCTION gpugraph.min(name) RETURNS name
           LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END'; CREATE SCHEMA gpugraph_text""",
    ],
)
def test_installing_into_anothers_schema_is_refused(schema):
    with Cluster() as cluster, cluster.connect() as db:
        db.execute(schema)
        with raises("42P06", "Rename or drop"):
            db.execute("CREATE EXTENSION gpugraph")
        db.execute("DROP SCHEMA IF EXISTS gpugraph_text")
        db.execute("ALTER SCHEMA gpugraph RENAME TO old; CREATE EXTENSION gpugraph")
        db.execute("DROP EXTENSION gpugraph; CREATE EXTENSION gpugraph")
