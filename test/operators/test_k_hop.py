import random

import networkx as nx
import numpy as np
import pytest

from harness.checks import raises
from harness.graphs import COLUMNS, MOST, each_shape, edges_of, node_list, nodes_of, random_graph

pytestmark = pytest.mark.usefixtures("both_executors")

DIRECTIONS = ["out", "in", "both"]
PAIRS = "src bigint, dst bigint"


def k_hop(db, nodes, hops, direction="out"):
    return db.rows("SELECT * FROM gpugraph.k_hop('g', %s, %s, %s)", nodes, hops, direction)


def by_networkx(rows, nodes, hops, direction="out"):
    starts = {node for node in nodes if node is not None}
    graph = nx.Graph() if direction == "both" else nx.DiGraph()
    graph.add_nodes_from(starts)
    graph.add_edges_from((r[1], r[0]) if direction == "in" else r[:2] for r in edges_of(rows))
    steps = nx.multi_source_dijkstra_path_length(graph, starts, cutoff=hops)
    return sorted(steps.items(), key=lambda row: row[::-1])


@each_shape
def test_against_reference_and_networkx(db, agrees, rows):
    db.table("g", COLUMNS, rows)
    for nodes in (node_list(rows), nodes_of(rows)[:1] + [3]):
        for direction in DIRECTIONS:
            for hops in (0, 1, 2, None):
                agrees("k_hop('g', %s, %s, %s)", nodes, hops, direction)
                assert k_hop(db, nodes, hops, direction) == by_networkx(
                    rows, nodes, hops, direction
                )


def test_no_limit_and_empty_inputs(db):
    db.table("g", PAIRS, [(1, 2), (2, 3)])
    for hops in (None, -1, MOST):
        assert k_hop(db, [1], hops) == [(1, 0), (2, 1), (3, 2)]
    for nodes in ([], [None], None):
        assert k_hop(db, nodes, 2) == []
    assert db.rows("SELECT * FROM gpugraph.k_hop(NULL, ARRAY[1], 1)") == []
    assert db.rows("SELECT * FROM gpugraph.k_hop('g', ARRAY[2], 1)") == [(2, 0), (3, 1)]


def test_weights_are_ignored(db):
    db.table("g", "src int, dst int, weight float8", [(1, 2, None), (2, 3, 0), (3, 4, "NaN")])
    assert k_hop(db, [4], None, "both") == [(4, 0), (3, 1), (2, 2), (1, 3)]


def test_errors(db):
    db.table("g", PAIRS, [(1, 2)])
    with raises("22023", "hops", "-2"):
        k_hop(db, [1], -2)
    with raises("22023", "direction", "up"):
        k_hop(db, [1], 1, "up")
    with raises("2202E", "nodes"):
        k_hop(db, [[1], [2]], 1)


def test_long_path(db):
    db.execute("CREATE TABLE g AS SELECT -i src, -i - 1 dst FROM generate_series(0, 199999) i")
    summary = """SELECT count(*), count(*) FILTER (WHERE hop = -node)
                 FROM gpugraph.k_hop('g', ARRAY[0], %s)"""
    for hops in (511, 512, 513, 1024):
        assert db.row(summary, hops) == (hops + 1, hops + 1)
    assert db.row(summary, None) == (200001, 200001)


def test_hops_of_every_width(db):
    """The isolated nodes make the graph so large that middling hops are sorted."""
    rng = random.Random(0)
    keys = rng.sample(range(150000), 150000)
    widths = [1, 2, 5, 1, 32, 1, 33, 1, 40, 40, 3, 3, 120, 6000, 6000, 10, 1, 1, 700, 2, 1]
    layers = [[keys.pop() for _ in range(width)] for width in widths]
    rows = [(rng.choice(a), node) for a, b in zip(layers, layers[1:]) for node in b]
    rows += rng.sample(rows, 300) + [row[::-1] for row in rng.sample(rows, 300)]
    db.table("g", PAIRS, rows + [(key, None) for key in keys])
    for nodes, direction in [(layers[0], "out"), (layers[-1], "in"), (layers[8], "both")]:
        assert k_hop(db, nodes, None, direction) == by_networkx(rows, nodes, None, direction)


