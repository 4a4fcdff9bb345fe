"""Runs the Python examples, and checks that their models learn."""

import re
import runpy

import pytest

from harness.cluster import ROOT

pytest.importorskip("torch_geometric")
pytest.importorskip("safetensors")


def run_example(name, conninfo):
    return runpy.run_path(str(ROOT / "examples" / name))["main"](conninfo)


def test_graphsage_learns_from_neighbours(conninfo):
    """Chance is 0.2, and a node's own features are worth about 0.5."""
    assert run_example("graphsage.py", conninfo) > 0.9


def test_the_churn_model_beats_its_baseline_without_seeing_the_future(conninfo):
    with_graph, baseline = run_example("churn.py", conninfo)
    assert baseline < 0.65
    # One later order gives the label away, so a leak would score 1.
    assert 0.85 < with_graph < 0.999


@pytest.mark.parametrize("path", ["README.md", "docs/python.md"])
def test_the_manuals_examples(db, conninfo, path):
    page, names = (ROOT / path).read_text(), {"conninfo": conninfo}
    for language, code in re.findall(r"```(sql|python)\n(.*?)```", page, re.DOTALL):
        if language == "sql":
            db.execute(code.replace("CREATE EXTENSION gpugraph;", ""))
        else:
            exec(code, names)
    assert "batch" in names
    db.execute("DROP SCHEMA IF EXISTS shop_graph, plan_graph CASCADE")
