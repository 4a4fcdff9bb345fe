"""Patterns at the client, beside recursive queries on an index, Ladybug, and gpugraph's own searches."""

from __future__ import annotations

import importlib
import importlib.util
import itertools
import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from data import Edges, load
from harness.cluster import Cluster, Session
from harness.engine import Array
from harness.paths import grid
from measure import SERVER_SETTINGS, Bench, Figure, Figures, benchmark, query_time, timed

DAY, DAYS = 86400, 1000
# Each query takes an account, and the start and the end of a window.
PATTERN = """
    SELECT count(*) FROM gpugraph.match($$
      MATCH (a WHERE a = $1)-[t:payments WHERE t.at BETWEEN $2 AND $3 AND t.at > PREV(t.at)]->{{1,{hops}}}({end})
      RETURN {end} $$, $1::bigint, $2::bigint, $3::bigint) AS m(account bigint)"""
RECURSIVE = """
    WITH RECURSIVE paths (account, at, hops) AS (
      SELECT dst, at, 1 FROM payments WHERE src = $1::bigint AND at BETWEEN $2::bigint AND $3::bigint
      UNION ALL
      SELECT dst, t.at, hops + 1 FROM paths p JOIN payments t ON src = account AND t.at > p.at AND t.at <= $3
      WHERE hops < {hops})
    SELECT count(*) FROM paths WHERE {ends}"""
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
    run(cases[0])
    answers, times = zip(*(timed(partial(run, case)) for case in cases))
    return list(answers), statistics.median(times)


def load_ladybug(folder: Path, edges: Edges, times: Array) -> Any:
    """A connection to a database of the payments, or None if Ladybug is not installed."""
    if importlib.util.find_spec("ladybug") is None:
        return None
    ladybug = importlib.import_module("ladybug")
    np.savetxt(folder / "accounts.csv", np.union1d(edges.src, edges.dst), "%d")
    np.savetxt(folder / "payments.csv", np.column_stack([edges.src, edges.dst, times]), "%d", ",")
    connection = ladybug.Connection(ladybug.Database(str(folder / "graph")))
    connection.execute(
        f"""CREATE NODE TABLE accounts (id INT64, PRIMARY KEY (id));
            CREATE REL TABLE payments (FROM accounts TO accounts, sent INT64);
            COPY accounts FROM '{folder}/accounts.csv'; COPY payments FROM '{folder}/payments.csv'"""
    )
    return connection


def in_ladybug(connection: Any, hops: int, is_cycle: bool, case: Sequence[int]) -> int:
    """Its recursive patterns cannot compare an edge with the last, so each length is a query."""
    account, since, until = case
    count = 0
    for length in range(1, hops + 1):
        path = "".join(f"-[t{i}:payments]->(n{i}:accounts)" for i in range(length))
        conditions = [f"t{i}.sent >= {since} AND t{i}.sent <= {until}" for i in range(length)]
        conditions += [f"t{i}.sent > t{i - 1}.sent" for i in range(1, length)]
        conditions += [f"n{length - 1}.id = {account}"] * is_cycle
        query = f"MATCH (a:accounts {{id: {account}}}){path} WHERE {' AND '.join(conditions)} RETURN count(*)"
        count += connection.execute(query).get_next()[0]
    return count


