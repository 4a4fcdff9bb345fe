"""Ordinary mistakes and ordinary schemas: each gives the right batch, or an error that says why not."""

import re
from datetime import date, datetime, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest

from harness.training import RATES, gpugraph, pyg, reverse, torch

A, B = UUID(int=1), UUID(int=2)
NEW_YEAR = date(2024, 1, 1)


def refuses(*words, kind=ValueError):
    return pytest.raises(kind, match=".*".join(map(re.escape, words)))


def one_batch(graph, hops, *arguments, **options):
    options |= {"batch_size": 99, "with_keys": True}
    (batch,) = gpugraph.NeighborLoader(graph, [-1] * hops, *arguments, **options)
    return batch


@pytest.fixture
def from_keys(db, conninfo):
    schema = f"{db.value('SELECT current_schema')}_graph"
    return lambda *tables, **more: gpugraph.Graph.from_foreign_keys(
        conninfo, tables, schema=schema, **more
    )


@pytest.fixture
def shop(db):
    """Order 2 and its line, and so the line's return, are in the future. Line 3 has no order."""
    db.execute("""
        CREATE TABLE products (id int PRIMARY KEY);
        CREATE TABLE orders (id int PRIMARY KEY, ordered_on date);
        CREATE TABLE lines (id int PRIMARY KEY, "order" int REFERENCES orders,
                            product int REFERENCES products, changed_at timestamp);
        CREATE TABLE returns (id int PRIMARY KEY, line int REFERENCES lines, product int REFERENCES products);
        INSERT INTO products VALUES (7); INSERT INTO orders VALUES (1, '2023-05-05'), (2, '2030-01-01');
        INSERT INTO lines VALUES (1, 1, 7), (2, 2, 7), (3, NULL, 7);
        INSERT INTO returns VALUES (1, 1, 7), (2, 2, 7)""")
    return "products", "orders", "lines", "returns"


def test_a_table_without_a_time_takes_that_of_the_rows_it_refers_to(from_keys, shop):
    def reached(**arguments):
        graph = from_keys(*shop, time={"orders": "ordered_on"}, **arguments)
        batch = one_batch(graph, 1, ("products", [7]), [NEW_YEAR])
        return sorted(batch["lines"].node_keys), sorted(batch["returns"].node_keys)

    assert reached() == ([1, 3], [1])
    assert reached(static=["returns"]) == ([1, 3], [1, 2])
    assert reached(static=[("lines", "rev_f2p_line", "returns")]) == ([1, 3], [1, 2])
    assert reached(static=["lines"]) == ([1, 2, 3], [1, 2])
    graph = from_keys(*shop, time={"orders": "ordered_on"})
    own_times = one_batch(graph, 1, ("returns", [1]), time_attr="time")["returns"].seed_time
    assert own_times.tolist() == [datetime(2023, 5, 5, tzinfo=timezone.utc).timestamp()]


def test_a_tenant_gets_the_same_batches_from_shared_copies(db, conninfo, from_keys, shop, role):
    graph = from_keys(*shop, time={"orders": "ordered_on"})

    def reached():
        batch = one_batch(graph, 2, ("products", [7]), [NEW_YEAR])
        return sorted(batch["lines"].node_keys), sorted(batch["returns"].node_keys)

    for table in shop:
        db.execute(f"""
            ALTER TABLE {table} ADD tenant int DEFAULT 0, ENABLE ROW LEVEL SECURITY;
            CREATE POLICY p ON {table} USING (tenant <= current_setting('app.tenant')::int)""")
    db.execute(f"GRANT pg_read_all_data TO {role}; INSERT INTO lines VALUES (4, 1, 7, NULL, 9)")
    builds = []
    for tenant in range(4):
        db.execute(f"INSERT INTO returns VALUES ({10 + tenant}, 2, 7)")
        graph.conninfo = conninfo.replace(
            "options='", f"user={role} options='-capp.tenant={tenant} "
        )
        assert reached() == reached() == ([1, 3], [1])
        builds.append(db.status("builds"))
    assert len(set(builds)) == 1


