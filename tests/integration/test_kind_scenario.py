"""What can be checked of the molecule scenario `kind` without Docker."""

import json
import subprocess

import pytest
import yaml

from tests.support.cluster import started
from tools.driver.ansible import ROOT
from tools.driver.jobs import GPU
from tools.sandbox import fleet, programs, toolchains

pytestmark = pytest.mark.extended

MOLECULE = ROOT / "extensions/molecule"


def kind_nodes():
    """The nodes of cluster.yaml, named as kind names them."""
    roles = [node["role"] for node in yaml.safe_load((MOLECULE / "kind/files/cluster.yaml").read_text())["nodes"]]
    names = [f"gpufleet-worker{number + 1 if number else ''}" for number in range(roles.count("worker"))]
    return [fleet.control_plane("gpufleet-control-plane"), *(fleet.node(name, cpu=4, memory="16Gi") for name in names)]


def test_the_prepared_workers_form_the_pool_that_the_shared_inventory_divides(tmp_path_factory):
    with started(tmp_path_factory, kind_nodes(), kueue=False, scheduler=False, controller_manager=False) as cluster:
        variables = {**cluster.base, "kubectl": str(programs.binary("kubectl"))}
        inventories = ("-i", MOLECULE / "kind/inventory", "-i", MOLECULE / "shared/inventory")
        cluster.run(MOLECULE / "kind/prepare.yml", *inventories, "-e", json.dumps(variables))
        assert [node["status"]["allocatable"].get(GPU) for node in cluster.list("Node")] == [None, "8", "8", None]
        plan = cluster.run(MOLECULE / "shared/converge.yml", *inventories, "-e", json.dumps(variables), "--check")
    assert "h100 2 16 nvidia.com/gpu" in plan.text
    assert "WARNING" not in plan.text


def test_actionlint_accepts_the_workflows():
    actionlint = toolchains.conda("actionlint", "1.7") / "bin/actionlint"
    checked = subprocess.run([actionlint, *ROOT.glob(".github/workflows/*.yml")], capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
