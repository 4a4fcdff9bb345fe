"""Makes the views that show tables as nodes, and the foreign keys between them as edges.

The names of types follow RelBench (Robinson et al., 2024). The views use only immutable functions
where they can, because others keep a view from staying resident.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from gpugraph.catalog import (
    DATES,
    INTEGERS,
    NUMBERS,
    TEXTS,
    TYPE_MODIFIERS,
    Column,
    Relation,
    find_relation,
)
from gpugraph.encoding import Columns, encode
from gpugraph.fitting import Fits, Source, is_until, moment_text
from gpugraph.schema import (
    CompositeKey,
    EdgeType,
    Layout,
    Schema,
    UsedFit,
    edge_name,
    reverse_type,
    unused_dates_error,
)
from gpugraph.session import Connection
from gpugraph.views import GraphSchema

T = TypeVar("T")

# The primary key, or else a unique index on columns that are never NULL.
ROW_KEY = """
    SELECT key FROM pg_index, LATERAL (SELECT (indkey::int2[])[0:indnkeyatts - 1]) k (key)
    WHERE indrelid = %s::oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
      AND NOT EXISTS (SELECT FROM pg_attribute
                      WHERE attrelid = indrelid AND attnum = ANY (key) AND NOT attnotnull)
    ORDER BY indisprimary DESC, indnkeyatts, key LIMIT 1"""
# The foreign keys of a table and of its partitions or children, by the names of their columns, which
# partitions may number differently. The last column says whether the server has checked every row.
FOREIGN_KEYS = """
    WITH RECURSIVE family (oid) AS (
        SELECT %s::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = oid),
    stores AS (SELECT oid FROM family JOIN pg_class USING (oid) WHERE relkind <> 'p')
    SELECT names, confrelid, confkey,
           ARRAY(TABLE stores) <@ array_agg(CASE WHEN convalidated THEN conrelid END)
    FROM pg_constraint, LATERAL (
        SELECT array_agg(attname::text ORDER BY place) FROM unnest(conkey) WITH ORDINALITY k (number, place)
        JOIN pg_attribute ON attrelid = conrelid AND attnum = number) own (names)
    WHERE contype = 'f' AND conrelid IN (TABLE family) GROUP BY 1, 2, 3"""


@dataclass
class Table:
    relation: Relation
    key: list[Column]
    time: Column | None = None
    is_static: bool = False
    inherits_time: bool = False

    @property
    def key_type(self) -> str:
        return (self.key[0].key_type if len(self.key) == 1 else None) or "text"

    def numbered(self, numbers: Sequence[int]) -> list[Column]:
        by_number = {column.number: column for column in self.relation.columns}
        return [by_number[number] for number in numbers]


@dataclass
class ForeignKey:
    parent: Table
    columns: dict[Column, Column]  # the table's own, by the parent's column that each refers to
    is_checked: bool  # every row's parent is known to exist


@dataclass
class Views:
    """The arguments for a Graph, and what a Graph cannot learn from the views."""

    nodes: dict[str, str] = field(default_factory=dict)
    features: dict[str, str] = field(default_factory=dict)
    edges: dict[EdgeType, str] = field(default_factory=dict)
    static: list[str | EdgeType] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    composite_keys: dict[str, CompositeKey | None] = field(default_factory=dict)
    layouts: dict[str, Layout] = field(default_factory=dict)
    fit: UsedFit | None = None

    def complete(self, schema: Schema) -> None:
        schema.fit = self.fit
        for name, nodes in schema.nodes.items():
            table = self.tables[name]
            nodes.table, nodes.inherits_time = table.relation, table.inherits_time
            nodes.composite_key, nodes.layout = self.composite_keys[name], self.layouts.get(name)
        for edges in schema.edges.values():
            edges.is_foreign_key = True

    def links_in_time(self) -> list[EdgeType]:
        """The foreign keys that pass a time on, from a parent to a child that has none."""
        return [
            link
            for link in self.edges
            if link not in self.static and reverse_type(link) not in self.static
            if not (self.tables[link[0]].time or self.tables[link[0]].is_static)
            if self.tables[link[2]].time or self.tables[link[2]].inherits_time
        ]

    def rows_until(self, name: str, moment: str) -> str:
        """The rows of a table that a batch at this moment could draw, as a FROM item."""
        table = self.tables[name]
        rows = f"SELECT * FROM {table.relation.quoted} t"
        if table.time:
            return f"({rows} WHERE {is_until(table.time, 't', moment)}) t"
        if not table.inherits_time:
            if not table.is_static and table.relation.dates():
                advice = "name the right one in time="
                raise unused_dates_error(table.relation, "the fit", advice, name)
            return f"({rows}) t"

        def row(of: Table, key: str) -> str:
            return f'{of.relation.oid}::oid, ({key})::{of.key_type}::text COLLATE "C"'

        links = self.links_in_time()
        references = " UNION ALL ".join(
            f"SELECT {row(self.tables[link[0]], 'src')}, {row(self.tables[link[2]], 'dst')} "
            f"FROM {self.edges[link]}"
            for link in links
        )
        parents = " UNION ALL ".join(
            f"SELECT {row(parent, _key(parent.key, 't'))} FROM {parent.relation.quoted} t "
            f"WHERE {is_until(parent.time, 't', moment) if parent.time else 'true'}"
            for parent in map(self.tables.__getitem__, {link[2] for link in links})
        )
        # A row counts as later if it refers to an absent or hidden row, or to one that is later.
        # Foreign keys may form cycles.
        return f"""(WITH RECURSIVE
            reference (child_table, child, parent_table, parent) AS MATERIALIZED ({references}),
            present (of_table, key) AS ({parents}),
            later (of_table, key) AS (SELECT child_table, child FROM reference WHERE NOT EXISTS (
                                        SELECT FROM present WHERE (parent_table, parent) = (of_table, key))
                                      UNION SELECT child_table, child FROM reference
                                      JOIN later ON (parent_table, parent) = (of_table, key))
            {rows} WHERE NOT EXISTS (
                SELECT FROM later WHERE (later.of_table, later.key) = ({row(table, _key(table.key, "t"))}))) t"""


def _as_text(column: Column, row: str) -> str:
    """A text that only equal values share, and that has a comma only between quotes."""
    value = f"{row}.{column.quoted}"
    if column.type in INTEGERS or column.type == "uuid":
        return f"{value}::text"
    if column.type in DATES:
        moment = f"{value} AT TIME ZONE 'UTC'" if column.type == "timestamptz" else value
        return f"trim_scale(extract(epoch FROM {moment}))::text"
    return f"quote_literal({value}::text)"


def _key(columns: Sequence[Column], row: str) -> str:
    """One column of integers, uuids or text is a key as it is. Any other key becomes text."""
    if not columns:
        return f"{row}.tableoid::text || {row}.ctid::text"
    if len(columns) == 1 and columns[0].key_type:
        return f"{row}.{columns[0].quoted}"
    return " || ',' || ".join(_as_text(column, row) for column in columns)


def _composite_key(connection: Connection, table: Table) -> CompositeKey | None:
    if not table.key or (len(table.key) == 1 and table.key[0].key_type):
        return None
    arrays, names, values = [], [], []
    for number, column in enumerate(table.key, 1):
        ((_, sql_type),) = connection.execute(TYPE_MODIFIERS, [table.relation.oid, column.number])
        arrays.append(f"${number}::text[]")
        names.append(f"part{number}")
        values.append(f"part{number}::{sql_type} AS {column.quoted}")
    query = f"""SELECT {_key(table.key, "t")}
                FROM unnest({", ".join(arrays)}) WITH ORDINALITY given ({", ".join(names)}, place),
                     LATERAL (SELECT {", ".join(values)}) t ORDER BY given.place"""
    return CompositeKey(tuple(column.quoted for column in table.key), query)


def _spell_alike(referencing: Column, referenced: Column) -> bool:
    """Whether values that the foreign key takes for equal surely give the same key."""
    types = {referencing.type, referenced.type}
    if types <= INTEGERS or types <= TEXTS - {"bpchar"}:
        return True
    return len(types) == 1 and types <= DATES | {"uuid", "bpchar"}


def _foreign_keys(
    connection: Connection, table: Table, tables: Mapping[int, Table]
) -> list[ForeignKey]:
    """The table's foreign keys to any of the tables, in the order of its columns."""
    by_name = {column.name: column for column in table.relation.columns}
    rows = connection.execute(FOREIGN_KEYS, [table.relation.oid]).fetchall()
    found = sorted(
        ([by_name[name].number for name in names], parent, referenced, is_checked)
        for names, parent, referenced, is_checked in rows
        if parent in tables and by_name.keys() >= set(names)
    )
    return [
        ForeignKey(
            tables[parent],
            dict(zip(tables[parent].numbered(referenced), table.numbered(own))),
            is_checked,
        )
        for own, parent, referenced, is_checked in found
    ]


