"""Checks the manual against the product.

Each page's sql blocks run in order. A text block right after one is its expected output.
"""

import re

import pytest

from harness.checks import raises
from harness.cluster import ROOT

BLOCK = re.compile(r"```sql\n(.*?)```\n(?:\s*```text\n(.*?)```)?", re.DOTALL)
PAGES = [
    p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```sql" in p.read_text()
]
DIVIDER = "-- next example --"
MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def lines(text):
    return [line.rstrip() for line in text.splitlines() if line.strip()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(cluster, device, page):
    examples = BLOCK.findall(page.read_text())
    script = f"\\pset footer off\nSET gpugraph.device = {device};\n"
    if "CREATE EXTENSION" not in examples[0][0]:
        script += "CREATE EXTENSION gpugraph;\n"
    script += "".join(f"\\echo {DIVIDER}\n{sql}" for sql, _ in examples)
    cluster.run("createdb", "examples")
    try:
        output = cluster.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "examples", stdin=script)
    finally:
        cluster.run("dropdb", "--force", "examples")
    for (sql, expected), got in zip(examples, output.split(DIVIDER)[1:], strict=True):
        assert not expected or lines(got) == lines(expected), sql


PUBLIC_FUNCTIONS = """FROM pg_proc WHERE pronamespace = 'gpugraph'::regnamespace
                      AND obj_description(oid, 'pg_proc') NOT LIKE 'internal%'"""


def test_every_function_has_an_example_and_a_line_in_the_reference(db):
    shown = "".join(sql for page in PAGES for sql, _ in BLOCK.findall(page.read_text()))
    # The example of wait_for_lsn needs two servers.
    shown += (ROOT / "docs" / "subscribing.md").read_text()
    listed = re.findall(
        r"^\| \[`(\w+)\(", (ROOT / "docs" / "reference.md").read_text(), re.MULTILINE
    )
    names = {name for (name,) in db.rows(f"SELECT proname {PUBLIC_FUNCTIONS}")}
    assert [name for name in names if f"gpugraph.{name}(" not in shown] == []
    assert sorted(listed) == sorted(names)


def test_signatures_have_the_catalogs_arguments_and_defaults(db):
    def spell(argument):
        """From "top bigint DEFAULT NULL::bigint" to "top => NULL"."""
        name, default = re.fullmatch(r"(\S+) .*?(?: DEFAULT (.*?)(?:::.*)?)?", argument).groups()
        return name.strip('"') + (f" => {default}" if default else "")

    def value_of(signature):
        """PostgreSQL prints 1e-6 as 0.000001."""
        return re.sub(r"[\d.]+(e-\d+)?", lambda number: repr(float(number[0])), signature)

    rows = db.rows(f"SELECT proname, pg_get_function_arguments(oid) {PUBLIC_FUNCTIONS}")
    declared = {
        value_of(f"{name}({', '.join(map(spell, arguments.split(', OUT ')[0].split(', ')))})")
        for name, arguments in rows
        if arguments
    }
    text = "".join(page.read_text() for page in MANUAL)
    blocks = re.findall(r"^#+ [a-z\d_, ]+\n\n```\n(.*?)```", text, re.DOTALL | re.MULTILINE)
    written = [line for block in blocks for line in re.sub(r"\n +", " ", block).splitlines()]
    assert written
    assert [line for line in written if value_of(line) not in declared] == []


def test_every_view_that_is_shown_keeps_row_security():
    """Without security_invoker, whoever is granted a view sees the rows that its owner sees."""
    view = re.compile(r"CREATE (?:OR REPLACE |TEMP\w* |RECURSIVE )*VIEW\s.*?\sAS\b", re.DOTALL)
    paths = [*MANUAL, *ROOT.glob("examples/*.*"), ROOT / "scripts" / "demo.sql"]
    views = [(path.name, head) for path in paths for head in view.findall(path.read_text())]
    assert views
    assert [(name, head) for name, head in views if "WITH (security_invoker)" not in head] == []


@pytest.mark.parametrize("key_type", ["uuid", "text"])
def test_the_list_of_errors_names_the_schema_for_other_keys(db, key_type):
    db.table("g", f"src {key_type}, dst {key_type}")
    with raises("42883", "does not exist"):
        db.execute("SELECT gpugraph.k_hop('g', ARRAY(SELECT src FROM g), 1)")
    page = (ROOT / "docs" / "reference.md").read_text()
    assert re.search(rf"^\| 42883 \|.*`gpugraph_{key_type}`", page, re.MULTILINE)


def test_writes_merge_through_a_join_after_the_functions_are_restricted(cluster, device, role):
    blocks = BLOCK.findall((ROOT / "docs" / "operations.md").read_text())
    (recipe,) = [sql for sql, _ in blocks if "REVOKE EXECUTE ON ALL FUNCTIONS" in sql]
    cluster.run("createdb", "restricted")
    try:
        with cluster.connect(device, "restricted") as db:
            db.execute(
                f"""CREATE EXTENSION gpugraph; {recipe}
                    CREATE TABLE t (src, k) AS VALUES (1, 1); CREATE TABLE u (k, dst) AS VALUES (1, 2);
                    CREATE VIEW g AS SELECT src, dst FROM t JOIN u USING (k); SELECT gpugraph.track('g');
                    GRANT ALL ON t, u, g TO {role}; GRANT EXECUTE ON FUNCTION gpugraph.edges, gpugraph.use_gpu TO {role}"""
            )
            db.execute(f"SET ROLE {role}")
            assert db.rows("SELECT src, dst FROM gpugraph.edges('g')") == [(1, 2)]
            db.execute("INSERT INTO t VALUES (3, 1); INSERT INTO u VALUES (1, 4)")
            (found,) = db.scan_details("SELECT * FROM gpugraph.edges('g')")["Inputs"]
            assert found["Origin"] == "copy", found
    finally:
        cluster.run("dropdb", "--force", "restricted")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    def is_broken(page, path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    link = re.compile(r"\]\(([\w./-]*)(?:#([\w-]+))?\)")
    links = [(page, *found) for page in MANUAL for found in link.findall(prose(page))]
    assert links
    assert [found for found in links if is_broken(*found)] == []


def reasons_in_source():
    """The phrases in the folders that decide on residency, apart from the messages of errors.

    A reason is often put together from several phrases, so each is a regular expression in which
    a %s or %d matches anything.
    """
    literal = r'"(?:\\.|[^"\\])*"'
    comment_or_message = rf'/\*.*?\*/|\b(?:ereport|elog|StaticAssert\w+)\((?:{literal}|[^";])*;'
    source = ROOT / "src" / "extension"
    paths = [source / "plan" / "scan_explain.c"]
    for folder in "input", "joins", "source", "track":
        paths += (source / folder).glob("*.c")
    for path in paths:
        code = re.sub(comment_or_message, "", path.read_text(), flags=re.DOTALL)
        for adjacent in re.findall(rf"(?:{literal}\s*)+", code):
            text = "".join(part[1:-1] for part in re.findall(literal, adjacent)).replace('\\"', '"')
            is_phrase = re.fullmatch(r'("%s" )?[a-z]+ .*\S', text)
            # Memory contexts and workers are named "gpugraph ...", and the other is a setting.
            if is_phrase and not text.startswith(("gpugraph ", "read committed")):
                yield re.sub("%[sd]", "[^`]+", re.escape(text))


def test_the_page_of_reasons_has_exactly_those_of_the_source():
    page, reasons = prose(ROOT / "docs" / "not-resident.md"), set(reasons_in_source())
    lacking = [reason for reason in reasons if not re.search(f"{reason}`", page)]
    assert lacking == [], "Explain these reasons in docs/not-resident.md."

    # Under the headings, the first column of each table is reasons.
    cells = re.findall(r"^\| (`.*?) \|", page.partition("\n## ")[2], re.MULTILINE)
    listed = re.findall("`(.*?)`", "".join(cells))
    assert listed
    assert [
        text for text in listed if not any(re.search(f"{reason}$", text) for reason in reasons)
    ] == []
