"""DETACH PARTITION CONCURRENTLY, which waits for no reader's lock, beside readers and writers."""

import contextlib
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psycopg

from harness.cluster import Cluster, wait_until

TABLES = """
    CREATE TABLE g (src int, dst int, id serial) PARTITION BY RANGE (src);
    CREATE TABLE low PARTITION OF g FOR VALUES FROM (0) TO (20);
    CREATE TABLE high PARTITION OF g FOR VALUES FROM (20) TO (40);
    INSERT INTO g SELECT i % 40, i % 7 FROM generate_series(1, 200) i; CREATE INDEX ON g (dst);
    CREATE TABLE accounts AS SELECT i id, i % 2 = 0 is_open FROM generate_series(0, 6) i;
    CREATE VIEW recent AS SELECT * FROM g WHERE id > current_setting('app.after')::int;
    CREATE VIEW joined AS SELECT g.* FROM g JOIN accounts a ON a.id = dst WHERE is_open;
    SELECT gpugraph.track('joined')"""
ALL_NODES = "ARRAY(SELECT generate_series(0, 39))"
# A call, and the condition on a partition's rows that gives its edges.
READS = [
    ("edges('g')", "true"),
    (f"subgraph('g', {ALL_NODES})", "true"),
    ("edges('recent')", "id > current_setting('app.after')::int"),
    ("edges('joined')", "dst IN (SELECT id FROM accounts WHERE is_open)"),
    (
        "match('MATCH (a)-[t:g WHERE t.dst > 2]->(b) RETURN a, b, t.id') m (src int, dst int, id int)",
        "dst > 2",
    ),
]
SUM = "SELECT coalesce(sum(hash_record((src::int, dst::int, id::int))), 0) FROM"
WRITES = [
    "INSERT INTO {part} VALUES ({src}, {dst}, nextval('g_id_seq'))",
    "UPDATE {part} SET dst = {dst} WHERE src = {src}",
    "DELETE FROM {part} WHERE src = {src} AND dst = {dst}",
    "UPDATE accounts SET is_open = NOT is_open WHERE id = {dst}",
]


def test_each_answer_has_the_whole_partition_or_none_of_it(device, long_run, report):
    """While the command runs, a statement may or may not have the partition. At other times it must."""
    done, outcomes = Event(), Counter()
    # It is replaced at every change, so a reader can tell that there was none.
    state = ["attached"]

    def check(session, rng):
        before, level = state, rng.choice(["READ COMMITTED", "REPEATABLE READ"])
        session.execute(
            f"SET TRANSACTION ISOLATION LEVEL {level}; SET app.after = {rng.randrange(99)}"
        )
        for call, condition in rng.choices(READS, k=3):
            ours, low, high = session.row(
                f"""SELECT ({SUM} gpugraph.{call}), ({SUM} low WHERE {condition}),
                           ({SUM} high WHERE {condition})"""
            )
            phase = before[0] if state is before else "changing"
            allowed = {"attached": [low + high], "detached": [low]}
            assert ours in allowed.get(phase, [low, low + high]), (phase, level, call)
            outcomes[phase] += 1

    def write(session, rng):
        src = rng.randrange(40)
        part = "low" if src < 20 else "high"
        session.execute(rng.choice(WRITES).format(part=part, src=src, dst=rng.randrange(7)))

    def repeat(work, seed):
        rng = random.Random(seed)
        with cluster.connect(device) as session:
            session.execute("SET lock_timeout = '200ms'")
            while not done.wait(0.002):
                # FINALIZE locks the partition, and then waits for those who name it directly.
                with contextlib.suppress(psycopg.errors.LockNotAvailable), session.transaction():
                    work(session, rng)

    def change(command, result):
        nonlocal state
        state = ["changing"]
        command()
        state, enough = [result], outcomes[result] + 15
        wait_until(lambda: outcomes[result] >= enough or any(job.done() for job in jobs))

    def detach():
        db.execute("ALTER TABLE g DETACH PARTITION high CONCURRENTLY")

    def leave_pending():
        """The command marks the partition, commits, and is cancelled as it waits for the holder."""
        with cluster.connect(device) as holder, holder.transaction():
            holder.execute("LOCK ONLY g IN ACCESS SHARE MODE")
            job = pool.submit(detach)
            wait_until(lambda: holder.rows("SELECT FROM pg_inherits WHERE inhdetachpending"))
            while not job.done():
                db.cancel()
            assert isinstance(job.exception(), psycopg.errors.QueryCanceled)

    def finalize():
        with db.transaction():
            for call, _ in READS:
                db.execute(f"{SUM} gpugraph.{call}")
            assert not db.rows(
                "SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND relation = 'high'::regclass"
            )
        db.execute("ALTER TABLE g DETACH PARTITION high FINALIZE")

    def attach():
        db.execute("ALTER TABLE g ATTACH PARTITION high FOR VALUES FROM (20) TO (40)")

    settings = {"app.after": 0, "jit": "off", "deadlock_timeout": "1min"}
    with Cluster(settings) as cluster, cluster.session(device) as db, ThreadPoolExecutor(6) as pool:
        db.execute(TABLES)
        jobs = [pool.submit(repeat, work, seed) for seed, work in enumerate([write, *[check] * 3])]
        rounds = 200 if long_run else 4
        try:
            for turn in range(rounds):
                if turn % 2:
                    change(leave_pending, "detached")
                change(finalize if turn % 2 else detach, "detached")
                change(attach, "attached")
        finally:
            done.set()
        for job in jobs:
            job.result()
        assert db.value("SELECT sum(merges) FROM gpugraph.merges") > 0
    report(f"{rounds} concurrent detaches, and right answers: {dict(outcomes)}")
