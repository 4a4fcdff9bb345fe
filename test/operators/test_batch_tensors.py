"""What a mini-batch returns: its features, the ids of its edges, and the file that holds them."""

import json
import random

import numpy as np
import pytest

from harness.batches import batch_file, edge_type, mini_batch, plain_graph
from harness.checks import raises
from harness.worlds import KEYS


@pytest.mark.parametrize("element", ["real", "float8"])
def test_a_null_element_is_a_zero(db, element):
    db.table("g", "src int, dst int", [(1, 2)])
    db.table("f", f"id int, features {element}[]", [(1, [1] * 10), (2, [2] * 10)])
    db.execute("SELECT gpugraph.track('f'), gpugraph.prewarm('f')")
    graph, holes = {"nodes": {"n": {"features": "f"}}}, [None, *range(1, 8), None, 9]
    db.execute("UPDATE f SET features = %s WHERE id = 2", [holes])
    for _ in "merged", "read":
        for dtype in "float32", "float16":
            x = mini_batch(db, graph, "n", [2, 1], dtype=dtype)["n.x"]
            assert x == [[value or 0 for value in holes], [1] * 10]
        with raises("22004", "node 2"):
            db.execute("SELECT gpugraph.spmm('g', 'f')")
        db.execute("SELECT gpugraph.evict('f'), gpugraph.prewarm('f')")
    db.execute("DELETE FROM f WHERE id = 2")
    assert db.rows("SELECT count(*) FROM gpugraph.spmm('g', 'f')") == [(2,)]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    ("id_type", "end_type"), [("uuid", "bigint"), ("text", "text"), ("numeric", "uuid")]
)
def test_ids_that_are_no_integers_come_as_edge_keys(db, id_type, end_type, timed):
    rng, name, end = random.Random(0), KEYS.get(id_type, KEYS["bigint"]), KEYS[end_type]

    def some_edges(numbers):
        return [
            (name(i), end(rng.randrange(4)), end(rng.randrange(4)), rng.choice([None, 1, 2, 3]))
            for i in numbers
        ]

    rows = some_edges(range(60))
    db.table("g", f"id {id_type}, src {end_type}, dst {end_type}, time int", rows)
    db.execute("SELECT gpugraph.track('g')")
    graph = plain_graph(-1, timed=timed)
    graph["edges"]["back"] = edge_type("n", "n", "g", -1, timed=timed, reverse=True)
    nodes, options = [end(i) for i in range(4)], {"times": [2] * 4} if timed else {}
    assert "e.e_id" not in mini_batch(db, graph, "n", nodes, **options).tensors
    builds = set()
    for more in some_edges(range(60, 62)):
        batch = mini_batch(db, graph, "n", nodes, with_keys=True, **options)
        expected = {row[0]: row[1:] for row in rows if not timed or row[3] in (1, 2)}
        for kind, step in ("e", 1), ("back", -1):
            keys = batch.edge_keys_of(kind)
            assert sorted(keys) == sorted(expected)
            pairs = batch.pairs(f"{kind}.edge_index", "n", "n")
            assert pairs == [expected[key][:2][::step] for key in keys]
            assert not timed or batch[f"{kind}.edge_time"] == [expected[key][2] for key in keys]
        builds.add(db.status("builds"))
        db.execute("INSERT INTO g VALUES (%s, %s, %s, %s)", more)
        rows.append(more)
    assert len(builds) == 1
    for sqlstate, key in ("23505", name(5)), ("22004", None):
        with db.transaction(force_rollback=True), raises(sqlstate, '"id"', '"back"'):
            db.execute("INSERT INTO g VALUES (%s, %s, %s, 1)", (key, end(0), end(1)))
            mini_batch(
                db,
                {"edges": {"back": graph["edges"]["back"]}},
                "n",
                nodes,
                with_keys=True,
                **options,
            )


