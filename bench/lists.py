"""A policy that looks each row up in a list of the caller's projects, beside the plain SELECT."""

from __future__ import annotations

import statistics

from harness.cluster import Cluster, Session
from measure import SERVER_SETTINGS, Bench, Figure, Figures, benchmark, milliseconds, query_time

ROWS, MEMBERS, WRITTEN = 400_000, 20_000, 20_000
PLAIN = "SELECT count(src + dst) FROM {}"
CALL = "SELECT * FROM gpugraph.subgraph('{}', '{{1}}')"


def insert_rows(owner: Session, count: int) -> None:
    owner.execute(
        f"""INSERT INTO g SELECT i % 1000, i % 997, i % {2 * MEMBERS}
            FROM generate_series(1, {count}) i"""
    )


def make_tables(owner: Session, row_type: str, member_type: str) -> None:
    owner.execute(
        f"""DROP TABLE IF EXISTS g, member CASCADE;
            CREATE TABLE g (src int, dst int, project {row_type});
            CREATE TABLE member AS
              SELECT 'reader' AS who, (2 * i)::{member_type} AS project
              FROM generate_series(1, {MEMBERS}) i;
            ALTER TABLE g ENABLE ROW LEVEL SECURITY;
            CREATE POLICY mine ON g
              USING (project IN (SELECT project FROM member WHERE who = current_user));
            CREATE VIEW pairs WITH (security_invoker) AS SELECT DISTINCT src, dst FROM g;
            GRANT SELECT ON g, member, pairs TO reader"""
    )
    insert_rows(owner, ROWS)
    owner.execute("VACUUM ANALYZE g, member")


def merge_time(owner: Session, reader: Session) -> float:
    """A copy for a policy's values stays from the second transaction that uses them."""
    owner.execute("SELECT gpugraph.track('g')")
    for _ in range(2):
        reader.execute(CALL.format("g"))
    builds = owner.status("builds")

    def sample() -> float:
        insert_rows(owner, WRITTEN)
        return milliseconds(lambda: reader.execute(CALL.format("g")))

    time = statistics.median(sample() for _ in range(5))
    assert owner.status("builds") == builds
    return time


@benchmark
def membership_policy(bench: Bench) -> Figures:
    settings = {**SERVER_SETTINGS, "shared_buffers": "512MB"}
    with Cluster(settings) as cluster, cluster.session(bench.device) as owner:
        owner.execute("CREATE ROLE reader LOGIN")
        with cluster.connect(bench.device, user="reader") as reader:
            for row_type, member_type in ("bigint", "int"), ("int", "bigint"), ("int", "int"):
                make_tables(owner, row_type, member_type)
                policy = f"{row_type} IN {MEMBERS:,} {member_type}s"
                edges = reader.value("SELECT count(*) FROM gpugraph.edges('g')")
                assert edges == reader.value(PLAIN.format("g"))
                plain = {each: query_time(reader, PLAIN.format(each)) for each in ("g", "pairs")}
                for relation, way in ("g", "from pages"), ("pairs", "through a plan"):
                    work = f"A cold call on {ROWS:,} rows {way}, policy {policy}"
                    ours = query_time(reader, CALL.format(relation))
                    yield Figure(work, ours, "ms", "the plain SELECT", plain[relation])
                work = f"A merge of {WRITTEN:,} rows, policy {policy}"
                yield Figure(work, merge_time(owner, reader), "ms", "the plain SELECT", plain["g"])
