"""Time in mini-batches: the times of edges, nodes and features, and inherited times."""

from harness.batches import edge_type, mini_batch, plain_graph
from harness.checks import raises


def test_an_untimed_table_does_not_lead_to_a_future_node(db):
    db.table("orders", "id int, time date", [(1, "2024-01-01"), (2, "2024-01-03")])
    db.table("items", "src int, dst int", [(1, 7), (2, 7)])
    graph = {
        "nodes": {"order": {"times": "orders"}},
        "edges": {"has": edge_type("order", "product", "items", -1)},
    }
    db.execute("SELECT gpugraph.track('orders'), gpugraph.track('items')")
    second_of_january = 1704153600

    def orders():
        return mini_batch(db, graph, "product", [7], times=[second_of_january])["order.n_id"]

    assert orders() == [1]
    db.execute("UPDATE orders SET time = '2024-01-02' WHERE id = 2")
    assert orders() == [1, 2]
    db.execute("INSERT INTO items VALUES (3, 7)")
    assert orders() == [1, 2]
    db.execute("INSERT INTO orders VALUES (3, '1960-01-01'); DELETE FROM orders WHERE id = 1")
    assert orders() == [3, 2]


def test_dates_and_timestamps_are_compared_exactly_and_returned_in_unix_time(db):
    moments = ["1969-12-31 23:59:58.5Z", "1970-01-02 00:00Z", "1970-01-02 00:00:00.000001Z"]
    db.table("g", "src int, dst int, time timestamptz", [(i, 9, t) for i, t in enumerate(moments)])
    db.table(
        "born",
        "id int, time date",
        [(0, "1969-12-31"), (1, "1970-01-02"), (2, "-infinity"), (9, "1970-01-02")],
    )
    for node in None, {"times": "born"}:
        graph = plain_graph(-1, timed=True, node=node)
        batch = mini_batch(db, graph, "n", [9, 9, 9], times=[-2, 86399, 86400])
        assert (batch["e.edge_time"], batch["n.batch"][3:]) == ([-2, -2, 86400], [1, 2, 2])
        batch = mini_batch(db, graph, "n", [9], times=[86400000001], time_unit="microsecond")
        assert batch["e.edge_time"] == [-1500000, 86400000000, 86400000001]
        batch = mini_batch(db, graph, "n", [9, 9], times=[2**63 - 1, -(2**63)])
        assert (batch["n.batch"], batch["seed_time"]) == ([0, 1, 0, 0, 0], [2**63 - 1, -(2**63)])
    batch = mini_batch(db, graph, "n", [9])
    assert (batch["seed_time"], batch["n.time"]) == ([86400], [86400, -86400, 86400])
    with raises("22004", "seed 5", '"n"'):
        mini_batch(db, graph, "n", [9, 5])


def test_features_from_after_the_seeds_time_are_zeros(db):
    db.table("g", "src int, dst int", [(2, 1)])
    db.table("f", "id int, features real[], time int", [(1, [7], 50), (2, [8], 60)])
    db.table("born", "id int, time int", [(1, 0), (2, 0)])
    batch = mini_batch(
        db, plain_graph(node={"features": "f", "times": "f"}), "n", [1, 1], times=[5, 50]
    )
    assert (batch["n.x"], batch["n.time"]) == ([[0], [7]], [-(2**63), 50])
    graph = plain_graph(-1, node={"features": "f", "timed_features": True, "times": "born"})
    batch = mini_batch(db, graph, "n", [1, 1, 1], times=[5, 50, 60])
    assert (batch["n.x"], batch["n.time"]) == ([[0], [7], [7], [0], [0], [8]], [0] * 6)
    db.execute("UPDATE f SET time = NULL WHERE id = 2")
    assert mini_batch(db, graph, "n", [1], times=[60])["n.x"] == [[7], [0]]


def test_a_row_inherits_the_latest_time_that_it_refers_to(db):
    """Notes refer to two orders and to an earlier note. Order 3 has no time, and order 4 no row."""
    db.table("orders", "id int, time date", [(1, "1970-01-02"), (2, "1970-01-05"), (3, None)])
    rows = [("a", 1, 2, None), ("b", 1, None, None), ("c", None, None, "d"), ("d", 1, None, "a")]
    rows += [("e", 1, 3, None), ("f", 4, None, None), ("g", None, None, None), ("h", 1, None, "h")]
    db.table("notes", "id text, first int, second int, parent text", rows)
    edges = {}
    for column in "first", "second", "parent":
        db.execute(
            f"""CREATE VIEW by_{column} AS SELECT id src, {column} dst FROM notes;
                SELECT gpugraph.track('by_{column}'), gpugraph.track('orders')"""
        )
        target = "note" if column == "parent" else "order"
        edges[column] = edge_type("note", target, f"by_{column}", -1, foreign_key=True)
    nodes = {"order": {"times": "orders"}, "note": {"keys": "notes", "inherits_time": True}}
    graph, day, none = {"nodes": nodes, "edges": edges}, 86400, -(2**63)

    def days(notes):
        batch = mini_batch(db, graph, "note", list(notes), times=[99 * day] * len(notes))
        times = batch["note.time"][: len(notes)]
        return [None if time == none else max(time // day, -1) for time in times]

    assert days("abcdefgh") == [4, 1, 4, 4, None, None, -1, 1]
    batch = mini_batch(db, graph, "order", [1], times=[3 * day], with_keys=True)
    assert batch.keys_of("note") == ["b", "h"]
    builds = db.status("builds")
    db.execute("UPDATE orders SET time = '1970-01-08' WHERE id >= 2")
    assert days("abcdefgh") == [7, 1, 7, 7, 7, None, -1, 1]
    assert db.status("builds") == builds

    edges["first"]["null_is_unknown"] = True
    assert days("abcdefgh") == [7, 1, None, 7, 7, None, None, 1]


def test_a_seed_without_a_time_is_no_older_than_what_it_refers_to(db):
    db.table("orders", "id int, time int", [(1, 50), (2, None)])
    db.table("g", "src int, dst int", [(7, 1), (7, 2)])
    db.table("lines", "id int, features real[]", [(7, [77])])
    line = {"keys": "lines", "features": "lines", "inherits_time": True}
    edges = {"of": edge_type("order", "line", "g", -1, reverse=True, foreign_key=True)}
    graph = {"nodes": {"order": {"times": "orders"}, "line": line}, "edges": edges}
    batch = mini_batch(db, graph, "line", [7, 7], times=[49, 50])
    assert (batch["line.x"], batch["line.time"]) == ([[0], [77]], [-(2**63)] * 2)


def test_a_seed_that_is_yet_to_come_does_not_show_what_it_will_refer_to(db):
    db.table("orders", "id int, time int", [(1, 50)])
    db.table("g", "src int, dst int", [(1, 7)])
    buyer = edge_type("customer", "order", "g", -1, reverse=True, foreign_key=True)
    graph = {"nodes": {"order": {"times": "orders"}}, "edges": {"buyer": buyer}}
    batch = mini_batch(db, graph, "order", [1, 1], times=[49, 50])
    assert (batch["customer.n_id"], batch["customer.batch"]) == ([7], [1])
