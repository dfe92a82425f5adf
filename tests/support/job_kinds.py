"""The examples of the page for members, and what tests of operators' kinds share."""

import copy

from ansible_collections.gpufleet.kueue.plugins.module_utils._model.job_kinds import JOB_KINDS

from tests.support.admission import path
from tests.support.crds import wait_established
from tests.support.manual import examples
from tests.support.memory_cluster import crd
from tools.driver.jobs import QUEUE_LABEL


def example(name, **metadata):
    """An object of docs/jobs.md, or one that the page describes as like another."""
    like = {"tf": "pytorch", "rayservice": "raycluster"}.get(name, name)
    [obj] = (copy.deepcopy(each.value) for each in examples("job kind") if each.value["metadata"]["name"] == like)
    if name == "tf":
        master, worker = obj["spec"].pop("pytorchReplicaSpecs").values()
        obj |= {"kind": "TFJob", "spec": {"tfReplicaSpecs": {"Chief": master, "Worker": worker}}}
        for template in templates(obj):
            template["spec"]["containers"][0]["name"] = "tensorflow"
    if name == "rayservice":
        obj |= {"kind": "RayService", "spec": {"rayClusterConfig": obj["spec"]}}
        templates(obj)[0]["spec"]["containers"][0]["ports"] = [{"name": "serve", "containerPort": 8000}]
    obj["metadata"] |= {"name": name, **metadata}
    return obj


def unqueued(obj):
    return {**obj, "metadata": {**obj["metadata"], "labels": {}}}


def queued(obj, queue):
    return {**obj, "metadata": {**obj["metadata"], "labels": {QUEUE_LABEL: queue}}}


def templates(value):
    """Every pod template in an object, found by its form and not by the product's table."""
    if isinstance(value, dict) and "containers" in (value.get("spec") or {}):
        return [value]
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [template for child in children for template in templates(child)]


def stored(api, obj):
    """What the API server would store."""
    return api.create(path(obj, named=False), obj, dry_run=True)


def install_schemaless_crds(cluster, *kinds):
    for kind in kinds:
        made = crd(JOB_KINDS[kind].api_version, kind, namespaced=True)
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        made["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
        cluster.api.create(cluster.path("CustomResourceDefinition"), made)
    wait_established(cluster)


def with_all_rights(cluster, *namespaces):
    """Give the group `all` every right within the namespaces."""
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "all"}
    for namespace in namespaces:
        cluster.create("Role", "all", namespace, rules=[{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
        cluster.create("RoleBinding", "all", namespace, roleRef=role, subjects=[{"kind": "Group", "name": "all"}])
