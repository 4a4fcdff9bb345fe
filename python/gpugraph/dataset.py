"""A loader's checked arguments, and how one batch of them is loaded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch.utils.data import Dataset
from torch_geometric.data import Data, HeteroData

from gpugraph.assembly import assemble, store_of
from gpugraph.epochs import Job
from gpugraph.options import Options
from gpugraph.request import Request
from gpugraph.schema import Schema
from gpugraph.subgraphs import forget_hops, make_bidirectional
from gpugraph.transport import Receiver
from gpugraph.values import count_in_seconds

Batch: TypeAlias = Data | HeteroData


@dataclass(frozen=True)
class Examples(Dataset[int]):
    """As a dataset, it has the inputs' positions.

    To give a loader another sampler, Lightning makes a new loader from the old one's attributes. Of
    those, only `dataset` always reaches the constructor, so everything travels in here.
    """

    schema: Schema
    request: Request
    options: Options
    labels: torch.Tensor | None
    has_triplets: bool = False

    def __len__(self) -> int:
        return len(self.request.inputs.nodes)

    def __getitem__(self, position: int) -> int:
        return range(len(self))[position]

    def load(self, receiver: Receiver, job: Job) -> tuple[Batch, bool]:
        """The batch, complete on its device, and whether it was lent."""
        (positions, random_seed), request, options = job, self.request, self.options
        device, dtype = receiver.device, getattr(torch, options.dtype_name)
        try:
            received = receiver.receive(request.call(positions, random_seed))
            if request.in_microseconds:
                count_in_seconds(received.tensors, torch.where)
            batch = assemble(self.schema, received, options.with_keys, dtype, device)
            if options.subgraph == "bidirectional":
                make_bidirectional(self.schema, batch)
            if options.subgraph != "directional":
                forget_hops(batch)
            input_id = torch.from_numpy(positions.copy())
            store_of(batch, request.inputs.type).input_id = input_id.to(device, non_blocking=True)
            label = self._label_nodes if request.inputs.targets is None else self._label_links
            label(batch, received.tensors, input_id, device)
        finally:
            receiver.wait_for_copies()
        return batch, received.was_lent

    # These two add what the batch says of its inputs. `input_id` has their positions, on the CPU.

    def _label_nodes(
        self,
        batch: Batch,
        tensors: dict[str, torch.Tensor],
        input_id: torch.Tensor,
        device: torch.device,
    ) -> None:
        store = store_of(batch, self.request.inputs.type)
        store.batch_size = len(input_id)
        store.seed_time = tensors.get("seed_time")
        if self.labels is not None:
            store.y = self.labels[input_id].to(device, non_blocking=True)

    def _label_links(
        self,
        batch: Batch,
        tensors: dict[str, torch.Tensor],
        input_id: torch.Tensor,
        device: torch.device,
    ) -> None:
        edge_type = self.request.inputs.type
        sources, targets = store_of(batch, edge_type[0]), store_of(batch, edge_type[2])
        pairs, times, count = tensors["edge_label_index"], tensors.get("seed_time"), len(input_id)
        if self.has_triplets:
            sources.src_index = pairs[0, :count]
            targets.dst_pos_index = pairs[1, :count]
            targets.dst_neg_index = pairs[1, count:].view(-1, count).t().squeeze(-1)
            sources.seed_time = targets.seed_time = times
            return

        edges = store_of(batch, edge_type)
        edges.edge_label_index = pairs
        if times is not None:
            edges.edge_label_time = times[sources.batch[pairs[0]]]
        if self.labels is not None:
            labels = self.labels.new_zeros((pairs.size(1), *self.labels.shape[1:]))
            labels[:count] = self.labels[input_id]
            edges.edge_label = labels.to(device, non_blocking=True)
