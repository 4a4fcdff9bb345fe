"""The small executor and pending changes, against the general operators on a fresh build.

No PostgreSQL is involved. One engine follows the rows by changes alone. The other has no small
executor, and builds the rows anew.
"""

import random
from collections import Counter

import numpy as np
import pytest

from harness.engine import Engine, EngineError
from harness.engine_conditions import (
    ATTRIBUTES,
    passes,
    program,
    random_attributes,
    random_condition,
)
from harness.engine_rows import INTEGERS, KEY_TYPES, WEIGHTS, column, make_keys

LENGTHS = [0.0, -0.0, 0.1, 0.2, 0.3, 1.0, 1.0, 2.0, 1e17, 1e308]
DIRECTIONS = ["out", "in", "both"]
# Each function's columns: k for a key, i for an integer and f for a float.
COLUMNS = {
    "lookup": "i",
    "remap": "ki",
    "k_hop": "ki",
    "distances": "kkfki",
    "shortest_paths": "ikkikif",
    "subgraph": "kkfiii",
    "bipartite_subgraph": "kkfiii",
    "similarity": "kkiff",
}


@pytest.fixture(scope="module")
def engines(device):
    with Engine(device) as small, Engine(device) as general:
        small.connect(), general.connect()
        general.command("small_budget 0")
        yield small, general


def answer(client, operator, relation, named):
    """The rows or the error, and whether the small executor gave them: its rows take no memory."""
    key_columns = sum(1 << i for i, kind in enumerate(COLUMNS[operator]) if kind == "k")
    named = {"map" if operator in ("lookup", "remap") else "graph": relation, **named}
    try:
        result = client.call(operator, key_columns, **named)
    except EngineError as error:
        assert error.args[0] != "XX000", error
        return error.args, False
    count = result.reply.columns[0].rows

    def values(items):
        # By their text, which tells the zeros apart and makes NaN equal to itself.
        return [repr(value) for value in ([None] * count if items is None else items.tolist())]

    return [values(items) for items in result.columns()], result.reply.bytes == 0 and count > 0


class Questions:
    def __init__(self, rng, dtype, keys):
        self.rng, self.dtype, self.keys = rng, dtype, keys

    def listed(self, count=None, nulls=0.1):
        rng = self.rng
        count = rng.choice([0, 1, 1, 1, 2, 5, 12]) if count is None else count
        keys = [None if rng.random() < nulls else rng.choice(self.keys) for _ in range(count)]
        return column(keys, self.dtype)

    def arguments(self, operator):
        rng, listed = self.rng, self.listed
        pairs = rng.choice([1, 1, 4])
        search = {
            "direction": rng.choice(DIRECTIONS),
            "max_distance": rng.choice([np.inf, np.inf, 0.0, 0.5, 1.0, 2.5]),
        }
        return {
            "lookup": lambda: {"queries": listed(20), "missing": rng.choice([None, -1, 2**40])},
            "remap": lambda: {"queries": listed(20)},
            "k_hop": lambda: {
                "nodes": listed(),
                "hops": rng.choice([-1, 0, 1, 2, 3]),
                "direction": rng.choice(DIRECTIONS),
            },
            "distances": lambda: {
                "nodes": listed(),
                "weighted": rng.random() < 0.5,
                "per_start": rng.random() < 0.3,
                "max_degree": rng.choice([-1, -1, 0, 2, 4]),
                **search,
            },
            "shortest_paths": lambda: {
                "src": listed(pairs),
                "dst": listed(pairs),
                "weighted": False,
                **search,
            },
            "subgraph": lambda: {"nodes": listed(20)},
            "bipartite_subgraph": lambda: {"src_nodes": listed(), "dst_nodes": listed(20)},
            "similarity": lambda: {"src": listed(pairs), "dst": listed(pairs)},
        }[operator]()

    def pushdown(self, operator):
        """What a query may add: columns that it does not read, conditions, an order and a limit."""
        rng, kinds = self.rng, COLUMNS[operator]
        used = [i for i in range(len(kinds)) if rng.random() < 0.8] or [0]
        added = {"unused_columns": sum(1 << i for i in range(len(kinds)) if i not in used)}
        if rng.random() < 0.2:
            tested = rng.choice(used)
            numbers = np.array(rng.sample([0, 1, 2], 2), "f8" if kinds[tested] == "f" else "i8")
            values = self.listed(3, nulls=0) if kinds[tested] == "k" else numbers
            added |= {"where_column": tested, "where_values": values}
            added["where_accepts"] = rng.randrange(16)
        if rng.random() < 0.2:
            added["order_column"] = terms = rng.sample(used, rng.randint(0, min(2, len(used))))
            for flag in "order_descending", "order_nulls_first":
                added[flag] = [rng.random() < 0.5 for _ in terms]
            added["limit_rows"] = rng.choice([0, 1, 3, 1000])
        return added

    def ask(self, operators):
        return [(name, self.arguments(name) | self.pushdown(name)) for name in operators]


