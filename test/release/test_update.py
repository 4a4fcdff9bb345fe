"""Updating from 0.1.0, with the library and engine that were released as that, and pg_upgrade."""

import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import calls
from harness.checks import assert_close, raises
from harness.cluster import ROOT, Cluster
from harness.freshness import assert_exact_and_resident, assert_merges, is_exact

RELEASED_COMMIT = "f8a1709"
MEMBERS = """SELECT pg_describe_object(classid, objid, 0),
                    CASE WHEN p.prokind = 'f' THEN pg_get_functiondef(p.oid) END,
                    obj_description(objid, classid::regclass::name),
                    has_function_privilege('public', p.oid, 'EXECUTE')
             FROM pg_depend JOIN pg_extension e ON e.oid = refobjid AND extname = 'gpugraph'
             LEFT JOIN pg_proc p ON p.oid = objid AND classid = 'pg_proc'::regclass
             WHERE deptype = 'e' AND objsubid = 0 ORDER BY 1"""
OPERATORS = """SELECT proname FROM pg_proc WHERE pronamespace = 'gpugraph'::regnamespace
               AND prosupport = 'gpugraph.planner_support'::regproc"""
WRITTEN = ["plain", "parted"]
TABLES = f"""
    {calls.TABLES}
    CREATE TABLE plain AS SELECT i src, i % 7 dst FROM generate_series(1, 200) i;
    CREATE TABLE parted (src int, dst int) PARTITION BY RANGE (src);
    CREATE TABLE low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (100);
    CREATE TABLE high PARTITION OF parted DEFAULT;
    INSERT INTO parted TABLE plain;
    SELECT gpugraph.track(name::regclass) FROM unnest('{{g, m, v, f, plain, parted}}'::text[]) name;
    CREATE VIEW engine_state AS SELECT * FROM gpugraph.status();
    CREATE VIEW copies AS SELECT * FROM gpugraph.resident;"""
# The update moves rows between partitions.
WRITES = [
    "INSERT INTO @ SELECT i, -i FROM generate_series(95, 105) i",
    "UPDATE @ SET src = 200 - src WHERE src % 3 = 0",
    "DELETE FROM @ WHERE src % 10 = 1",
    "TRUNCATE @; INSERT INTO @ SELECT i, i % 5 FROM generate_series(1, 200) i",
]


@pytest.fixture(scope="session")
def released_build(tmp_path_factory):
    """The folder into which 0.1.0 was installed, under the paths of this PostgreSQL."""
    source = tmp_path_factory.mktemp("released")
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASED_COMMIT])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    options = "WITH_CUDA=no", "SANITIZE=", "WERROR=", "BUILD=build", f"DESTDIR={source / 'root'}"
    subprocess.run(
        ["make", "-s", f"-j{os.cpu_count()}", "-C", source, "install", *options], check=True
    )
    return source / "root"


def install(cluster, root):
    """Replaces files as a package manager does, so that those who have one open keep the old."""
    for file in root.rglob("gpugraph*"):
        if file.is_file():
            place = cluster.home / "stage" / file.relative_to(root)
            place.unlink(missing_ok=True)
            shutil.copy(file, place)


@pytest.fixture
def upgrade(released_build, device):
    """A 0.1.0 database whose server has been given the new files, with a connection from before."""
    with Cluster(private=True) as cluster:
        for path in cluster.path("pkglibdir").glob("gpugraph*"):
            path.unlink()
        install(cluster, released_build)
        old = cluster.session("cpu")
        old.execute(TABLES)
        names = [name for (name,) in old.rows(OPERATORS)]
        assert len(names) == 36
        for name in names:
            old.execute(f"CREATE VIEW over_{name} AS {calls.QUERIES[name]}")
        answers = {name: old.rows(f"TABLE over_{name}") for name in names}
        install(cluster, Path(os.environ["GPUGRAPH_STAGE"]))
        yield SimpleNamespace(
            cluster=cluster, old=old, new=cluster.connect(device), answers=answers
        )


