"""The engine alone, beside PyTorch, PyG and SciPy on the same device and data.

Both sides of a row start from the same kind of input and end with the same result. Where one side
renumbers 64-bit ids or sums repeats within its time, so does the other.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from data import Edges, random_ids, rmat
from harness.engine import Array, Handle
from measure import Bench, Figure, Figures, benchmark, median_of, milliseconds, wall_time

PAGERANK_ITERATIONS = 20


class Torch:
    """PyTorch on the benchmark's device. It is imported here, since other rows do without it."""

    def __init__(self, bench: Bench) -> None:
        import torch

        warnings.filterwarnings("ignore", "Sparse (CSR|invariant)")
        self.torch: Any = torch
        self.device = bench.device
        torch.cuda.empty_cache()

    def tensor(self, array: Array) -> Any:
        return self.torch.from_numpy(array).to(self.device)

    def time(self, work: Callable[[], object]) -> float:
        def finish() -> None:
            work()
            if self.device == "cuda":
                self.torch.cuda.synchronize()

        return wall_time(finish)

    def number(self, nodes: Array, edges: Edges) -> Any:
        return self.torch.searchsorted(
            self.tensor(nodes), self.tensor(np.stack([edges.src, edges.dst]))
        )

    def coo(self, ends: Any, weights: Any, size: int) -> Any:
        return self.torch.sparse_coo_tensor(ends, weights, (size, size))

    def csr(self, ends: Any, weights: Any, size: int) -> Any:
        """With 32-bit indices, which is cuSPARSE's faster path."""
        wide = self.coo(ends, weights, size).coalesce().to_sparse_csr()
        parts = wide.crow_indices().int(), wide.col_indices().int(), wide.values()
        return self.torch.sparse_csr_tensor(*parts, wide.shape)


def assert_near(ours: Array, theirs: Any, tolerance: float) -> None:
    expected = theirs.cpu().numpy()
    assert np.linalg.norm(ours - expected) <= tolerance * np.linalg.norm(expected)


def keyed_rows(nodes: Any, coalesced: Any) -> Any:
    return nodes[coalesced.indices()], coalesced.values()


def assert_same_rows(result: Handle, theirs: Any) -> None:
    """But for zeros: on a GPU, PyTorch's product keeps one for each entry without a partner."""
    (src, dst, weights), (ends, values) = result.columns(), theirs
    assert np.array_equal(np.stack([src, dst])[:, weights != 0], ends[:, values != 0].cpu().numpy())
    assert_near(weights[weights != 0], values[values != 0], 1e-12)


def time_from_rows(bench: Bench, name: str, **uploads: Handle) -> float:
    """The engine's time to build a graph of each upload, and to run an operator on them."""

    def sample() -> float:
        graphs = {key: bench.client.call("build_graph", rows=rows) for key, rows in uploads.items()}
        steps = [*graphs.values(), call(bench, name, graphs)]
        for step in steps:
            step.release()
        return float(sum(step.reply.milliseconds for step in steps))

    return median_of(sample)


def call(bench: Bench, name: str, arguments: dict[str, Any]) -> Handle:
    return bench.client.call(name, **arguments)


@benchmark
def build(bench: Bench) -> Figures:
    peer, edges = Torch(bench), bench.edges
    ends, weights = peer.tensor(np.stack([edges.src, edges.dst])), peer.tensor(edges.weights)

    def keeping_repeats() -> Any:
        nodes, (src, dst) = peer.torch.unique(ends, return_inverse=True)
        pairs, order = (src << 32 | dst).sort()
        starts = peer.torch.arange(len(nodes) + 1, device=bench.device) << 32
        return peer.torch.searchsorted(pairs, starts), pairs.int(), weights[order]

    def summing_repeats() -> Any:
        nodes, numbered = peer.torch.unique(ends, return_inverse=True)
        return keyed_rows(nodes, peer.coo(numbered, weights, len(nodes)).coalesce())

    rows = bench.client.upload(edges.src, edges.dst, edges.weights, None)
    graph = bench.client.call("build_graph", rows=rows)
    _, offsets, targets, *_ = bench.client.call("csr", graph=graph).columns()
    for ours, theirs in zip((offsets, targets), keeping_repeats()):
        assert np.array_equal(ours, theirs.cpu().numpy())
    assert_same_rows(bench.client.call("sparse_coalesce", a=graph), summing_repeats())
    graph.release()

    ours, theirs = bench.engine_time("build_graph", rows=rows), peer.time(keeping_repeats)
    yield Figure("Renumber and build CSR, weighted", ours, "ms", "PyTorch", theirs, 5)
    ours, theirs = time_from_rows(bench, "sparse_coalesce", a=rows), peer.time(summing_repeats)
    yield Figure("sparse_coalesce, from unsorted 64-bit rows", ours, "ms", "PyTorch", theirs)
    rows.release()


