"""Failed allocations and timeouts in every call, when its graph comes by each of the indirect ways.

Each call follows a write. So a fault strikes the pending changes, the query that carries the write
through a join, the merge, the test of a condition, or the operator that reads their result.
"""

import itertools
import random

import psycopg
import pytest

from harness import calls
from harness.checks import is_close, raises
from harness.cluster import Cluster, wait_until
from harness.processes import command_engine
from harness.skips import is_long_run

# Each makes the relations of the calls into views over their rows.
WAYS = {
    "pending": "TABLE {rows}",
    "condition": "SELECT * FROM {rows} WHERE {key} <> current_setting('app.hidden')::{key_type}",
    "join": """SELECT r.* FROM {rows} r JOIN members m ON m.key = r.{key}
               WHERE m.grade >= current_setting('app.least')::int
                 AND NOT EXISTS (SELECT FROM members b WHERE b.key = r.{key} AND b.grade = 3)""",
}
# Some rows need its guard, so a fault may strike either of the label's two queries.
GUARDED = """SELECT * FROM gpugraph.match($$
    MATCH (a)-[t:"g" WHERE t.weight <> 0 AND t.id / t.weight > 90]->() RETURN a, t.id
    $$) AS m(a text, id int) ORDER BY id"""
SMALL_CALLS = {"lookup", "remap", "k_hop", "distances", "shortest_paths", "subgraph", "similarity"}


class Database:
    def __init__(self, db, way, key_type):
        self.db, self.pid = db, db.status("pid")
        db.execute(calls.tables(key_type))
        self.keys, self.queries = calls.key_columns(db), [*calls.every_query(db, key_type), GUARDED]
        db.execute(
            """CREATE TABLE members AS SELECT k(i) AS key, i % 9 grade FROM generate_series(0, 99) i;
               ALTER TABLE members ADD PRIMARY KEY (key);
               SELECT set_config('app.hidden', k(9)::text, false); SET app.least = 1"""
        )
        for table, key in self.keys.items():
            view = WAYS[way].format(rows=f"{table}_rows", key=key, key_type=key_type)
            db.execute(
                f"""ALTER TABLE {table} RENAME TO {table}_rows; CREATE VIEW {table} AS {view};
                    SELECT gpugraph.track('{table}')"""
            )

    def some_queries(self, rng, takes_all):
        """A short run has the small calls, the patterns, and a few of the others."""
        read = [sql for sql in self.queries if any(calls.reads(sql, table) for table in self.keys)]
        named = [x for x in read if x.split(".")[1].split("(")[0] in {*SMALL_CALLS, "match"}]
        return read if takes_all else named + rng.sample(read, 6)

    def write(self, query):
        """Swaps two keys, so that every second write restores the rows."""
        return (
            "".join(
                f"""UPDATE {table}_rows SET {key} = CASE {key} WHEN k(2) THEN k(77) ELSE k(2) END
                WHERE {key} IN (k(2), k(77));"""
                for table, key in self.keys.items()
                if calls.reads(query, table)
            )
            + "UPDATE members SET grade = 4 - grade WHERE key = k(4);"
        )

    def read_afresh(self, query):
        with self.db.transaction():
            self.db.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
            return self.db.rows(query)

    def assert_nothing_leaked(self):
        for table in self.keys:
            self.db.execute("SELECT gpugraph.evict(%s)", (table,))
        wait_until(lambda: self.db.status("memory_used") == 0)
        assert self.db.status("pid") == self.pid


def pytest_generate_tests(metafunc):
    if "way" in metafunc.fixturenames:
        every = itertools.product(WAYS, calls.SCHEMAS)
        metafunc.parametrize(
            "way, key_type", list(every if is_long_run() else zip(WAYS, calls.SCHEMAS))
        )


@pytest.fixture(scope="module")
def server():
    """Of its own, since these tests count the engine's memory."""
    with Cluster({"jit": "off"}) as cluster:
        yield cluster


@pytest.fixture
def database(server, device, way, key_type):
    with server.session(device) as db:
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        yield Database(db, way, key_type)


def test_a_failed_allocation_changes_no_answer(database, long_run, report):
    db, rng, failures, absorbed = database.db, random.Random(0), 0, 0
    for query in database.some_queries(rng, long_run):
        write, answers = database.write(query), []
        for _ in range(2):
            db.execute(write)
            answers.append(database.read_afresh(query))
        allocation = 1
        # A fault may be absorbed by a fresh read, so the last one is unknown. These are enough.
        for expected in itertools.islice(itertools.cycle(answers), 60 if long_run else 4):
            db.execute(query)
            db.execute(write)
            builds = db.status("builds")
            command_engine(db, f"fail_allocation {allocation}")
            try:
                assert is_close(db.rows(query), expected, 1e-5), (allocation, query)
                absorbed += db.status("builds") > builds
            except psycopg.errors.OutOfMemory:
                failures += 1
            command_engine(db, "fail_allocation 0")
            assert is_close(db.rows(query), expected, 1e-5), (allocation, query)
            allocation += rng.randint(1, 6 if long_run else 60)
        # A whole read that has failed is otherwise not tried again for a minute.
        database.assert_nothing_leaked()
    assert failures > 0 and absorbed > 0
    report(
        f"after writes, {failures} failed allocations failed a call, and {absorbed} led to a read"
    )


def test_a_timeout_changes_no_answer(database, long_run):
    db, rng = database.db, random.Random(0)
    for query in database.some_queries(rng, long_run):
        write = database.write(query)
        db.execute(query)
        for _ in range(10 if long_run else 1):
            db.execute(write)
            with raises("57014"):
                db.execute(
                    f"""SET LOCAL statement_timeout = {rng.randint(2, 12)}; DO $loop$BEGIN LOOP
                          PERFORM count(x) FROM ({query}) x; {write} END LOOP; END$loop$"""
                )
            assert is_close(db.rows(query), database.read_afresh(query), 1e-5), query
    database.assert_nothing_leaked()
