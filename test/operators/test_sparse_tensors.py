import itertools
import math
import random
from decimal import Decimal

import numpy as np
import pytest

from harness.checks import assert_close, raises
from harness.graphs import AWKWARD_KEYS, LEAST, MOST

INF, NAN = math.inf, math.nan
INTEGER_TYPES = {"smallint": 2**15 - 1, "integer": 2**31 - 1, "bigint": MOST}
NUMBER_TYPES = [*INTEGER_TYPES, "real", "float8", "numeric"]


def literal(items):
    return "{" + ",".join(map(literal, items)) + "}" if isinstance(items, list) else str(items)


def signature(name, count, value_type):
    types = ["bigint", value_type] * 2
    return f"array_sparse_{name}({', '.join(f'%s::{types[i]}[]' for i in range(count))})"


def call(db, name, *arrays, value_type="float8"):
    sql = f"SELECT * FROM gpugraph.{signature(name, len(arrays), value_type)}"
    return db.rows(sql, *map(literal, arrays))


def random_values(rng, count, width):
    values = rng.integers(-4, 5, (count, width or 1))
    return (values if width else values[:, 0]).tolist()


def summed(coords, vals):
    sums = {}
    for point, value in zip(coords, vals):
        sums[tuple(point)] = sums.get(tuple(point), 0) + np.array(value)
    return sums


def as_rows(sums):
    return [
        ([*point, *position], value)
        for point in sorted(sums)
        for position, value in np.ndenumerate(sums[point])
    ]


def check_with_numpy(db, a_coords, a_vals, b_coords, b_vals, value_type="float8"):
    a, b = summed(a_coords, a_vals), summed(b_coords, b_vals)
    zero = np.zeros_like(a_vals[0])
    expected = {
        "coalesce": (2, a),
        "mask": (3, {point: a.get(point, zero) for point in b}),
        "mul": (4, {point: a[point] * b[point] for point in a if point in b}),
        "add": (4, {point: a.get(point, 0) + b.get(point, 0) for point in a | b}),
    }
    for name, (count, sums) in expected.items():
        arrays = (a_coords, a_vals, b_coords, b_vals)[:count]
        assert call(db, name, *arrays, value_type=value_type) == as_rows(sums), name


@pytest.mark.parametrize("value_type", NUMBER_TYPES)
@pytest.mark.parametrize(
    "shape, width", [((30,), None), ((30, 1), 1), ((30, 2), 3), ((30, 3), None)]
)
def test_against_sql(agrees, value_type, shape, width):
    rng = np.random.default_rng(len(shape))
    arrays = []
    for _ in range(2):
        arrays += [rng.choice([LEAST, -1, 0, MOST], shape).tolist(), random_values(rng, 30, width)]
    for name, count in [("coalesce", 2), ("mask", 3), ("mul", 4), ("add", 4)]:
        agrees(signature(name, count, value_type), *map(literal, arrays[:count]))


@pytest.mark.parametrize("rank", [1, 2, 5, 31, 32])
@pytest.mark.parametrize("width", [None, 2])
def test_any_coordinates(db, rank, width):
    """Axes of 0 to 64 bits, and points that differ on one axis alone."""
    rng = random.Random(rank)
    choices = [AWKWARD_KEYS, [7], [-3, 4], [0, 2**32 - 1], [MOST - 5, MOST], [-(2**61), 2**61]]
    axes = [rng.choice(choices) for _ in range(rank)]
    points = [[rng.choice(axis) for axis in axes]]
    for axis in rng.choices(range(rank), k=150):
        points.append(list(rng.choice(points)))
        points[-1][axis] = rng.choice(axes[axis])
    vals = random_values(np.random.default_rng(rank), 300, width)
    check_with_numpy(
        db, rng.choices(points, k=170), vals[:170], rng.choices(points, k=130), vals[170:], "bigint"
    )


@pytest.mark.parametrize("value_type, width", [("integer", None), ("real", 3)])
def test_long_runs(db, value_type, width):
    rng = np.random.default_rng(1)
    a, b = (40 * rng.random((2, 20000, 2)) ** 12).astype(int).tolist()
    assert a.count([0, 0]) > 64**2
    a_vals, b_vals = random_values(rng, 20000, width), random_values(rng, 20000, width)
    check_with_numpy(db, a, a_vals, b, b_vals, value_type)


