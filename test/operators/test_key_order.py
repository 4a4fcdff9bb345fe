"""Seeded keys and tables: each function gives for uuid and text what it gives for their ranks."""

import random
import uuid

import pytest

from harness import calls
from harness.checks import is_close

COUNT = 1001


def random_uuid(rng):
    return uuid.UUID(bytes=rng.randbytes(16))


def uuid_of_extremes(rng):
    """Many share a half, and many have a half that is zero, as the end of a text is."""
    halves = [bytes(8), b"\xff" * 8, b"\x80" + bytes(7), bytes(7) + b"\x01", rng.randbytes(8)]
    return uuid.UUID(bytes=rng.choice(halves) + rng.choice(halves))


def short_text(rng):
    """With '', spaces, both cases, and characters whose bytes would be negative if signed."""
    return "".join(rng.choices(" aA\x01\x7fé\U0010ffff", k=rng.randrange(10)))


def text_with_long_prefix(rng):
    return "https://example.com/" * 20 + str(rng.randrange(10**6))


def nested_prefix(rng):
    return "m" * rng.randrange(900) + rng.choice(["", "a", "z"])


FAMILIES = [
    ("uuid", random_uuid),
    ("uuid", uuid_of_extremes),
    ("text", short_text),
    ("text", text_with_long_prefix),
    ("text", nested_prefix),
]


def ascending_keys(rng, make_key):
    keys = set()
    while len(keys) < COUNT:
        keys.add(make_key(rng))
    return sorted(keys)


def make_tables(db, key_type, keys, seed):
    """The usual tables, each without a random third of its rows, so that their keys differ."""
    db.table("key_list", f"rank int PRIMARY KEY, key {key_type}", enumerate(keys))
    db.execute(calls.tables(key_type, "(SELECT key FROM key_list WHERE rank = $1)"))
    db.execute("SELECT setseed(%s)", [seed])
    for name in calls.table_names(db):
        if name != "key_list":
            db.execute(f"DELETE FROM {name} WHERE random() < 0.33")


def answers(db, key_type, keys, seed):
    rank_of = {key: rank for rank, key in enumerate(keys) if key_type != "bigint"}

    def ranked(value):
        if isinstance(value, list | tuple):
            return [ranked(each) for each in value]
        return rank_of.get(value, value) if isinstance(value, str | uuid.UUID) else value

    make_tables(db, key_type, keys, seed)
    names = calls.functions_of_key_order(db)
    found = {name: ranked(calls.answer(db, name, key_type)) for name in names}
    calls.drop_tables(db)
    return found


@pytest.mark.parametrize(("key_type", "make_key"), FAMILIES)
def test_every_function_depends_only_on_the_order_of_keys(db, key_type, make_key, long_run):
    rng = random.Random(make_key.__name__)
    for _ in range(20 if long_run else 1):
        seed = rng.random()
        expected = answers(db, "bigint", range(COUNT), seed)
        got = answers(db, key_type, ascending_keys(rng, make_key), seed)
        assert [name for name in expected if not is_close(got[name], expected[name])] == []
        assert sum(isinstance(rows, list) for rows in expected.values()) > 0.9 * len(expected)


@pytest.mark.parametrize(("key_type", "make_key"), FAMILIES)
def test_relations_and_lists_with_different_keys(db, key_type, make_key):
    rng = random.Random(make_key.__name__)
    keys = ascending_keys(rng, make_key)
    rank_of = {key: rank for rank, key in enumerate(keys)}
    rank_of[None] = None
    queries = [
        "sparse_add('a', 'b')",
        "sparse_add('empty', 'b')",
        "sparse_mask('b', 'a')",
        "spgemm('a', 'b')",
        "spmv('b', 'v')",
        "remap('m', %(nodes)s)",
        "array_renumber(%(nodes)s, sorted => true)",
        "k_hop('a', %(nodes)s, 2)",
        "k_hop('empty', %(nodes)s, 2)",
        "bipartite_subgraph('b', %(nodes)s, %(others)s)",
    ]

    def some_edges(ranks):
        return [(rng.choice(ranks), rng.choice(ranks), rng.randrange(9)) for _ in range(600)]

    a, b = some_edges(range(0, 700, 2)), some_edges(range(300, COUNT, 3))
    held = rng.sample(range(COUNT), 400)
    lists = {name: rng.choices([*range(COUNT), None], k=300) for name in ("nodes", "others")}

    def run(schema, sql_type, key):
        for name, edges in ("a", a), ("b", b), ("empty", []):
            rows = [(key[src], key[dst], weight) for src, dst, weight in edges]
            db.table(name, f"src {sql_type}, dst {sql_type}, weight float8", rows)
        numbered = [(key[rank], i) for i, rank in enumerate(held)]
        db.table("v", f"node {sql_type}, value float8", numbered)
        db.table("m", f"key {sql_type}, idx bigint", numbered)
        given = {name: [None if r is None else key[r] for r in lists[name]] for name in lists}
        typed = [query.replace(")s", f")s::{sql_type}[]") for query in queries]
        return [db.execute(f"SELECT * FROM {schema}.{query}", given).fetchall() for query in typed]

    expected = run("gpugraph", "bigint", range(COUNT))
    for query, got, rows in zip(queries, run(calls.SCHEMAS[key_type], key_type, keys), expected):
        ranked = [tuple(rank_of.get(value, value) for value in row) for row in got]
        assert ranked == rows != [], query


def test_resident_relations_stay_matched_as_their_partners_change(db):
    for name, rows in {"a": ["bd", "df"], "b": ["ab", "de"], "c": ["cd", "fg"]}.items():
        db.table(name, "src text, dst text", rows)
        db.execute(f"SELECT gpugraph.track('{name}')")

    def check(*names):
        ours = db.rows("SELECT src, dst FROM gpugraph_text.sparse_add(%s, %s)", *names)
        assert ours == db.rows("TABLE {} UNION TABLE {} ORDER BY 1, 2".format(*names))

    def bytes_of_a():
        return db.value("SELECT bytes FROM gpugraph.resident WHERE relation = 'a'::regclass")

    sizes = []
    for key in "zya":
        for names in ["ab", "ac", "ba", "ab", "cb", "aa", "ac"]:
            check(*names)
        sizes.append(bytes_of_a())
        db.execute("INSERT INTO b VALUES (%s, 'bb')", [key])
    assert len(set(sizes)) == 1
