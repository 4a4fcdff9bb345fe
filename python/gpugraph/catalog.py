"""Looks up relations and their columns, by the rules that the extension itself follows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gpugraph.session import Connection, cursor_of

KeyType = Literal["bigint", "uuid", "text"]

INTEGERS = frozenset({"int2", "int4", "int8"})
NUMBERS = INTEGERS | {"numeric", "float4", "float8"}
TEXTS = frozenset({"text", "varchar", "bpchar"})
DATES = frozenset({"date", "timestamp", "timestamptz"})
VECTORS = frozenset({"vector", "halfvec"})

RELATION = """
    SELECT c.oid, c.relname, format('%%I.%%I', n.nspname, c.relname), c.relkind IN ('v', 'm')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass(%s)"""
# A domain counts as the type that it is based on.
COLUMNS = """
    WITH RECURSIVE typed AS (
        SELECT attnum, attname, atttypid FROM pg_attribute
        WHERE attrelid = %s::oid AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, attname, typbasetype FROM typed JOIN pg_type t ON t.oid = atttypid
        WHERE typtype = 'd')
    SELECT attnum, attname, quote_ident(attname), typname
    FROM typed JOIN pg_type t ON t.oid = atttypid WHERE typtype <> 'd' ORDER BY attnum"""
# The tables that these relations are, or that they read as views, with their partitions and children.
TABLES_UNDER = """
    WITH RECURSIVE under (oid) AS (
        SELECT unnest(%s::regclass[]::oid[])
        UNION
        SELECT below FROM under, LATERAL (
            SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
            WHERE ev_class = under.oid AND ev_type = '1' AND refclassid = 'pg_class'::regclass
            UNION ALL
            SELECT inhrelid FROM pg_inherits WHERE inhparent = under.oid) next (below))
    SELECT oid::regclass::text, relrowsecurity FROM under JOIN pg_class USING (oid) WHERE relkind NOT IN ('v', 'm')"""
TYPE_MODIFIERS = """
    SELECT atttypmod, format_type(atttypid, CASE atttypid WHEN 'numeric'::regtype THEN atttypmod ELSE -1 END)
    FROM pg_attribute WHERE attrelid = %s::oid AND attnum = %s"""


@dataclass(frozen=True)
class Column:
    number: int
    name: str
    quoted: str
    type: str

    @property
    def key_type(self) -> KeyType | None:
        if self.type in NUMBERS:
            return "bigint"
        return "uuid" if self.type == "uuid" else "text" if self.type in TEXTS else None

    @property
    def is_scalar(self) -> bool:
        """Whether it holds one number. A boolean counts as one."""
        return self.type in NUMBERS or self.type == "bool"

    @property
    def is_array(self) -> bool:
        """Whether it holds several numbers."""
        return self.type in VECTORS or (self.type.startswith("_") and self.type[1:] in NUMBERS)

    def as_array(self) -> str:
        """An array as it is, or a vector as an array."""
        return self.quoted + ("::real[]" if self.type in VECTORS else "")

    def as_key(self) -> str:
        """An expression that compares as the server's keys do."""
        collation = ' COLLATE "C"' if self.key_type == "text" else ""
        return f"{self.quoted}::{self.key_type}{collation}"


@dataclass(frozen=True)
class Relation:
    oid: int
    name: str
    quoted: str  # with its schema, so that every connection finds the same one
    is_view: bool
    columns: tuple[Column, ...]

    def find(self, *names: str) -> Column | None:
        """The first of these columns that the relation has, in any letter case. The exact case wins."""
        for name in names:
            matches = [column for column in self.columns if column.name.lower() == name.lower()]
            if matches:
                return min(matches, key=lambda column: column.name != name)
        return None

    def require(self, *names: str) -> Column:
        if (column := self.find(*names)) is None:
            raise ValueError(
                f"relation {self.quoted} has no column {' or '.join(map(repr, names))}; "
                f"its columns are {', '.join(column.quoted for column in self.columns)}"
            )
        return column

    def dates(self) -> str:
        """The names of its date and timestamp columns, for a message."""
        return ", ".join(column.quoted for column in self.columns if column.type in DATES)

    def ends(self) -> tuple[Column, Column]:
        for first, second in (("src", "dst"), ("source", "target")):
            if self.find(first) and self.find(second):
                return self.require(first), self.require(second)
        return self.require("src"), self.require("dst")


def find_relation(connection: Connection, name: str) -> Relation:
    """`name` is written as in SQL: with a schema or on the search path, and quoted for its case."""
    if not isinstance(name, str):
        raise TypeError(f"a relation is given by its name, not as {name!r}")
    found = cursor_of(connection).execute(RELATION, [name]).fetchone()
    if found is None:
        raise ValueError(f"relation {name!r} does not exist")
    oid, bare_name, quoted, is_view = found
    columns = tuple(Column(*row) for row in cursor_of(connection).execute(COLUMNS, [oid]))
    return Relation(oid, bare_name, quoted, is_view, columns)


def tables_under(connection: Connection, *quoted: str) -> set[str]:
    return {name for name, _ in cursor_of(connection).execute(TABLES_UNDER, [list(quoted)])}


def has_row_security(connection: Connection, quoted: str) -> bool:
    """Whether the table has, or any table under the view."""
    return any(is_on for _, is_on in connection.execute(TABLES_UNDER, [[quoted]]))


def known_width(connection: Connection, relation: Relation, column: Column) -> int | None:
    """Of an array or a vector, if its type or any row tells."""
    ((modifier, _),) = connection.execute(TYPE_MODIFIERS, [relation.oid, column.number])
    if column.type in VECTORS and modifier > 0:
        return int(modifier)
    width = f"cardinality({column.as_array()})"
    query = f"SELECT {width} FROM {relation.quoted} WHERE {width} > 0 LIMIT 1"
    row = connection.execute(query.encode()).fetchone()
    return None if row is None else int(row[0])


def array_width(connection: Connection, relation: Relation, column: Column) -> int:
    if (width := known_width(connection, relation, column)) is None:
        raise ValueError(
            f"column {column.quoted} of {relation.quoted} has no array yet, so it is unknown how "
            "many elements a NULL stands for; store one first, or leave the column out of features"
        )
    return width


def database_codec(connection: Connection) -> str:
    """Python's name for the database's encoding, which text keys come back in."""
    encoding = connection.info.parameter_status("server_encoding")
    if encoding in ("UTF8", "SQL_ASCII"):
        return "utf-8"
    with connection.transaction(force_rollback=True):
        connection.execute("SELECT set_config('client_encoding', %s, true)", [encoding])
        return connection.info.encoding
