"""What must agree for a release."""

import json

from harness.cluster import ROOT
from harness.engine import VERSION


def test_the_version_is_the_same_everywhere(db):
    installed = db.value("SELECT extversion FROM pg_extension WHERE extname = 'gpugraph'")
    meta = json.loads((ROOT / "META.json").read_text())
    provided = meta["provides"]["gpugraph"]
    assert meta["version"] == provided["version"] == VERSION.split("-")[0] == installed
    assert (ROOT / provided["file"]).exists()
