"""What mini_batch takes from columns: categories, ages, masks, and edges' features and weights."""

import random
from collections import Counter
from itertools import permutations

import pytest
from scipy.stats import chisquare

from harness.batches import batch_file, edge_type, mini_batch, plain_graph
from harness.checks import raises

DAY = 86400


def test_a_row_is_taken_apart(db):
    db.table("g", "src int, dst int, time date", [(i, 1, "1970-01-01") for i in (2, 3, 4)])
    rows = [
        (1, f"{{7, 0.5, {DAY / 2}, {2**40}}}"),
        (2, [None] * 4),
        (3, f"{{0, -1, {3 * DAY}.000001, 1}}"),
    ]
    db.table("f", "id int, features float8[]", rows)
    node = {"features": "f", "categories": [0, 3], "ages": [2], "missing": True}
    batch = mini_batch(db, plain_graph(-1, node=node, timed=True), "n", [1], times=[3 * DAY])
    assert batch["n.n_id"] == [1, 2, 3, 4]
    assert batch["n.x_category"] == [[7, 2**40], [0, 0], [0, 1], [0, 0]]
    assert batch["n.x"] == [[0.5, 2.5], [0, 0], [-1, 0], [0, 0]]
    # Node 3's time is a microsecond too late, and node 4 has no row.
    assert batch["n.x_missing"] == [[False, False], [True, True], [False, True], [True, True]]

    db.execute("UPDATE f SET features[3] = extract(epoch FROM now()) + (id - 2.5) * 86400")
    batch = mini_batch(db, plain_graph(node=node), "n", [1, 3], dtype="float16")
    assert batch["n.x"] == [[0.5, pytest.approx(1.5, abs=0.01)], [-1, 0]]

    only_mask = mini_batch(db, plain_graph(node={"features": "f", "missing": True}), "n", [2])
    assert only_mask["n.x_missing"] == [[True, True, False, True]]
    db.execute("TRUNCATE f")
    assert mini_batch(db, plain_graph(node=node), "n", [1])["n.x_category"] == [[0, 0]]


def test_what_is_refused(db):
    columns = "src int, dst int, time int, w float8, note text, v real[]"
    db.table("g", columns, [(1, 2, 0, 1e9, "", [1, 2]), (1, 3, 0, -1, "", None)])
    db.table("f", "id int, features real[]", [(1, [1.5, 1e9])])
    for sqlstate, words, node, edge, options in [
        ("22023", "ascending", {"categories": [1, 0]}, {}, {}),
        ("22023", "ascending", {"ages": [-1]}, {}, {}),
        ("22023", "both", {"categories": [0], "ages": [0]}, {}, {}),
        ("22023", "need features", {"features": None, "missing": True}, {}, {}),
        ("22023", "is 1.5", {"categories": [0]}, {}, {}),
        ("2202E", "element 2", {"ages": [2]}, {}, {}),
        ("22003", "n.x", {"ages": [0]}, {}, {"dtype": "float16"}),
        ("42804", "integers", {"ages": [0]}, {"timed": True}, {"times": [0, 0]}),
        ("42703", "nowhere", {}, {"features": ["nowhere"]}, {}),
        ("42703", "nowhere", {}, {"weight": "nowhere"}, {}),
        ("42804", "note", {}, {"features": ["note"]}, {}),
        ("42804", "note", {}, {"weight": "note"}, {}),
        ("42804", "length", {}, {"features": ["v"]}, {}),
        ("2202E", "an edge of node 1", {}, {"features": [["v", 3]]}, {}),
        ("22023", "names of columns", {}, {"features": [["v", 0]]}, {}),
        ("54000", "elements", {}, {"features": [["v", 10**12]]}, {}),
        ("22003", "e.edge_attr", {"features": None}, {"features": ["w"]}, {"dtype": "float16"}),
        ("22023", "at least 0", {}, {"weight": "w"}, {}),
    ]:
        with raises(sqlstate, words):
            graph = plain_graph(1, node={"features": "f"} | node, **edge)
            mini_batch(db, graph, "n", [1, 2], **options)
    with raises("54000", "1024"):
        mini_batch(db, plain_graph(1025, weight="time"), "n", [2])
    with raises("22023", "nothing else"):
        mini_batch(db, plain_graph() | {"links": {"l": edge_type("n", "n", "g")}}, "n", [1])


