"""Runs each page's sql blocks in order. A text block right after one is its expected output."""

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
    if "CREATE EXTENSION gpugraph" not in examples[0][0]:
        script += "CREATE EXTENSION gpugraph;\n"
    script += "".join(f"\\echo {DIVIDER}\n{sql}" for sql, _ in examples)
    cluster.run("createdb", "examples")
    try:
        output = cluster.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "examples", stdin=script)
    finally:
        cluster.run("dropdb", "--force", "examples")
    for (sql, expected), got in zip(examples, output.split(DIVIDER)[1:], strict=True):
        assert not expected or lines(got) == lines(expected), sql


def test_every_function_has_an_example(db):
    shown = "".join(sql for page in PAGES for sql, _ in BLOCK.findall(page.read_text()))
    public = """SELECT proname FROM pg_proc WHERE pronamespace = 'gpugraph'::regnamespace
                AND obj_description(oid, 'pg_proc') NOT LIKE 'internal%'"""
    # Its example needs two servers.
    shown += (ROOT / "docs" / "subscribing.md").read_text()
    assert [name for (name,) in db.rows(public) if f"gpugraph.{name}(" not in shown] == []


def test_every_view_that_is_shown_keeps_row_security():
    """Without security_invoker, whoever is granted a view sees the rows that its owner sees."""
    view = re.compile(r"CREATE (?:OR REPLACE |TEMP\w* |RECURSIVE )*VIEW\s.*?\sAS\b", re.DOTALL)
    paths = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.*")]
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
