"""Clients that write, roll back, alter and read at once. Every answer is checked in its snapshot."""

import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psycopg
import pytest

from harness.cluster import Cluster
from harness.freshness import MISMATCHES, conditions, is_exact, is_exact_near

CLIENTS = 8
SETUP = f"""
    CREATE TABLE g (src int, dst int, weight float8 DEFAULT random(), id serial, tenant int DEFAULT random() * 2)
      PARTITION BY RANGE (src);
    CREATE TABLE low PARTITION OF g FOR VALUES FROM (0) TO (20);
    CREATE TABLE high PARTITION OF g FOR VALUES FROM (20) TO (40);
    CREATE VIEW v AS SELECT src, dst, weight, id FROM g WHERE dst > 0;
    CREATE VIEW two_way AS SELECT src, dst, id FROM g UNION ALL SELECT dst, src, -id FROM g WHERE weight < 0.5;
    CREATE VIEW mine AS SELECT src, dst, weight FROM g WHERE tenant = current_setting('app.tenant')::int;
    CREATE TABLE accounts (id int PRIMARY KEY, region int, is_open bool);
    INSERT INTO accounts SELECT i, i % 7, i % 5 > 0 FROM generate_series(0, 34) i;
    CREATE VIEW heavy AS SELECT src, dst, weight, id FROM g
      WHERE weight > current_setting('app.least')::float8 OR dst IN (SELECT current_setting('app.tenant')::int);
    CREATE VIEW regions AS SELECT a.region src, b.region dst, weight FROM g
      JOIN accounts a ON a.id = src LEFT JOIN accounts b ON b.id = dst WHERE weight > current_setting('app.least')::float8;
    CREATE VIEW one_way AS SELECT src, dst, id FROM g WHERE EXISTS (SELECT FROM accounts a WHERE a.id = src AND is_open)
      AND NOT EXISTS (SELECT FROM g back WHERE back.src = g.dst AND back.dst = g.src);
    CREATE ROLE tenant; ALTER TABLE g OWNER TO tenant, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    GRANT SELECT ON accounts TO tenant;
    CREATE POLICY own ON g USING (tenant = current_setting('app.tenant')::int);
    CREATE VIEW guarded AS SELECT src, region dst, weight FROM g JOIN accounts a ON a.id = dst;
    ALTER VIEW guarded OWNER TO tenant;
    CREATE MATERIALIZED VIEW m AS SELECT DISTINCT src, dst FROM g; CREATE UNIQUE INDEX ON m (src, dst);
    CREATE FUNCTION verify() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
      ASSERT ({MISMATCHES.format("v", "gpugraph")}) = 0; RETURN NULL; END$$;
    CREATE TRIGGER verify AFTER INSERT ON g FOR EACH ROW WHEN (new.weight = -1) EXECUTE FUNCTION verify();
    SELECT gpugraph.track('g'), gpugraph.track('accounts')"""
RELATIONS = ["g", "g", "v", "two_way", "mine", "m", "low", "heavy", "regions", "one_way", "guarded"]
WRITES = [
    "INSERT INTO g VALUES ({a}, {b}), ({b}, {a})",
    "INSERT INTO low VALUES ({a} / 2, nullif({b} % 10, 3))",
    "INSERT INTO g VALUES ({a}, {b}, -1)",
    "UPDATE g SET src = {b} WHERE src = {a}",
    "UPDATE g SET weight = random(), tenant = {b} % 3 WHERE src = {a}",
    "DELETE FROM g WHERE src = {a}",
    "WITH gone AS (DELETE FROM g WHERE dst = {a} RETURNING src) INSERT INTO g SELECT src, {b} FROM gone LIMIT 1",
    # Without the lock, an old snapshot could see a key twice: in a row that another transaction has
    # deleted, and in its own new one. A plain join's answer would then depend on its plan.
    """SELECT FROM accounts WHERE id = {a} FOR UPDATE;
       INSERT INTO accounts VALUES ({a}, {b} % 7, {b} > 9) ON CONFLICT (id) DO UPDATE SET region = {b} % 7, is_open = {b} > 9""",
    "WITH gone AS (DELETE FROM accounts WHERE id = {a} AND {b} < 20) INSERT INTO g VALUES ({a}, {b})",
    "SAVEPOINT s; DELETE FROM g WHERE src = {a}; ROLLBACK TO s; INSERT INTO g VALUES ({a}, {b})",
]
ALTERATIONS = [
    "TRUNCATE low; INSERT INTO low VALUES (1, {b})",
    """ALTER TABLE low DISABLE TRIGGER ALL; INSERT INTO low VALUES ({a} / 2, {b});
       SELECT gpugraph.track('g')""",
    """ALTER TABLE g DETACH PARTITION high; UPDATE high SET dst = {b};
       ALTER TABLE g ATTACH PARTITION high FOR VALUES FROM (20) TO (40)""",
    "CREATE OR REPLACE VIEW v AS SELECT src, dst, weight, id FROM g WHERE dst > {a}",
    "REFRESH MATERIALIZED VIEW m",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY m",
    "SELECT gpugraph.evict('g')",
]
LEVELS = ["READ COMMITTED"] * 12 + ["REPEATABLE READ"] * 8 + ["SERIALIZABLE"]
# UniqueViolation comes from PostgreSQL's own REFRESH CONCURRENTLY, when its snapshot is an old one.
CONFLICTS = (
    psycopg.errors.DeadlockDetected,
    psycopg.errors.SerializationFailure,
    psycopg.errors.UniqueViolation,
)
LOST_ENGINE = "58000"


