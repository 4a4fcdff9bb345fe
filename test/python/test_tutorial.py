"""Runs the tutorial to its end, and checks what it says of its model."""

import re

import pytest

from harness.cluster import ROOT

pytest.importorskip("torch_geometric")
pytest.importorskip("safetensors")

IN_A_GANG = "id % 50 BETWEEN 10 AND 13"


def test_the_model_finds_more_of_the_gangs_than_its_best_feature(db, conninfo):
    page, names = (ROOT / "docs" / "tutorial.md").read_text(), {"conninfo": conninfo}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "sql":
            db.execute(code)
        elif language == "python":
            exec(code, names)
        elif language == "pgsql":
            names["caught"] = db.value(code)
    db.execute("DROP SCHEMA fraud_graph CASCADE")
    best = "SELECT id FROM account_features WHERE id >= 2500 ORDER BY passed_on DESC, id LIMIT 200"
    assert db.value(f"SELECT count(*) FROM ({best}) best WHERE {IN_A_GANG}") == 126
    assert names["caught"] > 150
