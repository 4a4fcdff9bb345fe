"""Mini-batches, against a plain sampler in Python and on cases with known answers."""

import json
import random
from collections import Counter

import numpy as np
import psycopg
import pytest
from scipy.stats import chisquare

from harness.batches import batch_file, edge_type, mini_batch, plain_graph
from harness.checks import raises
from harness.worlds import KEYS, make_world


def drawable(world, name, node, until, excluded):
    """A node's edges of one type that a seed of that time may draw, the latest first."""
    kind, found = world.graph["edges"][name], []
    for src, dst, number, time in world.edges[name]:
        times = [time] if kind["timed"] else []
        if kind["src"] in world.node_times:
            times.append(world.node_times[kind["src"]].get(src))
        is_label = (kind["relation"], kind["src"], src, kind["dst"], dst) in excluded
        is_excluded = is_label and (not kind["timed"] or time == until)
        if dst == node and not is_excluded and all(t is not None and t <= until for t in times):
            found.append((max(times, default=0), number, src))
    return sorted(found, reverse=True)


def expected_sample(world, seeds, excluded):
    """Of seeds (type, key, tree, input, time): the nodes, and the edges, each with its hop.

    `excluded` has the labels that each input keeps out.
    """
    nodes, edges = Counter(), Counter()
    seen, frontier = {seed[:3] for seed in seeds}, seeds
    for hop in range(4):
        nodes.update((kind, key, owner, hop) for kind, key, _, owner, _ in frontier)
        following = []
        for name, kind in world.graph["edges"].items():
            fanout = [*kind["fanouts"], 0, 0, 0][hop]
            for _, key, tree, owner, until in (n for n in frontier if n[0] == kind["dst"]):
                found = drawable(world, name, key, until, excluded[owner])
                for _, number, src in found if fanout < 0 else found[:fanout]:
                    edges[name, src, key, owner, number, hop] += 1
                    if (kind["src"], src, tree) not in seen:
                        seen.add((kind["src"], src, tree))
                        following.append((kind["src"], src, tree, owner, until))
        frontier = following
    return nodes, edges


def sample_in(world, batch, seed_times):
    def hops(name):
        return [hop for hop, count in enumerate(batch.counts(name)) for _ in range(count)]

    nodes, edges, owners = Counter(), Counter(), {}
    for kind in world.keys:
        keys = batch.keys_of(kind)
        owners[kind] = (
            batch[f"{kind}.batch"] if f"{kind}.batch" in batch.tensors else [0] * len(keys)
        )
        rows = zip(keys, owners[kind], hops(f"{kind}.num_sampled_nodes"), strict=True)
        nodes.update((kind, *row) for row in rows)
        known = world.node_times.get(kind, {})
        keys = [
            None if (known.get(key) or 0) > seed_times[owner] else key
            for key, owner in zip(keys, owners[kind])
        ]
        assert batch[f"{kind}.x"] == [world.features[kind].get(key, [0, 0, 0]) for key in keys]
        if kind in world.node_times:
            times = (known.get(key) for key in keys)
            assert batch[f"{kind}.time"] == [-(2**63) if t is None else t for t in times]
    for name, kind in world.graph["edges"].items():
        sources, targets = batch[f"{name}.edge_index"]
        assert targets == sorted(targets)
        trees = [owners[kind["dst"]][i] for i in targets]
        assert trees == [owners[kind["src"]][i] for i in sources]
        pairs = batch.pairs(f"{name}.edge_index", kind["src"], kind["dst"])
        ids = batch[f"{name}.e_id"]
        rows = zip(pairs, trees, ids, hops(f"{name}.num_sampled_edges"), strict=True)
        edges.update((name, *pair, *rest) for pair, *rest in rows)
        if kind["timed"]:
            time_of = {number: time for _, _, number, time in world.edges[name]}
            assert batch[f"{name}.edge_time"] == [time_of[number] for number in ids]
    return nodes, edges


