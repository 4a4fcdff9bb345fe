"""Patterns over the whole graph: subpatterns, grouping, and counts of more than could be listed."""

import csv

import pytest

from harness.checks import raises
from harness.patterns import match, matches


def test_pairs_without_an_edge(db):
    db.table("v", "id int", [(1,), (2,), (3,)])
    db.table("e", "src int, dst int", [(1, 2)])
    pattern = "MATCH (a:v), (b:v) WHERE NOT EXISTS { (a)-[:e]->(b) } RETURN count(*)"
    assert matches(db, pattern, "int") == [(8,)]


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
    with raises("22003", "number of matches"):
        matches(db, longer.format("count(*)"), "bigint")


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
REPLY, TAG = "[:replies_to_post|replies_to_comment]", "[:comment_tag|post_tag]"
IN_COUNTRY = "-[:lives_in]->()-[:lies_in]->(country)"
TAGGED_MESSAGE = f"(m)-{TAG}->(), (m)-[:comment_by|post_by]->()"
TAGGED_REPLY = f"(x)<-{TAG}-()<-{REPLY}-(c)-[:comment_tag]->(y) WHERE x <> y"
FRIEND_OF_FRIEND = "(a)-[:knows]-()-[:knows]-(c)-[:has_interest]->() WHERE a <> c"
# The nine questions of LDBC's Labelled Subgraph Query Benchmark, and PostgreSQL's counts for them.
QUESTIONS = [
    (
        """()<-[:lies_in]-()<-[:lives_in]-()<-[:has_member]-()-[:contains]->()
           <-[:replies_to_post]-()-[:comment_tag]->()-[:has_class]->()""",
        20608,
    ),
    ("(a)-[:knows]-(b), (a)<-[:comment_by]-()-[:replies_to_post]->()-[:post_by]->(b)", 281),
    (
        f"(a){IN_COUNTRY}, (b){IN_COUNTRY}, (c){IN_COUNTRY}, (a)-[:knows]-(b)-[:knows]-(c)-[:knows]-(a)",
        0,
    ),
    (f"{TAGGED_MESSAGE}, (m)<-[:likes]-(), (m)<-{REPLY}-()", 3047),
    (TAGGED_REPLY, 4973),
    (FRIEND_OF_FRIEND, 33201),
    (f"{TAGGED_MESSAGE} OPTIONAL MATCH (m)<-[:likes]-() OPTIONAL MATCH (m)<-{REPLY}-()", 7188),
    (f"{TAGGED_REPLY} AND NOT EXISTS {{ (c)-[:comment_tag]->(x) }}", 2436),
    (f"{FRIEND_OF_FRIEND} AND NOT EXISTS {{ (a)-[:knows]-(c) }}", 23669),
]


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
        db.table(label, "src bigint, dst bigint", edges)


def test_the_subgraph_queries_of_a_social_network(db, social_network):
    counts = [
        db.value(match(f"MATCH {pattern} RETURN count(*)", "bigint")) for pattern, _ in QUESTIONS
    ]
    assert counts == [count for _, count in QUESTIONS]
