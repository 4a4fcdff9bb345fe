"""Tables whose rows another extension's custom scan brings from elsewhere, as Citus's does."""

import pytest

from harness.freshness import origin
from harness.modules import build_module


@pytest.fixture(scope="module")
def module(cluster):
    return build_module(cluster, "sharding")


@pytest.mark.parametrize(
    "relation",
    [
        "TABLE shell",
        "SELECT * FROM shell WHERE src > 0",
        "SELECT DISTINCT * FROM shell",
        "SELECT * FROM shell UNION ALL SELECT * FROM near",
        "SELECT * FROM wanted WHERE src IN (SELECT src FROM shell)",
        "SELECT * FROM wanted WHERE src = ANY (ARRAY(SELECT src FROM shell))",
    ],
)
def test_rows_are_read_and_never_stale(db, module, relation):
    db.execute(
        f"""LOAD '{module}'; CREATE TABLE shard (src, dst) AS VALUES (1, 2);
            CREATE TABLE shell (LIKE shard); CREATE TABLE near (LIKE shard);
            CREATE TABLE wanted (src, dst) AS VALUES (1, 2), (3, 4);
            CREATE VIEW g AS {relation}; SELECT gpugraph.track('g')"""
    )
    edges = "SELECT src, dst FROM gpugraph.edges('g')"
    assert db.rows(edges) == db.rows(edges) == [(1, 2)]
    db.execute("INSERT INTO shard VALUES (3, 4)")
    assert db.rows(edges) == [(1, 2), (3, 4)]
    assert not origin(db).is_resident
    assert 'the custom scan "shards"' in origin(db, "shell").reason
