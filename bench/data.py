"""Seeded graphs, and loading them into tables."""

from __future__ import annotations

import importlib.util
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.cluster import Session
from harness.engine import Array

BLOCK = 1 << 18
# Above this many edges igraph would take minutes.
MOST_FOR_IGRAPH = 1 << 24
SQL_TYPES = {"i": "bigint", "f": "float8", "V": "uuid", "S": "text", "M": "timestamptz"}
# R-MAT's a, a + b and a + b + c, in 65536ths.
A, AB, ABC = (round(65536 * p) for p in (0.57, 0.76, 0.95))


@dataclass
class Edges:
    src: Array
    dst: Array

    def __len__(self) -> int:
        return len(self.src)

    @cached_property
    def weights(self) -> Array:
        return np.random.default_rng(len(self)).random(len(self))


def random_ids(count: int) -> Array:
    return np.random.default_rng(1).integers(-(2**63), 2**63 - 1, count)


def rmat(scale: int, count: int, seed: int = 0, ids: Array | None = None) -> Edges:
    """R-MAT with a, b, c = 0.57, 0.19, 0.19, and by default random 64-bit ids."""
    names = random_ids(1 << scale) if ids is None else ids
    edges = Edges(np.empty(count, np.int64), np.empty(count, np.int64))

    def fill(first: int) -> None:
        size = min(BLOCK, count - first)
        rng = np.random.default_rng([seed, first])
        src, dst = np.zeros(size, np.int32), np.zeros(size, np.int32)
        for _ in range(scale):
            draw = rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]
            lower = draw >= AB
            src += src + lower
            dst += dst + ((draw >= A) ^ lower ^ (draw >= ABC))
        edges.src[first : first + size], edges.dst[first : first + size] = names[src], names[dst]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(fill, range(0, count, BLOCK)))
    return edges


def as_igraph(matrix: Any) -> Any:
    """The directed graph of a SciPy matrix's entries, or None where igraph does not run."""
    if matrix.nnz > MOST_FOR_IGRAPH or importlib.util.find_spec("igraph") is None:
        return None
    entries = matrix.tocoo()
    ends = np.column_stack([entries.row, entries.col])
    return importlib.import_module("igraph").Graph(matrix.shape[0], ends, directed=True)


def load(session: Session, table: str, **columns: Array) -> None:
    """Makes a frozen, analyzed table. A "V16" column is a uuid, and one of strings is text."""
    sent = {name: column.dtype.newbyteorder(">") for name, column in columns.items()}
    fields = [field for name in columns for field in ((f"{name} size", ">i4"), (name, sent[name]))]
    rows = np.zeros(BLOCK, [("count", ">i2"), *fields])
    rows["count"] = len(columns)
    types = [f"{name} {SQL_TYPES[column.dtype.kind]}" for name, column in columns.items()]
    count = len(next(iter(columns.values())))
    with session.transaction():
        session.execute(f"CREATE TABLE {table} ({', '.join(types)})")
        with session.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary, FREEZE)") as copy:
            copy.write(b"PGCOPY\n\xff\r\n\0" + bytes(8))
            for first in range(0, count, BLOCK):
                block = rows[: min(BLOCK, count - first)]
                for name, column in columns.items():
                    block[f"{name} size"] = column.itemsize
                    block[name] = column[first : first + BLOCK]
                copy.write(block.tobytes())
            copy.write(b"\xff\xff")
    session.execute(f"ANALYZE {table}")
