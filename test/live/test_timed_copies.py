"""A relation has one resident graph, which gains its times when a call first needs them."""

import pytest

from harness.batches import batch_file, plain_graph
from harness.checks import raises
from harness.freshness import HIT, assert_merges, is_exact, origin, track

UNTIMED = [
    "SELECT src, dst, weight::text, id FROM gpugraph.edges('{}')",
    """SELECT src, dst, weight::text, id, hop
       FROM gpugraph.sample('{}', ARRAY[0, 1, 2], ARRAY[3, 2], 'both', random_seed => 1)""",
    "SELECT * FROM gpugraph.negative_sample('{}', ARRAY[0, 1, 2], 5, random_seed => 1)",
]


@pytest.fixture(autouse=True)
def graph(db):
    """Its parallel edges differ in the sign of a zero, and their times do not follow that."""
    db.execute(
        """CREATE TABLE g AS
           SELECT i % 7 src, i % 3 dst, (ARRAY['0', '-0'])[i % 2 + 1]::float8 weight,
                  nullif(i * 37 % 11, 0) AS time FROM generate_series(1, 200) i"""
    )
    track(db)


def timed_is_exact(db, relation="g"):
    drawn = f"""SELECT src, dst, time FROM gpugraph.sample_at(
                  '{relation}', ARRAY[0, 1, 2], ARRAY[99, 99, 99], ARRAY[-1])"""
    plain = f"SELECT src, dst, time FROM {relation} WHERE time <= 99 AND dst < 3"
    return sorted(db.rows(drawn)) == sorted(db.rows(plain))


def copies(db, relation="g"):
    sql = "SELECT kind, merges FROM gpugraph.merges WHERE relation = %s::regclass"
    return sorted(db.rows(sql, relation))


def test_one_copy_serves_both_and_merges_once(db):
    before = [db.rows(sql.format("g")) for sql in UNTIMED]
    assert timed_is_exact(db)
    builds = db.status("builds")
    assert origin(db) == HIT
    assert [db.rows(sql.format("g")) for sql in UNTIMED] == before

    db.execute("INSERT INTO g VALUES (9, 1, 2, 5)")
    assert_merges(db, 1)
    assert timed_is_exact(db)
    db.execute("DELETE FROM g WHERE time = 3")
    assert timed_is_exact(db)
    assert origin(db) == HIT and is_exact(db)
    assert copies(db) == [("graph", 2)]
    assert db.status("builds") == builds


def test_a_batch_without_edge_times_ignores_those_of_the_copy(db):
    def batch(**more):
        graph = plain_graph(4, 2, node={"times": "born"}, **more)
        return batch_file(db, graph, "n", [0, 1, 2], times=[5, 5, 5], random_seed=1)

    db.execute("CREATE TABLE born AS SELECT i node, i AS time FROM generate_series(0, 6) i")
    db.execute("SELECT gpugraph.track('born')")
    before = batch()
    assert batch(timed=True) != before
    assert batch() == before


def test_own_writes_merge_into_the_copy_with_times(db):
    assert timed_is_exact(db)
    builds = db.status("builds")
    with db.transaction():
        for time in (4, 5):
            db.execute("INSERT INTO g VALUES (9, 1, 2, %s)", (time,))
            assert is_exact(db) and timed_is_exact(db)
    assert is_exact(db) and timed_is_exact(db)
    assert db.status("builds") == builds


def test_a_read_without_times_replaces_an_outdated_copy_with_them(db):
    assert timed_is_exact(db)
    db.execute("TRUNCATE g; INSERT INTO g VALUES (1, 2, 3, 4)")
    assert is_exact(db)
    assert copies(db) == [("graph", 0)]
    assert timed_is_exact(db)
    assert copies(db) == [("graph", 0)]


def test_a_role_without_the_privilege_on_time_does_not_disturb_the_others(db, connect, role):
    db.execute(f"GRANT SELECT (src, dst, weight) ON g TO {role}")
    other, count = connect(role), "SELECT count(*) FROM gpugraph.edges('g')"
    assert timed_is_exact(db)
    builds = db.status("builds")
    assert other.value(count) == 200
    with raises("42501"):
        timed_is_exact(other)
    for rows in (201, 202, 203):
        db.execute("INSERT INTO g VALUES (9, 1, 2, 5)")
        assert other.value(count) == rows
        assert timed_is_exact(db)
    assert db.status("builds") == builds + 1


def test_a_time_that_fails_spares_the_calls_without_times(db):
    db.execute("CREATE VIEW v AS SELECT src, dst, 99 / time AS time FROM g")
    count = "SELECT count(*) FROM gpugraph.edges('v')"
    assert timed_is_exact(db, "v")
    db.execute("INSERT INTO g VALUES (9, 1, 2, 0)")
    assert db.value(count) == 201
    with raises("22012"):
        timed_is_exact(db, "v")
    assert origin(db, "v") == HIT
    assert copies(db, "v") == [("graph", 0)]


def test_a_copy_with_times_serves_only_its_own_outer_values(db):
    db.execute(
        """CREATE VIEW v AS SELECT src, dst, time + current_setting('my.delay')::int AS time
           FROM g WHERE src % current_setting('my.step')::int = 0"""
    )
    for step, delay in [(2, 0), (2, 0), (3, 0), (2, 95), (3, 95), (2, 0)]:
        db.execute(f"SET my.step = {step}; SET my.delay = {delay}")
        db.execute("INSERT INTO g VALUES (6, 1, 2, 5)")
        assert is_exact(db, "v") and timed_is_exact(db, "v") and is_exact(db, "v")
