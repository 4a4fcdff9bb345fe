"""Small calls read writes before they are merged, and merges happen beside them."""

import random
from concurrent.futures import ThreadPoolExecutor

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


def leave_no_room_for_a_second_copy(db):
    pid, used = db.row("SELECT pid, memory_used FROM gpugraph.status()")
    with open(f"/proc/{pid}/fd/0", "w") as commands:
        print("memory_limit", used * 5 // 4, file=commands)
    wait_until(lambda: db.status("memory_limit") == used * 5 // 4)


def test_a_small_call_after_a_write_needs_no_second_copy(db):
    leave_no_room_for_a_second_copy(db)
    builds = db.status("builds")
    # Past the first thousand rows a merge is due, and finds no room.
    for batch in range(30):
        db.execute("INSERT INTO g SELECT %s, i FROM generate_series(1, 50) i", (-batch - 1,))
        db.execute("DELETE FROM g WHERE src = %s AND dst > 2", (-batch - 1,))
        db.execute("INSERT INTO g SELECT -100, i FROM generate_series(1, 50) i")
        assert db.value(NEIGHBOURS, -batch - 1) == [1, 2]
    assert db.row("SELECT builds, evictions FROM gpugraph.status()") == (builds, 0)


def test_a_call_that_cannot_have_its_merge_reads_instead(db):
    db.execute("INSERT INTO g VALUES (-1, 5)")
    assert db.value(NEIGHBOURS, -1) == [5]
    builds = db.status("builds")
    command_engine(db, "fail_allocation 1")
    assert db.value("SELECT count(*) FROM gpugraph.edges('g')") == EDGES + 1
    assert db.status("builds") == builds + 1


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
