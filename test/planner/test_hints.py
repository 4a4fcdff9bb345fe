"""A hint either gives a view with the right rows, or leaves placeholders and cannot be run."""

import re

import pytest

from harness.checks import raises

TARGETS = """
    CREATE TABLE users (id int PRIMARY KEY, badge int UNIQUE); INSERT INTO users VALUES (1, 1), (2, 2);
    CREATE TABLE items (id int PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE items0 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE items1 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO items VALUES (1), (2);
    CREATE TABLE tenants (id int PRIMARY KEY); INSERT INTO tenants VALUES (7);"""
USER, ITEM, TENANT = (f"int REFERENCES {table}" for table in ("users", "items", "tenants"))
ITSELF = 'int REFERENCES "My table"'
RELATION = """'"My table"'"""
UUID = "00000000-0000-0000-0000-000000000001"


def hint_of(db, call, sqlstate, schema="gpugraph"):
    with raises(sqlstate) as caught:
        db.execute(f"SELECT * FROM {schema}.{call.format(RELATION)}")
    return caught.value.diag.message_hint


def create_view(db, hint):
    """Runs the hint's statement. Returns the view's name, and the schema that it says to call."""
    statement = hint[hint.index("CREATE VIEW") :]
    db.execute(statement)
    schema = re.search(r"in schema (\w+)", hint)
    return re.match("CREATE VIEW (.*?) (WITH|AS) ", statement)[1], schema and schema[1]


def edges_by_hint(db, hint, schema="gpugraph"):
    view, other_schema = create_view(db, hint)
    return db.rows(f"SELECT src, dst FROM {other_schema or schema}.edges(%s)", view)


def assert_unfinished(db, hint, candidates):
    assert hint.split(". ")[0].split(": ", 1)[1] == candidates
    with raises("42601"):
        create_view(db, hint)


@pytest.mark.parametrize(
    "columns, row, edge",
    [
        ("index int, source int, destination int", (0, 1, 2), (1, 2)),
        ('"to" int, "from" int', (2, 1), (1, 2)),
        ('id int, "Follower Id" int, followee int', (9, 1, 2), (1, 2)),
        ('"childId" int, "parentId" int', (2, 1), (1, 2)),
        (
            "from_account int, to_account int, valid_from date, valid_to date",
            (1, 2, None, None),
            (1, 2),
        ),
        ("to_iban text, from_iban text, amount numeric", ("DE2", "DE1", 5), ("DE1", "DE2")),
        ("from_wallet int, to_wallet int, from_day date, to_day date", (1, 2, None, None), (1, 2)),
        (f"topic {USER}, b {USER}", (1, 2), (1, 2)),
        ("start_node float8, end_node numeric", (1, 2), (1, 2)),
        ("sender text, recipient varchar", ("007", "7"), ("007", "7")),
        ("origin inet, target inet", ("10.0.0.1", "10.0.0.2"), ("10.0.0.1/32", "10.0.0.2/32")),
        (f"id int PRIMARY KEY, tenant_id int, manager_id {ITSELF}", (1, 7, 1), (1, 1)),
        (f"tenant_id {TENANT}, id int PRIMARY KEY, manager_id {ITSELF}", (7, 1, 1), (1, 1)),
        (f"id {USER} PRIMARY KEY, manager_id {ITSELF}", (1, 1), (1, 1)),
        (f"tenant_id {TENANT}, a {USER}, b {USER}, created_by {USER}", (7, 1, 2, 2), (1, 2)),
        (f"followee {USER}, user_id {USER}", (2, 1), (1, 2)),
        (f"a {ITEM}, b {ITEM}", (1, 2), (1, 2)),
        (f"user_id {USER}, item_id {ITEM}", (1, 1), ("users:1", "items:1")),
        (f"target_id {ITEM}, source_id {USER}", (1, 1), ("users:1", "items:1")),
    ],
)
def test_names_or_foreign_keys_settle_the_ends(db, columns, row, edge):
    db.execute(TARGETS if "REFERENCES" in columns else "")
    db.table('"My table"', columns, [row])
    assert edges_by_hint(db, hint_of(db, "edges({})", "42703")) == [edge]


