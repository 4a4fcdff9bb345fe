"""What the engine filters, sorts and cuts must be the rows that PostgreSQL itself would keep."""

import random
import re

import pytest

from harness import calls
from harness.checks import raises
from harness.plans import allow_workers, plan, scans

NUMBERS = ["'NaN'", "'Infinity'", "'-Infinity'", "0", "'-0'", "0.1", "1", "-2.5", "NULL"]
INTEGERS = ["0", "1", "7::int2", "40", "-3", "9223372036854775807", f"({-(2**63)})::int8", "NULL"]
OPERATORS = ["=", "<>", "<", "<=", ">", ">="]
# Calls with columns of every storage: nullable, constant, absent, narrow, and arrays.
SOURCES = {
    "edges('odd')": "src dst weight id src_idx",
    "edges('bare')": "src dst weight id dst_idx",
    "nodes('odd')": "node idx in_degree",
    "remap('odd', keys(5, NULL, 9000, 3, 5, 1))": "key idx",
    "k_hop('odd', keys(1, 9001), 2)": "node hop",
    "spmm('bare', 'f')": "node",
    "array_renumber(keys(8, 3, 700, 3, 12))": "key idx",
}


def make_relations(db, key_type):
    weights = ", ".join(NUMBERS)
    db.execute(
        f"""{calls.tables(key_type)}
            CREATE TABLE odd AS SELECT k(i % 97 * 2) src, k(i * i % 89 * 2) dst,
                (ARRAY[{weights}]::float8[])[1 + i * 7 % 9] weight,
                CASE i % 50 WHEN 0 THEN NULL WHEN 1 THEN {2**63 - 1} WHEN 2 THEN {-(2**63)}
                  ELSE i % 60 END::bigint id
              FROM generate_series(1, 6000) i;
            CREATE TABLE bare AS SELECT src, dst FROM g;
            SELECT gpugraph.track('odd'), gpugraph.track('bare')"""
    )


def random_value(rng, column):
    if column == "weight":
        return f"({rng.choice(NUMBERS)})::{rng.choice(['float8', 'float4'])}"
    if column in ("src", "dst", "node", "key"):
        return f"k({rng.choice([rng.randrange(30), rng.randrange(200), 9000, 'NULL'])})"
    return rng.choice(INTEGERS).replace("NULL", "NULL::bigint")


def random_condition(rng, column):
    values = [random_value(rng, column) for _ in range(rng.randint(1, 6))]
    return rng.choice(
        [
            f"{column} {rng.choice(OPERATORS)} {values[0]}",
            f"{values[0]} {rng.choice(OPERATORS)} {column}",
            f"{column} {rng.choice(OPERATORS)} (SELECT {values[0]})",
            f"{column} = ANY (ARRAY[{', '.join(values)}])",
            f"{column} = ANY (ARRAY(SELECT {values[0]} WHERE {rng.random() < 0.7}))",
            f"{column} IS {rng.choice(['', 'NOT'])} NULL",
            f"length({column}::text) > 1",
        ]
    )


