"""The engine's merges, against fresh builds of the same rows. No PostgreSQL is involved."""

import contextlib
import itertools
import random

import numpy as np
import pytest

from harness.cluster import wait_until
from harness.engine import Engine, EngineError
from harness.engine_rows import INTEGERS, KEY_TYPES, WEIGHTS, column, exactly, make_keys


class Relation:
    """Rows, and a copy in the engine that follows them by merging alone."""

    def __init__(self, client, kind, dtypes, rows):
        self.client, self.kind, self.dtypes, self.rows = client, kind, dtypes, rows
        self.copy = self.build()

    def columns(self, rows):
        return [column([row[i] for row in rows], dtype) for i, dtype in enumerate(self.dtypes)]

    def build(self):
        return self.client.build(self.kind, *self.columns(self.rows))

    def merged(self, removed, added):
        return self.client.merge(self.kind, self.copy, len(removed), *self.columns(removed + added))

    def take(self, rng, count):
        rng.shuffle(self.rows)
        taken, self.rows = self.rows[:count], self.rows[count:]
        return taken

    def apply(self, removed, added, observe):
        before, old = observe(self.copy), self.copy
        self.copy = self.merged(removed, added)
        self.rows += added
        fresh = self.build()
        assert observe(self.copy) == observe(fresh)
        assert observe(old) == before
        fresh.release()
        old.release()


def amounts(rng, held):
    """How many rows to remove and to add: mostly few, and sometimes all or many."""
    return rng.choice([0, 0, 1, 1, 3, 30, held]), rng.choice([0, 1, 1, 2, 30, 600])


def sample(client, graph, keys, direction):
    seeds = {"nodes": keys, "fanouts": np.array([3, 2]), "random_seed": 1}
    seeds |= {"weighted": False, "replace": False, "time_column": None}
    return exactly(client.call("sample", 3, graph=graph, direction=direction, **seeds))


def sample_at(client, graph, keys, direction):
    """Each key draws up to each of a few times, so that any entry out of place changes a draw."""
    seeds = {"nodes": keys.repeat(3), "times": np.tile([-1, 1, 2**63 - 1], len(keys))}
    seeds |= {"fanouts": np.array([3]), "random_seed": 1, "since": None, "inclusive": True}
    return exactly(
        client.call("sample_at", 6, graph=graph, direction=direction, strategy="uniform", **seeds)
    )


def similarity(client, graph, keys):
    return exactly(client.call("similarity", 3, graph=graph, src=keys, dst=keys[::-1].copy()))


def observe_graph(client, graph, keys, is_timed=False):
    return [
        exactly(client.call("nodes", 1, graph=graph)),
        exactly(client.call("csr", 1, graph=graph)),
        exactly(client.call("lookup", map=graph, queries=keys, missing=None)),
        *(sample(client, graph, keys, way) for way in ("in", "both")),
        similarity(client, graph, keys),
        *(sample_at(client, graph, keys, way) for way in ("out", "in", "both") if is_timed),
    ]


@pytest.mark.parametrize(
    ("key_type", "values", "nulls"),
    [
        ("bigint", (None, None), 0),
        ("bigint", (None, None), 0.2),
        ("bigint", ("f8", None), 0),
        ("bigint", (None, "i8"), 0.9),
        ("bigint", ("f8", "i8"), 0.02),
        ("bigint", ("f8", "i8", "i8"), 0.2),
        ("bigint", (None, None, "i8"), 0),
        ("bigint", (None, "i8", "i8"), 0.9),
        ("uuid", ("f8", "i8"), 0.1),
        ("text", ("f8", "i8", "i8"), 0.1),
    ],
)
@pytest.mark.parametrize("nodes", [2, 400])
def test_a_merged_graph_equals_a_built_one(client, key_type, values, nulls, nodes, long_run):
    rng = random.Random(f"{key_type} {values} {nulls} {nodes}")
    dtype, keys = make_keys(rng, key_type, nodes)
    queries = column(keys, dtype)

    def pick(choices, null_share=nulls):
        return None if rng.random() < null_share else rng.choice(choices)

    def new_row(ends=None):
        ends = ends or (pick(keys, nulls / 3), pick(keys, nulls / 3))
        return (*ends, pick(WEIGHTS), pick(INTEGERS), pick(INTEGERS))

    is_timed = len(values) == 3
    graph = Relation(client, "graph", (dtype, dtype, *values), [new_row() for _ in range(nodes)])
    for _ in range(1000 if long_run else 25):
        fewer, more = amounts(rng, len(graph.rows))
        removed = graph.take(rng, fewer)
        is_update = rng.random() < 0.25
        added = [new_row(r[:2]) for r in removed] if is_update else [new_row() for _ in range(more)]
        graph.apply(removed, added, lambda copy: observe_graph(client, copy, queries, is_timed))


