"""Making the subscriber's types and tables match the primary's.

The primary has checked every row, so the subscriber gets no constraint that could refuse one, other
than keys. Each function does only what is still to do, so an interrupted run can be repeated.
"""

from __future__ import annotations

import hashlib
from typing import Any, NamedTuple

import psycopg

from servers import Refusal, Server
from tables import Column, Table, columns_of, describe

TYPE = """
    SELECT format_type(t.oid, NULL) AS name, typnamespace::regnamespace::text AS schema, typtype AS kind,
           typrelid AS relation, quote_ident(extname) AS extension,
           extnamespace::regnamespace::text AS extension_schema,
           coalesce(rngsubtype, nullif(typbasetype, 0), nullif(typelem, 0)) AS inner_type,
           format_type(coalesce(rngsubtype, typbasetype), typtypmod) AS inner_name,
           nullif(typcollation, 0)::regcollation::text AS collation
    FROM pg_type t LEFT JOIN pg_range ON rngtypid = t.oid
    LEFT JOIN pg_depend d ON (classid, objid, deptype) = ('pg_type'::regclass, t.oid, 'e')
    LEFT JOIN pg_extension e ON e.oid = refobjid
    WHERE t.oid = %s AND typnamespace <> 'pg_catalog'::regnamespace"""
LABELS = """SELECT ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = %s::text::regtype
                         ORDER BY enumsortorder)"""
MAKE_WAY = "run this again after: ALTER TYPE {} RENAME TO ..."
# The names of the indexes and foreign keys that are made here begin with this. Others are the user's.
PREFIX = "gpugraph_copied_"
MADE_HERE = f"""
    SELECT conname::text AS name, format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname) AS removal,
           true AS is_foreign_key
    FROM pg_constraint WHERE conrelid = to_regclass(%s) AND starts_with(conname, '{PREFIX}')
    UNION ALL SELECT relname, format('DROP INDEX %%s', oid::regclass), false
    FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = to_regclass(%s) AND starts_with(relname, '{PREFIX}')"""


def add_labels(primary: Server, subscriber: Server, enum: str) -> None:
    wanted, present = primary.value(LABELS, enum), subscriber.value(LABELS, enum)
    if renamed := [label for label in present if label not in wanted]:
        raise Refusal(
            f"The primary's type {enum} no longer has the label '{renamed[0]}'. "
            f"Follow it on the subscriber with: ALTER TYPE {enum} RENAME VALUE ... "
            f"If the label is gone, {MAKE_WAY.format(enum)}"
        )
    place = ""
    for label in reversed(wanted):
        if label not in present:
            subscriber.run(f"ALTER TYPE {enum} ADD VALUE {subscriber.literal(label)} {place}")
        place = f"BEFORE {subscriber.literal(label)}"


class Type(NamedTuple):
    facts: Any
    fields: list[Column]

    @property
    def parts(self) -> list[Any]:
        """What a domain, a range or a composite type is made of."""
        return [self.facts.kind, self.facts.inner_name, *((x.name, x.type) for x in self.fields)]


def describe_type(server: Server, oid: int | None) -> Type | None:
    """None for a type that is absent or built in."""
    rows = server.rows(TYPE, oid)
    return Type(rows[0], columns_of(server, rows[0].relation)) if rows else None


def create_type(primary: Server, subscriber: Server, oid: int) -> None:
    """Creates the type, and those that it is made of, unless the subscriber has them."""
    if not (wanted := describe_type(primary, oid)):
        return
    it, fields = wanted
    if it.extension:
        subscriber.run(
            f"""CREATE SCHEMA IF NOT EXISTS {it.extension_schema};
                CREATE EXTENSION IF NOT EXISTS {it.extension} SCHEMA {it.extension_schema} CASCADE"""
        )
        return
    for part in filter(None, [it.inner_type, *(field.type_oid for field in fields)]):
        create_type(primary, subscriber, part)
    collation = f"COLLATE {it.collation}" if it.collation else ""
    creations = {
        "e": f"TYPE {it.name} AS ENUM ()",
        "d": f"DOMAIN {it.name} AS {it.inner_name} {collation}",
        "r": f"TYPE {it.name} AS RANGE (subtype = {it.inner_name})",
        "c": f"TYPE {it.name} AS ({', '.join(f'{x.name} {x.type}' for x in fields)})",
    }
    if it.kind not in creations:
        return
    own = describe_type(subscriber, subscriber.value("SELECT to_regtype(%s)::oid", it.name))
    if not own:
        subscriber.run(f"CREATE SCHEMA IF NOT EXISTS {it.schema}; CREATE {creations[it.kind]}")
    elif own.parts != wanted.parts:
        raise Refusal(
            f"The primary defines the type {it.name} otherwise than the subscriber does. "
            f"To have it made anew there, {MAKE_WAY.format(it.name)}"
        )
    if it.kind == "e":
        add_labels(primary, subscriber, it.name)


def create_types(primary: Server, subscriber: Server, tables: list[Table]) -> None:
    with subscriber.connection.transaction():
        for oid in sorted({column.type_oid for table in tables for column in table.columns}):
            create_type(primary, subscriber, oid)


def local_copy(subscriber: Server, table: Table) -> Table:
    return describe(subscriber, subscriber.value("SELECT %s::text::regclass::oid", table.name))


