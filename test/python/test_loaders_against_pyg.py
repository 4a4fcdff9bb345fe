"""Where nothing is left to chance, the loaders' batches equal PyG's own, up to numbering."""

import csv
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest

from harness.training import (
    FOLLOWS,
    LAST_TIME,
    LINKS,
    RATES,
    TAGS,
    World,
    gpugraph,
    hide_the_future,
    pyg,
    random_world,
    reverse,
    torch,
    without_numbering,
)

pytest.importorskip("pyg_lib")

TIME_ATTR = {"": None, "nodes": "time", "edges": "edge_time"}
SAMPLINGS = [
    ("", {}),
    ("", {"disjoint": True}),
    ("nodes", {}),
    ("edges", {}),
    ("nodes", {"temporal_strategy": "last"}),
    ("edges", {"temporal_strategy": "last"}),
]
every_sampling = pytest.mark.parametrize("time, options", SAMPLINGS, ids=str)
typed_or_not = pytest.mark.parametrize("typed", [False, True], ids=["plain", "typed"])


def fanouts_for(world, options):
    """All neighbours, or the latest few. Types without a time would be drawn by chance."""
    if options.get("temporal_strategy") != "last":
        return [-1, -1, -1]
    if not world.is_typed:
        return [3, 2, 2]
    fanouts = {edge_type: [1 + i % 3, 2, 1] for i, edge_type in enumerate(world.data.edge_types)}
    return fanouts | {TAGS: [-1, 0, -1], reverse(TAGS): [0, -1, 0]}


def attributes(batch):
    stores = batch.node_items() + batch.edge_items() if hasattr(batch, "node_items") else []
    return {
        (name, key): value
        for name, store in stores or [(None, batch)]
        for key, value in store.to_dict().items()
    }


def assert_equal_batches(world, ours, theirs):
    """Everything that PyG's batch has, but n_id, which for us has keys."""
    assert type(ours) is type(theirs)
    ours.validate()
    assert without_numbering(world, ours) == without_numbering(world, theirs)
    own = attributes(ours)
    for (name, key), expected in attributes(theirs).items():
        if key in ("batch_size", "num_nodes", "num_sampled_nodes", "num_sampled_edges"):
            assert own[name, key] == expected
        elif key != "n_id":
            assert (own[name, key].dtype, own[name, key].shape) == (expected.dtype, expected.shape)
        if key in ("input_id", "seed_time", "edge_label", "edge_label_time"):
            assert torch.equal(own[name, key], expected)


def without_future_seeds(world, batch, seed_time):
    for node_type, truth in world.data.node_items():
        if "time" in truth:
            hide_the_future(world.part(batch, node_type), seed_time)


def labelled_pairs(world, batch, edge_type):
    index = world.part(batch, edge_type).edge_label_index.tolist()
    return [[world.nodes_in(batch, end)[i] for i in row] for end, row in zip(edge_type[::2], index)]


@typed_or_not
@every_sampling
def test_node_batches(db, conninfo, typed, time, options):
    world = random_world(len(options), typed, time)
    graph, fanouts = world.store(db, conninfo), fanouts_for(world, options)
    torch.manual_seed(0)
    for node_type in world.data.node_types:
        seeds = torch.randperm(world.data[node_type].num_nodes)
        if time or options:  # pyg-lib misnumbers repeated seeds unless the batch is disjoint.
            seeds[1] = seeds[0]
        times = torch.randint(LAST_TIME, seeds.shape) if time else None
        shared = {"input_time": times, "batch_size": 16, **options}
        keys = world.typed(node_type, world.keys_of(node_type, seeds))
        ours = gpugraph.NeighborLoader(graph, fanouts, keys, with_keys=True, **shared)
        theirs = pyg.loader.NeighborLoader(
            world.for_pyg(),
            fanouts,
            world.typed(node_type, seeds),
            time_attr=TIME_ATTR[time],
            **shared,
        )
        assert len(ours) == len(theirs)
        for own, other in zip(ours, theirs, strict=True):
            if time:
                without_future_seeds(world, other, world.part(other, node_type).seed_time)
            assert_equal_batches(world, own, other)
            count = world.part(own, node_type).batch_size
            assert (
                world.nodes_in(own, node_type)[:count] == world.nodes_in(other, node_type)[:count]
            )


