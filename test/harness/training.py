"""Graphs that exist both as PyG's HeteroData and as tables, for the tests of the Python package.

Importing this skips a test module where the package's dependencies are absent.
"""

from collections import Counter
from itertools import accumulate, pairwise
from uuid import UUID

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")
pytest.importorskip("safetensors")
gpugraph = __import__("gpugraph")
# On batches this small, threads only compete with the server.
torch.set_num_threads(1)

LINKS = ("node", "to", "node")
RATES, FOLLOWS, TAGS = ("user", "rates", "film"), ("user", "follows", "user"), ("tag", "on", "film")
LAST_TIME = 100_000


def reverse(edge_type):
    return edge_type[2], f"rev_{edge_type[1]}", edge_type[0]


def make_keys(key_type, count, rng):
    """Integers overlap from type to type, and include the extremes."""
    if key_type == "uuid":
        return [UUID(bytes=rng.bytes(16)) for _ in range(count)]
    if key_type == "text":
        return ["", "NULL", 'é "{,\\', *(f"k{i}" for i in range(count - 3))]
    return [2**63 - 1, -(2**63), *(rng.permutation(count - 2) - 1).tolist()]


def key_type_of(key):
    return {int: "bigint", UUID: "uuid", str: "text"}[type(key)]


class World:
    """Node i of a type has the key keys[type][i], and an edge's id is its position."""

    def __init__(self, data, keys):
        self.data, self.keys = data, keys
        self.numbers = {name: {key: i for i, key in enumerate(keys[name])} for name in keys}
        self.is_typed = data.node_types != ["node"]
        self.stored_types = data.edge_types
        for edge_type in self.stored_types if self.is_typed else ():
            data[reverse(edge_type)].update(data[edge_type].to_dict())
            data[reverse(edge_type)].edge_index = data[edge_type].edge_index.flip(0)

    def keys_of(self, node_type, numbers):
        return [self.keys[node_type][i] for i in torch.as_tensor(numbers).tolist()]

    def ends_of(self, edge_type, pairs):
        return self.keys_of(edge_type[0], pairs[0]), self.keys_of(edge_type[2], pairs[1])

    def store(self, db, conninfo):
        """Creates and tracks the tables, and returns their Graph."""

        def table(name, columns, store):
            if "edge_time" in store or "time" in store:
                times = store.time if "time" in store else store.edge_time
                columns["time bigint"] = times.tolist()
            db.table(name, ", ".join(columns), zip(*columns.values()))
            db.execute("SELECT gpugraph.track(%s)", [name])
            return name

        nodes, features, edges, edge_features = {}, {}, {}, {}
        for name, store in self.data.node_items():
            columns = {f"id {key_type_of(self.keys[name][0])}": self.keys[name]}
            if "x" in store:
                columns["features real[]"] = store.x.tolist()
            (features if "x" in store else nodes)[name] = table(f"{name}s", columns, store)
        for edge_type in self.stored_types:
            store = self.data[edge_type]
            ends = zip(("src", "dst"), self.ends_of(edge_type, store.edge_index))
            columns = {f"{end} {key_type_of(keys[0])}": keys for end, keys in ends}
            columns["id int"] = range(store.num_edges)
            if "edge_attr" in store:
                edge_features[edge_type] = ["stars", "more"]
                columns["stars real"] = store.edge_attr[:, 0].tolist()
                columns["more real[]"] = store.edge_attr[:, 1:].tolist()
            if "strength" in store:
                columns["strength float8"] = store.strength.tolist()
            edges[edge_type] = table("_".join(edge_type), columns, store)
        if self.is_typed:
            return gpugraph.Graph(
                conninfo, edges, features, nodes=nodes, edge_features=edge_features, reverse=True
            )
        return gpugraph.Graph(
            conninfo, edges[LINKS], features["node"], edge_features=edge_features.get(LINKS)
        )

    def for_pyg(self):
        if self.is_typed:
            return self.data
        return pyg.data.Data(**self.data["node"], **self.data[LINKS])

    def typed(self, type_name, value):
        """An argument such as input_nodes, in the form that suits this graph."""
        return (type_name, value) if self.is_typed else value

    def part(self, batch, type_name):
        return batch[type_name] if self.is_typed else batch

    def nodes_in(self, batch, node_type):
        """The numbers of a batch's nodes. PyG's n_id has those, and ours has keys."""
        store = self.part(batch, node_type)
        if "node_keys" in store:
            return [self.numbers[node_type][key] for key in store.node_keys]
        return store.n_id.tolist()


