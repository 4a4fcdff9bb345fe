"""A table with cost and reverse_cost is the graph that pgRouting makes of it."""

import random

import pytest

from harness import calls
from harness.checks import assert_close, raises

WAYS = "id int, source int, target int, cost float8, reverse_cost float8"
BOTH_WAYS = """
    CREATE VIEW both_ways WITH (security_invoker) AS
    SELECT source AS src, target AS dst, cost AS weight, id FROM ways WHERE cost >= 0
    UNION ALL SELECT target, source, reverse_cost, id FROM ways WHERE reverse_cost >= 0"""


def edges(db, relation="ways"):
    return db.rows("SELECT src, dst, weight, id FROM gpugraph.edges(%s)", relation)


def random_ways(count=300):
    rng = random.Random(0)

    def cost():
        return rng.choice([-1, -0.5, 0, rng.uniform(1, 9), rng.uniform(1, 9)])

    return [(i, rng.randrange(90), rng.randrange(90), cost(), cost()) for i in range(count)]


def test_costs_are_weights_and_a_negative_one_is_no_edge(db):
    """pgRouting 3104."""
    db.table("ways", WAYS, [(1, 1, 2, 3, 0), (2, 2, 3, -1, 5), (3, 3, 4, -1, -1)])
    notices = db.listen_to_notices()
    assert edges(db) == [(1, 2, 3, 1), (2, 1, 0, 1), (3, 2, 5, 2)]
    assert db.rows("SELECT node FROM gpugraph.k_hop('ways', '{2}', NULL)") == [(2,), (1,)]
    assert db.rows("SELECT key FROM gpugraph.renumber('ways')") == [(1,), (2,), (3,)]
    assert notices == []


@pytest.mark.parametrize(
    "columns, row, id",
    [
        ("gid int, source int, target int, cost int, reverse_cost numeric", (7,), 7),
        ('"GID" int, "Source" int2, target int8, "Cost" real, "REVERSE_COST" real', (7,), 7),
        ("gid int, id int, src int, dst int, cost int, reverse_cost int", (7, 8), 8),
        ("gid int, id text, source int, target int, cost int, reverse_cost int", (7, "a"), 7),
        ("source numeric, target numeric, cost int, reverse_cost int", (), None),
    ],
)
def test_the_names_and_types_of_its_columns(db, columns, row, id):
    db.table("ways", columns, [(*row, 1, 2, 3, 4)])
    assert edges(db) == [(1, 2, 3, id), (2, 1, 4, id)]


def test_cost_alone_is_an_ordinary_column(db):
    db.table("ways", "gid int, source int, target int, cost int", [(7, 1, 2, -1)])
    assert edges(db) == [(1, 2, 1, None)]


@pytest.mark.parametrize(
    "columns, sqlstate, words",
    [
        ("source int, target int, length int, reverse_cost int", "42703", '"cost"'),
        (f"{WAYS}, weight int", "42702", '"weight"'),
        ("source int, target int, cost int, reverse_cost interval", "42804", '"reverse_cost"'),
        ("source int8, target real, cost int, reverse_cost int", "42804", "one type"),
    ],
)
def test_a_table_that_is_nearly_one_is_refused(db, columns, sqlstate, words):
    db.table("ways", columns)
    with raises(sqlstate, words):
        db.execute("SELECT gpugraph.nodes('ways')")


def test_a_null_cost_is_a_null_weight(db):
    db.table("ways", WAYS, [(1, 1, 2, 3, None)])
    assert edges(db) == [(1, 2, 3, 1), (2, 1, None, 1)]
    with raises("22004"):
        db.execute("SELECT gpugraph.distances('ways', '{1}', weighted => true)")


def test_a_hint_keeps_both_costs(db):
    db.table(
        "ways", 'gid int, "from" int, "to" int, cost int, reverse_cost int', [(7, 1, 2, -1, 4)]
    )
    with raises("42703") as caught:
        edges(db)
    db.execute(caught.value.diag.message_hint.partition("such as: ")[2])
    assert edges(db, "ways_graph") == [(2, 1, 4, 7)]


def test_the_callers_operators_play_no_part(db):
    db.table("ways", WAYS, [(1, 1, 2, 3, -1)])
    db.execute(
        """CREATE OPERATOR < (LEFTARG = float8, RIGHTARG = float8, FUNCTION = float8gt);
           SELECT set_config('search_path', current_schema || ', pg_catalog', false)"""
    )
    assert edges(db) == [(1, 2, 3, 1)]


@pytest.mark.parametrize("key_type", calls.SCHEMAS)
def test_every_function_reads_it_so(db, key_type):
    db.execute(calls.tables(key_type))
    queries = [query for query in calls.every_query(db, key_type) if calls.reads(query, "g")]
    db.execute(
        f"""CREATE TABLE ways AS
            SELECT id, src source, dst target, weight - 1 AS cost, id % 5 - 2 reverse_cost FROM g;
            {BOTH_WAYS}; DROP TABLE g; CREATE TABLE g AS TABLE both_ways"""
    )
    expected = [db.rows(query) for query in queries]
    db.execute("DROP TABLE g; ALTER TABLE ways RENAME TO g")
    assert len(queries) > 25
    for query, rows in zip(queries, expected):
        assert db.rows(query) == rows, query


def test_it_can_be_timed_or_a_join(db):
    db.table("ways", f"{WAYS}, time int", [(1, 1, 2, -1, 4, 10), (2, 1, 3, -1, 5, 30)])
    drawn = "SELECT src, dst, weight, time FROM gpugraph.sample_at('ways', '{1}', ARRAY[20::int8], '{-1}')"
    assert db.rows(drawn) == [(2, 1, 4, 10)]
    db.execute("CREATE VIEW joined AS SELECT * FROM ways JOIN generate_series(2, 3) id USING (id)")
    assert edges(db, "joined") == [(3, 1, 5, 2)]


