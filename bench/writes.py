"""What tracking costs those who write."""

from __future__ import annotations

import statistics
from functools import partial

from harness.cluster import Cluster, Session
from measure import Bench, Figure, Figures, benchmark, median_of, milliseconds, wall_time

TABLES = ("tracked", "plain")
PAIRS = 6
# The most columns that a writer logs for patterns alone.
MOST_PROPERTIES = 24
INSERT = "INSERT INTO {} SELECT i, i FROM generate_series(1, 200000) i"
COPY = "COPY {} (src) FROM PROGRAM 'seq 200000'"
UPDATE = "UPDATE {} SET dst = 0"
DELETE = "DELETE FROM {}"


def bulk_ratio(session: Session, statement: str) -> float:
    """The two tables take turns, and turns at going first, so that the disk's moods affect both."""

    def time_on(table: str) -> float:
        session.execute(f"TRUNCATE {table}")
        if statement in (UPDATE, DELETE):
            session.execute(INSERT.format(table))
        return milliseconds(partial(session.execute, statement.format(table)))

    pairs = [
        {table: time_on(table) for table in (TABLES if i % 2 else reversed(TABLES))}
        for i in range(PAIRS)
    ]
    return statistics.median(pair["tracked"] / pair["plain"] for pair in pairs)


def single_row_ratio(session: Session) -> float:
    """The two tables take turns. A median leaves out the commits that the disk stalls."""
    session.execute("DEALLOCATE ALL")
    for table in TABLES:
        session.pgconn.prepare(table.encode(), f"INSERT INTO {table} VALUES (1, 2)".encode())

    def insert(table: str) -> None:
        assert not session.pgconn.exec_prepared(table.encode(), []).error_message

    pairs = [[milliseconds(partial(insert, table)) for table in TABLES] for _ in range(2000)]
    tracked, plain = map(statistics.median, zip(*pairs))
    return float(tracked / plain)


@benchmark
def writes(bench: Bench) -> Figures:
    figure = partial(Figure, unit="x untracked")
    with Cluster({"fsync": "on", "shared_buffers": "1GB", "max_wal_size": "8GB"}) as cluster:
        session = cluster.session(bench.device)
        for table in TABLES:
            session.table(table, "src bigint, dst bigint")
        session.execute("SELECT gpugraph.track('tracked')")

        for way, limit, target in ("logged", "16MB", 2), ("past the limit", "64kB", 1.6):
            session.execute(f"SET gpugraph.log_limit = '{limit}'")
            for statement in INSERT, COPY, UPDATE, DELETE:
                work = f"Tracked bulk {statement.split()[0]}, {way}"
                yield figure(work, bulk_ratio(session, statement), at_most=target)
        ratio = single_row_ratio(session)
        yield figure("Tracked durable single-row INSERT", ratio, at_most=1.15)

        session.execute("RESET gpugraph.log_limit")
        for table in TABLES:
            columns = (f"ADD property{i} bigint DEFAULT 1" for i in range(MOST_PROPERTIES))
            session.execute(f"ALTER TABLE {table} {', '.join(columns)}")
        more = f"with {MOST_PROPERTIES} more columns"
        ratio = bulk_ratio(session, INSERT.replace("200000", "20000"))
        yield figure(f"Tracked INSERT of 20,000 rows, logged, {more}", ratio)
        ratio = single_row_ratio(session)
        yield figure(f"Tracked durable single-row INSERT, {more}", ratio)


@benchmark
def writes_under_a_wide_view(bench: Bench) -> Figures:
    """An update of a counter beside 33 kB bodies, before and after a view names every column."""
    with Cluster() as cluster, cluster.session(bench.device) as session:
        session.execute(
            """CREATE TABLE t AS SELECT i src, i dst, 0 views,
                 (SELECT string_agg(md5(i || ' ' || j), '') FROM generate_series(1, 1030) j) body
               FROM generate_series(1, 200) i;
               SELECT gpugraph.track('t')"""
        )

        def update() -> None:
            session.execute("UPDATE t SET views = views + 1")

        def wal_kilobytes() -> float:
            start = session.value("SELECT pg_current_wal_insert_lsn()")
            update()
            return float(session.value("SELECT pg_current_wal_insert_lsn() - %s", start)) / 1000

        time_without, wal_without = wall_time(update), median_of(wal_kilobytes)
        session.execute("CREATE VIEW recent AS TABLE t")
        work = "Updating 200 counters under a view of 33 kB bodies"
        yield Figure(work, wall_time(update), "ms", "no view", time_without, 0.8)
        yield Figure(f"{work}: WAL", median_of(wal_kilobytes), "kB", "no view", wal_without, 0.8)


@benchmark
def writes_between_calls(bench: Bench) -> Figures:
    """One transaction alternates inserts with calls on another table. Each round must cost the same."""
    with Cluster() as cluster, cluster.session(bench.device) as session:
        for table in "written", "g":
            session.execute(f"CREATE TABLE {table} (src, dst) AS VALUES (1, 2)")
            session.execute(f"SELECT gpugraph.track('{table}')")

        def microseconds_per_round(rounds: int) -> float:
            loop = f"""DO $$BEGIN FOR i IN 1..{rounds} LOOP
                         INSERT INTO written VALUES (i, i); PERFORM gpugraph.lookup('g', '{{1}}');
                       END LOOP; END$$"""
            return 1000 * milliseconds(partial(session.execute, loop)) / rounds

        microseconds_per_round(100)
        short, long = microseconds_per_round(3000), microseconds_per_round(30000)
        yield Figure("An insert and a call, 30,000 times", long, "us", "3,000 times", short, 0.8)


@benchmark
def writes_to_many_partitions(bench: Bench) -> Figures:
    with (
        Cluster({"max_locks_per_transaction": 256}) as cluster,
        cluster.session(bench.device) as session,
    ):
        for table in TABLES:
            session.execute(f"CREATE TABLE {table} (src int, dst int) PARTITION BY LIST (src)")
            for i in range(1000):
                session.execute(f"CREATE TABLE {table}{i} PARTITION OF {table} FOR VALUES IN ({i})")
        session.execute("SELECT gpugraph.track('tracked')")

        def time_after(command: str, table: str) -> float:
            session.execute(command)
            insert = f"INSERT INTO {table} SELECT generate_series(0, 999), 1"
            return milliseconds(partial(session.execute, insert))

        temporary = "CREATE TEMP TABLE scratch (x int); DROP TABLE scratch"
        ours = median_of(partial(time_after, temporary, "tracked"))
        without = median_of(partial(time_after, "SELECT", "tracked"))
        untracked = median_of(partial(time_after, temporary, "plain"))
        work = "A row into each of 1,000 tracked partitions, after CREATE TEMP TABLE"
        yield Figure(work, ours, "ms", "without it", without, 0.8)
        yield Figure(work, ours, "ms", "untracked", untracked)
