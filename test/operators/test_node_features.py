"""triangles and components."""

import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from harness.checks import assert_close
from harness.graphs import COLUMNS, each_shape, random_graph
from harness.links import PAIRS, load_graphalytics, read_pairs, simple_graph

TRIANGLES = "SELECT * FROM gpugraph.triangles('g')"
COMPONENTS = "SELECT * FROM gpugraph.components('g')"


def check_against_networkx(db, rows):
    graph = simple_graph(rows)
    triangles, clustering = nx.triangles(graph), nx.clustering(graph)
    expected = [(node, triangles[node], clustering[node]) for node in sorted(graph)]
    assert_close(db.rows(TRIANGLES), expected, 1e-14)
    parts = [sorted(part) for part in nx.connected_components(graph)]
    assert db.rows(COMPONENTS) == sorted((node, part[0]) for part in parts for node in part)


@each_shape
def test_shapes(db, agrees, rows):
    db.table("g", COLUMNS, rows)
    agrees("triangles('g')")
    agrees("components('g')")
    check_against_networkx(db, rows)


@pytest.mark.parametrize("nodes, edges", [(3000, 1500), (3000, 3500), (1500, 12000), (90, 6000)])
def test_random_graphs(db, nodes, edges):
    rows = random_graph(edges, nodes, edges)
    db.table("g", COLUMNS, rows)
    check_against_networkx(db, rows)


@pytest.mark.parametrize("function", ["triangles", "components"])
def test_null_graph(db, function):
    assert db.rows(f"SELECT * FROM gpugraph.{function}(NULL)") == []


def test_weights_are_ignored(db):
    db.table("g", f"{PAIRS}, weight float8", [(1, 2, None), (3, 2, 0), (1, 3, float("nan"))])
    assert db.rows(TRIANGLES) == [(1, 1, 1), (2, 1, 1), (3, 1, 1)]
    assert db.rows(COMPONENTS) == [(1, 1), (2, 1), (3, 1)]


def test_triangles_with_lists_of_several_chunks(db):
    size = 900
    upper = np.triu(np.random.default_rng(0).random((size, size)) < 0.7, 1)
    db.table("g", PAIRS, np.argwhere(upper).tolist())
    matrix = (upper | upper.T).astype(np.float32)
    expected = ((matrix @ matrix) * matrix).sum(axis=1, dtype=np.float64) / 2
    assert [row[1] for row in db.rows(TRIANGLES)] == expected.tolist()


def test_triangles_of_a_clique_that_takes_several_launches(db, device):
    size = 3300 if device == "cuda" else 1100
    db.execute(
        f"""CREATE TABLE g AS SELECT src, dst
            FROM generate_series(1, {size}) src, generate_series(1, src - 1) dst"""
    )
    each = (size - 1) * (size - 2) // 2
    assert db.rows(TRIANGLES) == [(node, each, 1) for node in range(1, size + 1)]


def test_triangles_that_share_two_hubs(db):
    pages = 100000
    db.execute(
        f"""CREATE TABLE g (src, dst) AS VALUES (-1, 0) UNION ALL
            SELECT hub, page FROM generate_series(-1, 0) hub, generate_series(1, {pages}) page"""
    )
    call = "SELECT triangles, clustering, count(*) FROM gpugraph.triangles('g') GROUP BY 1, 2"
    assert_close(sorted(db.rows(call)), [(1, 1, pages), (pages, 2 / (pages + 1), 2)], 1e-14)


@pytest.mark.parametrize("key", ["{}", "-{}", "hashint8extended({}, 0)", "{0} % 2 * 1000000 + {0}"])
def test_components_of_long_paths(db, key):
    db.execute(
        f"""CREATE TABLE path AS SELECT i / 100000 AS part, {key.format("i")} AS src,
              CASE WHEN (i + 1) % 100000 > 0 THEN {key.format("(i + 1)")} END AS dst
            FROM generate_series(0, 199999::int8) i"""
    )
    assert db.rows(
        "SELECT component, count(*) FROM gpugraph.components('path') GROUP BY 1 ORDER BY 1"
    ) == db.rows("SELECT min(src), count(*) FROM path GROUP BY part ORDER BY 1")


@pytest.mark.parametrize("hub", [0, 25000, 50001])
@pytest.mark.parametrize("columns", ["src, dst", "dst, src"])
def test_components_of_a_star(db, hub, columns):
    db.execute(f"CREATE TABLE g ({columns}) AS SELECT {hub}, generate_series(1, 50000)")
    call = "SELECT DISTINCT component FROM gpugraph.components('g')"
    assert db.rows(call) == [(min(hub, 1),)]


@pytest.mark.parametrize("has_inward_edges", [False, True])
def test_components_joined_by_neither_a_first_nor_a_last_edge(db, has_inward_edges):
    size, rng = 20000, random.Random(0)
    rows = [(node, node + side * size) for node in range(size, 2 * size) for side in (-1, 1)]
    rows += [(size + rng.randrange(size), size + rng.randrange(size)) for _ in range(size * 3 // 5)]
    db.table("g", PAIRS, rows)
    if has_inward_edges:
        db.execute("SELECT gpugraph.track('g')")
        db.execute("SELECT gpugraph.sample('g', ARRAY[0], ARRAY[1], 'in')")
    matrix = coo_matrix((np.ones(len(rows)), tuple(zip(*rows))), (3 * size, 3 * size))
    labels = connected_components(matrix, directed=False)[1]
    smallest = np.unique(labels, return_index=True)[1]
    assert db.rows(COMPONENTS) == list(enumerate(smallest[labels].tolist()))


@pytest.mark.parametrize("name", ["example-directed", "example-undirected"])
def test_graphalytics_components(db, shared_file, name):
    load_graphalytics(db, shared_file, name)
    assert db.rows(COMPONENTS) == read_pairs(shared_file(f"data/graphalytics/{name}-WCC"))


def test_graphalytics_clustering(db, shared_file):
    load_graphalytics(db, shared_file, "example-undirected")
    lines = shared_file("data/graphalytics/example-undirected-LCC").read_text().splitlines()
    expected = [(int(node), float(value)) for node, value in map(str.split, lines)]
    assert_close(db.rows("SELECT node, clustering FROM gpugraph.triangles('g')"), expected, 1e-6)


def test_email_eu_core(db, shared_file):
    db.table("g", PAIRS, read_pairs(shared_file("data/email-Eu-core.csv")))
    _, triangles, clustering = zip(*db.rows(TRIANGLES))
    assert len(triangles) == 1005
    assert sum(triangles) == 3 * 105461
    assert round(np.mean(clustering), 4) == 0.3994
    assert max(Counter(component for _, component in db.rows(COMPONENTS)).values()) == 986


def test_cora(db, shared_file):
    db.table("g", PAIRS, read_pairs(shared_file("data/cora.cites")))
    assert sum(row[1] for row in db.rows(TRIANGLES)) == 3 * 1630
    sizes = Counter(component for _, component in db.rows(COMPONENTS))
    assert (sizes.total(), len(sizes), max(sizes.values())) == (2708, 78, 2485)
