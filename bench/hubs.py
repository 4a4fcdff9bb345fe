"""Small questions beside a hub: each on a large star, beside the same on a small star."""

from __future__ import annotations

from typing import Any

import numpy as np

from harness.paths import search_arguments
from measure import Bench, Figure, Figures, benchmark

SMALL_STAR = 1 << 13


def questions() -> dict[str, tuple[str, dict[str, Any]]]:
    """For each row, the operator and its arguments. Node 0 is the hub."""
    leaves, hub = np.arange(1, 1001), np.array([0])
    pairs = {"src": leaves, "dst": leaves + 1}
    walks = {"length": 20, "direction": "out", "weighted": True, "random_seed": 1}
    draws = {"direction": "out", "weighted": True, "replace": False, "random_seed": 1}
    return {
        "shortest_paths, one pair of leaves": (
            "shortest_paths",
            {"src": leaves[:1], "dst": leaves[1:2], **search_arguments()},
        ),
        "shortest_paths, 1,000 pairs of leaves": ("shortest_paths", pairs | search_arguments()),
        "shortest_paths, 1,000 pairs of leaves, weighted": (
            "shortest_paths",
            pairs | search_arguments(weighted=True),
        ),
        "cycles of up to 6 edges from 1,000 leaves": (
            "cycles",
            {"nodes": leaves, "max_length": 6, "top": -1},
        ),
        "random_walks from 1,000 leaves, weighted, q = 1e6": (
            "random_walks",
            {"nodes": leaves, "p": 1.0, "q": 1e6, **walks},
        ),
        "random_walks from 1,000 leaves, weighted, unbiased": (
            "random_walks",
            {"nodes": leaves, "p": 1.0, "q": 1.0, **walks},
        ),
        "subgraph of the hub and 9 leaves": ("subgraph", {"nodes": np.arange(10)}),
        "sample 10 of the hub's edges, weighted": (
            "sample",
            {"nodes": hub, "fanouts": np.array([10]), **draws},
        ),
    }


def times_on_star(bench: Bench, size: int) -> dict[str, float]:
    leaves = np.arange(1, size + 1)
    src, dst = np.append(0 * leaves, leaves), np.append(leaves, 0 * leaves)
    weights = np.random.default_rng(0).uniform(1, 2, 2 * size)
    graph = bench.client.build("graph", src, dst, weights, None)
    times = {
        work: bench.engine_time(operator, graph=graph, **arguments)
        for work, (operator, arguments) in questions().items()
    }
    graph.release()
    return times


@benchmark
def beside_a_hub(bench: Bench) -> Figures:
    """Work that followed the hub would slow as the sizes do. Binary searches only miss caches."""
    size = max(4 << bench.scale, 8 * SMALL_STAR)
    small, large = times_on_star(bench, SMALL_STAR), times_on_star(bench, size)
    for work, time in large.items():
        yield Figure(
            f"Star of {size:,} leaves: {work}",
            time,
            peer_name=f"{SMALL_STAR:,} leaves",
            peer=small[work],
        )