def assert_same_answers(upgrade, db):
    for name, released in upgrade.answers.items():
        assert_close(db.rows(f"TABLE over_{name}"), released, 1e-3 if name == "spmm" else 1e-8)
    assert db.value("SELECT builds FROM engine_state") > 0 and db.rows("TABLE copies")


def assert_follows_writes(reader, writer):
    """Each write meets a resident copy, which would be stale if the write went unnoticed."""
    for table in WRITTEN:
        assert_exact_and_resident(reader, table)
        for write in WRITES:
            writer.execute(write.replace("@", table))
            assert_exact_and_resident(reader, table)
    writer.execute("INSERT INTO low VALUES (-1, -1)")
    assert_exact_and_resident(reader, "parted")


def track_again(db):
    for table in WRITTEN:
        db.execute("SELECT gpugraph.track(%s)", (table,))


@pytest.mark.needs_history
@pytest.mark.copies_postgres
class TestFromTheReleasedBuild:
    def test_the_new_library_serves_the_old_catalog(self, upgrade):
        new = upgrade.new
        assert (
            new.value("SELECT extversion FROM pg_extension WHERE extname = 'gpugraph'") == "0.1.0"
        )
        assert_same_answers(upgrade, new)
        assert_follows_writes(new, new)
        assert_follows_writes(new, upgrade.old)

        new.execute("SELECT gpugraph.untrack('plain'), gpugraph.untrack('parted')")
        track_again(new)
        assert_follows_writes(new, new)
        assert new.value("SELECT gpugraph.evict('plain')") > 0
        assert new.value("SELECT gpugraph.prewarm('plain')") > 0

    def test_every_released_symbol_resolves(self, upgrade):
        """PostgreSQL's own check of a function looks its symbol up, as pg_upgrade does."""
        checked = upgrade.new.rows(
            """SELECT fmgr_c_validator(oid) FROM pg_proc
               WHERE pronamespace = 'gpugraph'::regnamespace AND probin IS NOT NULL"""
        )
        assert len(checked) > 45

    def test_after_the_update(self, upgrade, db):
        new = upgrade.new
        assert_exact_and_resident(new, "parted")
        new.execute("ALTER EXTENSION gpugraph UPDATE")
        assert new.rows(MEMBERS) == db.rows(MEMBERS)
        assert_same_answers(upgrade, new)
        assert_follows_writes(new, new)
        track_again(new)
        assert_follows_writes(new, new)

    def test_a_writer_that_still_has_the_old_library(self, upgrade):
        old, new = upgrade.old, upgrade.new
        new.execute("ALTER EXTENSION gpugraph UPDATE")
        assert_follows_writes(new, old)
        track_again(new)
        assert_follows_writes(new, old)

        old.execute(
            """CREATE TABLE added PARTITION OF parted FOR VALUES FROM (1000) TO (2000);
               INSERT INTO parted VALUES (1001, 1)"""
        )
        assert is_exact(new, "parted")
        for writer in old, new, old:
            writer.execute("INSERT INTO added VALUES (1002, 2)")
            assert is_exact(new, "parted")
        # Only the old library lacks this symbol, which shows that it has been the one at work.
        with raises("42883", "gpugraph_neighbour_stats"):
            old.execute("SELECT * FROM gpugraph.neighbour_stats('g', 'v')")

    @pytest.mark.parametrize("is_updated", [False, True])
    def test_from_its_dump(self, upgrade, db, device, is_updated):
        cluster = upgrade.cluster
        if is_updated:
            upgrade.new.execute("ALTER EXTENSION gpugraph UPDATE")
            track_again(upgrade.new)
        cluster.run("createdb", "restored")
        cluster.psql(cluster.run("pg_dump", "postgres"), "restored")
        restored = cluster.connect(device, "restored")
        assert restored.rows(MEMBERS) == db.rows(MEMBERS)
        assert_same_answers(upgrade, restored)
        assert_follows_writes(restored, restored)