def rounds(mode, long_run):
    return (8 if mode == "timed" else 3) * (20 if long_run else 1)


def options_for(mode, times):
    options = {"with_keys": True, "strategy": "last", "disjoint": mode == "disjoint"}
    return options | ({"times": times} if mode == "timed" else {})


@pytest.mark.parametrize("mode", ["shared", "disjoint", "timed"])
def test_node_batches_equal_a_plain_sampler(db, long_run, mode):
    rng = random.Random(mode)
    for _ in range(rounds(mode, long_run)):
        world = make_world(db, rng, mode == "timed")
        for kind, keys in world.keys.items():
            nodes, times = rng.choices(keys, k=6), rng.choices(range(10), k=6)
            batch = mini_batch(db, world.graph, kind, nodes, **options_for(mode, times))
            trees = [0 if mode == "shared" else i for i in range(6)]
            seeds = [(kind, *seed) for seed in zip(nodes, trees, trees, times)]
            assert batch.keys_of(kind)[:6] == nodes
            assert sample_in(world, batch, times) == expected_sample(world, seeds, [()] * 6)


@pytest.mark.parametrize("mode", ["shared", "disjoint", "timed"])
def test_link_batches_equal_a_plain_sampler(db, long_run, mode):
    rng = random.Random(mode)
    for _ in range(rounds(mode, long_run)):
        world = make_world(db, rng, mode == "timed")
        for name in ("aa", "ab", "rev_cb"):
            kind = world.graph["edges"][name]
            src, dst, real = kind["src"], kind["dst"], [edge[:2] for edge in world.edges[name]]
            absent = world.keys[src][-1], world.keys[dst][0], 0, None
            chosen = rng.choices([*world.edges[name], absent], k=5)
            labels, exclude = [edge[:2] for edge in chosen], rng.random() < 0.8
            times = [rng.choice([edge[3] or 0, rng.randrange(4, 10)]) for edge in chosen]
            sources, targets = map(list, zip(*labels))
            options = options_for(mode, times) | {"exclude_labels": exclude, "negatives": 1.5}
            batch = mini_batch(db, world.graph, name, sources, targets=targets, **options)

            pairs = batch.pairs("edge_label_index", src, dst)
            assert pairs[:5] == labels
            assert len(pairs) == 13 or mode == "timed"
            assert kind["timed"] or not set(pairs[5:]) & set(real)
            taken = {(a, b, time) for a, b, _, time in world.edges[name]}
            seeds = []
            for end, numbers in zip((src, dst), batch["edge_label_index"]):
                for i, number in enumerate(numbers):
                    key = batch.keys_of(end)[number]
                    tree, owner = (
                        (0, 0) if mode == "shared" else (len(seeds), batch[f"{end}.batch"][number])
                    )
                    seeds.append((end, key, tree, owner, times[owner]))
                    assert mode == "shared" or len(pairs) < 13 or owner == i % 5
                    assert i < 5 or world.node_times.get(end, {key: 0})[key] <= times[owner]
                    if i >= 5 and mode != "shared":
                        assert pairs[i] != labels[owner]
                        assert (*pairs[i], times[owner]) not in taken
            excluded = [
                {(kind["relation"], src, a, dst, b), (kind["relation"], dst, b, src, a)}
                if exclude
                else set()
                for a, b in labels
            ]
            if mode == "shared":
                excluded = [set().union(*excluded)]
            expected = expected_sample(world, list(set(seeds)), excluded)
            assert sample_in(world, batch, times) == expected


def test_repeated_seeds_get_trees_of_their_own(db):
    db.table("g", "src int, dst int", [(3, 1), (3, 2), (4, 3)])
    batch = mini_batch(db, plain_graph(-1, -1), "n", [2, 1, 2], disjoint=True)
    assert batch["n.n_id"] == [2, 1, 2, 3, 3, 3, 4, 4, 4]
    assert batch["n.batch"] == [0, 1, 2] * 3
    assert batch["e.edge_index"] == [[3, 4, 5, 6, 7, 8], [0, 1, 2, 3, 4, 5]]
    assert batch["e.e_id"] == [1, 0, 1, 2, 2, 2]


