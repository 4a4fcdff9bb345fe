"""The node and edge types of a graph, found from its relations and checked against each other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gpugraph.catalog import (
    DATES,
    INTEGERS,
    Column,
    KeyType,
    Relation,
    array_width,
    database_codec,
    find_relation,
)
from gpugraph.session import Connection

EdgeType = tuple[str, str, str]

# A graph without types is sampled as one with these.
PLAIN_NODE = "node"
PLAIN_EDGE = (PLAIN_NODE, "to", PLAIN_NODE)


def edge_name(edge_type: EdgeType) -> str:
    return "__".join(edge_type)


def reverse_type(edge_type: EdgeType) -> EdgeType:
    source, name, target = edge_type
    return target, f"rev_{name}", source


@dataclass(frozen=True)
class CompositeKey:
    """How the values of a table's key columns become one text key."""

    columns: tuple[str, ...]
    query: str  # takes an array of text for each column, and returns the keys in their order


@dataclass
class Layout:
    """What the elements of a view's `features` are, by their positions. The others are numbers."""

    categories: dict[int, int]  # with how many codes each has, 0 included
    ages: list[int]
    numbers: int | None  # the width of `x`; None for a lone array that no row has yet

    @property
    def has_numbers(self) -> bool:
        return self.numbers != 0


@dataclass(frozen=True)
class UsedFit:
    """The rows of gpugraph_fits that a graph was described with. A model is of no use with others."""

    table: str
    digests: list[str]


@dataclass
class Nodes:
    key_type: KeyType
    # The columns that hold the type's keys. The first lists all its nodes, unless it is an edge's end.
    key_columns: list[tuple[Relation, Column]] = field(default_factory=list)
    listing: Relation | None = None
    features: Relation | None = None
    is_static: bool = False
    # These two are for features that the package has put in a view, from a relation's columns.
    layout: Layout | None = None
    encoded: Relation | None = None
    # The rest are for a type that from_foreign_keys made.
    table: Relation | None = None
    inherits_time: bool = False
    composite_key: CompositeKey | None = None

    @property
    def own_relations(self) -> list[Relation]:
        """The relations that have a row for each node. They come first in `key_columns`."""
        return [relation for relation in (self.listing, self.features) if relation]

    @property
    def times(self) -> Relation | None:
        return next((relation for relation in self.own_relations if relation.find("time")), None)


@dataclass
class Edges:
    relation: Relation
    is_reversed: bool = False
    is_static: bool = False
    # Each edge is a column in the row of the relation's `src`, and is known by that row's key.
    is_foreign_key: bool = False
    # As mini_batch takes them: a column's name, and for an array its length too.
    features: Sequence[str | tuple[str, int]] = ()

    @cached_property
    def has_ids(self) -> bool:
        return self.relation.find("id") is not None

    @property
    def ends(self) -> tuple[Column, Column]:
        source, target = self.relation.ends()
        return (target, source) if self.is_reversed else (source, target)


def _edge_features(
    connection: Connection, relation: Relation, names: Sequence[str]
) -> list[str | tuple[str, int]]:
    if isinstance(names, Mapping):
        raise TypeError(
            f"the edge_features of {relation.quoted} must be a list of columns, since only the "
            "columns of nodes have kinds; scale or encode a column of edges in a view"
        )
    features: list[str | tuple[str, int]] = []
    for column in map(relation.require, [names] if isinstance(names, str) else names):
        if column.is_array:
            features.append((column.name, array_width(connection, relation, column)))
        elif column.is_scalar:
            features.append(column.name)
        else:
            raise TypeError(
                f"column {column.quoted} of {relation.quoted} is {column.type}, but an edge's "
                "feature must be a number, a boolean, an array of numbers or a vector"
            )
    return features


def unused_dates_error(relation: Relation, reach: str, advice: str, name: object) -> ValueError:
    return ValueError(
        f"{relation.quoted} has no time, so its future rows would reach {reach}, but it has the "
        f"date or timestamp columns {relation.dates()}; {advice}, or if its rows have no time on "
        f"purpose, give the graph static=[{name!r}]"
    )


