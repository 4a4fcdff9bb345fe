"""The nodes or edges that batches start from: reading PyG's forms of them, and checking them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

import numpy as np
import psycopg

from gpugraph.catalog import Column, Relation
from gpugraph.schema import CompositeKey, EdgeType, Nodes, Schema
from gpugraph.session import Session
from gpugraph.values import Array, Keys, as_array

# An array of this many keys stays well below PostgreSQL's limit on a value.
KEYS_PER_QUERY = 4_000_000
ALLOW_MISSING = 'pass missing="isolate" if that is intended'


@dataclass(frozen=True)
class Inputs:
    """The nodes of one type that batches start from, or with `targets` the edges."""

    type: str | EdgeType
    nodes: Keys
    targets: Keys | None
    were_given: bool  # rather than listed by the server

    def __post_init__(self) -> None:
        if self.targets is not None and len(self.targets) != len(self.nodes):
            raise ValueError(
                f"edge_label_index has {len(self.nodes)} sources but {len(self.targets)} targets"
            )

    def by_node_type(self) -> dict[str, list[Keys]]:
        if isinstance(self.type, str) or self.targets is None:
            return {str(self.type): [self.nodes]}
        ends = {self.type[0]: [self.nodes]}
        ends.setdefault(self.type[2], []).append(self.targets)
        return ends

    def require_one_each(self, length: int, what: str) -> None:
        """Labels and times go to the inputs by position, so the caller must know their order."""
        for keys in self.nodes, self.targets:
            if keys is not None and keys.type != "bigint" and not self.were_given:
                argument = "input_nodes" if self.targets is None else "edge_label_index"
                raise ValueError(
                    f"{what} needs the keys that it belongs to, in {argument}; without them the "
                    f"inputs are in the order of their {keys.type} keys, and not of a table's rows"
                )
        if length != len(self.nodes):
            raise ValueError(f"{what} has {length} elements, for {len(self.nodes)} inputs")


def is_edge_type(value: Any) -> bool:
    is_triple = isinstance(value, tuple | list) and len(value) == 3
    return is_triple and all(isinstance(part, str) for part in value)


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def node_inputs(session: Session, schema: Schema, given: Any) -> Inputs:
    """Reads PyG's forms of `input_nodes`: keys, a type, both, or None."""
    node_type, keys = None, given
    if isinstance(given, str):
        node_type, keys = given, None
    elif _is_pair(given) and isinstance(given[0], str):
        # Two strings are two keys only where the type may be left out.
        are_keys = len(schema.nodes) == 1 and isinstance(given[1], str)
        node_type, keys = (None, given) if are_keys else given
    if node_type is None and len(schema.nodes) == 1:
        (node_type,) = schema.nodes
    if node_type not in schema.nodes:
        raise ValueError(
            f"input_nodes must name one of the node types {list(schema.nodes)}, not {node_type!r}"
        )
    were_given = keys is not None
    if not were_given:
        (keys,) = session.columns(schema.all_nodes_query(node_type))
    nodes = _keys(session, schema.nodes[node_type], keys, "input_nodes")
    return Inputs(node_type, nodes, None, were_given)


def edge_inputs(session: Session, schema: Schema, given: Any) -> Inputs:
    """Reads PyG's forms of `edge_label_index`: sources and targets, a type, both, or None."""
    edge_type, pairs = None, given
    if is_edge_type(given):
        edge_type, pairs = tuple(given), None
    # Three text keys look like a type too, but three targets follow those, not two rows.
    elif _is_pair(given) and is_edge_type(given[0]) and (given[1] is None or len(given[1]) != 3):
        edge_type, pairs = tuple(given[0]), given[1]
    stored = [name for name, edges in schema.edges.items() if not edges.is_reversed]
    if edge_type is None and len(stored) == 1:
        (edge_type,) = stored
    were_given = pairs is not None
    # Links that are listed may be of a type that the graph lacks, between node types that it has.
    is_new = were_given and edge_type is not None and schema.nodes.keys() >= set(edge_type[::2])
    if edge_type is None or not (edge_type in schema.edges or (is_new and schema.is_typed)):
        raise ValueError(
            f"edge_label_index must name one of the edge types {list(schema.edges)}, not {edge_type}; "
            "only links that are listed may have another type between the graph's node types"
        )
    if not were_given:
        pairs = session.columns(schema.all_edges_query(edge_type))
    if hasattr(pairs, "columns"):
        raise TypeError("edge_label_index is a table; pass its two columns as (sources, targets)")
    if len(pairs) != 2:
        raise ValueError(f"edge_label_index has {len(pairs)} rows, not sources and targets")
    sources, targets = (
        _keys(session, schema.nodes[node_type], keys, "edge_label_index")
        for node_type, keys in zip(edge_type[::2], pairs)
    )
    return Inputs(edge_type, sources, targets, were_given)


def _keys(session: Session, nodes: Nodes, values: Any, what: str) -> Keys:
    relation, column = nodes.key_columns[0]
    what = f"{what} (keys of {relation.quoted}.{column.quoted})"
    if nodes.composite_key is not None:
        values = _composite_keys(session, nodes.composite_key, as_array(values), what)
    # The server reads char(n) without its padding, but psycopg returns it with that.
    return Keys(values, nodes.key_type, what, b" " if column.type == "bpchar" else b"")


