"""Loaders whose inputs, times and labels are the rows of a relation."""

from datetime import date, datetime
from uuid import UUID

import pytest

from harness.training import RATES, gpugraph, reverse, torch

A, B = UUID(int=1), UUID(int=2)
BUYS = "customers", "buys", "products"


@pytest.fixture
def shop(db, conninfo):
    db.execute(f"""
        CREATE TABLE customers (id uuid PRIMARY KEY);
        CREATE TABLE products (sku text PRIMARY KEY);
        CREATE TABLE orders (id int PRIMARY KEY, customer uuid REFERENCES customers,
                             sku text REFERENCES products, at timestamp);
        INSERT INTO customers VALUES ('{A}'), ('{B}'); INSERT INTO products VALUES ('tea'), ('jam');
        INSERT INTO orders VALUES (1, '{A}', 'tea', '2024-01-01'), (2, '{A}', 'tea', '2024-01-02 00:00:00.5'),
                                  (3, '{B}', 'jam', '2024-01-03')""")
    return gpugraph.Graph.from_foreign_keys(
        conninfo,
        ["customers", "products", "orders"],
        schema=f"{db.value('SELECT current_schema')}_graph",
        time={"orders": "at"},
    )


@pytest.mark.parametrize(
    "sql_type, labels, dtype",
    [
        ("boolean", [True, False, True], torch.bool),
        ("smallint", [2, 0, 1], torch.int64),
        ("numeric", [0.5, 1, 2], torch.float32),
        ("int[]", [[0, 1], [1, 1], [1, 0]], torch.int64),
        ("float8[]", [[0.5], [1.0], [2.0]], torch.float32),
    ],
)
def test_each_label_goes_to_its_own_node_at_its_own_time(db, shop, sql_type, labels, dtype):
    times = date(2024, 1, 1), datetime(2024, 1, 2, 0, 0, 0, 500000), date(2024, 1, 5)
    rows = list(zip(range(3), labels, times, [A, A, B]))
    db.table('"Churn"', f'id int, "Label" {sql_type}, "TIME" timestamp, "Node" uuid', rows[::-1])
    loader = gpugraph.NeighborLoader(shop, [-1], inputs=("customers", '"Churn"'), with_keys=True)
    batches = list(loader)
    assert [batch["customers"].node_keys for batch in batches] == [[A], [A], [B]]
    assert [batch["orders"].n_id.tolist() for batch in batches] == [[1], [1, 2], [3]]
    given = torch.cat([batch["customers"].y for batch in batches])
    assert (given.tolist(), given.dtype) == (labels, dtype)


def test_links_of_another_type_do_not_see_the_rows_behind_them(db, shop):
    db.execute("CREATE VIEW bought AS SELECT customer src, sku dst, at AS time FROM orders")

    def orders_seen(**options):
        loader = gpugraph.LinkNeighborLoader(
            shop, [-1], inputs=(BUYS, "bought"), neg_sampling="binary", with_keys=True, **options
        )
        seen = []
        for batch in loader:
            assert batch[BUYS].edge_label.tolist() == [1, 0]
            ends = zip(BUYS[::2], batch[BUYS].edge_label_index.tolist())
            positive, negative = zip(*([batch[end].node_keys[i] for i in row] for end, row in ends))
            assert positive != negative
            seen.append(max(batch["orders"].n_id.tolist(), default=None))
        return seen

    first, second, third = orders_seen()
    assert (first, second) == (None, 1) and third != 3
    assert orders_seen(inclusive=True) == orders_seen(exclude_labels=False) == [1, 2, 3]


def test_without_time_links_that_the_graphs_own_rows_make_are_refused(db, shop):
    db.execute("""CREATE VIEW bought AS SELECT customer src, sku dst FROM orders;
                  CREATE TABLE wished AS TABLE bought""")
    with pytest.raises(ValueError, match="come from orders.*each would see the row behind it"):
        gpugraph.LinkNeighborLoader(shop, [-1], inputs=(BUYS, "bought"))
    for name, options in ("bought", {"exclude_labels": False}), ("wished", {}):
        assert len(gpugraph.LinkNeighborLoader(shop, [-1], inputs=(BUYS, name), **options)) == 3