def test_a_table_whose_dates_go_unused_is_refused(db, from_keys, shop):
    db.execute("ALTER TABLE products ADD created_at timestamptz, ADD retired date")
    time, inputs = {"orders": "ordered_on"}, (("products", [7]), [NEW_YEAR])
    graph = from_keys(*shop, time=time)
    assert one_batch(graph, 1, inputs[0]).num_edges == 5
    with refuses("products has no time", "created_at, retired", "time=", "static=['products']"):
        one_batch(graph, 1, *inputs)
    assert one_batch(from_keys(*shop, time=time, static=["products"]), 1, *inputs).num_edges == 3
    with refuses("orders is in both time and static"):
        from_keys(*shop, time=time, static=["orders"])
    with refuses("static has ('a', 'b', 'c')"):
        from_keys(*shop, static=[("a", "b", "c")])


def test_a_relation_whose_dates_go_unused_is_refused(db, conninfo):
    db.table("rates", "src int, dst int, created_at date", [(1, 2, "2030-01-01")])
    db.table("users", "id int, time date", [(1, "2020-01-01")])
    db.table("films", "id int, features real[], released date", [(2, [1], "2030-01-01")])

    def batch(*static):
        arguments = {"nodes": {"user": "users"}, "reverse": True, "static": static}
        graph = gpugraph.Graph(conninfo, {RATES: "rates"}, {"film": "films"}, **arguments)
        assert graph.sample([-1], ("user", [1]))["film.n_id"].tolist() == [2]
        return one_batch(graph, 1, ("user", [1]), [NEW_YEAR])

    with refuses("rates has no time", "created_at", f"static=[{RATES}]"):
        batch("film")
    with refuses("films has no time", "released", "static=['film']"):
        batch(RATES)
    with refuses("static has 'flim'"):
        batch("flim")
    for static in ("film", RATES), ("film", list(reverse(RATES))), ("films", "rates"):
        assert batch(*static).num_edges == 1


@pytest.mark.parametrize("count", [1704067200000, -1704067200000, 1704067200 * 10**9])
def test_integer_times_in_a_finer_unit_than_seconds_are_refused(db, conninfo, count):
    db.table("g", "src int, dst int, time timestamptz", [(1, 2, "2030-01-01")])
    db.execute("CREATE VIEW counted AS SELECT src, dst, 0::bigint AS time FROM g")
    graph = gpugraph.Graph(conninfo, "g")
    with refuses(f"input_time has {count}", "9999", "milliseconds"):
        one_batch(graph, 1, [2, 2], [0, count])
    with refuses(f"edge_label_time has {count}"):
        gpugraph.LinkNeighborLoader(graph, [1], ([1], [2]), None, torch.tensor([count]))
    assert one_batch(gpugraph.Graph(conninfo, "counted"), 1, [2], [count]).num_edges == (count > 0)


def test_features_from_after_the_input_are_zeros(db, conninfo, device):
    db.table("g", "src int, dst int", [(2, 1)])
    db.table("f", "id int, features real[], time int", [(1, [7], 50), (2, [8], 60)])
    db.table("n", "id int, time int", [(1, 0), (2, 0)])
    batch = one_batch(gpugraph.Graph(conninfo, "g", "f"), 1, [1, 1], [5, 50], device=device)
    assert batch.x.tolist() == [[0], [7]]
    batch = one_batch(gpugraph.Graph(conninfo, "g", "f", nodes="n"), 1, [1, 1], [5, 50])
    assert batch.x.tolist() == [[0], [7], [0], [0]]


