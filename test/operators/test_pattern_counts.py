"""Patterns over the whole graph: subpatterns, grouping, and counts of more than could be listed."""

import csv

import pytest

from harness.checks import raises
from harness.patterns import match, matches
from harness.social_network import QUESTIONS, VIEWS


def test_pairs_without_an_edge(db):
    db.table("v", "id int", [(1,), (2,), (3,)])
    db.table("e", "src int, dst int", [(1, 2)])
    pattern = "MATCH (a:v), (b:v) WHERE NOT EXISTS { (a)-[:e]->(b) } RETURN count(*)"
    assert matches(db, pattern, "int") == [(8,)]


def test_a_node_with_edges_only_in_later_parts_has_their_keys(db):
    db.table("g", "src int, dst text", [(1, "p"), (2, "q")])
    db.table("f", "src int, dst int", [(1, 2)])
    db.table("h", "src int, dst int", [(50, 51), (2, 2)])
    pattern = "MATCH (a) OPTIONAL MATCH (a)-[:g]->(x) RETURN a, count(x)"
    assert matches(db, pattern, "int, int") == [(1, 1), (2, 1)]
    assert matches(db, "MATCH (x) WHERE NOT EXISTS { ()-[:g]->(x) } RETURN x", "text") == []
    pattern = "MATCH (a) OPTIONAL MATCH (a)-[:f]->()-[:h]->(x) RETURN a, x"
    assert matches(db, pattern, "int, int") == [(1, 2), (2, None)]


def test_exists_is_a_value_like_any_other(db):
    db.table("e", "src int, dst int", [(1, 2), (2, 3), (2, 1), (3, 4)])
    is_answered = "EXISTS { (b)-[:e]->(a) }"
    pattern = (
        f"MATCH (a)-[:e]->(b) RETURN a, count(*), sum(CASE WHEN {is_answered} THEN 1 ELSE 0 END)"
    )
    assert matches(db, pattern, "int, int, int") == [(1, 1, 1), (2, 2, 1), (3, 1, 0)]
    pattern = f"MATCH (a)-[:e]->(b) WHERE {is_answered} = (a > 1) RETURN a, b"
    assert matches(db, pattern, "int, int") == [(2, 1)]
    all_go_on = "NOT EXISTS { (a)-[:e]->(b) WHERE NOT EXISTS { (b)-[:e]->() } }"
    assert matches(db, f"MATCH (a)-[:e]->() WHERE {all_go_on} RETURN DISTINCT a", "int") == [
        (1,),
        (2,),
    ]


def test_a_selector_chooses_before_it_is_joined(db):
    db.table("e", "src int, dst int", [(1, 2), (2, 4), (1, 3), (3, 5), (5, 4)])
    db.table("trips", "src int, dst int", [(1, 4), (1, 4), (3, 4), (4, 1)])
    route = "p = ANY SHORTEST (a)-[:e]->+(b)"
    pattern = f"MATCH (a)-[:trips]->(b) OPTIONAL MATCH {route} RETURN a, nodes(p)"
    routes = [(1, [1, 2, 4]), (1, [1, 2, 4]), (3, [3, 5, 4])]
    assert matches(db, pattern, "int, int[]") == [*routes, (4, None)]
    pattern = f"MATCH {route}, (a)-[:trips]->(b) WHERE 2 <> ALL (nodes(p)) RETURN a, nodes(p)"
    assert matches(db, pattern, "int, int[]") == routes[2:]


def test_a_selector_searches_only_between_the_ends_that_other_paths_allow(db):
    """The paths between all the pairs would be too many to hold."""
    db.execute("CREATE TABLE e AS SELECT i src, i + 1 dst FROM generate_series(1, 100000) i")
    db.table("trips", "src int, dst int", [(10, 30), (500, 505)])
    pattern = "MATCH p = ANY SHORTEST (a)-[:e]->{1,100}(b), (a)-[:trips]->(b) RETURN path_length(p)"
    assert matches(db, pattern, "int") == [(5,), (20,)]


def test_items_beside_aggregates(db):
    db.table("e", "src int, dst int, n int", [(1, 2, 5), (1, 3, None), (2, 3, 1)])
    pattern = "MATCH (a)-[t:e WHERE t.src > $1]->() RETURN {}"
    items = "a, 'x', a + 10 * count(t.n), sum(t.n) / count(*)"
    assert matches(db, pattern.format(items), "int, text, int, int", "0") == [
        (1, "x", 11, 2),
        (2, "x", 12, 1),
    ]
    assert matches(db, pattern.format("count(*), 7, max(t.n)"), "int, int, int", "9") == [
        (0, 7, None)
    ]
    assert matches(db, pattern.format("a, count(*)"), "int, int", "9") == []
    along = (
        "MATCH p = ANY SHORTEST ()-[t:e]->+() RETURN count(*), sum(sum(t.n)), max(path_length(p))"
    )
    assert matches(db, along, "int, int, int") == [(3, 6, 1)]


