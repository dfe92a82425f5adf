"""The least that counts as a release of Kueue, for tests that need no server."""

import json

GROUP = "kueue.x-k8s.io"


def crd(kind, plural, versions, storage):
    spec = {
        "group": GROUP,
        "scope": "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": name, "served": True, "storage": name == storage} for name in versions],
        "conversion": {"strategy": "Webhook" if len(versions) > 1 else "None"},
    }
    metadata = {"name": f"{plural}.{GROUP}"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": spec,
    }


def small_release(version, frameworks=("batch/job",), config=None, arguments=()):
    """The API versions of its CRDs follow those of the real release."""
    minor = int(version.split(".")[1])
    versions = ["v1beta1"] * (minor < 20) + ["v1beta2"] * (minor >= 15)
    cohort_versions = ["v1alpha1"] if minor < 13 else versions
    storage = "v1beta2" if minor >= 16 else "v1beta1"
    config = {
        "apiVersion": f"config.{GROUP}/{versions[-1]}",
        "integrations": {"frameworks": frameworks},
        **(config or {}),
    }
    pod = {
        "containers": [{"name": "manager", "image": f"example.invalid/kueue:{version}", "args": list(arguments)}],
        "volumes": [{"name": "config", "configMap": {"name": "kueue-manager-config"}}],
    }
    return [
        crd("ClusterQueue", "clusterqueues", versions, storage),
        crd("Cohort", "cohorts", cohort_versions, "v1alpha1" if minor < 13 else storage),
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "kueue-manager-config", "namespace": "kueue-system"},
            "data": {"controller_manager_config.yaml": json.dumps(config)},
        },
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "kueue-controller-manager", "namespace": "kueue-system"},
            "spec": {"template": {"metadata": {}, "spec": pod}},
        },
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "kueue"},
            "webhooks": [{"name": "mjob.kb.io", "rules": [{"apiGroups": ["batch"]}]}],
        },
    ]