@pytest.mark.parametrize("keys", [(B, A), ("b", "a")], ids=["uuid", "text"])
def test_labels_and_times_need_their_keys(db, conninfo, keys):
    kind = "text" if isinstance(keys[0], str) else "uuid"
    db.table("g", f"src {kind}, dst {kind}, time int", [(*keys, 1), (*keys[::-1], 2)])
    graph = gpugraph.Graph(conninfo, "g")
    for argument in "input_label", "input_time":
        with refuses(f"{argument} needs the keys", "input_nodes", kind):
            gpugraph.NeighborLoader(graph, [1], **{argument: [0, 1]})
    for argument in "edge_label", "edge_label_time":
        with refuses(f"{argument} needs the keys", "edge_label_index"):
            gpugraph.LinkNeighborLoader(graph, [1], **{argument: [0, 1]})
    assert one_batch(graph, 1, input_time=1).num_edges == 1
    db.table("numbered", "src int, dst int", [(1, 0)])
    batch = one_batch(gpugraph.Graph(conninfo, "numbered"), 0, input_label=[5, 6])
    assert (batch.node_keys, batch.y.tolist()) == ([0, 1], [5, 6])


@pytest.mark.parametrize("kind", ["int", "numeric", "uuid", "char(9)"])
def test_inputs_that_are_no_nodes_are_refused(db, conninfo, kind):
    key = {"uuid": lambda i: UUID(int=i), "char(9)": str}.get(kind, int)
    db.table("g", f"src {kind}, dst {kind}", [(key(101), key(102))])
    db.table("f", f"id {kind}, features real[]", [(key(102), [1]), (key(103), [2])])
    bare, featured = gpugraph.Graph(conninfo, "g"), gpugraph.Graph(conninfo, "g", "f")
    positions, mixed = list(map(key, range(30))), list(map(key, [101, 103, 9, 102, 8]))
    with refuses(f"no input, such as {key(0)!r}", 'missing="isolate"'):
        gpugraph.NeighborLoader(bare, [1], positions)
    with refuses(f"no input, such as {key(0)!r}"):
        gpugraph.LinkNeighborLoader(bare, [1], (positions, positions))
    with refuses(f"input {key(9)!r} is no node", ".f;", 'missing="isolate"'):
        gpugraph.NeighborLoader(featured, [1], mixed)
    with refuses(f"input {key(9)!r} is no node"):
        gpugraph.LinkNeighborLoader(featured, [1], (mixed[:2], mixed[2:4]))
    assert one_batch(bare, 1, mixed).num_edges == 1
    assert one_batch(featured, 0, mixed[:2]).x.tolist() == [[0], [2]]
    assert one_batch(featured, 1, positions, missing="isolate").x.tolist() == [[0]] * 30
    with refuses("missing is 'ignore'"):
        one_batch(bare, 1, missing="ignore")


def test_features_that_share_no_key_with_the_edges_are_refused(db, conninfo):
    db.execute("""CREATE TABLE g AS SELECT i src, i + 1 dst FROM generate_series(100, 3000) i;
                  CREATE TABLE f (id, features) AS VALUES (0, ARRAY[1])""")
    graph = gpugraph.Graph(conninfo, "g", "f")
    for inputs in None, [0], [101]:
        with refuses("no key of", ".f, such as 0,", "any edge"):
            gpugraph.NeighborLoader(graph, [1], inputs)
    assert one_batch(graph, 1, missing="isolate").num_edges == 0
    db.execute("INSERT INTO f VALUES (3001, '{2}')")
    assert one_batch(graph, 1).num_edges == 1
    db.execute("TRUNCATE g")
    assert one_batch(graph, 1).num_edges == 0


def test_foreign_keys_that_are_only_on_partitions(db, from_keys):
    """The second partition numbers its columns differently, and the third has no foreign key."""
    db.execute("""
        CREATE TABLE customers (id int PRIMARY KEY); INSERT INTO customers VALUES (7);
        CREATE TABLE payments (id int PRIMARY KEY, customer int) PARTITION BY LIST (id);
        CREATE TABLE first PARTITION OF payments (FOREIGN KEY (customer) REFERENCES customers) FOR VALUES IN (1);
        CREATE TABLE second (customer int REFERENCES customers, id int NOT NULL);
        ALTER TABLE payments ATTACH PARTITION second FOR VALUES IN (2);
        INSERT INTO payments VALUES (1, 7), (2, 7)""")
    graph = from_keys("customers", "payments")
    assert graph.edge_types[0] == ("payments", "f2p_customer", "customers")
    assert one_batch(graph, 1, "customers")["payments"].node_keys == [1, 2]
    db.execute("""CREATE TABLE third PARTITION OF payments DEFAULT;
                  INSERT INTO payments VALUES (3, 7), (4, 99)""")
    batch = one_batch(from_keys("customers", "payments"), 1, "payments")
    assert (batch["customers"].node_keys, batch.num_edges) == ([7], 3)


