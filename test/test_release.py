"""What must agree for a release, and that each released version can be updated to this one."""

import json
import re

from harness.cluster import ROOT
from harness.engine import VERSION

MEMBERS = """SELECT pg_describe_object(classid, objid, 0),
                    CASE WHEN p.prokind = 'f' THEN pg_get_functiondef(p.oid) END
             FROM pg_depend JOIN pg_extension e ON e.oid = refobjid AND extname = 'gpugraph'
             LEFT JOIN pg_proc p ON p.oid = objid WHERE deptype = 'e' ORDER BY 1"""


def test_the_version_is_the_same_everywhere(db):
    installed = db.value("SELECT extversion FROM pg_extension WHERE extname = 'gpugraph'")
    meta = json.loads((ROOT / "META.json").read_text())
    provided = meta["provides"]["gpugraph"]
    assert meta["version"] == provided["version"] == VERSION.split("-")[0] == installed
    assert (ROOT / provided["file"]).exists()


def test_each_release_updates_to_the_current_one(cluster, db, device):
    releases = re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)
    assert releases
    for release in releases:
        db.execute("CREATE DATABASE released")
        with cluster.connect(device, "released") as old:
            old.execute(
                f"""CREATE EXTENSION gpugraph VERSION '{release}';
                    CREATE TABLE g AS SELECT 1 src, 2 dst; SELECT gpugraph.track('g');
                    CREATE VIEW v AS SELECT * FROM gpugraph.edges('g');
                    ALTER EXTENSION gpugraph UPDATE; UPDATE g SET dst = 3"""
            )
            assert old.rows(MEMBERS) == db.rows(MEMBERS)
            assert old.value("SELECT dst FROM v") == 3
            assert old.value("SELECT count(*) FROM gpugraph.resident") == 1
        db.execute("DROP DATABASE released (FORCE)")
