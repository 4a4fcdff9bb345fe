"""A throwaway PgBouncer in transaction mode, on a private socket in front of a test server."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.cluster import OWNER, wait_until

SETTINGS = """
[databases]
pooled = host={server} port=5432 dbname=postgres user=postgres connect_query='{setup}'
[pgbouncer]
listen_addr =
listen_port = 6432
unix_socket_dir = {home}
auth_type = any
pool_mode = transaction
default_pool_size = {size}
query_wait_timeout = 10
"""


@contextmanager
def pgbouncer(cluster, size, setup):
    """Yields the connection string. Each of the `size` backends runs `setup` when it starts."""
    # Debian puts it where an ordinary user's PATH does not lead.
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        pytest.skip("needs the optional peer pgbouncer")
    with tempfile.TemporaryDirectory(prefix="gpugraph") as folder:
        home = Path(folder)
        os.chown(home, OWNER.pw_uid, OWNER.pw_gid)
        settings, log = home / "pgbouncer.ini", home / "log"
        settings.write_text(SETTINGS.format(server=cluster.home, home=home, size=size, setup=setup))
        # Like PostgreSQL, it refuses to run as root.
        as_owner = {"user": OWNER.pw_uid, "group": OWNER.pw_gid}
        with (
            log.open("w") as output,
            subprocess.Popen([program, settings], stderr=output, cwd=home, **as_owner) as process,
        ):
            try:
                wait_until(lambda: "process up" in log.read_text() or process.poll() is not None)
                assert process.poll() is None, log.read_text()
                yield f"host={home} port=6432 dbname=pooled user=postgres"
            finally:
                process.kill()