def test_an_unchecked_reference_to_an_absent_row_is_no_edge(db, from_keys):
    db.execute("""
        CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (7);
        CREATE TABLE posts (id int PRIMARY KEY, author int); INSERT INTO posts VALUES (1, 0), (2, 0), (3, 7);
        ALTER TABLE posts ADD FOREIGN KEY (author) REFERENCES users NOT VALID""")
    batch = one_batch(from_keys("users", "posts"), 2, ("posts", [1, 3]))
    assert (batch["posts"].node_keys, batch["users"].node_keys) == ([1, 3], [7])


@pytest.mark.parametrize("validity", ["", "NOT VALID"])
def test_a_row_whose_timed_parent_is_hidden_is_neither_drawn_nor_fitted_on(
    db, conninfo, role, validity
):
    schema = f"{db.value('SELECT current_schema')}_graph"
    db.execute(f"""
        CREATE TABLE products (id int PRIMARY KEY); INSERT INTO products VALUES (7);
        CREATE TABLE orders (id int PRIMARY KEY, at date, is_public boolean);
        INSERT INTO orders VALUES (1, '2020-01-01', true), (2, '2030-01-01', false);
        CREATE TABLE lines (id text PRIMARY KEY, o int, product int REFERENCES products, size text);
        INSERT INTO lines VALUES ('a', 1, 7, 'S'), ('b', 2, 7, 'M'), ('c', NULL, 7, 'L');
        ALTER TABLE lines ADD FOREIGN KEY (o) REFERENCES orders {validity};
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY shown ON orders USING (is_public);
        ALTER TABLE orders FORCE ROW LEVEL SECURITY; CREATE SCHEMA {schema} AUTHORIZATION {role}""")
    tables = ["products", "orders", "lines"]
    for table in tables:
        db.execute(f"ALTER TABLE {table} OWNER TO {role}")
    graph = gpugraph.Graph.from_foreign_keys(
        f"{conninfo} user={role}",
        tables,
        schema=schema,
        time={"orders": "at"},
        features={"lines": {"size": "category"}},
        fit_until=NEW_YEAR,
    )

    def drawn():
        return one_batch(graph, 1, ("products", [7]), input_time=NEW_YEAR)["lines"].node_keys

    assert sorted(drawn()) == ["a", "c"]
    assert graph.categories("lines") == [3]
    db.execute("UPDATE orders SET at = '2021-01-01', is_public = true WHERE id = 2")
    assert sorted(drawn()) == ["a", "b", "c"]


def test_a_citext_key_ignores_case_off_the_search_path_too(cluster, db, device):
    db.execute(f"CREATE DATABASE hidden_citext_{device}")
    with cluster.connect(device, f"hidden_citext_{device}") as own:
        own.execute("""
            CREATE EXTENSION gpugraph; CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext;
            CREATE TABLE users (id int PRIMARY KEY, email ext.citext UNIQUE);
            CREATE TABLE logins (id int PRIMARY KEY, email ext.citext REFERENCES users (email));
            INSERT INTO users VALUES (1, 'ann@x'); INSERT INTO logins VALUES (1, 'Ann@x')""")
        graph = gpugraph.Graph.from_foreign_keys(own.info.dsn, ["users", "logins"], schema="graph")
        assert one_batch(graph, 1, ("users", [1]))["logins"].node_keys == [1]
        own.execute("INSERT INTO logins VALUES (2, 'ANN@x')")
        assert one_batch(graph, 1, ("users", [1]))["logins"].node_keys == [1, 2]


