"""What must agree for a release."""

import hashlib
import json

from harness.cluster import ROOT
from harness.engine import VERSION


def test_the_version_is_the_same_everywhere(db):
    installed = db.value("SELECT extversion FROM pg_extension WHERE extname = 'gpugraph'")
    meta = json.loads((ROOT / "META.json").read_text())
    provided = meta["provides"]["gpugraph"]
    assert meta["version"] == provided["version"] == VERSION.split("-")[0] == installed
    assert (ROOT / provided["file"]).exists()


def test_released_scripts_do_not_change():
    pinned = dict(
        line.split()[::-1] for line in (ROOT / "sql/released.sha256").read_text().splitlines()
    )
    scripts = (ROOT / "sql").glob("gpugraph--*.sql")
    assert {x.name: hashlib.sha256(x.read_bytes()).hexdigest() for x in scripts} == pinned
