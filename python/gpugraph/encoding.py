"""Turns columns of several kinds into the one array `features` of a view.

mini_batch takes that array apart again: see "categories" and "ages" in docs/batches.md. The
expressions use only immutable functions, because others keep a view from staying resident.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gpugraph.catalog import DATES, Column, Relation, array_width, find_relation, known_width
from gpugraph.fitting import Fits, Source, is_until, moment_text
from gpugraph.schema import Layout, UsedFit, unused_dates_error
from gpugraph.views import GraphSchema, digest

# A list of columns that are numbers, or each column with its kind.
Columns = Sequence[str] | Mapping[str, str]

KINDS = ("number", "standardize", "category", "time")
# Up to here, every whole number is exact in a real.
MOST_CODES_IN_REAL = 2**24


@dataclass(frozen=True)
class Encoded:
    """A view of a relation's columns as features."""

    view: str
    relation: Relation
    layout: Layout


def _kinds(relation: Relation, columns: Columns) -> list[tuple[Column, str]]:
    names = [columns] if isinstance(columns, str) else columns
    kinds: list[tuple[Column, str]] = []
    for name in names:
        column = relation.require(name)
        kind = names[name] if isinstance(names, Mapping) else "number"
        what = f"column {column.quoted} of {relation.quoted}"
        if kind == "category" and (column, kind) in kinds:
            raise ValueError(f"{what} is named twice as a category")
        if kind not in KINDS:
            raise ValueError(f"{what} has the kind {kind!r}, not one of {', '.join(KINDS)}")
        if kind == "number" and not (column.is_scalar or column.is_array):
            other = "time" if column.type in DATES else "category"
            raise TypeError(
                f"{what} is {column.type}, but a feature must be a number, a boolean, an array of "
                f"numbers or a vector; or give it a kind, as in {{{name!r}: {other!r}}}"
            )
        if kind == "standardize" and not column.is_scalar:
            raise TypeError(f"{what} is {column.type}, but 'standardize' takes single numbers")
        if kind == "time" and column.type not in DATES:
            raise TypeError(f"{what} is {column.type}, but 'time' takes dates and timestamps")
        kinds.append((column, kind))
    return kinds


def _number(column: Column, element: str) -> str:
    value = f"t.{column.quoted}"
    if column.type in ("float8", "numeric") and element == "real":
        # The cast raises an error for a number that is too close to 0.
        return f"CASE WHEN abs({value}) < 1e-44 THEN 0 ELSE {value}::real END"
    return f"{value}{'::int' if column.type == 'bool' else ''}::{element}"


def _unix_seconds(column: Column) -> str:
    """A difference of times depends on no time zone, so all connections share one resident copy."""
    sql_type = "timestamptz" if column.type == "timestamptz" else "timestamp"
    since_1970 = f"t.{column.quoted}::{sql_type} - 'epoch'::{sql_type}"
    return f"CASE WHEN isfinite(t.{column.quoted}) THEN date_part('epoch', {since_1970}) END"


def _standardized(fits: Fits, source: Source, column: Column, element: str) -> str:
    number = _number(column, "float8")
    scaled = fits.standardized(source, column, number)
    # Adding and taking away 1 turns what is too close to 0 for a real into 0.
    return f"CASE WHEN abs({number}) < 'Infinity' THEN ({scaled} + 1 - 1)::{element} END"


def _features(
    schema: GraphSchema, fits: Fits, source: Source, kinds: list[tuple[Column, str]]
) -> tuple[str, Layout, dict[str, str]]:
    """An expression of the row t, and each fitted table that it reads, with the join to it if any.

    A NULL stays NULL, so that the server can tell of it.
    """
    codes = {column: fits.codes(source, column) for column, kind in kinds if kind == "category"}
    is_wide = any(
        kind == "time" or (kind == "number" and column.type in ("_float8", "_numeric"))
        for column, kind in kinds
    )
    is_wide |= any(each.count > MOST_CODES_IN_REAL for each in codes.values())
    element = "float8" if is_wide else "real"
    if len(kinds) == 1 and kinds[0][1] == "number" and (lone := kinds[0][0]).is_array:
        layout = Layout({}, [], known_width(schema.connection, source.relation, lone))
        return f"t.{lone.as_array()}::{element}[]", layout, {}

    layout, joins, position = Layout({}, [], numbers=0), {}, 0
    parts: list[list[str] | str] = []  # runs of single elements, and arrays
    for column, kind in kinds:
        if kind == "number" and column.is_array:
            width = array_width(schema.connection, source.relation, column)
            nulls = f"array_fill(NULL::{element}, ARRAY[{width}])"
            parts.append(f"coalesce(t.{column.as_array()}::{element}[], {nulls})")
            position += width
            continue
        if kind == "category":
            joins[codes[column].table] = codes[column].join(f"codes{position}")
            layout.categories[position] = codes[column].count
            value = f"codes{position}.code::{element}"
        elif kind == "standardize":
            joins[fits.table] = ""
            value = _standardized(fits, source, column, element)
        elif kind == "time":
            layout.ages.append(position)
            value = _unix_seconds(column)
        else:
            value = _number(column, element)
        if parts and isinstance(parts[-1], list):
            parts[-1].append(value)
        else:
            parts.append([value])
        position += 1
    layout.numbers = position - len(layout.categories)
    arrays = (part if isinstance(part, str) else f"ARRAY[{', '.join(part)}]" for part in parts)
    return " || ".join(arrays), layout, joins


