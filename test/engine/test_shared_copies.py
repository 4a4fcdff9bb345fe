"""Filters of shared copies, against fresh builds of the rows that pass. No PostgreSQL is involved."""

import contextlib
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness.cluster import wait_until
from harness.engine import Engine, EngineError
from harness.engine_conditions import (
    AND,
    ATTRIBUTES,
    OR,
    TENANT,
    TEST,
    TIME,
    between,
    passes,
    program,
    random_attributes,
    random_condition,
    tenant,
)
from harness.engine_rows import INTEGERS, KEY_TYPES, WEIGHTS, column, exactly, make_keys, outcome

# The engine indexes no copy that has fewer than 4,096 rows.
INDEXED_ROWS = 6000


class Shared:
    """Rows, and a shared copy in the engine that follows them by merging alone."""

    def __init__(self, client, kind, dtypes, rows):
        self.client, self.kind, self.dtypes, self.rows = client, kind, dtypes, rows
        self.copy = client.build_shared(kind, ATTRIBUTES, *self.columns(rows))

    def columns(self, rows):
        dtypes = self.dtypes + ("i8",) * ATTRIBUTES
        return [column([row[i] for row in rows], dtype) for i, dtype in enumerate(dtypes)]

    def merged(self, removed, added):
        columns = self.columns(removed + added)
        return self.client.merge_shared(self.kind, ATTRIBUTES, self.copy, len(removed), *columns)

    def change(self, rng, new_row):
        rng.shuffle(self.rows)
        count = rng.choice([0, 1, 1, 3, 30])
        removed, self.rows = self.rows[:count], self.rows[count:]
        added = [new_row() for _ in range(rng.choice([0, 1, 2, 40]))]
        if rng.random() < 0.3:  # an update of attributes alone
            added = [row[:-ATTRIBUTES] + new_row()[-ATTRIBUTES:] for row in removed]
        old, self.copy = self.copy, self.merged(removed, added)
        self.rows += added
        old.release()

    def check(self, condition, observe):
        """Returns what was observed."""
        filtered = self.client.filter(self.copy, program(condition))
        rows = [row for row in self.rows if passes(condition, row[-ATTRIBUTES:])]
        seen = observe(filtered)
        filtered.release()
        try:
            fresh = self.client.build(self.kind, *self.columns(rows)[:-ATTRIBUTES])
        except EngineError as error:
            assert seen == [error.args] * len(seen), condition
        else:
            assert seen == observe(fresh), condition
            fresh.release()
        return seen


def observe_graph(client, graph, keys):
    seeds = {"nodes": keys[:50], "fanouts": np.array([3, 2]), "random_seed": 1}
    seeds |= {"weighted": False, "replace": False, "time_column": None}
    return [
        outcome(client, "nodes", 1, graph=graph),
        outcome(client, "csr", 1, graph=graph),
        outcome(client, "lookup", 0, map=graph, queries=keys, missing=None),
        outcome(client, "sample", 3, graph=graph, direction="in", **seeds),
        outcome(client, "components", 3, graph=graph),
        outcome(client, "node_features", 1, graph=graph),
    ]


@pytest.mark.parametrize(
    ("key_type", "values", "nulls"),
    [
        ("bigint", (None, None), 0),
        ("bigint", (None, "i8"), 0.9),
        ("bigint", ("f8", "i8", "i8"), 0.01),
        ("uuid", ("f8", None), 0.1),
        ("text", ("f8", "i8"), 0.1),
    ],
)
@pytest.mark.parametrize(("nodes", "rows"), [(1, 30), (1500, INDEXED_ROWS)])
def test_a_filtered_graph_equals_a_built_one(
    client, key_type, values, nulls, nodes, rows, long_run
):
    rng = random.Random(f"{key_type} {values} {nodes}")
    dtype, keys = make_keys(rng, key_type, nodes)
    queries, tenants = column(keys, dtype), rows // 15

    def pick(choices, null_share=nulls):
        return None if rng.random() < null_share else rng.choice(choices)

    def new_row():
        ends = [pick(keys[:4] if rng.random() < 0.2 else keys, nulls / 3) for _ in range(2)]
        own = (*ends, pick(WEIGHTS), pick(INTEGERS), pick(INTEGERS))[: 2 + len(values)]
        return own + random_attributes(rng, tenants, nulls / 10)

    graph = Shared(client, "graph", (dtype, dtype, *values), [new_row() for _ in range(rows)])
    for _ in range(300 if long_run else 10):
        for condition in random_condition(rng, tenants), tenant(rng.randrange(tenants)):
            graph.check(condition, lambda copy: observe_graph(client, copy, queries))
        graph.change(rng, new_row)


