"""The schema that holds a graph's views and what was fitted for it.

A comment marks each relation that the package has made, so that no other is ever replaced. Nothing is
written if all is as it should be, so a standby, or a role that may only read, can describe the graph.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import sql

from gpugraph.session import Connection

LONGEST_NAME = 63
# A view's comment ends in a digest of its query and of the columns that it reads.
MARK = "made by gpugraph.Graph"
MAY_NOT_WRITE = psycopg.errors.InsufficientPrivilege, psycopg.errors.ReadOnlySqlTransaction

MADE = """
    SELECT format('%%I.%%I', %(schema)s::text, %(name)s::text), c.oid IS NOT NULL,
           obj_description(c.oid, 'pg_class'),
           pg_has_role(relowner, 'USAGE') AND NOT current_setting('transaction_read_only')::boolean
    FROM pg_namespace n LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = %(name)s::name
    WHERE nspname = %(schema)s::name"""
# For each relation that a view reads: its place in a list, and the columns read, in the relation's
# order and by the names they have now. Unlike oids and column numbers, this survives a dump.
COLUMNS_READ = """
    SELECT array_position(%s::regclass[]::oid[], refobjid),
           array_remove(array_agg(attname::text ORDER BY attnum), NULL)
    FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
    LEFT JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE ev_class = %s::regclass AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class
    GROUP BY refobjid ORDER BY 1"""
# Those of the listed relations that a view's owner may not read, or whose row security applies to it.
HIDDEN_FROM_OWNER = """
    SELECT c.oid::regclass::text, rolname
    FROM pg_class c, pg_class v JOIN pg_roles r ON r.oid = v.relowner
    WHERE c.oid = ANY (%s::regclass[]::oid[]) AND v.oid = %s::regclass
      AND (NOT has_table_privilege(r.oid, c.oid, 'SELECT')
           OR c.relrowsecurity AND NOT (rolsuper OR rolbypassrls)
              AND (c.relforcerowsecurity OR NOT pg_has_role(r.oid, c.relowner, 'USAGE')))"""
OWN_VIEWS = """
    SELECT format('%%I.%%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = %s::name AND relkind = 'v' AND starts_with(obj_description(c.oid, 'pg_class'), %s)"""
# The package's views that read a given view.
OWN_VIEWS_OVER = f"""{OWN_VIEWS} AND EXISTS (
    SELECT FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
    WHERE ev_class = c.oid AND refclassid = 'pg_class'::regclass AND refobjid = %s::regclass
      AND refobjid <> ev_class)"""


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
    """Make it first in a transaction, and use it only within that transaction."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.connection = connection
        self.name = name
        # The processes of a distributed job all get here at once, and each must see what the one
        # before it has made.
        connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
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

    def literal(self, text: str) -> str:
        return sql.Literal(text).as_string(self.connection)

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

    def _make(self, place: Place, statement: str) -> None:
        """A reader or a standby gets here only if the schema is not what the graph needs."""
        try:
            self.run(statement)
        except MAY_NOT_WRITE as error:
            raise type(error)(
                f"{place.quoted} is {'out of date' if place.exists else 'missing'}, and this connection "
                f"may not make it ({error.diag.message_primary}); describe the graph once on the "
                "primary, as the schema's owner"
            ) from None

    def create_table(self, place: Place, definition: str, purpose: str) -> None:
        self._make(place, f"CREATE TABLE {place.quoted} {definition}")
        self.run(f"COMMENT ON TABLE {place.quoted} IS '{MARK}: {purpose}'")

    def view(self, name: str, query: str, reads: Sequence[str], as_owner: bool = False) -> str:
        """Returns the view's quoted name. A view that is already right keeps its resident copies.

        A view reads with its caller's rights, so that it shows nobody more than its tables would.
        `as_owner` is for a view over one such view and over what was fitted.
        """
        place = self.place(name)
        view = place.quoted
        is_right = place.exists and place.comment == self._comment(view, query, reads)
        if not is_right:
            definition = f"VIEW {view} WITH (security_invoker = {not as_owner}) AS {query}"
            try:
                with self.connection.transaction():
                    self._make(place, f"CREATE OR REPLACE {definition}")  # This keeps its grants.
            except psycopg.errors.InvalidTableDefinition:
                # A view of features goes with the view of columns under it, and is made next.
                over = self.connection.execute(OWN_VIEWS_OVER, [self.name, MARK, view])
                dropped = ", ".join([view, *(name for (name,) in over)])
                self.run(f"DROP VIEW {dropped}; CREATE {definition}")
            self.run(f"COMMENT ON VIEW {view} IS '{self._comment(view, query, reads)}'")
        if as_owner:
            self._require_all_rows(view, reads)
        if not is_right or place.may_alter:
            self.connection.execute("SELECT gpugraph.track(%s::regclass)", [view])
        return view

    def _require_all_rows(self, view: str, relations: Sequence[str]) -> None:
        """Codes that are hidden from the view's owner would make every category 0, without an error."""
        for table, owner in self.connection.execute(HIDDEN_FROM_OWNER, [list(relations), view]):
            raise ValueError(
                f"{view} reads with the rights of role {owner!r}, which may not read all of {table}; "
                "drop that view if it exists, and describe the graph once as the owner of that table"
            )

    def _comment(self, view: str, query: str, relations: Sequence[str]) -> str:
        """A view follows a table or column that is renamed, and not the one that then takes the name.

        So the same query could by now mean other columns, and the comment then comes out differently.
        """
        columns = self.connection.execute(COLUMNS_READ, [list(relations), view]).fetchall()
        return f"{MARK}: {digest(json.dumps([query, columns]))}"

    def drop_views(self) -> int:
        views = [view for (view,) in self.connection.execute(OWN_VIEWS, [self.name, MARK])]
        if views:
            self.run(f"DROP VIEW {', '.join(views)}")
        return len(views)
