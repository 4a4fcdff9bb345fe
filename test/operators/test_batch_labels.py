"""Link batches: the supervision edges that are kept out of the sample, and the negatives."""

from collections import Counter

import pytest
from scipy.stats import chisquare

from harness.batches import edge_type, mini_batch, plain_graph
from harness.checks import raises


@pytest.mark.parametrize("disjoint", [False, True])
def test_a_label_that_repeats_has_its_parallel_edges_listed_once(db, disjoint):
    """Once for each repeat, they would take 5 GB."""
    db.execute("CREATE TABLE g AS SELECT 1 src, 2 dst FROM generate_series(1, 25000)")
    db.execute("INSERT INTO g VALUES (3, 2), (4, 2), (2, 1), (5, 1)")
    sources, targets = [9, 1, 1, 3] + [1] * 25000, [2] * 25004
    if not disjoint:
        batch = mini_batch(db, plain_graph(-1), "e", sources, targets=targets)
        assert batch.pairs("e.edge_index", "n", "n") == [(5, 1), (4, 2)]
        return
    batch = mini_batch(db, plain_graph(-1), "e", sources[4:], targets=targets[4:], disjoint=True)
    tally = Counter(batch.pairs("e.edge_index", "n", "n"))
    assert tally == dict.fromkeys([(5, 1), (3, 2), (4, 2)], 25000)


def test_with_time_a_label_hides_only_the_edges_at_its_own_time(db):
    """The ids fall as the times rise, so the graph's own order is no help."""
    rows = [
        (1, 2, 30, 1),
        (1, 2, None, 2),
        (1, 2, 20, 3),
        (1, 2, 10, 4),
        (2, 1, 30, 5),
        (2, 1, 5, 6),
    ]
    db.table("g", "src int, dst int, time int, id int", rows)
    batch = mini_batch(db, plain_graph(-1, timed=True), "e", [1], targets=[2], times=[30])
    assert batch["e.edge_time"] == [5, 10, 20]


def test_a_date_is_the_time_of_every_input_on_that_day(db):
    db.table("g", "src int, dst int, time date", [(1, 2, "1970-01-01"), (1, 2, "1970-01-02")])
    batch = mini_batch(db, plain_graph(-1, timed=True), "e", [1], targets=[2], times=[86400 + 3600])
    assert batch["e.edge_time"] == [0]


@pytest.mark.parametrize("timed", [False, True])
def test_an_input_of_a_disjoint_batch_hides_only_its_own_pair(db, timed):
    db.table("g", "src int, dst int, time int", [(1, 2, 10), (3, 2, 20)])
    options = {"times": [10, 20]} if timed else {"disjoint": True}
    batch = mini_batch(db, plain_graph(-1, timed=timed), "e", [1, 3], targets=[2, 2], **options)
    owners = [batch["n.batch"][node] for node in batch["e.edge_index"][1]]
    drawn = dict(zip(owners, batch.pairs("e.edge_index", "n", "n"), strict=True))
    assert drawn == ({1: (1, 2)} if timed else {0: (3, 2), 1: (1, 2)})


@pytest.mark.parametrize("crowd", [0, 300])
def test_with_time_a_negative_is_any_other_pair_without_an_edge_at_that_time(db, crowd):
    """A crowd of purchases at both inputs' times leaves too few negatives to find by chance."""
    rows = [(1, 10, 1), (1, 11, 100), (1, 12, 0), (2, 13, 1)]
    rows += [(1, 1000 + item, time) for item in range(crowd) for time in (100, 1)]
    db.table("g", "src int, dst int, time int", rows)
    graph = {"edges": {"e": edge_type("user", "item", "g", timed=True)}}
    options = {"times": [1, 1, 100], "negatives": 600, "triplets": True, "random_seed": 0}
    batch = mini_batch(db, graph, "e", [1, 1, 1], targets=[10, 13, 11], **options)
    negatives = [item for _, item in batch.pairs("edge_label_index", "user", "item")[3:]]
    for own, expected in enumerate([{11, 12, 13}, {11, 12}, {10, 12, 13}]):
        tally = Counter(negatives[own::3])
        assert set(tally) == expected
        assert chisquare(list(tally.values())).pvalue > 1e-4


