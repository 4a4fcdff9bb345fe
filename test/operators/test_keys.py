import random
from collections import Counter

import pytest

from harness.checks import raises
from harness.graphs import AWKWARD_KEYS, COLUMNS, each_shape, node_list, random_keys

pytestmark = pytest.mark.usefixtures("both_executors")
not_small = pytest.mark.parametrize("both_executors", ["general"], indirect=True)


def key_list(seed, length=300):
    rng = random.Random(seed)
    return rng.choices(random_keys(rng, length // 3) + [None], k=length)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_sorted", [False, True])
def test_lists_against_python(db, seed, is_sorted):
    keys, queries = key_list(seed), key_list(seed)[::3] + key_list(seed + 1) + AWKWARD_KEYS
    distinct = [key for key in dict.fromkeys(keys) if key is not None]
    numbers = {key: i for i, key in enumerate(sorted(distinct) if is_sorted else distinct)}
    call = "SELECT * FROM gpugraph.array_renumber(%s, %s)"
    assert db.rows(call, keys, is_sorted) == list(numbers.items())
    call = "SELECT * FROM gpugraph.array_remap(%s, %s, %s)"
    assert db.rows(call, keys, queries, is_sorted) == [(q, numbers.get(q)) for q in queries]


@pytest.mark.parametrize("top", [None, -1, 0, 5, 10**6])
def test_counts_against_python(db, top):
    keys = key_list(1) + [7] * 5000
    random.Random(0).shuffle(keys)
    counts = Counter(key for key in keys if key is not None)
    expected = sorted(counts.items(), key=lambda x: (-x[1], x[0]))[: None if top == -1 else top]
    db.table("m", "key bigint", [(key,) for key in keys])
    assert db.rows("SELECT * FROM gpugraph.array_count_keys(%s, %s)", keys, top) == expected
    assert db.rows("SELECT * FROM gpugraph.count_keys('m', %s)", top) == expected


def check_map(agrees, queries):
    agrees("renumber('m')")
    agrees("count_keys('m')")
    agrees("remap('m', %s)", queries)
    agrees("reverse_lookup('m', %s)", [*range(-3, 60), None, 2**40, *queries])
    for missing in (None, -1, 2**40):
        agrees("lookup('m', %s, %s)", queries, missing)


@each_shape
def test_graph_as_map(db, agrees, rows):
    db.table("m", COLUMNS, rows)
    check_map(agrees, node_list(rows))


@pytest.mark.parametrize("column", ["key", "node", "id"])
def test_map_without_idx(db, agrees, column):
    db.table("m", f"note text, {column} bigint", [("x", key) for key in key_list(2)])
    check_map(agrees, key_list(2)[:50] + AWKWARD_KEYS)


def test_stored_map(db, agrees):
    rng = random.Random(3)
    keys, numbers = random_keys(rng, 40), random_keys(rng, 40)
    rng.shuffle(numbers)
    db.table("m", "idx bigint, key bigint", [*zip(numbers, keys), (None, keys[0]), (5, None)])
    check_map(agrees, keys + numbers)


@pytest.mark.parametrize("rows, words", [("(7, 0), (7, 1)", "key 7"), ("(1, 9), (2, 9)", "idx 9")])
def test_stored_map_must_be_unique(db, rows, words):
    db.execute(f"CREATE TABLE m (key, idx) AS VALUES {rows}")
    with raises("23505", words):
        db.execute("SELECT gpugraph.lookup('m', ARRAY[1])")


@pytest.mark.parametrize("key", ["i", "i << 32", "-(i << 12)", "hashint8extended(i, 0)"])
def test_many_keys_of_any_pattern(db, key):
    db.execute(f"CREATE TABLE m AS SELECT {key} AS key FROM generate_series(1, 400000::int8) i")
    assert db.row(
        """SELECT count(*), count(*) FILTER (WHERE idx = rank - 1) FROM (
             SELECT idx, rank() OVER (ORDER BY key)
             FROM gpugraph.remap('m', ARRAY(SELECT key FROM m))) x"""
    ) == (400000, 400000)


@not_small
def test_eight_million_keys_are_all_found(db):
    assert db.row(
        """SELECT count(idx), count(*) FILTER (WHERE idx = key - 1)
           FROM (SELECT ARRAY(SELECT generate_series(1, 8000000::int8)) OFFSET 0) k (keys),
                gpugraph.array_remap(keys, keys)"""
    ) == (8000000, 8000000)


def test_long_arrays_keep_their_nulls(db):
    db.execute("CREATE TABLE m AS SELECT generate_series(0, 999999) AS key")
    assert db.value(
        """SELECT gpugraph.lookup('m', a) = a AND gpugraph.reverse_lookup('m', a) = a
           FROM (SELECT array_agg(nullif(i, i / 7 * 7)::int8)
                 FROM generate_series(0, 999999) i) x (a)"""
    )
