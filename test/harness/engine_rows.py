"""Rows for an engine on its own: awkward keys and values, and exact comparison of results."""

import random
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.engine import Client, EngineError, Handle

KEY_TYPES = ["bigint", "uuid", "text"]
OTHER_NAN = struct.unpack("d", struct.pack("Q", 0xFFF8000000000001))[0]
WEIGHTS = [0.0, -0.0, 1.0, 2.5, -3.0, float("inf"), float("nan"), OTHER_NAN]
INTEGERS = [-(2**63), -1, 0, 1, 2, 2**63 - 1]
FILLERS = {"V16": bytes(16), "O": b""}


def make_keys(rng: random.Random, key_type: str, count: int) -> tuple[str, list[Any]]:
    """The NumPy type of such keys, and some of them."""
    if key_type == "bigint":
        return "i8", INTEGERS + rng.sample(range(3, 10**6), count)
    if key_type == "uuid":
        return "V16", [bytes(16), b"\xff" * 16] + [rng.randbytes(16) for _ in range(count)]
    return "O", [b""] + [b"k" * rng.randrange(20) + b"%d" % i for i in range(count)]


def column(values: Sequence[Any], dtype: Any) -> Any:
    """None is NULL. A `dtype` with a shape makes arrays, and one of None an absent column."""
    if dtype is None:
        return None
    base, shape = dtype if isinstance(dtype, tuple) else (dtype, ())
    filler = np.zeros(shape) if shape else FILLERS.get(base, 0)
    items = np.array([filler if value is None else value for value in values], base)
    items = items.reshape(len(values), *shape)
    nulls = np.array([value is None for value in values], bool).reshape(-1, *[1] * len(shape))
    return np.ma.MaskedArray(items, np.broadcast_to(nulls, items.shape))


def exactly(result: Handle) -> list[Any]:
    """A result's columns, as something that equals only the same NULLs and the same bits."""

    def exact(items: Any) -> Any:
        if items is None or len(items) == 0:
            return None
        values: Any = np.ma.getdata(items)[~np.ma.getmaskarray(items)]
        content = values.tolist() if values.dtype == object else values.tobytes()
        return items.shape, np.ma.getmaskarray(items).tobytes(), content

    return [exact(items) for items in result.columns()]


def outcome(client: Client, operator: str, key_columns: int, /, **named: Any) -> Any:
    """The result or the error. To SQL, a column that is absent is one that is all NULL."""
    try:
        columns = exactly(client.call(operator, key_columns, **named))
    except EngineError as error:
        assert error.args[0] != "XX000", error
        return error.args
    return [None if each and all(each[1]) else each for each in columns]
