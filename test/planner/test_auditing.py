"""An auditing extension sees a call on a resident copy as it sees a read."""

import os
from pathlib import Path

import pytest

from harness.cluster import Cluster
from harness.modules import build_module

TABLES = """CREATE TABLE g (src, dst) AS VALUES (1, 2), (2, 3);
            CREATE TABLE features (node, features) AS VALUES (1, ARRAY[1, 2]::real[]);
            CREATE TABLE doomed AS SELECT generate_series(1, 5) a;
            SELECT gpugraph.track('g'), gpugraph.track('features')"""
DEFERRED_TRIGGER = """
    CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE found bytea;
    BEGIN found := gpugraph.gather('features', ARRAY[NEW.a]); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER look AFTER INSERT ON doomed INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION look()"""
DELETE = "DELETE FROM doomed WHERE a IN (SELECT src FROM gpugraph.edges('g'))"


def notices_of(session, notices, sql):
    notices.clear()
    session.execute(sql)
    return set(notices)


@pytest.fixture(scope="module")
def stand_in(cluster):
    return build_module(cluster, "auditing")


@pytest.mark.parametrize(
    "sql, table", [(DELETE, "g"), ("INSERT INTO doomed VALUES (1)", "features")]
)
def test_a_hit_is_audited_as_a_read_is(db, stand_in, sql, table):
    db.execute(f"{TABLES}; {DEFERRED_TRIGGER}")
    db.execute(f"LOAD '{stand_in}'")
    notices = db.listen_to_notices()
    of_read, builds = notices_of(db, notices, sql), db.status("builds")
    assert any(notice.startswith(f"audit: {table} in SELECT") for notice in of_read)
    for _ in range(3):
        assert notices_of(db, notices, sql) == of_read
    assert db.status("builds") == builds


@pytest.fixture
def audited(device):
    if not (Path(os.environ["GPUGRAPH_PKGLIBDIR"]) / "pgaudit.so").exists():
        pytest.skip("needs the optional peer pgaudit")
    settings = {"shared_preload_libraries": "pgaudit", "pgaudit.log_client": "on"}
    with Cluster(settings) as cluster, cluster.session(device) as session:
        session.execute(f"CREATE EXTENSION pgaudit; SET pgaudit.log_level = notice; {TABLES}")
        yield session


def test_pgaudit_survives_a_call_outside_any_statement(audited):
    audited.execute(f"{DEFERRED_TRIGGER}; SET pgaudit.log = 'ddl'")
    for _ in range(3):
        audited.execute("INSERT INTO doomed VALUES (1)")
    assert audited.value("SELECT count(*) FROM doomed") == 8


@pytest.mark.parametrize("log_rows", ["on", "off"])
def test_pgaudit_logs_the_statement_and_its_calls_relation(audited, log_rows):
    audited.execute(
        f"""SET pgaudit.log = 'read, write'; SET pgaudit.log_relation = on;
            SET pgaudit.log_rows = {log_rows}"""
    )
    notices = audited.listen_to_notices()
    for _ in range(3):
        entries = {tuple(each.split(",")[3:7]) for each in notices_of(audited, notices, DELETE)}
        assert entries == {
            ("WRITE", "DELETE", "TABLE", "public.doomed"),
            ("READ", "SELECT", "TABLE", "public.g"),
        }
