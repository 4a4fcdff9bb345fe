"""Patterns with known answers, each type of property, and graphs too large to list the paths of."""

import datetime
import itertools
import random
import uuid

import networkx as nx
import pytest

from harness.checks import raises
from harness.patterns import column, edges, match, matches


def test_an_undirected_edge_takes_a_loop_once(db):
    edges(db, [(1, 1), (0, 1), (0, 1)])
    rows = matches(db, "MATCH (a)-[:e]-(b) RETURN a, b", "int, int")
    assert rows == [(0, 1), (0, 1), (1, 0), (1, 0), (1, 1)]


@pytest.mark.parametrize(
    ("mode", "count"), [("WALK", 4), ("TRAIL", 2), ("ACYCLIC", 0), ("SIMPLE", 4)]
)
def test_modes_on_parallel_edges(db, mode, count):
    edges(db, [(1, 2), (1, 2)])
    assert column(db, f"MATCH {mode} (a WHERE a = 1)-[:e]-{{2}}(b) RETURN b") == [1] * count


def test_no_repetition_makes_one_node(db):
    edges(db, [(10, 30), (10, 10), (30, 10), (7, None)])
    assert column(db, "MATCH (a WHERE a = 10)-[:e]->{0,0}(b) RETURN b") == [10]
    assert column(db, "MATCH (a WHERE a = 10)-[:e]->{0,1}(b) RETURN b") == [10, 10, 30]
    assert column(db, "MATCH (a WHERE a IN (7, 8))-[:e]->{0,1}(b) RETURN b") == [7]


def test_the_shortest_path_that_is_long_enough(db):
    edges(db, [(0, 1), (0, 2), (2, 3), (3, 1)])
    pattern = "MATCH p = ANY SHORTEST (a WHERE a = 0)-[:e]->{2,3}(b WHERE b = 1) RETURN nodes(p)"
    assert column(db, pattern, "int[]") == [[0, 2, 3, 1]]


def test_a_selector_chooses_among_the_paths_that_pass(db):
    edges(db, [(1, 2), (2, 3), (1, 4), (4, 5), (5, 3)])
    path = "p = ANY SHORTEST (a WHERE a = 1) (()-[:e]->(x {})){{1,}} (b WHERE b = 3)"
    assert column(db, f"MATCH {path.format('WHERE x <> 2')} RETURN nodes(p)", "int[]") == [
        [1, 4, 5, 3]
    ]
    assert column(db, f"MATCH {path.format('')} WHERE 2 <> ALL (x) RETURN a") == []


@pytest.mark.parametrize(("operator", "reached"), [(">", [2, 3, 4]), (">=", [2, 3, 4, 5])])
def test_rising_times(db, operator, reached):
    edges(db, [(1, 2, 1), (2, 3, 2), (2, 4, 2), (3, 5, 2), (2, 6, 0)], ", at int")
    pattern = f"MATCH ANY (a WHERE a = 1)-[t:e WHERE t.at {operator} PREV(t.at)]->+(b) RETURN b"
    assert column(db, pattern) == reached


def test_the_cheapest_two_with_edges_that_cost_nothing(db):
    edges(db, [(1, 2, 1), (2, 6, 2), (1, 3, 2), (3, 4, 1), (4, 5, 0), (5, 6, 0)], ", w int")
    pattern = """MATCH p = CHEAPEST $1 ACYCLIC (a WHERE a = 1)-[t:e COST t.w]->+(b WHERE b = 6)
                 RETURN cost(p), nodes(p)"""
    assert matches(db, pattern, "float8, int[]", "2") == [(3, [1, 2, 6]), (3, [1, 3, 4, 5, 6])]
    assert matches(db, pattern, "float8, int[]", "0") == []
    for k, sqlstate in ("-1", "22023"), ("NULL", "22004"):
        with raises(sqlstate, "number of paths"):
            matches(db, pattern, "float8, int[]", k)


@pytest.mark.parametrize(
    ("cost", "sqlstate", "words"),
    [(None, "22004", "is NULL"), (-2, "22023", "not -2"), ("NaN", "22023", "not NaN")],
)
def test_a_bad_cost_is_an_error_unless_its_edge_fails(db, cost, sqlstate, words):
    edges(db, [(1, 2, 1), (1, 3, "Infinity"), (8, 9, cost)], ", w float8")
    pattern = "MATCH ANY CHEAPEST (a WHERE a = 1)-[t:e {} COST t.w]->+(b) RETURN b"
    with raises(sqlstate, "from 8 to 9", words):
        column(db, pattern.format(""))
    assert column(db, pattern.format("WHERE t.src < 8")) == [2]


