"""The memory limit, failed allocations, and leaks."""

import contextlib
import itertools
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest

from harness import calls
from harness.calls import CALLS, QUERIES, TABLES, make_large_graph
from harness.checks import assert_close, raises
from harness.cluster import Cluster, wait_until
from harness.engine import Engine
from harness.processes import command_engine, descriptor_count, private_kilobytes

DEGREES = "SELECT sum(in_degree) FROM gpugraph.nodes('{}')"


@pytest.fixture
def tight(device):
    """A server whose engine has room to build one graph of 300,000 edges, but not two."""
    with Cluster({"gpugraph.memory_limit": "16MB"}) as cluster:
        with cluster.session(device) as db:
            make_large_graph(db)
            db.execute("ANALYZE")
        yield cluster


def test_work_that_cannot_fit_is_refused_with_the_need_and_the_limit(tight, device):
    db = tight.connect(device)
    db.execute("CREATE VIEW endless AS SELECT generate_series(1, 2000000000) AS key")
    for query in (
        "SELECT gpugraph.renumber('endless')",
        "SELECT gpugraph.array_renumber(ARRAY(SELECT generate_series(1, 1000000)))",
        "SELECT gpugraph.sample('large', ARRAY[1], ARRAY[1000000000], replace => true)",
    ):
        with raises("53200", "needs at least", "gpugraph.memory_limit is 16384 kB"):
            db.execute(query)
        wait_until(lambda: db.status("memory_used") == 0)
    assert db.value(DEGREES.format("large")) == 300000


def test_work_evicts_before_it_fails(tight, device):
    db = tight.connect(device)
    for i in range(12):
        db.execute(f"CREATE MATERIALIZED VIEW m{i} AS TABLE large")
        assert db.value(DEGREES.format(f"m{i}")) == 300000
    assert db.status("evictions") > 0


def test_requests_that_fit_only_one_at_a_time_take_turns(tight, device):
    tight.psql("CREATE MATERIALIZED VIEW stored AS SELECT * FROM large LIMIT 150000")
    queries = {
        DEGREES.format("large"): 300000,
        "SELECT count(*) FROM gpugraph.array_renumber(ARRAY(SELECT generate_series(1, 200000)))": 200000,
        "SELECT count(*) FROM gpugraph.edges('stored')": 150000,
    }

    def client(query):
        with tight.connect(device) as session:
            return {session.value(query) for _ in range(5)}

    with ThreadPoolExecutor(9) as pool:
        assert list(pool.map(client, list(queries) * 3)) == [{n} for n in queries.values()] * 3


def test_an_idle_cursor_in_the_way_is_named_rather_than_waited_for(tight, device):
    db = tight.connect(device)
    with db.transaction():
        db.execute("DECLARE c CURSOR FOR SELECT * FROM gpugraph.edges('large'); FETCH c")
        with raises("53200", "cursors"):
            tight.connect(device).execute(DEGREES.format("large"))
    assert db.value(DEGREES.format("large")) == 300000


def test_every_operator_is_in_the_list_of_calls(db):
    operators = "SELECT proname FROM pg_proc WHERE prosupport = 'gpugraph.planner_support'::regproc"
    assert {name for (name,) in db.rows(operators)} == set(CALLS)


def allocations(rng, takes_all):
    """Numbers from 1, with random gaps unless it takes all."""
    return itertools.accumulate(
        (1 if takes_all else rng.randint(1, 40) for _ in itertools.count()), initial=1
    )


@pytest.mark.parametrize("key_type", calls.SCHEMAS)
def test_a_failure_at_each_allocation_in_turn(device, key_type, long_run, report):
    rng, failures = random.Random(0), 0
    with Cluster() as cluster, cluster.session(device) as db:
        db.execute(calls.tables(key_type))
        pid = db.status("pid")
        for query in calls.every_query(db, key_type):
            command_engine(db, "fail_allocation 0")
            expected = db.rows(query)
            for allocation in allocations(rng, long_run or key_type == "bigint"):
                command_engine(db, f"fail_allocation {allocation}")
                with contextlib.suppress(psycopg.errors.OutOfMemory):
                    assert_close(db.rows(query), expected)
                    break
                failures += 1
                wait_until(lambda: db.status("memory_used") == 0)
            assert allocation > 1
        assert db.status("pid") == pid
    report(f"{failures} failed allocations with {key_type} keys, none leaked")