@benchmark
def lookup(bench: Bench) -> Figures:
    peer, count = Torch(bench), len(bench.edges)
    keys = peer.tensor(random_ids(count))
    positions = peer.torch.randperm(count, device=bench.device)
    gather = partial(peer.torch.index_select, keys, 0, positions)
    queries = gather()
    uploaded = bench.client.upload(queries.cpu().numpy())
    table = bench.client.build("map", keys.cpu().numpy(), None)
    (found,) = bench.client.call("lookup", map=table, queries=uploaded, missing=-1).columns()
    assert peer.torch.equal(keys.unique()[peer.tensor(found)], queries)
    ours = bench.engine_time("lookup", map=table, queries=uploaded, missing=-1)
    yield Figure("Look up every key of a map", ours, "ms", "random gather", peer.time(gather), 0.85)
    table.release()
    uploaded.release()


@benchmark
def subgraph(bench: Bench) -> Figures:
    from torch_geometric.utils import subgraph as pyg_subgraph

    peer, listed = Torch(bench), bench.some_nodes(100000)
    ends = peer.number(bench.nodes, bench.edges)
    subset = peer.tensor(np.searchsorted(bench.nodes, listed))
    in_pyg = partial(pyg_subgraph, subset, ends, relabel_nodes=True, num_nodes=len(bench.nodes))
    src, dst = in_pyg()[0].cpu().numpy()
    *_, src_idx, dst_idx = bench.client.call("subgraph", graph=bench.graph, nodes=listed).columns()
    assert np.array_equal(np.sort(src << 32 | dst), src_idx.astype(np.int64) << 32 | dst_idx)

    def with_copies() -> float:
        result = bench.client.call("subgraph", graph=bench.graph, nodes=listed)
        list(result.chunks())
        return float(result.reply.milliseconds + result.reply.copy_milliseconds)

    ours = median_of(with_copies)
    yield Figure("Subgraph of 100,000 nodes, with copies", ours, "ms", "PyG", peer.time(in_pyg), 3)
    yield Figure(
        "The same, without the copy out",
        bench.engine_time("subgraph", graph=bench.graph, nodes=listed),
    )


@benchmark
def sparse(bench: Bench) -> Figures:
    peer = Torch(bench)
    sides = [rmat(bench.scale, 4 << bench.scale, seed) for seed in (1, 2)]
    ends = peer.tensor(np.stack([(side.src, side.dst) for side in sides]))
    weights = [peer.tensor(side.weights) for side in sides]
    uploads = [bench.client.upload(side.src, side.dst, side.weights, None) for side in sides]
    graphs = [bench.client.call("build_graph", rows=rows) for rows in uploads]

    def renumber() -> list[Any]:
        nodes, numbered = peer.torch.unique(ends, return_inverse=True)
        return [nodes, *(peer.coo(*side, len(nodes)) for side in zip(numbered, weights))]

    def in_torch(name: str, nodes: Any, a: Any, b: Any) -> Any:
        result = a * b if name == "sparse_mul" else a.sparse_mask(b.coalesce())
        return keyed_rows(nodes, result.coalesce())

    def from_rows(name: str) -> Any:
        return in_torch(name, *renumber())

    nodes, a, b = renumber()
    resident = nodes, a.coalesce(), b.coalesce()
    for name, second in ("sparse_mul", "b"), ("sparse_mask", "mask"):
        operands: dict[str, Any] = {"a": graphs[0], second: graphs[1]}
        assert_same_rows(call(bench, name, operands), in_torch(name, *resident))
        ours = bench.engine_time(name, **operands)
        theirs = peer.time(partial(in_torch, name, *resident))
        yield Figure(f"{name}, resident", ours, "ms", "PyTorch", theirs, 2)
        ours = time_from_rows(bench, name, **{"a": uploads[0], second: uploads[1]})
        theirs = peer.time(partial(from_rows, name))
        yield Figure(f"{name}, from unsorted 64-bit rows", ours, "ms", "PyTorch", theirs, 2)
    for handle in (*uploads, *graphs):
        handle.release()


