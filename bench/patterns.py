"""Patterns at the client, beside recursive queries on an index, Ladybug, and gpugraph's own searches."""

from __future__ import annotations

import importlib
import importlib.util
import itertools
import statistics
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from data import Edges, load
from harness.cluster import Cluster, Session
from harness.engine import Array
from measure import SERVER_SETTINGS, Bench, Figure, Figures, benchmark, timed

DAY, DAYS = 86400, 1000
# Each query takes an account, and the start and the end of a window.
PATH = "(a WHERE a = $1)-[t:payments WHERE t.at BETWEEN $2 AND $3 AND t.at > PREV(t.at)]->{{1,{hops}}}({end})"
PATTERN = f"""SELECT {{outside}} FROM gpugraph.match('MATCH {PATH} RETURN {{item}}',
              $1::bigint, $2::bigint, $3::bigint) AS m(n bigint)"""
RECURSIVE = """
    WITH RECURSIVE paths (account, at, hops) AS (
      SELECT dst, at, 1 FROM payments WHERE src = $1::bigint AND at BETWEEN $2::bigint AND $3::bigint
      UNION ALL
      SELECT dst, t.at, hops + 1 FROM paths p JOIN payments t ON src = account AND t.at > p.at AND t.at <= $3
      WHERE hops < {hops})
    SELECT count(*) FROM paths WHERE {ends}"""
LADYBUG_MILLISECONDS = 1500
Run = Callable[[Sequence[int]], int]
statement_numbers = itertools.count()


def prepare(session: Session, sql: str) -> Run:
    name = f"pattern{next(statement_numbers)}".encode()
    prepared = session.pgconn.prepare(name, sql.encode())
    assert not prepared.error_message, prepared.error_message

    def run(values: Sequence[int]) -> int:
        result = session.pgconn.exec_prepared(name, [b"%d" % value for value in values])
        assert not result.error_message, result.error_message
        return int(result.get_value(0, 0) or 0)

    return run


def answers_and_time(run: Run, cases: Sequence[Sequence[int]]) -> tuple[list[int], float]:
    answers, times = zip(*(timed(partial(run, case)) for case in cases))
    return list(answers), statistics.median(times)


def once_warm(run: Run, cases: Sequence[Sequence[int]]) -> tuple[list[int], float]:
    """The first calls read the table, and may sort its lists."""
    for case in [*cases] * 3:
        run(case)
    return answers_and_time(run, cases)


def load_ladybug(folder: Path, edges: Edges, times: Array) -> Any:
    """A connection to a database of the payments, or None without Ladybug and DuckDB to write its files."""
    if any(importlib.util.find_spec(name) is None for name in ("ladybug", "duckdb")):
        return None
    writer = importlib.import_module("duckdb").connect()
    writer.register("payments", {"src": edges.src, "dst": edges.dst, "sent": times})
    writer.execute(
        f"""SET enable_progress_bar = false; COPY payments TO '{folder}/payments.parquet';
            COPY (SELECT src FROM payments UNION SELECT dst FROM payments) TO '{folder}/accounts.parquet'"""
    )
    writer.close()
    ladybug = importlib.import_module("ladybug")
    connection = ladybug.Connection(
        ladybug.Database(str(folder / "graph"), buffer_pool_size=8 << 30)
    )
    connection.execute(
        f"""CREATE NODE TABLE accounts (id INT64, PRIMARY KEY (id));
            CREATE REL TABLE payments (FROM accounts TO accounts, sent INT64);
            COPY accounts FROM '{folder}/accounts.parquet'; COPY payments FROM '{folder}/payments.parquet'"""
    )
    (folder / "payments.parquet").unlink()
    connection.set_query_timeout(LADYBUG_MILLISECONDS)
    return connection


def in_ladybug(connection: Any, hops: int, is_cycle: bool, case: Sequence[int]) -> int:
    """Its recursive patterns cannot compare an edge with the last, so each length is a query.

    Each edge has a MATCH of its own. With three such edges in one, Ladybug 0.22 returns rows that fail
    the WHERE, even on 200 edges. The count is -1 if a query was stopped.
    """
    account, since, until = case
    count = 0
    for length in range(hops, 0, -1):
        query = f"MATCH (n0:accounts {{id: {account}}}) WITH n0, {since - 1} AS at0"
        for i in range(1, length + 1):
            query += f""" MATCH (n{i - 1})-[t{i}:payments]->(n{i}:accounts)
                          WHERE t{i}.sent > at{i - 1} AND t{i}.sent >= {since} AND t{i}.sent <= {until}
                          WITH n{i}, t{i}.sent AS at{i}"""
        query += f" WHERE n{length}.id = {account}" * is_cycle + " RETURN count(*)"
        try:
            count += connection.execute(query).get_next()[0]
        except RuntimeError as error:
            if "Interrupted" not in str(error):
                raise
            return -1
    return count


def beside_ladybug(
    run: Run, cases: Sequence[Sequence[int]], counts: list[int]
) -> tuple[str, float]:
    """It takes seconds, so it gets three of the cases."""
    answers, time = answers_and_time(run, cases[:3])
    stopped = answers.count(-1)
    wrong = sum(theirs not in (ours, -1) for ours, theirs in zip(counts, answers))
    notes = [f"{stopped} of 3 stopped"] * (stopped > 0) + [f"{wrong} of 3 differ from SQL's"] * (
        wrong > 0
    )
    return ", ".join(["Ladybug", *notes]), time


