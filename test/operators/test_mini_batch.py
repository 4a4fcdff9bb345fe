"""What mini-batches sample, against a plain sampler in Python and on cases with known answers."""

import random
from collections import Counter

import pytest
from scipy.stats import chisquare

from harness.batches import edge_type, mini_batch, plain_graph
from harness.worlds import make_world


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
