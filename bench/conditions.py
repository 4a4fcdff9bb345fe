"""Calls whose window, threshold or tenant is new each time, beside recursive queries on an index."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Callable
from functools import partial

import numpy as np

from data import Edges, load, rmat
from harness.cluster import Cluster, Session
from measure import SERVER_SETTINGS, Bench, Figure, Figures, benchmark, timed, two_core_cluster

TENANTS, DAYS = 5000, 1000
VIEWS = """
    CREATE INDEX ON payments (src, at);
    CREATE VIEW windowed AS SELECT src, dst FROM payments
      WHERE at >= current_setting('app.since')::timestamptz
        AND at < current_setting('app.since')::timestamptz + interval '100 days'
        AND amount > current_setting('app.amount')::float8;
    CREATE ROLE tenant LOGIN; GRANT SELECT ON payments TO tenant;
    CREATE POLICY own ON payments USING (tenant = current_setting('app.tenant')::bigint);
    ALTER TABLE payments ENABLE ROW LEVEL SECURITY;
    SELECT gpugraph.track('payments')"""
HOPS = "SELECT count(*) FROM gpugraph.k_hop('{relation}', ARRAY[$1::bigint], {hops})"
RECURSIVE = """
    WITH RECURSIVE reached (node, hop) AS (
      SELECT $1::bigint, 0
      UNION SELECT dst, hop + 1 FROM reached JOIN {relation} ON src = node WHERE hop < {hops})
    SELECT count(DISTINCT node) FROM reached"""
ONE_NODE = f"{HOPS} WHERE node = $1::bigint"
COMPONENT = "SELECT count(*) FROM gpugraph.components('{relation}') WHERE node = $1::bigint"
statement_numbers = itertools.count()


def load_payments(session: Session, edges: Edges) -> None:
    """Row i belongs to tenant i % TENANTS. PostgreSQL counts the times from the year 2000."""
    rng = np.random.default_rng(2)
    load(
        session,
        "payments",
        src=edges.src,
        dst=edges.dst,
        amount=rng.random(len(edges)) * 1000,
        at=rng.integers(0, DAYS * 86400 * 10**6, len(edges)).view("M8[us]"),
        tenant=np.arange(len(edges)) % TENANTS,
    )
    session.execute(VIEWS)


def new_window(session: Session, number: int) -> None:
    """A tenth of the time and about half of the amounts."""
    session.execute(
        f"""SELECT set_config('app.since', (timestamptz '2000-01-01' + interval '7 hours' * {number})::text, false),
                   set_config('app.amount', '{500 + number / 100}', false)"""
    )


def new_tenant(session: Session, number: int) -> None:
    session.execute(f"SET app.tenant = {number % TENANTS}")


def run_each(
    session: Session, sql: str, edges: Edges, choose: Callable[[Session, int], None], numbers: range
) -> tuple[list[bytes | None], float]:
    """Runs a prepared statement from the source of each numbered row, under that number's values."""
    name = f"conditioned{next(statement_numbers)}".encode()
    session.pgconn.prepare(name, sql.encode())
    answers, times = [], []
    for number in numbers:
        choose(session, number)
        start = [str(edges.src[number]).encode()]
        result, time = timed(partial(session.pgconn.exec_prepared, name, start))
        assert not result.error_message, result.error_message
        answers.append(result.get_value(0, 0))
        times.append(time)
    return answers, statistics.median(times)


def hops_beside_sql(
    session: Session, edges: Edges, hops: int, compared: int
) -> tuple[float, float]:
    """Plain SQL runs only the first few of the windows, since it may take seconds for each."""
    run = partial(run_each, session, edges=edges, choose=new_window)
    numbers = range(100 * hops, 100 * hops + 60)
    ours, time = run(HOPS.format(relation="windowed", hops=hops), numbers=numbers)
    plain, plain_time = run(
        RECURSIVE.format(relation="windowed", hops=hops), numbers=numbers[:compared]
    )
    assert ours[:compared] == plain
    return time, plain_time


