"""Recommends ten products to each customer, from a shop's tables and their foreign keys.

    pip install './python[pyg]'
    python examples/recommender.py 'dbname=mydb'

This is the task of PyG's recommender example. Each order is a link from a customer to a product at
its own time, and is set against random products. The embeddings are written back, `nearest` finds
each customer's top 10, and SQL scores those against the orders of a later period. The baseline has
no graph, and so can learn only what is popular. Last, a new customer gets her top 10 inside the
transaction that inserts her first orders.

The database needs CREATE EXTENSION gpugraph. The example makes up its data in two schemas of its
own, which it drops at the end.
"""

import sys
from datetime import date
from typing import Any

import psycopg
import torch
from torch_geometric.nn import SAGEConv

import gpugraph

# No table has edges of this type. It is made of two foreign keys.
BUYS = "customers", "buys", "products"
ORDERS_OF_CUSTOMER = "orders", "f2p_customer", "customers"
PRODUCT_OF_ORDER = "products", "rev_f2p_product", "orders"
TODAY = date(2024, 10, 1)
HIDDEN, EPOCHS = 32, 4
OPTIONS: dict[str, Any] = {
    "temporal_strategy": "last",
    "device": "cuda" if torch.cuda.is_available() else "cpu",
}

# Most of a customer's orders are from one aisle, and some products of each aisle are popular.
TABLES = f"""
    CREATE TABLE customers (id int PRIMARY KEY, country text);
    CREATE TABLE products (id int PRIMARY KEY, aisle text);
    CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                         customer int REFERENCES customers, product int REFERENCES products,
                         ordered_at timestamptz);
    SELECT setseed(0);
    INSERT INTO customers SELECT i, ('{{de, fr, se}}'::text[])[1 + i % 3] FROM generate_series(1, 500) i;
    INSERT INTO products SELECT i, 'aisle ' || i % 10 FROM generate_series(0, 299) i;
    INSERT INTO orders (customer, product, ordered_at)
    SELECT id, 10 * floor(30 * random() ^ 2) + CASE WHEN random() < 0.8 THEN id % 10 ELSE floor(10 * random()) END,
           timestamptz '2024-01-01' + random() * interval '365 days'
    FROM customers, generate_series(1, 16);
    CREATE VIEW purchases WITH (security_invoker) AS
        SELECT customer AS src, product AS dst, ordered_at AS time FROM orders;
    CREATE VIEW train WITH (security_invoker) AS
        SELECT * FROM purchases WHERE time BETWEEN '2024-03-01' AND '{TODAY}'"""

# The share of the later orders that were among their customer's top 10.
RECALL = f"""
    SELECT avg((top.dst IS NOT NULL)::int)::float8 FROM purchases
    LEFT JOIN gpugraph.nearest('customers_embeddings', 'products_embeddings', 10) top USING (src, dst)
    WHERE time > '{TODAY}'"""


class Model(torch.nn.Module):
    """Messages pass from products to their orders, and from those to their customers."""

    def __init__(self, graph: gpugraph.Graph) -> None:
        super().__init__()
        self.embeddings = torch.nn.ModuleDict(
            {
                table: torch.nn.ModuleList(
                    torch.nn.Embedding(n, HIDDEN) for n in graph.categories(table)
                )
                for table in BUYS[::2]
            }
        )
        self.to_orders, self.to_customers = SAGEConv((HIDDEN, 1), HIDDEN), SAGEConv(HIDDEN, HIDDEN)

    def forward(self, batch: Any) -> dict[str, torch.Tensor]:
        customers, products = (
            sum(embed(codes) for embed, codes in zip(embeddings, batch[table].x_category.T)) / 4
            for table, embeddings in self.embeddings.items()
        )
        ages = batch["orders"].x / 365
        orders = self.to_orders((products, ages), batch[PRODUCT_OF_ORDER].edge_index)
        customers = self.to_customers((orders, customers), batch[ORDERS_OF_CUSTOMER].edge_index)
        return {"customers": customers, "products": products}


def fanouts_of(graph: gpugraph.Graph, orders: int) -> dict[tuple[str, str, str], list[int]]:
    """A customer draws her latest orders, and each of those its product."""
    drawn = {ORDERS_OF_CUSTOMER: [orders, 0], PRODUCT_OF_ORDER: [0, 1]}
    return {edge_type: drawn.get(edge_type, [0, 0]) for edge_type in graph.edge_types}


