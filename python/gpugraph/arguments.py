"""Checks the arguments of a loader or of one batch, and makes them a dataset."""

from __future__ import annotations

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch_geometric.sampler import NegativeSampling

from gpugraph.dataset import Examples
from gpugraph.inputs import Inputs, edge_inputs, node_inputs
from gpugraph.label_tables import Listed, read_inputs, require_other_tables
from gpugraph.options import Options
from gpugraph.request import Fanouts, Request, Sampling
from gpugraph.schema import Schema
from gpugraph.session import Session
from gpugraph.values import as_array


def _label_tensor(given: Any, what: str) -> torch.Tensor:
    if isinstance(given, torch.Tensor):
        return given.detach().cpu()
    array = as_array(given)
    if array.dtype.kind in "biuf":
        return torch.tensor(array.copy())

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic | torch.Tensor):
            value = value.tolist()
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if not isinstance(value, Real | Decimal):
            raise TypeError(f"{what} must be numbers or booleans, but has {value!r}")
        return float(value) if isinstance(value, Decimal) else value

    try:
        return torch.tensor(plain(array))
    except ValueError:
        raise ValueError(f"the rows of {what} differ in length") from None


def _labels(given: Any, inputs: Inputs, what: str) -> torch.Tensor | None:
    if given is None:
        return None
    labels = _label_tensor(given, what)
    if labels.dim() == 0:
        raise ValueError(
            f"{what} must have an element for each input, but is the one value {given}"
        )
    inputs.require_one_each(len(labels), what)
    return labels


def _request(
    schema: Schema,
    num_neighbors: Fanouts,
    inputs: Inputs,
    times: Any,
    options: Options,
    **link_options: bool | float,
) -> Request:
    # The rows behind a link of another type, such as the order behind a purchase, are at its time.
    hides_moment = bool(link_options.get("exclude_labels")) and inputs.type not in schema.edges
    inclusive = not hides_moment if options.inclusive is None else bool(options.inclusive)
    return Request(
        schema,
        num_neighbors,
        inputs,
        times,
        Sampling(options.time_attr, options.weight_attr, inclusive, options.subgraph == "induced"),
        strategy=options.temporal_strategy,
        replace=bool(options.replace),
        disjoint=bool(options.disjoint),
        dtype=options.dtype_name,
        with_keys=bool(options.with_keys),
        **link_options,
    )


def _from_relation(
    session: Session,
    schema: Schema,
    relation: Any,
    listed: Listed,
    options: Options,
    are_links: bool,
) -> Listed:
    if relation is None:
        return listed
    is_timed = listed.times is not None or options.time_attr is not None
    return read_inputs(session, schema, relation, listed, are_links, is_timed)


def node_examples(
    session: Session,
    schema: Schema,
    num_neighbors: Fanouts,
    listed: Listed,
    relation: Any,
    options: Options,
) -> Examples:
    listed = _from_relation(session, schema, relation, listed, options, are_links=False)
    inputs = node_inputs(session, schema, listed.keys)
    labels = _labels(listed.labels, inputs, "input_label")
    request = _request(schema, num_neighbors, inputs, listed.times, options)
    return Examples(schema, request, options, labels)


def link_examples(
    session: Session,
    schema: Schema,
    num_neighbors: Fanouts,
    listed: Listed,
    relation: Any,
    options: Options,
    neg_sampling: Any,
    exclude_labels: bool,
) -> Examples:
    negatives = NegativeSampling.cast(neg_sampling)
    has_triplets = negatives is not None and bool(negatives.is_triplet())
    # PyG 2.5 has the first of these, and later versions the other two.
    for weights in "weight", "src_weight", "dst_weight":
        if getattr(negatives, weights, None) is not None:
            raise ValueError("neg_sampling has weights, but negatives are drawn evenly")
    listed = _from_relation(session, schema, relation, listed, options, are_links=True)
    if has_triplets and listed.labels is not None:
        what = "edge_label" if relation is None else "the column label of inputs"
        raise ValueError(f"{what} cannot be used with triplets")

    inputs = edge_inputs(session, schema, listed.keys)
    is_of_another_type = relation is not None and inputs.type not in schema.edges
    if exclude_labels and is_of_another_type and listed.times is None:
        require_other_tables(session, schema, relation)
    labels = _labels(listed.labels, inputs, "edge_label")
    if negatives is not None and not has_triplets:
        if labels is None:
            labels = torch.ones(1).expand(len(inputs.nodes))
        elif labels.numel() > 0 and labels.min() == 0:
            labels = labels + 1
    request = _request(
        schema,
        num_neighbors,
        inputs,
        listed.times,
        options,
        negatives=float(negatives.amount if negatives else 0),
        triplets=has_triplets,
        exclude_labels=bool(exclude_labels),
    )
    return Examples(schema, request, options, labels, has_triplets)
