"""A trained model's work: the batch for a new row, and writing embeddings back.

PyTorch is imported inside the functions, since other rows do without it.
"""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from harness.cluster import Cluster, Session
from measure import SERVER_SETTINGS, Bench, Figure, Figures, benchmark, median_of, milliseconds

WIDTH = 128
ORDERS_PER_CUSTOMER = 16
FEATURES = {
    "customers": {"age": "standardize", "country": "category", "joined": "time"},
    "orders": {"amount": "standardize", "channel": "category"},
    "products": {"price": "standardize", "brand": "category"},
}


def create_shop(session: Session, orders: int) -> None:
    customers, products = orders // ORDERS_PER_CUSTOMER, orders // 128
    session.execute(
        f"""SELECT setseed(0);
            CREATE TABLE customers AS
                SELECT id, 18 + id % 60 AS age, 'c' || id % 200 AS country,
                       date '2020-01-01' + id % 999 AS joined FROM generate_series(0, {customers}) id;
            CREATE TABLE products AS
                SELECT id, random() AS price, 'b' || id % 500 AS brand FROM generate_series(0, {products}) id;
            CREATE TABLE orders AS
                SELECT id, (random() * {customers})::int AS customer, (random() ^ 2 * {products})::int AS product,
                       timestamptz '2024-01-01' + id * interval '1 s' AS ordered_at,
                       random() AS amount, 'web' || id % 4 AS channel FROM generate_series(1, {orders}) id;
            ALTER TABLE customers ADD PRIMARY KEY (id);
            ALTER TABLE products ADD PRIMARY KEY (id);
            ALTER TABLE orders ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer) REFERENCES customers,
                                                     ADD FOREIGN KEY (product) REFERENCES products;
            ANALYZE customers, products, orders"""
    )


@contextmanager
def shop(device: str, orders: int) -> Iterator[tuple[Cluster, Session, Any]]:
    import gpugraph

    with Cluster(SERVER_SETTINGS) as cluster, cluster.session(device) as session:
        create_shop(session, orders)
        with gpugraph.Graph.from_foreign_keys(
            f"{cluster.conninfo()} options=-cgpugraph.device={device}",
            list(FEATURES),
            schema="shop_graph",
            time={"orders": "ordered_at"},
            static=["customers"],
            features=FEATURES,
        ) as graph:
            yield cluster, session, graph


@benchmark
def serving(bench: Bench) -> Figures:
    """Each transaction inserts an order, takes its batch and commits."""
    orders = 1 << (bench.scale - 2)
    ids, customers = itertools.count(orders + 1), min(999, orders // ORDERS_PER_CUSTOMER)
    with shop(bench.device, orders) as (_, session, graph):

        def batch_time(key: int, **options: Any) -> float:
            def load() -> None:
                seeds = "orders", [key]
                batch = graph.batch(
                    [10, 10], seeds, connection=session, device=bench.device, **options
                )
                assert batch["orders"].num_nodes > 10

            return milliseconds(load)

        def insert() -> int:
            key = next(ids)
            session.execute(
                "INSERT INTO orders VALUES (%s, %s, 1, now(), 0.5, 'web1')", [key, key % customers]
            )
            return key

        def for_a_new_row(**options: Any) -> float:
            with session.transaction():
                return batch_time(insert(), **options)

        def as_arrays() -> float:
            """This is nearly all the server's time, since graph.sample makes no tensors."""
            with session.transaction():
                key = insert()
                return milliseconds(
                    lambda: graph.sample([10, 10], ("orders", [key]), connection=session)
                )

        for_a_new_row(time_attr="time")
        builds = session.status("builds")
        name = f"graph.batch among {orders:,} orders"
        yield Figure(
            f"{name}, for a new row in its transaction", median_of(for_a_new_row), at_most=3
        )
        yield Figure(
            "The same at the row's own time", median_of(lambda: for_a_new_row(time_attr="time"))
        )
        yield Figure(f"{name}, without a write", median_of(lambda: batch_time(orders)))
        yield Figure("graph.sample for a new row", median_of(as_arrays))
        assert session.status("builds") == builds


@benchmark
def writing(bench: Bench) -> Figures:
    """The peer is the server reading its own file, into a table that gets no index."""
    import gpugraph

    count = 1_000_000 >> (22 - min(bench.scale, 22))
    keys = np.arange(count)
    values = np.random.default_rng(0).standard_normal((count, WIDTH), np.float32)
    with Cluster(SERVER_SETTINGS) as cluster, cluster.session(bench.device) as session:
        session.execute("CREATE TABLE g (src int, dst int)")
        file = cluster.home / "embeddings"
        copy = f"""BEGIN; CREATE TABLE copied (node bigint, features real[]);
                   COPY copied FROM '{file}' (FORMAT binary); COMMIT"""
        ours, theirs = [], []
        with gpugraph.Graph(cluster.conninfo(), "g") as graph:
            graph.write("written", keys, values)
            session.execute(f"COPY written TO '{file}' (FORMAT binary)")
            stored = session.value("SELECT features FROM written WHERE node = 7")
            assert (np.array(stored, np.float32) == values[7]).all()
            for _ in range(2):
                session.execute("DROP TABLE IF EXISTS written, copied")
                theirs.append(milliseconds(lambda: session.execute(copy)))
                ours.append(milliseconds(lambda: graph.write("written", keys, values)))
    name, peer = f"graph.write of {count:,} rows of width {WIDTH}", statistics.mean(theirs)
    yield Figure(
        name, statistics.mean(ours), "ms", "COPY from a file", peer, at_most=round(1.3 * peer)
    )