def run_pg_upgrade(old, new):
    # They are on by default from PostgreSQL 18, and the two must agree.
    lacks_checksums = old.psql("SHOW data_checksums") != new.psql("SHOW data_checksums")
    old.stop()
    new.stop()
    if lacks_checksums:
        old.run("pg_checksums", "--enable", "--no-sync", old.data)
    try:
        new.run("pg_upgrade", "-N", "-b", old.bin, "-d", old.data, "-B", new.bin, "-D", new.data)
    finally:
        # It leaves these only when it fails.
        for log in new.data.glob("pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log"):
            print(log.read_text()[-1500:])
    new.start()


@pytest.mark.parametrize("version", ["VERSION '0.1.0'", ""], ids=["released", "current"])
def test_pg_upgrade(db, device, version, report):
    """It creates the extension's objects one by one from their dump, and keeps the logs' files."""
    logs = ["gpugraph.changes"] if version else ["gpugraph.changes", "gpugraph.writes"]
    sums = " UNION ALL ".join(f"SELECT sum(token) FROM {log}" for log in logs)
    with Cluster(bindir=os.environ.get("GPUGRAPH_OLD_BINDIR")) as old, Cluster() as new:
        with old.connect("cpu") as before:
            before.execute(f"CREATE EXTENSION gpugraph {version}; {TABLES}")
            names = {name for (name,) in before.rows(OPERATORS)}
            for name in names:
                before.execute(f"CREATE VIEW over_{name} AS {calls.QUERIES[name]}")
            assert_follows_writes(before, before)
            upgrade = SimpleNamespace(answers={x: before.rows(f"TABLE over_{x}") for x in names})
            logged, major = before.rows(sums), before.info.server_version // 10000
        run_pg_upgrade(old, new)

        after = new.connect(device)
        assert after.rows(sums) == logged and logged[-1] != (None,)
        assert_same_answers(upgrade, after)
        assert_follows_writes(after, after)
        if version:
            after.execute("ALTER EXTENSION gpugraph UPDATE")
            track_again(after)
        assert after.rows(MEMBERS) == db.rows(MEMBERS)
        after.execute("CREATE TABLE added PARTITION OF parted FOR VALUES FROM (1000) TO (2000)")
        for table in WRITTEN:
            assert_exact_and_resident(after, table)
            after.execute(f"INSERT INTO {table} VALUES (1001, 1), (1, 1)")
            assert_merges(after, 2, table)
        report(f"pg_upgrade from {major} to {after.info.server_version // 10000}")


@pytest.fixture
def old_catalog(cluster, db, device):
    db.execute("CREATE DATABASE released")
    with cluster.connect(device, "released") as session:
        session.execute("CREATE EXTENSION gpugraph VERSION '0.1.0'")
        yield session
    db.execute("DROP DATABASE released (FORCE)")


def test_an_updated_database_has_the_members_of_a_new_one(old_catalog, db):
    old_catalog.execute("ALTER EXTENSION gpugraph UPDATE")
    assert old_catalog.rows(MEMBERS) == db.rows(MEMBERS)


def test_what_was_revoked_stays_revoked(old_catalog, role):
    old_catalog.execute(
        """REVOKE EXECUTE ON FUNCTION gpugraph.use_gpu, gpugraph.pagerank FROM PUBLIC;
           ALTER EXTENSION gpugraph UPDATE"""
    )
    allowed = """SELECT array_agg(has_function_privilege(%s, oid, 'EXECUTE'))
                 FROM pg_proc WHERE proname = %s"""
    assert old_catalog.value(allowed, role, "use_gpu") == [False]
    assert old_catalog.value(allowed, role, "pagerank") == [False] * 3
    assert old_catalog.value(allowed, role, "components") == [True] * 3


@pytest.mark.parametrize("schema", ["gpugraph_uuid", "gpugraph_text"])
def test_an_existing_schema_of_a_new_name_is_refused(old_catalog, schema):
    old_catalog.execute(f"CREATE SCHEMA {schema}")
    with raises("42P06", schema):
        old_catalog.execute("ALTER EXTENSION gpugraph UPDATE")
    old_catalog.execute(f"ALTER SCHEMA {schema} RENAME TO other; ALTER EXTENSION gpugraph UPDATE")
