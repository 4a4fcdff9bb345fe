"""fastrp, propagate and nearest, against NumPy."""

import itertools
import math

import numpy as np
import pytest

from harness.calls import KEY_OF_NUMBER, SCHEMAS, key_functions
from harness.checks import raises
from harness.graphs import COLUMNS, each_shape, nodes_of, random_graph
from harness.ranking import DIRECTIONS, dense_matrix, plain


def features_of(db, call, *values):
    return dict(db.rows(f"SELECT * FROM gpugraph.{call}", *values))


def store(db, name, vectors, keys=None, kind="real"):
    rows = zip(range(len(vectors)) if keys is None else keys, np.asarray(vectors, float).tolist())
    db.table(name, f"node bigint, features {kind}[]", list(rows))


def unit(rows):
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def means(rows, direction, weighted):
    matrix = dense_matrix(rows, direction, weighted)
    totals = matrix.sum(axis=1, keepdims=True)
    return matrix / np.where(totals > 0, totals, 1)


def random_vectors(db, keys, width):
    """A node's only edge being a self-loop, its first hop is its own vector, scaled."""
    db.table("loops", COLUMNS, plain((key, key) for key in keys))
    return np.sign(list(features_of(db, "fastrp('loops', %s, '{1}')", width).values()))


@each_shape
def test_fastrp_against_numpy(db, rows):
    db.table("g", COLUMNS, rows)
    first = random_vectors(db, nodes_of(rows), 50)
    for direction, weighted in itertools.product(DIRECTIONS, [False, True]):
        got = features_of(db, "fastrp('g', 50, '{0.5,0,-2}', %s, %s)", direction, weighted)
        assert list(got) == nodes_of(rows)
        if got:
            step = means(rows, direction, weighted)
            expected = 0.5 * unit(step @ first) - 2 * unit(step @ step @ step @ first)
            assert np.allclose(list(got.values()), expected, atol=1e-5)


def test_the_random_vectors_are_sparse_and_independent(db):
    vectors = random_vectors(db, range(300), 1024)
    assert np.mean(vectors == 1) == pytest.approx(1 / 6, abs=0.005)
    assert np.mean(vectors == -1) == pytest.approx(1 / 6, abs=0.005)
    assert np.abs(unit(vectors) @ unit(vectors).T - np.eye(300)).max() < 0.2
    seeded = [features_of(db, "fastrp('loops', random_seed => %s)", s) for s in (0, 0, 1, None)]
    assert seeded[0] == seeded[1] != seeded[2] != seeded[3]


def test_an_isolated_node_has_zeros(db):
    """Neo4j GDS 218."""
    db.table("g", COLUMNS, plain([(1, 2), (3, None)]))
    assert features_of(db, "fastrp('g')")[3] == [0] * 128


@pytest.mark.parametrize("key_type", SCHEMAS)
def test_far_off_writes_leave_an_embedding_as_it_was(db, key_type):
    db.execute(key_functions(key_type, KEY_OF_NUMBER[key_type]))
    db.execute(
        """CREATE TABLE g AS SELECT k(i) src, k(i + 2) dst FROM generate_series(100, 140, 2) i;
           SELECT gpugraph.track('g')"""
    )
    query = f"SELECT * FROM {SCHEMAS[key_type]}.fastrp('g', 32)"
    before = dict(db.rows(query))
    assert len({tuple(features) for features in before.values()}) == len(before)
    db.execute("INSERT INTO g VALUES (k(1), k(103)), (k(142), k(5))")
    after = dict(db.rows(query))
    assert [node for node in before if before[node] != after[node]] == list(before)[-3:]


@each_shape
def test_propagate_against_numpy(db, rows):
    db.table("g", COLUMNS, rows)
    nodes = nodes_of(rows)
    given = np.random.default_rng(0).integers(-4, 5, (len(nodes), 3)).astype(float)
    given[1::3] = 0
    kept = [i for i in range(len(nodes)) if i % 3 != 1]
    store(db, "f", [*given[kept], [1, 1, 1]], [*(nodes[i] for i in kept), 987654321])
    for direction, weighted, count in zip(DIRECTIONS * 2, [False, True] * 3, [0, 1, 20, 2, 3, 4]):
        got = features_of(db, "propagate('g', 'f', 0.8, %s, %s, %s)", count, direction, weighted)
        expected = given
        for _ in range(count):
            expected = 0.8 * means(rows, direction, weighted) @ expected + 0.2 * given
        assert list(got) == nodes
        assert np.allclose(np.reshape(list(got.values()), (-1, 3)), expected, atol=1e-5)


def test_propagate_keeps_the_shape_and_leaves_its_input_alone(db):
    db.table("g", COLUMNS, plain([(1, 2)]))
    store(db, "f", [[[4], [0]], [[0], [8]]], [1, 2])
    db.execute("SELECT gpugraph.track('f')")
    for _ in range(2):
        assert features_of(db, "propagate('g', 'f', 0.25, 1)") == {1: [[3], [2]], 2: [[1], [6]]}


def scores_of(queries, candidates, metric):
    """Summed in the order of the elements, as the engine does."""

    def dots(a, b):
        return sum(a[..., k] * b[..., k] for k in range(a.shape[-1]))

    scores = dots(queries[:, None], candidates[None])
    if metric == "dot":
        return scores
    lengths = np.outer(np.sqrt(dots(queries, queries)), np.sqrt(dots(candidates, candidates)))
    return scores / np.where(lengths > 0, lengths, 1)