def test_arrays_larger_than_the_buffer(db):
    db.execute(
        """CREATE TABLE t AS SELECT i * 7919::int8 % 100003 % 301 AS x,
           hashint8extended(i % 299, 0) AS y, (i % 5)::smallint AS v
           FROM generate_series(1, 300000) i"""
    )
    assert db.row(
        """SELECT count(*) > 50000, count(*) FILTER (WHERE value IS DISTINCT FROM square)
           FROM (SELECT array_agg(ARRAY[x, y]), array_agg(v) FROM t) a (c, v)
           CROSS JOIN gpugraph.array_sparse_mul(c, v, c, v)
           FULL JOIN (SELECT ARRAY[x, y], sum(v) * sum(v) FROM t GROUP BY 1) s (coords, square)
           USING (coords)"""
    ) == (True, 0)


def test_very_wide_values(db):
    assert db.row(
        """SELECT count(*), max(coords[2]), min(value), max(value)
           FROM gpugraph.array_sparse_mul('{4, 4}', array_fill(1.5::float8, '{2, 300000}'),
                                          '{4}', ARRAY[[2]])"""
    ) == (300000, 299999, 6, 6)


@pytest.mark.parametrize("narrow", [[[2], [3], [9]], [2, 3, 9]])
def test_mul_broadcasts(db, narrow):
    a, b = ([1, 2], [[1, 2], [3, 4]]), ([2, 2, 3], narrow)
    assert call(db, "mul", *a, *b) == call(db, "mul", *b, *a) == [([2, 0], 15), ([2, 1], 20)]


def test_empty_and_null_arrays(db):
    empty, full = ([], []), ([[1, 2]], [[5, 6]])
    rows = [([1, 2, 0], 5), ([1, 2, 1], 6)]
    assert call(db, "coalesce", *empty) == call(db, "add", *empty, *empty) == []
    assert call(db, "mul", *empty, *full) == call(db, "mul", *full, *empty) == []
    assert call(db, "add", *empty, *full) == call(db, "add", *full, *empty) == rows
    assert call(db, "mask", *full, []) == []
    assert call(db, "mask", *empty, [[1, 2]], value_type="smallint") == [([1, 2], 0)]
    for name, count in [("coalesce", 2), ("mask", 3), ("mul", 4), ("add", 4)]:
        for null in range(count):
            arrays = [None if i == null else "{1}" for i in range(count)]
            assert db.rows(f"SELECT * FROM gpugraph.{signature(name, count, 'int')}", *arrays) == []


def test_lower_bounds_and_unused_null_bitmap(db):
    assert db.rows(
        """SELECT * FROM gpugraph.array_sparse_coalesce('[-3:-2][5:6]={{1,2},{1,2}}',
                                                        ('[0:2]={NULL,3,4}'::int[])[1:2])"""
    ) == [([1, 2], 7)]
    db.execute("CREATE TABLE t (v) AS VALUES ('{NULL,3}'::int[]); UPDATE t SET v[1] = 2")
    assert db.rows("SELECT s.* FROM t, gpugraph.array_sparse_coalesce('{1,1}', v) s") == [([1], 5)]


@pytest.mark.parametrize(
    "a, b, common",
    [("smallint", "bigint", "bigint"), ("int", "real", "real"), ("int", "numeric", "numeric")],
)
def test_common_type(db, a, b, common):
    assert db.row(
        f"""SELECT value, pg_typeof(value)::text
            FROM gpugraph.array_sparse_mul('{{1}}', '{{2}}'::{a}[], '{{1}}', '{{3}}'::{b}[])"""
    ) == (6, common)


