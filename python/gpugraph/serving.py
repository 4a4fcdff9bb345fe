"""One batch on request, on a kept connection or on the caller's own. See `Graph.batch`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from gpugraph.arguments import node_examples
from gpugraph.assembly import store_of
from gpugraph.dataset import Batch, Examples
from gpugraph.epochs import Progress
from gpugraph.inputs import require_known, require_shared_keys
from gpugraph.label_tables import Listed
from gpugraph.options import OF_EPOCHS, Options
from gpugraph.request import Fanouts
from gpugraph.schema import Schema
from gpugraph.transport import Receiver


def options_of_one_batch(given: dict[str, Any]) -> Options:
    for name in given.keys() & set(OF_EPOCHS):
        raise TypeError(f"{name} is an option of loaders; one batch has all the inputs")
    return Options(**given)


def _has_drawn(examples: Examples, batch: Batch) -> bool:
    """Whether the batch has one input and that has an edge, which proves it to be a node."""
    edges = (store_of(batch, edge_type).edge_index for edge_type in examples.schema.edges)
    return len(examples) == 1 and any(index.size(1) > 0 for index in edges)


def one_batch(
    receiver: Receiver, schema: Schema, num_neighbors: Fanouts, listed: Listed, options: Options
) -> Any:
    """The first batch of a loader that has these arguments, and room for all its inputs."""
    session = receiver.session
    examples = node_examples(session, schema, num_neighbors, listed, None, options)
    if options.seed is None:
        job = np.arange(len(examples)), int(torch.randint(2**62, ()))
    else:
        (job,) = Progress(0, options.seed).own_jobs(len(examples), len(examples), 1, shuffle=False)
    batch, _ = examples.load(receiver, job)
    if options.missing == "error":
        if not _has_drawn(examples, batch):
            require_known(session, schema, examples.request.inputs)
        if not schema.has_shared_keys:
            require_shared_keys(session, schema)
    return options.transform(batch) if options.transform else batch
