"""Whatever happens to an engine costs at most the statements that were using it."""

import itertools
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import psycopg
import pytest

from harness.calls import SCHEMAS, make_large_graph
from harness.checks import raises
from harness.cluster import Cluster, wait_until
from harness.processes import is_alive, kill_and_wait, stop_and_wait, wait_until_blocked

SIMPLE = "SELECT idx FROM gpugraph.array_remap(ARRAY[5, 7], ARRAY[7])"
SETTINGS = {"min_parallel_table_scan_size": 0, "parallel_setup_cost": 0, "app.least": 7}
# Tracked tables, by their type of key. A writer keeps moving their edges.
LIVE_KEYS = {"bigint": "{}", "uuid": "md5(({})::text)::uuid", "text": "'node ' || ({})"}
MOVE = (
    "UPDATE live_{0} SET dst = {1} WHERE id = (SELECT (random() * 2999)::int) RETURNING 'written'"
)
# Gives 300000, as the other queries do, only if the graph has the table's edges.
COMPARE = """SELECT 300000 + (SELECT sum(hash_record((src, dst, id))) FROM {1}.edges('live_{0}'))
                           - (SELECT sum(hash_record((src, dst, id))) FROM live_{0})"""
# The same for a pattern, a ranking, a small call, and a view that joins and has a condition.
COMPARE_OTHERS = [
    f"SELECT 300000 + ({ours}) - ({plain})"
    for ours, plain in {
        """SELECT total FROM gpugraph.match('MATCH ()-[t:live_text]->(b), (b)<-[u:live_text]-() RETURN sum(t.id)')
           AS m(total int8)""": "SELECT sum(t.id) FROM live_text t JOIN live_text USING (dst)",
        "SELECT count(*) FROM gpugraph_uuid.katz('live_uuid', 0.01)": """SELECT count(DISTINCT node)
           FROM live_uuid, unnest(ARRAY[src, dst]) node""",
        "SELECT sum(node) FROM gpugraph.k_hop('live_bigint', ARRAY[5], 1) WHERE hop = 1": """SELECT sum(DISTINCT dst)
           FROM live_bigint WHERE src = 5 AND dst <> 5""",
        "SELECT sum(src + dst) FROM gpugraph.edges('joined')": "SELECT sum(src + dst) FROM joined",
    }.items()
]


def test_killing_the_engine_under_load_and_a_stream_of_writes(device, long_run, report):
    queries = [
        "SELECT sum(out_degree) FROM gpugraph.nodes('large')",
        "SELECT sum(out_degree) FROM gpugraph.nodes('filtered')",
        "SELECT count(dst) FROM gpugraph.edges('stored')",
        "SELECT count(*) FROM gpugraph.array_renumber(ARRAY(SELECT generate_series(1, 300000)))",
        *(COMPARE.format(*pair) for pair in SCHEMAS.items()),
    ]
    moves = [
        MOVE.format(name, key.format("(random() * 1e6)::int")) for name, key in LIVE_KEYS.items()
    ]
    kills, done, rng = 200 if long_run else 8, Event(), random.Random(0)

    def client(*own_queries):
        outcomes, each = Counter(), itertools.cycle(own_queries)
        with cluster.connect(device) as session:
            while not done.is_set():
                query = next(each)
                try:
                    outcomes[session.value(query)] += 1
                except psycopg.Error as error:
                    outcomes[error.sqlstate] += 1
                    assert not session.broken
        return outcomes

    with Cluster(SETTINGS) as cluster, cluster.session(device) as db, ThreadPoolExecutor(9) as pool:
        make_large_graph(db)
        db.execute("CREATE VIEW filtered AS SELECT * FROM large WHERE src >= 0")
        db.execute("CREATE MATERIALIZED VIEW stored AS TABLE large")
        for name, key in LIVE_KEYS.items():
            db.execute(
                f"""CREATE TABLE live_{name} (src {name}, dst {name}, id int8 PRIMARY KEY);
                    INSERT INTO live_{name} SELECT {key.format("i % 99")}, {key.format("i")}, i
                      FROM generate_series(0, 2999) i;
                    SELECT gpugraph.track('live_{name}')"""
            )
        db.execute(
            """CREATE VIEW joined AS SELECT a.src, a.dst FROM live_bigint a JOIN live_text b USING (id)
                 WHERE length(b.dst) > current_setting('app.least')::int"""
        )
        writer, others = pool.submit(client, *moves), pool.submit(client, *COMPARE_OTHERS)
        clients = pool.map(client, queries)
        queries += COMPARE_OTHERS
        try:
            for _ in range(kills):
                pid = db.status("pid")
                time.sleep(rng.random() * 0.2)
                kill_and_wait(pid)
                assert db.value(SIMPLE) == 1
            assert [db.value(query) for query in queries] == [300000] * len(queries)
        finally:
            done.set()
        outcomes, writes = sum(clients, others.result()), writer.result()
    assert set(outcomes) == {300000, "58000"} and set(writes) == {"written"}
    report(
        f"{kills} kills: {outcomes[300000]} right answers, {outcomes['58000']} errors 58000, "
        f"{writes['written']} writes"
    )


