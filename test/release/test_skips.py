"""Runs small suites under harness/skips.py, to see which of them may pass."""

import os
import subprocess
import sys

import pytest

from harness.cluster import ROOT

SUITE = """
import pytest

def test_data(): pytest.skip("needs public data: cora.cites")
def test_gpu(): pytest.skip("needs a GPU with 80 GB")
def test_peer(): pytest.skip("needs the optional peer pgvector")
def test_module(): pytest.importorskip("a_module_that_is_absent")
def test_long(long_only): pass

@pytest.mark.since_postgres(15)
def test_any_server(): pass

@pytest.mark.since_postgres(1000)
def test_future_server(): assert False
"""
UNEXCUSED = """
import pytest

def test_call(): pytest.skip("flaky")
def test_expected_failure(): pytest.xfail("needs a GPU")

@pytest.mark.skipif(True, reason="slow")
def test_marked(): pass

@pytest.mark.xfail
def test_marked_to_fail(): assert False
"""


@pytest.fixture
def run_suite(tmp_path):
    """Returns pytest's exit status and its last line."""

    def run(source, long=""):
        (tmp_path / "test_suite.py").write_text(source)
        settings = {"PYTHONPATH": str(ROOT / "test"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        settings["PYTHONPATH"] += os.pathsep + os.environ.get("PYTHONPATH", "")
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-p", "harness.skips"],
            cwd=tmp_path,
            env=os.environ | settings | {"GPUGRAPH_LONG": long, "PYTEST_ADDOPTS": ""},
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout.splitlines()[-1].split(" in ")[0]

    return run


def test_excused_skips_pass_and_long_forms_are_deselected(run_suite):
    assert run_suite(SUITE) == (0, "1 passed, 4 skipped, 2 deselected")
    assert run_suite(SUITE, long="1") == (0, "2 passed, 4 skipped, 1 deselected")


def test_any_other_skip_fails_the_run(run_suite):
    assert run_suite(UNEXCUSED) == (1, "3 failed, 1 error")


def test_skipping_a_whole_module_fails_the_run(run_suite):
    source = "import pytest\npytest.skip('later', allow_module_level=True)"
    assert run_suite(source) == (2, "1 error")


def test_this_suite_is_guarded(request):
    assert request.config.pluginmanager.has_plugin("harness.skips")
