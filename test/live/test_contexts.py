"""A call that must merge, from each odd place in a transaction's life that can run one."""

import pytest

from harness.freshness import assert_exact_and_resident

SETUP = """
    SET app.least = 0;
    CREATE TABLE t (src int, dst int); INSERT INTO t VALUES (1, 2);
    CREATE VIEW g AS SELECT * FROM t WHERE src > current_setting('app.least')::int;
    CREATE TABLE seen (edges bigint);
    CREATE FUNCTION counted() RETURNS bigint STABLE RETURN (SELECT count(*) FROM gpugraph.edges('g'));
    CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO seen SELECT counted(); RETURN NULL; END';
    CREATE PROCEDURE keep(edges bigint) BEGIN ATOMIC INSERT INTO seen VALUES (edges); END;
    SELECT gpugraph.track('g')"""
WRITE = "INSERT INTO t VALUES (5, 6)"
DEFERRED = """CREATE CONSTRAINT TRIGGER look AFTER INSERT ON t INITIALLY DEFERRED
              FOR EACH ROW EXECUTE FUNCTION look()"""
COUNT = "SELECT count(*) FROM gpugraph.edges('g')"
# Each ends in a statement that gives the number of edges after its one write.
CONTEXTS = {
    "a deferred trigger": [DEFERRED, f"BEGIN; SAVEPOINT s; {WRITE}; COMMIT", "TABLE seen"],
    "a deferred trigger, prepared": [
        DEFERRED,
        f"BEGIN; {WRITE}; PREPARE TRANSACTION 'look'",
        "COMMIT PREPARED 'look'",
        "TABLE seen",
    ],
    "a cursor that is held": [
        f"BEGIN; {WRITE}; DECLARE c CURSOR WITH HOLD FOR {COUNT}; COMMIT",
        "FETCH c",
    ],
    "a cursor across savepoints": [
        f"""BEGIN; {WRITE}; SAVEPOINT a; DECLARE c SCROLL CURSOR FOR {COUNT}; RELEASE a;
            SAVEPOINT b; DELETE FROM t; FETCH c; ROLLBACK TO b""",
        "FETCH FIRST c",
    ],
    "a loop that commits": [
        f"""DO $$DECLARE i int; BEGIN {WRITE};
              FOR i IN SELECT (SELECT count(*) FROM gpugraph.k_hop('g', ARRAY[1, 3, n], 1)) / 2
                       FROM generate_series(5, 25) n ORDER BY n DESC
              LOOP DELETE FROM seen; INSERT INTO seen VALUES (i); COMMIT; END LOOP;
            END$$""",
        "TABLE seen",
    ],
    "a procedure's argument": [f"BEGIN; {WRITE}; CALL keep(counted()); COMMIT", "TABLE seen"],
    "a default in COPY": [
        "ALTER TABLE seen ADD other int, ALTER edges SET DEFAULT counted()",
        f"{WRITE}; COPY seen (other) FROM PROGRAM 'echo 1'",
        "SELECT edges FROM seen",
    ],
    "a materialized view": [
        f"CREATE MATERIALIZED VIEW m AS {COUNT}; CREATE UNIQUE INDEX ON m (count)",
        f"{WRITE}; REFRESH MATERIALIZED VIEW CONCURRENTLY m",
        "TABLE m",
    ],
    "a transaction that has become read-only": [
        f"BEGIN; {WRITE}; SET TRANSACTION READ ONLY; SELECT counted(); COMMIT",
        COUNT,
    ],
}


@pytest.mark.parametrize("context", CONTEXTS)
def test_contexts(db, context):
    db.execute(SETUP)
    db.execute(COUNT)
    assert_exact_and_resident(db)
    db.execute("INSERT INTO t VALUES (3, 4)")
    builds, notices = db.status("builds"), db.listen_to_notices()
    *steps, answer = CONTEXTS[context]
    for step in steps:
        db.execute(step)
    assert db.value(answer) == 3
    assert db.status("builds") == builds and notices == []
    db.execute("COMMIT")
    assert_exact_and_resident(db)
