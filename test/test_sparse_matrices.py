import math
import random

from harness.graphs import COLUMNS, each_shape, nodes_of, random_graph, random_keys

WEIGHTED = "src bigint, dst bigint, weight float8"
ELEMENTWISE = ["sparse_mul", "sparse_mask", "sparse_add"]
INF, NAN = math.inf, math.nan


def call(db, function):
    return db.rows(f"SELECT * FROM gpugraph.{function}")


def overlapping(rows, seed):
    """A graph with some of these pairs, some of these nodes, and nodes of its own."""
    rng = random.Random(seed)
    keys = nodes_of(rows)[::2] + random_keys(rng, 10)
    return rng.sample(rows, len(rows) // 2) + random_graph(seed, edges=100, keys=keys)


@each_shape
def test_elementwise_against_sql(db, agrees, rows):
    db.table("a", COLUMNS, rows)
    db.table("b", COLUMNS, overlapping(rows, 1))
    db.execute("CREATE VIEW ones AS SELECT DISTINCT src, dst FROM b")
    agrees("sparse_coalesce('a')")
    agrees("sparse_coalesce('ones')")
    for function in ELEMENTWISE:
        for a, b in [("a", "b"), ("b", "a"), ("a", "a"), ("a", "ones"), ("ones", "ones")]:
            agrees(f"{function}('{a}', '{b}')")
