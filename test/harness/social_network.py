"""The nine questions of LDBC's Labelled Subgraph Query Benchmark, as patterns and as joins."""

from typing import NamedTuple


class Question(NamedTuple):
    pattern: str
    joins: str

    @property
    def call(self):
        return (
            f"SELECT * FROM gpugraph.match('MATCH {self.pattern} RETURN count(*)') AS m(n bigint)"
        )

    @property
    def sql(self):
        return f"SELECT count(*) FROM {self.joins}"


# Only the joins use these.
VIEWS = """
    CREATE VIEW friends AS SELECT src, dst FROM knows UNION ALL SELECT dst, src FROM knows WHERE src <> dst;
    CREATE VIEW replies AS SELECT * FROM replies_to_post UNION ALL SELECT * FROM replies_to_comment;
    CREATE VIEW tags AS SELECT * FROM comment_tag UNION ALL SELECT * FROM post_tag;
    CREATE VIEW authors AS SELECT * FROM comment_by UNION ALL SELECT * FROM post_by;
    CREATE VIEW countries AS SELECT p.src, c.dst FROM lives_in p JOIN lies_in c ON c.src = p.dst"""

REPLY, TAG = "[:replies_to_post|replies_to_comment]", "[:comment_tag|post_tag]"
IN_COUNTRY = "-[:lives_in]->()-[:lies_in]->(country)"
TAGGED_MESSAGE = Question(
    f"(m)-{TAG}->(), (m)-[:comment_by|post_by]->()", "tags t JOIN authors a ON a.src = t.src"
)
TAGGED_REPLY = Question(
    f"(x)<-{TAG}-()<-{REPLY}-(c)-[:comment_tag]->(y) WHERE x <> y",
    "tags x JOIN replies r ON r.dst = x.src JOIN comment_tag y ON y.src = r.src WHERE x.dst <> y.dst",
)
FRIEND_OF_FRIEND = Question(
    "(a)-[:knows]-()-[:knows]-(c)-[:has_interest]->() WHERE a <> c",
    "friends f JOIN friends g ON g.src = f.dst JOIN has_interest i ON i.src = g.dst WHERE f.src <> g.dst",
)


def extended(question, pattern, joins):
    return Question(f"{question.pattern} {pattern}", f"{question.joins} {joins}")


QUESTIONS = [
    Question(
        """()<-[:lies_in]-()<-[:lives_in]-()<-[:has_member]-()-[:contains]->()
           <-[:replies_to_post]-()-[:comment_tag]->()-[:has_class]->()""",
        """countries c JOIN has_member m ON m.dst = c.src JOIN contains p ON p.src = m.src
           JOIN replies_to_post r ON r.dst = p.dst JOIN comment_tag t ON t.src = r.src
           JOIN has_class k ON k.src = t.dst""",
    ),
    Question(
        "(a)-[:knows]-(b), (a)<-[:comment_by]-()-[:replies_to_post]->()-[:post_by]->(b)",
        """friends f JOIN comment_by c ON c.dst = f.src JOIN replies_to_post r ON r.src = c.src
           JOIN post_by p ON p.src = r.dst AND p.dst = f.dst""",
    ),
    Question(
        f"(a){IN_COUNTRY}, (b){IN_COUNTRY}, (c){IN_COUNTRY}, (a)-[:knows]-(b)-[:knows]-(c)-[:knows]-(a)",
        """friends f JOIN friends g ON g.src = f.dst JOIN friends h ON h.src = g.dst AND h.dst = f.src
           JOIN countries a ON a.src = f.src JOIN countries b ON b.src = g.src AND b.dst = a.dst
           JOIN countries c ON c.src = h.src AND c.dst = a.dst""",
    ),
    extended(
        TAGGED_MESSAGE,
        f", (m)<-[:likes]-(), (m)<-{REPLY}-()",
        "JOIN likes l ON l.dst = t.src JOIN replies r ON r.dst = t.src",
    ),
    TAGGED_REPLY,
    FRIEND_OF_FRIEND,
    extended(
        TAGGED_MESSAGE,
        f"OPTIONAL MATCH (m)<-[:likes]-() OPTIONAL MATCH (m)<-{REPLY}-()",
        "LEFT JOIN likes l ON l.dst = t.src LEFT JOIN replies r ON r.dst = t.src",
    ),
    extended(
        TAGGED_REPLY,
        "AND NOT EXISTS { (c)-[:comment_tag]->(x) }",
        "AND NOT EXISTS (SELECT 1 FROM comment_tag z WHERE z.src = y.src AND z.dst = x.dst)",
    ),
    extended(
        FRIEND_OF_FRIEND,
        "AND NOT EXISTS { (a)-[:knows]-(c) }",
        "AND NOT EXISTS (SELECT 1 FROM friends h WHERE h.src = f.src AND h.dst = g.dst)",
    ),
]
