"""Patterns. A call's closing parenthesis ends the column definition list."""


def call(pattern, parameters, columns):
    return f"$gql${pattern}$gql$, {parameters}) AS m({columns}"


CALLS = {
    "match": call(
        """MATCH p = TRAIL (a WHERE a = ANY ($1))-[t:"g" WHERE t.id >= PREV(t.id)]-{1,2}(b)
           RETURN a, b, path_length(p), sum(t.id::numeric)""",
        "keys(3, 1, NULL, 99)",
        "a text, b text, hops bigint, total float8",
    )
}
OVERLOADS = [
    (
        "match",
        call(
            """MATCH p = CHEAPEST 2 ACYCLIC (a WHERE a = $1)-[t:"g" COST t.id]-+(b:"v" WHERE b = $2)
               RETURN cost(p), b.value::text""",
            "k(3), k(4)",
            "cost float8, value text",
        ),
    )
]
# One for each of the other ways to run a pattern. Their rows come in no stated order, so they are sorted.
OVERLOADS += [
    ("match", call(pattern, "keys(3, 1, NULL, 99)", columns) + ") ORDER BY (m")
    for pattern, columns in {
        """MATCH (a WHERE a = ANY ($1))-[:"g"]->(b)-[t:"g"]->() WHERE NOT EXISTS { (b)-[:"rings"]->(a) }
           OPTIONAL MATCH (b)-[u:"parts" WHERE u.id < t.id]->() RETURN a, count(*), sum(u.weight)""": "a text, n int8, total int8",
        """MATCH (a WHERE a = ANY ($1))-[t:"rings" WHERE t.weight >= PREV(t.weight)]->{1,9}(b)
           RETURN DISTINCT a, b""": "a text, b text",
        """MATCH p = ALL SHORTEST (a WHERE a = ANY ($1))-[:"parts"]->+(b) RETURN nodes(p)::text""": "path text",
        """MATCH (a WHERE a = ANY ($1))-[:"g"]->{1,2}(b) RETURN DISTINCT b""": "b text",
        """MATCH (a WHERE a = ANY ($1))-[:"g"]->(b:"f") RETURN DISTINCT a, b.features::text""": "a text, features text",
    }.items()
]
