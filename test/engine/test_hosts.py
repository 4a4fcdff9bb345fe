"""An engine fits its host: its container's limits, its memory, its GPU and its install folder."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.cluster import ROOT, Cluster, wait_until
from harness.engine import Engine
from harness.processes import is_alive, private_kilobytes

MB = 1 << 20
CORES = len(os.sched_getaffinity(0))
RAM = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
V1 = "5:pids:/a\n4:memory:/a/b\n3:cpu,cpuacct:/a/b\n0::/a\n"
# Each has the text of /proc/self/cgroup, the files under /sys/fs/cgroup, and their limits.
CGROUPS = {
    "container": ("0::/\n", {"memory.max": 400 * MB, "cpu.max": "100000 100000"}, 400 * MB, 1),
    "a parent is stricter": (
        "0::/a/b\n",
        {
            "a/memory.max": 200 * MB,
            "a/b/memory.max": 400 * MB,
            "a/cpu.max": "20000 100000",
            "a/b/cpu.max": "max 100000",
            "other/memory.max": 100 * MB,
        },
        200 * MB,
        1,
    ),
    "part of a core": ("0::/a\n", {"a/memory.max": "max", "a/cpu.max": "150000 100000"}, RAM, 2),
    "more than the host has": ("0::/\n", {"memory.max": 2 * RAM, "cpu.max": "9999 1"}, RAM, CORES),
    "version 1": (
        V1,
        {
            "memory/a/b/memory.limit_in_bytes": 400 * MB,
            "cpu,cpuacct/cpu.cfs_quota_us": 50000,
            "cpu,cpuacct/cpu.cfs_period_us": 50000,
        },
        400 * MB,
        1,
    ),
    "version 1, unlimited": (
        V1,
        {
            "memory/a/b/memory.limit_in_bytes": 9223372036854771712,
            "cpu,cpuacct/a/b/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/a/b/cpu.cfs_period_us": 100000,
        },
        RAM,
        CORES,
    ),
    "throttled below its maximum": (
        "0::/a/b\n",
        {"a/memory.high": 200 * MB, "a/b/memory.high": "max", "a/b/memory.max": 400 * MB},
        200 * MB,
        CORES,
    ),
    "version 1, with a parent that is not mounted": (
        V1,
        {
            "memory/memory.limit_in_bytes": 9223372036854771712,
            "memory/memory.stat": f"cache 4096\nhierarchical_memory_limit {200 * MB}\nrss 8192",
        },
        200 * MB,
        CORES,
    ),
    "none": ("", {}, RAM, CORES),
}


@pytest.mark.parametrize("case", CGROUPS)
def test_the_defaults_follow_the_cgroup(tmp_path, monkeypatch, case):
    membership, limits, memory, cores = CGROUPS[case]
    files = {f"sys/fs/cgroup/{name}": f"{limit}\n" for name, limit in limits.items()}
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("GPUGRAPH_MOCK_ROOT", str(tmp_path))
    with Engine("cpu") as engine:
        status = engine.connect().status()
    assert status.memory_limit == memory // 4
    assert int(status.name.split()[0]) == min(cores, CORES)


def test_a_setting_caps_the_threads():
    def thread_count(pid):
        return len(os.listdir(f"/proc/{pid}/task"))

    with Cluster({"gpugraph.cpu_threads": 1}) as cluster, cluster.session("cpu") as db:
        name, pid = db.row("SELECT name, pid FROM gpugraph.status()")
        idle = thread_count(pid)
        db.execute("SELECT gpugraph.array_renumber(ARRAY(SELECT generate_series(1, 300000)), true)")
        assert (name, thread_count(pid)) == ("1 CPU thread", idle)

        cluster.reload({"gpugraph.cpu_threads": 0})
        wait_until(lambda: not is_alive(pid))
        with Engine("cpu") as uncapped:
            assert db.status("name") == uncapped.connect().status().name.decode()


def test_memory_that_many_connections_used_returns_to_the_system():
    with Cluster({"gpugraph.memory_limit": "128MB"}) as cluster, cluster.session("cpu") as db:
        db.execute(
            """CREATE MATERIALIZED VIEW g AS
               SELECT i src, i * 7 % 299993 dst FROM generate_series(1, 300000) i"""
        )
        pid = db.status("pid")
        at_rest = private_kilobytes(pid)
        sessions = [cluster.connect("cpu") for _ in range(14)]
        for session in sessions:
            session.execute("SELECT gpugraph.evict('g')")
            assert session.value("SELECT count(*) FROM gpugraph.components('g')") == 300001
        for session in sessions:
            session.close()
        assert db.value("SELECT gpugraph.evict('g')") == 1
        # A sanitizer holds on to freed memory.
        allowance = 1 << 20 if "SANITIZE" in os.environ else 8192
        wait_until(lambda: private_kilobytes(pid) < at_rest + allowance, 15)


def test_status_says_which_device_it_is(db, device):
    name = db.status("name")
    if device == "cpu":
        assert re.fullmatch(r"\d+ CPU threads?", name)
        return
    query = ["nvidia-smi", "--query-gpu=name,pci.bus_id", "--format=csv,noheader"]
    listed = [line.split(", ") for line in subprocess.check_output(query, text=True).splitlines()]
    assert name in [f"{model} at PCI {bus}" for model, bus in listed]


@pytest.fixture
def installed_under_prefix():
    """DESTDIR keeps the files out of the real server's folders, even if the prefix is ignored."""
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)
        options = f"DESTDIR={root}", "prefix=/elsewhere"
        subprocess.run(["make", "-s", "-C", ROOT, "install", *options], check=True)
        yield Path(root)


def test_nothing_is_installed_outside_a_prefix(installed_under_prefix):
    (prefix,) = installed_under_prefix.iterdir()
    assert prefix.name == "elsewhere"
    subprocess.run([prefix / "bin/gpugraph-subscribe", "--help"], check=True)


@pytest.mark.since_postgres(18)
def test_an_installation_under_a_prefix(device, installed_under_prefix):
    (library,) = installed_under_prefix.rglob("gpugraph.so")
    (control,) = installed_under_prefix.rglob("gpugraph.control")
    paths = {
        "extension_control_path": f"{control.parents[1]}:$system",
        "dynamic_library_path": f"{library.parent}:$libdir",
    }
    with Cluster(paths) as cluster, cluster.session(device) as db:
        assert db.rows("SELECT * FROM gpugraph.array_renumber('{7}')") == [(7, 0)]
        command = Path(f"/proc/{db.status('pid')}/cmdline").read_text()
        assert command.startswith(f"{library.parent}/gpugraph-{device}")
