"""In every phase a call can be ended, and the engine then drops its work and its memory."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import calls
from harness.calls import ENDLESS, make_large_graph
from harness.checks import assert_close, raises
from harness.cluster import wait_until
from harness.processes import wait_until_blocked

PHASES = {
    "reading": "SELECT * FROM gpugraph.renumber('endless')",
    "computing": ENDLESS,
    "replying": "SELECT count(pg_sleep(0.001)) FROM gpugraph.edges('g')",
}


@pytest.mark.parametrize("how", ["pg_cancel_backend", "pg_terminate_backend", "statement_timeout"])
@pytest.mark.parametrize("phase", PHASES)
def test_ending_a_call(db, connect, phase, how, long_run):
    make_large_graph(db, "g")
    db.execute("CREATE VIEW endless AS SELECT generate_series(1, 2000000000) % 10 AS key")
    used, victim = db.status("memory_used"), connect()
    with ThreadPoolExecutor() as pool:
        if how == "statement_timeout":
            victim.execute("SET statement_timeout = 300")
        ended = time.monotonic() + 0.3
        call = pool.submit(victim.execute, PHASES[phase])
        if how != "statement_timeout":
            wait_until(lambda: db.status("memory_used") > used)
            time.sleep(0.3)
            ended = time.monotonic()
            db.execute(f"SELECT {how}({victim.info.backend_pid})")
        message = "terminating connection" if "terminate" in how else "canceling statement"
        with pytest.raises(psycopg.OperationalError, match=message):
            call.result()
    wait_until(lambda: db.status("memory_used") <= used)
    # The promised second is checked only where the machine is expected to be quiet.
    assert not long_run or time.monotonic() - ended < 1


def test_a_timeout_at_any_moment_of_a_parallel_read_and_build(db, long_run):
    make_large_graph(db, "g", 1000000)
    db.execute("SET min_parallel_table_scan_size = 0")
    used, query = db.status("memory_used"), "SELECT count(*) FROM gpugraph.edges('g')"
    timeout, answer = 1.0, None
    while answer is None:
        try:
            answer = db.execute(f"SET LOCAL statement_timeout = {int(timeout)}; {query}")
        except psycopg.errors.QueryCanceled:
            wait_until(lambda: db.status("memory_used") <= used)
        timeout *= 1.03 if long_run else 1.3
    assert timeout > 5 and answer.nextset() and answer.fetchone() == (1000000,)


@pytest.mark.parametrize("key_type", calls.SCHEMAS)
def test_a_timeout_at_any_moment_of_every_call_and_its_merges(db, key_type, long_run):
    """Each call is repeated until the timeout, so that it strikes at no particular point."""
    db.execute(calls.tables(key_type))
    rng, keys = random.Random(0), calls.key_columns(db)
    expected = {query: db.rows(query) for query in calls.every_query(db, key_type)}

    def working_memory():
        resident = "SELECT coalesce(sum(bytes), 0) FROM gpugraph.resident"
        return db.status("memory_used") - db.value(resident)

    idle = working_memory()

    def cancel(work):
        for _ in range(20 if long_run else 1):
            with raises("57014"):
                db.execute(
                    f"""SET LOCAL statement_timeout = {rng.randint(2, 9)};
                        DO $loop$BEGIN LOOP {work}; END LOOP; END$loop$"""
                )
            wait_until(lambda: working_memory() <= idle)

    for query in expected:
        cancel(f"PERFORM count(x) FROM ({query}) x")
    calls.track_tables(db)
    for query, answer in expected.items():
        writes = "".join(
            f"""UPDATE {table} SET {key} = CASE {key} WHEN k(2) THEN k(77) ELSE k(2) END
                WHERE {key} IN (k(2), k(77));"""
            for table, key in keys.items()
            if calls.reads(query, table)
        )
        db.execute(query)
        cancel(f"{writes} PERFORM count(x) FROM ({query}) x")
        assert_close(db.rows(query), answer)


def test_a_waiter_can_leave_and_another_takes_over_a_cancelled_build(db, connect):
    db.execute(
        """CREATE MATERIALIZED VIEW t AS SELECT generate_series(1, 3000) i;
           CREATE VIEW slow AS SELECT a.i AS key FROM t a, t b WHERE md5((a.i * b.i)::text) < '1'"""
    )
    builder, leaver, heir = connect(), connect(), connect()
    query = "SELECT * FROM gpugraph.renumber('slow')"

    def reader():
        return db.rows("SELECT pid FROM gpugraph.progress")

    with ThreadPoolExecutor() as pool:
        calls = {builder: pool.submit(builder.execute, query)}
        wait_until(reader)
        for session in leaver, heir:
            calls[session] = pool.submit(session.execute, query)
            wait_until_blocked(db, session, "Lock")
        for session in leaver, builder, heir:
            if session is heir:
                wait_until(lambda: reader() == [(heir.info.backend_pid,)])
            session.cancel()
            with raises("57014"):
                calls[session].result()
    wait_until(lambda: not reader())