def test_a_failure_in_a_merge_gives_way_to_a_read(device, long_run, report):
    readers = {"g": "edges", "m": "renumber", "v": "lookup", "f": "gather", "timed": "sample_at"}
    rng, reads = random.Random(0), Counter()
    resident = "SELECT coalesce(sum(bytes), 0) FROM gpugraph.resident"
    with Cluster() as cluster, cluster.session(device) as db:
        for key_type in calls.SCHEMAS:
            db.execute(calls.tables(key_type))
            calls.track_tables(db)
            for table, key in calls.key_columns(db).items():
                if table not in readers:
                    continue
                query = calls.query(readers[table], key_type)
                move = f"UPDATE {table} SET {key} = k(%s) WHERE {key} = k(%s)"
                db.execute(move, (77, 1))
                expected = db.rows(query)
                for allocation in allocations(rng, long_run):
                    db.execute(move, (1, 77))
                    db.execute(query)
                    db.execute(move, (77, 1))
                    builds = db.status("builds")
                    command_engine(db, f"fail_allocation {allocation}")
                    with contextlib.suppress(psycopg.errors.OutOfMemory):
                        assert db.rows(query) == expected
                        if db.status("builds") == builds:
                            break
                        reads[key_type, table] += 1
                    wait_until(lambda: db.status("memory_used") == db.value(resident))
                command_engine(db, "fail_allocation 0")
            calls.drop_tables(db)
    assert len(reads) == len(readers) * len(calls.SCHEMAS)
    report(f"{reads.total()} failed allocations in merges, none leaked")


def test_a_failure_while_deriving_a_form_leaves_the_resident_copy_usable(device):
    with Cluster() as cluster, cluster.session(device) as db:
        db.execute(TABLES)
        expected = db.rows(QUERIES["spmm64"])
        db.execute("SELECT gpugraph.track('g'), gpugraph.track('f')")
        db.execute("SELECT gpugraph.prewarm('g'), gpugraph.prewarm('f')")
        resident = "SELECT sum(bytes) FROM gpugraph.resident"
        builds, sizes = db.status("builds"), [db.value(resident)]
        for allocation in itertools.count(1):
            command_engine(db, f"fail_allocation {allocation}")
            with contextlib.suppress(psycopg.errors.OutOfMemory):
                assert db.rows(QUERIES["spmm64"]) == expected
                break
            sizes.append(db.value(resident))
            wait_until(lambda: db.status("memory_used") == sizes[-1])
        # Several calls failed before the first form was finished, and others after it.
        assert sizes.count(sizes[0]) > 5 and sizes[-1] > sizes[0]
        command_engine(db, "fail_allocation 0")
        assert db.rows(QUERIES["spmm64"]) == expected
        assert (db.status("memory_used"), db.status("builds")) == (db.value(resident), builds)


