"""An engine on its own, driven through src/protocol.h without PostgreSQL.

Columns are NumPy arrays, masked where they have NULLs. A uuid is a "V16", and a text key is a bytes
object in an array of objects.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from ctypes import c_char, c_double, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.cluster import ROOT

Array = np.ndarray[Any, Any]

VERSION = "".join(re.findall(r'RELEASE "(.*)"', (ROOT / "src/protocol.h").read_text()))
BUFFER_BYTES = 4 << 20
TYPES = [np.dtype(name) for name in ("i8", "f8", "i4", "f4", "u1", "V16", "u4")]
UUID, TEXT = 5, 6
SPAN_LENGTH_BITS = 11
MAX_COLUMNS = 16
VALUES, NULLABLE, CONSTANT, ABSENT = range(4)
OPEN, APPEND, CALL, FETCH, RELEASE, FIND, PUBLISH, EVICT, LIST, STATUS = range(10)


def struct(**fields: Any) -> Any:
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


Failure = struct(sqlstate=c_char * 8, message=c_char * 304, hint=c_char * 200)
Column = struct(
    type=c_uint8,
    storage=c_uint8,
    lengths=c_uint16,
    ndims=c_int32,
    dims=c_int32 * 2,
    rows=c_int64,
    words=c_int64,
    value=c_double,
)
Argument = struct(
    name=c_char * 24,
    value=c_uint64,
    choice=c_char * 16,
    column=Column,
    at=c_uint32 * 3,
    kind=c_uint32,
)
Request = struct(
    kind=c_uint16,
    half=c_uint16,
    column_count=c_uint32,
    handle=c_uint64,
    rows=c_int64,
    reserved_rows=c_int64,
    label=c_char * 104,
    name=c_char * 32,
    key_type=c_uint32,
    key_columns=c_uint32,
    unused_columns=c_uint32,
    argument_count=c_uint32,
    columns=Column * MAX_COLUMNS,
)
Reply = struct(
    failure=Failure,
    warning=Failure,
    handle=c_uint64,
    rows=c_int64,
    bytes=c_int64,
    milliseconds=c_double,
    copy_milliseconds=c_double,
    column_count=c_uint64,
    columns=Column * MAX_COLUMNS,
    name=c_char * 96,
    pid=c_int64,
    memory_used=c_int64,
    memory_limit=c_int64,
    counters=c_int64 * 3,
    has_missed=c_uint64,
    found=c_uint64 * 32,
)


class EngineError(Exception):
    pass


class Placement(NamedTuple):
    values: int
    words: int
    nulls: int


@dataclass
class Handle:
    """An object in the engine, or a result. A result's first chunk is in the buffer."""

    client: Client
    reply: Any
    key_type: int = 0

    def release(self) -> None:
        self.client.socket.send(Request(kind=RELEASE, handle=self.reply.handle))

    def chunks(self) -> Iterator[list[Array | None]]:
        """Views of the buffer, valid until the next. An absent column is None."""
        columns = self.reply.columns[: self.reply.column_count]
        _, placements = lay_out(columns, 0, BUFFER_BYTES)
        first, rows = 0, self.reply.rows
        while True:
            yield [
                self.client.read(column, placement, min(max(column.rows - first, 0), rows))
                for column, placement in zip(columns, placements)
            ]
            first += rows
            if first >= max(column.rows for column in columns):
                break
            fetched = self.client.exchange(
                Request(kind=FETCH, handle=self.reply.handle, rows=first)
            )
            self.reply.copy_milliseconds += fetched.copy_milliseconds
            rows = fetched.rows
        self.release()

    def columns(self) -> list[Any]:
        parts = [[c if c is None else c.copy() for c in chunk] for chunk in self.chunks()]
        return [None if column[0] is None else concatenate(column) for column in zip(*parts)]


def concatenate(parts: Sequence[Any]) -> Any:
    join: Any = np.ma.concatenate if isinstance(parts[0], np.ma.MaskedArray) else np.concatenate
    return join(parts)


def width(column: Any) -> int:
    return int(column.dims[0] * max(column.dims[1], 1)) if column.ndims else 1


def place(column: Any, rows: int, words: int, start: int) -> tuple[Placement, int]:
    """As place_column does."""
    words_at = aligned(start + rows * width(column) * TYPES[column.type].itemsize)
    nulls_at = words_at + 8 * words
    end = aligned(nulls_at + rows * (width(column) if column.lengths else 1))
    return Placement(start, words_at, nulls_at), end


def lay_out(columns: Sequence[Any], start: int, size: int) -> tuple[int, list[Placement]]:
    """As lay_out_chunk does."""
    stored = [c for c in columns if c.storage <= NULLABLE]
    texts = [c for c in stored if c.type == TEXT]
    row_bytes = sum(width(c) * TYPES[c.type].itemsize for c in stored)
    row_bytes += sum(width(c) if c.lengths else 1 for c in stored) + 24 * sum(map(width, texts))
    capacity = (size - 32 * MAX_COLUMNS - 8000 * len(texts)) // max(1, row_bytes)
    placements = []
    for column in columns:
        rows = capacity if column.storage <= NULLABLE else 0
        words = 3 * rows * width(column) + 1000 if rows and column.type == TEXT else 0
        placement, start = place(column, rows, words, start)
        placements.append(placement)
    return capacity, placements


