"""What the planner makes of a search whose reach it cannot know, and the fixed cost of a hit."""

from __future__ import annotations

import numpy as np

from harness.cluster import Session
from measure import Bench, Figure, Figures, benchmark, prepared, query_time, wall_time

PEOPLE = 200000
JOIN_METHODS = ("nestloop", "hashjoin", "mergejoin")
CALLS = 200


def time_with_only(session: Session, method: str, sql: str) -> float:
    with session.transaction():
        for other in JOIN_METHODS:
            session.execute(f"SET LOCAL enable_{other} = {other == method}")
        return query_time(session, sql)


@benchmark
def unlimited_search(bench: Bench) -> Figures:
    with bench.cluster.session(bench.device) as session:
        session.execute(
            f"""SET random_page_cost = 4; SET work_mem = '4MB';
                CREATE TABLE people AS
                  SELECT i node, md5(i::text) AS name FROM generate_series(0, {PEOPLE - 1}) i;
                ALTER TABLE people ADD PRIMARY KEY (node);
                CREATE TABLE reports AS SELECT (node - 1) / 8 src, node dst FROM people WHERE node > 0;
                ANALYZE people, reports; SELECT gpugraph.track('reports')"""
        )
        for reach, start in {"8 nodes": PEOPLE // 10, "all nodes": 0}.items():
            sql = f"""SELECT max(name COLLATE "C")
                      FROM gpugraph.k_hop('reports', ARRAY[{start}], NULL) JOIN people USING (node)"""
            best = min(time_with_only(session, method, sql) for method in JOIN_METHODS)
            work = f"An unlimited k_hop that reaches {reach}, joined to {PEOPLE:,} rows"
            yield Figure(work, query_time(session, sql), "ms", "the best join method", best, 0.33)
        session.execute("DROP TABLE people, reports")


@benchmark
def hit_on_partitions(bench: Bench) -> Figures:
    def call_time(partitions: int) -> float:
        session.execute("CREATE TABLE parted (src int8, dst int8) PARTITION BY LIST (src)")
        for i in range(partitions):
            session.execute(f"CREATE TABLE parted{i} PARTITION OF parted FOR VALUES IN ({i})")
        session.execute("INSERT INTO parted VALUES (0, 1); SELECT gpugraph.track('parted')")
        call = prepared(session, "SELECT gpugraph.lookup('parted', $1)", np.array([0]))
        took = wall_time(lambda: [call() for _ in range(CALLS)]) / CALLS
        session.execute("DROP TABLE parted")
        return took

    with bench.cluster.session(bench.device) as session:
        one = call_time(1)
        yield Figure("A resident lookup, 200 partitions", call_time(200), "ms", "1 partition", one)
