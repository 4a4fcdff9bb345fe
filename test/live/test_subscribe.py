"""gpugraph-subscribe and gpugraph.wait_for_lsn, between two real servers.

The primary's role is no superuser, and logs in with a password. GPUGRAPH_OLD_BINDIR gives the primary
another version of PostgreSQL.
"""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.checks import raises
from harness.cluster import Cluster, wait_until
from harness.freshness import assert_exact_and_resident, assert_merges

PASSWORD = "s3cret 'of\\ the primary"
QUICK = {"wal_retrieve_retry_interval": "20ms", "wal_writer_delay": "10ms"}
# Whatever could record a statement does.
TALKATIVE = {"log_statement": "all", "log_min_duration_statement": 0}
GRAPH = """CREATE TABLE g (src int, dst int, id serial PRIMARY KEY);
           INSERT INTO g SELECT i, i % 7 FROM generate_series(1, 100) i;"""
SHOP = """
    CREATE EXTENSION citext; CREATE SCHEMA "Shop"; CREATE SCHEMA kinds;
    CREATE FUNCTION is_sane(numeric) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT $1 >= 0';
    CREATE TYPE kinds."State" AS ENUM ('new', 'it''s paid', '100%');
    CREATE DOMAIN kinds.price AS numeric(8, 2) NOT NULL CHECK (is_sane(VALUE));
    CREATE DOMAIN kinds.code AS varchar(9) COLLATE "C";
    CREATE TYPE kinds.span AS RANGE (subtype = float8);
    CREATE TYPE kinds.place AS (code kinds.code, "Opens" kinds.span);
    CREATE TABLE "Shop"."Customers" ("ID" int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int,
      initial text GENERATED ALWAYS AS (left("e-mail %s", 1)) STORED, "e-mail %s" text COLLATE "POSIX" UNIQUE,
      nick citext, home kinds.place, referrer int REFERENCES "Shop"."Customers");
    ALTER TABLE "Shop"."Customers" DROP gone, ENABLE ROW LEVEL SECURITY;
    GRANT SELECT ON "Shop"."Customers" TO PUBLIC;
    CREATE TABLE products (id int PRIMARY KEY);
    CREATE TABLE orders (id int, at date, src int REFERENCES "Shop"."Customers", dst int REFERENCES products,
      states kinds."State"[], total kinds.price, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
    CREATE TABLE old_orders PARTITION OF orders FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
    CREATE INDEX ON orders (src DESC) INCLUDE (total); CREATE INDEX ON orders (is_sane(total));
    CREATE TABLE "Order Notes" (line int, note text); ALTER TABLE "Order Notes" REPLICA IDENTITY FULL;
    CREATE TABLE tags (tag text NOT NULL, uses int); CREATE UNIQUE INDEX by_tag ON tags (tag);
    ALTER TABLE tags REPLICA IDENTITY USING INDEX by_tag;
    INSERT INTO "Shop"."Customers" ("e-mail %s", nick, home) VALUES ('ann@é', 'Ann', ('x', '[1,2)')), ('bo@', NULL, NULL);
    INSERT INTO products VALUES (7); INSERT INTO orders VALUES (1, '2020-01-01', 1, 7, '{new,100%}', 9.5);
    INSERT INTO "Order Notes" VALUES (1, 'a'), (1, 'a'), (2, NULL); INSERT INTO tags VALUES ('a', 1)"""
SHOP_TABLES = ['"Shop"."Customers"', "orders", '"Order Notes"', "tags"]
databases = (f"app{number}" for number in itertools.count())