def test_seeds_at_their_own_times(db, conninfo):
    world = random_world(5, time="nodes")
    shared = {"time_attr": "time", "batch_size": 60}
    graph, keys = world.store(db, conninfo), world.keys["node"]
    (ours,) = gpugraph.NeighborLoader(graph, [-1, -1], keys, with_keys=True, **shared)
    (theirs,) = pyg.loader.NeighborLoader(world.for_pyg(), [-1, -1], **shared)
    assert_equal_batches(world, ours, theirs)
    assert torch.equal(ours.seed_time, world.data["node"].time)


@typed_or_not
@every_sampling
def test_link_batches(db, conninfo, typed, time, options):
    world = random_world(2 + len(options), typed, time)
    graph, fanouts = world.store(db, conninfo), fanouts_for(world, options)
    torch.manual_seed(0)
    for edge_type in (RATES, FOLLOWS, reverse(RATES)) if typed else (LINKS,):
        pairs = world.data[edge_type].edge_index
        pairs = pairs[:, torch.randperm(pairs.size(1))[:20]]
        times = torch.randint(LAST_TIME, (20,)) if time else None
        shared = {
            "edge_label": torch.rand(20),
            "edge_label_time": times,
            "batch_size": 12,
            **options,
        }
        keys = world.typed(edge_type, world.ends_of(edge_type, pairs))
        ours = gpugraph.LinkNeighborLoader(
            graph, fanouts, keys, exclude_labels=False, with_keys=True, **shared
        )
        theirs = pyg.loader.LinkNeighborLoader(
            world.for_pyg(),
            fanouts,
            world.typed(edge_type, pairs),
            time_attr=TIME_ATTR[time],
            **shared,
        )
        for own, other in zip(ours, theirs, strict=True):
            if time:
                without_future_seeds(world, other, world.part(other, edge_type).edge_label_time)
            assert_equal_batches(world, own, other)
            assert labelled_pairs(world, own, edge_type) == labelled_pairs(world, other, edge_type)


@pytest.mark.parametrize("strategy, fanouts", [("uniform", [-1, -1]), ("last", [3, 2])])
def test_default_link_loaders_keep_the_history_of_repeat_purchases(db, conninfo, strategy, fanouts):
    """PyG keeps a label out of its own sample if its time is given as one tick earlier."""
    torch.manual_seed(0)
    buys, data = ("user", "buys", "item"), pyg.data.HeteroData()
    data["user"].x, data["item"].x = torch.randn(12, 2), torch.randn(9, 3)
    pairs = torch.stack([torch.randint(12, (200,)), torch.randint(9, (200,))])
    data[buys].edge_index, data[buys].edge_time = pairs, (times := torch.randperm(200))
    data[buys].edge_attr = torch.randn(200, 2)
    assert pairs.unique(dim=1).size(1) < 100
    world = World(data, {"user": list(range(12)), "item": list("abcdefghi")})
    shared = {"batch_size": 64, "temporal_strategy": strategy}
    keys = buys, world.ends_of(buys, pairs)
    ours = gpugraph.LinkNeighborLoader(
        world.store(db, conninfo), fanouts, keys, None, times, with_keys=True, **shared
    )
    theirs = pyg.loader.LinkNeighborLoader(
        data, fanouts, (buys, pairs), None, times - 1, time_attr="edge_time", **shared
    )
    for own, other in zip(ours, theirs, strict=True):
        other[buys].edge_label_time += 1
        assert_equal_batches(world, own, other)
        assert labelled_pairs(world, own, buys) == labelled_pairs(world, other, buys)


def both_loaders(world, graph, fanouts, seeds, **options):
    node_type = world.data.node_types[0]
    keys = world.typed(node_type, world.keys_of(node_type, seeds))
    ours = gpugraph.NeighborLoader(graph, fanouts, keys, with_keys=True, **options)
    time_attr = "edge_time" if "input_time" in options else None
    theirs = pyg.loader.NeighborLoader(
        world.for_pyg(), fanouts, world.typed(node_type, seeds), time_attr=time_attr, **options
    )
    return zip(ours, theirs, strict=True)


