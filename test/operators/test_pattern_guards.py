"""An expression in a pattern fails only where the conditions before it would let SQL reach it."""

import random

import pytest

from harness.checks import raises
from harness.freshness import HIT, origins
from harness.patterns import column, edges, match


def test_a_guard_keeps_an_expression_from_failing(db):
    edges(db, [(1, 2, 0, "none"), (2, 3, 5, "7"), (3, 4, 20, "1")], ", n int, s text")
    pattern = "MATCH (a)-[t:e WHERE {}]->() RETURN a"
    assert column(db, pattern.format("t.n <> 0 AND 10 / t.n > 1")) == [2]
    assert column(db, pattern.format("t.n = 0 OR 10 / t.n > 1")) == [1, 2]
    assert column(db, pattern.format("t.s <> 'none' AND t.s::int < 5")) == [3]
    with raises("22012"):
        column(db, pattern.format("10 / t.n > 1"))


def test_a_guard_of_a_parameter(db):
    edges(db, [(1, 2, 5), (2, 3, 7)], ", n int")
    for test in "t.n = $1::int", "a = $1::int - 5", "$1::int > 0 AND t.n > 6":
        pattern = f"MATCH (a)-[t:e]->() WHERE $1 = '' OR {test} RETURN a"
        assert column(db, pattern, "int", "''::text") == [1, 2]
        assert column(db, pattern, "int", "'7'::text") == [2]
    pattern = "MATCH (a)-[t:e WHERE $1 <> 0 AND t.n > 12 / $1]->() RETURN a"
    assert [column(db, pattern, "int", n) for n in "02"] == [[], [2]]


