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