def test_a_large_graph_takes_few_changes_and_many(client):
    rng = np.random.default_rng(1)

    def new_rows(count, nodes):
        ends = (rng.random((2, count)) ** 3 * nodes).astype(np.int64)
        return np.vstack([ends, rng.integers(0, 3, (3, count))])

    def columns(rows):
        return rows[0], rows[1], rows[2].astype(float), rows[3], rows[4]

    queries = rng.integers(0, 60_000, 3000)
    rows = new_rows(150_000, 50_000)
    graph = client.build("graph", *columns(rows))
    observe_graph(client, graph, queries, True)
    for removed, added in [(1, 1), (0, 3), (6000, 5000), (20_000, 15_000), (200, 0)]:
        more = new_rows(added, 60_000)
        graph = client.merge(
            "graph", graph, removed, *columns(np.hstack([rows[:, :removed], more]))
        )
        rows = np.hstack([rows[:, removed:], more])
        fresh = client.build("graph", *columns(rows))
        assert observe_graph(client, graph, queries, True) == observe_graph(
            client, fresh, queries, True
        )


def test_keys_that_come_and_go_never_fill_the_hash_table(client):
    keys = Relation(client, "map", ("i8", None), [(i, None) for i in range(20)])
    for i in range(20, 150):
        removed, queries = [keys.rows.pop(0)], np.arange(-2, 152)
        keys.apply(removed, [(i, None)], lambda copy, q=queries: observe_map(client, copy, q))


def observe_map(client, built, keys):
    return [
        exactly(client.call("renumber", 1, map=built)),
        exactly(client.call("count_keys", 1, map=built, top=-1)),
        exactly(client.call("lookup", map=built, queries=keys, missing=None)),
    ]


@pytest.mark.parametrize("key_type", KEY_TYPES)
def test_a_merged_map_of_repeated_keys_equals_a_built_one(client, key_type):
    rng = random.Random(key_type)
    dtype, keys = make_keys(rng, key_type, 400)
    queries = column(keys, dtype)
    relation = Relation(client, "map", (dtype, None), [(key, None) for key in keys[::2]])
    for _ in range(25):
        fewer, more = amounts(rng, len(relation.rows))
        removed = relation.take(rng, fewer)
        added = [(key, None) for key in rng.choices([*keys, None], k=more)]
        relation.apply(removed, added, lambda copy: observe_map(client, copy, queries))


def unused(rng, choices, relation, field, count):
    """Up to `count` values that no row has in that field, a few of them NULL."""
    free = sorted(set(choices) - {row[field] for row in relation.rows})
    return [v if rng.random() > 0.05 else None for v in rng.sample(free, min(count, len(free)))]


@pytest.mark.parametrize("key_type", KEY_TYPES)
def test_a_merged_map_with_its_own_numbers_equals_a_built_one(client, key_type):
    rng = random.Random(key_type)
    dtype, keys = make_keys(rng, key_type, 400)
    queries, numbers = column(keys, dtype), make_keys(rng, "bigint", 400)[1]
    relation = Relation(client, "map", (dtype, "i8"), [])
    for _ in range(25):
        fewer, more = amounts(rng, len(relation.rows))
        removed = relation.take(rng, fewer)
        added = zip(unused(rng, keys, relation, 0, more), unused(rng, numbers, relation, 1, more))
        relation.apply(removed, list(added), lambda copy: observe_map(client, copy, queries))