@pytest.mark.parametrize(
    ("condition", "parameter", "found"),
    [
        ("t.n > $1 AND 10 / t.n > 1", "0", [2]),
        ("t.n = $1 OR 10 / t.n > 1", "0", [1, 2]),
        ("t.kind = $1 AND t.s::int > 1", "'int'::text", [2]),
        ("$1 <> 0 AND t.n / $1 > 1", "0", []),
        ("t.n > $1 AND t.n::positive < 9", "0", [2]),
        ("t.src > $1 AND 10 / t.n > 1", "1", [2]),
        ("a = $1 AND 10 / (a - 1) > 1", "2", [2]),
        ("t.n < $1 AND t.n + 2147483640 > 0", "6", [1, 2]),
        ("$1 <> 0 AND t.n + 10 / $1 > 1", "0", []),
        ("0 <> 0 AND t.n > 10 / 0 OR t.n = $1", "5", [2]),
        ("t.kind = $1 AND chr(t.n) > ''", "'int'::text", [2, 3]),
        ("t.kind = $1 AND t.s::int > 1 OR t.n > 9 AND t.s::int < 2", "'int'::text", [2, 3]),
    ],
)
def test_a_parameter_guards_an_expression_of_the_row(db, condition, parameter, found):
    db.execute("CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    rows = [(1, 2, 0, "word", "none"), (2, 3, 5, "int", "7"), (3, 4, 20, "int", "1")]
    edges(db, rows, ", n int, kind text, s text")
    assert column(db, f"MATCH (a)-[t:e WHERE {condition}]->() RETURN a", "int", parameter) == found


def test_a_window_on_another_column_needs_no_copy_of_its_own(db):
    edges(db, [(1, 2, 1, 1), (2, 3, 5, 2)], ", n int, day int")
    db.execute("SELECT gpugraph.track('e')")
    pattern = (
        "MATCH (a)-[t:e WHERE t.src > 0 AND t.day BETWEEN $1 AND 9 AND 10 / t.n > 1]->() RETURN a"
    )
    assert [column(db, pattern, "int", day) for day in "123"] == [[1, 2], [2], []]
    assert db.value("SELECT count(*) FROM gpugraph.resident WHERE relation = 'e'::regclass") == 1


def test_a_guard_holds_for_the_edge_before(db):
    edges(db, [(1, 2, 0), (2, 3, 5), (3, 4, 1)], ", n int")
    pattern = "MATCH (a)-[t:e WHERE t.n <> 0 AND t.n < 10 / PREV(t.n)]->{2}() RETURN a"
    assert column(db, pattern) == [2]


def test_a_guard_that_is_null_keeps_later_guards_from_failing(db):
    edges(db, [(1, 2, None, "none"), (2, 3, "int", "2")], ", kind text, s text")
    pattern = (
        "MATCH (a)-[t:e WHERE t.kind = 'int' AND t.s::int > 0 AND 9 / t.s::int > 1]->() RETURN a"
    )
    assert column(db, pattern) == [2]


def test_a_guard_in_a_quantifier_or_an_optional_match(db):
    edges(db, [(1, 2, 5), (2, 3, 7)], ", n int")
    test = "t:e WHERE $1 <> 0 AND t.n > 12 / $1"
    for pattern in f"(a)-[{test}]->{{1,2}}()", f"(a)-[:e]->() OPTIONAL MATCH (a)-[{test}]->()":
        counts = [column(db, f"MATCH {pattern} RETURN count(t.n)", "int", n) for n in "02"]
        assert [sum(each) for each in counts] == [0, 1]


@pytest.mark.parametrize(
    "path",
    [
        "ANY CHEAPEST (a WHERE a = 1)-[t:e WHERE $1 <> 0 COST t.n / $1]->+(b)",
        "ANY CHEAPEST (a WHERE a = 1 AND $1 <> 0)-[t:e COST t.n / $1]->+(b)",
        "(a WHERE a = 1)-[t:e WHERE $1 <> 0 COST t.n / $1]->{1,2}(b)",
    ],
)
def test_a_parameter_guards_a_cost(db, path):
    edges(db, [(1, 2, 4), (2, 3, 6)], ", n int")
    pattern = f"MATCH p = {path} RETURN cost(p)"
    assert [column(db, pattern, "float8", n) for n in "02"] == [[], [2, 5]]


@pytest.mark.parametrize(
    "rest",
    [
        "-[:e WHERE 10 / $1 > 1]->{1,2}(c)",
        "-[:e WHERE true]->{1,2}(c WHERE c > 4 / $1)",
        "-[:e]->(c) WHERE EXISTS { (c)<-[u:e WHERE u.n > 4 / $1]-() }",
    ],
)
def test_a_guard_holds_throughout_its_optional_match(db, rest):
    edges(db, [(1, 2, 4), (2, 3, 6)], ", n int")
    pattern = f"MATCH (a WHERE a = 1)-[:e]->(b) OPTIONAL MATCH (b WHERE $1 <> 0){rest} RETURN c"
    assert [column(db, pattern, "int", n) for n in "02"] == [[None], [3]]


@pytest.mark.parametrize(
    "rest",
    [
        "RETURN EXISTS { (b)-[u:e WHERE u.n > $1 + 1]->() }",
        "OPTIONAL MATCH (b)-[u:e WHERE u.n > $1 + 1]->(c) RETURN c = 3",
    ],
)
def test_a_guard_ends_with_its_optional_match(db, rest):
    edges(db, [(1, 2, 4), (2, 3, 6)], ", n int")
    pattern = f"MATCH (a WHERE a = 1)-[:e]->(b) OPTIONAL MATCH (b WHERE $1 <> 0)-[:e]->() {rest}"
    assert column(db, pattern, "boolean", "0") == [True]


@pytest.mark.parametrize(
    "other",
    ["(m WHERE m.kind = 'a')-[:e]->()", "ANY SHORTEST (c WHERE c = 1 AND m.kind = 'a')-[:e]->()"],
)
def test_a_condition_after_a_selector_hides_no_path_from_it(db, other):
    """The shortest path leads through node 2, which the other path then rejects."""
    edges(db, [(1, 2), (2, 9), (1, 3), (3, 4), (4, 9)])
    db.table("v", "id int, kind text, n int", [(2, "b", 1), (3, "a", 1)])
    pattern = f"""MATCH {other},
                   ANY SHORTEST (a WHERE a = 1)-[:e]->(m:v WHERE m.n <> 0 AND 9 / m.n > 0)
                                -[:e]->+(b WHERE b = 9)
                 RETURN m"""
    assert column(db, pattern) == []
    db.execute("INSERT INTO v VALUES (7, 'a', 0)")
    assert column(db, pattern) == []


def test_uses_share_their_first_guards(db):
    edges(db, [(1, 2, 0), (2, 3, 1)], ", n int")
    first = " AND ".join(f"t.n < {i}" for i in range(2, 600))
    risky = " AND ".join(f"{i} / t.n > 0" for i in range(1, 13))
    uses = " OR ".join(f"t.n = {i} AND {risky}" for i in range(1, 33))
    assert column(db, f"MATCH (a)-[t:e WHERE {first} AND ({uses})]->() RETURN a") == [2]


def test_guards_that_would_take_gigabytes_are_refused(db):
    edges(db, [(1, 2, 0)], ", n int")
    first = " AND ".join(["$1 < 1"] * 3000)
    steps = "".join(
        f"-[t{i}:e WHERE t{i}.n > {i} AND {' AND '.join(f'{k} / t{i}.n > 0' for k in range(12))}]->()"
        for i in range(8)
    )
    with raises("54000", "guard"):
        column(db, f"MATCH (a WHERE {first}){steps} RETURN a", "int", "0")


def test_elements_share_an_expression_under_different_guards(db):
    edges(db, [(1, 2, "a", "1"), (2, 3, "b", "2"), (3, 4, "c", "x")], ", kind text, s text")
    pattern = """MATCH (a)-[t:e WHERE t.kind = 'a']->()-[u:e WHERE u.kind = 'b']->()
                 WHERE t.s::int < u.s::int RETURN a"""
    assert column(db, pattern) == [1]


def test_more_uses_than_are_told_apart(db):
    edges(db, [(i, 0, i, str(i)) for i in range(50)] + [(99, 0, -1, "x")], ", n int, s text")
    uses = " OR ".join(f"t.n = {i} AND t.s::int = {i}" for i in range(0, 80, 2))
    pattern = f"MATCH (a)-[t:e WHERE t.n >= 0 AND ({uses})]->() RETURN a"
    assert column(db, pattern) == list(range(0, 50, 2))


def test_a_volatile_function_sees_only_the_rows_that_pass(db):
    edges(db, [(1, 2, 1), (2, 3, 2), (3, 4, 3)], ", n int")
    db.execute("CREATE SEQUENCE calls")
    pattern = "MATCH (a)-[t:e WHERE t.n > $1 AND t.n + nextval('calls') > 0]->() RETURN a"
    assert column(db, pattern, "int", "2") == [3]
    assert db.value("SELECT last_value FROM calls") == 1


def test_generated_guards(db):
    """PostgreSQL may reorder AND, so its query divides by NULL in place of 0."""
    rng = random.Random(3)
    rows = [(i, 0, rng.choice([None, 0, 1, 2]), rng.choice([None, 0, 1, 2])) for i in range(12)]
    edges(db, rows, ", m int, n int")
    db.execute("SELECT gpugraph.track('e')")

    def condition(depth):
        value = rng.choice(["t.m", "t.n", "$1"])
        if depth == 0:
            return (f"{value} {rng.choice('<=>')} {rng.choice(['1', '$1'])}",) * 2
        (a, plain_a), (b, plain_b) = condition(depth - 1), condition(depth - 1)
        risky = f"4 / {value} > {rng.choice(['2', 't.m'])}"
        plain_risky = risky.replace(f"/ {value}", f"/ nullif({value}, 0)")
        guard, word = rng.choice([(f"{value} <> 0", "AND"), (f"{value} = 0", "OR")])
        form = f"{rng.choice(['', 'NOT '])}(({{}}) {rng.choice(['AND', 'OR'])} ({guard} {word} {{}}) {rng.choice(['AND', 'OR'])} ({{}}))"
        return form.format(a, risky, b), form.format(plain_a, plain_risky, plain_b)

    for _ in range(150):
        ours, plain = condition(rng.choice([1, 1, 2]))
        for value in "01":
            expected = db.rows(f"SELECT src FROM e t WHERE {plain.replace('$1', value)} ORDER BY 1")
            found = column(db, f"MATCH (a)-[t:e WHERE {ours}]->() RETURN a", "int", value)
            assert found == [key for (key,) in expected], (ours, value)


def per_kind(kind, label="e"):
    return match(
        f"MATCH (a)-[t:{label} WHERE t.kind = $1 AND t.s::int > 0]->() RETURN a", "int", kind
    )


@pytest.fixture
def kinds(db):
    edges(db, [(i, 0, i, str(i + 1)) for i in range(4)], ", kind int, s text")


def test_a_guard_that_no_row_needs_costs_no_copy(db, kinds):
    db.execute("SELECT gpugraph.track('e')")
    db.rows(per_kind("0"))
    builds = db.status("builds")
    for kind in range(4):
        db.execute(f"UPDATE e SET s = s || '1' WHERE src = {kind}")
        assert db.rows(per_kind(str(kind))) == [(kind,)]
        literal = f"MATCH (a)-[t:e WHERE t.kind = {kind} AND t.s::int > 0]->() RETURN a"
        assert column(db, literal) == [kind]
    assert db.status("builds") == builds


def test_a_write_makes_a_guard_necessary(db, connect, kinds):
    db.execute("SELECT gpugraph.track('e')")
    assert db.rows(per_kind("1")) == [(1,)]
    with db.transaction():
        db.execute("INSERT INTO e VALUES (9, 0, 9, 'none')")
        assert db.rows(per_kind("1")) == [(1,)]
    assert db.rows(per_kind("1")) == [(1,)]
    other = connect()
    assert origins(other, per_kind("1")) == [HIT]
    builds = db.status("builds")
    db.execute("INSERT INTO e VALUES (10, 0, 1, '5'), (11, 0, 2, 'none')")
    assert sorted(other.rows(per_kind("1"))) == [(1,), (10,)] and db.status("builds") == builds
    with raises("22P02", "none"):
        db.rows(per_kind("9"))


def test_a_row_outside_a_views_window_makes_a_guard_necessary(db, kinds):
    db.execute(
        """INSERT INTO e VALUES (9, 0, 9, 'none'); SELECT gpugraph.track('e');
           CREATE VIEW early AS SELECT * FROM e WHERE src < current_setting('app.last')::int"""
    )
    builds = []
    for last in range(2, 8):
        db.execute(f"SET app.last = {last}")
        assert db.rows(per_kind("1", "early")) == [(1,)]
        builds.append(db.status("builds"))
    assert builds[2] == builds[-1]


@pytest.mark.parametrize(("last_row", "failed_reads"), [("5", 0), ("none", 1)])
def test_a_statement_reads_an_untracked_label_once(db, kinds, last_row, failed_reads):
    db.execute(f"INSERT INTO e VALUES (9, 0, 9, '{last_row}')")
    builds = db.status("builds")
    assert (
        len(db.rows(f"SELECT * FROM generate_series(1, 5) i, LATERAL ({per_kind('i / 9')}) m")) == 5
    )
    assert db.status("builds") == builds + 1 + failed_reads
