"""Arranges the tensors of a batch as PyG's Data or HeteroData."""

from __future__ import annotations

from itertools import pairwise
from typing import Any
from uuid import UUID

import torch
from torch_geometric.data import Data, HeteroData

from gpugraph.schema import EdgeType, Schema, edge_name
from gpugraph.transport import Received


def store_of(batch: Data | HeteroData, type_name: str | EdgeType) -> Any:
    """Where a type's attributes go. A graph without types keeps them all in one place."""
    if not isinstance(batch, HeteroData):
        return batch
    # batch[type_name] would first search for what the name abbreviates.
    is_node_type = isinstance(type_name, str)
    return batch.get_node_store(type_name) if is_node_type else batch.get_edge_store(*type_name)


def _unpack_keys(schema: Schema, keys: torch.Tensor, offsets: torch.Tensor | None) -> list[Any]:
    if keys.dtype == torch.int64:
        return keys.tolist()
    packed = keys.cpu().numpy().tobytes()
    if offsets is None:
        return [UUID(bytes=packed[start : start + 16]) for start in range(0, len(packed), 16)]
    return [packed[start:end].decode(schema.codec) for start, end in pairwise(offsets.tolist())]


def assemble(
    schema: Schema, received: Received, with_keys: bool, dtype: torch.dtype, device: torch.device
) -> Data | HeteroData:
    """The sampled nodes and edges. The loaders add what concerns their inputs."""
    batch = HeteroData() if schema.is_typed else Data()
    tensors = received.tensors

    def fill(store: Any, name: str, attributes: tuple[str, ...], counts: str) -> None:
        for attribute in attributes:
            if (tensor := tensors.get(f"{name}.{attribute}")) is not None:
                store[attribute] = tensor
        if (listed := received.metadata.get(f"{name}.{counts}")) is not None:
            store[counts] = [int(count) for count in listed[1:-1].split(",") if count]

    for node_type, nodes in schema.nodes.items():
        store = store_of(batch, node_type)
        fill(
            store,
            node_type,
            ("x", "x_missing", "x_category", "n_id", "batch", "time"),
            "num_sampled_nodes",
        )
        count = sum(store.num_sampled_nodes)
        if nodes.features is None:
            store.num_nodes = count
        has_numbers = nodes.layout is not None and nodes.layout.has_numbers
        if (nodes.table or nodes.layout) and not has_numbers:
            # Layers, and so to_hetero, need an x for every type.
            store.x = torch.ones(count, 1, dtype=dtype, device=device)
        elif nodes.layout and nodes.layout.numbers and store.x.size(1) == 0:
            # The server learns the width from the rows, and the relation has none.
            store.x = torch.zeros(count, nodes.layout.numbers, dtype=dtype, device=device)
            store.x_missing = store.x == 0
        if with_keys:
            keys = tensors[f"{node_type}.{'n_id' if nodes.key_type == 'bigint' else 'keys'}"]
            store.node_keys = _unpack_keys(schema, keys, tensors.get(f"{node_type}.key_offsets"))

    for edge_type, edges in schema.edges.items():
        store, name = store_of(batch, edge_type), edge_name(edge_type)
        fill(store, name, ("edge_index", "e_id", "edge_time", "edge_attr"), "num_sampled_edges")
        if (packed := tensors.get(f"{name}.edge_keys")) is not None:
            store.edge_keys = _unpack_keys(schema, packed, tensors.get(f"{name}.edge_key_offsets"))
        elif edges.is_foreign_key and not edges.has_ids:
            # The edge's id is its row's key, which is no integer, and the server has sent positions.
            del store.e_id
            if with_keys:
                end = int(edges.is_reversed)
                row_keys = batch[edge_type[2 * end]].node_keys
                store.edge_keys = [row_keys[row] for row in store.edge_index[end].tolist()]
    return batch
