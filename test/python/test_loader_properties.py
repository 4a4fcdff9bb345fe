"""What must hold of every batch: it depends neither on the future nor on the other inputs."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from harness.training import FOLLOWS, LINKS, RATES, gpugraph, random_world, reverse, torch

NOW = 5
KINDS = {"x": "standardize", "colour": "category", "closed": "time", "size": "number"}
KEYS = {"int": "{}", "text": "'k' || {}", "uuid": "md5(({})::text)::uuid"}


def day(number):
    return date(2024, 1, 1) + timedelta(number)


def contents(batches):
    def plain(value):
        return value.tolist() if torch.is_tensor(value) else value

    return [
        [{name: plain(value) for name, value in store.items()} for store in batch.stores]
        for batch in batches
    ]


class RandomTables:
    """Tables that refer to each other and to themselves. Some have times, from day 0 to 9.

    Rows are known by numbers, from which their keys are made. `future` has those that are surely
    after NOW: by their own time, or by that of a row that they refer to.
    """

    def __init__(self, db, rng):
        self.db, self.rng = db, rng
        self.names = [f"t{i}" for i in range(5)]
        self.key_types = {name: rng.choice(list(KEYS)) for name in self.names}
        self.timed = ["t0", *rng.sample(self.names[1:], rng.randrange(3))]
        self.parents = {name: rng.choices(self.names, k=rng.randrange(3)) for name in self.names}
        self.parents["t1"].append("t0")
        self.rows = {name: list(range(12)) for name in self.names}
        self.future = {name: [] for name in self.names}
        for name in self.names:
            db.execute(
                f"""CREATE TABLE {name} (id {self.key_types[name]} PRIMARY KEY, x real, at date,
                                         colour text, closed timestamp, size int)"""
            )
            for row in self.rows[name]:
                self.insert(name, row, 9 if row == 0 else rng.randrange(10))
        for name in self.names:
            for i, parent in enumerate(self.parents[name]):
                db.execute(
                    f"ALTER TABLE {name} ADD p{i} {self.key_types[parent]} REFERENCES {parent}"
                )
            for row in self.rows[name]:
                self.refer(name, row)

    def key(self, name, row):
        return "NULL" if row is None else KEYS[self.key_types[name]].format(row)

    def update(self, name, row, change):
        self.db.execute(f"UPDATE {name} SET {change} WHERE id = {self.key(name, row)}")

    def insert(self, name, row, time):
        colour, size = (
            self.rng.choice([None, "red", "blue", f"c{row}"]),
            self.rng.choice([None, 1, 2]),
        )
        self.db.execute(
            f"INSERT INTO {name} VALUES ({self.key(name, row)}, %s, %s, %s, %s, %s)",
            [self.rng.random(), day(time), colour, day(self.rng.randrange(10)), size],
        )
        if name in self.timed and time > NOW:
            self.future[name].append(row)

    def refer(self, name, row):
        for i, parent in enumerate(self.parents[name]):
            chosen = self.rng.choice([None, *self.rows[parent]])
            self.update(name, row, f"p{i} = {self.key(parent, chosen)}")

    def rewrite_the_future(self):
        """New rows' numbers are negative, so that their keys shift the others' positions."""
        for row in range(-1, -7, -1):
            for name in self.names:
                later = [(i, p) for i, p in enumerate(self.parents[name]) if self.future[p]]
                if name not in self.timed and not later:
                    continue
                self.insert(name, row, self.rng.randrange(NOW + 1, 10))
                self.refer(name, row)
                if name not in self.timed:
                    i, parent = self.rng.choice(later)
                    chosen = self.key(parent, self.rng.choice(self.future[parent]))
                    self.update(name, row, f"p{i} = {chosen}")
                    self.future[name].append(row)
                self.rows[name].append(row)
        for name in self.timed:
            for row in self.future[name]:
                self.update(name, row, f"at = '{day(self.rng.randrange(NOW + 1, 99))}'")
                self.refer(name, row)
        for name in self.names:
            for row in self.future[name]:
                self.update(name, row, "x = x + 1, colour = 'amber', size = 9")
            # A row of the past may hold a time of the future.
            self.db.execute(f"""UPDATE {name} SET closed = CASE WHEN x < 0.5 THEN closed + '1 day' END
                                WHERE closed > '{day(NOW)}'""")


def loaders_of(graph, rng, keys, device):
    """With every way of sampling that a graph of foreign keys has."""
    times = [day(rng.randrange(NOW + 1)) for _ in range(12)]

    def options():
        return {"batch_size": 12, "seed": 0, "with_keys": True, "device": device} | {
            "temporal_strategy": rng.choice(["uniform", "last"]),
            "subgraph_type": rng.choice(["directional", "bidirectional", "induced"]),
            "inclusive": rng.choice([None, True, False]),
        }

    for name in keys:
        yield gpugraph.NeighborLoader(graph, [2, 2, 2], (name, keys[name]), times, **options())
    yield gpugraph.NeighborLoader(graph, [2, 2], inputs=("t1", "labels"), **options())
    for link in *rng.sample(graph.edge_types, 2), ("t1", "likes", "t0"):
        pairs = link, (keys[link[0]], rng.sample(keys[link[2]], 12))
        yield gpugraph.LinkNeighborLoader(
            graph, [2, 2], pairs, None, times, neg_sampling=("binary", 5), **options()
        )


def test_no_future_on_random_foreign_keys(db, conninfo, device, long_run):
    """With the same seed, even the negatives are the same, so their chances are.

    Nor does fitting the columns again change a batch, so the future does not reach the fit.
    """
    schema = f"{db.value('SELECT current_schema')}_graph"
    for seed in range(100 if long_run else 5):
        tables = RandomTables(db, random.Random(seed))
        keys = {
            name: [key for (key,) in db.rows(f"SELECT id FROM {name}")] for name in tables.names
        }
        db.execute(
            f"CREATE TABLE labels AS SELECT id node, date '{day(NOW)}' AS time, x AS label FROM t1"
        )

        def batches(refit, tables=tables, keys=keys, seed=seed):
            inherit = {*tables.timed}
            for _ in tables.names:
                inherit |= {name for name in tables.names if inherit & {*tables.parents[name]}}
            with gpugraph.Graph.from_foreign_keys(
                conninfo,
                tables.names,
                schema=schema,
                time=dict.fromkeys(tables.timed, "at"),
                static={*tables.names} - inherit,
                features=dict.fromkeys(tables.names, KINDS),
                fit_until=day(NOW),
                refit=refit,
            ) as graph:
                loaded = [graph.batch([2, 2], ("t1", keys["t1"]), day(NOW), db, seed=0)]
            for loader in loaders_of(graph, random.Random(seed), keys, device):
                with loader:
                    loaded += loader
            assert sum(batch.num_edges for batch in loaded) > 20
            return contents(loaded)

        before = batches(refit=True)
        tables.rewrite_the_future()
        assert batches(refit=False) == before, seed
        assert batches(refit=True) == before, seed
        db.execute(
            f"DROP TABLE labels, {', '.join(tables.names)} CASCADE; DROP SCHEMA {schema} CASCADE"
        )


@pytest.mark.parametrize(
    "mode, fanouts, options",
    [
        ("binary", [-1, -1], {}),
        ("triplet", [-1, -1], {}),
        ("binary", [2, 2], {"weight_attr": "price"}),
        ("triplet", [2, 2], {"weight_attr": "price", "replace": True}),
        ("binary", [2, 1], {"subgraph_type": "induced"}),
        ("binary", [2, 1], {"subgraph_type": "bidirectional"}),
    ],
    ids=str,
)
def test_no_future_on_timed_edges(db, conninfo, device, mode, fanouts, options):
    rng = random.Random(mode)
    db.table("n", "id int, features real[], time int", [(i, [i], i % 8) for i in range(30)])

    def add_edges(ids, times, scale):
        for i in ids:
            edge = i, rng.randrange(30), rng.randrange(30), rng.choice(times), scale * rng.random()
            db.execute("INSERT INTO g VALUES (md5(%s::text)::uuid, %s, %s, %s, %s)", edge)

    db.table("g", "id uuid, src int, dst int, time int, price float8")
    add_edges(range(300), range(10), 1)
    db.execute(f"CREATE TABLE labels AS SELECT src, dst, time FROM g WHERE time <= {NOW}")
    options = {"neg_sampling": (mode, 3), "batch_size": 64, "seed": 0, "with_keys": True} | options
    graph = gpugraph.Graph(conninfo, "g", "n", edge_features=["price"])
    loader = gpugraph.LinkNeighborLoader(graph, fanouts, inputs="labels", device=device, **options)
    before = contents(loader)
    add_edges(range(300, 600), range(NOW + 1, 10), 1e30)
    db.execute(f"""UPDATE g SET dst = (dst + 1) % 30, price = 2 * price WHERE time > {NOW};
                   UPDATE n SET features = '{{-1}}', time = time + 1 WHERE time > {NOW};
                   INSERT INTO n VALUES (-1, '{{-1}}', 9)""")
    loader.epoch = 0
    assert contents(loader) == before


def neighbourhoods(world, loader, input_type):
    """For each input, its nodes with their features and its edges."""
    found = {}
    for batch in loader:
        own = [Counter() for _ in world.part(batch, input_type).input_id]
        for node_type in world.data.node_types:
            store = world.part(batch, node_type)
            rows = store.x.tolist() if "x" in store else store.node_keys
            for owner, key, row in zip(store.batch.tolist(), store.node_keys, rows, strict=True):
                own[owner][node_type, key, repr(row)] += 1
        for edge_type in world.data.edge_types:
            store = world.part(batch, edge_type)
            owners = world.part(batch, edge_type[2]).batch[store.edge_index[1]]
            rows = store.get("edge_attr", store.e_id).tolist()
            for owner, edge, row in zip(owners.tolist(), store.e_id.tolist(), rows, strict=True):
                own[owner][edge_type, edge, repr(row)] += 1
        found.update(zip(world.part(batch, input_type).input_id.tolist(), own))
    return found


@pytest.mark.parametrize("time", ["", "edges", "nodes and edges"])
@pytest.mark.parametrize("input_type", ["user", LINKS, RATES, FOLLOWS, reverse(RATES)], ids=str)
def test_no_company(db, conninfo, device, input_type, time):
    world = random_world(6, input_type != LINKS, time)
    graph, edges = (
        world.store(db, conninfo),
        world.data[RATES if input_type == "user" else input_type],
    )
    pairs, times = edges.edge_index[:, :24], edges.edge_time[:24] if time else None

    def load(batch_size, **more):
        options = {"batch_size": batch_size, "shuffle": True, "seed": batch_size}
        options |= {"disjoint": True, "with_keys": True, "device": device} | more
        if input_type == "user":
            keys = "user", world.keys_of("user", pairs[0])
            loader = gpugraph.NeighborLoader(graph, [-1, -1], keys, times, **options)
        else:
            keys = world.typed(input_type, world.ends_of(input_type, pairs))
            loader = gpugraph.LinkNeighborLoader(graph, [-1, -1], keys, None, times, **options)
        return neighbourhoods(world, loader, input_type)

    alone = load(1)
    assert sum(own.total() for own in alone.values()) > 100
    assert load(5) == alone
    assert load(24) == alone
    induced = load(1, subgraph_type="induced")
    assert load(24, subgraph_type="induced") == induced != alone