def test_a_sticky_device_error_ends_that_engine_only(device):
    with Cluster() as cluster, cluster.session(device) as db:
        pid = db.status("pid")
        Path(f"/proc/{pid}/fd/0").write_text("device_fault 1\n")
        with raises("58000", "again"):
            wait_until(lambda: db.value(SIMPLE) != 1)
        wait_until(lambda: not is_alive(pid))
        assert db.value(SIMPLE) == 1


def assert_refused_without_a_restart_loop(cluster, db, *words):
    for _ in range(30):
        with raises("58000", "cannot start", *words) as caught:
            db.execute(SIMPLE)
        assert caught.value.diag.message_hint
    assert cluster.log.read_text().count("LOG:  gpugraph: the") < 10


@pytest.mark.parametrize(
    "script, words",
    [
        (None, ["could not run", "Install"]),
        ('exec "$0.intact" 0.0.1-1 0 0', ["version is", "same release"]),
        ("exit 127", ["server's log"]),
        ("echo ready; exit 1", ["exit code 1"]),
    ],
    ids=["missing", "mismatched", "broken", "crashing"],
)
@pytest.mark.copies_postgres
def test_an_unusable_executable(device, script, words):
    with Cluster(private=True) as cluster, cluster.session(device) as db:
        engine = cluster.path("pkglibdir") / f"gpugraph-{device}"
        intact = engine.rename(f"{engine}.intact")
        if script:
            engine.write_text(f"#!/bin/sh\n{script}\n")
            engine.chmod(0o755)
        assert_refused_without_a_restart_loop(cluster, db, *words)
        intact.rename(engine)
        cluster.reload({})
        assert wait_until(
            lambda: cluster.run(
                "psql", "-Atc", f"SET gpugraph.device = {device}", "-c", SIMPLE, check=False
            ).split()[1:]
        ) == ["1"]


def test_without_a_usable_gpu_cuda_fails_and_auto_says_why():
    with Cluster({"gpugraph.cuda_device": 99}) as cluster, cluster.session("cuda") as db:
        assert_refused_without_a_restart_loop(cluster, db, "cuda engine")
        db.execute("SET gpugraph.device = auto")
        assert (db.value(SIMPLE), db.status("device")) == (1, "cpu")
        assert "no GPU: the cuda engine cannot start" in db.status("name")


def test_without_a_worker_slot(device):
    with Cluster({"max_worker_processes": 0}) as cluster, cluster.session(device) as db:
        assert_refused_without_a_restart_loop(cluster, db, "max_worker_processes")


def test_many_first_calls_start_one_engine(device):
    settings = {"max_worker_processes": 1, "max_logical_replication_workers": 0}
    with Cluster(settings) as cluster, ThreadPoolExecutor(12) as pool:
        sessions = [cluster.session(device) for _ in range(12)]
        assert len(set(pool.map(lambda session: session.status("pid"), sessions))) == 1


@pytest.mark.whole_gpu
def test_a_gpu_that_another_program_has_filled(device, long_only):
    if device != "cuda":
        pytest.skip("needs a GPU")
    torch = pytest.importorskip("torch")

    def fill():
        return torch.empty(
            torch.cuda.mem_get_info()[0] - (8 << 20), dtype=torch.int8, device="cuda"
        )

    with Cluster() as running, Cluster() as idle:
        db, first = running.session(device), idle.session(device)
        make_large_graph(db, edges=5000000)
        assert db.value(SIMPLE) == 1
        ballast = fill()
        with raises("53200", "Another program"):
            db.execute("SELECT gpugraph.nodes('large') LIMIT 1")
        assert_refused_without_a_restart_loop(idle, first, "Another program")
        del ballast
        torch.cuda.empty_cache()
        assert db.value("SELECT sum(in_degree) FROM gpugraph.nodes('large')") == 5000000


def test_a_stopped_engine_leaves_its_callers_cancellable(device):
    with Cluster() as cluster, cluster.session(device) as db, ThreadPoolExecutor() as pool:
        db.execute("CREATE TABLE g (src int, dst int); SELECT gpugraph.track('g')")
        connected, fresh = cluster.connect(device), cluster.connect(device)
        pid = connected.status("pid")
        stop_and_wait(pid)
        for session in connected, fresh:
            call = pool.submit(session.execute, SIMPLE)
            wait_until_blocked(db, session)
            session.cancel()
            with raises("57014"):
                call.result()
        db.execute("INSERT INTO g VALUES (1, 2); DROP TABLE g")
        os.kill(pid, signal.SIGCONT)
        assert (connected.value(SIMPLE), fresh.value(SIMPLE), db.status("pid")) == (1, 1, pid)


@pytest.mark.parametrize(
    "how", ["smart", "fast", "immediate", "postmaster killed", "supervisor ended"]
)
def test_no_engine_outlives_a_shutdown(device, how):
    with Cluster() as cluster:
        with cluster.session(device) as db:
            pid = db.status("pid")
            supervisor = db.value(f"SELECT pg_read_file('/proc/{pid}/stat', 0, 99)").split()[3]
        stop_and_wait(pid)
        if how == "postmaster killed":
            os.kill(int((cluster.data / "postmaster.pid").read_text().split()[0]), signal.SIGKILL)
        elif how == "supervisor ended":
            os.kill(int(supervisor), signal.SIGTERM)
        else:
            cluster.stop(how)
            assert not is_alive(pid)
        wait_until(lambda: not is_alive(pid))
        if how == "supervisor ended":
            assert cluster.connect(device).value(SIMPLE) == 1