@benchmark
def dense(bench: Bench) -> Figures:
    peer, edges, nodes = Torch(bench), bench.edges, bench.nodes
    graph = bench.client.build("graph", edges.src, edges.dst, edges.weights, None)
    ends, rng = peer.number(nodes, edges), np.random.default_rng(0)
    for work, kind, values, name, options in (
        ("spmv, float64", "vector", rng.random(len(nodes)), "spmv", {}),
        (
            "spmm of width 64, float32",
            "features",
            rng.random((len(nodes), 64), np.float32),
            "spmm",
            {"reduce": "sum", "hops": 1, "dtype": "float32"},
        ),
    ):
        matrix = peer.csr(ends, peer.tensor(edges.weights.astype(values.dtype)), len(nodes))
        in_torch = partial(matrix.matmul, peer.tensor(values))
        resident = bench.client.build(kind, nodes, values)
        arguments = {"graph": graph, kind: resident, "direction": "out", **options}
        assert_near(bench.client.call(name, **arguments).columns()[1], in_torch(), 1e-4)
        ours, target = bench.engine_time(name, **arguments), 1.25 if name == "spmv" else 1
        yield Figure(work, ours, "ms", "cuSPARSE", peer.time(in_torch), target)
        resident.release()
    graph.release()


@benchmark
def gcn(bench: Bench) -> Figures:
    """PyG's time leaves out the step from its normalized edges to the CSR that it multiplies."""
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    peer, size = Torch(bench), len(bench.nodes)
    values = np.random.default_rng(0).random((size, 64), np.float32)
    ends, dense = peer.number(bench.nodes, bench.edges), peer.tensor(values)
    normalize = partial(gcn_norm, ends, num_nodes=size, flow="target_to_source")
    looped, scales = normalize()
    matrix = peer.csr(looped, scales, size)
    features = bench.client.build("features", bench.nodes, values)
    arguments: dict[str, Any] = {"graph": bench.graph, "features": features, "direction": "out"}
    arguments |= {"reduce": "gcn", "hops": 1, "dtype": "float32"}
    assert_near(call(bench, "spmm", arguments).columns()[1], matrix @ dense, 1e-4)
    ours = bench.engine_time("spmm", **arguments)
    theirs = peer.time(lambda: (normalize(), matrix @ dense))
    yield Figure("spmm of width 64 with gcn", ours, "ms", "PyG and cuSPARSE", theirs)
    features.release()


@benchmark
def neighbour_stats(bench: Bench) -> Figures:
    peer, size = Torch(bench), len(bench.nodes)
    values = np.random.default_rng(0).random(size)
    ends, on_device = peer.number(bench.nodes, bench.edges), peer.tensor(values)
    pairs = peer.csr(ends, peer.torch.ones_like(ends[0]), size)
    offsets, neighbours = pairs.crow_indices(), pairs.col_indices()

    def in_torch() -> list[Any]:
        reduce = partial(peer.torch.segment_reduce, on_device[neighbours], offsets=offsets)
        counts, sums = offsets.diff(), reduce("sum")
        return [counts, sums, sums / counts, reduce("min"), reduce("max")]

    vector = bench.client.build("vector", bench.nodes, values)
    arguments: dict[str, Any] = {"graph": bench.graph, "vector": vector, "direction": "out"}
    _, *columns = call(bench, "neighbour_stats", arguments).columns()
    present = columns[0] > 0
    for column, expected in zip(columns, in_torch(), strict=True):
        assert_near(column[present], expected[peer.tensor(present)], 1e-12)
    ours = bench.engine_time("neighbour_stats", **arguments)
    yield Figure("neighbour_stats", ours, "ms", "PyTorch", peer.time(in_torch))
    vector.release()