def has_same_types(subscriber: Server, table: Table) -> bool:
    own = {column.name: column.type for column in local_copy(subscriber, table).columns}
    return all(own.get(column.name, column.type) == column.type for column in table.columns)


def definition(subscriber: Server, column: Column) -> str:
    plain = f"{column.name} {column.type}"
    if column.expression:
        return f"{plain} GENERATED ALWAYS AS ({column.expression}) STORED"
    # The default stays, for the older rows that are still on their way.
    if column.initial_value is not None:
        return f"{plain} DEFAULT {subscriber.literal(column.initial_value)}"
    return plain


def add_columns(subscriber: Server, table: Table) -> None:
    present = {column.name for column in local_copy(subscriber, table).columns}
    for column in sorted(table.columns, key=lambda column: column.expression is not None):
        if column.name not in present:
            subscriber.run(f"ALTER TABLE {table.name} ADD {definition(subscriber, column)}")


def empty_table(subscriber: Server, table: Table) -> None:
    """Takes away the rows, the key, and each column that the primary now defines otherwise. The table
    itself stays, with its grants and views."""
    old = local_copy(subscriber, table)
    wanted = {column.name: (column.type, column.expression) for column in table.columns}
    changed = [c for c in old.columns if wanted.get(c.name) != (c.type, c.expression)]
    # A generated column would keep those that it is computed from.
    dropped = [c for c in old.columns if c.expression and changed]
    dropped += [c for c in changed if c.name in wanted and not c.expression]
    key = "SELECT quote_ident(conname) FROM pg_constraint WHERE conrelid = %s AND contype = 'p'"
    subscriber.run(f"TRUNCATE {table.name}")
    for step in (
        *(f"DROP CONSTRAINT {name}" for (name,) in subscriber.rows(key, old.oid)),
        *(f"ALTER {name} DROP NOT NULL" for name in old.key),
        *(f"DROP {column.name}" for column in dropped),
    ):
        subscriber.run(f"ALTER TABLE {table.name} {step}")


def prepare_for_copy(subscriber: Server, table: Table) -> None:
    if subscriber.value("SELECT to_regclass(%s)", table.name):
        empty_table(subscriber, table)
        add_columns(subscriber, table)
    else:
        columns = ", ".join(definition(subscriber, column) for column in table.columns)
        subscriber.run(f"CREATE SCHEMA IF NOT EXISTS {table.facts.schema}")
        subscriber.run(f"CREATE TABLE {table.name} ({columns})")
    if table.key:
        subscriber.run(f"ALTER TABLE {table.name} ADD PRIMARY KEY ({', '.join(table.key)})")
        return
    try:
        subscriber.run(f"SELECT DISTINCT * FROM {table.name}")
    except psycopg.errors.UndefinedFunction as error:
        raise Refusal(
            f"{table.name} has no key, and its rows cannot be compared whole: "
            f"{error.diag.message_primary}. Add a primary key."
        ) from None


def indexes_and_references(tables: list[Table]) -> dict[str, str]:
    """The command that creates each, by a name that its definition decides. Indexes come first.

    Merges through joins use the indexes, and Graph.from_foreign_keys the foreign keys. Replication does
    not enforce a foreign key, so none is declared valid.
    """
    unique = {(t.name, frozenset(x.columns)) for t in tables for x in t.indexes if x.is_unique}
    commands = [
        (f"CREATE {'UNIQUE' if x.is_unique else ''} INDEX", f"ON {t.name} ({', '.join(x.columns)})")
        for t in tables
        for x in t.indexes
        if x.columns != t.key
    ]
    commands += [
        (
            f"ALTER TABLE {t.name} ADD CONSTRAINT",
            f"FOREIGN KEY ({', '.join(x.columns)}) "
            f"REFERENCES {x.target} ({', '.join(x.target_columns)}) NOT VALID",
        )
        for t in tables
        for x in t.foreign_keys
        if (x.target, frozenset(x.target_columns)) in unique
    ]
    names = [PREFIX + hashlib.sha256(repr(x).encode()).hexdigest()[:16] for x in commands]
    return {name: f"{head} {name} {tail}" for name, (head, tail) in zip(names, commands)}


def define(subscriber: Server, tables: list[Table], to_copy: list[Table], gone: list[str]) -> None:
    """What must precede the rows. The indexes of a table that is copied are built after its rows."""
    wanted, emptied = indexes_and_references(tables), {table.name for table in to_copy}
    made = [
        (name, part)
        for name in [*gone, *(table.name for table in tables)]
        for part in subscriber.rows(MADE_HERE, name, name)
    ]
    unwanted = [part for name, part in made if part.name not in wanted or name in emptied]
    if unwanted or emptied:
        # A foreign key would keep its target's index, and prevent its TRUNCATE.
        references = [part for _, part in made if part.is_foreign_key]
        for part in references + [part for part in unwanted if not part.is_foreign_key]:
            subscriber.run(part.removal)
    for table in tables:
        (prepare_for_copy if table.name in emptied else add_columns)(subscriber, table)


def add_indexes_and_references(subscriber: Server, tables: list[Table]) -> None:
    present = {part.name for t in tables for part in subscriber.rows(MADE_HERE, t.name, t.name)}
    for name, command in indexes_and_references(tables).items():
        if name not in present:
            subscriber.run(command)
