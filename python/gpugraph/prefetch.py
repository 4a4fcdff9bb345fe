"""Loads an epoch's batches in their order, on several connections at once.

The workers are threads. They spend their time in libpq and in copies, without the interpreter's
lock, and unlike processes they can hand over tensors on the GPU for nothing.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from queue import SimpleQueue
from typing import TypeVar

from gpugraph.keeping import Kept
from gpugraph.transport import Receiver

Job = TypeVar("Job")
Batch = TypeVar("Batch")

# When an epoch is left early, how long the batches under way may take before they are cancelled.
PATIENCE_SECONDS = 1.0


class Pool(Kept[Receiver]):
    """Keeps connections from one epoch to the next. Epochs that overlap each get their own."""

    def run(
        self,
        load: Callable[[Receiver, Job], Batch],
        jobs: Iterable[Job],
        *,
        connections: int,
        ahead: int,
        snapshot_of: Sequence[str] | None,
    ) -> Generator[Batch, None, None]:
        """Yields each job's batch, with up to `ahead` more being loaded meanwhile.

        With `snapshot_of`, they all see those relations as they were at the start.
        """
        receivers: list[Receiver] = []
        free: SimpleQueue[Receiver] = SimpleQueue()
        pending: deque[Future[Batch]] = deque()
        # Even with nothing ahead a thread does the waiting, so that Ctrl-C reaches the caller.
        threads = ThreadPoolExecutor(connections, "gpugraph")

        def work(job: Job) -> Batch:
            receiver = free.get()
            try:
                return load(receiver, job)
            finally:
                free.put(receiver)

        def require_own_process() -> None:
            if self.is_inherited:
                raise RuntimeError("an epoch cannot go on after a fork; iterate the loader anew")

        def next_batch() -> Batch:
            require_own_process()
            pending[0].result()  # It stays pending meanwhile, to be cancelled on an interrupt.
            return pending.popleft().result()

        try:
            for receiver in self._take(connections, snapshot_of, receivers):
                free.put(receiver)
            for job in jobs:
                require_own_process()
                pending.append(threads.submit(work, job))
                if len(pending) > ahead:
                    # Batches that are asked for together share the GPU's switches between processes.
                    for _ in range(max(1, ahead // 2)):
                        yield next_batch()
            while pending:
                yield next_batch()
        finally:
            if not self.is_inherited:
                self._give_back(receivers, threads, pending)

    def _take(
        self, count: int, snapshot_of: Sequence[str] | None, taken: list[Receiver]
    ) -> Iterator[Receiver]:
        """Yields up to `count` receivers that are ready. `taken` gets all that must be given back."""
        snapshot = None
        for _ in range(count):
            taken.append(self.take())
            session = taken[-1].session
            if snapshot_of is None:
                yield taken[-1]
            elif snapshot is None:
                # Each connection would keep a backend for the epoch, and a pool may have no second.
                is_pooled = session.is_pooled
                snapshot = session.hold_snapshot(snapshot_of)
                yield taken[-1]
                if is_pooled:
                    return
            elif session.share_snapshot(snapshot_of, snapshot):
                yield taken[-1]
            else:
                return  # This epoch makes do with the connections that it has.

    def _give_back(
        self,
        receivers: Sequence[Receiver],
        threads: ThreadPoolExecutor,
        pending: Iterable[Future[Batch]],
    ) -> None:
        running = [future for future in pending if not future.cancel()]
        if wait(running, PATIENCE_SECONDS).not_done:
            _abandon(receivers, threads, running)
        else:
            for receiver in receivers:
                receiver.session.release_snapshot()
            self._idle += receivers
        threads.shutdown(wait=False)


def _abandon(
    receivers: Sequence[Receiver], threads: ThreadPoolExecutor, running: Sequence[Future[Batch]]
) -> None:
    """Cancels the statements, and leaves it to a worker to close their connections afterwards."""

    def close_all() -> None:
        wait(running)
        for receiver in receivers:
            receiver.close()

    for receiver in receivers:
        receiver.session.cancel()
    threads.submit(close_all)
