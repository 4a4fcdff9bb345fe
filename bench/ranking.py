"""Ranking, embeddings, nearest vectors, forests and cost matrices, beside their peers."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from data import MOST_FOR_IGRAPH, load
from harness.engine import Array, EngineError, Handle
from harness.paths import grid
from measure import (
    Bench,
    Figure,
    Figures,
    benchmark,
    milliseconds,
    query_time,
    timed,
    two_core_cluster,
)
from peers import Torch
from structure import grid as one_way_grid
from structure import path, star

STEPS = 20
WIDTH = 128


@benchmark
def power_iterations(bench: Bench) -> Figures:
    """The time that 20 more steps take, so that what comes before and after them cancels out."""

    def step_time(name: str, **arguments: Any) -> float:
        arguments |= {"graph": bench.graph, "weighted": 0, "tolerance": 0.0}
        times = [bench.engine_time(name, **arguments, max_iterations=n) for n in (2, 2 + STEPS)]
        return (times[1] - times[0]) / STEPS

    # With a tolerance that is never met, pagerank too reads the change after each step.
    def pagerank_time(steps: int) -> float:
        arguments: dict[str, Any] = {"damping": 0.99, "tolerance": 1e-300, "personalize": None}
        return bench.engine_time(
            "pagerank", graph=bench.graph, weighted=0, max_iterations=steps, **arguments
        )

    usual = (pagerank_time(2 + STEPS) - pagerank_time(2)) / STEPS
    for name, ours, target in (
        ("eigenvector", step_time("eigenvector", direction="out"), 1.0),
        ("hits", step_time("hits"), 0.5),
    ):
        yield Figure(f"A step of {name}", ours, "ms", "a step of pagerank", usual, target)

    yield Figure("A step of katz", katz_step_time(bench), "ms", "a step of pagerank", usual, 1)


def katz_step_time(bench: Bench) -> float:
    """katz fails unless it converges, so two tolerances are timed, and their steps are counted."""
    arguments: dict[str, Any] = {"graph": bench.graph, "weighted": 0, "direction": "out"}
    arguments["alpha"] = 1 / len(bench.edges) ** 0.5 / 8

    def steps_for(tolerance: float) -> int:
        for steps in range(1, 200):
            try:
                bench.client.call(
                    "katz", **arguments, tolerance=tolerance, max_iterations=steps
                ).release()
                return steps
            except EngineError as error:
                assert "did not converge" in str(error)
        raise AssertionError("katz needs a lower alpha")

    def time(tolerance: float) -> float:
        return bench.engine_time("katz", **arguments, tolerance=tolerance, max_iterations=200)

    return (time(1e-30) - time(1.0)) / (steps_for(1e-30) - steps_for(1.0))


@benchmark
def local_pagerank(bench: Bench) -> Figures:
    starts = bench.some_nodes(1000 if bench.device == "cuda" else 20)
    arguments: dict[str, Any] = {"graph": bench.graph, "nodes": starts, "top": 10}
    arguments |= {"direction": "out", "weighted": 0, "damping": 0.85, "tolerance": 1e-6}
    arguments |= {"bipartite": 0, "exclude_neighbours": 0}
    time = bench.engine_time("personalized_pagerank", **arguments)
    yield Figure(f"personalized_pagerank, top 10 for {len(starts):,} starts, in the engine", time)


@benchmark
def local_pagerank_through_sql(bench: Bench) -> Figures:
    """The peer is one whole pagerank for each start, of which a few are timed."""
    session, starts = bench.sql, bench.some_nodes(1000).tolist()
    session.execute("SELECT gpugraph.track('g')")
    listed = f"'{{{','.join(map(str, starts))}}}'"
    ours = f"SELECT * FROM gpugraph.personalized_pagerank('g', {listed})"
    found, total = session.rows(ours), 0.0
    for start in starts[:5]:
        whole = f"SELECT * FROM gpugraph.pagerank('g', personalize => '{{{start}}}')"
        best = f"{whole} ORDER BY value DESC LIMIT 10"
        total += query_time(session, best)
        value = next(row[2] for row in found if row[0] == start)
        assert abs(value - session.rows(best)[0][1]) < 0.01
    work = "personalized_pagerank, top 10 for 1,000 starts"
    theirs = total / 5 * len(starts)
    yield Figure(work, query_time(session, ours), "ms", "pagerank for each", theirs, at_most=200)
    session.execute("SELECT gpugraph.untrack('g')")


@benchmark
def embeddings(bench: Bench) -> Figures:
    values = np.random.default_rng(0).random((len(bench.nodes), WIDTH), np.float32)
    features = bench.client.build("features", bench.nodes, values)
    common: dict[str, Any] = {"graph": bench.graph, "direction": "both"}
    product = bench.engine_time(
        "spmm", **common, features=features, reduce="mean", hops=1, dtype="float32"
    )
    common["weighted"] = 0
    ours = bench.engine_time(
        "fastrp", **common, dimensions=WIDTH, hop_weights=[0.0, 1.0, 1.0], random_seed=0
    )
    yield Figure(f"fastrp of width {WIDTH}", ours, "ms", "its 3 products", 3 * product, 0.77)
    ours = bench.engine_time("propagate", **common, features=features, alpha=0.9, iterations=4) / 4
    yield Figure(f"A step of propagate, width {WIDTH}", ours, "ms", "its product", product, 0.77)
    features.release()


@benchmark
def nearest(bench: Bench) -> Figures:
    """PyTorch takes 2,000 queries at a time, whose scores fill 8 GB."""
    peer, rng = Torch(bench), np.random.default_rng(0)
    counts = [max(count >> 2 * max(22 - bench.scale, 0) // 3, 100) for count in (10000, 1000000)]
    sides = [rng.standard_normal((count, WIDTH), np.float32) for count in counts]
    queries, candidates = (bench.client.build("features", np.arange(len(x)), x) for x in sides)
    left, right = map(peer.tensor, sides)

    def in_torch() -> Any:
        return peer.torch.cat([(part @ right.T).topk(10).values for part in left.split(2000)])

    arguments: dict[str, Any] = {"queries": queries, "candidates": candidates, "top": 10}
    arguments |= {"metric": "dot", "exclude": None, "nodes": None}
    scores = bench.client.call("nearest", **arguments).columns()[2]
    assert np.allclose(scores, in_torch().cpu().numpy().ravel(), atol=1e-3)
    work = f"nearest, top 10 of {counts[1]:,} for {counts[0]:,} queries, width {WIDTH}"
    ours = bench.engine_time("nearest", **arguments)
    yield Figure(work, ours, "ms", "matmul and topk", peer.time(in_torch), 1)
    queries.release()
    candidates.release()


def component_count(bench: Bench, graph: Handle) -> int:
    nodes, names = bench.client.call("components", graph=graph).columns()
    return int(np.sum(nodes == names))


def forest_in_scipy(bench: Bench) -> tuple[float, float]:
    """Its weight and its time. SciPy would add up parallel edges, so it gets the lightest."""
    edges, size = bench.edges, len(bench.nodes)
    order = np.argsort(edges.weights)
    src, dst = (np.searchsorted(bench.nodes, end[order]) for end in (edges.src, edges.dst))
    kept = np.unique(src * size + dst, return_index=True)[1]
    entries = edges.weights[order][kept], (src[kept], dst[kept])
    matrix = scipy.sparse.csr_matrix(entries, (size, size))
    forest, time = timed(lambda: scipy.sparse.csgraph.minimum_spanning_tree(matrix))
    return forest.sum(), time


@benchmark
def forests(bench: Bench) -> Figures:
    edges, ids = bench.edges, np.arange(len(bench.edges))
    graph = bench.client.build("graph", edges.src, edges.dst, edges.weights, ids)
    parts, theirs = component_count(bench, graph), None
    weights = bench.client.call("spanning_forest", graph=graph, weighted=1).columns()[2]
    assert len(weights) == len(bench.nodes) - parts
    if len(edges) <= MOST_FOR_IGRAPH:
        total, theirs = forest_in_scipy(bench)
        assert np.isclose(weights.sum(), total)
    ours = bench.engine_time("spanning_forest", graph=graph, weighted=1)
    yield Figure("spanning_forest, weighted", ours, "ms", "SciPy", theirs, at_most=25)
    ours = bench.engine_time("spanning_forest", graph=graph, weighted=0)
    yield Figure("spanning_forest, unweighted", ours, at_most=25)

    # Removing a bridge adds a component. A self-loop at each end keeps the nodes.
    src, dst, found = bench.client.call("bridges", graph=graph).columns()
    ends = np.append(edges.src, dst), np.append(edges.dst, dst)
    ends[1][found] = src
    without = bench.client.build("graph", *ends, None, None)
    assert component_count(bench, without) == parts + len(found)
    without.release()
    yield Figure("bridges", bench.engine_time("bridges", graph=graph), at_most=50)
    yield Figure("articulation_points", bench.engine_time("articulation_points", graph=graph))
    graph.release()


def small_components(size: int) -> tuple[Array, Array]:
    src = np.flatnonzero(np.arange(size) % 4 < 3)
    return src, src + 1


def fan(size: int) -> tuple[Array, Array]:
    """The first node leads to all the others, and they all lead to the last."""
    middles = np.arange(1, size - 1)
    return np.append(0 * middles, middles), np.append(middles, 0 * middles + size - 1)


@benchmark
def deep_ranking(bench: Bench) -> Figures:
    """The slowest function on each shape, and the one whose time grows most with the size."""
    size = 1 << max(bench.scale - 8, 10)

    def times(ends: tuple[Array, Array], all_start: bool) -> dict[str, float]:
        weights, nodes = np.random.default_rng(0).random(len(ends[0])), np.unique(ends)
        graph = bench.client.build("graph", *ends, weights, None)
        starts = nodes if all_start else nodes[:1]
        search: dict[str, Any] = {"direction": "out", "weighted": 1, "nodes": starts}
        pushes = {"top": 10, "damping": 0.85, "tolerance": 1e-6}
        calls: dict[str, dict[str, Any]] = {
            "personalized_pagerank": search | pushes | {"bipartite": 0, "exclude_neighbours": 0},
            "closeness": search,
            "roll_up": search | {"along": "sum", "across": "max"},
            "cost_matrix": search
            | {"nodes": None, "sources": starts, "targets": nodes, "max_distance": np.inf},
            "spanning_forest": {"weighted": 1},
            "bridges": {},
            "articulation_points": {},
        }
        return bench.times_on(graph, calls)

    shapes = {
        "path": path,
        "star": star,
        "fan": fan,
        "grid": one_way_grid,
        "set of short paths": small_components,
    }
    for what, shape in shapes.items():
        usual, tenfold = (times(shape(n), shape is small_components) for n in (size, 10 * size))
        slowest = max(tenfold, key=tenfold.__getitem__)
        yield Figure(f"The slowest on a {what} of {10 * size:,} nodes: {slowest}", tenfold[slowest])
        growth, name = max((tenfold[name] / usual[name], name) for name in usual)
        yield Figure(f"The most growth from a tenth of that: {name}", growth, "x")


def stops_on_grid(side: int) -> dict[str, Array]:
    rng, middle = np.random.default_rng(0), np.arange(side // 2 - 15, side // 2 + 15)
    district = (side * middle[:, None] + middle).ravel()
    return {
        "nearby": rng.choice(district, 300, replace=False),
        "scattered": rng.choice(side**2, 300, replace=False),
    }


@benchmark
def cost_matrix(bench: Bench) -> Figures:
    """On the CPU engine, with two cores and a memory limit of 64 MB. Both store their rows."""
    side = 300
    with two_core_cluster() as cluster, cluster.session("cpu") as session:
        if not session.rows("SELECT 1 FROM pg_available_extensions WHERE name = 'pgrouting'"):
            return
        cluster.reload({"gpugraph.memory_limit": "64MB"})
        src, dst = grid(side)
        costs = np.random.default_rng(0).uniform(1, 255, len(src))
        load(session, "ways", id=np.arange(len(src)), source=src, target=dst, weight=costs)
        session.execute("CREATE EXTENSION pgrouting CASCADE; SELECT gpugraph.track('ways')")
        for name, stops in stops_on_grid(side).items():
            listed = f"ARRAY{sorted(stops.tolist())}"
            ours = f"""SELECT * FROM gpugraph.cost_matrix('ways', {listed}, {listed}, true)
                       WHERE src <> dst"""
            theirs = f"""SELECT * FROM pgr_dijkstraCostMatrix(
                         'SELECT id, source, target, weight AS cost FROM ways', {listed})"""
            session.execute("DROP TABLE IF EXISTS found")
            time = milliseconds(partial(session.execute, f"CREATE TEMP TABLE found AS {theirs}"))
            assert np.allclose(session.rows(ours), sorted(session.rows("TABLE found")))
            assert session.status("memory_limit") == 64 << 20
            stored = f"DROP TABLE found; CREATE TEMP TABLE found AS {ours}"
            work = f"CPU engine: cost_matrix of 300 {name} stops on 90,000 nodes, in 64 MB"
            yield Figure(work, query_time(session, stored), "ms", "pgRouting", time, 3)
