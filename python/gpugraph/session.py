"""Connections to the server: opening them, holding a snapshot, and retrying a lost call."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any, TypeVar

import psycopg
from psycopg import pq, sql
from psycopg.rows import tuple_row

T = TypeVar("T")
Connection = psycopg.Connection[Any]
# A parameter goes in binary format if it is bytes, and as text if it is a string.
Parameter = bytes | str

BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# LOCK refuses materialized views, foreign tables, and a role that may read only some columns.
CANNOT_LOCK = psycopg.errors.WrongObjectType, psycopg.errors.InsufficientPrivilege
ENGINE_FAILED = "58000"
# The pauses before each new try. The server restarts an engine at once unless it keeps failing.
RETRY_SECONDS = (0.0, 0.2, 1.0, 4.0)


class ServerWarning(UserWarning):
    """A warning or notice from the server, such as that a relation is read afresh by each batch."""


def _pass_on(notice: psycopg.errors.Diagnostic) -> None:
    parts = notice.message_primary, notice.message_detail, notice.message_hint
    warnings.warn("\n".join(part for part in parts if part), ServerWarning, stacklevel=1)


def connect(conninfo: str) -> Connection:
    if not isinstance(conninfo, str):
        raise TypeError(
            f"conninfo must be a libpq string or URL, not a {type(conninfo).__name__}, since loaders "
            "open connections of their own; a psycopg connection has its string in .info.dsn"
        )
    connection = psycopg.connect(
        conninfo,
        autocommit=True,
        prepare_threshold=None,
        client_encoding="UTF8",
        fallback_application_name="gpugraph",
    )
    connection.add_notice_handler(_pass_on)
    return connection


def cursor_of(connection: Connection) -> psycopg.Cursor[tuple[Any, ...]]:
    """A cursor that gives tuples, whatever factories the connection's owner has set."""
    return psycopg.Cursor(connection, row_factory=tuple_row)


@contextmanager
def as_guest(connection: Connection) -> Iterator[None]:
    """For using a caller's connection, which speaks UTF-8 within the block as the package's own do."""
    if not isinstance(connection, psycopg.Connection):
        raise TypeError(
            f"connection must be a psycopg 3 Connection or Transaction, not a {type(connection).__name__}; "
            "SQLAlchemy's has one in .connection.driver_connection"
        )
    encoding = connection.info.parameter_status("client_encoding")
    if encoding == "UTF8":
        yield
        return
    change = "SELECT set_config('client_encoding', %s, false)"
    cursor_of(connection).execute(change, ["UTF8"])
    try:
        yield
    finally:
        # The rollback of a failed transaction restores the setting.
        is_failed = connection.info.transaction_status == pq.TransactionStatus.INERROR
        if not is_failed and not connection.closed:
            cursor_of(connection).execute(change, [encoding])


def first_column(rows: pq.abc.PGresult) -> Iterator[bytes]:
    """A NULL gives no bytes."""
    return (rows.get_value(row, 0) or b"" for row in range(rows.ntuples))


