"""Exostellar's objects on the real API server, with CRDs of our own writing and no controller."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support import exostellar
from tests.support.accounts import account
from tests.support.cluster import started
from tests.support.neighbours import example, explained, figures, reported
from tools.driver.jobs import job
from tools.sandbox import fleet

STAGE = ["autoscaling"]
CLASSES, POOLS = "/apis/karpenter.k8s.exo/v1alpha1/exonodeclasses", "/apis/exokarpenter.sh/v1beta1/exonodepools"
EVERY_FIELD = {
    "subnet_selector_terms": ["subnet-0a1", {"tags": {"tier": "*"}}],
    "security_group_selector_terms": [{"id": "sg-0a1", "name": "nodes", "tags": {"a": "b"}}],
    "xcompute": {
        "version": "xspot-3.2.2",
        "node_image_name": "k8s-131",
        "node_volume_size_gb": "20",
        "log_path": "/logs",
        "enable_balloon": "no",
        "enable_hyperthreading": False,
        "max_controllers": 4,
        "prefix_count": 2,
        "tags": {"team": "ops"},
        "controller": {"instance_profile": "c", "instance_type": "c5.xlarge", "volume_size_gb": 50, "tags": {"a": "b"}},
        "worker": {
            "instance_profile": "w",
            "instance_types": "m5:0, c5:1",
            "spot_types": ["m5d:2"],
            "tags": {"a": "b"},
        },
    },
    "userdata": "#!/bin/sh\necho $HOME",
    "kubelet": {"maxPods": 30},
    "resources": {"requests": {"cpu": "1"}},
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, [fleet.node("cpu-1", cpu="2")]) as cluster:
        yield cluster


def variables(autoscale=None, **fields):
    given = example("exostellar")
    given["gpufleet_pools"][0]["autoscale"] |= autoscale or {}
    given["gpufleet_pools"][0]["autoscale"]["exostellar"] |= fields
    return given


def paths(schema, value, prefix=""):
    """The fields of the schema that the value lacks."""
    for name, field in schema.get("properties", {}).items():
        if name in value:
            yield from paths(field, value[name], f"{prefix}{name}.")
        else:
            yield prefix + name


def test_a_missing_crd_names_what_to_install(cluster):
    assert "no CRD for ExoNodePool in exokarpenter.sh. Install Exostellar Karpenter 2" in cluster.refusal(variables())
    message = cluster.refusal(example("karpenter"))
    assert "no CRD nodepools.karpenter.sh. Install Karpenter 1.0 or later" in message
    assert "no CRD nodeoverlays.karpenter.sh. Install Karpenter 1.7 or later" in message


def test_a_cluster_without_neighbours_pays_nothing_for_them(cluster):
    kueue_only = ["install", "node_pools", "queues", "admission"]
    cluster.converge({"gpufleet_teams": ["analytics"]})

    def requests(**stages):
        mark = cluster.box.audit.mark()
        cluster.converge({"gpufleet_teams": ["analytics"]}, **stages)
        return sorted(event.uri for event in cluster.box.audit.since(mark))

    assert requests() == requests(stages=kueue_only)


def test_the_example_converges_and_then_sends_not_even_a_dry_run(cluster):
    exostellar.install(cluster, ("exonodeclasses", "exonodepools"), "Cluster")
    preview = cluster.example("exostellar", "--check")
    assert [(event.resource, event.dry_run) for event in preview.writes] == [
        ("exonodeclasses", True),
        ("exonodepools", True),
    ]
    assert cluster.example("exostellar").changed == preview.changed
    again = cluster.example("exostellar")
    assert (again.changed, again.writes) == (0, [])

    template = cluster.api.get(f"{POOLS}/elastic")["spec"]["template"]["spec"]
    assert {"key": "gpufleet/pool", "operator": "In", "values": ["elastic"]} in template["requirements"]
    assert template["taints"] == [{"key": "exokarpenter.sh/x-compute", "value": "true", "effect": "NoSchedule"}]
    assert template["exostellar"] == {
        "workloadOptimizer": {"enabled": False},
        "infrastructureOptimizer": {"enabled": True},
    }
    assert cluster.quota("analytics", "elastic", "cpu") == "120"
    assert figures(reported(cluster, variables(), "elastic", "cpu")[0], "launchable spare") == [160_000, 0]


def test_every_documented_field_reaches_the_server(cluster):
    given = variables({"startup_taints": ["example.com/booting"]}, **EVERY_FIELD)
    cluster.converge(given)
    node_class, node_pool = (cluster.api.get(f"{path}/elastic")["spec"] for path in (CLASSES, POOLS))
    assert [*paths(exostellar.NODE_CLASS, node_class), *paths(exostellar.NODE_POOL, node_pool)] == []
    assert figures(node_class["xcompute"], "enableBalloon nodeVolumeSizeGb") == [False, 20]
    assert node_class["xcompute"]["worker"]["instanceTypes"] == ["m5:0", "c5:1"]
    cluster.assert_converged(given)
    cluster.converge(variables())
    cluster.assert_converged(variables())


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"kubelet": {"maxPod": 30}}, ".spec.kubelet.maxPod: field not declared in schema"),
        ({"xcompute": {"version": "other-1.2.3", "node_image_name": "k8s-131"}}, "should match '^xspot-'"),
    ],
)
def test_what_only_the_server_knows_is_refused_before_any_write(cluster, fields, words):
    mark = cluster.box.audit.mark()
    with pytest.raises(
        Failure, match=r"gpufleet_pools\[0\].autoscale: the server refuses ExoNodeClass elastic"
    ) as error:
        cluster.converge({**variables(**fields), "gpufleet_teams": ["other"]})
    assert words in str(error.value)
    assert {event.dry_run for event in cluster.box.audit.writes_since(mark)} == {True}


def test_an_account_that_cannot_write_still_plans(cluster):
    given = {**variables(userdata="true"), "gpufleet_kubeconfig": str(account(cluster.box, "plan").kubeconfig)}
    outcome = cluster.converge(given, check=True)
    assert outcome.changes == ["update ConfigMap gpufleet-system/gpufleet-pools", "update ExoNodeClass elastic"]
    assert "has not validated ExoNodeClass elastic" in outcome.warnings[-1]


def test_a_node_is_used_changes_nothing_and_is_guarded(cluster):
    submitted = cluster.submit(job("count", "analytics", "analytics", {"cpu": 8}))
    explained(cluster, submitted, "node_launching", "has 0 of at most 10 nodes")
    template = cluster.api.get(f"{POOLS}/elastic")["spec"]["template"]["spec"]
    labels = {item["key"]: item["values"][0] for item in template["requirements"]}
    cluster.box.add_nodes([fleet.node("x-1", labels, taints=template["taints"], cpu="16", memory="60Gi")])
    assert cluster.wait_running(submitted) == ["x-1"]
    cluster.assert_converged(variables())
    with pytest.raises(Failure, match=r"would replace 1 node \(x-1\) .* the ExoNodeClass changes"):
        cluster.converge(variables(userdata="true"))
    grown = cluster.converge(variables({"max_nodes": 20})).changes
    assert "update ClusterQueue analytics" in grown
    assert not [change for change in grown if "Exo" in change]

    cluster.clear_jobs()
    rest = {"gpufleet_teams": ["analytics"]}
    assert "would terminate 1 node (x-1)" in cluster.refusal(rest)
    cluster.converge({**rest, "gpufleet_allow": ["node_replacement"]})
    assert cluster.api.list(CLASSES) == cluster.api.list(POOLS) == []
    cluster.assert_converged(rest)


def test_taking_over_someone_elses_pool_needs_consent_even_if_its_nodes_are_unknown(cluster):
    cluster.delete("Node", "x-1")
    cluster.converge(variables(), STAGE)
    cluster.api.patch(f"{CLASSES}/elastic", {"metadata": {"labels": None}})
    adopting = {**variables(userdata="true"), "gpufleet_allow": ["adopt"]}
    with pytest.raises(Failure, match="its nodes cannot be told from others"):
        cluster.converge(adopting, STAGE)
    adopting["gpufleet_pools"][0]["selector"] = {"kubernetes.io/hostname": "cpu-1"}
    with pytest.raises(Failure, match=r"would replace 1 node \(cpu-1\)"):
        cluster.converge(adopting, STAGE)


def test_plurals_and_scope_are_the_clusters(cluster):
    for name in ("exonodeclasses.karpenter.k8s.exo", "exonodepools.exokarpenter.sh"):
        cluster.box.kubectl("delete", "crd", name)
    collections = exostellar.install(cluster, ("classes", "xpools"), "Namespaced")
    assert "exostellar.namespace: is required" in cluster.refusal(variables(), STAGE)
    cluster.converge(variables(namespace="default"), STAGE)
    assert [obj["metadata"]["namespace"] for path in collections for obj in cluster.api.list(path)] == ["default"] * 2
    cluster.assert_converged(variables(namespace="default"), STAGE)
