"""Which conditions run on the device, for which shapes of view, and what happens to the others."""

import pytest

from harness.freshness import HIT, assert_merges, conditions, is_exact, origin

WHO = "current_setting('app.who')::int"
WHO_AS_SHOWN = "(current_setting('app.who'::text))::integer"
TABLES = """
    CREATE TABLE t AS SELECT i % 17 src, i % 13 dst, i id, i % 3 tenant, i * 1.5 amount, 'n' || i % 5 label
      FROM generate_series(1, 90) i;
    CREATE TABLE n AS SELECT i node, i % 4 team FROM generate_series(0, 14) i;
    SELECT gpugraph.track('t'), gpugraph.track('n')"""
ON_DEVICE = {
    "nested": f"""SELECT src, dst FROM (SELECT * FROM (SELECT * FROM t WHERE tenant = {WHO}) a
                  WHERE amount * 2 > {WHO} * 40 ORDER BY label || 'x') b WHERE src <> 3""",
    "barrier": "SELECT src, dst FROM barrier WHERE id % 7 <> 0",
    "join": f"SELECT src, dst FROM t JOIN n ON node = src AND team <> {WHO} WHERE tenant = {WHO}",
    "using": f"SELECT src, dst FROM t JOIN (SELECT node src, team FROM n) n USING (src) WHERE src > {WHO}",
    "self-join": "SELECT a.src, b.dst FROM barrier a, barrier b WHERE a.dst = b.src",
    "preserved": "SELECT src, team dst FROM barrier LEFT JOIN n ON node = src",
    "preserved right": "SELECT src, team dst FROM n RIGHT JOIN barrier ON node = src",
    "above outer join": f"""SELECT src, dst FROM t FULL JOIN n ON node = src
                            WHERE team IS DISTINCT FROM {WHO}""",
    "lateral": f"""SELECT src, node dst FROM t, LATERAL (SELECT node FROM n
                   WHERE node = t.dst AND team + t.tenant > {WHO}) n""",
    "above grouping": f"""SELECT src, dst FROM (SELECT src, tenant dst, sum(amount) total FROM t
                          GROUP BY 1, 2) t WHERE total > {WHO} * 100""",
    "set-returning": f"SELECT src, unnest(ARRAY[dst, id]) dst FROM t WHERE tenant = {WHO}",
    "union alike": "SELECT src, dst FROM barrier UNION ALL SELECT dst, src FROM barrier",
    "union unlike": f"""SELECT src, dst FROM t WHERE amount > {WHO} * 50 AND label <> 'n' || {WHO}
                        UNION ALL SELECT node, team FROM n UNION ALL SELECT dst, src FROM barrier
                        UNION ALL SELECT node, 0 FROM n WHERE {WHO} = 1 ORDER BY 1""",
    "above union": f"""SELECT * FROM (SELECT src, dst FROM barrier UNION ALL
                       SELECT node, team FROM n) u WHERE dst > {WHO}""",
    "values alone": f"SELECT src, dst FROM t WHERE {WHO} = 1",
    "optional": f"""SELECT src, dst FROM t WHERE current_setting('app.unset', true) IS NOT NULL
                    OR {WHO} = 2 OR tenant = {WHO}""",
}
NOT_ON_DEVICE = [
    (f"SELECT src, team dst FROM t LEFT JOIN n ON node = src AND team = {WHO}", "outer join"),
    ("SELECT node src, dst FROM n LEFT JOIN barrier ON node = src", "outer join"),
    ("SELECT node src, dst FROM barrier FULL JOIN n ON node = src", "outer join"),
    (f"SELECT src, dst FROM t FULL JOIN n ON node < src WHERE tenant = {WHO}", "be planned"),
    ("SELECT DISTINCT src, 1 dst FROM barrier", "distinct"),
    ("SELECT src, count(*) dst FROM barrier GROUP BY src", "grouped"),
    ("SELECT src, 1 dst FROM barrier UNION SELECT node, 1 FROM n", "combined"),
    ("SELECT src, dst FROM barrier UNION ALL (TABLE n UNION TABLE n ORDER BY 1)", "combined"),
    (
        "SELECT src, dst FROM barrier UNION ALL (WITH m AS (TABLE n) TABLE m UNION ALL TABLE m)",
        "combined",
    ),
    (f"SELECT src, dst FROM t WHERE id % ({WHO} + 2) = 0", "more than compare"),
    (f"SELECT src, dst FROM t WHERE label LIKE '%' || {WHO}", "operator ~~(text,text)"),
    (f"SELECT src, dst + {WHO} dst FROM t", "elsewhere"),
    (f"SELECT src, dst + {WHO} dst FROM barrier", "another use"),
    (
        f"SELECT src, dst FROM t WHERE EXISTS (SELECT FROM n WHERE node = src AND team = {WHO})",
        "subquery",
    ),
]


