"""Makes the views that show tables as nodes, and the foreign keys between them as edges.

The names of types follow RelBench (Robinson et al., 2024). The views use only immutable functions
where they can, because others keep a view from staying resident.
"""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from gpugraph.catalog import DATES, INTEGERS, NUMBERS, TEXTS, Column, Relation, find_relation
from gpugraph.schema import CompositeKey, EdgeType, Schema, edge_name, reverse_type
from gpugraph.session import Connection

T = TypeVar("T")

LONGEST_NAME = 63
VECTORS = ("vector", "halfvec")
# A view's comment marks it as one that may be replaced, and ends in a digest of its definition.
MARK = "made by gpugraph.Graph.from_foreign_keys: "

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
TYPE_MODIFIERS = """
    SELECT atttypmod, format_type(atttypid, CASE atttypid WHEN 'numeric'::regtype THEN atttypmod ELSE -1 END)
    FROM pg_attribute WHERE attrelid = %s::oid AND attnum = %s"""
VIEW = """
    SELECT format('%%I.%%I', %(schema)s::text, %(name)s::text), c.oid IS NOT NULL,
           obj_description(c.oid, 'pg_class')
    FROM pg_namespace n LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = %(name)s::name
    WHERE nspname = %(schema)s::name"""


@dataclass
class Table:
    relation: Relation
    key: list[Column]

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
    tables: dict[str, Relation] = field(default_factory=dict)
    composite_keys: dict[str, CompositeKey | None] = field(default_factory=dict)

    def complete(self, schema: Schema) -> None:
        for name, nodes in schema.nodes.items():
            nodes.table, nodes.composite_key = self.tables[name], self.composite_keys[name]
        for edges in schema.edges.values():
            edges.is_foreign_key = True
        # A time passes from parents to children, at least one foreign key further in each round.
        links = [edge_type for edge_type in self.edges if not schema.edges[edge_type].is_static]
        for _ in schema.nodes:
            for source, _name, target in links:
                child, parent = schema.nodes[source], schema.nodes[target]
                if (parent.times or parent.inherits_time) and not (child.times or child.is_static):
                    child.inherits_time = True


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


def _array_width(connection: Connection, relation: Relation, column: Column) -> int:
    ((modifier, _),) = connection.execute(TYPE_MODIFIERS, [relation.oid, column.number])
    if column.type in VECTORS and modifier > 0:
        return int(modifier)
    width = f"cardinality({column.quoted}::real[])"
    query = f"SELECT {width} FROM {relation.quoted} WHERE {width} > 0 LIMIT 1"
    if (row := connection.execute(query.encode()).fetchone()) is None:
        raise ValueError(
            f"column {column.quoted} of {relation.quoted} has no array yet, so it is unknown how "
            "many zeros stand for a NULL; store one first, or leave the column out of features"
        )
    return int(row[0])


def _features(connection: Connection, relation: Relation, names: Sequence[str]) -> str:
    """A NULL counts as zeros. The server itself sees to NULL elements, and to a row that is NULL."""
    parts = []
    columns = [relation.require(name) for name in ([names] if isinstance(names, str) else names)]
    for column in columns:
        value = f"t.{column.quoted}"
        if column.type in NUMBERS or column.type == "bool":
            number = f"{value}::int" if column.type == "bool" else value
            parts.append(f"ARRAY[coalesce({number}::real, 0::real)]")
        elif column.type.removeprefix("_") in NUMBERS or column.type in VECTORS:
            if len(columns) == 1:
                return f"{value}::real[]"
            zeros = f"array_fill(0::real, ARRAY[{_array_width(connection, relation, column)}])"
            parts.append(f"coalesce({value}::real[], {zeros})")
        else:
            raise TypeError(
                f"column {column.quoted} of {relation.quoted} is {column.type}, but a feature "
                "must be a number, a boolean, an array of numbers or a vector"
            )
    return " || ".join(parts)


