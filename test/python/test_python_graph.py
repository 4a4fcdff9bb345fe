"""Describing a graph in Python: from relations, from foreign keys, and what is refused."""

import re
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest

from harness.checks import raises
from harness.cluster import ROOT
from harness.training import RATES, gpugraph, torch

SHOP = """
    CREATE TABLE customers (id uuid PRIMARY KEY, email text UNIQUE, referrer uuid REFERENCES customers,
                            is_vip boolean, taste float8[]);
    CREATE TABLE products (sku text PRIMARY KEY);
    CREATE TABLE "Orders" (number int PRIMARY KEY, "Buyer" uuid REFERENCES customers,
                           ordered_at timestamp, amount numeric);
    CREATE TABLE items (number int REFERENCES "Orders", sku text REFERENCES products,
                        PRIMARY KEY (number, sku));
    INSERT INTO customers VALUES ('{a}', 'a@', NULL, true, '{{2, 3}}'), ('{b}', 'b@', '{a}', NULL, '{{4, 5}}');
    INSERT INTO products VALUES ('tea'), ('1,tea');
    INSERT INTO "Orders" VALUES (1, '{a}', '2024-01-01', 2.5), (2, '{b}', '2024-01-02', NULL),
                                (3, '{b}', '2024-02-01', 9), (4, NULL, '2024-01-01', 1);
    INSERT INTO items VALUES (1, 'tea'), (2, 'tea'), (3, 'tea'), (4, '1,tea')"""
A, B = UUID(int=1), UUID(int=2)
TABLES = ["customers", "products", '"Orders"', "items"]


@pytest.fixture
def from_keys(db, conninfo):
    """Makes a graph of the shop's tables, or of others, in a schema whose name needs quoting."""
    db.execute(SHOP.format(a=A, b=B))
    schema = f'{db.value("SELECT current_schema")} "100%"'

    def make(tables=TABLES, schema=schema, **arguments):
        return gpugraph.Graph.from_foreign_keys(conninfo, tables, schema=schema, **arguments)

    return make


def one_batch(graph, hops, *arguments):
    (batch,) = gpugraph.NeighborLoader(
        graph, [-1] * hops, *arguments, batch_size=99, with_keys=True
    )
    return batch


def pairs(batch, edge_type):
    sources, targets = (batch[end].node_keys for end in edge_type[::2])
    return sorted((sources[i], targets[j]) for i, j in batch[edge_type].edge_index.T.tolist())


def test_rows_are_nodes_and_foreign_keys_are_edges(db, from_keys):
    features = {"Orders": ["amount"], "customers": ["is_vip", "taste"]}
    graph = from_keys(time={'"Orders"': "ordered_at"}, features=features)
    forward = [
        ("customers", "f2p_referrer", "customers"),
        ("Orders", "f2p_Buyer", "customers"),
        ("items", "f2p_number", "Orders"),
        ("items", "f2p_sku", "products"),
    ]
    backward = [(dst, f"rev_{name}", src) for src, name, dst in forward]
    assert graph.metadata() == (["customers", "products", "Orders", "items"], forward + backward)

    # Order 3 is yet to come, and so is its item.
    batch = one_batch(graph, 3, ("products", ["tea"]), [date(2024, 1, 2)])
    assert sorted(batch["items"].node_keys) == ["1,'tea'", "2,'tea'"]
    orders, customers = batch["Orders"], batch["customers"]
    assert sorted(zip(orders.node_keys, orders.x.tolist(), orders.time.tolist())) == [
        (1, [2.5], 1704067200),
        (2, [0], 1704153600),
    ]
    assert dict(zip(customers.node_keys, customers.x.tolist())) == {A: [1, 2, 3], B: [0, 4, 5]}
    assert pairs(batch, backward[1]) == [(A, 1), (B, 2)]
    assert sorted(batch[backward[1]].e_id.tolist()) == [1, 2]


