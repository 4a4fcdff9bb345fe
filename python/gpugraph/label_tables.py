"""Reads a loader's inputs, with their times and labels, from a relation."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from gpugraph.catalog import DATES, INTEGERS, NUMBERS, Column, Relation, find_relation, tables_under
from gpugraph.inputs import is_edge_type
from gpugraph.schema import EdgeType, Schema
from gpugraph.session import Session
from gpugraph.values import Array, as_array

FRACTIONS = NUMBERS - INTEGERS


@dataclass(frozen=True)
class Listed:
    """The inputs as a caller could have listed them."""

    keys: Any  # as input_nodes or edge_label_index
    times: Any
    labels: Any


def _type_and_name(schema: Schema, given: Any, are_links: bool) -> tuple[Any, str]:
    """The type may be left out where the graph has only one."""
    stored = [name for name, edges in schema.edges.items() if not edges.is_reversed]
    types: list[Any] = stored if are_links else list(schema.nodes)
    if isinstance(given, str) and len(types) == 1:
        return types[0], given
    if isinstance(given, tuple | list) and len(given) == 2:
        input_type, name = given
        if are_links and is_edge_type(input_type):
            if schema.nodes.keys() >= set(input_type[::2]):
                return tuple(input_type), name
        elif not are_links and isinstance(input_type, str) and input_type in schema.nodes:
            return input_type, name
    form = "((source, name, target), relation)" if are_links else "(node type, relation)"
    raise ValueError(
        f"inputs must be {form}, among the node types {list(schema.nodes)}, not {given!r}"
    )


def _ends(schema: Schema, link: EdgeType, relation: Relation) -> tuple[Column, Column]:
    """The graph's own relation is read as its type reads it, so backwards for a reverse."""
    for edge_type, edges in schema.edges.items():
        if edges.relation.oid != relation.oid:
            continue
        if edge_type == link:
            return edges.ends
        if link not in schema.edges:
            # Under a misspelt type, the labels would stay in their own neighbourhoods.
            raise ValueError(
                f"inputs names the type {link}, but {relation.quoted} has the graph's edges of type {edge_type}"
            )
    return relation.ends()


def require_other_tables(session: Session, schema: Schema, given: Any) -> None:
    """For links of a type that the graph lacks. Only a time can hide the rows that lie behind them."""
    link, name = _type_and_name(schema, given, are_links=True)
    graphs = [edges.relation.quoted for edges in schema.edges.values()]
    if shared := session.find(tables_under, name) & session.find(tables_under, *graphs):
        raise ValueError(
            f"the links in {name} come from {min(shared)}, as the graph's edges do, so "
            f"each would see the row behind it; give the links a time, or give the graph the type {link}, "
            "or if no such row is in the graph, pass exclude_labels=False"
        )


def _item(relation: Relation, column: Column, role: str) -> str:
    if role == "key" and column.type in FRACTIONS:
        return column.quoted  # A cast would round a key that is not whole.
    if role == "key" and column.key_type:
        return column.as_key()
    if role == "time" and column.type in DATES:
        return f"(extract(epoch FROM {column.quoted}) * 1000000)::bigint"
    if role != "key" and column.type in INTEGERS:
        return f"{column.quoted}::bigint"
    if role == "label" and column.is_scalar:
        return column.quoted + ("::boolean" if column.type == "bool" else "::float8")
    if role == "label" and (column.is_array or column.type == "_bool"):
        element = column.type[1:]
        return column.quoted + ("" if element in INTEGERS or element == "bool" else "::real[]")
    wanted = {
        "key": "an integer, uuid or text",
        "time": "an integer, a date or a timestamp",
        "label": "a number, a boolean or an array of those; number the classes in a view",
    }
    raise TypeError(
        f"column {column.quoted} of {relation.quoted} is {column.type}, but must be {wanted[role]}"
    )


def _key_list(column: Column, values: list[Any]) -> Any:
    if column.type in FRACTIONS:
        return [Decimal(value) for value in values]
    return np.array(values, np.int64) if column.type in INTEGERS else values


def _label_array(values: list[Any], what: str) -> Array:
    try:
        labels = np.array(values)
    except ValueError:
        raise ValueError(f"the arrays in {what} differ in length") from None
    if labels.dtype == object:
        raise ValueError(f"{what} has an array with a NULL element, or arrays of several lengths")
    return labels.astype(np.float32) if labels.dtype.kind == "f" else labels


def read_inputs(
    session: Session, schema: Schema, given: Any, listed: Listed, are_links: bool, is_timed: bool
) -> Listed:
    """The rows ascend by time, keys and label, so that all ranks have them in one order.

    `listed` has the loader's other arguments. Of those, only one time for all may stand beside a
    relation that has none. `is_timed` says whether the loader has some other source of times.
    """
    input_type, name = _type_and_name(schema, given, are_links)
    relation = session.find(find_relation, name)
    keys = _ends(schema, input_type, relation) if are_links else (relation.require("node"),)
    time, label = relation.find("time"), relation.find("label")
    has_own_times = listed.times is not None and (time or as_array(listed.times).ndim > 0)
    if listed.keys is not None or listed.labels is not None or has_own_times:
        raise TypeError(
            f"with inputs, the keys, times and labels are the columns of {relation.quoted}"
        )
    if not (time or is_timed) and relation.dates() and schema.time_columns():
        raise ValueError(
            f"{relation.quoted} has no time, so the whole future would reach its inputs, but it has "
            f"the date or timestamp columns {relation.dates()}; pass a view that names the right one "
            "time, or that leaves them out"
        )

    roles = [(time, "time"), *((key, "key") for key in keys), (label, "label")]
    columns = [(column, role) for column, role in roles if column]
    items = ", ".join(_item(relation, column, role) for column, role in columns)
    order = ", ".join(str(number) for number in range(1, len(columns) + 1))
    values = session.columns(f"SELECT {items} FROM {relation.quoted} ORDER BY {order}")
    for (column, _), own in zip(columns, values):
        if None in own:
            raise ValueError(
                f"column {column.quoted} of {relation.quoted} has a NULL; "
                f"pass a view that has WHERE {column.quoted} IS NOT NULL"
            )

    times, labels = listed.times, None
    if time:
        times = np.array(values.pop(0), np.int64)
        times = times.view("datetime64[us]") if time.type in DATES else times
    if label:
        labels = _label_array(values.pop(), f"column {label.quoted} of {relation.quoted}")
    lists = [_key_list(key, own) for key, own in zip(keys, values)]
    return Listed((input_type, lists if are_links else lists[0]), times, labels)
