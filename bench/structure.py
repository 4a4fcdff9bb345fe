"""Communities, cores, strong components and betweenness in the engine, beside SciPy and igraph."""

from __future__ import annotations

import importlib
import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from data import MOST_FOR_IGRAPH, Edges, as_igraph
from harness.cluster import ROOT
from harness.engine import Array, Handle
from measure import Bench, Figure, Figures, benchmark, timed

LEIDEN: dict[str, Any] = {"resolution": 1.0, "weighted": 0, "random_seed": 0}


def matrix_of(bench: Bench, graph: Handle) -> Any:
    """Over the positions of the nodes, with a 1 for each edge."""
    nodes, offsets, targets, *_ = bench.client.call("csr", graph=graph).columns()
    return scipy.sparse.csr_matrix((np.ones(len(targets)), targets, offsets), (len(nodes),) * 2)


def in_igraph(bench: Bench, graph: Handle, edge_count: int) -> Any:
    return as_igraph(matrix_of(bench, graph)) if edge_count <= MOST_FOR_IGRAPH else None


def values(bench: Bench, name: str, graph: Handle, **arguments: Any) -> Any:
    return bench.client.call(name, graph=graph, **arguments).columns()[1]


def modularity(bench: Bench, graph: Handle) -> float:
    nodes, names = bench.client.call("communities", graph=graph, **LEIDEN).columns()
    groups, matrix = np.searchsorted(nodes, names).astype(np.int32), matrix_of(bench, graph)
    src, dst = np.repeat(groups, np.diff(matrix.indptr)), groups[matrix.indices]
    volumes = sum(np.bincount(end, minlength=len(nodes)) for end in (src, dst))
    return float(np.mean(src == dst) - np.sum((volumes / (2 * len(src))) ** 2))


@benchmark
def strong_components(bench: Bench) -> Figures:
    matrix = matrix_of(bench, bench.graph)
    matrix.sum_duplicates()
    (_, labels), theirs = timed(
        lambda: scipy.sparse.csgraph.connected_components(matrix, connection="strong")
    )
    smallest = bench.nodes[np.unique(labels, return_index=True)[1]]
    assert np.array_equal(values(bench, "strong_components", bench.graph), smallest[labels])
    ours = bench.engine_time("strong_components", graph=bench.graph)
    yield Figure("strong_components", ours, "ms", "SciPy", theirs, at_most=20)


@benchmark
def core_numbers(bench: Bench) -> Figures:
    theirs = None
    if peer := in_igraph(bench, bench.graph, len(bench.edges)):
        cores, theirs = timed(peer.as_undirected().simplify().coreness)
        assert np.array_equal(values(bench, "core_numbers", bench.graph), cores)
    ours = bench.engine_time("core_numbers", graph=bench.graph)
    yield Figure("core_numbers", ours, "ms", "igraph", theirs, at_most=100)


@benchmark
def label_propagation(bench: Bench) -> Figures:
    """Without a peer, since igraph's is another, random method."""
    ours = bench.engine_time("label_propagation", graph=bench.graph, iterations=10)
    yield Figure("label_propagation, up to 10 iterations", ours, at_most=300)


@benchmark
def betweenness(bench: Bench) -> Figures:
    # Ends of edges, since a node without an edge out would cost nothing.
    sources, theirs = np.unique(bench.edges.src[:16]), None
    arguments: dict[str, Any] = {"direction": "out", "nodes": sources, "samples": -1}
    peer = in_igraph(bench, bench.graph, len(bench.edges))
    if peer and importlib.import_module("igraph").__version_info__ >= (0, 11):  # for `sources`
        simple, places = peer.simplify(), np.searchsorted(bench.nodes, sources).tolist()
        expected, total = timed(lambda: simple.betweenness(sources=places))
        assert np.allclose(values(bench, "betweenness", bench.graph, **arguments), expected)
        theirs = total / len(sources)
    ours = bench.engine_time("betweenness", graph=bench.graph, **arguments) / len(sources)
    yield Figure("betweenness, for each source", ours, "ms", "igraph", theirs, at_most=5)


