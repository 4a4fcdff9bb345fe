"""Small calls from many clients and just after writes, beside SQL on an index.

The graphs are uniform, with 16 edges out of each node. pgbench and its prepared statements run on the
server's own cores.
"""

from __future__ import annotations

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from data import load
from harness.cluster import Cluster, Session
from harness.engine import Array
from measure import (
    SERVER_SETTINGS,
    Bench,
    Figure,
    Figures,
    benchmark,
    pgbench,
    timed,
    two_core_cluster,
)

DEGREE = 16
SECONDS = 2
OURS = "SELECT count(*) FROM {schema}.k_hop('g', ARRAY[{start}], {hops})"
RECURSIVE = """
    WITH RECURSIVE reached (node, hop) AS (
      SELECT {start}, 0 UNION SELECT dst, hop + 1 FROM reached JOIN g ON src = node WHERE hop < {hops})
    SELECT count(DISTINCT node) FROM reached"""


def uniform(nodes: int) -> tuple[Array, Array]:
    return np.arange(nodes * DEGREE) // DEGREE, np.random.default_rng(0).integers(
        0, nodes, nodes * DEGREE
    )


def ours(hops: int, start: str = ":start::bigint", schema: str = "gpugraph") -> str:
    return OURS.format(schema=schema, start=start, hops=hops)


def joins(hops: int, start: str = ":start::bigint") -> str:
    """The quickest SQL that we found: a join for each hop."""
    levels = [f"SELECT {start}"]
    for last in range(hops):
        steps = "".join(f" JOIN g e{i + 1} ON e{i + 1}.src = e{i}.dst" for i in range(last))
        levels.append(f"SELECT e{last}.dst FROM g e0{steps} WHERE e0.src = {start}")
    return f"SELECT count(*) FROM ({' UNION '.join(levels)}) reached"


def load_uniform(session: Session, nodes: int) -> None:
    src, dst = uniform(nodes)
    load(session, "g", src=src, dst=dst, weight=np.ones(len(src)))
    session.execute("CREATE INDEX ON g (src, dst); SELECT gpugraph.track('g')")
    session.execute("VACUUM g")
    session.execute("SELECT gpugraph.prewarm('g')")


def after_writes(
    session: Session, call: str, insert: str, starts: range
) -> tuple[list[bytes | None], float]:
    """Each run of the call follows a committed row that leaves its start. Both take the start as $1."""
    session.execute("DEALLOCATE ALL")
    session.pgconn.prepare(b"call", call.encode())
    session.pgconn.prepare(b"write", insert.encode())
    answers, times = [], []
    for start in starts:
        parameters = [str(start).encode()]
        assert not session.pgconn.exec_prepared(b"write", parameters).error_message
        result, took = timed(partial(session.pgconn.exec_prepared, b"call", parameters))
        assert not result.error_message, result.error_message
        answers.append(result.get_value(0, 0))
        times.append(took)
    return answers, statistics.median(times)


