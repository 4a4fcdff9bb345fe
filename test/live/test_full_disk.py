"""A disk that fills up fails the writes that need room, and makes no answer wrong.

The server lies on a small tmpfs, so this needs root. Its WAL lies elsewhere, since PostgreSQL stops
when that is full.
"""

import contextlib
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from harness.checks import raises
from harness.cluster import Cluster, wait_until
from harness.freshness import assert_merges, is_exact, is_exact_near
from harness.processes import kill_and_wait

TABLES = """
    CREATE TABLE g (src int, dst int, id int) WITH (fillfactor = 10);
    INSERT INTO g SELECT i % 50, i % 7, i FROM generate_series(1, 3000) i;
    CREATE TABLE accounts AS SELECT i id, i % 3 region FROM generate_series(0, 49) i;
    CREATE VIEW recent AS SELECT * FROM g WHERE id > current_setting('app.after')::int;
    CREATE VIEW regions AS SELECT region src, dst, g.id FROM g JOIN accounts a ON a.id = src;
    SELECT gpugraph.track('regions')"""
PATTERN = """SELECT (SELECT n FROM gpugraph.match('MATCH ()-[t:g]->(b:accounts) RETURN sum(t.id)') m (n int8))
                  = (SELECT sum(g.id) FROM g JOIN accounts a ON a.id = dst)"""
# The table has room for these on its pages, but the log must grow.
UPDATE = "UPDATE g SET dst = (dst + 1) % 7 WHERE id % 10 = 0"
# The comparisons with plain SQL must need no temporary files.
SETTINGS = {"app.after": 99, "work_mem": "64MB", "gpugraph.log_retention": "1h"}


@pytest.fixture
def cluster(long_only, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        disk, wal = Path(folder) / "disk", Path(folder) / "wal"
        disk.parent.chmod(0o755)
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk], check=True)
        try:
            monkeypatch.setattr(tempfile, "tempdir", str(disk))
            with Cluster(SETTINGS) as running:
                running.stop()
                subprocess.run(["mv", running.data / "pg_wal", wal], check=True)
                (running.data / "pg_wal").symlink_to(wal)
                running.start()
                yield running
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


@contextlib.contextmanager
def filled(cluster):
    ballast = cluster.home / "ballast"
    with open(ballast, "wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        while True:
            file.write(bytes(4096))
    yield
    ballast.unlink()


def assert_all_exact(db):
    for relation in "g", "recent", "regions":
        assert is_exact_near(db, 3, relation) and is_exact(db, relation)
    assert db.value(PATTERN)


def test_a_commit_whose_rows_cannot_be_logged_is_undone(cluster, device):
    db = cluster.session(device)
    db.execute(TABLES)
    assert_all_exact(db)
    with filled(cluster):
        with raises("53100") as caught:
            for _ in range(100):
                with db.transaction():
                    db.execute(UPDATE)
                    assert_all_exact(db)
        assert db.value("SELECT pg_relation_filepath('gpugraph.writes')") in str(caught.value)
        assert_all_exact(db)
        assert_all_exact(cluster.connect(device))
    db.execute(UPDATE)
    assert_merges(db, None)
    assert_all_exact(db)

    # The compactor cannot add its summaries either, and catches up once it can.
    with filled(cluster):
        with contextlib.suppress(psycopg.errors.DiskFull):
            for i in range(2000):
                db.execute("UPDATE g SET dst = dst WHERE id = %s", (i,))
        assert_all_exact(db)
    cluster.reload({"gpugraph.log_retention": 0})
    db.execute(UPDATE)
    wait_until(lambda: not db.rows("SELECT FROM gpugraph.writes WHERE part >= 0"), seconds=120)
    assert_all_exact(db)


def test_engines_start_on_a_full_disk(cluster, device):
    db = cluster.session(device)
    db.execute(TABLES)
    with filled(cluster):
        assert_all_exact(db)
        kill_and_wait(db.status("pid"))
        assert_all_exact(db)


def test_a_merge_that_cannot_spill_gives_an_answer_or_says_why(cluster, device):
    db = cluster.session(device)
    db.execute(TABLES)
    assert_all_exact(db)
    db.execute(
        "UPDATE g SET dst = dst + 1 WHERE id <= 1400; UPDATE accounts SET region = 1 WHERE id < 5"
    )
    count = "SELECT sum(dst) FROM gpugraph.edges('regions')"
    expected = db.value("SELECT sum(dst) FROM regions")
    with filled(cluster), db.transaction():
        db.execute("SET LOCAL work_mem = '64kB'")
        with contextlib.suppress(psycopg.errors.DiskFull), db.transaction():
            assert db.value(count) == expected
    assert_all_exact(db)
