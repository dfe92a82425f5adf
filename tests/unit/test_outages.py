"""Which GPUs of a sick node count toward quota."""

from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import nominal_quotas
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.names import HOSTNAME_LABEL
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.overbooking import overbooked_nodes

from tests.support.contention import POOLS, h100_nodes
from tests.support.memory_api import MemoryApi
from tests.support.memory_cluster import MemoryCluster
from tests.support.planning import Planned
from tools.driver.jobs import GPU

BROKE = "2027-01-10T09:00:00Z"


def not_ready(node):
    node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown", "lastTransitionTime": BROKE}]


def rebooted(node):
    node["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastTransitionTime": BROKE}]
    node["status"]["allocatable"][GPU] = "0"


def failed_card(node):
    node["status"]["allocatable"][GPU] = "7"


def seen_without_devices(node):
    rebooted(node)
    node["status"]["conditions"][0]["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    node["metadata"]["annotations"] = {"gpufleet/devices-down": "true"}
    fields = {"f:metadata": {"f:annotations": {"f:gpufleet/devices-down": {}}}}
    node["metadata"]["managedFields"] = [{"time": BROKE, "fieldsV1": fields}]


@pytest.mark.parametrize(
    ("sickness", "soon", "after_an_hour"),
    [(not_ready, 32, 24), (rebooted, 32, 32), (failed_card, 31, 31), (seen_without_devices, 32, 24)],
)
def test_fixed_quotas_follow_what_stays_broken(sickness, soon, after_an_hour):
    nodes = h100_nodes(4)
    sickness(nodes[0])

    def promised(now, **more):
        teams = [{"name": "a", "quota": {"h100": 24}}, {"name": "b", "quota": {"h100": 8}}]
        planned = Planned({"gpufleet_pools": POOLS, "gpufleet_teams": teams, "gpufleet_now": now, **more}, nodes)
        assert planned.errors == ""
        return sum(int(planned.quotas(team, "h100")[GPU]) for team in "ab")

    assert (promised("2027-01-10T09:59Z"), promised("2027-01-10T10:00Z")) == (soon, after_an_hour)
    assert promised("2027-01-10T10:00Z", gpufleet_capacity="installed") == 32


def sick_cluster(tmp_path, teams):
    cluster, variables = MemoryCluster(tmp_path), {"gpufleet_pools": POOLS, "gpufleet_teams": teams}
    cluster.api = MemoryApi(h100_nodes(4))
    cluster.converge(variables)
    failed_card(cluster.api.find("Node", "h100-1"))
    return cluster, variables


def gpus_of(cluster, team):
    return next(n for _, resource, n in nominal_quotas(cluster.api.find("ClusterQueue", team)) if resource == GPU)


def test_a_job_that_fits_the_repaired_pool_is_not_refused(tmp_path):
    cluster, variables = sick_cluster(tmp_path, [{"name": name, "quota": {"h100": 8}} for name in "abcd"])

    def limits():
        return cluster.api.find("Namespace", "a")["metadata"]["annotations"]["limits.gpufleet/a"]

    healthy = limits()
    cluster.converge(variables)
    assert (sum(gpus_of(cluster, team) for team in "abcd"), limits()) == (31, healthy)


@pytest.mark.parametrize(("quota", "others", "left"), [("50%", ["b"], 16), (16, ["b"], 16), (32, [], 31)])
def test_a_failed_card_needs_no_consent_and_spares_what_is_not_preemptible(tmp_path, quota, others, left):
    cluster, variables = sick_cluster(
        tmp_path, [{"name": "a", "quota": {"h100": quota}, "preemptible": False}, *others]
    )
    cluster.run_job("serves", "a", "a", "h100", {GPU: gpus_of(cluster, "a")})
    cluster.converge(variables)
    assert gpus_of(cluster, "a") == left


@pytest.mark.parametrize(
    ("cards", "jobs", "is_overbooked"), [(8, [8, 5], True), (8, [4, 4], False), (7, [4, 4], False)]
)
def test_only_a_node_that_is_given_out_twice_is_overbooked(cards, jobs, is_overbooked):
    nodes = [
        Node(f"{host}.internal", {HOSTNAME_LABEL: host}, capacity={GPU: n}) for host, n in (("a", cards), ("b", 8))
    ]
    workloads = [SimpleNamespace(pod_sets=[SimpleNamespace(per_pod={GPU: n}, domains=[(("a",), 1)])]) for n in jobs]
    assert list(overbooked_nodes(workloads, nodes)) == ["a"] * is_overbooked