class Followed:
    """Rows, and the input that follows them by changes that may stay pending."""

    def __init__(self, engines, kind, dtypes, rows):
        self.client, self.oracle = (engine.clients[0] for engine in engines)
        self.kind, self.dtypes, self.rows = kind, dtypes, rows
        self.options = {"kind": "graph", "attributes": ATTRIBUTES} if kind == "shared" else {}
        self.input = self.client.call_on_rows(f"build_{kind}", self.columns(rows), **self.options)

    def columns(self, rows):
        return [column([row[i] for row in rows], dtype) for i, dtype in enumerate(self.dtypes)]

    def twin(self, removed=(), added=()):
        """Another version, whose merging leaves this one pending."""
        columns = self.columns([*removed, *added])
        return self.client.change(self.kind, self.input, len(removed), columns, **self.options)

    def change(self, removed, added):
        old, self.input = self.input, self.twin(removed, added)
        old.release()
        for row in removed:
            self.rows.pop(next(i for i, each in enumerate(self.rows) if each is row))
        self.rows += added

    def change_at_random(self, rng, new_row):
        """Removing all the rows of a node makes it vanish."""
        removed = rng.sample(self.rows, min(rng.choice([0, 0, 1, 3]), len(self.rows)))
        if rng.random() < 0.3:
            node = rng.choice(self.rows)[0]
            removed = [row for row in self.rows if node in row[:2]]
        self.change(removed, [new_row() for _ in range(rng.choice([0, 1, 2, 6]) + len(removed))])

    def expected(self, questions, condition=None):
        rows = [row for row in self.rows if not condition or passes(condition, row[-ATTRIBUTES:])]
        columns = self.columns(rows)[: -ATTRIBUTES if condition else None]
        fresh = self.oracle.build("graph" if condition else self.kind, *columns)
        answers = [answer(self.oracle, name, fresh, named) for name, named in questions]
        fresh.release()
        return [rows for rows, _ in answers]

    def given(self, operator, named, condition=None):
        version = self.twin()
        relation = self.client.filter(version, program(condition)) if condition else version
        try:
            return answer(self.client, operator, relation, named)
        finally:
            for handle in {id(relation): relation, id(version): version}.values():
                handle.release()

    def check(self, questions, served, condition=None):
        for (name, named), expected in zip(questions, self.expected(questions, condition)):
            rows, is_small = self.given(name, named, condition)
            assert rows == expected, (name, named, condition)
            served[name] += is_small


def random_graph(engines, rng, key_type, values, kind="graph", weights=LENGTHS):
    """A third of the keys are in no row at first. Returns it with a source of rows and questions."""
    dtype, keys = make_keys(rng, key_type, 40)
    rng.shuffle(keys)

    def new_row(among=keys, nulls=0.05 if kind == "graph" else 0.002):
        ends = [rng.choice(among[:3] if rng.random() < 0.1 else among) for _ in range(2)]
        ends = [None if rng.random() < nulls else key for key in ends]
        own = (*ends, rng.choice(weights), rng.choice([None, *INTEGERS]), rng.choice([None, 1, 2]))
        own = tuple(v if t else None for v, t in zip(own, (dtype, dtype, *values)))
        return own + (random_attributes(rng, 2, 0.1) if kind == "shared" else ())

    dtypes = (dtype, dtype, *values) + ("i8",) * (ATTRIBUTES if kind == "shared" else 0)
    rows = [new_row(keys[:28], 0.05) for _ in range(150 if kind == "shared" else 70)]
    return Followed(engines, kind, dtypes, rows), new_row, Questions(rng, dtype, keys)