def train(graph: gpugraph.Graph, orders: int) -> Model:
    torch.manual_seed(0)
    model = Model(graph).to(OPTIONS["device"])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    with gpugraph.LinkNeighborLoader(
        graph,
        fanouts_of(graph, orders),
        inputs=(BUYS, "recommender_example.train"),
        neg_sampling=("triplet", 8),
        batch_size=256,
        shuffle=True,
        num_workers=2,
        **OPTIONS,
    ) as training:
        for epoch in range(1, EPOCHS + 1):
            total = 0.0
            for batch in training:
                optimizer.zero_grad()
                embeddings, products = model(batch), batch["products"]
                customers = embeddings["customers"][batch["customers"].src_index]
                choices = torch.column_stack([products.dst_pos_index, products.dst_neg_index])
                scores = (customers.unsqueeze(1) * embeddings["products"][choices]).sum(dim=2)
                loss = -scores.log_softmax(dim=1)[:, 0].mean()
                loss.backward()
                optimizer.step()
                total += loss.item()
            print(f"  epoch {epoch} of {EPOCHS}: loss {total / len(training):.3f}", flush=True)
    return model


def write_embeddings(
    db: psycopg.Connection[Any], graph: gpugraph.Graph, model: Model, table: str, batch: Any
) -> None:
    count = batch[table].batch_size
    with torch.no_grad():
        embeddings = model(batch)[table][:count]
    graph.write(f"{table}_embeddings", batch[table].n_id[:count], embeddings, connection=db)


def evaluate(
    db: psycopg.Connection[Any], graph: gpugraph.Graph, model: Model, orders: int
) -> float:
    """Readers see the new embeddings all at once, when the transaction commits."""
    with db.transaction():
        for table in BUYS[::2]:
            arguments = graph, fanouts_of(graph, orders), table, TODAY
            with gpugraph.NeighborLoader(*arguments, batch_size=1024, **OPTIONS) as loader:
                for batch in loader:
                    write_embeddings(db, graph, model, table, batch)
    ((recall,),) = db.execute(RECALL)
    print(f"  recall at 10 after {TODAY}: {recall:.3f}")
    return recall


def serve_a_new_customer(
    db: psycopg.Connection[Any], graph: gpugraph.Graph, model: Model
) -> list[str]:
    with db.transaction():
        db.execute(f"""INSERT INTO customers VALUES (999, 'no');
                       INSERT INTO orders (customer, product, ordered_at)
                       VALUES (999, 7, '{TODAY}'), (999, 17, '{TODAY}'), (999, 57, '{TODAY}')""")
        batch = graph.batch(fanouts_of(graph, 10), ("customers", [999]), TODAY, db, **OPTIONS)
        write_embeddings(db, graph, model, "customers", batch)
        top = db.execute(
            """SELECT id, aisle FROM gpugraph.nearest('customers_embeddings', 'products_embeddings', 10,
                                                      exclude => 'purchases', nodes => '{999}')
               JOIN products ON id = dst ORDER BY weight DESC"""
        ).fetchall()
    print(f"a new customer orders from aisle 7, and is offered {[key for key, _ in top]}")
    return [aisle for _, aisle in top]


def main(conninfo: str = "") -> dict[str, Any]:
    with psycopg.connect(conninfo, autocommit=True) as db:
        db.execute("CREATE SCHEMA recommender_example; CREATE SCHEMA recommender_example_graph")
        try:
            db.execute(f"SET search_path = recommender_example; SET timezone = UTC; {TABLES}")
            graph = gpugraph.Graph.from_foreign_keys(
                conninfo,
                [f"recommender_example.{table}" for table in ("customers", "products", "orders")],
                schema="recommender_example_graph",
                time={"orders": "ordered_at"},
                features={
                    "customers": {"country": "category"},
                    "products": {"id": "category", "aisle": "category"},
                    "orders": {"ordered_at": "time"},
                },
                fit_until=TODAY,
            )
            print("the customer's row alone")
            baseline = evaluate(db, graph, train(graph, orders=0), orders=0)
            print("with her last ten orders and their products")
            model = train(graph, orders=10)
            recall = evaluate(db, graph, model, orders=10)
            new_top = serve_a_new_customer(db, graph, model)
            return {"baseline": baseline, "with_graph": recall, "new_top": new_top}
        finally:
            db.execute("DROP SCHEMA recommender_example_graph, recommender_example CASCADE")


if __name__ == "__main__":
    main(*sys.argv[1:2])