@pytest.mark.parametrize(
    "kind, start, direction", [("directed", 1, "out"), ("undirected", 2, "both")]
)
def test_graphalytics(db, shared_file, kind, start, direction):
    def columns(suffix):
        lines = shared_file(f"data/graphalytics/example-{kind}{suffix}").read_text().splitlines()
        return [tuple(map(int, line.split()[:2])) for line in lines]

    db.table("g", PAIRS, columns(".e"))
    expected = {node: hop for node, hop in columns("-BFS") if hop != MOST}
    assert dict(k_hop(db, [start], None, direction)) == expected


def test_largest_component_of_email_graph(db, shared_file):
    pairs = np.loadtxt(shared_file("data/email-Eu-core.csv"))[:, :2].astype(int).tolist()
    db.table("g", PAIRS, pairs)
    reached = k_hop(db, [0], None, "both")
    assert len(reached) == 986
    assert reached == by_networkx(pairs, [0], None, "both")


def induced(db, nodes):
    return db.rows("SELECT src_idx, dst_idx, id FROM gpugraph.subgraph('g', %s)", nodes)


def numbered_table(db, src, dst):
    db.table("g", f"{PAIRS}, id bigint", zip(src, dst, range(len(src))))


@pytest.mark.parametrize(
    "src, dst, starts, nodes, edges",
    [
        (
            [0, 1, 2, 3, 4, 5],
            [2, 2, 4, 4, 6, 6],
            [6],
            [2, 3, 4, 5, 6],
            [(0, 2, 2), (1, 2, 3), (2, 4, 4), (3, 4, 5)],
        ),
        (
            [1, 2, 4, 5],
            [0, 1, 5, 6],
            [0, 6],
            [0, 1, 2, 4, 5, 6],
            [(1, 0, 0), (2, 1, 1), (3, 4, 2), (4, 5, 3)],
        ),
    ],
)
def test_pyg_k_hop_subgraph_cases(db, src, dst, starts, nodes, edges):
    numbered_table(db, src, dst)
    assert sorted(node for node, _ in k_hop(db, starts, 2, "in")) == nodes
    assert induced(db, nodes) == edges


def test_pyg_directed_case(db):
    numbered_table(db, [0, 1, 2, 3, 4, 4, 5], [2, 2, 4, 4, 2, 6, 6])
    assert k_hop(db, [6], 2, "in") == [(6, 0), (4, 1), (5, 1), (2, 2), (3, 2)]
    followed = "SELECT src, dst, id FROM gpugraph.sample('g', ARRAY[6], ARRAY[-1, -1]) ORDER BY id"
    assert db.rows(followed) == [(2, 4, 2), (3, 4, 3), (4, 6, 5), (5, 6, 6)]


def test_graphlearn_k_hop_subgraph_case(db):
    src, dst = [0, 0, 1, 1, 2, 2, 3], [0, 1, 1, 3, 2, 4, 5]
    numbered_table(db, src, dst)
    nodes = [node for node, _ in k_hop(db, [0, 1, 2, 3], 2)]
    assert nodes == [0, 1, 2, 3, 4, 5]
    assert induced(db, nodes) == list(zip(src, dst, range(7)))


def test_start_comes_before_a_smaller_neighbour(db):
    db.table("g", PAIRS, [(0, 5)])
    assert k_hop(db, [5], 1, "in") == [(5, 0), (0, 1)]


@pytest.mark.parametrize(
    "direction, flow", [("in", "source_to_target"), ("out", "target_to_source")]
)
def test_against_pyg(db, direction, flow):
    torch = pytest.importorskip("torch")
    utils = pytest.importorskip("torch_geometric.utils")
    src, dst, _, _ = zip(*edges_of(random_graph(1, edges=900, keys=range(500))))
    numbered_table(db, src, dst)
    starts = [499, 77, 250]
    for hops in (1, 2, 4):
        subset, _, _, mask = utils.k_hop_subgraph(
            starts, hops, torch.tensor([src, dst]), num_nodes=500, flow=flow
        )
        nodes = sorted(node for node, _ in k_hop(db, starts, hops, direction))
        assert nodes == subset.tolist()
        assert sorted(edge[2] for edge in induced(db, nodes)) == mask.nonzero()[:, 0].tolist()
