"""Watching a subscription until it has copied its tables and caught up with the primary."""

from __future__ import annotations

import contextlib
import time
from typing import Any

import psycopg

from servers import Refusal, Server, say
from tables import Table

# The columns that count errors differ between versions.
STATE = """
    SELECT (SELECT sum(value::bigint) FROM jsonb_each_text(to_jsonb(s)) WHERE key ~ 'error_count$') AS errors,
           EXISTS (SELECT FROM pg_stat_subscription w WHERE w.subid = s.subid AND received_lsn IS NOT NULL)
             AS is_connected
    FROM pg_stat_subscription_stats s WHERE subid = %s"""
UNFINISHED = """
    SELECT srrelid::regclass::text, tuples_processed FROM pg_subscription_rel
    LEFT JOIN pg_stat_progress_copy ON relid = srrelid AND datname = current_database()
    WHERE srsubid = %s AND srsubstate <> 'r' ORDER BY 1"""
# PostgreSQL tries again for ever. A restart of the primary costs an error or two for each worker.
TOLERATED_ERRORS = 6
TOLERATED_SILENCE_SECONDS = 120
REPORT_SECONDS = 5


def report(unfinished: list[Any], tables: list[Table]) -> str:
    if not unfinished:
        return "Applying the primary's latest changes."
    expected = {table.name: table.facts.expected_rows for table in tables}
    copying = [
        f"; {name} has {rows:,} rows" + (f" of about {expected[name]:,}" if expected[name] else "")
        for name, rows in unfinished
        if rows is not None
    ]
    return f"Copied {len(tables) - len(unfinished)} of {len(tables)} tables{''.join(copying)}."


def wait(subscriber: Server, name: str, oid: int, lsn: str, tables: list[Table]) -> None:
    """Returns once all tables are copied, and the primary's commits up to the LSN are applied."""
    errors_before = subscriber.rows(STATE, oid)[0].errors
    last_connected, last_report = time.monotonic(), 0.0
    while True:
        with contextlib.suppress(psycopg.errors.QueryCanceled):
            subscriber.rows("SELECT gpugraph.wait_for_lsn(%s, '0.5 seconds', %s)", lsn, name)
            return
        (state,), now = subscriber.rows(STATE, oid), time.monotonic()
        if state.is_connected:
            last_connected = now
        is_silent = now - last_connected > TOLERATED_SILENCE_SECONDS
        if is_silent or state.errors - errors_before > TOLERATED_ERRORS:
            raise Refusal(
                "Replication keeps failing, and the subscriber's log says why. Mend that and run this "
                "again, or run it with --afresh or --drop. Meanwhile the primary keeps its WAL."
            )
        if now - last_report >= REPORT_SECONDS:
            say(report(subscriber.rows(UNFINISHED, oid), tables))
            last_report = now