@pytest.mark.parametrize("key_type", KEY_TYPES)
@pytest.mark.parametrize("values", [(None, None), ("f8", "i8"), ("f8", None, "i8")])
def test_a_graph_with_pending_changes_gives_the_general_rows(engines, key_type, values, long_run):
    rng, served = random.Random(f"{key_type} {values}"), Counter()
    graph, new_row, questions = random_graph(engines, rng, key_type, values)
    steps = 1000 if long_run else 25
    for _ in range(steps):
        graph.check(questions.ask([*COLUMNS, "distances", "shortest_paths"]), served)
        graph.change_at_random(rng, new_row)
    assert min(served[name] for name in COLUMNS) > steps / 5, served


@pytest.mark.parametrize("key_type", KEY_TYPES)
def test_so_does_one_under_a_condition(engines, key_type, long_run):
    rng, served = random.Random(key_type), Counter()
    graph, new_row, questions = random_graph(engines, rng, key_type, ("f8", "i8"), "shared")
    steps = 1000 if long_run else 40
    for _ in range(steps):
        graph.check(questions.ask(COLUMNS), served, random_condition(rng, 2))
        graph.change_at_random(rng, new_row)
    assert (
        min(served[name] for name in ("k_hop", "distances", "subgraph", "similarity")) > steps / 5
    )


def test_weights_that_are_no_lengths_are_listed_and_refused_alike(engines):
    rng, served = random.Random(0), Counter()
    weights = LENGTHS * 12 + [None, *WEIGHTS]
    for _ in range(10):
        graph, new_row, questions = random_graph(
            engines, rng, "bigint", ("f8", "i8"), weights=weights
        )
        for _ in range(6):
            graph.change_at_random(rng, new_row)
            graph.check(questions.ask(["distances", "distances", "subgraph"]), served)


@pytest.mark.parametrize("key_type", KEY_TYPES)
@pytest.mark.parametrize("is_stored", [False, True])
def test_so_does_a_map(engines, key_type, is_stored):
    rng, served = random.Random(key_type), Counter()
    dtype, keys = make_keys(rng, key_type, 30)

    def new_rows(kept, count):
        if not is_stored:
            return [(rng.choice([None, *keys]), None) for _ in range(count)]
        free = [key for key in keys if all(key != row[0] for row in kept)]
        numbers = [n for n in [*INTEGERS, *range(3, 50)] if all(n != row[1] for row in kept)]
        count = min(count, len(free))
        return [*zip(rng.sample(free, count), rng.sample(numbers, count)), (keys[0], None)]

    table = Followed(engines, "map", (dtype, "i8" if is_stored else None), new_rows([], 15))
    for _ in range(40):
        removed = rng.sample(table.rows, rng.choice([0, 1, 3]))
        kept = [row for row in table.rows if all(row is not gone for gone in removed)]
        table.change(removed, new_rows([row for row in kept if None not in row], rng.randint(1, 3)))
        table.check(Questions(rng, dtype, keys).ask(["lookup", "remap"]), served)
    assert min(served.values()) > 20, served