def test_fanouts_are_for_each_type_and_keys_for_each_node_type(db):
    db.table("buys", "src int, dst int", [(1, 1), (1, 2), (1, 3)])
    db.table("follows", "src int, dst int", [(1, 2)])
    edges = {
        "bought": edge_type("item", "user", "buys", 1, reverse=True),
        "followed": edge_type("user", "user", "follows", 1, reverse=True),
    }
    items = set()
    for seed in range(20):
        batch = mini_batch(db, {"edges": edges}, "user", [1], random_seed=seed)
        assert batch["user.n_id"] == [1, 2]
        assert (batch["bought.edge_index"], batch["followed.edge_index"]) == (
            [[0], [0]],
            [[1], [0]],
        )
        items.update(batch["item.n_id"])
    assert items == {1, 2, 3}


def test_an_untimed_table_does_not_lead_to_a_future_node(db):
    db.table("orders", "id int, time date", [(1, "2024-01-01"), (2, "2024-01-03")])
    db.table("items", "src int, dst int", [(1, 7), (2, 7)])
    graph = {
        "nodes": {"order": {"times": "orders"}},
        "edges": {"has": edge_type("order", "product", "items", -1)},
    }
    db.execute("SELECT gpugraph.track('orders'), gpugraph.track('items')")
    second_of_january = 1704153600

    def orders():
        return mini_batch(db, graph, "product", [7], times=[second_of_january])["order.n_id"]

    assert orders() == [1]
    db.execute("UPDATE orders SET time = '2024-01-02' WHERE id = 2")
    assert orders() == [1, 2]
    db.execute("INSERT INTO items VALUES (3, 7)")
    assert orders() == [1, 2]
    db.execute("INSERT INTO orders VALUES (3, '1960-01-01'); DELETE FROM orders WHERE id = 1")
    assert orders() == [3, 2]


def test_dates_and_timestamps_are_compared_exactly_and_returned_in_unix_time(db):
    moments = ["1969-12-31 23:59:58.5Z", "1970-01-02 00:00Z", "1970-01-02 00:00:00.000001Z"]
    db.table("g", "src int, dst int, time timestamptz", [(i, 9, t) for i, t in enumerate(moments)])
    db.table(
        "born",
        "id int, time date",
        [(0, "1969-12-31"), (1, "1970-01-02"), (2, "-infinity"), (9, "1970-01-02")],
    )
    for node in None, {"times": "born"}:
        graph = plain_graph(-1, timed=True, node=node)
        batch = mini_batch(db, graph, "n", [9, 9, 9], times=[-2, 86399, 86400])
        assert (batch["e.edge_time"], batch["n.batch"][3:]) == ([-2, -2, 86400], [1, 2, 2])
        batch = mini_batch(db, graph, "n", [9], times=[86400000001], time_unit="microsecond")
        assert batch["e.edge_time"] == [-1500000, 86400000000, 86400000001]
        batch = mini_batch(db, graph, "n", [9, 9], times=[2**63 - 1, -(2**63)])
        assert (batch["n.batch"], batch["seed_time"]) == ([0, 1, 0, 0, 0], [2**63 - 1, -(2**63)])
    batch = mini_batch(db, graph, "n", [9])
    assert (batch["seed_time"], batch["n.time"]) == ([86400], [86400, -86400, 86400])
    with raises("22004", "seed 5", '"n"'):
        mini_batch(db, graph, "n", [9, 5])


