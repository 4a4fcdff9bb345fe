"""Writes embeddings or scores back to a table, by binary COPY. See `Graph.write`."""

from __future__ import annotations

import selectors
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import psycopg
from psycopg import sql

from gpugraph.catalog import Column, KeyType, Relation, find_relation
from gpugraph.session import Connection, cursor_of
from gpugraph.values import Array, Keys, as_array

COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
COPY_TRAILER = struct.pack(">h", -1)
REAL_OID = 700
# About what a socket holds, so that the server reads one piece while the next is being made.
PIECE_BYTES = 128 << 10
STAGE = "pg_temp.gpugraph_written"
# A few rows go without a temporary table, since one for each served row would bloat the catalogs.
MOST_NUMBERS_IN_A_STATEMENT = 2048

# The name of a table that is yet to be made, read as SQL reads it, and whether it exists after all.
NEW_NAME = """
    SELECT string_agg(quote_ident(part), '.' ORDER BY place), to_regclass(%(name)s) IS NOT NULL
    FROM unnest(parse_ident(%(name)s)) WITH ORDINALITY parts (part, place)"""
IS_UNIQUE = """
    SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = %s::oid AND indisunique AND indisvalid
                   AND indimmediate AND indpred IS NULL AND indnkeyatts = 1 AND indkey[0] = %s)"""


def _matrix(values: Any, count: int) -> Array:
    if hasattr(values, "detach") and values.element_size() < 4:
        values = values.detach().float()  # NumPy has no bfloat16.
    try:
        with np.errstate(over="raise"):
            given = as_array(values)
            if given.dtype.kind not in "biufO" or (given.dtype == object and None in given):
                raise TypeError
            matrix = given.astype(np.float32, copy=False)
    except (TypeError, ValueError, FloatingPointError):
        raise TypeError("values must be numbers that fit float32, in rows of one length") from None
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or len(matrix) != count or matrix.shape[1] == 0:
        raise ValueError(
            f"values has the shape {given.shape}, but must have a number or a row for each of {count} keys"
        )
    return matrix


def _key_type(keys: Array) -> KeyType:
    if keys.size == 0 and keys.dtype.kind not in "iuU":
        raise ValueError(
            "there are no keys, so it is unknown which type the new table's would have"
        )
    first = keys.flat[0] if keys.size else keys.dtype.type()
    return "uuid" if isinstance(first, UUID) else "text" if isinstance(first, str) else "bigint"


def _distinct_keys(given: Array, key_type: KeyType, column: Column | None = None) -> Keys:
    keys = Keys(given, key_type, "keys", b" " if column and column.type == "bpchar" else b"")
    if (repeated := keys.first_repeat()) is not None:
        raise ValueError(f"keys has {repeated!r} more than once")
    return keys


