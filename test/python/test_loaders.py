"""What the loaders draw by chance, and what they add to PyG's. None of this needs pyg-lib.

With the CUDA engine the batches go to the GPU, and so through lent memory.
"""

from collections import Counter
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest
import scipy.stats

from harness.training import (
    FOLLOWS,
    LAST_TIME,
    LINKS,
    RATES,
    assert_sound,
    gpugraph,
    pyg,
    random_world,
    reverse,
    torch,
    without_numbering,
)


@pytest.mark.parametrize("typed", [False, True], ids=["plain", "typed"])
@pytest.mark.parametrize("time", ["", "nodes", "edges", "nodes and edges"])
def test_batches_are_sound_and_never_from_the_future(db, conninfo, device, typed, time):
    world = random_world(len(time), typed, time)
    graph, node_type = world.store(db, conninfo), world.data.node_types[0]
    torch.manual_seed(0)
    seeds = torch.randint(40, (100,))
    times, labels = torch.randint(LAST_TIME, (100,)) if time else None, torch.rand(100, 2)
    keys = world.typed(node_type, world.keys_of(node_type, seeds))
    for options in (
        {},
        {"replace": True},
        {"temporal_strategy": "last"} if time else {"disjoint": True},
    ):
        options |= {"batch_size": 32, "shuffle": True, "with_keys": True, "device": device}
        seen, edges = [], 0
        for batch in gpugraph.NeighborLoader(graph, [3, 2, 2], keys, times, labels, **options):
            tensors = [v for store in batch.stores for v in store.values() if torch.is_tensor(v)]
            assert {tensor.device.type for tensor in tensors} == {device}
            store = world.part(batch.cpu(), node_type)
            edges += batch.num_edges
            assert (
                world.nodes_in(batch, node_type)[: store.batch_size]
                == seeds[store.input_id].tolist()
            )
            assert torch.equal(store.y, labels[store.input_id])
            assert ("batch" in store) == bool(time or "disjoint" in options)
            assert not time or torch.equal(store.seed_time, times[store.input_id])
            assert_sound(world, batch, times[store.input_id] if time else None)
            seen += store.input_id.tolist()
        assert seen != sorted(seen) == list(range(100))
        assert edges > 100


