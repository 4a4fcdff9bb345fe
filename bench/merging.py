"""Merging changed rows into a graph: in the engine beside a build, and with forms at the client."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from data import rmat
from harness.engine import Array, Handle
from live_tables import after_writes, live_graph
from measure import Bench, Figure, Figures, benchmark, prepared


def merge_time(bench: Bench, graph: Handle, removed: int, rows: Sequence[Array | None]) -> float:
    upload = bench.client.upload(*rows)
    taken = bench.engine_time("merge_graph", base=graph, rows=upload, removed=removed)
    upload.release()
    return taken


def merges(bench: Bench, what: str, columns: Sequence[Array | None], inward: bool) -> Figures:
    def first(count: int) -> list[Array | None]:
        return [None if column is None else column[:count] for column in columns]

    upload = bench.client.upload(*columns)
    build = bench.engine_time("build_graph", rows=upload)
    graph = bench.client.call("build_graph", rows=upload)
    upload.release()
    if inward:
        rules = {"weighted": False, "replace": False, "random_seed": 1, "direction": "in"}
        seeds, fanouts = bench.some_nodes(32), np.array([5])
        bench.client.call("sample", graph=graph, nodes=seeds, fanouts=fanouts, **rules).release()

    many = min(100_000, len(bench.edges) // 8)
    more = rmat(bench.scale, many, seed=1)
    for change, removed, rows in [
        ("an edge", 0, first(1)),
        ("an edge from a new node", 0, [np.array([0]), *first(1)[1:]]),
        (f"{many:,} edges", 0, [more.src, more.dst, *first(many)[2:]]),
        ("the removal of an edge", 1, first(1)),
    ]:
        ours = merge_time(bench, graph, removed, rows)
        yield Figure(f"Merging {change}{what}", ours, "ms", "a build", build)
    graph.release()


@benchmark
def merging(bench: Bench) -> Figures:
    edges = bench.edges
    yield from merges(bench, "", [edges.src, edges.dst, None, None], False)
    columns = [edges.src, edges.dst, edges.weights, np.arange(len(edges))]
    yield from merges(bench, ", with weights, ids and inward lists", columns, True)


@benchmark
def forms_after_a_row(bench: Bench) -> Figures:
    """At the client. Each call needs a form of the graph, which must follow the merge."""
    session, nodes = bench.sql, bench.some_nodes(32)
    session.execute(
        """CREATE VIEW with_times AS SELECT *, (src # dst) & 1048575 AS time FROM g;
           SELECT gpugraph.track('g')"""
    )
    calls = {
        "k_hop both ways": "k_hop('g', $1[1:1], 1, 'both')",
        "similarity": "similarity('g', $1[1:16], $1[17:32])",
        "sample_at": "sample_at('with_times', $1, array_fill(500000, ARRAY[32]), ARRAY[15, 10])",
    }
    with bench.cluster.connect(bench.device) as writer:
        write = partial(writer.execute, f"INSERT INTO g VALUES ({nodes[0]}, {nodes[1]})")
        for work, call in calls.items():
            query = f"SELECT * FROM gpugraph.{call.replace('$1', '($1::bigint[])')}"
            read = prepared(session, query, nodes)
            unwritten = after_writes(read, lambda: None)
            with live_graph(bench):
                written = after_writes(read, write)
            yield Figure(f"{work}, after one row", written, "ms", "no write", unwritten, at_most=3)
    session.execute(
        "SELECT gpugraph.evict('with_times'), gpugraph.evict('g'); DROP VIEW with_times"
    )
