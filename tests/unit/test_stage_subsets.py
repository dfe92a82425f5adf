"""Runs of only some stages, as site.yml makes them with --tags and --skip-tags."""

from itertools import combinations
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.packing import pack
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGE_NAMES
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.step_types import unpack_steps
from ansible_collections.gpufleet.kueue.plugins.modules import plan

from tests.support.memory_cluster import MemoryCluster, sample
from tools.sandbox import fleet

# One stage, two, all but one, and all.
SUBSETS = [
    names for size in (1, 2, len(STAGE_NAMES) - 1, len(STAGE_NAMES)) for names in combinations(STAGE_NAMES, size)
]


def result_of_plan(cluster, variables, stages):
    params = {"stages": stages, "_variables": pack({**cluster.base, **variables})}
    module = SimpleNamespace(
        params=params, client=lambda: cluster.api, problems=Problems(), diff_mode=False, warnings=list
    )
    return plan.run(module)


def limits(cluster):
    return {
        (namespace["metadata"]["name"], key): value
        for namespace in cluster.api.of("Namespace")
        for key, value in (namespace["metadata"].get("annotations") or {}).items()
        if key.startswith("limits.gpufleet/")
    }


@pytest.mark.parametrize("name", ["teams", "kai", "karpenter"])
def test_every_change_belongs_to_a_stage_that_runs(name, tmp_path):
    cluster, variables = MemoryCluster(tmp_path, name), sample(name)
    cluster.converge(variables)
    cluster.api.add([fleet.h100("h100-3"), fleet.a100("a100-3")])
    variables["gpufleet_teams"].append("audio")
    for stages in SUBSETS:
        result = result_of_plan(cluster, variables, stages)
        busy = {stage for stage, planned in result["_stages"].items() if planned["changes"] or planned["steps"]}
        # site.yml skips the optional roles that the result does not list.
        assert busy <= result["stages"].keys() <= set(stages), stages
        assert busy or not {"node_pools", "queues"} & set(stages), stages


@pytest.mark.parametrize("name", ["teams", "kai"])
def test_limits_follow_the_queues_without_the_admission_stage(name, tmp_path):
    cluster, variables = MemoryCluster(tmp_path, name), sample(name)
    cluster.converge(variables)
    stale = limits(cluster)
    cluster.api.add([fleet.a100("a100-3")])
    asked = [stage for stage in STAGE_NAMES if stage != "admission"]
    result = result_of_plan(cluster, variables, asked)
    for packed in filter(None, (result["_stages"][stage]["steps"] for stage in result["stages"])):
        cluster.run(unpack_steps(packed))
    refreshed = limits(cluster)
    cluster.converge(variables)
    assert stale != refreshed == limits(cluster)
