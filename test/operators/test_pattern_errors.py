"""Errors in a pattern say what is wrong and where, and no text upsets the parser."""

import collections
import random
import re

import psycopg
import pytest

from harness.checks import raises
from harness.patterns import World, match
from harness.random_patterns import RandomPattern

# The error points at the text after the ^.
MISTAKES = [
    ("^RETURN 1", "42601", "MATCH"),
    ("MATCH (é)-[:e]->(b ^RETURN b", "42601", '")"'),
    ("MATCH (é)-[:e]->(b)^", "42601", "end of pattern"),
    ("MATCH (é)-[t:e WHERE t.n > ^> 1]->(b) RETURN b", "42601", '">"'),
    ("MATCH (é)-[t:e WHERE t.n > 1 ^b]->(b) RETURN b", "42601", '"b"'),
    ("MATCH (é)-[t:e WHERE t.s = ^'a]->(b) RETURN b", "42601", "unterminated"),
    ("MATCH (a)-[:e]->(b) RETURN ^b FROM e", "42601", "clause"),
    ("MATCH (^user)-[:e]->(b) RETURN b", "42601", "double quotes"),
    ("MATCH (a)-[:e]->^*(b) RETURN b", "42601", "ANY SHORTEST"),
    ("MATCH (a)-[:e]->^{3,2}(b) RETURN b", "42601", "above"),
    ("MATCH ANY CHEAPEST (a)^-[:e]->+(b) RETURN b", "42601", "COST"),
    ("MATCH (a)-[t:e WHERE t.n > ^PREV(t.n)]->(b) RETURN b", "42601", "quantified"),
    ("MATCH (é)-[:^absent]->(b) RETURN b", "42P01", "absent"),
    ("MATCH (a)-[:^v]->(b) RETURN b", "42703", "CREATE VIEW"),
    ("MATCH (é)-[t:e]->(b) RETURN ^t.absent", "42703", "t.absent"),
    ("MATCH (a)-[t:e]->(b) RETURN ^b.n", "42703", "(b:accounts)"),
    ("MATCH (a)-[t:e WHERE ^n > 1]->(b) RETURN b", "42703", "t.amount"),
    ("MATCH (é)-[t:e WHERE t.n ^> t.s]->(b) RETURN b", "42883", "integer > text"),
    ("MATCH (é)-[t:e WHERE t.n > ^'x']->(b) RETURN b", "22P02", '"x"'),
    ("MATCH (a)-[t:e WHERE ^t.n]->(b) RETURN b", "42804", "boolean"),
    ("MATCH (a)-[t:e]->{2}(b) RETURN ^sum(t.s)", "42883", "sum(text)"),
    ("MATCH (a)-[:e]->(b) RETURN a, ^array_agg(b)", "0A000", "around the call"),
    ("MATCH (a)-[:e]->(b) RETURN 1 + ^rank() OVER ()", "0A000", "a window function"),
    ("MATCH (a)-[:e]->(b) RETURN count(^generate_series(a, b))", "0A000", "returns a set"),
    ("MATCH (a)-[t:e]->(b)^-[t:e]->(c) RETURN b", "42712", '"t"'),
    ("MATCH ^(a) RETURN a", "42P18", "label"),
    ("MATCH (a:v)^-->(b)\n RETURN a", "0A000", "without a label"),
    ("MATCH (a)-[t^]->(b) RETURN a", "0A000", "without a label"),
    ("MATCH (a)-[:e^*1..3]->(b) RETURN a", "0A000", "{1,3}"),
    ("MATCH (a:v ^{id: 1}) RETURN a", "0A000", "WHERE"),
    ("MATCH p = ^shortestPath((a)-[:e]->(b)) RETURN a", "0A000", "ANY SHORTEST"),
    ("MATCH (a)-[:e]->(b) RETURN a ^ORDER BY a", "0A000", "ORDER BY"),
    ("MATCH (a)-[:e]->(b) ^WITH a RETURN a", "0A000", "WITH"),
    ("MATCH (a)-[:e]->(b) WHERE a > 1 ^DELETE a", "0A000", "DELETE"),
    ("MATCH (a)-[t:e]->(b) RETURN ^t", "0A000", "an edge as a value"),
    ("MATCH (a) (()-[:e]->^+())+ (b) RETURN a", "0A000", "within a group"),
    ("MATCH (a WHERE a = ^(SELECT 1))-[:e]->(b) RETURN a", "0A000", "subquery"),
    ("MATCH (a)-[t:e WHERE ^t.n - PREV(t.n) < 2]->{2}(b) RETURN a", "0A000", "Rearrange"),
    ("MATCH (a) (()-[:e]->(x WHERE ^EXISTS { (x)-[:e]->() })){2} RETURN a", "0A000", "quantifier"),
    ("MATCH (c:v), ANY (a)-[t:e WHERE ^t.n > c]->+(b) RETURN a", "0A000", "another path"),
    ("MATCH (a:v) WHERE a = 1 OR EXISTS { (a)-[:e]->(é) } OR ^é = 1 RETURN a", "42703", '"é"'),
    ("MATCH (a:v) WHERE a = 1 OR EXISTS { (a)-[:e]->() ^RETURN a } RETURN a", "42601", '"}"'),
    ("MATCH (a:v) WHERE NOT (a^)-[:e]->() RETURN a", "0A000", "EXISTS { path }"),
    ("MATCH (a:v) WHERE EXISTS { (a)-[:e]->(b) } RETURN ^b", "42703", '"b"'),
    ("MATCH (a:v) WHERE ^count(*) > 1 RETURN a", "42803", "RETURN"),
    ("MATCH (a:v) RETURN ^sum(count(*))", "42803", "nested"),
    ("MATCH (a)-[:e]->(b) RETURN a, ^b + count(*)", "42803", "item of its own"),
    ("MATCH (a)" + "-[:e]->()" * 15 + "-[:e]->^() RETURN a", "54000", "32 nodes and edges"),
    ("MATCH (a:v) RETURN " + "(" * 32 + "^(1" + ")" * 33, "54000", "nesting"),
]


