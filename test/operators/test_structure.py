"""strong_components, topological_order, core_numbers, betweenness and node_features."""

import random
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

from harness.checks import assert_close, raises
from harness.graphs import COLUMNS, each_shape, node_list, random_graph
from harness.links import PAIRS, simple_graph
from harness.structure import PUBLIC_GRAPHS, diamonds, digraph, load_public, named_by_smallest


def call(db, function, arguments="", *parameters):
    return db.rows(f"SELECT * FROM gpugraph.{function}('g'{arguments})", *parameters)


def topological_levels(graph):
    parts = nx.condensation(graph)
    levels = {}
    for part in nx.topological_sort(parts):
        members = parts.nodes[part]["members"]
        for node in members:
            before = [None if n in members else levels[n] for n in graph.pred[node]]
            levels[node] = None if None in before else max(before, default=-1) + 1
    return sorted(levels.items(), key=lambda row: (row[1] is None, row[1] or 0, row[0]))


def check_against_networkx(db, rows):
    graph = digraph(rows)
    strong = named_by_smallest(nx.strongly_connected_components(graph))
    assert call(db, "strong_components") == strong
    assert call(db, "topological_order") == topological_levels(graph)
    assert call(db, "core_numbers") == sorted(nx.core_number(simple_graph(rows)).items())


@each_shape
def test_shapes(db, rows):
    db.table("g", COLUMNS, rows)
    check_against_networkx(db, rows)


@pytest.mark.parametrize("nodes, edges", [(3000, 2500), (3000, 5000), (1500, 30000), (150, 9000)])
def test_random_graphs(db, nodes, edges):
    rows = random_graph(edges, nodes, edges)
    db.table("g", COLUMNS, rows)
    check_against_networkx(db, rows)


@pytest.mark.parametrize("back_edges", [0, 30, 1500])
def test_graphs_that_nearly_have_an_order(db, back_edges):
    """Short edges backwards make many strong components, with long paths among them."""
    rng = random.Random(back_edges)
    keys = rng.sample(range(10**6), 4100)
    steps = [(a, a + rng.choice([1, 1, 2, 3, 90])) for a in rng.choices(range(4000), k=12000)]
    steps += [(a + rng.randrange(5), a) for a in rng.choices(range(1000, 4000), k=back_edges)]
    rows = [(keys[a], keys[b]) for a, b in steps]
    db.table("g", PAIRS, rows)
    check_against_networkx(db, rows)


@pytest.mark.parametrize("name", PUBLIC_GRAPHS)
def test_public_graphs(db, shared_file, name):
    check_against_networkx(db, load_public(db, shared_file, name))


def test_cores_of_a_graph_stored_both_ways(db):
    links = [(1, 2), (2, 3), (3, 1), (3, 4)]
    db.table("g", PAIRS, links + [(b, a) for a, b in links])
    assert call(db, "core_numbers") == [(1, 2), (2, 2), (3, 2), (4, 1)]


def betweenness(rows, direction, sources=None):
    graph = digraph(rows)
    graph = {"out": graph, "in": graph.reverse(), "both": graph.to_undirected()}[direction]
    if sources is None:
        return sorted(nx.betweenness_centrality(graph, normalized=False).items())
    sources = set(sources) & set(graph)
    return sorted(nx.betweenness_centrality_subset(graph, sources, list(graph)).items())


@each_shape
def test_betweenness_of_shapes(db, rows):
    db.table("g", COLUMNS, rows)
    listed = node_list(rows)
    for direction in "out", "in", "both":
        assert_close(call(db, "betweenness", ", %s", direction), betweenness(rows, direction))
        got = call(db, "betweenness", ", %s, %s::int8[]", direction, listed)
        assert_close(got, betweenness(rows, direction, listed))


def test_betweenness_in_several_batches_and_components(db):
    rows = random_graph(1, 500, 220) + random_graph(2, 150, 400)
    rows += [(0, leaf) for leaf in range(1, 1100)] + [(-5, 0), (-6, -5)]
    db.table("g", PAIRS, [row[:2] for row in rows])
    assert_close(call(db, "betweenness"), betweenness(rows, "out"))


@pytest.mark.parametrize("direction", ["out", "in", "both"])
def test_betweenness_from_one_source_with_wide_levels(db, device, direction):
    nodes, edges = (30000, 600000) if device == "cuda" else (3000, 20000)
    ends = (np.random.default_rng(0).random((edges, 2)) ** 3 * nodes).astype(int).tolist()
    db.table("g", PAIRS, ends)
    got = call(db, "betweenness", ", %s, ARRAY[700]", direction)
    assert_close(got, betweenness(ends, direction, [700]))


@pytest.mark.parametrize("name", PUBLIC_GRAPHS)
def test_betweenness_beside_igraph(db, shared_file, name):
    igraph = pytest.importorskip("igraph")
    graph = igraph.Graph.TupleList(load_public(db, shared_file, name), directed=True).simplify()
    for direction, peer in ("out", graph), ("both", graph.as_undirected()):
        expected = sorted(zip(graph.vs["name"], peer.betweenness()))
        assert_close(call(db, "betweenness", ", %s", direction), expected)