def _equal(own: Column, other: Column) -> str:
    """Where citext is not on the search path, its = would silently be that of text."""
    if other.type == "citext":
        return f"lower(t.{own.quoted}::text) = lower(p.{other.quoted}::text)"
    return f"t.{own.quoted} = p.{other.quoted}"


def _edge_query(table: Table, foreign_key: ForeignKey) -> str:
    parent, referencing = foreign_key.parent, foreign_key.columns
    source = _key(table.key, "t")
    has_integer_key = len(table.key) == 1 and table.key[0].type in INTEGERS
    select = f"SELECT {source} AS src, " + (f"{source} AS id, " if has_integer_key else "")
    # A number that is a key on its own is read as a number, so its spelling does not matter.
    is_spelled_alike = all(
        _spell_alike(own, other) or (len(referencing) == 1 and {own.type, other.type} <= NUMBERS)
        for other, own in referencing.items()
    )
    present = " AND ".join(f"t.{column.quoted} IS NOT NULL" for column in referencing.values())
    # A view without a join is quicker to read, and needs no index to take in writes. But only a join
    # notices a reference to an absent row, which would join its children through a node that is none.
    if referencing.keys() == set(parent.key) and is_spelled_alike and foreign_key.is_checked:
        columns = [referencing[column] for column in parent.key]
        return f"{select}{_key(columns, 't')} AS dst FROM {table.relation.quoted} t WHERE {present}"
    # Such a reference gets NULL for its dst. That is no edge, but it shows that the row's time is unknown.
    equal = " AND ".join(_equal(own, other) for other, own in referencing.items())
    return (
        f"{select}{_key(parent.key, 'p')} AS dst FROM {table.relation.quoted} t "
        f"LEFT JOIN {parent.relation.quoted} p ON {equal} WHERE {present}"
    )


