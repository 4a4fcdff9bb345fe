"""Generated patterns against their translation into SQL."""

import random

import pytest

from harness.patterns import KEYS, RandomPattern, World


@pytest.mark.parametrize("key_type", KEYS)
def test_patterns_give_the_rows_of_their_sql(db, key_type, long_run, report):
    world = World(db, random.Random(key_type), key_type)
    counts = []
    for _ in range(200 if long_run else 20):
        world.refill()
        counts += [RandomPattern(world).check(db) for _ in range(25)]
    assert sum(count > 0 for count in counts) > len(counts) / 3
    report(f"{len(counts)} patterns on {key_type} keys gave {sum(counts)} rows")
