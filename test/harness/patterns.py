"""Calling gpugraph.match, and small random graphs with properties of every kind to call it on."""

import itertools
import uuid

KEYS = {
    "bigint": [-(2**63), -1, 0, 5, 2**63 - 1, 77],
    "int": [1, 2, 3, 4, 5, 6],
    "uuid": [uuid.UUID(int=n) for n in (0, 1, 2**63, 2**64, 2**127, 2**128 - 1)],
    "text": ["", "a", "B", "é", "eight ch", "a much longer key than any other"],
}
# For each column: its type, and its values.
PROPERTIES = {
    "n": ("int", [-1, 0, 1, 2, 3]),
    "big": ("bigint", [-(2**40), 0, 1, 2]),
    "f": ("float8", ["-0", 0, 1.5, 2, "NaN", "Infinity"]),
    "d": ("numeric", ["-1.50", "0", "1", "1.0", "2.25", "12345678901234567890.123"]),
    "s": (
        "text",
        ["", "x", "X", "a string of more than 15 bytes", "a string of more than 15 bits"],
    ),
    "at": ("timestamptz", ["2024-01-01", "2024-01-02", "2024-01-02 12:00", "2024-01-04"]),
    "day": ("date", ["2024-01-01", "2024-01-02", "2024-01-03"]),
    "m": ("mood", ["low", "middle", "high"]),
    "u": ("uuid", KEYS["uuid"][::2]),
    "ok": ("boolean", [True, False]),
}


def literal(value, kind):
    return f"NULL::{kind}" if value is None else f"'{value}'::{kind}"


class World:
    """The edge tables e1 and e2, and the node table v. Each row has its own `rid`."""

    def __init__(self, db, rng, key_type):
        self.db, self.rng, self.key_type, self.keys = db, rng, key_type, KEYS[key_type]
        self.rids = itertools.count(1)
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in PROPERTIES.items())
        db.execute(
            f"""CREATE TYPE mood AS ENUM ('low', 'high'); ALTER TYPE mood ADD VALUE 'middle' BEFORE 'high';
                CREATE TABLE e1 (src {key_type}, dst {key_type}, rid int, w float8, {columns});
                CREATE TABLE e2 (LIKE e1); CREATE TABLE v (id {key_type}, rid int, w float8, {columns});
                CREATE TABLE all_keys (key {key_type}); SET jit = off; SET enable_mergejoin = off;
                SET geqo_threshold = 5; SET geqo_pool_size = 2; SET geqo_generations = 1;
                INSERT INTO all_keys VALUES {", ".join(f"({self.key(key)})" for key in self.keys)}"""
        )
        self.refill()

    def key(self, key):
        return literal(key, self.key_type)

    def maybe(self, values):
        return None if self.rng.random() < 0.1 else self.rng.choice(values)

    def row(self, keys):
        values = [literal(self.maybe(values), kind) for kind, values in PROPERTIES.values()]
        cost = self.rng.choice([0, 1, 1, 2, 3.5])
        return f"({', '.join([*map(self.key, keys), str(next(self.rids)), str(cost), *values])})"

    def edge(self):
        return self.row([self.maybe(self.keys[:5]), self.maybe(self.keys[:5])])

    def refill(self):
        rng = self.rng
        nodes = [self.row([key]) for key in [None, *rng.sample(self.keys, 4)]]
        self.db.execute(
            f"""DELETE FROM e1; DELETE FROM e2; DELETE FROM v; INSERT INTO v VALUES {", ".join(nodes)};
                INSERT INTO e1 VALUES {", ".join(self.edge() for _ in range(rng.randint(5, 9)))};
                INSERT INTO e2 VALUES {", ".join(self.edge() for _ in range(rng.randint(1, 4)))};
                ANALYZE e1, e2, v, all_keys"""
        )

    def write(self, db):
        """Replaces an edge, and changes a property of a few rows."""
        edges, table = self.rng.choice(["e1", "e2"]), self.rng.choice(["e1", "e2", "v"])
        name, (kind, values) = self.rng.choice(list(PROPERTIES.items()))
        db.execute(
            f"""DELETE FROM {edges} WHERE rid = (SELECT min(rid) FROM {edges});
                INSERT INTO {edges} VALUES {self.edge()};
                UPDATE {table} SET {name} = {literal(self.maybe(values), kind)}
                WHERE rid % 3 = {self.rng.randrange(3)}"""
        )


def match(pattern, columns, *parameters):
    """A query of the pattern. `columns` are types, and each parameter is SQL."""
    names = ", ".join(f"c{i} {kind}" for i, kind in enumerate(columns.split(", ")))
    return f"SELECT * FROM gpugraph.match({', '.join([f'$gql${pattern}$gql$', *parameters])}) AS m({names})"


def matches(db, pattern, columns, *parameters):
    """Its rows, sorted."""
    return db.rows(f"SELECT * FROM ({match(pattern, columns, *parameters)}) m ORDER BY m")


def column(db, pattern, kind="int", *parameters):
    return [value for (value,) in matches(db, pattern, kind, *parameters)]


def edges(db, rows, more=""):
    db.table("e", f"src int, dst int{more}", rows)
