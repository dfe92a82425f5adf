"""The main job with each ansible-core and kubernetes.core, on each Kubernetes and a cluster that does not answer."""

import re
from contextlib import ExitStack

import pytest
import yaml

from tests.support.accounts import account
from tests.support.awx_jobs import Runner
from tests.support.closed_port import closed_port
from tests.support.cluster import started
from tools.driver.ansible import ROOT
from tools.driver.controllers import CONTROLLERS, controller_bin
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, programs
from tools.sandbox.credentials import write_kubeconfig

KUBERNETES = {"oldest": "1.30.3", "newest": "1.34.3"}
# Each cluster has variables of its own.
QUOTAS = {"oldest": 4, "newest": 8}
TEAMS = yaml.safe_load((ROOT / "inventories/teams/group_vars/gpu_clusters.yml").read_text())
# After site.yml and in the same process, so that it finds the same kubernetes.core.
NAME_THE_VERSIONS = """
- import_playbook: site.yml
- hosts: gpu_clusters
  gather_facts: false
  tasks:
    - ansible.builtin.set_stats:
        aggregate: false
        data:
          core: "{{ ansible_version.major }}.{{ ansible_version.minor }}.x"
          kubernetes_core: "{{ lookup('community.general.collection_version', 'kubernetes.core') }}"
"""


def recap(run):
    """Each host's changed and failed tasks."""
    lines = re.findall(r"^(\w+) +: ok=\d+ +changed=(\d+) +unreachable=0 +failed=(\d+)", run.output, re.MULTILINE)
    return {host: (int(changed), int(failed)) for host, changed, failed in lines}


def host_variables(cluster, kubeconfig, quota):
    vision, *others = TEAMS["gpufleet_teams"]
    own = {"gpufleet_kubeconfig": str(kubeconfig), "gpufleet_teams": [{**vision, "quota": {"h100": quota}}, *others]}
    return {"ansible_connection": "local", **cluster.base, **TEAMS, **own}


@pytest.fixture
def clusters(tmp_path_factory):
    with ExitStack() as stack:
        clusters = {
            name: stack.enter_context(
                started(tmp_path_factory, fleet.mixed(), kubernetes=version, mutating_policies=name == "newest")
            )
            for name, version in KUBERNETES.items()
        }
        clusters["newest"].base |= {
            "gpufleet_kueue_install": "helm",
            "gpufleet_kueue_chart": str(programs.kueue_release().chart),
            "gpufleet_kueue_helm_binary": str(programs.binary("helm4")),
        }
        yield clusters


@pytest.fixture
def unreachable(tmp_path):
    with closed_port() as port:
        yield write_kubeconfig(tmp_path / "down", f"https://127.0.0.1:{port}", None, "nobody", {"token": "unused"})


@pytest.mark.parametrize("core", CONTROLLERS)
def test_a_fleet_converges_in_one_run_although_one_cluster_is_down(core, clusters, unreachable, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runner")
    runner = Runner(directory, controller_bin(core))
    (directory / "project/versions.yml").write_text(NAME_THE_VERSIONS)
    accounts = {name: account(cluster.box, "apply") for name, cluster in clusters.items()}
    hosts = {name: host_variables(clusters[name], accounts[name].kubeconfig, QUOTAS[name]) for name in clusters}

    first = runner.run("site.yml", {"down": host_variables(clusters["newest"], unreachable, 1), **hosts}, {}, ok=False)
    assert recap(first) == {"down": (0, 1), "oldest": (4, 0), "newest": (4, 0)}, first.output
    assert first.text.count("Cannot reach the API server") == 1
    assert "DEPRECATION" not in first.text
    assert first.artifacts["kueue_plan"].keys() == clusters.keys()
    for name, cluster in clusters.items():
        assert cluster.api.get("/version")["gitVersion"].startswith(f"v{KUBERNETES[name]}")
        assert cluster.quota("vision", "h100", GPU) == str(QUOTAS[name])
        assert cluster.wait_running(cluster.submit(job("work", "vision-dev", "vision", {GPU: 4})))[0].startswith("h100")
    assert clusters["newest"].api.list("/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies")
    assert clusters["newest"].list("Secret", "kueue-system", labelSelector="owner=helm,status=deployed")

    marks = {name: cluster.box.audit.mark() for name, cluster in clusters.items()}
    second = runner.run("versions.yml", hosts, {}, extra_vars={**first.artifacts, "gpufleet_require_plan": True})
    assert recap(second) == {"oldest": (0, 0), "newest": (0, 0)}
    assert second.artifacts["core"] == f"{core}.x"
    assert second.artifacts["kubernetes_core"] == CONTROLLERS[core].kubernetes_core

    clusters["oldest"].patch("WorkloadPriorityClass", "high", {"value": 5})
    drift = runner.run("drift.yml", hosts, {}, ok=False)
    assert recap(drift) == {"oldest": (1, 1), "newest": (0, 0)}, drift.output
    assert "site.yml would update WorkloadPriorityClass high." in drift.text
    for name, cluster in clusters.items():
        assert {event.verb for event in cluster.box.audit.since(marks[name], accounts[name].user)} == {"get", "list"}