def _find_tables(connection: Connection, names: Sequence[str]) -> dict[int, Table]:
    if isinstance(names, str):
        raise TypeError(f"tables must be a list of names, not the string {names!r}")
    tables: dict[int, Table] = {}
    for name in names:
        table = Table(find_relation(connection, name), [])
        if table.relation.is_view:
            raise ValueError(
                f"{table.relation.quoted} is a view, and so has no keys; list the tables under it, "
                "or name its edges and features yourself, in gpugraph.Graph"
            )
        if any(other.relation.name == table.relation.name for other in tables.values()):
            raise ValueError(f"two of the tables would be the node type {table.relation.name!r}")
        if row := connection.execute(ROW_KEY, [table.relation.oid]).fetchone():
            table.key = table.numbered(row[0])
        else:
            warnings.warn(
                f"table {table.relation.quoted} has no primary key, so its rows are known by "
                "their places on disk, and each batch reads it afresh",
                stacklevel=4,
            )
        tables[table.relation.oid] = table
    return tables


def _by_table(
    connection: Connection, given: Mapping[str, T], tables: Mapping[int, Table], what: str
) -> dict[int, T]:
    """A table may be named as its node type is, or as in SQL."""
    oids = {table.relation.name: oid for oid, table in tables.items()}
    by_oid = {}
    for name, value in given.items():
        oid = oids.get(name) or find_relation(connection, name).oid
        if oid not in tables:
            raise ValueError(f"{what} has {name!r}, which is not one of the tables")
        by_oid[oid] = value
    return by_oid


