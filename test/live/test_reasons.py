"""When a relation will not stay resident, or a write does not merge, the user is told the true reason."""

import pytest

from harness.freshness import assert_exact_and_private, assert_reads_again, origin, track

TABLES = """CREATE TABLE t AS SELECT 1 src, 2 dst, 7 project, now() at; CREATE VIEW g AS TABLE t;
            CREATE TABLE member AS SELECT 7 project;
            CREATE FUNCTION allowed(int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN true; END'"""
CORRELATED = "EXISTS (SELECT FROM member m WHERE m.project = t.project)"


@pytest.mark.parametrize(
    "policy, reason",
    [
        (f"USING ({CORRELATED})", '"member", which is not tracked'),
        ("FOR SELECT USING (allowed(project))", "allowed(integer)"),
        ("USING (project IN (SELECT project FROM member))", None),
        ("USING (project = current_setting('app.project')::int)", None),
        (f"FOR DELETE USING ({CORRELATED})", None),
    ],
)
def test_track_warns_of_a_policy_that_its_caller_is_exempt_from(db, policy, reason):
    db.execute(f"{TABLES}; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t {policy}")
    notices = db.listen_to_notices()
    db.execute("SELECT gpugraph.track('g')")
    assert [reason in notice and 'policy "p"' in notice for notice in notices] == [True] * bool(
        reason
    )


def test_tracking_the_policys_table_ends_the_warning(db, connect, role):
    db.execute(
        f"""{TABLES}; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING ({CORRELATED});
            GRANT SELECT ON t, member TO {role}; SELECT gpugraph.track('member')"""
    )
    notices = db.listen_to_notices()
    db.execute("SELECT gpugraph.track('t')")
    assert notices == [] and origin(connect(role), "t").is_resident


@pytest.mark.parametrize(
    "bound, stays",
    [
        ("now() - interval '1 day'", False),
        ("(SELECT current_timestamp - interval '1 day')", False),
        ("localtimestamp - interval '1 day'", False),
        ("statement_timestamp() - interval '1 day'", False),
        ("date_trunc('year', now()) - interval '1 day'", True),
        ("current_date - 1", True),
    ],
)
def test_prewarm_keeps_no_copy_of_one_moment(db, bound, stays):
    """IS TRUE keeps the condition from the device, where any bound would do."""
    db.execute(f"{TABLES}; CREATE VIEW recent AS SELECT * FROM t WHERE (at > {bound}) IS TRUE")
    db.execute("SELECT gpugraph.track('t')")
    notices = db.listen_to_notices()
    assert (db.value("SELECT gpugraph.prewarm('recent')") > 0) == stays
    assert (
        len(db.rows("SELECT FROM gpugraph.resident WHERE relation = 'recent'::regclass")) == stays
    )
    assert ["depend on the current time" in notice for notice in notices] == [True] * (not stays)


@pytest.mark.parametrize(
    "setting, reason",
    [
        ("track_counts = off", "track_counts was off"),
        ("gpugraph.log_limit = 0", "gpugraph.log_limit"),
    ],
)
def test_why_written_rows_were_not_logged(db, connect, setting, reason):
    db.execute(TABLES)
    track(db)
    writer = connect()
    writer.execute(f"SET {setting}")
    with writer.transaction():
        writer.execute("INSERT INTO t VALUES (2, 3)")
        assert_exact_and_private(writer, reason)
    assert_reads_again(db, reason)