def test_to_hetero_takes_tables_without_features(from_keys, shop, device):
    graph = from_keys(*shop, features={"orders": ["id"]})
    batch = one_batch(graph, 2, "products", device=device)
    assert batch["lines"].x.tolist() == [[1]] * 3
    model = pyg.nn.to_hetero(pyg.nn.GraphSAGE((-1, -1), 4, 2), graph.metadata()).to(device)
    assert model(batch.x_dict, batch.edge_index_dict)["products"].shape == (1, 4)
    assert one_batch(graph, 1, "products", dtype="bfloat16")["lines"].x.dtype == torch.bfloat16


def test_only_the_nulls_among_features_become_zeros(db, from_keys):
    db.execute("""
        CREATE TABLE people (id int PRIMARY KEY, boss int REFERENCES people, age int, embedding real[]);
        INSERT INTO people VALUES (1, NULL, 40, NULL)""")
    features = {"people": ["embedding", "age"]}
    with refuses("column embedding", "has no array yet"):
        from_keys("people", features=features)
    db.execute("INSERT INTO people VALUES (2, 1, NULL, '{1, 2}')")
    graph = from_keys("people", features=features)
    assert one_batch(graph, 0).x_dict["people"].tolist() == [[0, 0, 40], [1, 2, 0]]
    builds = db.status("builds")
    db.execute("INSERT INTO people VALUES (3, 1, 50, '{NULL, 3}'), (4, 1, 60, NULL)")
    assert one_batch(graph, 0).x_dict["people"][2:].tolist() == [[0, 3, 50], [0, 0, 60]]
    assert db.status("builds") == builds


def test_edges_with_uuids_have_keys_and_no_positions(db, conninfo, from_keys, device):
    db.execute(f"""
        CREATE TABLE accounts (id int PRIMARY KEY); INSERT INTO accounts VALUES (0), (1), (2);
        CREATE TABLE pays (id uuid PRIMARY KEY, src int REFERENCES accounts, dst int);
        INSERT INTO pays VALUES ('{B}', 1, 2)""")
    plain, typed = gpugraph.Graph(conninfo, "pays"), from_keys("accounts", "pays")
    for _ in range(2):
        stores = [one_batch(plain, 1, [2], device=device)]
        stores += one_batch(typed, 2, ("accounts", [1]), device=device).edge_stores
        assert [("e_id" in store, store.edge_keys) for store in stores] == [(False, [B])] * 3
        db.execute(f"INSERT INTO pays VALUES ('{A}', 0, 0) ON CONFLICT DO NOTHING")
    (batch,) = gpugraph.NeighborLoader(plain, [1], [2])
    assert not {"e_id", "edge_keys"} & set(batch.keys())


@pytest.fixture
def ratings(db, conninfo):
    rows = [(1, 10, "2023-01-01"), (2, 10, "2025-01-01"), (3, 11, "2023-01-01")]
    db.table("rates", "src int, dst int, time date", rows)
    return gpugraph.Graph(conninfo, {RATES: "rates"}, reverse=True)


def test_pandas_columns_are_taken_by_position(ratings):
    pandas = pytest.importorskip("pandas")
    at = pandas.to_datetime(["2024-01-01"] * 3, utc=True)
    table = pandas.DataFrame({"user": [1, 2, 3], "film": [10, 10, 11], "y": [5, 6, 7], "at": at})
    rows = table[table.user > 1][::-1]
    for labels in rows.y, rows.y.astype("Int64"), rows.y.astype(object), rows.y.map(Decimal):
        batch = one_batch(ratings, 1, ("user", rows.user), rows["at"], labels)
        assert (batch["user"].y.tolist(), batch["film"].node_keys) == ([7, 6], [11])
    assert one_batch(ratings, 0, ("user", rows.user), None, rows[["y", "film"]])[
        "user"
    ].y.shape == (2, 2)
    (batch,) = gpugraph.LinkNeighborLoader(
        ratings, [], (rows.user, rows.film), rows.y, batch_size=2
    )
    assert batch[RATES].edge_label.tolist() == [7, 6]
    with refuses("edge_label_index is a table", kind=TypeError):
        gpugraph.LinkNeighborLoader(ratings, [], rows[["user", "film"]])