def test_the_views_stay_resident_and_follow_writes(db, from_keys):
    arguments = {
        "time": {"Orders": "ordered_at"},
        "features": {"Orders": ["amount"], "customers": ["is_vip", "taste"]},
    }
    inputs = ("customers", [A]), [date(2025, 1, 1)]
    assert one_batch(from_keys(**arguments), 2, *inputs)["Orders"].node_keys[0] == 1
    builds = db.status("builds")
    graph = from_keys(**arguments)
    one_batch(graph, 2, *inputs)
    assert db.status("builds") == builds

    db.execute("""INSERT INTO "Orders" VALUES (5, %s, '2024-12-31', 7)""", [A])
    db.execute("INSERT INTO items VALUES (5, 'tea'); UPDATE customers SET is_vip = false")
    batch = one_batch(graph, 2, *inputs)
    assert sorted(batch["Orders"].x.tolist()) == [[0], [2.5], [7], [9]]
    assert sorted(batch["items"].node_keys) == ["1,'tea'", "5,'tea'"]
    assert batch["customers"].x[0].tolist() == [0, 2, 3]
    assert db.status("builds") == builds
    changed = from_keys(features={"Orders": ["number", "amount"]})
    assert sorted(one_batch(changed, 1, inputs[0])["Orders"].x.tolist()) == [[1, 2.5], [5, 7]]


def test_composite_keys_partitions_and_references_to_other_columns(db, from_keys):
    long = "a_name_that_leaves_no_room_for_the_rest_of_the_views_name_é"
    db.execute(f"""
        CREATE DOMAIN visit_id AS int;
        CREATE TABLE visits (id visit_id, at timestamptz, email text REFERENCES customers (email),
                             PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
        CREATE TABLE all_visits PARTITION OF visits DEFAULT;
        CREATE TABLE {long} (id int NOT NULL UNIQUE, at timestamptz, visit bigint,
                             sku varchar REFERENCES products, FOREIGN KEY (at, visit) REFERENCES visits (at, id));
        INSERT INTO visits VALUES (1, '1970-01-01 00:00:07.5+00', 'b@'), (1, 'epoch', 'a@');
        INSERT INTO {long} VALUES (8, '1970-01-01 01:00:07.5+01', 1, 'tea'), (9, NULL, 1, NULL)""")
    graph = from_keys(["customers", "visits", long, "products"])
    batch = one_batch(graph, 1, "visits")
    assert pairs(batch, ("customers", "rev_f2p_email", "visits")) == [(A, "1,0"), (B, "1,7.5")]
    assert pairs(batch, (long, "f2p_at_visit", "visits")) == [(8, "1,7.5")]
    assert pairs(one_batch(graph, 1, "products"), (long, "f2p_sku", "products")) == [(8, "tea")]
    builds = db.status("builds")
    one_batch(graph, 1, "visits")
    assert db.status("builds") == builds


def test_keys_may_be_passed_as_psycopg_returns_them(db, from_keys):
    """A numeric comes as a Decimal, and a char(n) with its padding."""
    db.execute("""
        CREATE TABLE shops (id numeric(19, 0) PRIMARY KEY);
        CREATE TABLE tills (code char(5) PRIMARY KEY, shop numeric(19, 0) REFERENCES shops);
        INSERT INTO shops VALUES (7); INSERT INTO tills VALUES ('ab', 7)""")
    graph, (code, shop) = from_keys(["shops", "tills"]), db.row("TABLE tills")
    assert one_batch(graph, 1, ("tills", [code]))["shops"].node_keys == [7]
    builds = db.status("builds")
    db.execute("INSERT INTO tills VALUES ('c', 7)")
    assert one_batch(graph, 1, ("shops", [shop]))["tills"].node_keys == ["ab", "c"]
    assert db.status("builds") == builds