def _add_edge_views(views: Views, schema: GraphSchema, tables: Mapping[int, Table]) -> None:
    for table in tables.values():
        for foreign_key in _foreign_keys(schema.connection, table, tables):
            label = "f2p_" + "_".join(column.name for column in foreign_key.columns.values())
            parent = foreign_key.parent.relation
            edge_type = table.relation.name, label, parent.name
            views.edges[edge_type] = schema.view(
                edge_name(edge_type),
                _edge_query(table, foreign_key),
                [table.relation.quoted, parent.quoted],
            )
    # A time passes from parents to children, at least one foreign key further in each round.
    for _ in tables:
        for child, _label, _parent in views.links_in_time():
            views.tables[child].inherits_time = True


def _add_node_views(
    views: Views, schema: GraphSchema, fits: Fits, table: Table, columns: Columns
) -> None:
    name, quoted, key = table.relation.name, table.relation.quoted, _key(table.key, "t")
    items = f"{key} AS id" + (f", t.{table.time.quoted} AS time" if table.time else "")
    views.nodes[name] = schema.view(name, f"SELECT {items} FROM {quoted} t", [quoted])
    views.composite_keys[name] = _composite_key(schema.connection, table)
    if columns:
        source = Source(name, table.relation, partial(views.rows_until, name))
        encoded = encode(schema, fits, source, columns, {"id": key})
        views.layouts[name], views.features[name] = encoded.layout, encoded.view


def create_views(
    connection: Connection,
    names: Sequence[str],
    schema_name: str,
    time: Mapping[str, str],
    features: Mapping[str, Columns],
    static: Sequence[str | EdgeType],
    fit_until: Any,
    refit: bool,
) -> Views:
    """Fits the columns and creates and tracks all the views, or on an error does none of that."""
    tables = _find_tables(connection, names)
    for oid, column in _by_table(connection, time, tables, "time").items():
        tables[oid].time = tables[oid].relation.require(column)
    features_of = _by_table(connection, features, tables, "features")
    views = Views(static=[name for name in static if not isinstance(name, str)])
    views.tables = {table.relation.name: table for table in tables.values()}
    static_names = dict.fromkeys(name for name in static if isinstance(name, str))
    for oid in _by_table(connection, static_names, tables, "static"):
        if tables[oid].time:
            raise ValueError(f"table {tables[oid].relation.quoted} is in both time and static")
        tables[oid].is_static = True
        views.static.append(tables[oid].relation.name)
    moment = moment_text(fit_until, [table.time for table in tables.values() if table.time])

    with connection.transaction():
        schema = GraphSchema(connection, schema_name)
        schema.create()
        _add_edge_views(views, schema, tables)
        known = {*views.tables, *views.edges, *map(reverse_type, views.edges)}
        for unknown in set(views.static) - known:
            raise ValueError(f"static has {unknown!r}, which is no edge type of the graph")
        if not views.edges:
            raise ValueError(f"there is no foreign key among the tables {', '.join(names)}")
        fits = Fits(schema, moment, refit)
        for oid, table in tables.items():
            _add_node_views(views, schema, fits, table, features_of.get(oid, ()))
        views.fit = fits.used()
    return views
