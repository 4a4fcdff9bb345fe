"""Patterns over the whole graph, at the client, beside the same joins in DuckDB or else in PostgreSQL."""

from __future__ import annotations

import importlib
import importlib.util
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from data import load
from harness.cluster import Cluster, Session
from harness.engine import Array
from harness.social_network import QUESTIONS, VIEWS
from measure import SERVER_SETTINGS, Bench, Figure, Figures, benchmark, query_time, timed

Tables = dict[str, dict[str, Array]]
Peer = Callable[[str], list[Any]]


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


def load_both(session: Session, tables: Tables) -> tuple[str, Peer]:
    for name, columns in tables.items():
        load(session, name, **columns)
        session.execute(f"SELECT gpugraph.track('{name}')")
    if importlib.util.find_spec("duckdb") is None:
        session.execute(VIEWS)
        return "PostgreSQL", session.rows
    duckdb = importlib.import_module("duckdb").connect()
    for name, columns in tables.items():
        duckdb.register("loaded", columns)
        duckdb.execute(f"CREATE TABLE {name} AS FROM loaded")
    duckdb.execute(VIEWS)
    return "DuckDB", lambda sql: duckdb.execute(sql).fetchall()


FEATURES = [
    (
        "Directed triangles in rising time within a window, counted for each edge",
        """SELECT count(*), sum(n), max(n) FROM gpugraph.match('
             MATCH (a)-[t:payments]->()-[u:payments]->()-[v:payments]->(a)
             WHERE u.sent > t.sent AND v.sent > u.sent AND u.sent <= t.sent + 100000 AND v.sent <= t.sent + 100000
             RETURN t.id, count(*)') AS m(id bigint, n bigint)""",
        """SELECT count(*), sum(n), max(n) FROM (
             SELECT t.id, count(*) n FROM payments t JOIN payments u ON u.src = t.dst
             JOIN payments v ON v.src = u.dst AND v.dst = t.src
             WHERE u.sent > t.sent AND v.sent > u.sent AND u.sent <= t.sent + 100000 AND v.sent <= t.sent + 100000
             GROUP BY 1) m""",
        30,
    ),
    (
        "The number of payments to the payer before each payment",
        """SELECT count(*), sum(n), max(n) FROM gpugraph.match('
             MATCH (a)-[t:payments]->() OPTIONAL MATCH ()-[u:payments WHERE u.sent < t.sent]->(a)
             RETURN t.id, count(u.sent)') AS m(id bigint, n bigint)""",
        """SELECT count(*), sum(n), max(n) FROM (
             SELECT t.id, count(u.sent) n FROM payments t LEFT JOIN payments u ON u.dst = t.src AND u.sent < t.sent
             GROUP BY 1) m""",
        20,
    ),
]


@benchmark
def pattern_counts(bench: Bench) -> Figures:
    """The network has about 8 << scale edges. The targets are for DuckDB."""
    tables = social_network(1 << (bench.scale - 7))
    count = len(tables["knows"]["src"])
    sent = np.random.default_rng(6).integers(0, 1000000, count)
    edge_count = sum(len(columns["src"]) for columns in tables.values())
    tables["payments"] = {**tables["knows"], "id": np.arange(count), "sent": sent}
    with Cluster(SERVER_SETTINGS) as cluster, cluster.session(bench.device) as session:
        name, peer = load_both(session, tables)

        def compare(work: str, call: str, sql: str, target: int | None) -> Figure:
            expected, theirs = timed(partial(peer, sql))
            assert session.rows(call) == expected
            target = target if name == "DuckDB" and bench.device == "cuda" else None
            return Figure(work, query_time(session, call), "ms", name, theirs, target)

        nine = []
        for number, question in enumerate(QUESTIONS, 1):
            nine.append(compare(f"LSQB's query {number}", question.call, question.sql, 5))
            yield nine[-1]
        yield Figure(
            f"Their geometric mean, on {edge_count:,} edges",
            statistics.geometric_mean(figure.ours for figure in nine),
            "ms",
            name,
            statistics.geometric_mean(figure.peer or 0 for figure in nine),
            {"cuda": 50, "cpu": 2}[bench.device] if name == "DuckDB" else None,
        )
        for work, call, sql, target in FEATURES:
            yield compare(f"{work}, of {count:,}", call, sql, target)
