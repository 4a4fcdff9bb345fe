"""Conditions on a shared copy, for an engine on its own.

A row is its kind's own fields, and then four attribute columns: a tenant, a time, and the two words
of a wide attribute. A condition is a tuple: (TEST, column, words, accepts_null, ranges), or AND or
OR with a list of conditions.
"""

from harness.engine_rows import INTEGERS

TEST, AND, OR = 1, 2, 3
TENANT, TIME, WIDE = range(3)
ATTRIBUTES = 4


def between(attribute, least, greatest):
    return TEST, attribute, 1, False, [((least,), (greatest,))]


def tenant(number):
    return between(TENANT, number, number)


def program(condition):
    if condition[0] != TEST:
        kind, parts = condition
        return [word for part in parts for word in program(part)] + [kind, len(parts)]
    *head, ranges = condition
    return [*head, len(ranges)] + [word for least, greatest in ranges for word in least + greatest]


def passes(condition, attributes):
    if condition[0] != TEST:
        combine = all if condition[0] == AND else any
        return combine(passes(part, attributes) for part in condition[1])
    _, first, words, accepts_null, ranges = condition
    value = attributes[first : first + words]
    if value[0] is None:
        return accepts_null
    return any(least <= value <= greatest for least, greatest in ranges)


def random_attributes(rng, tenants, nulls):
    def unless_null(*words):
        return (None,) * len(words) if rng.random() < nulls else words

    return (
        *unless_null(rng.randrange(tenants)),
        *unless_null(rng.randrange(1000)),
        *unless_null(rng.choice(INTEGERS), rng.choice([rng.randrange(-50, 50), *INTEGERS])),
    )


def random_condition(rng, tenants, depth=2):
    if depth > 0 and rng.random() < 0.5:
        parts = [
            random_condition(rng, tenants, depth - 1) for _ in range(rng.choice([0, 1, 2, 2, 3]))
        ]
        return rng.choice([AND, OR]), parts
    first = rng.choice([TENANT, TENANT, TIME, WIDE])
    words = 2 if first == WIDE else 1
    count = rng.choice([0, 1, 1, 1, 2, 6])
    ends = sorted(
        {random_attributes(rng, tenants, 0)[first : first + words] for _ in range(2 * count)}
    )
    if rng.random() < 0.5:
        ranges = [(end, end) for end in ends[::2]]
    else:
        ranges = list(zip(ends[::2], ends[1::2]))
    return TEST, first, words, rng.random() < 0.2, ranges