def _pieces(keys: Keys, matrix: Array) -> Iterator[bytes | memoryview]:
    """The rows in COPY's binary format. Each piece is overwritten by the next."""
    count, width = matrix.shape
    key_format = keys.encoded(np.arange(0)).dtype if keys.type != "text" else "V0"
    # A row has its number of fields, and each field its length. An array has a header of five
    # numbers, and each element its length.
    layout = [("fields", ">i2"), ("key_length", ">i4"), ("key", key_format)]
    layout += [("array_header", ">i4", 6), ("elements", ">u4", (width, 2))]  # type: ignore[list-item]
    rows = np.zeros(max(1, PIECE_BYTES // (8 * width + 64)), layout)
    rows["fields"], rows["key_length"] = 2, rows.dtype["key"].itemsize
    rows["array_header"] = 20 + 8 * width, 1, 0, REAL_OID, width, 1
    rows["elements"][:, :, 0] = 4
    elements, all_keys = rows["elements"][:, :, 1], keys.encoded(np.arange(count))

    yield COPY_HEADER
    for first in range(0, count, len(rows)):
        own_keys = all_keys[first : first + len(rows)]
        size = len(own_keys)
        elements[:size] = matrix[first : first + size].view(np.uint32)
        packed = rows[:size].view(np.uint8)
        if keys.type == "text":
            arrays = packed.reshape(size, -1)[:, 6:]
            yield b"".join(
                struct.pack(">hi", 2, len(key)) + key + array.tobytes()
                for key, array in zip(own_keys, arrays)
            )
        else:
            rows["key"][:size] = own_keys
            yield packed.data
    yield COPY_TRAILER


def _copy(connection: Connection, table: str, keys: Keys, matrix: Array) -> None:
    statement = f"COPY {table} (node, features) FROM STDIN (FORMAT binary)".encode()
    with cursor_of(connection).copy(statement) as copy, selectors.DefaultSelector() as selector:
        selector.register(connection.pgconn.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
        for piece in _pieces(keys, matrix):
            copy.write(piece)
            # Otherwise libpq would buffer all that the server has yet to read, and keep moving it.
            while connection.pgconn.flush():
                selector.select()
                connection.pgconn.consume_input()


def _create(connection: Connection, table: str, given: Array, values: Any) -> bool:
    """Returns False if another transaction has made the table meanwhile."""
    keys = _distinct_keys(given, _key_type(given))
    matrix, cursor = _matrix(values, len(keys)), cursor_of(connection)
    is_created = False
    taken = (
        psycopg.errors.DuplicateTable,
        psycopg.errors.DuplicateObject,
        psycopg.errors.UniqueViolation,
    )
    with suppress(*taken), connection.transaction():
        cursor.execute(
            f"CREATE TABLE {table} (node {keys.type} NOT NULL, features real[] NOT NULL)".encode()
        )
        is_created = True
    if is_created:
        # The index is quicker to build afterwards, and a table that is not yet tracked logs nothing.
        _copy(connection, table, keys, matrix)
        cursor.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (node)".encode())
        cursor.execute("SELECT gpugraph.track(%s::regclass)", [table])
    return is_created


def _as_table(connection: Connection, keys: Keys, matrix: Array, key_type: str) -> str:
    """The rows as a FROM item with the columns node and features."""
    if matrix.size <= MOST_NUMBERS_IN_A_STATEMENT:
        rows = ", ".join(
            f"({sql.Literal(str(keys[i])).as_string(connection)}::{key_type}, "
            f"'{{{', '.join(map(repr, row))}}}'::real[])"
            for i, row in enumerate(matrix.tolist())
        )
        return f"(SELECT column1 AS node, column2 AS features FROM (VALUES {rows}) given)"
    cursor = cursor_of(connection)
    cursor.execute(f"CREATE TEMP TABLE {STAGE} (node {key_type}, features real[])".encode())
    _copy(connection, STAGE, keys, matrix)
    cursor.execute(f"ANALYZE {STAGE} (node)".encode())
    return STAGE


def _store(
    connection: Connection, relation: Relation, rows: str, count: int, is_unique: bool
) -> None:
    """Updates the keys that the table has, and inserts the others.

    A plain upsert would not do: its INSERT checks the other columns and the privileges even for a
    row that exists.
    """
    table, cursor = relation.quoted, cursor_of(connection)
    node, array = relation.require("node", "id").quoted, relation.require("features").quoted

    def updated_keys(inserts: bool) -> int:
        # One statement has one snapshot, so each key is updated or inserted, whatever commits meanwhile.
        conflict = f"ON CONFLICT ({node}) DO UPDATE SET {array} = excluded.{array}"
        insert = f""", inserted AS (
            INSERT INTO {table} ({node}, {array}) SELECT * FROM {rows} w
            WHERE NOT EXISTS (SELECT FROM updated u WHERE u.node = w.node) {conflict if is_unique else ""})"""
        ((updated,),) = cursor.execute(
            f"""WITH updated AS (UPDATE {table} t SET {array} = w.features FROM {rows} w
                                 WHERE t.{node} = w.node RETURNING w.node){insert if inserts else ""}
                SELECT count(DISTINCT node) FROM updated""".encode()
        )
        return int(updated)

    ((existing,),) = cursor.execute(
        f"SELECT count(*) FROM {rows} w WHERE EXISTS (SELECT FROM {table} t WHERE t.{node} = w.node)".encode()
    )
    if updated_keys(inserts=existing < count) >= existing:
        return
    if not is_unique:
        raise ValueError(f"row security or a trigger keeps some rows of {table} from being updated")
    if existing == count:
        updated_keys(
            inserts=True
        )  # A row has been deleted meanwhile, or else this raises an error.


def _upsert(connection: Connection, relation: Relation, given: Array, values: Any) -> None:
    key, features = relation.require("node", "id"), relation.require("features")
    if key.key_type is None or not features.is_array or features.type.startswith("_int"):
        raise TypeError(
            f"{relation.quoted} has {key.quoted} {key.type} and {features.quoted} {features.type}, "
            "but needs an integer, uuid or text, and an array of fractions or a vector"
        )
    keys = _distinct_keys(given, key.key_type, key)
    matrix, cursor = _matrix(values, len(keys)), cursor_of(connection)
    if len(keys) == 0:
        return
    table, node, array = relation.quoted, key.quoted, features.quoted
    ((is_unique,),) = cursor.execute(IS_UNIQUE, [relation.oid, key.number])
    if not is_unique:
        # Nothing else would keep two writers from each adding the same key.
        cursor.execute(f"LOCK {table} IN SHARE ROW EXCLUSIVE MODE".encode())
    rows = _as_table(connection, keys, matrix, "bpchar" if key.type == "bpchar" else keys.type)

    _store(connection, relation, rows, len(keys), is_unique)
    other_widths = cursor.execute(
        f"""SELECT cardinality({features.as_array()}) FROM {table} t WHERE {array} IS NOT NULL
            AND NOT EXISTS (SELECT FROM {rows} w WHERE t.{node} = w.node) LIMIT 1""".encode()
    )
    for (width,) in other_widths:
        if width != matrix.shape[1]:
            raise ValueError(
                f"values has rows of {matrix.shape[1]} numbers, but other rows of {table} have "
                f"{width}; write all its keys, empty it first, or write to another table"
            )
    if rows == STAGE:
        cursor.execute(f"DROP TABLE {STAGE}".encode())


def write(connection: Connection, name: str, keys: Any, values: Any) -> None:
    """All or nothing. An error leaves a transaction of the caller's as it was before."""
    if not isinstance(name, str):
        raise TypeError(f"a relation is given by its name, not as {name!r}")
    if not connection.autocommit:
        # This begins the caller's transaction if need be. The block below would otherwise commit.
        cursor_of(connection).execute("SELECT")
    with connection.transaction():
        try:
            ((table, exists),) = cursor_of(connection).execute(NEW_NAME, {"name": name})
        except (psycopg.errors.InvalidParameterValue, psycopg.errors.InvalidName):
            quoted = '"' + name.replace('"', '""') + '"'
            raise ValueError(f"{name!r} is no name in SQL; did you mean {quoted!r}?") from None
        given = as_array(keys)
        if exists or not _create(connection, table, given, values):
            _upsert(connection, find_relation(connection, name), given, values)
