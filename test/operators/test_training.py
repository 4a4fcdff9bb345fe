"""sample_at, gather and negative_sample."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from harness.checks import raises

EDGES = "src int, dst int, weight float8, id int, time int"


def nulls_last(row):
    return [(value is None, value) for value in row]


def latest_sample(edges, seed, node, span, fanouts, direction):
    """One seed's rows, with the latest edges of each node."""
    seen, frontier, rows = {node}, {node}, []
    for hop, fanout in enumerate(fanouts, 1):
        drawn = []
        for own in frontier:
            ends = {"in": lambda e: e[1:2], "out": lambda e: e[:1], "both": lambda e: e[:2]}[
                direction
            ]
            found = [e for e in edges if own in ends(e) and e[4] is not None and e[4] in span]
            found.sort(key=lambda e: (e[4], e[3]), reverse=True)
            drawn += found if fanout < 0 else found[:fanout]
        rows += [(seed, *edge, hop) for edge in drawn]
        frontier = {end for edge in drawn for end in edge[:2]} - seen
        seen |= frontier
    return rows


@pytest.mark.parametrize("direction", ["in", "out", "both"])
def test_sample_at_equals_a_plain_sampler(db, direction):
    rng = random.Random(direction)
    for size in 0, 30, 100, 400:
        edges = [
            (
                *rng.choices(range(12), k=2),
                rng.choice([None, 1.0, 2.0]),
                i,
                rng.choice([None, *range(-3, 6)]),
            )
            for i in rng.sample(range(-500, 500), size)
        ]
        db.table("g", EDGES, edges)
        for inclusive in True, False:
            nodes, times = (
                rng.choices([None, *range(13)], k=20),
                rng.choices([None, *range(7)], k=20),
            )
            since, fanouts = rng.choices([None, -2, 1], k=20), rng.choices([-1, 1, 2, 40], k=3)
            expected = []
            for seed, (node, first, last) in enumerate(zip(nodes, since, times)):
                span = (
                    []
                    if last is None
                    else range(-9 if first is None else first + 1, last + inclusive)
                )
                expected += latest_sample(edges, seed, node, span, fanouts, direction)
            expected.sort(key=lambda row: nulls_last(row[i] for i in (0, 6, 1, 2, 5, 4, 3)))
            call = "SELECT * FROM gpugraph.sample_at('g', %s, %s::int8[], %s, %s, 'last', %s::int8[], %s)"
            assert db.rows(call, nodes, times, fanouts, direction, since, inclusive) == expected


@pytest.mark.parametrize(
    ("kind", "times"),
    [
        ("bigint", [2**63 - 3, 2**63 - 2, 2**63 - 1]),
        ("timestamptz", [f"2024-05-06 07:08:09.00001{i}+02" for i in range(3)]),
        ("timestamp", ["-infinity", "1999-12-31 23:59:59.999999", "2000-01-01"]),
        ("date", ["1999-12-30", "1999-12-31", "infinity"]),
    ],
)
def test_an_edge_at_the_seeds_time_is_drawn_and_a_later_one_is_not(db, kind, times):
    db.table(
        "g", f"src int, dst int, time {kind}", [(i, 9, t) for i, t in enumerate([*times, None])]
    )
    call = f"""SELECT s.src, s.time = g.time FROM gpugraph.sample_at('g', '{{9}}',
                 ARRAY['{times[1]}'::{kind}], '{{-1}}' {{more}}) s JOIN g USING (src) ORDER BY 1"""
    for more, sources in [
        ("", [0, 1]),
        (", inclusive => false", [0]),
        (f", since => ARRAY['{times[0]}'::{kind}]", [1]),
    ]:
        assert db.rows(call.replace("{more}", more)) == [(source, True) for source in sources]


@pytest.mark.parametrize("fanout", [1, 5, 40])
def test_sample_at_draws_evenly_from_the_past_alone(db, fanout):
    db.execute("CREATE TABLE g AS SELECT i src, 0 dst, i AS time FROM generate_series(1, 100) i")
    rows = db.rows(
        """SELECT array_agg(src) FROM gpugraph.sample_at('g', array_fill(0, '{1000}'),
             array_fill(70, '{1000}'), %s, since => array_fill(10, '{1000}'), random_seed => 3)
           GROUP BY seed""",
        [fanout],
    )
    assert [len(set(sources)) for (sources,) in rows] == [fanout] * 1000
    tally = Counter(source for (sources,) in rows for source in sources)
    assert set(tally) == set(range(11, 71))
    assert chisquare(list(tally.values())).pvalue > 1e-4


def test_the_latest_of_equal_times_do_not_depend_on_the_order_of_rows(db):
    edges = [
        (1, 9, 1, 7, 5),
        (2, 9, 1, 3, 5),
        (3, 9, 1, None, 5),
        (4, 9, 1, 7, 5),
        (5, 9, 1, 99, 4),
    ]
    call = "SELECT src FROM gpugraph.sample_at('g', '{9}', ARRAY[5], %s, strategy => 'last')"
    for rows in edges, edges[::-1]:
        db.table("g", EDGES, rows)
        assert [db.rows(call, [k]) for k in (1, 2, 3)] == [[(3,)], [(3,), (4,)], [(1,), (3,), (4,)]]


