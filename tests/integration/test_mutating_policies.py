"""The model of a mutating policy, on API servers with and without that feature."""

from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.cel import literal
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.mutating_policy import (
    MutatingPolicy,
    read_mutating_kinds,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.policy import rule
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.projection import project, to_apply
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.read import read_api
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect

from tests.sandbox import wait_for
from tests.support.cluster import started
from tests.support.jobs import GPU, job

ALONE = {"kueue": False, "scheduler": False, "kubelet": False, "controller_manager": False}
TOLERATIONS = [{"key": "example.com/ours", "operator": "Exists"}]


def discover(cluster):
    client = Client(connect({"kubeconfig": str(cluster.box.kubeconfig)}))
    return client, read_mutating_kinds(client, read_api(client))


def test_a_server_without_the_feature_has_no_kinds(tmp_path_factory):
    with started(tmp_path_factory, **ALONE) as cluster:
        assert discover(cluster)[1] is None


def test_a_policy_changes_jobs_in_the_selected_namespaces_and_shows_no_drift(tmp_path_factory):
    patch = f"[JSONPatch{{op: 'add', path: '/spec/template/spec/tolerations', value: {literal(TOLERATIONS)}}}]"
    conditions = {"has-none": "!has(object.spec.template.spec.tolerations)"}
    policy = MutatingPolicy("tolerate", [rule("batch", ["jobs"], "CREATE")], [patch], conditions=conditions)
    with started(tmp_path_factory, mutating_policies=True, **ALONE) as cluster:
        client, kinds = discover(cluster)
        selector = {"matchLabels": {"kubernetes.io/metadata.name": "default"}}
        for kind, obj in ((kinds.policy, policy.object(kinds)), (kinds.binding, policy.binding(kinds, selector))):
            assert project(client.apply(kind.path(name=policy.name), to_apply(obj)), obj) == obj

        def tolerations(namespace):
            body = job("train", namespace, "vision", {GPU: 1})
            created = cluster.api.create(cluster.path("Job", "", namespace), body, dry_run=True)
            return created["spec"]["template"]["spec"].get("tolerations")

        assert wait_for("the policy to be in force", lambda: tolerations("default")) == TOLERATIONS
        assert tolerations("kube-public") is None
