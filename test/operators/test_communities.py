"""communities and label_propagation."""

import random
from collections import Counter

import networkx as nx
import pytest

from harness.checks import raises
from harness.graphs import COLUMNS, each_shape, edges_of, nodes_of, random_graph
from harness.links import PAIRS, load_graphalytics, read_pairs
from harness.structure import PUBLIC_GRAPHS, digraph, load_public, named_by_smallest, parts_of

TRIANGLES = [(1, 2), (2, 3), (3, 1), (4, 5), (5, 6), (6, 4)]


def communities(db, arguments=""):
    return db.rows(f"SELECT * FROM gpugraph.communities('g'{arguments})")


def summed_graph(rows, weighted=False):
    graph = nx.Graph()
    graph.add_nodes_from(nodes_of(rows))
    for a, b, *rest in edges_of(rows):
        before = graph.get_edge_data(a, b, {"weight": 0})["weight"]
        graph.add_edge(a, b, weight=before + (rest[0] if weighted else 1))
    return graph


def checked_parts(graph, answer):
    parts = parts_of(answer)
    assert [node for node, _ in answer] == sorted(graph)
    assert answer == named_by_smallest(parts)
    assert all(nx.is_connected(graph.subgraph(part)) for part in parts)
    return parts


def planted(nodes, size, degree, mixing, hubs=0):
    """Groups of consecutive nodes. An edge leaves its group with about the chance `mixing`."""
    rng, rows = random.Random(0), []
    for a in rng.choices(range(nodes), k=nodes * degree // 2):
        inside = a // size * size + rng.randrange(size)
        rows.append((a, rng.randrange(nodes) if rng.random() < mixing else inside))
    return rows + [(hub, rng.randrange(nodes)) for hub in range(hubs) for _ in range(9000)]


@each_shape
@pytest.mark.parametrize("weighted", [False, True])
def test_shapes(db, rows, weighted):
    db.table("g", COLUMNS, rows)
    graph = summed_graph(rows, weighted)
    parts = checked_parts(graph, communities(db, f", weighted => {weighted}"))
    if graph.size("weight") > 0:
        theirs = nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=0))
        assert nx.community.modularity(graph, parts) >= theirs - 0.015


def test_two_triangles_and_an_isolated_node(db):
    db.table("g", PAIRS, [*TRIANGLES, (7, None)])
    for seed in range(20):
        got = communities(db, f", random_seed => {seed}")
        assert got == named_by_smallest([{1, 2, 3}, {4, 5, 6}, {7}])


def test_a_tie_is_settled_by_the_seed_and_not_by_the_order_of_rows(db):
    ring, rng, answers = [(i, (i + 1) % 6) for i in range(6)], random.Random(0), set()
    for seed in range(8):
        of_seed = set()
        for _ in range(3):
            db.execute("DROP TABLE IF EXISTS g")
            db.table("g", PAIRS, [rng.sample(edge, 2) for edge in rng.sample(ring, 6)])
            of_seed.add(tuple(communities(db, f", random_seed => {seed}")))
        assert len(of_seed) == 1
        answers |= of_seed
    assert len(answers) > 1
    for answer in answers:
        assert nx.community.modularity(nx.Graph(ring), parts_of(answer)) == pytest.approx(1 / 6)


def test_a_seed_gives_one_answer_on_either_device(db):
    db.table("g", PAIRS, planted(5000, 50, 8, 0.5, hubs=3))
    calls = [", random_seed => 1", ", resolution => 2.7, random_seed => 2"]
    answers = [communities(db, call) for call in calls]
    db.execute("SET gpugraph.device = cpu")
    assert [communities(db, call) for call in calls] == answers


def test_resolution(db):
    rows = random_graph(0, 300, 350)
    db.table("g", COLUMNS, rows)
    assert communities(db, ", 0") == db.rows("SELECT * FROM gpugraph.components('g')")
    assert communities(db, ", 1e308") == [(node, node) for node in nodes_of(rows)]
    graph = summed_graph(rows)
    found = {r: checked_parts(graph, communities(db, f", {r}")) for r in (0.2, 1, 5)}
    for r in found:
        scores = {s: nx.community.modularity(graph, found[s], resolution=r) for s in found}
        assert max(scores, key=scores.get) == r


@pytest.mark.parametrize("loops, joined", [(0, True), (1, False)])
def test_a_self_loop_adds_two_to_a_degree(db, loops, joined):
    """With loops, joining gains 1 - 0.8 * 3 * 3 / 6. If each added 1, it would be 1 - 0.8."""
    db.table("g", PAIRS, [(1, 2)] + [(1, 1), (2, 2)] * loops)
    assert communities(db, ", 0.8") == [(1, 1), (2, 1 if joined else 2)]