@pytest.fixture
def tables(db):
    db.execute("CREATE TABLE e (src int, dst int, n int, s text); CREATE TABLE v (id int)")


def test_errors_point_at_their_place(db, tables):
    for marked, sqlstate, words in MISTAKES:
        pattern = marked.replace("^", "")
        with raises(sqlstate, words) as caught:
            db.execute(match(pattern, "int"))
        said = caught.value.diag
        assert (said.internal_query, said.internal_position) == (
            pattern,
            str(marked.index("^") + 1),
        )


def test_the_hint_for_a_list_that_does_not_fit_is_the_right_list(db, tables):
    pattern = (
        "MATCH p = (a)-[t:e]->{2}(b) RETURN a, t.s, sum(t.n), sum(t.n + 1), nodes(p) AS via, 1"
    )
    right = "a bigint, s text[], sum bigint, sum_2 bigint, via bigint[], value integer"
    for wrong in "int", "int, int, int, int, int, int":
        with raises("42804", f"AS m({right})"):
            db.execute(match(pattern, wrong))
    assert db.rows(f"SELECT * FROM gpugraph.match($${pattern}$$) AS m({right})") == []


def test_limits(db, tables):
    with raises("54000", "65536"):
        db.execute(match("MATCH (a:v) RETURN a" + " " * 65536, "int"))
    with raises("54000", "14 words"):
        many = " AND ".join(f"t.n + {i} > 0" for i in range(15))
        db.execute(match(f"MATCH (a)-[t:e WHERE {many}]->() RETURN a", "int"))
    with raises("54000", "14 words"):
        guarded = " AND ".join(f"{i}/t.n>0" for i in range(4000))
        db.execute(match(f"MATCH (a)-[t:e WHERE {guarded}]->() RETURN a", "int"))
    for kind, most in ("text", 8000), ("bytea", 5900):
        db.execute(f"CREATE TABLE long_{kind} AS SELECT 1 id, repeat('x', {most})::{kind} x")
        query = match(f"MATCH (a:long_{kind}) RETURN length(a.x)", "int")
        assert db.rows(query) == [(most,)]
        db.execute(f"UPDATE long_{kind} SET x = x || '{'x' * 50}'")
        db.execute(f"CREATE VIEW long_{kind}_once AS SELECT DISTINCT * FROM long_{kind}")
        for each in query, query.replace(f"long_{kind}", f"long_{kind}_once"):
            with raises("54000", "property is too long"):
                db.execute(each)
    with raises("0A000", "FROM"):
        db.execute("SELECT gpugraph.match('MATCH (a:v) RETURN a')")
    longest = " AND ".join(["t.n > 0"] * 5000)
    assert db.rows(match(f"MATCH (a)-[t:e WHERE {longest}]->() RETURN a", "int")) == []


WORDS = [
    "MATCH",
    "RETURN",
    "WHERE",
    "COST",
    "DISTINCT",
    "ANY",
    "ALL",
    "SHORTEST",
    "TRAIL",
    "OPTIONAL",
    "EXISTS",
    "NOT",
    "AND",
    "OR",
    "PREV(",
    "count(",
    "sum(",
    "nodes(",
    "count(*)",
    "(",
    ")",
    "((",
    "[",
    "]",
    "{",
    "}",
    "-[",
    "]->",
    "<-",
    "->",
    "*",
    "+",
    ",",
    ".",
    ":",
    "::",
    "|",
    "=",
    ";",
    "$1",
    "$99",
    "$0",
    "0",
    "99999999999",
    "1e9",
    "'",
    '"',
    "é",
    "/*",
    "--",
    "$$",
    "NULL",
    "CASE",
    "END",
    "BETWEEN",
    "AS",
    "COLLATE",
    "ROW(",
    "ARRAY[",
    "U&'a'",
    "E'\\",
    "random()",
    "v",
    "e1",
    "DEFAULT",
]


def test_mutated_patterns_give_rows_or_an_error_of_their_own(db, long_run, report):
    rng = random.Random(0)
    world, outcomes = World(db, rng, "int"), collections.Counter()
    db.execute("SET statement_timeout = '30s'")
    for _ in range(30000 if long_run else 2000):
        pattern = RandomPattern(world)
        tokens = re.findall(r"\w+|\s+|.", pattern.gql())
        for _ in range(rng.choice([1, 1, 2, 5])):
            i = rng.randrange(len(tokens))
            tokens[i : i + rng.choice([0, 1, 1, 3])] = [
                rng.choice(["", f" {rng.choice(WORDS)} ", *rng.sample(tokens, 2)])
            ]
        query = match(
            "".join(tokens),
            ", ".join(["text"] * len(pattern.columns_in_gql())),
            *pattern.parameters,
        )
        try:
            db.execute(f"{query} LIMIT 100")
            outcomes["rows"] += 1
        except psycopg.Error as error:
            assert error.sqlstate and error.sqlstate[:2] in ("42", "0A", "22", "54", "3F"), (
                f"{error}\n{query}"
            )
            outcomes[error.sqlstate] += 1
    assert outcomes["rows"] > 50 and len(outcomes) > 8
    report(f"mutated patterns: {dict(outcomes.most_common(6))}")
