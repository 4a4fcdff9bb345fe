"""Seeded random and awkward graphs, as rows (src, dst, weight, id)."""

import random

import pytest

LEAST, MOST = -(2**63), 2**63 - 1
COLUMNS = "src bigint, dst bigint, weight float8, id bigint"
AWKWARD_KEYS = [0, -1, 1, LEAST, MOST, LEAST + 1, MOST - 1, 2**32, -(2**32), 2**31]


def random_keys(rng, count):
    awkward = rng.sample(AWKWARD_KEYS, min(count, rng.randint(0, len(AWKWARD_KEYS))))
    return awkward + [rng.randint(LEAST, MOST) for _ in range(count - len(awkward))]


def with_attributes(rng, pairs):
    """Weights are small multiples of a quarter, so that sums and products are exact."""
    ids = rng.sample(range(10 * len(pairs)), len(pairs))
    return [(a, b, rng.randint(0, 12) / 4, i) for (a, b), i in zip(pairs, ids)]


def random_graph(seed, nodes=40, edges=200, keys=None):
    """Skewed, with self-loops, parallel edges, zero weights and isolated nodes."""
    rng = random.Random(seed)
    keys = keys or random_keys(rng, nodes)

    def pick():
        return keys[int(len(keys) * rng.random() ** 2)]

    pairs = [(pick(), pick()) for _ in range(edges)]
    pairs += [(rng.randint(LEAST, MOST), None), (None, rng.randint(LEAST, MOST)), (None, None)]
    rng.shuffle(pairs)
    return with_attributes(rng, pairs)


def _shapes():
    rng = random.Random(0)
    pairs = {
        "empty": [],
        "isolated": [(1, None), (None, 2)],
        "loop": [(-1, -1)],
        "extremes": [(a, b) for a in AWKWARD_KEYS for b in AWKWARD_KEYS if (a + b) % 3],
        "star": [(0, i) for i in range(1, 150)] + [(i, 0) for i in range(100, 200)],
        "path": [(i << 40, (i + 1) << 40) for i in range(70)],
        "repeats": [(5, 6)] * 300 + [(6, 5)] * 2 + [(6, 6)] * 70,
    }
    shapes = {name: with_attributes(rng, rows) for name, rows in pairs.items()}
    return shapes | {f"random{seed}": random_graph(seed) for seed in range(3)}


SHAPES = _shapes()
each_shape = pytest.mark.parametrize("rows", SHAPES.values(), ids=SHAPES)


def nodes_of(rows):
    return sorted({key for row in rows for key in row[:2] if key is not None})


def edges_of(rows):
    return [row for row in rows if row[0] is not None and row[1] is not None]


def node_list(rows, seed=0):
    """Some of the graph's nodes in no order, with repeats, a NULL and an absent one."""
    rng = random.Random(seed)
    nodes = nodes_of(rows)
    listed = rng.choices(nodes, k=len(nodes)) + [None, 987654321]
    rng.shuffle(listed)
    return listed