@pytest.mark.parametrize(
    "columns, candidates",
    [
        ("src int, other int", "src, other"),
        ('index int, "Unnamed: 0" int, user_id int, item_id int', "user_id, item_id"),
        ("id int, tenant_id int, manager_id int", "id, manager_id"),
        ("a int, year_from int, year_to int", "a, year_from, year_to"),
        ("a int, from_year int, to_year int", "a, from_year, to_year"),
        ('start int, "end" int', 'start, "end"'),
        (
            "source_type text, source_id int, target_type text, target_id int",
            "source_type, source_id, target_type, target_id",
        ),
        ('"from" int, "to" int[]', '"from"'),
        ('"from" int, "to" text', '"from", "to"'),
        (f"tenant_id {TENANT}, a {USER}, b int", "a, b"),
        (f"a {USER}, b {ITEM}, c {ITEM}", "a, b, c"),
        (f"a {USER}, b {USER} (badge)", "a, b"),
        (f"id int PRIMARY KEY, mother {ITSELF}, father {ITSELF}", "id, mother, father"),
        (
            """tenant_id int, id int, boss int, PRIMARY KEY (tenant_id, id),
               FOREIGN KEY (tenant_id, boss) REFERENCES "My table\"""",
            "id, boss",
        ),
    ],
)
def test_other_ends_are_left_to_the_user(db, columns, candidates):
    db.execute(TARGETS if "REFERENCES" in columns else "")
    db.table('"My table"', columns)
    assert_unfinished(db, hint_of(db, "edges({})", "42703"), candidates)


def test_names_that_differ_only_in_case_are_left_to_the_user(db):
    db.table('"My table"', '"Src" int, "SRC" int, dst int')
    assert_unfinished(db, hint_of(db, "edges({})", "42702"), '"Src", "SRC", dst')


@pytest.mark.parametrize(
    "key_type, key, right",
    [("int", 1, "gpugraph"), ("uuid", UUID, "gpugraph_uuid"), ("char(3)", "007", "gpugraph_text")],
)
def test_the_wrong_schema_names_the_right_one(db, key_type, key, right):
    db.table('"My table"', f"src {key_type}, dst {key_type}", [(key, key)])
    for wrong in {"gpugraph", "gpugraph_uuid", "gpugraph_text"} - {right}:
        hint = hint_of(db, "edges({})", "42804", wrong)
        assert hint == f"Call the function of the same name in schema {right}."


@pytest.mark.parametrize("schema", ["gpugraph", "gpugraph_text"])
def test_ends_of_two_types_fit_no_schema(db, schema):
    db.table('"My table"', "src text, dst numeric")
    assert_unfinished(db, hint_of(db, "edges({})", "42804", schema), "src, dst")
    db.execute(
        f"""{TARGETS} CREATE TABLE tags (name text PRIMARY KEY); INSERT INTO tags VALUES ('1')"""
    )
    db.table('"My table"', f"src text REFERENCES tags, dst {USER}", [("1", 1)])
    hint = hint_of(db, "edges({})", "42804", schema)
    assert edges_by_hint(db, hint, schema) == [("tags:1", "users:1")]


@pytest.mark.parametrize(
    "setup",
    [
        "CREATE EXTENSION citext; CREATE DOMAIN address AS citext",
        pytest.param(
            """CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
               CREATE DOMAIN address AS text COLLATE loose""",
            marks=pytest.mark.needs_icu,
        ),
    ],
    ids=["citext", "collation"],
)
@pytest.mark.parametrize("schema", ["gpugraph", "gpugraph_text"])
def test_text_that_ignores_case_is_refused(db, setup, schema):
    db.execute(setup)
    db.table('"My table"', "src address, dst address", [("Ann", "BOB"), ("bob", "ann")])
    hint = hint_of(db, "edges({})", "42804", schema)
    assert "lower(src)" in hint
    assert edges_by_hint(db, hint, schema) == [("ann", "bob"), ("bob", "ann")]