@pytest.mark.parametrize("replace", [False, True])
def test_draws_are_even_among_the_edges_that_are_past_and_not_labels(db, replace):
    """The edges 10, 12 and 14 are the label's pair at the label's time."""
    rows = [(i, 1 if i % 2 == 0 else i + 1, 0, 10 if 10 <= i <= 14 else i) for i in range(1, 21)]
    db.table("g", "id int, src int, dst int, time int", rows)
    count = 6000
    batch = mini_batch(
        db, plain_graph(4, timed=True), "e", [1] * count, targets=[0] * count,
        times=[10] * count, replace=replace, random_seed=1,
    )  # fmt: skip
    drawn = batch.tensors["e.e_id"].reshape(count, 4)
    tally = Counter(drawn.flat)
    assert set(tally) == set(range(1, 14)) - {10, 12}
    assert chisquare(list(tally.values())).pvalue > 1e-4
    assert any(len(set(row)) < 4 for row in drawn.tolist()) == replace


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


def test_features_from_after_the_seeds_time_are_zeros(db):
    db.table("g", "src int, dst int", [(2, 1)])
    db.table("f", "id int, features real[], time int", [(1, [7], 50), (2, [8], 60)])
    db.table("born", "id int, time int", [(1, 0), (2, 0)])
    batch = mini_batch(
        db, plain_graph(node={"features": "f", "times": "f"}), "n", [1, 1], times=[5, 50]
    )
    assert (batch["n.x"], batch["n.time"]) == ([[0], [7]], [-(2**63), 50])
    graph = plain_graph(-1, node={"features": "f", "timed_features": True, "times": "born"})
    batch = mini_batch(db, graph, "n", [1, 1, 1], times=[5, 50, 60])
    assert (batch["n.x"], batch["n.time"]) == ([[0], [7], [7], [0], [0], [8]], [0] * 6)


