"""Loaders in several processes: forked, pickled, on two real ranks, and under Lightning."""

import copy
import json
import os
import pickle
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

from harness.cluster import ROOT
from harness.training import gpugraph, torch


@pytest.fixture
def graph(db, conninfo):
    db.execute("""
        CREATE TABLE f AS SELECT id, ARRAY[id] features FROM generate_series(100, 139) id;
        CREATE TABLE g AS SELECT a.id src, b.id dst FROM f a, f b WHERE (a.id + b.id) % 3 = 0;
        SELECT gpugraph.track('f'), gpugraph.track('g')""")
    return gpugraph.Graph(conninfo, "g", "f")


def run_python(*arguments):
    paths = [ROOT / "test", Path(gpugraph.__file__).parents[1], os.environ.get("PYTHONPATH", "")]
    settings = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "GLOO_SOCKET_IFNAME": "lo"}
    # The ranks train on the CPU, and a fork must not follow a look at the GPU.
    settings |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | settings,
        cwd=ROOT / "test",  # In the root, the extension's library would be found as the package.
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-5000:]


@pytest.mark.parametrize(
    "program", ["fork", "spawn", "lightning", "lightning hook", "lightning alone"]
)
def test_ranks_see_each_input_once_an_epoch_and_resume(graph, tmp_path, program):
    from harness.ranks import EPOCHS, INPUTS, RANKS, STEPS

    if program.startswith("lightning") and find_spec("lightning") is None:
        pytest.skip("needs the optional peer lightning")
    run_python("-m", "harness.ranks", program, graph.conninfo, tmp_path)
    ranks = range(1 if program == "lightning alone" else RANKS)

    def batches(run, rank):
        return list(map(json.loads, (tmp_path / f"{run}.{rank}").read_text().splitlines()))

    def share(run, rank, epoch):
        return [i for number, inputs, _ in batches(run, rank) if number == epoch for i in inputs]

    for epoch in range(EPOCHS):
        shares = [share("whole", rank, epoch) for rank in ranks]
        assert len(set(map(len, shares))) == 1
        seen = Counter(sum(shares, []))
        assert (sorted(seen), seen.total()) == ([*range(INPUTS)], INPUTS + -INPUTS % len(ranks))
    for rank in ranks:
        whole = batches("whole", rank)
        assert len({tuple(share("whole", rank, epoch)) for epoch in range(EPOCHS)}) == EPOCHS
        assert batches("from_epoch", rank) == [batch for batch in whole if batch[0] == 2]
        assert batches("from_step", rank) == whole[STEPS:]
    if program.startswith("lightning"):
        assert sorted(i for rank in ranks for i in share("predict", rank, 0)) == [*range(INPUTS)]
    else:
        assert batches("parent", 0) == batches("whole", 0)[:3]


def test_a_fork_leaves_the_parents_connections_alone(graph):
    """The child uses the loader, fails to go on with the parent's epoch, and cleans up as it exits."""
    script = """if True:
        import os, sys, gpugraph
        graph = gpugraph.Graph(sys.argv[1], "g", "f")
        loader = gpugraph.NeighborLoader(graph, [1], range(100, 140), snapshot=True)
        under_way = iter(loader)
        next(under_way), next(iter(loader))
        child = os.fork()
        for _ in range(3):
            assert [batch.n_id[0] for batch in loader] == list(range(100, 140))
        if child == 0:
            try:
                next(under_way)
            except RuntimeError as error:
                loader.close()
                sys.exit("after a fork" not in str(error))
            sys.exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert [batch.n_id[0] for batch in under_way] == list(range(101, 140))"""
    run_python("-c", script, graph.conninfo)


def test_a_used_loader_pickles_and_goes_on(graph, device):
    options = {"batch_size": 50, "shuffle": True, "seed": 1, "device": device}
    loader = gpugraph.LinkNeighborLoader(graph, [2], neg_sampling="binary", **options)
    first = [batch.n_id.tolist() for batch in loader]
    copies = pickle.loads(pickle.dumps(loader)), copy.deepcopy(loader), loader
    epochs = [[batch.n_id.tolist() for batch in each] for each in copies]
    assert epochs[0] == epochs[1] == epochs[2] != first


def test_a_run_without_a_seed_resumes_in_mid_epoch(graph):
    loader, restarted = (
        gpugraph.NeighborLoader(graph, [2], batch_size=8, shuffle=True, num_workers=2)
        for _ in range(2)
    )
    epoch = iter(loader)
    next(epoch), next(epoch)
    restarted.load_state_dict(loader.state_dict())
    assert [b.n_id.tolist() for b in restarted] == [b.n_id.tolist() for b in epoch]
    assert restarted.state_dict() == loader.state_dict() == {"epoch": 1}
    assert len(list(restarted)) == 5


def test_ranks_with_one_seed_draw_different_negatives(graph):
    def negatives(rank):
        sampler = torch.utils.data.DistributedSampler(range(2), 2, rank)
        options = {"neg_sampling": ("binary", 20), "sampler": sampler, "seed": 0}
        (batch,) = gpugraph.LinkNeighborLoader(graph, [], ([100, 101], [101, 100]), **options)
        return batch.n_id[batch.edge_label_index[:, 1:]].tolist()

    assert negatives(0) != negatives(1)


def test_a_sampler_gives_positions(graph):
    keys = [105, 106, 107]
    loader = gpugraph.NeighborLoader(graph, [], keys, batch_sampler=[[2, 0], [1]])
    assert [batch.n_id.tolist() for batch in loader] == [[107, 105], [106]]
    with pytest.raises(ValueError, match="gave -1, which is no position among 3"):
        list(gpugraph.NeighborLoader(graph, [], keys, sampler=[-1]))
    with pytest.raises(ValueError, match="shuffle"):
        gpugraph.NeighborLoader(graph, [], keys, sampler=[0], shuffle=True)
