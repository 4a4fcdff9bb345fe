"""What the planner is told of a call: it must be true, and cost nothing to find out."""

import pytest

from harness import calls
from harness.checks import raises
from harness.cluster import Cluster
from harness.plans import estimated_rows, nodes_of, plan

FEATURES = """SELECT * FROM @.nodes('g') JOIN @.pagerank('g') USING (node)
              JOIN @.components('g') USING (node) JOIN @.triangles('g') USING (node)"""


@pytest.fixture
def g(db):
    """10,001 nodes with 5 edges each, and a view that keeps a fifth of both."""
    db.execute(
        """CREATE TABLE g AS SELECT i src, (i * j * 7919 + j) % 10001 dst
             FROM generate_series(0, 10000) i, generate_series(1, 5) j;
           CREATE VIEW part AS SELECT src, dst % 2000 dst FROM g WHERE src < 2000; ANALYZE g"""
    )


def node_types(db, sql):
    return sorted(node["Node Type"] for node in nodes_of(db, sql, "COSTS"))


@pytest.mark.parametrize("ending", ["", " ORDER BY node"])
def test_results_for_each_node_are_merged_without_a_sort(db, g, ending):
    query = FEATURES.replace("@", "gpugraph") + ending
    assert node_types(db, query) == ["Custom Scan"] * 4 + ["Merge Join"] * 3
    assert 9000 < estimated_rows(db, query) < 11000
    assert "JIT" not in plan(db, query)
    assert len(db.rows(query)) == 10001


def test_large_results_are_merged_too(db):
    db.execute(
        """LOAD 'gpugraph';
           CREATE VIEW g AS SELECT i src, i dst FROM generate_series(1, 3000000) i"""
    )
    query = FEATURES.replace("@", "gpugraph").replace("*", "sum(value + triangles)")
    assert node_types(db, query) == ["Aggregate"] + ["Custom Scan"] * 4 + ["Merge Join"] * 3


def test_a_merge_join_can_step_back_across_chunks(db):
    db.execute(
        """CREATE TABLE h AS SELECT i / 300000 src, 0 dst, i id FROM generate_series(1, 400000) i;
           SET enable_hashjoin = off; SET enable_nestloop = off; SET enable_material = off"""
    )
    query = """SELECT count(*), sum(id) FROM (VALUES (0), (0), (1), (1)) v (n)
               LEFT JOIN gpugraph.edges('h') ON src = n"""
    assert "Merge Join" in node_types(db, query)
    assert db.row(query) == (800000, 400000 * 400001)


def test_a_join_on_a_unique_pair_is_not_overestimated(db, g):
    matrix = "gpugraph.sparse_coalesce('g')"
    query = f"SELECT * FROM {matrix} a JOIN {matrix} b USING (src, dst)"
    assert 40000 < estimated_rows(db, query) < 60000


def test_every_order_that_the_planner_relies_on_holds(db):
    db.execute(calls.TABLES)
    claimed = 0
    for query in calls.QUERIES.values():
        columns = [f'"{column.name}"' for column in db.execute(query).description]
        orders = [[column] for column in columns]
        for order in orders:
            listed = ", ".join(order)
            ordered = f"SELECT {listed} FROM ({query}) q ORDER BY {listed}"
            if "Sort" in plan(db, ordered):
                continue
            claimed += 1
            # A function scan knows of no order.
            resorted = f"SELECT {listed} FROM ({query} WITH ORDINALITY) q ORDER BY {listed}"
            assert db.rows(ordered) == db.rows(resorted), ordered
            orders += [[*order, column] for column in columns if column not in order]
    assert claimed > 40


def test_distances_are_in_order_only_if_known_not_to_be_per_start(db, g):
    query = """SELECT distance, node FROM gpugraph.distances('g', ARRAY[6, 5], max_distance => 2,
               per_start => {}) ORDER BY distance, node"""
    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute(f"PREPARE either AS {query.format('$1')}")
    assert "Sort" not in plan(db, query.format("false"))
    for statement in query.format("true"), "EXECUTE either(true)", "EXECUTE either(false)":
        assert "Sort" in plan(db, statement)
        assert db.rows(statement) == sorted(db.rows(statement))