def best(scores, top, excluded=()):
    return [
        (query, node, float(row[node]))
        for query, row in enumerate(scores)
        for node in [c for c in np.argsort(-row, kind="stable") if (query, c) not in excluded][:top]
    ]


def vectors_of(kind, rng, count, width):
    normal = rng.normal(size=(count, width))
    return {
        "normal": normal,
        "ties": rng.integers(-1, 2, (count, width)) * (rng.random((count, 1)) < 0.8),
        "rising": np.arange(count)[:, None] + np.ones(width),
        "closer than float32 tells": 1 + 1e-9 * normal,
        "of very different lengths": normal * 10.0 ** rng.integers(-60, 60, (count, 1)),
    }[kind].astype(float)


@pytest.mark.parametrize(
    "kind, sql_type, width",
    [
        ("normal", "real", 37),
        ("normal", "float8", 1),
        ("ties", "real", 4),
        ("rising", "real", 8),
        ("closer than float32 tells", "float8", 16),
        ("of very different lengths", "float8", 5),
    ],
)
def test_nearest_is_exact(db, kind, sql_type, width):
    rng = np.random.default_rng(width)
    queries, candidates = (vectors_of(kind, rng, count, width) for count in (131, 1100))
    if sql_type == "real":
        queries, candidates = (x.astype(np.float32).astype(float) for x in (queries, candidates))
    store(db, "q", queries, kind=sql_type)
    store(db, "c", candidates, kind=sql_type)
    for metric, top in ("dot", 10), ("cosine", 10), ("dot", 1), ("cosine", 150):
        got = db.rows("SELECT * FROM gpugraph.nearest('q', 'c', %s, %s)", top, metric)
        assert got == best(scores_of(queries, candidates, metric), top)


def test_nearest_leaves_out_pairs_and_takes_listed_queries(db):
    rng = np.random.default_rng(0)
    queries, candidates = rng.integers(-9, 9, (20, 3)), rng.integers(-9, 9, (300, 3))
    store(db, "q", queries)
    store(db, "c", candidates, kind="float8")
    scores = scores_of(queries, candidates, "dot")
    excluded = {row[:2] for row in best(scores, 40)[::2]} | {(3, c) for c in range(2, 400)}
    db.table("bought", COLUMNS, plain((int(a), int(b)) for a, b in excluded))
    call = "SELECT * FROM gpugraph.nearest('q', 'c', %s, exclude => 'bought', nodes => %s::int8[])"
    for top in 0, 5, None, 10**15:
        expected = best(scores, top, excluded)
        assert db.rows(call, top, None) == expected
        listed = [row for row in expected if row[0] in (3, 17)]
        assert db.rows(call, top, [17, None, 99, 3, 17]) == listed
    assert db.rows(call, 5, []) == []


def test_nearest_takes_queries_in_batches(db):
    store(db, "q", np.arange(17000)[:, None] % 3 - 1)
    store(db, "c", [[-5], [2]])
    got = db.rows("SELECT * FROM gpugraph.nearest('q', 'c', 1)")
    assert got == [(i, *[(0, 5), (0, 0), (1, 2)][i % 3]) for i in range(17000)]


def test_nearest_with_empty_or_bad_features(db):
    store(db, "q", [[1, 2]], [7])
    store(db, "none", [])
    store(db, "hollow", [[], []])
    store(db, "wide", [[1, 2, 3]])
    assert db.rows("SELECT * FROM gpugraph.nearest('q', 'none')") == []
    assert db.rows("SELECT * FROM gpugraph.nearest('none', 'q')") == []
    assert db.rows("SELECT * FROM gpugraph.nearest('hollow', 'hollow', 1)") == [
        (0, 0, 0),
        (1, 0, 0),
    ]
    with raises("2202E", '"queries" has 2', '"candidates" has 3'):
        db.rows("SELECT gpugraph.nearest('q', 'wide')")
    with raises("22023", "dot, cosine"):
        db.rows("SELECT gpugraph.nearest('q', 'q', metric => 'jaccard')")
    for element, sqlstate in (math.nan, "22003"), (math.inf, "22003"), (None, "22004"):
        db.execute("UPDATE q SET features[1] = %s", [element])
        with raises(sqlstate, "node 7"):
            db.rows("SELECT gpugraph.nearest('q', 'q')")


@pytest.mark.parametrize(
    "call, sqlstate, words",
    [
        ("fastrp('g', 0)", "22023", "dimensions"),
        ("fastrp('g', 1000000)", "22023", "dimensions"),
        ("fastrp('g', 4, '{}')", "22023", "hop_weights"),
        ("fastrp('g', 4, '{1,NaN}')", "22023", "element 2"),
        ("fastrp('g', 4, '{1,NULL}')", "22004", "hop_weights"),
        ("fastrp('g', 4, '{{1}}')", "2202E", "hop_weights"),
        ("fastrp('g', weighted => true)", "22023", "from 1 to 2"),
        ("propagate('g', 'f', 1.5)", "22023", "alpha"),
        ("propagate('g', 'f', iterations => -1)", "22023", "iterations"),
        ("propagate('g', 'f', weighted => true)", "22023", "from 1 to 2"),
    ],
)
def test_bad_arguments(db, call, sqlstate, words):
    db.table("g", COLUMNS, [*random_graph(0), (1, 2, -1, 0)])
    store(db, "f", [[1], [2]])
    with raises(sqlstate, words):
        db.rows(f"SELECT gpugraph.{call}")