def test_untimed_links_from_a_partition_of_the_graphs_table_are_refused(db, conninfo):
    db.execute("""CREATE TABLE g (src int, dst int) PARTITION BY LIST (src);
                  CREATE TABLE recent PARTITION OF g DEFAULT; INSERT INTO g VALUES (1, 2)""")
    graph = gpugraph.Graph(conninfo, {RATES: "g"})
    with pytest.raises(ValueError, match="come from recent"):
        gpugraph.LinkNeighborLoader(graph, [1], inputs=(("user", "likes", "film"), "recent"))


def test_a_plain_graph_takes_the_name_alone(db, conninfo):
    db.table("g", "source int, target int, label real", [(2, 3, 0.5), (1, 2, 4)])
    db.table("asked", "node numeric", [(3,), (1,)])
    graph = gpugraph.Graph(conninfo, "g")
    (links,) = gpugraph.LinkNeighborLoader(graph, [-1], inputs="g", batch_size=9)
    assert links.n_id[links.edge_label_index].tolist() == [[1, 2], [2, 3]]
    assert (links.edge_label.tolist(), links.num_edges) == ([4, 0.5], 0)
    assert [b.n_id.tolist() for b in gpugraph.NeighborLoader(graph, [1], inputs="asked")] == [
        [1],
        [3, 2],
    ]
    db.execute("TRUNCATE asked")
    assert list(gpugraph.NeighborLoader(graph, [1], inputs="asked")) == []

    db.execute("INSERT INTO asked VALUES (1.5)")
    with pytest.raises(TypeError, match="must be integers, but has .*1.5"):
        gpugraph.NeighborLoader(graph, [1], inputs="asked")

    typed, rated = gpugraph.Graph(conninfo, {RATES: "g"}, reverse=True), reverse(RATES)
    (links,) = gpugraph.LinkNeighborLoader(typed, [-1], inputs=(rated, "g"), batch_size=9)
    assert (links["film"].n_id.tolist(), links["user"].n_id.tolist()) == ([2, 3], [1, 2])
    with pytest.raises(ValueError, match="has the graph's edges of type .*'rates'"):
        gpugraph.LinkNeighborLoader(typed, [1], inputs=(("user", "rate", "film"), "g"))


def test_what_is_refused(db, shop):
    for words, columns, row, arguments in [
        ("has no column 'node'", "id uuid", [A], {}),
        ("whole future.*cutoff", "node uuid, cutoff date", [A, "2024-01-01"], {}),
        ("column label of .* has a NULL", "node uuid, label int", [A, None], {}),
        ('column "time" of .* has a NULL', "node uuid, time date", [A, None], {}),
        ("NULL element", "node uuid, label real[]", [A, [None]], {}),
        ("number the classes", "node uuid, label text", [A, "yes"], {}),
        ("must be uuids", "node int", [1], {}),
        ("is no node of type 'customers'", "node uuid", [UUID(int=9)], {}),
        ("are the columns of", "node uuid", [A], {"input_label": [1]}),
        ("are the columns of", "node uuid, time date", [A, "2024-01-01"], {"input_time": 0}),
        ("must be \\(node type, relation\\)", "node uuid", [A], {"inputs": "labels"}),
    ]:
        db.table("labels", columns, [row])
        with pytest.raises((ValueError, TypeError), match=words):
            gpugraph.NeighborLoader(shop, [1], **{"inputs": ("customers", "labels")} | arguments)
    (batch,) = gpugraph.NeighborLoader(
        shop, [-1], input_time=date(2024, 1, 1), inputs=("customers", "labels")
    )
    assert batch["orders"].n_id.tolist() == [1]
