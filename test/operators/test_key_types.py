"""Every function gives, for uuid and text, what it gives for bigint keys in the same order."""

import uuid

import pytest

from harness import calls
from harness.checks import assert_close


def as_numbers(value, number_of):
    if isinstance(value, list | tuple):
        return [as_numbers(each, number_of) for each in value]
    return number_of[value] if isinstance(value, str | uuid.UUID) else value


@pytest.mark.parametrize("key_type", ["uuid", "text"])
def test_the_usual_calls(db, key_type):
    names = calls.functions_of_key_order(db)
    db.execute(calls.tables("bigint"))
    expected = {name: db.rows(calls.query(name)) for name in names}
    calls.drop_tables(db)
    db.execute(calls.tables(key_type))
    number_of = dict(db.rows("SELECT k(i), i FROM generate_series(0, 1000) i"))
    for name in names:
        print(name)
        assert_close(as_numbers(db.rows(calls.query(name, key_type)), number_of), expected[name])
