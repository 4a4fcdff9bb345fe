"""The recipes of docs/loading.md and docs/migrating.md, beside the libraries that they speak of."""

import re

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from harness.cluster import ROOT

NODES = 12


def run_recipe(db, cluster, device, first_words, file_name, path):
    """Runs a block of the page, from these words on, with another file in place of its own."""
    page = (ROOT / "docs" / "loading.md").read_text()
    recipe = re.search(f"{first_words}.*?(?=```)", page, re.DOTALL)[0].replace(file_name, path.name)
    path.chmod(0o644)
    cluster.psql(f"SET search_path = {db.value('SELECT current_schema')};\n{recipe}", device=device)


@pytest.mark.parametrize("comma", [",", ", "])
def test_the_csv_recipe_trims_its_keys(db, cluster, device, comma):
    lines = [("src", "dst"), ("Ann", "Boris"), ("Boris", '"Lee, Cy"'), ("Di", "")]
    path = cluster.home / "spaced.csv"
    path.write_text("".join(comma.join(line) + "\n" for line in lines))
    run_recipe(db, cluster, device, "CREATE TABLE knows ", "knows.csv", path)
    nodes = db.rows("SELECT node, out_degree FROM gpugraph_text.nodes('knows')")
    assert nodes == [("Ann", 1), ("Boris", 1), ("Di", 0), ("Lee, Cy", 0)]


def test_the_csv_recipe_refuses_columns_in_another_order(db, cluster, device):
    path = cluster.home / "reversed.csv"
    path.write_text("dst,src\nBoris,Ann\n")
    with pytest.raises(Exception, match="column name mismatch in header"):
        run_recipe(db, cluster, device, "CREATE TABLE knows ", "knows.csv", path)


@pytest.mark.parametrize(
    ("field", "symmetry"),
    [("real", "general"), ("real", "skew-symmetric"), ("integer", "symmetric"), ("pattern", None)],
)
def test_the_matrix_market_recipe_gives_scipys_matrix(db, cluster, device, field, symmetry):
    rng = np.random.default_rng(0)
    values = rng.integers(-9, 9, (NODES, NODES)) * (rng.random((NODES, NODES)) < 0.3)
    values[-1] = values[:, -1] = 0
    values = values * rng.random((NODES, NODES)) if field == "real" else values
    values = values + {"general": 0, "skew-symmetric": -1}.get(symmetry, 1) * values.T
    path = cluster.home / f"{field}-{symmetry}.mtx"
    comment = ' a "quote", a \\, a\ttab\n 1 2 3'
    scipy.io.mmwrite(path, scipy.sparse.coo_matrix(values), comment, field, symmetry=symmetry)
    run_recipe(db, cluster, device, "CREATE TABLE mtx ", "m.mtx", path)
    arrays = db.row("SELECT weights, indices, indptr FROM gpugraph.csr('matrix')")
    ours = scipy.sparse.csr_matrix(arrays, (NODES, NODES))
    assert np.array_equal(ours.toarray(), scipy.io.mmread(path).toarray())


@pytest.fixture
def graph(db):
    """Makes g, with parallel edges, and f. Returns them as edge_index, edge_weight and x."""
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    ends, weights, x = rng.integers(0, NODES, (2, 90)), rng.random(90), rng.random((NODES, 3))
    db.table("g", "src int, dst int, weight float8", zip(*ends.tolist(), weights.tolist()))
    db.table("f", "node int, features float8[]", enumerate(x.tolist()))
    return [torch.from_numpy(array) for array in (ends, weights, x)]


def test_simple_conv_weighs_its_mean_and_max_otherwise(db, graph):
    convolution = pytest.importorskip("torch_geometric.nn").SimpleConv
    ends, weights, x = graph

    def ours(reduce):
        rows = db.rows("SELECT features FROM gpugraph.spmm64('g', 'f', 'in', %s)", reduce)
        return np.array(rows)[:, 0]

    mean = convolution("mean")(x, ends, weights)
    assert not np.allclose(ours("mean"), mean)
    assert np.allclose(ours("sum") / db.rows("SELECT in_degree FROM gpugraph.nodes('g')"), mean)
    assert not np.allclose(ours("max"), convolution("max")(x, ends, weights))
    assert np.allclose(ours("max"), convolution("max")(x, ends))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_pytorch_takes_a_coalesced_csr_and_adds_it_in_sampled_addmm(db, graph):
    torch, x = pytest.importorskip("torch"), graph[2]

    def tensor(relation):
        arrays = db.row("SELECT indptr, indices, weights FROM gpugraph.csr(%s)", relation)
        return torch.sparse_csr_tensor(*arrays, dtype=x.dtype, check_invariants=True)

    with pytest.raises(RuntimeError, match="distinct"):
        tensor("g")
    db.execute("CREATE VIEW summed AS SELECT * FROM gpugraph.sparse_coalesce('g')")
    theirs = torch.sparse.sampled_addmm(tensor("summed"), x, x.T).values()
    for beta, is_same in ("", False), (", beta => 1", True):
        ours = db.value(f"SELECT array_agg(weight) FROM gpugraph.sddmm('g', 'f', 'f'{beta})")
        assert np.allclose(ours, theirs) == is_same


def test_a_repeated_seed_has_one_row(db):
    db.table("g", "src int, dst int", [(1, 5), (2, 7)])
    seeds = "ARRAY[7, 5, 7]"
    batch = f"SELECT nodes, nodes_per_hop[1] FROM gpugraph.sample_batch('g', {seeds}, '{{-1}}')"
    nodes, seed_count = db.row(batch)
    rows = db.rows(f"SELECT idx FROM gpugraph.array_remap({seeds}, {seeds})")
    assert (seed_count, [nodes[row] for (row,) in rows]) == (2, [7, 5, 7])