@pytest.mark.parametrize("key_type", ["uuid", "text"])
@pytest.mark.parametrize("integers_first", [True, False])
def test_a_graph_whose_ends_differ_in_type_is_filtered(client, key_type, integers_first):
    rng = random.Random(key_type)
    sides = [make_keys(rng, "bigint", 20), make_keys(rng, key_type, 20)]
    sides = sides if integers_first else sides[::-1]

    def new_row():
        ends = [rng.choice([*keys, None]) for _, keys in sides]
        return (*ends, None, None, *random_attributes(rng, 5, 0.1))

    dtypes = (sides[0][0], sides[1][0], None, None)
    graph = Shared(client, "graph", dtypes, [new_row() for _ in range(60)])
    for number in range(6):
        graph.check(tenant(number), lambda copy: [outcome(client, "csr", 1, graph=copy)])
        graph.change(rng, new_row)


def observe_searches(client, graph, starts, goals):
    seen = []
    for direction in "out", "in", "both":
        given = {"graph": graph, "direction": direction}
        seen += [outcome(client, "k_hop", 1, nodes=starts, hops=hops, **given) for hops in (2, -1)]
        for weighted, limit in (False, np.inf), (True, np.inf), (True, 2.5):
            given |= {"weighted": weighted, "max_distance": limit}
            seen.append(outcome(client, "shortest_paths", 22, src=starts, dst=goals, **given))
            seen += [
                outcome(
                    client, "distances", 11, nodes=starts, per_start=apart, max_degree=-1, **given
                )
                for apart in (False, True)
            ]
    return seen


@pytest.mark.parametrize(
    ("key_type", "weights"),
    [
        ("bigint", None),
        ("bigint", [0.0, 1.0, 2.0, 3.0]),
        ("text", [0.0, -0.0, 0.1, 0.7] + [1.0] * 50),
        ("uuid", [1.0, 2.0] * 100 + [np.inf]),
        ("bigint", [1.0, 2.0] * 300 + [None, -1.0, np.nan]),
    ],
)
@pytest.mark.parametrize(("nodes", "rows"), [(20, 100), (700, 3000)])
def test_a_search_that_tests_edges_finds_the_same(client, key_type, weights, nodes, rows, long_run):
    rng = random.Random(f"{key_type} {weights} {nodes}")
    dtype, keys = make_keys(rng, key_type, nodes)

    def new_row():
        ends = [
            rng.choice(keys[:2] if rng.random() < 0.25 else [*keys[:-1], None]) for _ in range(2)
        ]
        values = rng.choice(weights or [0]), rng.choice([*range(20), None])
        return (*ends, *values, *random_attributes(rng, 3, 0.05))

    dtypes = (dtype, dtype, weights and "f8", "i8")
    graph = Shared(client, "graph", dtypes, [new_row() for _ in range(rows)])
    for turn in range(100 if long_run else 4):
        starts = [*rng.sample(keys, 6), keys[0], keys[-1], None]
        goals = column([starts[0], *rng.sample(keys, 6), keys[-1], keys[1]], dtype)
        starts = column(starts, dtype)
        window = between(TIME, 100, 100 + rng.choice([30, 300, 700]))
        graph.check(
            random_condition(rng, 3) if turn % 2 else window,
            lambda copy, a=starts, b=goals: observe_searches(client, copy, a, b),
        )
        graph.change(rng, new_row)


def test_a_limit_on_degrees_counts_only_the_edges_that_pass(client):
    rows = [(1, 2, 0), (2, 3, 0), (2, 4, 1), (2, 5, 1)]
    rows = [(src, dst, None, None, owner, 0, 0, 0) for src, dst, owner in rows]
    graph = Shared(client, "graph", ("i8", "i8", None, None), rows)
    given = {"direction": "out", "weighted": False, "max_distance": np.inf, "per_start": False}
    filtered = client.filter(graph.copy, program(tenant(0)))
    found = client.call("distances", graph=filtered, nodes=np.array([1]), max_degree=1, **given)
    assert found.columns()[1].tolist() == [1, 2, 3]