def leiden_in_igraph(bench: Bench, graph: Handle, edge_count: int) -> tuple[Any, Any]:
    """The modularity and the time of its default two iterations, or two Nones."""
    if not (peer := in_igraph(bench, graph, edge_count)):
        return None, None
    random.seed(0)
    peer.to_undirected("each")
    found, time = timed(lambda: peer.community_leiden("modularity"))
    return peer.modularity(found.membership), time


def graphs_with_communities() -> Iterator[tuple[str, Edges]]:
    shared = Path(os.environ.get("GPUGRAPH_SHARED", ROOT.parent / "shared"), "data")
    for name, file in ("Cora", "cora.cites"), ("email-Eu-core", "email-Eu-core.csv"):
        if (shared / file).exists():
            yield name, Edges(*np.loadtxt(shared / file, np.int64, usecols=(0, 1)).T.copy())
    # Groups of 100 nodes, which half of the edges leave.
    rng, nodes, count = np.random.default_rng(0), 50000, 400000
    src, names = rng.integers(0, nodes, count), rng.permutation(nodes)
    inside = src // 100 * 100 + rng.integers(0, 100, count)
    dst = np.where(rng.random(count) < 0.5, inside, rng.integers(0, nodes, count))
    yield "a planted graph", Edges(names[src], names[dst])


def modularity_figure(name: str, ours: float, theirs: float | None, target: float | None) -> Figure:
    if theirs is None:
        return Figure(f"Modularity on {name}", ours, "")
    return Figure(f"Modularity on {name}, {ours:.4f}", ours / theirs, "x igraph", at_least=target)


@benchmark
def communities(bench: Bench) -> Figures:
    quality, theirs = leiden_in_igraph(bench, bench.graph, len(bench.edges))
    ours = bench.engine_time("communities", graph=bench.graph, **LEIDEN)
    yield Figure("communities", ours, "ms", "igraph", theirs, at_most=1000)
    yield modularity_figure("R-MAT", modularity(bench, bench.graph), quality, None)
    for name, edges in graphs_with_communities():
        graph = bench.client.build("graph", edges.src, edges.dst, None, None)
        quality, _ = leiden_in_igraph(bench, graph, len(edges))
        yield modularity_figure(name, modularity(bench, graph), quality, 0.99)
        graph.release()


def path(size: int) -> tuple[Array, Array]:
    return np.arange(size - 1), np.arange(1, size)


def star(size: int) -> tuple[Array, Array]:
    return np.zeros(size - 1, np.int64), np.arange(1, size)


def grid(size: int) -> tuple[Array, Array]:
    nodes = np.arange(round(size**0.5) ** 2).reshape(round(size**0.5), -1)
    return np.append(nodes[:-1], nodes[:, :-1]), np.append(nodes[1:], nodes[:, 1:])


def chain_of_cycles(size: int) -> tuple[Array, Array]:
    src, dst = path(size)
    return np.append(src, dst[::2]), np.append(dst, src[::2])


@benchmark
def deep_structure(bench: Bench) -> Figures:
    """The slowest function on each shape, and the one whose time grows most with the size."""
    size = 1 << max(bench.scale - 8, 10)
    calls: dict[str, dict[str, Any]] = {
        "strong_components": {},
        "topological_order": {},
        "core_numbers": {},
        "betweenness": {"direction": "out", "nodes": np.zeros(1, np.int64), "samples": -1},
        "communities": LEIDEN,
    }

    def times(ends: tuple[Array, Array]) -> dict[str, float]:
        return bench.times_on(bench.client.build("graph", *ends, None, None), calls)

    for shape in path, star, grid, chain_of_cycles:
        usual, tenfold = times(shape(size)), times(shape(10 * size))
        what = f"{shape.__name__.replace('_', ' ')} of {10 * size:,} nodes"
        slowest = max(tenfold, key=tenfold.__getitem__)
        yield Figure(f"The slowest on a {what}: {slowest}", tenfold[slowest])
        growth, name = max((tenfold[name] / usual[name], name) for name in calls)
        yield Figure(f"The most growth from a tenth of that: {name}", growth, "x")