@pytest.fixture
def server(device):
    with Cluster(
        {
            "app.tenant": 0,
            "app.least": 0.5,
            "deadlock_timeout": "20ms",
            "gpugraph.log_retention": "2s",
            "jit": "off",
        }
    ) as cluster:
        with cluster.session(device) as db:
            db.execute(SETUP)
            for relation in "mine", "heavy", "regions", "guarded":
                assert set(conditions(db, relation).values()) == {None}, relation
        yield cluster


def run_transaction(db, rng, writes, kills_per_step):
    """Yields whether each of its reads was exact."""
    db.execute(f"BEGIN ISOLATION LEVEL {rng.choice(LEVELS)}")
    cursors, has_savepoint, can_prepare = 0, False, True
    for _ in range(rng.randint(1, 8)):
        chance = rng.random()
        if chance < kills_per_step:
            os.kill(db.status("pid"), signal.SIGKILL)
        elif chance < 0.25:
            may_alter = chance > 0.247 and writes is WRITES and not cursors
            write = rng.choice(ALTERATIONS if may_alter else writes)
            db.execute(write.format(a=rng.randrange(40), b=rng.randrange(40)))
            can_prepare &= "CONCURRENTLY" not in write  # which makes a temporary table
        elif chance < 0.3 and not cursors:
            db.execute("ROLLBACK TO point" if has_savepoint else "SAVEPOINT point")
            has_savepoint = True
        elif chance < 0.42:
            db.execute(f"SET app.tenant = {rng.randrange(3)}; SET app.least = {rng.random()}")
        elif chance < 0.46:
            db.execute(
                f"DECLARE c{cursors} CURSOR FOR {MISMATCHES.format(rng.choice(['g', 'v', 'one_way']), 'gpugraph')}"
            )
            cursors += 1
        elif chance < 0.7:
            yield is_exact_near(db, rng.randrange(40), rng.choice(RELATIONS))
        else:
            yield is_exact(db, rng.choice(RELATIONS))
    for cursor in range(cursors):
        yield db.value(f"FETCH c{cursor}") == 0
    ending = rng.choice(["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"])
    if rng.random() < 0.1 and can_prepare:
        db.execute(f"PREPARE TRANSACTION '{db.info.backend_pid}'")
        ending += f" PREPARED '{db.info.backend_pid}'"
    db.execute(ending)


def run_clients(server, device, reads, writes, kills=0):
    """Returns how many reads there were, and how many of them were wrong."""
    found_one = Event()

    def client(seed):
        db, rng, outcomes = server.connect(device), random.Random(seed), []
        while len(outcomes) < reads / CLIENTS and not found_one.is_set():
            try:
                outcomes.extend(run_transaction(db, rng, writes, kills / reads))
            except psycopg.errors.AssertFailure:
                outcomes.append(False)
            except psycopg.Error as error:
                if not isinstance(error, CONFLICTS) and not (
                    kills and error.sqlstate == LOST_ENGINE
                ):
                    found_one.set()
                    db.close()
                    raise
                db.execute("ROLLBACK")
            if False in outcomes[-20:]:
                found_one.set()
        db.close()
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        outcomes = sum(pool.map(client, range(CLIENTS)), [])
    return len(outcomes), outcomes.count(False)


def test_no_answer_is_stale_and_merges_serve_most(server, device, long_run, report):
    reads, wrong = run_clients(server, device, 100000 if long_run else 2000, WRITES)
    with server.connect(device) as db:
        builds = db.status("builds")
    report(f"{reads} reads, {builds} of a table, {wrong} wrong")
    assert wrong == 0
    assert builds < reads / 4


def test_nor_while_the_engine_is_killed(server, device, long_run, report):
    reads, wrong = run_clients(server, device, 5000 if long_run else 600, WRITES, kills=5)
    kills = server.log.read_text().count("engine ended")
    report(f"{reads} reads, {kills} engines killed, {wrong} wrong")
    assert wrong == 0 and kills > 0


def test_a_logged_row_that_is_dropped_on_purpose_is_caught(server, device):
    """The log is made a table for a moment, to give one entry the rows of another that has none."""
    with server.connect(device) as db:
        db.execute("INSERT INTO g VALUES (1, 2)")
        assert all(is_exact(db, relation) for relation in RELATIONS)
        db.execute(
            """BEGIN; UPDATE low SET id = id; COMMIT; BEGIN; INSERT INTO low VALUES (19, 39); COMMIT;
               UPDATE pg_class SET relkind = 'r', relhasrules = false WHERE oid = 'gpugraph.writes'::regclass;
               UPDATE gpugraph.writes SET payload = (SELECT payload FROM gpugraph.writes WHERE part = 0
                                                     ORDER BY pg_column_size(payload) LIMIT 1)
               WHERE transaction = (SELECT max(transaction) FROM gpugraph.writes WHERE part = 0);
               UPDATE pg_class SET relkind = 'm', relhasrules = true WHERE oid = 'gpugraph.writes'::regclass"""
        )
    _, wrong = run_clients(server, device, 500, WRITES[:2])
    assert wrong > 0