@pytest.mark.parametrize("key_type", ["bigint", "text"])
def test_a_budget_may_run_out_at_any_step(engines, key_type):
    rng, small = random.Random(key_type), engines[0]
    graph, new_row, source = random_graph(engines, rng, key_type, ("f8", "i8"))
    for _ in range(5):
        graph.change_at_random(rng, new_row)
    weighted = {"weighted": True, "per_start": True, "max_degree": 6, "max_distance": np.inf}
    questions = [(name, source.arguments(name)) for name in COLUMNS if name != "distances"]
    questions.append(("distances", {"nodes": source.listed(3), "direction": "both", **weighted}))
    expected, served = graph.expected(questions), Counter()
    # Pending changes get eight times the budget, and memory is taken 16 bytes at a time.
    budgets = [*range(2, 200, 2), *range(200, 2000, 24), 20000]
    try:
        for budget in budgets:
            small.command(f"small_budget {budget}")
            for (name, named), rows in zip(questions, expected):
                given, is_small = graph.given(name, named)
                assert given == rows, (name, budget)
                served[name] += is_small
    finally:
        small.command("small_budget -1")
    assert sum(0 < served[name] < len(budgets) for name in COLUMNS) >= 6, served


def test_thousands_of_rows_fit_the_usual_budget(engines):
    rng, served = np.random.default_rng(0), Counter()
    rows = [(i // 16, int(dst), 1.5, i) for i, dst in enumerate(rng.integers(0, 20000, 320000))]
    graph = Followed(engines, "graph", ("i8", "i8", "f8", "i8"), rows)
    graph.change(rows[:3], [(0, -5, 1.0, None), (-5, 7, 1.0, None)])
    search = {"direction": "out", "weighted": False, "max_distance": np.inf}
    questions = [
        ("k_hop", {"nodes": np.array([1]), "hops": 3, "direction": "out"}),
        ("k_hop", {"nodes": np.array([0]), "hops": 2, "direction": "both"}),
        (
            "distances",
            search
            | {"nodes": np.array([0]), "max_distance": 3.0, "per_start": False, "max_degree": -1},
        ),
        ("shortest_paths", search | {"src": np.array([0, 1]), "dst": np.array([19999, -5])}),
        ("subgraph", {"nodes": rng.integers(0, 20000, 1000)}),
        ("remap", {"queries": np.arange(-100, 3000)}),
    ]
    graph.check(questions, served)
    assert served.total() == len(questions)


@pytest.mark.parametrize(
    "kind, values, rows, removed, added",
    [
        ("graph", ("f8", None), [(1, 2, 1.0)], [(1, 2, 2.0)], []),
        ("graph", ("f8", None), [(1, 2, 0.0)], [(1, 2, -0.0)], []),
        ("graph", (None, None), [(1, 2)], [(1, 2), (1, 2)], []),
        ("graph", (None, None), [(1, 2)], [(1, None)], []),
        ("graph", (None, None), [(1, 2)], [(7, 2)], []),
        ("map", (None,), [(1,)], [(2,)], []),
        ("map", ("i8",), [(1, 10), (2, 20)], [(1, 20)], []),
        ("map", ("i8",), [(1, 10), (2, 20)], [], [(1, 30)]),
        ("map", ("i8",), [(1, 10), (2, 20)], [], [(3, 10)]),
        ("map", ("i8",), [(1, 10), (2, 20)], [], [(3, 30), (4, 30)]),
        ("map", ("i8",), [(1, 10), (2, 20)], [], [(3, 30), (3, 40)]),
    ],
)
def test_changes_that_a_merge_refuses_are_not_left_pending(
    engines, kind, values, rows, removed, added
):
    dtypes = ("i8",) * (2 if kind == "graph" else 1) + values

    def padded(some):
        return [row + (None,) * (len(dtypes) - len(row)) for row in some]

    followed = Followed(engines, kind, dtypes, padded(rows))
    with pytest.raises(EngineError, match="22023|23505"):
        followed.twin(padded(removed), padded(added))


def test_more_changes_than_may_be_pending_are_merged(engines):
    rng, served = random.Random(0), Counter()
    graph = Followed(engines, "graph", ("i8", "i8", None, None), [(0, 1, None, None)])
    for step in range(10):
        graph.change([], [(rng.randrange(9000), step * 1000 + i, None, None) for i in range(1000)])
        graph.check(
            [("k_hop", {"nodes": np.array([0, 500]), "hops": 2, "direction": "both"})], served
        )
    assert served["k_hop"] == 10