def test_a_table_without_a_key_works_with_a_warning(db, from_keys):
    db.execute("""CREATE TABLE clicks (sku text REFERENCES products, seconds int);
                  INSERT INTO clicks VALUES ('tea', 3), ('tea', 3), ('1,tea', 4)""")
    with pytest.warns() as warned:
        graph = from_keys(["clicks", "products"], features={"clicks": ["seconds"]})
    assert "clicks has no primary key" in str(warned[0].message)
    assert one_batch(graph, 1, ("products", ["tea"]))["clicks"].x.tolist() == [[3], [3]]


def test_the_views_show_no_more_than_their_tables(db, conninfo, from_keys, role):
    schema = db.value("SELECT current_schema") + "_open"
    graph = from_keys(["items", "products"], schema=schema)
    db.execute(f"GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT SELECT ON products TO {role}")
    db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role}")
    graph.conninfo += f" user={role}"
    with raises("42501", "items"):
        one_batch(graph, 1, ("products", ["tea"]))


def test_what_from_foreign_keys_refuses(db, from_keys):
    own = db.value("SELECT current_schema")
    for words, arguments in {
        "'orders' does not exist": {"tables": ["orders"]},
        "no foreign key among the tables products": {"tables": ["products"]},
        "node type 'items'": {"tables": ["items", f"{own}.items"]},
        f"{own}.customers is in the way": {"schema": own},
        "time has 'pg_class'": {"time": {"pg_class": "oid"}},
        "items has no column 'sold_at'": {"time": {"items": "sold_at"}},
        "column sku of .*items is text": {"features": {"items": ["sku"]}},
    }.items():
        with pytest.raises((ValueError, TypeError), match=words):
            from_keys(**arguments)
    assert db.rows("SELECT FROM pg_namespace WHERE nspname LIKE %s", f"{own} %") == []


@pytest.fixture
def films(db, conninfo):
    db.table("ratings", "src int, dst uuid, time int", [(1, A, 5)])
    db.table("films", "id uuid, features real[]", [(A, [1])])
    db.table("dated", "id int, time date")
    db.table("odd", "src bytea, dst int")
    return gpugraph.Graph(conninfo, {RATES: "ratings"}, {"film": "films"}, reverse=True)


def test_errors_name_the_relation(conninfo, films):
    for words, arguments in {
        "'nowhere' does not exist": {"edges": "nowhere"},
        "films has no column 'src'; its columns are id, features": {"edges": "films"},
        "dated has no column 'features'": {"features": {"user": "dated"}},
        "column src of .*odd is bytea": {"edges": "odd"},
        "'user' has uuid keys in .*films.id, but bigint keys in .*ratings.src": {
            "features": {"user": "films"}
        },
        "both dictionaries": {"features": "films"},
        "not 'rates'": {"edges": {"rates": "ratings"}},
        "reverse needs edge types": {"edges": "ratings", "reverse": True},
    }.items():
        with pytest.raises((ValueError, TypeError), match=words):
            gpugraph.Graph(conninfo, **{"edges": {RATES: "ratings"}, **arguments})
    mixed = gpugraph.Graph(conninfo, {RATES: "ratings"}, nodes={"user": "dated"})
    with pytest.raises(TypeError, match="dated is date, which cannot be compared with .*ratings"):
        gpugraph.NeighborLoader(mixed, [1], ("user", [1]), [1])
    assert "host" not in repr(films)


