"""Builds the C++ tests in test/primitives/ for each engine, and reports them one by one."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.cluster import ROOT

SOURCES = "".join(source.read_text() for source in sorted(ROOT.glob("test/primitives/*.cu")))
NAMES = re.findall(r"^TEST\((\w+)\)", SOURCES, re.MULTILINE)
BROKEN = dict(re.findall(r'^BROKEN\((\w+), "(.*?)"\)', SOURCES, re.MULTILINE))


@pytest.fixture(scope="module")
def program(device):
    program = Path(os.environ.get("BUILD", "build"), f"primitives-{device}")
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", program], cwd=ROOT, check=True)
    return ROOT / program


@pytest.fixture(scope="module")
def run(program):
    return subprocess.run(program, capture_output=True, text=True)


@pytest.mark.parametrize("name", NAMES)
def test_primitive(run, name):
    outcomes = dict(line.split(" ", 1) for line in run.stdout.splitlines())
    assert outcomes.get(name) == "ok", run.stderr


def test_the_program_ends_cleanly(run):
    """A sanitizer reports here."""
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("name", BROKEN)
def test_only_a_checked_build_catches_a_broken_invariant(program, name, tmp_path):
    broken = subprocess.run([program, name], capture_output=True, text=True, cwd=tmp_path)
    if os.environ.get("CHECKED") == "yes":
        assert broken.returncode != 0
        assert "Assertion" in broken.stderr and BROKEN[name] in broken.stderr
    else:
        assert (broken.returncode, broken.stdout) == (0, f"{name} ok\n"), broken.stderr
