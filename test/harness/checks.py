import contextlib
import math

import psycopg
import pytest


@contextlib.contextmanager
def raises(sqlstate, *words):
    """Expects this SQLSTATE, with each of the words in the message or the hint."""
    with pytest.raises(psycopg.Error) as caught:
        yield caught
    error = caught.value
    assert error.sqlstate == sqlstate, f"{error.sqlstate}: {error}"
    for word in words:
        assert word in str(error)


def is_close(a, b, tolerance=1e-9):
    """Equality through lists and tuples, with rounding allowed in floats and NaN equal to NaN."""
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(is_close(x, y, tolerance) for x, y in zip(a, b))
    if isinstance(a, float) and isinstance(b, float | int):
        both_nan = math.isnan(a) and math.isnan(b)
        return both_nan or math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    return a == b


def assert_close(got, expected, tolerance=1e-9):
    assert len(got) == len(expected)
    for i, (x, y) in enumerate(zip(got, expected)):
        assert is_close(x, y, tolerance), f"row {i}: {x} != {y}"
