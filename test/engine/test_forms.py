"""Forms derived from a resident graph: operators share them, and they go before the graph does."""

import itertools
import random

import numpy as np
import pytest

from harness.batches import batch_file, plain_graph
from harness.cluster import Cluster, wait_until
from harness.freshness import HIT, origins, track

NODES, EDGES = 1000, 60000
DIRECTIONS = ["out", "in", "both"]


def growth(engine, repeats, steps):
    """The bytes that each (operator, direction, reduce) adds to a weighted graph, in turn."""
    client, rng = engine.connect(), np.random.default_rng(0)
    src, dst = np.divmod(rng.choice(NODES**2, EDGES, replace=repeats), NODES)
    graph = client.build("graph", src, dst, rng.random(EDGES), None)
    vector = client.build("vector", np.arange(NODES), rng.random(NODES))
    features = client.build("features", np.arange(NODES), rng.random((NODES, 4), np.float32))
    inputs = {"graph": graph, "vector": vector, "features": features}
    used = [client.status().memory_used]
    for name, direction, reduce in steps:
        options = {"direction": direction, "reduce": reduce, "hops": 1, "dtype": "float32"}
        client.call(name, **inputs, **options).release()
        used.append(client.status().memory_used)
    return np.diff(used)


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_products_share_one_matrix_for_each_direction(engine, repeats, reverse):
    calls = [
        ("spmv", ""),
        ("spmm", "sum"),
        ("spmm", "gcn"),
        ("spmm", "max"),
        ("neighbour_stats", ""),
    ]
    calls = calls[::-1] if reverse else calls
    steps = [(name, way, reduce) for way, (name, reduce) in itertools.product(DIRECTIONS, calls)]
    added = growth(engine, repeats, steps).reshape(len(DIRECTIONS), -1).sum(axis=1)
    for_each_edge = np.array([12 if repeats else 0, 12, 24])
    assert all(added <= for_each_edge * EDGES + 40 * NODES), added


def test_forms_are_evicted_before_their_graph(device):
    with Cluster({"gpugraph.memory_limit": "64MB"}) as cluster, cluster.session(device) as db:
        db.execute(
            """CREATE MATERIALIZED VIEW g AS SELECT i % 2003 src, i * 7 % 1999 dst, 2.5::float8 weight
                 FROM generate_series(1, 200000) i;
               CREATE TABLE v AS SELECT i node, i AS value FROM generate_series(1, 2000) i"""
        )
        bare = db.value("SELECT gpugraph.prewarm('g')")
        product = "SELECT sum(value) FROM gpugraph.spmv('g', 'v', 'both')"
        size = "SELECT sum(bytes) FROM gpugraph.resident"
        expected = db.value(product)
        assert db.value(size) > 2 * bare

        cluster.reload({"gpugraph.memory_limit": 2 * bare})
        wait_until(lambda: db.status("memory_used") <= 2 * bare)
        assert (db.value(size), db.status("evictions")) == (bare, 0)

        cluster.reload({"gpugraph.memory_limit": "64MB"})
        wait_until(lambda: db.status("memory_limit") == 64 << 20)
        assert origins(db, product)[0] == HIT
        assert db.value(product) == expected


def test_timed_link_batches_are_the_same_after_merges_as_after_a_read(db):
    """The ids of parallel edges do not rise with time, so labels need the pairs ordered by time."""

    def new_rows(count):
        for _ in range(count):
            row = [rng.randrange(nodes), rng.randrange(nodes), rng.randrange(9), rng.randrange(5)]
            db.execute("INSERT INTO g VALUES (%s, %s, %s, nullif(%s, 4))", row)

    def batch(relation):
        graph = plain_graph(-1, timed=True)
        graph["edges"]["e"]["relation"] = relation
        return batch_file(db, graph, "e", sources, targets=targets, times=times, random_seed=1)

    rng, nodes = random.Random(1), 3
    sources, targets, times = map(list, zip(*itertools.product(range(3), range(3), range(4))))
    db.table("g", "src int, dst int, id int, time int")
    new_rows(60)
    track(db)
    batch("g")
    for step in range(12):
        nodes = rng.choice([3, 3, 6])
        db.execute("DELETE FROM g WHERE id = %s AND src <> dst", (rng.randrange(12),))
        new_rows(rng.choice([1, 2, 20]))
        db.execute(f"CREATE TABLE fresh{step} AS TABLE g")
        builds, merged = db.status("builds"), batch("g")
        assert db.status("builds") == builds
        assert merged == batch(f"fresh{step}")
