"""The plans and ordered steps of every sample inventory. GPUFLEET_WRITE_GOLDEN=1 records them anew."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import plan_removal

from tests.support.claims import CHANNELS, device_class
from tests.support.memory_cluster import MemoryCluster, made, sample
from tests.support.plan_text import assert_golden, plan_text, steps_lines
from tools.sandbox import fleet


def change_minimal(cluster, variables):
    cluster.api.add([fleet.h100("h100-3")])
    variables["gpufleet_kueue_config"] = {"clientConnection": {"burst": 200}}
    variables["gpufleet_teams"] = ["vision", {"name": "speech", "members": {"service_accounts": ["ci"]}}]


def change_teams(cluster, variables):
    cluster.run_job("sweep", "research", "research", "a100")
    cluster.run_job("train", "vision-dev", "vision", "h100")
    variables["gpufleet_teams"].pop()
    variables["gpufleet_priority_classes"].pop()
    variables["gpufleet_pools"][1]["name"] = "ampere"
    variables["gpufleet_teams"][0]["quota"] = {"h100": 12, "ampere": "25%"}
    variables["gpufleet_allow"] = ["drain"]


def change_cpu_only(cluster, variables):
    cluster.run_job("nightly", "test", "cluster-queue", "default-flavor")
    variables["gpufleet_cluster_queues"][0]["name"] = "renamed"
    variables |= {"gpufleet_allow": ["drain", "replace"], "gpufleet_admission_mode": "warn"}


def change_kai(cluster, variables):
    pod = made("v1", "Pod", "train-0", "speech", spec={"containers": []})
    pod["metadata"]["annotations"] = {"pod-group-name": "train"}
    cluster.api.add(
        [pod, made("scheduling.run.ai/v2alpha2", "PodGroup", "train", "speech", spec={"queue": "speech-h100"})]
    )
    variables["gpufleet_teams"][1]["name"] = "audio"
    variables["gpufleet_pools"][0]["shard"]["placement"] = "spread"
    variables["gpufleet_allow"] = ["drain"]


def change_karpenter(cluster, variables):
    cluster.api.add([made("karpenter.sh/v1", "NodeClaim", "burst-1", labels={"karpenter.sh/nodepool": "burst"})])
    variables["gpufleet_pools"][0]["autoscale"] |= {"max_nodes": 5, "expire_after": "720h"}
    variables["gpufleet_node_overlays"].pop()
    variables |= {"gpufleet_allow": ["node_replacement"], "gpufleet_require_plan": True}


def change_exostellar(cluster, variables):
    variables["gpufleet_pools"][0]["autoscale"]["exostellar"]["xcompute"]["node_volume_size_gb"] = 80
    variables["gpufleet_teams"].pop()


def change_organisation(cluster, variables):
    cluster.run_job("train", "speech", "speech", "h100")
    variables["gpufleet_departments"][1]["department"] = "product"
    variables["gpufleet_teams"][0]["per_user"] = False
    variables["gpufleet_now"] = "2027-01-10T09:00Z"


def change_dra(cluster, variables):
    cluster.api.add([device_class("channels", CHANNELS), fleet.a100("a100-1")])


CHANGES = {
    "cpu_only": change_cpu_only,
    "dra": change_dra,
    "exostellar": change_exostellar,
    "kai": change_kai,
    "karpenter": change_karpenter,
    "minimal": change_minimal,
    "organisation": change_organisation,
    "teams": change_teams,
}


@pytest.mark.parametrize("name", CHANGES)
def test_the_plans_of_a_sample(name, tmp_path):
    cluster, variables = MemoryCluster(tmp_path, name), sample(name)
    assert_golden(f"{name}-new", plan_text(*cluster.plan(variables)))
    cluster.converge(variables)
    assert_golden(f"{name}-converged", plan_text(*cluster.plan(variables)))
    removal = plan_removal({**cluster.base, **variables}, lambda: cluster.api, Problems())[1]
    assert_golden(f"{name}-uninstall", "\n".join(steps_lines(removal)) + "\n")
    CHANGES[name](cluster, variables)
    assert_golden(f"{name}-changed", plan_text(*cluster.plan(variables)))