@pytest.mark.parametrize("key_type", ["int", "text"])
def test_edge_features_stay_with_their_edges_through_merges(db, connect, key_type):
    """Most edges have parallel ones that differ only in their features, or in nothing."""
    rng, writer = random.Random(key_type), connect()
    db.execute(f"""CREATE TABLE g (src {key_type}, dst int, id uuid, time int, "Stars" smallint,
                                   liked boolean, tiny float8, v numeric[]);
                   CREATE VIEW afresh AS SELECT * FROM g WHERE random() < 2;
                   SELECT gpugraph.track('g')""")
    features = ["Stars", ["v", 2], "LIKED", "tiny"]

    def batches(relation):
        edges = {
            "e": edge_type("a", "b", relation, -1, features=features, timed=True),
            "rev": edge_type("b", "a", relation, 0, 2, features=features, reverse=True),
        }
        return {"edges": edges}, "b", [0, 1, 2]

    def write(session, count):
        for _ in range(count):
            ends = [rng.choice([None, 0, 1, 2]) for _ in "ab"]
            values = rng.randrange(2), rng.choice([None, 1, 5]), rng.choice([None, True])
            row = *ends, *values, rng.choice([None, [1, None], [2, 3], "{1e-60, 1}"])
            session.execute(
                "INSERT INTO g VALUES (%s, %s, md5(random()::text)::uuid, %s, %s, %s, 1e-300, %s)",
                row,
            )
        session.execute("""DELETE FROM g WHERE random() < 0.1;
                           UPDATE g SET "Stars" = 6 - "Stars" WHERE random() < 0.1""")

    def check():
        options = {"times": [1, 1, 1], "with_keys": True, "random_seed": 0}
        batch = mini_batch(db, *batches("g"), **options)
        rows = db.rows("""SELECT id, ARRAY["Stars", round(v[1]), v[2], liked::int, 0]::real[] FROM g
                          WHERE (src, dst) IS NOT NULL""")
        expected = {key: [value or 0 for value in row] for key, row in rows}
        assert dict(zip(batch.edge_keys_of("e"), batch["e.edge_attr"], strict=True)) == expected
        assert batch["rev.edge_attr"] == [expected[key] for key in batch.edge_keys_of("rev")]
        builds = db.status("builds")
        assert batch_file(db, *batches("g"), **options) == batch_file(
            db, *batches("afresh"), **options
        )
        return builds

    writer.execute("SELECT setseed(0)")
    assert mini_batch(db, *batches("g"), times=[1] * 3).tensors["e.edge_attr"].shape == (0, 5)
    write(writer, 200)
    check()
    for _ in range(3):
        write(writer, 10)
        assert db.status("builds") == check()
        with db.transaction(force_rollback=True):
            write(db, 10)
            assert db.status("builds") == check()


def test_long_features_and_other_columns_of_one_relation(db):
    """The log leaves out long values of such columns, and each set of columns has its own copy."""
    db.execute("""CREATE TABLE g AS SELECT i src, 0 dst, i a, array_fill(i, '{99}') v
                  FROM generate_series(1, 2) i; SELECT gpugraph.track('g')""")

    def last_elements():
        graphs = (plain_graph(-1, features=[column]) for column in (["v", 99], "a"))
        return [[row[-1] for row in mini_batch(db, g, "n", [0])["e.edge_attr"]] for g in graphs]

    assert last_elements() == [[1, 2], [1, 2]]
    builds = db.status("builds")
    assert last_elements() == [[1, 2], [1, 2]] and db.status("builds") == builds
    db.execute("UPDATE g SET v[99] = 7 WHERE a = 2")
    assert last_elements() == [[1, 7], [1, 2]]


@pytest.mark.parametrize("members", [{"features": ["price"]}, {"weight": "price"}], ids=str)
def test_tenants_share_one_copy_and_get_their_own_edges(db, connect, role, members):
    """All edges are parallel, and each tenant has a row with a NULL end."""
    db.execute(f"""CREATE TABLE g AS SELECT nullif(i / 5, 0)::boolean::int src, 0 dst, i % 3 tenant, i price,
                                            md5(i::text) id FROM generate_series(1, 30) i;
                   ALTER TABLE g ENABLE ROW LEVEL SECURITY; GRANT SELECT ON g TO {role};
                   CREATE POLICY own ON g USING (tenant = current_setting('app.t')::int);
                   SELECT gpugraph.track('g')""")
    reader, builds = connect(role), None
    for tenant in 0, 1, 2, 3, 0, 1:
        reader.execute(f"SET app.t = {tenant}")
        batch = mini_batch(reader, plain_graph(99, **members), "n", [0], with_keys=True)
        prices = dict(reader.rows("SELECT id, price FROM g WHERE src = 1"))
        assert sorted(batch.edge_keys_of("e")) == sorted(prices)
        if "features" in members:
            assert batch["e.edge_attr"] == [[prices[key]] for key in batch.edge_keys_of("e")]
        builds = builds or db.status("builds")
        db.execute("UPDATE g SET price = price + 1, tenant = (tenant + 1) % 3 WHERE price % 4 = 0")
    assert db.status("builds") == builds


