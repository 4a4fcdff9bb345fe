import math
import random

import networkx as nx
import numpy as np
import pytest
import scipy.sparse

from harness.checks import raises
from harness.graphs import COLUMNS, each_shape, edges_of, node_list, nodes_of, random_graph

pytestmark = pytest.mark.usefixtures("both_executors")
not_small = pytest.mark.parametrize("both_executors", ["general"], indirect=True)


@each_shape
def test_against_plain_sql(db, agrees, rows):
    db.table("g", COLUMNS, rows)
    db.execute("CREATE VIEW bare AS SELECT src, dst FROM g")
    nodes, others = node_list(rows), node_list(rows, seed=1)
    for graph in ("g", "bare"):
        for whole in ("nodes", "edges", "csr"):
            agrees(f"{whole}('{graph}')")
        agrees(f"subgraph('{graph}', %s)", nodes)
        agrees(f"subgraph_csr('{graph}', %s)", nodes)
        agrees(f"bipartite_subgraph('{graph}', %s, %s)", nodes, others)
    agrees("array_subgraph(%s, %s, %s)", [r[0] for r in rows], [r[1] for r in rows], nodes)


@each_shape
def test_against_networkx(db, rows):
    db.table("g", COLUMNS, rows)
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(nodes_of(rows))
    graph.add_edges_from((a, b, i, {}) for a, b, _, i in edges_of(rows))
    assert db.rows("SELECT * FROM gpugraph.nodes('g')") == [
        (node, i, graph.out_degree(node), graph.in_degree(node)) for i, node in enumerate(graph)
    ]
    nodes = node_list(rows)
    got = db.rows("SELECT src, dst, id FROM gpugraph.subgraph('g', %s)", nodes)
    assert sorted(got) == sorted(graph.subgraph(nodes).edges)


@not_small
def test_csr_is_what_scipy_takes(db):
    rows = random_graph(7, nodes=3000, edges=150000)
    db.table("g", COLUMNS, rows)
    nodes, indptr, indices, weights, _ = db.row("SELECT * FROM gpugraph.csr('g')")
    assert nodes == nodes_of(rows)
    src, dst, weight, _ = zip(*edges_of(rows))
    ends = np.searchsorted(nodes, src), np.searchsorted(nodes, dst)
    expected = scipy.sparse.coo_matrix((weight, ends), shape=(len(nodes),) * 2).tocsr()
    got = scipy.sparse.csr_matrix((weights, indices, indptr), shape=expected.shape)
    assert len(indices) == len(src)
    assert (got != expected).nnz == 0


def test_parallel_edges_are_ordered_by_id_then_weight(db, agrees):
    rng = random.Random(0)
    weights = [None, math.nan, math.inf, -math.inf, 0.0, -1.5, 2.0]
    ids = [None, -(2**63), -1, 0, 2**63 - 1]
    rows = [(rng.randint(1, 2), 3, rng.choice(weights), rng.choice(ids)) for _ in range(200)]
    db.table("g", COLUMNS, rows)
    agrees("edges('g')")
    agrees("subgraph('g', ARRAY[3, 2, 1])")
    agrees("csr('g')")


@pytest.mark.parametrize("hub_edges", [100, 129, 300, 5000, 20000])
def test_a_hub_is_sorted_by_the_list_and_keeps_its_parallel_edges_in_order(db, hub_edges):
    rng = random.Random(hub_edges)
    nodes = list(range(hub_edges // 3))
    rng.shuffle(nodes)
    sources = [0] * hub_edges + rng.choices(nodes, k=20)
    rows = [(src, rng.choice(nodes), 1, number) for number, src in enumerate(sources)]
    db.table("g", COLUMNS, rows)
    idx = {node: number for number, node in enumerate(nodes)}
    repeating = [node for node in nodes for _ in range(rng.randint(1, 2))]
    got = db.rows(f"SELECT src_idx, dst_idx, id FROM gpugraph.subgraph('g', ARRAY{repeating})")
    assert got == sorted((idx[src], idx[dst], number) for src, dst, _, number in rows)


@not_small
def test_a_result_of_many_chunks_equals_the_table(db):
    db.execute(
        """CREATE TABLE g AS
           SELECT hashint8extended(i / 9, 0) AS src, (i % 3 * i % 70000) AS dst,
                  nullif(i % 11, 0)::float8 AS weight, i AS id
           FROM generate_series(1, 400000::int8) i"""
    )
    everything = "ARRAY(SELECT node FROM gpugraph.nodes('g'))"
    for call in ("edges('g')", f"subgraph('g', {everything})"):
        got = f"SELECT src, dst, weight, id FROM gpugraph.{call}"
        assert db.rows(f"({got} EXCEPT ALL TABLE g) UNION ALL (TABLE g EXCEPT ALL {got})") == []
    assert db.value(
        """SELECT (c.indices, c.weights, c.ids) = (e.indices, e.weights, e.ids)
           FROM gpugraph.csr('g') c,
             (SELECT array_agg(dst_idx) indices, array_agg(weight) weights, array_agg(id) ids
              FROM gpugraph.edges('g')) e"""
    )


def test_arrays_must_agree_in_length(db):
    with raises("2202E", '"src" has 2', '"dst" has 1'):
        db.execute("SELECT * FROM gpugraph.array_subgraph(ARRAY[1, 2], ARRAY[1], ARRAY[1])")


def test_against_pyg(db):
    torch = pytest.importorskip("torch")
    utils = pytest.importorskip("torch_geometric.utils")
    rng = random.Random(0)
    rows = [(rng.randrange(200), rng.randrange(200), i) for i in range(3000)]
    db.table("g", "src int, dst int, id int", rows)
    edges, ids = torch.tensor(rows).T[:2], torch.arange(len(rows))
    left, right = rng.sample(range(200), 60), rng.sample(range(200), 40)

    def triples(found):
        return sorted(zip(found[1].tolist(), *found[0].tolist()))

    columns = "SELECT id, src_idx, dst_idx FROM gpugraph"
    assert db.rows(f"{columns}.subgraph('g', %s) ORDER BY 1", left) == triples(
        utils.subgraph(left, edges, ids, relabel_nodes=True, num_nodes=200)
    )
    assert db.rows(f"{columns}.bipartite_subgraph('g', %s, %s) ORDER BY 1", left, right) == triples(
        utils.bipartite_subgraph((left, right), edges, ids, relabel_nodes=True, size=(200, 200))
    )
    keys, inverse = torch.unique(edges[0], return_inverse=True)
    got = db.rows("SELECT idx FROM gpugraph.array_remap(%s, %s, true)", *[edges[0].tolist()] * 2)
    assert [idx for (idx,) in got] == inverse.tolist()
    assert len(keys) == db.value(
        "SELECT count(*) FROM gpugraph.array_count_keys(ARRAY(SELECT src FROM g))"
    )
