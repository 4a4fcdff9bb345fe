"""Trains GraphSAGE on mini-batches that PostgreSQL samples.

    pip install torch torch_geometric 'psycopg[binary]'
    python examples/graphsage.py 'dbname=mydb'

The database needs CREATE EXTENSION gpugraph. The example works in a schema of its own, which it
drops at the end. For your own data, call `load_batches` with your tables' names.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import psycopg
import torch
from numpy.typing import NDArray
from psycopg import sql
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

NODES, CLASSES, WIDTH = 10_000, 5, 16
FANOUTS = [10, 5]

BATCH = sql.SQL("""
    SELECT array_send(b.nodes), array_send(b.src_idx), array_send(b.dst_idx),
           array_send(f.features), array_send(f.labels), b.nodes_per_hop[1]
    FROM gpugraph.sample_batch(%s::regclass, %s::bigint[], %s::bigint[], random_seed => %s) b,
    LATERAL (
        SELECT array_agg(features::real[]) AS features, array_agg(label::bigint) AS labels
        FROM (SELECT features, coalesce(label, -1) AS label
              FROM unnest(b.nodes) WITH ORDINALITY sampled (id, position)
              LEFT JOIN {features} USING (id) ORDER BY position) ordered
    ) f""")


def tensor(sent: bytes, dtype: str) -> torch.Tensor:
    """Reads an array without NULLs: a header, then each element after its length, big-endian."""
    dimensions = int.from_bytes(sent[:4], "big")
    shape = np.frombuffer(sent, ">i4", 2 * dimensions, offset=12)[::2] if dimensions else 0
    layout = [("length", ">i4"), ("value", f">{dtype}")]
    elements = np.frombuffer(sent, layout, offset=12 + 8 * dimensions)
    return torch.from_numpy(elements["value"].astype(dtype).reshape(shape))


def load_batches(
    db: psycopg.Connection[Any],
    graph: str,
    features: str,
    nodes: NDArray[np.int64],
    fanouts: list[int],
    rng: np.random.Generator,
    batch_size: int = 512,
) -> Iterator[Data]:
    """One shuffled pass over `nodes`, which are the first `batch_size` nodes of each batch.

    `features` is a table (id, features, label) with a row for every node. A NULL label becomes -1.
    """
    query = BATCH.format(features=sql.Identifier(*features.split(".")))
    shuffled = rng.permutation(nodes)
    for first in range(0, len(shuffled), batch_size):
        starts = shuffled[first : first + batch_size].tolist()
        arguments = [graph, starts, fanouts, int(rng.integers(2**63))]
        ((ids, src, dst, x, y, start_count),) = db.execute(query, arguments, binary=True)
        yield Data(
            x=tensor(x, "f4"),
            y=tensor(y, "i8"),
            edge_index=torch.stack([tensor(src, "i8"), tensor(dst, "i8")]),
            n_id=tensor(ids, "i8"),
            batch_size=start_count,
        )


def create_tables(db: psycopg.Connection[Any]) -> None:
    """A node's own features say little of its class, but most of its neighbours share that."""
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE papers AS
            SELECT id, id % {CLASSES} AS label,
                   ARRAY(SELECT (random() - 0.5 + 0.3 * (i = id % {CLASSES})::int)::real
                         FROM generate_series(0, {WIDTH - 1}) i) AS features
            FROM generate_series(0, {NODES - 1}::bigint) id;
        ALTER TABLE papers ADD PRIMARY KEY (id);
        CREATE TABLE cites AS
            SELECT floor(random() * {NODES // CLASSES})::bigint * {CLASSES} +
                   CASE WHEN random() < 0.8 THEN label ELSE floor(random() * {CLASSES})::int END
                   AS src, id AS dst
            FROM papers, generate_series(1, 15);
        ANALYZE papers""")
    db.execute("SELECT gpugraph.track('cites')")


def train(db: psycopg.Connection[Any], epochs: int = 3) -> float:
    """Returns the accuracy on the nodes that were held out."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    training, held_out = np.split(rng.permutation(NODES), [NODES * 4 // 5])
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = GraphSAGE(WIDTH, 64, num_layers=len(FANOUTS), out_channels=CLASSES).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def predict(nodes: NDArray[np.int64]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for batch in load_batches(db, "cites", "papers", nodes, FANOUTS, rng):
            batch = batch.to(device)
            yield model(batch.x, batch.edge_index)[: batch.batch_size], batch.y[: batch.batch_size]

    accuracy = 0.0
    for epoch in range(1, epochs + 1):
        for scores, labels in predict(training):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(scores, labels).backward()
            optimizer.step()
        with torch.no_grad():
            right = sum(int((s.argmax(1) == labels).sum()) for s, labels in predict(held_out))
        accuracy = right / len(held_out)
        print(f"epoch {epoch}: accuracy {accuracy:.3f}")
    return accuracy


def main(conninfo: str = "") -> float:
    # A transaction that wrote a table cannot share its resident copy, hence autocommit.
    with psycopg.connect(conninfo, autocommit=True) as db:
        db.execute("CREATE SCHEMA graphsage_example; SET search_path = graphsage_example")
        try:
            create_tables(db)
            return train(db)
        finally:
            db.execute("DROP SCHEMA graphsage_example CASCADE")


if __name__ == "__main__":
    main(*sys.argv[1:2])
