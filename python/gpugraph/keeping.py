"""Keeps connections open from one use to the next."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, Protocol, TypeVar


class Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T", bound=Closable)


class Kept(Generic[T]):
    """Uses that overlap, as in threads, each get a connection of their own.

    A forked process inherits the sockets. If it sent anything on them, even a goodbye, the parent
    would get the wrong answers. So nothing is closed outside the process that opened it, and an
    owner must replace a `Kept` that `is_inherited`.
    """

    def __init__(self, open_one: Callable[[], T]) -> None:
        self._open_one = open_one
        self._idle: list[T] = []
        self._pid = os.getpid()
        weakref.finalize(self, _close_idle, self._idle, self._pid)

    @property
    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    def take(self) -> T:
        with suppress(IndexError):
            return self._idle.pop()
        return self._open_one()

    @contextmanager
    def using(self) -> Iterator[T]:
        taken = self.take()
        try:
            yield taken
        finally:
            self._idle.append(taken)

    def close(self) -> None:
        _close_idle(self._idle, self._pid)


def _close_idle(idle: list[T], owner_pid: int) -> None:
    while idle and owner_pid == os.getpid():
        idle.pop().close()
