"""A KAI that someone else has installed, and a pool that both KAI and Karpenter serve."""

import pytest

from tests.support.accounts import account
from tests.support.admission import refusal
from tests.support.cluster import started
from tests.support.crds import wait_established
from tests.support.neighbours import KAI_POOL, KAI_QUEUE, example, is_true, kai_job, with_kai_chart
from tools.driver.jobs import GPU
from tools.sandbox import fleet, instances

THEIRS = {"Config": ["kai-config"], "SchedulingShard": ["default"], "Queue": ["default-parent-queue", "default-queue"]}
THEIR_LABEL = "example.com/shard"
WITHOUT_KAI = {"gpufleet_teams": ["vision", "speech"], "gpufleet_placement": "nodes"}
SERVICES = (
    "admission",
    "binder",
    "kai-scheduler-default",
    "kai-scheduler-h100",
    "podgroup-controller",
    "queue-controller",
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    nodes, types = [fleet.h100("h100-1"), fleet.node("cpu-1")], instances.defaults()
    with started(tmp_path_factory, nodes, kai=True, karpenter=True, instance_types=types) as cluster:
        for kind in ("PyTorchJob", "XGBoostJob", "TFJob", "RayCluster", "RayJob"):
            custom_kind(cluster, "ray.io" if kind.startswith("Ray") else "kubeflow.org", kind)
        yield with_kai_chart(cluster)


def variables(**more):
    return {**example("kai"), "gpufleet_kai_install": "external", "gpufleet_kai_config": {}, **more}


def routed(made):
    labels = made["metadata"]["labels"]
    labels[THEIR_LABEL] = labels.pop(KAI_POOL)
    return made


def scraped(cluster):
    services = [obj["metadata"] for obj in cluster.list("Service", "scheduling")]
    return {service["name"]: service.get("annotations", {}).get("example.com/scrape") for service in services}


def test_a_missing_kai_is_named(cluster):
    message = cluster.refusal(variables())
    assert "no CRD configs.kai.scheduler, schedulingshards.kai.scheduler, queues.scheduling.run.ai" in message
    assert "Install KAI Scheduler's Helm chart" in message


def test_their_config_is_followed_and_left_alone(cluster):
    cluster.box.install_kai({"global": {"nodePoolLabelKey": THEIR_LABEL}}, namespace="scheduling", release="kai")
    assert "someone else has installed KAI in scheduling" in cluster.refusal(example("kai"))
    differing = variables(gpufleet_kai_config={"json_logs": True}, gpufleet_allow=["adopt"])
    assert "in json_logs, and KAI's Helm chart writes it" in cluster.refusal(differing)

    least = {"gpufleet_kubeconfig": str(account(cluster.box, "apply").kubeconfig)}
    given = variables(gpufleet_kai_config={"service_annotations": {"example.com/scrape": "true"}}, **least)
    cluster.converge(given)
    assert cluster.converge(given).changes == []
    assert cluster.get("Config", "kai-config")["metadata"]["generation"] == 1
    assert scraped(cluster) == dict.fromkeys(SERVICES, "true")
    assert cluster.wait_running(cluster.submit(routed(kai_job("train", "vision", "vision-h100")))) == ["h100-1"]


def test_karpenter_launches_a_node_for_kai(cluster):
    autoscale = {"provider": "karpenter", "max_nodes": 1, "node": {GPU: 4, "cpu": 64, "memory": "512Gi"}}
    given = variables()
    given["gpufleet_pools"].append(
        {"name": "burst", "scheduler": "kai", "autoscale": {**autoscale, "node_class": "default"}}
    )
    cluster.converge(given)
    made = routed(kai_job("burst", "speech", "speech-burst", "burst", gpus=4))
    assert "Give its pods the nodeSelector gpufleet/pool: burst" in refusal(cluster.api, made)
    made["spec"]["template"]["spec"]["nodeSelector"] = {"gpufleet/pool": "burst"}
    [node] = cluster.wait_running(cluster.submit(made))
    assert cluster.get("Node", node)["metadata"]["labels"][THEIR_LABEL] == "burst"
    cluster.assert_converged(given)


def custom_kind(cluster, group, kind):
    """A CRD that takes anything, for a kind whose operator the sandbox lacks."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version, plural = {"name": "v1", "served": True, "storage": True, "schema": schema}, f"{kind.lower()}s"
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]}
    cluster.create("CustomResourceDefinition", f"{plural}.{group}", spec=spec)
    wait_established(cluster)


def ray_cluster(first, second):
    workers = [{"groupName": "w", "template": second, "replicas": 1}]
    return {"headGroupSpec": {"template": first}, "workerGroupSpecs": workers}


def roles(field):
    return lambda first, second: {field: {"Master": {"template": first}, "Worker": {"template": second}}}


@pytest.mark.parametrize(
    ("group", "kind", "spec"),
    [
        ("kubeflow.org", "PyTorchJob", roles("pytorchReplicaSpecs")),
        ("kubeflow.org", "XGBoostJob", roles("xgbReplicaSpecs")),
        ("kubeflow.org", "TFJob", roles("tfReplicaSpecs")),
        ("ray.io", "RayCluster", ray_cluster),
        ("ray.io", "RayJob", lambda *both: {"rayClusterSpec": ray_cluster(*both)}),
    ],
)
def test_every_template_of_other_kinds_must_be_kais(cluster, group, kind, spec):
    kai, plain = (
        kai_job("x", "vision", None, scheduler=s)["spec"]["template"] for s in ("kai-scheduler", "default-scheduler")
    )

    def verdict(*templates, queue="vision-h100"):
        metadata = {"name": "work", "namespace": "vision", "labels": {KAI_QUEUE: queue, THEIR_LABEL: "h100"}}
        return refusal(
            cluster.api, {"apiVersion": f"{group}/v1", "kind": kind, "metadata": metadata, "spec": spec(*templates)}
        )

    assert verdict(kai, kai) is None
    assert "in every pod template" in verdict(kai, plain)
    assert "is not a queue of the namespace" in verdict(kai, kai, queue="speech-h100")


def test_a_kind_whose_pods_cannot_be_seen_is_not_let_through_by_a_label(cluster):
    metadata = {"name": "work", "namespace": "vision", "labels": {KAI_QUEUE: "vision-h100", THEIR_LABEL: "h100"}}
    made = {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": metadata, "spec": {"entrypoint": "true"}}
    assert "no pod template that a policy can read" in refusal(cluster.api, made)


def test_pruning_leaves_their_kai_whole(cluster):
    rest = {**WITHOUT_KAI, "gpufleet_kai_install": "external"}
    annotated = variables(gpufleet_kai_config={"service_annotations": {"example.com/scrape": "true"}})
    cluster.converge({**annotated, "gpufleet_prune": False, "gpufleet_wait": False}, ["kai"])
    assert "example.com/scrape" in str(cluster.get("Service", "binder", "scheduling")["metadata"]["annotations"])
    outcome = cluster.converge({**rest, "gpufleet_allow": ["drain", "node_replacement"]})
    assert set(scraped(cluster).values()) == {None}
    assert "KAI stops scheduling Job vision/train" in "\n".join(outcome.warnings)
    assert {kind: cluster.names(kind) for kind in THEIRS} == THEIRS
    assert is_true(cluster.get("Config", "kai-config"), "Ready")
    assert [pod["status"]["phase"] for pod in cluster.list("Pod", "vision")] == ["Running"]


def test_an_operator_without_a_config_gets_ours(cluster):
    # The chart's hook that copies Kueue's Topologies lacks a right, and would never end.
    values = {"kaiConfigDeployer": {"enabled": False}, "topologyMigration": {"enabled": False}}
    cluster.box.install_kai(values, namespace="scheduling", release="kai")
    cluster.delete("Config", "kai-config")
    given = variables(gpufleet_kai_config={"json_logs": True})
    assert "create Config kai-config" in cluster.converge({**given, "gpufleet_wait": False}).changes
    assert cluster.converge(given).changes == []
    assert is_true(cluster.get("Config", "kai-config"), "Ready")
    cluster.assert_converged(given)
    outcome = cluster.converge({**WITHOUT_KAI, "gpufleet_allow": ["drain"]})
    assert "KAI is no longer needed, but stays for the sake of SchedulingShard default" in "\n".join(outcome.warnings)
