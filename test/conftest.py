import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.checks import assert_close  # noqa: E402
from harness.cluster import ROOT, Cluster  # noqa: E402
from harness.engine import Engine  # noqa: E402
from harness.processes import command_engine  # noqa: E402
from harness.skips import is_long_run  # noqa: E402

pytest_plugins = ["harness.skips"]

SHARED = Path(os.environ.get("GPUGRAPH_SHARED", ROOT.parent / "shared"))
numbers = itertools.count()


def has_gpu():
    return bool(shutil.which("nvidia-smi")) and subprocess.getstatusoutput("nvidia-smi -L")[0] == 0


def devices():
    if "GPUGRAPH_DEVICES" in os.environ:
        return os.environ["GPUGRAPH_DEVICES"].split()
    return ["cpu", "cuda"] if has_gpu() else ["cpu"]


@pytest.fixture(scope="session", params=devices())
def device(request):
    return request.param


@pytest.fixture(scope="session")
def long_run():
    """Whether to run the long forms of the stress tests."""
    return is_long_run()


@pytest.fixture
def report(request, device):
    """Adds a line, such as a stress test's counts, to the summary."""
    return lambda text: request.node.user_properties.append(("report", f"{device}: {text}"))


def pytest_terminal_summary(terminalreporter):
    for test in terminalreporter.stats.get("passed", []):
        for _, text in test.user_properties:
            terminalreporter.write_line(text)


@pytest.fixture(scope="session")
def cluster():
    with Cluster({"wal_level": "logical"}) as running:
        running.session("cpu").close()
        yield running


@pytest.fixture
def connect(cluster, device):
    """Opens connections that share a fresh schema."""
    schema = f"test{next(numbers)}"
    sessions = []

    def open_session(user="postgres"):
        session = cluster.connect(device, user=user)
        sessions.append(session)
        session.execute(f"SET search_path = {schema}, public")
        return session

    with cluster.connect(device) as admin:
        admin.execute(f"CREATE SCHEMA {schema}; GRANT ALL ON SCHEMA {schema} TO PUBLIC")
        yield open_session
        for session in sessions:
            session.close()
        admin.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def db(connect):
    return connect()


@pytest.fixture
def general_executor(db):
    """On small inputs the small executor answers, unless it is turned off like this."""
    command_engine(db, "small_budget 0")
    yield
    command_engine(db, "small_budget -1")


@pytest.fixture(params=["small", "general"])
def both_executors(request):
    if request.param == "general":
        request.getfixturevalue("general_executor")


@pytest.fixture
def conninfo(cluster, db, device):
    """For the Python package, which opens its own connections: the engine and the schema of db."""
    schema = db.value("SELECT current_schema")
    return f"{cluster.conninfo()} options='-cgpugraph.device={device} -csearch_path={schema}'"


@pytest.fixture(scope="module")
def engine(device):
    """An engine on its own, without PostgreSQL, whose general operators take even small calls."""
    with Engine(device) as running:
        running.connect()
        running.command("small_budget 0")
        yield running


@pytest.fixture
def client(engine):
    connected = engine.connect()
    yield connected
    engine.clients.remove(connected)
    connected.socket.close()


@pytest.fixture
def role(db):
    """The name of a fresh, ordinary role."""
    name = f"role{next(numbers)}"
    db.execute(f"CREATE ROLE {name} LOGIN")
    return name


@pytest.fixture(scope="session")
def shared_file():
    """Finds a file of public data, and skips the test if it is absent."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"needs public data: {name} is not in GPUGRAPH_SHARED")
        return SHARED / name

    return find


@pytest.fixture(scope="session")
def reference_schema(cluster):
    cluster.psql((ROOT / "test" / "reference.sql").read_text())


@pytest.fixture
def agrees(db, reference_schema):
    """Asserts that a call, such as "nodes('g')", gives the rows that plain SQL does, in order."""

    def check(call, *parameters, tolerance=1e-9):
        got = db.rows(f"SELECT * FROM gpugraph.{call}", *parameters)
        assert_close(got, db.rows(f"SELECT * FROM reference.{call}", *parameters), tolerance)

    return check


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, errors, skipped = (
            len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")
        )
        if skipped:
            reporter.write_line(f"Skipped {skipped}, for the reasons above.")
        reporter.write_line(f"{passed} passed, {failed + errors} failed")
