"""The Graph class: which relations make up a graph. It holds no rows and no open connection."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import safetensors.numpy

from gpugraph.catalog import database_codec
from gpugraph.foreign_keys import create_views
from gpugraph.inputs import is_edge_type, node_inputs
from gpugraph.request import Fanouts, Request
from gpugraph.schema import PLAIN_EDGE, PLAIN_NODE, EdgeType, Schema
from gpugraph.session import Session, connect
from gpugraph.values import Array, count_in_seconds

Static = Iterable[str | EdgeType]


def _listed(static: Static) -> list[Any]:
    """One name may stand alone. JSON and YAML give an edge type as a list."""
    if isinstance(static, str):
        return [static]
    return [tuple(name) if is_edge_type(name) else name for name in static]


class Graph:
    """A graph whose edges and features stay in PostgreSQL.

    Args:
        conninfo: A libpq connection string or URL.
        edges: A relation with `src` and `dst`, or one for each `(source, name, target)` type.
        features: A relation with `node` or `id`, and `features`, or one for each node type.
        nodes: Likewise, relations that list each type's keys, in `node` or `id`.
        reverse: Give each edge type a reverse, `(target, "rev_" + name, source)`.
        static: The node types and edge types whose rows have no time on purpose, by type or by
            relation. Batches in time refuse any other relation that has dates but no `time`.

    Any of these relations may have a column `time`. They are named as in SQL, and should be
    tracked (`SELECT gpugraph.track(...)`), or else each batch reads them afresh.
    """

    def __init__(
        self,
        conninfo: str,
        edges: str | Mapping[EdgeType, str],
        features: str | Mapping[str, str] | None = None,
        *,
        nodes: str | Mapping[str, str] | None = None,
        reverse: bool = False,
        static: Static = (),
    ) -> None:
        self.conninfo = conninfo
        self.is_typed = not isinstance(edges, str)
        if reverse and not self.is_typed:
            raise ValueError(
                f"reverse needs edge types, such as edges={{('node', 'to', 'node'): {edges!r}}}; "
                "or pass a view that has each edge both ways"
            )
        by_node_type = self._by_node_type(features, "features"), self._by_node_type(nodes, "nodes")
        with connect(conninfo) as connection:
            by_edge_type = {PLAIN_EDGE: edges} if isinstance(edges, str) else edges
            self.schema = Schema(connection, by_edge_type, *by_node_type, reverse)
            self.codec = database_codec(connection)
        relations = [item for given in (by_edge_type, *by_node_type) for item in given.items()]
        for name in _listed(static):
            types = [type_name for type_name, relation in relations if relation == name]
            self.schema.mark_static([name] if name in self.schema.nodes or not types else types)

    def _by_node_type(self, given: str | Mapping[str, str] | None, what: str) -> Mapping[str, str]:
        if given is None:
            return {}
        if isinstance(given, str) == self.is_typed:
            raise TypeError(
                f"edges and {what} must be both names of relations, or both dictionaries"
            )
        return {PLAIN_NODE: given} if isinstance(given, str) else given

    @classmethod
    def from_foreign_keys(
        cls,
        conninfo: str,
        tables: Sequence[str],
        *,
        schema: str,
        time: Mapping[str, str] | None = None,
        features: Mapping[str, Sequence[str]] | None = None,
        static: Static = (),
    ) -> Graph:
        """The graph whose nodes are the tables' rows, and whose edges are their foreign keys.

        A foreign key gives the types `(table, "f2p_<column>", referenced)` and `rev_f2p_<column>`.
        This creates a view for each table and foreign key, and tracks them. Called again, it
        replaces only the views that differ.

        Args:
            schema: Where the views go. It is created if need be.
            time: For a table, the column that says when a row came to be. In any other table, a
                row takes the latest time among the rows that it refers to.
            features: For a table, columns of numbers, booleans, arrays or vectors.
            static: The tables whose rows have no time on purpose, and the edge types through which
                no time is taken.
        """
        with connect(conninfo) as connection:
            views = create_views(
                connection, tables, schema, time or {}, features or {}, _listed(static)
            )
        graph = cls(
            conninfo,
            views.edges,
            views.features,
            nodes=views.nodes,
            reverse=True,
            static=views.static,
        )
        views.complete(graph.schema)
        return graph

    @property
    def node_types(self) -> list[str]:
        return list(self.schema.nodes)

    @property
    def edge_types(self) -> list[EdgeType]:
        return list(self.schema.edges)

    def metadata(self) -> tuple[list[str], list[EdgeType]]:
        """What PyG's `to_hetero` and `HGTConv` ask for."""
        return self.node_types, self.edge_types

    def __repr__(self) -> str:
        return f"Graph({', '.join(self.schema.relations())})"  # conninfo may hold a password

    def sample(
        self,
        num_neighbors: Fanouts,
        input_nodes: Any = None,
        input_time: Any = None,
        *,
        seed: int | None = None,
    ) -> dict[str, Array]:
        """One batch as NumPy arrays, by their names in gpugraph.mini_batch. It needs no PyTorch."""
        inputs = node_inputs(self.conninfo, self.schema, input_nodes)
        request = Request(self.schema, num_neighbors, inputs, input_time, with_keys=True)
        call = request.call(
            np.arange(len(inputs.nodes)), secrets.randbits(63) if seed is None else seed
        )
        statement = f"SELECT gpugraph.mini_batch({call.arguments})"
        with closing(Session(self.conninfo)) as session:
            pieces = session.rows(statement, *call.parameters)
        arrays: dict[str, Array] = safetensors.numpy.load(b"".join(pieces))
        if request.in_microseconds:
            count_in_seconds(arrays, np.where)
        return arrays