def test_a_row_inherits_the_latest_time_that_it_refers_to(db):
    """Notes refer to two orders and to an earlier note. Order 3 has no time, and order 4 no row."""
    db.table("orders", "id int, time date", [(1, "1970-01-02"), (2, "1970-01-05"), (3, None)])
    rows = [("a", 1, 2, None), ("b", 1, None, None), ("c", None, None, "d"), ("d", 1, None, "a")]
    rows += [("e", 1, 3, None), ("f", 4, None, None), ("g", None, None, None), ("h", 1, None, "h")]
    db.table("notes", "id text, first int, second int, parent text", rows)
    edges = {}
    for column in "first", "second", "parent":
        db.execute(
            f"""CREATE VIEW by_{column} AS SELECT id src, {column} dst FROM notes;
                SELECT gpugraph.track('by_{column}'), gpugraph.track('orders')"""
        )
        target = "note" if column == "parent" else "order"
        edges[column] = edge_type("note", target, f"by_{column}", -1, foreign_key=True)
    nodes = {"order": {"times": "orders"}, "note": {"keys": "notes", "inherits_time": True}}
    graph, day, none = {"nodes": nodes, "edges": edges}, 86400, -(2**63)

    def days(notes):
        batch = mini_batch(db, graph, "note", list(notes), times=[99 * day] * len(notes))
        times = batch["note.time"][: len(notes)]
        return [None if time == none else max(time // day, -1) for time in times]

    assert days("abcdefgh") == [4, 1, 4, 4, None, None, -1, 1]
    batch = mini_batch(db, graph, "order", [1], times=[3 * day], with_keys=True)
    assert batch.keys_of("note") == ["b", "h"]
    builds = db.status("builds")
    db.execute("UPDATE orders SET time = '1970-01-08' WHERE id >= 2")
    assert days("abcdefgh") == [7, 1, 7, 7, 7, None, -1, 1]
    assert db.status("builds") == builds


def test_a_seed_that_is_yet_to_come_does_not_show_what_it_will_refer_to(db):
    db.table("orders", "id int, time int", [(1, 50)])
    db.table("g", "src int, dst int", [(1, 7)])
    buyer = edge_type("customer", "order", "g", -1, reverse=True, foreign_key=True)
    graph = {"nodes": {"order": {"times": "orders"}}, "edges": {"buyer": buyer}}
    batch = mini_batch(db, graph, "order", [1, 1], times=[49, 50])
    assert (batch["customer.n_id"], batch["customer.batch"]) == ([7], [1])


@pytest.mark.parametrize("element", ["real", "float8"])
def test_a_null_element_is_a_zero(db, element):
    db.table("g", "src int, dst int", [(1, 2)])
    db.table("f", f"id int, features {element}[]", [(1, [1] * 10), (2, [2] * 10)])
    db.execute("SELECT gpugraph.track('f'), gpugraph.prewarm('f')")
    graph, holes = {"nodes": {"n": {"features": "f"}}}, [None, *range(1, 8), None, 9]
    db.execute("UPDATE f SET features = %s WHERE id = 2", [holes])
    for _ in "merged", "read":
        for dtype in "float32", "float16":
            x = mini_batch(db, graph, "n", [2, 1], dtype=dtype)["n.x"]
            assert x == [[value or 0 for value in holes], [1] * 10]
        with raises("22004", "node 2"):
            db.execute("SELECT gpugraph.spmm('g', 'f')")
        db.execute("SELECT gpugraph.evict('f'), gpugraph.prewarm('f')")
    db.execute("DELETE FROM f WHERE id = 2")
    assert db.rows("SELECT count(*) FROM gpugraph.spmm('g', 'f')") == [(2,)]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    ("id_type", "end_type"), [("uuid", "bigint"), ("text", "text"), ("numeric", "uuid")]
)
def test_ids_that_are_no_integers_come_as_edge_keys(db, id_type, end_type, timed):
    rng, name, end = random.Random(0), KEYS.get(id_type, KEYS["bigint"]), KEYS[end_type]

    def some_edges(numbers):
        return [
            (name(i), end(rng.randrange(4)), end(rng.randrange(4)), rng.choice([None, 1, 2, 3]))
            for i in numbers
        ]

    rows = some_edges(range(60))
    db.table("g", f"id {id_type}, src {end_type}, dst {end_type}, time int", rows)
    db.execute("SELECT gpugraph.track('g')")
    graph = plain_graph(-1, timed=timed)
    graph["edges"]["back"] = edge_type("n", "n", "g", -1, timed=timed, reverse=True)
    nodes, options = [end(i) for i in range(4)], {"times": [2] * 4} if timed else {}
    assert "e.e_id" not in mini_batch(db, graph, "n", nodes, **options).tensors
    builds = set()
    for more in some_edges(range(60, 62)):
        batch = mini_batch(db, graph, "n", nodes, with_keys=True, **options)
        expected = {row[0]: row[1:] for row in rows if not timed or row[3] in (1, 2)}
        for kind, step in ("e", 1), ("back", -1):
            keys = batch.edge_keys_of(kind)
            assert sorted(keys) == sorted(expected)
            pairs = batch.pairs(f"{kind}.edge_index", "n", "n")
            assert pairs == [expected[key][:2][::step] for key in keys]
            assert not timed or batch[f"{kind}.edge_time"] == [expected[key][2] for key in keys]
        builds.add(db.status("builds"))
        db.execute("INSERT INTO g VALUES (%s, %s, %s, %s)", more)
        rows.append(more)
    assert len(builds) == 1
    for sqlstate, key in ("23505", name(5)), ("22004", None):
        with db.transaction(force_rollback=True), raises(sqlstate, '"id"', '"back"'):
            db.execute("INSERT INTO g VALUES (%s, %s, %s, 1)", (key, end(0), end(1)))
            mini_batch(
                db,
                {"edges": {"back": graph["edges"]["back"]}},
                "n",
                nodes,
                with_keys=True,
                **options,
            )


def test_ids_that_are_all_null_are_not_positions(db):
    db.table("g", "src int, dst int, id int", [(1, 0, None), (2, 0, None)])
    assert mini_batch(db, plain_graph(-1), "n", [0])["e.e_id"] == [-1, -1]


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


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("shape", [(1,), (3,), (2, 3), (8,)], ids=str)
def test_features_are_those_of_gather(db, dtype, shape):
    values = np.random.default_rng(0).normal(size=(3, *shape)).tolist()
    db.table("f", "id int, features float8[]", enumerate(values))
    graph, nodes = {"nodes": {'a "b"\n': {"features": "f"}, "é": {"features": "f"}}}, [2, 7, 0]
    batch = mini_batch(db, graph, 'a "b"\n', nodes, dtype=dtype)
    x = batch.tensors['a "b"\n.x']
    assert (x.shape, batch.tensors["é.x"].shape) == ((3, *shape), (0, *shape))
    assert x.tobytes() == db.value("SELECT gpugraph.gather('f', %s, %s)", nodes, dtype)


@pytest.mark.parametrize("key_type", KEYS)
def test_a_feature_that_does_not_fit_is_named_by_its_key(db, key_type):
    small, large = KEYS[key_type](7), KEYS[key_type](8)
    db.table("f", f"id {key_type}, features real[]", [(small, [1]), (large, [1e5])])
    named = f'"{large}"' if key_type == "text" else large
    with raises("22003", f"node {named} ", "float16"):
        mini_batch(db, {"nodes": {"n": {"features": "f"}}}, "n", [small], dtype="float16")


def test_a_large_batch_is_one_file_for_any_order_of_rows_and_on_any_device(db, cluster):
    db.execute(
        """CREATE TABLE edges AS SELECT i * 7 % 5003 src, i % 4001 dst FROM generate_series(1, 60000) i;
           CREATE TABLE g AS TABLE edges;
           CREATE TABLE f AS SELECT i id, array_fill(i::real, '{40}') features
             FROM generate_series(0, 5002) i"""
    )
    graph, nodes = plain_graph(10, 10, node={"features": "f"}), list(range(300))
    options = {"disjoint": True, "random_seed": 5}
    file = batch_file(db, graph, "n", nodes, **options)
    batch = mini_batch(db, graph, "n", nodes, **options)
    assert len(file) > 4 << 20
    assert (batch.tensors["n.x"] == batch.tensors["n.n_id"][:, None]).all()
    assert set(batch.pairs("e.edge_index", "n", "n")) <= set(db.rows("TABLE g"))
    assert len(set(zip(batch["n.batch"], batch["n.n_id"]))) == len(batch["n.n_id"])
    assert file != batch_file(db, graph, "n", nodes, disjoint=True)

    db.execute(
        "TRUNCATE g; INSERT INTO g SELECT * FROM edges ORDER BY random(); SET gpugraph.device = cpu"
    )
    in_select_list = "SELECT gpugraph.mini_batch(%s, 'n', %s, disjoint => true, random_seed => 5)"
    pieces = db.execute(in_select_list, (json.dumps(graph), nodes), binary=True)
    assert b"".join(piece for (piece,) in pieces) == file


def test_the_safetensors_library_reads_it(db):
    library = pytest.importorskip("safetensors.numpy")
    db.table("g", "src text, dst text", [("abc", "de")])
    tensors = library.load(batch_file(db, plain_graph(1, 1), "n", ["de"], with_keys=True))
    assert tensors["e.edge_index"].tolist() == [[1], [0]]
    assert tensors["n.keys"].tobytes() == b"deabc"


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
    assert set(outcomes) <= {"answer", "22003", "22023", "42602", "42703", "42804", "42P01"}


def test_it_reads_with_the_callers_privileges(db, connect, role):
    db.execute("CREATE TABLE g (src int, dst int); CREATE TABLE f (id int, features real[])")
    db.execute(f"GRANT SELECT ON g TO {role}")
    user = connect(role)
    assert mini_batch(user, plain_graph(1), "n", [1])["n.n_id"] == [1]
    with raises("42501", "f"):
        mini_batch(user, plain_graph(1, node={"features": "f"}), "n", [1])
