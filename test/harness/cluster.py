"""Throwaway PostgreSQL servers on private sockets, from the copy that scripts/lib.sh staged."""

from __future__ import annotations

import os
import pwd
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psycopg

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
# PostgreSQL refuses to run as root.
OWNER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
DEFAULTS = {
    "listen_addresses": "",
    "fsync": "off",
    "lock_timeout": "60s",
    "max_worker_processes": 16,
    "max_prepared_transactions": 10,
    "gpugraph.memory_limit": "2GB",
}
# A server that is not itself sanitized needs the runtime loaded first, and leaks by design.
SANITIZED = (
    {"LD_PRELOAD": os.environ["GPUGRAPH_PRELOAD"], "ASAN_OPTIONS": "detect_leaks=0"}
    if "GPUGRAPH_PRELOAD" in os.environ
    else {}
)


def wait_until(condition: Callable[[], T], seconds: float = 30) -> T:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


class Session(psycopg.Connection[Any]):
    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.execute(sql, parameters or None).fetchall()

    def row(self, sql: str, *parameters: Any) -> Any:
        (row,) = self.rows(sql, *parameters)
        return row

    def value(self, sql: str, *parameters: Any) -> Any:
        return self.row(sql, *parameters)[0]

    def table(self, name: str, columns: str, rows: Any = ()) -> str:
        """Replaces a table by one with these rows, and returns its name."""
        self.execute(f"DROP TABLE IF EXISTS {name} CASCADE; CREATE TABLE {name} ({columns})")
        with self.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return name

    def status(self, column: str) -> Any:
        return self.value(f"SELECT {column} FROM gpugraph.status()")

    def scan_details(self, sql: str, *parameters: Any) -> dict[str, Any]:
        """What EXPLAIN ANALYZE says of the query's first gpugraph scan."""
        nodes = [self.value(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", *parameters)[0]["Plan"]]
        for node in nodes:
            if node.get("Custom Plan Provider") == "gpugraph":
                return node
            nodes += node.get("Plans", [])
        raise AssertionError(f"no gpugraph scan in {sql}")

    def listen_to_notices(self) -> list[str]:
        notices: list[str] = []
        self.add_notice_handler(lambda n: notices.append(f"{n.message_primary} {n.message_hint}"))
        return notices


class Cluster:
    """A running server. With `private`, it has its own installation for a test to tamper with."""

    def __init__(
        self,
        settings: dict[str, Any] | None = None,
        *,
        private: bool = False,
        standby_of: Cluster | None = None,
        bindir: str | None = None,
    ) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="gpugraph"))
        os.chown(self.home, OWNER.pw_uid, OWNER.pw_gid)
        self.data = self.home / "data"
        self.log = self.home / "log"
        self.bin = Path(bindir or os.environ["GPUGRAPH_BINDIR"])
        if private:
            stage = os.environ["GPUGRAPH_STAGE"]
            shutil.copytree(stage, self.home / "stage", symlinks=True)
            self.bin = self.home / "stage" / self.bin.relative_to(stage)
        if standby_of:
            self.run("pg_basebackup", "-D", self.data, "-R", "-c", "fast", "-h", standby_of.home)
        else:
            self.run("initdb", "-D", self.data, "-U", "postgres", "-EUTF8", "--no-locale", "-N")
        self.configure({**DEFAULTS, "unix_socket_directories": self.home, **(settings or {})})
        self.start()

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *error: object) -> None:
        self.run("pg_ctl", "-D", self.data, "-m", "immediate", "stop", check=False)
        log = self.log.read_text(errors="replace")
        shutil.rmtree(self.home)
        if error[0] is not None:
            print(log[-4000:])
        for sign in ("terminated by signal", "Sanitizer", "runtime error:"):
            crashes = [x for x in log.splitlines() if sign in x and "engine ended" not in x]
            assert not crashes, log[max(0, log.find(crashes[0]) - 1000) :][:8000]

    @property
    def environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PG")}
        return {**inherited, "PGHOST": str(self.home), "PGUSER": "postgres", "PGPORT": "5432"}

    def run(self, program: str, *arguments: Any, check: bool = True, stdin: str = "") -> str:
        """Runs one of PostgreSQL's programs as the server's user."""
        done = subprocess.run(
            [self.bin / program, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=self.home,
            env=self.environment | (SANITIZED if program in ("pg_ctl", "pg_upgrade") else {}),
            user=OWNER.pw_uid,
            group=OWNER.pw_gid,
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout

    def psql(self, script: str, database: str = "postgres", device: str = "auto") -> str:
        script = f"SET gpugraph.device = {device};\n{script}"
        return self.run("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", database, stdin=script)

    def path(self, option: str) -> Path:
        return Path(self.run("pg_config", f"--{option}").strip())

    def configure(self, settings: dict[str, Any]) -> None:
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def reload(self, settings: dict[str, Any]) -> None:
        self.configure(settings)
        self.run("pg_ctl", "-D", self.data, "reload")

    def start(self) -> None:
        self.run("pg_ctl", "-D", self.data, "-l", self.log, "start")

    def stop(self, mode: str = "fast") -> None:
        self.run("pg_ctl", "-D", self.data, "-m", mode, "stop")

    def conninfo(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"host={self.home} port=5432 dbname={database} user={user}"

    def connect(
        self, device: str = "auto", database: str = "postgres", user: str = "postgres"
    ) -> Session:
        return Session.connect(
            self.conninfo(database, user),
            autocommit=True,
            prepare_threshold=None,
            options=f"-c gpugraph.device={device}",
        )

    def session(self, device: str) -> Session:
        """A connection to the database postgres, with the extension installed."""
        session = self.connect(device)
        session.execute("CREATE EXTENSION IF NOT EXISTS gpugraph")
        return session