def random_query(rng):
    """Its rows have one right order: the call's own, or by all the columns that it returns."""
    source, names = rng.choice(list(SOURCES.items()))
    columns = rng.sample(names.split(), len(names.split()))
    conditions = [random_condition(rng, rng.choice(columns)) for _ in range(rng.randrange(3))]
    where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
    if rng.random() < 0.5:
        checksum = f"count(*), sum(hashtext(({', '.join(columns)})::text))"
        return source, f"SELECT {rng.choice(['*', checksum])} FROM @{where}"
    columns = columns[: rng.randint(1, len(columns))]
    ways = ["", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
    order = ", ".join(column + rng.choice(ways) for column in columns)
    limit = rng.choice(
        ["0", "1", "10", "(SELECT 700)", "5 OFFSET 40", "100000", "3 OFFSET NULL", "ALL"]
    )
    return source, f"SELECT {', '.join(columns)} FROM @{where} ORDER BY {order} LIMIT {limit}"


def comparable(rows):
    """As text, so that NaN is equal to itself. The two zeros tie, so either may come first."""
    return [re.sub(r"-0\.0\b", "0.0", repr(row)) for row in rows]


@pytest.mark.parametrize("key_type", calls.SCHEMAS)
def test_rows_are_the_same_with_and_without_pushdown_and_workers(db, connect, key_type, long_run):
    make_relations(db, key_type)
    parallel = allow_workers(connect())
    db.execute("SET max_parallel_workers_per_gather = 0")
    rng = random.Random(key_type)
    seen = dict.fromkeys(["Engine Filter", "Engine Order", "Parallel Custom Scan"], 0)
    for _ in range(3000 if long_run else 150):
        source, query = random_query(rng)
        call = f"{calls.SCHEMAS[key_type]}.{source}"
        fenced = query.replace("@", f"(SELECT * FROM {call} OFFSET 0) unfiltered")
        assert "Engine" not in plan(db, fenced)
        expected = comparable(db.rows(fenced))
        for session in db, parallel:
            sql = query.replace("@", call)
            assert comparable(session.rows(sql)) == expected, sql
            seen = {sign: count + (sign in plan(session, sql)) for sign, count in seen.items()}
    assert min(seen.values()) >= 15, seen


@pytest.mark.parametrize("key_type", ["bigint", "text"])
def test_every_function_can_be_filtered_and_cut(db, key_type):
    db.execute(calls.tables(key_type))
    returns_rows = "SELECT bool_and(proretset) FROM pg_proc WHERE proname = %s AND pronamespace = %s::regnamespace"
    for name in calls.CALLS:
        if not db.value(returns_rows, name, calls.SCHEMAS[key_type]):
            continue
        whole = calls.query(name, key_type)
        cursor = db.execute(whole)
        rows = cursor.fetchall()
        assert db.rows(f"{whole} LIMIT 3 OFFSET 1") == rows[1:4], name
        for i, column in enumerate(cursor.description):
            if column.type_code == 20:  # bigint
                kept = [row for row in rows if row[i] is not None and row[i] > 1]
                assert db.rows(f'{whole} WHERE "{column.name}" > 1') == kept, name


@pytest.fixture
def g(db):
    db.execute(
        "CREATE TABLE g AS SELECT i % 11 src, i * i % 7 dst, i id FROM generate_series(1, 200) i"
    )


def test_explain_shows_what_the_engine_does(db, g):
    (scan,) = scans(
        db,
        """SELECT src FROM gpugraph.edges('g') WHERE 3 < src AND id IN (4, 5, 60) AND dst IS NOT NULL
           ORDER BY weight DESC, id NULLS FIRST LIMIT 1 OFFSET 1""",
    )
    assert sorted(scan["Engine Filter"].split(" AND ")) == [
        "(dst IS NOT NULL)",
        "(id = ANY ('{4,5,60}'::bigint[]))",
        "(src > 3)",
    ]
    assert (scan["Engine Order"], scan["Engine Limit"]) == ("weight DESC, id NULLS FIRST", "1 + 1")
    assert scan["Actual Rows"] == 2 and "Filter" not in scan


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM @ ORDER BY dst FETCH FIRST 3 ROWS WITH TIES",
        "SELECT * FROM @ WHERE id % 2 = 0 ORDER BY id DESC LIMIT 3",
        "SELECT * FROM @ ORDER BY -id LIMIT 3",
        "SELECT * FROM @ ORDER BY id LIMIT ALL",
        "SELECT DISTINCT dst FROM @ ORDER BY dst LIMIT 3",
        "SELECT dst FROM @ GROUP BY dst ORDER BY dst LIMIT 3",
        "SELECT count(*) FROM @ LIMIT 1",
        "SELECT id, count(*) OVER () FROM @ ORDER BY id LIMIT 3",
        "SELECT id, generate_series(5, id) FROM @ ORDER BY id LIMIT 3",
        "SELECT e.id FROM @ e JOIN g ON g.id = e.id - 9 ORDER BY e.id LIMIT 3",
        "SELECT * FROM @ WHERE id < 2.5 OR dst = 1",
        "SELECT * FROM @ WHERE id > random() - 1",
        "SELECT * FROM @ WHERE id <> ALL (ARRAY[1, 2]) AND id > ANY (ARRAY[198, 190])",
    ],
)
def test_what_the_engine_must_leave_alone(db, reference_schema, g, query):
    ours = query.replace("@", "gpugraph.edges('g')")
    assert "Engine" not in plan(db, ours)
    assert sorted(db.rows(ours)) == sorted(db.rows(query.replace("@", "reference.edges('g')")))


def test_a_condition_on_an_outer_row_does_not_repeat_the_call(db, g):
    query = """SELECT (SELECT value FROM gpugraph.pagerank('g') WHERE node = i)
               FROM generate_series(0, 10) i"""
    assert "Engine" not in plan(db, query)
    assert db.rows(query) == db.rows("SELECT value FROM gpugraph.pagerank('g')")


def test_values_from_a_recursive_query_are_taken_anew(db, g):
    assert db.rows(
        """WITH RECURSIVE r (n) AS (SELECT 0::bigint UNION ALL
             (WITH last AS (SELECT n FROM r)
              SELECT node FROM gpugraph.nodes('g') WHERE node = (SELECT n + 4 FROM last)))
           SELECT n FROM r LIMIT 9"""
    ) == [(0,), (4,), (8,)]


def test_a_generic_plan_pushes_its_parameters_down(db, g):
    db.execute(
        """SET plan_cache_mode = force_generic_plan;
           PREPARE p (int, bigint[], bigint, bigint) AS SELECT id FROM gpugraph.edges('g')
             WHERE id > $1 AND id = ANY ($2) ORDER BY id DESC LIMIT $3 OFFSET $4"""
    )
    assert "Engine Limit: $3 + $4" in plan(db, "EXECUTE p(1, '{}', 1, 1)")
    for arguments, expected in {
        "2, '{{1,9},{5,NULL}}', NULL, NULL": [9, 5],
        f"0, '{{1,2,3}}', {2**63 - 2}, 1": [2, 1],
        "NULL, '{1}', 5, 0": [],
        "0, NULL, 5, 0": [],
    }.items():
        assert [n for (n,) in db.rows(f"EXECUTE p({arguments})")] == expected
    with raises("2201W"):
        db.execute("EXECUTE p(0, '{1}', -1, 0)")


def test_a_list_that_exceeds_the_buffer(db, g):
    many = "ARRAY(SELECT generate_series(150, 600000))"
    assert db.value(f"SELECT count(*) FROM gpugraph.edges('g') WHERE id = ANY ({many})") == 51


@pytest.mark.parametrize("test", [*(f"{op} %s" for op in OPERATORS), "= ANY (ARRAY[%s, 'b'])"])
def test_text_that_is_too_long_for_a_key_can_be_compared(db, test):
    db.table("m", "key text", [("",), ("a" * 7999,), ("a" * 8000,), ("a" * 7999 + "b",), ("b",)])
    query = f'SELECT key FROM @ WHERE key COLLATE "C" {test % repr("a" * 8001)} ORDER BY 1'
    ours = query.replace("@", "gpugraph_text.renumber('m')")
    assert "Engine Filter" in plan(db, ours)
    assert db.rows(ours) == db.rows(query.replace("@", "m"))
