"""Small calls read writes before they are merged, and merges happen beside them."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from harness.cluster import Cluster, wait_until
from harness.freshness import is_exact, is_exact_near
from harness.processes import command_engine

EDGES = 200000
NEIGHBOURS = "SELECT array_agg(node) FROM gpugraph.k_hop('g', ARRAY[%s], 1) WHERE hop = 1"


@pytest.fixture
def db(device):
    """On a server of its own, since these tests count the engine's memory."""
    with Cluster() as cluster, cluster.session(device) as session:
        session.execute(
            f"""CREATE TABLE g AS SELECT i % 1000 src, 1000 + i % 997 dst, i / 2.0::float8 weight, i id
                  FROM generate_series(1, {EDGES}) i;
                SELECT gpugraph.track('g')"""
        )
        session.execute("SELECT gpugraph.prewarm('g')")
        yield session


def set_memory_limit(db, limit):
    Path(f"/proc/{db.status('pid')}/fd/0").write_text(f"memory_limit {limit}\n")
    wait_until(lambda: db.status("memory_limit") == limit)


def test_a_small_call_after_a_write_needs_no_second_copy(db):
    set_memory_limit(db, db.status("memory_used") * 5 // 4)
    builds = db.status("builds")
    # Past the first thousand rows a merge is due, and finds no room.
    for batch in range(30):
        db.execute("INSERT INTO g SELECT %s, i FROM generate_series(1, 50) i", (-batch - 1,))
        db.execute("DELETE FROM g WHERE src = %s AND dst > 2", (-batch - 1,))
        db.execute("INSERT INTO g SELECT -100, i FROM generate_series(1, 50) i")
        assert db.value(NEIGHBOURS, -batch - 1) == [1, 2]
    assert db.row("SELECT builds, evictions FROM gpugraph.status()") == (builds, 0)


def test_a_call_that_cannot_have_its_merge_reads_that_relation_alone(db):
    db.execute("CREATE TABLE v AS SELECT 5 node, 2.0 AS value; SELECT gpugraph.track('v')")
    db.execute("SELECT gpugraph.prewarm('v')")
    db.execute("INSERT INTO g VALUES (-1, 5, 1.5)")
    assert db.value(NEIGHBOURS, -1) == [5]
    builds = db.status("builds")
    command_engine(db, "fail_allocation 3")
    assert db.value("SELECT value FROM gpugraph.spmv('g', 'v') WHERE node = -1") == 3
    assert db.status("builds") == builds + 1


def test_a_call_that_outgrows_its_budget_does_not_keep_the_old_base(db):
    """The subgraph's work takes more than the merge, so it fits only beside one copy."""
    everything = (
        "SELECT count(*) FROM gpugraph.subgraph('g', ARRAY(SELECT generate_series(-1, 2000)))"
    )
    copy = limit = db.status("memory_used")
    fits = False
    while not fits:
        limit += copy // 4
        set_memory_limit(db, limit)
        with contextlib.suppress(psycopg.errors.OutOfMemory):
            fits = db.value(everything) == EDGES
    builds = db.status("builds")
    db.execute("INSERT INTO g VALUES (-1, 5)")
    set_memory_limit(db, limit + copy // 4)
    assert db.value(everything) == EDGES + 1 and db.status("builds") == builds


def test_changes_that_have_grown_are_merged_with_no_call_waiting(db):
    used = db.status("memory_used")
    for batch in range(2):
        db.execute("DELETE FROM g WHERE id %% 250 = %s", (batch,))
        assert db.value(NEIGHBOURS, -1) is None
    # Pending deletions take memory, and merged ones free it.
    wait_until(lambda: db.status("memory_used") < used)
    assert is_exact(db) and db.status("builds") == 1


def test_numbers_follow_new_and_vanished_nodes(db):
    db.execute("DELETE FROM g WHERE src = 7; INSERT INTO g VALUES (-1, -2), (-3, NULL)")
    assert db.value("SELECT gpugraph.lookup('g', '{-3, 6, 7, 8}')") == [0, 9, None, 10]


def test_readers_stay_exact_while_their_base_is_replaced(device, long_run, report):
    """Only small calls are made, so every merge is one in the background."""
    rounds = 3000 if long_run else 60
    with Cluster({"jit": "off"}) as cluster, cluster.session(device) as admin:
        admin.execute(
            """CREATE TABLE g AS SELECT i % 300 src, i % 299 dst, i % 6 writer FROM generate_series(1, 1500) i;
               CREATE VIEW mine AS SELECT src, dst FROM g WHERE writer <> current_setting('app.other')::int;
               SELECT gpugraph.track('g')"""
        )

        def client(number):
            rng, wrong = random.Random(number), 0
            with cluster.connect(device) as db:
                db.execute(f"SET app.other TO {number}")
                for _ in range(rounds):
                    db.execute(
                        f"BEGIN ISOLATION LEVEL {rng.choice(['READ COMMITTED', 'REPEATABLE READ'])}"
                    )
                    wrong += not is_exact_near(
                        db, rng.randrange(400), rng.choice(["g", "g", "mine"])
                    )
                    db.execute(
                        """UPDATE g SET src = (src * 7 + %s) %% 400, dst = (dst + src) %% 400
                           WHERE writer = %s AND src %% 5 = %s""",
                        (rng.randrange(400), number, rng.randrange(5)),
                    )
                    wrong += not is_exact_near(db, rng.randrange(400))
                    db.execute(rng.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
            return wrong

        with ThreadPoolExecutor(6) as pool:
            wrong = sum(pool.map(client, range(6)))
        merged = admin.value("SELECT sum(merged_rows) FROM gpugraph.merges")
        report(f"{12 * rounds} small reads beside {merged} merged rows, {wrong} wrong")
        assert wrong == 0 and merged > 8192 and admin.status("builds") <= 4
