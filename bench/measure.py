"""What every benchmark shares: its inputs, its clocks and the form of its results."""

from __future__ import annotations

import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from data import Edges, load, rmat
from harness.cluster import Cluster, Session
from harness.engine import Array, Client, Engine, Handle

SERVER_SETTINGS = {
    "shared_buffers": "12GB",
    "work_mem": "1GB",
    "maintenance_work_mem": "8GB",
    "max_worker_processes": 40,
    "max_parallel_workers": 32,
    "max_parallel_workers_per_gather": 15,
    "max_parallel_maintenance_workers": 15,
    "random_page_cost": 1.1,
    "jit": "off",
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "max_wal_size": "20GB",
    "autovacuum": "off",
    "client_min_messages": "warning",
    "gpugraph.memory_limit": 0,
}


@dataclass
class Figure:
    """One measurement. Speed-ups are peer / ours, and a limit is on ours."""

    work: str
    ours: float
    unit: str = "ms"
    peer_name: str = ""
    peer: float | None = None
    speedup_target: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def speedup(self) -> float | None:
        return None if self.peer is None else self.peer / self.ours

    @property
    def is_met(self) -> bool | None:
        if self.speedup_target is not None and self.speedup is not None:
            return self.speedup >= self.speedup_target
        if self.at_most is not None:
            return self.ours <= self.at_most
        return None if self.at_least is None else self.ours >= self.at_least


Figures = Iterator[Figure]
statement_numbers = itertools.count()
BENCHMARKS: dict[str, Callable[[Bench], Figures]] = {}


def benchmark(function: Callable[[Bench], Figures]) -> Callable[[Bench], Figures]:
    BENCHMARKS[function.__name__] = function
    return function


def median_of(sample: Callable[[], float]) -> float:
    """After a warm-up, up to 15 samples: fewer, but at least 3, once they have taken 2 seconds."""
    sample()
    samples: list[float] = []
    start = time.monotonic()
    while len(samples) < 3 or (len(samples) < 15 and time.monotonic() - start < 2):
        samples.append(sample())
    return statistics.median(samples)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The answer and the milliseconds of one run."""
    answers = []
    time = milliseconds(lambda: answers.append(work()))
    return answers[0], time


def wall_time(work: Callable[[], object]) -> float:
    return median_of(lambda: milliseconds(work))


def query_time(session: Session, sql: str) -> float:
    return wall_time(lambda: session.execute(sql))


def prepared(session: Session, sql: str, nodes: Array) -> Callable[[], Any]:
    """A call with the list as $1, through libpq alone, so that the driver's work is not counted."""
    name = f"statement{next(statement_numbers)}".encode()
    array = session.value("SELECT array_send(%s::bigint[])", nodes.tolist())
    session.pgconn.prepare(name, sql.encode())

    def call() -> Any:
        result = session.pgconn.exec_prepared(name, [array], [1], 1)
        assert not result.error_message, result.error_message
        return result

    call()
    return call


def pgbench(
    cluster: Cluster, device: str, script: str, *options: str, seconds: int = 2
) -> list[float]:
    """The milliseconds that each run of a prepared statement took."""
    prefix = f"pgbench{next(statement_numbers)}"
    options = ("-n", "-Mprepared", f"-T{seconds}", "-l", f"--log-prefix={prefix}", "-f-", *options)
    cluster.run("pgbench", *options, f"options=-cgpugraph.device={device}", stdin=f"{script};\n")
    logs = list(cluster.home.glob(f"{prefix}.*"))
    times = [int(line.split()[2]) / 1000 for log in logs for line in log.read_text().splitlines()]
    for log in logs:
        log.unlink()
    return times


def two_core_cluster() -> Cluster:
    """A server that, with its workers and its engine, runs on two cores."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    try:
        return Cluster(
            {**SERVER_SETTINGS, "shared_buffers": "1GB", "max_parallel_workers_per_gather": 1}
        )
    finally:
        os.sched_setaffinity(0, cores)


@dataclass
class Bench:
    """Makes each input when a benchmark first asks for it."""

    device: str
    scale: int
    stack: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def edges(self) -> Edges:
        return rmat(self.scale, 16 << self.scale)

    def with_own_engine(self) -> Bench:
        """The same edges, for a benchmark that needs an engine with nothing else in it."""
        other = Bench(self.device, self.scale)
        other.edges = self.edges
        return other

    @cached_property
    def engine(self) -> Engine:
        return self.stack.enter_context(Engine(self.device))

    @cached_property
    def client(self) -> Client:
        return self.engine.connect()

    @cached_property
    def graph(self) -> Handle:
        return self.client.build("graph", self.edges.src, self.edges.dst, None, None)

    @cached_property
    def nodes(self) -> Array:
        return self.client.call("renumber", map=self.graph).columns()[0]

    def some_nodes(self, count: int, seed: int = 0) -> Array:
        count = min(count, len(self.nodes) // 4)
        return np.random.default_rng(seed).choice(self.nodes, count, replace=False)

    def engine_time(self, name: str, /, **arguments: Any) -> float:
        """The operator's own time, with its result left on the device."""

        def sample() -> float:
            result = self.client.call(name, **arguments)
            result.release()
            return float(result.reply.milliseconds)

        return median_of(sample)

    def times_on(self, graph: Handle, calls: dict[str, dict[str, Any]]) -> dict[str, float]:
        """Each operator's own time, with these arguments. Releases the graph."""
        found = {}
        for name in [*calls] * 2:  # the first round builds the derived forms
            result = self.client.call(name, graph=graph, **calls[name])
            result.release()
            found[name] = float(result.reply.milliseconds)
        graph.release()
        return found

    @cached_property
    def cluster(self) -> Cluster:
        return self.stack.enter_context(Cluster(SERVER_SETTINGS))

    @cached_property
    def sql(self) -> Session:
        """With the graph as the table g, in shared buffers, and a list as listed.nodes."""
        session = self.cluster.session(self.device)
        load(session, "g", src=self.edges.src, dst=self.edges.dst)
        session.execute("ALTER TABLE g SET (parallel_workers = 15)")
        session.execute("CREATE EXTENSION pg_prewarm; SELECT pg_prewarm('g')")
        store_list(session, self.some_nodes(100000))
        return session


def store_list(session: Session, nodes: Array) -> None:
    """Both as rows, for plain SQL, and as one array."""
    session.execute("DROP TABLE IF EXISTS list_rows, listed")
    load(session, "list_rows", node=nodes, idx=np.arange(len(nodes)))
    session.execute(
        """CREATE UNIQUE INDEX ON list_rows (node);
           CREATE TABLE listed AS SELECT array_agg(node ORDER BY idx) AS nodes FROM list_rows"""
    )
