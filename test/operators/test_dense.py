"""spmv, spmm, spmm64 and sddmm, against plain SQL, NumPy, SciPy, PyTorch and PyG."""

import math
import random

import numpy as np
import psycopg
import pytest
import scipy.sparse

from harness.checks import assert_close, raises
from harness.graphs import COLUMNS, each_shape, edges_of, nodes_of, random_graph

DIRECTIONS = ["out", "in", "both"]
REDUCTIONS = ["sum", "mean", "min", "max"]
DTYPES = ["float32", "float16", "bfloat16"]
INF, NAN = math.inf, math.nan


def store_features(db, name, nodes, values, kind="float8"):
    rows = list(zip(nodes, np.asarray(values, dtype=float).tolist()))
    random.Random(0).shuffle(rows)
    db.table(name, f"node bigint, features {kind}[]", rows)


def quarters(seed, *shape):
    """Exact in every dtype."""
    return np.random.default_rng(seed).integers(-12, 13, shape) / 4


def most_of(nodes, seed=0):
    return [*random.Random(seed).sample(nodes, len(nodes) * 3 // 4), 987654321]


def fetch(db, call, *parameters):
    """The last column, as an array. Binary transfer keeps a real exact."""
    rows = db.execute(f"SELECT * FROM gpugraph.{call}", parameters, binary=True).fetchall()
    return np.array([row[-1] for row in rows])


def matrix_of(rows, direction="out"):
    numbers = {key: i for i, key in enumerate(nodes_of(rows))}
    arcs = [(numbers[a], numbers[b], weight) for a, b, weight, _ in edges_of(rows)]
    back = [(b, a, weight) for a, b, weight in arcs if direction == "in" or a != b]
    src, dst, weights = zip(*{"out": arcs, "in": back, "both": arcs + back}[direction])
    return scipy.sparse.csr_matrix((weights, (src, dst)), shape=(len(numbers), len(numbers)))


def one_hop(matrix, values, reduce="sum", present=None):
    result = np.zeros_like(values)
    for node in np.flatnonzero(np.diff(matrix.indptr)):
        entries = slice(matrix.indptr[node], matrix.indptr[node + 1])
        others, weights = matrix.indices[entries], matrix.data[entries]
        if present is not None:
            others, weights = others[present[others]], weights[present[others]]
        if reduce in ("min", "max") and len(others):
            result[node] = getattr(np, reduce)(values[others], axis=0)
        elif reduce == "sum":
            result[node] = weights @ values[others]
        elif reduce == "mean" and weights.sum() != 0:
            result[node] = weights @ values[others] / weights.sum()
    return result


def rounded(values, dtype):
    if dtype != "bfloat16":
        return values.astype(dtype).astype(float)
    # Eight significant bits; np.round takes ties to even.
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 256), exponent - 8)


@each_shape
@pytest.mark.parametrize("weight", ["weight", "ignored"])
def test_against_plain_sql(db, agrees, rows, weight):
    db.table("g", COLUMNS.replace("weight", weight), rows)
    for name, nodes in [("f", nodes_of(rows)), ("h", most_of(nodes_of(rows)))]:
        store_features(db, name, nodes, quarters(len(nodes), len(nodes), 2))
        db.execute(f"CREATE VIEW {name}1 AS SELECT node, features[1] AS value FROM {name}")
        for direction in DIRECTIONS:
            agrees(f"spmv('g', '{name}1', %s)", direction)
            agrees(f"spmm64('g', '{name}', %s)", direction)
        for reduce in REDUCTIONS[1:]:
            agrees(f"spmm64('g', '{name}', 'both', %s)", reduce)
    agrees("sddmm('g', 'f', 'h')")
    agrees("sddmm('g', 'h', 'f', -2, 0.5)")


@pytest.mark.parametrize("width", [1, 3, 4, 8, 12, 64, 136])
def test_widths_and_dtypes_against_numpy(db, width):
    rows = random_graph(width, nodes=200, edges=3000)
    nodes, matrix = nodes_of(rows), matrix_of(rows)
    values = quarters(width, len(nodes), width)
    db.table("g", COLUMNS, rows)
    store_features(db, "f", nodes, values, "real")
    for reduce in REDUCTIONS:
        expected = one_hop(matrix, values, reduce)
        got = fetch(db, "spmm64('g', 'f', reduce => %s)", reduce)
        np.testing.assert_allclose(got, expected, rtol=1e-14)
        for dtype in DTYPES:
            got = fetch(db, "spmm('g', 'f', reduce => %s, dtype => %s)", reduce, dtype)
            np.testing.assert_allclose(got, expected, rtol=1e-6)


