"""Through SQL, writes that bring new keys and take old ones away are merged, whatever their type."""

import random

import pytest

from harness import calls
from harness.checks import is_close, raises
from harness.freshness import assert_merges

NOISE = "(SELECT string_agg(md5($1 || ':' || j), '') FROM generate_series(1, 240) j)"
# The column's type, the schema, and a number's key. Their order is not the numbers'.
KEYS = {
    "uuid": ("uuid", "gpugraph_uuid", "md5($1::text)::uuid"),
    "text": ("varchar", "gpugraph_text", "left(md5($1::text), $1 % 30)"),
    "compressed": ("text", "gpugraph_text", "repeat('ab', 3990) || $1"),
    "out of line": ("text", "gpugraph_text", NOISE),
}


def random_write(rng):
    some = f"k({rng.randrange(40)})"
    ends = ", ".join(rng.choices([f"k({i})" for i in range(40)] + ["NULL"] * 4, k=2))
    return rng.choice(
        [
            f"INSERT INTO g VALUES ({ends}, 1, 1), (k({rng.randrange(99)}), {some}, 2, 2)",
            f"INSERT INTO g VALUES ({ends}, 1, 1); DELETE FROM g WHERE {some} IN (src, dst)",
            f"UPDATE g SET (src, dst) = ({ends}) WHERE id % 7 = {rng.randrange(7)}",
            f"UPDATE g SET weight = weight + 1 WHERE id % 7 = {rng.randrange(7)}",
        ]
    )


@pytest.mark.parametrize("keys", KEYS)
def test_keys_come_and_go(db, connect, keys, long_run):
    column, schema, key = KEYS[keys]
    db.execute(
        f"""CREATE FUNCTION k(int) RETURNS {column} IMMUTABLE RETURN {key};
            CREATE TABLE g AS SELECT k(i) src, k(i / 2) dst, 1.5::float8 weight, i id
              FROM generate_series(1, 20) i;
            SELECT gpugraph.track('g')"""
    )
    db.execute("SELECT gpugraph.prewarm('g')")
    rng, writer = random.Random(keys), connect()
    in_order = "SELECT DISTINCT unnest(ARRAY[src, dst]) FROM g EXCEPT SELECT NULL ORDER BY 1"

    def check():
        assert_merges(db, None, schema=schema)
        assert db.rows(f"SELECT node FROM {schema}.nodes('g')") == db.rows(in_order)

    for _ in range(200 if long_run else 6):
        # The vacuum takes away the old rows' toasted keys.
        writer.execute(f"{random_write(rng)}; INSERT INTO g VALUES (k(0), k(1), 0, 0)")
        writer.execute("VACUUM g")
        check()
        with db.transaction(force_rollback=True):
            db.execute(f"{random_write(rng)}; DELETE FROM g WHERE id = 0")
            check()
    for write in "DELETE FROM g", "INSERT INTO g VALUES (k(3), k(4), 0, 0)":
        writer.execute(write)
        check()


@pytest.mark.parametrize("key_type", ["uuid", "text"])
def test_every_function_gives_after_a_merge_what_it_gives_after_a_read(db, key_type):
    db.execute(calls.tables(key_type))
    tables = calls.table_names(db)
    names = calls.keyed_functions(db)

    def answers():
        return {name: calls.answer(db, name, key_type) for name in names}

    for table in tables:
        db.execute(f"SELECT gpugraph.track('{table}')")
    db.execute("SELECT setseed(0.5)")
    for table in tables:
        db.execute(
            f"""CREATE TEMP TABLE late_{table} (LIKE {table});
                WITH gone AS (DELETE FROM {table} WHERE random() < 0.5 RETURNING *)
                INSERT INTO late_{table} TABLE gone"""
        )
    before = answers()
    for table in tables:
        db.execute(
            f"DELETE FROM {table} WHERE random() < 0.5; INSERT INTO {table} TABLE late_{table}"
        )
    builds, merged = db.status("builds"), answers()
    assert db.status("builds") == builds
    for table in tables:
        db.execute(f"SELECT gpugraph.evict('{table}')")
    read = answers()
    assert [name for name in names if not is_close(merged[name], read[name])] == []
    assert sum(before[name] != read[name] for name in names) > len(names) / 2


def test_a_view_of_prefixed_keys(db):
    db.execute(
        """CREATE TABLE accounts AS SELECT gen_random_uuid() id, 'Ann@example.com'::varchar email;
           CREATE TABLE logins AS SELECT id account, 'phone'::char(9) device FROM accounts;
           CREATE VIEW g AS SELECT 'account:' || account::text src, 'device:' || device dst FROM logins
             UNION ALL SELECT 'account:' || id::text, 'email:' || lower(email) FROM accounts;
           SELECT gpugraph.track('g')"""
    )
    db.execute("SELECT gpugraph.prewarm('g')")
    for write, rows in [
        ("INSERT INTO accounts VALUES (gen_random_uuid(), 'ANN@example.com')", 1),
        ("UPDATE accounts SET email = lower(email)", 0),
        ("UPDATE logins SET device = 'tablet'", 2),
        ("DELETE FROM accounts", 2),
    ]:
        db.execute(write)
        assert_merges(db, rows, schema="gpugraph_text")


@pytest.mark.parametrize(
    ("column", "schema", "same_key", "bad_key", "sqlstate"),
    [
        ("bpchar", "gpugraph_text", "'1  '", "repeat('x', 8001)", "54000"),
        ("numeric", "gpugraph", "1.00", "1.5", "22003"),
    ],
)
def test_a_merge_follows_the_rules_of_a_read(db, column, schema, same_key, bad_key, sqlstate):
    db.table("g", f"src {column}, dst {column}", [("1", "2")])
    db.execute("SELECT gpugraph.track('g')")
    edges = f"SELECT src::text, dst::text FROM {schema}.edges('g')"
    assert db.rows(edges) == [("1", "2")]
    builds = db.status("builds")
    db.execute(f"UPDATE g SET src = {same_key}; INSERT INTO g VALUES ('2', {same_key})")
    assert db.rows(edges) == [("1", "2"), ("2", "1")]
    assert db.status("builds") == builds

    db.execute(f"INSERT INTO g VALUES ('3', {bad_key})")
    with raises(sqlstate):
        db.rows(edges)
    db.execute("DELETE FROM g WHERE src = '3'")
    assert db.rows(edges) == [("1", "2"), ("2", "1")]