def parts_of_search(session: Session, edges: Edges, hops: int) -> Figures:
    """A wide search returns so many rows that PostgreSQL takes longer to count them."""
    numbers, work = range(100 * hops, 100 * hops + 60), f"The same {hops} hops"
    scans = []
    for number in numbers:
        new_window(session, number)
        sql = HOPS.format(relation="windowed", hops=hops).replace("$1", f"({edges.src[number]})")
        scans.append(session.scan_details(sql))
    for field, unit in ("Actual Rows", "rows"), ("Compute Time", "ms"):
        median = statistics.median(scan[field] for scan in scans)
        yield Figure(f"{work}: {field} in EXPLAIN", median, unit)
    sql = ONE_NODE.format(relation="windowed", hops=hops)
    yield Figure(
        f"{work}, returning one row", run_each(session, sql, edges, new_window, numbers)[1]
    )


def prewarm(session: Session, relation: str, choose: Callable[[Session, int], None]) -> int:
    """Returns the engine's count of reads."""
    choose(session, 0)
    session.execute(f"SELECT gpugraph.prewarm('{relation}')")
    return int(session.status("builds"))


@benchmark
def conditions(bench: Bench) -> Figures:
    edges = bench.edges
    with Cluster(SERVER_SETTINGS) as cluster, cluster.session(bench.device) as session:
        load_payments(session, edges)
        builds = prewarm(session, "windowed", new_window)
        for hops, compared, target in (2, 60, 0.6), (4, 3, 3):
            ours, plain = hops_beside_sql(session, edges, hops, compared)
            work = f"{hops} hops, with a new window and threshold"
            yield Figure(work, ours, "ms", "a recursive query", plain, at_most=target)
        yield from parts_of_search(session, edges, 4)
        component = COMPONENT.format(relation="windowed")
        _, ours = run_each(session, component, edges, new_window, range(1000, 1030))
        yield Figure("components, with a new window and threshold", ours, at_most=5)
        assert session.status("builds") == builds

        with cluster.connect(bench.device, user="tenant") as tenant:
            builds = prewarm(tenant, "payments", new_tenant)
            run = partial(run_each, tenant, edges=edges, choose=new_tenant)
            answers, ours = run(HOPS.format(relation="payments", hops=2), numbers=range(1, 60))
            expected, plain = run(
                RECURSIVE.format(relation="payments", hops=2), numbers=range(1, 60)
            )
            assert answers == expected
            work = f"The first call of one of {TENANTS:,} tenants"
            yield Figure(f"{work}: 2 hops", ours, "ms", "a recursive query", plain, at_most=1)
            _, ours = run(COMPONENT.format(relation="payments"), numbers=range(100, 160))
            yield Figure(f"{work}: components", ours, at_most=1)
            assert tenant.status("builds") == builds


@benchmark
def conditions_in_engine(bench: Bench) -> Figures:
    """The searches of `conditions`, without PostgreSQL. src/conditions.h describes the program."""
    edges, client, rng = bench.edges, bench.client, np.random.default_rng(2)
    days, amounts = (rng.integers(0, limit, len(edges)) for limit in (DAYS, 1000))
    copy = client.build_shared("graph", 2, edges.src, edges.dst, None, None, days, amounts)
    for hops in 2, 4:
        times, rows = [], []
        for number in range(100 * hops, 100 * hops + 60):
            window, threshold = (1, 0, 1, 0, 1, number, number + 99), (1, 1, 1, 0, 1, 500, 999)
            graph = client.filter(copy, [*window, *threshold, 2, 2])
            start = edges.src[number : number + 1]
            result = client.call("k_hop", graph=graph, nodes=start, hops=hops, direction="out")
            times.append(result.reply.milliseconds)
            rows.append(result.reply.columns[0].rows)
            result.release()
            graph.release()
        work = (
            f"{hops} hops in a new window, to {statistics.median(rows):,.0f} nodes, in the engine"
        )
        yield Figure(work, statistics.median(times))
    copy.release()


@benchmark
def conditions_on_two_cores(bench: Bench) -> Figures:
    edges = rmat(16, 16 << 16)
    with two_core_cluster() as cluster, cluster.session("cpu") as session:
        load_payments(session, edges)
        builds = prewarm(session, "windowed", new_window)
        ours, plain = hops_beside_sql(session, edges, 3, 60)
        assert session.status("builds") == builds
    work = "CPU engine, 2 cores, 1M edges: 3 hops with a new window"
    yield Figure(work, ours, "ms", "a recursive query", plain, 1)