@pytest.mark.parametrize("key", ["int", "text"])
@pytest.mark.parametrize("has_policy", [False, True])
def test_it_stays_resident_and_merges_writes(db, connect, role, key, has_policy):
    columns = f"id int, source {key}, target {key}, cost float8, reverse_cost float8"
    schema = "gpugraph" if key == "int" else "gpugraph_text"
    db.table("ways", columns, random_ways())
    db.execute(
        f"""ALTER TABLE ways RENAME id TO gid; GRANT SELECT ON ways TO {role};
            CREATE POLICY own ON ways USING (gid % 2 = current_setting('app.t')::int);
            SELECT gpugraph.track('ways')"""
    )
    db.execute("ALTER TABLE ways ENABLE ROW LEVEL SECURITY" if has_policy else "")
    user = connect(role)
    user.execute("SET app.t = 1")

    def check():
        got = user.rows(f"SELECT src, dst, weight, id FROM {schema}.edges('ways')")
        rows = user.rows("TABLE ways")
        both = [(a, b, c, id) for id, a, b, c, _ in rows] + [
            (b, a, c, id) for id, a, b, _, c in rows
        ]
        assert sorted(got) == sorted(edge for edge in both if edge[2] >= 0)

    # A copy that depends on a setting stays from its second read on.
    for _ in range(2):
        check()
    builds = db.status("builds")
    for write in (
        "INSERT INTO ways VALUES (1001, '1', '200', -1, 2), (1002, '201', '1', 3, 4)",
        "UPDATE ways SET cost = -cost WHERE gid < 40",
        "UPDATE ways SET reverse_cost = reverse_cost + 1, gid = gid + 1 WHERE gid > 250",
        "DELETE FROM ways WHERE gid % 7 = 0",
    ):
        db.execute(write)
        check()
    assert db.status("builds") == builds


def test_routes_are_those_of_pgrouting(db):
    if not db.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'pgrouting'"):
        pytest.skip("needs the optional peer pgRouting")
    db.execute("CREATE EXTENSION pgrouting CASCADE")
    db.table("ways", WAYS, random_ways())
    starts = list(range(0, 90, 7))
    for is_directed, direction in (True, "out"), (False, "both"):
        theirs = db.rows(
            """SELECT start_vid, end_vid, agg_cost FROM pgr_dijkstraCost('TABLE ways', %s::int8[],
                 ARRAY(SELECT generate_series(0, 89::int8)), %s) ORDER BY 1, 2""",
            starts,
            is_directed,
        )
        ours = db.rows(
            """SELECT start, node, distance FROM gpugraph.distances('ways', %s::int8[], true, %s,
                 per_start => true) WHERE node <> start ORDER BY 1, 2""",
            starts,
            direction,
        )
        assert len(theirs) > 500
        assert_close(ours, theirs)
        matrix = "SELECT * FROM pgr_dijkstraCostMatrix('TABLE ways', %s::int8[], %s) ORDER BY 1, 2"
        costs = "SELECT * FROM gpugraph.cost_matrix('ways', %s::int8[], %s::int8[], true, %s)"
        assert_close(
            db.rows(f"{costs} WHERE src <> dst", starts, starts, direction),
            db.rows(matrix, starts, is_directed),
        )
    assert db.value("SELECT sum(weight) FROM gpugraph.spanning_forest('ways', true)") == (
        pytest.approx(db.value("SELECT sum(cost) FROM pgr_kruskal('TABLE ways')"))
    )
    assert db.rows("SELECT node, component FROM gpugraph.strong_components('ways')") == db.rows(
        "SELECT node, component FROM pgr_strongComponents('TABLE ways') ORDER BY node"
    )


def test_the_cuts_of_two_way_roads_are_pgroutings(db):
    """The view is that of docs/migrating.md: read as it is, a two-way road is two edges."""
    if not db.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'pgrouting'"):
        pytest.skip("needs the optional peer pgRouting")
    db.execute("CREATE EXTENSION pgrouting CASCADE")
    pairs = {frozenset(way[1:3]): way for way in random_ways(110)}
    db.table("ways", WAYS, list(pairs.values()))
    db.execute(
        """CREATE VIEW segments WITH (security_invoker) AS
           SELECT source, target, id FROM ways WHERE cost >= 0 OR reverse_cost >= 0"""
    )
    bridges = db.rows("SELECT id FROM gpugraph.bridges('segments') ORDER BY id")
    once = "SELECT *, 1 AS cost FROM segments"
    theirs = db.rows("SELECT edge FROM pgr_bridges(%s) edge", once)
    # pgRouting 3.4 misses one of these bridges, so each is also checked by removing it.
    assert len(theirs) > 30 and set(theirs) <= set(bridges)
    count = "SELECT count(DISTINCT component) FROM pgr_connectedComponents(%s)"
    for (bridge,) in set(bridges) - set(theirs):
        loops = f"SELECT unnest(ARRAY[source, target]) n FROM segments WHERE id = {bridge}"
        without = f"{once} WHERE id <> {bridge} UNION ALL SELECT n, n, -1, 1 FROM ({loops}) l"
        assert db.value(count, without) == db.value(count, once) + 1
    assert db.rows("SELECT * FROM gpugraph.articulation_points('ways')") == db.rows(
        "SELECT node FROM pgr_articulationPoints('TABLE ways') node ORDER BY 1"
    )
