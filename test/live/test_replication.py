"""Beyond one running server: dumps, restarts, standbys, subscriptions and shards."""

import pytest

from harness.cluster import Cluster, wait_until
from harness.freshness import (
    assert_exact_and_private,
    assert_exact_and_resident,
    assert_merges,
    is_exact,
    origin,
    track,
)

TABLES = """
    CREATE TABLE g (src int PRIMARY KEY, dst int) PARTITION BY HASH (src);
    CREATE TABLE g0 PARTITION OF g FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE g1 PARTITION OF g FOR VALUES WITH (MODULUS 2, REMAINDER 1);"""
FILL = "INSERT INTO g SELECT i, i % 7 FROM generate_series(1, 100) i"
WRITES = [
    "INSERT INTO g VALUES (0, 0)",
    "UPDATE g SET dst = -1 WHERE src = 5",
    "DELETE FROM g WHERE src > 90",
]


@pytest.fixture
def primary(device):
    with Cluster({"wal_level": "logical"}) as cluster:
        with cluster.session(device) as db:
            db.execute(TABLES + FILL)
            track(db)
        yield cluster


def assert_follows_writes(db):
    for write in WRITES:
        db.execute(write)
        assert_merges(db, None)


def wait_for_same_rows(a, b):
    wait_until(lambda: a.rows("TABLE g ORDER BY 1") == b.rows("TABLE g ORDER BY 1"))


@pytest.mark.parametrize("dump_format", ["plain", "custom"])
def test_dump_and_restore(primary, device, dump_format):
    primary.psql(
        """CREATE TABLE numbers AS SELECT * FROM gpugraph.array_renumber(ARRAY[30, 10, 20]);
           CREATE VIEW degrees AS SELECT * FROM gpugraph.nodes('g');
           CREATE MATERIALIZED VIEW stored AS TABLE degrees; CREATE DATABASE restored""",
        device=device,
    )
    primary.run("pg_dump", "--format", dump_format, "-f", "dump", "postgres")
    if dump_format == "plain":
        primary.psql("\\i dump", "restored", device)
    else:
        primary.run("pg_restore", "--exit-on-error", "-j2", "-d", "restored", "dump")
    with primary.connect(device, "restored") as db:
        assert db.value("SELECT gpugraph.lookup('numbers', ARRAY[10, 20, 30])") == [1, 2, 0]
        assert db.rows("TABLE stored") == db.rows("TABLE degrees") != []
        assert_exact_and_resident(db)
        assert_follows_writes(db)


def test_a_restore_that_marks_the_parent_before_it_adds_constraints(primary, device):
    """A parallel restore may. The dump's own triggers must remain the only ones."""
    primary.psql("CREATE DATABASE restored")
    primary.run("pg_dump", "-Fc", "-f", "dump", "postgres")
    steps = primary.run("pg_restore", "-l", "dump").splitlines()
    marker = next(step for step in steps if "gpugraph_parent" in step)
    steps.remove(marker)
    steps.insert(next(i for i, step in enumerate(steps) if " CONSTRAINT " in step), marker)
    (primary.home / "steps").write_text("\n".join(steps))
    primary.run("pg_restore", "--exit-on-error", "-L", "steps", "-d", "restored", "dump")
    triggers = "SELECT tgname FROM pg_trigger ORDER BY 1"
    with primary.connect(device) as original, primary.connect(device, "restored") as db:
        assert db.rows(triggers) == original.rows(triggers)
        assert_exact_and_resident(db)
        assert_follows_writes(db)


def test_a_partition_that_is_restored_alone_still_merges(primary, device):
    """It gets one pair of triggers as it is attached, and another from its dump."""
    primary.psql("ALTER TABLE g DROP CONSTRAINT g_pkey")
    primary.run("pg_dump", "-t", "g0", "-t", "g1", "-f", "dump", "postgres")
    primary.psql("DROP TABLE g0, g1;\n\\i dump")
    with primary.connect(device) as db:
        assert db.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'g0'::regclass") == 4
        assert_exact_and_resident(db)
        assert_follows_writes(db)
        with db.transaction():
            db.execute("SAVEPOINT s; DELETE FROM g WHERE src = 7; ROLLBACK TO s")
            db.execute("DELETE FROM g WHERE src = 7")
            assert_merges(db, 1)


