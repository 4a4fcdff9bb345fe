"""Generated patterns against their translation into SQL."""

import itertools
import random

import pytest

from harness.cluster import Cluster
from harness.patterns import KEYS, World, matches
from harness.processes import command_engine
from harness.random_patterns import RandomPattern


@pytest.mark.parametrize("key_type", KEYS)
def test_patterns_give_the_rows_of_their_sql(db, key_type, long_run, report):
    world = World(db, random.Random(key_type), key_type)
    counts = []
    for _ in range(200 if long_run else 16):
        world.refill()
        counts += [RandomPattern(world).check(db) for _ in range(25)]
    assert sum(count > 0 for count in counts) > len(counts) / 3
    report(f"{len(counts)} patterns on {key_type} keys gave {sum(counts)} rows")


@pytest.mark.parametrize("key_type", KEYS)
def test_joins_give_the_groups_of_their_sql(db, key_type, long_run):
    world = World(db, random.Random(f"join {key_type}"), key_type)
    counts = []
    for _ in range(100 if long_run else 8):
        world.refill()
        counts += [RandomPattern(world, is_join=True).check(db) for _ in range(25)]
    assert sum(count > 1 for count in counts) > len(counts) / 10


def test_the_general_listing_gives_them_too(device, long_run):
    """Graphs this small would otherwise always be listed by a team."""
    with Cluster() as cluster, cluster.session(device) as db:
        world = World(db, random.Random(0), "int")
        db.status("pid")
        command_engine(db, "small_budget 0")
        for _ in range(100 if long_run else 12):
            world.refill()
            for _ in range(25):
                RandomPattern(world).check(db)


@pytest.mark.parametrize("arrow", ["-[{}]->", "<-[{}]-", "-[{}]-"])
def test_one_pair_and_rising_times_agree_with_the_general_search(db, arrow):
    """Each has a search of its own, which a list of two keys, or a second PREV, rules out."""
    rng = random.Random(arrow)
    db.table(
        "e",
        "src int, dst int, at int",
        [[rng.choice([None, *range(n)]) for n in (25, 25, 9)] for _ in range(70)],
    )
    for a, b in itertools.product(range(0, 27, 2), repeat=2):
        edge = arrow.format(f"t:e WHERE t.at <> {rng.randrange(9)}") + rng.choice(
            ["*", "+", "{1,2}"]
        )
        path = f"MATCH p = ANY (a WHERE a = {a}){edge}(b WHERE b IN (@)) RETURN path_length(p), min(t.at) >= 0, a, b"
        answers = [
            matches(db, path.replace("@", keys), "int, bool, int, int")
            for keys in (f"{b}", f"{b}, -1")
        ]
        assert answers[0] == answers[1]
    for order, start in itertools.product(["<", "<=", ">", ">="], ["a", "b"]):
        edge = arrow.format(f"t:e WHERE t.at {order} PREV(t.at) + 1 @") + "{2,9}"
        path = (
            f"MATCH p = ANY (a){edge}(b) WHERE {start} IN (1, 2, 3, 4) RETURN a, b, path_length(p)"
        )
        more = "", "AND (t.src = PREV(t.src) OR t.src <> PREV(t.src))"
        answers = [matches(db, path.replace("@", each), "int, int, int") for each in more]
        assert answers[0] == answers[1] != []


@pytest.mark.parametrize("arrow", ["-[{}]->", "<-[{}]-", "-[{}]-"])
def test_distinct_ends_are_the_ends_of_the_listed_walks(db, arrow):
    rng = random.Random(arrow)
    db.table("v", "id int", [(i,) for i in range(-2, 40) if i % 7])
    db.table("e", "src int, dst int, at int", [rng.choices(range(45), k=3) for _ in range(80)])
    for _ in range(150):
        starts = ", ".join(str(rng.randrange(-3, 47)) for _ in range(rng.choice([1, 1, 5])))
        edge = arrow.format("t:e" + rng.choice(["", " WHERE t.at > 15", " WHERE t.at < t.src"]))
        edge += f"{{{rng.randrange(2)},{rng.randint(2, 4)}}}"
        a, b = rng.sample("ab", 2)
        path = f"({a}{rng.choice(['', ':v'])}){edge}({b}{rng.choice(['', ':v'])})"
        condition = rng.choice(["true", "true", "a <> b", "a = b", "b > 9", "a > 9"])
        items = rng.choice([["b"], ["b"], ["a", "b"], ["a"]])
        pattern = f"MATCH {path} WHERE a IN ({starts}) AND {condition} RETURN @ {', '.join(items)}"
        distinct, listed = (
            matches(db, pattern.replace("@", word), ", ".join(["int"] * len(items)))
            for word in ("DISTINCT", "")
        )
        assert distinct == sorted(set(listed)), pattern
