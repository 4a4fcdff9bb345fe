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


def test_released_scripts_do_not_change(cluster):
    """These are the installed files, so the two that make generates are among them."""
    pinned = dict(
        line.split()[::-1] for line in (ROOT / "sql/released.sha256").read_text().splitlines()
    )
    scripts = (cluster.path("sharedir") / "extension").glob("gpugraph--*.sql")
    installed = {x.name: hashlib.sha256(x.read_bytes()).hexdigest() for x in scripts}
    # Only the scripts of a version that is still being written have no checksums.
    ending = f"--{VERSION.split('-')[0]}.sql"
    if f"gpugraph{ending}" not in pinned:
        installed = {name: x for name, x in installed.items() if not name.endswith(ending)}
    assert installed == pinned