def paths_in_time(session: Session, ladybug: Any, edges: Edges) -> Figures:
    rng = np.random.default_rng(3)
    accounts, payments = np.unique(edges.src, return_counts=True)

    def cases(least: int, most: int, days: int, count: int) -> list[tuple[int, int, int]]:
        chosen = rng.choice(accounts[(payments >= least) & (payments <= most)], count)
        starts = rng.integers(0, (DAYS - days) * DAY, count)
        return [(int(a), int(since), int(since) + days * DAY) for a, since in zip(chosen, starts)]

    usual, busy = cases(10, 50, 100, 41), cases(100, 300, 30, 5)
    for work, hops, is_cycle, chosen, targets in [
        ("Paths of up to 3 edges in rising time, from a usual account", 3, False, usual, (1, 1)),
        ("The same of up to 4 edges, from a busy account", 4, False, busy, (100, 10)),
        ("Such cycles of up to 4 edges", 4, True, busy, (100, 10)),
    ]:
        pattern = PATTERN.format(hops=hops, end="a" if is_cycle else "b")
        counts, ours = answers_and_time(prepare(session, pattern), chosen)
        recursive = RECURSIVE.format(hops=hops, ends="account = $1" if is_cycle else "true")
        peers: dict[str, Run] = {"a recursive query": prepare(session, recursive)}
        if ladybug is not None:
            peers["Ladybug"] = partial(in_ladybug, ladybug, hops, is_cycle)
        for (name, peer), target in zip(peers.items(), targets):
            expected, theirs = answers_and_time(peer, chosen)
            # Ladybug 0.22 loses rows of some of these joins, so only SQL's answers must agree.
            wrong = sum(a != b for a, b in zip(counts, expected))
            assert wrong == 0 or name == "Ladybug", (counts, expected)
            name += f" ({wrong} of its {len(counts)} counts differ from SQL's)" * (wrong > 0)
            yield Figure(
                f"{work}: {statistics.median(counts):,} rows", ours, "ms", name, theirs, target
            )


def searches(session: Session, edges: Edges) -> Figures:
    rng = np.random.default_rng(4)
    pairs = [[int(a), int(b)] for a, b in zip(rng.choice(edges.src, 41), rng.choice(edges.dst, 41))]
    for work, pattern, name, peer, chosen in [
        (
            "DISTINCT ends within 4 hops",
            """SELECT count(*) FROM gpugraph.match('MATCH (a WHERE a = $1)-[:payments]->{0,4}(b)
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
        answers, ours = answers_and_time(prepare(session, pattern), chosen)
        expected, theirs = answers_and_time(prepare(session, peer), chosen)
        assert answers == expected
        yield Figure(work, ours, "ms", name, theirs, round(1 / 1.5, 2))


@benchmark
def patterns(bench: Bench) -> Figures:
    edges = bench.edges
    times = np.random.default_rng(2).integers(0, DAYS * DAY, len(edges))
    with Cluster(SERVER_SETTINGS) as cluster, cluster.session(bench.device) as session:
        load(session, "payments", src=edges.src, dst=edges.dst, at=times)
        session.execute("SELECT gpugraph.track('payments')")
        yield from searches(session, edges)
        session.execute("CREATE INDEX ON payments (src, at) INCLUDE (dst)")
        with tempfile.TemporaryDirectory() as folder:
            yield from paths_in_time(session, load_ladybug(Path(folder), edges, times), edges)


@benchmark
def routes_beside_pgrouting(bench: Bench) -> Figures:
    """pgr_ksp searches once for each node of a route, so the trip crosses a tenth of the grid."""
    with bench.cluster.session("cpu") as session:
        if not session.rows("SELECT 1 FROM pg_available_extensions WHERE name = 'pgrouting'"):
            return
        src, dst = grid(500)
        costs = np.random.default_rng(0).uniform(1, 255, len(src))
        load(session, "streets", id=np.arange(len(src)), source=src, target=dst, cost=costs)
        session.execute(
            "CREATE EXTENSION IF NOT EXISTS pgrouting CASCADE; SELECT gpugraph.track('streets')"
        )
        start, goal = 225 * 501, 275 * 501
        ours = f"""SELECT * FROM gpugraph.match('MATCH p = CHEAPEST 3 ACYCLIC (a WHERE a = $1)
                     -[s:streets COST s.cost]->+(b WHERE b = $2) RETURN cost(p)', {start}, {goal})
                   AS m(cost float8) ORDER BY 1"""
        theirs = f"SELECT agg_cost FROM pgr_ksp('TABLE streets', {start}, {goal}, 3) WHERE edge = -1 ORDER BY 1"
        expected, peer = timed(lambda: session.rows(theirs))
        assert np.allclose(session.rows(ours), expected)
        work = "CPU engine: CHEAPEST 3 ACYCLIC on a grid of 1M edges"
        yield Figure(work, query_time(session, ours), "ms", "pgr_ksp", peer, 5)
