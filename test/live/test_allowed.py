"""Only what is listed stays resident, so whatever a later PostgreSQL adds is read afresh.

These tests stand in for that later release by editing the catalogs, in a transaction.
"""

import re

import psycopg
import pytest

from harness.freshness import assert_exact_and_resident, is_exact

# Marked immutable, but they read settings or catalogs, or serve only PostgreSQL itself.
REFUSED = re.compile(
    r"""(json_|jsonb_|plain|phrase|websearch_)?to_ts(vector|query) | ts_(headline|lexize|parse|token_type)
      | quote_ident | jsonb_object_agg.* | satisfies_hash_partition | .*record.*
      | (float4|float8|bytea)out | (box|circle|line|lseg|path|point|poly)_out
      | pg_(indexam|partition|walfile|node_tree|ddl|ndistinct|dependencies|mcv).*
      | (any|brin|gin|gist|gtsvector|spg|reg).* | postgresql_fdw_validator
      | .*(handler|trigger|shell)_(in|out)""",
    re.VERBOSE,
)


def obstacle(db, view):
    """What `track` warns of, or None."""
    notices = []
    db.add_notice_handler(handler := lambda notice: notices.append(notice.message_primary))
    db.execute("SELECT gpugraph.track(%s)", (view,))
    db.remove_notice_handler(handler)
    return next((each for each in notices if "cannot stay resident" in each), None)


@pytest.fixture
def later(db):
    db.execute(
        """CREATE TABLE t (src, dst) AS VALUES (1, 2); CREATE SEQUENCE counter;
           SELECT gpugraph.track('t'); BEGIN"""
    )
    yield db
    db.execute("ROLLBACK")


@pytest.mark.parametrize(
    "name, oid",
    [("novel", 5555), ("novel", 7000), ("abs", 7000), ("int4novel", 7000), ("timestamp_x", 7000)],
)
def test_a_new_built_in_function(later, name, oid):
    later.execute(
        f"""CREATE FUNCTION {name}(int, date) RETURNS int IMMUTABLE LANGUAGE internal AS 'int4pl';
            UPDATE pg_proc SET oid = {oid} WHERE oid = '{name}(int, date)'::regprocedure;
            CREATE VIEW g AS SELECT src, {name}(dst, '2000-01-01') dst FROM t"""
    )
    assert f"{name}(integer,date), which" in obstacle(later, "g")


def edit_view(db, pattern, replacement):
    tree = db.value("SELECT ev_action::text FROM pg_rewrite WHERE ev_class = 'g'::regclass")
    edited, count = re.subn(pattern, replacement, tree)
    assert count > 0
    db.execute("CREATE CAST (text AS pg_node_tree) WITHOUT FUNCTION")
    db.execute(
        """UPDATE pg_rewrite SET ev_action = %s::text::pg_node_tree WHERE ev_class = 'g'::regclass""",
        (edited,),
    )
    db.execute("GRANT SELECT ON g TO PUBLIC")  # makes the session read the rule again


def test_an_unlisted_expression(later):
    later.execute("CREATE VIEW g AS SELECT src, 7 dst FROM t")
    counter = later.value("SELECT 'counter'::regclass::oid")
    edit_view(later, r"\{CONST [^}]*\}", f"{{NEXTVALUEEXPR :seqid {counter} :typeId 23}}")
    assert "not known" in obstacle(later, "g")


def test_an_unlisted_clause(later):
    later.execute("CREATE VIEW g AS TABLE t")
    assert obstacle(later, "g") is None
    edit_view(later, ":isReturn false", ":isReturn true")
    assert "not known" in obstacle(later, "g")