@benchmark
def pagerank(bench: Bench) -> Figures:
    peer, size = Torch(bench), len(bench.nodes)
    ends = peer.number(bench.nodes, bench.edges)
    degrees = ends[0].bincount(minlength=size).double()
    matrix, dead_ends = peer.csr(ends.flip(0), 1 / degrees[ends[0]], size), (degrees == 0).double()

    def in_torch() -> Any:
        rank = peer.torch.full_like(degrees, 1 / size)
        for _ in range(PAGERANK_ITERATIONS):
            rank = 0.85 * (matrix @ rank) + (0.15 + 0.85 * rank.dot(dead_ends)) / size
        return rank

    name = "pagerank"
    arguments = dict(
        graph=bench.graph,
        damping=0.85,
        tolerance=0.0,
        max_iterations=PAGERANK_ITERATIONS,
        weighted=0,
        personalize=None,
    )
    assert_near(bench.client.call(name, **arguments).columns()[1], in_torch(), 1e-9)
    work = f"pagerank, {PAGERANK_ITERATIONS} iterations"
    ours = bench.engine_time(name, **arguments)
    yield Figure(work, ours, "ms", "PyTorch", peer.time(in_torch), at_most=8)


def scipy_matrix(bench: Bench, symmetric: bool) -> Any:
    peer = Torch(bench)
    ends = peer.number(bench.nodes, bench.edges)
    if symmetric:
        ends = peer.torch.cat([ends, ends.flip(0)], 1)
        ends = ends[:, ends[0] != ends[1]]
    csr = peer.csr(ends, peer.torch.ones_like(ends[0]).double(), len(bench.nodes)).cpu()
    parts = csr.values(), csr.col_indices(), csr.crow_indices()
    return scipy.sparse.csr_matrix(tuple(part.numpy() for part in parts), csr.shape)


@benchmark
def components(bench: Bench) -> Figures:
    matrix, answers = scipy_matrix(bench, symmetric=False), []
    theirs = milliseconds(
        lambda: answers.append(scipy.sparse.csgraph.connected_components(matrix, directed=False))
    )
    labels = answers[0][1]
    smallest = bench.nodes[np.unique(labels, return_index=True)[1]]
    assert np.array_equal(
        bench.client.call("components", graph=bench.graph).columns()[1], smallest[labels]
    )
    yield Figure(
        "components", bench.engine_time("components", graph=bench.graph), "ms", "SciPy", theirs, 100
    )


@benchmark
def components_on_cpu(bench: Bench) -> Figures:
    on_cpu = bench.with_own_engine()
    on_cpu.device = "cpu"
    with on_cpu.stack:
        answers = (b.client.call("components", graph=b.graph).columns()[1] for b in (bench, on_cpu))
        assert np.array_equal(*answers)
        work = "CPU engine: components, R-MAT, without inward lists"
        yield Figure(work, on_cpu.engine_time("components", graph=on_cpu.graph))


@benchmark
def triangles(bench: Bench) -> Figures:
    first = bench.client.call("triangles", graph=bench.graph)
    counts = first.columns()[1]
    # SciPy would take hours for every node.
    matrix = scipy_matrix(bench, symmetric=True)
    for node in np.random.default_rng(0).choice(len(counts), 30):
        around = matrix[node].indices
        assert matrix[around][:, around].nnz == 2 * counts[node]
    yield Figure("triangles", bench.engine_time("triangles", graph=bench.graph), at_most=500)
    yield Figure("triangles, first call on a graph", first.reply.milliseconds, at_most=500)
