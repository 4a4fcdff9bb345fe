"""Patterns over the whole graph, at the client, beside the same joins in DuckDB and PostgreSQL."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from data import Edges, load, rmat
from harness.cluster import Cluster
from harness.engine import Array
from harness.social_network import QUESTIONS, VIEWS
from measure import SERVER_SETTINGS, Bench, Figure, Figures, benchmark, two_core_cluster
from sql_peers import Tables, Work, compare, duckdb

# The ninth query, with each person's interests counted beforehand.
NINTH_REWRITTEN = """
    SELECT coalesce(sum(n), 0) FROM friends f JOIN friends g ON g.src = f.dst
    JOIN (SELECT src, count(*) n FROM has_interest GROUP BY 1) i ON i.src = g.dst
    WHERE f.src <> g.dst AND NOT EXISTS (SELECT 1 FROM friends h WHERE h.src = f.src AND h.dst = g.dst)"""


def social_network(people: int) -> Tables:
    """About 1,000 edges for each person. Of n things, the k most popular have sqrt(k / n) of the edges."""
    rng = np.random.default_rng(5)
    sizes = {"person": people, "forum": 4 * people, "post": 40 * people, "comment": 120 * people}
    sizes |= {"city": 1000, "country": 100, "tag": 16000, "class": 70}
    ids = dict(zip(sizes, np.split(np.arange(sum(sizes.values())), np.cumsum([*sizes.values()]))))
    ids["message"] = rng.permutation(np.concatenate([ids["post"], ids["comment"]]))
    ids["first reply"], ids["later reply"] = np.array_split(ids["comment"], 2)

    def popular(kind: str, count: int) -> Array:
        return ids[kind][(len(ids[kind]) * rng.random(count) ** 2).astype(int)]

    def one_each(kind: str, other: str) -> dict[str, Array]:
        return {"src": ids[kind], "dst": popular(other, len(ids[kind]))}

    def many(kind: str, other: str, each: int) -> dict[str, Array]:
        count = each * len(ids[kind])
        pairs = np.unique(rng.choice(ids[kind], count) << 32 | popular(other, count))
        return {"src": pairs >> 32, "dst": pairs & 0xFFFFFFFF}

    return {
        "knows": many("person", "person", 20),
        "lives_in": one_each("person", "city"),
        "lies_in": one_each("city", "country"),
        "has_member": many("forum", "person", 40),
        "contains": {"src": popular("forum", len(ids["post"])), "dst": ids["post"]},
        "replies_to_post": one_each("first reply", "post"),
        "replies_to_comment": one_each("later reply", "comment"),
        "comment_by": one_each("comment", "person"),
        "post_by": one_each("post", "person"),
        "comment_tag": many("comment", "tag", 2),
        "post_tag": many("post", "tag", 2),
        "has_class": one_each("tag", "class"),
        "has_interest": many("person", "tag", 20),
        "likes": many("person", "message", 160),
    }


def load_all(cluster: Cluster, tables: Tables) -> None:
    def load_one(name: str) -> None:
        with cluster.connect() as session:
            load(session, name, **tables[name])
            session.execute(f"SELECT gpugraph.track('{name}')")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(load_one, tables))


def nine_queries(cluster: Cluster, device: str, people: int, threads: int) -> Figures:
    tables = social_network(people)
    edge_count = sum(len(columns["src"]) for columns in tables.values())
    with cluster.session(device) as session:
        load_all(cluster, tables)
        session.execute(VIEWS)
        duck = duckdb(tables, f"SET threads = {threads}; {VIEWS}")
        for question in QUESTIONS:
            session.execute(question.call)
        each_target, mean_target = (5, 50) if device == "cuda" else (None, 2)
        firsts = []
        for number, question in enumerate(QUESTIONS, 1):
            work = Work(f"LSQB's query {number}", question.call, question.sql, each_target)
            work.rewritten = NINTH_REWRITTEN if number == 9 else ""
            figures = [*compare(session, work, duck)]
            firsts.append(figures[0])
            yield from figures
        yield Figure(
            f"Their geometric mean, on {edge_count:,} edges",
            statistics.geometric_mean(figure.ours for figure in firsts),
            "ms",
            "DuckDB" if duck else "PostgreSQL",
            statistics.geometric_mean(figure.peer or 0 for figure in firsts),
            mean_target if duck else None,
        )


@benchmark
def pattern_counts(bench: Bench) -> Figures:
    """The network has about 8 << scale edges."""
    with Cluster(SERVER_SETTINGS) as cluster:
        yield from nine_queries(cluster, bench.device, 1 << (bench.scale - 7), os.cpu_count() or 1)


@benchmark
def pattern_counts_on_two_cores(bench: Bench) -> Figures:
    """On the CPU engine, with a tenth of that network."""
    with two_core_cluster() as cluster:
        yield from nine_queries(cluster, "cpu", (1 << (bench.scale - 7)) // 10, 2)


LAST_TIME = 1000 * 86400
IN_ORDER = f"""u.sent > t.sent AND v.sent > u.sent
               AND u.sent <= t.sent + {LAST_TIME // 10} AND v.sent <= t.sent + {LAST_TIME // 10}"""
TRIANGLES = (
    f"""SELECT count(*), sum(n), max(n) FROM gpugraph.match('
          MATCH (a)-[t:transfers]->()-[u:transfers]->()-[v:transfers]->(a) WHERE {IN_ORDER}
          RETURN t.id, count(*)') AS m(id bigint, n bigint)""",
    f"""SELECT count(*), sum(n), max(n) FROM (
          SELECT t.id, count(*) n FROM transfers t JOIN transfers u ON u.src = t.dst
          JOIN transfers v ON v.src = u.dst AND v.dst = t.src WHERE {IN_ORDER} GROUP BY 1) m""",
)


def both_directions(queries: Iterable[str]) -> str:
    """The order is stated, since a parallel plan returns the branches in any order."""
    return " UNION ALL ".join(queries) + " ORDER BY 2"


# A label is an edge from its own number to its account.
FEATURES = (
    both_directions(
        f"""SELECT count(*), sum(n), max(n), sum(total) FROM gpugraph.match('
              MATCH (label)-[l:labels]->(a) OPTIONAL MATCH (a){edge}() WHERE p.sent < l.sent
              RETURN label, count(p.amount), sum(p.amount)') AS m(label bigint, n bigint, total float8)"""
        for edge in ("<-[p:payments]-", "-[p:payments]->")
    ),
    both_directions(
        f"""SELECT count(*), sum(n), max(n), sum(total) FROM (
              SELECT l.src, count(p.amount) n, sum(p.amount) total FROM labels l
              LEFT JOIN payments p ON p.{end} = l.dst AND p.sent < l.sent GROUP BY 1) m"""
        for end in ("dst", "src")
    ),
)
FEATURES_REWRITTEN = both_directions(
    f"""SELECT count(*), sum(n), max(n), sum(total) FROM labels l ASOF LEFT JOIN (
          SELECT {end} account, sent, count(*) OVER w n, sum(amount) OVER w total FROM payments
          WINDOW w AS (PARTITION BY {end} ORDER BY sent)) p ON p.account = l.dst AND p.sent < l.sent"""
    for end in ("dst", "src")
)
HEAVIEST = (
    """SELECT * FROM gpugraph.match('MATCH (a)-[p:payments]->() RETURN a, sum(p.amount)')
       AS m(account bigint, total float8) ORDER BY total DESC LIMIT 10""",
    "SELECT src, sum(amount) FROM payments GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
)


def timed_edges(edges: Edges) -> dict[str, Array]:
    sent = np.random.default_rng(6).integers(0, LAST_TIME, len(edges))
    return {"src": edges.src, "dst": edges.dst, "sent": sent}


@benchmark
def pattern_features(bench: Bench) -> Figures:
    """Each label is of a payment's payer, at its time. Triangles have a graph that DuckDB can finish."""
    payments = {**timed_edges(bench.edges), "amount": bench.edges.weights}
    count = len(bench.edges) // 64
    labels = {
        "src": np.arange(count),
        "dst": payments["src"][:count],
        "sent": payments["sent"][:count],
    }
    transfers = timed_edges(rmat(bench.scale - 5, 16 << (bench.scale - 5)))
    transfers["id"] = np.arange(len(transfers["src"]))
    tables = {"payments": payments, "labels": labels, "transfers": transfers}
    on_gpu = bench.device == "cuda"
    with Cluster(SERVER_SETTINGS) as cluster, cluster.session(bench.device) as session:
        load_all(cluster, tables)
        duck = duckdb(tables)
        for call, _ in HEAVIEST, TRIANGLES, FEATURES:
            session.execute(call)

        for figure in compare(session, Work("The ten nodes with the most weight", *HEAVIEST), duck):
            figure.at_most = 10 if on_gpu else None
            yield figure
        name = (
            f"Triangles in rising time within a window, for each of {len(transfers['id']):,} edges"
        )
        yield from compare(session, Work(name, *TRIANGLES, 30 if on_gpu else None, 20), duck)
        name = f"Fan-in, fan-out and sums before its time, for each of {count:,} labels"
        work = Work(name, *FEATURES, 20 if on_gpu else None, rewritten=FEATURES_REWRITTEN)
        yield from compare(session, work, duck)
