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
    result = run_example("churn.py", conninfo)
    assert result["baseline"] < 0.65
    # One later order gives the label away, so a leak would score 1.
    assert 0.85 < result["with_graph"] < 0.999
    assert len(set(result["top"])) == 10
    assert result["risk_after"] < result["risk_before"] - 0.01


def test_the_ratings_model_beats_its_baseline_without_seeing_its_labels(conninfo):
    result = run_example("ratings.py", conninfo)
    assert result["baseline"] > 0.9
    # Noise and rounding alone make an error of 0.41.
    assert 0.4 < result["with_graph"] < 0.7
    assert result["top"].count("drama") >= 8 and result["new_top"].count("western") >= 8


def test_the_recommender_beats_popularity(conninfo):
    result = run_example("recommender.py", conninfo)
    assert result["baseline"] < 0.2
    # To know each customer's aisle and each product's popularity would score 0.47.
    assert 0.33 < result["with_graph"] < 0.52
    assert result["new_top"].count("aisle 7") >= 8


@pytest.mark.parametrize(
    "path", ["README.md", "docs/python.md", "docs/columns.md", "docs/serving.md"]
)
def test_the_manuals_examples(db, conninfo, path):
    page, names = (ROOT / path).read_text(), {"conninfo": conninfo}
    for language, code in re.findall(r"```(sql|python)\n(.*?)```", page, re.DOTALL):
        if language == "sql":
            db.execute(code.replace("CREATE EXTENSION gpugraph;", ""))
        else:
            exec(code, names)
    assert "batch" in names
    db.execute("DROP SCHEMA IF EXISTS shop_graph, plan_graph, film_graph CASCADE")