def chances_of_sets(weights, count):
    """Each draw is by weight among the edges that are left, or even if all those weigh nothing."""
    chances = Counter()
    for order in permutations(weights, count):
        chance, left = 1, dict(weights)
        for edge in order:
            chance *= left[edge] / sum(left.values()) if any(left.values()) else 1 / len(left)
            del left[edge]
        chances[tuple(sorted(order))] += chance
    return +chances


@pytest.mark.parametrize("fanout, replace", [(1, False), (3, False), (6, False), (2, True)])
def test_weighted_draws_have_the_right_chances(db, fanout, replace):
    """Neither a heavy edge of the future nor the heavy label changes the chances of the rest."""
    weights = {1: 1, 2: 0, 3: 2, 5: 4, 6: 0, 7: 0.5, 8: 3}
    rows = [(src, 0, src // 4, weight * 1e-20) for src, weight in weights.items()]
    rows += [(4, 0, 2, 1e300), (9, 0, 3, 1e300), (0, -1, 0, 1)]
    db.table("g", 'src int, dst int, time int, "Amount" float8', rows)
    count, graph = 6000, plain_graph(fanout, timed=True, weight="Amount")
    options = {"targets": [0] * count, "times": [2] * count, "replace": replace, "random_seed": 1}
    batch = mini_batch(db, graph, "e", [4] * count, **options)
    sources = [src for src, _ in batch.pairs("e.edge_index", "n", "n")]
    assert len(sources) == count * fanout
    size = 1 if replace else fanout
    seen = Counter(tuple(sorted(sources[i : i + size])) for i in range(0, len(sources), size))
    chances = chances_of_sets(weights, size)
    assert seen.keys() <= chances.keys()
    expected = [chance * seen.total() for chance in chances.values()]
    assert chisquare([seen[drawn] for drawn in chances], expected).pvalue > 1e-4


def test_a_hub_draws_its_heavy_edges_first(db):
    db.execute("""CREATE TABLE g AS SELECT i src, 0 dst, CASE WHEN i % 997 = 0 THEN 1e30 ELSE 1 END weight
                  FROM generate_series(1, 20000) i""")
    drawn = mini_batch(db, plain_graph(500, weight="weight"), "n", [0])["n.n_id"]
    assert len(set(drawn)) == 501 and set(drawn) >= set(range(0, 20000, 997))


@pytest.mark.parametrize("is_timed", [False, True])
def test_an_induced_batch_has_every_edge_among_its_nodes_but_the_labels(db, is_timed):
    rng = random.Random(is_timed)
    rows = [(i, rng.randrange(20), rng.randrange(20), rng.randrange(6)) for i in range(200)]
    db.table("g", "id int, src int, dst int, time int", rows)
    _, sources, targets, times = map(list, zip(*rows[:5]))
    graph = plain_graph(2, 1, timed=is_timed) | {"induced": True}
    options = {"times": times} if is_timed else {}
    batch = mini_batch(db, graph, "e", sources, targets=targets, **options)
    keys, drawn = batch["n.n_id"], list(zip(*batch["e.edge_index"], batch["e.e_id"]))
    assert all((keys[src], keys[dst]) == rows[edge][1:3] for src, dst, edge in drawn)

    labels = [{src, dst} for src, dst in zip(sources, targets)]
    if not is_timed:
        expected = [r[0] for r in rows if {*r[1:3]} <= {*keys} and {*r[1:3]} not in labels]
        assert sorted(edge for *_, edge in drawn) == expected
        return
    # Each end of a link is a tree, and a tree's nodes are connected.
    trees = list(range(10)) + [None] * (len(keys) - 10)
    for _ in range(3):
        for src, dst, _ in drawn:
            trees[src] = trees[dst] if trees[src] is None else trees[src]
    for tree in range(10):
        own, until = {key for key, of in zip(keys, trees) if of == tree}, times[tree % 5]
        expected = [
            edge
            for edge, *ends, time in rows
            if {*ends} <= own and time <= until and ({*ends}, time) != (labels[tree % 5], until)
        ]
        assert sorted(edge for _, dst, edge in drawn if trees[dst] == tree) == expected


def test_an_induced_batch_with_too_much_to_look_at_is_refused(db):
    db.execute("CREATE TABLE g AS SELECT i src, 0 dst FROM generate_series(1, 70000) i")
    with raises("54000", "4900000000"):
        mini_batch(db, plain_graph(1) | {"induced": True}, "n", [0] * 70000, disjoint=True)


def test_without_inclusive_only_a_seed_sees_its_own_moment(db):
    db.table("g", "src int, dst int", [(2, 1), (3, 1), (1, 3)])
    rows = [(i, f"1970-01-0{day}", [i, DAY]) for i, day in [(1, 2), (2, 2), (3, 1)]]
    db.table("f", "id int, time date, features float8[]", rows)
    graph = plain_graph(-1, node={"features": "f", "times": "f", "ages": [1], "missing": True})
    assert mini_batch(db, graph, "n", [1])["n.x_missing"] == [[False, False]] * 3
    batch = mini_batch(db, graph | {"inclusive": False}, "n", [1])
    assert batch["n.n_id"] == [1, 3]
    assert batch["n.x_missing"] == [[False, False], [False, True]]


def test_links_of_a_type_that_the_graph_lacks(db):
    db.table("g", "src text, dst int", [("ann", 1), ("bob", 2), ("bob", 3)])
    graph = {
        "edges": {"views": edge_type("user", "item", "g", -1)},
        "links": {"buys": {"src": "user", "dst": "item"}},
    }
    batch = mini_batch(db, graph, "buys", ["ann"], targets=[1], negatives=50, triplets=True)
    positive, *negatives = batch.tensors["edge_label_index"][1]
    assert batch["item.n_id"][positive] == 1
    assert {batch["item.n_id"][i] for i in negatives} == {2, 3}
    assert batch.counts("views.num_sampled_edges") == [3]
    graph["links"]["buys"]["dst"] = "shop"
    with raises("22023", "shop"):
        mini_batch(db, graph, "buys", ["ann"], targets=[1], negatives=1)


def test_two_readings_of_a_relation_are_one_relation_to_draw_negatives_from(db):
    db.table("g", "src int, dst int, stars int", [(1, 10, 5), (2, 11, 3)])
    edges = {
        "rates": edge_type("user", "item", "g", features=["stars"]),
        "rated_by": edge_type("item", "user", "g", reverse=True),
    }
    graph = {"edges": edges, "links": {"buys": {"src": "user", "dst": "item"}}}
    batch = mini_batch(db, graph, "buys", [1], targets=[10], negatives=3, triplets=True)
    assert batch.pairs("edge_label_index", "user", "item") == [(1, 10)] + [(1, 11)] * 3
    db.execute("CREATE TABLE other AS TABLE g")
    edges["rated_by"]["relation"] = "other"
    with raises("22023", "more than one relation"):
        mini_batch(db, graph, "buys", [1], targets=[10], negatives=3)


def test_a_hinted_view_keeps_the_weight_and_the_features_under_their_names(db):
    db.table("g", 'from_id int, to_id int, "Sum paid" int, stars int', [(2, 1, 30, 5)])
    graph = plain_graph(1, weight="Sum paid", features=["stars", "Sum paid"])
    with raises("42703", '"src"') as caught:
        mini_batch(db, graph, "n", [1])
    db.execute(caught.value.diag.message_hint.partition(": ")[2])
    graph["edges"]["e"]["relation"] = "g_edge_columns"
    assert mini_batch(db, graph, "n", [1])["e.edge_attr"] == [[5, 30]]


def test_a_bad_weight_or_feature_is_named(db):
    columns = 'src text, dst int, "Stars" int, debt int, wide float8, exact numeric'
    db.table("g", columns, [("ann", 7, 1, 1, 1, 1), ("bob", 8, None, -1, 1e300, 10**50)])
    for sqlstate, words, edge in [
        ("22004", ['from "bob" to 8', 'WHERE "Stars" IS NOT NULL'], {"weight": "stars"}),
        ("22023", ['from "bob" to 8', "debt"], {"weight": "debt"}),
        ("22003", ['"g"', 'in "wide" must'], {"features": ["debt", "wide"]}),
        ("22003", ['"g"', 'in "exact" must'], {"features": ["exact"]}),
    ]:
        graph = {"edges": {"e": {"src": "u", "dst": "n", "relation": "g", "fanouts": [1]} | edge}}
        with raises(sqlstate, *words):
            mini_batch(db, graph, "n", [7])
