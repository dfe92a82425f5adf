"""The import from a cluster without Kueue. The queues of Volcano and KAI are model-written."""

import json
import random
import re
import shlex

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._import.importing import import_inventory
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.importing import variables_in
from tests.support.memory_cluster import MemoryCluster, crd, made
from tools.driver.jobs import GPU, pod_spec

H100, A100 = "nvidia-h100-80gb-hbm3", "nvidia-a100-sxm4-80gb"
VOLCANO, RBAC = "scheduling.volcano.sh/v1beta1", "rbac.authorization.k8s.io/v1"


@pytest.fixture
def cluster(tmp_path):
    return MemoryCluster(tmp_path)


def imported(cluster, *objects):
    """Return the teams by name and the result, once site.yml has accepted the file."""
    namespaces = {obj["metadata"].get("namespace") for obj in objects} - {None}
    cluster.api.add([*objects, *(made("v1", "Namespace", name) for name in namespaces)])
    result = import_inventory([], lambda: cluster.api, Problems())
    cluster.plan(variables := variables_in(result["content"]))
    return {team.pop("name"): team for team in variables["gpufleet_teams"]}, result


def holder(namespace, gpus, node="h100-1", name="pod"):
    return made("v1", "Pod", name, namespace, spec={**pod_spec({GPU: gpus}), "nodeName": node})


def quota(namespace, gpus, **spec):
    return made("v1", "ResourceQuota", "gpus", namespace, spec={"hard": {f"requests.{GPU}": str(gpus)}, **spec})


def test_an_idle_cluster_has_nothing_to_guess_from(cluster):
    with pytest.raises(Failure, match="no namespace uses GPUs"):
        imported(cluster, quota("web", 0))


def test_resource_quotas_follow_the_use_and_are_scaled_to_the_pool(cluster):
    plugin = holder("tools", 1, name="plugin")
    plugin["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "plugin"}]
    teams, result = imported(cluster, holder("a", 2), quota("a", 24), holder("b", 8, "h100-2"), quota("c", 3), plugin)
    assert teams == {"a": {"quota": {H100: 11}}, "b": {"quota": {H100: 4}}, "c": {"quota": {A100: 1, H100: 1}}}
    assert f"# In {H100}, 24 became 11, as 34 were promised of 16." in result["content"]
    assert "DaemonSet tools/plugin" in result["not_carried"][0]


def test_the_namespace_default_gets_no_queue_of_that_name(cluster):
    assert imported(cluster, holder("default", 1))[0] == {
        "default-team": {"namespaces": ["default"], "quota": {H100: 1}}
    }


def test_the_command_that_lifts_a_resource_quota_is_one_line_and_covers_what_stops_borrowing(cluster):
    hard = {f"requests.{GPU}": "4", "limits.memory": "1Ti", "requests.storage": "1Ti"}
    content = imported(cluster, made("v1", "ResourceQuota", "caps", "a", spec={"hard": hard}))[1]["content"]
    [command] = re.findall("^# +(kubectl .*)", content, re.MULTILINE)
    assert json.loads(shlex.split(command)[-1]) == {"spec": {"hard": {f"requests.{GPU}": None, "limits.memory": None}}}


def test_running_jobs_of_volcano_stop_the_step_to_deny(cluster):
    of_volcano = holder("ads", 4)
    owner = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": "vc", "controller": True}
    of_volcano["metadata"]["ownerReferences"] = [owner]
    variables = variables_in(imported(cluster, of_volcano)[1]["content"])
    with pytest.raises(Failure, match=r"would refuse the next pods of Job.* ads/vc"):
        cluster.plan({**variables, "gpufleet_admission_mode": None})


def test_the_queues_of_volcano_and_kai_become_teams(cluster):
    def of_kai(name, parent="", **gpu):
        return made("scheduling.run.ai/v2", "Queue", name, spec={"parentQueue": parent, "resources": {"gpu": gpu}})

    teams, result = imported(
        cluster,
        *(crd(VOLCANO, "Queue"), crd(VOLCANO, "PodGroup", True)),
        *(crd("scheduling.run.ai/v2", "Queue"), crd("scheduling.run.ai/v2alpha2", "PodGroup", True)),
        made(VOLCANO, "Queue", "default", spec={"weight": 1}),
        made(VOLCANO, "Queue", "ads.prod", spec={"weight": 2, "deserved": {GPU: "6"}, "capability": {GPU: "10"}}),
        made(VOLCANO, "Queue", "lab", spec={"weight": 3}),
        made(VOLCANO, "PodGroup", "one", "ads", spec={"queue": "ads.prod"}),
        holder("ads", 4),
        of_kai("research", quota=-1, limit=-1),
        of_kai("nlp", "research", quota=3, limit=-1, overQuotaWeight=0.5),
        made("scheduling.run.ai/v2alpha2", "PodGroup", "two", "nlp", spec={"queue": "nlp"}),
    )
    assert teams == {
        "ads-prod": {"namespaces": ["ads"], "quota": {H100: 6}, "borrow_weight": 2, "borrow": {A100: 1, H100: 3}},
        "lab": {"share": 3, "borrow_weight": 3},
        "nlp": {"quota": {A100: 1, H100: 2}, "borrow_weight": 0.5},
    }
    assert "KAI's parent queues research" in result["not_carried"][0]


def test_a_name_from_the_cluster_stays_text(cluster):
    role = made(
        RBAC, "Role", "submit", "a", rules=[{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create"]}]
    )
    subjects = [{"kind": "User", "name": "{{ 7 * 7 }}"}, {"kind": "Group", "name": "system:authenticated"}]
    binding = made(
        RBAC, "RoleBinding", "x\ngpufleet_prune: no", "a", roleRef={"kind": "Role", "name": "submit"}, subjects=subjects
    )
    teams, result = imported(cluster, holder("a", 1), role, binding)
    assert (teams["a"]["members"], "!unsafe" in result["content"]) == ({"users": ["{{ 7 * 7 }}"]}, True)
    assert "gpufleet_prune" not in variables_in(result["content"])


@pytest.mark.parametrize("seed", range(8))
def test_site_accepts_whatever_is_guessed(cluster, seed):
    rng, objects = random.Random(seed), [crd(VOLCANO, "Queue"), crd(VOLCANO, "PodGroup", True), holder("default", 1)]
    for name in map("team-{}".format, range(rng.randint(1, 30))):
        queue = {
            "weight": rng.randint(1, 50),
            **{key: {GPU: rng.randint(0, 9)} for key in rng.sample(["deserved", "capability"], rng.randint(0, 2))},
        }
        choices = [
            holder(name, rng.randint(1, 8), rng.choice(["h100-1", "a100-1", ""])),
            quota(name, rng.choice([0, 1, 4, 500]), **rng.choice([{}, {"scopes": ["Terminating"]}])),
            made(VOLCANO, "Queue", name, spec=queue),
            made(VOLCANO, "PodGroup", "group", name, spec={"queue": f"team-{rng.randint(0, 3)}"}),
        ]
        objects += rng.sample(choices, rng.randint(1, 4))
    assert imported(cluster, *objects)[0]