def test_a_held_out_label_is_not_its_own_negative(db):
    db.table("g", "src int, dst int", [(1, 10), (2, 11)])
    graph = {"edges": {"e": edge_type("user", "item", "g")}}
    batch = mini_batch(db, graph, "e", [1], targets=[11], negatives=50)
    assert batch.pairs("edge_label_index", "user", "item")[1:] == [(2, 10)] * 50


def test_a_stored_reverse_is_excluded_too(db):
    db.table("g", "src int, dst int", [(1, 1), (1, 2)])
    db.table("back", "src int, dst int", [(1, 1), (2, 1)])
    for mirror, left in (None, [(1, 1), (2, 1)]), ("e", [(1, 1)]):
        edges = {
            "e": edge_type("u", "v", "g"),
            "r": edge_type("v", "u", "back", -1, reverse_of=mirror),
        }
        batch = mini_batch(db, {"edges": edges}, "e", [1], targets=[2])
        assert batch.pairs("r.edge_index", "v", "u") == left


def test_negative_pairs_are_even_among_the_pairs_that_are_no_edges(db):
    real = [(1, 10), (1, 11), (1, 12), (2, 10), (3, 11), (3, 12)]
    db.table("g", "src int, dst int", real)
    graph = {"edges": {"e": edge_type("user", "film", "g")}}
    batch = mini_batch(db, graph, "e", [1], targets=[10], negatives=3000, random_seed=1)
    tally = Counter(batch.pairs("edge_label_index", "user", "film")[1:])
    assert (set(tally), tally.total()) == ({(2, 11), (2, 12), (3, 10)}, 3000)
    assert chisquare(list(tally.values())).pvalue > 1e-4


def test_a_source_with_few_negatives_has_those_of_each_of_its_times(db):
    """Ann has rated every film but the 50th and the 100th, and Bob every one but the 60th."""
    unrated = {"ann": (50, 100), "bob": (60,)}
    films = range(1, 101)
    db.table(
        "g", "src text, dst int", [(u, f) for u in unrated for f in films if f not in unrated[u]]
    )
    db.table("films", "id int, time int", [(film, film) for film in films])
    graph = {"nodes": {"film": {"times": "films"}}, "edges": {"e": edge_type("user", "film", "g")}}
    options = {"targets": [1] * 3, "negatives": 100, "triplets": True, "with_keys": True}
    users = ["ann", "bob", "ann"]
    batch = mini_batch(db, graph, "e", users, times=[99, 70, 100], random_seed=0, **options)
    negatives = [film for _, film in batch.pairs("edge_label_index", "user", "film")[3:]]
    assert [set(negatives[i::3]) for i in range(3)] == [{50}, {60}, {50, 100}]
    with raises("22023", '"ann"', "no possible negative"):
        mini_batch(db, graph, "e", users, times=[49, 70, 100], **options)


def test_triplets_keep_their_sources_and_say_when_there_is_no_negative(db):
    db.table("g", "src text, dst int", [("ann", 1), ("ann", 2), ("bob", 2), ("bob", 3)])
    db.table("films", "key int", [(1,), (2,)])
    graph = {"edges": {"e": edge_type("user", "film", "g")}}
    options = {"targets": [1, 2], "negatives": 2, "triplets": True, "with_keys": True}
    for disjoint in False, True:
        batch = mini_batch(db, graph, "e", ["ann", "bob"], disjoint=disjoint, **options)
        pairs = batch.pairs("edge_label_index", "user", "film")
        assert pairs == [("ann", 1), ("bob", 2), *[("ann", 3), ("bob", 1)] * 2]
    assert (batch["user.batch"], batch["film.batch"]) == ([0, 1], [0, 1] * 3)
    with raises("22023", '"ann"', "no possible negative"):
        mini_batch(
            db, graph | {"nodes": {"film": {"keys": "films"}}}, "e", ["ann", "bob"], **options
        )
