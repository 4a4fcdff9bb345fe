"""Graph.batch, Graph.sample and Graph.write: on kept connections, and in the caller's transaction."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import numpy as np
import psycopg
import pytest
from psycopg.rows import dict_row

from harness.checks import raises
from harness.cluster import wait_until
from harness.training import gpugraph, random_world, torch, without_numbering


@pytest.fixture
def graph(db, conninfo):
    db.table("g", "src text, dst text", [("é", "b")])
    db.execute("SELECT gpugraph.track('g')")
    with gpugraph.Graph(
        f"{conninfo} application_name={db.value('SELECT current_schema')}", "g"
    ) as made:
        yield made


def backends(db):
    return db.rows("SELECT pid FROM pg_stat_activity WHERE application_name = current_schema")


def test_a_batch_is_a_loaders_batch(db, conninfo, device):
    world = random_world(1, typed=True, time="edges")
    arguments = [2, 2], ("film", world.keys["film"][:5]), [90_000] * 5
    options = {"input_label": range(5), "seed": 3, "with_keys": True, "device": device}
    with world.store(db, conninfo) as graph:
        (expected,) = gpugraph.NeighborLoader(graph, *arguments, batch_size=5, **options)
        for connection in None, db:
            batch = graph.batch(*arguments, connection, **options)
            assert without_numbering(world, batch) == without_numbering(world, expected)
            assert batch["film"].y.tolist() == [0, 1, 2, 3, 4] and batch["film"].batch_size == 5
            assert batch["film"].x.device.type == batch["film"].y.device.type == device
        assert graph.batch(*arguments, transform=lambda batch: batch["film"].batch_size) == 5
        with pytest.raises(TypeError, match="batch_size is an option of loaders"):
            graph.batch(*arguments, batch_size=2)


@pytest.mark.parametrize("call", ["batch", "sample"])
def test_the_connection_is_kept_and_replaced_when_lost(db, graph, call):
    def edges(of=graph):
        batch = getattr(of, call)([1], ["b"])
        return batch["edge_index" if call == "batch" else "node__to__node.edge_index"].tolist()

    wait_until(lambda: backends(db) == [])
    assert edges() == [[1], [0]]
    ((pid,),) = backends(db)
    assert edges() == [[1], [0]] and backends(db) == [(pid,)]
    db.execute("SELECT pg_terminate_backend(%s, 10000)", [pid])
    with ThreadPoolExecutor(4) as threads, pickle.loads(pickle.dumps(graph)) as copied:
        assert list(threads.map(edges, [graph] * 7 + [copied])) == [[[1], [0]]] * 8
    graph.close()
    wait_until(lambda: backends(db) == [])


def test_the_callers_connection_stays_as_its_owner_has_set_it(db, conninfo, graph, role, device):
    """The role may not borrow memory, and to ask would end the transaction."""
    db.execute(f"GRANT ALL ON g TO {role}")
    own = {"user": role, "row_factory": dict_row, "client_encoding": "LATIN1"}
    with psycopg.connect(conninfo, **own) as connection:
        graph.write('"é"', ["ß"], [1], connection)
        connection.execute("INSERT INTO g VALUES ('b', 'ß')")
        batch = graph.batch([1, 1], ["ß"], connection=connection, with_keys=True, device=device)
        assert batch.node_keys == ["ß", "b", "é"]
        assert (
            graph.sample([1], ["ß"], connection=connection)["node.keys"].tobytes() == "ßb".encode()
        )
        with pytest.raises(ValueError, match="such as 'ü'"):
            graph.batch([1], ["ü"], connection=connection)
        assert connection.execute('TABLE "é"').fetchall() == [{"node": "ß", "features": [1]}]
        assert connection.info.parameter_status("client_encoding") == "LATIN1"
        connection.rollback()
    assert db.value("""SELECT to_regclass('"é"')""") is None
    with pytest.raises(TypeError, match="Connection or Transaction, not a str"):
        graph.batch([1], ["b"], connection=conninfo)


@pytest.mark.parametrize(
    "keys",
    [[3, -(2**63), 5], [UUID(int=i) for i in (3, 0, 5)], ["é'\\", "", "NULL"]],
    ids=["int", "uuid", "text"],
)
def test_what_is_written_is_an_input(db, conninfo, graph, device, keys):
    name = '"Emb%s; DROP ""it"""'
    graph.write(name, keys[:2], torch.tensor([[1, 0], [9, 9]], dtype=torch.bfloat16, device=device))
    graph.write(name, keys[1:], np.asfortranarray([[0, 1], [0.5, 2]]))
    assert dict(db.rows(f"TABLE {name}")) == dict(zip(keys, [[1, 0], [0, 1], [0.5, 2]]))

    functions = {int: "gpugraph", UUID: "gpugraph_uuid", str: "gpugraph_text"}[type(keys[0])]
    best = db.rows(
        f"SELECT src, dst FROM {functions}.nearest(%s::regclass, %s::regclass, 1)", name, name
    )
    assert dict(best) == dict(zip(keys, [keys[0], keys[2], keys[2]]))
    assert db.rows("SELECT FROM gpugraph.resident WHERE relation = %s::regclass", name) != []
    db.execute(f"CREATE VIEW loops AS SELECT node src, node dst FROM {name}")
    with gpugraph.Graph(conninfo, "loops", name) as again:
        assert again.batch([], keys[2:]).x.tolist() == [[0.5, 2]]