@pytest.mark.parametrize("key_type", KEY_TYPES)
@pytest.mark.parametrize(
    ("kind", "values"),
    [("map", None), ("map", "i8"), ("vector", "f8"), ("features", ("f4", (2, 3)))],
)
def test_other_kinds_equal_built_ones_and_raise_their_errors(client, key_type, kind, values):
    rng = random.Random(f"{key_type} {kind} {values}")
    dtype, keys = make_keys(rng, key_type, 200)
    queries = column(keys, dtype)
    loops = client.build("graph", queries, queries, None, None)

    def observe(copy):
        if kind == "map":
            return [
                outcome(client, "renumber", 1, map=copy),
                outcome(client, "count_keys", 1, map=copy, top=-1),
                outcome(client, "lookup", 0, map=copy, queries=queries, missing=None),
            ]
        given = {"graph": loops, "direction": "out", kind: copy, "reduce": "sum", "hops": 1}
        return [outcome(client, "spmv" if kind == "vector" else "spmm64", 1, **given)]

    def new_row():
        value = rng.randrange(400) + (np.arange(6).reshape(2, 3) if kind == "features" else 0)
        own = rng.choice([*keys, None]), value if rng.random() > 0.05 else None
        return own + random_attributes(rng, 400, 0.01)

    relation = Shared(client, kind, (dtype, values), [new_row() for _ in range(INDEXED_ROWS)])
    errors = []
    for _ in range(8):
        for condition in random_condition(rng, 400), tenant(rng.randrange(400)), tenant(7):
            errors.append(relation.check(condition, observe)[0][0] == "23505")
        relation.change(rng, new_row)
    assert not all(errors)
    assert any(errors) == (values is not None)


def test_a_merge_removes_the_value_that_it_was_given(client):
    rows = [(1, value, 0, 0, 0, 0) for value in (5, 6, 7)]
    for kept in rows:
        times = Shared(client, "map", ("i8", "i8"), rows)
        merged = times.merged([row for row in rows if row != kept], [])
        numbers = client.call("renumber", map=client.filter(merged, program(tenant(0)))).columns()
        assert numbers[1].tolist() == [kept[1]]
    for missing in (1, 8, 0, 0, 0, 0), (1, 5, 1, 0, 0, 0), (1, 5, 0, 0, 0, None):
        with pytest.raises(EngineError, match="not there"):
            times.merged([missing], [])


@pytest.mark.parametrize(("kind", "values"), [("graph", ("i8", "f8", "i8")), ("times", ("i8",))])
def test_a_copy_may_start_empty_and_become_empty(client, kind, values):
    row = (1, 2, 0.5, 3)[: 1 + len(values)] + (0, 0, 0, 0)
    relation = Shared(client, kind, ("i8", *values), [])
    relation.copy = relation.merged([], [row])
    relation.copy = relation.merged([row], [])
    with pytest.raises(EngineError, match="not there"):
        relation.merged([row], [])


def test_a_long_list_may_come_as_a_column_or_as_an_upload(client):
    numbers = np.arange(150_000)
    graph = client.build_shared("graph", 1, numbers, numbers + 1, None, None, numbers)
    listed = np.concatenate([[TEST, 0, 1, 0, 100_000], np.repeat(np.arange(100_000) * 3, 2)])
    for condition in listed, client.upload(listed):
        filtered = client.call("filter", base=graph, condition=condition)
        assert np.array_equal(client.call("edges", graph=filtered).columns()[0], numbers[::3])


@pytest.mark.parametrize(
    "words",
    [
        [],
        [0],
        [AND, 1],
        [AND, 0, AND, 0],
        [AND, 0] + [OR, 1] * 32,
        [TEST, 1, 1, 0, 0],
        [TEST, 0, 2, 0, 0],
        [TEST, 0, 1, 0, 1, 5],
        [TEST, 0, 1, 0, 1, 5, 4],
        [TEST, 0, 1, 0, 2, 1, 5, 5, 6],
    ],
)
def test_a_malformed_condition_is_refused(client, words):
    one = np.array([1])
    with pytest.raises(EngineError, match=r"XX000.*condition"):
        client.filter(client.build_shared("graph", 1, one, one, None, None, one), words)


def test_no_operator_takes_a_shared_copy_without_a_filter(client):
    one = np.array([1])
    with pytest.raises(EngineError, match="without a filter"):
        client.call("edges", graph=client.build_shared("graph", 1, one, one, None, None, one))


def build_chain(client, edges, tenants):
    numbers = np.arange(edges)
    columns = numbers, numbers + 1, None, None, numbers * tenants // edges
    return client.build_shared("graph", 1, *columns)


def count_edges(client, copy, condition):
    filtered = client.filter(copy, program(condition))
    result = client.call("edges", graph=filtered)
    count = len(result.columns()[0])
    filtered.release()
    return count


def test_only_what_recurs_is_kept_and_within_bounds(device):
    with Engine(device) as engine:
        client = engine.connect()
        graph = build_chain(client, 40_000, 1000)
        bare = client.status().memory_used
        count_edges(client, graph, between(TENANT, 0, 500))
        assert client.status().memory_used == bare
        count_edges(client, graph, between(TENANT, 0, 500))
        assert client.status().memory_used > bare
        for last in list(range(501, 540)) * 2:
            assert count_edges(client, graph, between(TENANT, 0, last)) == 40 * (last + 1)
        assert bare + (8 << 20) < client.status().memory_used <= bare + (16 << 20)
        graph.release()
        assert client.status().memory_used == 0


