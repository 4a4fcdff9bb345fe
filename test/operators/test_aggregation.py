"""neighbour_stats against SQL's aggregates, and graph convolutions against NumPy and PyG."""

import math
import random

import numpy as np
import pytest

from harness.checks import assert_close, raises
from harness.graphs import COLUMNS, each_shape, edges_of, nodes_of, random_graph

DIRECTIONS = ["out", "in", "both"]
STATS_IN_SQL = """
    SELECT n.node, count(value), sum(value), sum(value) / count(value), min(value), max(value)
    FROM reference.nodes('g') n
    LEFT JOIN (SELECT DISTINCT node, other FROM reference.arcs('g', %s)) a USING (node)
    LEFT JOIN v ON v.node = other GROUP BY 1 ORDER BY 1"""


def assert_stats_agree(db):
    for direction in DIRECTIONS:
        got = db.rows("SELECT * FROM gpugraph.neighbour_stats('g', 'v', %s)", direction)
        assert_close(got, db.rows(STATS_IN_SQL, direction))


@each_shape
@pytest.mark.parametrize("share", [0, 0.6, 1])
def test_stats_against_plain_sql(db, reference_schema, rows, share):
    rng = random.Random(1)
    db.table("g", COLUMNS, [(a, b, None, i) for a, b, _, i in rows])
    values = [(node, rng.uniform(-9, 9)) for node in nodes_of(rows) if rng.random() < share]
    db.table("v", "node bigint, value float8", values)
    assert_stats_agree(db)


def test_stats_order_nan_and_infinity_as_sql_does(db, reference_schema):
    values = [math.nan, math.inf, -math.inf, 2, None]
    db.table("v", "node bigint, value float8", enumerate(values))
    edges = [(100 + subset, i) for subset in range(32) for i in range(5) if subset >> i & 1]
    db.table("g", "src int, dst int", edges)
    assert_stats_agree(db)


def test_stats_of_a_hub_that_takes_three_levels_of_pieces(db):
    db.execute(
        """CREATE TABLE g AS SELECT 0 src, i % 17000 + 1 dst FROM generate_series(1, 20000) i;
           CREATE TABLE v AS SELECT i node, i AS value FROM generate_series(1, 17000) i"""
    )
    got = db.rows("SELECT * FROM gpugraph.neighbour_stats('g', 'v') LIMIT 2")
    assert got == [(0, 17000, 17000 * 17001 / 2, 8500.5, 1, 17000), (1, 0, None, None, None, None)]


def normalized(rows, direction, weighted):
    """The dense matrix of a graph convolution."""
    numbers = {key: i for i, key in enumerate(nodes_of(rows))}
    matrix, loops = np.zeros((len(numbers),) * 2), np.zeros(len(numbers), bool)
    for a, b, weight, _ in edges_of(rows):
        matrix[numbers[a], numbers[b]] += weight if weighted else 1
        loops[numbers[a]] |= a == b
    diagonal = np.where(loops & weighted, matrix.diagonal(), 1)
    matrix = {"out": matrix, "in": matrix.T, "both": matrix + matrix.T}[direction]
    np.fill_diagonal(matrix, diagonal)
    scales = np.array([degree**-0.5 if degree else 0 for degree in matrix.sum(axis=1)])
    return scales[:, None] * matrix * scales


def convolve(db, function, direction, more=""):
    call = f"SELECT features FROM gpugraph.{function}('g', 'f', %s, 'gcn'{more})"
    return np.array([features for (features,) in db.rows(call, direction)])


@pytest.mark.parametrize("weighted", [False, True])
def test_gcn_against_numpy(db, weighted):
    rows = [(a, b, abs(w), i) for a, b, w, i in random_graph(1)]
    nodes = nodes_of(rows)
    rows += [(nodes[1], nodes[1], 2, 0), (nodes[1], nodes[1], 3, 0), (5, 5, 0, 0), (6, None, 1, 0)]
    rows += [(nodes[2], 1000 + i, 1, 0) for i in range(300)]
    nodes = nodes_of(rows)
    values = np.random.default_rng(1).integers(-8, 9, (len(nodes), 8)) / 4
    values[::5] = 0
    db.table("g", COLUMNS if weighted else COLUMNS.replace("weight", "other"), rows)
    present = [row for row in zip(nodes, values.tolist()) if any(row[1])]
    db.table("f", "node bigint, features float8[]", present)
    for direction in DIRECTIONS:
        matrix = normalized(rows, direction, weighted)
        got = convolve(db, "spmm64", direction, ", hops => 2")
        np.testing.assert_allclose(got, matrix @ matrix @ values, atol=1e-12)
        for dtype in ["float32", "float16", "bfloat16"]:
            got = convolve(db, "spmm", direction, f", dtype => '{dtype}'")
            np.testing.assert_allclose(got, matrix @ values, atol=1e-5)


def test_gcn_with_unusual_weights(db):
    db.table("g", "src int, dst int, weight float8", [(1, 2, -3), (3, 4, -1), (5, 5, 4)])
    db.table("f", "node int, features real[]", [(i, [math.inf if i == 5 else 1]) for i in range(6)])
    np.testing.assert_array_equal(convolve(db, "spmm", "out").T, [[math.nan, 1, 0, 1, math.inf]])
    db.execute("INSERT INTO g VALUES (1, 3, NULL)")
    with raises("22004", "from 1 to 3"):
        convolve(db, "spmm", "out")


@pytest.mark.parametrize("weighted", [False, True])
def test_gcn_against_pyg(db, weighted):
    torch = pytest.importorskip("torch")
    layers = pytest.importorskip("torch_geometric.nn")
    rng = np.random.default_rng(2)
    ends = rng.integers(0, 60, (2, 500))
    loops = [[0, 1], [0, 1]] if weighted else [[0, 1, 1], [0, 1, 1]]
    ends = np.hstack([ends[:, ends[0] != ends[1]], loops])
    weights, values = rng.random(ends.shape[1]), rng.normal(size=(60, 4))
    columns = f"src int, dst int, {'weight' if weighted else 'other'} float8"
    db.table("g", columns, zip(*ends.tolist(), weights.tolist()))
    db.table("f", "node int, features float8[]", enumerate(values.tolist()))
    layer = layers.GCNConv(4, 4, bias=False)
    layer.lin = torch.nn.Identity()
    expected = layer(*map(torch.from_numpy, [values, ends, weights][: 2 + weighted]))
    np.testing.assert_allclose(convolve(db, "spmm64", "in"), expected.numpy(), atol=1e-12)