@typed_or_not
def test_without_inclusive_a_time_is_one_tick_earlier(db, conninfo, typed):
    world = random_world(3, typed, "edges")
    graph, edges = world.store(db, conninfo), world.data[FOLLOWS if typed else LINKS]
    seeds, times, node_type = (
        edges.edge_index[1, :20],
        edges.edge_time[:20],
        world.data.node_types[0],
    )
    keys = world.typed(node_type, world.keys_of(node_type, seeds))
    options = {"batch_size": 20, "inclusive": False, "with_keys": True}
    (ours,) = gpugraph.NeighborLoader(graph, [-1, -1], keys, times, **options)
    ((_, theirs),) = both_loaders(
        world, graph, [-1, -1], seeds, input_time=times - 1, batch_size=20
    )
    world.part(theirs, node_type).seed_time = times
    assert_equal_batches(world, ours, theirs)


@typed_or_not
@pytest.mark.parametrize("replace", [False, True])
def test_weights(db, conninfo, typed, replace):
    """Each weight is ten million times the next at its node, so the heaviest edges are drawn."""
    world = random_world(7, typed)
    torch.manual_seed(0)
    for edge_type in world.data.edge_types:
        del world.data[edge_type].edge_attr
    for edge_type in world.stored_types:
        store, mirror = world.data[edge_type], reverse(edge_type)
        # An edge's rank differs from that of every other edge at either of its ends.
        ranks, taken = [], set()
        for ends in store.edge_index.T.tolist():
            free = [r for r in range(40) if taken.isdisjoint({(0, ends[0], r), (1, ends[1], r)})]
            ranks.append(free[torch.randint(len(free), ())])
            taken |= {(0, ends[0], ranks[-1]), (1, ends[1], ranks[-1])}
        store.strength = 1e7 ** torch.tensor(ranks, dtype=torch.float64)
        if typed:
            world.data[mirror].strength = store.strength
    graph, options = world.store(db, conninfo), {"weight_attr": "strength", "replace": replace}
    for own, other in both_loaders(world, graph, [3, 2], torch.arange(24), batch_size=8, **options):
        for store in other.edge_stores:
            del store.strength
        assert_equal_batches(world, own, other)


def edges_by_ends(world, batch, *names):
    """Nodes are known by their inputs too, in a disjoint batch."""
    found = Counter()
    for edge_type in world.data.edge_types:
        store, ends = world.part(batch, edge_type), []
        for node_type, row in zip(edge_type[::2], store.edge_index.tolist()):
            nodes, owners = (
                world.nodes_in(batch, node_type),
                getattr(world.part(batch, node_type), "batch", None),
            )
            ends.append([(nodes[i], None if owners is None else int(owners[i])) for i in row])
        columns = [map(repr, store[name].tolist()) for name in names if name in store]
        found.update((edge_type, *row) for row in zip(*ends, *columns, strict=True))
    return found


@typed_or_not
@pytest.mark.parametrize("time", ["", "edges"])
def test_bidirectional_batches(db, conninfo, typed, time):
    world = random_world(8, typed, time)
    options = {"subgraph_type": "bidirectional", "batch_size": 6}
    options |= {"input_time": torch.arange(12) * 8000} if time else {}
    for own, other in both_loaders(
        world, world.store(db, conninfo), [-1, -1], torch.arange(12), **options
    ):
        own.validate()
        assert edges_by_ends(world, own) == edges_by_ends(world, other)
        assert {key for _, key in attributes(own)} - {"node_keys"} == {
            key for _, key in attributes(other)
        }
        if not typed:
            # PyG gives a pair the attributes of any of its edges, in either direction.
            truth, nodes = world.data[LINKS], torch.tensor(world.nodes_in(own, "node"))
            ends = truth.edge_index[:, own.e_id]
            assert torch.equal(nodes[own.edge_index].sort(0).values, ends.sort(0).values)
            assert torch.equal(own.edge_attr, truth.edge_attr[own.e_id])