@pytest.mark.parametrize(
    "column, value, weight",
    [
        ("weight text", "2.5", 2.5),
        ("weight bool", True, 1),
        ("weight money", "3", 3),
        ("weight interval", "2 min", 120),
    ],
)
def test_weights_are_converted(db, column, value, weight):
    db.table('"My table"', f"src int, dst int, {column}", [(1, 2, value)])
    view, _ = create_view(db, hint_of(db, "edges({})", "42804"))
    assert db.rows("SELECT weight FROM gpugraph.edges(%s)", view) == [(weight,)]


def test_the_view_keeps_a_column_of_weights(db):
    db.table('"My table"', '"from" int, "to" int, weights int', [(1, 2, 5)])
    view, _ = create_view(db, hint_of(db, "edges({})", "42703"))
    assert db.rows("SELECT weight FROM gpugraph.edges(%s)", view) == [(5,)]


def numbered(prefix, numbers):
    return ", ".join(f"{prefix}{i} real" for i in numbers)


@pytest.mark.parametrize(
    "columns, row, features",
    [
        ("paper int PRIMARY KEY, year int, embedding real[]", (1, 2020, [3, 4]), [3, 4]),
        ("node int, features int", (1, 6), [6]),
    ],
)
def test_names_settle_the_features(db, columns, row, features):
    db.table("g", "src int, dst int", [(1, 1)])
    db.table('"My table"', columns, [row])
    sqlstate = "42804" if "features" in columns else "42703"
    view, _ = create_view(db, hint_of(db, "spmm('g', {})", sqlstate))
    assert db.rows("SELECT * FROM gpugraph.spmm('g', %s)", view) == [(1, features)]


@pytest.mark.parametrize(
    "call, columns, candidates",
    [
        ("spmm('g', {})", "id int, age int, height real, name text", "age, height"),
        ("spmm('g', {})", "id int, f0 real, f1 real", "f0, f1"),
        ("spmm('g', {})", "id int, x1 real, y1 real, x2 real", "x1, y1, x2"),
        (
            "spmm('g', {})",
            f"id int, {numbered('year', range(14))}",
            ", ".join(f"year{i}" for i in range(12)) + " and 2 more",
        ),
        ("spmv('g', {})", "id int, age int, height real", "age, height"),
        ("spmv('g', {})", "a int, b text, value real", "a, b, value"),
        ("renumber({})", "index int PRIMARY KEY, a int", "a"),
    ],
)
def test_other_columns_are_left_to_the_user(db, call, columns, candidates):
    db.table("g", "src int, dst int")
    db.table('"My table"', columns)
    assert_unfinished(db, hint_of(db, call, "42703"), candidates)


def test_a_long_name_is_cut_between_characters(db):
    name = db.table("a" + "é" * 30, '"from" int, "to" int', [(1, 2)])
    with raises("42703") as caught:
        db.execute("SELECT gpugraph.edges(%s)", [name])
    assert edges_by_hint(db, caught.value.diag.message_hint) == [(1, 2)]


def test_a_granted_view_keeps_row_security(db, role):
    db.table('"My table"', '"from" int, "to" int, tenant int', [(1, 2, 7), (3, 4, 8)])
    view, _ = create_view(db, hint_of(db, "edges({})", "42703"))
    db.execute(
        f"""ALTER TABLE "My table" ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON "My table" USING (tenant = 7);
            GRANT SELECT ON "My table", {view} TO {role}; SET ROLE {role}"""
    )
    assert db.rows("SELECT src, dst FROM gpugraph.edges(%s)", view) == [(1, 2)]


def test_a_node_label_without_a_key_column(db):
    db.execute("CREATE TABLE people (email text PRIMARY KEY, age int)")
    with raises("42703", "SELECT email AS node"):
        db.execute("SELECT * FROM gpugraph.match('MATCH (a:people) RETURN a') AS m(a text)")
