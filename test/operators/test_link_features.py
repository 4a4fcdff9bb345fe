"""similarity and similar_nodes."""

import math
import random
from collections import defaultdict

import networkx as nx
import pytest

from harness.checks import assert_close, raises
from harness.cluster import Cluster
from harness.graphs import COLUMNS, each_shape, node_list, nodes_of, random_graph, random_keys
from harness.links import PAIRS, read_pairs, simple_graph

pytestmark = pytest.mark.usefixtures("both_executors")
not_small = pytest.mark.parametrize("both_executors", ["general"], indirect=True)

METRICS = ["common", "jaccard", "adamic_adar"]
each_metric = pytest.mark.parametrize("metric", METRICS)
SIMILARITY = "SELECT * FROM gpugraph.similarity('g', %s, %s)"
SIMILAR_NODES = "SELECT * FROM gpugraph.similar_nodes('g', %s, %s, %s)"


def similarity(db, pairs):
    return db.rows(SIMILARITY, [a for a, _ in pairs], [b for _, b in pairs])


def neighbours_of(pairs):
    graph = defaultdict(set)
    for a, b in pairs:
        if a != b:
            graph[a].add(b)
            graph[b].add(a)
    return graph


def best_by_python(graph, nodes, top, metric):
    """With exact sums, so that the scores can be compared bit for bit."""
    degrees, rows = {node: len(others) for node, others in graph.items()}, []
    for node in dict.fromkeys(nodes):
        middles = defaultdict(list)
        for middle in graph[node]:
            term = 1 / math.log(degrees[middle]) if degrees[middle] > 1 else 0
            for end in graph[middle]:
                middles[end].append(term)
        scores = {}
        for end in middles.keys() - {node, *graph[node]}:
            common = len(middles[end])
            if metric == "adamic_adar":
                scores[end] = math.fsum(middles[end])
            elif metric == "jaccard":
                scores[end] = common / (degrees[node] + degrees[end] - common)
            else:
                scores[end] = common
        ranked = sorted(scores.items(), key=lambda x: (-x[1], x[0]))
        rows += [(node, end, score) for end, score in ranked[:top]]
    return rows


@each_shape
def test_similarity_against_reference(db, agrees, rows):
    db.table("g", COLUMNS, rows)
    src, dst = node_list(rows, 1), node_list(rows, 2)
    agrees("similarity('g', %s, %s)", src + src, dst + src)


@each_shape
def test_similar_nodes_against_reference(db, agrees, rows):
    db.table("g", COLUMNS, rows)
    nodes = node_list(rows)[:12] + [None, 987654321]
    for metric, top in zip(METRICS, [3, None, 5]):
        agrees("similar_nodes('g', %s, %s, %s)", nodes, top, metric)


def test_similarity_against_networkx(db, shared_file):
    rows = read_pairs(shared_file("data/email-Eu-core.csv"))
    db.table("g", PAIRS, rows)
    graph, rng = simple_graph(rows), random.Random(0)
    nodes = sorted(graph, key=graph.degree)
    pairs = [rng.sample(nodes[-count:], 2) for count in (20, 200, 1005) for _ in range(300)]
    expected = [
        (a, b, len(list(nx.common_neighbors(graph, a, b))), jaccard, adamic_adar)
        for (a, b, jaccard), (_, _, adamic_adar) in zip(
            nx.jaccard_coefficient(graph, pairs), nx.adamic_adar_index(graph, pairs)
        )
    ]
    assert_close(similarity(db, pairs), expected, 1e-13)


