"""Fits the statistics and the codes of columns, once, and keeps them in the graph's schema.

The table gpugraph_fits has a row for each fitted column, and each category has a table of its codes.
Nothing that was fitted may go into a view's definition or name, since every role can read those.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import psycopg

from gpugraph.catalog import DATES, INTEGERS, Column, Relation, has_row_security
from gpugraph.schema import UsedFit
from gpugraph.values import Times
from gpugraph.views import GraphSchema, Place, digest

FITS = """(node_type text, column_name text, kind text, relation text, fit_until text,
           mean float8, spread float8, categories bigint, digest text,
           PRIMARY KEY (node_type, column_name, kind))"""
# A column's type under any domains, and its collation.
TYPE_OF = """
    WITH RECURSIVE typed (type, modifier, own_collation) AS (
        SELECT atttypid, atttypmod, attcollation FROM pg_attribute
        WHERE attrelid = %s::regclass AND attname = %s
        UNION ALL
        SELECT typbasetype, typtypmod, own_collation FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd')
    SELECT format_type(type, modifier), coalesce(' COLLATE ' || nullif(own_collation, 0)::regcollation, ''),
           (SELECT count(*) > 1 FROM typed)
    FROM typed JOIN pg_type t ON t.oid = type WHERE typtype <> 'd'"""
REFIT = "pass refit=True, and train again"


@dataclass(frozen=True)
class Fit:
    """A row of gpugraph_fits."""

    relation: str
    until: str | None
    mean: float | None
    spread: float | None
    categories: int | None
    digest: str  # stays the same through a refit that has the same outcome


@dataclass(frozen=True)
class Source:
    """A relation whose columns become a node type's features. Its row is `t` in every expression."""

    node_type: str
    relation: Relation
    # The FROM item, with the name t, of the rows up to a moment that `moment_text` has spelled.
    rows_until: Callable[[str], str]


def moment_text(fit_until: Any, time_columns: list[Column]) -> str | None:
    """One spelling for each moment, which SQL reads as any of the graph's time types."""
    if fit_until is None:
        return None
    if not time_columns:
        raise ValueError("fit_until needs a time for the rows of some node type")
    times = Times(fit_until, "fit_until")
    if not times.is_shared:
        raise TypeError(f"fit_until must be one time, not {fit_until!r}")
    if all(column.type in DATES for column in time_columns):
        return times.first_moment().isoformat(" ")
    if times.are_dates or any(column.type not in INTEGERS for column in time_columns):
        raise TypeError(
            f"fit_until is {fit_until!r}, which cannot be compared with times of the types "
            f"{', '.join(sorted({column.type for column in time_columns}))}"
        )
    return str(times.for_inputs(1)[0])


def is_until(column: Column, row: str, moment: str) -> str:
    """A time without a zone counts as UTC, which is the zone that the moment is spelled in."""
    sql_type = {"date": "timestamp"}.get(
        column.type, column.type if column.type in DATES else "int8"
    )
    return f"{row}.{column.quoted} <= '{moment}'::{sql_type}"


@dataclass(frozen=True)
class ValueType:
    name: str
    collation: str  # a COLLATE clause, or empty
    is_under_domain: bool


@dataclass(frozen=True)
class Codes:
    """A category's table of (value, code)."""

    table: str
    count: int  # includes the code 0, which has no row
    own_value: str  # the column, as an expression of the table's type
    is_citext: bool

    def join(self, name: str) -> str:
        sides = f"{name}.value", self.own_value
        return f" LEFT JOIN {self.table} {name} ON {' = '.join(map(self.compared, sides))}"

    def compared(self, value: str) -> str:
        """The operators of citext are an extension's, and would keep a view from staying resident."""
        return f"lower({value}::text)" if self.is_citext else value


class Fits:
    def __init__(self, schema: GraphSchema, until: str | None, refit: bool) -> None:
        self._schema, self._until, self._refit = schema, until, refit
        self._digests: list[str] = []

    def used(self) -> UsedFit | None:
        """The fit of the columns that have been asked for so far."""
        return UsedFit(self.table, self._digests) if self._digests else None

    @cached_property
    def table(self) -> str:
        place = self._schema.place("gpugraph_fits")
        if not place.exists:
            self._schema.create_table(place, FITS, "what was fitted for each column")
        return place.quoted

    @cached_property
    def _stored(self) -> dict[tuple[str, str, str], Fit]:
        if self._refit:
            self._schema.run(f"DELETE FROM {self.table}")
        rows = self._schema.exact_rows(f"TABLE {self.table}")
        stored = {tuple(row[:3]): Fit(*row[3:]) for row in rows}
        for fit in stored.values():
            if self._until not in (None, fit.until):
                rows_then = f"the rows up to {fit.until}" if fit.until else "all rows"
                raise ValueError(
                    f"fit_until is {self._until}, but the columns of schema {self._schema.name!r} "
                    f"were fitted on {rows_then}; {REFIT}"
                )
            self._until = fit.until  # So a column that is added later sees no more than the others.
        return stored

    def _rows(self, source: Source) -> str:
        rows = source.rows_until(self._until) if self._until else f"{source.relation.quoted} t"
        if self._schema.run(f"SELECT FROM {rows} LIMIT 1").fetchone() is None:
            until = f" up to {self._until}" if self._until else ""
            raise ValueError(f"{source.relation.quoted} has no rows{until} to fit its columns on")
        return rows

    def _find(self, source: Source, column: Column, kind: str) -> Fit | None:
        for (node_type, *_), fit in self._stored.items():
            if node_type == source.node_type and fit.relation != source.relation.quoted:
                raise ValueError(
                    f"schema {self._schema.name!r} has a fit for {fit.relation}, and not for "
                    f"{source.relation.quoted}; give each graph a schema of its own, or if the relation "
                    f"was renamed, update the column relation of {self.table}"
                )
        return self._stored.get((source.node_type, column.name, kind))

    def _store(
        self,
        source: Source,
        column: Column,
        kind: str,
        outcome: str,
        mean: float | None = None,
        spread: float | None = None,
        categories: int | None = None,
    ) -> Fit:
        key, table = (source.node_type, column.name, kind), self.table.replace("%", "%%")
        fit = self._stored[key] = Fit(
            source.relation.quoted, self._until, mean, spread, categories, digest(f"{key}{outcome}")
        )
        statement = f"INSERT INTO {table} VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)"
        self._schema.connection.execute(statement.encode(), [*key, *astuple(fit)])
        return fit

    def _fit_statistics(self, source: Source, column: Column, number: str) -> Fit:
        ((mean, spread),) = self._schema.exact_rows(
            f"""SELECT avg({number}), CASE WHEN min({number}) < max({number}) THEN stddev_pop({number}) END
                FROM {self._rows(source)} WHERE abs({number}) < 'Infinity'"""
        )
        mean, spread = mean or 0.0, spread or 1.0
        # Parallel workers add in no fixed order, so the last digits vary from one fit to the next.
        outcome = f"{round(mean / spread, 5) + 0.0} {spread:.6g}"
        return self._store(source, column, "standardize", outcome, mean, spread)

    def standardized(self, source: Source, column: Column, number: str) -> str:
        """An expression that scales `number`, which is the column as float8, as its finite values were fitted."""
        fit = self._find(source, column, "standardize")
        self._digests.append((fit or self._fit_statistics(source, column, number)).digest)
        key = ", ".join(map(self._schema.literal, (source.node_type, column.name, "standardize")))
        row = f"FROM {self.table} WHERE (node_type, column_name, kind) = ({key})"
        return f"({number} - (SELECT mean {row})) / (SELECT spread {row})"

    def codes(self, source: Source, column: Column) -> Codes:
        fit = self._find(source, column, "category")
        place = self._schema.place(f"{source.node_type}__{column.name}__codes")
        own = self._type_of(source.relation.quoted, column.name)
        # A domain over an enum has no equality of its own.
        value = f"t.{column.quoted}" + (f"::{own.name}" if own.is_under_domain else "")
        codes = Codes(place.quoted, (fit and fit.categories) or 1, value, column.type == "citext")
        if fit and not place.exists:
            raise ValueError(f"the codes in {place.quoted} are gone; {REFIT}")
        if not place.exists:
            definition = f"(value {own.name}{own.collation}, code int NOT NULL)"
            self._schema.create_table(place, definition, "the codes of a category")
        elif not fit:
            self._schema.run(f"DELETE FROM {place.quoted}")
        if place.exists:
            self._follow_type(place, own, column)
        if not fit:
            codes = replace(codes, count=1 + self._number(codes, source, column))
            ((outcome,),) = self._schema.run(
                f'SELECT sum(hashtextextended(value::text COLLATE "C", code)) FROM {place.quoted}'
            )
            fit = self._store(source, column, "category", str(outcome), categories=codes.count)
            self._index(place, codes)
        self._digests.append(fit.digest)
        if place.may_alter or not place.exists:
            self._follow_row_security(source, place)
        return codes

    def _follow_row_security(self, source: Source, place: Place) -> None:
        """The codes have values of every row, so a grant on all of the schema must not show them."""
        connection = self._schema.connection
        if has_row_security(connection, source.relation.quoted) and not has_row_security(
            connection, place.quoted
        ):
            self._schema.run(f"ALTER TABLE {place.quoted} ENABLE ROW LEVEL SECURITY")

    def _type_of(self, relation: str, column_name: str) -> ValueType:
        (row,) = self._schema.connection.execute(TYPE_OF, [relation, column_name])
        return ValueType(*row)

    def _follow_type(self, place: Place, wanted: ValueType, column: Column) -> None:
        """If the column's type has changed since the fit, its values keep their codes."""
        if self._type_of(place.quoted, "value") == replace(wanted, is_under_domain=False):
            return
        change = f"ALTER TABLE {place.quoted} ALTER value TYPE {wanted.name}{wanted.collation}"
        try:
            # The table has most likely had the direct cast, which may round otherwise than text does.
            try:
                with self._schema.connection.transaction():
                    self._schema.run(f"{change} USING value::{wanted.name}")
            except psycopg.errors.CannotCoerce:
                self._schema.run(f"{change} USING value::text::{wanted.name}")
        except (psycopg.DataError, psycopg.IntegrityError) as error:
            raise ValueError(
                f"the codes in {place.quoted} do not fit the new type of column {column.quoted} "
                f"({error.diag.message_primary}); {REFIT}"
            ) from None

    def _number(self, codes: Codes, source: Source, column: Column) -> int:
        """Codes ascend from 1 with the values, or for a type without an order with their texts."""
        values = f"SELECT DISTINCT {codes.own_value} AS value FROM {self._rows(source)}"
        for order in "value", 'value::text COLLATE "C"':
            with suppress(psycopg.errors.UndefinedFunction), self._schema.connection.transaction():
                return self._schema.run(
                    f"""INSERT INTO {codes.table} SELECT value, row_number() OVER (ORDER BY {order})
                        FROM ({values}) seen WHERE value IS DISTINCT FROM NULL"""
                ).rowcount
        raise TypeError(
            f"column {column.quoted} of {source.relation.quoted} is {column.type}, which has no "
            "equality, so it cannot be a category"
        )

    def _index(self, place: Place, codes: Codes) -> None:
        """A merge looks each written row's value up. A long value fits only a hash index."""
        errors = psycopg.errors.UndefinedObject, psycopg.errors.ProgramLimitExceeded
        for index in () if place.exists else ("UNIQUE INDEX ON {}", "INDEX ON {} USING hash"):
            with suppress(*errors), self._schema.connection.transaction():
                self._schema.run(f"CREATE {index.format(place.quoted)} (value)")
                break
        if codes.is_citext and not place.exists:
            self._schema.run(
                f"CREATE INDEX ON {place.quoted} USING hash ({codes.compared('value')})"
            )
        self._schema.run(f"ANALYZE {place.quoted}")
