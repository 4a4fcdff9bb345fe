"""Columns of every kind as features: what is fitted, on which rows, and where it is kept."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timezone
from uuid import UUID

import psycopg
import pytest

from harness.checks import raises
from harness.cluster import Cluster, wait_until
from harness.training import RATES, gpugraph, torch

A, B, C = (UUID(int=i) for i in (1, 2, 3))
SHOP = f"""
    CREATE TYPE tier AS ENUM ('plain', 'gold');
    CREATE TABLE "Customers" ("Id" uuid PRIMARY KEY, "Age %s" int, "Country" text, tier tier,
                              "Joined" timestamptz, taste real[]);
    CREATE TABLE orders (code text PRIMARY KEY, "Buyer" uuid REFERENCES "Customers", at date,
                         amount numeric, shipped timestamp);
    CREATE TABLE lines (code text REFERENCES orders, n int, size varchar(2), quantity smallint,
                        PRIMARY KEY (code, n));
    INSERT INTO "Customers" VALUES ('{A}', 20, 'se', 'gold', '2024-01-01 12:00+00', '{{1, 2}}'),
        ('{B}', 40, 'de', NULL, NULL, NULL), ('{C}', NULL, NULL, 'plain', '-infinity', '{{NULL, 3}}');
    INSERT INTO orders VALUES ('a', '{A}', '2024-01-05', 10, '2024-01-06'),
        ('b', '{A}', '2024-01-09', 30, '2024-01-20'), ('c', '{B}', '2024-03-01', 1000, NULL);
    INSERT INTO lines VALUES ('a', 1, 'S', 1), ('b', 1, 'M', 3), ('c', 1, 'L', 100)"""
ARGUMENTS = {
    "tables": ['"Customers"', "orders", "lines"],
    "time": {"orders": "at"},
    "static": ["Customers"],
    "features": {
        "Customers": {
            "Country": "category",
            "Age %s": "standardize",
            "taste": "number",
            "TIER": "category",
            "Joined": "time",
        },
        "orders": {"amount": "standardize", "shipped": "time"},
        "lines": {"size": "category", "quantity": "standardize"},
    },
    "fit_until": date(2024, 2, 1),
}
DAY = date(2024, 1, 10)


@pytest.fixture
def schema(db):
    return f'{db.value("SELECT current_schema")} "100%s"'


@pytest.fixture
def shop(db, conninfo, schema):
    db.execute(SHOP)
    return lambda **changes: gpugraph.Graph.from_foreign_keys(
        conninfo, schema=schema, **ARGUMENTS | changes
    )


def lines_of(graph, **options):
    with graph:
        lines = graph.batch([], ("lines", [(code, 1) for code in "abc"]), **options)["lines"]
    return lines.x.flatten().tolist(), lines.x_category.flatten().tolist()


def test_each_kind_of_column(shop, device):
    with shop() as graph:
        assert [graph.categories(name) for name in graph.node_types] == [[3, 3], [], [3]]
        batch = graph.batch([-1], ("Customers", [A, B, C]), DAY, device=device)
    customers, orders = batch["Customers"], batch["orders"]
    assert customers.x.tolist() == [[-1, 1, 2, 8.5], [1, 0, 0, 0], [0, 0, 3, 0]]
    assert customers.x_missing.int().tolist() == [[0, 0, 0, 0], [0, 1, 1, 1], [1, 1, 0, 1]]
    assert customers.x_category.tolist() == [[2, 2], [1, 0], [0, 1]]
    assert (customers.x_missing.dtype, customers.x_category.dtype) == (torch.bool, torch.int64)
    # The second order is yet to be shipped.
    assert orders.x.tolist() == [[-1, 4], [1, 0]]
    assert orders.x_missing.tolist() == [[False, False], [False, True]]


def test_without_a_time_an_age_counts_up_to_now(shop):
    with shop() as graph:
        age = graph.batch([], ("Customers", [A]))["Customers"].x[0, -1].item()
    joined = datetime(2024, 1, 1, 12, tzinfo=timezone.utc)
    assert age == pytest.approx(
        (datetime.now(timezone.utc) - joined).total_seconds() / 86400, abs=0.1
    )


def test_a_table_of_categories_alone_has_an_x_of_ones(shop):
    assert lines_of(shop(features={"lines": {"size": "category"}})) == ([1, 1, 1], [2, 1, 0])


def test_a_number_that_is_not_finite_is_neither_fitted_nor_standardized(db, shop):
    db.execute(
        "INSERT INTO orders VALUES ('d', NULL, '2024-01-01', 'NaN'), ('e', NULL, '2024-01-01', 'inf')"
    )
    with shop() as graph:
        orders = graph.batch([], ("orders", list("abde")))["orders"]
    assert orders.x[:, 0].tolist() == [-1, 1, 0, 0]
    assert orders.x_missing[:, 0].tolist() == [False, False, True, True]


def test_an_emptied_table_keeps_its_widths(db, shop):
    with shop() as graph:
        db.execute("TRUNCATE lines")
        lines = graph.batch([], ("lines", [("a", 1)]), missing="isolate")["lines"]
    assert [lines[name].tolist() for name in ("x", "x_missing", "x_category")] == [
        [[0]],
        [[True]],
        [[0]],
    ]


def test_columns_are_fitted_once_and_up_to_fit_until(db, shop):
    """A line has no time of its own, but the last one belongs to a later order."""
    fitted = [-1, 1, 98], [2, 1, 0]
    assert lines_of(shop()) == fitted
    db.execute("INSERT INTO lines VALUES ('a', 2, 'L', 5)")
    assert lines_of(shop()) == lines_of(shop(fit_until=None)) == fitted
    with pytest.raises(ValueError, match="fitted on the rows up to 2024-02-01.*refit=True"):
        shop(fit_until=DAY)
    assert lines_of(shop(fit_until=datetime(2024, 1, 5), refit=True)) == ([-1, 0, 48.5], [2, 0, 1])
    assert lines_of(shop(fit_until=None, refit=True))[1] == [3, 2, 1]


def test_writes_merge_and_a_new_row_is_served_in_its_transaction(db, shop):
    db.execute("""INSERT INTO orders SELECT 'o' || i, NULL, '2025-01-01' FROM generate_series(1, 5000) i;
                  INSERT INTO lines SELECT code, 9, 'S', 1 FROM orders WHERE at > '2024-12-31'; ANALYZE""")
    with shop() as graph:
        arguments = [-1, -1], ("lines", [("d", 1)]), date(2024, 5, 1)
        graph.batch(*arguments, missing="isolate")
        builds = db.status("builds")
        db.execute("SET timezone = 'Asia/Tokyo'")
        with db.transaction() as transaction:
            db.execute("INSERT INTO orders VALUES ('d', %s, '2024-05-01', 40)", [B])
            db.execute("INSERT INTO lines VALUES ('d', 1, 'M', 4), ('d', 2, 'XL', NULL)")
            batch = graph.batch(*arguments, connection=transaction)
            with pytest.raises(ValueError, match="is no node of type 'lines'"):
                graph.batch(*arguments)
        assert batch["lines"].x.tolist() == [[2], [0]]
        assert batch["lines"].x_category.tolist() == [[1], [0]]
        assert batch["Customers"].x_category.tolist() == [[1, 0]]
        assert torch.equal(graph.batch(*arguments)["orders"].x, batch["orders"].x)
        assert db.status("builds") == builds


def test_a_columns_type_changes_and_its_codes_stay(db, conninfo, schema, shop):
    before, change = (
        lines_of(shop()),
        "ALTER TABLE lines ALTER size TYPE text, ALTER quantity TYPE real",
    )
    with raises("0A000", "view"):
        db.execute(change)
    assert gpugraph.Graph.drop_views(conninfo, schema) == 11
    db.execute(f"{change}; INSERT INTO lines VALUES ('a', 2, 'A', 5)")
    assert lines_of(shop()) == before
    gpugraph.Graph.drop_views(conninfo, schema)
    db.execute("ALTER TABLE lines ALTER size TYPE int USING ascii(size)")
    with pytest.raises(ValueError, match="do not fit the new type of column size.*refit=True"):
        shop()
    assert lines_of(shop(refit=True))[1] == [3, 2, 0]


def test_codes_follow_a_cast_as_the_column_did(db, conninfo, schema):
    db.table("g", "src int, dst int", [(0, 1)])
    db.table("things", "id int, country text, size real", [(0, "SE", 0.1), (1, "de", 0.5)])

    def codes():
        features = "things", {"country": "category", "size": "category"}
        with gpugraph.Graph(conninfo, "g", features, schema=schema) as graph:
            return graph.batch([], [0, 1]).x_category.tolist()

    assert codes() == [[1, 1], [2, 2]]
    db.execute("CREATE EXTENSION IF NOT EXISTS citext")
    for change in "country TYPE citext, ALTER size TYPE float8", "country TYPE text":
        gpugraph.Graph.drop_views(conninfo, schema)
        db.execute(f"ALTER TABLE things ALTER {change}")
        assert codes() == [[1, 1], [2, 2]]


def test_a_graph_in_use_keeps_its_columns_and_a_fit_its_relation(db, conninfo, schema, shop):
    serving = shop()
    before = lines_of(serving)
    more = {"lines": {"n": "number", "quantity": "standardize", "size": "category"}}
    assert lines_of(shop(features=more))[0] == [1, -1, 1, 1, 1, 98]
    assert lines_of(serving) == before

    db.execute(
        "CREATE TABLE g (src int, dst int); CREATE TABLE p AS SELECT 1 id, 'a' v; CREATE TABLE q AS TABLE p"
    )
    gpugraph.Graph(conninfo, "g", ("p", {"v": "category"}), schema=schema)
    with pytest.raises(ValueError, match=r"has a fit for .*\.p, and not for .*\.q"):
        gpugraph.Graph(conninfo, "g", ("q", {"v": "category"}), schema=schema)


@pytest.mark.parametrize("columns, x", [(["n", "v"], [0, 0, 1]), (["v"], [0, 1]), (["n"], [0])])
def test_numbers_too_close_to_zero_for_a_real_are_zero(db, conninfo, schema, columns, x):
    db.execute("CREATE TABLE g AS SELECT 1 id, 1 src, 1 dst, 1e-60 n, '{1e-60, 1}'::float8[] v")
    with gpugraph.Graph(
        conninfo, "g", ("g", columns), edge_features=columns, schema=schema
    ) as graph:
        batch = graph.batch([1], [1])
        assert batch.x.tolist() == batch.edge_attr.tolist() == [x]
        db.execute("UPDATE g SET v = NULL")
        assert graph.batch([], [1]).x.shape == (1, len(x))


def test_a_reader_describes_the_graph_and_keeps_its_grants_through_a_refit(
    db, conninfo, schema, shop, role
):
    expected = lines_of(shop())
    quoted = db.value("SELECT quote_ident(%s)", schema)
    db.execute(f"""GRANT USAGE ON SCHEMA {quoted} TO {role};
                   GRANT SELECT ON ALL TABLES IN SCHEMA {quoted}, {db.value("SELECT current_schema")} TO {role}""")

    def as_reader():
        arguments = ARGUMENTS | {"fit_until": None}
        return lines_of(
            gpugraph.Graph.from_foreign_keys(f"{conninfo} user={role}", schema=schema, **arguments)
        )

    assert as_reader() == expected
    assert lines_of(shop(fit_until=None, refit=True)) == as_reader() != expected


def test_a_graph_in_use_refuses_a_refit_that_changes_its_features(db, shop, device):
    serving = shop()
    before = lines_of(serving)
    shop(refit=True)
    assert lines_of(serving, device=device) == before
    for change in "size = 'A'", "quantity = 2":
        db.execute(f"UPDATE lines SET {change} WHERE code = 'a'")
        refitted = shop(refit=True)
        with pytest.raises(ValueError, match="gpugraph_fits has changed since this graph"):
            lines_of(serving, device=device)
        with serving, pytest.raises(ValueError, match="has changed"):
            serving.sample([], ("lines", [("a", 1)]))
        assert lines_of(serving := refitted, device=device) != before


def test_a_reader_learns_no_value_of_the_rows_that_it_may_not_see(db, conninfo, schema, role):
    db.execute("""CREATE TABLE g AS SELECT 1 src, 2 dst;
        CREATE TABLE staff AS SELECT i id, 'desk' team, 73195 pay FROM generate_series(3, 5000) i;
        INSERT INTO staff VALUES (1, 'desk', 73194), (2, 'secret', 73196);
        ALTER TABLE staff ENABLE ROW LEVEL SECURITY; CREATE POLICY open ON staff USING (id <> 2);
        ANALYZE staff; SELECT gpugraph.track('g')""")
    columns = {"team": "category", "pay": "standardize"}

    def graph_of(user, columns=columns):
        return gpugraph.Graph(f"{conninfo} {user}", "g", ("staff", columns), schema=schema)

    graph_of("")
    quoted, own = db.value("SELECT quote_ident(%s)", schema), db.value("SELECT current_schema")
    db.execute(f"""GRANT USAGE, CREATE ON SCHEMA {quoted} TO {role};
                   GRANT SELECT ON ALL TABLES IN SCHEMA {quoted}, {own} TO {role}""")
    with graph_of(f"user={role}") as graph:
        batch = graph.batch([], [1, 2], missing="isolate")
        assert batch.x_category.tolist() == [[1], [0]]
        assert batch.x.flatten().tolist() == pytest.approx([-50, 0])
        builds = db.status("builds")
        db.execute("INSERT INTO staff VALUES (0, 'secret', 73195)")
        assert graph.batch([], [0]).x_category.tolist() == [[2]]
        assert db.status("builds") == builds
        db.execute(f"REVOKE SELECT ON staff FROM {role}")
        with raises("42501", "staff"):
            graph.batch([], [1])
    db.execute(f"GRANT SELECT ON staff TO {role}")
    with pytest.raises(ValueError, match="may not read all of .*codes"):
        graph_of(f"user={role}", {"team": "category"})

    db.execute(f"SET ROLE {role}")
    assert db.rows(f"TABLE {quoted}.node__team__codes") == []
    definitions = db.value(
        "SELECT string_agg(definition, '') FROM pg_views WHERE schemaname = %s", schema
    )
    assert "pay" in definitions and "7319" not in definitions


def test_a_restored_dump_and_its_standby_have_the_same_fit(device):
    def lines_in(cluster, database):
        conninfo = f"{cluster.conninfo(database)} options='-cgpugraph.device={device} -cextra_float_digits=-3'"
        return lines_of(gpugraph.Graph.from_foreign_keys(conninfo, schema="made", **ARGUMENTS))

    with Cluster() as primary:
        primary.psql(f"CREATE EXTENSION gpugraph; {SHOP}; CREATE DATABASE restored")
        primary.psql(
            "UPDATE lines SET quantity = quantity * quantity + 1; INSERT INTO lines VALUES ('a', 3, 'S', 7)"
        )
        expected = lines_in(primary, "postgres")
        primary.psql("INSERT INTO lines VALUES ('a', 2, 'A', 5)")
        primary.run("pg_dump", "-f", "dump", "postgres")
        primary.psql("\\i dump", "restored")
        with Cluster(standby_of=primary) as standby:
            assert lines_in(standby, "restored") == expected
            other = ARGUMENTS | {"schema": "made", "features": {"lines": ["n"]}}
            with pytest.raises(psycopg.errors.ReadOnlySqlTransaction, match="missing.*primary"):
                gpugraph.Graph.from_foreign_keys(standby.conninfo("restored"), **other)


@pytest.mark.parametrize(
    "sql_type, first, second",
    [
        ("boolean", "false", "true"),
        ("numeric", "1.0", "2"),
        ("uuid", A, B),
        ("char(3)", "a", "b"),
        ("int[]", "{1}", "{1, 2}"),
        ("jsonb", "1", "[1]"),
        ("grade", "low", "high"),
        ("citext", "a", "B"),
        ("xid", "1", "2"),
        ('text COLLATE "C"', "a", "".join(str(i * i * 7919 % 10007) for i in range(3000))),
    ],
    ids=lambda value: str(value)[:9],
)
def test_a_category_may_have_any_type_with_equality(db, conninfo, schema, sql_type, first, second):
    db.execute("""CREATE TYPE level AS ENUM ('low', 'high'); CREATE DOMAIN grade AS level;
                  CREATE EXTENSION IF NOT EXISTS citext""")
    rows = enumerate([second, first, None, second])
    db.table("g", "src int, dst int", [(0, 1)])
    db.table("things", f"id int, kind {sql_type}", rows)
    with gpugraph.Graph(conninfo, "g", ("things", {"kind": "category"}), schema=schema) as graph:
        codes = graph.batch([], [0, 1, 2, 3]).x_category.flatten().tolist()
    assert graph.categories() == [3]
    assert codes == ([1, 2, 0, 1] if "C" in sql_type else [2, 1, 0, 2])


def test_named_relations_have_kinds_and_edge_features_too(db, conninfo, schema, device):
    db.table(
        "ratings",
        'src text, dst uuid, time date, "Stars" int',
        [("ann", A, DAY, 4), ("bob", A, DAY, None)],
    )
    rows = [("ann", "se", 1, DAY), ("bob", "de", 3, DAY), ("cy", "at", 99, date(2025, 1, 1))]
    db.table("users", '"ID" text, country text, age int, joined date', rows)
    db.execute('CREATE VIEW known AS SELECT "ID" AS id, joined AS time FROM users')
    arguments = {
        "edges": {RATES: "ratings"},
        "features": {"user": ("users", {"country": "category", "age": "standardize"})},
        "edge_features": {RATES: ["stars"]},
        "reverse": True,
        "schema": schema,
    }
    with pytest.raises(ValueError, match="future rows would reach the fit.*joined"):
        gpugraph.Graph(conninfo, fit_until=DAY, **arguments)
    with gpugraph.Graph(conninfo, nodes={"user": "known"}, fit_until=DAY, **arguments) as graph:
        batch = graph.batch([-1, -1], ("film", [A]), device=device, dtype=torch.bfloat16)
        with pytest.raises(ValueError, match="future rows would reach every input.*joined"):
            graph.batch([1], ("film", [A]), DAY)
    assert graph.categories("user") == [3]
    assert (batch["user"].x.tolist(), batch["user"].x_category.tolist()) == (
        [[-1], [1]],
        [[2], [1]],
    )
    assert batch[RATES].edge_attr.tolist() == batch["rev_rates"].edge_attr.tolist() == [[4], [0]]
    assert batch[RATES].edge_attr.dtype == torch.bfloat16


def test_what_is_refused(db, conninfo, schema, shop):
    db.execute("ALTER TABLE lines ADD notes json; UPDATE lines SET notes = '1'")
    for words, changes in {
        "size of .*lines is varchar.*'size': 'category'": {"features": {"lines": ["size"]}},
        "has the kind 'scale'": {"features": {"lines": {"n": "scale"}}},
        "'standardize' takes single numbers": {"features": {"Customers": {"taste": "standardize"}}},
        "'time' takes dates": {"features": {"lines": {"n": "time"}}},
        "json, which has no equality": {"features": {"lines": {"notes": "category"}}},
        "named twice": {"features": {"lines": {"size": "category", "SIZE": "category"}}},
        "orders has no rows up to 2020": {"fit_until": date(2020, 1, 1)},
        "fit_until needs a time": {"time": {}},
        "must be one time": {"fit_until": [DAY]},
        "outside the years": {"fit_until": 1704067200000},
        'would reach the fit.*"Joined".*static': {"static": []},
    }.items():
        with pytest.raises((ValueError, TypeError), match=words):
            shop(**changes)
    assert db.rows("SELECT FROM pg_namespace WHERE nspname = %s", schema) == []

    db.table("g", "src int, dst int, time int, note text", [(1, 2, 0, "")])
    db.table("things", "id int, made date", [(1, DAY)])
    for words, arguments in {
        "or \\(relation, columns\\)": {"features": ["id", "made"]},
        "need schema=": {"features": ("things", ["id"])},
        "need features that are given as columns": {"fit_until": DAY},
        "note of .*g is text": {"edge_features": ["note"]},
        "has no column 'stars'": {"edge_features": ["stars"]},
        "edge_features must be both": {"edge_features": {RATES: ["time"]}},
        "edge_features has 'rates'": {"edges": {RATES: "g"}, "edge_features": {"rates": ["time"]}},
        "must be a list": {"edges": {RATES: "g"}, "edge_features": {RATES: {"time": "number"}}},
    }.items():
        with pytest.raises((ValueError, TypeError), match=words):
            gpugraph.Graph(conninfo, **{"edges": "g"} | arguments)
    aged = gpugraph.Graph(
        conninfo, "g", ("things", {"made": "time"}), schema=schema, static="things"
    )
    with pytest.raises(TypeError, match="an age in days, but the time of .*g is an integer"):
        gpugraph.NeighborLoader(aged, [1], [1], [0])


def test_a_table_that_gets_a_primary_key_keeps_its_fit(db, conninfo, schema):
    db.execute("""CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (n int, p int REFERENCES p, v text);
                  INSERT INTO p VALUES (1); INSERT INTO c VALUES (1, 1, 'a'), (2, 1, 'b')""")

    def codes():
        arguments = {"schema": schema, "features": {"c": {"v": "category"}}}
        with gpugraph.Graph.from_foreign_keys(conninfo, ["p", "c"], **arguments) as graph:
            return graph.batch([-1], ("p", [1]))["c"].x_category.tolist()

    with pytest.warns(UserWarning):
        assert codes() == [[1], [2]]
    db.execute("ALTER TABLE c ADD PRIMARY KEY (n)")
    assert codes() == [[1], [2]]


def test_a_column_that_takes_anothers_name_is_read_in_its_place(db, shop):
    """So a type changes without a long lock."""
    shop()
    db.execute("""ALTER TABLE lines ADD wide bigint; UPDATE lines SET wide = quantity + 1;
                  ALTER TABLE lines RENAME quantity TO quantity_old; ALTER TABLE lines RENAME wide TO quantity""")
    assert lines_of(shop()) == ([0, 2, 99], [2, 1, 0])


def test_two_columns_that_swap_names_are_read_by_their_new_ones(db, conninfo, schema):
    db.execute("CREATE TABLE g AS SELECT 1 id, 1 src, 1 dst, 10 low, 20 high")

    def features():
        columns = {"low": "number", "high": "number"}
        with gpugraph.Graph(conninfo, "g", ("g", columns), schema=schema) as graph:
            return graph.batch([1], [1]).x.tolist()

    assert features() == [[10, 20]]
    for old, new in ("low", "spare"), ("high", "low"), ("spare", "high"):
        db.execute(f"ALTER TABLE g RENAME {old} TO {new}")
    assert features() == [[20, 10]]


def test_a_view_whose_owner_cannot_read_the_codes_is_refused(db, conninfo, schema, role):
    db.execute("CREATE TABLE g AS SELECT 1 id, 1 src, 1 dst, 'a' v")

    def describe(user, **more):
        gpugraph.Graph(f"{conninfo} {user}", "g", ("g", {"v": "category"} | more), schema=schema)

    describe("")
    quoted = db.value("SELECT quote_ident(%s)", schema)
    db.execute(f"""GRANT USAGE, CREATE ON SCHEMA {quoted} TO {role};
                   GRANT SELECT ON g, {quoted}.gpugraph_fits TO {role}""")
    with pytest.raises(ValueError, match="may not read all of .*codes"):
        describe(f"user={role}", src="number")
    db.execute(f"GRANT SELECT ON {quoted}.node__v__codes TO {role}")
    describe(f"user={role}", src="number")
    db.execute("ALTER TABLE g ENABLE ROW LEVEL SECURITY")
    with pytest.raises(ValueError, match="may not read all of .*codes"):
        describe("", src="number")


def test_ranks_describe_a_graph_at_once_at_any_isolation(db, conninfo, schema):
    db.execute("CREATE TABLE g AS SELECT 1 id, 1 src, 1 dst, 'a' v")
    own = db.value("SELECT current_schema")
    strict = (
        f"{conninfo} options='-csearch_path={own} -cdefault_transaction_isolation=serializable'"
    )
    arguments = strict, "g", ("g", {"v": "category"})
    with ThreadPoolExecutor() as pool:
        with db.transaction():
            db.execute("LOCK g")
            ranks = [pool.submit(gpugraph.Graph, *arguments, schema=schema) for _ in range(2)]
            wait_until(lambda: len(db.rows("SELECT FROM pg_locks WHERE NOT granted")) >= 2)
        assert [rank.result().categories() for rank in ranks] == [[2], [2]]