def test_an_edge_may_join_two_types_of_key(db):
    people = [uuid.UUID(int=n << 64) for n in (2**63 + 5, 2, 3)]
    db.table(
        "bought",
        "src uuid, dst int",
        [(people[0], 5), (people[1], 5), (people[1], 6), (people[2], None)],
    )
    db.table("tagged", "src int, dst text", [(5, "red"), (6, "red"), (7, "blue")])
    also = (
        "MATCH (x WHERE x = 6)<-[:bought]-(who)-[:bought]->(y)-[:tagged]->(tag) RETURN who, y, tag"
    )
    assert matches(db, also, "uuid, int, text") == [(people[1], 5, "red"), (people[1], 6, "red")]
    alike = "MATCH (a) (()-[:bought]->()<-[:bought]-()){0} (b) RETURN b"
    assert column(db, alike, "uuid") == sorted(people)
    for pattern in (
        "(a)-[:bought]->(b)-[:bought]->(c)",
        "(a)-[:bought]-(b)",
        "(a)-[:tagged]->{2}(b)",
    ):
        with raises("42804", "would join keys of types"):
            column(db, f"MATCH {pattern} RETURN 1")


VALUES = {
    "smallint": ["-32768", "7"],
    "real": ["-0", "0.1", "NaN", "-Infinity"],
    "numeric": ["1.500", "-0.00", "NaN", "1e-40", "9" * 60],
    "numeric(6,2)": ["1.5"],
    "text": ["", "é" * 4000, " padded "],
    "varchar(9)": ["a"],
    "char(4)": ["ab"],
    "boolean": ["true", "false"],
    "date": ["infinity", "0044-03-15 BC"],
    "time": ["23:59:59.999999"],
    "timestamp": ["-infinity", "2024-02-29 01:02:03.000004"],
    "uuid": [str(uuid.UUID(int=n)) for n in (1, 2**128 - 2)],
    "interval": ["1 mon -2 days 03:00"],
    "jsonb": ['{"a": [1, null]}'],
    "bytea": ["\\x0001ff"],
    "positive": ["3"],
    "bpchar": ["trailing  "],
    "name": ["n"],
    "inet": ["10.0.0.1", "10.0.0.1/8"],
    "money": ["-1.25"],
    "timetz": ["01:02:03+04:30"],
    "regclass": ["pg_class"],
    "point": ["(0.1,-0)"],
    "daterange": ["empty", "[2024-01-01,)"],
    "nummultirange": ["{[1.50,2),(3,4]}"],
    "pair": ["(,)", '(1,"a b")'],
}


@pytest.mark.parametrize("kind", VALUES)
def test_a_property_comes_back_exactly(db, kind):
    db.execute(
        "CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE TYPE pair AS (n int, s text)"
    )
    edges(db, [(i, i + 1, value) for i, value in enumerate([None, *VALUES[kind]])], f", x {kind}")
    one = match("MATCH (a)-[t:e]->() RETURN a, t.x", f"int, {kind}")
    assert db.rows(f"SELECT c0, c1::text FROM ({one}) m ORDER BY 1") == db.rows(
        "SELECT src, x::text FROM e ORDER BY 1"
    )
    assert column(db, "MATCH ()-[t:e]->() RETURN count(t.x)") == [len(VALUES[kind])]
    whole = f"MATCH ()-[t:e]->{{{len(VALUES[kind]) + 1}}}() RETURN t.x"
    assert column(db, whole, "text") == [db.value("SELECT array_agg(x ORDER BY src)::text FROM e")]


def test_tables_as_users_have_them(db):
    db.execute(
        """CREATE TABLE "Pay ments" (note json, gone int, "Target" numeric, "SOURCE" smallint, "Am""ount" int);
           ALTER TABLE "Pay ments" DROP gone; INSERT INTO "Pay ments" VALUES ('{}', 2, 1, 7);
           CREATE TABLE other AS SELECT 1 src, 3 dst, 2.5 "Am""ount", 'x' extra"""
    )
    pattern = """match ("A b")-[t:"Pay ments"|other|other /* a comment */ where t."Am""ount" > 0]->(b) -- another
                 return "A b", b, t."Am""ount", t.extra;"""
    assert matches(db, pattern, "int, int, float8, text") == [(1, 2, 7, None), (1, 3, 2.5, "x")]