def test_arguments_in_other_forms(ratings):
    users = ["user", [1, 2]]
    labels = one_batch(ratings, 0, users, input_label=(Decimal("1.5"), Decimal(2)))["user"].y
    assert (labels.tolist(), labels.dtype) == ([1.5, 2], torch.float32)
    for given in [True, False], [[1, 2], [3, 4]], [np.float32(1), 2.5], [np.ones(2), np.ones(2)]:
        labels = one_batch(ratings, 0, users, input_label=given)["user"].y
        assert labels.tolist() == np.array(given).tolist()
    seconds = 1704067200
    for time in NEW_YEAR, np.datetime64("2024-01-01"), seconds, torch.tensor(seconds):
        batch = one_batch(ratings, 1, users, time)
        assert (batch["user"].seed_time.tolist(), batch.num_edges) == ([seconds] * 2, 1)
    for pairs in [list(RATES), [[1, 2, 3], [10, 10, 11]]], list(RATES):
        assert len(gpugraph.LinkNeighborLoader(ratings, [1], pairs, None, NEW_YEAR)) == 3

    for words, arguments in {
        "input_label must be numbers or booleans, but has None": {"input_label": [1, None]},
        "input_label must be numbers or booleans, but has 'a'": {
            "input_label": np.array(["a", "b"])
        },
        "the rows of input_label differ in length": {"input_label": [[1], [1, 2]]},
        "input_label must have an element for each input": {"input_label": 1},
        "input_time must be integers, but has '2024-01-01'": {"input_time": "2024-01-01"},
        "num_neighbors must list an integer for each hop, not 10": {"num_neighbors": 10},
    }.items():
        with refuses(words, kind=(TypeError, ValueError)):
            gpugraph.NeighborLoader(
                ratings, **{"num_neighbors": [1], "input_nodes": users, **arguments}
            )


def test_a_composite_key_may_be_a_tuple(db, from_keys):
    db.execute(r"""
        CREATE TABLE days (day date PRIMARY KEY); INSERT INTO days VALUES ('2024-01-01');
        CREATE TABLE visits (day date REFERENCES days, who text, at timestamptz, paid numeric(5, 2),
                             PRIMARY KEY (who, at, paid));
        CREATE TABLE pairs (a int, b int, day date REFERENCES days, PRIMARY KEY (a, b));
        INSERT INTO visits VALUES ('2024-01-01', 'o''\,é', '2024-01-01 01:00:00.5+00', 1.5);
        INSERT INTO pairs VALUES (1, 2, '2024-01-01'), (3, 4, NULL)""")
    graph = from_keys("days", "visits", "pairs")
    stored = db.row("SELECT who, at, paid FROM visits")
    written = "o'\\,é", datetime(2024, 1, 1, 1, 0, 0, 500000), 1.5
    (text,) = one_batch(graph, 1, ("days", [NEW_YEAR]))["visits"].node_keys
    batch = one_batch(graph, 1, ("visits", [stored, written]))
    assert (batch["visits"].node_keys, batch.num_edges) == ([text] * 2, 2)
    for keys in [(3, 4), (1, 2)], torch.tensor([[3, 4], [1, 2]]), ["3,4", "1,2"]:
        assert one_batch(graph, 0, ("pairs", keys))["pairs"].node_keys == ["3,4", "1,2"]
    with refuses("has [1], but a key is (a, b)"):
        one_batch(graph, 0, ("pairs", [1]))
    with refuses("input_nodes", "integer", '"x"'):
        one_batch(graph, 0, ("pairs", [(1, "x")]))


def test_a_view_or_a_connection_in_the_wrong_place_is_named(db, conninfo, from_keys, shop):
    db.execute("CREATE VIEW recent AS TABLE orders")
    with refuses("recent is a view", "gpugraph.Graph"):
        from_keys("recent", "lines", "products")
    with refuses("tables must be a list", kind=TypeError):
        gpugraph.Graph.from_foreign_keys(conninfo, "lines", schema="unused")
    with refuses("conninfo must be a libpq string", ".info.dsn", kind=TypeError):
        gpugraph.Graph(db, "lines")
