"""Random views that join, under random transactions: every answer is SQL's, and none is read."""

import random

import pytest

from harness.freshness import origin
from harness.skips import is_long_run

# Few values, so that rows repeat and match often. 1.0 equals 1.00, but is printed otherwise.
TABLES = """
    CREATE TABLE a (k int, v numeric, unused text);
    CREATE TABLE b (gone int, unused text, v numeric, k int); ALTER TABLE b DROP gone;
    CREATE TABLE c (k int, v numeric, unused text) PARTITION BY LIST (k);
    CREATE TABLE c1 (v numeric, unused text, k int); ALTER TABLE c ATTACH PARTITION c1 FOR VALUES IN (1, 2);
    CREATE TABLE c2 PARTITION OF c DEFAULT;
    CREATE TABLE guarded (k int, v numeric, unused text);
    ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
    CREATE INDEX ON a (k); CREATE INDEX ON c (k)"""
NAMES = ["a", "b", "c", "guarded"]
KEYS = ["0", "1", "2", "3", "4", "NULL"]
VALUES = ["0", "1", "1.0", "1.00", "2", "3", "NULL"]
DIFFERENCES = """SELECT count(*) FROM (
    SELECT FROM (SELECT src, dst, weight, 1 FROM gpugraph.edges('g')
                 UNION ALL SELECT src, dst, weight, -1 FROM g) rows (a, b, c, side)
    GROUP BY a, b, c HAVING sum(side) <> 0) different"""


class Views:
    """Makes queries with the columns k and v."""

    def __init__(self, db, rng):
        self.db, self.rng, self.names, self.count = db, rng, NAMES, 0

    def name(self):
        self.count += 1
        return f"r{self.count}"

    def relation(self, depth):
        if depth == 0 or self.rng.random() < 0.4:
            return self.rng.choice(self.names)
        query = self.query(depth - 1)
        if self.rng.random() < 0.6:
            return f"({query})"
        name, options = self.name(), self.rng.choice(["", ", security_barrier"])
        self.db.execute(f"CREATE VIEW {name} WITH (security_invoker{options}) AS {query}")
        return name

    def match(self, x, y):
        return self.rng.choice(
            [f"{x}.k = {y}.k"] * 3
            + [f"{x}.v = {y}.v", f"{x}.k = {y}.v", f"{x}.k = {y}.k AND {x}.v <> {y}.v"]
            + [f"{x}.k = {y}.k + 1", f"coalesce({x}.k, 0) = coalesce({y}.k, 1)"]
        )

    def condition(self, x, depth):
        y = self.name()
        rows = f"FROM {self.relation(depth)} {y}"
        return self.rng.choice(
            [
                f"EXISTS (SELECT {rows} WHERE {self.match(x, y)})",
                f"NOT EXISTS (SELECT * {rows} WHERE {self.match(x, y)})",
                f"{x}.k IN (SELECT {y}.k {rows} WHERE {y}.v = {x}.v OR {y}.v > 2)",
                f"({x}.v > 2 OR EXISTS (SELECT {rows} WHERE {self.match(x, y)}))",
                f"{x}.v NOT IN (SELECT {y}.v {rows} WHERE {y}.k = {x}.k)",
                f"{x}.v >= ALL (SELECT {y}.v {rows} WHERE {y}.k = {x}.k)",
            ]
        )

    def query(self, depth):
        x, y, z = self.name(), self.name(), self.name()
        first, shape = f"{self.relation(depth)} {x}", self.rng.randrange(9)
        if shape == 0:
            return f"SELECT k, v FROM {first} UNION ALL SELECT k, v FROM {self.relation(depth)} {y}"
        if shape == 1:
            return f"SELECT k, v FROM {first} WHERE {self.condition(x, depth)}"
        if shape == 2:
            return f"SELECT k, ({self.condition(x, depth)})::int::numeric v FROM {first}"
        if shape == 3:
            return f"""WITH w AS (SELECT k, v FROM {first})
                       SELECT {y}.k, {z}.v FROM w {y} JOIN w {z} ON {self.match(y, z)}"""
        second = f"{self.relation(depth)} {y}"
        join, other_join = self.rng.choices(["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN"], k=2)
        if shape == 4:
            return f"SELECT k, coalesce({y}.v, {x}.v) v FROM {first} {join} {second} USING (k)"
        if shape == 5:
            return f"""SELECT {x}.k, {z}.v FROM {first} {join.replace("RIGHT", "LEFT")}
                       LATERAL (SELECT {y}.v FROM {second} WHERE {self.match(x, y)}) {z} ON true"""
        joined = f"{first} {join} {second} ON {self.match(x, y)}"
        if shape == 6:
            return f"""SELECT {x}.k, {z}.v FROM {joined}
                       {other_join} {self.relation(0)} {z} ON {self.match(y, z)}"""
        if shape == 7:
            joined += f" AND {self.condition(self.rng.choice([x, y]), 0)}"
        return f"SELECT {x}.k, {y}.v FROM {joined}"