def aligned(offset: int) -> int:
    return (offset + 15) & ~15


def text_words(array: Array) -> Array:
    return np.array([(len(key) + 7) // 8 for key in np.asarray(array)], np.int64)


def describe(array: Array | None) -> Any:
    if array is None:
        return Column(storage=ABSENT)
    kind = TEXT if array.dtype == object else TYPES.index(array.dtype)
    storage = NULLABLE if np.any(getattr(array, "mask", False)) else VALUES
    words = int(text_words(array).sum()) if kind == TEXT else 0
    return Column(kind, storage, 0, array.ndim - 1, array.shape[1:], len(array), words)


def rows_that_fit(array: Array | None, placement: Placement, capacity: int) -> int:
    if array is None or array.dtype != object:
        return capacity
    ends = 8 * text_words(array[:capacity]).cumsum()
    return int(np.searchsorted(ends, placement.nulls - placement.words, "right"))


class Client:
    def __init__(self, address: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.connect(address)
        _, (descriptor,), _, _ = socket.recv_fds(self.socket, ctypes.sizeof(Reply), 1)
        self.buffer = mmap.mmap(descriptor, BUFFER_BYTES)
        os.close(descriptor)

    def receive(self) -> Any:
        reply = Reply()
        assert self.socket.recv_into(reply) == ctypes.sizeof(Reply), "the engine hung up"
        if reply.failure.sqlstate:
            raise EngineError(reply.failure.sqlstate.decode(), reply.failure.message.decode())
        return reply

    def exchange(self, request: Any) -> Any:
        self.socket.send(request)
        return self.receive()

    def status(self) -> Any:
        return self.exchange(Request(kind=STATUS))

    def view(self, column: Any, offset: int, rows: int) -> Any:
        if column.storage > NULLABLE:
            return np.broadcast_to(column.value, rows) if column.storage == CONSTANT else None
        items = np.frombuffer(self.buffer, TYPES[column.type], rows * width(column), offset)
        return items.reshape(rows, *column.dims[: column.ndims])

    def read(self, column: Any, placement: Placement, rows: int) -> Any:
        items = self.view(column, placement.values, rows)
        if column.type == TEXT and column.storage <= NULLABLE:
            starts = placement.words + 8 * (items.ravel() >> SPAN_LENGTH_BITS)
            ends = starts + 8 * (items.ravel() % (1 << SPAN_LENGTH_BITS))
            keys = [self.buffer[start:end].rstrip(b"\0") for start, end in zip(starts, ends)]
            items = np.array(keys, object).reshape(items.shape)
        if column.storage != NULLABLE:
            return items
        shape = items.shape if column.lengths else (rows,) + (1,) * column.ndims
        nulls = np.frombuffer(self.buffer, bool, int(np.prod(shape)), placement.nulls)
        return np.ma.MaskedArray(items, np.broadcast_to(nulls.reshape(shape), items.shape))

    def write(self, array: Array, column: Any, placement: Placement) -> None:
        items = np.asarray(array)
        if column.type == TEXT:
            lengths = text_words(items)
            words = b"".join(key + bytes(-len(key) % 8) for key in items)
            self.buffer[placement.words : placement.words + len(words)] = words
            items = (lengths.cumsum() - lengths) << SPAN_LENGTH_BITS | lengths
        self.view(column, placement.values, len(array))[:] = items
        if isinstance(array, np.ma.MaskedArray) and column.storage == NULLABLE:
            nulls = np.reshape(array.mask, (len(array), -1)).any(axis=1)
            self.buffer[placement.nulls : placement.nulls + len(array)] = nulls.tobytes()

    def upload(self, *arrays: Array | None) -> Handle:
        assert arrays[0] is not None
        return self.upload_parts([arrays], len(arrays[0]))

    def upload_parts(self, parts: Iterable[Sequence[Array | None]], rows: int) -> Handle:
        opened = None
        for arrays in parts:
            columns = [describe(array if array is None else array[:0]) for array in arrays]
            request = Request(column_count=len(columns), columns=tuple(columns), reserved_rows=rows)
            opened = opened or self.exchange(request)
            request.kind, request.handle = APPEND, opened.handle
            capacity, placements = lay_out(columns, 0, BUFFER_BYTES // 2)
            while arrays[0] is not None and len(arrays[0]) > 0:
                fitting = (rows_that_fit(*pair, capacity) for pair in zip(arrays, placements))
                request.rows = min(len(arrays[0]), *fitting)
                for i, array in enumerate(arrays):
                    if array is not None:
                        request.columns[i] = describe(array[: request.rows])
                        self.write(array[: request.rows], request.columns[i], placements[i])
                self.exchange(request)
                arrays = [array if array is None else array[request.rows :] for array in arrays]
        return Handle(self, opened, max(c.type if c.type >= UUID else 0 for c in columns))

    def call(
        self, operator: str, /, key_columns: Any = 0, unused_columns: Any = 0, **named: Any
    ) -> Handle:
        """Arguments have the names that the operator reads. A list stands for several of one name.

        With uuid or text keys, `key_columns` has a bit for each column of the result that holds them.
        """
        flat = [(k, each) for k, v in named.items() for each in (v if isinstance(v, list) else [v])]
        request = Request(kind=CALL, name=operator.encode(), argument_count=len(flat))
        request.key_columns, request.unused_columns = key_columns, unused_columns
        arguments = (Argument * len(flat))()
        used = 0
        for argument, (name, value) in zip(arguments, flat):
            argument.name = name.encode()
            if isinstance(value, int):
                argument.kind, argument.value = 1, value
            elif isinstance(value, float):
                argument.kind, argument.value = 2, int(np.float64(value).view(np.uint64))
            elif isinstance(value, str):
                argument.kind, argument.choice = 3, value.encode()
            elif isinstance(value, Handle):
                argument.kind, argument.value = 4, value.reply.handle
                request.key_type = max(request.key_type, value.key_type)
            elif value is not None:
                argument.kind, argument.column = 5, describe(value)
                placement, used = place(argument.column, len(value), argument.column.words, used)
                argument.at[:] = placement
                self.write(value, argument.column, placement)
                if argument.column.type >= UUID:
                    request.key_type = argument.column.type
        return Handle(self, self.exchange(bytes(request) + bytes(arguments)), request.key_type)

    def build(self, kind: str, *arrays: Array | None) -> Handle:
        return self.call_on_rows(f"build_{kind}", arrays)

    def merge(self, kind: str, base: Handle, removed: int, *arrays: Array | None) -> Handle:
        return self.call_on_rows(f"merge_{kind}", arrays, base=base, removed=removed)

    def build_shared(self, kind: str, attributes: int, *arrays: Array | None) -> Handle:
        """The last `attributes` arrays are attribute columns. See src/conditions.h."""
        return self.call_on_rows("build_shared", arrays, kind=kind, attributes=attributes)

    def merge_shared(
        self, kind: str, attributes: int, base: Handle, removed: int, *arrays: Array | None
    ) -> Handle:
        named = {"kind": kind, "attributes": attributes, "base": base, "removed": removed}
        return self.call_on_rows("merge_shared", arrays, **named)

    def change(
        self, kind: str, base: Handle, removed: int, arrays: Sequence[Array | None], /, **named: Any
    ) -> Handle:
        """As merge, with the rows in the call itself, so that they may be left pending."""
        key_columns = 3 if named.get("kind", kind) == "graph" else 1
        named |= {"base": base, "removed": removed, "changed": list(arrays)}
        return self.call(f"merge_{kind}", key_columns, **named)

    def filter(self, base: Handle, program: Sequence[int]) -> Handle:
        return self.call("filter", base=base, condition=np.array(program, np.int64))

    def call_on_rows(self, operator: str, arrays: Sequence[Array | None], **named: Any) -> Handle:
        upload = self.upload(*arrays)
        key_columns = 3 if named.get("kind", operator).endswith("graph") else 1
        try:
            return self.call(operator, key_columns, rows=upload, **named)
        finally:
            upload.release()


class Engine:
    """The staged engine of a device. It must exit cleanly, which is when sanitizers report leaks."""

    def __init__(self, device: str, memory_limit: int = 0) -> None:
        program = Path(os.environ["GPUGRAPH_PKGLIBDIR"], f"gpugraph-{device}")
        self.folder = tempfile.TemporaryDirectory()
        self.address = f"{self.folder.name}/socket"
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(self.address)
            listener.listen()
            command = f'exec "$0" {VERSION} 0 {memory_limit} 0 3<&{listener.fileno()}'
            self.process = subprocess.Popen(
                ["bash", "-c", command, program],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                text=True,
            )
        assert self.process.stdout and "ready\n" in self.process.stdout
        self.clients: list[Client] = []

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *error: object) -> None:
        for client in self.clients:
            client.socket.close()
        output, _ = self.process.communicate()
        self.folder.cleanup()
        assert self.process.returncode == 0, output

    def connect(self) -> Client:
        self.clients.append(Client(self.address))
        return self.clients[-1]

    def set_memory_limit(self, limit: int) -> None:
        assert self.process.stdin
        print("memory_limit", limit, file=self.process.stdin, flush=True)
        while self.clients[0].status().memory_limit != limit:
            time.sleep(0.001)

    def fail_allocation(self, number: int) -> None:
        """Refuses that allocation from now, or none for 0."""
        self.command(f"fail_allocation {number}")

    def command(self, line: str) -> None:
        """See src/engine/main.c. A change of limit shows that it was heard."""
        print(line, file=self.process.stdin)
        self.set_memory_limit(self.clients[0].status().memory_limit ^ 1)
