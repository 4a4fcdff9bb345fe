"""The last step for a `subgraph_type` other than "directional", which follows PyG's samplers."""

from __future__ import annotations

import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.sampler import HeteroSamplerOutput
from torch_geometric.utils import coalesce

from gpugraph.schema import Schema

EDGE_ATTRIBUTES = "e_id", "edge_time", "edge_attr", "edge_keys"


def forget_hops(batch: Data | HeteroData) -> None:
    """The edges are no longer in the order of their hops, so trimming by these counts would be wrong."""
    for store in batch.stores:
        del store.num_sampled_nodes, store.num_sampled_edges


def _plain_bidirectional(batch: Data) -> None:
    """Each pair occurs once each way, with the attributes of its first edge, or else the reverse's."""
    count = batch.edge_index.size(1)
    both_ways = torch.cat([batch.edge_index, batch.edge_index.flip(0)], dim=1)
    origins = torch.arange(2 * count, device=both_ways.device)
    batch.edge_index, origins = coalesce(
        both_ways, origins, batch.num_nodes, reduce="min", sort_by_row=False
    )
    origins = origins % max(count, 1)
    for name in EDGE_ATTRIBUTES:
        if name in batch:
            values = batch[name]
            is_list = isinstance(values, list)
            batch[name] = [values[i] for i in origins.tolist()] if is_list else values[origins]


def make_bidirectional(schema: Schema, batch: Data | HeteroData) -> None:
    if not schema.is_typed:
        _plain_bidirectional(batch)
        return
    rows, columns = ({name: batch[name].edge_index[end] for name in schema.edges} for end in (0, 1))
    kept = HeteroSamplerOutput({}, rows, columns, dict.fromkeys(schema.edges, True))
    kept = kept.to_bidirectional()
    for edge_type in schema.edges:
        store = batch[edge_type]
        store.edge_index = torch.stack([kept.row[edge_type], kept.col[edge_type]])
        for name in EDGE_ATTRIBUTES if kept.edge[edge_type] is None else ():
            del store[name]