@pytest.mark.needs_icu
def test_text_keys_ascend_only_by_their_bytes(cluster, db, device):
    db.execute("CREATE DATABASE english TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    with cluster.connect(device, "english") as english:
        english.execute(
            """CREATE EXTENSION gpugraph; SET search_path = gpugraph_text, public;
               CREATE TABLE public.g (src, dst) AS VALUES ('a', 'B'), ('c', 'é'), ('D', 'f');
               CREATE COLLATION public.caseless (provider = icu, locale = 'und-u-ks-level2',
                                                 deterministic = false)"""
        )
        for ending, sign, expected in [
            ("ORDER BY node", "Sort", "aBcDéf"),
            ("ORDER BY node DESC LIMIT 2", "Sort", "fé"),
            ("WHERE node < 'c'", " Filter", "Ba"),
            ("WHERE node = 'b' COLLATE caseless", " Filter", "B"),
            ("WHERE node = 'c'", "Engine Filter", "c"),
            ("WHERE node < 'c' COLLATE \"C\"", "Engine Filter", "BDa"),
            ('ORDER BY node COLLATE "C" DESC LIMIT 2', "Engine Order", "éf"),
            ('ORDER BY node COLLATE "C"', None, "BDacfé"),
        ]:
            query = f"SELECT node FROM nodes('g') {ending}"
            text = plan(english, query)
            assert "".join(node for (node,) in english.rows(query)) == expected
            assert (sign or "") in text and ("Sort" in text) == (sign == "Sort")
            assert ("Engine" in text) == (sign or "").startswith("Engine")

        english.execute("SET enable_hashjoin = off; SET enable_nestloop = off")
        joined = "SELECT a.node FROM nodes('g') a JOIN components('g') b ON a.node = b.node"
        assert "Sort" in plan(english, joined)
        assert "Sort" not in plan(english, joined + ' COLLATE "C"')
        assert len(english.rows(joined)) == len(english.rows(joined + ' COLLATE "C"')) == 6
    db.execute("DROP DATABASE english (FORCE)")


@pytest.mark.parametrize("is_resident", [False, True])
def test_estimates_are_near_the_truth(db, g, is_resident):
    db.execute("CREATE VIEW timed AS SELECT *, 1 AS time FROM g")
    if is_resident:
        db.execute("SELECT gpugraph.track('g')")
        db.execute("SELECT gpugraph.prewarm('g'), gpugraph.prewarm('part')")
    for call, factor in {
        "components('g')": 1.2,
        "edges('part')": 1.2,
        "components('part')": 1.01 if is_resident else 4,
        "renumber('g')": 1.2,
        "count_keys('g', 7)": 1,
        "k_hop('g', ARRAY[5], 1)": 2,
        "k_hop('g', ARRAY[5, 6], 3, 'both')": 3,
        "k_hop('g', ARRAY[5], 10)": 1.2,
        "distances('g', ARRAY[5, 6], max_distance => 9)": 1.2,
        "distances('g', ARRAY[5, 6, 7], max_distance => 2, per_start => true)": 3,
        "random_walks('g', ARRAY[5, 5, 6], 9)": 1,
        "sample('g', ARRAY[5, 6, 7], ARRAY[2, 3], 'out')": 2,
        "sample_at('timed', ARRAY[5, 6, 5], ARRAY[9, 9, 9], ARRAY[2, 3], 'out')": 2,
        "negative_sample('g', ARRAY[5, 6, 5], 40)": 1,
        "similar_nodes('g', ARRAY[5, 6, 7], 4)": 2,
        "subgraph('g', ARRAY(SELECT generate_series(1, 3000)))": 3,
        "subgraph('g', ARRAY(SELECT node FROM gpugraph.k_hop('g', ARRAY[5], 4)))": 5,
        "remap('g', (SELECT array_agg(src) FROM g WHERE src < 500))": 1.5,
    }.items():
        query = f"SELECT * FROM gpugraph.{call}"
        assert 1 / factor <= estimated_rows(db, query) / len(db.rows(query)) <= factor, call


def test_every_function_has_an_estimate(db):
    """Without one, the planner assumes 1,000 rows."""
    db.execute(calls.TABLES)
    db.execute(f"ANALYZE {', '.join(calls.table_names(db))}")
    estimates = {name: estimated_rows(db, query) for name, query in calls.QUERIES.items()}
    assert [name for name, rows in estimates.items() if rows == 1000] == []


def test_a_resident_copy_is_counted_only_for_those_who_may_read_it(db, connect, role):
    db.execute(
        """CREATE TABLE g WITH (autovacuum_enabled = off) AS
             SELECT i src, 0 dst FROM generate_series(1, 1234) i;
           SELECT gpugraph.track('g'); CREATE POLICY few ON g USING (src < 5);
           ALTER TABLE g ENABLE ROW LEVEL SECURITY"""
    )
    db.execute("SELECT gpugraph.prewarm('g')")
    queries = [f"SELECT * FROM gpugraph.{name}('g')" for name in ("edges", "nodes")]
    assert [estimated_rows(db, query) for query in queries] == [1234, 1235]
    other = connect(role)
    without_privilege = [estimated_rows(other, query) for query in queries]
    db.execute(f"GRANT SELECT ON g TO {role}")
    assert without_privilege == [10000, 1000]
    assert estimated_rows(other, queries[0]) == estimated_rows(other, "TABLE g") < 1234


def test_estimates_follow_row_security(db, connect, role):
    db.execute(
        f"""CREATE TABLE g AS SELECT i src, i / 2 dst, least(i / 40, 1) tenant FROM generate_series(0, 19999) i;
            CREATE POLICY own ON g USING (tenant = current_setting('app.tenant')::int);
            ALTER TABLE g ENABLE ROW LEVEL SECURITY; GRANT SELECT ON g TO {role}; ANALYZE g"""
    )
    tenant, edges = connect(role), "SELECT * FROM gpugraph.edges('g')"
    # Without the setting the relation cannot be planned, but the statement may yet set it.
    assert estimated_rows(tenant, edges) == 20000
    for number, rows in (0, 40), (1, 19960):
        tenant.execute(f"SET app.tenant = {number}")
        assert estimated_rows(tenant, edges) == rows


@pytest.mark.parametrize("lock", ["LOCK g", "LOCK part", "REINDEX INDEX by_src"])
def test_planning_waits_for_no_lock(db, connect, g, lock):
    db.execute("CREATE INDEX by_src ON g (src); SET lock_timeout = '2s'")
    other = connect()
    with other.transaction():
        other.execute(lock)
        assert "Custom Scan" in plan(db, "SELECT * FROM gpugraph.components('part')")


def test_planning_starts_no_engine_and_reads_nothing(device):
    lookup = "gpugraph.lookup('v', ARRAY[1, 2])"
    with Cluster() as cluster:
        cluster.psql(
            """CREATE EXTENSION gpugraph; CREATE TABLE g AS SELECT 1 src, 2 dst;
               CREATE VIEW v AS SELECT src / (dst - 2) AS key FROM g"""
        )
        for query in [
            f"SELECT {lookup}",
            f"SELECT * FROM {lookup}",
            f"SELECT * FROM g WHERE src = ANY ((SELECT {lookup})::bigint[])",
            f"SELECT * FROM gpugraph.subgraph('g', {lookup})",
            "SELECT * FROM g WHERE src IN (SELECT idx FROM gpugraph.remap('v', ARRAY[1]))",
        ]:
            # A new connection each time, since its first statement misses the library's hooks.
            with cluster.connect(device) as db:
                assert plan(db, query) == plan(db, query)
                assert not db.rows("SELECT FROM pg_stat_activity WHERE backend_type ~ 'gpugraph'")


def test_a_call_in_a_condition_is_a_plain_stable_function(db, g):
    db.execute("CREATE INDEX ON g (src); SET enable_seqscan = off")
    query = "SELECT count(*) FROM g WHERE src = ANY (gpugraph.lookup('g', ARRAY[3, -1], 7))"
    assert "Index Cond: (src = ANY (gpugraph.lookup('g'::regclass, '{3,-1}'" in plan(db, query)
    assert "CASE" not in plan(db, query)
    assert db.value(query) == 10


@pytest.mark.parametrize("relation", ["g", "part"])
def test_a_cursor_keeps_its_relations_from_being_truncated(db, connect, g, relation):
    other = connect()
    other.execute("SET lock_timeout = '20ms'")
    expected = db.value(f"SELECT count(*) FROM {relation}")
    with db.transaction():
        db.execute(f"DECLARE c CURSOR FOR SELECT count(*) FROM gpugraph.edges('{relation}')")
        with raises("55P03"):
            other.execute("TRUNCATE g")
        with raises("55006"), db.transaction():
            db.execute("TRUNCATE g")
        assert db.value("FETCH c") == expected


def test_the_tables_of_a_policy_are_locked_as_the_relation_is(db, connect, role):
    db.execute(
        f"""CREATE TABLE g (src, dst) AS VALUES (1, 2), (3, 4); CREATE TABLE hidden (node) AS VALUES (3);
            CREATE POLICY p ON g USING (src NOT IN (TABLE hidden));
            ALTER TABLE g ENABLE ROW LEVEL SECURITY; GRANT SELECT ON g, hidden TO {role}"""
    )
    user, query = connect(role), "SELECT src, dst FROM gpugraph.edges('g')"
    for session in db, user:
        session.execute("SET lock_timeout = '20ms'")
    with db.transaction():
        db.execute("LOCK hidden")
        assert "Custom Scan" in plan(user, query)
    with user.transaction():
        user.execute(f"DECLARE c CURSOR FOR {query}")
        with raises("55P03"):
            db.execute("TRUNCATE hidden")
        assert user.rows("FETCH ALL c") == [(1, 2)]


def test_a_cursor_keeps_partitions_from_being_truncated(db):
    db.execute(
        """CREATE TABLE p (src int, dst int) PARTITION BY LIST (src);
           CREATE TABLE p1 PARTITION OF p DEFAULT; INSERT INTO p VALUES (1, 2)"""
    )
    with db.transaction():
        db.execute("DECLARE c CURSOR FOR SELECT src, dst FROM gpugraph.edges('p')")
        with raises("55006"), db.transaction():
            db.execute("TRUNCATE p1")
        assert db.rows("FETCH ALL c") == [(1, 2)]


def test_a_cursor_reads_as_the_definer_who_opened_it(db, connect, role, g):
    db.execute(
        """CREATE FUNCTION opened() RETURNS refcursor SECURITY DEFINER LANGUAGE plpgsql AS $$
           DECLARE c refcursor := 'c';
           BEGIN
             OPEN c FOR SELECT count(*) FROM gpugraph.nodes('g')
                        JOIN gpugraph.components('g') USING (node);
             RETURN c;
           END $$"""
    )
    caller, builds = connect(role), db.status("builds")
    with caller.transaction():
        caller.execute("SELECT opened()")
        assert caller.value("FETCH c") == 10001
    assert db.status("builds") == builds + 1
    with raises("42501"):
        caller.execute("SELECT * FROM gpugraph.nodes('g')")


ROUTE = "SELECT node FROM gpugraph.shortest_paths('roads', '{1}', '{3}')"
OPEN_ROADS = "WITH roads AS (SELECT * FROM roads WHERE id <> 2)"


@pytest.fixture
def roads(db):
    db.execute("CREATE TABLE roads (id, src, dst) AS VALUES (1, 1, 2), (2, 2, 3)")


@pytest.mark.parametrize(
    "query",
    [
        f"{OPEN_ROADS} {ROUTE}",
        f"{OPEN_ROADS} {ROUTE} WITH ORDINALITY",
        f"{OPEN_ROADS} SELECT * FROM ({ROUTE}) r",
        f"{OPEN_ROADS} SELECT ARRAY({ROUTE})",
        f"{OPEN_ROADS}, route AS ({ROUTE}) TABLE route",
        f"{OPEN_ROADS}, route AS MATERIALIZED ({ROUTE}) TABLE route",
        f"{OPEN_ROADS} {ROUTE} UNION ALL SELECT 1",
        f"{OPEN_ROADS} SELECT gpugraph.lookup('roads', '{{1}}')",
        f"{OPEN_ROADS} SELECT gpugraph.csr('roads')",
        f"{OPEN_ROADS} SELECT * FROM gpugraph.edges('roads'::text::regclass)",
        f"{OPEN_ROADS} SELECT * FROM gpugraph.negative_sample('other', '{{1}}', 1, 'roads')",
        f"{OPEN_ROADS} DELETE FROM other WHERE src IN ({ROUTE})",
        f"PREPARE p (regclass) AS {OPEN_ROADS} SELECT * FROM gpugraph.edges($1); EXECUTE p('roads')",
        f"""SET plan_cache_mode = force_generic_plan;
            PREPARE p (regclass) AS {OPEN_ROADS} SELECT * FROM gpugraph.edges($1); EXECUTE p('roads')""",
        f"{OPEN_ROADS} SELECT * FROM (VALUES ('other'), ('roads')) v (n), gpugraph.edges(n::regclass)",
        f"""{OPEN_ROADS} SELECT * FROM gpugraph.mini_batch(
              '{{"edges": {{"e": {{"src": "n", "dst": "n", "relation": "roads", "fanouts": [1]}}}}}}',
              'n', ARRAY[1]::bigint[])""",
        f"CREATE VIEW route AS {OPEN_ROADS} {ROUTE}; TABLE route",
        """WITH RECURSIVE roads (n) AS (SELECT 1 UNION SELECT n FROM roads)
           SELECT * FROM gpugraph.edges('roads')""",
    ],
)
def test_a_with_query_cannot_stand_for_a_relation(db, roads, query):
    db.execute("CREATE TABLE other AS TABLE roads")
    with raises("42P09", 'WITH query "roads"', "view"):
        db.execute(query)


@pytest.mark.parametrize(
    "query",
    [
        f"{OPEN_ROADS} {ROUTE} WHERE EXISTS (TABLE roads)",
        f"WITH unused AS (TABLE roads) {ROUTE}",
        f"WITH roads AS (DELETE FROM roads WHERE id = 2) {ROUTE}",
        f"WITH roads AS ({ROUTE}) TABLE roads",
    ],
)
def test_a_with_query_that_has_a_use_may_share_a_relations_name(db, roads, query):
    assert db.rows(query) == [(1,), (2,), (3,)]


@pytest.mark.parametrize("shortcuts", [0, 2])
@pytest.mark.parametrize(
    "call",
    [
        "k_hop('tree', '{9999}', NULL)",
        "k_hop('tree', '{9999}', 1000000)",
        "distances('tree', '{9999}')",
    ],
)
def test_a_search_without_a_limit_joins_through_an_index_if_there_is_one(db, call, shortcuts):
    """That is within a small factor of a hash join for any reach, and the reverse is not."""
    db.execute(
        f"""CREATE TABLE people AS SELECT i node, i age FROM generate_series(0, 49999) i;
            CREATE TABLE tree AS SELECT node / (4 + n) src, node dst
              FROM people, generate_series(0, {shortcuts}) n WHERE node > 0;
            ANALYZE people, tree; SELECT gpugraph.track('tree')"""
    )
    db.execute("SELECT gpugraph.prewarm('tree')")
    query = f"SELECT sum(age) FROM gpugraph.{call} JOIN people USING (node)"
    assert "Hash Join" in node_types(db, query)
    db.execute("CREATE UNIQUE INDEX ON people (node)")
    assert node_types(db, query) == ["Aggregate", "Custom Scan", "Index Scan", "Nested Loop"]
