"""What mini_batch makes of empty, wrong and damaged arguments, and of the caller's privileges."""

import json
import random
from collections import Counter

import psycopg
import pytest

from harness.batches import edge_type, mini_batch, plain_graph
from harness.checks import raises
from harness.worlds import make_world


def test_empty_and_null_inputs(db):
    db.table("g", "src int, dst int, time int", [(1, 2, 3)])
    batch = mini_batch(
        db, plain_graph(1, 1, timed=True), "e", [], targets=[], times=[], negatives=1
    )
    assert (batch["edge_label_index"], batch.counts("n.num_sampled_nodes")) == ([[], []], [0, 0, 0])
    assert db.rows("SELECT gpugraph.mini_batch(NULL, 'n', ARRAY[1])") == []
    assert db.rows("SELECT * FROM gpugraph.mini_batch('{}', 'n', NULL::int[])") == []


@pytest.mark.parametrize(
    ("graph", "options", "sqlstate", "word"),
    [
        ([], {}, "22023", "JSON object"),
        ({"edge": {}}, {}, "22023", '"edge"'),
        (plain_graph(1, time=True), {}, "22023", '"time" of edge type "e"'),
        (plain_graph(1, timed="yes"), {}, "22023", "true or false"),
        (plain_graph(-2), {}, "22023", "at least -1"),
        (plain_graph(1.5), {}, "22023", "whole"),
        (plain_graph(*[1] * 1001), {}, "54000", "fan-outs"),
        (plain_graph(2**40), {"replace": True}, "54000", "limited"),
        (plain_graph(1e30), {"replace": True}, "54000", "limited"),
        (plain_graph(-1e30), {}, "22023", "at least -1"),
        (plain_graph(node={"features": "g", "ages": [1e30]}), {}, "22023", '"ages"'),
        (
            plain_graph() | {"links": {"e": {"src": "a", "dst": "b"}}},
            {},
            "22023",
            "name of an edge",
        ),
        (
            {
                "edges": {
                    "e": edge_type("n", "a", "g"),
                    "r": edge_type("a", "b", "g", reverse_of="e"),
                }
            },
            {},
            "22023",
            'from "a" to "n"',
        ),
        (plain_graph(1, reverse_of="x"), {}, "22023", 'no edge type "x"'),
        ({"edges": {"e": {"src": "n"}}}, {}, "22023", "must have"),
        ({"nodes": {str(i): {} for i in range(129)}}, {}, "54000", "128"),
        ({"nodes": {"m": {}}}, {}, "22023", 'no node type "n"'),
        (plain_graph(1, node={"features": "nowhere"}), {}, "42P01", "nowhere"),
        (plain_graph(1, node={"features": "g"}), {}, "42703", '"g"'),
        (plain_graph(1, node={"times": "named"}), {"times": [1]}, "42804", '"named"'),
        (plain_graph(1, timed=True, node={"times": "dated"}), {"times": [1]}, "42804", '"dated"'),
        (plain_graph(1, node={"inherits_time": True}), {}, "22023", "needs keys"),
        (plain_graph(1, node={"inherits_time": True, "keys": "g"}), {}, "22023", "no foreign key"),
        (plain_graph(1, node={"timed_features": True}), {}, "22023", "needs features"),
        (plain_graph(1, null_is_unknown=True), {}, "22023", "needs foreign_key"),
        (plain_graph(1, timed=True), {}, "22004", '"g" has times'),
        (plain_graph(1, timed=True), {"times": [1, 2]}, "2202E", "times"),
        (plain_graph(1), {"times": [1]}, "22023", "no node or edge type has times"),
        (plain_graph(1), {"nodes": ["2"]}, "42804", "text keys"),
        (plain_graph(1), {"nodes": [2.0]}, "42804", "double precision"),
        (plain_graph(1), {"nodes": [2, None]}, "22004", "nodes"),
        (plain_graph(1), {"nodes": [[2], [1]]}, "2202E", "dimension"),
        (plain_graph(1), {"negatives": 1}, "22023", "targets"),
        (plain_graph(1), {"targets": [1, 2]}, "2202E", "targets"),
        (plain_graph(1), {"targets": [1], "negatives": 0.5, "triplets": True}, "22023", "whole"),
        (plain_graph(1), {"targets": [1], "negatives": 2e9}, "54000", "negatives"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(db, graph, options, sqlstate, word):
    db.execute(
        """CREATE TABLE g (src, dst, time) AS VALUES (1, 2, 3);
           CREATE TABLE named (id text, time int); CREATE TABLE dated (id int, time date)"""
    )
    input_type = "e" if "targets" in options else "n"
    with raises(sqlstate, word):
        mini_batch(db, graph, input_type, **{"nodes": [2], **options})


def test_a_damaged_description_gives_an_answer_or_an_error_of_the_contract(db, long_run):
    rng, outcomes = random.Random(0), Counter()
    world = make_world(db, rng, True)
    odd = [
        None,
        True,
        0,
        -1,
        1e30,
        "",
        "a",
        "aa",
        "-",
        "g.",
        [],
        [None, 2**62],
        ["x"],
        {},
        {"a": 1},
    ]
    for _ in range(3000 if long_run else 100):
        graph = json.loads(json.dumps(world.graph))
        place = graph
        while isinstance(place[member := rng.choice(list(place))], dict) and rng.random() < 0.9:
            place = place[member]
        place[member] = rng.choice(odd)
        try:
            keys = world.keys["a"][:2]
            mini_batch(db, graph, "aa", keys, targets=keys, times=[5, 9], negatives=2)
            outcomes["answer"] += 1
        except psycopg.Error as error:
            outcomes[error.sqlstate] += 1
    assert {"answer", "22023"} <= set(outcomes)
    assert set(outcomes) <= {"answer", "22023", "42602", "42703", "42804", "42P01"}


def test_it_reads_with_the_callers_privileges(db, connect, role):
    db.execute("CREATE TABLE g (src int, dst int); CREATE TABLE f (id int, features real[])")
    db.execute(f"GRANT SELECT ON g TO {role}")
    user = connect(role)
    assert mini_batch(user, plain_graph(1), "n", [1])["n.n_id"] == [1]
    with raises("42501", "f"):
        mini_batch(user, plain_graph(1, node={"features": "f"}), "n", [1])