@pytest.mark.parametrize("value_type, most", INTEGER_TYPES.items())
def test_integers_are_exact_or_overflow(db, value_type, most):
    def run(name, *arrays):
        return [value for _, value in call(db, name, *arrays, value_type=value_type)]

    least, half = -most - 1, (most + 1) // 2
    for order in set(itertools.permutations([most, most, least, 1])):
        assert run("coalesce", [1] * 4, list(order)) == [most]
    assert run("coalesce", [1] * 401, [most] * 200 + [-most] * 200 + [least]) == [least]

    twice = ([5, 5], [most, most])
    assert run("add", *twice, [5], [-most]) == [most]
    assert run("mul", *twice, [5, 5], [1, -1]) == [0]
    assert run("mul", *twice, [6], [1]) == []
    assert run("mask", *twice, [6]) == [0]
    assert run("mul", [5, 5], [half, half], [5], [-1]) == [least]
    for name, *arrays in [
        ("coalesce", [4, 5, 5, 6, 6], [0, most, 1, most, most]),
        ("coalesce", [5, 5], [least, -1]),
        ("mask", *twice, [5]),
        ("add", [5], [most], [5], [1]),
        ("mul", [5], [least], [5], [-1]),
        ("mul", [5], [half], [5], [2]),
        ("mul", *twice, [5], [-1]),
        ("mul", [5] * 4, [half] * 4, [5] * 4, [half] * 4),
    ]:
        with raises("22003", "at (5)", f"type {value_type}", "Cast"):
            run(name, *arrays)


def test_overflow_message_survives_long_coordinates(db):
    with raises("22003", f"at ({LEAST}, ", "...) is out of range for type bigint"):
        call(db, "coalesce", [[LEAST] * 32] * 2, [[MOST]] * 2, value_type="bigint")


def test_real_is_rounded_once(db):
    def run(name, *arrays):
        sql = f"SELECT value::float8 FROM gpugraph.{signature(name, len(arrays), 'real')}"
        return db.value(sql, *map(literal, arrays))

    odd = ([1, 1], [2**24, 1])
    assert run("coalesce", [1] * 3, [2**24, 1, 1]) == 2**24 + 2
    assert run("add", *odd, [1], [1]) == 2**24 + 2
    assert run("mul", *odd, [1], [3]) == 3 * 2**24 + 4
    assert run("add", [1, 1], [2.0**127] * 2, [1], [-(2.0**127)]) == 2.0**127
    assert run("coalesce", [1, 1], [2.0**127] * 2) == INF


def test_numeric(db):
    rows = call(db, "coalesce", [1, 1, 2], [0.1, 0.2, INF], value_type="numeric")
    assert rows == [([1], Decimal("0.3")), ([2], Decimal("Infinity"))]
    with raises("22003"):
        call(db, "coalesce", [1], ["1e400"], value_type="numeric")


def test_booleans(db):
    def run(name, *arrays):
        return [value for _, value in call(db, name, *arrays, value_type="boolean")]

    a = [0, 0, 1, 1, 2, 3], [False, True, True, True, False, False]
    b = [0, 1, 2, 3], [True, False, True, False]
    assert run("coalesce", *a) == [True, True, False, False]
    assert run("mul", *a, *b) == [True, False, False, False]
    assert run("add", *a, *b) == [True, True, True, False]
    assert run("mask", *a, [1, 9]) == [True, False]
    many = [1] * 65536, [True] * 65536
    assert run("mul", *many, *many) == [True]


@pytest.mark.parametrize("value_type", ["real", "float8"])
def test_nan_and_infinity(db, value_type):
    def run(name, *arrays):
        return [value for _, value in call(db, name, *arrays, value_type=value_type)]

    a, b = ([1, 2, 2, 3, 4], [INF, INF, -INF, NAN, INF]), ([1, 4, 5], [0, -2, NAN])
    assert_close(run("coalesce", *a), [INF, NAN, NAN, INF])
    assert_close(run("mul", *a, *b), [NAN, -INF])
    assert_close(run("add", *a, *b), [INF, NAN, NAN, INF, NAN])
    assert_close(run("mask", *a, [0, 4]), [0, INF])