def encode(
    schema: GraphSchema, fits: Fits, source: Source, columns: Columns, items: Mapping[str, str]
) -> Encoded:
    """Creates and tracks a view that selects the features, and the expressions in `items` by name.

    Each choice of columns has a view of its own. A Graph knows its features by their positions, so
    one that is in use would misread a view that had been given other columns.
    """
    kinds, relation = _kinds(source.relation, columns), source.relation.quoted
    features, layout, joins = _features(schema, fits, source, kinds)
    choice = (
        relation,
        [(column.name, kind) for column, kind in kinds],
        [*layout.categories, *layout.ages],
    )
    suffix = digest(json.dumps(choice))[:8]
    if joins:
        # The codes have values of rows that a caller may not see. So the view reads them with its
        # owner's rights, and the relation through a second view, which keeps the caller's.
        passed = [f"{value} AS gpugraph_{name}" for name, value in items.items()]
        passed += (f"t.{column.quoted}" for column in dict(kinds))
        query = f"SELECT {', '.join(passed)} FROM {relation} t"
        relation = schema.view(f"{source.node_type}__columns_{suffix}", query, [relation])
        items = {name: f"t.gpugraph_{name}" for name in items}
    selected = ", ".join(f"{value} AS {name}" for name, value in items.items())
    view = schema.view(
        f"{source.node_type}__features_{suffix}",
        f"SELECT {selected}, {features} AS features FROM {relation} t{''.join(joins.values())}",
        [relation, *joins],
        as_owner=bool(joins),
    )
    return Encoded(view, source.relation, layout)


def _rows_until(
    node_type: str, relation: Relation, listing: Relation | None, is_static: bool, moment: str
) -> str:
    """A row counts from its own time, and from its node's if the type's list of nodes has times."""
    conditions = [is_until(time, "t", moment)] if (time := relation.find("time")) else []
    if listing and (time := listing.find("time")):
        keys = f"SELECT {listing.require('key', 'node', 'id').as_key()} FROM {listing.quoted} n"
        own_key = relation.require("node", "id").as_key()
        conditions.append(f"{own_key} IN ({keys} WHERE {is_until(time, 'n', moment)})")
    if not conditions and not is_static and relation.dates():
        advice = "pass a view that names the right one time"
        raise unused_dates_error(relation, "the fit", advice, node_type)
    return f"(SELECT * FROM {relation.quoted} t WHERE {' AND '.join(conditions) or 'true'}) t"


def encode_relations(
    schema: GraphSchema,
    features: Mapping[str, tuple[str, Columns]],
    nodes: Mapping[str, str],
    edges: Collection[str],
    static: Collection[object],
    fit_until: Any,
    refit: bool,
) -> tuple[dict[str, Encoded], UsedFit | None]:
    """Creates and tracks a view for each node type whose features are a relation's columns."""
    find = partial(find_relation, schema.connection)
    names = [*(name for name, _ in features.values()), *nodes.values(), *edges]
    times = [time for name in names if (time := find(name).find("time"))]
    schema.create()
    fits, found = Fits(schema, moment_text(fit_until, times), refit), {}
    for node_type, (name, columns) in features.items():
        if not columns:
            raise ValueError(f"features lists no column of {name!r}")
        relation, listing = find(name), find(nodes[node_type]) if node_type in nodes else None
        is_static = node_type in static or name in static
        rows_until = partial(_rows_until, node_type, relation, listing, is_static)
        items = {"id": f"t.{relation.require('node', 'id').quoted}"}
        items |= {"time": f"t.{time.quoted}"} if (time := relation.find("time")) else {}
        found[node_type] = encode(
            schema, fits, Source(node_type, relation, rows_until), columns, items
        )
    return found, fits.used()
