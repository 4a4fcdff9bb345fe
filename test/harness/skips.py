"""A pytest plugin that keeps a run from passing because its tests did not run.

A test may skip only for lack of public data, a GPU or an optional peer, and its reason must begin
with the words that say which. Any other skip becomes a failure. A test that does not apply to this
run is deselected instead: a long form, one for another kind of PostgreSQL, or one that needs git's
history in an unpacked archive.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

# The last is what pytest.importorskip says.
EXCUSES = ("needs public data", "needs a GPU", "needs the optional peer", "could not import")


def is_long_run():
    return os.environ.get("GPUGRAPH_LONG") == "1"


def pg_config(option):
    program = Path(os.environ["GPUGRAPH_BINDIR"]) / "pg_config"
    return subprocess.check_output([program, option], text=True)


def postgres_major():
    return int(re.findall(r"\d+", pg_config("--version"))[0])


def has_icu():
    """It is the default from PostgreSQL 16 on."""
    options = pg_config("--configure")
    return "--with-icu" in options if postgres_major() < 16 else "--without-icu" not in options


def pytest_configure(config):
    for marker in (
        "since_postgres(major): tests a feature that older servers lack",
        "until_postgres(major): needs something that does not run on newer servers",
        "needs_icu: needs a PostgreSQL that was built with ICU",
        "needs_history: builds an earlier commit, and so needs a git clone",
        "copies_postgres: needs a PostgreSQL that runs from a copy of its folders",
    ):
        config.addinivalue_line("markers", marker)


@pytest.fixture
def long_only():
    """A test that asks for this runs only in scripts/test-long."""


def applies(test):
    if "long_only" in test.fixturenames and not is_long_run():
        return False
    if test.get_closest_marker("copies_postgres") and not os.environ["GPUGRAPH_STAGE"]:
        return False
    if test.get_closest_marker("needs_history") and not (test.config.rootpath / ".git").exists():
        return False
    if test.get_closest_marker("needs_icu") and not has_icu():
        return False
    until = test.get_closest_marker("until_postgres")
    if until and postgres_major() > until.args[0]:
        return False
    since = test.get_closest_marker("since_postgres")
    return not since or postgres_major() >= since.args[0]


def pytest_collection_modifyitems(config, items):
    left_out = [test for test in items if not applies(test)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [test for test in items if test not in left_out]


def fail_unless_excused(report):
    if not report.skipped:
        return
    # An expected failure counts as skipped too, and carries its reason apart.
    if hasattr(report, "wasxfail"):
        reason = f"expected to fail: {vars(report).pop('wasxfail')}"
    else:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    if not reason.startswith(EXCUSES):
        report.outcome = "failed"
        report.longrepr = f"No reason to skip: {reason!r}. It must begin with one of {EXCUSES}."


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_unless_excused((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_unless_excused((yield).get_result())