class Session:
    """A connection for fetching batches. One thread uses it at a time, but any may cancel."""

    def __init__(self, conninfo: str) -> None:
        self._conninfo = conninfo
        self._connection = connect(conninfo)
        self._holds_snapshot = False

    def execute(self, statement: str, parameters: Sequence[Parameter]) -> pq.abc.PGresult:
        """Runs a statement in one call of libpq, and returns its rows in binary format.

        A cursor would return to Python each time the socket runs dry, hundreds of times a batch,
        and take the interpreter's lock from the training loop each time.
        """
        result = self._connection.pgconn.exec_params(
            statement.encode(),
            [value.encode() if isinstance(value, str) else value for value in parameters],
            param_formats=[int(isinstance(value, bytes)) for value in parameters],
            result_format=pq.Format.BINARY,
        )
        if result.status != pq.ExecStatus.TUPLES_OK:
            if self._holds_snapshot and not self._connection.closed:
                self._connection.execute("ROLLBACK TO batch")
            raise psycopg.errors.error_from_result(result)
        return result

    def rows(self, statement: str, *parameters: Parameter) -> list[bytes]:
        """The first column of a statement's rows, in binary format, with retries."""
        return list(first_column(self.retrying(lambda: self.execute(statement, parameters))))

    def columns(self, query: str) -> list[list[Any]]:
        """A query's result as Python's values, with retries."""
        cursor = self.retrying(
            lambda: cursor_of(self._connection).execute(query.encode(), binary=True)
        )
        rows = cursor.fetchall()
        return [[row[i] for row in rows] for i in range(len(cursor.description or ()))]

    def once(self, work: Callable[[Connection], T]) -> T:
        """For work that must not be repeated. A connection that was lost while idle is replaced first."""
        self.rows("SELECT 1")
        return work(self._connection)

    def find(self, finder: Callable[..., T], *names: str) -> T:
        """Looks names up in the catalogs, with retries."""
        return self.retrying(lambda: finder(self._connection, *names))

    @cached_property
    def is_pooled(self) -> bool:
        """Whether a pooler may give each transaction another backend, and this one to others.

        Such a pooler has no one process to name when a client connects, so it makes a number up.
        """
        (pid,) = self.rows("SELECT pg_backend_pid()")
        return int.from_bytes(pid, "big") != self._connection.info.backend_pid

    def keeping_backend(self) -> AbstractContextManager[object]:
        """No other client can use this session's backend within the block."""
        if self.is_pooled and not self._holds_snapshot:
            return self._connection.transaction()
        return nullcontext()

    def retrying(self, work: Callable[[], T]) -> T:
        """Does the work, and again if the engine or the connection was lost meanwhile."""
        pauses = iter(RETRY_SECONDS)
        while True:
            try:
                if self._connection.closed:
                    self.reconnect()
                return work()
            except psycopg.Error as error:
                # A snapshot ends with its connection, and another would show other rows.
                can_reconnect = self._connection.closed and not self._holds_snapshot
                pause = next(pauses, None)
                if pause is None or not (error.sqlstate == ENGINE_FAILED or can_reconnect):
                    raise
            time.sleep(pause)

    def reconnect(self) -> None:
        self._connection.close()
        self._connection = connect(self._conninfo)

    def hold_snapshot(self, relations: Sequence[str]) -> str:
        """Starts a transaction, and returns a name for its snapshot.

        A TRUNCATE or a rewrite that committed after the snapshot would hide a table's rows from
        it. So the relations are locked first, by LOCK, which takes no snapshot.
        """

        def begin() -> str:
            self._connection.execute(BEGIN)
            for relation in relations:
                with suppress(*CANNOT_LOCK), self._connection.transaction():
                    self._connection.execute(f"LOCK {relation} IN ACCESS SHARE MODE".encode())
            name: str = self._connection.execute("SELECT pg_export_snapshot()").fetchall()[0][0]
            self._keep(relations)
            return name

        return self.retrying(begin)

    def share_snapshot(self, relations: Sequence[str], name: str) -> bool:
        """Starts a transaction on another session's snapshot. False if a lock is in the way.

        Whoever has asked for that lock waits for the other session, so waiting for them in turn
        would be a deadlock that the server cannot see.
        """

        def begin() -> None:
            self._connection.execute(BEGIN)
            self._connection.execute(sql.SQL("SET TRANSACTION SNAPSHOT {}").format(name))
            self._connection.execute("SET LOCAL lock_timeout = '10ms'")
            self._keep(relations, "SET LOCAL lock_timeout TO DEFAULT")

        with suppress(psycopg.errors.LockNotAvailable):
            self.retrying(begin)
        return self._holds_snapshot

    def _keep(self, relations: Sequence[str], *more: str) -> None:
        """Locks all that a batch reads. The savepoint lets a batch fail without losing the locks."""
        reads = (f"SELECT FROM {relation} LIMIT 0" for relation in relations)
        self._connection.execute("; ".join([*reads, *more, "SAVEPOINT batch"]).encode())
        self._holds_snapshot = True

    def release_snapshot(self) -> None:
        self._holds_snapshot = False
        try:
            self._connection.rollback()
        except psycopg.Error:
            self._connection.close()  # It is lost, and the next batch opens another.

    def cancel(self) -> None:
        if not self._connection.closed:
            self._connection.cancel()

    def close(self) -> None:
        self._connection.close()


class GuestSession(Session):
    """A caller's connection, to be used within `as_guest`.

    An error may have ended the caller's transaction, so nothing is tried again.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._holds_snapshot = False

    def execute(self, statement: str, parameters: Sequence[Parameter]) -> pq.abc.PGresult:
        with self._connection.lock:
            return super().execute(statement, parameters)

    def retrying(self, work: Callable[[], T]) -> T:
        return work()

    def close(self) -> None:
        """The connection stays the caller's."""