def make_view(db, query):
    db.execute(
        f"""{TABLES}; CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM t WHERE tenant = {WHO};
            CREATE VIEW g AS {query}; SET app.who = 0"""
    )


def assert_exact_for_each_value(db, relation="g"):
    for who in 0, 1, 2, 9:
        db.execute(f"SET app.who = {who}")
        assert is_exact(db, relation), who


@pytest.mark.parametrize("shape", ON_DEVICE)
def test_one_read_serves_every_value(db, shape):
    make_view(db, ON_DEVICE[shape])
    builds = db.status("builds")
    assert_exact_for_each_value(db)
    assert db.status("builds") == builds + 1
    assert set(conditions(db).values()) == {None}
    db.execute("UPDATE t SET tenant = 2 - tenant WHERE id < 20; DELETE FROM n WHERE node = 4")
    assert_exact_for_each_value(db)


@pytest.mark.parametrize("query, reason", NOT_ON_DEVICE)
def test_other_conditions_have_a_copy_for_each_value(db, query, reason):
    make_view(db, query)
    assert_exact_for_each_value(db)
    reasons = conditions(db).values()
    assert all(reasons) and any(reason in each for each in reasons), reasons
    assert origin(db) == HIT


@pytest.mark.needs_icu
@pytest.mark.parametrize(
    "comparison, reason", [('"und-x-icu" >', "other than"), ("loose =", "nondeterministic")]
)
def test_so_have_collations_that_do_not_compare_bytes(db, comparison, reason):
    db.execute(
        "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    )
    query = f"SELECT src, dst FROM t WHERE label COLLATE {comparison} 'N' || {WHO}"
    test_other_conditions_have_a_copy_for_each_value(db, query, reason)


def test_only_the_values_that_remain_tell_copies_apart(db):
    make_view(db, "SELECT * FROM barrier WHERE label LIKE current_setting('app.pattern')")
    for pattern in "n1", "n_":
        db.execute(f"SET app.pattern = '{pattern}'")
        assert is_exact(db) and is_exact(db)
        builds = db.status("builds")
        assert_exact_for_each_value(db)
        assert db.status("builds") == builds


def test_conditions_beyond_the_room_for_attributes_stay(db):
    many = " AND ".join(f"amount + {i} > {WHO} * {i}" for i in range(1, 10))
    make_view(db, f"SELECT src, dst FROM t WHERE {many}")
    assert_exact_for_each_value(db)
    reasons = list(conditions(db).values())
    assert reasons[0] is None and "no room" in reasons[-1]


@pytest.mark.parametrize(
    "condition, usual, unusual, reason",
    [
        ("amount >= {}::numeric", "3", "3." + "0" * 40 + "1", "more digits"),
        ('label COLLATE "C" > {}', "n2", "n2" + "x" * 20, "more digits or bytes"),
        (
            "timestamp '2020-01-01' + id * interval '1 day' < {}::date",
            "2020-02-01",
            "300000-01-01",
            "beyond",
        ),
    ],
)
def test_a_value_that_has_no_exact_code_is_read_alone(db, condition, usual, unusual, reason):
    value = "current_setting('app.value')"
    make_view(db, f"SELECT src, dst FROM t WHERE {condition.format(value)}")
    db.execute(f"SET app.value = '{unusual}'")
    assert is_exact(db) and reason in conditions(db).popitem()[1]
    db.execute(f"SET app.value = '{usual}'")
    assert is_exact(db) and conditions(db).popitem()[1] is None


def test_a_label_that_is_added_to_an_enum(db):
    db.execute(
        """CREATE TYPE level AS ENUM ('low', 'high'); CREATE TABLE t (src int, dst int, level level);
           CREATE VIEW g AS SELECT * FROM t WHERE level < current_setting('app.level')::level;
           INSERT INTO t VALUES (1, 2, 'low'), (2, 3, 'high'); SELECT gpugraph.track('t');
           SET app.level = high"""
    )
    assert is_exact(db)
    db.execute("ALTER TYPE level ADD VALUE 'middle' BEFORE 'high'")
    db.execute("INSERT INTO t VALUES (3, 4, 'middle')")
    assert_merges(db, 1)
    assert db.rows("SELECT src FROM gpugraph.edges('g')") == [(1,), (3,)]


def test_enums_are_ordered_after_their_labels_were_renumbered(db):
    db.execute("CREATE TYPE level AS ENUM ('low', 'high')")
    for i in range(30):
        db.execute(f"ALTER TYPE level ADD VALUE 'n{i}' BEFORE 'high'")
    db.execute(
        """CREATE TABLE t AS SELECT i src, 0 dst, level
             FROM unnest(enum_range(NULL::level)) WITH ORDINALITY labels (level, i);
           CREATE VIEW g AS SELECT * FROM t WHERE level <= ALL (current_setting('app.l')::level[]);
           SELECT gpugraph.track('t'); SET app.l = '{high,n27}'"""
    )
    assert db.value("SELECT count(*) FROM gpugraph.edges('g')") == 29
    assert set(conditions(db).values()) == {None}


def test_roads_both_ways(db):
    make_view(
        db,
        "SELECT id, src source, dst target, amount - 9 AS cost, 70 - amount reverse_cost FROM barrier",
    )
    plain = """SELECT source, target, id FROM g WHERE cost >= 0
               UNION ALL SELECT target, source, id FROM g WHERE reverse_cost >= 0 ORDER BY 1, 2, 3"""
    builds = db.status("builds")
    for who in 0, 1, 2:
        db.execute(f"SET app.who = {who}; DELETE FROM t WHERE id = {who + 10}")
        assert db.rows("SELECT src, dst, id FROM gpugraph.edges('g') ORDER BY 1, 2, 3") == db.rows(
            plain
        )
    assert db.status("builds") == builds + 1
    assert conditions(db) == {f"(tenant = {WHO_AS_SHOWN})": None}


def test_own_writes_and_an_older_snapshot(db, connect):
    make_view(db, "TABLE barrier")
    assert is_exact(db)
    builds = db.status("builds")
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        db.execute("UPDATE t SET tenant = 1 WHERE id < 10")
        other = connect()
        other.execute("DELETE FROM t WHERE id > 80")
        assert_exact_for_each_value(other)
        assert_exact_for_each_value(db)
        assert origin(db).has_own_writes
    assert_exact_for_each_value(db)
    assert db.status("builds") == builds


def test_explain_says_where_each_condition_ran(db):
    make_view(db, "SELECT * FROM barrier WHERE label LIKE current_user::text")
    lines = [
        line.strip() for (line,) in db.rows("EXPLAIN ANALYZE SELECT * FROM gpugraph.edges('g')")
    ]
    assert f"On Device: (tenant = {WHO_AS_SHOWN})" in lines
    assert any(line.startswith("Not On Device: (label ~~") for line in lines)
    db.execute("SELECT gpugraph.untrack('t')")
    assert conditions(db)[f"(tenant = {WHO_AS_SHOWN})"] == '"t" is not tracked'


def test_a_window_that_follows_the_clock_is_prewarmed(db):
    db.execute(TABLES)
    db.execute(
        """CREATE TABLE p AS SELECT src, dst, now() - id * interval '1 day' AS at FROM t;
           CREATE VIEW v AS SELECT * FROM p WHERE at > now() - interval '9.5 days';
           SELECT gpugraph.track('p')"""
    )
    assert db.value("SELECT gpugraph.prewarm('v')") > 0
    assert origin(db, "v") == HIT and is_exact(db, "v")


LARGE = f"""
    CREATE TABLE t AS SELECT i src, i + 1 dst, i / 100 tenant FROM generate_series(1, 100000) i;
    CREATE INDEX ON t (tenant); ANALYZE t; SELECT gpugraph.track('t');
    CREATE VIEW g AS SELECT src, dst FROM t WHERE tenant = {WHO}; SET app.who = 1"""


def rows_read(db, relation="g"):
    (fields,) = db.scan_details("SELECT * FROM gpugraph.edges(%s)", relation)["Inputs"]
    return fields.get("Read Rows", 0)


def test_an_index_serves_the_first_call_and_the_copy_serves_the_rest(db, connect):
    db.execute(LARGE)
    assert rows_read(db) == 100
    other = connect()
    other.execute("SET app.who = 2")
    assert rows_read(other) == 100000
    db.execute("SET app.who = 3")
    assert origin(db) == HIT and is_exact(db)


@pytest.mark.parametrize(
    "view, is_shared",
    [
        (f"SELECT src, generate_series(1, dst % 2) dst FROM t WHERE tenant = {WHO}", True),
        ("SELECT a.src, b.dst FROM g a JOIN g b ON a.src % 100 = b.src % 100", False),
    ],
)
def test_rows_that_multiply_are_shared_unless_the_values_multiply_them(db, view, is_shared):
    db.execute(f"{LARGE}; CREATE VIEW v AS {view}")
    assert is_exact(db, "v") and is_exact(db, "v")
    (reason,) = conditions(db, "v").values()
    assert reason is None if is_shared else "too many rows" in reason


def test_a_copy_that_takes_no_merges_is_not_built_for_a_few_calls(db):
    db.execute(
        f"""{LARGE}; CREATE VIEW v AS SELECT src, dst FROM (SELECT DISTINCT * FROM t) t
            WHERE tenant = {WHO}"""
    )
    for who in range(1, 6):
        db.execute(f"SET app.who = {who}")
        assert rows_read(db, "v") == 100


def test_a_whole_read_that_failed_once_is_tried_again(db):
    make_view(db, "SELECT src, 12 / dst dst FROM barrier")
    db.execute("UPDATE t SET dst = 1 WHERE dst = 0 AND tenant <> 2; SET app.who = 0")
    assert "could not be read" in conditions(db).popitem()[1]
    db.execute("DELETE FROM t WHERE dst = 0")
    assert conditions(db).popitem()[1] is None and is_exact(db)


def test_a_failed_whole_read_is_not_tried_by_every_call(db, connect):
    make_view(db, "SELECT src, 12 / dst dst FROM barrier")
    db.execute("UPDATE t SET dst = 1 WHERE dst = 0 AND tenant <> 2")
    builds = db.status("builds")
    for who, session in zip([0, 1, 3, 4], [db, connect()] * 2):
        session.execute(f"SET app.who = {who}")
        assert "could not be read" in conditions(session).popitem()[1]
    assert db.status("builds") == builds + 2 + 4  # two failures, and each call's own rows
    assert is_exact(db)
    db.execute("DELETE FROM t WHERE dst = 0")
    db.execute("SELECT gpugraph.prewarm('g')")
    assert origin(db) == HIT and conditions(db).popitem()[1] is None