class ViewsWithSettings(Views):
    """Also compares with settings, both where the device can test that and where it cannot."""

    def comparison(self, x):
        setting = f"nullif(current_setting('app.{self.rng.choice('abcd')}'), 'NULL')::int"
        operator = self.rng.choice(["<>", "<=", ">=", "IS DISTINCT FROM"])
        return f"{x}.{self.rng.choice('kv')} {operator} {setting}"

    def relation(self, depth):
        rows, x = super().relation(depth), self.name()
        if self.rng.random() < 0.6:
            return rows
        return f"(SELECT k, v FROM {rows} {x} WHERE {self.comparison(x)})"

    def match(self, x, y):
        if self.rng.random() < 0.7:
            return super().match(x, y)
        return f"{super().match(x, y)} AND ({self.comparison(x)} OR {self.comparison(y)})"


def some_rows(rng, count):
    rows = (f"({rng.choice(KEYS)}, {rng.choice(VALUES)})" for _ in range(count))
    return f"(k, v) VALUES {', '.join(rows)}"


def some_write(rng, table):
    k, v = rng.choice(KEYS), rng.choice(VALUES)
    which = (
        f"(tableoid, ctid) = (SELECT tableoid, ctid FROM {table} OFFSET {rng.randrange(5)} LIMIT 1)"
    )
    return rng.choice(
        [
            f"INSERT INTO {table} {some_rows(rng, 2)}",
            f"INSERT INTO {table} SELECT * FROM {table} WHERE {which}",
            f"DELETE FROM {table} WHERE {which}",
            f"DELETE FROM {table} WHERE k = {k}",
            f"UPDATE {table} SET k = {k} WHERE {which}",
            f"UPDATE {table} SET v = {v}, unused = 'x' WHERE k = {k}",
        ]
    )


def some_statement(rng):
    """Writes up to three tables at once."""
    *others, last = (some_write(rng, table) for table in rng.sample(NAMES, rng.randint(1, 3)))
    steps = ", ".join(f"w{i} AS ({write})" for i, write in enumerate(others))
    return f"WITH {steps} {last}" if others else last


def make_view(db, rng, role, kind=Views):
    db.execute(TABLES)
    for table in NAMES:
        db.execute(f"INSERT INTO {table} {some_rows(rng, 6)}; SELECT gpugraph.track('{table}')")
    views = kind(db, rng)
    views.names = NAMES[:-1]
    db.execute(f"CREATE POLICY p ON guarded USING ({views.condition('guarded', 0)})")
    views.names = NAMES
    db.execute(
        f"""CREATE VIEW g WITH (security_invoker) AS
            SELECT coalesce(k, -1) src, coalesce(length(v::text), -1) dst, coalesce(v, -1) weight
            FROM ({views.query(rng.choice([0, 1, 1]))}) rows;
            GRANT SELECT ON ALL TABLES IN SCHEMA {db.value("SELECT current_schema")} TO {role};
            ANALYZE a, b, c, guarded"""
    )


def check(session, role):
    session.execute(f"SET ROLE {role}")
    said = origin(session)
    assert said.way == "copy", said.reason
    assert session.value(DIFFERENCES) == 0, session.value("SELECT pg_get_viewdef('g')")
    session.execute("RESET ROLE")


@pytest.mark.parametrize("seed", range(600 if is_long_run() else 30))
def test_random_views_under_random_transactions(db, connect, role, seed):
    rng = random.Random(seed)
    make_view(db, rng, role)
    other, old = connect(), connect()
    db.execute(f"SET ROLE {role}; SELECT gpugraph.prewarm('g'); RESET ROLE")
    # On tables this small, pages would be all of the cost, and reading would often be cheaper.
    for session in db, other, old:
        session.execute(f"SET jit = off; SET cpu_tuple_cost = 1; SET enable_hashjoin = {seed % 2}")
    for _ in range(3):
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        other.execute(some_statement(rng))
        check(db, role)

        # The commit is merged while the reader has writes of its own, and they go on top.
        other.execute(f"{some_statement(rng)}; {some_statement(rng)}")
        db.execute(f"BEGIN; {some_statement(rng)}")
        check(db, role)
        db.execute(f"SAVEPOINT s; {some_statement(rng)}")
        check(db, role)
        db.execute(rng.choice(["ROLLBACK TO s", some_statement(rng)]))
        check(db, role)
        db.execute(rng.choice(["COMMIT", "ROLLBACK"]))
        check(other, role)

        check(old, role)
        old.execute("COMMIT")


@pytest.mark.parametrize("seed", range(600 if is_long_run() else 20))
def test_random_views_with_changing_settings(db, connect, role, seed):
    rng, other = random.Random(seed), connect()
    make_view(db, rng, role, ViewsWithSettings)
    db.execute("SET jit = off; SET cpu_tuple_cost = 1")
    for _ in range(3):
        other.execute(some_statement(rng))
        with db.transaction():
            for _ in range(3):
                db.execute(";".join(f"SET app.{name} = '{rng.choice(KEYS)}'" for name in "abcd"))
                db.execute(f"SET ROLE {role}")
                assert db.value(DIFFERENCES) == 0, db.value("SELECT pg_get_viewdef('g')")
                db.execute(f"RESET ROLE; {some_statement(rng)}")