class Pair:
    """A database on each server. `source` is the primary's, and `copy` the subscriber's."""

    def __init__(self, primary, subscriber, device):
        self.primary, self.subscriber, self.device = primary, subscriber, device
        self.database = next(databases)
        primary.psql(f"CREATE DATABASE {self.database} OWNER app")
        subscriber.psql(f"CREATE DATABASE {self.database}")
        self.address = primary.conninfo(self.database, "app")
        self.connect()

    def connect(self):
        self.source = self.primary.connect(database=self.database)
        self.source.execute("SET ROLE app")
        self.copy = self.subscriber.connect(self.device, self.database)

    def start(self, *arguments, password=PASSWORD, **environment):
        quoted = password.replace("\\", "\\\\").replace("'", "\\'")
        return subprocess.Popen(
            [self.subscriber.bin / "gpugraph-subscribe", *arguments],
            env=self.subscriber.environment
            | {"PYTHON": sys.executable, "PGDATABASE": self.database}
            | {"GPUGRAPH_PRIMARY": f"{self.address} password='{quoted}'", **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        output = process.communicate(timeout=300)[0]
        assert process.returncode == status and "Traceback" not in output, output
        assert "s3cret" not in output
        return output

    def wait(self):
        lsn = self.source.value("SELECT pg_current_wal_lsn()")
        self.copy.execute("SELECT gpugraph.wait_for_lsn(%s, '1 minute')", (lsn,))

    def assert_same(self, *tables):
        self.wait()
        for table in tables:
            rows = f"SELECT to_jsonb(t) FROM {table} t ORDER BY 1"
            assert self.copy.rows(rows) == self.source.rows(rows)

    def left_on_primary(self):
        return self.source.rows(
            "SELECT slot_name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication"
        )


@pytest.fixture(scope="module")
def servers():
    bindir = os.environ.get("GPUGRAPH_OLD_BINDIR")
    with (
        Cluster({"wal_level": "logical", **TALKATIVE}, bindir=bindir) as primary,
        Cluster(QUICK | TALKATIVE) as subscriber,
    ):
        literal = PASSWORD.replace("'", "''")
        primary.psql(
            f"""SET log_statement = none; SET log_min_duration_statement = -1; SET password_encryption = 'scram-sha-256';
                CREATE ROLE app LOGIN REPLICATION PASSWORD '{literal}';
                CREATE ROLE plain LOGIN PASSWORD '{literal}'"""
        )
        rules = primary.data / "pg_hba.conf"
        rules.write_text("local all app,plain scram-sha-256\n" + rules.read_text())
        primary.reload({})
        yield primary, subscriber
        assert "s3cret" not in primary.log.read_text() + subscriber.log.read_text()


@pytest.fixture
def pair(servers, device):
    made = Pair(*servers, device)
    yield made
    if made.left_on_primary():
        made.run("--drop")
    assert made.left_on_primary() == []
    made.source.close()
    made.copy.close()


def test_tables_as_users_have_them(pair):
    source, copy = pair.source, pair.copy
    source.execute(SHOP)
    output = pair.run("Shop.Customers", "ORDERS", "Order Notes", "public.tags")
    assert "row security are not copied" in output and 'guards "Shop"."Customers"' in output
    pair.assert_same(*SHOP_TABLES)
    assert_exact_and_resident(copy, "orders")
    assert (
        copy.rows(
            "SELECT relname FROM pg_class WHERE relacl IS NOT NULL AND relkind = 'r' AND oid > 16384"
        )
        == []
    )
    assert copy.rows(
        "SELECT conrelid::regclass::text, confrelid::regclass::text FROM pg_constraint WHERE contype = 'f' ORDER BY 1"
    ) == [(SHOP_TABLES[0], SHOP_TABLES[0]), ("orders", SHOP_TABLES[0])]
    assert copy.rows("SELECT FROM pg_indexes WHERE tablename = 'orders' AND indexdef ~ '\\(src\\)'")

    source.execute(
        """CREATE TABLE new_orders PARTITION OF orders DEFAULT;
           INSERT INTO orders VALUES (2, '2025-01-01', 2, 7, '{}', 1); UPDATE orders SET at = '2026-01-01' WHERE id = 1;
           UPDATE "Shop"."Customers" SET "e-mail %s" = 'z' || "ID", referrer = 1; UPDATE tags SET tag = 'b';
           UPDATE "Order Notes" SET line = 3 WHERE line = 2; DELETE FROM "Order Notes" WHERE ctid = '(0,1)'"""
    )
    pair.assert_same(*SHOP_TABLES)
    assert_merges(copy, None, "orders")
    source.execute('TRUNCATE "Shop"."Customers" CASCADE')
    pair.assert_same(*SHOP_TABLES)


UNSAFE = {
    "keyless": ("CREATE TABLE @ (a int)", "REPLICA IDENTITY FULL"),
    "deferred": ("CREATE TABLE @ (a int PRIMARY KEY DEFERRABLE)", "not deferrable"),
    "nothing": (
        "CREATE TABLE @ (a int PRIMARY KEY); ALTER TABLE @ REPLICA IDENTITY NOTHING",
        "no replica identity",
    ),
    "parted": (
        "CREATE TABLE @ (a int) PARTITION BY LIST (a); ALTER TABLE @ REPLICA IDENTITY FULL",
        "lacks a primary key",
    ),
    "odd_leaf": (
        """CREATE TABLE @ (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE leaf PARTITION OF @ DEFAULT;
           ALTER TABLE leaf REPLICA IDENTITY NOTHING""",
        "all partitions",
    ),
    "leaf": ("SELECT", "is a partition of another"),
    "computed": (
        "CREATE TABLE @ (a int, b int GENERATED ALWAYS AS (a) STORED); ALTER TABLE @ REPLICA IDENTITY FULL",
        'generated column "b"',
    ),
    "unlogged": ("CREATE UNLOGGED TABLE @ (a int PRIMARY KEY)", "unlogged"),
    "parent": ("CREATE TABLE @ (a int PRIMARY KEY); CREATE TABLE c () INHERITS (@)", "children"),
    "viewed": ("CREATE VIEW @ AS SELECT 1 a", "not a table"),
    "guarded": (
        "CREATE TABLE @ (a int PRIMARY KEY); ALTER TABLE @ ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        "BYPASSRLS",
    ),
    "anothers": ("RESET ROLE; CREATE TABLE @ (a int PRIMARY KEY); SET ROLE app", "its owner"),
}


def test_every_unsafe_table_is_named_at_once_and_none_is_published(pair):
    for name, (creation, _) in UNSAFE.items():
        pair.source.execute(creation.replace("@", name))
    errors = pair.run(*UNSAFE, "absent", status=1).splitlines()
    assert errors.pop(0) == "Error: The primary has no table absent."
    for (name, (_, words)), error in zip(UNSAFE.items(), errors, strict=True):
        assert error.startswith(f"Error: public.{name} ") and words in error
    assert pair.left_on_primary() == []
    assert pair.copy.rows("SELECT FROM pg_class WHERE oid > 16384") == []


def test_what_the_subscriber_cannot_hold_leaves_the_primary_alone(pair):
    pair.source.execute(
        f"""{GRAPH} CREATE TABLE shapes (a point); ALTER TABLE shapes REPLICA IDENTITY FULL;
            CREATE FUNCTION own(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
            CREATE TABLE computed (a int PRIMARY KEY, b int GENERATED ALWAYS AS (own(a)) STORED)"""
    )
    pair.copy.execute("CREATE TABLE g AS SELECT 'mine' AS src")
    assert "has rows in public.g" in pair.run("g", status=1)
    assert "cannot be compared" in pair.run("shapes", status=1)
    assert "public.own(integer) does not exist" in pair.run("computed", status=1)
    assert pair.left_on_primary() == [] and pair.copy.rows("TABLE g") == [("mine",)]
    pair.copy.execute("TRUNCATE g; CREATE FUNCTION own(int) RETURNS int IMMUTABLE RETURN $1")
    pair.run("g", "computed")
    pair.assert_same("g")


def test_what_the_servers_lack_is_named(pair):
    pair.source.execute(GRAPH)
    output = pair.run("g", status=1, PGUSER="postgres", GPUGRAPH_PRIMARY=pair.subscriber.conninfo())
    assert "wal_level = logical" in output or pair.copy.info.server_version >= 190000
    assert "the same server" in output
    assert "password authentication failed" in pair.run("g", password="wrong", status=1)
    pair.address = pair.primary.conninfo(pair.database, "plain")
    output = pair.run("g", status=1)
    assert "needs REPLICATION" in output and "needs CREATE" in output


def test_a_password_stays_out_of_arguments_and_messages(pair, tmp_path):
    pair.source.execute(GRAPH)
    assert "can see a password" in pair.run("--primary", "password=s3cret", "g", status=1)
    assert "neither" in pair.run("g", status=1, GPUGRAPH_PRIMARY="postgres://a:s3cret%zz@/b")
    # libpq would take part of this password for a port, and quote it.
    assert "%2F" in pair.run("g", status=1, GPUGRAPH_PRIMARY="postgres://:s3cret/x@/b")
    passwords = tmp_path / "pgpass"
    passwords.write_text("*:*:*:app:" + PASSWORD.replace("\\", "\\\\"))
    passwords.chmod(0o600)
    pair.run("--primary", pair.address, "g", PGPASSFILE=str(passwords))
    pair.assert_same("g")


def test_running_again_follows_the_primarys_definitions(pair):
    source, copy = pair.source, pair.copy
    source.execute(
        f"""{GRAPH} CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE UNIQUE INDEX once ON g (src);
            CREATE TABLE p (id int PRIMARY KEY, mood mood, g int REFERENCES g) PARTITION BY LIST (id);
            CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE rest PARTITION OF p DEFAULT;
            INSERT INTO p VALUES (1, 'sad'), (2, 'glad')"""
    )
    pair.run("g")
    copy.execute("CREATE VIEW mine AS SELECT src, dst FROM g; GRANT SELECT ON g TO PUBLIC")

    def change(commands, *arguments):
        """Each command is a transaction. Returns the tables that were copied again."""
        for command in commands.split(";"):
            source.execute(command)
        output = pair.run(*arguments)
        pair.assert_same("g", "p")
        assert_exact_and_resident(copy, "mine")
        listed = [x for x in output.splitlines() if x.startswith("To copy: ")]
        return listed[0].removeprefix("To copy: ").replace("public.", "") if listed else None

    assert change("SELECT", "p") == "p."
    # The rows that are written after each change stop the subscription, until the command is run.
    assert not change(
        """ALTER TYPE mood ADD VALUE 'so so' BEFORE 'glad'; ALTER TABLE p ADD since date DEFAULT '2020-02-01';
           ALTER TABLE g ADD weight float8 DEFAULT 0.1, ADD tags text[] DEFAULT '{a,"b c"}', ADD note text;
           ALTER TABLE g ALTER weight SET DEFAULT 2; DROP INDEX once; INSERT INTO g VALUES (1, 1);
           INSERT INTO p VALUES (3, 'so so')"""
    )
    assert copy.value("SELECT enum_range(NULL::mood)::text") == '{sad,"so so",glad}'
    assert (
        change(
            """ALTER TABLE g ADD chance float8 DEFAULT random(); INSERT INTO g VALUES (2, 2);
           ALTER TABLE g RENAME note TO remark; ALTER TABLE g ALTER weight TYPE numeric USING weight * 2;
           ALTER TABLE g DROP tags; UPDATE g SET remark = 'x' WHERE src < 9"""
        )
        == "g."
    )
    assert change("ALTER TABLE p DETACH PARTITION p1") == "p."
    assert change("ALTER TABLE p DROP CONSTRAINT p_pkey, ADD PRIMARY KEY (mood, id)") == "p."
    assert copy.value("SELECT has_table_privilege('public', 'g', 'SELECT')")

    # No run sees this column, so only a new slot gets past its rows.
    source.execute("ALTER TABLE g ADD brief int; INSERT INTO g VALUES (3, 3)")
    source.execute("ALTER TABLE g DROP brief")
    assert "keeps failing" in pair.run(status=1)
    assert change("SELECT", "--afresh") == "g, p."

    source.execute(
        "ALTER TABLE p RENAME TO q; CREATE VIEW p AS TABLE q; DELETE FROM q WHERE id = 2"
    )
    assert "no longer has public.p" in pair.run()
    pair.assert_same("g", "q")


@pytest.mark.parametrize(
    "old, change, value",
    [
        ("DOMAIN t AS numeric(8, 2)", "DOMAIN t AS numeric(10, 4)", "1.2345"),
        ("TYPE t AS ENUM ('a', 'b')", "TYPE t AS ENUM ('a')", "a"),
        ("TYPE t AS (a int)", None, "(1,x)"),
    ],
)
def test_a_type_that_has_changed_is_named(pair, old, change, value):
    pair.source.execute(f"CREATE {old}; {GRAPH} ALTER TABLE g ADD v t")
    pair.run("g")
    pair.source.execute(
        f"""ALTER TYPE t RENAME TO was; CREATE {change};
            ALTER TABLE g ALTER v TYPE t USING v::text::t; DROP TYPE was"""
        if change
        else "ALTER TYPE t ADD ATTRIBUTE b text"
    )
    pair.source.execute(f"UPDATE g SET v = '{value}'")
    assert "ALTER TYPE public.t RENAME TO" in pair.run(status=1)
    pair.copy.execute("ALTER TYPE t RENAME TO was")
    pair.run()
    pair.assert_same("g")
    assert "To copy" not in pair.run()


def test_a_column_that_came_and_went_leaves_no_values_in_its_namesake(pair):
    pair.source.execute(GRAPH)
    pair.run("g")
    pair.source.execute("ALTER TABLE g ADD a int; UPDATE g SET a = 7")
    pair.source.execute("ALTER TABLE g DROP a; ALTER TABLE g ADD a int DEFAULT 9")
    pair.run()
    pair.assert_same("g")
    pair.source.execute("ALTER TABLE g ADD b int")
    assert "To copy" not in pair.run()


def test_a_label_that_is_renamed_and_added_again(pair):
    pair.source.execute(
        f"CREATE TYPE t AS ENUM ('a'); {GRAPH} ALTER TABLE g ADD v t[] DEFAULT '{{a}}'"
    )
    pair.run("g")
    pair.source.execute("ALTER TYPE t RENAME VALUE 'a' TO 'old'; ALTER TYPE t ADD VALUE 'a'")
    pair.run()
    pair.assert_same("g")


def test_a_run_that_is_interrupted_is_finished_by_the_next(pair):
    pair.source.execute(f"{GRAPH} CREATE TABLE late (LIKE g INCLUDING ALL); ANALYZE g")
    pair.run("late")
    with pair.primary.connect(database=pair.database) as blocker, blocker.transaction():
        # A copy needs a slot of its own, which waits for this transaction.
        blocker.execute("INSERT INTO g VALUES (0, 0)")
        process = pair.start("g")
        assert any(line.startswith("Copied 1 of 2 tables") for line in process.stdout)
        assert "already running" in pair.run(status=1)
        with raises("57014"):
            pair.copy.execute("SELECT gpugraph.wait_for_lsn('0/1', '10 ms')")
        process.terminate()
        assert "Interrupted" in process.communicate(timeout=300)[0]
    assert "To copy" not in pair.run()
    pair.assert_same("g")
    assert_exact_and_resident(pair.copy)


def test_an_interrupt_while_the_slot_is_made_leaves_nothing_on_the_primary(pair):
    source = pair.source
    source.execute(f"{GRAPH} ALTER ROLE app IN DATABASE {pair.database} SET lock_timeout = 50")
    has_waited = "SELECT FROM pg_locks WHERE waitstart < clock_timestamp() - interval '0.1 s'"
    if source.info.server_version < 140000:
        has_waited = "SELECT FROM pg_locks WHERE NOT granted"
    with pair.primary.connect(database=pair.database) as blocker, blocker.transaction():
        blocker.execute("INSERT INTO g VALUES (0, 0)")
        process = pair.start("g")
        wait_until(lambda: source.rows(has_waited) or process.poll())
        process.terminate()
        assert "Interrupted" in process.communicate(timeout=300)[0]
        assert pair.left_on_primary() == []
    pair.run("g")
    pair.assert_same("g")


def test_a_new_copy_gets_no_changes_that_were_on_their_way(pair):
    source, copy = pair.source, pair.copy
    source.execute(f"{GRAPH} CREATE TABLE bag (a int); ALTER TABLE bag REPLICA IDENTITY FULL")
    pair.run("g", "bag")
    source.execute("INSERT INTO bag VALUES (1)")
    pair.wait()
    with copy.transaction():
        # The subscription falls behind.
        copy.execute("LOCK g IN SHARE MODE")
        for command in "INSERT INTO g VALUES (0, 0); INSERT INTO bag VALUES (2)", "VACUUM FULL bag":
            source.execute(command)
        process = pair.start()
        assert any(line.startswith("Copied 1 of 2 tables") for line in process.stdout)
    assert "Subscribed" in process.communicate(timeout=300)[0]
    pair.assert_same("g", "bag")


def test_a_table_that_was_unpublished_for_a_while_is_copied_again(pair):
    # Later versions of PostgreSQL quote these names, and earlier ones do not.
    pair.source.execute('CREATE TABLE "json" ("json" int PRIMARY KEY, "system_user" int)')
    pair.run("json")
    assert "To copy" not in pair.run()
    pair.source.execute('ALTER PUBLICATION gpugraph DROP TABLE "json"')
    pair.source.execute('INSERT INTO "json" VALUES (1)')
    with pair.primary.connect(database=pair.database) as blocker, blocker.transaction():
        # This stops the run after it has emptied the table, and before it has subscribed to it.
        blocker.execute('LOCK "json" IN SHARE UPDATE EXCLUSIVE MODE')
        process = pair.start()
        wait_until(lambda: pair.source.rows("SELECT FROM pg_locks WHERE NOT granted"))
        process.terminate()
        assert "Interrupted" in process.communicate(timeout=300)[0]
    with raises("57014"):
        pair.copy.execute("SELECT gpugraph.wait_for_lsn('0/1', '100 ms')")
    pair.run()
    pair.assert_same('"json"')
    pair.source.execute("DROP PUBLICATION gpugraph")
    assert "--afresh" in pair.run(status=1)


def test_an_address_that_the_subscriber_cannot_reach_is_not_stored(pair, monkeypatch):
    pair.source.execute(GRAPH)
    pair.run("g")
    stored = pair.copy.rows("SELECT subconninfo FROM pg_subscription")
    # As with a tunnel, only the command finds the primary there.
    monkeypatch.chdir(pair.primary.home)
    pair.address += " host=/proc/self/cwd"
    assert "cannot reach the primary" in pair.run(status=1)
    assert pair.copy.rows("SELECT subconninfo FROM pg_subscription") == stored
    pair.run("--drop")


def test_another_subscribers_slot_is_left_alone(pair):
    """The first subscriber comes back after it was given up, and replaced by the second."""
    pair.source.execute(GRAPH)
    pair.run("g")
    pair.copy.execute("ALTER SUBSCRIPTION gpugraph DISABLE")
    is_idle = "SELECT NOT bool_or(active) FROM pg_replication_slots"
    wait_until(lambda: pair.source.value(is_idle))
    second = f"{pair.database}_second"
    pair.copy.execute(f"CREATE DATABASE {second}")
    pair.run("--drop", PGDATABASE=second)
    pair.run("g", PGDATABASE=second)
    pair.subscriber.psql("ALTER SUBSCRIPTION gpugraph DISABLE", second)
    wait_until(lambda: pair.source.value(is_idle))
    assert "choose a --name" in pair.run("--afresh", status=1)
    assert "another subscriber's" in pair.run("--drop")
    assert len(pair.left_on_primary()) == 2
    pair.run("--drop", PGDATABASE=second)

    pair.copy.execute(
        f"""CREATE SUBSCRIPTION mine CONNECTION '{pair.address}' PUBLICATION mine
            WITH (connect = false, slot_name = NONE)"""
    )
    assert "did not make" in pair.run("--name", "mine", "--drop", status=1)
    pair.copy.execute("DROP SUBSCRIPTION mine")


def test_the_slot_of_an_unfinished_copy_goes_too(pair):
    source, copy = pair.source, pair.copy
    source.execute(GRAPH)
    copy.execute("CREATE TABLE g (src int CHECK (pg_sleep(60) IS NOT NULL))")
    process = pair.start("g")
    is_copying = (
        "SELECT FROM pg_stat_activity WHERE backend_type ~ '^logical' AND wait_event = 'PgSleep'"
    )
    wait_until(lambda: copy.rows(is_copying))
    pair.subscriber.stop("immediate")
    process.communicate(timeout=300)
    wait_until(lambda: not source.value("SELECT bool_or(active) FROM pg_replication_slots"))
    assert len(pair.left_on_primary()) == 3
    pair.run("--drop")
    left = pair.left_on_primary()
    pair.subscriber.start()
    pair.run("--drop")
    assert left == []


def test_a_client_reads_its_own_writes_through_restarts_of_each(pair):
    pair.source.execute(f"{GRAPH} CREATE TABLE unpublished (a int)")
    pair.run("g")

    def write_and_read(times):
        for i in range(times):
            table = "unpublished" if i % 5 == 4 else "g"
            pair.source.execute(f"INSERT INTO {table} VALUES ({i})")
            pair.assert_same("g")

    for server, mode in itertools.product([pair.subscriber, pair.primary], ["fast", "immediate"]):
        write_and_read(15)
        server.stop(mode)
        if server is pair.subscriber:
            pair.source.execute("DELETE FROM g WHERE id % 3 = 0")
        else:
            assert_exact_and_resident(pair.copy)
        server.start()
        pair.connect()
        pair.assert_same("g")
        assert_exact_and_resident(pair.copy)
        pair.source.execute("INSERT INTO g VALUES (1, 2)")
        pair.wait()
        assert_merges(pair.copy, 1)


def test_waiting_lasts_until_the_commit_is_visible(pair):
    source, copy = pair.source, pair.copy
    source.execute(GRAPH)
    pair.run("g")
    copy.execute("CREATE ROLE waiter LOGIN")
    waiter = pair.subscriber.connect(database=pair.database, user="waiter")
    with ThreadPoolExecutor() as pool, waiter:
        with copy.transaction():
            copy.execute("LOCK g")
            source.execute("DELETE FROM g")
            lsn = source.value("SELECT pg_current_wal_lsn()")
            with raises("57014", "was not applied"):
                waiter.execute("SELECT gpugraph.wait_for_lsn(%s, '100 ms')", (lsn,))
            call = pool.submit(waiter.execute, "SELECT gpugraph.wait_for_lsn(%s, NULL)", (lsn,))
        call.result()
    assert copy.rows("TABLE g") == []
    copy.execute("DROP ROLE waiter")

    source.execute("CREATE TABLE other (id int PRIMARY KEY)")
    assert "belongs to the subscription gpugraph" in pair.run("--name", "second", "g", status=1)
    pair.run("--name", "second", "other")
    with raises("22023", "several"):
        pair.wait()
    copy.execute("SELECT gpugraph.wait_for_lsn(%s, subscription => 'second')", (lsn,))
    pair.run("--name", "second", "--drop")


def test_waiting_on_a_standby(device):
    with Cluster() as primary, primary.session(device) as writer:
        writer.execute(f"{GRAPH} SELECT gpugraph.track('g')")
        with raises("55000", "no standby"):
            writer.execute("SELECT gpugraph.wait_for_lsn('0/1')")
        with Cluster(standby_of=primary) as standby, standby.connect(device) as reader:
            reader.execute("SELECT pg_wal_replay_pause()")
            wait_until(lambda: reader.value("SELECT pg_get_wal_replay_pause_state()") == "paused")
            for i in range(20):
                writer.execute("INSERT INTO g VALUES (0, 0)")
                lsn = writer.value("SELECT pg_current_wal_lsn()")
                if i == 0:
                    with raises("57014", "was not applied"):
                        reader.execute("SELECT gpugraph.wait_for_lsn(%s, '50 ms')", (lsn,))
                    reader.execute("SELECT pg_wal_replay_resume()")
                reader.execute("SELECT gpugraph.wait_for_lsn(%s, '1 minute')", (lsn,))
                assert reader.value("SELECT count(*) FROM gpugraph.edges('g')") == 101 + i
            with raises("22004"):
                reader.execute("SELECT gpugraph.wait_for_lsn(NULL)")
            with raises("55000", '"absent"'):
                reader.execute("SELECT gpugraph.wait_for_lsn('0/1', subscription => 'absent')")
            with raises("25000", "snapshot"):
                reader.execute(
                    "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT gpugraph.wait_for_lsn('0/1')"
                )


def test_the_way_out(pair):
    source, copy = pair.source, pair.copy
    source.execute(GRAPH)
    pair.run("g")
    elsewhere = {"PGDATABASE": "postgres"}
    assert "choose a --name" in pair.run("g", status=1, **elsewhere)
    assert "is using the slot" in pair.run("--drop", status=1, **elsewhere)

    pair.subscriber.stop()
    wait_until(lambda: not source.value("SELECT bool_or(active) FROM pg_replication_slots"))
    assert "Cannot connect to the subscriber" in pair.run("--drop")
    assert pair.left_on_primary() == []
    pair.subscriber.start()
    pair.connect()
    pair.source.execute("DELETE FROM g WHERE src > 50")
    assert "has lost the slot" in pair.run(status=1)
    pair.run("--afresh")
    pair.assert_same("g")

    pair.run("--drop")
    assert pair.left_on_primary() == []
    copy = pair.copy
    assert copy.rows("SELECT FROM pg_subscription") == []
    assert copy.value("SELECT to_regnamespace('gpugraph_subscribe')") is None
    assert copy.value("SELECT count(*) FROM gpugraph.edges('g')") == 50