def test_restart_and_rename(primary, device):
    primary.psql("ALTER TABLE g RENAME TO old; CREATE SCHEMA s; ALTER TABLE old SET SCHEMA s")
    primary.stop("immediate")
    primary.start()
    with primary.connect(device) as db:
        db.execute("ALTER TABLE s.old RENAME TO g; SET search_path = s")
        assert_exact_and_resident(db)
        assert_follows_writes(db)


def test_a_standby_has_its_own_engine_and_exact_copies(primary, device):
    with Cluster(standby_of=primary) as standby:
        writer, reader = primary.connect(device), standby.connect(device)
        assert reader.status("pid") != writer.status("pid")
        for write in [*WRITES, f"TRUNCATE g; {FILL}"]:
            assert_exact_and_resident(reader)
            writer.execute(write)
            wait_for_same_rows(writer, reader)
            said = origin(reader)
            assert said.is_resident and (said.way == "copy") == (write in WRITES)
            assert (said.merged_rows is not None) == (write in WRITES)
        standby.run("pg_ctl", "-D", standby.data, "promote")
        assert_follows_writes(reader)


def test_logical_replication(primary, device):
    with Cluster() as subscriber:
        writer, reader = primary.connect(device), subscriber.session(device)
        reader.execute(TABLES)
        track(reader)
        writer.execute("CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root)")
        assert writer.rows("SELECT tablename FROM pg_publication_tables") == [("g",)]
        reader.execute(f"CREATE SUBSCRIPTION s CONNECTION '{primary.conninfo()}' PUBLICATION p")
        for write in ["SELECT", *WRITES, "UPDATE g SET src = -src", "TRUNCATE g"]:
            writer.execute(write)
            wait_for_same_rows(writer, reader)
            if write in WRITES:
                assert_merges(reader, None)
            assert_exact_and_resident(reader)


def test_a_table_sharded_over_foreign_partitions(primary, db):
    db.execute(
        f"""CREATE EXTENSION postgres_fdw;
            CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw
              OPTIONS (host '{primary.home}', port '5432', dbname 'postgres', async_capable 'on');
            CREATE USER MAPPING FOR PUBLIC SERVER shard OPTIONS (user 'postgres');
            CREATE TABLE g (src int, dst int) PARTITION BY HASH (src);
            CREATE TABLE here PARTITION OF g FOR VALUES WITH (MODULUS 2, REMAINDER 0);
            CREATE FOREIGN TABLE there PARTITION OF g FOR VALUES WITH (MODULUS 2, REMAINDER 1)
              SERVER shard OPTIONS (schema_name 'public', table_name 'g1');
            INSERT INTO here SELECT i, i FROM generate_series(1, 100) i
              WHERE satisfies_hash_partition('g'::regclass, 2, 0, i)"""
    )
    notices = db.listen_to_notices()
    db.execute("SELECT gpugraph.track('g')")
    assert "foreign table" in notices[0]
    assert db.value("SELECT count(*) FROM gpugraph.edges('g')") == 100
    primary.psql("UPDATE g SET dst = 0")
    assert_exact_and_private(db, '"there" is a foreign table')
    assert is_exact(db, "there")

    db.execute("ALTER TABLE g DETACH PARTITION there; SELECT gpugraph.track('g')")
    db.execute("ALTER TABLE g ATTACH PARTITION there FOR VALUES WITH (MODULUS 2, REMAINDER 1)")
    for write in "UPDATE g SET dst = 1", "DELETE FROM g WHERE src > 90":
        assert f"Foreign {write.split()[0].title()} on there" in str(db.rows(f"EXPLAIN {write}"))
        assert "Foreign Scan" not in str(db.rows(f"EXPLAIN {write}"))
    assert db.rows("SELECT FROM pg_trigger WHERE tgrelid = 'there'::regclass") == []


def test_a_server_that_is_said_to_have_gpugraph_is_not_sent_the_upload(primary, db):
    db.execute(
        f"""CREATE EXTENSION postgres_fdw;
            CREATE SERVER twin FOREIGN DATA WRAPPER postgres_fdw
              OPTIONS (host '{primary.home}', port '5432', dbname 'postgres', extensions 'gpugraph');
            CREATE USER MAPPING FOR PUBLIC SERVER twin OPTIONS (user 'postgres');
            CREATE FOREIGN TABLE g (src int, dst int) SERVER twin OPTIONS (schema_name 'public')"""
    )
    assert db.value("SELECT count(*) FROM gpugraph.edges('g')") == 100
    assert is_exact(db)