class Schema:
    def __init__(
        self,
        connection: Connection,
        edges: Mapping[EdgeType, str],
        features: Mapping[str, str],
        nodes: Mapping[str, str],
        edge_features: Mapping[EdgeType, Sequence[str]],
        reverse: bool,
        is_typed: bool,
    ) -> None:
        self.is_typed = is_typed
        self.codec = database_codec(connection)
        self.has_shared_keys = False  # until a check has found that features and edges do
        self.fit: UsedFit | None = None
        self.nodes: dict[str, Nodes] = {}
        self.edges: dict[EdgeType, Edges] = {}
        for node_type, name in nodes.items():
            relation = find_relation(connection, name)
            key = relation.require("key", "node", "id")
            self._add_keys(node_type, relation, key).listing = relation
        for node_type, name in features.items():
            relation = find_relation(connection, name)
            relation.require("features")
            self._add_keys(node_type, relation, relation.require("node", "id")).features = relation

        for edge_type, name in edges.items():
            if not isinstance(edge_type, tuple) or len(edge_type) != 3:
                raise TypeError(f"an edge type is (source, name, target), not {edge_type!r}")
            relation = find_relation(connection, name)
            columns = _edge_features(connection, relation, edge_features.get(edge_type, ()))
            self._add_edges(edge_type, Edges(relation, features=columns))
            for node_type, end in zip(edge_type[::2], relation.ends()):
                self._add_keys(node_type, relation, end)
        for unknown in edge_features.keys() - edges.keys():
            raise ValueError(
                f"edge_features has {unknown!r}, which is none of the types {[*edges]}"
            )
        if reverse:
            for edge_type, forward in list(self.edges.items()):
                self._add_edges(reverse_type(edge_type), replace(forward, is_reversed=True))

    def _add_keys(self, node_type: str, relation: Relation, column: Column) -> Nodes:
        if column.key_type is None:
            raise TypeError(
                f"column {column.quoted} of {relation.quoted} is {column.type}, "
                "but a key must be an integer, uuid or text"
            )
        nodes = self.nodes.setdefault(node_type, Nodes(column.key_type))
        if nodes.key_type != column.key_type:
            other, other_column = nodes.key_columns[0]
            raise TypeError(
                f"node type {node_type!r} has {nodes.key_type} keys in {other.quoted}."
                f"{other_column.quoted}, but {column.key_type} keys in {relation.quoted}.{column.quoted}"
            )
        nodes.key_columns.append((relation, column))
        return nodes

    def _add_edges(self, edge_type: EdgeType, edges: Edges) -> None:
        if edge_name(edge_type) in map(edge_name, self.edges):
            raise ValueError(f"the graph would have the edge type {edge_type} twice")
        self.edges[edge_type] = edges

    def mark_static(self, names: Iterable[str | EdgeType]) -> None:
        """An edge type takes with it the reverse that is read from the same relation."""
        for name in names:
            if isinstance(name, str) and name in self.nodes:
                self.nodes[name].is_static = True
            elif isinstance(name, tuple) and name in self.edges:
                for edge_type, edges in self.edges.items():
                    mirrors = reverse_type(name) == edge_type or reverse_type(edge_type) == name
                    is_same = edges.relation == self.edges[name].relation
                    edges.is_static |= edge_type == name or (mirrors and is_same)
            else:
                raise ValueError(
                    f"static has {name!r}, which is none of the types {[*self.nodes, *self.edges]}"
                )

    def require_no_unused_dates(self) -> None:
        """A relation that has dates but no `time` would show its future rows to every seed."""
        suspects: list[tuple[str | EdgeType, Relation, str]] = []
        remedy = "pass a view that names the right one time"
        for node_type, nodes in self.nodes.items():
            if nodes.is_static or nodes.inherits_time:
                continue
            if nodes.table is None:
                relations = nodes.listing, nodes.encoded or nodes.features
                suspects += [(node_type, r, remedy) for r in relations if r and not r.find("time")]
            elif nodes.times is None:
                suspects.append((node_type, nodes.table, "name the right one in time="))
        for edge_type, edges in self.edges.items():
            if not edges.is_static and not edges.relation.find("time"):
                suspects.append((edge_type, edges.relation, remedy))
        for name, relation, advice in suspects:
            if relation.dates():
                raise unused_dates_error(relation, "every input", advice, name)

    def relations(self) -> list[str]:
        return sorted({r.quoted for nodes in self.nodes.values() for r, _ in nodes.key_columns})

    def time_columns(self) -> list[tuple[Relation, Column]]:
        """The time columns of nodes and edges, which must be all integers or all dates and timestamps."""
        relations = [r for nodes in self.nodes.values() for r in nodes.own_relations]
        relations += [edges.relation for edges in self.edges.values()]
        columns = [(r, column) for r in relations if (column := r.find("time"))]
        for relation, column in columns:
            first, first_column = columns[0]
            if column.type not in INTEGERS | DATES:
                raise TypeError(
                    f"the time of {relation.quoted} is {column.type}, "
                    "but must be an integer, a date or a timestamp"
                )
            if (column.type in DATES) != (first_column.type in DATES):
                raise TypeError(
                    f"the time of {first.quoted} is {first_column.type}, which cannot be compared "
                    f"with that of {relation.quoted}, which is {column.type}"
                )
        return columns

    def all_nodes_query(self, node_type: str) -> str:
        nodes = self.nodes[node_type]
        columns = nodes.key_columns[:1] if nodes.own_relations else nodes.key_columns
        keys = " UNION ALL ".join(f"SELECT {c.as_key()} AS key FROM {r.quoted}" for r, c in columns)
        return f"SELECT DISTINCT key FROM ({keys}) keys WHERE key IS NOT NULL ORDER BY key"

    def all_edges_query(self, edge_type: EdgeType) -> str:
        edges = self.edges[edge_type]
        source, target = edges.ends
        return f"""SELECT {source.as_key()}, {target.as_key()} FROM {edges.relation.quoted}
                   WHERE ({source.quoted}, {target.quoted}) IS NOT NULL ORDER BY 1, 2"""