def test_errors_name_the_key_or_the_argument(films):
    for words, arguments in {
        "ratings.src) must be integers, but has 'x'": {"input_nodes": ("user", [1, "x"])},
        "has 1.5": {"input_nodes": ("user", np.array([1.5]))},
        "has Decimal('1.5')": {"input_nodes": ("user", [Decimal("1.5")])},
        "has Decimal('Infinity')": {"input_nodes": ("user", [Decimal("inf")])},
        "has None": {"input_nodes": ("user", [None])},
        "has True": {"input_nodes": ("user", torch.tensor([True]))},
        f"has {2**63}, which is out of range": {"input_nodes": ("user", [2**63])},
        "films.id) must be uuids, but has 7": {"input_nodes": ("film", [7])},
        "must be a list, but has 0 dimensions": {"input_nodes": ("film", str(A))},
        "has 2 dimensions": {"input_nodes": ("user", torch.ones(2, 2))},
        "['film', 'user'], not 'users'": {"input_nodes": "users"},
        "not None": {"input_nodes": [1]},
        "input_label has 2 elements, for 1 inputs": {"input_label": [0, 1]},
        "input_time has 2 elements": {"input_time": [0, 1]},
        "input_time must be integers, but has 0.5": {"input_time": [0.5]},
        "has NaT": {"input_time": np.array(["NaT"], "datetime64[s]")},
        "ratings is an integer": {"input_time": [datetime(2024, 1, 1)]},
        "'user' has no node times": {"time_attr": "time"},
        "'last' needs input_time": {"temporal_strategy": "last"},
        "temporal_strategy is 'first'": {"temporal_strategy": "first"},
        "lacks the edge type ('film', 'rev_rates', 'user')": {"num_neighbors": {RATES: [1]}},
        "num_neighbors has 'rates'": {"num_neighbors": {"rates": [1]}},
        "num_neighbors has -2": {"num_neighbors": [-2]},
        "batch_size is 0": {"batch_size": 0},
        "dtype is float64": {"dtype": torch.float64},
        "'is_sorted'": {"is_sorted": True},
        "weight_attr is 'weight', which is no column of": {"weight_attr": "weight"},
        "ratings, which is uuid and no number": {"weight_attr": "dst"},
        "subgraph_type is 'both'": {"subgraph_type": "both"},
    }.items():
        with pytest.raises((ValueError, TypeError), match=re.escape(words)):
            gpugraph.NeighborLoader(
                films, **{"num_neighbors": [1], "input_nodes": ("user", [1]), **arguments}
            )
    for words, arguments in {
        "2 sources but 1 targets": {"edge_label_index": ([1, 2], [A])},
        "not ('user', 'hates', 'film')": {"edge_label_index": ("user", "hates", "film")},
        "cannot be used with triplets": {"neg_sampling": "triplet", "edge_label": [1]},
        "drawn evenly": {"neg_sampling": ("binary", 1, torch.ones(1))},
        "edge_label_time is needed": {"time_attr": "time"},
    }.items():
        with pytest.raises(ValueError, match=re.escape(words)):
            gpugraph.LinkNeighborLoader(films, [1], **arguments)


def test_text_keys_in_another_encoding(cluster, db, device):
    db.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1")
    with cluster.connect(device, "latin") as latin:
        latin.execute("CREATE EXTENSION gpugraph; CREATE TABLE g AS SELECT 'é' src, 'ß' dst")
    graph = gpugraph.Graph(f"{cluster.conninfo('latin')} options=-cgpugraph.device={device}", "g")
    assert one_batch(graph, 1, ["ß"]).node_keys == ["ß", "é"]
    db.execute("DROP DATABASE latin (FORCE)")


def test_without_pytorch_there_are_numpy_batches(conninfo, films):
    script = f"""if True:
        import sys
        sys.path.insert(0, {str(ROOT / "python")!r})
        sys.modules["torch"] = sys.modules["torch_geometric"] = None
        import gpugraph
        graph = gpugraph.Graph({conninfo!r}, {{{RATES}: "ratings"}}, {{"film": "films"}})
        batch = graph.sample([-1], ("film", ["{A}"] * 2), [4, 5])
        print(batch["film.x"].tolist(), batch["user.n_id"], batch["user.batch"])
        gpugraph.NeighborLoader"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[[1.0], [1.0]] [1] [1]\n", done.stderr
    assert "NeighborLoader needs torch: pip install 'gpugraph[pyg]'" in done.stderr


def test_the_package_has_the_extensions_version(db):
    version = db.value("SELECT extversion FROM pg_extension WHERE extname = 'gpugraph'")
    assert gpugraph.__version__ == version
    assert f'\nversion = "{version}"\n' in (ROOT / "python/pyproject.toml").read_text()