@benchmark
def small_calls(bench: Bench) -> Figures:
    nodes = 1 << min(bench.scale, 19)
    settings = {**SERVER_SETTINGS, "max_parallel_workers_per_gather": 0, "autovacuum": "on"}
    with Cluster(settings) as cluster, cluster.session(bench.device) as session:
        load_uniform(session, nodes)
        for hops in 1, 2, 3:
            assert session.value(ours(hops, "7::bigint")) == session.value(joins(hops, "7::bigint"))

        def run(sql: str, clients: int, *options: str) -> list[float]:
            script = f"\\set start random(0, {nodes - 1})\n{sql}"
            options = f"-c{clients}", f"-j{min(clients, 16)}", *options
            return pgbench(cluster, bench.device, script, *options, seconds=SECONDS)

        def rate(sql: str, clients: int) -> float:
            return len(run(sql, clients)) / SECONDS

        def beside_sql(hops: int, times_sql: float = 0, least: float = 0) -> Figure:
            plain = rate(joins(hops), 16)
            work = f"{hops} hop{'s' * (hops > 1)}, 16 clients (indexed SQL: {plain:,.0f} a second)"
            return Figure(
                work, rate(ours(hops), 16), "a second", at_least=round(least or times_sql * plain)
            )

        run(ours(1), 64)  # so that the engine has its buffers
        yield beside_sql(1, least=100000)
        yield (two_hops := beside_sql(2, times_sql=1))
        yield beside_sql(3, times_sql=4)
        yield Figure(
            "2 hops, 64 clients", rate(ours(2), 64), "a second", at_least=round(0.8 * two_hops.ours)
        )
        alone, plain = (statistics.median(run(sql, 1)) for sql in (ours(2), joins(2)))
        yield Figure("2 hops, one client", alone, "ms", "indexed SQL", plain, at_most=0.1)

        builds = session.status("builds")
        with ThreadPoolExecutor(1) as pool:
            insert = f"INSERT INTO g VALUES (:start, (random() * {nodes})::bigint, 1)"
            writes = pool.submit(run, insert, 4, "-R5000")
            times = run(ours(2), 16)
        work = f"2 hops, 16 clients, beside {len(writes.result()) / SECONDS:,.0f} writes a second"
        yield Figure(work, len(times) / SECONDS, "a second", at_least=round(two_hops.ours / 2))
        yield Figure(f"{work}: 99th percentile", float(np.percentile(times, 99)), at_most=3)

        insert = "INSERT INTO g VALUES ($1, -1 - $1::bigint, 1)"
        answers, took = after_writes(session, ours(1, "$1::bigint"), insert, range(2000))
        assert int(answers[-1] or 0) == session.value(joins(1, "1999::bigint"))
        assert session.status("builds") == builds
        yield Figure(
            f"1 hop after a row, {nodes * DEGREE / 1e6:.0f}M weighted edges", took, at_most=0.3
        )


@benchmark
def small_call_on_a_large_graph(bench: Bench) -> Figures:
    """A view multiplies a table's rows, so that the graph need not fit the disk."""
    nodes, copies = 1 << min(bench.scale, 19), 60
    with Cluster(SERVER_SETTINGS) as cluster, cluster.session(bench.device) as session:
        src, dst = uniform(nodes)
        load(session, "part", src=src, dst=dst)
        shifted = (
            f"SELECT src + {i * nodes} src, dst + {i * nodes} dst, 1::float8 weight FROM part"
            for i in range(copies)
        )
        session.execute(
            f"""CREATE TABLE written (src bigint, dst bigint, weight float8);
                CREATE VIEW g AS {" UNION ALL ".join(shifted)} UNION ALL TABLE written;
                SELECT gpugraph.track('g')"""
        )
        session.execute("SELECT gpugraph.prewarm('g')")
        insert = "INSERT INTO written VALUES ($1, -1 - $1::bigint, 1)"
        answers, took = after_writes(session, ours(1, "$1::bigint"), insert, range(2000))
        assert int(answers[-1] or 0) == len({1999, *dst[src == 1999]}) + 1
        assert session.status("builds") == 1
        yield Figure(
            f"1 hop after a row, {len(src) * copies / 1e6:.0f}M weighted edges", took, at_most=0.3
        )


@benchmark
def small_calls_on_two_cores(bench: Bench) -> Figures:
    for key_type, key in ("uuid", "md5({}::text)::uuid"), ("text", "'node ' || md5({}::text)"):
        with two_core_cluster() as cluster, cluster.session("cpu") as session:
            src, dst = uniform(1 << 16)
            load(session, "numbered", src=src, dst=dst)
            session.execute(
                f"""CREATE TABLE g AS SELECT {key.format("src")} src, {key.format("dst")} dst FROM numbered;
                    CREATE INDEX ON g (src, dst); SELECT gpugraph.track('g')"""
            )
            session.execute("VACUUM ANALYZE g")
            session.execute("SELECT gpugraph.prewarm('g')")
            start = key.format("$1::bigint")
            insert = f"INSERT INTO g VALUES ({start}, {key.format('(-$1::bigint)')})"
            run = partial(after_writes, session, insert=insert, starts=range(200))
            answers, took = run(ours(3, start, f"gpugraph_{key_type}"))
            expected, plain = run(RECURSIVE.format(start=start, hops=3))
            # The second run's starts also reach the rows that the first had yet to write.
            assert answers[-1] == expected[-1]
        work = f"CPU engine, 2 cores, 1M edges, {key_type} keys: 3 hops after a row"
        yield Figure(work, took, "ms", "a recursive query", plain, 1)