def test_a_node_label_must_have_each_key_once(db):
    edges(db, [(1, 2)])
    db.table("v", "node int", [(1,), (2,), (2,), (None,), (None,)])
    with raises("23505", "key 2"):
        column(db, "MATCH (a:v)-[:e]->(b) RETURN b")


def test_parameters(db):
    edges(db, [(1, 2, "2024-01-02", "ab"), (2, 3, "2024-01-05", "cd")], ", day date, s text")
    pattern = "MATCH (a)-[t:e WHERE {}]->() RETURN a"
    assert column(db, pattern.format("t.day > $1"), "int", "'2024-01-03'") == [2]
    assert column(db, pattern.format("t.day > $1"), "int", "'2024-01-01'") == [1, 2]
    assert column(db, pattern.format("$1 IS NULL OR t.s = $1"), "int", "NULL::text") == [1, 2]
    assert column(db, pattern.format("t.src IN ($2, $1 + 5)"), "int", "VARIADIC ARRAY[1, 2]") == [2]
    for like, found in ("a%", [1]), ("%d", [2]), ("it''s", []):
        assert column(db, pattern.format("t.s LIKE $1"), "int", f"'{like}'::text") == found
    bound = match(pattern.format("t.day < $1"), "int", "%s::date")
    assert db.rows(bound, datetime.date(2024, 1, 3)) == [(1,)]
    assert db.rows("SELECT * FROM gpugraph.match(NULL) AS m(a int)") == []
    with raises("42P02", "$2"):
        column(db, pattern.format("t.s = $2"), "int", "'a'")


def test_values_with_more_digits_than_a_code_has(db):
    long = [f"0.{'3' * 45}{digit}" for digit in (1, 2, 3)]
    edges(db, [(i, i + 1, value) for i, value in enumerate(long)], ", x numeric")
    assert column(db, "MATCH (a)-[t:e WHERE t.x > $1]->() RETURN a", "int", long[1]) == [2]
    with raises("22003", "29 digits"):
        column(db, "MATCH (a)-[t:e]->()-[u:e WHERE u.x > t.x]->() RETURN a")


def test_a_cast_under_a_cast_is_kept(db):
    edges(db, [(1, 2, "a", "a ", 0.1, [0.1])], ", c char(3), v varchar, x real, xs real[]")
    db.table("f", "src int, dst int, x float8, xs float8[]")
    db.table("v", "id int", [(0,), (1,)])
    for pattern in (
        "(a)-[t:e]->(), ()-[u:e]->() WHERE t.c = u.v",
        "(a)-[t:e WHERE t.v = 'a'::char(3)]->()",
        "(a)-[t:e|f WHERE t.x::numeric > 0.1]->()",
        "(a)-[t:e|f WHERE t.xs::text <> '{0.1}']->()",
        "(a:v WHERE a.id::boolean)",
    ):
        assert column(db, f"MATCH {pattern} RETURN a") == [1], pattern


@pytest.mark.parametrize(
    ("kind", "value"), [("varchar(9)", "'7'"), ("code", "'7'"), ("int", "7.0")]
)
def test_a_simple_case_may_cast_its_operand(db, kind, value):
    db.execute("CREATE DOMAIN code AS text")
    edges(db, [(1, 2, 7), (2, 3, 8)], f", kind {kind}")
    price = f"CASE t.kind WHEN {value} THEN 1 ELSE 5 END"
    assert column(db, f"MATCH (a)-[t:e WHERE {price} > 1]->() RETURN a") == [2]
    cheapest = f"MATCH p = ANY CHEAPEST (a WHERE a = 1)-[t:e COST {price}]->+(b) RETURN cost(p)"
    assert column(db, cheapest, "float8") == [1, 6]


