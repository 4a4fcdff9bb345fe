"""Checks the keys and times that a caller gives, and writes them as PostgreSQL's binary arrays."""

from __future__ import annotations

import struct
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from gpugraph.catalog import KeyType

Array = NDArray[Any]

TYPE_OIDS = {"bigint": 20, "uuid": 2950, "text": 25}
MICROSECONDS = 1_000_000
NO_TIME = -(2**63)
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# In Unix seconds, the years 1 to 9999.
CALENDAR = range(-62_135_596_800, 253_402_300_800)


def as_array(values: Any) -> Array:
    """A tensor, a pandas column or a sequence, by position. Python's own values stay as they are."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
    return np.asarray(values) if hasattr(values, "__array__") else np.array(values, dtype=object)


def _as_list(values: Any, what: str) -> Array:
    array = as_array(values)
    if array.ndim != 1:
        raise ValueError(f"{what} must be a list, but has {array.ndim} dimensions")
    return array


def _is_integer(value: object) -> bool:
    if isinstance(value, Decimal):  # as psycopg returns a numeric
        return value.is_finite() and value == value.to_integral_value()
    return hasattr(value, "__index__") and not isinstance(value, bool)


def _integers(values: Array, what: str) -> Array:
    if values.dtype.kind not in "iu" or values.dtype == np.uint64:
        for value in values.tolist():
            if not _is_integer(value):
                raise TypeError(f"{what} must be integers, but has {value!r}")
            if not -(2**63) <= int(value) < 2**63:
                raise ValueError(f"{what} has {value}, which is out of range for bigint")
    return values.astype(np.int64)


def _uuid_bytes(key: object, what: str) -> bytes:
    try:
        return (key if isinstance(key, UUID) else UUID(str(key))).bytes
    except ValueError:
        raise TypeError(f"{what} must be uuids, but has {key!r}") from None


def _text_bytes(key: object, what: str) -> bytes:
    if not isinstance(key, str):
        raise TypeError(f"{what} must be strings, but has {key!r}")
    if "\0" in key:
        raise ValueError(f"{what} has {key!r}, but text cannot hold a zero byte")
    return key.encode()


class Keys:
    """A list of keys of one type, or of integer times, kept in a form from which any part is quick to send."""

    def __init__(self, values: Any, key_type: KeyType, what: str, padding: bytes = b"") -> None:
        """`padding` is stripped from the ends of text keys."""
        self.type = key_type
        listed = _as_list(values, what)
        self._elements: Array
        if key_type == "bigint":
            self._elements = _integers(listed, what)
        elif key_type == "uuid":
            packed = b"".join(_uuid_bytes(key, what) for key in listed.tolist())
            self._elements = np.frombuffer(packed, "V16")
        else:
            texts = [_text_bytes(key, what).rstrip(padding) for key in listed.tolist()]
            self._elements = np.array(texts, object)

    def __len__(self) -> int:
        return len(self._elements)

    def __getitem__(self, position: int) -> int | UUID | str:
        element = self._elements[position]
        if self.type == "uuid":
            return UUID(bytes=element.tobytes())
        return str(element.decode()) if self.type == "text" else int(element)

    def first_positions(self) -> Array:
        """Where each distinct key first occurs, ascending."""
        return np.sort(np.unique(self._elements, return_index=True)[1])

    def first_repeat(self) -> int | UUID | str | None:
        """A key that occurs more than once."""
        if self.type == "bigint" and (self._elements[:-1] < self._elements[1:]).all():
            return None
        repeats = np.ones(len(self), bool)
        repeats[self.first_positions()] = False
        return self[int(repeats.argmax())] if repeats.any() else None

    def encoded(self, positions: Array) -> Array:
        """Each key in PostgreSQL's binary format: of a fixed size, or for text as bytes objects."""
        chosen = self._elements[positions]
        # Integers are swapped only here, since pickling would undo a stored byte order.
        return chosen.astype(">i8") if self.type == "bigint" else chosen

    def pack(self, positions: Array) -> bytes:
        """An array has a header, and then each element after its length, all big-endian."""
        chosen = self.encoded(positions)
        header = struct.pack(">5i", 1, 0, TYPE_OIDS[self.type], len(chosen), 1)
        if self.type == "text":
            return header + b"".join(struct.pack(">i", len(key)) + key for key in chosen)
        elements = np.empty(len(chosen), [("length", ">i4"), ("value", chosen.dtype)])
        elements["length"], elements["value"] = chosen.itemsize, chosen
        return header + elements.tobytes()


def _microseconds(moment: object, what: str) -> int:
    if not isinstance(moment, date) or moment != moment:  # pandas' NaT is a date
        raise TypeError(f"{what} must be all integers or all dates and times, but has {moment!r}")
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=timezone.utc)
    return (moment - EPOCH) // timedelta(microseconds=1)


class Times:
    """The inputs' times. They go in microseconds only if seconds would lose a fraction."""

    def __init__(self, values: Any, what: str) -> None:
        """`values` may be one time, which is then that of every input."""
        array = as_array(values)
        self.is_shared = array.ndim == 0
        listed = _as_list(array.reshape(1) if self.is_shared else array, what)
        if listed.dtype == object and len(listed) > 0 and isinstance(listed[0], np.datetime64):
            listed = listed.astype("datetime64[us]")
        self.are_dates = True
        if listed.dtype.kind == "M":
            if np.isnat(listed).any():
                raise ValueError(f"{what} has NaT at position {np.isnat(listed).argmax()}")
            counts = listed.astype("datetime64[us]").astype(np.int64)
        elif len(listed) > 0 and isinstance(listed[0], date):
            counts = np.array([_microseconds(moment, what) for moment in listed], np.int64)
        else:
            counts, self.are_dates = listed, False

        self.in_microseconds = self.are_dates and bool((counts % MICROSECONDS).any())
        if self.are_dates and not self.in_microseconds:
            counts = counts // MICROSECONDS
        self._what = what
        self._counts = _integers(counts, what)

    def __len__(self) -> int:
        return len(self._counts)

    def require_seconds(self) -> None:
        """Integers in a finer unit would lie so far ahead that every row is in their past."""
        if self.are_dates or len(self) == 0:
            return
        for count in int(self._counts.max()), int(self._counts.min()):
            if count not in CALENDAR:
                raise ValueError(
                    f"{self._what} has {count}, which as Unix seconds is outside the years 1 to "
                    "9999; pass datetimes, or turn milliseconds or a finer unit into seconds"
                )

    def first_moment(self) -> datetime:
        """The first time, in UTC. An integer counts as Unix seconds."""
        self.require_seconds()
        count = int(self._counts[0])
        return EPOCH + timedelta(microseconds=count * (1 if self.in_microseconds else MICROSECONDS))

    def for_inputs(self, count: int) -> Keys:
        return Keys(np.broadcast_to(self._counts, count), "bigint", self._what)


def count_in_seconds(tensors: dict[str, Any], where: Callable[[Any, Any, Any], Any]) -> None:
    """Rounds down each time of a batch, from microseconds. `where` is NumPy's or PyTorch's."""
    for name, times in tensors.items():
        if name == "seed_time" or name.endswith((".time", ".edge_time")):
            tensors[name] = where(times == NO_TIME, times, times // MICROSECONDS)
