"""The engine's time for a mini-batch, without its way to the client."""

from __future__ import annotations

from typing import Any

import numpy as np

from harness.engine import Handle
from measure import Bench, Figure, Figures, benchmark, milliseconds

FANOUTS = [15, 10, 5]
WIDTH = 100
SEEDS = 1024
LATEST = 10**6


def one_type(graph: Handle, features: Handle | None, nodes: Any, **changes: Any) -> dict[str, Any]:
    """The operator's arguments for one node type and one edge type, as the extension passes them."""
    flags = "disjoint replace with_keys is_timed reverse holds_labels triplets foreign_key"
    numbers = "input_type key_type src_type dst_type node_time_scale edge_time_scale clock_epoch"
    more = "negative_count feature_time_scale inherits_time edge_ids induced now relation"
    return {
        **dict.fromkeys(f"{flags} {numbers} {more}".split(), 0),
        **dict.fromkeys(["feature_times", "edge_sources"]),
        **dict.fromkeys(["targets", "times", "keys", "node_times", "random_seed"]),
        "names": np.frombuffer(b"node\nedge\n", np.uint8),
        "edges": graph,
        "features": features,
        "nodes": nodes,
        "fanouts": np.array(FANOUTS),
        "strategy": "uniform",
        "dtype": "float32",
        "clock_scale": 1,
        "inclusive": 1,
        "columns": np.zeros(5, np.int64),
        **changes,
    }


@benchmark
def mini_batch(bench: Bench) -> Figures:
    client, edges, rng = bench.client, bench.edges, np.random.default_rng(0)
    values = np.broadcast_to(np.float32(0.5), (len(bench.nodes), WIDTH))
    features = client.build("features", bench.nodes, values)
    times = rng.integers(LATEST, size=len(edges))
    timed = client.build("graph", edges.src, edges.dst, None, None, times)
    born = client.build("times", bench.nodes, times[: len(bench.nodes)])
    seeds = bench.some_nodes(SEEDS)
    labels = rng.integers(len(edges), size=len(seeds))

    in_time = {"disjoint": 1, "is_timed": 1, "times": rng.integers(LATEST // 2, LATEST, len(seeds))}
    of_edges = one_type(timed, features, seeds, edge_time_scale=1, **in_time)
    first = milliseconds(lambda: client.call("mini_batch", **of_edges).release())
    yield Figure("mini_batch, the first of a timed graph, which sorts it", first)
    links = {"targets": edges.dst[labels], "negative_count": len(labels), "holds_labels": 1}
    for work, arguments in {
        "without features": one_type(bench.graph, None, seeds),
        f"width {WIDTH}": one_type(bench.graph, features, seeds),
        "time on edges": of_edges,
        "time on nodes": one_type(
            bench.graph, features, seeds, node_times=born, node_time_scale=1, **in_time
        ),
        "links, with negatives": one_type(bench.graph, features, edges.src[labels], **links),
    }.items():
        result = client.call("mini_batch", **arguments)
        result.release()
        title = f"mini_batch of {len(seeds):,}, {work}: {result.reply.bytes / 1e6:.0f} MB"
        yield Figure(title, bench.engine_time("mini_batch", **arguments))
    for handle in features, timed, born:
        handle.release()