@typed_or_not
def test_induced_batches(db, conninfo, typed):
    """PyG's own sampler needs torch-sparse for these, so this takes its `subgraph` of the nodes."""
    world = random_world(9, typed)
    graph, node_type = world.store(db, conninfo), world.data.node_types[0]
    keys = world.typed(node_type, world.keys[node_type][:4])
    induced = pyg.sampler.base.SubgraphType.induced
    with graph:
        drawn, own = (
            graph.batch([2, 1], keys, with_keys=True, seed=0, subgraph_type=kind)
            for kind in ("directional", induced)
        )
    nodes = {
        name: torch.tensor(world.nodes_in(drawn, name), dtype=int) for name in world.data.node_types
    }
    whole = world.data.clone()
    for store in whole.node_stores:
        store.n_id = torch.arange(store.num_nodes)
    for store in whole.edge_stores:
        store.e_id = torch.arange(store.num_edges)
    other = whole.subgraph(nodes)
    other = other if typed else pyg.data.Data(**other["node"], **other[LINKS])
    names = "e_id", "edge_attr"
    assert edges_by_ends(world, own, *names) == edges_by_ends(world, other, *names)
    assert own.num_edges > drawn.num_edges
    assert not any("num_sampled" in key for _, key in attributes(own))


@pytest.mark.parametrize("edge_type", [LINKS, RATES, FOLLOWS], ids="_".join)
@pytest.mark.parametrize(
    "negatives", [("binary", 0.5), ("binary", 2), ("triplet", 1), ("triplet", 3)], ids=str
)
def test_negatives_are_laid_out_alike(db, conninfo, edge_type, negatives):
    """A disjoint batch without hops has one shape, whichever negatives were drawn."""
    world = random_world(4, edge_type != LINKS, "edges")
    pairs = world.data[edge_type].edge_index[:, :7]
    shared = {"neg_sampling": negatives, "edge_label_time": torch.arange(7) * 9, "batch_size": 7}
    if negatives == ("binary", 2):
        shared["edge_label"] = torch.arange(7) % 3
    keys = world.typed(edge_type, world.ends_of(edge_type, pairs))
    (ours,) = gpugraph.LinkNeighborLoader(world.store(db, conninfo), [0], keys, **shared)
    (theirs,) = pyg.loader.LinkNeighborLoader(
        world.for_pyg(), [0], world.typed(edge_type, pairs), time_attr="edge_time", **shared
    )
    own = attributes(ours)
    for (name, key), expected in attributes(theirs).items():
        if key == "batch" and negatives == ("binary", 0.5):
            # PyG counts on from the 11 sources, so its targets get the wrong inputs.
            expected = torch.arange(len(expected)) % 11 % 7
        if key not in ("x", "n_id"):
            torch.testing.assert_close(own[name, key], expected, msg=f"{name} {key}")


EPOCH, MILLISECOND = datetime(1970, 1, 1, tzinfo=timezone.utc), timedelta(milliseconds=1)
SNB_TABLES = {
    "person": "id bigint PRIMARY KEY, time timestamptz, place int",
    "forum": "id bigint PRIMARY KEY, time timestamptz, moderator bigint REFERENCES person",
    "forum_hasMember_person": """src bigint REFERENCES forum, dst bigint REFERENCES person,
                                 time timestamptz, PRIMARY KEY (src, dst)""",
    "person_knows_person": """src bigint REFERENCES person, dst bigint REFERENCES person,
                              time timestamptz, PRIMARY KEY (src, dst)""",
}


