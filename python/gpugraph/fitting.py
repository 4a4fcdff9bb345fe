"""Fits the statistics and the codes of columns, once, and keeps them in the graph's schema.

The table gpugraph_fits has a row for each fitted column, and each category has a table of its codes.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import psycopg

from gpugraph.catalog import DATES, INTEGERS, Column, Relation
from gpugraph.values import Times
from gpugraph.views import GraphSchema, Place

FITS = """(node_type text, column_name text, kind text, fit_until text,
           mean float8, spread float8, categories bigint, PRIMARY KEY (node_type, column_name, kind))"""
TYPE_OF = """
    SELECT format_type(atttypid, atttypmod) ||
           coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation, '')
    FROM pg_attribute WHERE attrelid = %s::regclass AND attname = %s"""
REFIT = "pass refit=True, and train again"


@dataclass(frozen=True)
class Fit:
    """A row of gpugraph_fits."""

    until: str | None
    mean: float | None = None
    spread: float | None = None
    categories: int | None = None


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


def category_value(column: Column) -> str:
    """The operators of citext are an extension's, and would keep a view from staying resident."""
    return f"lower(t.{column.quoted}::text)" if column.type == "citext" else f"t.{column.quoted}"


class Fits:
    def __init__(self, schema: GraphSchema, until: str | None, refit: bool) -> None:
        self._schema, self._until, self._refit = schema, until, refit

    @cached_property
    def _table(self) -> str:
        place = self._schema.place("gpugraph_fits")
        if not place.exists:
            self._schema.create_table(place, FITS, "what was fitted for each column")
        return place.quoted

    @cached_property
    def _stored(self) -> dict[tuple[str, str, str], Fit]:
        if self._refit:
            self._schema.run(f"DELETE FROM {self._table}")
        rows = self._schema.run(f"TABLE {self._table}")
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

    def _store(self, key: tuple[str, str, str], fit: Fit) -> None:
        table = self._table.replace("%", "%%")
        self._schema.connection.execute(
            f"""INSERT INTO {table} VALUES (%s, %s, %s, %s, %s, %s, %s)
                ON CONFLICT (node_type, column_name, kind) DO UPDATE SET categories = excluded.categories""".encode(),
            [*key, fit.until, fit.mean, fit.spread, fit.categories],
        )
        self._stored[key] = fit

    def statistics(self, source: Source, column: Column, number: str) -> Fit:
        """The mean and the spread of the finite values of `number`, which is the column as float8."""
        key = source.node_type, column.name, "standardize"
        if key not in self._stored:
            ((mean, spread),) = self._schema.run(
                f"""SELECT avg({number}), CASE WHEN min({number}) < max({number}) THEN stddev_pop({number}) END
                    FROM {self._rows(source)} WHERE abs({number}) < 'Infinity'"""
            )
            self._store(key, Fit(self._until, mean or 0.0, spread or 1.0))
        return self._stored[key]

    def codes(self, source: Source, column: Column) -> tuple[str, int]:
        """The table of (value, code), and how many codes there are with the 0 that it lacks."""
        key = source.node_type, column.name, "category"
        place = self._schema.place(f"{source.node_type}__{column.name}__codes")
        is_fitted = key in self._stored
        if is_fitted and not place.exists:
            raise ValueError(f"the codes in {place.quoted} are gone; {REFIT}")
        if not place.exists:
            definition = f"(value {self._value_type(source, column)}, code int NOT NULL)"
            self._schema.create_table(place, definition, "the codes of a category")
        elif not is_fitted:
            self._schema.run(f"DELETE FROM {place.quoted}")
        if place.exists:
            self._follow_type(place, source, column)
        if not is_fitted:
            self._store(key, Fit(self._until, categories=1 + self._number(place, source, column)))
            self._index(place)
        return place.quoted, self._stored[key].categories or 1

    def _type_of(self, relation: str, column_name: str) -> str:
        ((sql_type,),) = self._schema.connection.execute(TYPE_OF, [relation, column_name])
        return str(sql_type)

    def _value_type(self, source: Source, column: Column) -> str:
        if column.type == "citext":
            return 'text COLLATE "default"'
        return self._type_of(source.relation.quoted, column.name)

    def _follow_type(self, place: Place, source: Source, column: Column) -> None:
        """If the column's type has changed since the fit, its values keep their codes."""
        sql_type = self._value_type(source, column)
        if self._type_of(place.quoted, "value") == sql_type:
            return
        bare_type = sql_type.rpartition(" COLLATE ")[0] or sql_type
        try:
            self._schema.run(
                f"ALTER TABLE {place.quoted} ALTER value TYPE {sql_type} USING value::text::{bare_type}"
            )
        except (psycopg.DataError, psycopg.IntegrityError) as error:
            raise ValueError(
                f"the codes in {place.quoted} do not fit the new type of column {column.quoted} "
                f"({error.diag.message_primary}); {REFIT}"
            ) from None

    def _number(self, place: Place, source: Source, column: Column) -> int:
        """Codes ascend from 1 with the values, or for a type without an order with their texts."""
        values = f"SELECT DISTINCT {category_value(column)} AS value FROM {self._rows(source)}"
        for order in "value", 'value::text COLLATE "C"':
            with suppress(psycopg.errors.UndefinedFunction), self._schema.connection.transaction():
                return self._schema.run(
                    f"""INSERT INTO {place.quoted} SELECT value, row_number() OVER (ORDER BY {order})
                        FROM ({values}) seen WHERE value IS DISTINCT FROM NULL"""
                ).rowcount
        raise TypeError(
            f"column {column.quoted} of {source.relation.quoted} is {column.type}, which has no "
            "equality, so it cannot be a category"
        )

    def _index(self, place: Place) -> None:
        """A merge looks each written row's value up. A long value fits only a hash index."""
        errors = psycopg.errors.UndefinedObject, psycopg.errors.ProgramLimitExceeded
        for index in () if place.exists else ("UNIQUE INDEX ON {}", "INDEX ON {} USING hash"):
            with suppress(*errors), self._schema.connection.transaction():
                self._schema.run(f"CREATE {index.format(place.quoted)} (value)")
                break
        self._schema.run(f"ANALYZE {place.quoted}")
