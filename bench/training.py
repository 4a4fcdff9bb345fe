"""Training from Python: what loading adds to a step, and the loader beside PyG's own.

PyTorch is imported inside the functions, since other rows do without it.
"""

from __future__ import annotations

import gc
import os
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from data import load
from harness.cluster import Cluster, Session
from measure import SERVER_SETTINGS, Bench, Figure, Figures, benchmark, milliseconds

WIDTH, HIDDEN, CLASSES = 100, 256, 47
SEEDS, FANOUTS = 1024, [15, 10, 5]
TIMES = 1 << 20
CATEGORIES = {"country": 200, "plan": 5}


def create_features(session: Session, table: str, graph: str) -> None:
    """For each node a slice of one random array, which is far quicker to make than fresh numbers."""
    pool = ",".join(map(str, np.random.default_rng(0).normal(size=128 + WIDTH).round(3)))
    session.execute(
        f"""CREATE TABLE {table} AS
            SELECT node, ('{{{pool}}}'::real[])[(node & 127) + 1 : (node & 127) + {WIDTH}] features
            FROM gpugraph.nodes('{graph}');
            SELECT gpugraph.track('{table}')"""
    )


@contextmanager
def training_tables(bench: Bench) -> Iterator[str]:
    """Adds node_features, and timed_g with a time for each edge. Yields the connection string."""
    session = bench.sql
    session.execute(
        f"""CREATE VIEW timed_g AS SELECT src, dst, (src # (dst >> 20)) & {TIMES - 1} AS time FROM g;
            SELECT gpugraph.track('g')"""
    )
    try:
        create_features(session, "node_features", "g")
        yield f"{bench.cluster.conninfo()} options=-cgpugraph.device={bench.device}"
    finally:
        session.execute("DROP VIEW timed_g; DROP TABLE IF EXISTS node_features")
        session.execute("SELECT gpugraph.untrack('g')")