def paths_in_time(session: Session, ladybug: Any, edges: Edges) -> Figures:
    """The peers count the paths. A pattern is timed as it counts them, and as it returns their ends."""
    rng = np.random.default_rng(3)
    accounts, payments = np.unique(edges.src, return_counts=True)

    def cases(least: int, most: int, days: int, count: int) -> list[tuple[int, int, int]]:
        chosen = rng.choice(accounts[(payments >= least) & (payments <= most)], count)
        starts = rng.integers(0, (DAYS - days) * DAY, count)
        return [(int(a), int(since), int(since) + days * DAY) for a, since in zip(chosen, starts)]

    usual, busy = cases(10, 50, 60, 41), cases(100, 300, 60, 5)
    for work, hops, is_cycle, chosen, targets in [
        ("Paths of up to 4 edges in rising time, from a busy account", 4, False, busy, (100, 10)),
        ("Such cycles of up to 4 edges", 4, True, busy, (100, 10)),
        ("Such paths of up to 3 edges, from a usual account", 3, False, usual, (1, 1)),
    ]:
        pattern = partial(PATTERN.format, hops=hops, end="a" if is_cycle else "b")
        counts, counting = once_warm(
            prepare(session, pattern(outside="n", item="count(*)")), chosen
        )
        ends = pattern(outside="count(n)", item="a" if is_cycle else "b")
        listed, listing = once_warm(prepare(session, ends), chosen)
        recursive = RECURSIVE.format(hops=hops, ends="account = $1" if is_cycle else "true")
        expected, theirs = answers_and_time(prepare(session, recursive), chosen)
        assert counts == listed == expected, (counts, listed, expected)
        work = f"{work}: {statistics.median(counts):,} of them"
        yield Figure(f"{work}, counted", counting, "ms", "a recursive query", theirs, targets[0])
        yield Figure(f"{work}, as rows", listing, "ms", "a recursive query", theirs, targets[0])
        if ladybug is not None:
            peer = beside_ladybug(partial(in_ladybug, ladybug, hops, is_cycle), chosen, counts)
            yield Figure(f"{work}, counted", counting, "ms", *peer, targets[1])


def engine_time(session: Session, sql: str, cases: Sequence[Sequence[int]]) -> float:
    session.execute(f"PREPARE explained AS {sql}")
    calls = (f"EXECUTE explained ({', '.join(map(str, case))})" for case in cases)
    times: list[float] = [session.scan_details(call)["Compute Time"] for call in calls]
    session.execute("DEALLOCATE explained")
    return statistics.median(times)


def searches(session: Session, edges: Edges) -> Figures:
    rng = np.random.default_rng(4)
    pairs = [[int(a), int(b)] for a, b in zip(rng.choice(edges.src, 41), rng.choice(edges.dst, 41))]
    for work, pattern, name, peer, chosen in [
        (
            "DISTINCT ends within 4 hops",
            """SELECT count(b) FROM gpugraph.match('MATCH (a WHERE a = $1)-[:payments]->{0,4}(b)
                 RETURN DISTINCT b', $1::bigint) AS m(b bigint)""",
            "k_hop",
            "SELECT count(node) FROM gpugraph.k_hop('payments', ARRAY[$1::bigint], 4)",
            [pair[:1] for pair in pairs[:5]],
        ),
        (
            "ANY SHORTEST for a pair",
            """SELECT sum(cardinality(nodes)) FROM gpugraph.match('MATCH p = ANY SHORTEST
                 (a WHERE a = $1)-[:payments]->*(b WHERE b = $2) RETURN nodes(p)', $1::bigint, $2::bigint)
                 AS m(nodes bigint[])""",
            "shortest_paths",
            "SELECT count(node) FROM gpugraph.shortest_paths('payments', ARRAY[$1::bigint], ARRAY[$2::bigint])",
            pairs,
        ),
    ]:
        answers, ours = once_warm(prepare(session, pattern), chosen)
        expected, theirs = once_warm(prepare(session, peer), chosen)
        assert answers == expected
        yield Figure(work, ours, "ms", name, theirs, round(1 / 1.5, 2))
        ours, theirs = (engine_time(session, sql, chosen) for sql in (pattern, peer))
        yield Figure(f"{work}, in the engine", ours, "ms", name, theirs)


@benchmark
def patterns(bench: Bench) -> Figures:
    edges = bench.edges
    times = np.random.default_rng(2).integers(0, DAYS * DAY, len(edges))
    with (
        Cluster(SERVER_SETTINGS) as cluster,
        cluster.session(bench.device) as session,
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(1) as background,
    ):
        loading = background.submit(load_ladybug, Path(folder), edges, times)
        load(session, "payments", src=edges.src, dst=edges.dst, at=times)
        session.execute(
            """SELECT gpugraph.track('payments'); CREATE INDEX by_time ON payments (src, at) INCLUDE (dst);
               CREATE EXTENSION pg_prewarm; SELECT pg_prewarm('by_time')"""
        )
        ladybug = loading.result()
        yield from searches(session, edges)
        yield from paths_in_time(session, ladybug, edges)
