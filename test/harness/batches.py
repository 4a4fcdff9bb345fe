"""Calling gpugraph.mini_batch, and reading its safetensors with NumPy alone."""

from __future__ import annotations

import json
import math
import uuid
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from harness.cluster import Session

DTYPES = {"I64": "<i8", "U8": "u1", "BOOL": "?", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass
class Batch:
    tensors: dict[str, Any]
    notes: dict[str, str]

    def __getitem__(self, name: str) -> Any:
        return self.tensors[name].tolist()

    def counts(self, name: str) -> Any:
        return json.loads(self.notes[name])

    def keys_of(self, node_type: str) -> Any:
        if f"{node_type}.n_id" in self.tensors:
            return self[f"{node_type}.n_id"]
        return self._unpack(f"{node_type}.key")

    def edge_keys_of(self, edge_type: str) -> Any:
        return self._unpack(f"{edge_type}.edge_key")

    def _unpack(self, stem: str) -> Any:
        keys = self.tensors[f"{stem}s"]
        if keys.dtype == np.int64:
            return keys.tolist()
        if keys.ndim == 2:
            return [uuid.UUID(bytes=key.tobytes()) for key in keys]
        return [keys[a:b].tobytes().decode() for a, b in pairwise(self[f"{stem}_offsets"])]

    def pairs(self, name: str, src: str, dst: str) -> list[Any]:
        """The keys of the ends in a tensor of edges."""
        sources, targets = self.keys_of(src), self.keys_of(dst)
        return [(sources[a], targets[b]) for a, b in zip(*self[name])]


def parse(header: bytes, data: bytes) -> Batch:
    """Also checks what the format demands: no gaps and nothing left over, and our alignment."""
    entries = json.loads(header)
    batch, end = Batch({}, entries.pop("__metadata__")), 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, count = np.dtype(DTYPES[entry["dtype"]]), math.prod(entry["shape"])
        assert entry["data_offsets"] == [end, end + count * dtype.itemsize]
        assert end % dtype.itemsize == 0
        batch.tensors[name] = np.frombuffer(data, dtype, count, end).reshape(entry["shape"])
        end += count * dtype.itemsize
    assert end == len(data)
    return batch


def split(file: bytes) -> tuple[bytes, bytes]:
    start = 8 + int.from_bytes(file[:8], "little")
    return file[8:start], file[start:]


def batch_rows(
    db: Session, function: str, graph: Any, input_type: str, nodes: Any, **options: Any
) -> list[Any]:
    def parameter(name: str, value: Any) -> str:
        is_text = isinstance(value, list) and value and isinstance(value[0], str)
        cast = "::text[]" if is_text else "::bigint[]" if value == [] else ""
        return f"{name} => %s{cast}"

    arguments = {"input_type": input_type, "nodes": nodes, **options}
    listed = ", ".join(parameter(*argument) for argument in arguments.items())
    sql = f"SELECT * FROM gpugraph.{function}(%s::jsonb, {listed})"
    return db.execute(sql, [json.dumps(graph), *arguments.values()], binary=True).fetchall()


def batch_file(db: Session, *arguments: Any, **options: Any) -> bytes:
    return b"".join(piece for (piece,) in batch_rows(db, "mini_batch", *arguments, **options))


def mini_batch(db: Session, *arguments: Any, **options: Any) -> Batch:
    return parse(*split(batch_file(db, *arguments, **options)))


def edge_type(src: str, dst: str, relation: str, *fanouts: int, **more: Any) -> dict[str, Any]:
    return {"src": src, "dst": dst, "relation": relation, "fanouts": fanouts, **more}


def plain_graph(*fanouts: int, node: Any = None, **more: Any) -> dict[str, Any]:
    """The node type n, and the edge type e from the relation g."""
    return {"nodes": {"n": node}, "edges": {"e": edge_type("n", "n", "g", *fanouts, **more)}}