def test_every_immutable_function_is_listed_or_known_to_be_refused(later):
    """On a new PostgreSQL, this names the functions that someone must look at."""
    functions = later.rows(
        """SELECT proname, array(SELECT type::regtype::text FROM unnest(proargtypes) type),
                  provariadic <> 0 AND provariadic <> '"any"'::regtype
           FROM pg_proc p WHERE pronamespace = 'pg_catalog'::regnamespace AND provolatile = 'i'
             AND prokind IN ('f', 'a') AND pronargs > 0 AND NOT 'internal'::regtype = ANY (proargtypes)
             AND NOT 'record'::regtype = ANY (proargtypes)
             AND NOT EXISTS (SELECT FROM pg_aggregate WHERE aggfnoid = p.oid AND aggkind <> 'n')"""
    )
    examples = {"array": "int[]", "multirange": "int4multirange", "range": "int4range"}

    def argument(type):
        if type.strip('"').startswith("any"):
            kinds = (examples[kind] for kind in examples if kind in type and "non" not in type)
            type = "choice" if type == "anyenum" else next(kinds, "int")
        return "textout(label)" if type == "cstring" else f"(SELECT NULL::{type} WHERE src > 0)"

    later.execute("CREATE TYPE choice AS ENUM (); ALTER TABLE t ADD label text")
    refused, tried = set(), 0
    for name, types, is_variadic in functions:
        arguments = [argument(type) for type in types]
        arguments[-1] = "VARIADIC " * is_variadic + arguments[-1]
        call = f'pg_catalog."{name}"({", ".join(arguments)})'
        later.execute("SAVEPOINT s")
        try:
            later.execute(
                f"""CREATE VIEW g AS SELECT src, 1 dst FROM t,
                      LATERAL (SELECT num_nulls({call}) FROM (SELECT src) own (src)) called"""
            )
        except psycopg.Error:
            pass  # SQL cannot call it
        else:
            tried += 1
            if obstacle(later, "g"):
                refused.add(name)
        later.execute("ROLLBACK TO s; RELEASE s")
    assert tried > 1500 and {"quote_ident", "to_tsvector", "float8out"} <= refused
    assert " ".join(sorted(name for name in refused if not REFUSED.fullmatch(name))) == ""


@pytest.mark.parametrize(
    "select",
    [
        "SELECT src, count(*) dst FROM t GROUP BY src, pair",
        "SELECT src, count(DISTINCT ARRAY[pair]) dst FROM t GROUP BY src",
        "SELECT src, count(*) dst FROM (SELECT src, pair FROM t UNION SELECT src, pair FROM t) u GROUP BY src",
        "SELECT src, (greatest(pair, other)).b dst FROM t",
        "SELECT src, (ARRAY[pair] < ARRAY[other])::int dst FROM t",
    ],
)
def test_stored_records_that_are_compared(db, select):
    db.execute(
        f"""CREATE TYPE pair AS (a int, b int); CREATE TABLE t (src int, pair pair, other pair);
            INSERT INTO t VALUES (1, (1, 5), (2, 4)), (1, (2, 5), (2, 4));
            CREATE VIEW g AS {select}; SELECT gpugraph.track('t')"""
    )
    before = db.rows("SELECT * FROM gpugraph.edges('g')")
    db.execute("ALTER TYPE pair DROP ATTRIBUTE a")
    assert is_exact(db)
    assert db.rows("SELECT * FROM gpugraph.edges('g')") != before


def test_an_immutable_aggregate_that_prints_by_settings(db):
    db.execute(
        """SET timezone = 'UTC'; CREATE TABLE t (src, at) AS VALUES (1, timestamptz '2020-01-01');
           CREATE VIEW g AS SELECT src, substr(jsonb_object_agg('k', at) ->> 'k', 12, 2)::int dst
             FROM t GROUP BY src; SELECT gpugraph.track('t')"""
    )
    assert is_exact(db)
    db.execute("SET timezone = 'Asia/Tokyo'")
    assert is_exact(db)


def since(version, *values):
    return pytest.param(*values, marks=pytest.mark.since_postgres(version))


@pytest.mark.parametrize(
    "value, change",
    [
        ("(SELECT count(DISTINCT (src, label)) FROM t)", None),
        (
            "(SELECT max(n) FROM unnest(ARRAY[src]) WITH ORDINALITY u (x, n) JOIN t ON x = t.src)",
            None,
        ),
        ("(SELECT max(src) OVER () FROM t LIMIT 1)", None),
        since(16, "length(JSON_ARRAY(src, label RETURNING text))", None),
        since(16, "(label IS JSON)::int", None),
        since(17, "JSON_VALUE(doc, '$.k' RETURNING float8 DEFAULT 0 ON ERROR)::int", None),
        since(16, "length(JSON_ARRAY(src / 3::float8 RETURNING text))", "extra_float_digits = -12"),
        since(17, "JSON_VALUE(doc, '$.day' RETURNING date) - date '2020-01-01'", "datestyle = DMY"),
    ],
)
def test_syntax_stays_resident_unless_it_reads_a_setting(db, value, change):
    db.execute(
        f"""SET datestyle = MDY;
            CREATE TABLE t (src, label, doc) AS VALUES (1, 'x', '{{"k": 2, "day": "1/2/2020"}}'::jsonb);
            CREATE VIEW g AS SELECT src, {value} dst FROM t; SELECT gpugraph.track('t')"""
    )
    assert is_exact(db)
    if change is None:
        assert_exact_and_resident(db)
    else:
        db.execute(f"SET {change}")
        assert is_exact(db)