def test_many_rows_and_single_scores(db, graph):
    values = np.random.default_rng(0).normal(size=(3000, 70)).astype(np.float32)
    for name, keys in ("numbered", np.arange(3000)), ("named", [f"{i:04}" for i in range(3000)]):
        graph.write(name, keys[:2000], -values[:2000])
        graph.write(name, keys[:1990], values[:1990])
        graph.write(name, keys[1990:2010], values[1990:2010])
        graph.write(name, keys[2010:], values[2010:])
        stored = db.rows(f"SELECT features FROM {name} ORDER BY node")
        assert (np.array(stored, np.float32)[:, 0] == values).all()
    graph.write("scores", torch.tensor([2, 1]), [0.25, True])
    graph.write("scores", [], [])
    assert db.rows("TABLE scores") == [(2, [0.25]), (1, [1])]
    graph.write("scores", [1, 2, 3], [np.nan, -np.inf, 1e-45])
    stored = db.rows("SELECT features[1]::text FROM scores ORDER BY node")
    assert stored == [("NaN",), ("-Infinity",), ("1e-45",)]


@pytest.mark.parametrize("constraint", ["PRIMARY KEY", ""])
def test_a_table_of_the_users_own_keeps_its_other_columns(db, graph, constraint):
    db.table(
        "items",
        f'name text NOT NULL, "Features" float8[], "ID" int {constraint}',
        [("tea", None, 1)],
    )
    graph.write("items", [1], [[0.5]])
    with raises("23502", "name"):
        graph.write("items", [1, 2], [[7], [8]])
    assert db.rows("TABLE items") == [("tea", [0.5], 1)]
    db.execute("ALTER TABLE items ALTER name SET DEFAULT 'new'")
    graph.write("items", [1, 2], [[7], [8]])
    assert db.rows("TABLE items ORDER BY 3") == [("tea", [7], 1), ("new", [8], 2)]


@pytest.mark.parametrize("count", [1, 5000])
def test_a_write_keeps_its_transactions_batches_resident(db, graph, count):
    graph.write("scores", [0], [0])
    graph.batch([1], ["b"])
    builds = db.status("builds")
    with db.transaction():
        db.execute("INSERT INTO g VALUES ('c', 'b')")
        graph.write("scores", range(count), np.ones(count), db)
        assert graph.batch([-1], ["b"], connection=db).num_edges == 2
    assert db.status("builds") == builds


def test_the_later_of_two_writers_wins_every_row(db, connect, graph):
    graph.write("scores", [1], [0])
    first, is_waiting = connect(), "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with ThreadPoolExecutor(1) as thread:
        with first.transaction():
            graph.write("scores", [1, 2], [10, 10], first)
            second = thread.submit(graph.write, "scores", [1, 2], [20, 20])
            wait_until(lambda: db.value(is_waiting))
        second.result()
    assert db.rows("TABLE scores ORDER BY 1") == [(1, [20]), (2, [20])]


@pytest.mark.parametrize("constraint", ["PRIMARY KEY", ""])
def test_a_row_that_may_not_be_updated_stops_the_write(db, connect, graph, role, constraint):
    db.execute(f"""CREATE TABLE own (id int GENERATED ALWAYS AS IDENTITY {constraint}, features real[]);
                   INSERT INTO own (features) VALUES (NULL), (NULL)""")
    graph.write("own", [1, 2], [1, 2])
    db.execute(f"""ALTER TABLE own ALTER id DROP IDENTITY, ENABLE ROW LEVEL SECURITY; GRANT ALL ON own TO {role};
                   CREATE POLICY r ON own FOR SELECT USING (true); CREATE POLICY u ON own FOR UPDATE USING (id = 1);
                   CREATE POLICY i ON own FOR INSERT WITH CHECK (true)""")
    for keys in [1, 2], [1, 2, 3]:
        with pytest.raises(
            (ValueError, psycopg.errors.InsufficientPrivilege), match="row.*security"
        ):
            graph.write("own", keys, [30] * len(keys), connect(role))
    assert db.rows("TABLE own ORDER BY 1") == [(1, [1]), (2, [2])]


def test_writers_that_meet_at_a_new_table_all_write(db, graph):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda i: graph.write("shared", [i, 9], [i, 9]), range(4)))
    assert db.rows("TABLE shared ORDER BY 1") == [(i, [i]) for i in (0, 1, 2, 3, 9)]


def test_a_refused_write_changes_nothing_and_spares_the_transaction(db, graph):
    graph.write("kept", [1, 2], [[1, 2], [3, 4]])
    with db.transaction():
        for words, arguments in {
            "keys has 1 more than once": ("kept", [1, 3, 1], [[0, 0]] * 3),
            "rows of 3 numbers, but other rows .* have 2": ("kept", [1], [[0, 0, 0]]),
            "must be integers": ("kept", ["a"], [[0, 0]]),
            "shape \\(1, 2\\), but .* each of 2 keys": ("fresh", [1, 2], [[0, 0]]),
            "rows of one length": ("fresh", [1, 2], [[0, 0], [1]]),
            "fit float32": ("fresh", [1], np.array([[1e300]])),
            "that fit float32": ("fresh", [1], torch.tensor([1e300], dtype=torch.float64)),
            "must be numbers": ("fresh", [1], [[None]]),
            "there are no keys": ("fresh", [], []),
            "did you mean '\"my scores\"'": ("my scores", [1], [1]),
            "has no column 'node' or 'id'": ("g", [1], [1]),
        }.items():
            with pytest.raises((ValueError, TypeError), match=words):
                graph.write(*arguments, connection=db)
        assert db.rows("TABLE kept ORDER BY 1") == [(1, [1, 2]), (2, [3, 4])]
        assert db.value("SELECT to_regclass('fresh')") is None
        graph.write("kept", [1, 2], [5, 6], connection=db)
    assert db.rows("TABLE kept ORDER BY 1") == [(1, [5]), (2, [6])]
