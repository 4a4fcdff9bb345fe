import importlib.util

import numpy as np
import pytest

from harness.cluster import ROOT
from harness.graphs import COLUMNS, nodes_of, random_graph

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric")
# On batches this small, threads only compete with the server.
torch.set_num_threads(1)

spec = importlib.util.spec_from_file_location("graphsage", ROOT / "examples/graphsage.py")
graphsage = importlib.util.module_from_spec(spec)
spec.loader.exec_module(graphsage)


def test_training_learns_from_neighbours(cluster, device):
    """Chance is 0.2, and a node's own features are worth about 0.5."""
    assert graphsage.main(f"{cluster.conninfo()} options=-cgpugraph.device={device}") > 0.9


@pytest.mark.parametrize("fanouts", [[-1], [0]])
def test_batches_hold_the_tables_values(db, fanouts):
    rows = random_graph(0)
    nodes = nodes_of(rows)
    features = {node: [i / 4, -i / 2, 1.0] for i, node in enumerate(nodes)}
    labels = {node: i or None for i, node in enumerate(nodes)}
    db.table("g", COLUMNS, rows)
    db.table(
        "f",
        "id bigint, features float8[], label int",
        [(node, features[node], labels[node]) for node in nodes],
    )

    starts = []
    rng = np.random.default_rng(0)
    for batch in graphsage.load_batches(db, "g", "f", np.array(nodes), fanouts, rng, 16):
        batch.validate()
        ids = batch.n_id.tolist()
        own = ids[: batch.batch_size]
        starts += own
        assert batch.x.tolist() == [features[node] for node in ids]
        assert batch.y.tolist() == [labels[node] or -1 for node in ids]
        incoming = [row[:2] for row in rows if row[0] is not None and row[1] in own]
        edges = [(ids[src], ids[dst]) for src, dst in batch.edge_index.T.tolist()]
        assert sorted(edges) == (sorted(incoming) if fanouts == [-1] else [])
    assert sorted(starts) == nodes
