"""What the primary's catalog says of a table, and whether publishing it is safe.

pg_dump would not do here. It refuses a newer server, leaves out the types that a table needs, and
brings the defaults, checks and triggers that a subscriber neither needs nor has the functions for.
All names are kept as SQL writes them: quoted, and those of tables and types with their schemas.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import psycopg

from servers import Refusal, Server

# A table's leaves are the tables that hold its rows: its partitions, or else itself.
LEAVES = """(SELECT relid FROM pg_partition_tree({0}) WHERE isleaf
             UNION SELECT oid FROM pg_class WHERE oid = {0} AND relkind <> 'p')"""
# The servers' column names are compared. quote_ident would not do: versions differ in their keywords.
COLUMN_NAME = """concat('"', replace(attname, '"', '""'), '"')"""
NAMES = f"""ARRAY(SELECT {COLUMN_NAME} FROM unnest({{1}}) WITH ORDINALITY k (number, place)
                  JOIN pg_attribute ON attrelid = {{0}} AND attnum = number ORDER BY place)"""
TABLE = f"""
    SELECT oid::regclass::text AS name, relnamespace::regnamespace::text AS schema, relkind AS kind,
           relreplident AS identity, relrowsecurity AS has_row_security, relnatts AS last_number,
           pg_has_role(relowner, 'USAGE') AND has_table_privilege(oid, 'SELECT') AS is_owned,
           row_security_active(oid) AS hides_rows,
           relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS has_children,
           ARRAY(SELECT relid::oid FROM pg_partition_ancestors(oid) WHERE relid <> c.oid) AS ancestors,
           leaves.*
    FROM pg_class c, LATERAL (
      SELECT coalesce(array_agg(relfilenode ORDER BY relfilenode), '{{}}') AS files,
             coalesce(sum(greatest(reltuples, 0)), 0)::bigint AS expected_rows,
             coalesce(bool_and(relkind = 'r' AND relpersistence = 'p'), true) AS is_logged,
             coalesce(array_agg(DISTINCT relreplident::text), '{{}}') AS leaf_identities
      FROM pg_class WHERE oid IN {LEAVES.format("c.oid")}) leaves
    WHERE oid = %s"""
COLUMNS = f"""
    SELECT attnum, {COLUMN_NAME}, atttypid,
           format_type(atttypid, atttypmod) || CASE WHEN attcollation = typcollation THEN ''
                                               ELSE ' COLLATE ' || attcollation::regcollation END,
           CASE WHEN attgenerated <> '' THEN pg_get_expr(adbin, adrelid) END,
           (SELECT max(array_to_string(attmissingval, '')) FROM pg_attribute
            WHERE attrelid IN {LEAVES.format("a.attrelid")} AND attname = a.attname AND atthasmissing)
    FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
# The labels of the enums in a table's columns, at any depth, by their oids, which a rename keeps.
LABELS = """
    WITH RECURSIVE used (oid) AS (
        SELECT reltype FROM pg_class WHERE oid = %s
        UNION SELECT unnest(ARRAY[typelem, typbasetype]
                            || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid))
        FROM used JOIN pg_type USING (oid))
    SELECT oid::text AS number, enumlabel::text FROM pg_enum WHERE enumtypid IN (TABLE used)"""
# A deferrable constraint may be broken between two rows of a transaction, so it is no key.
INDEXES = f"""
    SELECT {NAMES.format("indrelid", "indkey[:indnkeyatts - 1]")} AS columns,
           indisunique AND indimmediate AS is_unique, indisprimary AND indimmediate AS is_primary,
           indisreplident AS is_identity
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
    WHERE indrelid = %s AND amname = 'btree' AND indisvalid AND indexprs IS NULL AND indpred IS NULL
    ORDER BY indexrelid"""
# The foreign keys of partitions count too, since the subscriber has one table for all of them.
FOREIGN_KEYS = f"""
    SELECT DISTINCT {NAMES.format("conrelid", "conkey")} AS columns, confrelid::regclass::text AS target,
           {NAMES.format("confrelid", "confkey")} AS target_columns
    FROM (SELECT %s::oid) t (oid) JOIN pg_constraint ON conrelid = t.oid OR conrelid IN {LEAVES.format("t.oid")}
    WHERE contype = 'f' ORDER BY 1, 2, 3"""


class Column(NamedTuple):
    number: int
    name: str
    type_oid: int
    type: str
    # The expression of a generated column.
    expression: str | None
    # What the rows that are older than the column have in it. No change was published for those.
    initial_value: str | None