def random_world(seed, typed=False, time=""):
    """`time` has "nodes", "edges" or both. Times are distinct, so that the latest is well defined.

    Users have bigint keys, films uuids and tags texts. Tags and their edges have neither features nor time.
    """
    rng = np.random.default_rng(seed)
    sizes = {"user": 40, "film": 25, "tag": 8} if typed else {"node": 60}
    key_types = {"film": "uuid", "tag": "text"}
    data = pyg.data.HeteroData()

    def times(count):
        return torch.from_numpy(rng.choice(LAST_TIME, count, replace=False))

    for width, (name, count) in enumerate(sizes.items(), 3):
        if name == "tag":
            data[name].num_nodes = count
            continue
        data[name].x = torch.from_numpy(rng.normal(size=(count, width))).float()
        if "nodes" in time:
            data[name].time = times(count)
    for edge_type, count in (
        {RATES: 150, FOLLOWS: 80, TAGS: 30} if typed else {LINKS: 240}
    ).items():
        # Skewed, with self-loops and parallel edges. The last node of each type is isolated.
        ends = np.array(
            [(sizes[end] - 1) * rng.random(count) ** 1.5 for end in edge_type[::2]], int
        )
        if time == "nodes":
            ends = np.unique(ends, axis=1)  # Parallel edges would tie for the latest.
        data[edge_type].edge_index = torch.from_numpy(ends).contiguous()
        if "edges" in time and edge_type != TAGS:
            data[edge_type].edge_time = times(count)
    keys = {name: make_keys(key_types.get(name, "bigint"), sizes[name], rng) for name in sizes}
    for edge_type in (RATES, FOLLOWS) if typed else (LINKS,):
        count = data[edge_type].num_edges
        data[edge_type].edge_attr = torch.from_numpy(rng.normal(size=(count, 3))).float()
    return World(data, keys)


def hops_of(counts):
    return [hop for hop, count in enumerate(counts) for _ in range(count)]


def without_numbering(world, batch):
    """A batch's nodes, edges and their attributes as multisets, equal if only the numbers differ.

    A disjoint batch may have a node several times, so each is known by the seed that led to it too.
    """
    names, edges = {}, Counter()
    for node_type in world.data.node_types:
        store = world.part(batch, node_type)
        hops = hops_of(store.num_sampled_nodes)
        names[node_type] = [
            [(node_type, i) if hop == 0 and "batch" in store else None, node, hop]
            for i, (node, hop) in enumerate(
                zip(world.nodes_in(batch, node_type), hops, strict=True)
            )
        ]
    drawn = []
    for edge_type in world.data.edge_types:
        store = world.part(batch, edge_type)
        columns = [store[name].tolist() for name in ("e_id", "edge_time") if name in store]
        columns += [map(tuple, store.edge_attr.tolist())] if "edge_attr" in store else []
        rows = zip(
            hops_of(store.num_sampled_edges), *store.edge_index.tolist(), *columns, strict=True
        )
        drawn += [(hop, edge_type, *rest) for hop, *rest in rows]
    for hop, edge_type, src, dst, *attributes in sorted(drawn):
        source, target = names[edge_type[0]][src], names[edge_type[2]][dst]
        source[0] = source[0] or target[0]
        edges[hop, edge_type, tuple(source), tuple(target), tuple(attributes)] += 1

    nodes = Counter()
    for node_type, listed in names.items():
        store = world.part(batch, node_type)
        columns = [store[name].tolist() for name in ("x", "time", "batch") if name in store]
        nodes.update(repr((node_type, *row)) for row in zip(listed, *columns, strict=True))
    return nodes, edges


def hide_the_future(store, seed_time):
    """Changes a node store of PyG's as the loaders differ: a seed that is yet to come is blank."""
    is_future = store.time > seed_time[store.batch]
    store.time = store.time.masked_fill(is_future, -(2**63))
    if "x" in store:
        store.x = store.x.masked_fill(is_future[:, None], 0)


def assert_sound(world, batch, seed_time=None):
    """Whatever was drawn: it is all in the graph, grows from the seeds, and is not from the future."""
    batch = batch.cpu()
    numbers = {}
    for node_type, truth in world.data.node_items():
        store = world.part(batch, node_type)
        numbers[node_type] = nodes = torch.tensor(world.nodes_in(batch, node_type), dtype=int)
        assert store.num_nodes == len(nodes) == sum(store.num_sampled_nodes)
        if key_type_of(world.keys[node_type][0]) == "bigint":
            assert store.n_id.tolist() == store.node_keys
        expected = pyg.data.Data(**{k: truth[k][nodes] for k in ("x", "time") if k in truth})
        if "time" in truth and seed_time is not None:
            assert (expected.time <= seed_time[store.batch])[store.num_sampled_nodes[0] :].all()
            expected.batch = store.batch
            hide_the_future(expected, seed_time)
            assert torch.equal(store.time, expected.time)
        if "x" in truth:
            assert torch.equal(store.x, expected.x)

    for edge_type, truth in world.data.edge_items():
        store, targets = world.part(batch, edge_type), world.part(batch, edge_type[2])
        src, dst = store.edge_index
        ends = torch.stack([numbers[edge_type[0]][src], numbers[edge_type[2]][dst]])
        assert torch.equal(ends, truth.edge_index[:, store.e_id])
        if "edge_attr" in truth:
            assert torch.equal(store.edge_attr, truth.edge_attr[store.e_id])
        frontiers = pairwise(accumulate(targets.num_sampled_nodes, initial=0))
        for drawing, (first, end) in zip(dst.split(store.num_sampled_edges), frontiers):
            assert ((first <= drawing) & (drawing < end)).all()
        if "batch" in targets:
            assert torch.equal(world.part(batch, edge_type[0]).batch[src], targets.batch[dst])
        if "edge_time" in truth and seed_time is not None:
            assert torch.equal(store.edge_time, truth.edge_time[store.e_id])
            assert (store.edge_time <= seed_time[targets.batch[dst]]).all()
