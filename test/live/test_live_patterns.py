"""A pattern's labels are ordinary inputs: resident, merged, and read as the caller."""

import random
import threading

import pytest

from harness.batches import mini_batch, plain_graph
from harness.checks import raises
from harness.freshness import HIT, origins
from harness.patterns import World, match, matches
from harness.random_patterns import RandomPattern

TABLES = """
    CREATE TYPE kind AS ENUM ('card', 'wire');
    CREATE TABLE pay (src int, dst int, amount numeric, memo text, kind kind, tenant int);
    INSERT INTO pay SELECT i % 10, i * 3 % 11, i / 4.0, 'memo ' || i % 7, 'card', i % 2 FROM generate_series(1, 40) i;
    CREATE TABLE people AS SELECT i id, 'name ' || i AS name FROM generate_series(0, 8) i;
    CREATE VIEW renamed AS SELECT dst src, src dst, 2 * amount amount, memo, kind FROM pay;
    CREATE VIEW joined AS SELECT src, dst, amount, name memo, kind FROM pay JOIN people ON id = src;
    SELECT gpugraph.track('pay'), gpugraph.track('people')"""


def payments(label, least="1"):
    pattern = f"""MATCH (a)-[t:{label} WHERE t.amount > $1 AND t.kind = 'card']->(b:people)
                  RETURN a, b.name, t.amount, t.memo"""
    return match(pattern, "int, text, text, text", least)


def assert_exact(db, label, least="1"):
    plain = f"""SELECT src, name, amount::text, memo FROM {label} JOIN people ON id = dst
                WHERE amount > {least} AND kind = 'card'"""
    assert sorted(db.rows(payments(label, least)), key=str) == sorted(db.rows(plain), key=str)


@pytest.mark.parametrize("label", ["pay", "renamed", "joined"])
def test_new_values_read_nothing_and_writes_merge(db, label):
    db.execute(TABLES)
    assert_exact(db, label)
    builds = db.status("builds")
    for least in "2", "3.5", "NULL::numeric":
        assert_exact(db, label, least)
    assert origins(db, payments(label)) == [HIT, HIT]
    for write in [
        "INSERT INTO pay VALUES (1, 2, 7.000, 'a new string', 'card'), (1, 2, 7.0, NULL, 'card')",
        "UPDATE pay SET memo = 'zzz' || memo WHERE src = 3",
        "UPDATE pay SET kind = 'wire' WHERE src = 4; UPDATE people SET name = '' WHERE id = 1",
        "DELETE FROM pay WHERE amount::text = '7.0' OR dst = 5",
    ]:
        with db.transaction():
            db.execute(write)
            assert_exact(db, label)
        assert_exact(db, label)
    assert db.status("builds") == builds


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("interval", "make_interval(days => i)"),
        ("money", "i::money"),
        ("bytea", "int4send(i)"),
        ("point", "point(i, pi())"),
        ("tstzrange", "tstzrange(to_timestamp(i), NULL)"),
        ("float8[]", "ARRAY[i / 7.0, NULL]"),
        ("char(3)[]", "ARRAY[[i::text], ['abc']]"),
        ("kind[]", "array_fill('wire'::kind, ARRAY[i % 3])"),
        ("pair", "ROW(i, 'x')::pair"),
    ],
)
def test_a_property_of_any_type_stays_resident(db, kind, value):
    rows = f"SELECT i, 0, CASE WHEN i % 4 > 0 THEN {value} END FROM generate_series(1, 9) i"
    db.execute(
        f"""CREATE TYPE kind AS ENUM ('wire'); CREATE TYPE pair AS (n int, s text);
            CREATE TABLE e (src int, dst int, x {kind}); INSERT INTO e {rows};
            CREATE TABLE f (src int, dst int); INSERT INTO f VALUES (0, 0);
            SELECT gpugraph.track('e'), gpugraph.track('f')"""
    )
    query = match("MATCH (a)-[t:e|f]->() RETURN a, t.x", f"int, {kind}")
    db.rows(query)
    builds = db.status("builds")
    for change in [
        f"INSERT INTO e {rows}",
        "DELETE FROM e WHERE src < 5; UPDATE e SET x = NULL WHERE src = 6",
        "SET extra_float_digits = -9; SET DateStyle = SQL; SET IntervalStyle = iso_8601",
        "ALTER TYPE kind RENAME VALUE 'wire' TO 'cable'; ALTER TYPE pair ADD ATTRIBUTE more int",
    ]:
        db.execute(change)
        assert db.rows(f"SELECT c0, c1::text FROM ({query}) m ORDER BY 1, 2") == db.rows(
            "SELECT src, x::text FROM e UNION ALL SELECT 0, NULL ORDER BY 1, 2"
        )
    assert db.status("builds") == builds


