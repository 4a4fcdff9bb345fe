"""Trains GraphSAGE on mini-batches that PostgreSQL samples.

    pip install './python[pyg]'
    python examples/graphsage.py 'dbname=mydb'

The database needs CREATE EXTENSION gpugraph. The example works in a schema of its own, which it
drops at the end. For your own data, give `gpugraph.Graph` your tables' names.
"""

import sys
from typing import Any

import psycopg
import torch
from torch_geometric.nn import GraphSAGE

import gpugraph

NODES, CLASSES, WIDTH = 10_000, 5, 16
FANOUTS = [10, 5]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def create_tables(db: psycopg.Connection[Any]) -> None:
    """A node's own features say little of its class, but most of its neighbours share that."""
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE papers AS
            SELECT id, id % {CLASSES} AS label,
                   ARRAY(SELECT (random() - 0.5 + 0.3 * (i = id % {CLASSES})::int)::real
                         FROM generate_series(0, {WIDTH - 1}) i) AS features
            FROM generate_series(0, {NODES - 1}::bigint) id;
        CREATE TABLE cites AS
            SELECT floor(random() * {NODES // CLASSES})::bigint * {CLASSES} +
                   CASE WHEN random() < 0.8 THEN label ELSE floor(random() * {CLASSES})::int END
                   AS src, id AS dst
            FROM papers, generate_series(1, 15);
        CREATE TABLE training AS SELECT id AS node, label FROM papers WHERE id < {NODES * 4 // 5};
        CREATE TABLE held_out AS SELECT id AS node, label FROM papers WHERE id >= {NODES * 4 // 5};
        SELECT gpugraph.track('cites'), gpugraph.track('papers')""")


def train(conninfo: str, epochs: int = 3) -> float:
    """Returns the accuracy on the fifth that is held out."""
    torch.manual_seed(0)
    graph = gpugraph.Graph(
        conninfo, edges="graphsage_example.cites", features="graphsage_example.papers"
    )
    training, held_out = (
        gpugraph.NeighborLoader(
            graph,
            FANOUTS,
            inputs=f"graphsage_example.{labels}",
            batch_size=512,
            shuffle=True,
            num_workers=2,
            device=DEVICE,
        )
        for labels in ("training", "held_out")
    )
    model = GraphSAGE(WIDTH, 64, num_layers=len(FANOUTS), out_channels=CLASSES).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def predict(batch: Any) -> torch.Tensor:
        return model(batch.x, batch.edge_index)[: batch.batch_size]

    accuracy = 0.0
    for epoch in range(1, epochs + 1):
        for batch in training:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(predict(batch), batch.y).backward()
            optimizer.step()
        with torch.no_grad():
            is_right = torch.cat([predict(batch).argmax(1) == batch.y for batch in held_out])
        accuracy = float(is_right.float().mean())
        print(f"epoch {epoch}: accuracy {accuracy:.3f}")
    return accuracy


def main(conninfo: str = "") -> float:
    with psycopg.connect(conninfo, autocommit=True) as db:
        db.execute("CREATE SCHEMA graphsage_example; SET search_path = graphsage_example")
        try:
            create_tables(db)
            return train(conninfo)
        finally:
            db.execute("DROP SCHEMA graphsage_example CASCADE")


if __name__ == "__main__":
    main(*sys.argv[1:2])
