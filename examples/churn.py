"""Predicts which customers will stop ordering, from three tables and their foreign keys.

    pip install './python[pyg]'
    python examples/churn.py 'dbname=mydb'

This is an entity task as RelBench poses them. Each label is a customer at a date, who sees only the
orders up to that date. The model learns from earlier months and is scored on a later one, beside a
baseline that has only the customer's own row. It then writes its scores and embeddings back, and
scores a customer again inside the transaction that inserts her next order.

The database needs CREATE EXTENSION gpugraph. The example makes up its data in two schemas of its
own, which it drops at the end.
"""

import sys
from datetime import date
from typing import Any

import psycopg
import torch
from torch_geometric.nn import HeteroConv, SAGEConv

import gpugraph

FEATURES = {
    "customers": {"joined": "time", "plan": "category"},
    "orders": {"ordered_at": "time", "amount": "standardize"},
    "products": {"return_rate": "standardize"},
}
FIT_UNTIL, TODAY = date(2024, 4, 1), date(2024, 6, 1)
FANOUTS, HIDDEN, EPOCHS = [3, 1], 32, 4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# A customer leaves after an order that disappoints, which is likelier for a product that is often
# returned, and less likely with a subscription. No column says which orders those were.
TABLES = """
    CREATE TABLE customers (id int PRIMARY KEY, joined date, plan text);
    CREATE TABLE products (sku text PRIMARY KEY, return_rate real);
    CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                         customer_id int REFERENCES customers, sku text REFERENCES products,
                         ordered_at timestamptz, amount numeric);
    SELECT setseed(0);
    INSERT INTO customers SELECT i, date '2024-01-01' - (900 * random())::int,
                                 CASE WHEN random() < 0.4 THEN 'subscription' END
    FROM generate_series(1, 1500) i;
    INSERT INTO products SELECT 'P' || i, 0.8 * random() ^ 12 FROM generate_series(0, 199) i;
    WITH wish AS (
        SELECT c.id AS customer_id, plan, 'P' || floor(200 * random()) AS sku,
               timestamptz '2024-01-01' + (n + random()) * interval '10 days' AS ordered_at,
               random() AS patience
        FROM customers c, generate_series(0, 19) n),
    story AS (
        SELECT *, bool_or(patience < return_rate * CASE WHEN plan IS NULL THEN 1.5 ELSE 1 END)
                  OVER (PARTITION BY customer_id ORDER BY ordered_at
                        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS has_left
        FROM wish JOIN products USING (sku))
    INSERT INTO orders (customer_id, sku, ordered_at, amount)
    SELECT customer_id, sku, ordered_at, round(80 * random()::numeric, 2)
    FROM story WHERE has_left IS NOT TRUE ORDER BY ordered_at"""

# Of the customers who ordered in the month before a date, those who do not in the month after it.
LABELS = f"""
    CREATE TABLE churn AS
        SELECT customer_id AS node, day AS time, (max(ordered_at) <= day)::int::real AS label
        FROM unnest('{{2024-02-01, 2024-03-01, 2024-04-01, {TODAY}}}'::date[]) day
        JOIN orders ON ordered_at > day - 30 AND ordered_at <= day + 30
        GROUP BY customer_id, day HAVING min(ordered_at) <= day;
    CREATE VIEW churn_train WITH (security_invoker) AS SELECT * FROM churn WHERE time <= '{FIT_UNTIL}';
    CREATE VIEW churn_test WITH (security_invoker) AS SELECT * FROM churn WHERE time = '{TODAY}'"""

# The chance that a customer who left has a higher score than one who stayed.
AREA_UNDER_CURVE = """
    WITH scored AS (SELECT features[1] AS score, label FROM churn_test JOIN risks USING (node))
    SELECT avg(sign(gone.score - stayed.score) + 1) / 2
    FROM scored gone, scored stayed WHERE gone.label = 1 AND stayed.label = 0"""


class RowEncoder(torch.nn.Module):
    """One table's columns as a vector. The logarithm keeps an age of years from drowning the rest."""

    def __init__(self, numbers: int, categories: list[int]) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(2 * numbers, HIDDEN)
        self.embeddings = torch.nn.ModuleList(torch.nn.Embedding(n, HIDDEN) for n in categories)

    def forward(self, rows: Any) -> torch.Tensor:
        state = self.linear(torch.cat([rows.x.asinh(), rows.x_missing], dim=1))
        for column, embedding in enumerate(self.embeddings):
            state = state + embedding(rows.x_category[:, column])
        return state