def test_a_name_means_what_it_would_in_sql_under_each_search_path(db):
    own = db.value("SELECT current_schema")
    edges(db, [(1, 2, "x"), (2, 3, "y")], ", s text")
    db.execute(f"""CREATE SCHEMA {own}_more; SELECT gpugraph.track('e');
                   CREATE FUNCTION {own}_more.concat(text, int) RETURNS text IMMUTABLE RETURN 'x1'""")
    pattern = "MATCH (a)-[t:e WHERE {}(t.s, 1) = 'x1']->() RETURN a"
    for path, unqualified in (f"{own}, {own}_more", [1, 2]), (own, [1]):
        db.execute(f"SET search_path = {path}")
        assert column(db, pattern.format("pg_catalog.concat")) == [1]
        assert column(db, pattern.format("concat")) == unqualified

    builds = db.status("builds")
    for path in own, f"{own}, {own}_more":
        db.execute(f"SET search_path = {path}")
        assert column(db, "MATCH (a)-[t:e WHERE length(t.s) > 0]->() RETURN a") == [1, 2]
        assert db.status("builds") == builds + 1


def test_an_expression_that_may_fail_is_one_property_for_all_its_comparisons(db):
    edges(db, [(1, 2, "none"), (2, 3, "19"), (3, 4, "20")], ", s text")
    listed = " OR ".join(f"t.s::int = {i}" for i in range(20))
    assert column(db, f"MATCH (a)-[t:e WHERE t.s <> 'none' AND ({listed})]->() RETURN a") == [2]


@pytest.mark.parametrize("selector", ["ANY CHEAPEST", "ANY", "TRAIL"])
def test_a_cost_is_computed_only_for_edges_that_pass(db, selector):
    edges(db, [(1, 2, 5), (1, 3, 0), (2, 3, 2)], ", speed int")
    pattern = f"""MATCH p = {selector} (a WHERE a = 1)-[t:e WHERE t.speed > 0 COST 10 / t.speed]->+(b)
                  RETURN b, cost(p)"""
    assert matches(db, pattern, "int, int") == [(2, 2), (3, 7)]


@pytest.mark.parametrize(("cost", "sqlstate"), [("t.w - 1", "22023"), ("1 / t.w", "22012")])
def test_a_condition_after_the_selector_excuses_no_cost(db, cost, sqlstate):
    edges(db, [(1, 2, 0), (1, 2, 1)], ", w int")
    with raises(sqlstate):
        column(
            db,
            f"MATCH ANY CHEAPEST (a)-[t:e COST {cost}]->(b), (a)-[:e]->() WHERE t.w > 0 RETURN b",
        )


def test_a_condition_on_the_start_of_an_edge_that_goes_back(db):
    db.table(
        "e", "source int, target int, cost int, reverse_cost int", [(1, 2, 1, 1), (1, 3, 1, -1)]
    )
    assert matches(db, "MATCH (a WHERE a > 1)-[:e]->(b) RETURN a, b", "int, int") == [(2, 1)]
    assert matches(db, "MATCH (a)-[:e]->(b WHERE b < 2) RETURN a, b", "int, int") == [(2, 1)]


@pytest.mark.needs_icu
def test_a_key_has_the_collation_of_its_column(db):
    key = 'text COLLATE "en-x-icu"'
    db.table("e", f"src {key}, dst {key}", [("a", "B"), ("C", "b")])
    db.table("v", f"id {key}", [("a",), ("B",), ("C",), ("b",)])
    for pattern in (
        "(a)-[:e]->(b) WHERE a < b RETURN a",
        "(a WHERE a < 'b')-[:e]->() RETURN a",
        "(a:v)-[:e]->(b:v) WHERE a.id < b.id RETURN a",
        "(a:v WHERE a.id < 'b') RETURN a",
        "(a:v) RETURN min(a.id)",
        "p = (a)-[:e]->{1}() WHERE (nodes(p))[1] < 'b' RETURN a",
    ):
        assert column(db, f"MATCH {pattern}", "text") == ["a"], pattern
    assert column(db, 'MATCH (a)-[:e]->(b) WHERE a < b COLLATE "C" RETURN a', "text") == ["C"]


@pytest.mark.needs_icu
def test_columns_that_meet_have_one_collation(db):
    english = 'text COLLATE "en-x-icu"'
    db.table("e", f"src {english}, dst {english}", [("a", "B")])
    db.table("f", "src text, dst text", [("B", "C"), ("É", "a")])
    db.table("g", f"src text, dst {english}", [("C", "a")])
    for condition in "{} < 'b'", "lower({}) = 'é'", "lower({}) > 'f' COLLATE \"C\"":
        union = "SELECT src FROM (TABLE e UNION ALL TABLE f) u"
        expected = db.rows(f"{union} WHERE {condition.format('src')}")
        for name in "t.src", "a":
            pattern = f"MATCH (a)-[t:f|e]->() WHERE {condition.format(name)} RETURN a"
            assert matches(db, pattern, "text") == expected, pattern
    assert column(db, "MATCH (a WHERE a < 'b')-[:g]-() RETURN a", "text") == ["a"]
    for path in "()-[:e]->(b)-[:f]->()", "()<-[:f]-(b)<-[:e]-()":
        assert column(db, f"MATCH {path} WHERE b > 'b' RETURN b", "text") == ["B"]