def test_similarity_of_hubs_over_several_launches(db, device):
    # Node k is linked to the multiples of k between 10 and 120,000.
    db.execute(
        """CREATE TABLE g AS SELECT src, dst FROM unnest(ARRAY[2, 3, 5]) src,
             generate_series(10, 120000) dst WHERE dst % src = 0"""
    )
    pairs = [(2, 3), (5, 2), (3, 5), (5, 5)] * (800 if device == "cuda" else 170)
    rows = similarity(db, pairs)
    assert rows == rows[:4] * (len(pairs) // 4)
    for a, b, common, _, adamic_adar in rows[:4]:
        shared = [node for node in range(10, 120001) if node % a == node % b == 0]
        degrees = [sum(node % k == 0 for k in (2, 3, 5)) for node in shared]
        assert common == len(shared)
        assert adamic_adar == math.fsum(1 / math.log(degree) for degree in degrees if degree > 1)


@each_metric
def test_similar_nodes_of_cora(db, shared_file, metric):
    rows = read_pairs(shared_file("data/cora.cites"))
    db.table("g", PAIRS, rows)
    nodes = nodes_of(rows)[::-1]
    expected = best_by_python(neighbours_of(rows), nodes, 10, metric)
    assert db.rows(SIMILAR_NODES, nodes, 10, metric) == expected


@not_small
def test_similar_nodes_over_several_tiles(db):
    """A tile holds 2^18 paths. Node 0 starts about 330,000, and each other listed node 10,000."""
    rng = random.Random(0)
    middles, ends = range(1, 241), range(1000, 4000)
    rows = [(0, other) for other in (*middles, *ends[::100])]
    rows += [(middle, end) for middle in middles for end in rng.sample(ends, 1400)]
    rows += [(5000 + i, middle) for i in range(40) for middle in rng.sample(middles, 7)]
    db.table("g", PAIRS)
    with db.cursor().copy("COPY g FROM STDIN") as copy:
        copy.write("".join(f"{a}\t{b}\n" for a, b in rows))
    graph, mixed = neighbours_of(rows), [*range(5000, 5035), 0, *range(5035, 5040)]
    for metric, nodes, top in zip(METRICS, [mixed, [0], mixed], [100, None, 4]):
        expected = best_by_python(graph, nodes, top, metric)
        assert db.rows(SIMILAR_NODES, nodes, top, metric) == expected


def test_more_paths_to_one_node_than_a_tile_holds(db):
    db.execute("CREATE TABLE g AS SELECT 0 AS src, generate_series(2, 300001) AS dst")
    db.execute("INSERT INTO g VALUES (1, 2)")
    assert db.rows(SIMILAR_NODES, [0, 7], 2, "common") == [(0, 1, 1), (7, 2, 1), (7, 3, 1)]


@not_small
def test_similar_nodes_does_not_hold_all_pairs(device):
    with Cluster({"gpugraph.memory_limit": "24MB"}) as cluster, cluster.session(device) as db:
        db.execute("CREATE TABLE g AS SELECT 0 AS src, generate_series(1, 3000) AS dst")
        leaves = list(range(1, 3001))
        expected = [(leaf, 2 if leaf == 1 else 1, 1) for leaf in leaves]
        assert db.rows(SIMILAR_NODES, leaves, 1, "common") == expected
        with raises("53200", "memory_limit"):
            db.rows(SIMILAR_NODES, leaves, None, "common")


@each_metric
def test_the_two_functions_give_the_same_bits(db, metric):
    rows = random_graph(5, 150, 2500)
    db.table("g", COLUMNS, rows)
    found = db.rows(SIMILAR_NODES, nodes_of(rows), None, metric)
    assert len(found) > 10000
    scores = similarity(db, [(b, a) for a, b, _ in found])
    assert [row[2 + METRICS.index(metric)] for row in scores] == [row[2] for row in found]


def test_scores_do_not_depend_on_keys(db):
    rng = random.Random(1)
    edges = [(rng.randrange(80), rng.randrange(80)) for _ in range(1500)]
    pairs = [(a, b) for a in range(0, 80, 3) for b in range(80)]
    scores = []
    for keys in (range(80), range(1, 81), random_keys(rng, 80)):
        db.table("g", PAIRS, [(keys[a], keys[b]) for a, b in edges])
        scores.append([row[2:] for row in similarity(db, [(keys[a], keys[b]) for a, b in pairs])])
    assert scores[0] == scores[1] == scores[2]


def test_equal_sums_tie(db):
    """Each end shares middles of the same degrees with node 0, in an order of its own."""
    rng, rows, fresh = random.Random(2), [], iter(range(100, 10**6))
    for end in range(1, 21):
        for degree in rng.sample(range(2, 14), 12):
            middle = next(fresh)
            rows += [
                (middle, other) for other in (0, end, *(next(fresh) for _ in range(degree - 2)))
            ]
    db.table("g", PAIRS, rows)
    score = math.fsum(1 / math.log(degree) for degree in range(2, 14))
    assert db.rows(SIMILAR_NODES, [0], 20, "adamic_adar") == [(0, i, score) for i in range(1, 21)]


@pytest.mark.parametrize("one, other", [(1, 2), (2, 1)])
def test_a_middle_of_degree_two_ties_with_two_of_degree_four(db, one, other):
    rows = [(10, 0), (10, one)]
    rows += [(middle, end) for middle in (11, 12) for end in (0, other, middle + 10, middle + 20)]
    db.table("g", PAIRS, rows)
    score = 1 / math.log(2)
    assert db.rows(SIMILAR_NODES, [0], 2, "adamic_adar") == [(0, 1, score), (0, 2, score)]


def test_arguments(db):
    db.table("g", PAIRS, [(0, leaf) for leaf in range(1, 14)])
    for arguments, count in [("", 10), (", 0", 0), (", -1", 12), (f", {2**63 - 1}", 12)]:
        rows = db.rows(f"SELECT * FROM gpugraph.similar_nodes('g', '{{1}}'{arguments})")
        assert rows == [(1, leaf, 1) for leaf in range(2, 2 + count)]
    for nothing in ([], None):
        assert db.rows(SIMILARITY, nothing, nothing) == []
        assert db.rows(SIMILAR_NODES, nothing, 1, "jaccard") == []
    with raises("2202E", "src", "dst"):
        db.rows(SIMILARITY, [1, 2], [1])
    with raises("22023", "top"):
        db.rows(SIMILAR_NODES, [1], -2, "common")
    with raises("22023", "cosine", "adamic_adar"):
        db.rows(SIMILAR_NODES, [1], 1, "cosine")