def make_loader(bench: Bench, graph: Any, batches: int, is_timed: bool, **options: Any) -> Any:
    """Seeds' times are in the later half of the edges', as when a model learns from recent data."""
    import gpugraph

    rng, count = np.random.default_rng(0), batches * SEEDS
    return gpugraph.NeighborLoader(
        graph,
        FANOUTS,
        input_nodes=rng.choice(bench.nodes, count),
        input_time=rng.integers(TIMES // 2, TIMES, count) if is_timed else None,
        input_label=rng.integers(CLASSES, size=count),
        batch_size=SEEDS,
        shuffle=True,
        seed=0,
        **{"device": bench.device, **options},
    )


def make_step(device: str, categories: Sequence[int] = ()) -> Callable[[Any], None]:
    """With categories, the model adds their embeddings and the edges' features to the nodes'."""
    import torch
    from torch_geometric.nn import GraphSAGE

    model = GraphSAGE(WIDTH, HIDDEN, len(FANOUTS), CLASSES)
    embeddings = torch.nn.ModuleList(torch.nn.Embedding(count, WIDTH) for count in categories)
    edge_encoder = torch.nn.Linear(2, WIDTH)
    parts = torch.nn.ModuleList([model, embeddings, edge_encoder]).to(device)
    optimizer = torch.optim.Adam(parts.parameters())

    def step(batch: Any) -> None:
        optimizer.zero_grad()
        x = batch.x
        if categories:
            sums = x.new_zeros(len(x), 2).index_add(0, batch.edge_index[1], batch.edge_attr)
            x = x + edge_encoder(sums)
            x = x + sum(embed(codes) for embed, codes in zip(embeddings, batch.x_category.T))
        scores = model(x, batch.edge_index)[: batch.batch_size]
        torch.nn.functional.cross_entropy(scores, batch.y).backward()
        optimizer.step()

    return step


def time_per_batch(batches: Any, use: Callable[[Any], object], epochs: int = 3) -> float:
    """The median of whole epochs, each from its start until the GPU is idle, after one to warm up."""
    import torch

    def run_epoch() -> None:
        for batch in batches:
            use(batch)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    run_epoch()
    return statistics.median(milliseconds(run_epoch) for _ in range(epochs)) / len(batches)


def size_of(batches: Iterable[Any]) -> str:
    return f"{statistics.mean(batch.num_nodes for batch in batches):,.0f} nodes"


def against_the_step(
    bench: Bench, graph: Any, name: str, is_timed: bool, limits: dict[int, float]
) -> Figures:
    """`limits` has the target for each number of workers, in times the step alone."""
    count, step = 40 if is_timed else 80, make_step(bench.device, graph.categories())
    with make_loader(bench, graph, count, is_timed, num_workers=2) as loader:
        loaded = list(loader)
        assert loader.is_lent == (bench.device == "cuda")
        yield Figure(f"{name} of {size_of(loaded)}, same host", time_per_batch(loader, id, 1))
    alone = time_per_batch(loaded, step)
    del loaded
    for workers, limit in limits.items():
        with make_loader(bench, graph, count, is_timed, num_workers=workers) as loader:
            both = time_per_batch(loader, step)
        work = f"{name} and a GraphSAGE step, {workers} workers"
        yield Figure(work, both, "ms", "the step alone", alone, at_most=round(limit * alone, 2))


@benchmark
def training(bench: Bench) -> Figures:
    import gpugraph

    with training_tables(bench) as conninfo:
        plain, timed = (gpugraph.Graph(conninfo, g, "node_features") for g in ("g", "timed_g"))
        yield from against_the_step(bench, plain, "A batch", False, {2: 1.2, 6: 1.2})
        yield from against_the_step(bench, timed, "A batch with time", True, {2: 1.5, 6: 1.5})
        with make_loader(bench, plain, 48, False, num_workers=8, borrow=False) as loader:
            yield Figure(
                "A batch over 8 ordinary connections", time_per_batch(loader, id), at_most=30
            )


@benchmark
def training_with_columns(bench: Bench) -> Figures:
    """The same graph, with two categories of text for each node and two features for each edge."""
    import gpugraph

    texts = (f"'{name}' || node % {count // 2 + 1} AS {name}" for name, count in CATEGORIES.items())
    with training_tables(bench) as conninfo:
        try:
            bench.sql.execute(
                f"""CREATE SCHEMA columns;
                    CREATE VIEW columns.nodes AS SELECT *, {", ".join(texts)} FROM node_features;
                    CREATE VIEW columns.edges AS SELECT src, dst, src & 3 AS stars,
                                                        (dst & 1023)::real / 1024::real AS price FROM g"""
            )
            graph = gpugraph.Graph(
                conninfo,
                "columns.edges",
                ("columns.nodes", {"features": "number"} | dict.fromkeys(CATEGORIES, "category")),
                edge_features=["stars", "price"],
                schema="columns",
            )
            name = "A batch with categories and edge features"
            yield from against_the_step(bench, graph, name, False, {4: 1.2})
        finally:
            bench.sql.execute("DROP SCHEMA IF EXISTS columns CASCADE")


@contextmanager
def on_two_cores() -> Iterator[None]:
    """This thread, and the threads, servers and workers that it starts."""
    import torch

    cores, threads = os.sched_getaffinity(0), torch.get_num_threads()
    os.sched_setaffinity(0, sorted(cores)[:2])
    torch.set_num_threads(2)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
        torch.set_num_threads(threads)


@benchmark
def training_on_cpu(bench: Bench) -> Figures:
    """Users buy items, at a time. Each loader gets the better of 0 and 2 workers."""
    import torch
    import torch_geometric

    import gpugraph

    if not torch_geometric.typing.WITH_PYG_LIB:
        print("training_on_cpu needs pyg-lib")
        return
    rng, buys = np.random.default_rng(0), ("user", "buys", "item")
    users, src = np.unique(bench.edges.src, return_inverse=True)
    items, dst = np.unique(bench.edges.dst, return_inverse=True)
    times = rng.integers(TIMES, size=len(src))
    seeds, seed_times = (
        rng.integers(len(users), size=8 * SEEDS),
        rng.integers(TIMES // 2, TIMES, 8 * SEEDS),
    )

    data = torch_geometric.data.HeteroData()
    data["user"].x, data["item"].x = torch.randn(len(users), WIDTH), torch.randn(len(items), WIDTH)
    for edge_type, ends in ((buys, [src, dst]), (("item", "rev_buys", "user"), [dst, src])):
        data[edge_type].edge_index = torch.from_numpy(np.stack(ends))
        data[edge_type].edge_time = torch.from_numpy(times)
    sampler = torch_geometric.sampler.NeighborSampler(data, FANOUTS, time_attr="edge_time")
    shared = {"input_time": torch.from_numpy(seed_times), "batch_size": SEEDS}

    with on_two_cores(), Cluster(SERVER_SETTINGS) as cluster, cluster.session("cpu") as session:
        load(session, "buys", src=users[src], dst=items[dst], time=times)
        session.execute("SELECT gpugraph.track('buys')")
        create_features(session, "features", "buys")
        conninfo = f"{cluster.conninfo()} options=-cgpugraph.device=cpu"
        features = {"user": "features", "item": "features"}
        graph = gpugraph.Graph(conninfo, {buys: "buys"}, features, reverse=True)
        ours, theirs = [], []
        for workers in (0, 2):
            own = gpugraph.NeighborLoader(
                graph, FANOUTS, ("user", users[seeds]), num_workers=workers, **shared
            )
            peer = torch_geometric.loader.NeighborLoader(
                data,
                FANOUTS,
                ("user", torch.from_numpy(seeds)),
                time_attr="edge_time",
                neighbor_sampler=sampler,
                num_workers=workers,
                persistent_workers=workers > 0,
                **shared,
            )
            own_batch, peer_batch = next(iter(own)), next(iter(peer))
            assert abs(own_batch.num_nodes / peer_batch.num_nodes - 1) < 0.05
            with own:
                ours.append(time_per_batch(own, id))
            theirs.append(time_per_batch(peer, id))
            # Its forked workers hold our pipe to the engine, which would wait for them at the end.
            del peer
            gc.collect()
    name = f"A typed, temporal batch of {size_of([own_batch])}, CPU engine on 2 cores"
    yield Figure(name, min(ours), "ms", "pyg-lib in memory", min(theirs), 0.5)
