"""A plan is a function of what was read, reads each kind once, and finds every lacking consent in one pass."""

import pickle
from collections import Counter
from dataclasses import FrozenInstanceError, replace
from random import Random

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.context import Context
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import LacksConsent, plan_run
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGE_NAMES, STAGES

from tests.support.contention import POOLS
from tests.support.memory_cluster import MemoryCluster, made, sample
from tools.sandbox import fleet

SAMPLES = ["teams", "organisation", "kai", "karpenter", "dra", "cpu_only"]


def recording(stage, calls):
    def plan(context, facts, earlier):
        inputs = pickle.dumps((context.cluster, context.target, facts, earlier))
        desired = stage.plan(context, facts, earlier)
        calls.append((stage, inputs, desired))
        return desired

    return replace(stage, plan=plan)


@pytest.mark.parametrize("name", SAMPLES)
def test_the_order_of_the_planners_changes_nothing(name, tmp_path):
    cluster, calls = MemoryCluster(tmp_path, name), []
    stages = [recording(stage, calls) for stage in STAGES]
    plan_run({**cluster.base, **sample(name)}, STAGE_NAMES, lambda: cluster.api, Problems(), stages)
    # Every stage is planned again, from the cluster and the target as they were before the first.
    found, target = pickle.loads(calls[0][1])[:2]
    Random(name).shuffle(calls)
    for stage, inputs, desired in [*calls, *reversed(calls)]:
        facts, earlier = pickle.loads(inputs)[2:]
        again = stage.plan(Context(found, target, STAGE_NAMES, Problems()), facts, earlier)
        assert replace(again, before_boundary=None) == replace(desired, before_boundary=None), stage.name


def test_what_a_planner_is_given_is_frozen(tmp_path):
    context = MemoryCluster(tmp_path).plan(sample("teams"))[0].context
    values = (context, context.cluster, context.target, context.kueue, context.fleet, context.fleet.pools["h100"])
    for value in values:
        with pytest.raises(FrozenInstanceError):
            setattr(value, next(iter(vars(value))), None)


def test_one_pass_finds_every_consent_and_lists_each_kind_once(tmp_path, monkeypatch):
    cluster = MemoryCluster(tmp_path)
    cluster.api.add([fleet.h100("h100-3")])
    pools = [{**POOLS[0], "topology": ["kubernetes.io/hostname"]}]
    teams = [{"name": "vision", "quota": {"h100": 8}}, "speech", "research"]
    cluster.converge({"gpufleet_pools": pools, "gpufleet_teams": teams})
    cluster.run_job("train", "research", "research", "h100")
    for name in ("h100-2", "h100-3"):
        cluster.api.remove("Node", name)
    cluster.api.add([made("kueue.x-k8s.io/v1beta2", "WorkloadPriorityClass", "high", value=1)])
    edit = {
        "gpufleet_pools": POOLS,
        "gpufleet_teams": [{"name": "vision", "quota": {"h100": 800}}, {"name": "audio", "renamed_from": "speech"}],
        "gpufleet_priority_classes": [{"name": "high", "value": 100}],
    }
    requests, answer = Counter(), cluster.api.request

    def counting(method, path, query=None, *arguments, **options):
        requests[method, path, (query or {}).get("labelSelector")] += 1
        return answer(method, path, query, *arguments, **options)

    monkeypatch.setattr(cluster.api, "request", counting)
    with pytest.raises(LacksConsent) as refusal:
        cluster.plan(edit)
    assert refusal.value.consents == ["overcommit", "shrink", "drain", "replace", "adopt"]
    assert requests["GET", "/apis/kueue.x-k8s.io/v1beta2/workloads", None] == 1
    assert [request for request, times in requests.items() if times > 1] == []
    # The refused plan is the one that those consents allow.
    allowed = cluster.plan({**edit, "gpufleet_allow": refusal.value.consents})[1]
    assert {name: steps.changes for name, steps in allowed.items()} == {
        name: steps.changes for name, steps in refusal.value.steps.items()
    }


def test_a_label_of_someone_elses_is_a_consent_like_any_other(tmp_path):
    cluster, node = MemoryCluster(tmp_path), fleet.h100("h100-3")
    node["metadata"]["labels"]["tier"] = "theirs"
    cluster.api.add([node])
    with pytest.raises(LacksConsent, match="someone else has set tier differently on h100-3") as refusal:
        cluster.plan({"gpufleet_pools": [{**POOLS[0], "labels": {"tier": "ours"}}]})
    assert refusal.value.consents == ["adopt"]
