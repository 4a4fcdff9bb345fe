"""A list that a view or policy searches for each row is hashed, whatever the two types are.

The device tests most lists itself. IS TRUE keeps a list from it.
"""

import itertools

import pytest

from harness.freshness import assert_merges, is_exact
from harness.modules import build_module

# For each family of types that compare with each other: its types, its i-th ordinary value, and
# values that some of those types cannot hold, or that convert in unusual ways.
FAMILIES = [
    (["int2", "int4", "int8", "numeric"], "i", ["-1", "65537", "4294967297", "-32768", "1.5"]),
    (["float4", "float8"], "i", ["0.1", "NaN", "-0", "Infinity", "1e300", "1e-300", "16777217"]),
    (["name", "text", "varchar"], "'n' || i", ["", "x" * 63, "x" * 64, "é" * 32]),
    (
        ["date", "timestamp", "timestamptz"],
        "date '1990-01-01' + i",
        [
            "infinity",
            "-infinity",
            "4714-11-24 BC",
            "294276-12-31 23:00",
            "300000-01-01",
            "1990-01-02 12:00",
            # The clocks of the test's zone skipped a whole day, skipped an hour, and repeated one.
            "2011-12-30",
            "2011-12-31",
            "2012-09-30 03:30",
            "2012-09-30 04:30",
            "2012-04-01 03:30+13",
            "2012-04-01 03:30+14",
        ],
    ),
    (["money"], "i", ["-0.01"]),
    (["varbit"], "i::bit(12)", ["", "0", "00"]),
]
PAIRS = [
    pytest.param(row, member, value, unusual, id=f"{row}-{member}")
    for types, value, unusual in FAMILIES
    for row, member in itertools.product(types, types)
    # SQL casts the row to numeric, so this is the same as numeric with numeric.
    if member != "numeric" or row in ("int8", "numeric")
]
MEMBERS = "SELECT x FROM members WHERE current_setting('app.who') = 'me'"


@pytest.fixture(scope="module")
def module(cluster):
    return build_module(cluster, "prepared_functions")


def make_tables(db, row, member, value, unusual):
    db.execute(
        f"""SET app.who = me; SET timezone = 'Pacific/Apia'; SET enable_hashagg = off; SET jit = off;
            CREATE TABLE t (src serial, x {row}); CREATE TABLE members (x {member});
            INSERT INTO t (x) SELECT ({value})::{row} FROM generate_series(1, 300) i;
            INSERT INTO t (x) VALUES (NULL);
            INSERT INTO members SELECT ({value})::{member} FROM generate_series(1, 400, 2) i;
            CREATE PROCEDURE add(target text, type text, value text) LANGUAGE plpgsql AS $$BEGIN
              EXECUTE format('INSERT INTO %s (x) VALUES (%L::%s)', target, value, type);
              EXCEPTION WHEN data_exception THEN END$$;
            SELECT gpugraph.track('t')"""
    )
    for each in unusual:
        db.execute("CALL add('t', %s, %s)", (row, each))


def hashed_lists(db):
    """How many hash functions one call of edges('g') prepares. The module must be loaded."""
    notices = db.listen_to_notices()
    db.execute("SELECT FROM gpugraph.edges('g')")
    return sum("hash" in notice for notice in notices)


@pytest.mark.parametrize("row, member, value, unusual", PAIRS)
def test_lists_are_hashed(db, module, row, member, value, unusual):
    make_tables(db, row, member, value, unusual)
    db.execute(f"LOAD '{module}'")
    for test in "IN", "NOT IN":
        rows = f"src, 0 dst FROM t WHERE (x {test} ({MEMBERS})) IS TRUE"
        db.execute(f"CREATE OR REPLACE VIEW g AS SELECT DISTINCT {rows}")
        assert hashed_lists(db) > 0, "through a plan"
        assert is_exact(db)

        db.execute(f"CREATE OR REPLACE VIEW g AS SELECT {rows}")
        assert hashed_lists(db) > 0, "from pages"
        assert is_exact(db)
        assert hashed_lists(db) == 0, "resident"

        builds = db.status("builds")
        db.execute("INSERT INTO t (x) SELECT x FROM t")
        assert hashed_lists(db) > 0, "in a merge"
        assert is_exact(db) and db.status("builds") == builds


@pytest.mark.parametrize("row, member, value, unusual", PAIRS)
def test_unusual_members_match_as_in_sql(db, row, member, value, unusual):
    make_tables(db, row, member, value, unusual)
    # With IS TRUE, the plain query too compares each row with each member. A merge join, which it
    # might use otherwise, misses matches around a change of the clocks.
    db.execute(f"CREATE VIEW g AS SELECT src, 0 dst FROM t WHERE (x IN ({MEMBERS})) IS TRUE")
    db.execute(
        f"CREATE VIEW others AS SELECT src, 0 dst FROM t WHERE (x NOT IN ({MEMBERS})) IS TRUE"
    )
    db.execute(f"CREATE VIEW on_device AS SELECT src, 0 dst FROM t WHERE x NOT IN ({MEMBERS})")
    db.execute("CREATE TABLE ordinary AS TABLE members")
    for each in [*unusual, None]:
        db.execute("DELETE FROM members; INSERT INTO members TABLE ordinary")
        db.execute("CALL add('members', %s, %s)", (member, each))
        assert is_exact(db) and is_exact(db, "others") and is_exact(db, "on_device"), each


def test_a_null_is_not_outside_a_list_that_no_row_can_match(db):
    make_tables(db, "int2", "int8", "i", [])
    db.execute("UPDATE members SET x = x + 65536")
    db.execute(f"CREATE VIEW g AS SELECT src, 0 dst FROM t WHERE (x NOT IN ({MEMBERS})) IS TRUE")
    assert db.value("SELECT count(*) FROM gpugraph.edges('g')") == 300


@pytest.mark.parametrize(
    "condition, lists",
    [
        ("x = ANY (string_to_array(current_setting('app.list'), ',')::int[])", 1),
        (f"x IN ({', '.join(map(str, range(200)))})", 1),
        (f"x IN ({MEMBERS}) OR CASE WHEN src > 9 THEN src + 1 IN ({MEMBERS}) END", 2),
    ],
    ids=["setting", "literal", "nested"],
)
def test_other_lists_are_hashed_in_a_merge(db, module, condition, lists):
    make_tables(db, "int2", "int8", "i", [])
    db.execute(
        f"""SET app.list = '{",".join(map(str, range(200)))}'; LOAD '{module}';
            CREATE VIEW g AS SELECT src, 0 dst FROM t WHERE ({condition}) IS TRUE"""
    )
    assert is_exact(db) and is_exact(db)
    db.execute("INSERT INTO t (x) SELECT x FROM t")
    assert hashed_lists(db) == lists
    db.execute("INSERT INTO t (x) VALUES (1)")
    assert_merges(db, None)


def test_an_index_serves_a_list_of_another_type(db):
    make_tables(db, "int4", "int8", "i", [])
    db.execute(
        f"""INSERT INTO t (x) SELECT generate_series(1000, 200000); CREATE INDEX ON t (x); ANALYZE t;
            CREATE VIEW g AS SELECT src, 0 dst FROM t WHERE x IN ({MEMBERS}); BEGIN"""
    )
    scans = "SELECT idx_scan FROM pg_stat_xact_user_tables WHERE relid = 't'::regclass"
    before = db.value(scans)
    assert db.value("SELECT count(*) FROM gpugraph.edges('g')") == 150
    assert db.value(scans) > before
