"""The keyword arguments that the loaders share with each other, and mostly with `Graph.batch`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

SUBGRAPH_TYPES = "directional", "bidirectional", "induced"
# The options that say which inputs go into which batch.
BATCHING = "batch_size", "shuffle", "drop_last", "sampler", "batch_sampler"
# Those that make sense only for an epoch.
OF_EPOCHS = *BATCHING, "num_workers", "prefetch_factor", "persistent_workers", "snapshot"


@dataclass(frozen=True)
class Options:
    """The keyword arguments that both loaders take.

    Attributes:
        batch_size, shuffle, drop_last, replace, disjoint, temporal_strategy, subgraph_type,
            transform: As in PyG.
        weight_attr: A column of the edges, by which they are drawn.
        inclusive: False leaves out what happened at an input's own time. That is the default only
            for links of a type that the graph lacks, whose labels could not be excluded otherwise.
        sampler, batch_sampler: As in PyTorch. They give positions among the inputs.
        missing: "isolate" takes an input that the graph lacks as a node without edges or features.
        time_attr: "time" samples by time without `input_time`, at each seed's own time.
        num_workers: How many connections load batches ahead. With 0, each is loaded when asked for.
        prefetch_factor: How many batches each of those may be ahead.
        persistent_workers: False closes those connections after each epoch.
        device: Where the batch's tensors arrive.
        dtype: Of `x` and `edge_attr`: float32, float16 or bfloat16.
        seed: Fixes every epoch's order and draws. Without it, they follow `torch.manual_seed`.
        snapshot: Let a whole epoch see one snapshot, rather than each batch the latest commits.
        with_keys: Add `node_keys`, a list of each node's key as an int, a UUID or a str.
        borrow: Take batches from the engine's GPU memory, where the server and the role allow it.
    """

    batch_size: int = 1
    shuffle: bool = False
    drop_last: bool = False
    sampler: Iterable[int] | None = None
    batch_sampler: Iterable[Sequence[int]] | None = None
    missing: str = "error"
    replace: bool = False
    disjoint: bool = False
    temporal_strategy: str = "uniform"
    time_attr: str | None = None
    inclusive: bool | None = None
    weight_attr: str | None = None
    subgraph_type: Any = "directional"
    transform: Callable[[Any], Any] | None = None
    num_workers: int = 0
    prefetch_factor: int = 2
    persistent_workers: bool = True
    device: torch.device | str = "cpu"
    dtype: torch.dtype | str = "float32"
    seed: int | None = None
    snapshot: bool = False
    with_keys: bool = False
    borrow: bool = True

    def __post_init__(self) -> None:
        for name, least in (("batch_size", 1), ("num_workers", 0), ("prefetch_factor", 1)):
            if getattr(self, name) < least:
                raise ValueError(f"{name} is {getattr(self, name)}, but must be at least {least}")
        if self.missing not in ("error", "isolate"):
            raise ValueError(f"missing is {self.missing!r}, not 'error' or 'isolate'")
        if self.sampler is not None and self.shuffle:
            raise ValueError("sampler cannot be used with shuffle; let the sampler shuffle")
        if self.subgraph not in SUBGRAPH_TYPES:
            raise ValueError(
                f"subgraph_type is {self.subgraph!r}, not one of {', '.join(SUBGRAPH_TYPES)}"
            )

    @property
    def subgraph(self) -> str:
        """The name of `subgraph_type`, which may be a member of PyG's enum."""
        return str(getattr(self.subgraph_type, "value", self.subgraph_type))

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def own_device(self) -> torch.device:
        """This gives "cuda" the number of this process's GPU, which threads would not inherit."""
        return torch.empty(0, device=self.device).device
