"""The schema that holds a graph's views and what was fitted for it.

A comment marks each relation that the package has made, so that no other is ever replaced. Nothing is
written if all is as it should be, so a standby, or a role that may only read, can describe the graph.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import psycopg

from gpugraph.session import Connection

LONGEST_NAME = 63
# A view's comment ends in a digest of its definition.
MARK = "made by gpugraph.Graph"

MADE = """
    SELECT format('%%I.%%I', %(schema)s::text, %(name)s::text), c.oid IS NOT NULL,
           obj_description(c.oid, 'pg_class'),
           pg_has_role(relowner, 'USAGE') AND NOT current_setting('transaction_read_only')::boolean
    FROM pg_namespace n LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = %(name)s::name
    WHERE nspname = %(schema)s::name"""
# Whether a view reads no other relations than those that have these names now.
READS_ONLY = """
    SELECT coalesce(array_agg(refobjid) <@ %s::regclass[]::oid[], true)
    FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
    WHERE ev_class = %s::regclass AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class"""
OWN_VIEWS = """
    SELECT format('%%I.%%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = %s::name AND relkind = 'v' AND starts_with(obj_description(c.oid, 'pg_class'), %s)"""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Place:
    """A name in the schema. The other fields describe the relation of that name, if there is one."""

    quoted: str
    exists: bool
    comment: str | None
    may_alter: bool


class GraphSchema:
    """Use it within one transaction."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.connection = connection
        self.name = name
        # The processes of a distributed job all get here at once.
        connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [MARK + name])

    def create(self) -> None:
        ((quoted, is_missing),) = self.connection.execute(
            "SELECT name, to_regnamespace(name) IS NULL FROM quote_ident(%s) name", [self.name]
        )
        if is_missing:
            self.run(f"CREATE SCHEMA {quoted}")

    def run(self, statement: str) -> psycopg.Cursor[Any]:
        """A statement without parameters, so that a % in a name stays as it is."""
        return self.connection.execute(statement.encode())

    def exact_rows(self, query: str) -> list[Any]:
        """In text, extra_float_digits could round a number."""
        return self.connection.execute(query.encode(), binary=True).fetchall()

    def place(self, name: str) -> Place:
        if len(name.encode()) > LONGEST_NAME:
            suffix = f"_{digest(name)}"
            name = name.encode()[: LONGEST_NAME - len(suffix)].decode(errors="ignore") + suffix
        (row,) = self.connection.execute(MADE, {"schema": self.name, "name": name})
        place = Place(*row)
        if place.exists and not (place.comment or "").startswith(MARK):
            raise ValueError(
                f"relation {place.quoted} is in the way; give the graph a schema of its own"
            )
        return place

    def create_table(self, place: Place, definition: str, purpose: str) -> None:
        self.run(f"CREATE TABLE {place.quoted} {definition}")
        self.run(f"COMMENT ON TABLE {place.quoted} IS '{MARK}: {purpose}'")

    def view(self, name: str, query: str, reads: Iterable[str]) -> str:
        """Returns the view's quoted name. A view that is already right keeps its resident copies."""
        place, wanted = self.place(name), f"{MARK}: {digest(query)}"
        view = place.quoted
        is_right = place.comment == wanted and self._reads_only(view, list(reads))
        if not is_right:
            # With security_invoker, a view shows nobody more than its tables would.
            definition = f"VIEW {view} WITH (security_invoker) AS {query}"
            try:
                with self.connection.transaction():
                    self.run(f"CREATE OR REPLACE {definition}")  # This keeps its grants.
            except psycopg.errors.InvalidTableDefinition:
                self.run(f"DROP VIEW {view}; CREATE {definition}")
            self.run(f"COMMENT ON VIEW {view} IS '{wanted}'")
        if not is_right or place.may_alter:
            self.connection.execute("SELECT gpugraph.track(%s::regclass)", [view])
        return view

    def _reads_only(self, view: str, relations: list[str]) -> bool:
        """A view follows a table that is renamed, and not the table that then takes the name."""
        ((answer,),) = self.connection.execute(READS_ONLY, [relations, view])
        return bool(answer)

    def drop_views(self) -> int:
        views = [view for (view,) in self.connection.execute(OWN_VIEWS, [self.name, MARK])]
        if views:
            self.run(f"DROP VIEW {', '.join(views)}")
        return len(views)
