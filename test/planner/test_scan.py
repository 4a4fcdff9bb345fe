"""Both ways out: the custom scan must behave as the function scan that it replaces."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.checks import raises
from harness.cluster import wait_until
from harness.processes import wait_until_blocked

SUBGRAPH = "subgraph('g', ARRAY[5, 3, 1, 2, 8])"


@pytest.fixture(autouse=True)
def graph(db):
    db.execute(
        "CREATE TABLE g AS SELECT i % 11 src, i * i % 7 dst, i id FROM generate_series(1, 200) i"
    )


def plan(db, sql):
    return "\n".join(line for (line,) in db.rows(f"EXPLAIN (VERBOSE) {sql}"))


@pytest.mark.parametrize(
    "query, is_custom",
    [
        ("SELECT * FROM @", True),
        ("SELECT count(*) FROM @", True),
        ("SELECT dst + id, src FROM @ WHERE src > 1 LIMIT 7", True),
        ("SELECT b, a FROM @ e (a, b) ORDER BY id DESC", True),
        ("SELECT * FROM @ e LEFT JOIN g USING (id) WHERE e.src_idx = 2 ORDER BY dst_idx, id", True),
        ("SELECT * FROM g FULL JOIN (SELECT id, 1 FROM @) e USING (id) ORDER BY id", True),
        ("SELECT id, (SELECT count(*) FROM @ e WHERE e.src = g.src) FROM g", True),
        ("SELECT * FROM @ WHERE random() < 2 AND current_date IS NOT NULL", True),
        ("SELECT generate_series(1, src_idx), dst FROM @ ORDER BY id, 1", True),
        ("SELECT src, sum(id) FROM @ GROUP BY ROLLUP (1) HAVING max(dst) > 0 ORDER BY 1", True),
        ("SELECT src, rank() OVER (ORDER BY dst, id) FROM @ WHERE weight > 0 ORDER BY 2", True),
        ("SELECT dst FROM @ UNION ALL SELECT id + 1 FROM @ ORDER BY 1", True),
        (
            "SELECT x FROM g LEFT JOIN (SELECT id, coalesce(dst, 0) x FROM @) e USING (id) ORDER BY 1",
            True,
        ),
        ("SELECT e::text FROM @ e", True),
        ("SELECT id, to_json(e), dst FROM @ e (a) WHERE dst > 0", True),
        ("SELECT g.id FROM @ e JOIN g ON length(e::text) = g.id ORDER BY 1", True),
        ("SELECT e::text FROM g LEFT JOIN @ e USING (id) ORDER BY id", True),
        ("SELECT e::text FROM (SELECT e FROM @ e UNION ALL SELECT e FROM @ e) u", True),
        ("SELECT * FROM @ WITH ORDINALITY", False),
        ("SELECT * FROM ROWS FROM (@, generate_series(1, 3))", False),
        ("SELECT (@).*", False),
        ("SELECT (@)::text LIMIT 3", False),
    ],
)
def test_positions_in_a_query(db, reference_schema, query, is_custom):
    ours = query.replace("@", f"gpugraph.{SUBGRAPH}")
    assert ("Custom Scan (gpugraph)" in plan(db, ours)) == is_custom
    assert db.rows(ours) == db.rows(query.replace("@", f"reference.{SUBGRAPH}"))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM generate_series(0, 5) i, @.subgraph('g', ARRAY[i, i + 1, 4])",
        "SELECT * FROM generate_series(0, 5) i LEFT JOIN @.subgraph('g', ARRAY[i, 9]) ON id > i",
        """SELECT * FROM generate_series(0, 5) i,
             @.subgraph('g', ARRAY(SELECT generate_series(0, i)))""",
        "SELECT i, (SELECT count(*) FROM @.subgraph('g', ARRAY[i, 2])) FROM generate_series(0, 5) i",
        "SELECT * FROM generate_series(0, 5) i, @.subgraph_csr('g', ARRAY[i, 1])",
        "SELECT i, (@.subgraph_csr('g', ARRAY[i, 1])).indptr FROM generate_series(0, 5) i",
        "SELECT * FROM generate_series(0, 5) i, @.lookup('g', ARRAY[i, 99]) l",
        "SELECT * FROM @.subgraph(nodes => ARRAY[1, 2], graph => 'g')",
    ],
)
def test_changing_arguments(db, reference_schema, query):
    assert db.rows(query.replace("@", "gpugraph")) == db.rows(query.replace("@", "reference"))


def test_a_generic_plan_takes_new_arguments(db, reference_schema):
    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute("PREPARE p (bigint[]) AS SELECT * FROM gpugraph.subgraph('g', $1)")
    for nodes in ("ARRAY[1, 2]", "ARRAY[4, 0]", "NULL"):
        assert db.rows(f"EXECUTE p({nodes})") == db.rows(
            f"SELECT * FROM reference.subgraph('g', {nodes})"
        )


def test_the_order_is_known_to_the_planner(db):
    query = f"SELECT * FROM gpugraph.{SUBGRAPH} ORDER BY "
    assert "Sort" not in plan(db, query + "src_idx, dst_idx, id")
    assert "Sort" in plan(db, query + "src")
    assert "Sort" in plan(db, query + "src_idx DESC")


def test_row_estimates_follow_the_arguments(db):
    db.execute("ANALYZE g")
    assert "rows=200 " in plan(db, "SELECT * FROM gpugraph.edges('g')")
    assert "rows=3 " in plan(db, "SELECT * FROM gpugraph.remap('g', ARRAY[1, 2, 3])")


def test_updates_and_row_locks_can_join_a_call(db):
    expected = db.value(f"SELECT count(*) FROM gpugraph.{SUBGRAPH}")
    locked = db.rows(f"SELECT FROM g JOIN gpugraph.{SUBGRAPH} e USING (id) FOR UPDATE OF g")
    changed = db.execute(f"UPDATE g SET src = -1 FROM gpugraph.{SUBGRAPH} e WHERE e.id = g.id")
    assert len(locked) == changed.rowcount == expected > 0


def test_cursors_scroll_across_chunks_and_outlive_errors(db):
    many = "gpugraph.array_renumber(ARRAY(SELECT -generate_series(0, 999999)))"
    with db.transaction():
        db.execute(f"DECLARE c SCROLL CURSOR WITH HOLD FOR SELECT * FROM {many}")
        assert db.rows("FETCH ABSOLUTE 700001 FROM c") == [(-700000, 700000)]
        with raises("23505"), db.transaction():
            db.execute("CREATE TABLE m (key, idx) AS VALUES (1, 1), (1, 2)")
            db.execute("SELECT gpugraph.renumber('m')")
        db.execute("MOVE BACKWARD 699990 FROM c")
        assert db.rows("FETCH BACKWARD 2 FROM c") == [(-9, 9), (-8, 8)]
        assert db.rows("FETCH LAST FROM c") == [(-999999, 999999)]
    assert db.rows("FETCH FIRST FROM c") == [(0, 0)]


@pytest.mark.parametrize("query", ["SELECT * FROM @ LIMIT 1", "SELECT @ LIMIT 1"])
def test_a_result_that_is_cut_short_is_freed(db, query):
    before = db.status("memory_used")
    db.execute(
        query.replace("@", "gpugraph.array_renumber(ARRAY(SELECT generate_series(0, 999999)))")
    )
    wait_until(lambda: db.status("memory_used") <= before)


def test_explain_analyze_shows_where_the_time_went(db, device):
    details = db.scan_details(f"SELECT * FROM gpugraph.{SUBGRAPH}")
    assert (details["Function"], details["Device"]) == ("subgraph", device)
    assert details["Inputs"] == [
        {"Relation": "g", "Origin": "pages", "Resident": False, "Read Rows": 200, "Workers": 0}
        | {"Own Writes": False, "Reason": '"g" is not tracked'}
    ]
    assert (
        'Input: g: read 200 rows from pages with 0 workers, not resident: "g" is not tracked'
        in [
            line.strip()
            for (line,) in db.rows(f"EXPLAIN ANALYZE SELECT * FROM gpugraph.{SUBGRAPH}")
        ]
    )
    assert all(details[f"{phase} Time"] > 0 for phase in ("Read", "Build", "Compute", "Return"))


def test_a_finished_scan_gives_up_its_channel(db):
    db.execute("INSERT INTO g SELECT i, i FROM generate_series(1, 49800) i")
    scans = " UNION ALL ".join(["SELECT src FROM gpugraph.edges('g')"] * 70)
    assert db.value(f"SELECT count(*) FROM ({scans}) all_scans") == 70 * 50000


def test_a_burst_of_releases_leaves_another_cursor_alone(db):
    db.execute(";".join(f"CREATE VIEW many{i} AS SELECT {i} AS key" for i in range(400)))
    with db.transaction():
        db.execute(
            """DECLARE pins CURSOR FOR SELECT gpugraph.lookup(('many' || i)::regclass, '{}')
                 FROM generate_series(0, 399) i; MOVE 400 FROM pins;
               DECLARE c CURSOR FOR
                 SELECT key FROM gpugraph.array_renumber(ARRAY(SELECT generate_series(1, 999999)));
               FETCH c; CLOSE pins"""
        )
        assert db.rows("FETCH LAST FROM c") == [(999999,)]


def test_merged_scans_claim_no_order_on_a_column_that_they_leave_out(db):
    db.execute("CREATE TABLE h AS SELECT i src, i + 1 dst, i id FROM generate_series(1, 1000) i")
    db.execute("ANALYZE h")
    edges = "SELECT * FROM gpugraph.edges('h')"
    query = f"SELECT src_idx FROM ({edges} UNION ALL {edges}) u WHERE dst_idx = id ORDER BY 1"
    assert db.rows(query) == [(i // 2,) for i in range(2000)]


@pytest.mark.parametrize("size", [300, 150000])
@pytest.mark.parametrize(
    "rows",
    [
        "SELECT node, community n FROM gpugraph.communities('ring', random_seed => NULL)",
        "SELECT node, hop n FROM gpugraph.k_hop('ring', ARRAY[(random() * 299)::int], NULL)",
        "SELECT src node, dst n FROM gpugraph.edges('shuffled')",
    ],
)
def test_a_rescan_gives_the_same_answer(db, rows, size):
    """Only the larger results are worth freeing after their last row."""
    db.execute(
        f"""CREATE TABLE ring AS SELECT i src, (i + 1) % {size} dst
              FROM generate_series(0, {size} - 1) i;
            CREATE VIEW shuffled AS SELECT src, (random() * 1e6)::int dst FROM ring"""
    )
    answers = db.rows(
        f"SELECT (SELECT sum(node * n) FROM ({rows}) r WHERE node + i > 0) FROM generate_series(1, 4) i"
    )
    assert len(set(answers)) == 1


@pytest.mark.parametrize("size", [49800, 150000])
def test_a_result_that_is_kept_gives_up_its_channel(db, size):
    db.execute(f"INSERT INTO g SELECT 0, i FROM generate_series(1, {size}) i")
    scans = " UNION ALL ".join(["SELECT dst FROM gpugraph.sample('g', '{0}', '{-1}', 'out')"] * 70)
    assert db.value(f"SELECT count(*) FROM ({scans}) all_scans") == 70 * (size + 18)


@pytest.fixture
def scores(db):
    """A graph on which only the sums of weights fail, and a table to write a feature to."""
    db.execute(
        """CREATE TABLE h (src, dst, weight) AS VALUES (1, 2, 1.0), (1, 3, NULL), (2, 3, 1);
           CREATE TABLE scores AS SELECT generate_series(1, 3) node, 0::bigint score"""
    )
    return db


WITH_ROW_MARKS = [
    "UPDATE scores s SET score = score + out_degree FROM @ WHERE f.node = s.node",
    """MERGE INTO scores s USING @ ON f.node = s.node
       WHEN MATCHED THEN UPDATE SET score = score + out_degree""",
    "DELETE FROM scores s USING @ WHERE f.node = s.node AND score <= out_degree + 9",
    """UPDATE scores s SET score = locked.sum FROM (SELECT node, score + out_degree sum
         FROM scores LEFT JOIN @ USING (node) FOR UPDATE OF scores) locked WHERE locked.node = s.node""",
]


@pytest.mark.parametrize("is_contended", [False, True])
@pytest.mark.parametrize("statement", WITH_ROW_MARKS)
def test_a_writing_statement_computes_only_the_columns_that_it_uses(
    scores, connect, statement, is_contended
):
    """After waiting for a row, PostgreSQL joins its new version to the call's row again."""

    def outcome(rows):
        scores.execute("UPDATE scores SET score = 0")
        with ThreadPoolExecutor() as pool:
            with other.transaction():
                other.execute("UPDATE scores SET score = 10")
                if is_contended:
                    done = pool.submit(scores.execute, statement.replace("@", rows))
                    wait_until_blocked(watcher, scores, "Lock")
            if not is_contended:
                done = pool.submit(scores.execute, statement.replace("@", rows))
            done.result()
        return scores.rows("TABLE scores ORDER BY node")

    other, watcher = connect(), connect()
    plain = "(VALUES (1, 2), (2, 1), (3, 0)) f (node, out_degree)"
    assert outcome("gpugraph.node_features('h') f") == outcome(plain)


