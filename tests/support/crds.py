"""CRDs that tests install themselves."""

from tools.sandbox import programs, wait_for


def wait_established(cluster):
    """Wait for every CRD. `kubectl wait` fails at once on one that has no conditions yet."""

    def is_established(crd):
        return ("Established", "True") in {(c["type"], c["status"]) for c in crd["status"].get("conditions") or []}

    wait_for("the CRDs to be established", lambda: all(map(is_established, cluster.list("CustomResourceDefinition"))))


def install_crds(cluster, files):
    cluster.box.kubectl("apply", "--server-side", *(f"--filename={path}" for path in files))
    wait_established(cluster)


def install_karpenter_crds(cluster):
    """With the node class `default`, which is all that a plan needs of Karpenter."""
    install_crds(cluster, programs.karpenter_crds())
    node_class = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "default"}}
    cluster.api.create("/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses", node_class)


def install_rule_crd(cluster):
    """A stand-in for the Prometheus Operator's PrometheusRule, which takes any spec."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "PrometheusRule", "plural": "prometheusrules"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    cluster.create("CustomResourceDefinition", "prometheusrules.monitoring.coreos.com", spec=spec)
    wait_established(cluster)
