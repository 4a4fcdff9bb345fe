"""Tables as other tools write them: read as their makers meant, or refused with a hint."""

import re

import pytest

from harness import calls
from harness.checks import raises


@pytest.fixture
def notices(db):
    return db.listen_to_notices()


def create_hinted_view(db, caught):
    hint = caught.value.diag.message_hint
    db.execute(hint[hint.index("CREATE VIEW") :])


@pytest.mark.parametrize("column", ["weights", "cost"])
@pytest.mark.parametrize(
    "call",
    [
        "pagerank('{}', weighted => {})",
        "sample('{}', '{{1}}', '{{9}}', 'out', weighted => {}, replace => true, random_seed => 1)",
        "sample_batch('{}', '{{1}}', '{{9}}', 'out', weighted => {}, random_seed => 1)",
        "distances('{}', '{{1}}', weighted => {})",
    ],
)
def test_weighted_without_a_weight(db, column, call):
    """NetworkX 4630."""
    db.table("g", f"src int, dst int, {column} real", [(1, 2, 1), (1, 3, 0)])
    db.execute("SELECT * FROM gpugraph." + call.format("g", False))
    with raises("42703", 'no column "weight"', f"{column} AS weight") as caught:
        db.execute("SELECT * FROM gpugraph." + call.format("g", True))
    create_hinted_view(db, caught)
    weighted = db.rows("SELECT * FROM gpugraph." + call.format("g_graph", True))
    assert weighted != db.rows("SELECT * FROM gpugraph." + call.format("g_graph", False))


@pytest.mark.parametrize("ends", ["source, target", "src, dst"])
def test_a_multigraph_is_ambiguous_as_a_map(db, ends):
    """NetworkX numbers a multigraph's parallel edges in a column named key."""
    db.execute(f"CREATE TABLE g ({ends}, key) AS VALUES (7, 8, 0), (7, 8, 1)")
    assert db.value("SELECT count(*) FROM gpugraph.edges('g')") == 2
    with raises("42702", '"key"'):
        db.execute("SELECT gpugraph.renumber('g')")


def test_a_weight_of_another_type_stops_only_the_calls_that_use_weights(db):
    db.execute(calls.TABLES)
    queries = {name: query for name, query in calls.QUERIES.items() if calls.reads(query, "g")}
    queries = {
        name: q.replace("weighted => true", "weighted => false") for name, q in queries.items()
    }
    users = r"edges|.*subgraph.*|csr|sparse_.*|spgemm|spmv|spmm|sddmm|spanning_forest"
    for_weights = [name for name in queries if re.fullmatch(users, name)]
    db.execute("UPDATE g SET weight = NULL")
    expected = {name: db.rows(q) for name, q in queries.items() if name not in for_weights}
    assert len(expected) > 15
    db.execute("ALTER TABLE g ALTER weight TYPE interval USING id * interval '1 min'")
    assert {name: db.rows(queries[name]) for name in expected} == expected
    others = [calls.QUERIES["distances"], "SELECT gpugraph.node_features('g')"]
    for query in [queries[name] for name in for_weights] + others:
        with raises("42804", '"weight"', "extract(epoch FROM weight)"):
            db.execute(query)


def test_a_mask_may_have_any_weights(db):
    db.execute(
        """CREATE TABLE a (src, dst, weight) AS VALUES (1, 1, 3), (1, 2, 4);
           CREATE TABLE mask (src, dst, weight) AS VALUES (1, 2, 'heavy')"""
    )
    assert db.rows("SELECT * FROM gpugraph.sparse_mask('a', 'mask')") == [(1, 2, 4)]
    assert db.rows("SELECT * FROM gpugraph.spgemm('a', 'a', 'mask')") == [(1, 2, 12)]


def test_the_hint_for_a_null_weight_does_not_make_the_edge_free(db):
    db.table("g", "src int, dst int, weight int", [(1, 2, None), (1, 2, 5)])
    with raises("22004") as caught:
        db.execute("SELECT gpugraph.distances('g', '{1}', weighted => true)")
    assert caught.value.diag.message_hint == "Pass a view that has WHERE weight IS NOT NULL."


