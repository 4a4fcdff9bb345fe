"""Updating from each release, with the library and engine that were released, and pg_upgrade."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from harness import calls
from harness.checks import assert_close, raises
from harness.cluster import ROOT, Cluster, wait_until
from harness.freshness import (
    assert_exact_and_private,
    assert_exact_and_resident,
    assert_merges,
    is_exact,
)

RELEASES = {"0.1.0": "f8a1709", "0.2.0": "cb00440"}
MEMBERS = """SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
                    CASE WHEN p.prokind = 'f' THEN pg_get_functiondef(p.oid) END,
                    has_function_privilege('public', p.oid, 'EXECUTE'),
                    pg_get_viewdef(c.oid), c.reloptions, has_table_privilege('public', c.oid, 'SELECT'),
                    has_schema_privilege('public', n.oid, 'USAGE'), t.evttags, t.evtenabled
             FROM pg_depend JOIN pg_extension e ON e.oid = refobjid AND extname = 'gpugraph'
             LEFT JOIN pg_proc p ON p.oid = objid AND classid = 'pg_proc'::regclass
             LEFT JOIN pg_class c ON c.oid = objid AND classid = 'pg_class'::regclass
             LEFT JOIN pg_namespace n ON n.oid = objid AND classid = 'pg_namespace'::regclass
             LEFT JOIN pg_event_trigger t ON t.oid = objid AND classid = 'pg_event_trigger'::regclass
             WHERE deptype = 'e' AND objsubid = 0 ORDER BY 1"""
# A call with NULLs for each function that users may call. Views over these must stay valid.
EVERY_CALL = """SELECT format('SELECT FROM %s(%s) %s', oid::regproc,
                              (SELECT string_agg('NULL::' || CASE WHEN type::regtype::text ~ '^any' THEN 'bigint[]'
                                                             ELSE type::regtype::text END, ', ' ORDER BY place)
                               FROM unnest(proargtypes) WITH ORDINALITY arguments (type, place)),
                              CASE WHEN proname = 'match' THEN 'AS m(a int)' END)
                FROM pg_proc WHERE pronamespace::regnamespace::text ~ '^gpugraph'
                  AND obj_description(oid, 'pg_proc') !~ '^internal'"""
OPERATORS = """SELECT proname FROM pg_proc WHERE pronamespace = 'gpugraph'::regnamespace
               AND prosupport = 'gpugraph.planner_support'::regproc"""
# A release gets the calls of the functions that it has. Some of those calls use what came later, so
# these take their places.
RELEASED_QUERIES = calls.QUERIES | {
    "mini_batch": """SELECT * FROM gpugraph.mini_batch(
        '{"nodes": {"a": {"features": "f"}, "b": {"times": "born"}},
          "edges": {"ab": {"src": "a", "dst": "b", "relation": "timed", "timed": true, "fanouts": [2]}}}',
        'b', keys(1, 4), times => ARRAY[5, 9], random_seed => 1)"""
}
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


FOREIGN_PARTITION = """
    CREATE EXTENSION postgres_fdw; CREATE TABLE remote (LIKE parted);
    CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{}', port '5432', dbname '{}');
    CREATE USER MAPPING FOR PUBLIC SERVER shard OPTIONS (user 'postgres');
    CREATE FOREIGN TABLE far PARTITION OF parted FOR VALUES FROM (5000) TO (6000)
      SERVER shard OPTIONS (table_name 'remote')"""


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def released_build(release, cluster):
    """The folder into which the release was installed, under the paths of this PostgreSQL."""
    server = hashlib.sha256(
        cluster.run("pg_config", "--version", "--configure").encode()
    ).hexdigest()
    source = ROOT / "build" / "released" / f"{release}-{server[:8]}"
    source.mkdir(parents=True, exist_ok=True)
    # These flags come last, so they can turn off the optimizer, which would take most of the time.
    options = "WITH_CUDA=no", "SANITIZE=", "SANITIZER_FLAGS=-O0", "WERROR=", "BUILD=build"
    options += (f"DESTDIR={source / 'root'}",)
    # Parallel test processes, and later runs, share one build.
    with open(source / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (source / "done").exists():
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASES[release]])
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            subprocess.run(
                ["make", "-s", f"-j{os.cpu_count()}", "-C", source, "install", *options], check=True
            )
            (source / "done").touch()
    return source / "root"


def install(cluster, root):
    """Replaces files as a package manager does, so that those who have one open keep the old."""
    for file in root.rglob("gpugraph*"):
        if file.is_file():
            place = cluster.home / "stage" / file.relative_to(root)
            place.unlink(missing_ok=True)
            shutil.copy(file, place)


def remove_gpugraph(cluster):
    for path in (cluster.home / "stage").rglob("gpugraph*"):
        if path.is_file():
            path.unlink()


def fill(db, schema_of_track="gpugraph"):
    """Gives a database tracked tables, a log with entries, and views. Returns what the views say."""
    db.execute(TABLES.replace("gpugraph.track", f"{schema_of_track}.track"))
    for table in WRITTEN:
        db.execute(f"INSERT INTO {table} VALUES (1, 1)")
    for number, (call,) in enumerate(db.rows(EVERY_CALL)):
        db.execute(f"CREATE VIEW call{number} AS {call}")
    names = {name for (name,) in db.rows(OPERATORS)}
    assert len(names) >= 36 and number > len(names)
    for name in names:
        db.execute(f"CREATE VIEW over_{name} AS {RELEASED_QUERIES[name]}")
    return {name: db.rows(f"TABLE over_{name}") for name in names}


@pytest.fixture
def released(released_build):
    """A server that has only the release, with a connection that has used it."""
    with Cluster(private=True) as cluster:
        remove_gpugraph(cluster)
        install(cluster, released_build)
        old = cluster.session("cpu")
        yield SimpleNamespace(cluster=cluster, old=old, answers=fill(old), engine=old.status("pid"))


@pytest.fixture
def upgrade(released, device):
    """The same once it has been given the new files, with a connection that is yet to load them."""
    install(released.cluster, Path(os.environ["GPUGRAPH_STAGE"]))
    return SimpleNamespace(**vars(released), new=released.cluster.connect(device))


def assert_same_answers(answers, db):
    for name, released in answers.items():
        assert_close(db.rows(f"TABLE over_{name}"), released, 1e-3 if name == "spmm" else 1e-8)
    assert db.value("SELECT builds FROM engine_state") > 0
    db.execute("TABLE copies")
    assert len(db.rows("SELECT FROM pg_views WHERE viewname ~ '^call'")) > len(answers)


def assert_follows_writes(reader, writer):
    """Each write meets a resident copy, which would be stale if the write went unnoticed."""
    for table in WRITTEN:
        assert_exact_and_resident(reader, table)
        for write in WRITES:
            writer.execute(write.replace("@", table))
            if "TRUNCATE" not in write:
                assert_merges(reader, None, table)
            assert_exact_and_resident(reader, table)
    writer.execute("INSERT INTO low VALUES (-1, -1)")
    assert_merges(reader, 1, "parted")


def assert_is_as_if_tracked_today(cluster, db, fresh):
    assert db.rows(MEMBERS) == fresh.rows(MEMBERS)
    assert_follows_writes(db, db)
    db.execute("CREATE TABLE added PARTITION OF parted FOR VALUES FROM (1000) TO (2000)")
    assert_exact_and_resident(db, "parted")
    db.execute("INSERT INTO parted VALUES (1001, 1), (1, 1)")
    assert_merges(db, 2, "parted")
    db.execute(FOREIGN_PARTITION.format(cluster.home, db.info.dbname))
    assert "Foreign Scan" not in str(db.rows("EXPLAIN UPDATE parted SET dst = 1"))
    db.execute(
        "SELECT gpugraph.untrack(name::regclass) FROM unnest('{g, m, v, f, plain, parted}'::text[]) name"
    )
    assert db.rows("SELECT tgname FROM pg_trigger WHERE tgname ~ 'gpugraph'") == []


def is_exact_or_fails(db, table):
    try:
        return is_exact(db, table)
    except psycopg.DatabaseError as error:
        return error.sqlstate in ("58000", "XX000")


@pytest.mark.needs_history
@pytest.mark.copies_postgres
@pytest.mark.until_postgres(18)
class TestFromTheReleasedBuild:
    """Neither release compiles on PostgreSQL 19. test_pg_upgrade brings their catalogs there."""

    def test_the_released_scripts_are_those_that_were_built(self, released_build):
        scripts = list(released_build.rglob("gpugraph--*.sql"))
        assert scripts
        for script in scripts:
            assert script.read_bytes() == (ROOT / "sql" / script.name).read_bytes()

    def test_in_place(self, upgrade, release, db):
        old, new = upgrade.old, upgrade.new
        assert (
            new.value("SELECT extversion FROM pg_extension WHERE extname = 'gpugraph'") == release
        )
        for table in WRITTEN:
            assert is_exact(old, table)
        # From 0.1.0, the script that leads to 0.2.0 is the first to miss a symbol.
        with raises(*(("42883",) if release == "0.1.0" else ("55000", "earlier release"))):
            old.execute("ALTER EXTENSION gpugraph UPDATE")

        # Before the update, both libraries write. The new one reads afresh, and ends the old engine.
        for table in WRITTEN:
            for writer, write in zip([new, old, new, old], WRITES):
                writer.execute(write.replace("@", table))
                assert not Path(f"/proc/{upgrade.engine}").exists()
                assert_exact_and_private(new, "ALTER EXTENSION gpugraph UPDATE", table)
            assert is_exact_or_fails(old, table)
        assert_same_answers(upgrade.answers, new)
        with raises("55000", "ALTER EXTENSION"):
            new.execute("SELECT gpugraph.track('plain')")
        # PostgreSQL's own check of a function looks its symbol up, as pg_upgrade does.
        assert (
            len(new.rows("SELECT fmgr_c_validator(oid) FROM pg_proc WHERE probin ~ 'gpugraph'"))
            > 45
        )

        earlier = upgrade.cluster.connect("cpu")
        earlier.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        new.execute("ALTER EXTENSION gpugraph UPDATE")
        assert_same_answers(upgrade.answers, new)
        assert_exact_and_private(earlier, "ALTER EXTENSION gpugraph UPDATE", "plain")
        earlier.close()

        # The library of 0.2.0 logs its writes as this one does, and that of 0.1.0 cannot.
        if release == "0.1.0":
            with raises("XX000"):
                old.execute("INSERT INTO plain VALUES (1, 1)")
        else:
            assert_follows_writes(new, old)
        assert is_exact_or_fails(old, "plain")
        assert_is_as_if_tracked_today(upgrade.cluster, new, db)

    @pytest.mark.parametrize("options", [["-j4"], ["-1"]], ids=["parallel", "one transaction"])
    def test_from_its_dump(self, released, db, device, options):
        released.old.execute("ALTER TABLE high DISABLE TRIGGER USER")
        released.cluster.run("pg_dump", "-Fc", "-f", "dump", "postgres")
        with Cluster() as cluster:
            cluster.run(
                "pg_restore", "-e", *options, "-d", "postgres", released.cluster.home / "dump"
            )
            restored = cluster.connect(device)
            assert_same_answers(released.answers, restored)
            assert_exact_and_private(
                restored, '"high" has a tracking trigger that is not', "parted"
            )
            assert_exact_and_resident(restored, "low")
            restored.execute("SELECT gpugraph.track('high')")
            assert (
                restored.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'high'::regclass")
                == 2
            )
            assert_is_as_if_tracked_today(cluster, restored, db)

    def test_a_standby_that_still_has_the_release(self, released, released_build):
        primary = released.cluster
        with Cluster(private=True, standby_of=primary) as standby:
            remove_gpugraph(standby)
            install(standby, released_build)
            install(primary, Path(os.environ["GPUGRAPH_STAGE"]))
            reader, writer = standby.connect("cpu"), primary.connect("cpu")
            writer.execute(
                """ALTER TABLE plain ADD body text; UPDATE plain SET body = repeat('a', 9000);
                   CREATE VIEW with_body AS SELECT src, dst FROM plain WHERE body IS NOT NULL"""
            )
            for write in *WRITES[:3], "ALTER EXTENSION gpugraph UPDATE", *WRITES[:3]:
                writer.execute(write.replace("@", "plain"))
                replayed = "SELECT pg_last_wal_replay_lsn() >= %s"
                position = writer.value("SELECT pg_current_wal_lsn()")
                wait_until(lambda: reader.value(replayed, position))  # noqa: B023
                assert is_exact_or_fails(reader, "plain") and is_exact_or_fails(reader, "with_body")


# This library does not track under an old catalog, so this function makes the triggers of a release.
RELEASED_TRACK = """
    CREATE FUNCTION pg_temp.track(root regclass) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE name regclass;
    BEGIN
      FOR name IN {tables} LOOP
        EXECUTE format('
          CREATE TRIGGER gpugraph_new AFTER INSERT OR UPDATE ON %1$s FOR EACH ROW
            WHEN (gpugraph.{new}) EXECUTE FUNCTION gpugraph.tracking_trigger();
          CREATE TRIGGER gpugraph_old AFTER {removals} ON %1$s FOR EACH ROW
            WHEN (gpugraph.{old}) EXECUTE FUNCTION gpugraph.tracking_trigger();
          ALTER TABLE %1$s ENABLE ALWAYS TRIGGER gpugraph_new, ENABLE ALWAYS TRIGGER gpugraph_old', name);
      END LOOP;
      {more}
    END $$"""
TRIGGERS_OF = {
    "0.1.0": {
        "tables": "SELECT root",
        "new": "note_change(new.tableoid)",
        "removals": "DELETE",
        "old": "note_change(old.tableoid)",
        "more": "",
    },
    "0.2.0": {
        "tables": "SELECT oid FROM pg_class LEFT JOIN pg_partition_tree(root) ON relid = oid WHERE relkind = 'r' AND (oid = root OR isleaf)",
        "new": "note_row(new.tableoid, new.ctid)",
        "removals": "UPDATE OR DELETE",
        "old": "note_row(old.tableoid, old.ctid)",
        "more": """IF root::text = 'parted' THEN CREATE TRIGGER gpugraph_parent AFTER TRUNCATE ON parted
                         WHEN (false) EXECUTE FUNCTION gpugraph.tracking_trigger(); END IF;""",
    },
}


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


@pytest.mark.parametrize("version", [*RELEASES, "current"])
def test_pg_upgrade(db, device, version, report):
    """It creates the extension's objects one by one from their dump, and keeps the log's files."""
    log = "gpugraph.changes" if version == "0.1.0" else "gpugraph.writes"
    tokens = f"SELECT sum(token) FROM {log}"
    with Cluster(bindir=os.environ.get("GPUGRAPH_OLD_BINDIR")) as old, Cluster() as new:
        # The current functions have float32 results whose rounding differs between the engines.
        with old.connect("cpu" if version in RELEASES else device) as before:
            before.execute(
                "CREATE EXTENSION gpugraph"
                + (f" VERSION '{version}'" if version in RELEASES else "")
            )
            if version in RELEASES:
                before.execute(RELEASED_TRACK.format(**TRIGGERS_OF[version]))
            answers = fill(before, "pg_temp" if version in RELEASES else "gpugraph")
            logged, major = before.value(tokens), before.info.server_version // 10000
        run_pg_upgrade(old, new)

        after = new.connect(device)
        assert after.value(tokens) == logged and logged is not None
        assert_same_answers(answers, after)
        after.execute("ALTER EXTENSION gpugraph UPDATE")
        assert_is_as_if_tracked_today(new, after, db)
        report(f"pg_upgrade of {version} from {major} to {after.info.server_version // 10000}")


@pytest.fixture
def old_catalog(cluster, db, device, release):
    db.execute("CREATE DATABASE released")
    with cluster.connect(device, "released") as session:
        session.execute(f"CREATE EXTENSION gpugraph VERSION '{release}'")
        yield session
    db.execute("DROP DATABASE released (FORCE)")


def test_an_updated_database_has_the_members_of_a_new_one(old_catalog, db):
    old_catalog.execute("ALTER EXTENSION gpugraph UPDATE")
    assert old_catalog.rows(MEMBERS) == db.rows(MEMBERS)


def test_what_was_revoked_stays_revoked(old_catalog, role, release):
    old_catalog.execute(
        """REVOKE EXECUTE ON FUNCTION gpugraph.use_gpu, gpugraph.pagerank FROM PUBLIC;
           REVOKE SELECT ON gpugraph.resident FROM PUBLIC; ALTER EXTENSION gpugraph UPDATE"""
    )
    allowed = """SELECT array_agg(has_function_privilege(%s, oid, 'EXECUTE') ORDER BY oid)
                 FROM pg_proc WHERE proname = %s"""
    twins_are_older = release != "0.1.0"
    assert old_catalog.value(allowed, role, "use_gpu") == [False]
    assert old_catalog.value(allowed, role, "pagerank") == [False] + [twins_are_older] * 2
    assert old_catalog.value(allowed, role, "components") == [True] * 3
    assert old_catalog.value(allowed, role, "lend_mini_batch") == [False]
    assert not old_catalog.value(
        "SELECT has_table_privilege(%s, 'gpugraph.resident', 'SELECT')", role
    )


@pytest.mark.parametrize("release", ["0.1.0"], indirect=True)
def test_a_foreign_partition_with_old_triggers_is_not_written_until_the_update(
    cluster, old_catalog
):
    db = old_catalog
    db.execute(RELEASED_TRACK.format(**TRIGGERS_OF["0.1.0"]))
    db.execute(
        "CREATE TABLE parted (src int, dst int) PARTITION BY RANGE (src); SELECT pg_temp.track('parted')"
    )
    db.execute(FOREIGN_PARTITION.format(cluster.home, "released"))
    db.execute("INSERT INTO remote VALUES (5000, 0)")
    with raises("55000", "foreign partition"):
        db.execute("UPDATE parted SET dst = 1")
    db.execute("ALTER EXTENSION gpugraph UPDATE; UPDATE parted SET dst = dst + 2")
    assert db.rows("TABLE remote") == [(5000, 2)]
    assert db.rows("SELECT FROM pg_trigger WHERE tgrelid = 'far'::regclass") == []


@pytest.mark.parametrize("schema", ["gpugraph_uuid", "gpugraph_text"])
def test_an_existing_schema_of_a_new_name_is_refused(cluster, db, schema):
    db.execute("CREATE DATABASE taken")
    with cluster.connect("cpu", "taken") as session:
        session.execute(f"CREATE SCHEMA {schema}")
        with raises("42P06", schema):
            session.execute("CREATE EXTENSION gpugraph")
        session.execute("CREATE EXTENSION gpugraph VERSION '0.1.0'")
        with raises("42P06", schema):
            session.execute("ALTER EXTENSION gpugraph UPDATE")
        session.execute(f"ALTER SCHEMA {schema} RENAME TO other; ALTER EXTENSION gpugraph UPDATE")
    db.execute("DROP DATABASE taken (FORCE)")