@pytest.mark.parametrize(
    "assignment, expected",
    [
        (
            "(SELECT to_json(n) ->> 'in_degree' FROM gpugraph.nodes('h') n WHERE node = s.node)::int",
            2,
        ),
        ("l[s.node] FROM gpugraph.lookup('h', '{3, 2, 3}') l", 2),
        ("indptr[s.node] FROM gpugraph.csr('h')", 3),
        ("n.in_degree FROM gpugraph_text.nodes('named') n WHERE n.node = s.node::text", 2),
    ],
)
def test_any_call_can_be_rechecked(scores, connect, assignment, expected):
    scores.execute(
        """UPDATE h SET weight = 1; DELETE FROM scores WHERE node < 3;
           CREATE VIEW named AS SELECT src::text, dst::text FROM h"""
    )
    other, watcher = connect(), connect()
    with ThreadPoolExecutor() as pool, other.transaction():
        other.execute("UPDATE scores SET score = 10")
        done = pool.submit(
            scores.rows, f"UPDATE scores s SET score = score + {assignment} RETURNING score"
        )
        wait_until_blocked(watcher, scores, "Lock")
    assert done.result() == [(10 + expected,)]


def test_a_recheck_makes_no_second_call(db, connect):
    db.execute("CREATE TABLE picked AS SELECT 0 node, 0::bigint id; CREATE SEQUENCE calls")
    other, watcher = connect(), connect()
    update = """UPDATE picked p SET id = s.id
                FROM gpugraph.sample('g', ARRAY[0 * nextval('calls')], '{1}', 'out') s
                WHERE s.src = p.node RETURNING p.id % 11"""
    with ThreadPoolExecutor() as pool, other.transaction():
        other.execute("UPDATE picked SET id = -1")
        done = pool.submit(db.rows, update)
        wait_until_blocked(watcher, db, "Lock")
    assert done.result() == [(0,)]
    assert db.value("SELECT last_value FROM calls") == 1


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE scores s SET score = 1 FROM @ WHERE f.node = s.node RETURNING f::text",
        "UPDATE scores s SET score = length(f::text) FROM @ WHERE f.node = s.node RETURNING score",
        "UPDATE scores s SET score = 1 FROM @ WHERE length(f::text) = s.node + 8 RETURNING s.node",
        "UPDATE scores s SET score = 1 FROM @ WHERE f::text = '(1,0,2,0)' RETURNING s.node",
        """MERGE INTO scores s USING @ ON f.node = s.node
           WHEN MATCHED THEN UPDATE SET score = length(f::text); TABLE scores""",
        "SELECT to_json(f)::text FROM scores JOIN @ USING (node) FOR UPDATE OF scores",
        "SELECT j::text FROM scores JOIN @ USING (node), to_json(f) j FOR UPDATE OF scores",
        """SELECT x FROM scores LEFT JOIN (SELECT node, coalesce(f::text, '') x FROM @) y USING (node)
           FOR UPDATE OF scores""",
    ],
)
def test_a_whole_row_that_the_statement_uses_has_every_column(scores, statement):
    def outcome(rows):
        with scores.transaction(force_rollback=True):
            cursor = scores.execute(statement.replace("@", f"{rows} f (node, a)"))
            cursor.nextset()
            return sorted(cursor.fetchall())

    scores.execute("CREATE TABLE stored AS SELECT * FROM gpugraph.nodes('h')")
    assert outcome("(SELECT * FROM stored)") == outcome("gpugraph.nodes('h')") != []
