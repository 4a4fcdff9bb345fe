"""Many connections on one engine, and results and graphs past the usual 1 GB and 32-bit limits."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import calls
from harness.calls import ENDLESS, SCHEMAS, make_large_graph
from harness.checks import is_close, raises
from harness.cluster import Cluster
from harness.engine import Engine
from harness.freshness import is_exact
from harness.processes import private_kilobytes

VIEWS = """CREATE VIEW others AS SELECT * FROM busy WHERE src::text <> current_setting('app.client');
           CREATE VIEW two_hops AS SELECT a.src, b.dst FROM busy a JOIN busy b ON b.src = a.dst"""


def test_mixed_readers_and_writers_beside_a_long_job(device, long_run, report):
    clients, seconds = (100, 120) if long_run else (12, 3)
    with Cluster({"max_connections": 120}) as cluster, cluster.session(device) as db:
        make_large_graph(db)
        db.execute("SELECT gpugraph.track('large')")
        expected = {}
        for key_type in SCHEMAS:
            db.execute(f"CREATE SCHEMA of_{key_type}; SET search_path = of_{key_type}, public")
            db.execute(
                f"{calls.tables(key_type)} CREATE TABLE busy (src {key_type}, dst {key_type})"
            )
            db.execute(VIEWS)
            db.execute("SELECT gpugraph.track(t) FROM unnest('{g,f,timed,busy}'::regclass[]) t")
            expected |= {(key_type, sql): db.rows(sql) for sql in calls.every_query(db, key_type)}

        def client(seed):
            rng, outcomes = random.Random(seed), Counter()
            # Between them the clients make every call, however slow the machine is.
            owed = list(expected)[seed::clients]
            with cluster.connect(device) as session:
                session.execute(f"SET app.client = {seed}")
                while time.monotonic() < deadline or owed:
                    chance = rng.random()
                    call = owed.pop() if owed and chance >= 0.4 else rng.choice(list(expected))
                    key_type, query = call
                    session.execute(f"SET search_path = of_{key_type}")
                    if chance < 0.1:
                        session.execute(
                            f"""DELETE FROM busy WHERE src = k({seed});
                                INSERT INTO busy VALUES (k({seed}), k({rng.randrange(99)}))"""
                        )
                        outcomes["writes"] += 1
                        continue
                    is_right = (
                        is_exact(
                            session, rng.choice(["busy", "others", "two_hops"]), SCHEMAS[key_type]
                        )
                        if chance < 0.4
                        else is_close(session.rows(query), expected[call])
                    )
                    outcomes["right" if is_right else "wrong"] += 1
            return outcomes

        with ThreadPoolExecutor(clients + 1) as pool:
            long_job = pool.submit(db.execute, ENDLESS.replace("'g'", "'large'"))
            deadline = time.monotonic() + seconds
            try:
                outcomes = list(pool.map(client, range(clients)))
                assert not long_job.done()
            finally:
                db.cancel()
            with raises("57014"):
                long_job.result()
    total, least = sum(outcomes, Counter()), min(outcome["right"] for outcome in outcomes)
    assert total["wrong"] == 0 < total["writes"]
    report(f"{clients} connections for {seconds} s: {dict(total)}, at least {least} reads each")


def test_a_result_over_a_gigabyte_streams(device, long_run):
    side = 7000 if long_run else 1000
    with Cluster({"gpugraph.memory_limit": "10GB"}) as cluster, cluster.session(device) as db:
        db.execute(
            f"""CREATE VIEW a AS SELECT generate_series(1, {side}) src, 0 dst;
                CREATE VIEW b AS SELECT dst src, src dst FROM a; SET temp_file_limit = 0"""
        )
        db.execute("BEGIN; DECLARE c CURSOR FOR SELECT * FROM gpugraph.spgemm('a', 'b')")
        before = private_kilobytes(db.info.backend_pid)
        db.execute(f"MOVE {side**2 - 1} FROM c")
        assert db.rows("FETCH ALL FROM c") == [(side, side, 1)]
        assert private_kilobytes(db.info.backend_pid) - before < 64 * 1024


def test_a_row_of_arrays_over_a_gigabyte_is_refused(device, long_only):
    with Cluster({"gpugraph.memory_limit": "10GB"}) as cluster, cluster.session(device) as db:
        db.execute("CREATE VIEW g AS SELECT 1 src, generate_series(1, 68000000) % 9 dst")
        with raises("54000", "1 GB"):
            db.execute("SELECT gpugraph.csr('g')")


@pytest.mark.whole_gpu
def test_more_than_two_to_the_31_edges(device, long_only, report):
    if device != "cuda":
        pytest.skip("needs a GPU with 80 GB")
    block, blocks, span = 1 << 20, 2080, 1024
    steps = np.arange(block)
    sources, targets = steps // span, steps % span

    def parts():
        """Each node points to the 1,024 nodes from 0, so the last ones' edges lie past 2^31."""
        for i in range(blocks):
            yield sources + i * span, targets, None, None

    with Engine(device, memory_limit=76 << 30) as engine:
        client = engine.connect()
        rows = client.upload_parts(parts(), block * blocks)
        graph = client.call("build_graph", rows=rows)
        rows.release()
        nodes, _, out_degrees, in_degrees = client.call("nodes", graph=graph).columns()
        assert np.array_equal(nodes, np.arange(blocks * span))
        assert (out_degrees == span).all() and (in_degrees[:span] == len(nodes)).all()
        assert in_degrees.sum() == block * blocks > 2**31

        last = int(nodes[-1])
        src, dst, *_ = client.call("subgraph", graph=graph, nodes=np.array([last, 1023])).columns()
        assert (src.tolist(), dst.tolist()) == ([last, 1023], [1023, 1023])
        reached, _ = client.call(
            "k_hop", graph=graph, nodes=np.array([last]), hops=1, direction="out"
        ).columns()
        assert reached.tolist() == [last, *range(span)]
        assert (client.call("components", graph=graph).columns()[1] == 0).all()
    report(f"built and queried {block * blocks} edges")
