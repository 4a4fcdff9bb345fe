"""Loaders behind PgBouncer in transaction mode, where clients take turns on a few backends."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import psycopg
import pytest

from harness.batches import split
from harness.pgbouncer import pgbouncer
from harness.training import gpugraph, random_world, without_numbering


@pytest.fixture(params=[1, 2], ids="{} backends".format)
def pooled(request, cluster, db, device):
    setup = f"SET search_path = {db.value('SELECT current_schema')}; SET gpugraph.device = {device}"
    with pgbouncer(cluster, request.param, setup) as conninfo:
        yield conninfo


def lend_host_memory(monkeypatch, refuses=False):
    """Stands in for a GPU: as there, each backend has one buffer, which its next call overwrites."""
    from gpugraph import transport

    buffers, open_receiver = {}, transport.Receiver.__init__

    class Session(transport.Session):
        def execute(self, statement, parameters):
            _, is_loan, arguments = statement.partition("gpugraph.lend_mini_batch")
            if not is_loan:
                return super().execute(statement, parameters)
            if refuses:
                return super().execute("DO 'BEGIN RAISE feature_not_supported; END'", [])
            row = super().execute(
                f"SELECT pg_backend_pid(), string_agg(piece, '') FROM gpugraph.mini_batch{arguments} piece",
                parameters,
            )
            handle = row.get_value(0, 0)
            header, buffers[handle] = split(row.get_value(0, 1))
            header = header.replace(b'"__metadata__":{', b'"__metadata__":{"gpu":"host",')
            return SimpleNamespace(get_value=lambda _, column: (header, handle)[column])

    class Buffer:
        def __init__(self, gpu, handle):
            self.handle = handle

        def copy_out(self, copies, stream):
            for address, offset, size in copies:
                data = buffers[self.handle][offset : offset + size]
                ctypes.memmove(address, data.ljust(size, b"\0"), size)

        def close(self):
            self.handle = None

    def open_borrower(receiver, *arguments):
        open_receiver(receiver, *arguments)
        receiver._borrows, receiver.on_own_stream = True, nullcontext
        receiver._current_stream = lambda: SimpleNamespace(cuda_stream=0)

    monkeypatch.setattr(transport, "Session", Session)
    monkeypatch.setattr(transport, "LentBuffer", Buffer)
    monkeypatch.setattr(transport, "find_gpu", lambda index: SimpleNamespace(uuid="host"))
    monkeypatch.setattr(transport.Receiver, "__init__", open_borrower)


def epoch(world, graph, seed, **options):
    options |= {"batch_size": 6, "shuffle": True, "seed": seed, "with_keys": True}
    with gpugraph.NeighborLoader(graph, [3, 2], **options) as loader:
        return [without_numbering(world, batch) for batch in loader], loader.is_lent


@pytest.mark.parametrize("snapshot", [False, True])
def test_no_call_overwrites_anothers_batch(db, conninfo, pooled, device, monkeypatch, snapshot):
    world = random_world(0)
    direct = world.store(db, conninfo)
    expected = [epoch(world, direct, seed)[0] for seed in range(3)]
    graph = gpugraph.Graph(pooled, "node_to_node", "nodes", edge_features=["stars", "more"])

    def epochs(**options):
        options |= {"snapshot": snapshot, "num_workers": 3, "device": device}
        with ThreadPoolExecutor(3) as threads:
            return list(threads.map(lambda seed: epoch(world, graph, seed, **options), range(3)))

    assert epochs(borrow=False) == [(batches, False) for batches in expected]
    if device == "cpu":
        lend_host_memory(monkeypatch)
    copy_out = gpugraph.transport.LentBuffer.copy_out

    def copy_late(*arguments):
        time.sleep(0.01)
        copy_out(*arguments)

    monkeypatch.setattr(gpugraph.transport.LentBuffer, "copy_out", copy_late)
    assert epochs() == [(batches, True) for batches in expected]


def test_a_snapshot_needs_only_one_backend(db, pooled, device):
    db.table("g", "src int, dst int", [(1, 0)])
    options = {"snapshot": True, "num_workers": 4, "device": device}
    with gpugraph.NeighborLoader(gpugraph.Graph(pooled, "g"), [-1], [0] * 9, **options) as loader:
        for count in 1, 10:
            for batch in loader:
                assert batch.num_edges == count
                db.execute("INSERT INTO g VALUES (2, 0)")
        with psycopg.connect(pooled) as other:
            assert other.execute("SELECT count(*) FROM g").fetchall() == [(19,)]


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_refused_loan_gives_bytes(db, conninfo, pooled, monkeypatch, snapshot):
    """The engine refuses so on a GPU that cannot export a handle."""
    world = random_world(0)
    expected = epoch(world, world.store(db, conninfo), 0)
    lend_host_memory(monkeypatch, refuses=True)
    graph = gpugraph.Graph(pooled, "node_to_node", "nodes", edge_features=["stars", "more"])
    assert epoch(world, graph, 0, snapshot=snapshot) == expected


def test_a_graph_from_foreign_keys(db, pooled, device):
    db.execute("""CREATE TABLE shops (id int PRIMARY KEY); INSERT INTO shops VALUES (7);
                  CREATE TABLE tills (shop int REFERENCES shops, name text, PRIMARY KEY (shop, name));
                  INSERT INTO tills VALUES (7, 'a')""")
    schema = f"{db.value('SELECT current_schema')}_graph"
    graph = gpugraph.Graph.from_foreign_keys(pooled, ["shops", "tills"], schema=schema)
    (batch,) = gpugraph.NeighborLoader(graph, [1], ("tills", [(7, "a")]), device=device)
    assert batch["shops"].n_id.tolist() == [7]