@pytest.mark.parametrize("schema, key", [("gpugraph", "int"), ("gpugraph_text", "text")])
@pytest.mark.parametrize(
    "call, other, rows",
    [
        ("spmv('g', 'x')", "vector", [(0,), (0,)]),
        ("spmm('g', 'x')", "features", [([0],), ([0],)]),
        ("spmm64('g', 'x', reduce => 'gcn')", "features", [([0],), ([0],)]),
        ("neighbour_stats('g', 'x')", "vector", [(None,), (None,)]),
        ("sddmm('g', 'x', 'x')", "a", [(0,)]),
        ("sparse_mul('g', 'x')", "b", []),
        ("sparse_mask('x', 'g')", "mask", [(0,)]),
        ("spgemm('g', 'x')", "b", []),
    ],
)
def test_inputs_that_share_no_key(db, notices, schema, key, call, other, rows):
    db.execute(
        f"""CREATE TABLE g AS SELECT 1::{key} src, 2::{key} dst;
            CREATE TABLE x AS SELECT 5::{key} node, 3 AS value, ARRAY[3] features,
              5::{key} src, 6::{key} dst"""
    )
    query = f"SELECT * FROM {schema}.{call}"
    assert [row[-1:] for row in db.rows(query)] == rows
    (notice,) = notices
    assert "no key in common" in notice and f'"{other}"' in notice
    for change in ("UPDATE x SET node = 2, src = 2", "DELETE FROM x"):
        db.execute(f"{change}; {query}")
    assert notices == [notice]


def test_one_shared_key_among_many_is_enough(db, notices):
    db.execute(
        """CREATE TABLE g AS SELECT 2 * i src, 0 dst FROM generate_series(1, 3000) i;
           CREATE TABLE v AS SELECT 2 * i + (i <> 1002)::int node, 1 AS value
             FROM generate_series(1, 2000) i;
           SELECT gpugraph.spmv('g', 'v')"""
    )
    assert notices == []


@pytest.mark.parametrize("tracked", [False, True])
def test_a_statement_warns_once_however_many_calls_it_makes(db, tracked):
    db.table("ways", "src int, dst int", [(1, 2)])
    db.table("v", "node int, value int", [(99, 1)])
    db.execute("SELECT gpugraph.track('ways')" if tracked else "")
    notices = db.listen_to_notices()
    for statements in (1, 2):
        db.execute(
            """SELECT count(*) FROM unnest('{out,in,both,in}'::text[]) direction,
                 gpugraph.spmv('ways', 'v', direction)"""
        )
        assert (len(notices), len(set(notices))) == (statements, 1)


@pytest.mark.parametrize("kind", ["float8", "real", "numeric(19,0)", "numeric(9,2)", "numeric"])
def test_whole_ids_of_any_number_type(db, kind):
    """NetworkX 3013: pandas turns an integer column into floats once it has a NULL."""
    db.table("g", f"src {kind}, dst {kind}, id {kind}", [("12.0", "7.0", 1), ("-0.0", None, 2)])
    assert db.rows("SELECT node FROM gpugraph.nodes('g')") == [(0,), (7,), (12,)]
    assert db.rows("SELECT src, dst, id FROM gpugraph.edges('g')") == [(12, 7, None)]
    db.table("v", f"id {kind}, value int", [("7.0", 3)])
    assert db.rows("SELECT * FROM gpugraph.spmv('g', 'v')") == [(0, 0), (7, 0), (12, 3)]


@pytest.mark.parametrize(
    "kind, largest", [("real", 2**24 - 1), ("float8", 2**53 - 1), ("numeric", 2**63 - 1)]
)
def test_the_largest_exact_ids(db, kind, largest):
    smallest = -largest - (kind == "numeric")
    db.table("m", f"key {kind}", [(largest,), (smallest,)])
    assert db.rows("SELECT key FROM gpugraph.renumber('m')") == [(smallest,), (largest,)]


@pytest.mark.parametrize(
    "kind, value",
    [
        *((kind, value) for kind in ("real", "float8", "numeric") for value in ("7.5", "NaN")),
        ("float8", "-Infinity"),
        ("numeric", "Infinity"),
        ("real", "1.6777216e+07"),
        ("float8", "-9.007199254740992e+15"),
        ("numeric", "1.000000000000000000000001"),
        ("numeric", str(2**63)),
        ("numeric", str(-(2**63) - 1)),
    ],
)
def test_an_id_that_is_not_exactly_an_integer_is_named(db, kind, value):
    db.table("g", f"src int, dst {kind}", [(1, 2), (1, value)])
    with raises("22003", f"key {value} "):
        db.execute("SELECT gpugraph.nodes('g')")
