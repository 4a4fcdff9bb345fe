"""Clients that write, roll back, alter and read at once. Every answer is checked in its snapshot."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psycopg

from harness.freshness import is_exact, track

CLIENTS = 8
SETUP = """
    CREATE TABLE g (src int, dst int) PARTITION BY RANGE (src);
    CREATE TABLE low PARTITION OF g FOR VALUES FROM (0) TO (20);
    CREATE TABLE high PARTITION OF g FOR VALUES FROM (20) TO (40);
    CREATE VIEW v AS SELECT src, dst FROM g WHERE dst > 0;
    CREATE MATERIALIZED VIEW m AS SELECT DISTINCT * FROM g; CREATE UNIQUE INDEX ON m (src, dst)"""
WRITES = [
    "INSERT INTO g VALUES ({a}, {b}), ({b}, {a})",
    "INSERT INTO low VALUES ({a} / 2, {b})",
    "UPDATE g SET src = {b} WHERE src = {a}",
    "DELETE FROM g WHERE src = {a}",
    "SAVEPOINT s; DELETE FROM g WHERE src = {a}; ROLLBACK TO s; INSERT INTO g VALUES ({a}, {b})",
]
ALTERATIONS = [
    "TRUNCATE low; INSERT INTO low VALUES (1, {b})",
    """ALTER TABLE g DISABLE TRIGGER ALL; INSERT INTO g VALUES ({a}, {b});
       SELECT gpugraph.track('g')""",
    """ALTER TABLE g DETACH PARTITION high; UPDATE high SET dst = {b};
       ALTER TABLE g ATTACH PARTITION high FOR VALUES FROM (20) TO (40)""",
    "CREATE OR REPLACE VIEW v AS SELECT src, dst FROM g WHERE dst > {a}",
    "REFRESH MATERIALIZED VIEW m",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY m",
    "SELECT gpugraph.evict('g')",
]
LEVELS = ["READ COMMITTED"] * 5 + ["REPEATABLE READ"] * 4 + ["SERIALIZABLE"]
# The last comes from PostgreSQL's own REFRESH CONCURRENTLY, when its snapshot is an old one.
CONFLICTS = (
    psycopg.errors.DeadlockDetected,
    psycopg.errors.SerializationFailure,
    psycopg.errors.UniqueViolation,
)


def run_transaction(db, rng, writes):
    """Yields whether each of its reads was exact."""
    db.execute(f"BEGIN ISOLATION LEVEL {rng.choice(LEVELS)}")
    for _ in range(rng.randint(1, 6)):
        chance = rng.random()
        if chance < 0.08:
            change = rng.choice(ALTERATIONS if chance < 0.008 and writes is WRITES else writes)
            db.execute(change.format(a=rng.randrange(40), b=rng.randrange(40)))
        else:
            yield is_exact(db, rng.choice(["g", "g", "v", "m", "low"]))
    db.execute(rng.choice(["COMMIT", "COMMIT", "ROLLBACK"]))


def run_clients(connect, reads, writes):
    """Returns how many reads there were, and how many of them were wrong."""
    found_one = Event()

    def client(seed):
        db, rng, outcomes = connect(), random.Random(seed), []
        db.execute("SET deadlock_timeout = '20ms'")
        while len(outcomes) < reads / CLIENTS and not found_one.is_set():
            try:
                for is_right in run_transaction(db, rng, writes):
                    outcomes.append(is_right)
                    if not is_right:
                        found_one.set()
            except CONFLICTS:
                db.execute("ROLLBACK")
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        outcomes = sum(pool.map(client, range(CLIENTS)), [])
    return len(outcomes), outcomes.count(False)


def test_no_answer_is_stale(db, connect, long_run, report):
    db.execute(SETUP)
    track(db)
    hits = db.status("hits")
    reads, wrong = run_clients(connect, 100000 if long_run else 3000, WRITES)
    hits = db.status("hits") - hits
    report(f"{reads} reads, {hits} from resident copies, {wrong} wrong")
    assert wrong == 0
    assert hits > reads / 4


def test_a_broken_key_is_caught(db, connect):
    """With the triggers logging nothing, the key misses writes, and the clients must notice."""
    db.execute(SETUP)
    track(db)
    definition = db.value("SELECT pg_get_functiondef('gpugraph.note_change'::regproc)")
    db.execute("CREATE OR REPLACE FUNCTION gpugraph.note_change(oid) RETURNS bool RETURN false")
    try:
        _, wrong = run_clients(connect, 3000, WRITES[:2])
    finally:
        db.execute(definition)
    assert wrong > 0