def test_ids_that_are_all_null_are_not_positions(db):
    db.table("g", "src int, dst int, id int", [(1, 0, None), (2, 0, None)])
    assert mini_batch(db, plain_graph(-1), "n", [0])["e.e_id"] == [-1, -1]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("shape", [(1,), (3,), (2, 3), (8,)], ids=str)
def test_features_are_those_of_gather(db, dtype, shape):
    values = np.random.default_rng(0).normal(size=(3, *shape)).tolist()
    db.table("f", "id int, features float8[]", enumerate(values))
    graph, nodes = {"nodes": {'a "b"\n': {"features": "f"}, "é": {"features": "f"}}}, [2, 7, 0]
    batch = mini_batch(db, graph, 'a "b"\n', nodes, dtype=dtype)
    x = batch.tensors['a "b"\n.x']
    assert (x.shape, batch.tensors["é.x"].shape) == ((3, *shape), (0, *shape))
    assert x.tobytes() == db.value("SELECT gpugraph.gather('f', %s, %s)", nodes, dtype)


@pytest.mark.parametrize("key_type", KEYS)
def test_a_feature_that_does_not_fit_is_named_by_its_key(db, key_type):
    small, large = KEYS[key_type](7), KEYS[key_type](8)
    db.table("f", f"id {key_type}, features real[]", [(small, [1]), (large, [1e5])])
    named = f'"{large}"' if key_type == "text" else large
    with raises("22003", f"node {named} ", "float16"):
        mini_batch(db, {"nodes": {"n": {"features": "f"}}}, "n", [small], dtype="float16")


def test_a_large_batch_is_one_file_for_any_order_of_rows_and_on_any_device(db, cluster):
    db.execute(
        """CREATE TABLE edges AS SELECT i * 7 % 5003 src, i % 4001 dst FROM generate_series(1, 60000) i;
           CREATE TABLE g AS TABLE edges;
           CREATE TABLE f AS SELECT i id, array_fill(i::real, '{40}') features
             FROM generate_series(0, 5002) i"""
    )
    graph, nodes = plain_graph(10, 10, node={"features": "f"}), list(range(300))
    options = {"disjoint": True, "random_seed": 5}
    file = batch_file(db, graph, "n", nodes, **options)
    batch = mini_batch(db, graph, "n", nodes, **options)
    assert len(file) > 4 << 20
    assert (batch.tensors["n.x"] == batch.tensors["n.n_id"][:, None]).all()
    assert set(batch.pairs("e.edge_index", "n", "n")) <= set(db.rows("TABLE g"))
    assert len(set(zip(batch["n.batch"], batch["n.n_id"]))) == len(batch["n.n_id"])
    assert file != batch_file(db, graph, "n", nodes, disjoint=True)

    db.execute(
        "TRUNCATE g; INSERT INTO g SELECT * FROM edges ORDER BY random(); SET gpugraph.device = cpu"
    )
    in_select_list = "SELECT gpugraph.mini_batch(%s, 'n', %s, disjoint => true, random_seed => 5)"
    pieces = db.execute(in_select_list, (json.dumps(graph), nodes), binary=True)
    assert b"".join(piece for (piece,) in pieces) == file


def test_the_safetensors_library_reads_it(db):
    library = pytest.importorskip("safetensors.numpy")
    db.table("g", "src text, dst text", [("abc", "de")])
    tensors = library.load(batch_file(db, plain_graph(1, 1), "n", ["de"], with_keys=True))
    assert tensors["e.edge_index"].tolist() == [[1], [0]]
    assert tensors["n.keys"].tobytes() == b"deabc"


def test_the_text_ids_of_roads_are_refused_and_not_swapped(db):
    """Each row is only the edge from its target to its source."""
    columns = "id text, source int, target int, cost float8, reverse_cost float8"
    db.table("g", columns, [("a", 1, 2, -1, 1), ("b", 2, 1, -1, 1)])
    assert mini_batch(db, plain_graph(-1), "n", [1])["n.n_id"] == [1, 2]
    with raises("0A000", "reverse_cost"):
        mini_batch(db, plain_graph(-1), "n", [1], with_keys=True)