def test_an_aggregate_is_the_one_that_sql_would_choose(db):
    db.execute(
        "CREATE EXTENSION citext; CREATE AGGREGATE sum(text) (sfunc = textcat, stype = text)"
    )
    edges(db, [(1, 2, "a"), (2, 3, "B")], ", s citext")
    assert matches(db, "MATCH ()-[t:e]->() RETURN min(t.s), max(t.s)", "text, text") == [("a", "B")]
    assert column(db, "MATCH ()-[t:e]->{2}() RETURN max(t.s)", "text") == ["B"]
    with raises("0A000", "sum(text)"):
        column(db, "MATCH ()-[t:e]->() RETURN sum(t.s::text)", "text")


def test_an_extensions_operators_serve_the_forms_that_name_none(db):
    db.execute("CREATE EXTENSION citext")
    edges(db, [(1, 2, "A"), (2, 3, "b")], ", s citext")
    for condition in (
        "(t.s, t.src) < ('a', 2)",
        "t.s IS NOT DISTINCT FROM 'a'",
        "nullif(t.s, 'a') IS NULL",
        "CASE t.s WHEN 'a' THEN true END",
    ):
        assert column(db, f"MATCH (a)-[t:e WHERE {condition}]->() RETURN a") == [1], condition


def test_a_property_comes_back_exactly_however_the_session_prints_it(db):
    db.execute(
        """CREATE TABLE e AS SELECT 1 src, 2 dst, ARRAY[pi(), NULL] fs, point(pi(), 1) p,
             tstzrange('2024-01-01', '2024-02-01') span, NULL::int[] absent;
           SET TimeZone = 'Asia/Kolkata'"""
    )
    query = match(
        "MATCH ()-[t:e]->() RETURN t.fs, t.p, t.span, t.absent", "float8[], point, tstzrange, int[]"
    )
    for setting in (
        "",
        "SET extra_float_digits = -3",
        "RESET extra_float_digits; SET DateStyle = SQL",
    ):
        db.execute(setting)
        assert db.row(
            f"SELECT c0 = fs, c1[0] = p[0], c2 = span, c3 IS NULL FROM ({query}) m, e"
        ) == (True, True, True, True)


def test_a_kept_pattern_follows_the_session(db):
    edges(db, [(1, 2, "2024-01-01 12:00+00")], ", at timestamptz")
    pattern = "MATCH (a)-[t:e WHERE t.at < '2024-01-01 13:00']->() RETURN a"
    for zone, found in ("UTC", [1]), ("Asia/Tokyo", []), ("UTC", [1]):
        db.execute(f"SET TimeZone = '{zone}'")
        assert column(db, pattern) == found
    db.execute("CREATE TEMP TABLE e AS SELECT 'k' src, 'l' dst, date '2020-01-01' at")
    assert column(db, pattern, "text") == ["k"]
    clock = "MATCH ()-[:e]->() RETURN timestamptz 'now' = now()"
    assert [column(db, clock, "bool") for _ in range(3)] == [[True]] * 3


@pytest.fixture
def ladder(db):
    """There are 2^200 paths from 0 to 200."""
    edges(db, [(i, i + 1, w) for i in range(200) for w in (1, 2)], ", w int")
    db.execute("SET statement_timeout = '60s'")


def test_searches_do_not_list_the_paths(db, ladder):
    start = "(a WHERE a = 0)"
    assert column(db, f"MATCH {start}-[:e]-{{1,500}}(b) RETURN DISTINCT b") == list(range(201))
    assert column(db, f"MATCH TRAIL {start}-[:e]-+(b) RETURN DISTINCT b") == list(range(201))
    rising = f"MATCH ANY {start}-[t:e WHERE t.w >= PREV(t.w)]->+(b) RETURN b"
    assert column(db, rising) == list(range(1, 201))
    best = f"MATCH p = CHEAPEST 3 ACYCLIC {start}-[t:e COST t.w]-+(b WHERE b = 200) RETURN cost(p)"
    assert column(db, best) == [200, 201, 201]