def test_sample_at_refuses_what_it_cannot_compare(db):
    db.execute("CREATE TABLE g (src int, dst int, time date); CREATE TABLE bare (src int, dst int)")
    call = "SELECT * FROM gpugraph.sample_at('{}', ARRAY[1], {}, ARRAY[1] {})"
    for arguments, sqlstate, word in [
        (("g", "ARRAY[now()]", ""), "42804", "date[]"),
        (("bare", "ARRAY[1]", ""), "42703", '"time"'),
        (("g", "'{}'::date[]", ""), "2202E", "times"),
        (("g", "ARRAY[current_date]", ", since => '{}'::date[]"), "2202E", "since"),
        (("g", "ARRAY[current_date]", ", strategy => 'first'"), "22023", "uniform, last"),
    ]:
        with raises(sqlstate, word):
            db.execute(call.format(*arguments))


def test_only_calls_that_use_time_read_it(db, connect, role):
    db.execute("CREATE TABLE g (src, dst, time) AS VALUES (1, 2, 'noon'), (2, 3, NULL)")
    db.execute(f"GRANT SELECT (src, dst) ON g TO {role}")
    assert connect(role).rows("SELECT src FROM gpugraph.edges('g')") == [(1,), (2,)]
    with raises("42804", '"time"'):
        db.execute("SELECT * FROM gpugraph.sample_at('g', ARRAY[2], ARRAY[1], ARRAY[1])")


@pytest.mark.parametrize("width", [1, 2, 4, 100])
def test_gather(db, width):
    values = np.random.default_rng(width).normal(size=(50, width)).astype(np.float32)
    db.table("f", "node int, features real[]", enumerate(values.tolist()))
    nodes = [3, 49, None, 3, 50, 0]
    expected = np.array([values[n] if n in range(50) else np.zeros(width) for n in nodes], "<f4")
    bits = expected.view("<u4")
    rounded = {
        "float32": expected,
        "float16": expected.astype("<f2"),
        "bfloat16": ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2"),
    }
    for dtype, matrix in rounded.items():
        assert db.value("SELECT gpugraph.gather('f', %s, %s)", nodes, dtype) == matrix.tobytes()
    assert db.row("SELECT gpugraph.gather('f', '{}'), gpugraph.gather('f', NULL)") == (b"", None)


def test_gather_spans_chunks_and_has_limits(db):
    db.execute(
        "CREATE TABLE f AS SELECT i id, array_fill(i * 4e4, '{1000}') features FROM generate_series(0, 2) i"
    )
    nodes = [i % 3 for i in range(2500)]
    matrix = db.execute("SELECT gpugraph.gather('f', %s)", [nodes], binary=True).fetchone()[0]
    assert matrix == np.repeat(np.array(nodes, "<f4") * 40000, 1000).tobytes()
    with raises("22003", "node 2", "float16"):
        db.execute("SELECT gpugraph.gather('f', '{2}', 'float16')")
    with raises("54000", "1 GB"):
        db.execute("SELECT gpugraph.gather('f', array_fill(1, '{300000}'))")


def test_a_source_with_no_negative_gets_no_rows(db):
    db.table("g", "src int, dst int", [(1, 2), (1, 3), (2, 3)])
    rows = db.rows("SELECT * FROM gpugraph.negative_sample('g', '{1, 2, NULL, 3, 8}', 60, NULL, 0)")
    assert [seed for seed, _, _ in rows] == [1] * 60 + [3] * 60 + [4] * 60
    assert {row[1:] for row in rows} == {(2, 1), (3, 1), (3, 2), (8, 1), (8, 2), (8, 3)}


@pytest.mark.parametrize("left", [3, 20, 500])
def test_negatives_are_even_however_few_are_left(db, left):
    db.execute(f"CREATE TABLE g AS SELECT 0 src, i dst FROM generate_series({left + 1}, 999) i")
    db.execute("CREATE TABLE pool AS SELECT i AS key, -i idx FROM generate_series(0, 999) i")
    call = "SELECT seed, dst FROM gpugraph.negative_sample('g', '{0, 0}', 5000, 'pool', 1)"
    rows = db.rows(call)
    tally = Counter(dst for _, dst in rows)
    assert (set(tally), len(rows)) == (set(range(1, left + 1)), 10000)
    assert chisquare(list(tally.values())).pvalue > 1e-4
    assert [dst for _, dst in rows[:5000]] != [dst for _, dst in rows[5000:]]
    assert db.rows(call) == rows


def test_a_hub_that_is_listed_for_each_of_its_edges_has_its_negatives_counted_once(db):
    """Counting them for each element would take over 10^10 steps."""
    db.execute("CREATE TABLE g AS SELECT 0 src, i dst FROM generate_series(1, 150000) i")
    db.execute("INSERT INTO g VALUES (-1, NULL), (-2, NULL)")
    db.execute("SET statement_timeout = '2min'")
    tally = db.rows(
        """SELECT dst, count(*) FROM gpugraph.negative_sample('g', array_fill(0, '{150000}'), 1, NULL, 1)
           GROUP BY dst ORDER BY dst"""
    )
    nodes, counts = zip(*tally)
    assert (nodes, sum(counts)) == ((-2, -1), 150000)
    assert chisquare(counts).pvalue > 1e-4


def test_limits_of_negatives(db):
    db.table("g", "src int, dst int", [(1, 2)])
    assert db.rows("SELECT * FROM gpugraph.negative_sample('g', '{2}', 0)") == []
    with raises("22023", "amount"):
        db.execute("SELECT * FROM gpugraph.negative_sample('g', '{2}', -1)")
    with raises("54000", "negatives"):
        db.execute("SELECT * FROM gpugraph.negative_sample('g', '{2, 2}', 2000000000)")
