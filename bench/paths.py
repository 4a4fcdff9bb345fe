"""Distances, paths, cycles and walks, beside SciPy and igraph."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from data import Edges, as_igraph
from harness.engine import Array
from harness.paths import distances_arguments, grid, search_arguments
from measure import Bench, Figure, Figures, benchmark, milliseconds, query_time, timed


@dataclass
class Search:
    """A graph, where to search it from, and the most milliseconds: unweighted, then weighted."""

    name: str
    edges: Edges
    start: int
    gpu_targets: tuple[float, float]

    @cached_property
    def weights(self) -> Array:
        return np.random.default_rng(0).integers(1, 256, len(self.edges), np.uint8).astype(float)

    def arguments(self, weighted: bool) -> dict[str, Any]:
        return {"nodes": np.array([self.start]), **distances_arguments(weighted=weighted)}


def searches(bench: Bench) -> Iterator[Search]:
    yield Search("R-MAT", bench.edges, int(bench.edges.src[0]), (1.5, 10))
    side = 1 << bench.scale // 2
    yield Search(f"{side} x {side} grid", Edges(*grid(side)), 0, (25, 45))


def kind(weighted: bool) -> str:
    return "weighted" if weighted else "unweighted"


@benchmark
def distances(bench: Bench) -> Figures:
    for search in searches(bench):
        graph = bench.client.build(
            "graph", search.edges.src, search.edges.dst, search.weights, None
        )
        for weighted in False, True:
            time = bench.engine_time("distances", graph=graph, **search.arguments(weighted))
            work = f"distances with parents, {search.name}, {kind(weighted)}"
            yield Figure(work, time, at_most=search.gpu_targets[weighted])
        nodes = np.array([search.start])
        time = bench.engine_time("k_hop", graph=graph, nodes=nodes, hops=-1, direction="out")
        yield Figure(f"k_hop without a limit, {search.name}", time)
        graph.release()


@benchmark
def small_searches(bench: Bench) -> Figures:
    """The engine's share of the statements in paths_through_sql."""
    ends = bench.edges.src[:1], bench.edges.dst[1:2]
    pair = {"graph": bench.graph, "src": ends[0], "dst": ends[1], **search_arguments()}
    yield Figure("shortest_paths, one pair", bench.engine_time("shortest_paths", **pair))
    one_hop = distances_arguments(per_start=True, max_distance=1)
    time = bench.engine_time(
        "distances", graph=bench.graph, nodes=bench.some_nodes(10000), **one_hop
    )
    yield Figure("distances, one hop from each of 10,000 nodes", time)


def cheapest_edges(src: Array, dst: Array, weights: Array, size: int) -> Any:
    """SciPy would add up parallel edges."""
    packed = np.sort((src * size + dst) * 256 + weights.astype(np.int64))
    pairs, lengths = np.divmod(packed[np.diff(packed >> 8, prepend=-1) != 0], 256)
    return csr_matrix((lengths.astype(float), np.divmod(pairs, size)), (size, size))


def peers_of(matrix: Any, start: int) -> dict[str, Callable[[bool], Any]]:
    """Each gives the distances from the start, weighted or not."""
    peers = {"SciPy": lambda weighted: dijkstra(matrix, indices=start, unweighted=not weighted)}
    if graph := as_igraph(matrix):
        graph.es["weight"] = matrix.data.tolist()
        peers["igraph"] = lambda weighted: graph.distances(
            start, weights="weight" if weighted else None
        )[0]
    return peers


@benchmark
def distances_beside_peers(bench: Bench) -> Figures:
    """The peers run once each, on a graph that is already in their own form."""
    for search in searches(bench):
        graph = bench.client.build(
            "graph", search.edges.src, search.edges.dst, search.weights, None
        )
        keys = bench.client.call("renumber", map=graph).columns()[0]
        _, _, weights, _, src, dst = bench.client.call("edges", graph=graph).columns()
        matrix = cheapest_edges(src.astype(np.int64), dst, weights, len(keys))
        peers = peers_of(matrix, int(np.searchsorted(keys, search.start)))
        for weighted in False, True:
            arguments = {"graph": graph, **search.arguments(weighted)}
            _, nodes, found, _, _ = bench.client.call("distances", **arguments).columns()
            ours = np.full(len(keys), np.inf)
            ours[np.searchsorted(keys, nodes)] = found
            time = bench.engine_time("distances", **arguments)
            for name, peer in peers.items():
                theirs, peer_time = timed(partial(peer, weighted))
                assert np.array_equal(ours, theirs)
                work = f"distances, {search.name}, {kind(weighted)}"
                yield Figure(work, time, peer_name=name, peer=peer_time)
        graph.release()


@benchmark
def paths_through_sql(bench: Bench) -> Figures:
    session = bench.sql
    session.execute("SELECT gpugraph.track('g')")
    rng = np.random.default_rng(0)
    starts = rng.choice(np.unique(bench.edges.src[: 1 << 20]), 200).tolist()
    goals = rng.choice(np.unique(bench.edges.dst[: 1 << 20]), 200).tolist()
    libpq = session.pgconn
    pair = "SELECT * FROM gpugraph.shortest_paths('g', ARRAY[$1::bigint], ARRAY[$2::bigint])"
    libpq.prepare(b"pair", pair.encode())
    calls = [
        partial(libpq.exec_prepared, b"pair", [b"%d" % a, b"%d" % b]) for a, b in zip(starts, goals)
    ]
    assert sum(call().ntuples > 1 for call in calls) > len(calls) / 2
    time = statistics.median(map(milliseconds, calls))
    yield Figure("shortest_paths, one unweighted pair, prepared", time, at_most=1)

    session.table("starts", "nodes bigint[]", [(bench.some_nodes(10000).tolist(),)])
    one_hop = """SELECT count(*) FROM gpugraph.distances('g', (SELECT nodes FROM starts),
                                                         max_distance => 1, per_start => true)"""
    lateral = "SELECT count(*) FROM starts, unnest(nodes) n, gpugraph.k_hop('g', ARRAY[n], 1)"
    count, lateral_time = timed(lambda: session.value(lateral))
    assert count == session.value(one_hop)
    work = "One hop from each of 10,000 nodes, counted"
    time = query_time(session, one_hop)
    yield Figure(work, time, peer_name="k_hop by LATERAL", peer=lateral_time, at_most=30)


@benchmark
def walks_and_cycles(bench: Bench) -> Figures:
    nodes, length = bench.some_nodes(400000), 80
    walks = {"graph": bench.graph, "nodes": nodes, "length": length, "direction": "both"}
    walks |= {"weighted": False, "random_seed": 1}
    for name, p, q, target in ("uniform", 1.0, 1.0, 1000), ("p = 0.5, q = 2", 0.5, 2.0, None):
        time = bench.engine_time("random_walks", **walks, p=p, q=q)
        rate = len(nodes) * length / time / 1e3
        yield Figure(f"random_walks, {name}", rate, "M steps/s", at_least=target)

    time = bench.engine_time("cycles", graph=bench.graph, nodes=nodes[:10], max_length=6, top=1000)
    yield Figure("cycles of up to 6 edges, the first 1,000 through each of 10 nodes", time)