@pytest.fixture
def snb(db, shared_file):
    """Loads the social network, and returns each table's columns, with times in milliseconds."""

    def parse(text):
        if "T" not in text:
            return int(text)
        return (datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z") - EPOCH) // MILLISECOND

    tables = {}
    for name, columns in SNB_TABLES.items():
        with open(shared_file(f"data/snb/{name}.csv")) as file:
            _, *rows = csv.reader(file, delimiter="|")
        db.table(name, columns, rows)
        tables[name.lower()] = torch.tensor([list(map(parse, row)) for row in rows]).T.contiguous()
    return tables


def in_seconds(milliseconds):
    return milliseconds.where(milliseconds == -(2**63), milliseconds // 1000)


def assert_equal_on_snb(world, graph, fanouts, time_attr, moments, **options):
    """Half the seeds' times are those of a row, to the millisecond. Half are a millisecond short."""
    seeds = torch.arange(222)
    times = moments[torch.randperm(len(moments))[:222]] - seeds % 2
    dates = [EPOCH + time * MILLISECOND for time in times.tolist()]
    shared = {"batch_size": 111, **options}
    keys = "person", world.keys["person"]
    ours = gpugraph.NeighborLoader(graph, fanouts, keys, dates, with_keys=True, **shared)
    theirs = pyg.loader.NeighborLoader(
        world.data, fanouts, ("person", seeds), times, time_attr=time_attr, **shared
    )
    for own, other in zip(ours, theirs, strict=True):
        without_future_seeds(world, other, other["person"].seed_time)
        other.apply(in_seconds, time_attr, "seed_time")
        assert other.num_edges > 500
        assert_equal_batches(world, own, other)


def numbered(keys, listed):
    numbers = {key: i for i, key in enumerate(keys)}
    return torch.tensor([numbers[key] for key in listed.tolist()])


@pytest.mark.parametrize("strategy, fanouts", [("uniform", [-1, -1]), ("last", [4, 3, 2])])
def test_snb_with_times_on_edges(db, conninfo, snb, strategy, fanouts):
    keys = {name: snb[name][0].tolist() for name in ("person", "forum")}
    data, relations = pyg.data.HeteroData(), {}
    for name in keys:
        data[name].num_nodes = len(keys[name])
    for table in ("forum_hasmember_person", "person_knows_person"):
        edge_type, (src, dst, time) = tuple(table.split("_")), snb[table]
        db.execute(f"ALTER TABLE {table} ADD id int GENERATED ALWAYS AS IDENTITY (MINVALUE 0)")
        ends = numbered(keys[edge_type[0]], src), numbered(keys["person"], dst)
        data[edge_type].update({"edge_index": torch.stack(ends), "edge_time": time})
        relations[edge_type] = table
    world, graph = World(data, keys), gpugraph.Graph(conninfo, relations, reverse=True)
    torch.manual_seed(0)
    moments = snb["person_knows_person"][2]
    assert_equal_on_snb(world, graph, fanouts, "edge_time", moments, temporal_strategy=strategy)

    for edge_type in relations:
        pairs = data[edge_type].edge_index[:, ::40]
        given = edge_type, world.ends_of(edge_type, pairs)
        (ours,) = gpugraph.LinkNeighborLoader(
            graph, [-1], given, batch_size=100, exclude_labels=False, with_keys=True
        )
        (theirs,) = pyg.loader.LinkNeighborLoader(data, [-1], (edge_type, pairs), batch_size=100)
        for store in theirs.edge_stores:
            del store.edge_time
        assert_equal_batches(world, ours, theirs)


def test_snb_from_its_foreign_keys(db, conninfo, snb):
    """Memberships and friendships are nodes here, with two foreign keys for a primary key."""
    data, keys = pyg.data.HeteroData(), {}
    for name, columns in snb.items():
        is_link = "_" in name
        pairs = [f"{src},{dst}" for src, dst in columns[:2].T.tolist()]
        keys[name] = pairs if is_link else columns[0].tolist()
        data[name].update({"time": columns[2 if is_link else 1], "x": torch.ones(len(pairs), 1)})
    data["person"].x = snb["person"][2].float().unsqueeze(1)
    for name, label, position, parent in [
        ("forum", "moderator", 2, "person"),
        ("forum_hasmember_person", "src", 0, "forum"),
        ("forum_hasmember_person", "dst", 1, "person"),
        ("person_knows_person", "src", 0, "person"),
        ("person_knows_person", "dst", 1, "person"),
    ]:
        parents = numbered(keys[parent], snb[name][position])
        ends = torch.arange(len(parents)), parents
        data[name, f"f2p_{label}", parent].edge_index = torch.stack(ends)
    world, schema = World(data, keys), f"{db.value('SELECT current_schema')}_graph"
    graph = gpugraph.Graph.from_foreign_keys(
        conninfo,
        list(snb),
        schema=schema,
        time=dict.fromkeys(snb, "time"),
        features={"person": ["place"]},
    )
    assert sorted(graph.edge_types) == sorted(data.edge_types)
    torch.manual_seed(0)
    moments = snb["forum_hasmember_person"][2]
    assert_equal_on_snb(world, graph, [-1, -1], "time", moments, transform=without_edge_ids)


def without_edge_ids(batch):
    """An edge from a foreign key is known by its ends."""
    for store in batch.edge_stores:
        del store.e_id
    return batch
