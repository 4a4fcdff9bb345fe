"""Which inputs each batch of an epoch has, with which random seed, and how far a run has come."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import RandomSampler, SequentialSampler

from gpugraph.values import Array

# The positions of a batch's inputs, and its random seed. The seed is fixed before the batch is
# loaded, so that neither the workers nor a retry can change the draws.
Job = tuple[Array, int]


class _TakesEpochs:
    """Lightning tells a loader the epoch, also after a restart, through its sampler's set_epoch."""

    epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch


class InOrder(_TakesEpochs, SequentialSampler):
    """Lightning shares out the inputs among ranks if a sampler is of PyTorch's own two kinds."""


class Shuffled(_TakesEpochs, RandomSampler):
    """As for InOrder. A loader draws the order itself, far faster than it could iterate this."""


@dataclass
class Progress:
    """An epoch that has begun."""

    epoch: int
    seed: int
    batches: int = 0  # handed over so far

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng([self.seed % 2**64, self.epoch])

    def own_jobs(self, count: int, size: int, batches: int, shuffle: bool) -> Iterator[Job]:
        rng = self._generator()
        order = rng.permutation(count) if shuffle else np.arange(count)
        for number in range(batches):
            yield order[number * size : (number + 1) * size], int(rng.integers(2**63))

    def sampled_jobs(self, count: int, batches: Iterable[Sequence[Any]]) -> Iterator[Job]:
        """Ranks share a seed, so each batch's first input sets their draws and negatives apart."""
        rng = self._generator()
        for batch in batches:
            positions = np.array([int(position) for position in batch], np.int64)
            for wrong in positions[(positions < 0) | (positions >= count)]:
                raise ValueError(
                    f"the sampler gave {wrong}, which is no position among {count} inputs"
                )
            entropy = [int(rng.integers(2**63)), *positions[:1].tolist()]
            yield positions, int(np.random.default_rng(entropy).integers(2**63))


def begin_epoch(epoch: int, seed: int | None) -> Progress:
    return Progress(epoch, int(torch.randint(2**62, ())) if seed is None else seed)
