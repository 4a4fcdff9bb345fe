"""Turns a loader's arguments into calls of gpugraph.mini_batch. docs/batches.md describes those."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import index
from typing import Any

from psycopg.pq.abc import PGresult

from gpugraph.catalog import DATES, NUMBERS
from gpugraph.inputs import Inputs
from gpugraph.schema import EdgeType, Nodes, Schema, UsedFit, edge_name, reverse_type
from gpugraph.session import Parameter, Session
from gpugraph.values import Array, Times

# For each hop, how many edges a node draws, where -1 is all: for every edge type, or for each.
Fanouts = Sequence[int] | Mapping[EdgeType, Sequence[int]]

SQL_TYPES = {bool: "boolean", float: "float8", str: "text"}
DTYPES = ("float32", "float16", "bfloat16")


@dataclass(frozen=True)
class Call:
    """The arguments for one batch."""

    arguments: str
    parameters: list[Parameter]
    fit: UsedFit | None

    def run(self, session: Session, select: str) -> PGresult:
        """`select` ends in the function's name. The fit is checked in the batch's own snapshot."""
        statement = f"{select}({self.arguments})"
        if self.fit is None:
            return session.execute(statement, self.parameters)
        wanted = f"${len(self.parameters) + 1}::text[]"
        rows = session.execute(
            f"{statement} WHERE {wanted} <@ ARRAY(SELECT digest FROM {self.fit.table})",
            [*self.parameters, f"{{{','.join(self.fit.digests)}}}"],
        )
        if rows.ntuples == 0:
            raise ValueError(
                f"the fit in {self.fit.table} has changed since this graph was described, so its model "
                "would misread the features; describe the graph again, for a model of the new fit"
            )
        return rows


@dataclass(frozen=True)
class Sampling:
    """The options that go into the description of the graph."""

    time_attr: str | None = None
    weight_attr: str | None = None
    inclusive: bool = True
    induced: bool = False


def _weight_columns(schema: Schema, name: str | None) -> dict[EdgeType, str]:
    """As in PyG, a type that lacks the column is drawn evenly."""
    if name is None:
        return {}
    columns = {}
    for edge_type, edges in schema.edges.items():
        if (column := edges.relation.find(name)) is None:
            continue
        if column.type not in NUMBERS:
            raise TypeError(
                f"weight_attr is column {column.quoted} of {edges.relation.quoted}, "
                f"which is {column.type} and no number"
            )
        columns[edge_type] = column.name
    if not columns:
        relations = sorted({edges.relation.quoted for edges in schema.edges.values()})
        raise ValueError(f"weight_attr is {name!r}, which is no column of {', '.join(relations)}")
    return columns


def _fanouts_by_type(schema: Schema, fanouts: Fanouts) -> dict[EdgeType, list[int]]:
    given = fanouts if isinstance(fanouts, Mapping) else dict.fromkeys(schema.edges, fanouts)
    for edge_type in given.keys() - schema.edges.keys():
        raise ValueError(f"num_neighbors has {edge_type!r}, which is no edge type of the graph")
    for edge_type in schema.edges.keys() - given.keys():
        raise ValueError(f"num_neighbors lacks the edge type {edge_type}")
    try:
        by_type = {edge_type: [index(count) for count in given[edge_type]] for edge_type in given}
    except TypeError:
        raise TypeError(
            f"num_neighbors must list an integer for each hop, not {fanouts!r}"
        ) from None
    if len({len(counts) for counts in by_type.values()}) > 1:
        raise ValueError("num_neighbors must have the same number of hops for every edge type")
    if (least := min((min(c, default=0) for c in by_type.values()), default=0)) < -1:
        raise ValueError(f"num_neighbors has {least}, but must be -1 for all, or a count")
    return by_type


def _without_defaults(members: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in members.items() if value}


def _ends(edge_type: EdgeType) -> dict[str, object]:
    return {"src": edge_type[0], "dst": edge_type[2]}


def _describe_nodes(nodes: Nodes, is_timed: bool, draws_negatives: bool) -> dict[str, object]:
    """Each member makes the server read a relation, so only those that the batch needs are set."""
    features, times = nodes.features, nodes.times if is_timed else None
    inherits_time = is_timed and nodes.inherits_time
    listing = nodes.listing if draws_negatives or inherits_time else None
    layout = nodes.layout
    return _without_defaults(
        {
            "categories": layout and list(layout.categories),
            "ages": layout and layout.ages,
            "missing": layout and layout.has_numbers,
            "features": features and features.quoted,
            "times": times and times.quoted,
            "keys": listing and listing.quoted,
            "timed_features": bool(
                times and features and features != times and features.find("time")
            ),
            "inherits_time": inherits_time,
        }
    )


def _describe(
    schema: Schema,
    fanouts: Fanouts,
    inputs: Inputs,
    sampling: Sampling,
    is_timed: bool,
    has_negatives: bool,
) -> str:
    listed = inputs.type[::2] if has_negatives else ()
    weights = _weight_columns(schema, sampling.weight_attr)
    nodes = {
        name: _describe_nodes(nodes, is_timed, name in listed)
        for name, nodes in schema.nodes.items()
    }
    # A reverse that has a relation of its own is known by its name.
    stored = [edge_type for edge_type, edges in schema.edges.items() if not edges.is_reversed]
    mirrors = {reverse_type(t): t for t in stored if reverse_type(t) in stored}
    mirrors |= {forward: backward for backward, forward in mirrors.items()}
    edges = {}
    for edge_type, counts in _fanouts_by_type(schema, fanouts).items():
        own = schema.edges[edge_type]
        passes_time = is_timed and own.is_foreign_key and not own.is_static
        edges[edge_name(edge_type)] = _ends(edge_type) | _without_defaults(
            {
                "relation": own.relation.quoted,
                "reverse": own.is_reversed,
                "timed": is_timed and own.relation.find("time") is not None,
                "foreign_key": passes_time,
                "null_is_unknown": passes_time,
                "reverse_of": edge_name(mirrors[edge_type]) if edge_type in mirrors else None,
                "fanouts": counts,
                "weight": weights.get(edge_type),
                "features": own.features,
            }
        )
    graph = {
        "nodes": nodes,
        "edges": edges,
        "inclusive": sampling.inclusive,
        "induced": sampling.induced,
    }
    if not isinstance(inputs.type, str) and inputs.type not in schema.edges:
        graph["links"] = {edge_name(inputs.type): _ends(inputs.type)}
    return json.dumps(graph)


def _check_time(schema: Schema, inputs: Inputs, times: Times | None, what: str) -> None:
    schema.require_no_unused_dates()
    columns = schema.time_columns()
    if not columns:
        raise ValueError(
            f"sampling by time needs a column 'time' in one of {', '.join(schema.relations())}"
        )
    relation, column = columns[0]
    for node_type, nodes in schema.nodes.items():
        if nodes.layout and nodes.layout.ages and column.type not in DATES:
            raise TypeError(
                f"{node_type!r} has a feature of the kind 'time', which is an age in days, "
                f"but the time of {relation.quoted} is an integer"
            )
    if times is not None:
        if not times.is_shared:
            inputs.require_one_each(len(times), what)
        if column.type in DATES:
            times.require_seconds()
        elif times.are_dates:
            raise TypeError(f"{what} has dates, but the time of {relation.quoted} is an integer")
        return
    seeds = schema.nodes[inputs.type] if isinstance(inputs.type, str) else None
    if seeds is None or not (seeds.times or seeds.inherits_time):
        raise ValueError(f"{what} is needed, since {inputs.type!r} has no node times of its own")


class Request:
    """What all batches of a loader have in common."""

    def __init__(
        self,
        schema: Schema,
        fanouts: Fanouts,
        inputs: Inputs,
        times: Any,
        sampling: Sampling,
        **options: bool | float | str,
    ) -> None:
        """`options` go to the SQL function as they are."""
        what = "input_time" if inputs.targets is None else "edge_label_time"
        self.inputs, self._fit, time_attr = inputs, schema.fit, sampling.time_attr
        parsed = None if times is None else Times(times, what)
        self.in_microseconds = parsed is not None and parsed.in_microseconds
        is_timed = times is not None or time_attr is not None
        if time_attr not in (None, "time"):
            raise ValueError(f"time_attr is {time_attr!r}, but the column must be named 'time'")
        if is_timed:
            _check_time(schema, inputs, parsed, what)
        if options.get("strategy", "uniform") not in ("uniform", "last"):
            raise ValueError(
                f"temporal_strategy is {options['strategy']!r}, not 'uniform' or 'last'"
            )
        if options.get("strategy") == "last" and not is_timed:
            raise ValueError(f"temporal_strategy 'last' needs {what}")
        if options.get("dtype", "float32") not in DTYPES:
            raise ValueError(f"dtype is {options['dtype']}, not one of {', '.join(DTYPES)}")

        graph = _describe(
            schema, fanouts, inputs, sampling, is_timed, bool(options.get("negatives"))
        )
        options["input_type"] = (
            inputs.type if isinstance(inputs.type, str) else edge_name(inputs.type)
        )
        options["time_unit"] = "microsecond" if self.in_microseconds else "second"
        self._constants: list[Parameter] = [graph]
        self._constants += map(str, options.values())
        lists = {
            "nodes": inputs.nodes,
            "targets": inputs.targets,
            "times": None if parsed is None else parsed.for_inputs(len(inputs.nodes)),
        }
        self._lists = {name: keys for name, keys in lists.items() if keys is not None}

        types = {"graph": "jsonb"}
        types |= {name: SQL_TYPES[type(value)] for name, value in options.items()}
        types |= {name: f"{keys.type}[]" for name, keys in self._lists.items()}
        types |= {"random_seed": "bigint"}
        self._arguments = ", ".join(
            f"{name} => ${number}::{types[name]}" for number, name in enumerate(types, 1)
        )

    def call(self, positions: Array, random_seed: int) -> Call:
        """For the inputs at these positions."""
        lists = [keys.pack(positions) for keys in self._lists.values()]
        return Call(self._arguments, [*self._constants, *lists, str(random_seed)], self._fit)
