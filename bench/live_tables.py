"""Reads of a table that is being written, beside the same reads when it is not."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial

import numpy as np

from data import load, rmat
from harness.cluster import Cluster, Session, wait_until
from harness.engine import Array
from measure import (
    SERVER_SETTINGS,
    Bench,
    Figure,
    Figures,
    benchmark,
    median_of,
    milliseconds,
    pgbench,
    prepared,
    two_core_cluster,
    wall_time,
)

SUBGRAPH = "SELECT * FROM gpugraph.subgraph('g', $1)"
INWARD = "SELECT * FROM gpugraph.sample_batch('with_values', $1, ARRAY[15, 10], 'in')"
SAMPLES = 100
new_nodes = itertools.count(1)


@cache
def last_loaded_row(cluster: Cluster) -> str:
    """Asked before the first write to g, and not again, since deleted rows leave their pages."""
    last_page = "format('(%s,0)', pg_relation_size('g') / current_setting('block_size')::int - 1)"
    return cluster.psql(f"SELECT max(ctid) FROM g WHERE ctid > (SELECT {last_page}::tid)").strip()


@contextmanager
def live_graph(bench: Bench) -> Iterator[None]:
    """Checks that only merges served the reads, and then takes the new rows out of g again."""
    last, builds = last_loaded_row(bench.cluster), bench.sql.status("builds")
    yield
    assert bench.sql.status("builds") == builds
    bench.sql.execute(f"DELETE FROM g WHERE ctid > '{last}'")


def after_writes(read: Callable[[], object], write: Callable[[], object]) -> float:
    def sample() -> float:
        write()
        return milliseconds(read)

    return statistics.median(sample() for _ in range(SAMPLES))


def after_one_row(bench: Bench, work: str, query: str, nodes: Array, target: float) -> Figures:
    reader, writer = bench.sql, bench.cluster.connect(bench.device)
    read = prepared(reader, query, nodes)
    unwritten = after_writes(read, lambda: None)

    def insert(session: Session, is_new: bool) -> None:
        source = next(new_nodes) if is_new else nodes[0]
        session.execute(f"INSERT INTO g VALUES ({source}, {nodes[1]})")

    def in_own_transaction(is_new: bool) -> None:
        reader.execute("ROLLBACK AND CHAIN")
        insert(reader, is_new)

    with writer, live_graph(bench):
        for is_new, row in (False, "row"), (True, "row with a new node"):
            figure = partial(Figure, peer_name="no write", peer=unwritten, at_most=target)
            committed = after_writes(read, partial(insert, writer, is_new))
            yield figure(f"{work}, after another's {row}", committed)
            reader.execute("BEGIN")
            own = after_writes(read, partial(in_own_transaction, is_new))
            reader.execute("ROLLBACK")
            yield figure(f"{work}, after its own {row}", own)


@benchmark
def one_row(bench: Bench) -> Figures:
    bench.sql.execute(
        """CREATE VIEW with_values AS SELECT *, (src & 255)::float8 AS weight, src # dst AS id FROM g;
           SELECT gpugraph.track('g')"""
    )
    yield from after_one_row(
        bench, "Subgraph of 1,000 nodes", SUBGRAPH, bench.some_nodes(1000), 1.5
    )
    work = "Inward sample_batch of 32 nodes, with weights and ids"
    yield from after_one_row(bench, work, INWARD, bench.some_nodes(32), 4)
    bench.sql.execute("SELECT gpugraph.evict('with_values'); DROP VIEW with_values")


@benchmark
def many_rows(bench: Bench) -> Figures:
    session, count = bench.sql, min(100_000, len(bench.edges) // 32)
    more = rmat(bench.scale, count, seed=1)
    load(session, "more", src=more.src, dst=more.dst)
    session.execute("SELECT gpugraph.track('g')")
    read = prepared(session, SUBGRAPH, bench.some_nodes(1000))

    def sample() -> float:
        session.execute("INSERT INTO g TABLE more")
        return milliseconds(read)

    with live_graph(bench):
        merging = statistics.median(sample() for _ in range(7))
    session.execute("DROP TABLE more; SELECT gpugraph.evict('g')")
    work = f"Subgraph of 1,000 nodes, after a commit of {count:,} rows"
    yield Figure(work, merging, "ms", "a cold call", milliseconds(read), at_most=25)


@benchmark
def readers_and_writers(bench: Bench) -> Figures:
    session, nodes = bench.sql, bench.some_nodes(1000)
    session.execute("SELECT gpugraph.track('g')")
    session.execute("SELECT gpugraph.prewarm('g')")
    listed = f"'{{{','.join(map(str, nodes))}}}'"
    run = partial(pgbench, bench.cluster, bench.device)
    read = partial(run, SUBGRAPH.replace("$1", listed), "-c16", "-j16", seconds=4)
    write = f"\\set new random(1, 1000000)\nINSERT INTO g VALUES (:new, {nodes[0]})"

    alone = read()
    with live_graph(bench), ThreadPoolExecutor() as pool:
        writing = pool.submit(run, write, "-c4", "-j4", "-R1000", seconds=4)
        times, writes = read(), len(writing.result()) / 4
    work = f"16 readers beside {writes:,.0f} writes a second"
    yield Figure(work, len(times) / 4, "reads/s", at_least=2000)
    yield Figure("The same with no writes", len(alone) / 4, "reads/s")
    slow, slow_alone = (float(np.percentile(each, 99)) for each in (times, alone))
    yield Figure(f"{work}: 99% within", slow, "ms", "no writes", slow_alone, at_most=20)


@benchmark
def one_row_on_two_cores(bench: Bench) -> Figures:
    edges = rmat(17, 16 << 17)
    with two_core_cluster() as cluster, cluster.session("cpu") as session:
        load(session, "g", src=edges.src, dst=edges.dst)
        read = prepared(session, SUBGRAPH, np.unique(edges.src)[:1000])
        cold = wall_time(read)
        session.execute("SELECT gpugraph.track('g')")
        ours = after_writes(
            read, lambda: session.execute(f"INSERT INTO g VALUES ({next(new_nodes)}, 0)")
        )
    work = "CPU engine, 2 cores, 2M edges: after a row with a new node"
    yield Figure(work, ours, "ms", "a cold call", cold, 10)


def hit_time(session: Session, table: str) -> float:
    """Another transaction has ended before each call, so the call must check the logs again."""

    def sample() -> float:
        session.execute("SELECT pg_current_xact_id()")
        return milliseconds(lambda: session.execute(f"SELECT gpugraph.lookup('{table}', '{{1}}')"))

    return median_of(sample)


@benchmark
def checking_freshness(bench: Bench) -> Figures:
    settings = {**SERVER_SETTINGS, "shared_buffers": "1GB", "max_locks_per_transaction": 1024}
    with Cluster(settings) as cluster, cluster.session(bench.device) as session:
        for count, target in (500, 2), (5000, 20):
            table = f"parts{count}"
            session.execute(f"CREATE TABLE {table} (src int, dst int) PARTITION BY LIST (src)")
            for i in range(count):
                session.execute(
                    f"CREATE TABLE {table}_{i} PARTITION OF {table} FOR VALUES IN ({i})"
                )
            session.execute(f"SELECT gpugraph.track('{table}')")
            session.execute(f"INSERT INTO {table} SELECT generate_series(0, {count - 1}), 1")
            yield Figure(f"A hit on {count:,} partitions", hit_time(session, table), at_most=target)

        session.execute("CREATE TABLE g (src int, dst int); SELECT gpugraph.track('g')")
        with cluster.connect() as old:
            old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()")
            session.execute(
                "DO $$BEGIN FOR i IN 1..100000 LOOP INSERT INTO g VALUES (1, i); COMMIT; END LOOP; END$$"
            )
            hit_time(session, "g")
            covered = """SELECT max(transaction) FILTER (WHERE part < 0) = max(transaction)
                         FROM gpugraph.writes WHERE relation = 'g'::regclass"""
            wait_until(lambda: session.value(covered), 60)
            work = "A hit after 100,000 commits under one long transaction"
            yield Figure(work, hit_time(session, "g"), at_most=2)