def test_what_is_only_counted_is_not_listed(db):
    """Each of 100 nodes has an edge to each."""
    db.execute(
        """CREATE TABLE e AS SELECT i / 100 src, i % 100 dst, 0.01 amount FROM generate_series(0, 9999) i;
           SET statement_timeout = '60s'"""
    )
    chain = "MATCH (a)" + "-[:e]->()" * 6 + "-[t:e]->(b) RETURN {}"
    assert matches(db, chain.format("count(*)"), "bigint") == [(10**16,)]
    assert matches(db, chain.format("b, count(*), sum(t.amount)"), "int, bigint, text") == [
        (b, 10**14, f"{10**12}.00") for b in range(100)
    ]
    star = "MATCH " + ", ".join(["(a)-[:e]->()"] * 7) + " RETURN count(*), count(DISTINCT a)"
    assert matches(db, star, "bigint, int") == [(10**16, 100)]
    longer = "MATCH (a)-[:e]->{{12}}(b) RETURN {}"
    assert matches(db, longer.format("max(b), count(DISTINCT b)"), "int, int") == [(99, 100)]
    for pattern in longer, chain.replace("(b)", "()" + "-[:e]->()" * 2):
        with raises("22003", "number of matches"):
            matches(db, pattern.format("count(*)"), "bigint")


def test_more_partial_matches_than_a_tile_holds(db):
    db.execute(
        """CREATE TABLE e AS SELECT i % 300 src, i::int8 * i % 293 dst FROM generate_series(1, 21000) i;
           CREATE TABLE pairs AS SELECT src, dst, count(*) n FROM e GROUP BY 1, 2"""
    )
    pattern = "MATCH (a)-[:e]->(b)-[:e]->(c) WHERE NOT EXISTS { (c)-[:e]->(a) } RETURN b, count(*)"
    assert db.rows(f"{match(pattern, 'int, numeric')} ORDER BY 1") == db.rows(
        """SELECT t.dst, sum(t.n * u.n) FROM pairs t JOIN pairs u ON u.src = t.dst
           WHERE NOT EXISTS (SELECT FROM pairs WHERE src = u.dst AND dst = t.src) GROUP BY 1 ORDER BY 1"""
    )


# For each label, the files and the columns that its edges come from. Comments and posts are messages.
SOCIAL_NETWORK = {
    "knows": [("Person_knows_Person", "person1id", "person2id")],
    "lives_in": [("Person", "id", "islocatedin_city")],
    "lies_in": [("City", "id", "ispartof_country")],
    "has_member": [("Forum_hasMember_Person", "id", "hasmember_person")],
    "contains": [("Post", "forum_containerof", "id")],
    "replies_to_post": [("Comment", "id", "replyof_post")],
    "replies_to_comment": [("Comment", "id", "replyof_comment")],
    "comment_by": [("Comment", "id", "hascreator_person")],
    "post_by": [("Post", "id", "hascreator_person")],
    "comment_tag": [("Comment_hasTag_Tag", "id", "hastag_tag")],
    "post_tag": [("Post_hasTag_Tag", "id", "hastag_tag")],
    "has_class": [("Tag", "id", "hastype_tagclass")],
    "has_interest": [("Person_hasInterest_Tag", "id", "hasinterest_tag")],
    "likes": [
        ("Person_likes_Comment", "id", "likes_comment"),
        ("Person_likes_Post", "id", "likes_post"),
    ],
}


@pytest.fixture
def social_network(db, shared_file):
    for label, sources in SOCIAL_NETWORK.items():
        edges = []
        for name, *ends in sources:
            with shared_file(f"data/lsqb/{name}.csv").open() as lines:
                edges += [
                    [row[end] or None for end in ends]
                    for row in csv.DictReader(lines, delimiter="|")
                ]
        db.table(label, "src bigint, dst bigint", [e for e in edges if None not in e])
    db.execute(f"{VIEWS}; ANALYZE")


def test_the_subgraph_queries_of_a_social_network(db, social_network):
    for question, count in zip(QUESTIONS, [20608, 281, 0, 3047, 4973, 33201, 7188, 2436, 23669]):
        assert db.value(question.call) == db.value(question.sql) == count