def test_no_column_becomes_an_image_by_its_name(db):
    name = "gpugraph as image"
    db.table(
        "g",
        f'src int, dst int, "{name}" float8',
        [(i, 0, 1e30 if i == 7 else 1.0) for i in range(1, 51)],
    )
    assert list(mini_batch(db, plain_graph(1, weight=name), "n", [0])["n.n_id"]) == [0, 7]


def test_a_record_that_a_view_builds_is_not_kept(db):
    db.execute(
        """CREATE TYPE pair AS (n int); CREATE TABLE e AS SELECT 1 src, 2 dst;
           CREATE VIEW v AS SELECT *, ROW(src)::pair x FROM e; SELECT gpugraph.track('e')"""
    )
    query = match("MATCH ()-[t:v]->() RETURN t.x", "text")
    assert db.rows(query) == [("(1)",)]
    assert "builds or compares values of a composite type" in origins(db, query)[0].reason


def test_a_long_property_is_read_again(db):
    db.execute(TABLES)
    amounts = match("MATCH ()-[t:pay]->() RETURN t.amount", "numeric")
    assert_exact(db, "pay")
    db.rows(amounts)
    db.execute("INSERT INTO pay VALUES (1, 2, 9, repeat('long ', 30), 'card')")
    assert origins(db, amounts)[0].merged_rows == 1
    assert 'column "memo" was not logged' in origins(db, payments("pay"))[0].reason
    assert_exact(db, "pay")


def test_strings_that_are_gone_do_not_pile_up(db):
    db.execute(TABLES)
    assert_exact(db, "pay")
    size = "SELECT bytes FROM gpugraph.resident WHERE relation = 'pay'::regclass"
    builds, sizes = db.status("builds"), []
    for _ in range(80):
        db.execute("UPDATE pay SET memo = md5(memo || amount)")
        assert_exact(db, "pay")
        sizes.append(db.value(size))
    assert db.status("builds") == builds and max(sizes[40:]) < 1.1 * max(sizes[:40])


@pytest.fixture
def tenant(db, connect, role):
    db.execute(
        f"""{TABLES}; ALTER TABLE pay ENABLE ROW LEVEL SECURITY; GRANT SELECT ON pay, people TO {role};
            CREATE POLICY own ON pay USING (tenant = current_setting('app.tenant')::int)"""
    )
    return connect(role)


def test_tenants_share_a_copy_and_see_their_own_rows(db, tenant):
    builds = set()
    for turn in range(6):
        tenant.execute(f"SET app.tenant = {turn % 3}")
        db.execute(
            f"INSERT INTO pay VALUES ({100 + turn}, NULL, 5, 'x', 'card', 0), (1, 2, 5, '{turn}', 'card', 1)"
        )
        assert_exact(tenant, "pay")
        keys = tenant.rows(
            "SELECT src FROM pay UNION SELECT dst FROM pay WHERE dst IS NOT NULL ORDER BY 1"
        )
        assert matches(tenant, "MATCH (a)-[:pay]->{0}() RETURN a", "int") == keys
        builds.add(db.status("builds"))
    assert len(builds) == 1


def test_a_callers_expression_never_sees_hidden_rows(tenant):
    tenant.execute("SET app.tenant = 1")
    query = match("MATCH (a)-[t:pay WHERE 1 / t.tenant = 1]->() RETURN a", "int")
    assert len(tenant.rows(query)) == 20
    ((condition,),) = (each["Conditions"] for each in tenant.scan_details(query)["Inputs"])
    assert "must not see the rows" in condition["Reason"]


def test_column_privileges(db, connect, role):
    db.execute(f"{TABLES}; GRANT SELECT (src, dst, amount) ON pay TO {role}")
    user = connect(role)
    for condition, item in [("true", "t.memo"), ("t.memo <> ''", "a"), ("t.amount > 0", "a")]:
        query = match(f"MATCH (a)-[t:pay WHERE {condition}]->() RETURN {item}", "text")
        assert len(db.rows(query)) == 40
        if "memo" not in query:
            assert len(user.rows(query)) == 40
            db.execute(f"REVOKE SELECT (amount) ON pay FROM {role}")
        with raises("42501"):
            user.rows(query)


def test_generated_patterns_beside_a_writer(db, connect, long_run):
    world = World(db, random.Random(1), "text")
    db.execute("SELECT gpugraph.track(t) FROM unnest('{e1, e2, v}'::regclass[]) t")
    patterns = [RandomPattern(world) for _ in range(25)]
    writer, is_done = connect(), threading.Event()

    def write():
        while not is_done.wait(0.01):
            world.write(writer)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        for pattern in patterns * (100 if long_run else 8):
            with db.transaction():
                db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                pattern.check(db)
    finally:
        is_done.set()
        thread.join()
    assert db.value("SELECT sum(merges) FROM gpugraph.merges WHERE kind = 'label'") > 50