def test_calls_errors_and_abandoned_cursors_leave_memory_and_descriptors_flat(
    device, long_run, report
):
    rounds = 25000 if long_run else 500
    with Cluster() as cluster, cluster.session(device) as db:
        db.execute(f"{TABLES} CREATE TABLE twice (key, idx) AS VALUES (1, 1), (1, 2)")
        db.execute("CREATE MATERIALIZED VIEW stored AS SELECT generate_series(1, 400000) AS key")
        db.execute("SELECT gpugraph.track('g')")
        db.execute(
            """CREATE PROCEDURE churn(rounds int) LANGUAGE plpgsql AS $$
               DECLARE c CURSOR FOR SELECT * FROM gpugraph.renumber('stored'); r record;
               BEGIN
                 FOR i IN 1..rounds LOOP
                   PERFORM FROM gpugraph.subgraph('g', ARRAY[i % 9, 4]);
                   PERFORM gpugraph.lookup('m', ARRAY[i]);
                   BEGIN
                     OPEN c; FETCH c INTO r;
                     PERFORM gpugraph.renumber('twice');
                   EXCEPTION WHEN unique_violation THEN NULL;
                   END;
                   COMMIT;
                 END LOOP;
               END $$"""
        )
        pids = db.info.backend_pid, db.status("pid")

        def after(count):
            db.execute(f"CALL churn({count})")
            resident = db.value("SELECT sum(bytes) FROM gpugraph.resident")
            wait_until(lambda: db.status("memory_used") == resident)
            contexts = db.value("SELECT sum(total_bytes) / 1024 FROM pg_backend_memory_contexts")
            return (
                [descriptor_count(p) for p in pids],
                contexts,
                [private_kilobytes(p) for p in pids],
            )

        (files, contexts, private), later = after(100), after(rounds)
        assert later[0] <= files and later[1] <= contexts + 64
        # A sanitizer holds on to freed memory.
        if "SANITIZE" not in os.environ:
            assert all(now < before + 8192 for now, before in zip(later[2], private))
    report(f"{4 * rounds} calls: backend and engine at {private} kB, then {later[2]} kB")


def test_the_engine_alone_frees_what_a_client_abandons(device):
    with Engine(device) as engine:
        client, observer = engine.connect(), engine.connect()
        keys = np.arange(1_000_000)
        graph = client.build("graph", keys, keys[::-1].copy(), None, None)
        client.call("triangles", graph=graph)
        client.upload(keys)
        assert observer.status().memory_used > 0
        client.socket.send(b"not a request")
        assert client.socket.recv(1) == b""
        wait_until(lambda: observer.status().memory_used == 0)


def test_a_read_that_waits_for_a_lock_does_not_hold_up_the_locks_owner(tight, device):
    owner, waiter = tight.connect(device), tight.connect(device)
    owner.execute(
        """CREATE VIEW gated AS SELECT * FROM large
             WHERE (SELECT pg_advisory_xact_lock_shared(1)::text) = '';
           SELECT pg_advisory_lock(1); SET statement_timeout = '30s'"""
    )
    with ThreadPoolExecutor() as pool:
        call = pool.submit(waiter.value, DEGREES.format("gated"))
        wait_until(lambda: owner.rows("SELECT FROM gpugraph.progress"))
        try:
            assert owner.value(DEGREES.format("large")) == 300000
        finally:
            owner.close()
    assert call.result() == 300000


@pytest.mark.parametrize(
    "condition", ["true", "pg_try_advisory_lock_shared(1) OR pg_sleep(0.001) IS NOT NULL"]
)
def test_rows_that_are_only_expected_hold_nobody_up_and_evict_nothing(device, condition):
    with Cluster({"gpugraph.memory_limit": "64MB"}) as cluster, cluster.session(device) as db:
        make_large_graph(db, edges=700000)
        db.execute(
            f"""CREATE VIEW slow AS SELECT * FROM large WHERE {condition}; ANALYZE large;
                UPDATE pg_class SET reltuples = 1e8 WHERE oid = 'large'::regclass;
                CREATE TABLE small AS SELECT * FROM large LIMIT 100000;
                CREATE MATERIALIZED VIEW kept AS TABLE small; SELECT gpugraph.prewarm('kept');
                SELECT pg_advisory_lock(1); SET statement_timeout = '60s'"""
        )
        with ThreadPoolExecutor() as pool, cluster.connect(device) as reader:
            reading = pool.submit(reader.value, DEGREES.format("slow"))
            wait_until(lambda: reading.done() or db.rows("TABLE gpugraph.progress"))
            try:
                assert db.value(DEGREES.format("small")) == 100000
                assert condition == "true" or not reading.done()
            finally:
                db.execute("SELECT pg_advisory_unlock(1)")
            assert reading.result() == 700000
        assert db.status("evictions") == 0
