"""DuckDB and PostgreSQL as peers for one query each, stopped if they take too long."""

from __future__ import annotations

import importlib
import importlib.util
import math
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


@dataclass
class Peer:
    name: str
    seconds: float
    rows: Callable[[str], list[Any] | None]  # None if it was stopped

    def run(self, sql: str) -> tuple[list[Any] | None, float]:
        """The best of three runs, or of fewer once they have taken a second."""
        rows, time = timed(partial(self.rows, sql))
        times = [time]
        while len(times) < 3 and sum(times) < 1000:
            times.append(timed(partial(self.rows, sql))[1])
        return rows, min(times)


def postgresql(session: Session, seconds: float) -> Peer:
    def rows(sql: str) -> list[Any] | None:
        try:
            with session.transaction():
                session.execute(f"SET LOCAL statement_timeout = {round(1000 * seconds)}")
                return session.rows(sql)
        except psycopg.errors.QueryCanceled:
            return None

    return Peer("PostgreSQL", seconds, rows)


def duckdb(tables: Tables, seconds: float, setup: str = "") -> Peer | None:
    """With the tables in its own memory. None if DuckDB is not installed."""
    if importlib.util.find_spec("duckdb") is None:
        return None
    module = importlib.import_module("duckdb")
    connection = module.connect()
    for name, columns in tables.items():
        connection.register("loaded", columns)
        connection.execute(f"CREATE TABLE {name} AS FROM loaded")
    connection.execute(f"SET enable_progress_bar = false; {setup}")

    def rows(sql: str) -> list[Any] | None:
        timer = threading.Timer(seconds, connection.interrupt)
        timer.start()
        try:
            return list(connection.execute(sql).fetchall())
        except module.InterruptException:
            return None
        finally:
            timer.cancel()

    return Peer("DuckDB", seconds, rows)


def agree(ours: list[Any], theirs: list[Any]) -> bool:
    """The peers round a sum of floats at each step, so those need only be close."""
    return len(ours) == len(theirs) and all(
        math.isclose(a, b, rel_tol=1e-9) if isinstance(a, float) else a == b
        for own, other in zip(ours, theirs)
        for a, b in zip(own, other, strict=True)
    )


def compare(
    session: Session, work: str, call: str, sql: str, peers: list[Peer | None], target: float | None
) -> Figures:
    """A figure for each peer. The target is for DuckDB."""
    answer = session.rows(call)
    ours = query_time(session, call)
    in_engine = session.scan_details(call)["Compute Time"]
    work += (
        f" (the engine takes {in_engine:.3g} ms{' a call' * (call.count('gpugraph.match') > 1)})"
    )
    for peer in filter(None, peers):
        rows, theirs = peer.run(sql)
        assert rows is None or agree(answer, rows), (work, peer.name, answer, rows)
        name = peer.name + ", stopped" * (rows is None)
        yield Figure(work, ours, "ms", name, theirs, target if peer.name == "DuckDB" else None)