@pytest.mark.parametrize("path", ["", "TRAIL", "ALL SHORTEST"])
def test_a_limit_stops_the_work(db, ladder, path):
    query = match(f"MATCH {path} (a WHERE a = 0)-[t:e]->{{200}}(b) RETURN t.w", "int[]")
    assert len({tuple(path) for (path,) in db.rows(f"{query} LIMIT 5")}) == 5


def test_an_answer_too_large_to_hold_is_refused(db, ladder):
    with raises("54000", "too many matches", "LIMIT"):
        column(db, "MATCH ALL SHORTEST (a WHERE a = 0)-[:e]->+(b WHERE b = 200) RETURN b")


def test_many_rows_and_many_starts(db):
    """More than a tile of candidates, a chunk of rows, and a batch of starts."""
    db.execute(
        """CREATE TABLE e AS SELECT i % 500 src, i * 7919 % 499 dst, i % 97 AS at, md5(i::text) s
           FROM generate_series(1, 9000) i"""
    )
    summary = "SELECT count(*), sum(hashtext(m::text)) FROM ({}) m"
    joins = "FROM e t JOIN e u ON u.src = t.dst AND u.at > t.at"
    rising = "(a)-[t:e WHERE t.at > PREV(t.at)]->"
    for pattern, columns, sql in [
        (
            f"{rising}{{2}}(b) RETURN a, t.s",
            "int, text[]",
            f"SELECT t.src, ARRAY[t.s, u.s] {joins}",
        ),
        (
            f"{rising}{{2}}(b) RETURN DISTINCT a, b",
            "int, int",
            f"SELECT DISTINCT t.src, u.dst {joins}",
        ),
        (
            f"{rising}{{2}}(b) RETURN DISTINCT t.at",
            "int[]",
            f"SELECT DISTINCT ARRAY[t.at, u.at] {joins}",
        ),
        (
            "(a)-[:e]->()-[:e]->()-[t:e WHERE t.at = 3]->(b) WHERE a + b = 70 RETURN a",
            "int",
            """SELECT t.src FROM e t JOIN e u ON u.src = t.dst JOIN e v ON v.src = u.dst
               WHERE v.at = 3 AND t.src + v.dst = 70""",
        ),
    ]:
        db.execute("SET work_mem = '256kB'")
        assert db.row(summary.format(match(f"MATCH {pattern}", columns))) == db.row(
            summary.format(sql)
        )


@pytest.mark.parametrize("seed", range(3))
def test_the_cheapest_acyclic_paths_are_those_of_networkx(db, seed):
    rng = random.Random(seed)
    town = nx.convert_node_labels_to_integers(nx.grid_2d_graph(12, 12)).to_directed()
    for a, b in town.edges:
        town.edges[a, b]["w"] = rng.choice([0, 1, 1, 2, 9])
    edges(db, town.edges(data="w"), ", w int")
    pattern = """MATCH p = CHEAPEST 25 ACYCLIC (a WHERE a = 5)-[t:e COST t.w]->+(b WHERE b IN (6, 130))
                 RETURN b, cost(p), nodes(p)"""
    rows = matches(db, pattern, "int, int, int[]")
    assert len({tuple(nodes) for _, _, nodes in rows}) == 50
    assert all(
        nx.is_simple_path(town, nodes) and nx.path_weight(town, nodes, "w") == cost
        for _, cost, nodes in rows
    )
    for end in 6, 130:
        best = itertools.islice(nx.shortest_simple_paths(town, 5, end, "w"), 25)
        assert [cost for b, cost, _ in rows if b == end] == [
            nx.path_weight(town, path, "w") for path in best
        ]


def test_ties_do_not_depend_on_the_order_of_the_rows(db):
    rows = [(a, b, i) for i, (a, b) in enumerate(2 * list(itertools.product(range(6), repeat=2)))]
    answers = []
    for seed in range(3):
        edges(db, random.Random(seed).sample(rows, len(rows)), ", id int")
        answers.append(
            [
                matches(db, f"MATCH {selector} (a)-[t:e COST 1]->{{2,}}(b) RETURN t.id", "int[]")
                for selector in ("ANY", "SHORTEST 3 TRAIL", "ANY CHEAPEST ACYCLIC")
            ]
        )
    assert answers[0] == answers[1] == answers[2] and all(answers[0])
