"""Building the stand-ins for other extensions in test/modules/."""

import os
import subprocess
from pathlib import Path

from harness.cluster import ROOT, Cluster


def build_module(cluster: Cluster, name: str) -> Path:
    """Returns the library, for LOAD."""
    built, pg_config = cluster.home / f"{name}.so", os.environ.get("PG_CONFIG", "pg_config")
    folders = subprocess.check_output([pg_config, "--includedir-server", "--includedir"], text=True)
    headers = [f"-I{folder}" for folder in folders.splitlines()]
    source = ROOT / "test" / "modules" / f"{name}.c"
    subprocess.run(["cc", "-shared", "-fPIC", *headers, source, "-o", built], check=True)
    return built
