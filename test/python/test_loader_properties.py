"""What must hold of every batch: it depends neither on the future nor on the other inputs."""

import random
from collections import Counter

import pytest

from harness.training import FOLLOWS, LINKS, RATES, gpugraph, random_world, reverse, torch

NOW = 5
KEYS = {"int": "{}", "text": "'k' || {}", "uuid": "md5(({})::text)::uuid"}


def contents(batches):
    def plain(value):
        return value.tolist() if torch.is_tensor(value) else value

    return [
        [{name: plain(value) for name, value in store.items()} for store in batch.stores]
        for batch in batches
    ]


class RandomTables:
    """Tables that refer to each other and to themselves. Some have times, from 0 to 9.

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
                f"CREATE TABLE {name} (id {self.key_types[name]} PRIMARY KEY, x real, at int)"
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
        self.db.execute(
            f"INSERT INTO {name} VALUES ({self.key(name, row)}, {self.rng.random()}, {time})"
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
                self.update(name, row, f"x = x + 1, at = {self.rng.randrange(NOW + 1, 99)}")
                self.refer(name, row)


def test_no_future_on_random_foreign_keys(db, conninfo, device, long_run):
    """With the same seed, even the negatives are the same, so their chances are."""
    schema = f"{db.value('SELECT current_schema')}_graph"
    for seed in range(100 if long_run else 5):
        tables = RandomTables(db, rng := random.Random(seed))
        graph = gpugraph.Graph.from_foreign_keys(
            conninfo,
            tables.names,
            schema=schema,
            time=dict.fromkeys(tables.timed, "at"),
            features=dict.fromkeys(tables.names, ["x"]),
        )
        keys = {
            name: [key for (key,) in db.rows(f"SELECT id FROM {name}")] for name in tables.names
        }
        times = [rng.randrange(NOW + 1) for _ in range(12)]
        options = {"batch_size": 12, "seed": 0, "with_keys": True, "device": device}
        options["temporal_strategy"] = rng.choice(["uniform", "last"])
        loaders = [
            gpugraph.NeighborLoader(graph, [2, 2, 2], (name, keys[name]), times, **options)
            for name in tables.names
        ]
        for link in rng.sample(graph.edge_types, 2):
            pairs = link, (keys[link[0]], rng.sample(keys[link[2]], 12))
            loaders.append(
                gpugraph.LinkNeighborLoader(
                    graph, [2, 2], pairs, None, times, neg_sampling=("binary", 5), **options
                )
            )
        before = [list(loader) for loader in loaders]
        assert sum(batch.num_edges for (batch,) in before) > 20
        tables.rewrite_the_future()
        for loader, batches in zip(loaders, before):
            loader.epoch = 0
            with loader:
                assert contents(loader) == contents(batches), seed
        db.execute(f"DROP TABLE {', '.join(tables.names)} CASCADE")


@pytest.mark.parametrize("mode", ["binary", "triplet"])
def test_no_future_on_timed_edges(db, conninfo, device, mode):
    rng = random.Random(mode)
    db.table("n", "id int, features real[], time int", [(i, [i], i % 8) for i in range(30)])

    def add_edges(ids, times):
        for i in ids:
            edge = i, rng.randrange(30), rng.randrange(30), rng.choice(times)
            db.execute("INSERT INTO g VALUES (md5(%s::text)::uuid, %s, %s, %s)", edge)

    db.table("g", "id uuid, src int, dst int, time int")
    add_edges(range(300), range(10))
    *pairs, times = zip(*db.rows("SELECT src, dst, time FROM g WHERE time <= %s", NOW))
    options = {"neg_sampling": (mode, 3), "batch_size": 64, "seed": 0, "with_keys": True}
    loader = gpugraph.LinkNeighborLoader(
        gpugraph.Graph(conninfo, "g", "n"), [-1, -1], pairs, None, times, device=device, **options
    )
    before = contents(loader)
    add_edges(range(300, 600), range(NOW + 1, 10))
    db.execute(f"""UPDATE g SET dst = (dst + 1) % 30 WHERE time > {NOW};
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
            for owner, edge in zip(owners.tolist(), store.e_id.tolist(), strict=True):
                own[owner][edge_type, edge] += 1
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

    def load(batch_size):
        options = {"batch_size": batch_size, "shuffle": True, "seed": batch_size}
        options |= {"disjoint": True, "with_keys": True, "device": device}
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
