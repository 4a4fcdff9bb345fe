"""A table that becomes part of a tracked one is tracked too, whoever adds it."""

import pytest

from harness.cluster import Cluster
from harness.freshness import assert_exact_and_resident, assert_merges, is_exact, track


@pytest.mark.parametrize(
    "addition",
    [
        "CREATE TABLE part PARTITION OF g DEFAULT",
        "CREATE TABLE part (LIKE g); ALTER TABLE g ATTACH PARTITION part DEFAULT",
        "CREATE TABLE middle PARTITION OF g DEFAULT PARTITION BY LIST (dst); CREATE TABLE part PARTITION OF middle DEFAULT",
        """CREATE TABLE middle (LIKE g) PARTITION BY LIST (dst); CREATE TABLE "A part" PARTITION OF middle DEFAULT;
           ALTER TABLE g ATTACH PARTITION middle DEFAULT""",
        """BEGIN; CREATE TABLE middle (LIKE g) PARTITION BY LIST (dst);
           CREATE TABLE part PARTITION OF middle DEFAULT; COMMIT AND CHAIN;
           SAVEPOINT s; ALTER TABLE g ATTACH PARTITION middle DEFAULT; COMMIT""",
    ],
)
def test_a_new_partition_is_tracked(connect, role, addition):
    owner = connect(role)
    owner.execute(
        "CREATE TABLE g (src int, dst int) PARTITION BY LIST (src); SELECT gpugraph.track('g')"
    )
    owner.execute(addition)
    assert_exact_and_resident(owner)
    owner.execute("INSERT INTO g VALUES (1, 2)")
    assert_merges(owner, 1)
    owner.execute(
        "SELECT gpugraph.untrack('g'); CREATE TABLE later PARTITION OF g FOR VALUES IN (9)"
    )
    assert owner.rows("SELECT FROM pg_trigger, pg_partition_tree('g') WHERE tgrelid = relid") == []


@pytest.mark.parametrize(
    "addition",
    [
        "CREATE TABLE child () INHERITS (g)",
        "CREATE TABLE child (LIKE g); ALTER TABLE child INHERIT g",
        "CREATE TABLE middle (LIKE g); CREATE TABLE child () INHERITS (middle); ALTER TABLE middle INHERIT g",
    ],
)
def test_a_new_child_is_tracked(db, addition):
    db.execute("CREATE TABLE g (src int, dst int); SELECT gpugraph.track('g')")
    db.execute(addition)
    assert_exact_and_resident(db)
    db.execute("INSERT INTO child VALUES (1, 2)")
    assert_merges(db, 1)


# What TimescaleDB does: an insert makes a child table, unseen by event triggers, and gives it copies
# of the parent's triggers without their ENABLE ALWAYS. ALTER TABLE is refused on such a chunk.
STAND_IN = """
    ALTER EVENT TRIGGER gpugraph_track_new_partitions DISABLE;
    CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE chunk text := 'chunk' || new.day; definition text;
    BEGIN
      IF to_regclass(chunk) IS NULL THEN
        EXECUTE format('CREATE TABLE %I () INHERITS (g)', chunk);
        FOR definition IN SELECT pg_get_triggerdef(oid) FROM pg_trigger
                          WHERE tgrelid = 'g'::regclass AND tgname <> 'route' LOOP
          EXECUTE replace(definition, 'ON public.g', 'ON ' || chunk);
        END LOOP;
      END IF;
      EXECUTE format('INSERT INTO %I SELECT $1.*', chunk) USING new;
      RETURN NULL;
    END $$;
    CREATE TRIGGER route BEFORE INSERT ON g FOR EACH ROW EXECUTE FUNCTION route();
    ALTER TABLE g ENABLE ALWAYS TRIGGER route;
    CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$
    BEGIN
      IF EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE object_identity ~ 'chunk') THEN
        RAISE 'operation not supported on chunk tables';
      END IF;
    END $$;
    CREATE EVENT TRIGGER refuse ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION refuse()"""


@pytest.fixture(params=["stand-in", "timescaledb"])
def hypertable(request, cluster, device):
    is_real = request.param == "timescaledb"
    if is_real and not (cluster.path("pkglibdir") / "timescaledb.so").exists():
        pytest.skip("needs the optional peer TimescaleDB")
    settings = {"shared_preload_libraries": "timescaledb", "timescaledb.max_background_workers": 0}
    with Cluster(settings if is_real else {}) as own, own.session(device) as db:
        db.execute("CREATE TABLE g (day int NOT NULL, src int, dst int)")
        if is_real:
            db.execute("CREATE EXTENSION timescaledb")
            db.execute("SELECT create_hypertable('g', 'day', chunk_time_interval => 1)")
        else:
            db.execute(STAND_IN)
        db.execute("INSERT INTO g VALUES (1, 1, 2)")
        track(db)
        yield db


def test_a_hypertable_stays_resident_as_it_gains_chunks(hypertable):
    db = hypertable
    db.execute("INSERT INTO g VALUES (2, 2, 3), (3, 3, 4)")
    assert_exact_and_resident(db)
    with db.cursor().copy("COPY g FROM STDIN") as copy:
        copy.write_row((4, 4, 5))
    assert_exact_and_resident(db)
    db.execute("INSERT INTO g VALUES (2, 7, 8); UPDATE g SET dst = 9 WHERE day = 3")
    assert_merges(db, 3)
    db.execute("SET session_replication_role = replica; DELETE FROM g WHERE day = 4")
    assert_merges(db, 1)
    db.execute("SELECT gpugraph.untrack('g')")
    assert db.rows("SELECT FROM pg_trigger WHERE tgname ~ 'gpugraph'") == []


def test_track_reaches_a_chunk_whose_triggers_never_fired(hypertable):
    db = hypertable
    db.execute("SET session_replication_role = replica; INSERT INTO g VALUES (2, 2, 3)")
    assert is_exact(db)
    db.execute("INSERT INTO g VALUES (2, 3, 4)")
    assert is_exact(db)
    db.execute("RESET session_replication_role")
    track(db)
    db.execute("INSERT INTO g VALUES (2, 4, 5)")
    assert_merges(db, 1)