def test_seventy_diamonds(db):
    db.table("g", PAIRS, diamonds(70))
    assert call(db, "betweenness")[105:107] == [(105, 11025), (106, 5459)]


def test_more_paths_than_a_float8_can_count(db):
    """Beside the diamonds runs a lone path of the same length, which carries almost nothing."""
    count = 1200
    end = 3 * count
    lone = [0, *range(-1, -2 * count, -1), end]
    db.table("g", PAIRS, diamonds(count) + list(zip(lone, lone[1:])) + [(end, end + 1)])
    share = Fraction(1, 2**count + 1)
    expected = {0: 0, end: 1, end + 1: 0} | {-i: 2 * count - 1 - i for i in range(1, 2 * count)}
    for node in range(1, end):
        after = end + 1 - node if node % 3 == 0 else Fraction(end + 2 - (node // 3 + 1) * 3, 2)
        expected[node] = after - share
    got = call(db, "betweenness", ", nodes => ARRAY[0]")
    assert_close(got, [(node, float(value)) for node, value in sorted(expected.items())], 1e-12)


def test_samples_are_distinct_and_scaled_up(db):
    size = 40
    db.table("g", PAIRS, [(i, (i + 1) % size) for i in range(size)])
    exact = call(db, "betweenness")
    for samples in size, size + 1, -1:
        assert call(db, "betweenness", f", samples => {samples}") == exact
    draws = [call(db, "betweenness", f", samples => 10, random_seed => {i}") for i in range(60)]
    assert draws[0] == call(db, "betweenness", ", samples => 10") != draws[1]
    values = np.array(draws)[:, :, 1]
    # On a ring, every source adds the same total.
    assert np.allclose(values.sum(axis=1), size * exact[0][1])
    assert np.allclose(values.mean(axis=0), exact[0][1], rtol=0.1)


def test_betweenness_arguments(db):
    db.table("g", PAIRS, [(1, 2), (2, 3)])
    for nodes in "'{}'", "'{99, NULL}'":
        assert call(db, "betweenness", f", nodes => {nodes}") == [(1, 0), (2, 0), (3, 0)]
    for arguments in "samples => 0", "samples => -2", "samples => 1, nodes => '{1}'":
        with raises("22023", "samples"):
            call(db, "betweenness", f", {arguments}")


JOINED_FEATURES = """
    SELECT node, out_degree, in_degree,
      (SELECT coalesce(sum(weight), 0) FROM g WHERE src = node AND dst IS NOT NULL),
      (SELECT coalesce(sum(weight), 0) FROM g WHERE dst = node AND src IS NOT NULL),
      value, c.component, s.component, core, triangles, clustering, community
    FROM gpugraph.nodes('g') JOIN gpugraph.pagerank('g') USING (node)
      JOIN gpugraph.components('g') c USING (node) JOIN gpugraph.strong_components('g') s USING (node)
      JOIN gpugraph.core_numbers('g') USING (node) JOIN gpugraph.triangles('g') USING (node)
      JOIN gpugraph.communities('g') USING (node) ORDER BY node"""


@each_shape
def test_node_features_are_those_of_each_function(db, rows):
    db.table("g", COLUMNS, rows)
    assert call(db, "node_features") == db.rows(JOINED_FEATURES)


def test_each_column_of_node_features_alone(db):
    db.table("g", PAIRS, [row[:2] for row in random_graph(0)])
    cursor = db.execute("SELECT * FROM gpugraph.node_features('g')")
    columns = dict(zip([column.name for column in cursor.description], zip(*cursor)))
    assert (columns["out_weight"], columns["in_weight"]) == (
        columns["out_degree"],
        columns["in_degree"],
    )
    for name, values in columns.items():
        assert db.rows(f"SELECT {name} FROM gpugraph.node_features('g')") == list(zip(values))
    assert db.value("SELECT count(*) FROM gpugraph.node_features('g')") == len(columns["node"])


def test_node_features_computes_only_the_columns_used(db):
    db.table("g", f"{PAIRS}, weight float8", [(1, 2, None), (2, 3, 1)])
    db.execute("SELECT gpugraph.track('g')")
    db.execute("SELECT gpugraph.prewarm('g')")
    held = "SELECT bytes FROM gpugraph.resident WHERE relation = 'g'::regclass"
    before = db.value(held)
    query = "SELECT {} FROM gpugraph.node_features('g')"
    assert db.rows(query.format("out_degree, component")) == [(1, 1), (1, 1), (0, 1)]
    assert db.value(held) == before
    assert db.rows(query.format("core")) == [(1,)] * 3
    assert db.value(held) > before
    with raises("22004", "from 1 to 2"):
        db.execute(query.format("in_weight"))