def test_each_edge_type_draws_its_own_fanout(db, conninfo, device):
    world = random_world(0, typed=True)
    fanouts = dict.fromkeys(world.data.edge_types, [0]) | {FOLLOWS: [2], reverse(RATES): [-1]}
    keys = "user", world.keys["user"]
    (batch,) = gpugraph.NeighborLoader(
        world.store(db, conninfo), fanouts, keys, batch_size=40, device=device
    )
    for edge_type in world.data.edge_types:
        (fanout,) = fanouts[edge_type]
        degrees = world.data[edge_type].edge_index[1].bincount(minlength=40)
        drawn = batch[edge_type].edge_index[1].cpu().bincount(minlength=40)
        assert torch.equal(drawn, degrees if fanout < 0 else degrees.clamp(max=fanout))


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("time", [None, "edges", "nodes"])
def test_uniform_draws_are_even(db, conninfo, device, time, replace):
    """Node 0 has the neighbours 1 to 9, of which 6 are early enough. Every pair is as likely."""
    db.table(
        "g",
        "src int, dst int, time int",
        [(i, 0, i if time == "edges" else 0) for i in range(1, 10)],
    )
    db.table("n", "id int, time int", [(i, i if time == "nodes" else 0) for i in range(10)])
    graph, times = gpugraph.Graph(conninfo, "g", nodes="n"), [6] * 6000 if time else None
    options = {"batch_size": 2000, "replace": replace, "seed": 0, "device": device}
    pairs = Counter()
    for batch in gpugraph.NeighborLoader(graph, [2], [0] * 6000, times, **options):
        assert batch.edge_index[1].tolist() == [i // 2 for i in range(4000)]
        pairs.update(map(tuple, batch.n_id[batch.edge_index[0]].view(-1, 2).sort().values.tolist()))
    allowed = range(1, 7 if time else 10)
    chances = Counter(tuple(sorted((a, b))) for a in allowed for b in allowed if replace or a != b)
    assert pairs.keys() == chances.keys()
    expected = [6000 * chance / chances.total() for chance in chances.values()]
    assert scipy.stats.chisquare([pairs[pair] for pair in chances], expected).pvalue > 1e-3


def test_a_seed_fixes_every_epoch_whatever_the_workers(db, conninfo, device):
    world = random_world(1)
    graph = world.store(db, conninfo)

    def epochs(count=2, first=0, **options):
        options |= {"batch_size": 8, "shuffle": True, "with_keys": True, "device": device}
        loader = gpugraph.NeighborLoader(graph, [2, 2], **options)
        loader.epoch = first
        return [[without_numbering(world, batch) for batch in loader] for _ in range(count)]

    first, second = epochs(seed=7)
    assert first != second != epochs(1, seed=8)[0] != first
    assert epochs(seed=7, num_workers=3) == [first, second]
    assert epochs(1, first=1, seed=7) == [second]
    torch.manual_seed(3)
    unseeded = epochs(1)
    assert epochs(1) != unseeded
    torch.manual_seed(3)
    assert epochs(1) == unseeded


def test_sizes_dtypes_and_transforms(db, conninfo, device):
    world = random_world(2)
    graph = world.store(db, conninfo)

    def load(keys=None, **options):
        loader = gpugraph.NeighborLoader(graph, [1], keys, batch_size=25, device=device, **options)
        batches = list(loader)
        assert len(batches) == len(loader)
        return batches

    own = [batch.n_id[: batch.batch_size].tolist() for batch in load()]
    assert sum(own, []) == sorted(world.keys["node"])
    assert load(transform=lambda batch: batch.batch_size, drop_last=True) == [25, 25]
    assert load([], num_workers=2) == []
    for dtype in (torch.float16, torch.bfloat16):
        (batch,) = load(world.keys["node"][:20], dtype=dtype)
        assert torch.equal(batch.x[:20].cpu(), world.data["node"].x[:20].to(dtype))
    (unknown,) = load(torch.tensor([12345]), missing="isolate")
    assert (unknown.x.tolist(), unknown.edge_index.shape) == ([[0, 0, 0]], (2, 0))
    # Keeping one tensor of each batch, as for scoring, must not keep the rest.
    assert unknown.n_id.untyped_storage().nbytes() == 8


def test_a_batch_of_many_pieces(db, conninfo, device):
    db.execute("""CREATE TABLE g AS SELECT i src, 0 dst FROM generate_series(1, 3000) i;
                  CREATE TABLE f AS SELECT src id, ARRAY(SELECT generate_series(src, src + 100)) features FROM g""")
    for borrow in (False, True):
        graph = gpugraph.Graph(conninfo, "g", "f")
        (batch,) = gpugraph.NeighborLoader(graph, [-1], [0], device=device, borrow=borrow)
        assert batch.num_nodes == 3001
        assert torch.equal(batch.x[1:].long(), batch.n_id[1:, None] + torch.arange(101).to(device))


NOON = datetime(1969, 12, 30, 12, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    "time, count",
    [
        ([NOON], 2),
        ([NOON - timedelta(microseconds=1)], 1),
        ([NOON + timedelta(microseconds=250_000)], 3),
        ([NOON.astimezone(timezone(timedelta(hours=-9)))], 2),
        ([NOON.replace(tzinfo=None)], 2),
        ([date(1969, 12, 30)], 1),
        (torch.tensor([int(NOON.timestamp())]), 2),
        (np.array(["1969-12-30T12:00:00.249999999"], "datetime64[ns]"), 2),
        ([np.datetime64("1969-12-31")], 3),
    ],
    ids=str,
)
def test_times_are_compared_exactly_and_come_back_in_seconds(db, conninfo, device, time, count):
    moments = [NOON - timedelta(days=1), NOON, NOON + timedelta(microseconds=250_000)]
    db.table("g", 'src int, dst int, "Time" timestamptz', [(i, 9, moments[i]) for i in range(3)])
    db.table("n", "id int, time date", [(i, "1969-12-01") for i in range(3)])
    graph = gpugraph.Graph(conninfo, "g", nodes="n")
    (batch,) = gpugraph.NeighborLoader(graph, [-1], [9], time, device=device)
    assert sorted(batch.edge_time.tolist()) == [
        moment.timestamp() // 1 for moment in moments[:count]
    ]
    assert batch.time.tolist() == [-(2**63)] + [-31 * 86400] * count
    assert abs(batch.seed_time.item() - NOON.timestamp()) <= 43200
    arrays = graph.sample([-1], [9], time)
    assert arrays["node.time"].tolist() == batch.time.tolist()
    assert arrays["seed_time"].tolist() == batch.seed_time.tolist()


def label_pairs(world, batch, edge_type):
    """The numbers of the ends of each supervision edge, and then of each negative."""
    sources, targets = (world.part(batch, end) for end in edge_type[::2])
    if "src_index" in sources:
        negatives = targets.dst_neg_index.view(len(sources.src_index), -1).T
        src = sources.src_index.repeat(1 + len(negatives))
        index = src, torch.cat([targets.dst_pos_index, *negatives])
    else:
        index = world.part(batch, edge_type).edge_label_index
    src, dst = (
        torch.tensor(world.nodes_in(batch, end))[i] for end, i in zip(edge_type[::2], index)
    )
    return list(zip(src.tolist(), dst.tolist()))


@pytest.mark.parametrize("edge_type", [LINKS, RATES, FOLLOWS, reverse(RATES)], ids="_".join)
@pytest.mark.parametrize("time", ["", "nodes and edges"])
def test_negatives_are_no_edges_and_labels_are_not_sampled(db, conninfo, device, edge_type, time):
    world = random_world(3, edge_type != LINKS, time)
    graph, edges = world.store(db, conninfo), world.data[edge_type].edge_index
    real = list(map(tuple, edges.T.tolist()))
    times = world.data[edge_type].edge_time.clamp(min=LAST_TIME // 2) if time else None
    keys = world.typed(edge_type, world.ends_of(edge_type, edges))
    options = {"batch_size": 50, "with_keys": True, "seed": 0, "device": device}
    for mode in ("binary", "triplet"):
        for batch in gpugraph.LinkNeighborLoader(
            graph, [-1, 2], keys, None, times, neg_sampling=(mode, 2), **options
        ):
            inputs = world.part(batch.cpu(), edge_type).input_id
            assert_sound(world, batch, times[inputs] if time else None)
            pairs, count = label_pairs(world, batch, edge_type), len(inputs)
            assert pairs[:count] == [real[i] for i in inputs]
            # With time, edges and labels count at one time only. Without, all are at time 0.
            stored = world.data[edge_type].edge_time.tolist() if time else [0] * len(real)
            own_times = times[inputs].tolist() if time else [0] * count
            assert len(pairs) == 3 * count
            assert not set(zip(pairs[count:], own_times * 2)) & set(zip(real, stored))
            assert all(pair != own for pair, own in zip(pairs[count:], pairs[:count] * 2))
            if mode == "binary":
                labels = world.part(batch, edge_type).edge_label
                assert labels.tolist() == [1] * count + [0] * 2 * count
            if time:
                created = world.data[edge_type[2]].time[[dst for _, dst in pairs[count:]]]
                assert (created <= times[inputs].repeat(2)).all()

            hidden = set(zip(pairs, own_times))
            if edge_type[0] == edge_type[2]:
                hidden |= {(pair[::-1], at) for pair, at in hidden}
            mirrored = [t for t in world.data.edge_types if t[1].endswith(edge_type[1][-5:])]
            drawn = torch.cat([world.part(batch, name).e_id for name in mirrored])
            assert time or not {(real[i], 0) for i in drawn.tolist()} & hidden
            for name in mirrored if time else ():
                store = world.part(batch, name)
                owners = world.part(batch, name[2]).batch[store.edge_index[1]].tolist()
                for i, owner in zip(store.e_id.tolist(), owners):
                    assert (real[i], stored[i]) != (pairs[owner], own_times[owner])


def test_a_reverse_in_its_own_relation_is_kept_out_too(db, conninfo):
    db.table("rates", "src int, dst int", [(1, 1), (1, 2), (2, 1)])
    db.execute("CREATE VIEW rated AS SELECT dst AS source, src AS target FROM rates")
    graph = gpugraph.Graph(conninfo, {RATES: "rates", reverse(RATES): "rated"})
    for edge_type in graph.edge_types:
        for exclude, count in ((True, 2), (False, 4)):
            pair = edge_type, ([1], [1])
            (batch,) = gpugraph.LinkNeighborLoader(graph, [-1], pair, exclude_labels=exclude)
            assert batch.num_edges == count


def test_inputs_default_to_all_of_a_type(db, conninfo):
    rows = [("b", 2), ("B", 1), ("a", 2), ("c", None), (None, 3)]
    db.table("rates", "source varchar, target numeric", rows)
    graph = gpugraph.Graph(conninfo, {RATES: "rates"}, reverse=True)
    options = {"batch_size": 9, "with_keys": True}
    (batch,) = gpugraph.NeighborLoader(graph, [], "user", **options)
    assert batch["user"].node_keys == ["B", "a", "b", "c"]
    for given in (None, RATES, (("B", "a", "b"), np.array([1, 2, 2]))):
        (batch,) = gpugraph.LinkNeighborLoader(graph, [], given, disjoint=True, **options)
        assert (batch["user"].node_keys, batch["film"].node_keys) == (["B", "a", "b"], [1, 2, 2])


def test_pygs_own_layers_take_the_batches(db, conninfo, device):
    """Trimming goes by the counts of each hop, and must not change what the seeds get."""
    graph = random_world(4).store(db, conninfo)
    batch = next(iter(gpugraph.NeighborLoader(graph, [3, 3], batch_size=10, device=device)))
    model = pyg.nn.GraphSAGE(3, 8, num_layers=2).to(device)
    trimmed = model(
        batch.x,
        batch.edge_index,
        num_sampled_nodes_per_hop=batch.num_sampled_nodes,
        num_sampled_edges_per_hop=batch.num_sampled_edges,
    )
    torch.testing.assert_close(trimmed[:10], model(batch.x, batch.edge_index)[:10])