def _node_query(
    connection: Connection, table: Table, time: str | None, features: Sequence[str]
) -> str:
    columns = [f"{_key(table.key, 't')} AS id"]
    if time is not None:
        columns.append(f"t.{table.relation.require(time).quoted} AS time")
    if features:
        columns.append(f"{_features(connection, table.relation, features)} AS features")
    return f"SELECT {', '.join(columns)} FROM {table.relation.quoted} t"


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
    # A view without a join is quicker to read, and needs no index to take in writes. But only a join
    # leaves out a reference to an absent row, which would join its children through a node that is
    # none.
    if referencing.keys() == set(parent.key) and is_spelled_alike and foreign_key.is_checked:
        columns = [referencing[column] for column in parent.key]
        present = " AND ".join(f"t.{column.quoted} IS NOT NULL" for column in columns)
        return f"{select}{_key(columns, 't')} AS dst FROM {table.relation.quoted} t WHERE {present}"
    equal = " AND ".join(f"t.{own.quoted} = p.{other.quoted}" for other, own in referencing.items())
    return (
        f"{select}{_key(parent.key, 'p')} AS dst "
        f"FROM {table.relation.quoted} t JOIN {parent.relation.quoted} p ON {equal}"
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _create_view(
    connection: Connection, schema: str, name: str, query: str, tables: Sequence[Table]
) -> str:
    """Returns the view's quoted name. A view that is already right keeps its grants and its copies."""
    if len(name.encode()) > LONGEST_NAME:
        suffix = f"_{_digest(name)}"
        name = name.encode()[: LONGEST_NAME - len(suffix)].decode(errors="ignore") + suffix
    ((view, exists, comment),) = connection.execute(VIEW, {"schema": schema, "name": name})
    if exists and not (comment or "").startswith(MARK):
        raise ValueError(f"relation {view} is in the way; give the graph a schema of its own")
    wanted = MARK + _digest(f"{query} {[table.relation.oid for table in tables]}")
    if comment != wanted:
        drop = f"DROP VIEW {view};" if exists else ""
        # With security_invoker, a view shows nobody more than its tables would.
        connection.execute(
            f"""{drop} CREATE VIEW {view} WITH (security_invoker) AS {query};
                COMMENT ON VIEW {view} IS '{wanted}'""".encode()
        )
    connection.execute("SELECT gpugraph.track(%s::regclass)", [view])
    return str(view)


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


def _create_schema(connection: Connection, schema: str) -> None:
    # The processes of a distributed job all get here at once.
    connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [MARK + schema])
    ((quoted, is_missing),) = connection.execute(
        "SELECT name, to_regnamespace(name) IS NULL FROM quote_ident(%s) name", [schema]
    )
    if is_missing:
        connection.execute(f"CREATE SCHEMA {quoted}".encode())


def create_views(
    connection: Connection,
    names: Sequence[str],
    schema: str,
    time: Mapping[str, str],
    features: Mapping[str, Sequence[str]],
    static: Sequence[str | EdgeType],
) -> Views:
    """Creates and tracks all the views, or on an error none."""
    tables = _find_tables(connection, names)
    time_of = _by_table(connection, time, tables, "time")
    features_of = _by_table(connection, features, tables, "features")
    views = Views(static=[name for name in static if not isinstance(name, str)])
    static_names = dict.fromkeys(name for name in static if isinstance(name, str))
    for oid in _by_table(connection, static_names, tables, "static"):
        if oid in time_of:
            raise ValueError(f"table {tables[oid].relation.quoted} is in both time and static")
        views.static.append(tables[oid].relation.name)

    with connection.transaction():
        _create_schema(connection, schema)
        for oid, table in tables.items():
            name = table.relation.name
            query = _node_query(connection, table, time_of.get(oid), features_of.get(oid, ()))
            views.nodes[name] = _create_view(connection, schema, name, query, [table])
            views.tables[name] = table.relation
            views.composite_keys[name] = _composite_key(connection, table)
            if features_of.get(oid):
                views.features[name] = views.nodes[name]

            for foreign_key in _foreign_keys(connection, table, tables):
                label = "f2p_" + "_".join(column.name for column in foreign_key.columns.values())
                edge_type = name, label, foreign_key.parent.relation.name
                query = _edge_query(table, foreign_key)
                views.edges[edge_type] = _create_view(
                    connection, schema, edge_name(edge_type), query, [table, foreign_key.parent]
                )
        known = {*views.nodes, *views.edges, *map(reverse_type, views.edges)}
        for unknown in set(views.static) - known:
            raise ValueError(f"static has {unknown!r}, which is no edge type of the graph")
        if not views.edges:
            raise ValueError(f"there is no foreign key among the tables {', '.join(names)}")
    return views