@pytest.mark.parametrize(
    "sqlstate, words, name, arrays",
    [
        ("2202E", '"coords" has 2 entries, but "vals" has 1', "coalesce", ([1, 2], [1])),
        ("2202E", '"coords" has 1 entries, but "vals" has 0', "coalesce", ([[1, 2]], [])),
        ("2202E", '"b_coords" has 0 entries', "add", ([1], [1], [], [1])),
        ("2202E", '"coords" must have 1 or 2 dimensions, not 3', "coalesce", ([[[1]]], [1])),
        ("2202E", '"vals" must have 1 or 2 dimensions, not 3', "coalesce", ([1], [[[1]]])),
        ("2202E", 'but "b_coords" has 2', "mul", ([1], [1], [[1, 2]], [1])),
        ("2202E", 'but "mask_coords" has 1', "mask", ([[1, 2]], [[1]], [1, 2])),
        ("2202E", "vectors of width 3", "mul", ([1], [[1, 2]], [1], [[1, 2, 3]])),
        ("2202E", "vectors of width 1", "add", ([1], [[1, 2]], [1], [[1]])),
        ("2202E", '"a_vals" has scalars', "add", ([1], [1], [1], [[1]])),
        ("54000", "33 coordinates an entry, but the limit is 32", "coalesce", ([[0] * 33], [1])),
        ("54000", '"mask_coords" has 33', "mask", ([], [], [[0] * 33])),
        ("22004", '[10] of argument "vals"', "coalesce", ([1] * 10, [1] * 9 + ["NULL"])),
        ("22004", '[2][1] of argument "mask_coords"', "mask", ([], [], [[1, 2], ["NULL", 3]])),
        ("22004", '[0][7] of argument "b_vals"', "mul", ([], [], [1], "[0:0][6:7]={{1,NULL}}")),
    ],
)
def test_bad_arrays(db, sqlstate, words, name, arrays):
    with raises(sqlstate, words):
        call(db, name, *arrays)


@pytest.mark.parametrize("value_type", ["text", "interval", "oid", "positive"])
@pytest.mark.parametrize("items", [[], [1]])
def test_other_value_types(db, value_type, items):
    db.execute("CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    with raises("42804", '"vals"', f"type {value_type}", "Cast"):
        call(db, "coalesce", items, items, value_type=value_type)


def test_pytorch_mask_cases(db):
    coords = [[i, j] for i in range(5) for j in range(4)]
    mask = [[1, 2], [3, 1], [0, 2], [4, 3]]
    assert call(db, "mask", coords, list(range(1, 21)), mask) == list(
        zip(sorted(mask), [3, 7, 14, 20])
    )
    seconds = [3, 2, 3, 2, 7, 7, 9, 9, 2, 4, 1, 3, 5, 1, 1, 6, 7, 2, 7, 1]
    vals = [[i + 1, second] for i, second in enumerate(seconds)]
    expected = {(1, 2): [7, 9], (3, 1): [14, 1], (0, 2): [3, 3], (4, 3): [20, 1]}
    assert call(db, "mask", coords, vals, mask) == as_rows(expected)


def test_pytorch_mul_cases(db):
    assert call(db, "mul", [[0, 1]], [1], [[0, 1]], [1]) == [([0, 1], 1)]
    for far in (1, 65535, MOST):
        coords = [[far, far], [0, 0]]
        assert call(db, "mul", coords, [2, 3], coords, [5, 7]) == [([0, 0], 21), ([far, far], 10)]


@pytest.mark.parametrize("oracle", ["numpy", "torch"])
@pytest.mark.parametrize("shape", [(5, 6), (10, 10, 10), (50, 30, 20), (5,) * 6])
def test_against_dense_arithmetic(db, oracle, shape):
    torch = pytest.importorskip("torch") if oracle == "torch" else None
    rng = np.random.default_rng(len(shape))

    for counts, dense in itertools.product([(9, 12), (0, 12), (9, 0), (0, 0)], [(), (2,), (6,)]):
        points = rng.integers(0, shape, (10, len(shape)))
        operands = [(points[rng.integers(0, 10, n)], rng.normal(size=(n, *dense))) for n in counts]
        if torch:
            a, b = (
                torch.sparse_coo_tensor(
                    torch.tensor(c.T), torch.tensor(v), shape + dense, check_invariants=True
                )
                for c, v in operands
            )
            expected = {"mul": (a * b).to_dense().numpy(), "add": (a + b).to_dense().numpy()}
        else:
            a, b = np.zeros((2, *shape, *dense))
            for tensor, (coords, vals) in zip((a, b), operands):
                np.add.at(tensor, tuple(coords.T), vals)
            expected = {"mul": a * b, "add": a + b}

        for name, wanted in expected.items():
            got = np.zeros(shape + dense)
            for point, value in call(db, name, *(x.tolist() for pair in operands for x in pair)):
                got[tuple(point)] = value
            np.testing.assert_allclose(got, wanted, atol=1e-12)
