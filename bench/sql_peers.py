"""DuckDB and PostgreSQL as peers for one query each, stopped if they take too long."""

from __future__ import annotations

import importlib
import importlib.util
import math
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg

from harness.cluster import Session
from harness.engine import Array
from measure import Figure, Figures, query_time, timed

Tables = dict[str, dict[str, Array]]


# PostgreSQL would take minutes over most of these queries.
POSTGRESQL_SECONDS, REWRITTEN_SECONDS = 1, 30


@dataclass
class Work:
    """A call, and the join that says the same."""

    name: str
    call: str
    sql: str
    target: float | None = None  # for DuckDB's join
    seconds: float = 6  # after which DuckDB is stopped
    rewritten: str = (
        ""  # for DuckDB, if it takes too long over the join: the best that we could write
    )


@dataclass
class Peer:
    name: str
    rows: Callable[[str, float], list[Any] | None]  # None if it was stopped after those seconds

    def run(self, sql: str, seconds: float) -> tuple[list[Any] | None, float]:
        """The best of three runs, or of fewer once they have taken a second."""
        rows, time = timed(partial(self.rows, sql, seconds))
        times = [time]
        while len(times) < 3 and sum(times) < 1000:
            times.append(timed(partial(self.rows, sql, seconds))[1])
        return rows, 1000 * seconds if rows is None else min(times)


def postgresql(session: Session) -> Peer:
    def rows(sql: str, seconds: float) -> list[Any] | None:
        try:
            with session.transaction():
                session.execute(f"SET LOCAL statement_timeout = {round(1000 * seconds)}")
                return session.rows(sql)
        except psycopg.errors.QueryCanceled:
            return None

    return Peer("PostgreSQL", rows)


def duckdb(tables: Tables, setup: str = "") -> Peer | None:
    """With the tables in its own memory. None if DuckDB is not installed."""
    if importlib.util.find_spec("duckdb") is None:
        return None
    module = importlib.import_module("duckdb")
    connection = module.connect()
    for name, columns in tables.items():
        connection.register("loaded", columns)
        connection.execute(f"CREATE TABLE {name} AS FROM loaded")
    connection.execute(f"SET enable_progress_bar = false; {setup}")

    def rows(sql: str, seconds: float) -> list[Any] | None:
        timer = threading.Timer(seconds, connection.interrupt)
        timer.start()
        try:
            return list(connection.execute(sql).fetchall())
        except module.InterruptException:
            return None
        finally:
            timer.cancel()

    return Peer("DuckDB", rows)


def agree(ours: list[Any], theirs: list[Any]) -> bool:
    """The peers round a sum of floats at each step, so those need only be close."""
    return len(ours) == len(theirs) and all(
        math.isclose(a, b, rel_tol=1e-9) if isinstance(a, float) else a == b
        for own, other in zip(ours, theirs)
        for a, b in zip(own, other, strict=True)
    )


def compare(session: Session, work: Work, duck: Peer | None) -> Figures:
    """A figure for each peer. That of a peer which was stopped is a bound, and has no answer."""
    answer = session.rows(work.call)
    ours = query_time(session, work.call)
    in_engine = session.scan_details(work.call)["Compute Time"]
    each = " a call" * (work.call.count("gpugraph.match") > 1)
    name = f"{work.name} (the engine takes {in_engine:.3g} ms{each})"
    runs = [(duck, work.sql, work.seconds, work.target)] if duck else []
    if duck and work.rewritten:
        runs += [(Peer("DuckDB, rewritten", duck.rows), work.rewritten, REWRITTEN_SECONDS, None)]
    is_checked = False
    for peer, sql, seconds, target in [
        *runs,
        (postgresql(session), work.sql, POSTGRESQL_SECONDS, None),
    ]:
        rows, theirs = peer.run(sql, seconds)
        assert rows is None or agree(answer, rows), (work.name, peer.name, answer, rows)
        is_checked |= rows is not None
        yield Figure(name, ours, "ms", peer.name + ", more than" * (rows is None), theirs, target)
    if not is_checked:
        print(f"{work.name}: no peer finished, so the answer is unchecked", file=sys.stderr)