def _as_sql_text(value: object) -> str:
    if isinstance(value, datetime) and value.tzinfo is None:
        value = value.replace(tzinfo=timezone.utc)
    return f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)


def _composite_keys(session: Session, key: CompositeKey, given: Array, what: str) -> Any:
    """Turns the key columns' values into text keys. The server does it, as it does in the views."""
    if given.ndim == 0 or (given.ndim == 1 and all(isinstance(value, str) for value in given)):
        return given
    rows = (given.astype("datetime64[us]") if given.dtype.kind == "M" else given).tolist()
    rows = [row if isinstance(row, tuple | list) else [row] for row in rows]
    for row in rows:
        if len(row) != len(key.columns) or None in row:
            raise ValueError(f"{what} has {row!r}, but a key is ({', '.join(key.columns)})")
    if not rows:
        return []
    columns = (Keys(list(map(_as_sql_text, column)), "text", what) for column in zip(*rows))
    try:
        texts = session.rows(key.query, *(c.pack(np.arange(len(rows))) for c in columns))
    except psycopg.DataError as error:
        raise ValueError(f"{what}: {error.diag.message_primary}") from None
    return [text.decode() for text in texts]


def require_known(session: Session, schema: Schema, inputs: Inputs) -> None:
    """Positions in place of keys, or the keys of another table, would give empty batches that look fine."""
    for node_type, lists in inputs.by_node_type().items() if inputs.were_given else ():
        _require_known_keys(session, node_type, schema.nodes[node_type], lists)


def require_shared_keys(session: Session, schema: Schema) -> None:
    """Refuses features that belong to no node."""
    for nodes in schema.nodes.values():
        if nodes.table is None:  # Foreign keys are the server's own proof.
            _require_shared_keys(session, nodes)
    schema.has_shared_keys = True


def _comparable(column: Column) -> str:
    """A cast of a number would keep the server from using an index."""
    return column.quoted + ("::text" if column.key_type == "text" else "")


def _among(relation: Relation, column: Column, keys_query: str) -> str:
    key = _comparable(column)
    return f"SELECT {key} AS key FROM {relation.quoted} WHERE {key} IN ({keys_query})"


def _in_parts(keys: Keys) -> Iterator[Array]:
    positions = keys.first_positions()
    for start in range(0, len(positions), KEYS_PER_QUERY):
        yield positions[start : start + KEYS_PER_QUERY]


def _first_unknown(session: Session, nodes: Nodes, keys: Keys) -> object | None:
    """A relation is asked only for the keys that the relations before it lack."""
    listed = f"unnest($1::{keys.type}[])"
    for positions in _in_parts(keys):
        for relation, column in nodes.key_columns:
            query = f"""WITH found AS MATERIALIZED ({_among(relation, column, f"SELECT {listed}")})
                        SELECT n - 1 FROM {listed} WITH ORDINALITY given (key, n)
                        WHERE NOT EXISTS (SELECT FROM found WHERE found.key = given.key)"""
            absent = np.frombuffer(b"".join(session.rows(query, keys.pack(positions))), ">i8")
            positions = positions[absent]
            if len(positions) == 0:
                break
        else:
            return keys[positions.min()]
    return None


def _has_known(session: Session, nodes: Nodes, keys: Keys) -> bool:
    listed = f"SELECT unnest($1::{keys.type}[])"
    return any(
        session.rows(f"{_among(relation, column, listed)} LIMIT 1", keys.pack(positions))
        for positions in _in_parts(keys)
        for relation, column in nodes.key_columns
    )


def _require_known_keys(
    session: Session, node_type: str, nodes: Nodes, lists: Sequence[Keys]
) -> None:
    """Where only edges name a type's nodes, a node without edges is no sign of a mistake."""
    advice = f"inputs are keys and not positions, so check them, or {ALLOW_MISSING}"
    if nodes.own_relations:
        for keys in lists:
            if (key := _first_unknown(session, nodes, keys)) is not None:
                where = nodes.own_relations[0].quoted
                raise ValueError(
                    f"input {key!r} is no node of type {node_type!r}, whose keys are in {where}; {advice}"
                )
    elif len(lists[0]) > 0 and not any(_has_known(session, nodes, keys) for keys in lists):
        raise ValueError(
            f"no input, such as {lists[0][0]!r}, is a node of type {node_type!r}; {advice}"
        )


def _require_shared_keys(session: Session, nodes: Nodes) -> None:
    count = len(nodes.own_relations)
    ends = " UNION ALL ".join(
        f"SELECT {_comparable(column)} FROM {relation.quoted} WHERE {column.quoted} IS NOT NULL"
        for relation, column in nodes.key_columns[count:]
    )
    for relation, column in nodes.key_columns[:count] if ends else ():
        # A few ends nearly always settle it, without a pass over all the edges.
        queries = (_among(relation, column, some) for some in (f"{ends} LIMIT 1000", ends))
        if any(session.rows(f"{query} LIMIT 1") for query in queries):
            continue
        example = session.rows(
            f"""SELECT {column.quoted}::text FROM {relation.quoted}
                WHERE {column.quoted} IS NOT NULL AND EXISTS ({ends}) LIMIT 1"""
        )
        if example:
            raise ValueError(
                f"no key of {relation.quoted}, such as {example[0].decode()}, is an end of any edge; "
                f"check that {column.quoted} holds the edges' keys, or {ALLOW_MISSING}"
            )