def test_what_is_kept_gives_way_even_while_its_copy_is_pinned(device):
    with Engine(device) as engine:
        client = engine.connect()
        graph = build_chain(client, 40_000, 1000)
        engine.set_memory_limit(client.status().memory_used + (5 << 20))
        for last in range(500, 520):
            for _ in range(3):
                assert count_edges(client, graph, between(TENANT, 0, last)) == 40 * (last + 1)


def test_a_small_tenant_and_a_small_search_need_little_memory(device):
    """Even one bit for each edge would not fit, so neither makes a pass over the edges."""
    with Engine(device) as engine:
        client = engine.connect()
        numbers = np.arange(2_000_000)
        columns = numbers % 1000, numbers * 7 % 1000, None, None, numbers // 100
        graph = client.build_shared("graph", 1, *columns)
        count_edges(client, graph, tenant(0))
        merged = client.merge_shared(
            "graph", 1, graph, 0, *[c if c is None else c[:1] for c in columns]
        )
        engine.set_memory_limit(client.status().memory_used + 100_000)
        assert count_edges(client, graph, tenant(5)) == 100
        assert count_edges(client, merged, tenant(0)) == 101
        wide = client.filter(merged, program(between(TENANT, 10, 19_000)))
        found = client.call("k_hop", graph=wide, nodes=np.array([1]), hops=2, direction="out")
        assert found.columns()[0].tolist() == [1, 7, 49]


def test_a_merge_does_without_an_index_that_it_has_no_room_for(device):
    with Engine(device) as engine:
        client = engine.connect()
        numbers = np.arange(200_000)
        columns = numbers % 100, numbers * 7 % 100, None, None, numbers // 100
        graph = client.build_shared("graph", 1, *columns)
        bare = client.status().memory_used
        count_edges(client, graph, tenant(0))
        indexed = client.status().memory_used
        assert indexed > bare
        engine.set_memory_limit(indexed + bare + (indexed - bare) // 2)
        merged = client.merge_shared(
            "graph", 1, graph, 0, *[c if c is None else c[:1] for c in columns]
        )
        assert count_edges(client, merged, tenant(0)) == 101


def test_clients_share_a_copy_while_memory_is_short(device):
    with Engine(device) as engine:
        graph = build_chain(engine.connect(), 40_000, 1000)
        engine.set_memory_limit(engine.clients[0].status().memory_used + (3 << 20))

        def work(client, rng):
            for _ in range(60):
                last = rng.choice([0, 3, 100, 200, 300])
                assert count_edges(client, graph, between(TENANT, 0, last)) == 40 * (last + 1)

        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(work, engine.connect(), random.Random(i)) for i in range(4)]
        for job in jobs:
            job.result()


@pytest.mark.parametrize("key_type", ["bigint", "text"])
@pytest.mark.parametrize("kind", ["graph", "map"])
def test_a_failure_at_each_allocation_leaks_nothing_and_changes_no_answer(device, key_type, kind):
    rng = random.Random(1)
    dtype, keys = make_keys(rng, key_type, INDEXED_ROWS)
    dtypes = (dtype, dtype, "f8", "i8") if kind == "graph" else (dtype, "i8")
    rows = [
        ((key, rng.choice(keys[:9]) if i % 50 else None, 1.0, i) if kind == "graph" else (key, i))
        + random_attributes(rng, 300, 0.01)
        for i, key in enumerate(keys)
    ]
    with Engine(device) as engine:
        client = engine.connect()

        def despite_failures(work):
            for allocation in itertools.count(1):
                assert allocation < 500
                engine.fail_allocation(allocation)
                with contextlib.suppress(EngineError):
                    result = work()
                    engine.fail_allocation(0)
                    return result

        def observe(copy):
            return [despite_failures(lambda: exactly(client.call("renumber", 1, map=copy)))]

        relation = Shared(client, kind, dtypes, rows)
        for condition in (OR, [tenant(1), tenant(2)]), between(TIME, 0, 500):
            relation.check(condition, observe)
        relation.check(tenant(3), lambda copy: [outcome(client, "renumber", 1, map=copy)])

        upload = client.upload(*relation.columns(rows[:1]))
        given = {"rows": upload, "kind": kind, "attributes": ATTRIBUTES}
        key_columns = 3 if kind == "graph" else 1
        despite_failures(lambda: client.call("build_shared", key_columns, **given)).release()
        base, relation.rows = relation.copy, rows[1:]
        relation.copy = despite_failures(
            lambda: client.call("merge_shared", key_columns, base=base, removed=1, **given)
        )
        relation.check(tenant(rows[0][-ATTRIBUTES]), observe)
        for handle in upload, base, relation.copy:
            handle.release()
        wait_until(lambda: client.status().memory_used == 0)