@dataclass
class Table:
    oid: int
    name: str
    facts: Any
    columns: list[Column]
    indexes: list[Any]
    foreign_keys: list[Any]
    labels: dict[str, str]

    @property
    def key(self) -> list[str]:
        """The columns by which a published change names its row, if any are unique."""
        by_index = self.facts.identity == "i"
        keys = (x.columns for x in self.indexes if (x.is_identity if by_index else x.is_primary))
        return next(keys, [])

    @property
    def layout(self) -> dict[str, Any]:
        """What the subscriber remembers, to tell later what has changed."""
        return {
            "files": self.facts.files,
            "key": self.key,
            "columns": {c.name: [c.number, c.type, c.expression] for c in self.columns},
            "last_number": self.facts.last_number,
            "labels": self.labels,
        }

    def continues(self, layout: dict[str, Any]) -> bool:
        """Whether a copy with that layout needs only new columns. The primary publishes no rows when
        it rewrites a table, or attaches, detaches or truncates a partition. Those change its files."""
        now = self.layout
        kept = all(now["columns"].get(name) == was for name, was in layout["columns"].items())
        kept &= layout["labels"].items() <= self.labels.items()
        # The changes to a column that came and went would go to a later one of its name.
        added = range(layout["last_number"] + 1, now["last_number"] + 1)
        kept &= {column.number for column in self.columns}.issuperset(added)
        return kept and (layout["files"], layout["key"]) == (now["files"], now["key"])


def find(server: Server, name: str) -> int | None:
    """The name is taken as SQL would take it, or else letter for letter."""
    parts = ['"' + part.replace('"', '""') + '"' for part in name.split(".", 1)]
    for spelling in name, ".".join(parts):
        with contextlib.suppress(psycopg.ProgrammingError, psycopg.NotSupportedError):
            if oid := server.value("SELECT to_regclass(%s)::oid", spelling):
                return int(oid)
    return None


def columns_of(server: Server, relation: int) -> list[Column]:
    return [Column(*row) for row in server.rows(COLUMNS, relation)]


def describe(server: Server, oid: int) -> Table:
    (facts,) = server.rows(TABLE, oid)
    indexes, foreign_keys = server.rows(INDEXES, oid), server.rows(FOREIGN_KEYS, oid)
    labels = dict(server.rows(LABELS, oid))
    return Table(oid, facts.name, facts, columns_of(server, oid), indexes, foreign_keys, labels)


def identity_problem(table: Table) -> str | None:
    """The primary refuses UPDATE and DELETE on a published table whose changes cannot name their row."""
    facts, harm = table.facts, "Publishing it would make the primary's updates and deletes fail."
    identities = {facts.identity, *facts.leaf_identities}
    # A new partition inherits a primary key, but no other replica identity.
    if facts.kind == "p" and not (table.key and identities <= {"d", "f"}):
        return (
            f"is partitioned, and lacks a primary key that all partitions go by. {harm} "
            "Add one that is not deferrable, and leave the partitions' REPLICA IDENTITY at DEFAULT."
        )
    if facts.identity == "n" or not (table.key or facts.identity == "f"):
        return (
            f"has no replica identity. {harm} Add a primary key that is not deferrable, "
            f"or run: ALTER TABLE {table.name} REPLICA IDENTITY FULL"
        )
    for column in table.columns:
        if column.expression and (column.name in table.key or "f" in identities):
            return (
                f"has the generated column {column.name} in its replica identity, and that is not "
                "published. Give it a key of ordinary columns as its replica identity."
            )
    return None


def problem_of(table: Table, oids: set[int]) -> str | None:
    facts = table.facts
    if facts.kind not in "rp":
        return "is not a table. Name the tables under it, and create the view on the subscriber."
    if not facts.is_logged:
        return "has unlogged or foreign rows, which PostgreSQL does not replicate."
    if facts.has_children:
        return "has inheritance children, whose rows would be missing. Name the children instead."
    if oids.intersection(facts.ancestors):
        return "is a partition of another table of the subscription, which has its rows."
    if not facts.is_owned:
        return "can be published only by its owner. Connect as a member of that role."
    if facts.hides_rows:
        return "hides rows from this role, so its copy would lack them. Use a role with BYPASSRLS."
    return identity_problem(table)


def describe_all(primary: Server, oids: list[int], problems: list[str]) -> list[Table]:
    """Raises all the problems at once, those that were found earlier included."""
    tables = [describe(primary, oid) for oid in dict.fromkeys(oids)]
    problems = problems + [f"{t.name} {why}" for t in tables if (why := problem_of(t, set(oids)))]
    if problems or not tables:
        raise Refusal(*problems or ["Name the tables to subscribe to."])
    return sorted(tables, key=lambda table: table.name)
