"""Runs the pg_regress files and the isolation specs, on each engine."""

import subprocess

import pytest

from harness.cluster import ROOT

ISOLATION = ROOT / "test" / "isolation"


def run_driver(cluster, device, driver, folder, name, output):
    done = subprocess.run(
        [
            cluster.path("pgxs").parents[1] / "test" / driver,
            *(f"--bindir={cluster.bin}", f"--inputdir={folder}", f"--outputdir={output}"),
            *("--load-extension=gpugraph", name),
        ],
        env={**cluster.environment, "PGOPTIONS": f"-c gpugraph.device={device}"},
        cwd=output,
        capture_output=True,
        text=True,
    )
    differences = "".join(file.read_text() for file in output.glob("regression.diffs"))
    assert done.returncode == 0, f"{done.stdout}{done.stderr}{differences}\nResults: {output}"


@pytest.mark.parametrize(
    "name", sorted(f.stem for f in ROOT.glob("sql/*.sql") if "--" not in f.stem)
)
def test_regression_file(cluster, device, name, tmp_path):
    run_driver(cluster, device, "regress/pg_regress", ROOT, name, tmp_path)


@pytest.mark.parametrize("name", sorted(f.stem for f in ISOLATION.glob("specs/*.spec")))
def test_isolation_spec(cluster, device, name, tmp_path):
    run_driver(cluster, device, "isolation/pg_isolation_regress", ISOLATION, name, tmp_path)