@pytest.mark.parametrize(
    ("kind", "key_type", "values"),
    [
        ("vector", "bigint", "f8"),
        ("features", "bigint", ("f4", (3,))),
        ("features", "uuid", ("f8", (2, 20))),
        ("features", "text", ("f4", (1,))),
    ],
)
def test_merged_features_equal_built_ones(client, kind, key_type, values):
    rng = random.Random(f"{kind} {key_type}")
    dtype, keys = make_keys(rng, key_type, 400)
    loops = client.build("graph", column(keys, dtype), column(keys, dtype), None, None)

    def observe(copy):
        given = {"graph": loops, "direction": "out", kind: copy, "reduce": "sum", "hops": 1}
        return exactly(client.call("spmv" if kind == "vector" else "spmm64", 1, **given))

    def new_value():
        shape = () if kind == "vector" else values[1]
        return np.arange(np.prod(shape)).reshape(shape) + rng.random()

    relation = Relation(client, kind, (dtype, values), [])
    for _ in range(25):
        fewer, more = amounts(rng, len(relation.rows))
        removed = relation.take(rng, fewer)
        added = [
            (key, new_value() if rng.random() > 0.05 else None)
            for key in unused(rng, keys, relation, 0, more)
        ]
        relation.apply(removed, added, observe)


GRAPH = "graph", ("i8", "i8", "f8", "i8"), [(1, 2, 0.0, 7), (1, 2, 0.0, 7), (3, None, 1.0, 8)]
COUNTED = "map", ("i8", None), [(1, None), (1, None)]
NUMBERED = "map", ("i8", "i8"), [(1, 10), (2, 20)]
VECTOR = "vector", ("i8", "f8"), [(1, 0.0), (2, 2.0)]
TIMES = "times", ("i8", "i8"), [(1, 10), (2, 20)]


@pytest.mark.parametrize(
    ("relation", "removed", "added"),
    [
        (GRAPH, [(2, 1, 0.0, 7)], []),
        (GRAPH, [(1, 9, 0.0, 7)], []),
        (GRAPH, [(0, 2, 0.0, 7)], [(0, 2, 1.0, 7)]),
        (GRAPH, [(1, 2, -0.0, 7)], []),
        (GRAPH, [(1, 2, None, 7)], []),
        (GRAPH, [(1, 2, 0.0, None)], []),
        (GRAPH, [(1, 2, 0.0, 7)] * 3, [(1, 2, 5.0, 7)]),
        (GRAPH, [(1, None, 0.0, 7)], [(None, 1, 0.0, 7)]),
        (COUNTED, [(1, None)] * 3, []),
        (COUNTED, [(2, None)], []),
        (NUMBERED, [(1, 20)], []),
        (NUMBERED, [], [(1, 30)]),
        (NUMBERED, [], [(3, 10)]),
        (NUMBERED, [], [(3, 30), (3, 40)]),
        (VECTOR, [(1, -0.0)], []),
        (VECTOR, [(3, 0.0)], []),
        (VECTOR, [(1, 0.0)] * 2, []),
        (VECTOR, [], [(1, 5.0)]),
        (VECTOR, [(1, 0.0)], [(1, 5.0), (1, 6.0)]),
        (TIMES, [(1, 11)], []),
    ],
)
def test_changes_that_do_not_fit_the_copy_are_refused(client, relation, removed, added):
    with pytest.raises(EngineError, match=r"not there|more than once"):
        Relation(client, *relation).merged(removed, added)


@pytest.mark.parametrize(
    ("kind", "dtypes", "row", "other"),
    [
        ("times", ("i8", "i8"), (1, 10), (1, 11)),
        ("graph", ("i8", "i8", None, None, "i8"), (1, 2, 0, 0, 10), (1, 2, 0, 0, None)),
    ],
)
def test_a_merge_keeps_times(client, kind, dtypes, row, other):
    relation = Relation(client, kind, dtypes, [row])
    relation.copy = relation.merged([row], [other])
    relation.merged([other], [])
    with pytest.raises(EngineError, match="not there"):
        relation.merged([row], [])


def test_features_of_another_shape_are_refused(client):
    features = client.build("features", np.array([1]), np.ones((1, 4)))
    with pytest.raises(EngineError, match="2202E"):
        client.merge("features", features, 0, np.array([2]), np.ones((1, 2, 2)))


def test_a_merge_shares_the_arrays_that_stay_as_they_were(device):
    def cost(removed, *columns):
        before = client.status().memory_used
        client.merge("graph", graph, removed, *map(np.array, columns), None)
        return client.status().memory_used - before

    with Engine(device) as engine:
        client, nodes = engine.connect(), np.arange(1000)
        graph = client.build("graph", nodes, nodes, np.ones(1000), None)
        assert cost(0, [5], [6], [1.0]) == (8 + 4 + 8) * 1001  # offsets, targets and weights
        cost(1, [5], [5], [1.0])  # the first removal leaves the base with its in-degrees
        assert cost(1, [5, 5], [5, 5], [1.0, 2.0]) == (8 + 8) * 1000  # weights and in-degrees


