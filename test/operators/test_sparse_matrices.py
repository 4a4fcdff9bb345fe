import math
import random

import numpy as np
import pytest
from scipy import sparse

from harness.checks import assert_close, raises
from harness.cluster import Cluster
from harness.graphs import COLUMNS, each_shape, nodes_of, random_graph, random_keys

WEIGHTED = "src bigint, dst bigint, weight float8"
ELEMENTWISE = ["sparse_mul", "sparse_mask", "sparse_add"]
INF, NAN = math.inf, math.nan


def call(db, function):
    return db.rows(f"SELECT * FROM gpugraph.{function}")


def overlapping(rows, seed):
    """A graph with some of these pairs, some of these nodes, and nodes of its own."""
    rng = random.Random(seed)
    keys = nodes_of(rows)[::2] + random_keys(rng, 10)
    return rng.sample(rows, len(rows) // 2) + random_graph(seed, edges=100, keys=keys)


@each_shape
def test_elementwise_against_sql(db, agrees, rows):
    db.table("a", COLUMNS, rows)
    db.table("b", COLUMNS, overlapping(rows, 1))
    db.execute("CREATE VIEW ones AS SELECT DISTINCT src, dst FROM b")
    agrees("sparse_coalesce('a')")
    agrees("sparse_coalesce('ones')")
    for function in ELEMENTWISE:
        for a, b in [("a", "b"), ("b", "a"), ("a", "a"), ("a", "ones"), ("ones", "ones")]:
            agrees(f"{function}('{a}', '{b}')")


@each_shape
def test_spgemm_against_sql(db, agrees, rows):
    db.table("a", COLUMNS, rows)
    db.table("b", COLUMNS, overlapping(rows, 2))
    db.execute(
        """CREATE TABLE m AS SELECT src, dst FROM reference.spgemm('a', 'b') WHERE dst % 3 <> 1
           UNION ALL SELECT dst, src FROM b UNION ALL SELECT src, dst FROM a"""
    )
    for a, b in [("a", "b"), ("b", "a"), ("a", "a"), ("m", "m")]:
        for mask in ["NULL", "'m'", "'a'"]:
            agrees(f"spgemm('{a}', '{b}', {mask})")


class Matrices:
    """Tables with SciPy twins, over shared random keys. Weights are positive whole numbers."""

    def __init__(self, db, size):
        self.db, self.size = db, size
        self.rng = np.random.default_rng(size)
        self.keys = np.sort(np.array(random_keys(random.Random(size), size), dtype=np.int64))

    def skewed(self, count):
        return self.rng.permutation(self.size)[
            (self.size * self.rng.random(count) ** 4).astype(int)
        ]

    def create(self, name, rows, columns):
        weights = self.rng.integers(1, 9, len(rows))
        arrays = [self.keys[rows], self.keys[columns], weights]
        self.db.execute(
            f"""CREATE TABLE {name} AS SELECT *
                FROM unnest(%s::int8[], %s::int8[], %s::float8[]) t (src, dst, weight)""",
            ["{" + ",".join(map(str, array.tolist())) + "}" for array in arrays],
        )
        return sparse.csr_matrix((weights, (rows, columns)), (self.size, self.size))

    def check(self, function, expected):
        expected = sparse.csr_matrix(expected)
        expected.sum_duplicates()
        expected = expected.tocoo()
        columns = ", ".join(
            f"string_agg(int8send({name}::int8), '')" for name in ("src", "dst", "weight")
        )
        got = self.db.execute(f"SELECT {columns} FROM gpugraph.{function}", binary=True).fetchone()
        assert expected.nnz > 0
        for data, wanted in zip(
            got, (self.keys[expected.row], self.keys[expected.col], expected.data)
        ):
            np.testing.assert_array_equal(np.frombuffer(data, ">i8"), wanted)


def test_elementwise_against_scipy(db):
    both = Matrices(db, 5000)
    rows, columns = both.skewed(90000), both.skewed(90000)
    a = both.create("a", rows[:60000], columns[:60000])
    b = both.create("b", rows[50000:], columns[50000:])
    both.check("sparse_coalesce('a')", a)
    both.check("sparse_mul('a', 'b')", a.multiply(b))
    both.check("sparse_add('a', 'b')", a + b)
    masked = a.multiply(b > 0) + (b > 0)
    masked.data -= 1
    both.check("sparse_mask('a', 'b')", masked)


def test_runs_of_every_length(db, agrees):
    db.execute(
        """CREATE TABLE a AS SELECT n % 9 AS src, n AS dst, i / 4.0 AS weight
           FROM (SELECT generate_series(1, 70) UNION VALUES (4499)) x (n), generate_series(1, n) i;
           CREATE VIEW counted AS SELECT src, dst FROM a"""
    )
    for name in ("a", "counted"):
        agrees(f"sparse_coalesce('{name}')")
        agrees(f"spgemm('a', '{name}', 'a')")


def test_spgemm_over_several_tiles(db):
    both = Matrices(db, 700)
    rows, columns = both.skewed(60000), both.skewed(60000)
    a = both.create("a", rows[:30000], columns[:30000])
    b = both.create("b", columns[30000:], rows[30000:])
    mask = both.create("m", *both.rng.integers(0, 700, (2, 200000)))
    assert a.getnnz(0) @ b.getnnz(1) > 3 * 2**18
    both.check("spgemm('a', 'b')", a @ b)
    both.check("spgemm('a', 'b', 'm')", (a @ b).multiply(mask > 0))


@pytest.mark.parametrize("inner, columns", [(2200, 250), (512, 512)])
def test_spgemm_with_hub_rows(db, inner, columns):
    """A row is longer than two tiles, or ends exactly where a tile does."""
    both = Matrices(db, inner)
    a = both.create("a", np.repeat([3, 4, 9], inner), np.tile(np.arange(inner), 3))
    b = both.create("b", *np.divmod(np.arange(inner * columns), columns))
    both.check("spgemm('a', 'b')", a @ b)
    both.check("spgemm('a', 'b', 'a')", a @ b)


def test_products_need_not_fit_in_memory(device):
    with Cluster({"gpugraph.memory_limit": "32MB"}) as cluster, cluster.session(device) as db:
        db.execute(
            """CREATE TABLE full_square AS SELECT src, dst
               FROM generate_series(1, 220) src, generate_series(1, 220) dst;
               CREATE TABLE star AS SELECT src, dst FROM generate_series(1, 50000) i,
               LATERAL (VALUES (0, i), (i, 0)) x (src, dst);
               CREATE TABLE m (src, dst) AS VALUES (0, 0), (0, 1), (7, 8)"""
        )
        assert db.row(
            """SELECT count(*), min(weight), max(weight)
               FROM gpugraph.spgemm('full_square', 'full_square')"""
        ) == (220**2, 220, 220)
        assert call(db, "spgemm('star', 'star', 'm')") == [(0, 0, 50000), (7, 8, 1)]
        with raises("53200", "gpugraph.memory_limit"):
            call(db, "spgemm('star', 'star')")


def test_public_graph(db, shared_file):
    edges = np.loadtxt(shared_file("data/email-Eu-core.csv"), usecols=(0, 1), dtype=int).tolist()
    db.table("g", "src int, dst int", {(min(e), max(e)) for e in edges if e[0] != e[1]})
    assert db.value("SELECT sum(weight) FROM gpugraph.spgemm('g', 'g', mask => 'g')") == 105461


def test_stored_zeros_stay(db):
    db.table("a", WEIGHTED, [(1, 1, 2), (1, 1, -2), (2, 3, 1), (2, 4, 1)])
    db.table("b", WEIGHTED, [(1, 1, 5), (2, 3, -1), (3, 7, 1), (4, 7, -1)])
    db.table("m", "src int, dst int", [(1, 1), (2, 7), (2, 3)])
    assert call(db, "sparse_coalesce('a')")[0] == (1, 1, 0)
    assert call(db, "sparse_mul('a', 'b')") == [(1, 1, 0), (2, 3, -1)]
    assert (2, 3, 0) in call(db, "sparse_add('a', 'b')")
    assert call(db, "spgemm('a', 'b')") == [(1, 1, 0), (2, 7, 0)]
    assert call(db, "spgemm('a', 'b', 'm')") == [(1, 1, 0), (2, 7, 0)]


def test_nan_and_infinity(db):
    db.table("a", WEIGHTED, [(1, 1, INF), (1, 2, NAN), (2, 2, INF), (2, 2, -INF), (3, 3, INF)])
    db.table("b", WEIGHTED, [(1, 1, 2), (3, 3, 0), (4, 4, NAN)])
    assert_close(call(db, "sparse_mul('a', 'b')"), [(1, 1, INF), (3, 3, NAN)])
    assert_close(call(db, "sparse_mask('a', 'b')"), [(1, 1, INF), (3, 3, INF), (4, 4, 0)])
    assert_close(
        call(db, "sparse_add('a', 'b')"),
        [(1, 1, INF), (1, 2, NAN), (2, 2, NAN), (3, 3, INF), (4, 4, NAN)],
    )
    for mask in ("NULL", "'a'"):
        assert_close(call(db, f"spgemm('a', 'b', {mask})"), [(1, 1, INF), (3, 3, NAN)])


def test_null_weights_count_only_in_operands(db):
    db.table("a", WEIGHTED, [(1, 1, 3), (2, None, None)])
    db.table("n", WEIGHTED, [(1, 1, NAN), (1, 1, 0), (5, 6, None)])
    assert call(db, "sparse_mask('a', 'n')") == [(1, 1, 3), (5, 6, 0)]
    assert call(db, "spgemm('a', 'a', 'n')") == [(1, 1, 9)]
    for function in [
        "sparse_coalesce('n')",
        "sparse_mul('a', 'n')",
        "sparse_add('n', 'a')",
        "sparse_mask('n', 'a')",
        "spgemm('a', 'n')",
        "spgemm('n', 'a', 'a')",
        "spgemm('a', 'n', 'a')",
    ]:
        with raises("22004", "from 5 to 6"):
            call(db, function)


@pytest.mark.parametrize("function", [*ELEMENTWISE, "spgemm"])
def test_null_relation_gives_no_rows(db, function):
    db.table("a", WEIGHTED, [(1, 1, 3)])
    assert call(db, f"{function}('a', NULL)") == call(db, f"{function}(NULL, 'a')") == []


def test_resident_forms_are_not_changed_by_use(db, agrees):
    rows = random_graph(4)
    db.table("a", COLUMNS, rows)
    db.table("b", COLUMNS, overlapping(rows, 5))
    db.execute("SELECT gpugraph.track('a'), gpugraph.track('b')")
    for _ in range(2):
        for function in [*ELEMENTWISE, "spgemm"]:
            agrees(f"{function}('a', 'b')")
        agrees("spgemm('a', 'b', 'b')")


def test_pytorch_mask_case(db):
    db.table("a", WEIGHTED, [(i // 4, i % 4, i + 1) for i in range(20)])
    db.table("m", WEIGHTED, [(1, 2, 1), (3, 1, 2), (0, 2, 3), (4, 3, 4)])
    assert call(db, "sparse_mask('a', 'm')") == [(0, 2, 3), (1, 2, 7), (3, 1, 14), (4, 3, 20)]


def test_a_product_is_a_valid_operand(db):
    db.table("x", "src int, dst int", [(1, 0), (1, 1), (2, 0), (3, 1)])
    db.execute(
        """CREATE VIEW xt AS SELECT dst AS src, src AS dst FROM x;
           CREATE VIEW g AS SELECT * FROM gpugraph.spgemm('xt', 'x')"""
    )
    assert db.rows("TABLE g") == [(0, 0, 2), (0, 1, 1), (1, 0, 1), (1, 1, 2)]
    assert call(db, "sparse_mul('g', 'g')") == [(0, 0, 4), (0, 1, 1), (1, 0, 1), (1, 1, 4)]


def test_one_edge_with_itself(db):
    db.table("a", "src int, dst int", [(0, 1)])
    assert call(db, "sparse_mul('a', 'a')") == [(0, 1, 1)]


def test_unordered_entries_of_a_large_shape(db):
    db.table("a", WEIGHTED, [(1, 1, 2), (0, 0, 3), (65535, None, None)])
    db.table("b", WEIGHTED, [(1, 1, 5), (0, 0, 7), (None, 65535, None)])
    assert call(db, "sparse_mul('a', 'b')") == [(0, 0, 21), (1, 1, 10)]


def test_against_pytorch(db):
    torch = pytest.importorskip("torch")
    both = Matrices(db, 300)

    def operand(name):
        entries = both.create(name, *both.rng.integers(0, 300, (2, 5000))).tocoo()
        indices = torch.tensor(np.stack([entries.row, entries.col]), dtype=torch.int64)
        values = torch.tensor(entries.data, dtype=torch.float64)
        return torch.sparse_coo_tensor(
            indices, values, (300, 300), check_invariants=True
        ).coalesce()

    a, b = operand("a"), operand("b")
    for function, tensor in [
        ("sparse_add", a + b),
        ("sparse_mask", a.to_dense().sparse_mask(b)),
        ("sparse_mul", (a * b).to_dense().to_sparse()),
        ("spgemm", torch.sparse.mm(a, b.to_dense()).to_sparse()),
    ]:
        tensor = tensor.coalesce()
        rows, columns = tensor.indices().numpy()
        expected = sparse.coo_matrix((tensor.values().numpy(), (rows, columns)), (300, 300))
        both.check(f"{function}('a', 'b')", expected)