@pytest.mark.parametrize("weight", ["weight", "ignored"])
def test_rows_of_every_length_and_a_hub(db, weight):
    """A piece has 128 entries, so the hub takes three levels of them."""
    rng = random.Random(1)
    size = 17000
    degrees = [size, 128 * 128, *range(12), 127, 128, 129, 255, 256, 257]
    rows = [
        (node, other, rng.randint(1, 4) / 2 if weight == "weight" else 1.0, 0)
        for node, degree in enumerate(degrees)
        for other in rng.sample(range(size), degree)
    ]
    matrix, values = matrix_of(rows), quarters(1, size, 8)
    values[:, 0] = np.arange(size) % 1999 / 4
    db.table("g", COLUMNS.replace("weight", weight), rows)
    store_features(db, "f", range(size), values)
    db.execute("CREATE VIEW h AS SELECT * FROM f WHERE node % 3 = 0 AND node > 400")
    for name, present in [("f", None), ("h", (np.arange(size) % 3 == 0) & (np.arange(size) > 400))]:
        db.execute(f"CREATE VIEW {name}1 AS SELECT node, features[2] AS value FROM {name}")
        got = fetch(db, f"spmv('g', '{name}1')")
        np.testing.assert_array_equal(got, one_hop(matrix, values, "sum", present)[:, 1])
        for reduce in REDUCTIONS:
            expected = one_hop(matrix, values, reduce, present)[:30]
            for call in ["spmm64(%s, %s, 'out', %s)", "spmm(%s, %s, 'out', %s, 1, 'float16')"]:
                got = fetch(db, f"{call} LIMIT 30", "g", name, reduce)
                np.testing.assert_allclose(got, expected, rtol=1e-5)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_against_scipy(db, direction):
    rng = np.random.default_rng(2)
    rows = [(a, b, rng.normal(), i) for a, b, _, i in random_graph(2, nodes=2000, edges=20000)]
    nodes, matrix = nodes_of(rows), matrix_of(rows, direction)
    values = rng.normal(size=(len(nodes), 16))
    db.table("g", COLUMNS, rows)
    db.table("v", "id bigint, value float8", zip(nodes, values[:, 0].tolist()))
    store_features(db, "f", nodes, values)
    expected = matrix @ values
    np.testing.assert_allclose(
        fetch(db, "spmv('g', 'v', %s)", direction), expected[:, 0], atol=1e-11
    )
    np.testing.assert_allclose(fetch(db, "spmm('g', 'f', %s)", direction), expected, atol=2e-4)
    got = fetch(db, "spmm64('g', 'f', %s, hops => 3)", direction)
    np.testing.assert_allclose(got, matrix @ (matrix @ expected), atol=1e-8)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_hops_feed_the_rounded_result_back(db, reduce, dtype):
    rows = random_graph(3)
    nodes, matrix = nodes_of(rows), matrix_of(rows)
    values, present = quarters(3, len(nodes), 8) * 9, np.arange(len(nodes)) % 4 > 0
    db.table("g", COLUMNS, rows)
    store_features(db, "f", [key for key, has in zip(nodes, present) if has], values[present])
    first = rounded(one_hop(matrix, values, reduce, present), dtype)
    got = fetch(db, "spmm('g', 'f', 'out', %s, 2, %s)", reduce, dtype)
    np.testing.assert_allclose(got, one_hop(matrix, first, reduce), rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
def test_storage_rounds_to_nearest_even(db, dtype):
    rng = np.random.default_rng(4)
    anywhere = rng.normal(size=2000) * 2.0 ** rng.integers(-28, 13, 2000)
    ties = [*(1 + np.arange(40) / 2**11), *(np.arange(40) / 2**25), 2**-14 - 2**-25, 65519]
    values = np.array([*anywhere, *ties, INF, -INF, NAN], dtype="float32").astype(float)
    db.table("g", "src int, dst int", [(1, 1)])
    store_features(db, "f", [1], [values], "real")
    got = fetch(db, "spmm('g', 'f', dtype => %s)", dtype)
    np.testing.assert_array_equal(got[0], rounded(values, dtype))


def test_batches_keep_their_shape(db, agrees):
    rows = random_graph(5)
    nodes = nodes_of(rows)
    values = quarters(5, len(nodes), 3, 5)
    db.table("g", COLUMNS, rows)
    store_features(db, "f", nodes, values)
    expected = np.stack([matrix_of(rows) @ values[:, i] for i in range(3)], axis=1)
    np.testing.assert_array_equal(fetch(db, "spmm('g', 'f')"), expected)
    np.testing.assert_array_equal(fetch(db, "spmm64('g', 'f')"), expected)
    agrees("sddmm('g', 'f', 'f')")


@pytest.mark.parametrize("width", [1, 3, 4, 7, 20, 64, 130, 600])
@pytest.mark.parametrize("kinds", [("real", "real"), ("real", "float8")], ids="-".join)
def test_sddmm_against_numpy(db, width, kinds):
    rows = random_graph(width)
    nodes, pairs = nodes_of(rows), matrix_of(rows).tocoo()
    a, b = rounded(np.random.default_rng(width).normal(size=(2, len(nodes), width)), "float32")
    db.table("g", COLUMNS, rows)
    store_features(db, "a", nodes, a, kinds[0])
    store_features(db, "b", nodes, b, kinds[1])
    weights = 3 * (a @ b.T)[pairs.row, pairs.col] - pairs.data
    assert_close(
        db.rows("SELECT * FROM gpugraph.sddmm('g', 'a', 'b', 3, -1)"),
        [(nodes[i], nodes[j], w) for i, j, w in zip(pairs.row, pairs.col, weights.tolist())],
        1e-12,
    )


def test_transpose_times_ones(db):
    db.table("g", "src int, dst int", [(0, 2), (1, 1), (2, 0)])
    db.table("v", "node int, value int", [(0, 1), (1, 1), (2, 1)])
    assert db.rows("SELECT * FROM gpugraph.spmv('g', 'v', 'in')") == [(0, 1), (1, 1), (2, 1)]


def test_infinity_and_nan_stay_where_they_belong(db, agrees):
    weights = [(1, 9, INF), (1, 10, 2), (2, 9, NAN), (3, 11, 0), (4, 11, 1), (4, 10, 1)]
    weights += [
        (5, 12, 1),
        (5, 10, 1),
        (6, 12, 1),
        (7, 10, INF),
        (8, 10, 1),
        (8, 13, -1),
        (11, 9, 1),
    ]
    db.table("g", "src int, dst int, weight float8", weights)
    store_features(
        db, "f", [0, 10, 11, 12, 13], [[NAN] * 4, [3] * 4, [INF] * 4, [NAN] * 4, [1] * 4]
    )
    db.execute("CREATE VIEW v AS SELECT node, features[1] AS value FROM f")
    expected = [6, 0, NAN, INF, NAN, NAN, INF, 2, 0, 0, 0, 0, 0]
    np.testing.assert_array_equal(fetch(db, "spmv('g', 'v')"), expected)
    agrees("sddmm('g', 'f', 'f', 1, 1)")
    for reduce in REDUCTIONS:
        agrees("spmm64('g', 'f', 'out', %s)", reduce)
        exact = fetch(db, "spmm64('g', 'f', 'out', %s)", reduce)
        for dtype in DTYPES:
            got = fetch(db, "spmm('g', 'f', 'out', %s, 1, %s)", reduce, dtype)
            np.testing.assert_array_equal(got, exact)
    db.execute("DELETE FROM g WHERE weight IN ('infinity', 'nan')")
    agrees("spmv('g', 'v')")


@pytest.mark.parametrize(
    "dtype, value", [("float16", 65520), ("bfloat16", 3.4e38), ("float32", 3.5e38)]
)
def test_a_feature_must_fit_the_dtype(db, dtype, value):
    db.table("g", "src int, dst int", [(1, 7)])
    store_features(db, "f", [1, 7], [[INF, 1], [1, -value]])
    with raises("22003", f"{-value:g}", "node 7", dtype):
        db.execute("SELECT gpugraph.spmm('g', 'f', dtype => %s)", [dtype])
    assert fetch(db, "spmm64('g', 'f')")[0, 1] == -value


def test_only_results_that_are_stored_must_fit_the_dtype(db):
    db.table("g", "src int, dst int, weight float8", [(4, 4, 100000)])
    store_features(db, "f", [4], [[2]])
    assert fetch(db, "spmm('g', 'f', dtype => 'float16')") == [[200000]]
    with raises("22003", "200000", "node 4", "float16"):
        db.execute("SELECT gpugraph.spmm('g', 'f', hops => 2, dtype => 'float16')")
    db.execute("UPDATE g SET weight = 1e300")
    with raises("22003", "weight 1e+300", "spmm64"):
        db.execute("SELECT gpugraph.spmm('g', 'f')")


def test_null_weights_matter_only_where_weights_do(db):
    db.table("g", "src int, dst int, weight float8", [(1, 2, None)])
    store_features(db, "f", [2], [[5]])
    db.table("v", "node int, value int", [(2, 5)])
    for call in ["spmv('g', 'v')", "spmm('g', 'f')", "spmm64('g', 'f', 'in', 'mean')"]:
        with raises("22004", "from 1 to 2"):
            db.execute(f"SELECT gpugraph.{call}")
    with raises("22004", "from 1 to 2"):
        db.execute("SELECT gpugraph.sddmm('g', 'f', 'f')")
    assert db.rows("SELECT * FROM gpugraph.spmm('g', 'f', 'out', 'max')") == [(1, [5]), (2, [0])]


def test_a_null_is_no_row_and_a_repeat_is_an_error(db):
    db.table("g", "src int, dst int", [(1, 2), (1, 3)])
    db.table(
        "f",
        "node int, value numeric, features int[]",
        [(2, None, None), (2, 4, "{4}"), (3, None, None), (None, 8, "{8}"), (None, 8, "{8}")],
    )
    assert fetch(db, "spmv('g', 'f')").tolist() == [4, 0, 0]
    assert fetch(db, "spmm('g', 'f', reduce => 'mean')").tolist() == [[4], [0], [0]]
    db.execute("INSERT INTO f VALUES (2, 4, '{4}')")
    for function in ["spmv", "spmm"]:
        with raises("23505", "node 2"):
            db.execute(f"SELECT gpugraph.{function}('g', 'f')")


@pytest.mark.parametrize("rows", [[], [(1, None, None)], [(2, 0, "{}")]], ids=["none", "null", "0"])
def test_empty_vector_and_features(db, agrees, rows):
    db.table("g", "src int, dst int", [(1, 2)])
    db.table("f", "node int, value real, features real[]", rows)
    agrees("spmv('g', 'f')")
    agrees("sddmm('g', 'f', 'f', 1, 2)")
    assert db.rows("SELECT * FROM gpugraph.spmm('g', 'f', hops => 2)") == [(1, []), (2, [])]
    assert db.rows("SELECT * FROM gpugraph.spmm('g', NULL)") == []


@pytest.mark.parametrize(
    "other, sqlstate, words",
    [
        ("{1,2,3}", "2202E", "shape"),
        ("{{1,2}}", "2202E", "1 x 2"),
        ("{{{1,2}}}", "2202E", "3 dimensions"),
        ("{1,NULL}", "22004", "node 2"),
    ],
)
def test_malformed_features(db, other, sqlstate, words):
    db.table("g", "src int, dst int", [(1, 2)])
    db.table("f", "node int, features real[]", [(1, "[5:6]={1,2}"), (2, other)])
    db.execute("CREATE VIEW a AS SELECT * FROM f WHERE node = 1")
    db.execute("CREATE VIEW b AS SELECT * FROM f WHERE node = 2")
    for call in ["spmm('g', 'f')", "sddmm('g', 'a', 'b')"]:
        with raises(sqlstate, words):
            db.execute(f"SELECT gpugraph.{call}")


@pytest.mark.parametrize("name, value", [("reduce", "prod"), ("hops", 0), ("dtype", "int8")])
def test_bad_arguments(db, name, value):
    db.table("g", "src int, dst int, node int, features real[]")
    with raises("22023", name, str(value)):
        db.execute(f"SELECT gpugraph.spmm('g', 'g', {name} => %s)", [value])


@pytest.mark.parametrize("workers", [0, 2])
def test_toasted_features_in_many_chunks(db, workers):
    db.execute(
        f"""SET max_parallel_workers_per_gather = {workers};
            SET min_parallel_table_scan_size = 0;
            SET parallel_setup_cost = 0;
            CREATE TABLE g AS SELECT i AS src, (i + 1) % 150 AS dst FROM generate_series(0, 149) i;
            CREATE TABLE f AS SELECT i AS node, ARRAY(
              SELECT (i + j * (i % 2))::float8 FROM generate_series(1, 5000) j) AS features
            FROM generate_series(0, 149) i"""
    )
    assert db.value(
        "SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE oid = 'f'::regclass"
    )
    assert (
        db.value(
            """SELECT count(*) FROM gpugraph.spmm64('g', 'f') r
           JOIN f ON f.node = (r.node + 1) % 150 AND f.features = r.features"""
        )
        == 150
    )


def test_pgvector_features(db):
    if not db.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("needs the optional peer pgvector")
    db.execute("CREATE EXTENSION vector")
    db.table("g", "src int, dst int", [(1, 2), (1, 3)])
    db.table("f", "id int, features vector(2)", [(1, "[1,1]"), (2, "[1,2]"), (3, "[3,0.5]")])
    call = "SELECT features::vector::text FROM gpugraph.spmm('g', 'f', reduce => 'mean')"
    assert db.rows(call) == [("[2,1.25]",), ("[0,0]",), ("[0,0]",)]
    assert fetch(db, "sddmm('g', 'f', 'f')").tolist() == [3, 3.5]


def test_resident_inputs_keep_their_derived_forms(db):
    rows = random_graph(6)
    nodes = nodes_of(rows)
    values = quarters(6, len(nodes), 8)
    db.table("g", COLUMNS, rows)
    store_features(db, "f", nodes, values)
    db.execute("CREATE VIEW v AS SELECT node, features[1] AS value FROM f")
    db.execute("SELECT gpugraph.track('g'), gpugraph.track('f')")

    def check_all(scale):
        for direction in DIRECTIONS:
            expected = matrix_of(rows, direction) @ values * scale
            np.testing.assert_array_equal(
                fetch(db, "spmv('g', 'v', %s)", direction), expected[:, 0]
            )
            for dtype in DTYPES:
                got = fetch(db, "spmm('g', 'f', %s, dtype => %s)", direction, dtype)
                np.testing.assert_array_equal(got, expected)
            got = fetch(db, "spmm('g', 'f', %s, 'max')", direction)
            np.testing.assert_array_equal(
                got, one_hop(matrix_of(rows, direction), values * scale, "max")
            )
        return db.status("builds")

    assert check_all(1) == check_all(1)
    db.execute("UPDATE f SET features = ARRAY(SELECT 2 * unnest(features))")
    check_all(2)


def test_endless_hops_can_be_cancelled(db):
    db.table("g", "src int, dst int, node int, features real[]", [(1, 1, 1, "{1}")])
    db.execute("SET statement_timeout = 200")
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.execute("SELECT gpugraph.spmm('g', 'g', hops => 2000000000)")
    db.execute("RESET statement_timeout")
    assert fetch(db, "spmm('g', 'g')") == [[1]]


def test_against_pytorch(db):
    torch = pytest.importorskip("torch")
    rows = random_graph(7, nodes=300, edges=4000)
    nodes, matrix = nodes_of(rows), matrix_of(rows)
    values = torch.from_numpy(np.random.default_rng(7).normal(size=(len(nodes), 32)))
    db.table("g", COLUMNS, rows)
    store_features(db, "f", nodes, values.numpy())
    parts = [torch.from_numpy(x) for x in (matrix.indptr, matrix.indices, matrix.data)]
    sparse = torch.sparse_csr_tensor(parts[0].long(), parts[1].long(), parts[2], matrix.shape)
    np.testing.assert_allclose(fetch(db, "spmm64('g', 'f')"), (sparse @ values).numpy(), atol=1e-11)
    for dtype in DTYPES:
        expected = sparse @ values.float().to(getattr(torch, dtype)).double()
        got = fetch(db, "spmm('g', 'f', dtype => %s)", dtype)
        np.testing.assert_allclose(got, expected.numpy(), atol=2e-4)
    expected = torch.sparse.sampled_addmm(sparse, values, values.T, alpha=2, beta=0.5)
    got = fetch(db, "sddmm('g', 'f', 'f', 2, 0.5)")
    np.testing.assert_allclose(got, expected.values().numpy(), atol=1e-11)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_against_pyg_message_passing(db, reduce):
    torch = pytest.importorskip("torch")
    layers = pytest.importorskip("torch_geometric.nn")
    rows = random_graph(8, nodes=300, edges=2000)
    numbers = {key: i for i, key in enumerate(nodes_of(rows))}
    edges = torch.tensor([(numbers[a], numbers[b]) for a, b, _, _ in edges_of(rows)]).T.contiguous()
    values = np.random.default_rng(8).normal(size=(len(numbers), 8))
    db.table("g", "src bigint, dst bigint", [row[:2] for row in rows])
    store_features(db, "f", numbers, values)
    expected = layers.SimpleConv(aggr=reduce)(torch.from_numpy(values), edges)
    got = fetch(db, "spmm64('g', 'f', 'in', %s)", reduce)
    np.testing.assert_allclose(got, expected.numpy(), atol=1e-11)
