"""The Graph class: which relations make up a graph. It holds no rows."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import numpy as np
import psycopg
import safetensors.numpy

from gpugraph import writing
from gpugraph.encoding import Columns, Encoded, encode_relations
from gpugraph.foreign_keys import create_views
from gpugraph.inputs import is_edge_type, node_inputs
from gpugraph.keeping import Kept
from gpugraph.label_tables import Listed
from gpugraph.request import Fanouts, Request, Sampling
from gpugraph.schema import PLAIN_EDGE, PLAIN_NODE, EdgeType, Schema
from gpugraph.session import Connection, GuestSession, Session, as_guest, connect, first_column
from gpugraph.values import Array, count_in_seconds
from gpugraph.views import GraphSchema

Callers = Connection | psycopg.Transaction | None
Static = Iterable[str | EdgeType]
# A relation that has a column `features`, or a relation and the columns to make them of.
Features = str | tuple[str, Columns]


def _listed(static: Static) -> list[Any]:
    """One name may stand alone. JSON and YAML give an edge type as a list."""
    if isinstance(static, str):
        return [static]
    return [tuple(name) if is_edge_type(name) else name for name in static]


def _is_pair(features: Any) -> bool:
    """Two names would be a list of columns without their relation."""
    is_pair = isinstance(features, tuple | list) and len(features) == 2
    return is_pair and not isinstance(features[1], str)


class Graph:
    """A graph whose edges and features stay in PostgreSQL.

    Args:
        conninfo: A libpq connection string or URL.
        edges: A relation with `src` and `dst`, or one for each `(source, name, target)` type.
        features: A relation with `node` or `id`, and `features`, or one for each node type.
            `(relation, columns)` takes columns of any kind, as `from_foreign_keys` does.
        nodes: Likewise, relations that list each type's keys, in `node` or `id`.
        edge_features: The columns that become `edge_attr`: a list, or one for each edge type.
        reverse: Give each edge type a reverse, `(target, "rev_" + name, source)`.
        static: The node types and edge types whose rows have no time on purpose, by type or by
            relation. Batches in time refuse any other relation that has dates but no `time`.
        schema, fit_until, refit: For features that are given as columns, as in `from_foreign_keys`.

    Any of these relations may have a column `time`. They are named as in SQL, and should be
    tracked (`SELECT gpugraph.track(...)`), or else each batch reads them afresh.
    """

    def __init__(
        self,
        conninfo: str,
        edges: str | Mapping[EdgeType, str],
        features: Features | Mapping[str, Features] | None = None,
        *,
        nodes: str | Mapping[str, str] | None = None,
        edge_features: Sequence[str] | Mapping[EdgeType, Sequence[str]] | None = None,
        reverse: bool = False,
        static: Static = (),
        schema: str | None = None,
        fit_until: Any = None,
        refit: bool = False,
    ) -> None:
        self._kept: dict[Hashable, Kept[Any]] = {}
        self.conninfo = conninfo
        self.is_typed = not isinstance(edges, str)
        if reverse and not self.is_typed:
            raise ValueError(
                f"reverse needs edge types, such as edges={{('node', 'to', 'node'): {edges!r}}}; "
                "or pass a view that has each edge both ways"
            )
        edge_relations = {PLAIN_EDGE: edges} if isinstance(edges, str) else edges
        listings = self._by_type(nodes, "nodes", PLAIN_NODE)
        given = self._by_type(features, "features", PLAIN_NODE)
        for name, features_of_type in given.items():
            if not isinstance(features_of_type, str) and not _is_pair(features_of_type):
                raise TypeError(
                    f"the features of {name!r} must be a relation's name, or (relation, columns), "
                    f"not {features_of_type!r}"
                )
        columns = {name: tuple(pair) for name, pair in given.items() if _is_pair(pair)}
        relations = given | {name: relation for name, (relation, _) in columns.items()}
        if columns and schema is None:
            raise TypeError("features that are given as columns need schema=, for their views")
        if not columns and (fit_until is not None or refit):
            raise TypeError("fit_until and refit need features that are given as columns")
        static, fit = _listed(static), None
        encoded: dict[str, Encoded] = {}

        with connect(conninfo) as connection, connection.transaction():
            if columns and schema is not None:
                arguments = columns, listings, edge_relations.values(), static, fit_until, refit
                encoded, fit = encode_relations(GraphSchema(connection, schema), *arguments)
            self.schema = Schema(
                connection,
                edge_relations,
                relations | {name: made.view for name, made in encoded.items()},
                listings,
                self._by_type(edge_features, "edge_features", PLAIN_EDGE),
                reverse,
                self.is_typed,
            )
        self.schema.fit = fit
        for name, made in encoded.items():
            self.schema.nodes[name].layout = made.layout
            self.schema.nodes[name].encoded = made.relation
        named = [item for each in (edge_relations, relations, listings) for item in each.items()]
        for name in static:
            types = [type_name for type_name, relation in named if relation == name]
            self.schema.mark_static([name] if name in self.schema.nodes or not types else types)

    def _by_type(self, given: Any, what: str, plain_type: str | EdgeType) -> dict[Any, Any]:
        if given is None:
            return {}
        if isinstance(given, Mapping) != self.is_typed:
            raise TypeError(
                f"edges and {what} must be both for a plain graph, or both dictionaries by type"
            )
        return dict(given) if self.is_typed else {plain_type: given}

    @classmethod
    def from_foreign_keys(
        cls,
        conninfo: str,
        tables: Sequence[str],
        *,
        schema: str,
        time: Mapping[str, str] | None = None,
        features: Mapping[str, Columns] | None = None,
        static: Static = (),
        fit_until: Any = None,
        refit: bool = False,
    ) -> Graph:
        """The graph whose nodes are the tables' rows, and whose edges are their foreign keys.

        A foreign key gives the types `(table, "f2p_<column>", referenced)` and `rev_f2p_<column>`.
        This creates a view for each table and foreign key, and tracks them. Called again, it
        replaces only the views that differ.

        Args:
            schema: Where the views go, and what is fitted. It is created if need be.
            time: For a table, the column that says when a row came to be. In any other table, a
                row takes the latest time among the rows that it refers to.
            features: For a table, a list of columns of numbers, booleans, arrays or vectors. Or
                each column with its kind: "number", "standardize", "category" or "time".
            static: The tables whose rows have no time on purpose, and the edge types through which
                no time is taken.
            fit_until: Fit the statistics and codes only on the rows up to this time.
            refit: Fit them anew. Otherwise those that `schema` has are used. If that changes the
                fit, a graph that was described before refuses further batches.
        """
        with connect(conninfo) as connection:
            views = create_views(
                connection,
                tables,
                schema,
                time or {},
                features or {},
                _listed(static),
                fit_until,
                refit,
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

    @staticmethod
    def drop_views(conninfo: str, schema: str) -> int:
        """Drops the views that a graph has in `schema`, so that the types of their columns can change.

        What was fitted stays, and describing the graph again makes the views anew. Returns how many
        views there were.
        """
        with connect(conninfo) as connection, connection.transaction():
            return GraphSchema(connection, schema).drop_views()

    def categories(self, node_type: str = PLAIN_NODE) -> list[int]:
        """For each column of the type's `x_category`, how many codes it has, 0 included."""
        if node_type not in self.schema.nodes:
            raise ValueError(f"{node_type!r} is none of the node types {self.node_types}")
        layout = self.schema.nodes[node_type].layout
        return list(layout.categories.values()) if layout else []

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

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def close(self) -> None:
        """Closes the connections that `batch`, `sample` and `write` have kept. They would open new ones."""
        for kept in list(self._kept.values()):
            kept.close()

    def __enter__(self) -> Graph:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _keeping(
        self, open_one: Callable[..., Any], *more: Hashable
    ) -> AbstractContextManager[Any]:
        key = open_one, self.conninfo, *more
        kept = self._kept.get(key)
        if kept is None or kept.is_inherited:
            kept = self._kept[key] = Kept(partial(open_one, self.conninfo, *more))
        return kept.using()

    @contextmanager
    def _session(self, connection: Callers) -> Iterator[Session]:
        if connection is None:
            with self._keeping(Session) as session:
                yield session
        else:
            if isinstance(connection, psycopg.Transaction):
                connection = connection.connection
            with as_guest(connection):
                yield GuestSession(connection)

    def batch(
        self,
        num_neighbors: Fanouts,
        input_nodes: Any,
        input_time: Any = None,
        connection: Callers = None,
        *,
        input_label: Any = None,
        **options: Any,
    ) -> Any:
        """One batch of all these inputs, as a `NeighborLoader` with these options would give it.

        On a psycopg `connection` of the caller's, it sees the rows of that connection's transaction.
        """
        try:
            from gpugraph.serving import one_batch, options_of_one_batch
            from gpugraph.transport import Receiver
        except ModuleNotFoundError as error:
            raise ImportError(f"batch needs {error.name}: pip install 'gpugraph[pyg]'") from error

        checked = options_of_one_batch(options)
        listed = Listed(input_nodes, input_time, input_label)
        arguments = self.schema, num_neighbors, listed, checked
        if connection is None:
            with self._keeping(Receiver.open, checked.own_device(), checked.borrow) as receiver:
                return one_batch(receiver, *arguments)
        # A refusal to lend would end the caller's transaction, so this batch comes as bytes.
        with self._session(connection) as session:
            return one_batch(Receiver(session, checked.own_device(), may_borrow=False), *arguments)

    def sample(
        self,
        num_neighbors: Fanouts,
        input_nodes: Any = None,
        input_time: Any = None,
        *,
        seed: int | None = None,
        connection: Callers = None,
    ) -> dict[str, Array]:
        """One batch as NumPy arrays, by their names in gpugraph.mini_batch. It needs no PyTorch."""
        with self._session(connection) as session:
            inputs = node_inputs(session, self.schema, input_nodes)
            request = Request(
                self.schema, num_neighbors, inputs, input_time, Sampling(), with_keys=True
            )
            call = request.call(
                np.arange(len(inputs.nodes)), secrets.randbits(63) if seed is None else seed
            )
            rows = session.retrying(lambda: call.run(session, "SELECT gpugraph.mini_batch"))
        arrays: dict[str, Array] = safetensors.numpy.load(b"".join(first_column(rows)))
        if request.in_microseconds:
            count_in_seconds(arrays, np.where)
        return arrays

    def write(self, relation: str, keys: Any, values: Any, connection: Callers = None) -> None:
        """Upserts a row (node, features) for each key: all of them, or on an error none.

        Args:
            relation: A table, named as in SQL. If there is none, it is created and tracked.
            keys: Distinct integers, UUIDs or strings.
            values: A row of numbers for each key, or one number for each.
            connection: A psycopg connection, whose transaction the rows are then part of.
        """
        with self._session(connection) as session:
            session.once(lambda own: writing.write(own, relation, keys, values))