USES = {
    "both": lambda *given: sample(*given, "both"),
    "links": similarity,
    "timeline": lambda *given: sample_at(*given, "in"),
}


@pytest.mark.parametrize("use", USES)
def test_a_form_follows_merges_for_as_long_as_it_is_used(device, use):
    def used():
        return client.status().memory_used

    def merge():
        old, graph.copy = graph.copy, graph.merged([], [(5, -len(graph.rows), 0, 0, 7)])
        graph.rows.append(None)
        old.release()

    def derives():
        before = used()
        USES[use](client, graph.copy, np.arange(3))
        return used() - before > 4 * len(graph.rows)

    with Engine(device) as engine:
        client, rng = engine.connect(), np.random.default_rng(1)
        engine.command("small_budget 0")
        rows = [(src, dst, 0, 0, src) for src, dst in rng.integers(100, size=(5000, 2))]
        graph = Relation(client, "graph", ("i8", "i8", None, None, "i8"), rows)
        bare = used()
        assert derives()
        for merges in (1, 1, 3, 3, 1):
            for _ in range(merges):
                merge()
            assert not derives()
        for _ in range(5):
            merge()
        assert used() < 1.05 * bare
        assert derives()


def test_a_merge_does_without_the_forms_that_find_no_memory(device):
    with Engine(device) as engine:
        client, keys = engine.connect(), np.arange(5)
        rows = [(1, 2, 0, 4, 5), (2, 1, 0, 3, 5), (2, 3, 0, 2, 1)]
        graph = Relation(client, "graph", ("i8", "i8", None, "i8", "i8"), rows)
        upload = client.upload(*graph.columns([rows[0], (4, 2, 0, 1, 5)]))
        fresh = Relation(client, "graph", graph.dtypes, [*rows[1:], (4, 2, 0, 1, 5)])
        expected, outcomes = observe_graph(client, fresh.copy, keys, True), []
        for allocation in range(1, 400, 3):
            observe_graph(client, graph.copy, keys, True)
            engine.fail_allocation(allocation)
            merged = None
            with contextlib.suppress(EngineError):
                merged = client.call("merge_graph", base=graph.copy, rows=upload, removed=1)
            engine.fail_allocation(0)
            outcomes.append(merged and merged.reply.bytes)
            assert merged is None or observe_graph(client, merged, keys, True) == expected
        sizes = set(outcomes) - {None}
        assert len(sizes) > 2 and outcomes[-1] == max(sizes)


@pytest.mark.parametrize("key_type", ["bigint", "text"])
def test_a_failure_at_each_allocation_leaks_nothing_and_spares_the_base(device, key_type):
    dtype, (a, b, c, d, *_) = make_keys(random.Random(1), key_type, 4)
    cases = [
        ("graph", (dtype, dtype, "f8", "i8"), [(a, b, 1.0, 1), (c, None, 1.0, 2)], (d, a, None, 3)),
        ("map", (dtype, "i8"), [(a, 2), (b, 1)], (c, 0)),
        ("map", (dtype, None), [(a, None), (b, None)], (b, None)),
        ("vector", (dtype, "f8"), [(a, 2.0), (b, 1.0)], (c, 0.0)),
    ]
    with Engine(device) as engine:
        client = engine.connect()
        for kind, dtypes, rows, added in cases:
            relation = Relation(client, kind, dtypes, rows)
            if kind == "graph":
                observe_graph(client, relation.copy, column([a], dtype))
            upload = client.upload(*relation.columns([rows[0], added]))
            used = client.status().memory_used
            for allocation in itertools.count(1):
                engine.fail_allocation(allocation)
                with contextlib.suppress(EngineError):
                    merged = client.call(
                        f"merge_{kind}", base=relation.copy, rows=upload, removed=1
                    )
                    break
                assert allocation < 500
                wait_until(lambda used=used: client.status().memory_used == used)
            engine.fail_allocation(0)
            assert allocation > 5
            client.merge(kind, merged, 2, *relation.columns([rows[1], added]))