class Model(torch.nn.Module):
    """Encodes each row, then passes messages along the foreign keys, once for each hop."""

    def __init__(self, graph: gpugraph.Graph, hops: int) -> None:
        super().__init__()
        self.encoders = torch.nn.ModuleDict()
        for table, columns in FEATURES.items():
            categories = graph.categories(table)
            self.encoders[table] = RowEncoder(len(columns) - len(categories), categories)
        self.layers = torch.nn.ModuleList(
            HeteroConv({edge_type: SAGEConv(HIDDEN, HIDDEN) for edge_type in graph.edge_types})
            for _ in range(hops)
        )
        self.head = torch.nn.Linear(HIDDEN, 1)

    def forward(self, batch: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """Each input's embedding, and its risk as a logit."""
        states = {table: encode(batch[table]) for table, encode in self.encoders.items()}
        for layer in self.layers:
            states = layer({table: h.relu() for table, h in states.items()}, batch.edge_index_dict)
        embeddings = states["customers"][: batch["customers"].batch_size]
        return embeddings, self.head(embeddings.relu()).squeeze(1)


def train_and_score(
    db: psycopg.Connection[Any], graph: gpugraph.Graph, fanouts: list[int]
) -> tuple[Model, float]:
    """Writes the tables risks and embeddings, and returns the area under the ROC curve."""

    def loader(labels: str, **options: Any) -> gpugraph.NeighborLoader:
        inputs = "customers", f"churn_example.{labels}"
        options |= {"temporal_strategy": "last", "num_workers": 2, "device": DEVICE}
        return gpugraph.NeighborLoader(graph, fanouts, inputs=inputs, **options)

    torch.manual_seed(0)
    model = Model(graph, len(fanouts)).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    with loader("churn_train", batch_size=256, shuffle=True) as training:
        for epoch in range(1, EPOCHS + 1):
            total = 0.0
            for batch in training:
                optimizer.zero_grad()
                logits, labels = model(batch)[1], batch["customers"].y
                loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels)
                loss.backward()
                optimizer.step()
                total += loss.item()
            print(f"  epoch {epoch} of {EPOCHS}: loss {total / len(training):.3f}", flush=True)

    with loader("churn_test", batch_size=1024) as test, torch.no_grad(), db.transaction():
        for batch in test:
            embeddings, logits = model(batch)
            keys = batch["customers"].n_id[: len(logits)]
            graph.write("risks", keys, logits.sigmoid(), connection=db)
            graph.write("embeddings", keys, embeddings, connection=db)
    ((area,),) = db.execute(AREA_UNDER_CURVE)
    print(f"  AUC on {TODAY}: {area:.3f}")
    return model, area


def serve(db: psycopg.Connection[Any], graph: gpugraph.Graph, model: Model) -> dict[str, Any]:
    ((riskiest, before),) = db.execute(
        "SELECT node, features[1] FROM risks ORDER BY 2 DESC LIMIT 1"
    )
    alike = """SELECT dst FROM gpugraph.nearest('embeddings', 'embeddings', 11, 'cosine',
                                                nodes => ARRAY[%s::bigint]) WHERE dst <> src LIMIT 10"""
    top = [key for (key,) in db.execute(alike, [riskiest])]
    print(f"the customers most like {riskiest}, who has the highest risk: {top}")

    with db.transaction(), torch.no_grad():
        db.execute(
            """INSERT INTO orders (customer_id, sku, ordered_at, amount)
               SELECT %s, sku, %s, 40 FROM products ORDER BY return_rate LIMIT 1""",
            [riskiest, TODAY],
        )
        seeds = "customers", [riskiest]
        batch = graph.batch(FANOUTS, seeds, TODAY, db, temporal_strategy="last", device=DEVICE)
        risk = model(batch)[1].sigmoid()
        graph.write("risks", [riskiest], risk, connection=db)
    print(f"she orders again, and her risk goes from {before:.2f} to {risk.item():.2f}")
    return {"top": top, "risk_before": before, "risk_after": risk.item()}


def main(conninfo: str = "") -> dict[str, Any]:
    with psycopg.connect(conninfo, autocommit=True) as db:
        db.execute("CREATE SCHEMA churn_example; CREATE SCHEMA churn_example_graph")
        try:
            db.execute(f"SET search_path = churn_example; SET timezone = UTC; {TABLES}; {LABELS}")
            graph = gpugraph.Graph.from_foreign_keys(
                conninfo,
                [f"churn_example.{table}" for table in FEATURES],
                schema="churn_example_graph",
                time={"customers": "joined", "orders": "ordered_at"},
                features=FEATURES,
                fit_until=FIT_UNTIL,
            )
            print("the customer's row alone")
            _, baseline = train_and_score(db, graph, fanouts=[])
            print("with the last three orders and their products")
            model, area = train_and_score(db, graph, FANOUTS)
            return {"baseline": baseline, "with_graph": area} | serve(db, graph, model)
        finally:
            db.execute("DROP SCHEMA churn_example_graph, churn_example CASCADE")


if __name__ == "__main__":
    main(*sys.argv[1:2])
