"""Views and policies that depend on settings stay resident: in one copy, or in one for each value."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import wait_until
from harness.freshness import (
    assert_exact_and_private,
    assert_exact_and_resident,
    assert_merges,
    conditions,
    is_exact,
    origin,
)

TABLES = """
    CREATE TABLE g AS SELECT i src, i + 1 dst, i % 3 tenant, now() - i * interval '1 day' created
      FROM generate_series(1, 60) i;
    CREATE TABLE memberships (member, tenant) AS VALUES ('0', 0), ('1', 1), ('1', 2);
    CREATE FUNCTION uid() RETURNS int STABLE RETURN nullif(current_setting('app.who', true), '')::int;
    CREATE FUNCTION opaque() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN uid(); END';
    GRANT SELECT ON memberships TO PUBLIC; GRANT ALL ON g TO PUBLIC; SELECT gpugraph.track('g')"""
CONDITIONS = [
    "tenant = current_setting('app.who')::int",
    "tenant = (SELECT uid())",
    "tenant = opaque()",
    "tenant IN (SELECT tenant FROM memberships WHERE member = current_setting('app.who'))",
    "tenant = ANY (string_to_array(current_setting('app.who'), ',')::int[]) AND uid() IS NOT NULL",
    "created > current_date - 30 * uid()",
]


def warm(session, relation):
    assert "no other transaction has used these settings" in origin(session, relation).reason
    assert_exact_and_resident(session, relation)


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("way", ["view", "policy"])
@pytest.mark.parametrize("on_device", [True, False], ids=["one copy", "a copy for each"])
def test_values_stay_resident_and_take_merges(db, connect, role, condition, way, on_device):
    relation = "v" if way == "view" else "g"
    condition = condition if on_device else f"({condition}) IS TRUE"
    db.execute(f"{TABLES}; GRANT pg_read_all_stats TO {role}")
    if way == "view":
        db.execute(
            f"CREATE VIEW v AS SELECT src, dst FROM g WHERE {condition}; GRANT SELECT ON v TO PUBLIC"
        )
    else:
        db.execute(
            f"ALTER TABLE g ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON g USING ({condition})"
        )
    user = connect(role)
    builds = db.status("builds")
    for who in 0, 1:
        user.execute(f"SET app.who = {who}")
        (assert_exact_and_resident if on_device else warm)(user, relation)
    assert db.status("builds") == builds + (1 if on_device else 4)
    assert all((reason is None) == on_device for reason in conditions(user, relation).values())
    db.execute(
        "INSERT INTO g VALUES (100, 101, 0, now()), (102, 103, 1, now()); DELETE FROM g WHERE src < 4"
    )
    answers = []
    for who in 0, 1:
        user.execute(f"SET app.who = {who}")
        if who == 0 or not on_device:
            assert_merges(user, None, relation)
        assert_exact_and_resident(user, relation)
        answers.append(user.rows(f"SELECT * FROM gpugraph.edges('{relation}')"))
    assert answers[0] != answers[1]


def test_a_changed_membership_is_seen_at_once(db, connect, role):
    db.execute(
        f"""{TABLES}; ALTER TABLE g ENABLE ROW LEVEL SECURITY;
            CREATE POLICY p ON g USING (tenant IN (SELECT tenant FROM memberships))"""
    )
    user = connect(role)
    assert is_exact(user)
    builds = db.status("builds")
    db.execute("DELETE FROM memberships WHERE tenant = 2")
    assert is_exact(user) and user.value("SELECT count(*) FROM gpugraph.edges('g')") == 40
    assert db.status("builds") == builds


def test_a_call_that_waited_for_a_reloaded_list_sees_the_new_list(db, connect, role):
    """Under the snapshot from before the wait, the list would be empty, and would hide no row."""
    db.execute(
        f"""{TABLES}; ALTER TABLE g ENABLE ROW LEVEL SECURITY;
            CREATE POLICY p ON g USING (tenant NOT IN (SELECT tenant FROM memberships))"""
    )
    user = connect(role)
    user.execute("PREPARE edges AS SELECT count(*) FROM gpugraph.edges('g'); EXECUTE edges")
    waits = f"SELECT pg_blocking_pids({user.info.backend_pid}) <> '{{}}'"
    with ThreadPoolExecutor() as pool:
        with db.transaction():
            db.execute("TRUNCATE memberships; INSERT INTO memberships VALUES ('0', 0), ('0', 1)")
            count = pool.submit(user.value, "EXECUTE edges")
            wait_until(lambda: db.value(waits))
        assert count.result() == 20


@pytest.mark.parametrize(
    "query",
    [
        "SELECT src, dst FROM t, s WHERE CASE WHEN kind = 'id' THEN who::int = src ELSE true END",
        "SELECT src, who::int dst FROM t JOIN t u USING (src), s WHERE who ~ '^[0-9]+$'",
        """SELECT src, CASE WHEN kind = 'id' THEN who::int ELSE dst END dst FROM t, s
           WHERE kind <> current_setting('app.other')""",
    ],
)
def test_a_value_that_no_row_reaches_raises_no_error(db, query):
    """A costly page makes the call compare the plans for all rows and for its own."""
    db.execute(
        f"""CREATE TABLE t (src, dst, kind) AS VALUES (1, 2, 'name'); ANALYZE t;
            CREATE VIEW g AS WITH s AS (SELECT current_setting('app.who') who) {query};
            SELECT gpugraph.track('t'); SET seq_page_cost = 1e4;
            SET app.who = ann; SET app.other = bob"""
    )
    assert_exact_and_private(db, "could not be planned")
    db.execute("SET app.who = 1")
    assert is_exact(db)
    assert_exact_and_resident(db)


def test_a_copy_by_settings_is_shown_only_to_its_builder(db, connect, role):
    db.execute(
        f"{TABLES}; CREATE VIEW v AS TABLE g; CREATE OR REPLACE VIEW v AS SELECT * FROM g WHERE {CONDITIONS[0]}"
    )
    db.execute(f"GRANT SELECT ON v TO {role}; SET app.who = 1")
    assert_exact_and_resident(db, "v")
    user = connect(role)
    shown = "SELECT count(*) FROM gpugraph.{} WHERE relation = 'v'::regclass"
    assert [user.value(shown.format(view)) for view in ("resident", "merges")] == [0, 0]
    db.execute(f"GRANT pg_read_all_stats TO {role}")
    assert user.value(shown.format("resident")) == 1


def test_a_value_that_is_new_in_each_transaction_keeps_nothing(db):
    db.execute(
        f"{TABLES}; CREATE VIEW v AS SELECT src, dst FROM g WHERE now() - created < interval '9 days'"
    )
    builds = db.status("builds")
    for _ in range(3):
        with db.transaction():
            assert is_exact(db, "v") and is_exact(db, "v")
    assert db.status("builds") == builds + 3
    assert db.rows("SELECT FROM gpugraph.resident WHERE relation = 'v'::regclass") == []


def test_a_value_that_sql_never_reaches_may_fail(db):
    db.execute(
        f"""{TABLES}; CREATE VIEW v AS SELECT src, dst FROM g
            WHERE CASE WHEN src > 0 THEN true ELSE current_setting('app.unset')::bool END"""
    )
    assert_exact_and_private(db, "failed", "v")


def test_a_large_subquery_is_no_key(db):
    db.execute(
        f"{TABLES}; CREATE VIEW v AS SELECT src, dst FROM g WHERE src IN (SELECT generate_series(1, length(current_user) * 10000))"
    )
    assert_exact_and_private(db, "too much", "v")


def test_a_hidden_row_never_meets_the_views_expressions(db, connect, role):
    db.execute(
        f"""{TABLES}; ALTER TABLE g ENABLE ROW LEVEL SECURITY;
            CREATE POLICY p ON g USING (tenant + 0 + 0 + 0 <> 0);
            CREATE VIEW v WITH (security_invoker) AS SELECT src, dst FROM g WHERE 2 / tenant = 1;
            GRANT SELECT ON v TO {role}"""
    )
    user = connect(role)
    assert_exact_and_resident(user, "v")
    db.execute("INSERT INTO g VALUES (100, 101, 0), (102, 103, 2)")
    assert_merges(user, 1, "v")


@pytest.mark.parametrize(
    "condition, change",
    [
        ("at AT TIME ZONE 'IST' < '2020-01-01 09:00+00'", "SET timezone_abbreviations = 'India'"),
        (
            "at > timestamp '2020-01-01 12:00' AT TIME ZONE 'IST' AT TIME ZONE 'UTC'",
            "SET timezone_abbreviations = 'India'",
        ),
        ("at < timestamptz '2020-01-01 09:00+00'", "SET timezone = 'Asia/Tokyo'"),
        (
            "extract(day FROM age(timezone(interval '0', at - interval '1 day'), '2019-11-30 20:00Z')) = 1",
            "SET timezone = 'Asia/Tokyo'",
        ),
        (
            "to_tsvector('mine', label) @@ 'run'",
            "ALTER TEXT SEARCH CONFIGURATION mine ALTER MAPPING FOR asciiword WITH simple",
        ),
        (
            "'run'::tsvector @@ to_tsquery('mine', 'running')",
            "ALTER TEXT SEARCH CONFIGURATION mine ALTER MAPPING FOR asciiword WITH simple",
        ),
        (
            "is_running(label)",
            "ALTER TEXT SEARCH CONFIGURATION mine ALTER MAPPING FOR asciiword WITH simple",
        ),
        ("quote_ident(label) = label", "SET quote_all_identifiers = on"),
        ("length(textin(float8out(src / 3::float8))) > 9", "SET extra_float_digits = -12"),
    ],
)
def test_immutable_functions_that_read_settings_or_catalogs(db, condition, change):
    db.execute(
        f"""SET timezone = 'UTC'; CREATE TEXT SEARCH CONFIGURATION mine (COPY = english);
            CREATE TABLE t AS SELECT i src, i dst, 'running' AS label, timestamp '2020-01-01' + i * interval '1 hour' AS at
              FROM generate_series(1, 23) i;
            CREATE FUNCTION is_running(text) RETURNS bool IMMUTABLE
              RETURN length($1) > length(textin(tsqueryout(to_tsquery('mine', 'running'))));
            CREATE VIEW g AS SELECT src, dst FROM t WHERE {condition}; SELECT gpugraph.track('t')"""
    )
    before = [db.rows("SELECT * FROM gpugraph.edges('g')") for _ in range(3)][-1]
    db.execute(change)
    assert is_exact(db)
    assert db.rows("SELECT * FROM gpugraph.edges('g')") != before


def test_an_inlined_function_that_is_replaced(db):
    db.execute(
        f"""{TABLES}; CREATE FUNCTION keeps(int) RETURNS bool STABLE RETURN $1 = uid();
            CREATE VIEW v AS SELECT src, dst FROM g WHERE keeps(tenant); SET app.who = 1"""
    )
    assert_exact_and_resident(db, "v")
    db.execute("CREATE OR REPLACE FUNCTION keeps(int) RETURNS bool STABLE RETURN $1 <> uid()")
    assert is_exact(db, "v")


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "SERIALIZABLE"])
def test_a_condition_that_ignores_the_row_comes_first(db, isolation):
    """The planner puts it above the scan, yet it is tested before the scan starts."""
    db.execute(
        f"""{TABLES}; CREATE VIEW v AS SELECT src, dst FROM g WHERE 2 / tenant = 1 AND uid() = 1;
            SET app.who = 0; SET default_transaction_isolation = '{isolation}'"""
    )
    assert db.rows("SELECT * FROM gpugraph.edges('v')") == db.rows("TABLE v") == []
