"""Builds the C++ tests in test/primitives/ for each engine, and reports them one by one."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.cluster import ROOT

NAMES = [
    name
    for source in sorted(ROOT.glob("test/primitives/*.cu"))
    for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
]


@pytest.fixture(scope="module")
def run(device):
    program = Path(os.environ.get("BUILD", "build"), f"primitives-{device}")
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", program], cwd=ROOT, check=True)
    return subprocess.run(ROOT / program, capture_output=True, text=True)


@pytest.mark.parametrize("name", NAMES)
def test_primitive(run, name):
    outcomes = dict(line.split(" ", 1) for line in run.stdout.splitlines())
    assert outcomes.get(name) == "ok", run.stderr


def test_the_program_ends_cleanly(run):
    """A sanitizer reports here."""
    assert run.returncode == 0, run.stderr