@pytest.mark.parametrize("unit", [1, 5e-324, 1e307])
def test_weights_count_as_parallel_edges_do(db, unit):
    rng = random.Random(0)
    rows = [(a, b, rng.randint(1, 3)) for a, b in planted(600, 20, 6, 0.4)]
    db.table("g", PAIRS, [(a, b) for a, b, weight in rows for _ in range(weight)])
    expected = communities(db)
    db.execute("DROP TABLE g")
    db.table("g", f"{PAIRS}, weight float8", [(a, b, weight * unit) for a, b, weight in rows])
    graph, got = summed_graph(rows, True), communities(db, ", weighted => true")
    scores = [nx.community.modularity(graph, parts_of(answer)) for answer in (got, expected)]
    assert scores[0] == pytest.approx(scores[1], rel=0.01)
    assert got != communities(db)


def test_zero_weights_join_nothing(db):
    db.table("g", f"{PAIRS}, weight float8", [(1, 2, 0), (3, 4, 1e-300), (5, 6, 1)])
    assert parts_of(communities(db, ", weighted => true")) == [{1}, {2}, {3, 4}, {5, 6}]
    db.execute("UPDATE g SET weight = 0")
    assert len(parts_of(communities(db, ", weighted => true"))) == 6


@pytest.mark.parametrize(
    "weight, sqlstate", [("NULL", "22004"), ("-1", "22023"), ("'NaN'", "22023"), ("'inf'", "22023")]
)
def test_bad_weights(db, weight, sqlstate):
    db.execute(f"CREATE TABLE g (src, dst, weight) AS VALUES (1, 2, {weight}::float8)")
    assert communities(db) == [(1, 1), (2, 1)]
    with raises(sqlstate, "from 1 to 2"):
        communities(db, ", weighted => true")


def test_bad_arguments(db):
    db.table("g", PAIRS, TRIANGLES)
    for resolution in "-1", "'NaN'", "'inf'":
        with raises("22023", "resolution"):
            communities(db, f", {resolution}")
    with raises("42703", "weight"):
        communities(db, ", weighted => true")
    with raises("22023", "iterations"):
        db.execute("SELECT * FROM gpugraph.label_propagation('g', -1)")


def test_planted_groups_are_found(db):
    db.table("g", PAIRS, planted(3000, 100, 20, 0.2))
    assert communities(db) == [(node, node // 100 * 100) for node in range(3000)]


@pytest.mark.parametrize("name", PUBLIC_GRAPHS)
def test_modularity_beside_networkx(db, shared_file, name):
    graph = summed_graph(load_public(db, shared_file, name))
    theirs = nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=0))
    for seed in range(3):
        parts = checked_parts(graph, communities(db, f", random_seed => {seed}"))
        assert nx.community.modularity(graph, parts) >= 0.99 * theirs


@pytest.mark.parametrize("name", [*PUBLIC_GRAPHS, "planted"])
def test_modularity_beside_igraph(db, shared_file, name):
    igraph = pytest.importorskip("igraph")
    if name == "planted":
        db.table("g", PAIRS, rows := planted(5000, 50, 10, 0.55))
    else:
        rows = load_public(db, shared_file, name)
    places = {node: i for i, node in enumerate(nodes_of(rows))}
    graph = igraph.Graph([(places[a], places[b]) for a, b in rows])
    random.seed(0)
    theirs = graph.modularity(graph.community_leiden("modularity", n_iterations=-1).membership)
    assert graph.modularity([places[name] for _, name in communities(db)]) >= 0.99 * theirs


def propagated(rows, iterations):
    graph = digraph(rows)
    labels = {node: node for node in graph}
    for _ in range(iterations):
        before = dict(labels)
        for node in graph:
            votes = Counter(before[n] for n in [*graph.succ[node], *graph.pred[node]] if n != node)
            labels[node] = min(votes, key=lambda label: (-votes[label], label), default=node)
    return sorted(labels.items())


def label_propagation(db, iterations):
    return db.rows(f"SELECT * FROM gpugraph.label_propagation('g', {iterations})")


@each_shape
def test_label_propagation_of_shapes(db, rows):
    db.table("g", COLUMNS, rows)
    for iterations in 0, 1, 2, 5, 10:
        assert label_propagation(db, iterations) == propagated(rows, iterations)


def test_label_propagation_with_hubs_of_several_pieces(db):
    rows = planted(8000, 200, 6, 0.1, hubs=3) + [(n, 1) for n in range(5000, 8000)]
    db.table("g", PAIRS, rows)
    for iterations in 1, 2, 5:
        assert label_propagation(db, iterations) == propagated(rows, iterations)


def test_labels_that_alternate_need_no_further_iterations(db):
    db.table("g", PAIRS, [(1, 2), *[(a + 2, b + 2) for a, b in TRIANGLES[:3]]])
    assert label_propagation(db, 10**18) == [(1, 1), (2, 2), (3, 3), (4, 3), (5, 3)]
    assert label_propagation(db, 10**18 + 1) == [(1, 2), (2, 1), (3, 3), (4, 3), (5, 3)]


@pytest.mark.parametrize("name", ["example-directed", "example-undirected"])
def test_graphalytics(db, shared_file, name):
    load_graphalytics(db, shared_file, name)
    assert label_propagation(db, 2) == read_pairs(shared_file(f"data/graphalytics/{name}-CDLP"))
